"""A kernel matrix that keeps the rows of another for reuse."""

from typing import Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, Precision, distinct
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels import stored
from usvm_cli.kernels.matrix import Hints, KernelMatrix
from usvm_cli.kernels.sums import TILE_COLUMNS
from usvm_cli.kernels.tiled import TiledMatrix

# From this many fits on, keeping a whole small matrix of cheap values repays itself.
MANY_FITS = 8

# The most points in a small matrix. A larger one needs three times as many fits.
SMALL_MATRIX_POINTS = 8192

# A shorter copy of the rows repays itself when at most this fraction of the points matter.
_NARROW_FRACTION = 0.3

# The same fraction where no later fit would use the long rows. It takes in a pair of three classes.
_PAIR_FRACTION = 0.75


class RowCache(KernelMatrix):
    """Float32 rows of a kernel matrix, shared by every problem over that matrix.

    Rows are kept until the budget is spent and are never evicted: once an engine has set its
    settled points aside, the rest is cheap to compute again. If the matrix is not tiled, or
    keeping its rows would not pay, the cache has no room and passes every call on.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        budget: float,
        fits: int = 1,
        subset: tuple[Ints, Self] | None = None,
    ) -> None:
        """`budget` is in bytes, and about `fits` problems will use most of the points.

        A `subset` limits the cache to some points, and names a parent cache to copy rows from.
        """
        super().__init__(matrix.points, matrix.kernel, matrix.compiled)
        self.matrix = matrix
        self._budget = budget
        self._fits = fits
        self._columns: Ints = subset[0] if subset else np.arange(matrix.count)
        self._parent: RowCache | None = subset[1] if subset else None
        count = len(self._columns)
        capacity = min(count, int(budget // (4 * count))) if self._is_worthwhile() else 0
        self._table = np.empty((capacity, count), np.float32)  # Pages are taken as they are used.
        self._used = 0
        # Each point's row and column in the table, or -1 if it has none.
        self._slot_of, self._column_of = np.full((2, matrix.count), -1)
        self._column_of[self._columns] = np.arange(count)

    def _is_worthwhile(self) -> bool:
        hints = self.hints
        if not isinstance(self.matrix, TiledMatrix) or not self.compiled:
            return False
        if hints.has_fast_exact_matvec or hints.is_on_a_device or hints.precision is not np.float32:
            return False
        holds_all = 4 * len(self._columns) ** 2 <= self._budget
        fits_needed = MANY_FITS if self.count <= SMALL_MATRIX_POINTS else 3 * MANY_FITS
        return hints.is_costly or (holds_all and self._fits >= fits_needed)

    @property
    def _tiled(self) -> TiledMatrix:
        """The wrapped matrix, which is tiled whenever the table has any room."""
        assert isinstance(self.matrix, TiledMatrix)
        return self.matrix

    @property
    def hints(self) -> Hints:
        return self.matrix.hints

    @property
    def sizes(self) -> Floats:
        return self.matrix.sizes

    def radius(self, rows: Ints | slice = slice(None)) -> float:
        return self.matrix.radius(rows)

    def exact_matvec(self, weights: Floats, columns: Ints) -> Floats:
        return self.matrix.exact_matvec(weights, columns)

    def block(self, rows: Ints, precision: Precision) -> Floats:
        if precision is np.float32 and self._parent is not None:
            self.keep(distinct(rows[self._parent._has(rows)]))
        is_kept = self._has(rows)
        if precision is np.float64 or not is_kept.any():
            return self.matrix.block(rows, precision)
        block = np.empty((len(rows), len(rows)), precision)
        kept, missing = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)
        self._gather(rows[kept], rows, kept, block)
        if len(missing):
            computed = self.matrix.block(rows[missing], precision)
            stored.complete_block(block, kept, missing, computed)
        return block

    def matvec(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        if precision is np.float64 or not len(self._table):
            return self.matrix.matvec(rows, weights, columns, precision)
        self.keep(rows)
        is_kept = self._has(rows)
        sums = stored.sum_of_rows(self._table, self._slot_of[rows[is_kept]], weights[is_kept])
        scores = sums[self._column_of[columns]]
        if not is_kept.all():
            scores += self.matrix.matvec(rows[~is_kept], weights[~is_kept], columns, precision)
        return scores

    def narrowed(self, points: Ints) -> Self:
        """Return the cache to use while only `points` matter: this one, or one of shorter rows."""
        return self.private(points) if len(self._table) and self.narrows_for(len(points)) else self

    def narrows_for(self, point_count: int) -> bool:
        """Say whether a problem over so many points keeps its rows in a cache of its own.

        The answer never changes, since fits are run at the same time on the strength of it.
        """
        fraction = _PAIR_FRACTION if self._fits == 1 else _NARROW_FRACTION
        return point_count <= fraction * len(self._columns)

    def private(self, points: Ints) -> Self:
        """Return a cache over `points` that copies rows from this one and never changes it."""
        return type(self)(self.matrix, self.spare_bytes, self._fits, (points, self))

    @property
    def spare_bytes(self) -> float:
        """The part of the budget that the kept rows leave."""
        return self._budget - 4 * self._used * len(self._columns)

    def private_bytes(self, point_count: int) -> float:
        """Return the most memory that a problem over so many points takes for rows of its own."""
        if not len(self._table):
            return 0.0
        count = point_count if self.narrows_for(point_count) else _NARROW_FRACTION * self.count
        return min(4 * count**2, self.spare_bytes)

    def settle(self) -> bool:
        """Fill the cache now if its fits would anyway, and say whether it will change no more.

        Fits that run at the same time may then share it.
        """
        count = len(self._columns)
        if self._used == 0 and len(self._table) == count and self._fits >= MANY_FITS:
            self._tiled.fill_block(self._columns, self._table)
            self._slot_of = self._column_of
            self._used = count
        return self._used == len(self._table)

    def settle_for_folds(self) -> bool:
        """As `settle`, but a cache that a fit has used takes no more rows for a few folds.

        Their support vectors are mostly that fit's, so they gain more from running together.
        """
        if self._used > 0 and self._fits < MANY_FITS:
            self._table = self._table[: self._used]
        return self.settle()

    @property
    def has_cheap_blocks(self) -> bool:
        """Whether any block comes at about a nanosecond an entry."""
        if self.is_complete or (self._parent is not None and self._parent.is_complete):
            return True
        return not self.hints.is_costly

    @property
    def is_complete(self) -> bool:
        """Whether it has the row of every one of its points."""
        return self._used == len(self._columns)

    def keep(self, rows: Ints) -> bool:
        """Keep as many of the distinct `rows` as there is room for, and say whether all are."""
        missing = rows[self._slot_of[rows] < 0]
        fitting = missing[: len(self._table) - self._used]
        if len(fitting):
            if self._parent is not None:
                inherited = fitting[self._parent._has(fitting)]
                self._parent._gather(inherited, self._columns, self._admit(inherited), self._table)
            self._compute(fitting[~self._has(fitting)])
        return len(fitting) == len(missing)

    def _compute(self, rows: Ints) -> None:
        """Compute `rows` into the next free slots."""
        free_slots = self._table[self._used :]

        def store(down: slice, across: slice, tile: Floats) -> None:
            tile_loops().transpose_into(free_slots[across], down.start, tile)

        self._tiled.each_tile(self._columns, rows, np.float32, store, TILE_COLUMNS)
        self._admit(rows)

    def _has(self, rows: Ints) -> Mask:
        return self._slot_of[rows] >= 0

    def _admit(self, rows: Ints) -> Ints:
        """Give `rows` the next free slots, and return those."""
        slots = self._used + np.arange(len(rows))
        self._slot_of[rows] = slots
        self._used += len(rows)
        return slots

    def _gather(self, rows: Ints, columns: Ints, targets: Ints, out: Floats) -> None:
        """Copy K[rows, columns], whose rows are all kept, into out[targets]."""
        stored.gather(self._table, self._slot_of[rows], self._column_of[columns], targets, out)
