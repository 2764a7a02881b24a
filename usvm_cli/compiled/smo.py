"""Sequential minimal optimisation, on one block of the dual or on many small problems."""

from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled.jit import jit
from usvm_cli.compiled.primitives import INDEX_MASK, larger, ranked

_NO_KEY: Any = np.int32(-(2**31))
_FOCUSING_PASSES = 3  # each tells values apart 2,000 times more finely
_MOST_ROUNDS, _DEPTH = 6, 1e-5  # the share of the violation that float32 can leave in one
_single = np.float32


@jit
def run_smo(
    gram: Floats,
    gradient: Floats,
    beta: Floats,
    lower: Floats,
    upper: Floats,
    edges: Ints,
    slack: Floats,
    goal: float,
    steps: int,
    diagonal: Floats,
    bars: Floats,
    centres: Floats,
) -> float:
    """Move pairs of `beta` until the KKT violation is within `goal`; return the violation.

    Terms edges[g] to edges[g + 1] belong to threshold g, and slack[g] is the multiplier of
    theta[g] <= theta[g + 1]. `gradient`, `beta` and `slack` change in place. The partner of the
    worst violator is chosen by second-order gain (Fan, Chen and Lin, 2005).

    `gradient`, `diagonal` and `centres` (2 x thresholds) have the type of `gram`, so that float32
    fills twice the lanes. `centres` and `bars` (2 x terms, float32) are scratch space.
    """
    rise_bar, fall_bar = bars[0], bars[1]  # adding -inf bars a term without a branch
    largest, kind = 1e-30, gram.dtype.type
    for t in range(len(beta)):
        rise_bar[t] = 0.0 if beta[t] < upper[t] else -np.inf
        fall_bar[t] = 0.0 if beta[t] > lower[t] else -np.inf
        largest = diagonal[t] if diagonal[t] > largest else largest
    groups, i, j, step, focusing = len(edges) - 1, 0, 0, 0.0, _FOCUSING_PASSES
    while True:
        # Apply the last step, and find the worst pair that the order lets move together.
        row_i, row_j, length = gram[i], gram[j], kind(step)
        violation, lowest, highest = -np.inf, np.inf, -np.inf
        reach = riser = rising = candidate = candidate_group = 0
        for g in range(groups):
            # Measured from the last extremes, the contenders keep their digits in a key.
            top, bottom, last_top, last_bottom = _NO_KEY, _NO_KEY, centres[0, g], centres[1, g]
            for u in range(np.uint64(edges[g]), np.uint64(edges[g + 1])):
                value = gradient[u] - length * (row_i[u] - row_j[u])
                gradient[u] = value
                top = larger(top, ranked(_single(value - last_top) + rise_bar[u], u))
                bottom = larger(bottom, ranked(_single(last_bottom - value) + fall_bar[u], u))
            up, down = top & INDEX_MASK, bottom & INDEX_MASK
            if bottom != _NO_KEY and fall_bar[down] == 0:
                centres[1, g] = gradient[down]
                lowest = gradient[down] if gradient[down] < lowest else lowest
            if top != _NO_KEY and rise_bar[up] == 0:
                centres[0, g] = gradient[up]
                if gradient[up] > highest:
                    highest, candidate, candidate_group = gradient[up], up, g
            if g == groups - 1 or slack[g] <= 0:  # a run of joined thresholds ends here
                if highest - lowest > violation:
                    violation, reach = highest - lowest, edges[g + 1]
                    riser, rising = candidate, candidate_group
                highest = -np.inf
        if focusing:
            focusing -= 1
            continue
        if violation <= goal or steps == 0:
            return violation
        steps -= 1

        i, best = riser, _NO_KEY
        row_i, gradient_i, diagonal_i = gram[i], gradient[i], diagonal[i]
        gain_unit, bend_unit = kind(1 / violation), kind(1 / largest)
        for t in range(reach):
            gain = _single((gradient_i - gradient[t]) * gain_unit) + fall_bar[t]
            gain = gain if gain > _single(0) else _single(0)
            bend = _single((diagonal_i + diagonal[t] - row_i[t] - row_i[t]) * bend_unit)
            bend = bend if bend > _single(1e-20) else _single(1e-20)
            best = larger(best, ranked(gain * gain / bend, t))
        j, falling = best & INDEX_MASK, 0
        while edges[falling + 1] <= j:
            falling += 1

        curvature = np.float64(diagonal_i) + diagonal[j] - 2.0 * row_i[j]
        step = (gradient_i - gradient[j]) / (curvature if curvature > 1e-300 else 1e-300)
        if not step > 0:  # values beyond the range of float32 misled the choice
            return violation
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = room_i if room_i < step else step
        step = room_j if room_j < step else step
        for g in range(rising, falling):
            step = slack[g] if slack[g] < step else step
        for g in range(rising, falling):
            slack[g] -= step
        for g in range(falling, rising):
            slack[g] += step
        # Land on a bound that is a rounding error away, or the term would count as free.
        beta[i] = upper[i] if step >= room_i * (1 - 1e-14) else beta[i] + step
        beta[j] = lower[j] if step >= room_j * (1 - 1e-14) else beta[j] - step
        for t in (i, j):
            rise_bar[t] = 0.0 if beta[t] < upper[t] else -np.inf
            fall_bar[t] = 0.0 if beta[t] > lower[t] else -np.inf


@jit
def run_stack(
    gram: Floats,
    places: Ints,
    terms: Floats,
    violation_goal: float,
    gap_goal: float,
    steps: int,
    block: Floats,
    beta: Floats,
    scores: Floats,
) -> None:
    """SMO on each of some problems with one threshold, for up to `steps` steps a round.

    Term t of problem p is the point places[p, t] of `gram`, and terms[p, :, t] are its target and
    the bounds of its `beta`, which changes in place. SMO runs on a copy in the flat `block`, which
    may be less precise; after each round, `scores` are summed afresh from `gram`.
    """
    width = places.shape[1]
    rough, diagonal = np.empty(width, block.dtype), np.empty(width, block.dtype)
    bars, centres = np.empty((2, width), np.float32), np.zeros((2, 2), block.dtype)
    edges, slack = np.zeros(2, np.int64), np.zeros(0)
    for p in range(len(places)):
        place, target, lower, upper = places[p], terms[p, 0], terms[p, 1], terms[p, 2]
        own, score, count = beta[p], scores[p], width
        while lower[count - 1] == upper[count - 1]:
            count -= 1
        square, edges[1] = block[: count * count].reshape(count, count), count
        for i in range(count):
            source, line = gram[place[i]], square[i]
            for j in range(count):
                line[j] = source[np.uint64(place[j])]
            diagonal[i] = line[i]
        reached = True
        for turn in range(_MOST_ROUNDS + 1):
            for j in range(width):
                score[j] = 0
            for i in range(count):
                if own[i] != 0:
                    source, weight = gram[place[i]], own[i]
                    for j in range(count):
                        score[j] += weight * source[np.uint64(place[j])]
            top, bottom, gap, dual = -np.inf, np.inf, 0.0, 0.0
            for t in range(count):
                gradient = target[t] - score[t]
                top = gradient if own[t] < upper[t] and gradient > top else top
                bottom = gradient if own[t] > lower[t] and gradient < bottom else bottom
            for t in range(count):
                rough[t] = gradient = target[t] - score[t] - (top + bottom) / 2
                gap += ((upper[t] if gradient > 0 else lower[t]) - own[t]) * gradient
                dual += own[t] * (target[t] - score[t] / 2)
            done = top - bottom <= violation_goal and gap <= gap_goal * abs(dual)
            if done or not reached or turn == _MOST_ROUNDS:
                break
            aim = violation_goal
            if turn:  # the gap falls with the violation
                aim = min(aim, (top - bottom) * min(0.3, 0.3 * gap_goal * abs(dual / gap)))
            aim = max(aim, _DEPTH * (top - bottom))
            state = square, rough, own[:count], lower, upper, edges, slack
            reached = run_smo(*state, 0.8 * aim, steps, diagonal, bars, centres) <= aim
