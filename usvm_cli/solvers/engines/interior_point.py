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
from usvm_cli.problem import ZERO, HingeProblem, Solution, w_doubt_limit
from usvm_cli.runtime import Monitor, memory, parallel_map
from usvm_cli.solvers.engines import Task
from usvm_cli.solvers.engines.finishing import balanced, polished
from usvm_cli.solvers.engines.mehrotra import minimise

_SAMPLE_STEP = 6  # one term in this many
_LEAST_NEAR = 1000  # terms; fewer would save no time
_CLOSE, _USABLE = 1e-3, 0.05  # gaps within which a solution is a good guide, or any guide
_POOLS = 4  # for each threshold, sign, kind of margin and side of it


def solve(task: Task) -> Iterator[Solution]:
    problem, goal, monitor = task.problem, task.goal, task.monitor
    linear = problem.made_linear()
    width = linear.matrix.width + problem.threshold_count
    size = 8 * width * (8 * width + 2 * min(len(problem), _near_count(linear)))
    purpose = f"[[solver=interior-point]] on {problem.matrix.width:,} features"
    memory.require(size, purpose, "use [[solver=auto]]")
    alpha, theta, _ = _solve(linear, min(goal.gap, 1e-4), True, monitor)
    apart = np.diff(theta) > 1e-6
    yield from polished(problem, balanced(problem, alpha, apart), monitor)


def _near_count(problem: HingeProblem) -> int:
    """About twice as many terms as a solution on a sample puts on the wrong side."""
    width = problem.matrix.width + problem.threshold_count
    return int(max(2.2 * np.sqrt(_SAMPLE_STEP * width * len(problem)), _LEAST_NEAR))


def _solve(
    problem: HingeProblem, gap_goal: float, final: bool, monitor: Monitor
) -> tuple[Floats, Floats, Floats]:
    """alpha, theta and w."""
    count, near_count = len(problem), _near_count(problem)
    # w is a small difference of many multipliers, so snapping them needs a finer result.
    accuracy = min(gap_goal * 1e-4, 1e-9, 1e-6 / count) if final else 1e-4
    near, shortfall = np.ones(count, dtype=bool), np.zeros(count)
    if count > 2.5 * near_count:
        _, theta, w = _solve(_sample(problem), 1e-2, False, monitor.muted())
        shortfall, near[:] = _shortfalls(problem, w, theta), False
    narrowed = False
    while True:
        if not near.all():
            near[np.argpartition(np.abs(shortfall), near_count)[:near_count]] = True
        alpha, theta, w = _solve_pooled(problem, near, shortfall > 0, accuracy, monitor)
        if near.all() or monitor.expired:
            return alpha, theta, w
        found = _shortfalls(problem, w, theta)
        loss = problem.cost * np.maximum(found, 0)
        excess = (loss - alpha * found) * ~near
        gap = excess.sum() / (w @ w / 2 + loss.sum())
        w_doubt = min(np.sqrt(2 * excess.sum() / (w @ w)), np.abs(found[excess > 0]).max(initial=0))
        exact = not np.abs(found[excess > 0]).max(initial=0) > ZERO  # even where the optimum is 0
        if exact or (gap <= gap_goal / 2 and (w_doubt <= w_doubt_limit(gap_goal) / 4 or not final)):
            return alpha, theta, w
        monitor.report_descent(1, gap, gap_goal)
        if gap < _CLOSE and not narrowed:  # a guide this good leaves few terms in doubt
            near, near_count, narrowed = excess > 0, near_count // _SAMPLE_STEP, True
            shortfall = found
        elif gap < _USABLE:
            near |= excess > 0
            shortfall = found
        else:  # too far off to be a better guide than the last
            near[np.argpartition(-excess, near_count // 2)[: near_count // 2]] = True
            near_count *= 2
            near |= near_count >= count


def _sample(problem: HingeProblem) -> HingeProblem:
    """A sixth of each run of like terms, or all of a short one, with costs to make up for it."""
    changes = (np.diff(problem.sign) != 0) | (np.diff(problem.threshold) != 0)
    lengths = np.diff(np.flatnonzero(changes), prepend=-1, append=len(problem) - 1)
    chance = np.repeat(np.clip(30 / lengths, 1 / _SAMPLE_STEP, 1), lengths)
    chosen = np.random.default_rng(0).random(len(problem)) < chance
    sample = problem.only(chosen)
    cost = sample.cost / chance[chosen]
    return replace(sample, cost=cost, total=problem.total * cost.sum() / problem.cost.sum())


def _shortfalls(problem: HingeProblem, w: Floats, theta: Floats) -> Floats:
    return problem.shortfalls(problem.linear_matrix.projections(w, problem.row), theta)


def _solve_pooled(
    problem: HingeProblem, near: Mask, short: Mask, accuracy: float, monitor: Monitor
) -> tuple[Floats, Floats, Floats]:
    width, groups = problem.matrix.width, problem.threshold_count
    single, far = np.flatnonzero(near), np.flatnonzero(~near)
    pool_of, leaders, pool_cost, pool_points = _pools(problem, far, short[far])
    terms = np.concatenate([single, leaders])
    count = len(terms)
    rows = np.zeros((count + groups - 1, width + groups))
    rows[: len(single), :width] = layout.as_dense(problem.matrix.points[problem.row[single]])
    rows[len(single) : count, :width] = pool_points
    rows[np.arange(count), width + problem.threshold[terms]] = -1
    rows[:count] *= problem.sign[terms, None]
    # The order is a hinge too, at a cost that no multiplier can reach.
    rows[count:, width:] = np.diff(np.eye(groups), axis=0)
    cost = np.concatenate([problem.cost[single], pool_cost])
    pool_margin = np.bincount(pool_of, (problem.cost * problem.margin)[far]) / pool_cost
    margin = np.concatenate([problem.margin[single], pool_margin])
    order_terms = np.repeat([[0], [2 * cost.sum()], [cost.mean()]], groups - 1, axis=1)
    margin, bound, weight = np.hstack([[margin, cost, cost], order_terms])
    u, multipliers = minimise(rows, margin, bound, weight, width, problem.total, accuracy, monitor)
    alpha = np.empty(len(problem))
    alpha[single] = multipliers[: len(single)]
    alpha[far] = problem.cost[far] * (multipliers[len(single) : count] / pool_cost)[pool_of]
    return alpha, u[width:], u[:width]


def _pools(problem: HingeProblem, far: Ints, short: Mask) -> tuple[Ints, Ints, Floats, Floats]:
    """Each far term's pool; and for each pool one member, the total cost and the mean point."""
    matrix = problem.matrix
    if not len(far):
        return far, far, np.empty(0), np.empty((0, matrix.width))
    kind = 4 * problem.threshold[far] + 2 * (problem.sign[far] > 0) + (problem.margin[far] > 0)
    key = (2 * kind + short) * _POOLS + far % _POOLS
    pool_of = (np.cumsum(np.bincount(key) > 0) - 1)[key]
    cost = np.bincount(pool_of, problem.cost[far])
    leaders = np.empty(len(cost), dtype=np.int64)
    leaders[pool_of] = far
    shares, rows = problem.cost[far] / cost[pool_of], problem.row[far]

    def add_up(part: slice) -> Floats:
        members = (shares[part], (pool_of[part], rows[part]))
        return layout.as_dense(sparse.csr_array(members, (len(cost), matrix.count)) @ matrix.points)

    halves = [slice(0, len(far) // 2), slice(len(far) // 2, None)]
    return pool_of, leaders, cost, np.add(*parallel_map(add_up, halves))
