"""A kernel matrix that keeps the rows of another for reuse."""

from typing import Self

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask, Precision, distinct, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels.matrix import Hints, KernelMatrix
from usvm_cli.kernels.sums import TILE_COLUMNS
from usvm_cli.kernels.tiled import TiledMatrix
from usvm_cli.runtime import parallel_map

# From this many fits on, keeping a whole small matrix of cheap values repays itself.
MANY_FITS = 8

# The most points in a small matrix. A larger one needs three times as many fits.
SMALL_MATRIX_POINTS = 8192

# At most so many fits run in parallel and share the spare budget. The number cannot follow the
# machine's cores, since the size of a cache changes the rounding of the fit that uses it.
MAX_PARALLEL_FITS = 16

# Gathering this many rows is enough work to hand to another thread.
_ROWS_PER_TASK = 256

# The fewest columns of a sum of rows that are worth handing to another thread.
_MIN_COLUMNS_PER_TASK = 2048

# Every parallel fit may take this fraction of the spare budget without dividing it.
_NEGLIGIBLE_FRACTION = 1e-3

# A shorter copy of the rows repays itself when at most this fraction of the points matter.
_NARROW_FRACTION = 0.3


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
        problems: int = 1,
    ) -> None:
        """`budget` is in bytes, and about `fits` problems will use most of the points.

        A `subset` limits the cache to some points, and names a parent cache to copy rows from.
        Up to `problems` may run in parallel, each with a cache of its own from `private`.
        """
        super().__init__(matrix.points, matrix.kernel, matrix.compiled)
        self.matrix = matrix
        self._budget = budget
        self._fits = fits
        self._parallel_fits = min(problems, MAX_PARALLEL_FITS)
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
        if hints.has_fast_exact_matvec or hints.precision is not np.float32:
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
            tile_loops().complete_block(block, kept, missing, computed)
        return block

    def matvec(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        if precision is np.float64 or not len(self._table):
            return self.matrix.matvec(rows, weights, columns, precision)
        self.keep(rows)
        is_kept = self._has(rows)
        slots, kept_weights = self._slot_of[rows[is_kept]], weights[is_kept]
        sums = np.zeros(len(self._columns))

        def add_rows(span: slice) -> None:
            tile_loops().add_rows(self._table, slots, kept_weights, span.start, sums[span])

        parallel_map(add_rows, spans(len(sums), max(_MIN_COLUMNS_PER_TASK, len(sums) // 4 + 1)))
        scores = sums[self._column_of[columns]]
        self._tiled.add_matvec(rows[~is_kept], weights[~is_kept], columns, precision, scores)
        return scores

    def narrowed(self, points: Ints) -> Self:
        """Return the cache to use while only `points` matter: this one, or one of shorter rows."""
        if not len(self._table) or len(points) > _NARROW_FRACTION * len(self._columns):
            return self
        return self.private(points)

    def private(self, points: Ints) -> Self:
        """Return a cache over `points` that copies rows from this one and never changes it."""
        budget = self._budget - 4 * self._used * len(self._columns)
        if 4 * len(points) ** 2 >= _NEGLIGIBLE_FRACTION * budget:
            budget /= self._parallel_fits
        return type(self)(self.matrix, budget, self._fits, (points, self))

    def freeze(self) -> bool:
        """Fill the cache now if its fits would anyway, and say whether it will change no more."""
        count = len(self._columns)
        if self._used == 0 and len(self._table) == count and self._fits >= MANY_FITS:
            self._tiled.fill_block(self._columns, self._table)
            self._slot_of = self._column_of
            self._used = count
        return self._used == len(self._table)

    @property
    def has_cheap_blocks(self) -> bool:
        """Whether any block comes at about a nanosecond an entry."""
        if self._is_complete or (self._parent is not None and self._parent._is_complete):
            return True
        return not self.hints.is_costly

    @property
    def _is_complete(self) -> bool:
        return self._used == len(self._columns)

    def is_untouched_by(self, point_count: int) -> bool:
        """Say whether a problem over that many points works on a narrowed cache from the start."""
        return point_count <= _NARROW_FRACTION * len(self._columns)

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
        slots, table_columns = self._slot_of[rows], self._column_of[columns]

        def copy(span: slice) -> None:
            tile_loops().gather(self._table, slots[span], table_columns, targets[span], out)

        parallel_map(copy, spans(len(rows), _ROWS_PER_TASK))
