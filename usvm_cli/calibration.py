"""Probabilities from held-out scores (Platt, 1999)."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.dataset import Dataset
from usvm_cli.decision import Decision, Sigmoid
from usvm_cli.fitting import Fitter
from usvm_cli.metrics import logistic_losses
from usvm_cli.path import Trial
from usvm_cli.settings import Settings
from usvm_cli.validation import class_sizes, cross_validate, stratified_folds

FOLDS = 5
_LEAST_SLOPE = 1e-3  # on a few rows chance can give a negative one, which would swap the classes


def calibrate(data: Dataset, settings: Settings, fitter: Fitter) -> Sigmoid:
    count = int(np.clip(class_sizes(data).min(), 2, FOLDS))
    folds = stratified_folds(data, count, settings)
    outcomes = cross_validate(data, [Trial(settings)], folds, fitter, "calibrating")
    rows = np.concatenate(folds)
    scores = np.concatenate([decision.scores for (decision,) in outcomes])
    return fit_sigmoid(scores, data.class_of[rows], data.row_weights[rows])


def decide_across_folds(decisions: list[Decision], truths: list[Ints]) -> list[Decision]:
    """Each fold's more probable classes, by a sigmoid fitted to the other folds' scores."""
    calibrated = []
    for fold, (_, f) in enumerate(decisions):
        others = [place for place in range(len(truths)) if place != fold]
        scores = np.concatenate([decisions[place].scores for place in others])
        classes = np.concatenate([truths[place] for place in others])
        sigmoid = fit_sigmoid(scores, classes, np.ones(len(classes)))
        calibrated.append(Decision(sigmoid.classes(f), f))
    return calibrated


def fit_sigmoid(scores: Floats, classes: Ints, weights: Floats) -> Sigmoid:
    # Targets short of 0 and 1 keep the slope finite when the scores separate the classes.
    lesser, greater = np.bincount(classes, weights, 2)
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
