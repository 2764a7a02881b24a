"""How good answers are. Classes are given as places: 0, 1, 2, ..., and every row has a weight."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision, Formulation

_LOSSES = ("mae", "rmse")  # less is better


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
    order = np.argsort(-scores)
    scores, last = scores[order], np.append(np.diff(scores[order]) != 0, True)
    hits, misses = ((weights * side)[order].cumsum()[last] for side in (is_positive, ~is_positive))
    return scores[last], hits, misses


def turned_away(truth: Ints, answers: Ints, neutral: int) -> dict[str, float | None]:
    """The shares that got the `neutral` answer, of the classes' rows and of the universum's."""
    groups = {"known": answers[truth < neutral], "universum": answers[truth == neutral]}
    return {
        name: float(np.mean(own == neutral)) if len(own) else None for name, own in groups.items()
    }


def logistic_losses(margins: Floats) -> Floats:
    return np.logaddexp(0, -margins)


class Metric(NamedTuple):
    """A metric as the training rows define it, whichever classes a fold happens to hold."""

    name: str
    class_count: int  # 0 for regression
    positive: int | None = None  # the rarer of two classes
    three_way: bool = False

    @classmethod
    def of(cls, name: str | None, formulation: Formulation, class_sizes: Ints) -> Self:
        """Without a `name`, the one that suits the model."""
        settings, count = formulation.settings, len(class_sizes) * formulation.classifies
        known = ["accuracy", "balanced_accuracy", "f1", *["auc"] * (count == 2), "mae"]
        known = known if count else ["rmse", "mae", "r2"]
        if name not in (None, *known):
            kind = "two classes" if name == "auc" else "regression" if count else "classes"
            raise InputError(f"the metric {name} is for {kind}; here there are {', '.join(known)}.")
        binary = name == "f1" and count == 2 and not settings.abstains
        positive = int(class_sizes[1] <= class_sizes[0]) if binary else None
        return cls(name or known[0], count, positive, settings.three_way)

    def measure(self, truth: Floats, decision: Decision, weights: Floats | None = None) -> float:
        """NaN where these rows leave it undefined."""
        weights = np.ones(len(truth)) if weights is None else weights
        if not weights.any():
            return np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(getattr(self, f"_{self.name}")(truth, decision, weights))

    def standard_errors(
        self,
        truth: Floats,
        weights: Floats,
        decisions: list[Decision],
        other: Decision,
        blocks: int,
    ) -> Floats:
        """Of each one's difference from `other`, by leaving out a block of rows at a time."""
        block = np.random.default_rng(0).permutation(len(truth)) % blocks
        scores = [
            [self.measure(truth, one, kept) for one in (other, *decisions)]
            for kept in (weights * (block != out) for out in range(blocks))
        ]
        first, others = np.split(np.array(scores), [1], axis=1)
        return np.sqrt((blocks - 1) * (others - first).var(axis=0))

    @property
    def is_loss(self) -> bool:
        return self.name in _LOSSES

    def loss(self, score: float) -> float:
        """Less is better, and differences of rounding are ties."""
        return float(f"{score if self.is_loss else -score:.12g}")

    def _by_class(self, truth: Ints, decision: Decision, weights: Floats) -> ClassScores:
        size = max(truth.max(), decision.classes.max(), 1) + 1
        return ClassScores.of(truth, decision.classes, int(size), weights)

    def _accuracy(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        return weights @ (truth == decision.classes) / weights.sum()

    def _balanced_accuracy(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        return float(np.nanmean(self._by_class(truth, decision, weights).recall))

    def _f1(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        scores = self._by_class(truth, decision, weights).f1
        return float(np.nanmean(scores) if self.positive is None else scores[self.positive])

    def _auc(self, truth: Ints, decision: Decision, weights: Floats) -> float:
        """The chance that a row of class 1 outscores one of class 0."""
        _, hits, misses = curve(truth == 1, decision.scores, weights * (truth < 2))
        return np.trapezoid(np.append(0, hits), np.append(0, misses)) / (hits[-1] * misses[-1])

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
