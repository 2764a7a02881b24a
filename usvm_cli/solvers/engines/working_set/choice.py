"""Choosing each block: the newest free terms, and the worst violators."""

from itertools import pairwise

import numpy as np

from usvm_cli.arrays import Floats, Ints, distinct
from usvm_cli.kernels import RowCache
from usvm_cli.solvers.engines.working_set.active import ActiveSet

_FIRST_SIZES = 256, 1024  # an eighth of the terms, within these
_LARGEST = 2048  # half as many again still fit the 4,096 that SMO can index
_WHOLE = 1400  # terms; with cheap kernel values, one block of them all beats rounds of choosing
_CROWDED, _CROWDED_IF_STIFF = 0.75, 0.33  # the share of free terms at which the block doubles
# The very worst violators are much alike, and one step cures many. Chance mixes in others, at the
# price of some kernel rows that turn out not to be needed.
_CHANCE, _CHANCE_IF_COSTLY = 0.3, 0.03

# Where so few of a block stay free, f is smooth, and violators from all over move it best.
_FEW_FREE = 0.08


class Chooser:
    def __init__(self, term_count: int, cache: RowCache) -> None:
        self.size, self._term_count = int(np.clip(term_count // 8, *_FIRST_SIZES)), term_count
        if cache.hints.prefers_small_blocks:
            self.size = _FIRST_SIZES[0]
        self._whole_up_to = _WHOLE if cache.has_cheap_blocks else 0
        self._chance = _CHANCE_IF_COSTLY if cache.hints.is_costly else _CHANCE
        self._free = np.empty(0, dtype=np.int64)  # of the last block, in the order that they joined
        self._is_smooth = False
        self._random = np.random.default_rng(0)

    def choose(self, active: ActiveSet, rise: Floats, fall: Floats) -> Ints:
        """Violators are taken on each side of each threshold."""
        if len(active.terms) <= max(1.5 * self.size, self._whole_up_to):
            return active.terms
        self._free = self._free[-(self.size // 2) :]
        quota = max((self.size - len(self._free)) // (2 * (len(active.edges) - 1)), 1)
        chosen = [self._free]
        for violation in (rise, fall):
            for first, stop in pairwise(active.edges.tolist()):
                violators = first + np.flatnonzero(violation[first:stop] > 0)
                if len(violators) > quota:
                    draws = self._random.random(len(violators))
                    luck = (draws**2) ** 2 if self._is_smooth else 1 - self._chance * draws
                    keys = violation[violators] * luck
                    keys[violation[violators].argmax()] = np.inf
                    violators = violators[np.argpartition(keys, -quota)[-quota:]]
                chosen.append(active.terms[violators])
        return distinct(np.concatenate(chosen))

    def learn(self, free_terms: Ints, was_stiff: bool) -> None:
        """From how the last block ended."""
        self._is_smooth = len(free_terms) < _FEW_FREE * self.size
        free = np.zeros(self._term_count, dtype=bool)
        free[free_terms] = True
        older = self._free[free[self._free]]
        free[older] = False
        self._free = np.concatenate([older, np.flatnonzero(free)])
        if len(self._free) > self.size * (_CROWDED_IF_STIFF if was_stiff else _CROWDED):
            self.size = min(2 * self.size, _LARGEST)
