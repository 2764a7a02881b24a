"""Kernel rows kept for reuse."""

from __future__ import annotations

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.runtime.parallel import core_count, share
from usvm_cli.space import Space

SMALL = 8192  # points; a larger matrix of cheap entries needs more fits to repay it
_MANY_FITS = 8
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
        points: Ints | None = None,
        parent: KernelCache | None = None,
    ) -> None:
        """`budget` is in bytes, and `fits` is about how many problems will use most points."""
        self.space, self._budget, self._fits, self._parent = space, budget, fits, parent
        self._points = np.arange(space.count) if points is None else points
        count = len(self._points)
        capacity = min(count, int(budget // (4 * count))) if self._worthwhile() else 0
        self._table = np.empty((capacity, count), np.float32)  # pages are taken as they are used
        self._used = 0
        self._row_of, self._column_of = np.full((2, space.count), -1)
        self._column_of[self._points] = np.arange(count)

    def _worthwhile(self) -> bool:
        space = self.space
        whole = 4 * len(self._points) ** 2 <= self._budget
        reused = whole and self._fits >= _MANY_FITS * (1 if space.count <= SMALL else 3)
        return space.compiled and space.suits_float32 and (space.is_costly or reused)

    def narrowed(self, points: Ints) -> KernelCache:
        """The cache to use while only `points` matter. It copies what it can from this one."""
        if not len(self._table) or len(points) > _NARROW * len(self._points):
            return self
        spare = self._budget - 4 * self._used * len(self._points)
        return KernelCache(self.space, spare / core_count(), self._fits, points, self)

    def settle(self) -> bool:
        """Fill the cache now if its fits would anyway; say whether it will change no more."""
        count = len(self._points)
        if self._used == 0 and len(self._table) == count and self._fits >= _MANY_FITS:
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

            self.space.each_tile(self._points, self.space, computed, np.float32, store)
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
        share(
            lambda part: tile_loops().gather(self._table, slots[part], places, targets[part], out),
            spans(len(rows), 256),
        )

    def block(self, points: Ints, precision: Precision) -> Floats:
        """K[points, points]"""
        if precision is np.float32 and self._parent is not None:
            self.keep(np.unique(points[self._parent._has(points)]))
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
        if space.kernel.name == "linear" or not space.compiled:
            return space.scores(np.bincount(rows, weights, space.count), columns)
        scores = np.zeros(len(columns))
        if precision is np.float32 and len(self._table):
            self.keep(rows)
            kept, sums = self._has(rows), np.zeros(len(self._points))
            slots, kept_weights = self._row_of[rows[kept]], weights[kept]
            share(
                lambda part: tile_loops().add_rows(
                    self._table, slots, kept_weights, part.start, sums[part]
                ),
                spans(len(sums), max(2048, len(sums) // 4 + 1)),
            )
            scores, rows, weights = sums[self._column_of[columns]], rows[~kept], weights[~kept]

        def add(down: slice, across: slice, tile: Floats) -> None:
            tile_loops().add_dots(tile, weights[across], scores[down])

        space.each_tile(columns, space, rows, precision, add)
        return scores
