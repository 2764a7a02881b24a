"""By how much one model's metric differs from another's, and whether chance could explain it."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats
from usvm_cli.model.metrics import Metric
from usvm_cli.runtime import load

_CONFIDENCE = 0.95


class Difference(NamedTuple):
    """In the metric's own units. The interval is NaN where the rows are too few for one."""

    difference: float
    low: float
    high: float

    @classmethod
    def on_rows(cls, difference: float, left_out: Floats) -> Self:
        """Given the same difference without each block of the rows: the jackknife."""
        return cls._around(difference, jackknife_error(left_out), len(left_out))

    @classmethod
    def over_folds(cls, differences: Floats, sizes: Floats, folds: int) -> Self:
        """Folds share most training rows, which widens the interval (Nadeau and Bengio, 2003)."""
        known = ~np.isnan(differences)
        if (count := int(known.sum())) < 2:
            return cls(np.nan, np.nan, np.nan)
        error = np.sqrt(differences[known].var(ddof=1) * (1 / count + 1 / (folds - 1)))
        return cls._around(
            float(np.average(differences[known], weights=sizes[known])), error, count
        )

    @classmethod
    def _around(cls, middle: float, error: float, count: int) -> Self:
        reach = float(error * load("scipy.special").stdtrit(count - 1, (1 + _CONFIDENCE) / 2))
        return cls(middle, middle - reach, middle + reach)

    def verdict(self, metric: Metric) -> str:
        if self.low > 0 or self.high < 0:
            return "worse" if (self.low > 0) == metric.is_loss else "better"
        return "no clear difference"


def jackknife_error(left_out: Floats) -> float:
    return float(np.sqrt((len(left_out) - 1) * left_out.var()))


def blocks_for(rows: int) -> int:
    """Each costs a pass over the rows; with fewer, the interval is only a little wider."""
    return min(rows, int(np.clip(5e6 / rows, 30, 500)))
