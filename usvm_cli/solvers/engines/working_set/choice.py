"""Choosing each block: the newest free terms, and the worst violators."""

from itertools import pairwise

import numpy as np

from usvm_cli.arrays import Floats, Ints, distinct
from usvm_cli.kernels import RowCache
from usvm_cli.solvers.engines.working_set.active import ActiveSet

# The first block holds an eighth of the terms, but at least this many.
_MIN_FIRST_SIZE = 256

# The most terms in the first block.
_MAX_FIRST_SIZE = 1024

# With more terms than this, choosing a block takes longer than solving it, so it starts larger.
_MANY_TERMS = 100_000

# The largest block size. Half as many again still fit the 4,096 terms that SMO can index.
_MAX_SIZE = 2048

# With cheap kernel values, one block of up to this many terms beats rounds of choosing.
_MAX_SINGLE_BLOCK = 1400

# The block doubles when more than this fraction of it stays free.
_CROWDED_FRACTION = 0.75

# The same fraction after a block that SMO alone could not solve.
_CROWDED_FRACTION_IF_STIFF = 0.33

# Violations are lowered at random by up to this fraction. The very worst violators are much alike,
# and one step cures many, so it pays to mix in others.
_JITTER = 0.3

# The same fraction for costly kernel values, since some of those others' rows are never needed.
_JITTER_IF_COSTLY = 0.03

# Where less than this fraction of a block stays free, the decision function is smooth, and
# violators from all over move it best.
_SMOOTH_FREE_FRACTION = 0.08


class Chooser:
    """Chooses the terms of each block, and adapts the block size to how the last one ended."""

    def __init__(self, term_count: int, cache: RowCache) -> None:
        self._term_count = term_count
        if cache.hints.prefers_small_blocks:
            self.size = _MIN_FIRST_SIZE
        else:
            most = _MAX_SIZE if term_count > _MANY_TERMS else _MAX_FIRST_SIZE
            self.size = int(np.clip(term_count // 8, _MIN_FIRST_SIZE, most))
        self._single_block_limit = _MAX_SINGLE_BLOCK if cache.has_cheap_blocks else 0
        self._jitter = _JITTER_IF_COSTLY if cache.hints.is_costly else _JITTER
        self._free = np.empty(0, dtype=np.int64)  # the last block's free terms, oldest first
        self._is_smooth = False
        self._random = np.random.default_rng(0)

    def choose(self, active: ActiveSet, rise: Floats, fall: Floats) -> Ints:
        """Return the next block's terms, with violators in both directions at each threshold."""
        if len(active.terms) <= max(1.5 * self.size, self._single_block_limit):
            return active.terms
        self._free = self._free[-(self.size // 2) :]
        quota = max((self.size - len(self._free)) // (2 * (len(active.edges) - 1)), 1)
        chosen = [self._free]
        for violation in (rise, fall):
            for first, stop in pairwise(active.edges.tolist()):
                violators = first + np.flatnonzero(violation[first:stop] > 0)
                if len(violators) > quota:
                    violators = violators[self._pick(violation[violators], quota)]
                chosen.append(active.terms[violators])
        return distinct(np.concatenate(chosen))

    def _pick(self, violations: Floats, count: int) -> Ints:
        """Return the indices of `count` large violations, always including the very largest."""
        draws = self._random.random(len(violations))
        factors = (draws**2) ** 2 if self._is_smooth else 1 - self._jitter * draws
        keys = violations * factors
        keys[violations.argmax()] = np.inf
        return np.argpartition(keys, -count)[-count:]

    def learn(self, free_terms: Ints, was_stiff: bool) -> None:
        """Note which terms the last block left free, and grow the blocks if they are many."""
        self._is_smooth = len(free_terms) < _SMOOTH_FREE_FRACTION * self.size
        is_free = np.zeros(self._term_count, dtype=bool)
        is_free[free_terms] = True
        still_free = self._free[is_free[self._free]]
        is_free[still_free] = False
        self._free = np.concatenate([still_free, np.flatnonzero(is_free)])
        crowded_fraction = _CROWDED_FRACTION_IF_STIFF if was_stiff else _CROWDED_FRACTION
        if len(self._free) > self.size * crowded_fraction:
            self.size = min(2 * self.size, _MAX_SIZE)
