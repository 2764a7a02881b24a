"""Settle what the settings leave to the data, then fit."""

from dataclasses import dataclass, replace

import numpy as np

from usvm_cli import calibration, engines, selection
from usvm_cli.combinations import Shape, refuse_impossible
from usvm_cli.dataset import Dataset, spell_label
from usvm_cli.decision import Rule
from usvm_cli.errors import InputError
from usvm_cli.fitting import Fitter
from usvm_cli.machine import Machine
from usvm_cli.model import Model
from usvm_cli.path import Trial
from usvm_cli.preparation import resolve, usable
from usvm_cli.runtime.job import Job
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
    neutral = settings.universum_label or 0.0
    if settings.three_way and neutral in data.classes:
        raise InputError(
            f"--three-way needs a label for the universum, and {spell_label(neutral)} is a class; "
            "name another with --universum-label."
        )
    if settings.solver != "auto":
        engines.named(settings.solver)


def train(data: Dataset, settings: Settings, job: Job, share: float | None = None) -> Trained:
    """With a `share` (see Trial), an automatic universum cost takes it without a search."""
    check(data, settings)
    data = usable(data, settings)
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
    (machines,) = fitter.fit([trial])
    settings = trial.settings
    if len(machines) == 1:
        settings = settings.but(universum_cost=machines[0].universum_cost)
    model = fitter.model(settings, machines)
    if settings.probability:
        model = replace(model, sigmoid=calibration.calibrate(data, settings, fitter))
    universum = np.flatnonzero(~fitter.data.labelled)
    in_tube = _share_in_tube(fitter, settings, machines, universum) if settings.three_way else None
    return Trained(model, len(universum), choice, in_tube)


def _share_in_tube(
    fitter: Fitter, settings: Settings, machines: list[Machine], universum: np.ndarray
) -> float:
    decision = Rule(settings, machines).decide(fitter.scores(machines, universum))
    return float(np.mean(decision.classes == 2))
