"""A kernel matrix that is computed on the CPU in tiles: rectangles that fit the CPU's cache."""

from abc import abstractmethod

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels.matrix import KernelMatrix
from usvm_cli.kernels.sums import TILE_COLUMNS, TileUser, WeightedSums
from usvm_cli.kernels.tiles import value_nanoseconds
from usvm_cli.runtime import parallel_map, tasks

# If kernel values are cheap to compute, a float32 block over up to this many points is computed
# whole, since it stays in the CPU's cache.
_WHOLE_SQUARE_POINTS = 1400

# The stripes of a symmetric square gain TILE_COLUMNS in width for every so many points.
_POINTS_PER_WIDENING = 1500

# They are at most this many times TILE_COLUMNS wide.
_MOST_WIDENING = 4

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
        gives them, and `across` is at least `width` long, except for the last.
        Threads may take different rows, but not different columns of the same rows.
        """

    def block(self, rows: Ints, precision: Precision) -> Floats:
        block = np.empty((len(rows), len(rows)), precision)
        self.fill_block(rows, block)
        return block

    def fill_block(self, rows: Ints, block: Floats) -> None:
        """Write K[rows, rows] into `block`, in the block's own precision."""
        if self.hints.is_costly:
            whole_points = 2 * TILE_COLUMNS
        else:
            whole_points = _WHOLE_SQUARE_POINTS * 4 // block.itemsize
        if len(rows) <= whole_points:
            self.fill_whole(rows, block)
            return

        def fill_stripe(stripe: slice) -> None:
            self.fill_mirrored(rows, block, slice(stripe.start, len(rows)), stripe)

        parallel_map(fill_stripe, self._stripes(len(rows)))

    def fill_whole(self, rows: Ints, block: Floats) -> None:
        """As `fill_block`, with twice the arithmetic, but in a few long calls and no mirroring."""

        def store(down: slice, across: slice, tile: Floats) -> None:
            block[down, across] = tile

        self.each_tile(rows, rows, block.dtype.type, store, len(rows))

    def fill_mirrored(self, rows: Ints, block: Floats, below: slice, stripe: slice) -> None:
        """Write block[below, stripe] of K[rows, rows], and its mirror image across the diagonal.

        `below` starts where `stripe` does, or after its end.
        """

        def store(down: slice, across: slice, tile: Floats) -> None:
            block[below, stripe][down, across] = tile
            # The square on the diagonal has no mirror image.
            first = max(below.start + down.start, stripe.stop)
            beyond = tile[first - below.start - down.start :]
            if self.compiled:
                tile_loops().transpose_into(block[stripe][across], first, beyond)
            else:
                block[stripe][across, first : first + len(beyond)] = beyond.T

        width = min(stripe.stop - stripe.start, _MOST_WIDENING * TILE_COLUMNS)
        self.each_tile(rows[below], rows[stripe], block.dtype.type, store, width)

    def matvec(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        if not self.compiled:
            return self.exact_matvec(np.bincount(rows, weights, self.count), columns)
        return self._rectangle_matvec(columns, rows, weights, precision)

    def matmat(
        self, rows: Ints, weights: sparse.csr_array, columns: Ints, precision: Precision
    ) -> Floats:
        sums = WeightedSums(rows, weights, self.compiled)
        batches = tasks(len(columns), self._nanoseconds(rows, columns, precision), TILE_COLUMNS)
        scores = parallel_map(
            lambda span: sums.at(self.each_tile, columns[span], precision), batches or [slice(0)]
        )
        return np.concatenate(scores)

    def exact_matvec(self, weights: Floats, columns: Ints) -> Floats:
        """Return weights @ K[:, columns] from float64 values.

        The points that both have a weight and are among `columns` form a symmetric square, of
        which only half is computed. Two rectangles cover the rest.
        """
        wanted = np.zeros(self.count, dtype=bool)
        wanted[columns] = True
        weighted = weights != 0
        scores = np.zeros(self.count)

        both = np.flatnonzero(wanted & weighted)
        scores[both] = self._symmetric_matvec(both, weights[both])
        for targets, sources in (
            (both, np.flatnonzero(weighted & ~wanted)),
            (np.flatnonzero(wanted & ~weighted), np.flatnonzero(weighted)),
        ):
            scores[targets] += self._rectangle_matvec(
                targets, sources, weights[sources], np.float64
            )
        return scores[columns]

    def _rectangle_matvec(
        self, rows: Ints, columns: Ints, weights: Floats, precision: Precision
    ) -> Floats:
        """Return K[rows, columns] @ weights. If the rows are few, threads share the columns too."""

        def partial_sums(span: slice) -> Floats:
            sums, span_weights = np.zeros(len(rows)), weights[span]

            def add(down: slice, across: slice, tile: Floats) -> None:
                if precision is np.float64:
                    sums[down] += tile @ span_weights[across]
                else:
                    tile_loops().add_dots(tile, span_weights[across], sums[down])

            self.each_tile(rows, columns[span], precision, add, TILE_COLUMNS)
            return sums

        # Parts that are narrow for their rows would add nothing for the threads but their sums.
        nanoseconds = self._nanoseconds(rows, columns, precision)
        parts = tasks(len(columns), nanoseconds, shortest=max(len(rows) // 4, TILE_COLUMNS))
        return sum(parallel_map(partial_sums, parts), np.zeros(len(rows)))

    def _symmetric_matvec(self, rows: Ints, weights: Floats) -> Floats:
        """Return K[rows, rows] @ weights, computing only the lower half of the square."""

        def add_stripe(sums: Floats, stripe: slice) -> None:
            width = stripe.stop - stripe.start
            weights_below = weights[stripe.start :].copy()
            weights_below[:width] = 0  # The square on the diagonal counts only once.
            mirrored = {}

            def add(down: slice, _: slice, tile: Floats) -> None:
                sums[stripe.start :][down] += tile @ weights[stripe]
                mirrored[down.start] = weights_below[down] @ tile

            self.each_tile(rows[stripe.start :], rows[stripe], np.float64, add, width)
            sums[stripe] += sum(mirrored[start] for start in sorted(mirrored))

        def add_stripes(stripes: list[slice]) -> Floats:
            sums = np.zeros(len(rows))
            for stripe in stripes:
                add_stripe(sums, stripe)
            return sums

        stripes = self._stripes(len(rows))
        parts = [stripes[first::_PARTIAL_SUMS] for first in range(min(_PARTIAL_SUMS, len(stripes)))]
        return sum(parallel_map(add_stripes, parts), np.zeros(len(rows)))

    def _stripes(self, count: int) -> list[slice]:
        """Cut the columns of a symmetric square into stripes, which are wider for long products.

        A wide stripe repays gathering its rows, but wastes half of its square on the diagonal.
        """
        factor = (
            np.clip(count // _POINTS_PER_WIDENING, 1, _MOST_WIDENING) if self.hints.is_costly else 1
        )
        return spans(count, int(factor) * TILE_COLUMNS)

    def _nanoseconds(self, rows: Ints, columns: Ints, precision: Precision) -> float:
        return (
            len(rows) * len(columns) * value_nanoseconds(self.hints.products_per_value, precision)
        )
