"""Settle what the settings leave to the data, then fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError
from usvm_cli.features import Features
from usvm_cli.formulations import NEITHER, formulation_for, refuse_impossible
from usvm_cli.model import (
    Calibration,
    Machines,
    Model,
    Predictions,
    Provenance,
    Schema,
    predicting_weights,
    score_offsets,
)
from usvm_cli.runtime import Job
from usvm_cli.settings import Requested, Settings
from usvm_cli.training import calibration, false_alarms, ranking, regression_cost, selection
from usvm_cli.training.fitting import fit
from usvm_cli.training.path import Trial
from usvm_cli.training.preparation import usable
from usvm_cli.training.resolution import resolve, with_model_defaults
from usvm_cli.training.workspace import Workspace
from usvm_cli.words import format_label, listed


@dataclass(frozen=True, slots=True, eq=False)
class Trained:
    """A model, and what was learnt on the way to it."""

    model: Model
    data: Dataset  # as it was given
    choice: selection.Choice | None
    share_in_tube: float | None  # of the universum, for a three-way model
    held_out: Predictions | None  # by the folds that calibrated it


class _Fit(NamedTuple):
    settings: Settings  # with the universum cost that was used
    workspace: Workspace
    machines: Machines
    choice: selection.Choice | None


def check(data: Dataset, settings: Settings) -> None:
    """Refuse, before any work, settings that cannot be trained on this data."""
    formulation = formulation_for(data, settings)
    data.target.check_training_rows(data)
    refuse_impossible(formulation)
    check_positive(data, settings)
    predictable = formulation.target(data).predictable
    if len(np.unique(predictable)) < len(predictable):
        setting = "reject" if settings.reject else "three_way"
        raise InputError(
            f'[[{setting}]] needs a label that means "none of the classes", and '
            f"{format_label(predictable[-1])} is a class; name another with [[universum_label]]."
        )


def check_positive(data: Dataset, settings: Settings) -> None:
    if settings.positive not in (None, *data.classes):
        classes = listed([data.target.format(label) for label in data.classes])
        raise InputError(f"[[positive]] must be one of the classes: {classes}.")


def schema_of(data: Dataset, settings: Settings) -> Schema:
    """Return how a model of these rows will read new ones, before it is trained."""
    features = Features(data.columns, data.features).for_model(data)
    return Schema(formulation_for(data, settings).target(data), features)


def train(
    given: Dataset,
    requested: Requested,
    job: Job,
    share: float | None = None,
    scores_folds: bool = False,
) -> Trained:
    """With a `share` (see Trial), an automatic universum cost takes it without a search.

    With `scores_folds`, a model of one class is tried on held-out rows even if it needs none.
    """
    requested = with_model_defaults(requested, given)
    data, left_out = usable(given, requested.outline)
    requested = _without_absent_classes(requested, np.setdiff1d(given.classes, data.classes))
    check(data, requested.outline)
    settings, workspace, machines, choice = _best_fit(data, requested, job, share)

    calibrated, held_out = Calibration(), None
    if formulation_for(data, settings).scheme == "inside":
        boundary, held_out = false_alarms.calibrate(
            data, settings, workspace, machines, scores_folds
        )
        calibrated = Calibration(decision_threshold=boundary)
    elif settings.calibrates:
        calibrated, _, held_out = calibration.calibrate(data, settings, workspace, machines)
    in_tube = None
    if settings.three_way:
        universum = np.flatnonzero(workspace.data.universum)
        predicted = workspace.read(settings, machines, universum).decision.classes
        in_tube = float(np.mean(predicted == NEITHER))

    table = machines.coefficient_table(len(workspace.data))
    support_classes = workspace.data.class_of[machines.support_rows(table)]
    model = Model(
        settings,
        formulation_for(data, settings).target(data),
        workspace.features.for_model(data),
        *predicting_weights(workspace.data, workspace.matrix, table),
        machines.shifted(score_offsets(workspace.matrix, table)),
        Provenance.of(data, len(given) - given.appended, left_out, support_classes),
        calibrated,
    )
    return Trained(model, given, choice, in_tube, held_out)


def _best_fit(data: Dataset, requested: Requested, job: Job, share: float | None) -> _Fit:
    """Fit at the settings that were requested, with held-out rows choosing any automatic ones."""
    settings = resolve(data, requested)
    costs = formulation_for(data, settings).default_costs(data)
    if requested.leaves_open("cost") and len(costs) > 1:
        workspace = Workspace(data, settings, job, len(costs) * calibration.FOLDS)
        settings = settings.but(cost=regression_cost.choose(data, settings, costs, workspace))
        return _fit(data, settings, job, share, workspace)

    plain = _fit(data, settings, job, share)
    if not ranking.is_worth_trying(data, requested, *plain[:3]):
        return plain
    choices, workspace = ranking.candidates(requested, settings), plain.workspace
    if not workspace.plan.compiled:  # it was planned for a few small fits
        workspace = Workspace(data, settings, job, len(choices) * calibration.FOLDS)
    chosen = ranking.choose(data, choices, workspace)
    return plain if chosen == settings else _fit(data, chosen, job, share, workspace)


def _fit(
    data: Dataset,
    settings: Settings,
    job: Job,
    share: float | None,
    workspace: Workspace | None = None,
) -> _Fit:
    """Choose the universum's cost if that is left to do, and fit on all the rows."""
    trials = selection.candidates(data, settings) if share is None else [Trial(settings, share)]
    folds = selection.folds_for(data, settings) if len(trials) > 1 else []
    fits = len(folds) * len(trials) + 1 + (trials[0].cost_multiplier is not None)
    if settings.calibrates:
        fits += false_alarms.fold_count(data) if settings.false_alarms else calibration.FOLDS
    workspace = workspace or Workspace(data, settings, job, fits)

    choice = selection.choose(data, trials, folds, workspace) if folds else None
    trial = trials[0] if choice is None else Trial(settings, choice.share)
    machines, settings = fit(workspace, trial), trial.settings
    if len(machines) == 1:
        settings = settings.but(universum_cost=machines[0].universum_cost)
    return _Fit(settings, workspace, machines, choice)


def _without_absent_classes(requested: Requested, absent: np.ndarray) -> Requested:
    if not isinstance(weights := requested["class_weight"], dict):
        return requested
    return requested.but(class_weight={key: weights[key] for key in weights if key not in absent})
