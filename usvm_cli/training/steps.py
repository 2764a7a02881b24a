"""Settle what the settings leave to the data, then fit."""

from dataclasses import dataclass

import numpy as np

from usvm_cli.data import Columns, Dataset, Schema, listed, spell_label
from usvm_cli.errors import InputError
from usvm_cli.formulations import NEITHER, Formulation, formulation_for, refuse_impossible
from usvm_cli.model import (
    Calibration,
    Model,
    Provenance,
    metrics,
    predicting_weights,
    score_offsets,
)
from usvm_cli.runtime import Job
from usvm_cli.settings import Settings
from usvm_cli.training import calibration, selection
from usvm_cli.training.fitting import fit
from usvm_cli.training.path import Trial
from usvm_cli.training.preparation import fitted_fills, resolve, usable
from usvm_cli.training.workspace import Workspace


@dataclass(frozen=True, slots=True, eq=False)
class Trained:
    """A model, and what was learnt on the way to it."""

    model: Model
    data: Dataset
    choice: selection.Choice | None
    share_in_tube: float | None  # of the universum, for a three-way model
    turned_away: dict[str, float | None] | None  # the shares of the held-out rows, by their kind
    at_operating_point: dict[str, float] | None  # metrics of the held-out rows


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


def train(given: Dataset, settings: Settings, job: Job, share: float | None = None) -> Trained:
    """With a `share` (see Trial), an automatic universum cost takes it without a search."""
    data, left_out = usable(given, settings)
    settings = _without_absent_classes(settings, np.setdiff1d(given.classes, data.classes))
    check(data, settings)
    settings = resolve(data, settings)
    trials = selection.candidates(data, settings)
    if share is not None:
        trials = [Trial(settings, share)]
    folds = selection.folds_for(data, settings) if len(trials) > 1 else []
    fits = len(folds) * len(trials) + 1 + (trials[0].share is not None)
    if settings.calibrates:
        fits += calibration.FOLDS
    workspace = Workspace(data, settings, job, fits)

    choice = selection.choose(data, trials, folds, workspace) if folds else None
    trial = trials[0] if choice is None else Trial(settings, choice.share)
    machines = fit(workspace, trial)
    settings = trial.settings
    if len(machines) == 1:
        settings = settings.but(universum_cost=machines[0].universum_cost)
    calibrated, turned_away, reached = Calibration(), None, None
    if settings.calibrates:
        calibrated, of_folds, held_out = calibration.calibrate(data, settings, workspace, machines)
    if settings.reject:
        answers = of_folds.decide(held_out.reading).classes
        turned_away = metrics.turned_away(data.class_of[held_out.rows], answers, len(data.classes))
    if calibrated.boundary is not None:
        reached = calibration.point_of(data, settings, held_out).merits(calibrated.boundary)
    universum = np.flatnonzero(~workspace.data.labelled)
    in_tube = None
    if settings.three_way:
        answers = workspace.read(settings, machines, universum).decision.classes
        in_tube = float(np.mean(answers == NEITHER))

    table = machines.coefficient_table(len(workspace.data))
    support_classes = workspace.data.class_of[machines.support_rows(table)]
    provenance = Provenance.of(data, len(given) - given.appended, left_out, support_classes)
    schema = schema_of(data, settings)
    weights = predicting_weights(workspace.data, workspace.space, table)
    machines = machines.shifted(score_offsets(workspace.space, table))
    model = Model(
        settings,
        schema,
        workspace.scaling,
        *weights,
        machines,
        provenance,
        calibrated,
        fitted_fills(data, data.row_weights),
    )
    return Trained(model, data, choice, in_tube, turned_away, reached)


def _without_absent_classes(settings: Settings, absent: np.ndarray) -> Settings:
    if not isinstance(weights := settings.class_weight, dict):
        return settings
    return settings.but(class_weight={key: weights[key] for key in weights if key not in absent})
