"""How good predictions are. Classes are given as places: 0, 1, 2, ..."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, taken
from usvm_cli.errors import InputError
from usvm_cli.formulations import Decision
from usvm_cli.settings import Settings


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


def mae(truth: Ints, answers: Ints, class_count: int, three_way: bool = False) -> float:
    """The mean error in ranks, where both are ranks. A three-way universum ranks in the middle."""
    pair = np.array([truth, answers])
    ranks = np.array([0, 2, 1])[pair] if three_way else pair[:, (pair < class_count).all(axis=0)]
    return float(np.abs(np.subtract(*ranks)).mean()) if ranks.size else np.nan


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
    positive: int | None = None  # the rarer of two classes
    class_count: int = 2
    three_way: bool = False

    @classmethod
    def of(cls, name: str, class_sizes: Ints, settings: Settings) -> Self:
        if name == "auc" and len(class_sizes) > 2:
            raise InputError("--metric auc is for two classes, and the data have more.")
        binary = name == "f1" and len(class_sizes) == 2 and not settings.abstains
        positive = int(class_sizes[1] <= class_sizes[0]) if binary else None
        return cls(name, positive, len(class_sizes), settings.three_way)

    def measure(self, truth: Ints, decision: Decision) -> float:
        """NaN where these rows leave it undefined."""
        answers, scores, _ = decision
        return {
            "accuracy": lambda: float(np.mean(truth == answers)),
            "balanced_accuracy": lambda: balanced_accuracy(truth, answers),
            "f1": lambda: f1(truth, answers, self.positive),
            "auc": lambda: auc(truth, scores),
            "mae": lambda: mae(truth, answers, self.class_count, self.three_way),
        }[self.name]()

    def standard_errors(
        self, truth: Ints, decisions: list[Decision], other: Decision, blocks: int
    ) -> Floats:
        """Of each one's difference from `other`, by leaving out a block of rows at a time."""
        block = np.random.default_rng(0).permutation(len(truth)) % blocks
        scores = [
            [self.measure(truth[kept], taken(one, kept)) for one in (other, *decisions)]
            for kept in (np.flatnonzero(block != out) for out in range(blocks))
        ]
        first, others = np.split(np.array(scores), [1], axis=1)
        return np.sqrt((blocks - 1) * (others - first).var(axis=0))

    def loss(self, score: float) -> float:
        """Less is better, and differences of rounding are ties."""
        return round(score if self.name == "mae" else -score, 12)
