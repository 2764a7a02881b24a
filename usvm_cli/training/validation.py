"""Cross-validation: trials fitted on some rows and applied to the others."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Ints, concatenate, take_rows
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, UsvmError
from usvm_cli.formulations import Decision
from usvm_cli.model import Predictions, Reading
from usvm_cli.runtime import Job, Progress
from usvm_cli.training.fitting import fit_fold
from usvm_cli.training.path import Trial
from usvm_cli.training.preparation import depends_on_rows
from usvm_cli.training.scheduling import each_fold
from usvm_cli.training.workspace import Workspace

RANKING_GAP = 0.5  # a fit that stalls this near the optimum still tells a search what it needs
STORED_GAP = 0.03  # folds that leave their mark on the model may not stall so far off
Outcome = Reading | UsvmError  # what a trial says of the held-out rows, or why it failed


class Scored(NamedTuple):
    """Some rows of a data set, and what a model says of them."""

    rows: Ints
    reading: Reading

    def predictions(self, data: Dataset, decision: Decision) -> Predictions:
        return predictions_for(data, self.rows, decision)


def predictions_for(data: Dataset, rows: Ints, decision: Decision) -> Predictions:
    """Set a decision on some of the training rows beside their truth."""
    truth = data.target.training_truth(data)
    return Predictions(truth[rows], decision, data.row_weights[rows], take_rows(data.groups, rows))


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """Rows to hold out, and a whole path of trials under one kernel."""

    trials: Sequence[Trial]  # alike in their geometry
    held_out: Ints
    fits: int  # in all the folds of this geometry, so that one runs alike wherever it runs
    gap: float  # at which a fit that stalls is still of use
    scored: Ints  # the held-out rows first

    def run(
        self, data: Dataset, job: Job, shared: Workspace | None, progress: Progress
    ) -> list[Outcome]:
        settings = self.trials[0].settings
        try:
            workspace = shared or Workspace(
                data.holding_out(self.held_out), settings, job, self.fits
            )
        except InputError as error:
            return [error] * len(self.trials)
        fitted = fit_fold(workspace, self.trials, self.held_out, self.gap, progress)
        read = partial(workspace.read, rows=self.scored)
        pairs = zip(self.trials, fitted, strict=True)
        return [one if isinstance(one, UsvmError) else read(t.settings, one) for t, one in pairs]


def folds_of(trials: Sequence[Trial], parts: list[Ints], gap: float = RANKING_GAP) -> list[Fold]:
    return [Fold(trials, held_out, len(trials) * len(parts), gap, held_out) for held_out in parts]


def shared_by(folds: list[Fold], data: Dataset, job: Job) -> Workspace | None:
    """The workspace of all the rows, unless the folds' points differ."""
    settings = folds[0].trials[0].settings
    with suppress(InputError):  # each fold meets it again, and reports it
        return (
            None
            if depends_on_rows(data, settings)
            else Workspace(data, settings, job, folds[0].fits)
        )
    return None


def run_folds(
    work: list[tuple[Dataset, list[Fold], Workspace | None]], job: Job
) -> list[list[Outcome]]:
    """Each geometry's folds, on the workspace that they share if they do."""
    tasks = [(fold, data, shared) for data, folds, shared in work for fold in folds]
    progress = job.monitor.counter(len(tasks))
    runs = [partial(fold.run, data, job, shared, progress) for fold, data, shared in tasks]
    return each_fold(runs, (shared for *_, shared in tasks))


def cross_validate(
    data: Dataset, folds: list[Fold], workspace: Workspace, task: str
) -> list[list[Reading]]:
    """For each fold, each trial's reading."""
    shared = None if depends_on_rows(data, folds[0].trials[0].settings) else workspace
    return list(map(readings_of, run_folds([(data, folds, shared)], workspace.job.named(task))))


def pooled_readings(
    data: Dataset, trials: Sequence[Trial], parts: list[Ints], workspace: Workspace, task: str
) -> list[Scored]:
    """For each trial, what it says of the rows that the folds hold out, all together."""
    by_fold = cross_validate(data, folds_of(trials, parts), workspace, task)
    rows = np.concatenate(parts)
    return [Scored(rows, concatenate(readings)) for readings in zip(*by_fold, strict=True)]


def readings_of(outcomes: Iterable[Outcome]) -> list[Reading]:
    """Raises the first failure."""
    readings = []
    for outcome in outcomes:
        if isinstance(outcome, UsvmError):
            raise outcome
        readings.append(outcome)
    return readings
