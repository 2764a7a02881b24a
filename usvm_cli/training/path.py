"""Machines fitted through a series of settings, each fit starting from the one before."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.formulations import Classes, Formulation, Rows
from usvm_cli.model import Machine, Machines, Multipliers
from usvm_cli.problem import Certificate, HingeProblem
from usvm_cli.settings import Settings, rounded
from usvm_cli.solvers import Solver, Stacker, solve_hard
from usvm_cli.solvers.engines.finishing import balanced

_SMO = "working-set"
_ON_MARGIN = 1e-5  # a hundred times the gap to which a hard margin is solved


class Trial(NamedTuple):
    """Settings to fit.

    With a `share` k, each machine's universum cost is k * A / u, for A the sum of its plain SVM's
    multipliers and u its number of universum rows. Without, the settings hold the cost.
    """

    settings: Settings
    share: float | None = None


class Path:
    """With a `stacker` the machines are solved together, and only the stiff ones go on alone."""

    def __init__(self, machines: list[Classes], solver: Solver, stacker: Stacker | None) -> None:
        self._machines, self._solver, self._stacker = machines, solver, stacker
        self._last: Machines | None = None
        self._plain: tuple[Settings, Machines] | None = None
        self.at_work = machines[0]  # the one to blame for an error

    def step(self, formulation: Formulation, rows: Rows, share: float | None) -> Machines:
        settings, count = formulation.settings, len(self._machines)
        if share is None:
            assert settings.universum_cost != "auto"
            return self._fit(formulation, rows, [settings.universum_cost] * count)
        if self._plain is None or self._plain[0] != settings:
            self._last = self._plain[1] if self._plain else None
            self._plain = settings, self._fit(formulation, rows, [0.0] * count)
        if share == 0:
            return self._plain[1]
        costs = []
        for plain in self._plain[1]:
            size = rows.weights[formulation.neutral_rows(rows, plain.classes)].sum()
            costs.append(rounded(share * plain.multipliers.alpha.sum() / size))
        return self._fit(formulation, rows, costs)

    def _fit(self, formulation: Formulation, rows: Rows, costs: list[float]) -> Machines:
        settings, matrix = formulation.settings, self._solver.cache.matrix
        terms = partial(formulation.terms, rows)
        stacks = settings.solver in ("auto", _SMO) and not settings.hard_margin
        parts, last, order = [], self._last, np.arange(len(costs))
        pending = order.copy()
        if self._stacker and stacks and formulation.threshold_count(max(costs)) == 1:
            stack = HingeProblem.stacked(matrix, map(terms, self._machines, costs))
            goal = self._solver.goal(stack, settings.tolerance, _SMO)
            found = self._stacker.solve(stack, goal, self._solver.monitor)
            last = Machines.solved(
                np.array(self._machines, int), np.array(costs), stack, found, _SMO
            )
            late = self._solver.monitor.expired
            done = found[1].holds(settings.tolerance) if late else found[1].meets(goal)
            parts, pending = [last], np.flatnonzero(~done)
            order[pending] = len(last) + np.arange(len(pending))
        alone = []
        for place in pending.tolist():
            self.at_work, cost = self._machines[place], costs[place]
            problem = HingeProblem.of(matrix, terms(self.at_work, cost))
            solved = self._solve(problem, settings, last[place] if last else None)
            alone.append(Machine(self.at_work, cost, *solved))
        self._last = Machines.gathered([*parts, Machines.of(alone)] if alone else parts, order)
        return self._last

    def _solve(
        self, problem: HingeProblem, settings: Settings, last: Machine | None
    ) -> tuple[Multipliers, Certificate, str, Ints | None]:
        solver, margin_rows = replace(self._solver, name=settings.solver), None
        if settings.hard_margin:
            result = solve_hard(problem, solver, settings.tolerance)
            certificate = result.certificate
            near = max(_ON_MARGIN, 2 * certificate.kkt_violation)
            touching = problem.shortfalls(result.scores, certificate.thresholds) > -near
            margin_rows = np.unique(problem.row[touching & np.isinf(problem.cost)])
        else:
            result = solver.certified(problem, settings.tolerance, _start(problem, last))
        return Multipliers.of(problem, result.alpha), result.certificate, result.solver, margin_rows


def _start(problem: HingeProblem, last: Machine | None) -> Floats | None:
    if last is None or len(last.thresholds) != problem.threshold_count:
        return None
    alpha = balanced(problem, last.multipliers.over(problem)[0])
    sums = problem.prefix_sums(alpha)
    return alpha if sums[-1] == 0 and sums.max() <= 0 else None
