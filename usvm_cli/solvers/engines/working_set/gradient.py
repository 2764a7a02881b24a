"""The dual's gradient, target - score, kept in float32 for as long as that is precise enough."""

from collections.abc import Sequence

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, distinct
from usvm_cli.kernels import RowCache
from usvm_cli.problem import HingeProblem
from usvm_cli.solvers.engines.working_set.active import ActiveSet, Selection, Shrunk

_FLOAT32_STEP, _SMO_STEPS = 6e-8, 100  # a rounding, and about how many SMO itself gathers
_MUCH_SHORTER = 0.18  # of a kept row; only a copy this short repays its pass over them all


class Gradient:
    def __init__(self, problem: HingeProblem, everything: Selection, cache: RowCache) -> None:
        """It is right for multipliers of 0, until `catch_up`."""
        self._problem, self._cache = problem, cache
        self._active_cache = cache
        self._all = everything
        self._sizes = problem.matrix.sizes[problem.row]
        self._block_terms, self._gram = self._all.terms[:0], np.empty((0, 0))
        self.precision: Precision = problem.matrix.hints.precision
        self.values = problem.target.copy()
        self._anchor: tuple[Floats | float, Floats] = (
            0.0,
            problem.target,
        )  # a beta, and its exact values
        self.refinements = 0

    def noise(self, beta: Floats) -> float:
        """The likely error of a value."""
        if self.precision is np.float64:
            return 0.0
        if self._problem.matrix.hints.has_fast_exact_matvec:  # only the blocks are rounded
            return 1e-300
        moved = float(np.linalg.norm((beta - self._anchor[0]) * self._sizes**2))
        return _FLOAT32_STEP * (moved + _SMO_STEPS)

    def gram(self, terms: Ints) -> Floats:
        if self._gram.dtype != self.precision or not np.array_equal(terms, self._block_terms):
            self._gram = np.empty((0, 0))  # frees the last one first
            self._gram = self._active_cache.block(self._problem.row[terms], self.precision)
        self._block_terms = terms
        return self._gram

    def update(self, active: ActiveSet, terms: Ints, moved: Floats, known: Floats | None) -> None:
        """For beta[terms] having `moved`. The active terms' new values may already be `known`."""
        if known is not None:
            self.values[active.terms] = known
            return
        change = np.zeros(len(self.values))
        change[terms] = moved
        self.values[active.terms] -= self._scores(change, active, self._active_cache)

    def follow(self, active: ActiveSet) -> None:
        """Keep shorter kernel rows, once few terms are active."""
        if self._active_cache is self._cache and len(active.terms) < _MUCH_SHORTER * len(
            self.values
        ):
            self._active_cache = self._cache.narrowed(active.points)

    def catch_up(self, shrunk: Sequence[Shrunk], beta: Floats) -> None:
        self._active_cache = self._cache
        for terms, support, beta_then in [] if self._renew(beta) else shrunk:
            change = beta.copy()
            change[support] -= beta_then
            self.values[terms] -= self._scores(change, Selection(self._problem, terms), self._cache)

    def refine(self, beta: Floats) -> None:
        """Make every value exact, so that float32 need only add what later changes do."""
        self.values = self._problem.target - self._problem.scores(np.abs(beta))
        self._anchor, self._active_cache = (beta.copy(), self.values.copy()), self._cache
        self.refinements += 1

    def move_to_float64(self, active: ActiveSet, beta: Floats) -> None:
        self.precision = np.float64
        self.values = self._problem.target.copy()
        self.values[active.terms] -= self._scores(beta, active, self._cache)
        if active.shrunk:
            active.shrunk = (Shrunk(np.concatenate([part.terms for part in active.shrunk])),)

    def _renew(self, beta: Floats) -> bool:
        """Where every row is kept, one pass renews every value and sheds the errors of the way."""
        change, values = beta - self._anchor[0], self._anchor[1]
        moved = distinct(self._problem.row[change != 0])
        renews = self.precision is np.float32 and self._cache.keep(moved)
        if renews:
            self.values = values - self._scores(change, self._all, self._cache)
        return renews

    def _scores(self, beta: Floats, selection: Selection, cache: RowCache) -> Floats:
        """What `beta` adds to the scores of the selected terms."""
        moved = np.flatnonzero(beta != 0)
        rows, inverse = np.unique(self._problem.row[moved], return_inverse=True)
        weights = np.bincount(inverse, beta[moved], len(rows))
        return cache.matvec(rows, weights, selection.points, self.precision)[selection.place]
