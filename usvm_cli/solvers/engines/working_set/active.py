"""Shrinking: terms that do not want to move are set aside until the others have converged."""

from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.problem import HingeProblem
from usvm_cli.problem.certificate import violations

_FEWEST = 2048  # active terms; with fewer, a round's time goes elsewhere
_WORTH_SHRINKING = 0.25  # of the active terms


class Shrunk(NamedTuple):
    """Terms that were set aside, and the nonzero beta for which their gradients are right."""

    terms: Ints
    support: Ints = np.empty(0, dtype=np.int64)
    beta: Floats = np.empty(0)


class Selection:
    """Some terms, their distinct points, and each term's place among those."""

    def __init__(self, problem: HingeProblem, terms: Ints) -> None:
        rows, used = problem.row[terms], np.zeros(problem.matrix.count, dtype=bool)
        used[rows] = True
        self.terms, self.points = terms, np.flatnonzero(used)
        self.place = (np.cumsum(used) - 1)[rows]


class ActiveSet(Selection):
    def __init__(self, problem: HingeProblem, terms: Ints, shrunk: tuple[Shrunk, ...] = ()) -> None:
        super().__init__(problem, terms)
        self._problem, self.shrunk = problem, shrunk
        self.lower, self.upper = (bound[terms] for bound in problem.bounds)
        self.edges = np.searchsorted(terms, problem.edges)

    def violations(self, gradient: Floats, beta: Floats, slack: Floats) -> tuple[Floats, Floats]:
        return violations(
            gradient[self.terms], beta[self.terms], self.lower, self.upper, self.edges, slack
        )

    def shrink(self, violation: Floats, beta: Floats) -> "ActiveSet":
        """Without the terms that are pressed against a bound, if there are enough of them."""
        if len(self.terms) < _FEWEST:
            return self
        own = beta[self.terms]
        pressed = (violation < 0) & ((own == self.lower) | (own == self.upper))
        if not _WORTH_SHRINKING * len(pressed) < np.count_nonzero(pressed) < len(pressed):
            return self
        support = np.flatnonzero(beta != 0)
        shrunk = Shrunk(self.terms[pressed], support, beta[support])
        return ActiveSet(self._problem, self.terms[~pressed], (*self.shrunk, shrunk))
