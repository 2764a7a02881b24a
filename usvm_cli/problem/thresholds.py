"""The best thresholds for given scores."""

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.problem.hinge import ZERO, HingeProblem

# Costs are uneven if one is below this fraction of their sum.
_UNEVEN_COST_FRACTION = 1e-6

# With uneven costs, a slope counts as flat only within this fraction of the median cost.
_FLAT_FRACTION_OF_MEDIAN = 0.01


def optimal_intervals(problem: HingeProblem, scores: Floats) -> tuple[Floats, Floats]:
    """Return the least and the greatest ascending thresholds that minimise the loss.

    Every point between the two does so too. The midpoint is the one that models use.
    """
    kinks, cost = scores - problem.target, problem.cost
    if np.isinf(cost.max()):  # Any cost that outweighs the finite ones ranks the kinks alike.
        finite = np.isfinite(cost)
        cost = np.where(finite, cost, 1 + 2 * cost[finite].sum())
    intervals: dict[tuple[int, int], Floats] = {}

    def interval(first: int, stop: int) -> Floats:
        """Return the optimal interval of one value shared by thresholds `first` to `stop`."""
        if (first, stop) not in intervals:
            terms = slice(problem.edges[first], problem.edges[stop])
            intervals[first, stop] = _minimisers(
                kinks[..., terms], problem.sign[..., terms], cost[..., terms], problem.total
            )
        return intervals[first, stop]

    def ascending(end: int) -> Floats:
        """Return that end of each interval, pooling neighbours that come out of order."""
        pools: list[tuple[int, int]] = []
        for threshold in range(problem.threshold_count):
            first, stop = threshold, threshold + 1
            while pools and interval(*pools[-1])[end] > interval(first, stop)[end]:
                first = pools.pop()[0]
            pools.append((first, stop))
        return np.array([interval(*pool)[end] for pool in pools for _ in range(*pool)]).T

    lowest, highest = ascending(0), ascending(1)
    if problem.total:  # With every row outside, any greater threshold would do too.
        highest = np.where(np.isinf(highest), lowest, highest)
    return lowest, highest


def _minimisers(kinks: Floats, sign: Floats, cost: Floats, total: float) -> Floats:
    """Return both ends of the set of theta that minimise the hinges' sum, less total * theta."""
    *batch_shape, count = kinks.shape
    firsts = np.arange(0, kinks.size, count).reshape(batch_shape)  # each problem's flat index
    order = kinks.argsort() + firsts[..., None]
    signed_cost = (sign * cost).take(order)

    # The slope on each of the count + 1 pieces is rising - falling.
    rising, falling = np.zeros((2, *batch_shape, count + 1))
    np.maximum(signed_cost, 0).cumsum(-1, out=rising[..., 1:])
    np.maximum(-signed_cost, 0)[..., ::-1].cumsum(-1, out=falling[..., -2::-1])
    falling += total

    # A slope this small counts as flat, but a few huge costs must not hide the rest.
    flat = 2 * ZERO * np.minimum(rising, falling)
    cost_sum = rising[..., -1:] + falling[..., :1]
    uneven = ((cost < _UNEVEN_COST_FRACTION * cost_sum) & (cost > 0)).any(-1, keepdims=True)
    if uneven.any():
        median_cost = np.nanmedian(np.where(cost > 0, cost, np.nan), -1, keepdims=True)
        flat = np.minimum(flat, np.where(uneven, _FLAT_FRACTION_OF_MEDIAN * median_cost, np.inf))

    # Count the pieces that fall, and those that do not rise.
    pieces = np.array([rising + flat < falling, rising <= falling + flat]).sum(-1)
    ends = kinks.take(order.take(firsts + pieces - 1, mode="clip"))
    return np.where(pieces == 0, -np.inf, np.where(pieces > count, np.inf, ends))
