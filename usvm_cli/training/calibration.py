"""Probabilities from held-out scores (Platt, 1999)."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.formulations import Decision, Intervals, Rows
from usvm_cli.model import Sigmoid, logistic_losses
from usvm_cli.settings import Settings
from usvm_cli.training.path import Trial
from usvm_cli.training.validation import class_sizes, cross_validate, folds_of, stratified_folds
from usvm_cli.training.workspace import Workspace

FOLDS = 5
_STORED_GAP = 0.03  # these folds leave their mark on the model, so none may stall far off
_LEAST_SLOPE = 1e-3  # on a few rows chance can give a negative one, which would swap the classes


class HeldOut(NamedTuple):
    """Rows scored by models that never saw them."""

    scores: Floats
    classes: Ints
    weights: Floats  # as in training, so a class weight counts as its rows' weights would


def held_out_scores(data: Dataset, settings: Settings, workspace: Workspace) -> HeldOut:
    count = int(np.clip(class_sizes(data).min(), 2, FOLDS))
    folds = stratified_folds(data, count, settings)
    outcomes = cross_validate(
        data, folds_of([Trial(settings)], folds, _STORED_GAP), workspace, "calibrating"
    )
    return _joined(data, settings, folds, [decision for (decision,) in outcomes])


def decide_across_folds(
    data: Dataset, settings: Settings, folds: list[Ints], decisions: list[Decision]
) -> list[Decision]:
    """Each fold's more probable classes, by a sigmoid fitted to the other folds' scores."""
    whole = _joined(data, settings, folds, decisions)
    fold_of = np.repeat(np.arange(len(folds)), list(map(len, folds)))
    sigmoids = (fit_sigmoid(*(part[fold_of != k] for part in whole)) for k in range(len(folds)))
    return [
        Intervals(0.0, (sigmoid.boundary,)).decide(f[:, None])
        for sigmoid, (_, f) in zip(sigmoids, decisions, strict=True)
    ]


def _joined(
    data: Dataset, settings: Settings, folds: list[Ints], decisions: list[Decision]
) -> HeldOut:
    rows, scores = np.concatenate(folds), np.concatenate([one.scores for one in decisions])
    weights = Rows(data, data.row_weights, settings).weights
    return HeldOut(scores, data.class_of[rows], weights[rows])


def fit_sigmoid(scores: Floats, classes: Ints, weights: Floats) -> Sigmoid:
    weights = weights / weights.max()
    # Targets short of 0 and 1 keep the slope finite when the scores separate the classes. They
    # go by each class's effective number of rows, which does not depend on the weights' unit.
    totals, squares = np.bincount(classes, weights, 2), np.bincount(classes, weights**2, 2)
    lesser, greater = totals**2 / np.maximum(squares, 1e-300)
    targets = np.where(classes == 1, (greater + 1) / (greater + 2), 1 / (lesser + 2))
    centre, spread = scores.mean(), scores.std() or 1.0
    design = np.stack([(scores - centre) / spread, np.ones(len(scores))], axis=1)
    slope, offset = _logistic_regression(design, targets, weights)
    if slope < _LEAST_SLOPE:
        (offset,) = _logistic_regression(design[:, 1:], targets, weights)
        return Sigmoid(_LEAST_SLOPE, float(offset))
    return Sigmoid(float(slope / spread), float(offset - slope * centre / spread))


def _logistic_regression(design: Floats, targets: Floats, weights: Floats) -> Floats:
    """Newton's method, halving the step until the loss falls."""

    def loss(point: Floats) -> float:
        odds = design @ point
        return weights @ (logistic_losses(odds) + (1 - targets) * odds)

    point = np.zeros(design.shape[1])
    for _ in range(100):
        chance = np.exp(-logistic_losses(design @ point))
        curvature = design.T * (weights * chance * (1 - chance)) @ design
        step = np.linalg.lstsq(curvature, (weights * (targets - chance)) @ design)[0]
        while np.abs(step).max() > 1e-9 and loss(point + step) > loss(point):
            step /= 2
        if np.abs(step).max() <= 1e-9:
            break
        point = point + step
    return point
