"""Sequential minimal optimisation on one block of the dual."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled import jit
from usvm_cli.compiled.primitives import INDEX_MASK, ranked

_NO_KEY = -(2**63)


@jit
def run_smo(
    gram: Floats,
    pull: Floats,
    beta: Floats,
    lower: Floats,
    upper: Floats,
    edges: Ints,
    slack: Floats,
    goal: float,
    steps: int,
    scratch: Floats,
) -> float:
    """Move pairs of `beta` until the KKT violation is within `goal`; return the violation.

    Terms edges[g] to edges[g + 1] belong to threshold g, and slack[g] is the multiplier of
    theta[g] <= theta[g + 1]. `pull`, `beta` and `slack` change in place. The partner of the worst
    violator is chosen by second-order gain (Fan, Chen and Lin, 2005). `scratch` has three rows.
    """
    # Adding -inf bars a term from rising or falling without a branch.
    diagonal, rise_bar, fall_bar = scratch[0], scratch[1], scratch[2]
    flat = 1e-300  # the curvature assumed between equal points
    for t in range(len(beta)):
        diagonal[t] = gram[t, t]
        rise_bar[t] = 0.0 if beta[t] < upper[t] else -np.inf
        fall_bar[t] = 0.0 if beta[t] > lower[t] else -np.inf
    groups = len(edges) - 1
    i = j = 0
    step = 0.0
    while True:
        # Apply the last step, and find the worst pair that the order lets move together.
        row_i, row_j = gram[i], gram[j]
        violation, lowest, highest = -np.inf, np.inf, -np.inf
        reach = riser = rising = candidate = candidate_group = 0
        for g in range(groups):
            top = bottom = _NO_KEY
            for u in range(np.uint64(edges[g]), np.uint64(edges[g + 1])):
                value = pull[u] - step * (np.float64(row_i[u]) - row_j[u])
                pull[u] = value
                key = ranked(value + rise_bar[u], u)
                top = key if key > top else top
                key = ranked(fall_bar[u] - value, u)
                bottom = key if key > bottom else bottom
            if top != _NO_KEY:
                top, bottom = top & INDEX_MASK, bottom & INDEX_MASK
                if pull[bottom] - fall_bar[bottom] < lowest:
                    lowest = pull[bottom]
                if pull[top] + rise_bar[top] > highest:
                    highest, candidate, candidate_group = pull[top], top, g
            if g == groups - 1 or slack[g] <= 0:  # a run of joined thresholds ends here
                if highest - lowest > violation:
                    violation, reach = highest - lowest, edges[g + 1]
                    riser, rising = candidate, candidate_group
                highest = -np.inf
        if violation <= goal or steps == 0:
            return violation
        steps -= 1

        i = riser
        row_i, pull_i, diagonal_i = gram[i], pull[i], diagonal[i]
        best = _NO_KEY
        for t in range(reach):
            gain = pull_i - pull[t] + fall_bar[t]
            gain = gain if gain > 0 else 0.0
            curvature = diagonal_i + diagonal[t] - 2.0 * row_i[t]
            key = ranked(gain * gain / (curvature if curvature > flat else flat), t)
            best = key if key > best else best
        j = best & INDEX_MASK
        falling = 0
        while edges[falling + 1] <= j:
            falling += 1

        curvature = diagonal_i + diagonal[j] - 2.0 * row_i[j]
        step = (pull_i - pull[j]) / (curvature if curvature > flat else flat)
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
