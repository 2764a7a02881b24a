"""How good answers are. Classes are given as places: 0, 1, 2, ..., and every row has a weight."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, taken
from usvm_cli.data import Labels
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision, Formulation
from usvm_cli.settings import Settings

LOSSES = ("log_loss", "mae", "rmse")  # less is better


def confusion(truth: Ints, answers: Ints, size: int, weights: Floats | None = None) -> Floats:
    """One row a true class, one column an answer."""
    cells = truth.astype(np.int64) * size + answers
    return np.bincount(cells, weights, size * size).reshape(size, size)


class ClassScores(NamedTuple):
    """One entry a class, which is NaN where the class neither occurs nor is answered."""

    precision: Floats
    recall: Floats  # also NaN where it is only answered
    f1: Floats

    @classmethod
    def of(cls, truth: Ints, answers: Ints, size: int, weights: Floats) -> Self:
        hits = np.bincount(truth, weights * (truth == answers), size)[:size]
        rows, given = (np.bincount(one, weights, size)[:size] for one in (truth, answers))
        with np.errstate(invalid="ignore"):
            precision = hits / np.where(given > 0, given, rows)  # 0 if it is never answered
            return cls(precision, hits / rows, 2 * hits / (rows + given))


def curve(
    is_positive: np.ndarray, scores: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each distinct score, descending; and the positives' and the others' weight from there up."""
    order = np.argsort(scores)[::-1]
    scores, is_positive, weights = scores[order], is_positive[order], weights[order]
    del order  # `predict` may bring millions of rows
    last = np.append(scores[1:] != scores[:-1], True)[: len(scores)]
    hits = (weights * is_positive).cumsum()[last]
    return scores[last], hits, np.multiply(weights, ~is_positive, out=weights).cumsum()[last]


def turned_away(truth: Ints, answers: Ints, neutral: int) -> dict[str, float | None]:
    """The shares that got the `neutral` answer, of the classes' rows and of the universum's."""
    groups = {"known": answers[truth < neutral], "universum": answers[truth == neutral]}
    return {
        name: float(np.mean(own == neutral)) if len(own) else None for name, own in groups.items()
    }


def rarer(sizes: Floats) -> int:
    """Of two classes, the one that is positive by default. A tie goes to the greater."""
    return int(sizes[1] <= sizes[0])


def logistic_losses(margins: Floats) -> Floats:
    return np.logaddexp(0, -margins)


class Metric(NamedTuple):
    """A metric as the training rows define it, whichever classes a fold happens to hold."""

    name: str
    class_count: int  # 0 for regression
    positive: int | None = None  # the class that precision, recall and F1 are about
    three_way: bool = False

    @classmethod
    def all_of(cls, labels: Labels, settings: Settings) -> dict[str, Self]:
        """Those that have a meaning for such a model, by name."""
        count = len(labels.classes)
        names = ["accuracy", "balanced_accuracy", "precision", "recall", "f1"]
        names += ["auc", "average_precision"] * (count == 2) + ["log_loss"] * settings.probability
        positive = (
            None if settings.positive is None else labels.classes.tolist().index(settings.positive)
        )
        return {
            name: cls(name, count, positive, settings.three_way)
            for name in ([*names, "mae"] if count else ["rmse", "mae", "r2"])
        }

    @classmethod
    def of(cls, name: str | None, labels: Labels, formulation: Formulation) -> Self:
        """Without a `name`, the one that suits the model."""
        known = cls.all_of(labels, formulation.settings)
        name = name or ("mae" if formulation.is_ordinal else next(iter(known)))
        if name not in known:
            kinds = dict.fromkeys(("auc", "average_precision"), "two classes") | dict.fromkeys(
                ("rmse", "r2"), "regression"
            )
            kind = (kinds | {"log_loss": "a model with [[probability]]"}).get(name, "classes")
            raise InputError(f"the metric {name} is for {kind}; here there are {', '.join(known)}.")
        return known[name]

    def measure(self, truth: Floats, decision: Decision, weights: Floats | None = None) -> float:
        """NaN where these rows leave it undefined."""
        weights = np.broadcast_to(1.0, len(truth)) if weights is None else weights
        if not weights.any():
            return np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(getattr(self, f"_{self.name}")(truth, decision, weights))

    def leaving_out(
        self, truth: Floats, decision: Decision, weights: Floats, blocks: int
    ) -> Floats:
        """Without each of some blocks of rows in turn, which are the same for as many rows."""
        block = np.random.default_rng(0).permutation(len(truth)) % blocks
        return np.array(
            [self.measure(truth, decision, weights * (block != out)) for out in range(blocks)]
        )

    @property
    def is_about_a_class(self) -> bool:
        return self.positive is not None and self.name in (
            "precision",
            "recall",
            "f1",
            "average_precision",
        )

    @property
    def is_loss(self) -> bool:
        return self.name in LOSSES

    def loss(self, score: float) -> float:
        """Less is better, and differences of rounding are ties."""
        return float(f"{score if self.is_loss else -score:.12g}")

    def _by_class(self, truth: Ints, decision: Decision, weights: Floats) -> ClassScores:
        size = max(truth.max(), decision.classes.max(), self.class_count) + 1
        return ClassScores.of(truth, decision.classes, int(size), weights)

    def _accuracy(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        return weights @ (truth == decision.classes) / weights.sum()

    def _balanced_accuracy(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        return float(np.nanmean(self._by_class(truth, decision, weights).recall))

    def _of_positive(self, scores: Floats) -> float:
        """Or else the mean over the classes that occur or are answered."""
        return float(np.nanmean(scores) if self.positive is None else scores[self.positive])

    def _precision(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        return self._of_positive(self._by_class(truth, decision, weights).precision)

    def _recall(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        return self._of_positive(self._by_class(truth, decision, weights).recall)

    def _f1(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        return self._of_positive(self._by_class(truth, decision, weights).f1)

    def curve(self, truth: Ints, decision: Decision, weights: Floats) -> tuple[Floats, Floats]:
        """For two classes: the positives' and the others' weight, as ever more rows are taken."""
        positive = 1 if self.positive is None else self.positive
        own = (truth < 2) & (weights > 0)
        if not own.all():
            truth, decision, weights = truth[own], taken(decision, own), weights[own]
        scores = decision.scores if positive else -decision.scores
        hits, misses = curve(truth == positive, scores, weights)[1:]
        return np.append(0, hits), np.append(0, misses)

    def _average_precision(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        hits, misses = self.curve(truth, decision, weights)
        return np.diff(hits) @ (hits / (hits + misses))[1:] / hits[-1]

    def _log_loss(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        assert decision.log_probabilities is not None
        rows = np.flatnonzero(truth < self.class_count)
        return -weights[rows] @ decision.log_probabilities[rows, truth[rows]] / weights[rows].sum()

    def _auc(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        hits, misses = self.curve(truth, decision, weights)
        return np.trapezoid(hits, misses) / (hits[-1] * misses[-1])

    def _mae(self, truth: Floats, decision: Decision, weights: Floats) -> float:
        """For classes, in ranks, where both are ranks. A three-way universum is in the middle."""
        pair = np.array([truth, decision.classes if self.class_count else decision.scores])
        if self.class_count:
            weights = weights * (pair < self.class_count + self.three_way).all(axis=0)
            pair = np.array([0, 2, 1]).take(pair, mode="clip") if self.three_way else pair
        return weights @ np.abs(pair[0] - pair[1]) / weights.sum()

    def _rmse(self, truth: Floats, decision: Decision, weights: Floats) -> float:
        return np.sqrt(weights @ (truth - decision.scores) ** 2 / weights.sum())

    def _r2(self, truth: Floats, decision: Decision, weights: Floats) -> float:
        moved = truth - truth[weights.argmax()]  # so that a constant has no variance at all
        variance = np.average((moved - np.average(moved, weights=weights)) ** 2, weights=weights)
        return 1 - self._rmse(truth, decision, weights) ** 2 / variance if variance else np.nan
