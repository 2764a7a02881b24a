"""Formulate, solve and certify at fixed settings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from usvm_cli import engines
from usvm_cli.arrays import Floats, Ints
from usvm_cli.cache import SMALL, KernelCache
from usvm_cli.dataset import Dataset, spell_label
from usvm_cli.errors import NotCertifiedError, UsvmError
from usvm_cli.formulations import Rows, machine_classes
from usvm_cli.kernels import Kernel
from usvm_cli.machine import Machine
from usvm_cli.path import Path, Trial
from usvm_cli.preparation import prepare
from usvm_cli.runtime import memory
from usvm_cli.runtime.job import Job
from usvm_cli.runtime.parallel import core_count, share
from usvm_cli.settings import Settings
from usvm_cli.solving import Solver
from usvm_cli.space import Space

_BYTES_A_MULTIPLIER = 100  # at the peak, while the model's coefficients are gathered


class Fitter:
    """One set of points under one kernel, on which any number of trials share a cache."""

    def __init__(
        self, data: Dataset, settings: Settings, weights: Floats, job: Job, fits: int = 1
    ) -> None:
        """`fits`, about how many models will be fitted, decides what is worth setting up."""
        self.job = job
        prepared = prepare(data, settings, weights)
        self.data, self.scaling = prepared.data, prepared.scaling
        machines = machine_classes(settings, len(data.classes))
        self._machine_count = len(machines)
        terms, self._problems = self._terms_a_machine(settings), fits * len(machines)
        memory.require(
            200 * terms, f"a problem of {terms:,.0f} terms", "use fewer rows or thresholds"
        )
        small = settings.solver != "working-set" and engines.is_small_job(terms, self._problems)
        compiled = not small and settings.solver in ("auto", "working-set")
        self.space = Space(self.data.points, Kernel.of(settings), compiled)
        self.space.check_range()
        # A pair of classes uses few of the rows, and gains only from a small, costly matrix.
        small_and_costly = self.space.is_costly and self.space.count <= SMALL
        sharing = len(machines) if settings.model == "ksvcr" or small_and_costly else 1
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

    def fit(self, trial: Trial) -> list[Machine]:
        """Certified machines, on all the rows."""
        monitor, lone = self.job.monitor, self._machine_count == 1
        count = (monitor.muted() if lone else monitor).counter(1)
        # Only a lone machine's engine reports for itself.
        solver = Solver("auto", self.cache, monitor if lone else monitor.muted(), self._problems)
        (machines,) = self._follow([trial], self.data.row_weights, solver, count)
        if isinstance(machines, UsvmError):
            raise machines
        return machines

    def fit_fold(
        self, trials: Sequence[Trial], held_out: Ints, gap: float, count: Callable[[float], None]
    ) -> list[list[Machine] | UsvmError]:
        """Each trial's machines without the `held_out` rows, or why it has none.

        A machine that stalls is kept if it is within `gap`. `count` hears of the progress, in
        shares that add up to 1.
        """
        weights = self.data.row_weights.copy()
        weights[held_out] = 0
        solver = Solver("auto", self.cache, self.job.monitor.muted(), self._problems, gap)
        return self._follow(trials, weights, solver, count)

    def _follow(
        self,
        trials: Sequence[Trial],
        weights: Floats,
        solver: Solver,
        count: Callable[[float], None],
    ) -> list[list[Machine] | UsvmError]:
        """Take each machine through the trials, each fit starting from the one before."""
        rows = [Rows(self.data, weights, trial.settings) for trial in trials]
        pairs = machine_classes(trials[0].settings, len(self.data.classes))
        failures: dict[int, UsvmError] = {}
        sizes: list[int] = []

        def follow(classes: tuple[int, ...]) -> list[Machine | None]:
            cache = self.cache.narrowed(self._points_of(rows, trials, classes))
            path = Path(self.space, classes, replace(solver, cache=cache))
            machines: list[Machine | None] = [None] * len(trials)
            for place, trial in enumerate(trials):
                try:
                    if place not in failures:
                        with self._naming(classes, pairs):
                            machines[place] = path.step(rows[place], trial)
                except UsvmError as error:
                    if self.job.monitor.expired:
                        raise
                    failures[place] = error
                count(1 / len(pairs) / len(trials))
            sizes.append(sum(len(one.multipliers.row) for one in machines if one))
            if len(sizes).bit_count() == 1 and len(sizes) < len(pairs):
                _foresee_size(float(np.mean(sizes)), len(pairs))
            return machines

        counts = (len(self._points_of(rows, trials, classes)) for classes in pairs)
        independent = self.cache.settle() or all(map(self.cache.is_untouched_by, counts))
        together = (
            independent
            and self.space.compiled
            and len(pairs) > 1
            and len(pairs) >= 2 * core_count()
        )
        paths = share(follow, pairs) if together else [follow(classes) for classes in pairs]
        return [
            failures.get(place) or list(machines)
            for place, machines in enumerate(zip(*paths, strict=True))
        ]

    @contextmanager
    def _naming(self, classes: tuple[int, ...], pairs: list[tuple[int, ...]]) -> Iterator[None]:
        """Say which of several machines failed."""
        try:
            yield
        except NotCertifiedError as error:
            if len(pairs) == 1:
                raise
            names = " against ".join(map(spell_label, self.data.classes[list(classes)]))
            place = f"machine {pairs.index(classes) + 1} of {len(pairs)}"
            raise error.at(f"class {names} ({place})") from None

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
        precision = self.space.precision
        supports = (machine.multipliers.support() for machine in machines)
        return np.stack([self.cache.scores(*part, rows, precision) for part in supports], axis=1)


def _foresee_size(multipliers: float, machines: int) -> None:
    """From the first machines, rather than run out of memory after the last."""
    memory.require(
        _BYTES_A_MULTIPLIER * multipliers * machines,
        f"{machines:,} machines of about {multipliers:,.0f} multipliers each",
        "use fewer rows or classes, or [[model=usvm]] without a universum",
    )
