"""One solved hinge problem, as a model keeps it."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.problem import Certificate, HingeProblem


class Multipliers(NamedTuple):
    """The multipliers that are not 0, each with the row, sign and threshold of its term."""

    row: Ints
    sign: Ints
    threshold: Ints
    alpha: Floats

    @classmethod
    def of(cls, problem: HingeProblem, alpha: Floats) -> Self:
        used = np.flatnonzero(alpha != 0)
        sign, threshold = problem.sign.take(used).astype(np.int8), problem.threshold.take(used)
        return cls(problem.row.take(used), sign, threshold.astype(np.int32), alpha.take(used))

    def over(self, problem: HingeProblem) -> tuple[Floats, bool]:
        """One multiplier for each term of `problem`; and whether each of these found its term."""

        def keys(row: Ints, sign: Ints, threshold: Ints) -> Ints:
            return (2 * threshold.astype(np.int64) + (sign > 0) << 40) + row

        theirs = keys(problem.row, problem.sign, problem.threshold)
        order = np.argsort(theirs, kind="stable")
        ours = keys(self.row, self.sign, self.threshold)
        places = order[np.minimum(np.searchsorted(theirs[order], ours), len(order) - 1)]
        found = theirs[places] == ours
        return np.bincount(places[found], self.alpha[found], len(problem)) + 0.0, bool(found.all())


class Machine(NamedTuple):
    classes: tuple[int, ...]  # places in the model's classes
    universum_cost: float
    multipliers: Multipliers
    certificate: Certificate  # holds the thresholds
    solver: str
    margin_rows: Ints | None = None  # all that touch a hard margin, whatever their multipliers

    @property
    def thresholds(self) -> Floats:
        return self.certificate.thresholds

    @property
    def middle(self) -> float:
        """The score at which two classes part: midway, where a universum gives SVORM two."""
        return float(self.thresholds.sum()) / len(self.thresholds)
