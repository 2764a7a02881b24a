"""The engine for the linear kernel on sparse, well-scaled rows: dual coordinate descent.

The constraints on the sums of beta are met by an augmented Lagrangian with penalty rho, whose
multipliers are the thresholds.
"""

from collections.abc import Iterator

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.compiled import sweeps
from usvm_cli.compiled.sweeps import ACTIVE, BETA, GAP, WORK
from usvm_cli.problem import HingeProblem, Solution, optimal_intervals
from usvm_cli.solvers.engines import Task
from usvm_cli.solvers.engines.finishing import balanced, polished

# The engine has stalled after this many sweeps of every term without the gap halving.
_PATIENCE_SWEEPS = 30

# However small the problem, it may visit this many nonzeros before it counts as stalled.
_MIN_PATIENCE_WORK = 2e7

# The most nonzeros in one compiled call, so that the time limit is checked often enough.
_MAX_WORK_PER_CALL = 1e8

# Rho as a fraction of the mean |x|^2: enough to move theta, too little to slow the steps.
_RHO_FRACTION = 0.01

# Between two full sweeps, the active terms divide the gap by up to this much.
_GAP_REDUCTION = 30

# They may take as much work for it as this many full sweeps.
_MAX_ACTIVE_SWEEPS = 6

# The fraction of the target gap that may be left among the active terms.
_ACTIVE_GAP_FRACTION = 0.4

# After a stall, up to this many terms are cheap to finish exactly.
_MAX_POLISHED_TERMS = 1000

# The over-relaxation of each step. Anything below 2 converges.
_OVER_RELAXATION = 1.2

# The fixed cost of visiting a term, in nonzeros.
_TERM_OVERHEAD = 10


def solve(task: Task) -> Iterator[Solution]:
    """Yield a solution whenever the gap reaches its target, and then halve the target."""
    problem, monitor = task.problem, task.monitor
    descent = _Descent(problem, task.start)
    nonzeros = problem.linear_matrix.embedding.row_lengths[problem.row].sum()
    full_sweep_work = float(nonzeros + _TERM_OVERHEAD * len(problem))
    patience = max(_PATIENCE_SWEEPS * full_sweep_work, _MIN_PATIENCE_WORK)
    target_gap = task.goal.gap
    best_gap, work_at_best = np.inf, 0.0
    while not monitor.expired and descent.work < work_at_best + patience and target_gap > 1e-16:
        # One sweep of every term measures the gap, and then the active ones reduce it.
        descent.sweep_all()
        dual = descent.dual_magnitude()
        gap = descent.absolute_gap / (dual + descent.absolute_gap)
        monitor.report_descent(1, gap, target_gap)
        if descent.absolute_gap < best_gap / 2:
            best_gap, work_at_best = descent.absolute_gap, descent.work
        allowed_gap = _ACTIVE_GAP_FRACTION * target_gap * dual
        if gap > target_gap:
            gap_goal = max(descent.absolute_gap / _GAP_REDUCTION, allowed_gap)
            descent.sweep_active(gap_goal, _MAX_ACTIVE_SWEEPS * full_sweep_work)
        # From so near, the other terms have as a rule stayed put, and the certificate will check.
        was_near = gap < _GAP_REDUCTION * target_gap
        if gap <= target_gap or (was_near and descent.absolute_gap <= allowed_gap):
            yield descent.solution()
            # A gap of 0 may only hide sums that do not yet balance.
            target_gap = min(target_gap, gap or target_gap) / 2
    last = descent.solution()
    if len(problem) <= _MAX_POLISHED_TERMS:
        yield from polished(problem, last.alpha, monitor)
    else:
        yield last


class _Descent:
    """The arrays that the compiled sweeps update in place."""

    def __init__(self, problem: HingeProblem, start: Floats) -> None:
        matrix = problem.linear_matrix
        self._problem = problem
        row_starts, self._features, self._values = matrix.embedding.sparse_arrays
        norms = matrix.embedding.squared_norms[problem.row]
        # The second bound lets theta move even when the costs are tiny.
        self._rho = max(_RHO_FRACTION * norms.mean(), 3 / problem.cost.sum())

        terms = self._terms = np.empty((len(problem), 8))
        terms[:, BETA] = problem.sign * start
        terms[:, sweeps.LOWER], terms[:, sweeps.UPPER] = problem.bounds
        terms[:, sweeps.TARGET] = problem.target
        terms[:, sweeps.STEP] = _OVER_RELAXATION / (norms + self._rho)
        terms[:, sweeps.START] = row_starts[problem.row]
        terms[:, sweeps.STOP] = row_starts[problem.row + 1]
        terms[:, sweeps.THRESHOLD] = problem.threshold

        self._order = np.arange(len(problem), dtype=np.uint32)
        self._w = matrix.normal(problem.weights(start))
        self._slack = problem.slack(start)
        self._theta, self._imbalance = np.zeros((2, problem.threshold_count))
        if problem.total:
            scores = matrix.projections(self._w, problem.row)
            self._theta[:] = np.mean(optimal_intervals(problem, scores))
        self._state = np.zeros(5)

    @property
    def work(self) -> float:
        """The work done so far, in nonzeros."""
        return self._state[WORK]

    @property
    def absolute_gap(self) -> float:
        """The duality gap of the terms that the last sweep visited."""
        return self._state[GAP]

    def dual_magnitude(self) -> float:
        """Return the absolute value of the dual objective, kept above 0."""
        return abs(self._problem.target @ self._terms[:, BETA] - self._w @ self._w / 2) + 1e-300

    def sweep_all(self) -> None:
        """Make every term active again, and sweep them once."""
        self._state[ACTIVE] = len(self._problem)
        self.sweep_active(np.inf, 0)

    def sweep_active(self, gap_goal: float, work: float) -> None:
        """Sweep the active terms until their gap is within the goal or the work is spent."""
        sweeps.sweep(
            self._features,
            self._values,
            self._terms,
            self._order,
            self._w,
            self._theta,
            self._imbalance,
            self._slack,
            self._rho,
            self._state,
            gap_goal,
            self.work + min(work, _MAX_WORK_PER_CALL),
        )

    def solution(self) -> Solution:
        """Return the current multipliers, made feasible."""
        return Solution(balanced(self._problem, np.abs(self._terms[:, BETA]), self._slack <= 0))
