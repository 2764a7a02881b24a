"""How good predictions are. Classes are given as places: 0, 1, 2, ..."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision


def confusion(truth: Ints, predicted: Ints, size: int) -> Ints:
    """One row a true class, one column a predicted one."""
    return np.bincount(truth.astype(np.int64) * size + predicted, minlength=size * size).reshape(
        size, size
    )


def balanced_accuracy(truth: Ints, answers: Ints) -> float:
    """The mean recall of the classes that occur."""
    sizes = np.bincount(truth)
    hits = np.bincount(truth[truth == answers], minlength=len(sizes))
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))


def f1(truth: Ints, answers: Ints, positive: int | None) -> float:
    """Of the `positive` class, or else the mean over the classes that occur or are answered."""
    table = confusion(truth, answers, max(truth.max(), answers.max(), 1) + 1)
    totals = table.sum(axis=0) + table.sum(axis=1)
    scores = np.where(totals > 0, 2 * table.diagonal() / np.maximum(totals, 1), np.nan)
    return float(np.nanmean(scores) if positive is None else scores[positive])


def auc(truth: Ints, scores: Floats) -> float:
    """The chance that a row of class 1 outscores one of class 0; NaN without both."""
    lesser, greater = np.sort(scores[truth == 0]), scores[truth == 1]
    if not len(lesser) or not len(greater):
        return np.nan
    beaten = sum(np.searchsorted(lesser, greater, side=side).sum() for side in ("left", "right"))
    return float(beaten / (2 * len(lesser) * len(greater)))


def mae(truth: Ints, answers: Ints, three_way: bool = False) -> float:
    """The mean error in ranks. The universum, whose place is last, ranks between the classes."""
    pair = np.array([truth, answers])
    return float(np.abs(np.subtract(*(np.array([0, 2, 1])[pair] if three_way else pair))).mean())


def logistic_losses(margins: Floats) -> Floats:
    return np.logaddexp(0, -margins)


class Metric(NamedTuple):
    """A metric as the training rows define it, whichever classes a fold happens to hold."""

    name: str
    positive: int | None = None  # the rarer of two classes
    three_way: bool = False

    @classmethod
    def of(cls, name: str, class_sizes: Ints, three_way: bool) -> Self:
        if name == "auc" and len(class_sizes) > 2:
            raise InputError("--metric auc is for two classes, and the data have more.")
        binary = name == "f1" and len(class_sizes) == 2 and not three_way
        return cls(name, int(class_sizes[1] <= class_sizes[0]) if binary else None, three_way)

    def measure(self, truth: Ints, decision: Decision) -> float:
        """NaN where these rows leave it undefined."""
        answers, scores = decision
        return {
            "accuracy": lambda: float(np.mean(truth == answers)),
            "balanced_accuracy": lambda: balanced_accuracy(truth, answers),
            "f1": lambda: f1(truth, answers, self.positive),
            "auc": lambda: auc(truth, scores),
            "mae": lambda: mae(truth, answers, self.three_way),
        }[self.name]()

    def loss(self, score: float) -> float:
        """Less is better, and differences of rounding are ties."""
        return round(score if self.name == "mae" else -score, 12)
