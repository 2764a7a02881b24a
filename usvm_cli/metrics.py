"""How good predictions are. Classes are given as places: 0, 1, 2, ..."""

from collections.abc import Callable

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.decision import Decision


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


def f1(truth: Ints, decision: Decision) -> float:
    """Of the greater class when there are two; otherwise the mean over the classes."""
    table = confusion(truth, decision.classes, max(truth.max(), decision.classes.max(), 1) + 1)
    totals = table.sum(axis=0) + table.sum(axis=1)
    scores = 2 * table.diagonal() / np.maximum(totals, 1)
    return float(scores[1] if len(scores) == 2 else scores[totals > 0].mean())


def auc(truth: Ints, decision: Decision) -> float:
    """The chance that a row of class 1 outscores one of class 0; NaN without both."""
    lesser, greater = np.sort(decision.scores[truth == 0]), decision.scores[truth == 1]
    if not len(lesser) or not len(greater):
        return np.nan
    beaten = sum(np.searchsorted(lesser, greater, side=side).sum() for side in ("left", "right"))
    return float(beaten / (2 * len(lesser) * len(greater)))


def mae(truth: Ints, decision: Decision) -> float:
    """The mean error in ranks."""
    return float(np.mean(np.abs(truth - decision.classes)))


def logistic_losses(margins: Floats) -> Floats:
    return np.logaddexp(0, -margins)


METRICS: dict[str, Callable[[Ints, Decision], float]] = {
    metric.__name__: metric for metric in (accuracy, balanced_accuracy, f1, auc, mae)
}
