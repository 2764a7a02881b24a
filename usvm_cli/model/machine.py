"""One solved hinge problem, as a model keeps it."""

from typing import NamedTuple, Self

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.problem import Certificate, HingeProblem

# The low bits of a term's key hold its row. Its sign and threshold go above them.
_ROW_BITS = 40


class Multipliers(NamedTuple):
    """The multipliers that are not 0, each with the row, sign and threshold of its term."""

    row: Ints
    sign: Ints
    threshold: Ints
    alpha: Floats

    @classmethod
    def of(cls, problem: HingeProblem, alpha: Floats) -> Self:
        """Keep those of a problem's multipliers that are not 0. A batch's are laid end to end."""
        used = np.flatnonzero(alpha != 0)
        return cls(
            row=problem.row.take(used),
            sign=problem.sign.take(used).astype(np.int8),
            threshold=problem.threshold.take(used).astype(np.int32),
            alpha=alpha.take(used),
        )

    def over(self, problem: HingeProblem) -> tuple[Floats, bool]:
        """Return an alpha for each term of `problem`, which is 0 where none is stored.

        Terms are matched by row, sign and threshold. The second result says whether every stored
        multiplier found its term. Any that did not is dropped.
        """
        term_keys = _keys(problem.row, problem.sign, problem.threshold)
        order = np.argsort(term_keys, kind="stable")
        keys = _keys(self.row, self.sign, self.threshold)
        terms = order[np.minimum(np.searchsorted(term_keys[order], keys), len(order) - 1)]
        has_term = term_keys[terms] == keys
        # Adding 0.0 gives floats even when there are no multipliers.
        alpha = np.bincount(terms[has_term], self.alpha[has_term], len(problem)) + 0.0
        return alpha, bool(has_term.all())


def _keys(row: Ints, sign: Ints, threshold: Ints) -> Ints:
    """Pack the three values that identify a term into one integer."""
    return ((2 * threshold.astype(np.int64) + (sign > 0)) << _ROW_BITS) + row


class Machine(NamedTuple):
    """The solution of one hinge problem, such as the one for a pair of classes."""

    classes: tuple[int, ...]  # indices into the model's classes
    universum_cost: float
    multipliers: Multipliers
    certificate: Certificate  # holds the thresholds
    solver: str
    margin_rows: Ints | None = None  # the rows on a hard margin, whatever their multipliers

    @property
    def thresholds(self) -> Floats:
        return self.certificate.thresholds

    @property
    def middle(self) -> float:
        """The score that separates two classes.

        A universum gives SVORM two thresholds, and this lies midway between them.
        """
        return float(self.thresholds.sum()) / len(self.thresholds)
