"""The engine for the linear kernel on sparse, well-scaled rows: dual coordinate descent."""

from collections.abc import Iterator

import numpy as np

from usvm_cli.compiled import sweeps
from usvm_cli.compiled.sweeps import ACTIVE, BETA, GAP, WORK
from usvm_cli.problem import Solution, optimal_intervals
from usvm_cli.solvers.engines import Task
from usvm_cli.solvers.engines.finishing import balanced, polished

_PATIENCE = 30  # sweeps of every term that may pass without the gap halving
_LEAST_PATIENCE, _MOST_WORK_A_CALL = 2e7, 1e8  # in nonzeros; the second lets the clock be heard
_RHO = 0.01  # of the mean |x|^2: enough to move theta, too little to slow the steps
_DEPTH, _MOST_SWEEPS = 30, 6  # how far the active terms cut the gap, and in how many full sweeps
_SPARE = 0.4  # of the gap aimed at, the share left to the active terms
_FEW_TERMS = 1000  # after a stall, so few are cheap to finish exactly
_OVERSHOOT = 1.2  # over-relaxation; anything below 2 converges


def solve(task: Task) -> Iterator[Solution]:
    problem, goal, start, _, monitor, _ = task
    matrix, count = problem.linear_matrix, len(problem)
    starts, features, values = matrix.embedding.sparse_arrays
    norms = matrix.embedding.squared_norms[problem.row]
    rho = max(_RHO * norms.mean(), 3 / problem.cost.sum())  # a tiny cost must still move theta
    terms = np.empty((count, 8))
    terms[:, BETA] = problem.sign * start
    terms[:, sweeps.LOWER], terms[:, sweeps.UPPER] = problem.bounds
    terms[:, sweeps.TARGET], terms[:, sweeps.STEP] = problem.target, _OVERSHOOT / (norms + rho)
    terms[:, sweeps.START], terms[:, sweeps.STOP] = starts[problem.row], starts[problem.row + 1]
    terms[:, sweeps.THRESHOLD] = problem.threshold
    order = np.arange(count, dtype=np.uint32)
    w, slack = matrix.normal(problem.weights(start)), problem.slack(start)
    theta, imbalance = np.zeros((2, problem.threshold_count))
    if problem.total:
        theta[:] = np.mean(optimal_intervals(problem, matrix.projections(w, problem.row)))
    state = np.zeros(5)
    full_sweep = float(matrix.embedding.row_lengths[problem.row].sum() + 10 * count)
    patience = max(_PATIENCE * full_sweep, _LEAST_PATIENCE)

    def sweep(gap_goal: float, work: float) -> None:
        limit = state[WORK] + min(work, _MOST_WORK_A_CALL)
        sweeps.sweep(
            features, values, terms, order, w, theta, imbalance, slack, rho, state, gap_goal, limit
        )

    def solution() -> Solution:
        return Solution(balanced(problem, np.abs(terms[:, BETA]), slack <= 0))

    aim, best, best_at = goal.gap, np.inf, 0.0
    while not monitor.expired and state[WORK] < best_at + patience and aim > 1e-16:
        # One sweep of every term measures the gap; then the active ones cut it down.
        state[ACTIVE] = count
        sweep(np.inf, 0)
        dual = abs(problem.target @ terms[:, BETA] - w @ w / 2) + 1e-300
        gap = state[GAP] / (dual + state[GAP])
        monitor.report_descent(1, gap, aim)
        if state[GAP] < best / 2:
            best, best_at = state[GAP], state[WORK]
        if gap > aim:
            sweep(max(state[GAP] / _DEPTH, _SPARE * aim * dual), _MOST_SWEEPS * full_sweep)
        # From so near, the other terms have as a rule stayed put; the certificate will see.
        if gap <= aim or (gap < _DEPTH * aim and state[GAP] <= _SPARE * aim * dual):
            yield solution()
            aim = min(aim, gap or aim) / 2  # a gap of 0 may only hide sums that do not yet balance
    last = solution()
    yield from polished(problem, last.alpha, monitor) if count <= _FEW_TERMS else [last]
