"""One solved hinge problem, as a model keeps it."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, fields_of
from usvm_cli.data import points as layout
from usvm_cli.problem import Certificate, HingeProblem


class Multipliers(NamedTuple):
    """The multipliers that are not 0, each with the row, sign and threshold of its term."""

    row: Ints
    sign: Ints
    threshold: Ints
    alpha: Floats

    @classmethod
    def of(cls, problem: HingeProblem, alpha: Floats) -> list[Self]:
        """For each line of a stack, or for the one problem."""
        used = np.flatnonzero(alpha != 0)
        row, sign, threshold, values = (
            part.take(used) for part in (problem.row, problem.sign, problem.threshold, alpha)
        )
        sign, threshold = sign.astype(np.int8), threshold.astype(np.int32)
        ends = used.searchsorted(np.arange(0, alpha.size + 1, len(problem))).tolist()
        return [cls(row[i:j], sign[i:j], threshold[i:j], values[i:j]) for i, j in pairwise(ends)]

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


def coefficient_table(machines: list[Machine], points: int) -> sparse.csr_array:
    """Each machine's w, as coefficients of the training points."""
    rows, signs, _, alphas = fields_of([machine.multipliers for machine in machines])
    firsts = np.arange(len(machines) + 1) * points
    keys = np.concatenate(rows) + firsts[:-1].repeat(np.fromiter(map(len, rows), np.int64))
    order = keys.argsort(kind="stable")
    keys, new = keys[order], np.ones(len(keys), dtype=bool)
    new[1:] = keys[1:] != keys[:-1]
    values = np.bincount(new.cumsum() - 1, (np.concatenate(signs) * np.concatenate(alphas))[order])
    keys, values = keys[new][values != 0], values[values != 0] + 0.0
    counts = np.diff(keys.searchsorted(firsts))
    return layout.from_rows(values, keys - firsts[:-1].repeat(counts), counts, points)


def support_rows(machines: list[Machine], table: sparse.csr_array) -> Ints:
    """The training rows that are support vectors of any machine."""
    touching = [machine.margin_rows for machine in machines if machine.margin_rows is not None]
    return np.flatnonzero(np.bincount(np.concatenate([table.indices, *touching])))
