"""Shrinking, as in LIBSVM: setting terms aside until the others have converged.

A term is one hinge loss of a `HingeProblem`, and beta is its signed multiplier. It is set aside
when beta is at a bound and cannot improve the dual by leaving it.
"""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.problem import HingeProblem
from usvm_cli.problem.certificate import violations

# Fewer active terms than this are not shrunk, since a round's time then goes elsewhere.
_MIN_SHRINKING_TERMS = 2048

# Shrinking must set aside more than this fraction of the active terms to be worthwhile.
_MIN_SHRUNK_FRACTION = 0.25


class Shrunk(NamedTuple):
    """Terms that were set aside, and the multipliers at which their gradients were last right."""

    terms: Ints
    support: Ints = np.empty(0, dtype=np.int64)  # the terms whose beta was not 0 then
    beta: Floats = np.empty(0)  # the beta of those terms


class Selection:
    """Some terms, their distinct points, and the index of each term's point among those."""

    def __init__(self, problem: HingeProblem, terms: Ints) -> None:
        rows = problem.row[terms]
        is_used = np.zeros(problem.matrix.count, dtype=bool)
        is_used[rows] = True
        self.terms = terms
        self.points = np.flatnonzero(is_used)
        self.point_index = (np.cumsum(is_used) - 1)[rows]


class ActiveSet(Selection):
    """The terms that are still being solved for, and a record of those that were set aside."""

    def __init__(self, problem: HingeProblem, terms: Ints, shrunk: tuple[Shrunk, ...] = ()) -> None:
        super().__init__(problem, terms)
        self._problem = problem
        self.shrunk = shrunk
        self.lower, self.upper = (bound[terms] for bound in problem.bounds)
        # Where each threshold's terms start among the active ones, and then where the last end.
        self.edges = np.searchsorted(terms, problem.edges)

    def violations(self, gradient: Floats, beta: Floats, slack: Floats) -> tuple[Floats, Floats]:
        """Return how much each active term would gain by rising, and by falling."""
        return violations(
            gradient[self.terms], beta[self.terms], self.lower, self.upper, self.edges, slack
        )

    def shrink(self, violation: Floats, beta: Floats) -> ActiveSet:
        """Return the set without the terms that press against a bound, if there are enough.

        `violation` has the greater of each active term's two `violations`, and `beta` has an entry
        for every term of the problem. If every term would go, the set is returned unchanged.
        """
        if len(self.terms) < _MIN_SHRINKING_TERMS:
            return self
        active_beta = beta[self.terms]
        pressed = (violation < 0) & ((active_beta == self.lower) | (active_beta == self.upper))
        if not _MIN_SHRUNK_FRACTION * len(pressed) < np.count_nonzero(pressed) < len(pressed):
            return self
        support = np.flatnonzero(beta != 0)
        shrunk = Shrunk(self.terms[pressed], support, beta[support])
        return ActiveSet(self._problem, self.terms[~pressed], (*self.shrunk, shrunk))
