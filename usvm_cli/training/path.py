"""One machine fitted through a series of settings, each fit starting from the one before."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.formulations import Classes, Formulation, Rows
from usvm_cli.model import Machine, Multipliers
from usvm_cli.problem import HingeProblem
from usvm_cli.settings import Settings, rounded
from usvm_cli.solvers import Solver, solve_hard
from usvm_cli.solvers.engines.finishing import balanced

_ON_MARGIN = 1e-5  # a hundred times the gap to which a hard margin is solved


class Trial(NamedTuple):
    """Settings to fit.

    With a `share` k, each machine's universum cost is k * A / u, for A the sum of its plain SVM's
    multipliers and u its number of universum rows. Without, the settings hold the cost.
    """

    settings: Settings
    share: float | None = None


class Path:
    def __init__(self, classes: Classes, solver: Solver) -> None:
        self._classes, self._solver = classes, solver
        self._last: Machine | None = None
        self._plain: tuple[Settings, Machine] | None = None

    def step(self, formulation: Formulation, rows: Rows, share: float | None) -> Machine:
        settings = formulation.settings
        if share is None:
            assert settings.universum_cost != "auto"
            return self._fit(formulation, rows, settings.universum_cost)
        if self._plain is None or self._plain[0] != settings:
            self._last = self._plain[1] if self._plain else None
            self._plain = settings, self._fit(formulation, rows, 0.0)
        plain = self._plain[1]
        if share == 0:
            return plain
        size = rows.weights[formulation.neutral_rows(rows, self._classes)].sum()
        return self._fit(formulation, rows, rounded(share * plain.multipliers.alpha.sum() / size))

    def _fit(self, formulation: Formulation, rows: Rows, universum_cost: float) -> Machine:
        settings = formulation.settings
        terms = formulation.terms(rows, self._classes, universum_cost)
        solver = replace(self._solver, name=settings.solver)
        problem = HingeProblem.of(solver.cache.space, terms)
        margin_rows = None
        if settings.hard_margin:
            result = solve_hard(problem, solver, settings.tolerance)
            certificate = result.certificate
            near = max(_ON_MARGIN, 2 * certificate.kkt_violation)
            touching = problem.shortfalls(result.scores, certificate.thresholds) > -near
            margin_rows = np.unique(problem.row[touching & np.isinf(problem.cost)])
        else:
            result = solver.certified(problem, settings.tolerance, self._start(problem))
        found = Multipliers.of(problem, result.alpha), result.certificate, result.solver
        self._last = Machine(self._classes, universum_cost, *found, margin_rows)
        return self._last

    def _start(self, problem: HingeProblem) -> Floats | None:
        if self._last is None or len(self._last.thresholds) != problem.threshold_count:
            return None
        alpha = balanced(problem, self._last.multipliers.over(problem)[0])
        sums = problem.prefix_sums(alpha)
        return alpha if sums[-1] == 0 and sums.max() <= 0 else None
