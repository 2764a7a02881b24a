"""The dual's gradient, target - score, from float32 kernel values while those are good enough."""

from collections.abc import Sequence

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, distinct
from usvm_cli.kernels import RowCache
from usvm_cli.problem import HingeProblem
from usvm_cli.solvers.engines.working_set.active import ActiveSet, Selection, Shrunk

# The relative error of one rounding to float32.
_FLOAT32_ROUNDING = 6e-8

# About how many such roundings SMO itself accumulates.
_SMO_ROUNDINGS = 100

# Shorter copies of the kept rows repay their cost only below this fraction of active terms.
_NARROW_FRACTION = 0.18


class Gradient:
    """The gradient of every term, of which only the active terms' values are kept up to date."""

    def __init__(self, problem: HingeProblem, all_terms: Selection, cache: RowCache) -> None:
        """The values are right for multipliers of 0. For any others, call `catch_up`."""
        self._problem = problem
        self._all_terms = all_terms
        self._cache = cache
        self._active_cache = cache  # It may be narrowed to the active points.
        self._squared_sizes = problem.matrix.sizes[problem.row] ** 2
        self._block_terms = all_terms.terms[:0]
        self._gram = np.empty((0, 0))
        self.precision: Precision = problem.matrix.hints.precision
        self.values = problem.target.copy()
        # The last beta at which the gradient was exact, and that gradient.
        self._exact_beta: Floats | float = 0.0
        self._exact_values = problem.target
        self.refinements = 0

    def noise(self, beta: Floats) -> float:
        """Return the likely error of a value, which is 0 only in float64."""
        if self.precision is np.float64:
            return 0.0
        if self._problem.matrix.hints.has_fast_exact_matvec:  # Only the blocks are rounded.
            return 1e-300
        moved = float(np.linalg.norm((beta - self._exact_beta) * self._squared_sizes))
        return _FLOAT32_ROUNDING * (moved + _SMO_ROUNDINGS)

    def gram(self, terms: Ints) -> Floats:
        """Return the kernel matrix of a block, reusing the last one if the terms are the same."""
        if self._gram.dtype != self.precision or not np.array_equal(terms, self._block_terms):
            self._gram = np.empty((0, 0))  # Free the last one first.
            self._gram = self._active_cache.block(self._problem.row[terms], self.precision)
        self._block_terms = terms
        return self._gram

    def update(self, active: ActiveSet, terms: Ints, block_change: Floats) -> None:
        """Update the active terms' values after beta[terms] has grown by `block_change`."""
        self.values[active.terms] -= self._scores(block_change, active, self._active_cache, terms)

    def narrow_cache(self, active: ActiveSet) -> None:
        """Switch to shorter kernel rows, once few terms are active."""
        few_are_active = len(active.terms) < _NARROW_FRACTION * len(self.values)
        if few_are_active and self._active_cache is self._cache:
            self._active_cache = self._cache.narrowed(active.points)

    def catch_up(self, shrunk: Sequence[Shrunk], beta: Floats) -> None:
        """Bring the values of terms that were set aside up to date with `beta`."""
        self._active_cache = self._cache
        if self._renew_from_cache(beta):
            return
        for terms, support, beta_then in shrunk:
            change = beta.copy()
            change[support] -= beta_then
            self.values[terms] -= self._scores(change, Selection(self._problem, terms), self._cache)

    def refine(self, beta: Floats) -> None:
        """Make every value exact, so that float32 need only add what later changes do."""
        self.values = self._problem.target - self._problem.scores(np.abs(beta))
        self._exact_beta = beta.copy()
        self._exact_values = self.values.copy()
        self._active_cache = self._cache
        self.refinements += 1

    def move_to_float64(self, active: ActiveSet, beta: Floats) -> None:
        """Give up float32: recompute the active values now, and the others at the next catch-up."""
        self.precision = np.float64
        self.values = self._problem.target.copy()
        self.values[active.terms] -= self._scores(beta, active, self._cache)
        if active.shrunk:
            active.shrunk = (Shrunk(np.concatenate([shrunk.terms for shrunk in active.shrunk])),)

    def _renew_from_cache(self, beta: Floats) -> bool:
        """Recompute every value if the cache can keep the rows for that, and say whether it did.

        Starting from the last exact values sheds the errors that the updates have gathered.
        """
        if self.precision is not np.float32:
            return False
        change = beta - self._exact_beta
        if not self._cache.keep(distinct(self._problem.row[change != 0])):
            return False
        self.values = self._exact_values - self._scores(change, self._all_terms, self._cache)
        return True

    def _scores(
        self, beta: Floats, selection: Selection, cache: RowCache, terms: Ints | slice = slice(None)
    ) -> Floats:
        """Return what `beta`, which belongs to `terms`, adds to the scores of the selection."""
        support = np.flatnonzero(beta != 0)
        rows, row_index = np.unique(self._problem.row[terms][support], return_inverse=True)
        weights = np.bincount(row_index, beta[support], len(rows))
        return cache.matvec(rows, weights, selection.points, self.precision)[selection.point_index]
