"""Formulate, solve and certify at fixed settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli import engines
from usvm_cli.arrays import Floats, Ints
from usvm_cli.assembly import predicting_weights, score_offset
from usvm_cli.cache import KernelCache
from usvm_cli.dataset import Dataset
from usvm_cli.engines.finishing import balanced
from usvm_cli.formulations import Rows, formulate, machine_classes, neutral_rows
from usvm_cli.hard_margin import solve_hard
from usvm_cli.kernels import Kernel, Space
from usvm_cli.machine import Machine, Multipliers
from usvm_cli.model import Model, Provenance
from usvm_cli.preparation import prepare
from usvm_cli.problem import HingeProblem
from usvm_cli.runtime import memory
from usvm_cli.runtime.job import Job
from usvm_cli.runtime.parallel import core_count, share
from usvm_cli.settings import Settings
from usvm_cli.solving import Solver

_ON_MARGIN = 1e-5


class Trial(NamedTuple):
    """Settings to fit.

    With a `share` k, each machine's universum cost is k * A / u, for A the sum of its plain SVM's
    multipliers and u its number of universum rows. Without, the settings hold the cost.
    """

    settings: Settings
    share: float | None = None


class Fitter:
    """One set of points under one kernel, on which any number of trials share a cache."""

    def __init__(
        self, data: Dataset, settings: Settings, weights: Floats, job: Job, fits: int = 1
    ) -> None:
        """`fits`, about how many models will be fitted, decides what is worth setting up."""
        self.job, self._given = job, data
        prepared = prepare(data, settings, weights)
        self.data, self._scaling = prepared.data, prepared.scaling
        machines = machine_classes(settings, len(data.classes))
        terms = self._terms_a_machine(settings)
        memory.require(
            200 * terms, f"a problem of {terms:,.0f} terms", "use fewer rows or thresholds"
        )
        small = settings.solver != "working-set" and engines.is_small_job(
            terms, fits * len(machines)
        )
        compiled = not small and settings.solver in ("auto", "working-set")
        self.space = Space(self.data.points, Kernel.of(settings), compiled)
        self.space.check_range()
        sharing = len(machines) if settings.model == "ksvcr" else 1
        self.cache = KernelCache(self.space, job.cache_bytes, fits * sharing)

    def _terms_a_machine(self, settings: Settings) -> float:
        classes, labelled = len(self.data.classes), int(self.data.labelled.sum())
        pair, universum = 2 * labelled / classes, len(self.data) - labelled
        if settings.model == "svorm":
            each = (
                classes - 1 + (universum > 0) if settings.thresholds == "all" else 2 - 2 / classes
            )
            return labelled * each + 2 * universum
        return pair + 2 * (universum + (labelled - pair) * (settings.model == "ksvcr"))

    def fit(
        self,
        trials: Sequence[Trial],
        weights: Floats | None = None,
        count: Callable[[float], None] | None = None,
    ) -> list[list[Machine]]:
        """The machines of each trial, each starting from the one before.

        With `weights`, which hold rows out, the machines are only for trying on those rows.
        `count` hears of the progress, in shares that add up to 1.
        """
        held_out, data, monitor = weights is not None, self.data, self.job.monitor
        weights = (
            data.row_weights
            if weights is None
            else np.append(weights, data.row_weights[len(weights) :])
        )
        rows = [Rows(data, weights, trial.settings) for trial in trials]
        pairs = machine_classes(trials[0].settings, len(data.classes))
        # Only a lone machine's engine reports for itself.
        heard = monitor if count is None and len(pairs) == 1 else monitor.muted()
        count = count or (monitor.muted() if len(pairs) == 1 else monitor).counter(1)

        def follow(classes: tuple[int, ...]) -> list[Machine]:
            cache = self.cache.narrowed(self._points_of(rows, trials, classes))
            path, machines = _Path(self.space, classes, Solver("auto", cache, heard, held_out)), []
            for step in zip(rows, trials, strict=True):
                machines.append(path.step(*step))
                count(1 / len(pairs) / len(trials))
            return machines

        sizes = (len(self._points_of(rows, trials, classes)) for classes in pairs)
        independent = self.cache.settle() or all(map(self.cache.is_untouched_by, sizes))
        together = independent and self.space.compiled and len(pairs) >= 2 * core_count()
        paths = share(follow, pairs) if together else [follow(classes) for classes in pairs]
        return [list(machines) for machines in zip(*paths, strict=True)]

    def _points_of(
        self, rows: list[Rows], trials: Sequence[Trial], classes: tuple[int, ...]
    ) -> Ints:
        if len(classes) == len(self.data.classes) or any(
            t.settings.model == "ksvcr" for t in trials
        ):
            return np.arange(self.space.count)
        universum = max((part.universum for part in rows), key=len)
        return np.concatenate([*(rows[0].of_class[k] for k in classes), universum])

    def scores(self, machines: list[Machine], rows: Ints) -> Floats:
        """The scores of some of these points, one column a machine."""
        precision = np.float32 if self.space.suits_float32 else np.float64
        supports = (machine.multipliers.support() for machine in machines)
        return np.stack([self.cache.scores(*part, rows, precision) for part in supports], axis=1)

    def model(self, settings: Settings, machines: list[Machine]) -> Model:
        data, given = self.data, self._given
        vectors, coefficients = predicting_weights(data, self.space, machines)
        machines = [
            replace(
                machine, certificate=machine.certificate.shifted(score_offset(self.space, machine))
            )
            for machine in machines
        ]
        labelled = int(np.count_nonzero(given.labelled))
        provenance = Provenance(given.fingerprint(), labelled, len(given) - labelled, given.weights)
        return Model(
            settings,
            data.classes,
            data.features,
            self._scaling,
            vectors,
            coefficients,
            machines,
            provenance,
        )


class _Path:
    """One machine through a series of trials."""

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
