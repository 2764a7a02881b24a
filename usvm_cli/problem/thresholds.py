"""The best thresholds for given scores."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.problem.hinge import ZERO, HingeProblem


def optimal_intervals(problem: HingeProblem, scores: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest ascending thresholds that minimise the loss.

    Every point between the two does so too. The midpoint is the one that models use.
    """
    kinks, cost = scores - problem.target, problem.cost
    if np.isinf(cost.max()):  # any cost that outweighs the finite ones ranks the kinks alike
        finite = np.isfinite(cost)
        cost = np.where(finite, cost, 1 + 2 * cost[finite].sum())
    known: dict[tuple[int, int], tuple[float, float]] = {}

    def interval(first: int, stop: int) -> tuple[float, float]:
        if (first, stop) not in known:
            terms = slice(problem.edges[first], problem.edges[stop])
            known[first, stop] = _minimisers(kinks[terms], problem.sign[terms], cost[terms])
        return known[first, stop]

    ends = []
    for end in (0, 1):
        pools: list[tuple[int, int]] = []  # neighbours that come out of order share one value
        for g in range(problem.threshold_count):
            first = g
            while pools and interval(*pools[-1])[end] > interval(first, g + 1)[end]:
                first = pools.pop()[0]
            pools.append((first, g + 1))
        ends.append(np.array([interval(*pool)[end] for pool in pools for _ in range(*pool)]))
    return ends[0], ends[1]


def _minimisers(kinks: Floats, sign: Floats, cost: Floats) -> tuple[float, float]:
    """The ends of the set of theta that minimise sum(cost * max(0, sign * (theta - kinks)))."""
    order = np.argsort(kinks)
    signed = (sign * cost)[order]
    # The slope on each of the len + 1 pieces is rising - falling.
    rising, falling = np.zeros((2, len(order) + 1))
    np.cumsum(np.maximum(signed, 0), out=rising[1:])
    np.cumsum(np.maximum(-signed, 0)[::-1], out=falling[-2::-1])
    level = 2 * ZERO * np.minimum(rising, falling)
    if cost.min() < 1e-6 * (rising[-1] + falling[0]):  # a few huge costs must not hide the rest
        level = np.minimum(level, 0.01 * np.median(cost))
    first_level = int(np.count_nonzero(rising + level < falling))
    first_up = int(np.count_nonzero(rising <= falling + level))
    least = kinks[order[first_level - 1]] if first_level else -np.inf
    return least, kinks[order[first_up - 1]] if first_up <= len(order) else np.inf
