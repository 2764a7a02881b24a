"""Settle what the settings leave to the data, then fit."""

from dataclasses import dataclass

import numpy as np

from usvm_cli import calibration, engines, selection
from usvm_cli.assembly import predicting_weights, unshifted
from usvm_cli.combinations import Shape, refuse_impossible
from usvm_cli.dataset import Dataset, spell_label
from usvm_cli.decision import Rule
from usvm_cli.errors import InputError
from usvm_cli.fitting import Fitter
from usvm_cli.machine import Machine, support_rows
from usvm_cli.model import Model, Provenance
from usvm_cli.path import Trial
from usvm_cli.preparation import resolve, usable
from usvm_cli.runtime.job import Job
from usvm_cli.schema import Labels, Schema
from usvm_cli.settings import Settings


@dataclass(frozen=True, slots=True, eq=False)
class Trained:
    """A model, and what was learnt on the way to it."""

    model: Model
    universum_rows: int  # given or generated
    choice: selection.Choice | None
    share_in_tube: float | None  # of the universum, for a three-way model


def shape_of(data: Dataset, settings: Settings) -> Shape:
    return Shape(len(data.classes), not data.labelled.all() or bool(settings.make_universum))


def check(data: Dataset, settings: Settings) -> None:
    """Refuse, before any work, settings that cannot be trained on this data."""
    data.check_classes()
    refuse_impossible(settings, shape_of(data, settings))
    labels = Labels.of(data, settings)
    if len(np.unique(labels.answers)) < len(labels.answers):
        raise InputError(
            f"[[three_way]] needs a label for the universum, and {spell_label(labels.neutral)} is "
            "a class; name another with [[universum_label]]."
        )
    if settings.solver != "auto":
        engines.named(settings.solver)


def train(given: Dataset, settings: Settings, job: Job, share: float | None = None) -> Trained:
    """With a `share` (see Trial), an automatic universum cost takes it without a search."""
    data, left_out = usable(given, settings)
    settings = _without_absent_classes(settings, np.setdiff1d(given.classes, data.classes))
    check(data, settings)
    settings = resolve(data, settings)
    trials = selection.candidates(data, settings, shape_of(data, settings))
    if share is not None:
        trials = [Trial(settings, share)]
    folds = selection.folds_for(data, settings) if len(trials) > 1 else []
    fits = len(folds) * len(trials) + 1 + (trials[0].share is not None)
    fitter = Fitter(
        data, settings, data.row_weights, job, fits + calibration.FOLDS * settings.probability
    )

    choice = selection.choose(data, trials, folds, fitter) if folds else None
    trial = trials[0] if choice is None else Trial(settings, choice.share)
    machines = fitter.fit(trial)
    settings = trial.settings
    if len(machines) == 1:
        settings = settings.but(universum_cost=machines[0].universum_cost)
    sigmoid = None
    if settings.probability:
        sigmoid = calibration.fit_sigmoid(*calibration.held_out_scores(data, settings, fitter))
    universum = np.flatnonzero(~fitter.data.labelled)
    in_tube = _share_in_tube(fitter, settings, machines, universum) if settings.three_way else None

    labelled, data_rows = int(np.count_nonzero(data.labelled)), len(given) - given.appended
    provenance = Provenance(
        data.fingerprint(),
        labelled,
        len(data) - labelled,
        data_rows,
        left_out[left_out < data_rows],
        data.weights,
        fitter.data.class_of[support_rows(machines)],
    )
    schema = Schema.of(data, settings)
    weights = predicting_weights(fitter.data, fitter.space, machines)
    machines = [unshifted(fitter.space, machine) for machine in machines]
    model = Model(settings, schema, fitter.scaling, *weights, machines, provenance, sigmoid)
    return Trained(model, len(universum), choice, in_tube)


def _without_absent_classes(settings: Settings, absent: np.ndarray) -> Settings:
    if not isinstance(weights := settings.class_weight, dict):
        return settings
    return settings.but(class_weight={key: weights[key] for key in weights if key not in absent})


def _share_in_tube(
    fitter: Fitter, settings: Settings, machines: list[Machine], universum: np.ndarray
) -> float:
    decision = Rule(settings, machines).decide(fitter.scores(machines, universum))
    return float(np.mean(decision.classes == 2))
