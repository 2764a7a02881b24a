"""The predictions by which the summary of a new model is judged."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset
from usvm_cli.data.points import spread_sample
from usvm_cli.model import Predictions, Predictor
from usvm_cli.training import Trained

# Predicting every training row with a kernel could take as long as the fit. A sample is taken that
# needs about this many products.
_PRODUCTS = 4e9

# The fewest rows of a sample, which give a metric to within a percentage point or two.
_FEWEST_ROWS = 600

# The most rows of a sample, however cheap they are to predict.
_MOST_ROWS = 200_000


class TrainingScores(NamedTuple):
    """Predictions for training rows, and whether those were held out or only a sample."""

    predictions: Predictions
    are_held_out: bool
    is_sample: bool = False


def score_training(trained: Trained) -> TrainingScores | None:
    """Return held-out predictions if training made any, or else predict the training rows.

    Return None if the rows have no labels to judge by.
    """
    model, data = trained.model, trained.data
    if trained.held_out is not None and model.target.needs_labels:
        return TrainingScores(trained.held_out, are_held_out=True)
    is_scored = data.target.rows_to_judge_training_by(data)
    if not is_scored.any():
        return None
    predictor = Predictor(model)
    size = int(np.clip(_PRODUCTS / predictor.row_work(data), _FEWEST_ROWS, _MOST_ROWS))
    rows, weights = _stratified_sample(data, np.flatnonzero(is_scored), size)
    sample = data if len(rows) == len(data) else data.rows(rows)
    truth = model.target.truth(sample.labels, sample.roles)
    predictions = Predictions(truth, predictor.decide(sample, exact=False), weights)
    return TrainingScores(
        predictions, are_held_out=False, is_sample=len(rows) < int(is_scored.sum())
    )


def _stratified_sample(data: Dataset, rows: Ints, size: int) -> tuple[Ints, Floats]:
    """Return about `size` of the rows, with weights that restore each class's total weight.

    Every class gives the same number of rows, so that a rare one is seen.
    """
    if len(rows) <= size:
        return rows, data.row_weights[rows]
    rows = rows[np.argsort(data.class_of[rows], kind="stable")]
    classes = np.split(rows, np.flatnonzero(np.diff(data.class_of[rows])) + 1)
    samples = [spread_sample(members, 1 + size // len(classes)) for members in classes]
    weights = [
        data.row_weights[sample] * data.row_weights[members].sum() / data.row_weights[sample].sum()
        for members, sample in zip(classes, samples, strict=True)
    ]
    return np.concatenate(samples), np.concatenate(weights)
