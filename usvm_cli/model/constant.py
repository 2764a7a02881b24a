"""Comparing a model with the best constant prediction, which any useful model beats."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import weighted_median
from usvm_cli.formulations import Decision
from usvm_cli.model.metrics import Metric
from usvm_cli.model.scoring import Predictions

# To count as better, a model must remove this fraction of the constant's loss.
_LEAST_GAIN = 0.01

# Wrong targets can swamp any mean error. A regression is also of use if it is nearer than the
# constant on this fraction of the rows, which chance does not give.
_USEFUL_ROW_FRACTION = 0.65

# This is added to the weight of each class, so that an absent one has a finite log frequency.
_TINY_WEIGHT = 1e-300


class ConstantComparison(NamedTuple):
    """One metric, for a model and for the constant that does best by it on the same rows."""

    metric: Metric
    score: float
    constant_score: float
    constant: float  # the index of a class, or for regression a value

    @classmethod
    def of(cls, predictions: Predictions, metric: Metric) -> Self:
        """Find the best constant for these rows, and measure both it and the predictions."""
        constant = _best_constant(predictions, metric)
        row_count = len(predictions.truth)
        if metric.class_count:
            logs = _log_frequencies(predictions, metric) if metric.name == "log_loss" else None
            decision = Decision(np.full(row_count, int(constant)), np.zeros(row_count), logs)
        else:
            decision = Decision(np.zeros(row_count, int), np.full(row_count, constant))
        constant_score = predictions._replace(decision=decision).score(metric)
        return cls(metric, predictions.score(metric), constant_score, constant)

    @property
    def is_unbeatable(self) -> bool:
        """Whether the constant is perfect, as flagging every row is by recall."""
        return self.constant_score == (0 if self.metric.is_loss else 1)

    @property
    def is_no_better(self) -> bool:
        """Whether the model fails to beat the constant, on rows where it could have."""
        loss, constant_loss = self.score, self.constant_score
        if self.metric.is_about_a_class and self.constant_score == 0:
            return False  # the class does not occur
        if not self.metric.is_loss:
            loss, constant_loss = 1 - loss, 1 - constant_loss
        return not self.is_unbeatable and loss >= (1 - _LEAST_GAIN) * constant_loss


def _best_constant(predictions: Predictions, metric: Metric) -> float:
    """Return the class index, or for regression the value, that is best to predict everywhere."""
    truth, weights = predictions.truth, predictions.weights
    if metric.class_count:
        weights = weights * (truth < metric.class_count)
    if not weights.any():
        return 0
    if metric.name == "mae":
        return weighted_median(truth, weights)
    if not metric.class_count:
        return float(np.average(truth, weights=weights))
    if metric.is_about_a_class:
        assert metric.positive is not None
        return metric.positive
    return int(np.bincount(truth, weights).argmax())


def _log_frequencies(predictions: Predictions, metric: Metric) -> np.ndarray:
    """Return the log of each class's frequency, which is the best constant by log loss."""
    count = metric.class_count
    sizes = np.bincount(predictions.truth, predictions.weights, count)[:count] + _TINY_WEIGHT
    return np.broadcast_to(np.log(sizes / sizes.sum()), (len(predictions.truth), count))


def is_useless(predictions: Predictions, aim: Metric) -> ConstantComparison | None:
    """Return the comparison that shows the model to be no better than a constant, or else None.

    `aim` is the metric that the model was meant to do well by.
    """
    if aim.class_count:
        # Declining to predict a class is not held against a model.
        has_class = np.maximum(predictions.truth, predictions.decision.classes) < aim.class_count
        predictions = predictions._replace(weights=predictions.weights * has_class)
    if aim.name == "recall" and aim.positive is not None:
        aim = aim.named("precision")  # flagging every row has a perfect recall
    if aim.class_count:
        comparison = ConstantComparison.of(predictions, aim)
        return comparison if comparison.is_no_better else None

    # A few far targets can decide the RMSE, so a gain in any kind of error is enough.
    by_rmse = ConstantComparison.of(predictions, aim.named("rmse"))
    by_mae = ConstantComparison.of(predictions, aim.named("mae"))
    if _is_nearer_on_most_rows(predictions, by_mae.constant):
        return None
    return by_rmse if by_rmse.is_no_better and by_mae.is_no_better else None


def _is_nearer_on_most_rows(predictions: Predictions, constant: float) -> bool:
    truth, decision, weights, _ = predictions
    is_nearer = np.abs(truth - decision.scores) < np.abs(truth - constant)
    return bool(np.average(is_nearer, weights=weights) >= _USEFUL_ROW_FRACTION)
