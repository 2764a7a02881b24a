"""Cross-validation: trials fitted on some rows and applied to the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.dataset import Dataset, spell_label
from usvm_cli.decision import Decision, Rule
from usvm_cli.errors import InputError
from usvm_cli.fitting import Fitter
from usvm_cli.path import Trial
from usvm_cli.preparation import depends_on_rows
from usvm_cli.runtime.job import Job
from usvm_cli.runtime.parallel import share
from usvm_cli.settings import Settings


def class_sizes(data: Dataset) -> Ints:
    used = data.labelled & (data.row_weights > 0)
    return np.bincount(data.class_of[used], minlength=len(data.classes))


def stratified_folds(data: Dataset, count: int, settings: Settings) -> list[Ints]:
    """The rows that each fold holds out. The universum stays in, unless it is a third class."""
    sizes = class_sizes(data)
    if sizes.min() < 2:
        raise InputError(
            f"class {spell_label(data.classes[sizes.argmin()])} has too few rows to be both "
            "trained on and held out in every fold; add rows of it, or leave it out."
        )
    if count > sizes.sum():
        raise InputError(f"{sizes.sum()} labelled rows cannot fill {count} folds; lower --folds.")
    random, used = np.random.default_rng(settings.seed), data.row_weights > 0
    rows = random.permutation(np.flatnonzero(data.labelled & used))
    rows = rows[np.argsort(data.class_of[rows], kind="stable")]
    universum = np.flatnonzero(~data.labelled & used)
    if settings.three_way and len(universum) > 1:
        rows = np.append(rows, random.permutation(universum))
    return [np.sort(rows[fold::count]) for fold in range(count)]


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """One fold and one kernel, with its whole path of costs."""

    trials: Sequence[Trial]  # alike in their geometry
    held_out: Ints
    fits: int  # in the search of this geometry, so that a unit runs alike wherever it runs

    def run(
        self, data: Dataset, job: Job, shared: Fitter | None, count: Callable[[float], None]
    ) -> list[Decision]:
        """What each trial says of the held-out rows."""
        weights = data.row_weights.copy()
        weights[self.held_out] = 0
        fitter = shared or Fitter(data, self.trials[0].settings, weights, job, self.fits)
        return [
            Rule(trial.settings, machines).decide(fitter.scores(machines, self.held_out))
            for trial, machines in zip(
                self.trials, fitter.fit(self.trials, weights, count), strict=True
            )
        ]


def units_of(trials: Sequence[Trial], folds: list[Ints]) -> list[Unit]:
    return [Unit(trials, held_out, len(trials) * len(folds)) for held_out in folds]


def shared_fitter(data: Dataset, units: list[Unit], job: Job) -> Fitter | None:
    """The points and the cache that the folds of one geometry can share, unless they differ."""
    settings = units[0].trials[0].settings
    if depends_on_rows(settings):
        return None
    return Fitter(data, settings, data.row_weights, job, units[0].fits)


def run_units(work: list[tuple[Unit, Dataset, Fitter | None]], job: Job) -> list[list[Decision]]:
    """Side by side, unless one would fill a cache under another and so change its rounding."""
    count = job.monitor.counter(len(work))

    def run(task: tuple[Unit, Dataset, Fitter | None]) -> list[Decision]:
        unit, data, fitter = task
        return unit.run(data, job, fitter, count)

    together = len(work) > 1 and all(
        fitter is not None and fitter.space.compiled and fitter.cache.settle()
        for _, _, fitter in work
    )
    return share(run, work) if together else [run(task) for task in work]


def cross_validate(
    data: Dataset, trials: Sequence[Trial], folds: list[Ints], fitter: Fitter, task: str
) -> list[list[Decision]]:
    """For each fold, each trial's decision. `fitter` is the one for all of `data`."""
    shared = None if depends_on_rows(trials[0].settings) else fitter
    work = [(unit, data, shared) for unit in units_of(trials, folds)]
    return run_units(work, fitter.job.named(task))
