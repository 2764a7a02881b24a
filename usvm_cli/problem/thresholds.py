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
    known: dict[tuple[int, int], Floats] = {}

    def interval(first: int, stop: int) -> Floats:
        if (first, stop) not in known:
            terms = ..., slice(problem.edges[first], problem.edges[stop])
            own = kinks[terms], problem.sign[terms], cost[terms]
            known[first, stop] = _minimisers(*own, problem.total)
        return known[first, stop]

    ends = []
    for end in (0, 1):
        pools: list[tuple[int, int]] = []  # neighbours that come out of order share one value
        for g in range(problem.threshold_count):
            first = g
            while pools and interval(*pools[-1])[end] > interval(first, g + 1)[end]:
                first = pools.pop()[0]
            pools.append((first, g + 1))
        ends.append(np.array([interval(*pool)[end] for pool in pools for _ in range(*pool)]).T)
    if problem.total:  # with every row outside, any greater threshold would do too
        ends[1] = np.where(np.isinf(ends[1]), ends[0], ends[1])
    return ends[0], ends[1]


def _minimisers(kinks: Floats, sign: Floats, cost: Floats, total: float) -> Floats:
    """The ends of the set of theta that minimise the hinges' sum, less total * theta."""
    *lines, count = kinks.shape
    order = kinks.argsort() + np.arange(0, kinks.size, count).reshape(*lines, 1)
    signed = (sign * cost).take(order)
    # The slope on each of the count + 1 pieces is rising - falling.
    rising, falling = np.zeros((2, *lines, count + 1))
    np.maximum(signed, 0).cumsum(-1, out=rising[..., 1:])
    np.maximum(-signed, 0)[..., ::-1].cumsum(-1, out=falling[..., -2::-1])
    falling += total
    level = 2 * ZERO * np.minimum(rising, falling)
    whole = rising[..., -1:] + falling[..., :1]
    # A few huge costs must not hide the rest.
    if (uneven := ((cost < 1e-6 * whole) & (cost > 0)).any(-1, keepdims=True)).any():
        usual = np.nanmedian(np.where(cost > 0, cost, np.nan), -1, keepdims=True)
        level = np.minimum(level, np.where(uneven, 0.01 * usual, np.inf))
    pieces = np.array([rising + level < falling, rising <= falling + level]).sum(-1)
    firsts = np.arange(0, kinks.size, count).reshape(lines)
    ends = kinks.take(order.take(firsts + pieces - 1, mode="clip"))
    return np.where(pieces == 0, -np.inf, np.where(pieces > count, np.inf, ends))
