"""Cross-validation: trials fitted on some rows and applied to the others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from usvm_cli.arrays import Ints
from usvm_cli.dataset import Dataset, spell_label
from usvm_cli.decision import Decision, Rule
from usvm_cli.errors import InputError, UsvmError
from usvm_cli.fitting import Fitter
from usvm_cli.path import Trial
from usvm_cli.preparation import depends_on_rows
from usvm_cli.runtime.job import Job
from usvm_cli.runtime.parallel import share
from usvm_cli.settings import Settings

RANKING_GAP = 0.5  # a fit that stalls this near the optimum still tells a search what it needs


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


Outcome = Decision | UsvmError  # what a trial says of the held-out rows, or why it failed


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """One fold and one kernel, with its whole path of costs."""

    trials: Sequence[Trial]  # alike in their geometry
    held_out: Ints
    fits: int  # in the search of this geometry, so that a unit runs alike wherever it runs
    gap: float  # at which a fit that stalls is still of use

    def run(
        self, data: Dataset, job: Job, shared: Fitter | None, count: Callable[[float], None]
    ) -> list[Outcome]:
        weights = data.row_weights.copy()
        weights[self.held_out] = 0
        try:
            fitter = shared or Fitter(data, self.trials[0].settings, weights, job, self.fits)
        except InputError as error:
            return [error] * len(self.trials)
        fitted = fitter.fit_fold(self.trials, self.held_out, self.gap, count)
        return [
            machines
            if isinstance(machines, UsvmError)
            else Rule(trial.settings, machines).decide(fitter.scores(machines, self.held_out))
            for trial, machines in zip(self.trials, fitted, strict=True)
        ]


def units_of(trials: Sequence[Trial], folds: list[Ints], gap: float = RANKING_GAP) -> list[Unit]:
    return [Unit(trials, held_out, len(trials) * len(folds), gap) for held_out in folds]


def shared_fitter(data: Dataset, units: list[Unit], job: Job) -> Fitter | None:
    """The points and the cache that the folds of one geometry can share, unless they differ."""
    settings = units[0].trials[0].settings
    if depends_on_rows(settings):
        return None
    try:
        return Fitter(data, settings, data.row_weights, job, units[0].fits)
    except InputError:  # each unit meets it again, and reports it
        return None


def run_units(work: list[tuple[Unit, Dataset, Fitter | None]], job: Job) -> list[list[Outcome]]:
    """Side by side, unless one would fill a cache under another and so change its rounding."""
    count = job.monitor.counter(len(work))

    def run(task: tuple[Unit, Dataset, Fitter | None]) -> list[Outcome]:
        unit, data, fitter = task
        return unit.run(data, job, fitter, count)

    together = len(work) > 1 and all(
        fitter is not None and fitter.space.compiled and fitter.cache.settle()
        for _, _, fitter in work
    )
    return share(run, work) if together else [run(task) for task in work]


def cross_validate(
    data: Dataset, units: list[Unit], fitter: Fitter, task: str
) -> list[list[Decision]]:
    """For each fold, each trial's decision. `fitter` is the one for all of `data`."""
    shared = None if depends_on_rows(units[0].trials[0].settings) else fitter
    outcomes = run_units([(unit, data, shared) for unit in units], fitter.job.named(task))
    return list(map(decisions_of, outcomes))


def decisions_of(outcomes: Iterable[Outcome]) -> list[Decision]:
    """Raises the first failure."""
    decisions = []
    for outcome in outcomes:
        if isinstance(outcome, UsvmError):
            raise outcome
        decisions.append(outcome)
    return decisions
