"""The metrics by which predictions are judged.

Classes are given as indices: 0, 1, 2 and so on. Every row has a weight. Resampling needs a metric
under many weightings of the same rows, so the functions here take one row of weights for each.
"""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision
from usvm_cli.settings import Settings
from usvm_cli.targets import Target

# The metrics for which less is better.
LOSSES = ("log_loss", "mae", "rmse")

# The metrics that are about the positive class, where there is one.
_ABOUT_ONE_CLASS = ("precision", "recall", "f1", "average_precision")

# What a model must be for each of these metrics to apply. The others need only classes.
_REQUIRES = {
    "auc": "two classes",
    "average_precision": "two classes",
    "log_loss": "a model with [[probability]]",
    "rmse": "regression",
    "r2": "regression",
}


def confusion(truth: Ints, predicted: Ints, size: int) -> Floats:
    """Count the rows of each true class (down) that get each prediction (across)."""
    cells = truth.astype(np.int64) * size + predicted
    return np.bincount(cells, minlength=size * size).reshape(size, size)


def _sums_by_class(classes: Ints, weights: Floats, size: int) -> Floats:
    """Add up each row of weights over the rows of each of the first `size` classes."""
    return np.array([np.bincount(classes, weighting, size)[:size] for weighting in weights])


class ClassScores(NamedTuple):
    """Metrics by class, with a row for each weighting and a column for each class.

    A value is NaN where the class neither occurs nor is predicted.
    """

    precision: Floats  # 0 for a class that is never predicted
    recall: Floats  # also NaN for a class that is predicted but does not occur
    f1: Floats

    @classmethod
    def of(cls, truth: Ints, predicted: Ints, size: int, weights: Floats) -> Self:
        hits = _sums_by_class(truth, weights * (truth == predicted), size)
        actual_weight = _sums_by_class(truth, weights, size)
        predicted_weight = _sums_by_class(predicted, weights, size)
        with np.errstate(invalid="ignore"):
            precision = hits / np.where(predicted_weight > 0, predicted_weight, actual_weight)
            return cls(
                precision, hits / actual_weight, 2 * hits / (actual_weight + predicted_weight)
            )


class Curve(NamedTuple):
    """What each threshold on the scores would call positive, from the highest threshold down."""

    thresholds: Floats  # the distinct scores, descending
    true_positives: Floats  # the weight of the positive rows whose score is at least that
    false_positives: Floats  # the same for the other rows

    @classmethod
    def of(cls, is_positive: Mask, scores: Floats, weights: Floats) -> Self:
        """Return the curve of these scores, under one weighting or under each of several."""
        order = np.argsort(scores)[::-1]
        scores = scores[order]
        is_positive = is_positive[order]
        weights = weights.take(order, -1)
        del order  # `predict` may bring millions of rows
        ends_a_tie = np.append(scores[1:] != scores[:-1], True)[: len(scores)]
        true_positives = (weights * is_positive).cumsum(-1).compress(ends_a_tie, -1)
        weights *= ~is_positive
        false_positives = weights.cumsum(-1).compress(ends_a_tie, -1)
        return cls(scores[ends_a_tie], true_positives, false_positives)


def rejected_fractions(truth: Ints, predicted: Ints, neutral: int) -> dict[str, float | None]:
    """Return the fractions of the known classes' rows, and of the outsiders, that got no class.

    `neutral` is the index that stands for no class.
    """
    groups = {"known": predicted[truth < neutral], "universum": predicted[truth == neutral]}
    return {
        name: float(np.mean(group == neutral)) if len(group) else None
        for name, group in groups.items()
    }


def rarer(sizes: Floats) -> int:
    """Return the index of the smaller of two classes, which is positive by default.

    A tie goes to the greater label.
    """
    return int(sizes[1] <= sizes[0])


def logistic_losses(margins: Floats) -> Floats:
    """Return log(1 + exp(-margin)) for each margin, without overflow."""
    # np.logaddexp is not vectorised, and takes several times as long.
    return np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))


def _mean(values: np.ndarray, weights: Floats) -> Floats:
    """Return the mean of the values under each row of weights."""
    return weights @ values / weights.sum(axis=1)


def _mean_where_defined(table: Floats) -> Floats:
    """Return the mean of each row, leaving out NaN."""
    return np.nansum(table, axis=1) / np.count_nonzero(~np.isnan(table), axis=1)


class Metric(NamedTuple):
    """A metric as the training rows define it, whichever classes a fold happens to hold.

    The metric called `name` is computed by the method `_name`.
    """

    name: str
    class_count: int  # 0 for regression
    positive: int | None = None  # the class that precision, recall and F1 are about
    three_way: bool = False

    @classmethod
    def all_of(cls, target: Target, settings: Settings) -> dict[str, Self]:
        """Return the metrics that apply to such a model, by name."""
        names = target.metric_names
        if settings.probability:
            names.insert(names.index("mae"), "log_loss")
        positive = target.positive_index(settings)
        return {
            name: cls(name, len(target.classes), positive, settings.three_way) for name in names
        }

    @classmethod
    def of(cls, name: str | None, target: Target, settings: Settings) -> Self:
        """Return the metric of that name, or without one the metric that the model aims at."""
        known = cls.all_of(target, settings)
        name = name or target.default_metric(settings)
        if name not in known:
            raise InputError(
                f"the metric {name} is for {_REQUIRES.get(name, 'classes')}; "
                f"for this model, choose from {', '.join(known)}."
            )
        return known[name]

    def named(self, name: str) -> Self:
        """Return another metric of the same model."""
        return self._replace(name=name)

    def measure(self, truth: Floats, decision: Decision, weights: Floats | None = None) -> float:
        """Return the metric's value, or NaN where these rows leave it undefined."""
        weights = np.broadcast_to(1.0, len(truth)) if weights is None else weights
        if not weights.any():
            return np.nan
        return float(self.measure_each(truth, decision, weights[None])[0])

    def measure_each(self, truth: Floats, decision: Decision, weights: Floats) -> Floats:
        """Return the metric's value under each row of `weights`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return getattr(self, f"_{self.name}")(truth, decision, weights)

    @property
    def is_about_a_class(self) -> bool:
        """Whether the metric is about the positive class alone."""
        return self.positive is not None and self.name in _ABOUT_ONE_CLASS

    @property
    def is_loss(self) -> bool:
        return self.name in LOSSES

    @property
    def counts_unknown_labels(self) -> bool:
        """Whether a row whose label the model never saw is sure to count as an error."""
        if self.name in ("precision", "recall", "f1"):
            return self.positive is None
        return self.name in ("accuracy", "balanced_accuracy")

    def loss(self, score: float) -> float:
        """Return a value as a loss, rounded so that values that differ only by rounding tie."""
        return float(f"{score if self.is_loss else -score:.12g}")

    def _by_class(self, truth: Ints, decision: Decision, weights: Floats) -> ClassScores:
        size = max(truth.max(), decision.classes.max(), self.class_count) + 1
        return ClassScores.of(truth, decision.classes, int(size), weights)

    def _accuracy(self, truth: Ints, decision: Decision, weights: Floats) -> Floats:
        return _mean(truth == decision.classes, weights)

    def _balanced_accuracy(self, truth: Ints, decision: Decision, weights: Floats) -> Floats:
        return _mean_where_defined(self._by_class(truth, decision, weights).recall)

    def _of_positive(self, table: Floats) -> Floats:
        """Return the positive class's column, or without one the mean over the defined columns."""
        return _mean_where_defined(table) if self.positive is None else table[:, self.positive]

    def _precision(self, truth: Ints, decision: Decision, weights: Floats) -> Floats:
        return self._of_positive(self._by_class(truth, decision, weights).precision)

    def _recall(self, truth: Ints, decision: Decision, weights: Floats) -> Floats:
        _, recall, f1 = self._by_class(truth, decision, weights)
        if self.positive is None:  # a class that is only predicted counts as 0, as in its F1
            recall = np.where(np.isnan(recall), f1, recall)
        return self._of_positive(recall)

    def _f1(self, truth: Ints, decision: Decision, weights: Floats) -> Floats:
        return self._of_positive(self._by_class(truth, decision, weights).f1)

    def curve(self, truth: Ints, decision: Decision, weights: Floats) -> tuple[Floats, Floats]:
        """For two classes, return the true and false positives as the threshold falls, from 0."""
        positive = 1 if self.positive is None else self.positive
        scores = decision.scores
        has_a_class = truth < 2
        if not has_a_class.all():
            truth, scores = truth[has_a_class], scores[has_a_class]
            weights = weights[..., has_a_class]
        curve = Curve.of(truth == positive, scores if positive else -scores, weights)
        return np.insert(curve.true_positives, 0, 0, -1), np.insert(curve.false_positives, 0, 0, -1)

    def _average_precision(self, truth: Ints, decision: Decision, weights: Floats) -> Floats:
        metric = self
        if self.positive is None:  # a model that rejects rows has no positive class
            metric = self._replace(positive=rarer(np.bincount(truth, weights.sum(axis=0), 2)))
        hits, false_alarms = metric.curve(truth, decision, weights)
        precision = np.nan_to_num(hits / (hits + false_alarms))
        return np.vecdot(np.diff(hits), precision[:, 1:]) / hits[:, -1]

    def _auc(self, truth: Ints, decision: Decision, weights: Floats) -> Floats:
        hits, false_alarms = self.curve(truth, decision, weights)
        return np.trapezoid(hits, false_alarms) / (hits[:, -1] * false_alarms[:, -1])

    def _log_loss(self, truth: Ints, decision: Decision, weights: Floats) -> Floats:
        assert decision.log_probabilities is not None
        rows = np.flatnonzero(truth < self.class_count)
        return _mean(-decision.log_probabilities[rows, truth[rows]], weights[:, rows])

    def _mae(self, truth: Floats, decision: Decision, weights: Floats) -> Floats:
        if not self.class_count:
            return _mean(np.abs(truth - decision.scores), weights)
        # For classes the error is in ranks, over the rows where both sides are ranks.
        ranks = np.array([truth, decision.classes])
        rank_count = self.class_count + 1 if self.three_way else self.class_count
        weights = weights * (ranks < rank_count).all(axis=0)
        if self.three_way:  # the universum ranks between the two classes
            ranks = np.array([0, 2, 1]).take(ranks, mode="clip")
        return _mean(np.abs(ranks[0] - ranks[1]), weights)

    def _rmse(self, truth: Floats, decision: Decision, weights: Floats) -> Floats:
        return np.sqrt(_mean((truth - decision.scores) ** 2, weights))

    def _r2(self, truth: Floats, decision: Decision, weights: Floats) -> Floats:
        # Targets are measured from one of them, so that equal targets have a variance of exactly 0.
        offsets = truth - truth[weights.argmax(axis=1), None]
        totals = weights.sum(axis=1)
        deviations = offsets - (np.vecdot(weights, offsets) / totals)[:, None]
        variance = np.vecdot(weights, deviations**2) / totals
        unexplained = self._rmse(truth, decision, weights) ** 2 / variance
        return np.where(variance > 0, 1 - unexplained, np.nan)
