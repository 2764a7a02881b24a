"""Kernel rows kept for reuse."""

from functools import partial
from typing import Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, distinct, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels.space import Space
from usvm_cli.runtime import parallel_map

SMALL = 8192  # points; a larger matrix of cheap entries needs more fits to repay it
MANY_FITS = 8  # from here, a whole matrix of cheap entries repays itself

# At most so many fits run side by side and share the spare budget. The number cannot follow the
# machine's cores, since the size of a cache changes the rounding of the fit that uses it.
MOST_SIDE_BY_SIDE = 16

_ROWS_A_TASK, _LEAST_SUMS = 256, 2048  # enough work to hand to another thread
_ANY_SHARE = 1e-3  # of the budget; every thread may take so little
_NARROW = 0.3  # the share of a row's length below which a shorter copy repays itself


class KernelCache:
    """Float32 rows of one space's kernel matrix, shared by every problem over that space.

    Rows are kept until the budget is spent and are never evicted: once an engine has set its
    settled points aside, the rest is cheap to compute again.
    """

    def __init__(
        self,
        space: Space,
        budget: float,
        fits: int = 1,
        part: tuple[Ints, Self] | None = None,
        problems: int = 1,
    ) -> None:
        """`budget` is in bytes. About `fits` problems will use most points, or most of a `part`.

        Up to `problems` of them may run side by side, each with a cache of its own from `apart`.
        """
        self._sharers = min(problems, MOST_SIDE_BY_SIDE)
        self.space, self._budget, self._fits = space, budget, fits
        self._points: Ints = part[0] if part else np.arange(space.count)
        self._parent: KernelCache | None = part[1] if part else None
        count = len(self._points)
        capacity = min(count, int(budget // (4 * count))) if self._worthwhile() else 0
        self._table = np.empty((capacity, count), np.float32)  # pages are taken as they are used
        self._used = 0
        self._row_of, self._column_of = np.full((2, space.count), -1)
        self._column_of[self._points] = np.arange(count)

    def _worthwhile(self) -> bool:
        space = self.space
        whole = 4 * len(self._points) ** 2 <= self._budget
        reused = whole and self._fits >= MANY_FITS * (1 if space.count <= SMALL else 3)
        computed = space.compiled and not space.has_quick_scores
        return computed and space.suits_float32 and (space.is_costly or reused)

    def narrowed(self, points: Ints) -> Self:
        """The cache to use while only `points` matter. It copies what it can from this one."""
        if not len(self._table) or len(points) > _NARROW * len(self._points):
            return self
        return self.apart(points)

    def apart(self, points: Ints) -> Self:
        """One over `points`, whose use does not change this one."""
        spare = self._budget - 4 * self._used * len(self._points)
        share = spare if 4 * len(points) ** 2 < _ANY_SHARE * spare else spare / self._sharers
        return type(self)(self.space, share, self._fits, (points, self))

    def freeze(self) -> bool:
        """Fill the cache now if its fits would anyway; say whether it will change no more."""
        count = len(self._points)
        if self._used == 0 and len(self._table) == count and self._fits >= MANY_FITS:
            self.space.gram(self._points, np.float32, out=self._table)
            self._row_of, self._used = self._column_of, count
        return self._used == len(self._table)

    @property
    def is_cheap(self) -> bool:
        """Whether any block comes at about a nanosecond an entry."""
        complete = any(
            cache and cache._used == len(cache._points) for cache in (self, self._parent)
        )
        return complete or not self.space.is_costly

    def is_untouched_by(self, point_count: int) -> bool:
        """Whether a problem over that many points works on a narrowed cache from the start."""
        return point_count <= _NARROW * len(self._points)

    def keep(self, rows: Ints) -> bool:
        """Keep as many of the distinct `rows` as there is room for; say whether all are kept."""
        new = rows[self._row_of[rows] < 0]
        fitting = new[: len(self._table) - self._used]
        if len(fitting):
            inherited = fitting[:0] if self._parent is None else fitting[self._parent._has(fitting)]
            if self._parent is not None:
                self._parent._gather(inherited, self._points, self._admit(inherited), self._table)
            computed, table = fitting[~self._has(fitting)], self._table[self._used :]

            def store(down: slice, across: slice, tile: Floats) -> None:
                tile_loops().transpose_into(table[across], down.start, tile)

            self.space.each_tile(self._points, computed, np.float32, store)
            self._admit(computed)
        return len(fitting) == len(new)

    def _has(self, rows: Ints) -> np.ndarray:
        return self._row_of[rows] >= 0

    def _admit(self, rows: Ints) -> Ints:
        self._row_of[rows] = slots = self._used + np.arange(len(rows))
        self._used += len(rows)
        return slots

    def _gather(self, rows: Ints, columns: Ints, targets: Ints, out: Floats) -> None:
        slots, places = self._row_of[rows], self._column_of[columns]
        parallel_map(
            lambda part: tile_loops().gather(self._table, slots[part], places, targets[part], out),
            spans(len(rows), _ROWS_A_TASK),
        )

    def block(self, points: Ints, precision: Precision) -> Floats:
        """K[points, points]"""
        if precision is np.float32 and self._parent is not None:
            self.keep(distinct(points[self._parent._has(points)]))
        kept = self._has(points)
        if precision is np.float64 or not kept.any():
            return self.space.gram(points, precision)
        block = np.empty((len(points), len(points)), precision)
        known, new = np.flatnonzero(kept), np.flatnonzero(~kept)
        self._gather(points[known], points, known, block)
        if len(new):
            tile_loops().complete_block(block, known, new, self.space.gram(points[new], precision))
        return block

    def scores(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        """weights @ K[rows, columns], for distinct `rows`."""
        space = self.space
        if space.has_quick_scores or not space.compiled:
            return space.scores(np.bincount(rows, weights, space.count), columns)
        scores = np.zeros(len(columns))
        if precision is np.float32 and len(self._table):
            self.keep(rows)
            kept, sums = self._has(rows), np.zeros(len(self._points))
            slots, kept_weights = self._row_of[rows[kept]], weights[kept]
            add_rows = partial(tile_loops().add_rows, self._table, slots, kept_weights)
            parts = spans(len(sums), max(_LEAST_SUMS, len(sums) // 4 + 1))
            parallel_map(lambda part: add_rows(part.start, sums[part]), parts)
            scores, rows, weights = sums[self._column_of[columns]], rows[~kept], weights[~kept]

        def add(down: slice, across: slice, tile: Floats) -> None:
            tile_loops().add_dots(tile, weights[across], scores[down])

        space.each_tile(columns, rows, precision, add)
        return scores
