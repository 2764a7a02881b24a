"""Sequential minimal optimisation (SMO), on one block of the dual or on many small problems."""

from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled.jit import jit
from usvm_cli.compiled.primitives import INDEX_MASK, larger, ranked

# The smallest int32, from which a search for the largest `ranked` key starts.
_NO_KEY: Any = np.int32(-(2**31))

# The passes that only refine the extreme gradients before the first step. A key keeps 11 bits of
# the distance from the last extreme, so each pass tells values apart 2,000 times more finely.
_FOCUSING_PASSES = 3

# The most times that SMO is run on one problem of a batch, each time from fresh scores.
_MAX_ROUNDS = 6

# One round aims no lower than this fraction of the violation that it starts from, since float32
# rounding can leave that much.
_ROUND_REDUCTION = 1e-5

# A round aims at no more than this fraction of the violation that the previous round left.
_RETRY_REDUCTION = 0.3

# SMO is asked for this fraction of a round's goal, so that it ends safely within the goal.
_GOAL_MARGIN = 0.8

# A step that covers all but this fraction of the distance to a bound lands on the bound.
_BOUND_TOLERANCE = 1e-14

_float32 = np.float32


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
    masks: Floats,
    extremes: Floats,
) -> float:
    """Move pairs of `beta` until the KKT violation is within `goal`, and return the violation.

    Each step raises beta[i] and lowers beta[j] by the same amount. Term i is the worst violator,
    and its partner j is chosen by second-order gain (Fan, Chen and Lin, 2005). At most `steps`
    steps are taken. A block has at most INDEX_MASK + 1 terms.

    The terms from edges[g] up to edges[g + 1] belong to threshold g, and slack[g] is the
    multiplier of theta[g] <= theta[g + 1]. A partner may belong to any earlier threshold, but to
    a later one only if every slack in between is positive, since the step uses that slack up.
    `gradient`, `beta` and `slack` change in place.

    `gradient`, `diagonal` and `extremes` have the type of `gram`, so that float32 fills twice the
    SIMD lanes. `masks` (2 x terms, float32) is scratch space. So is `extremes` (2 x thresholds),
    which must start finite; it holds each threshold's highest gradient among the terms that can
    rise, and its lowest among those that can fall.
    """
    # A mask is 0 if the term can move that way and -inf if not, so adding it needs no branch.
    rise_mask, fall_mask = masks[0], masks[1]
    max_diagonal, float_type = 1e-30, gram.dtype.type
    for t in range(len(beta)):
        rise_mask[t] = 0.0 if beta[t] < upper[t] else -np.inf
        fall_mask[t] = 0.0 if beta[t] > lower[t] else -np.inf
        max_diagonal = diagonal[t] if diagonal[t] > max_diagonal else max_diagonal
    thresholds, i, j, step, passes_left = len(edges) - 1, 0, 0, 0.0, _FOCUSING_PASSES
    while True:
        # Apply the last step, and find the worst pair that the order lets move together.
        row_i, row_j, last_step = gram[i], gram[j], float_type(step)
        violation, lowest, highest = -np.inf, np.inf, -np.inf
        partners_end = riser = riser_threshold = candidate = candidate_threshold = 0
        for g in range(thresholds):
            # A key has few digits, so it ranks the distance from the last pass's extreme. That
            # distance is small for the terms that matter, which keeps them distinguishable.
            top_key, bottom_key, last_top, last_bottom = (
                _NO_KEY,
                _NO_KEY,
                extremes[0, g],
                extremes[1, g],
            )
            for u in range(np.uint64(edges[g]), np.uint64(edges[g + 1])):
                value = gradient[u] - last_step * (row_i[u] - row_j[u])
                gradient[u] = value
                top_key = larger(top_key, ranked(_float32(value - last_top) + rise_mask[u], u))
                bottom_key = larger(
                    bottom_key, ranked(_float32(last_bottom - value) + fall_mask[u], u)
                )
            up, down = top_key & INDEX_MASK, bottom_key & INDEX_MASK
            if bottom_key != _NO_KEY and fall_mask[down] == 0:
                extremes[1, g] = gradient[down]
                lowest = gradient[down] if gradient[down] < lowest else lowest
            if top_key != _NO_KEY and rise_mask[up] == 0:
                extremes[0, g] = gradient[up]
                if gradient[up] > highest:
                    highest, candidate, candidate_threshold = gradient[up], up, g
            # A run of thresholds that are joined by positive slack ends here.
            if g == thresholds - 1 or slack[g] <= 0:
                if highest - lowest > violation:
                    violation, partners_end = highest - lowest, edges[g + 1]
                    riser, riser_threshold = candidate, candidate_threshold
                highest = -np.inf
        if passes_left:
            passes_left -= 1
            continue
        if violation <= goal or steps == 0:
            return violation
        steps -= 1

        # Choose the partner with the largest gain^2 / curvature, scaled to fit float32.
        i, best_key = riser, _NO_KEY
        row_i, gradient_i, diagonal_i = gram[i], gradient[i], diagonal[i]
        gain_scale, curvature_scale = float_type(1 / violation), float_type(1 / max_diagonal)
        for t in range(partners_end):
            gain = _float32((gradient_i - gradient[t]) * gain_scale) + fall_mask[t]
            gain = gain if gain > _float32(0) else _float32(0)
            pair_curvature = _float32(
                (diagonal_i + diagonal[t] - row_i[t] - row_i[t]) * curvature_scale
            )
            pair_curvature = pair_curvature if pair_curvature > _float32(1e-20) else _float32(1e-20)
            best_key = larger(best_key, ranked(gain * gain / pair_curvature, t))
        j, faller_threshold = best_key & INDEX_MASK, 0
        while edges[faller_threshold + 1] <= j:
            faller_threshold += 1

        # Take the exact step for the pair, cut short at the bounds and where a slack runs out.
        curvature = np.float64(diagonal_i) + diagonal[j] - 2.0 * row_i[j]
        step = (gradient_i - gradient[j]) / (curvature if curvature > 1e-300 else 1e-300)
        # This happens when values beyond the range of float32 have misled the choice.
        if not step > 0:
            return violation
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = room_i if room_i < step else step
        step = room_j if room_j < step else step
        for g in range(riser_threshold, faller_threshold):
            step = slack[g] if slack[g] < step else step
        for g in range(riser_threshold, faller_threshold):
            slack[g] -= step
        for g in range(faller_threshold, riser_threshold):
            slack[g] += step
        # Land on a bound that is a rounding error away, or the term would count as free.
        beta[i] = upper[i] if step >= room_i * (1 - _BOUND_TOLERANCE) else beta[i] + step
        beta[j] = lower[j] if step >= room_j * (1 - _BOUND_TOLERANCE) else beta[j] - step
        for t in (i, j):
            rise_mask[t] = 0.0 if beta[t] < upper[t] else -np.inf
            fall_mask[t] = 0.0 if beta[t] > lower[t] else -np.inf


@jit
def run_batch(
    gram: Floats,
    point_indices: Ints,
    terms: Floats,
    violation_goal: float,
    gap_goal: float,
    steps: int,
    block: Floats,
    beta: Floats,
    scores: Floats,
) -> None:
    """Run SMO on each problem in a batch of small problems that have one threshold each.

    Term t of problem p is the point point_indices[p, t] of `gram`, and terms[p, :, t] holds its
    target and the lower and upper bounds of its `beta`. `beta` and `scores` change in place.

    SMO runs in rounds of up to `steps` steps, on a copy of the problem's kernel values in the
    flat scratch array `block`, which may be less precise than `gram`. After each round the scores
    are summed afresh from `gram`. A problem is left once both its KKT violation and its relative
    duality gap are within their goals, or a round fails to reach its own goal, or the rounds run
    out. The caller must therefore certify the results.
    """
    width = point_indices.shape[1]
    block_gradient, diagonal = np.empty(width, block.dtype), np.empty(width, block.dtype)
    masks, extremes = np.empty((2, width), np.float32), np.zeros((2, 2), block.dtype)
    edges, slack = np.zeros(2, np.int64), np.zeros(0)
    for p in range(len(point_indices)):
        points, target, lower, upper = point_indices[p], terms[p, 0], terms[p, 1], terms[p, 2]
        multipliers, score, count = beta[p], scores[p], width
        # Shorter problems are padded at the end with terms that cannot move.
        while lower[count - 1] == upper[count - 1]:
            count -= 1
        block_gram, edges[1] = block[: count * count].reshape(count, count), count
        for i in range(count):
            gram_row, block_row = gram[points[i]], block_gram[i]
            for j in range(count):
                block_row[j] = gram_row[np.uint64(points[j])]
            diagonal[i] = block_row[i]
        reached = True
        for round_index in range(_MAX_ROUNDS + 1):
            for j in range(width):
                score[j] = 0
            for i in range(count):
                if multipliers[i] != 0:
                    gram_row, weight = gram[points[i]], multipliers[i]
                    for j in range(count):
                        score[j] += weight * gram_row[np.uint64(points[j])]
            # Measure the violation, and the duality gap with the threshold half way between.
            highest, lowest, gap, dual = -np.inf, np.inf, 0.0, 0.0
            for t in range(count):
                gradient = target[t] - score[t]
                highest = gradient if multipliers[t] < upper[t] and gradient > highest else highest
                lowest = gradient if multipliers[t] > lower[t] and gradient < lowest else lowest
            for t in range(count):
                block_gradient[t] = gradient = target[t] - score[t] - (highest + lowest) / 2
                gap += ((upper[t] if gradient > 0 else lower[t]) - multipliers[t]) * gradient
                dual += multipliers[t] * (target[t] - score[t] / 2)
            done = highest - lowest <= violation_goal and gap <= gap_goal * abs(dual)
            if done or not reached or round_index == _MAX_ROUNDS:
                break
            round_goal = violation_goal
            # The gap falls with the violation, so aim lower by the factor that the gap needs.
            if round_index:
                round_goal = min(
                    round_goal,
                    (highest - lowest)
                    * min(_RETRY_REDUCTION, _RETRY_REDUCTION * gap_goal * abs(dual / gap)),
                )
            round_goal = max(round_goal, _ROUND_REDUCTION * (highest - lowest))
            arrays = block_gram, block_gradient, multipliers[:count], lower, upper, edges, slack
            reached = (
                run_smo(*arrays, _GOAL_MARGIN * round_goal, steps, diagonal, masks, extremes)
                <= round_goal
            )
