"""One machine fitted through a series of settings, each fit starting from the one before."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.engines.finishing import balanced
from usvm_cli.formulations import Rows, formulate, neutral_rows
from usvm_cli.hard_margin import solve_hard
from usvm_cli.machine import Machine, Multipliers
from usvm_cli.problem import HingeProblem
from usvm_cli.settings import Settings
from usvm_cli.solving import Solver
from usvm_cli.space import Space

_ON_MARGIN = 1e-5


class Trial(NamedTuple):
    """Settings to fit.

    With a `share` k, each machine's universum cost is k * A / u, for A the sum of its plain SVM's
    multipliers and u its number of universum rows. Without, the settings hold the cost.
    """

    settings: Settings
    share: float | None = None


class Path:
    def __init__(self, space: Space, classes: tuple[int, ...], solver: Solver) -> None:
        self._space, self._classes, self._solver = space, classes, solver
        self._last: Machine | None = None
        self._plain: tuple[Settings, Machine] | None = None

    def step(self, rows: Rows, trial: Trial) -> Machine:
        settings = trial.settings
        if trial.share is None:
            assert settings.universum_cost != "auto"
            return self._fit(rows, settings, settings.universum_cost)
        if self._plain is None or self._plain[0] != settings:
            self._last = self._plain[1] if self._plain else None
            self._plain = settings, self._fit(rows, settings, 0.0)
        plain = self._plain[1]
        if trial.share == 0:
            return plain
        size = rows.weights[neutral_rows(rows, settings, self._classes)].sum()
        cost = trial.share * plain.multipliers.alpha.sum() / size
        return self._fit(rows, settings, float(f"{cost:.3g}"))  # as printed, so it can be typed

    def _fit(self, rows: Rows, settings: Settings, universum_cost: float) -> Machine:
        terms = formulate(rows, settings, self._classes, universum_cost)
        problem, solver = (
            HingeProblem.of(self._space, terms),
            replace(self._solver, name=settings.solver),
        )
        margin_rows = None
        if settings.hard_margin:
            result = solve_hard(problem, solver, settings.tolerance)
            certificate = result.certificate
            near = max(_ON_MARGIN, 2 * certificate.kkt_violation)
            touching = problem.shortfalls(result.scores, certificate.thresholds) > -near
            margin_rows = np.unique(problem.row[touching & np.isinf(problem.cost)])
        else:
            result = solver.certified(problem, settings.tolerance, self._start(problem))
        multipliers = Multipliers.of(problem, result.alpha)
        self._last = Machine(
            self._classes,
            universum_cost,
            multipliers,
            result.certificate,
            result.solver,
            margin_rows,
        )
        return self._last

    def _start(self, problem: HingeProblem) -> Floats | None:
        if self._last is None or len(self._last.thresholds) != problem.threshold_count:
            return None
        earlier, alpha = self._last.multipliers, np.zeros(len(problem))
        terms = earlier.terms_in(problem)
        alpha[terms[terms >= 0]] = earlier.alpha[terms >= 0]
        alpha = balanced(problem, alpha)
        sums = problem.prefix_sums(alpha)
        return alpha if sums[-1] == 0 and sums.max() <= 0 else None
