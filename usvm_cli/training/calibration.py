"""Probabilities and the cut, from rows scored by models that never saw them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints, joined
from usvm_cli.data import Dataset
from usvm_cli.formulations import Decision, Rows, formulation_for
from usvm_cli.model import Calibration, Reading
from usvm_cli.settings import Settings
from usvm_cli.training.probabilities import fit_probabilities
from usvm_cli.training.selection import candidates
from usvm_cli.training.validation import class_sizes, cross_validate, folds_of, stratified_folds
from usvm_cli.training.workspace import Workspace

FOLDS = 5
_STORED_GAP = 0.03  # these folds leave their mark on the model, so none may stall far off
# With so few rows a class, a model on 80% of them is far less sure, which would lower the cut.
_FEW_ROWS = 200
_MOST_SCORES = 2**26  # over all held-out rows and machines; beyond, fewer rows are held out


class HeldOut(NamedTuple):
    rows: Ints
    reading: Reading

    @classmethod
    def of(cls, data: Dataset, settings: Settings, workspace: Workspace) -> "HeldOut":
        parts = _parts(data, settings)
        folds = folds_of(candidates(data, settings), parts, _STORED_GAP)
        readings = [one for (one,) in cross_validate(data, folds, workspace, "calibrating")]
        return joined(list(map(cls, parts, readings)))


def _parts(data: Dataset, settings: Settings) -> list[Ints]:
    formulation, sizes = formulation_for(data, settings), class_sizes(data)
    if formulation.classes == 2 and not settings.reject:
        return stratified_folds(data, int(np.clip(sizes.min(), 2, FOLDS)), settings)
    # Among many classes, one of a single row is no reason to refuse. It is never held out.
    if np.count_nonzero(sizes > 1) >= 2:
        single = np.flatnonzero(np.append(sizes, 0)[data.class_of] == 1)
        data = replace(data, weights=data.weights_without(single))
    few = settings.reject and sizes.mean() < _FEW_ROWS
    count = np.clip(class_sizes(data).sum(), 2, 2 * FOLDS if few else FOLDS)
    parts = stratified_folds(data, int(count), settings)
    return [part[:: 1 + len(data) * len(formulation.machines) // _MOST_SCORES] for part in parts]


def calibrate(data: Dataset, settings: Settings, held_out: HeldOut) -> Calibration:
    """Class weights count in the probabilities as row weights do. The cut goes by rows alone."""
    rows, reading = held_out
    known, found = data.labelled[rows], Calibration()
    if reading.margins is not None:
        scheme, weights = (
            formulation_for(data, settings).scheme,
            Rows(data, data.row_weights, settings).weights,
        )
        own = reading.margins[known], data.class_of[rows[known]], weights[rows[known]]
        found = Calibration(fit_probabilities(scheme, *own, len(data.classes)))
    if settings.reject:
        confidence = reading.confidence(found.decide(reading).classes)[known]
        found = found._replace(
            cut=_quantile(confidence, data.row_weights[rows[known]], settings.reject)
        )
    return found


def decide_across_folds(data: Dataset, settings: Settings, folds: list[HeldOut]) -> list[Decision]:
    """Each fold's answers, under the calibration that the other folds give."""
    if not settings.calibrates:
        return [fold.reading.decision for fold in folds]
    others = (joined(folds[:place] + folds[place + 1 :]) for place in range(len(folds)))
    pairs = zip(others, folds, strict=True)
    return [calibrate(data, settings, rest).decide(fold.reading) for rest, fold in pairs]


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    """A new row falls below the k-th least of n values with a chance of k / (n + 1)."""
    order = np.argsort(values, kind="stable")
    chances = (np.cumsum(weights[order]) + (weights.mean() - weights[order]) / 2) / (
        weights.sum() + weights.mean()
    )
    return float(np.interp(share, chances, values[order]))
