"""By how much one model's metric differs from another's, and whether chance could explain it."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.model.metrics import Metric
from usvm_cli.model.scoring import Predictions
from usvm_cli.runtime import load

# The confidence level of every interval.
_CONFIDENCE = 0.95


class Difference(NamedTuple):
    """A difference in a metric with its confidence interval, in the metric's own units.

    The interval is NaN where the rows are too few for one.
    """

    difference: float
    low: float
    high: float

    @classmethod
    def on_rows(cls, difference: float, left_out: Floats) -> Self:
        """Return a difference with its jackknife interval.

        `left_out` holds the same difference without each block of rows in turn.
        """
        return cls._around(difference, jackknife_error(left_out), len(left_out))

    @classmethod
    def between(cls, metric: Metric, first: Predictions, second: Predictions) -> Self:
        """Return the first model's metric minus the second's, on the same test rows."""
        difference = first.score(metric) - second.score(metric)
        return cls.on_rows(difference, first.jackknife(metric) - second.jackknife(metric))

    @classmethod
    def over_folds(cls, difference: float, left_out: Floats) -> Self:
        """Return a cross-validated difference with its interval.

        `left_out` holds the same difference without each fold, in one row for each repeat.
        The jackknife's pseudo-values stand in for the folds' own differences, which a small fold
        may leave undefined. Folds share most of their training rows, which widens the interval
        (Nadeau and Bengio, 2003).
        """
        folds = left_out.shape[1]
        variance = (folds - 1) ** 2 * left_out.var(axis=1, ddof=1).mean()
        error = np.sqrt(variance * (1 / left_out.size + 1 / (folds - 1)))
        return cls._around(difference, error, left_out.size)

    @classmethod
    def _around(cls, difference: float, error: float, count: int) -> Self:
        """Return Student's t interval, given a standard error that rests on `count` values."""
        quantile = load("scipy.special").stdtrit(count - 1, (1 + _CONFIDENCE) / 2)
        half_width = float(error * quantile)
        return cls(difference, difference - half_width, difference + half_width)

    def verdict(self, metric: Metric) -> str:
        """Say whether the first model is better or worse, if the interval excludes 0."""
        if self.low > 0 or self.high < 0:
            return "worse" if (self.low > 0) == metric.is_loss else "better"
        return "no clear difference"


def jackknife_error(left_out: Floats) -> float:
    """Return a statistic's standard error, given its value without each block of rows."""
    return float(np.sqrt((len(left_out) - 1) * left_out.var()))
