"""Machines fitted through a series of settings, each fit starting from the one before."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.formulations import ClassIndices, Formulation, Rows
from usvm_cli.model import Machine, Machines, Multipliers
from usvm_cli.problem import HingeProblem
from usvm_cli.settings import Settings, rounded
from usvm_cli.solvers import BatchSolver, Solver, solve_hard
from usvm_cli.solvers.engines.finishing import balanced
from usvm_cli.solvers.solver import Result

# A batch is solved by SMO, so it takes the goal and the name of this engine.
_BATCH_ENGINE = "working-set"

# A row this near a hard margin touches it. This is a hundred times the duality gap to which a
# hard-margin problem is solved.
_ON_MARGIN = 1e-5


class Trial(NamedTuple):
    """Settings to fit.

    With a `cost_multiplier` k, each machine's universum cost is k * A / u. Here A is the sum of the
    multipliers of that machine fitted without a universum, and u is the total weight of its
    universum rows. Without a `cost_multiplier`, the settings hold the universum cost.
    """

    settings: Settings
    cost_multiplier: float | None = None


class Path:
    """Fits the same machines again and again, starting each fit from the last one's multipliers.

    With a batch solver the machines are first solved together by SMO, without a warm start. Any
    that has not converged is then finished alone, starting from the batch's result.
    """

    def __init__(
        self, machines: list[ClassIndices], solver: Solver, batch_solver: BatchSolver | None
    ) -> None:
        self._machines = machines
        self._solver = solver
        self._batch_solver = batch_solver
        self._last: Machines | None = None
        # The latest fit with a universum cost of 0, and its settings.
        self._plain: Machines | None = None
        self._plain_settings: Settings | None = None
        self.current_machine = machines[0]  # the one to name in an error

    def step(self, formulation: Formulation, rows: Rows, cost_multiplier: float | None) -> Machines:
        """Fit the machines for one trial."""
        settings, count = formulation.settings, len(self._machines)
        if cost_multiplier is None:
            assert settings.universum_cost != "auto"
            return self._fit(formulation, rows, [settings.universum_cost] * count)
        if self._plain is None or self._plain_settings != settings:
            self._last = self._plain
            self._plain = self._fit(formulation, rows, [0.0] * count)
            self._plain_settings = settings
        if cost_multiplier == 0:
            return self._plain
        costs = []
        for plain in self._plain:
            universum_weight = rows.weights[formulation.neutral_rows(rows, plain.classes)].sum()
            alpha_sum = plain.multipliers.alpha.sum()
            costs.append(rounded(cost_multiplier * alpha_sum / universum_weight))
        return self._fit(formulation, rows, costs)

    def _fit(self, formulation: Formulation, rows: Rows, costs: list[float]) -> Machines:
        """Fit each machine at its own universum cost: in a batch if possible, and else alone."""
        parts = []
        starts = self._last
        order = np.arange(len(costs))  # each machine's index in the parts, laid end to end
        pending = np.arange(len(costs))
        if self._can_batch(formulation, costs):
            starts, is_done = self._fit_batch(formulation, rows, costs)
            parts.append(starts)
            pending = np.flatnonzero(~is_done)
            order[pending] = len(starts) + np.arange(len(pending))
        alone = []
        for index in pending.tolist():
            self.current_machine = self._machines[index]
            start = starts[index] if starts else None
            alone.append(self._fit_alone(formulation, rows, costs[index], start))
        if alone:
            parts.append(Machines.of(alone))
        self._last = Machines.gathered(parts, order)
        return self._last

    def _can_batch(self, formulation: Formulation, costs: list[float]) -> bool:
        settings = formulation.settings
        if self._batch_solver is None or settings.hard_margin:
            return False
        allows_smo = settings.solver in ("auto", _BATCH_ENGINE)
        return allows_smo and formulation.threshold_count(max(costs)) == 1

    def _fit_batch(
        self, formulation: Formulation, rows: Rows, costs: list[float]
    ) -> tuple[Machines, Mask]:
        """Solve every machine in one batch. Return them, and which need no further work."""
        assert self._batch_solver is not None
        solver, tolerance = self._solver, formulation.settings.tolerance
        problems = (
            formulation.terms(rows, classes, cost)
            for classes, cost in zip(self._machines, costs, strict=True)
        )
        batch = HingeProblem.batch(solver.cache.matrix, problems)
        goal = solver.goal(batch, tolerance, _BATCH_ENGINE)
        alpha, certificate = self._batch_solver.solve(batch, goal, solver.monitor)
        classes = np.array(self._machines, int)
        machines = Machines.solved(
            classes, np.array(costs), batch, (alpha, certificate), _BATCH_ENGINE
        )
        if solver.monitor.expired:
            return machines, certificate.holds(tolerance)
        return machines, certificate.meets(goal)

    def _fit_alone(
        self, formulation: Formulation, rows: Rows, cost: float, start: Machine | None
    ) -> Machine:
        """Solve the current machine with the engines, from an earlier fit of it if there is one."""
        settings, classes = formulation.settings, self.current_machine
        solver = replace(self._solver, name=settings.solver)
        problem = HingeProblem.of(solver.cache.matrix, formulation.terms(rows, classes, cost))
        if settings.hard_margin:
            result = solve_hard(problem, solver, settings.tolerance)
            margin_rows = _margin_rows(problem, result)
        else:
            result = solver.certified(problem, settings.tolerance, _warm_start(problem, start))
            margin_rows = None
        multipliers = Multipliers.of(problem, result.alpha)
        return Machine(classes, cost, multipliers, result.certificate, result.solver, margin_rows)


def _margin_rows(problem: HingeProblem, result: Result) -> Ints:
    """Return the rows that touch a hard margin, whatever their multipliers."""
    certificate = result.certificate
    distance = max(_ON_MARGIN, 2 * certificate.kkt_violation)
    touching = problem.shortfalls(result.scores, certificate.thresholds) > -distance
    return np.unique(problem.row[touching & np.isinf(problem.cost)])


def _warm_start(problem: HingeProblem, earlier: Machine | None) -> Floats | None:
    """Return an earlier fit's multipliers made feasible for this problem, or None if they fail."""
    if earlier is None or len(earlier.thresholds) != problem.threshold_count:
        return None
    alpha = balanced(problem, earlier.multipliers.over(problem)[0])
    sums = problem.prefix_sums(alpha)
    return alpha if sums[-1] == 0 and sums.max() <= 0 else None
