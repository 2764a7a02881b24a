"""Cross-validation: trials fitted on some rows and applied to the others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Ints, concatenate, take_rows
from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, UsvmError
from usvm_cli.formulations import Decision
from usvm_cli.kernels import kernel_of
from usvm_cli.model import Predictions, Reading
from usvm_cli.runtime import Job, Progress
from usvm_cli.solvers import Plan
from usvm_cli.training.column_weights import workspace_for
from usvm_cli.training.fitting import fit_fold
from usvm_cli.training.path import Trial
from usvm_cli.training.preparation import depends_on_rows
from usvm_cli.training.scheduling import FoldRun, each_fold, fold_share, sharing_fold_share
from usvm_cli.training.workspace import Workspace

# A fit that stalls within this relative duality gap still tells a search which trial is best.
RANKING_GAP = 0.5

# Folds that decide something stored in the model, such as a threshold, must come within this gap.
STORED_GAP = 0.03

# What a trial says of the held-out rows, or why it failed.
Outcome = Reading | UsvmError


class Scored(NamedTuple):
    """Some rows of a data set, and what a model says of them."""

    rows: Ints
    reading: Reading

    def predictions(self, data: Dataset, decision: Decision) -> Predictions:
        """Pair a decision on these rows with their true labels."""
        return predictions_for(data, self.rows, decision)


def predictions_for(data: Dataset, rows: Ints, decision: Decision) -> Predictions:
    """Pair a decision on some of the training rows with their true labels, weights and groups."""
    truth = data.target.training_truth(data)
    return Predictions(truth[rows], decision, data.row_weights[rows], take_rows(data.groups, rows))


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """Rows to hold out, and the trials to fit in turn on the other rows."""

    # The trials all have one `geometry`, which means the same points and the same kernel.
    trials: Sequence[Trial]

    held_out: Ints

    # The number of fits in all the folds of this geometry. A fold plans by it, and so runs alike
    # in whichever process it runs.
    fits: int

    # The relative duality gap within which a fit that stalls is still of use.
    gap: float

    # The rows to score, with the held-out rows first.
    scored: Ints

    def memory_share(self, data: Dataset, job: Job, shared: Workspace | None) -> float:
        """Return the fraction of the spare memory that the fold may take.

        It is 1, so that the fold runs alone, unless it will surely use Numba's loops. Other
        engines may not let threads run.
        """
        if shared:
            return sharing_fold_share(shared) if shared.plan.compiled else 1.0
        settings = self.trials[0].settings
        terms = np.count_nonzero(data.labelled) / data.class_count
        plan = Plan.for_fits(settings.solver, terms, self.fits, job.expects_more_fits)
        keeps_rows = not kernel_of(settings).is_linear
        return fold_share(data, keeps_rows, job) if plan.compiled else 1.0

    def run(
        self, data: Dataset, job: Job, shared: Workspace | None, progress: Progress
    ) -> list[Outcome]:
        """Return each trial's outcome. Without a `shared` workspace, the fold makes its own."""
        workspace = shared
        if workspace is None:
            settings = self.trials[0].settings
            try:
                workspace = workspace_for(data.holding_out(self.held_out), settings, job, self.fits)
            except InputError as error:
                return [error for _ in self.trials]
        results = fit_fold(workspace, self.trials, self.held_out, self.gap, progress)
        outcomes: list[Outcome] = []
        for trial, result in zip(self.trials, results, strict=True):
            if isinstance(result, UsvmError):
                outcomes.append(result)
            else:
                outcomes.append(workspace.read(trial.settings, result, self.scored))
        return outcomes


def folds_of(
    trials: Sequence[Trial], fold_rows: list[Ints], gap: float = RANKING_GAP
) -> list[Fold]:
    """Return a fold for each set of held-out rows, which fits every trial and scores those rows."""
    fits = len(trials) * len(fold_rows)
    return [Fold(trials, held_out, fits, gap, scored=held_out) for held_out in fold_rows]


def shared_workspace(folds: list[Fold], data: Dataset, job: Job) -> Workspace | None:
    """Return a workspace of all the rows for the folds to share, or None if they cannot."""
    settings = folds[0].trials[0].settings
    try:
        if depends_on_rows(data, settings):
            return None
        return workspace_for(data, settings, job, folds[0].fits)
    except InputError:
        return None  # Each fold meets the error again, and reports it.


def run_folds(
    work: list[tuple[Dataset, list[Fold], Workspace | None]], job: Job
) -> list[list[Outcome]]:
    """Run every fold, and return each one's outcomes in order.

    Each item of `work` holds one geometry's data, its folds, and any workspace that they share.
    """
    progress = job.monitor.counter(sum(len(folds) for _, folds, _ in work))
    runs = []
    for data, folds, shared in work:
        share = folds[0].memory_share(data, job, shared)
        runs += [
            FoldRun(partial(fold.run, data, job, shared, progress), shared, share) for fold in folds
        ]
    return each_fold(runs)


def cross_validate(
    data: Dataset, folds: list[Fold], workspace: Workspace, task: str
) -> list[list[Reading]]:
    """Return each fold's reading for each trial, or raise the first failure.

    `task` names the work in the progress display.
    """
    shared = None if depends_on_rows(data, folds[0].trials[0].settings) else workspace
    by_fold = run_folds([(data, folds, shared)], workspace.job.named(task))
    return [readings_of(outcomes) for outcomes in by_fold]


def pooled_readings(
    data: Dataset, trials: Sequence[Trial], fold_rows: list[Ints], workspace: Workspace, task: str
) -> list[Scored]:
    """Cross-validate the trials, and return each one's reading of all the held-out rows."""
    by_fold = cross_validate(data, folds_of(trials, fold_rows), workspace, task)
    rows = np.concatenate(fold_rows)
    return [Scored(rows, concatenate(readings)) for readings in zip(*by_fold, strict=True)]


def readings_of(outcomes: Iterable[Outcome]) -> list[Reading]:
    """Return the outcomes as readings, or raise the first that is an error."""
    readings = []
    for outcome in outcomes:
        if isinstance(outcome, UsvmError):
            raise outcome
        readings.append(outcome)
    return readings
