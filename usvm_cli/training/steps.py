"""The steps of training: check, choose the open settings, fit, calibrate and build the model."""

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
from usvm_cli.targets import prediction_limits
from usvm_cli.training import balancing, calibration, false_alarms, regression_cost, universum_cost
from usvm_cli.training.column_weights import workspace_for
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

    # The data as they were passed in, with any rows that the model could not use.
    data: Dataset

    # How the universum cost was chosen, if held-out rows chose it.
    choice: universum_cost.Choice | None

    # The fraction of the universum that is inside the tube of a three-way model.
    fraction_in_tube: float | None

    # The held-out predictions of the folds that calibrated the model, if there were any.
    held_out: Predictions | None


class _Fit(NamedTuple):
    """Machines that are fitted to all the rows, and are not yet calibrated."""

    settings: Settings  # For a single machine, these hold the universum cost that was used.
    workspace: Workspace
    machines: Machines
    choice: universum_cost.Choice | None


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
    """Refuse a positive class that is not among the data's classes."""
    if settings.positive not in (None, *data.classes):
        classes = listed([data.target.format(label) for label in data.classes])
        raise InputError(f"[[positive]] must be one of the classes: {classes}.")


def schema_of(data: Dataset, settings: Settings) -> Schema:
    """Return how a model of these rows will read new ones, before it is trained."""
    features = Features(data.columns, data.features).for_model(data)
    return Schema(formulation_for(data, settings).target(data), features)


def train(
    all_data: Dataset,
    requested: Requested,
    job: Job,
    cost_multiplier: float | None = None,
    always_score_folds: bool = False,
) -> Trained:
    """Train and calibrate a model on the rows that it can use.

    A `cost_multiplier` (see `Trial`) sets an automatic universum cost without a search. With
    `always_score_folds`, a one-class model is tried on held-out rows even if it needs none.
    """
    requested = with_model_defaults(requested, all_data)
    data, left_out = usable(all_data, requested.outline)
    requested = _without_absent_classes(requested, np.setdiff1d(all_data.classes, data.classes))
    check(data, requested.outline)

    fitted = _best_fit(data, requested, job, cost_multiplier)
    calibrated, held_out = _calibrate(data, fitted, always_score_folds)
    fraction_in_tube = _fraction_in_tube(fitted) if fitted.settings.three_way else None

    settings, workspace, machines, choice = fitted
    table = machines.coefficient_table(len(workspace.data))
    support_classes = workspace.data.class_of[machines.support_rows(table)]
    model = Model(
        settings,
        formulation_for(data, settings).target(data),
        workspace.features.for_model(data),
        *predicting_weights(workspace.data, workspace.matrix, table),
        machines.shifted(score_offsets(workspace.matrix, table)),
        Provenance.of(data, len(all_data) - all_data.appended, left_out, support_classes),
        calibrated,
    )
    return Trained(model, all_data, choice, fraction_in_tube, held_out)


def _best_fit(data: Dataset, requested: Requested, job: Job, cost_multiplier: float | None) -> _Fit:
    """Fit at the settings that were requested, with held-out rows choosing any automatic ones."""
    settings = resolve(data, requested)
    costs = [settings.cost]
    if requested.leaves_open("cost"):
        costs = formulation_for(data, settings).default_costs(data)
    if len(costs) > 1:
        workspace = workspace_for(data, settings, job, len(costs) * calibration.FOLDS)
        settings = settings.but(cost=regression_cost.choose(data, settings, costs, workspace))
        return _fit(data, settings, job, cost_multiplier, workspace)

    plain = _fit(data, settings, job, cost_multiplier)
    workspace = plain.workspace
    if not balancing.is_worth_trying(data, requested, plain.settings, workspace, plain.machines):
        return plain
    choices = balancing.candidates(requested, settings)
    if not workspace.plan.compiled:  # It was planned for a few small fits, and more are coming.
        workspace = workspace_for(data, settings, job, len(choices) * calibration.FOLDS)
    chosen = balancing.choose(data, choices, workspace)
    return plain if chosen == settings else _fit(data, chosen, job, cost_multiplier, workspace)


def _fit(
    data: Dataset,
    settings: Settings,
    job: Job,
    cost_multiplier: float | None,
    workspace: Workspace | None = None,
) -> _Fit:
    """Choose the universum's cost if that is left to do, and fit on all the rows."""
    if cost_multiplier is None:
        trials = universum_cost.candidates(data, settings)
    else:
        trials = [Trial(settings, cost_multiplier)]
    fold_rows = universum_cost.folds_for(data, settings) if len(trials) > 1 else []
    if workspace is None:
        fits = _expected_fits(data, settings, trials, len(fold_rows))
        workspace = workspace_for(data, settings, job, fits)

    choice = universum_cost.choose(data, trials, fold_rows, workspace) if fold_rows else None
    trial = trials[0] if choice is None else Trial(settings, choice.share)
    machines = fit(workspace, trial)
    settings = trial.settings
    if len(machines) == 1:
        settings = settings.but(universum_cost=machines[0].universum_cost)
    return _Fit(settings, workspace, machines, choice)


def _expected_fits(data: Dataset, settings: Settings, trials: list[Trial], fold_count: int) -> int:
    """Count the fits that choose among the trials, the final fit, and those that calibrate it."""
    fits = fold_count * len(trials) + 1
    if trials[0].cost_multiplier is not None:
        fits += 1  # A cost multiplier needs the plain SVM first.
    if settings.calibrates:
        fits += false_alarms.fold_count(data) if settings.false_alarms else calibration.FOLDS
    return fits


def _calibrate(
    data: Dataset, fitted: _Fit, always_score_folds: bool
) -> tuple[Calibration, Predictions | None]:
    """Return the fit's calibration, which may be empty, and any held-out predictions."""
    settings, workspace, machines, _ = fitted
    if formulation_for(data, settings).scheme == "inside":
        threshold, predictions = false_alarms.calibrate(
            data, settings, workspace, machines, always_score_folds
        )
        return Calibration(decision_threshold=threshold), predictions
    if settings.calibrates:
        calibrated = calibration.calibrate(data, settings, workspace, machines)
        return calibrated.calibration, calibrated.predictions
    return Calibration(limits=prediction_limits(data, settings)), None


def _fraction_in_tube(fitted: _Fit) -> float:
    """Return the fraction of the universum that a three-way model assigns to neither class."""
    universum = np.flatnonzero(fitted.workspace.data.universum)
    reading = fitted.workspace.read(fitted.settings, fitted.machines, universum)
    return float(np.mean(reading.decision.classes == NEITHER))


def _without_absent_classes(requested: Requested, absent: np.ndarray) -> Requested:
    """Drop the class weights of the `absent` classes, none of whose rows are in the fit."""
    weights = requested["class_weight"]
    if not isinstance(weights, dict):
        return requested
    kept = {label: weight for label, weight in weights.items() if label not in absent}
    return requested.but(class_weight=kept)
