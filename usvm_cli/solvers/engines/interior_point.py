"""The engine for the linear kernel with few features, however they are scaled.

Only the terms near their margins are solved for one by one. The rest are averaged into a few
pooled terms, whose multipliers the members share, so the result is always feasible. A solution
on a sample says which terms are near (after Portnoy and Koenker, 1997).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.data import points as layout
from usvm_cli.problem import ZERO, HingeProblem, Solution, w_error_limit
from usvm_cli.runtime import Monitor, memory, parallel_map, tasks
from usvm_cli.solvers.engines import Task
from usvm_cli.solvers.engines.finishing import balanced, polished
from usvm_cli.solvers.engines.mehrotra import minimise

# A sample takes one term in this many.
_SAMPLE_STEP = 6

# It takes about this many terms at least from each run of the same sign and threshold.
_MIN_SAMPLE_PER_RUN = 30

# The relative gap to which a sample is solved.
_SAMPLE_GAP = 1e-2

# The fewest terms that count as near, since fewer would save no time.
_MIN_NEAR_TERMS = 1000

# Within this relative gap, a solution is a good guide to which terms are near.
_GOOD_GUIDE_GAP = 1e-3

# Beyond this relative gap, it is no guide at all.
_USABLE_GUIDE_GAP = 0.05

# The number of pools for each threshold, sign, kind of margin and side of the margin.
_POOLS_PER_KIND = 4

# The fewest terms that repay the setting up of a sparse product for their pools.
_MIN_TERMS_PER_TASK = 10_000

# Neighbouring thresholds that differ by more than this have no slack between them.
_DISTINCT_THRESHOLDS = 1e-6


def solve(task: Task) -> Iterator[Solution]:
    """Yield the interior point's solution and its refinements. Other kernels are factored first."""
    problem, monitor = task.problem, task.monitor
    linear = problem.made_linear()
    variables = linear.matrix.width + problem.threshold_count
    size = 8 * variables * (8 * variables + 2 * min(len(problem), _near_count(linear)))
    purpose = f"[[solver=interior-point]] on {problem.matrix.width:,} features"
    memory.require(size, purpose, "use [[solver=auto]]")
    alpha, theta, _ = _solve(linear, min(task.goal.gap, 1e-4), monitor, is_final=True)
    apart = np.diff(theta) > _DISTINCT_THRESHOLDS
    yield from polished(problem, balanced(problem, alpha, apart), monitor)


def _near_count(problem: HingeProblem) -> int:
    """Return about twice as many terms as a solution on a sample puts on the wrong side."""
    variables = problem.matrix.width + problem.threshold_count
    return int(max(2.2 * np.sqrt(_SAMPLE_STEP * variables * len(problem)), _MIN_NEAR_TERMS))


def _solve(
    problem: HingeProblem, gap_goal: float, monitor: Monitor, is_final: bool
) -> tuple[Floats, Floats, Floats]:
    """Return alpha, theta and w, taking more terms out of the pools until the gap is small.

    A solution that is not final serves only as a guide for a larger problem.
    """
    count, near_count = len(problem), _near_count(problem)
    # w is a small difference of many multipliers, so snapping them needs a finer result.
    accuracy = min(gap_goal * 1e-4, 1e-9, 1e-6 / count) if is_final else 1e-4
    # The guide is each term's shortfall under the best earlier solution.
    if count > 2.5 * near_count:
        _, theta, w = _solve(_sample(problem), _SAMPLE_GAP, monitor.muted(), is_final=False)
        guide = _shortfalls(problem, w, theta)
        near = np.zeros(count, dtype=bool)
    else:
        guide = np.zeros(count)
        near = np.ones(count, dtype=bool)
    has_narrowed = False
    while True:
        if not near.all():
            near[np.argpartition(np.abs(guide), near_count)[:near_count]] = True
        alpha, theta, w = _solve_pooled(problem, near, guide > 0, accuracy, monitor)
        if near.all() or monitor.expired:
            return alpha, theta, w

        shortfall = _shortfalls(problem, w, theta)
        loss = problem.cost * np.maximum(shortfall, 0)
        excess = (loss - alpha * shortfall) * ~near  # what each pooled term adds to the gap
        misplaced = excess > 0
        gap = excess.sum() / (w @ w / 2 + loss.sum())
        worst_shortfall = np.abs(shortfall[misplaced]).max(initial=0)
        if not worst_shortfall > ZERO:  # The solution is exact, even where the optimum is 0.
            return alpha, theta, w
        w_error_bound = min(np.sqrt(2 * excess.sum() / (w @ w)), worst_shortfall)
        if gap <= gap_goal / 2 and (not is_final or w_error_bound <= w_error_limit(gap_goal) / 4):
            return alpha, theta, w

        monitor.report_descent(1, gap, gap_goal)
        if gap < _GOOD_GUIDE_GAP and not has_narrowed:  # Few terms can still change sides.
            near = misplaced
            near_count //= _SAMPLE_STEP
            has_narrowed = True
            guide = shortfall
        elif gap < _USABLE_GUIDE_GAP:
            near |= misplaced
            guide = shortfall
        else:  # This solution is too far off to be a better guide than the last.
            near[np.argpartition(-excess, near_count // 2)[: near_count // 2]] = True
            near_count *= 2
            if near_count >= count:
                near[:] = True


def _sample(problem: HingeProblem) -> HingeProblem:
    """Return a sample of each run of like terms, with costs raised to make up for the rest."""
    changes = (np.diff(problem.sign) != 0) | (np.diff(problem.threshold) != 0)
    run_lengths = np.diff(np.flatnonzero(changes), prepend=-1, append=len(problem) - 1)
    chance = np.repeat(np.clip(_MIN_SAMPLE_PER_RUN / run_lengths, 1 / _SAMPLE_STEP, 1), run_lengths)
    chosen = np.random.default_rng(0).random(len(problem)) < chance
    sample = problem.only(chosen)
    cost = sample.cost / chance[chosen]
    return replace(sample, cost=cost, total=problem.total * cost.sum() / problem.cost.sum())


def _shortfalls(problem: HingeProblem, w: Floats, theta: Floats) -> Floats:
    return problem.shortfalls(problem.linear_matrix.projections(w, problem.row), theta)


def _solve_pooled(
    problem: HingeProblem, near: Mask, falls_short: Mask, accuracy: float, monitor: Monitor
) -> tuple[Floats, Floats, Floats]:
    """Return alpha, theta and w, with every term that is not `near` averaged into a pool.

    Terms that fall short of their margins are never pooled with terms that do not.
    """
    width, thresholds = problem.matrix.width, problem.threshold_count
    single, far = np.flatnonzero(near), np.flatnonzero(~near)
    pool_of, representatives, pool_cost, pool_points = _pools(problem, far, falls_short[far])
    terms = np.concatenate([single, representatives])
    count = len(terms)
    rows = np.zeros((count + thresholds - 1, width + thresholds))
    rows[: len(single), :width] = layout.as_dense(
        layout.selected(problem.matrix.points, problem.row[single])
    )
    rows[len(single) : count, :width] = pool_points
    rows[np.arange(count), width + problem.threshold[terms]] = -1
    rows[:count] *= problem.sign[terms, None]
    cost = np.concatenate([problem.cost[single], pool_cost])
    pool_margin = np.bincount(pool_of, (problem.cost * problem.margin)[far]) / pool_cost

    # The order of the thresholds is a hinge too, at a cost that no multiplier can reach.
    rows[count:, width:] = np.diff(np.eye(thresholds), axis=0)
    margin = np.concatenate([problem.margin[single], pool_margin, np.zeros(thresholds - 1)])
    bound = np.append(cost, np.full(thresholds - 1, 2 * cost.sum()))
    weight = np.append(cost, np.full(thresholds - 1, cost.mean()))

    u, multipliers = minimise(rows, margin, bound, weight, width, problem.total, accuracy, monitor)
    alpha = np.empty(len(problem))
    alpha[single] = multipliers[: len(single)]
    alpha[far] = problem.cost[far] * (multipliers[len(single) : count] / pool_cost)[pool_of]
    return alpha, u[width:], u[:width]


def _pools(
    problem: HingeProblem, far: Ints, falls_short: Mask
) -> tuple[Ints, Ints, Floats, Floats]:
    """Return each far term's pool, and each pool's representative, total cost and mean point."""
    matrix = problem.matrix
    if not len(far):
        return far, far, np.empty(0), np.empty((0, matrix.width))
    kind = 4 * problem.threshold[far] + 2 * (problem.sign[far] > 0) + (problem.margin[far] > 0)
    key = (2 * kind + falls_short) * _POOLS_PER_KIND + far % _POOLS_PER_KIND
    pool_of = (np.cumsum(np.bincount(key) > 0) - 1)[key]
    cost = np.bincount(pool_of, problem.cost[far])
    representatives = np.empty(len(cost), dtype=np.int64)
    representatives[pool_of] = far
    fractions, rows = problem.cost[far] / cost[pool_of], problem.row[far]

    def weighted_sums(span: slice) -> Floats:
        entries = (fractions[span], (pool_of[span], rows[span]))
        return layout.as_dense(sparse.csr_array(entries, (len(cost), matrix.count)) @ matrix.points)

    # A product takes about a nanosecond here, since the points come from memory.
    groups = tasks(len(far), len(far) * matrix.hints.products_per_value, _MIN_TERMS_PER_TASK)
    first, *others = parallel_map(weighted_sums, groups)
    return pool_of, representatives, cost, sum(others, first)
