"""Formulate, solve and certify at fixed settings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from usvm_cli import engines
from usvm_cli.arrays import Floats, Ints
from usvm_cli.assembly import predicting_weights, score_offset
from usvm_cli.cache import SMALL, KernelCache
from usvm_cli.dataset import Dataset, spell_label
from usvm_cli.errors import NotCertifiedError
from usvm_cli.formulations import Rows, machine_classes
from usvm_cli.kernels import Kernel
from usvm_cli.machine import Machine
from usvm_cli.model import Model, Provenance
from usvm_cli.path import Path, Trial
from usvm_cli.preparation import prepare
from usvm_cli.runtime import memory
from usvm_cli.runtime.job import Job
from usvm_cli.runtime.parallel import core_count, share
from usvm_cli.settings import Settings
from usvm_cli.solving import Solver
from usvm_cli.space import Space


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
            solver = Solver("auto", cache, heard, self._problems, held_out)
            path, machines = Path(self.space, classes, solver), []
            with self._naming(classes, pairs):
                for step in zip(rows, trials, strict=True):
                    machines.append(path.step(*step))
                    count(1 / len(pairs) / len(trials))
            return machines

        sizes = (len(self._points_of(rows, trials, classes)) for classes in pairs)
        independent = self.cache.settle() or all(map(self.cache.is_untouched_by, sizes))
        together = independent and self.space.compiled and len(pairs) >= 2 * core_count()
        paths = share(follow, pairs) if together else [follow(classes) for classes in pairs]
        return [list(machines) for machines in zip(*paths, strict=True)]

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
            raise NotCertifiedError(f"class {names} ({place}): {error}") from None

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
