"""How good predictions are. Classes are given as places: 0, 1, 2, ..."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.decision import Decision
from usvm_cli.errors import InputError


def confusion(truth: Ints, predicted: Ints, size: int) -> Ints:
    """One row a true class, one column a predicted one."""
    return np.bincount(truth.astype(np.int64) * size + predicted, minlength=size * size).reshape(
        size, size
    )


def accuracy(truth: Ints, decision: Decision) -> float:
    return float(np.mean(truth == decision.classes))


def balanced_accuracy(truth: Ints, decision: Decision) -> float:
    """The mean recall of the classes that occur."""
    sizes = np.bincount(truth)
    hits = np.bincount(truth[truth == decision.classes], minlength=len(sizes))
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))


def f1(truth: Ints, decision: Decision, positive: int | None) -> float:
    """Of the `positive` class, or else the mean over the classes that occur or are answered."""
    size = max(truth.max(), decision.classes.max(), 1) + 1
    table = confusion(truth, decision.classes, size)
    totals = table.sum(axis=0) + table.sum(axis=1)
    scores = np.where(totals > 0, 2 * table.diagonal() / np.maximum(totals, 1), np.nan)
    return float(np.nanmean(scores) if positive is None else scores[positive])


def auc(truth: Ints, decision: Decision) -> float:
    """The chance that a row of class 1 outscores one of class 0; NaN without both."""
    lesser, greater = np.sort(decision.scores[truth == 0]), decision.scores[truth == 1]
    if not len(lesser) or not len(greater):
        return np.nan
    beaten = sum(np.searchsorted(lesser, greater, side=side).sum() for side in ("left", "right"))
    return float(beaten / (2 * len(lesser) * len(greater)))


def mae(truth: Ints, decision: Decision, three_way: bool = False) -> float:
    """The mean error in ranks. The universum, whose place is last, ranks between the classes."""
    pair = np.array([truth, decision.classes])
    return float(np.abs(np.subtract(*(np.array([0, 2, 1])[pair] if three_way else pair))).mean())


def logistic_losses(margins: Floats) -> Floats:
    return np.logaddexp(0, -margins)


class Metric(NamedTuple):
    """A metric as the training rows define it, whichever classes a fold happens to hold."""

    name: str
    positive: int | None  # the rarer of two classes
    three_way: bool

    @classmethod
    def of(cls, name: str, class_sizes: Ints, three_way: bool) -> Self:
        if name == "auc" and len(class_sizes) > 2:
            raise InputError("--metric auc is for two classes, and the data have more.")
        binary = name == "f1" and len(class_sizes) == 2 and not three_way
        return cls(name, int(class_sizes[1] <= class_sizes[0]) if binary else None, three_way)

    def measure(self, truth: Ints, decision: Decision) -> float:
        """NaN where these rows leave it undefined."""
        judges: dict[str, Callable[[Ints, Decision], float]] = {
            "accuracy": accuracy,
            "balanced_accuracy": balanced_accuracy,
            "f1": partial(f1, positive=self.positive),
            "auc": auc,
            "mae": partial(mae, three_way=self.three_way),
        }
        return judges[self.name](truth, decision)

    def loss(self, score: float) -> float:
        """Less is better, and differences of rounding are ties."""
        return round(score if self.name == "mae" else -score, 12)
