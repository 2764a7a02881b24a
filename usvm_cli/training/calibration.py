"""Probabilities, the cut and the operating point, from the scores of held-out rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints, joined, taken
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.formulations import Decision, Rows, formulation_for
from usvm_cli.model import Calibration, Machines, Reading
from usvm_cli.settings import Settings
from usvm_cli.training.folds import class_sizes, independent_sizes, most_folds, stratified_folds
from usvm_cli.training.operating_point import OperatingPoint
from usvm_cli.training.probabilities import fit_probabilities
from usvm_cli.training.selection import candidates
from usvm_cli.training.validation import cross_validate, folds_of
from usvm_cli.training.workspace import Workspace

FOLDS = 5
_STORED_GAP = 0.03  # these folds leave their mark on the model, so none may stall far off
# With so few rows a class, a model on 80% of them is far less sure, which would lower the cut.
_FEW_ROWS = 200
_MOST_SCORES = 2**26  # over all held-out rows and machines; beyond, fewer rows are held out


class Scored(NamedTuple):
    rows: Ints
    reading: Reading


def calibrate(
    data: Dataset, settings: Settings, workspace: Workspace, machines: Machines
) -> tuple[Calibration, Calibration, Scored]:
    """For `machines`, which saw every row; for the folds' machines; and their held-out rows."""
    labelled = np.flatnonzero(data.labelled)
    anchors = labelled[:0] if settings.reject is None else layout.sample_of(data.points, labelled)
    folds = [
        replace(fold, scored=np.append(fold.held_out, np.setdiff1d(anchors, fold.held_out)))
        for fold in folds_of(candidates(data, settings), _parts(data, settings), _STORED_GAP)
    ]
    readings = cross_validate(data, folds, workspace, "calibrating")
    every = joined([Scored(fold.scored, one) for fold, (one,) in zip(folds, readings, strict=True)])
    unseen = np.concatenate([np.isin(fold.scored, fold.held_out) for fold in folds])
    held_out = taken(every, unseen)
    found = _fitted(data, settings, held_out)
    if found.cut is None:
        return found, found, held_out
    # With more rows a model may be surer of all, or less sure. Rows that both saw show by how much.
    own = Scored(anchors, workspace.read(settings, machines, anchors))
    drift = _cut(data, settings, found, own) - _cut(data, settings, found, taken(every, ~unseen))
    return found._replace(cut=found.cut + drift), found, held_out


def _parts(data: Dataset, settings: Settings) -> list[Ints]:
    formulation, sizes = formulation_for(data, settings), class_sizes(data)
    if formulation.classes == 2 and not settings.reject:
        return stratified_folds(
            data, int(np.clip(independent_sizes(data).min(), 2, FOLDS)), settings
        )
    # Among many classes, one of a single row is no reason to refuse. It is never held out.
    if np.count_nonzero((own := independent_sizes(data)) > 1) >= 2:
        single = np.flatnonzero(np.append(own, 0)[data.class_of] == 1)
        data = replace(data, weights=data.weights_without(single))
    few = settings.reject and sizes.mean() < _FEW_ROWS
    count = np.clip(most_folds(data), 2, 2 * FOLDS if few else FOLDS)
    parts = stratified_folds(data, int(count), settings)
    return [part[:: 1 + len(data) * len(formulation.machines) // _MOST_SCORES] for part in parts]


def _fitted(data: Dataset, settings: Settings, held_out: Scored) -> Calibration:
    """Class weights count in the probabilities as row weights do. The cut goes by rows alone."""
    found = Calibration()
    if settings.probability:
        rows, reading = taken(held_out, data.labelled[held_out.rows])
        weights = Rows(data, data.row_weights, settings).weights[rows]
        own = reading.margins, data.class_of[rows], weights, len(data.classes)
        found = Calibration(fit_probabilities(formulation_for(data, settings).scheme, *own))
    if settings.operating_point:
        found = found._replace(boundary=point_of(data, settings, held_out).boundary())
    return found._replace(cut=_cut(data, settings, found, held_out)) if settings.reject else found


def point_of(data: Dataset, settings: Settings, held_out: Scored) -> OperatingPoint:
    rows, reading = held_out
    positive = int(settings.positive == data.classes[1])
    own = data.class_of[rows], reading.decision.scores, data.row_weights[rows]
    return OperatingPoint(settings.operating_point or "", positive, *own)


def _cut(data: Dataset, settings: Settings, calibration: Calibration, scored: Scored) -> float:
    rows, reading = taken(scored, data.labelled[scored.rows])
    confidence = reading.confidence(calibration._replace(cut=None).decide(reading).classes)
    return _quantile(confidence, data.row_weights[rows], settings.reject or 0.0)


def decide_across_folds(data: Dataset, settings: Settings, folds: list[Scored]) -> list[Decision]:
    """Each fold's answers, under the calibration that the other folds give."""
    if not settings.calibrates:
        return [fold.reading.decision for fold in folds]
    others = (joined(folds[:place] + folds[place + 1 :]) for place in range(len(folds)))
    pairs = zip(others, folds, strict=True)
    return [_fitted(data, settings, rest).decide(fold.reading) for rest, fold in pairs]


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    """A new row falls below the k-th least of n values with a chance of k / (n + 1)."""
    order = np.argsort(values, kind="stable")
    chances = (np.cumsum(weights[order]) + (weights.mean() - weights[order]) / 2) / (
        weights.sum() + weights.mean()
    )
    return float(np.interp(share, chances, values[order]))
