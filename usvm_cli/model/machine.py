"""One solved hinge problem, as a model keeps it."""

from dataclasses import dataclass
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
        sign = problem.sign[used].astype(np.int8)
        return cls(problem.row[used], sign, problem.threshold[used].astype(np.int32), alpha[used])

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

    def support(self) -> tuple[Ints, Floats]:
        """The rows that make up w, and their coefficients."""
        rows, inverse = np.unique(self.row, return_inverse=True)
        weights = np.bincount(inverse, self.sign * self.alpha, len(rows))
        return rows[weights != 0], weights[weights != 0]


@dataclass(frozen=True, slots=True, eq=False)
class Machine:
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
        return float(self.thresholds.mean())


def support_rows(machines: list[Machine]) -> Ints:
    """The training rows that are support vectors of any machine."""
    rows = [machine.multipliers.support()[0] for machine in machines]
    rows += [machine.margin_rows for machine in machines if machine.margin_rows is not None]
    return np.flatnonzero(np.bincount(np.concatenate(rows)))
