"""Probabilities, thresholds and the envelope of a classifier, from its held-out rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from usvm_cli.arrays import Ints, Mask, concatenate, take_rows
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.formulations import Decision, Rows, formulation_for
from usvm_cli.model import Calibration, Machines, Predictions, Probabilities, Sigmoid
from usvm_cli.settings import Settings
from usvm_cli.training import false_alarms
from usvm_cli.training.envelope import fit_envelope, fit_kernel_range
from usvm_cli.training.folds import class_sizes, independent_sizes, most_folds, stratified_folds
from usvm_cli.training.operating_point import OperatingPoint
from usvm_cli.training.probabilities import fit_probabilities
from usvm_cli.training.quantiles import quantile_for_new_rows
from usvm_cli.training.selection import candidates
from usvm_cli.training.validation import STORED_GAP, Scored, cross_validate, folds_of
from usvm_cli.training.workspace import Workspace

FOLDS = 5

# With so few rows a class, a model on 80% of them is far less sure, which would lower the reject
# threshold. There are then twice as many folds.
_FEW_ROWS = 200

# Over all held-out rows and machines. Beyond it, fewer rows are held out.
_MOST_SCORES = 2**26


class Calibrated(NamedTuple):
    calibration: Calibration  # for the machines that saw every row
    held_out: Scored  # what the folds' machines say of the rows that they never saw
    predictions: Predictions  # for those rows, once calibrated


def calibrate(
    data: Dataset,
    settings: Settings,
    workspace: Workspace,
    machines: Machines,
    with_envelope: bool = True,
) -> Calibrated:
    """Models of format 2 reject without an envelope, and are audited so."""
    parts, labelled = held_out_rows(data, settings), np.flatnonzero(data.labelled)
    anchors = labelled[:0] if settings.reject is None else layout.sample_of(data.points, labelled)
    folds = [
        replace(fold, scored=np.append(fold.held_out, np.setdiff1d(anchors, fold.held_out)))
        for fold in folds_of(candidates(data, settings), parts, STORED_GAP)
    ]
    readings = cross_validate(data, folds, workspace, "calibrating")
    every = concatenate(
        [Scored(fold.scored, one) for fold, (one,) in zip(folds, readings, strict=True)]
    )
    is_unseen = np.concatenate([np.isin(fold.scored, fold.held_out) for fold in folds])
    held_out = take_rows(every, is_unseen)

    envelope, is_far = None, np.zeros(len(data), bool)
    if settings.reject and with_envelope:
        envelope, is_far = _envelope(data, parts, settings.reject, machines)
    found = _fitted(data, settings, held_out, is_far)
    decision = found.decide(held_out.reading)
    classes = np.where(is_far[held_out.rows], len(data.classes), decision.classes)
    predictions = held_out.predictions(data, decision._replace(classes=classes))

    if found.reject_threshold is not None:
        # With more rows a model may be surer of all, or less. Rows that both saw show by how much.
        by_model = Scored(anchors, workspace.read(settings, machines, anchors))
        own, of_folds = (
            _cut(data, settings, found, scored, is_far)
            for scored in (by_model, take_rows(every, ~is_unseen))
        )
        found = found._replace(
            reject_threshold=found.reject_threshold + own - of_folds, envelope=envelope
        )
    return Calibrated(found, held_out, predictions)


def held_out_rows(data: Dataset, settings: Settings) -> list[Ints]:
    """The rows that each fold of a calibration holds out."""
    formulation, sizes = formulation_for(data, settings), class_sizes(data)
    independent = independent_sizes(data)
    if formulation.classes == 2 and not settings.reject:
        return stratified_folds(data, int(np.clip(independent.min(), 2, FOLDS)), settings)
    # Among many classes, one of a single row is no reason to refuse. It is never held out.
    if np.count_nonzero(independent > 1) >= 2:
        single = np.flatnonzero(np.append(independent, 0)[data.class_of] == 1)
        data = data.holding_out(single)
    few = settings.reject and sizes.mean() < _FEW_ROWS
    count = np.clip(most_folds(data), 2, 2 * FOLDS if few else FOLDS)
    parts = stratified_folds(data, int(count), settings)
    return [part[:: 1 + len(data) * len(formulation.machines) // _MOST_SCORES] for part in parts]


def _envelope(
    data: Dataset, parts: list[Ints], rate: float, machines: Machines
) -> tuple[Any, Mask]:
    if data.serials is None:
        return fit_envelope(data, parts, rate)
    support = np.unique(machines.coefficient_table(len(data)).indices)
    return fit_kernel_range(data, parts, rate, support)


def _fitted(data: Dataset, settings: Settings, held_out: Scored, is_far: Mask) -> Calibration:
    found = Calibration()
    if settings.probability or settings.class_weight == "ranking":
        found = Calibration(probabilities_of(data, settings, held_out))
    if settings.operating_point:
        found = found._replace(decision_threshold=point_of(data, settings, held_out).boundary())
    elif settings.class_weight == "ranking" and isinstance(found.probabilities, Sigmoid):
        # Balanced costs favour the rare class, so the boundary goes back to even odds.
        found = found._replace(decision_threshold=found.probabilities.boundary)
    if not formulation_for(data, settings).keeps_probabilities:
        found = found._replace(probabilities=None)
    if settings.reject:
        found = found._replace(reject_threshold=_cut(data, settings, found, held_out, is_far))
    return found


def probabilities_of(data: Dataset, settings: Settings, held_out: Scored) -> Probabilities:
    """Class weights count as row weights do, unless they are there only to rank the rows."""
    if settings.class_weight == "ranking":
        settings = settings.but(class_weight=None)
    rows, reading = take_rows(held_out, data.labelled[held_out.rows])
    weights = Rows(data, settings).weights[rows]
    scheme = formulation_for(data, settings).scheme
    return fit_probabilities(
        scheme, reading.margins, data.class_of[rows], weights, len(data.classes)
    )


def point_of(data: Dataset, settings: Settings, held_out: Scored) -> OperatingPoint:
    rows, reading = held_out
    positive = int(settings.positive == data.classes[1])
    own = data.class_of[rows], reading.decision.scores, data.row_weights[rows]
    return OperatingPoint(settings.operating_point or "", positive, *own)


def _cut(
    data: Dataset, settings: Settings, calibration: Calibration, scored: Scored, is_far: Mask
) -> float:
    """The confidence that turns away as many known rows as the envelope has left of the rate."""
    assert settings.reject is not None
    known = scored.rows[data.labelled[scored.rows]]
    lost = float(np.average(is_far[known], weights=data.row_weights[known]))
    rows, reading = take_rows(scored, (data.labelled & ~is_far)[scored.rows])
    classes = calibration._replace(reject_threshold=None).decide(reading).classes
    rate = (settings.reject - lost) / (1 - lost)
    return quantile_for_new_rows(
        calibration.confidence(reading, classes), data.row_weights[rows], rate
    )


def decide_across_folds(data: Dataset, settings: Settings, folds: list[Scored]) -> list[Decision]:
    """Each fold's predictions, under the calibration that the other folds give."""
    if not settings.calibrates:
        return [fold.reading.decision for fold in folds]
    decisions, none_far = [], np.zeros(len(data), bool)
    for index, fold in enumerate(folds):
        others = concatenate(folds[:index] + folds[index + 1 :])
        if settings.false_alarms:
            decisions.append(false_alarms.decide(data, settings, others, fold))
        else:
            decisions.append(_fitted(data, settings, others, none_far).decide(fold.reading))
    return decisions
