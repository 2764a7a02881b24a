"""Settle what the settings leave to the data, then fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from usvm_cli.data import Columns, Dataset, Schema, listed, spell_label
from usvm_cli.errors import InputError
from usvm_cli.formulations import NEITHER, Formulation, formulation_for, refuse_impossible
from usvm_cli.model import (
    Calibration,
    Machines,
    Model,
    Predictions,
    Provenance,
    predicting_weights,
    score_offsets,
)
from usvm_cli.runtime import Job
from usvm_cli.settings import Settings
from usvm_cli.training import calibration, false_alarms, ranking, regression_cost, selection
from usvm_cli.training.fitting import fit
from usvm_cli.training.path import Trial
from usvm_cli.training.preparation import fitted_fills, resolve, usable
from usvm_cli.training.workspace import Workspace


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
    if formulation.classifies:
        data.check_classes()
    refuse_impossible(formulation)
    labels = formulation.labels(data)
    check_positive(data, formulation)
    if len(np.unique(labels.answers)) < len(labels.answers):
        raise InputError(
            f"[[{'reject' if settings.reject else 'three_way'}]] needs a label for its answer, and "
            f"{spell_label(labels.neutral)} is a class; name another with [[universum_label]]."
        )


def check_positive(data: Dataset, formulation: Formulation) -> None:
    if formulation.settings.positive not in (None, *data.classes):
        classes = listed(list(map(data.spell, data.classes)))
        raise InputError(f"[[positive]] must be one of the classes: {classes}.")


def schema_of(data: Dataset, settings: Settings) -> Schema:
    return Schema(formulation_for(data, settings).labels(data), Columns.of(data))


def train(
    given: Dataset,
    requested: Settings,
    job: Job,
    share: float | None = None,
    scores_folds: bool = False,
) -> Trained:
    """With a `share` (see Trial), an automatic universum cost takes it without a search.

    With `scores_folds`, a model of one class is tried on held-out rows even if it needs none.
    """
    data, left_out = usable(given, requested)
    requested = _without_absent_classes(requested, np.setdiff1d(given.classes, data.classes))
    check(data, requested)
    settings, workspace, machines, choice = _best_fit(data, requested, job, share)

    calibrated, held_out = Calibration(), None
    if formulation_for(data, settings).scheme == "inside":
        boundary, held_out = false_alarms.calibrate(
            data, settings, workspace, machines, scores_folds
        )
        calibrated = Calibration(boundary=boundary)
    elif settings.calibrates:
        calibrated, _, held_out = calibration.calibrate(data, settings, workspace, machines)
    in_tube = None
    if settings.three_way:
        universum = np.flatnonzero(~workspace.data.labelled)
        predicted = workspace.read(settings, machines, universum).decision.classes
        in_tube = float(np.mean(predicted == NEITHER))

    table = machines.coefficient_table(len(workspace.data))
    support_classes = workspace.data.class_of[machines.support_rows(table)]
    model = Model(
        settings,
        schema_of(data, settings),
        workspace.scaling,
        *predicting_weights(workspace.data, workspace.matrix, table),
        machines.shifted(score_offsets(workspace.matrix, table)),
        Provenance.of(data, len(given) - given.appended, left_out, support_classes),
        calibrated,
        fitted_fills(data, data.row_weights),
    )
    return Trained(model, given, choice, in_tube, held_out)


def _best_fit(data: Dataset, requested: Settings, job: Job, share: float | None) -> _Fit:
    """Fit at the settings that were requested, with held-out rows choosing any automatic ones."""
    settings = resolve(data, requested)
    costs = formulation_for(data, settings).default_costs(data) if requested.cost == "auto" else []
    if len(costs) > 1:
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
    fits = len(folds) * len(trials) + 1 + (trials[0].share is not None)
    if settings.calibrates:
        fits += false_alarms.fold_count(data) if settings.false_alarms else calibration.FOLDS
    workspace = workspace or Workspace(data, settings, job, fits)

    choice = selection.choose(data, trials, folds, workspace) if folds else None
    trial = trials[0] if choice is None else Trial(settings, choice.share)
    machines, settings = fit(workspace, trial), trial.settings
    if len(machines) == 1:
        settings = settings.but(universum_cost=machines[0].universum_cost)
    return _Fit(settings, workspace, machines, choice)


def _without_absent_classes(settings: Settings, absent: np.ndarray) -> Settings:
    if not isinstance(weights := settings.class_weight, dict):
        return settings
    return settings.but(class_weight={key: weights[key] for key in weights if key not in absent})
