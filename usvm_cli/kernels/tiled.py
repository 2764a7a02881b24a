"""A kernel matrix that is computed on the CPU in tiles: rectangles that fit the CPU's cache."""

from abc import abstractmethod

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels.matrix import KernelMatrix
from usvm_cli.kernels.sums import TILE_COLUMNS, TileUser, WeightedSums
from usvm_cli.runtime import parallel_map

# If kernel values are cheap to compute, a float32 block over up to this many points is computed as
# one tile, since it stays in the CPU's cache.
_ONE_TILE_POINTS = 1400

# A symmetric product is added up in this many parts, whatever the number of threads, so that
# its rounding does not depend on the machine.
_PARTIAL_SUMS = 16


class TiledMatrix(KernelMatrix):
    """Builds blocks and products from `each_tile`, computing only half of a symmetric square.

    A `RowCache` can keep its rows, if its hints allow float32.
    """

    @abstractmethod
    def each_tile(
        self, rows: Ints, columns: Ints, precision: Precision, use: TileUser, width: int
    ) -> None:
        """Call use(down, across, K[rows[down], columns[across]]) for tiles that cover the whole.

        A tile is a C-ordered array of that precision. The slices have explicit ends, as `spans`
        gives them, and `across` is `width` long or a multiple of that, except for the last.
        Threads may take different rows, but not different columns of the same rows.
        """

    def block(self, rows: Ints, precision: Precision) -> Floats:
        block = np.empty((len(rows), len(rows)), precision)
        self.fill_block(rows, block)
        return block

    def fill_block(self, rows: Ints, block: Floats) -> None:
        """Write K[rows, rows] into `block`, in the block's own precision."""
        precision = block.dtype.type

        def store(down: slice, across: slice, tile: Floats) -> None:
            block[down, across] = tile

        if self.hints.is_costly:
            one_tile_points = 2 * TILE_COLUMNS
        else:
            one_tile_points = _ONE_TILE_POINTS * 4 // block.itemsize
        if len(rows) <= one_tile_points:
            # This is twice the arithmetic, but in a few long calls that no other thread holds up.
            self.each_tile(rows, rows, precision, store, len(rows))
            return

        def fill_stripe(across: slice) -> None:
            def store_mirrored(down: slice, _: slice, tile: Floats) -> None:
                down = slice(across.start + down.start, across.start + down.stop)
                if self.compiled:
                    tile_loops().transpose_into(block[across], down.start, tile)
                else:
                    block[across, down] = tile.T
                block[down, across] = tile

            below = rows[across.start :]
            self.each_tile(below, rows[across], precision, store_mirrored, TILE_COLUMNS)

        parallel_map(fill_stripe, spans(len(rows), TILE_COLUMNS))

    def matvec(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        if not self.compiled:
            return self.exact_matvec(np.bincount(rows, weights, self.count), columns)
        scores = np.zeros(len(columns))
        self.add_matvec(rows, weights, columns, precision, scores)
        return scores

    def add_matvec(
        self, rows: Ints, weights: Floats, columns: Ints, precision: Precision, scores: Floats
    ) -> None:
        """Add weights @ K[rows, columns] to `scores`, with Numba's loops."""

        def add(down: slice, across: slice, tile: Floats) -> None:
            tile_loops().add_dots(tile, weights[across], scores[down])

        self.each_tile(columns, rows, precision, add, TILE_COLUMNS)

    def matmat(
        self, rows: Ints, weights: sparse.csr_array, columns: Ints, precision: Precision
    ) -> Floats:
        return WeightedSums(rows, weights, self.compiled).at(self.each_tile, columns, precision)

    def exact_matvec(self, weights: Floats, columns: Ints) -> Floats:
        """Return weights @ K[:, columns] from float64 values.

        The points that both have a weight and are among `columns` form a symmetric square, of
        which only half is computed. Two rectangles cover the rest.
        """
        wanted = np.zeros(self.count, dtype=bool)
        wanted[columns] = True
        weighted = weights != 0
        scores = np.zeros(self.count)

        def add_rectangle(targets: Ints, sources: Ints) -> None:
            def add(down: slice, across: slice, tile: Floats) -> None:
                scores[targets[down]] += tile @ weights[sources[across]]

            self.each_tile(targets, sources, np.float64, add, TILE_COLUMNS)

        both = np.flatnonzero(wanted & weighted)
        scores[both] = self._symmetric_matvec(both, weights[both])
        add_rectangle(both, np.flatnonzero(weighted & ~wanted))
        add_rectangle(np.flatnonzero(wanted & ~weighted), np.flatnonzero(weighted))
        return scores[columns]

    def _symmetric_matvec(self, rows: Ints, weights: Floats) -> Floats:
        """Return K[rows, rows] @ weights, computing only the lower half of the square."""

        def add_stripe(sums: Floats, start: int) -> None:
            stripe = slice(start, start + TILE_COLUMNS)
            weights_below = weights[start:].copy()
            weights_below[:TILE_COLUMNS] = 0  # The square on the diagonal counts only once.

            def add(down: slice, _: slice, tile: Floats) -> None:
                sums[start:][down] += tile @ weights[stripe]
                sums[stripe] += weights_below[down] @ tile

            self.each_tile(rows[start:], rows[stripe], np.float64, add, TILE_COLUMNS)

        def add_stripes(starts: range) -> Floats:
            sums = np.zeros(len(rows))
            for start in starts:
                add_stripe(sums, start)
            return sums

        starts = range(0, len(rows), TILE_COLUMNS)
        parts = [starts[first::_PARTIAL_SUMS] for first in range(min(_PARTIAL_SUMS, len(starts)))]
        return sum(parallel_map(add_stripes, parts), np.zeros(len(rows)))
