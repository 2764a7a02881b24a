"""Kernel values between points: the one routine behind training, certifying and predicting."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from usvm_cli import points as layout
from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.errors import InputError
from usvm_cli.kernels import Kernel
from usvm_cli.points import Points
from usvm_cli.runtime.forking import cached_property
from usvm_cli.runtime.parallel import share
from usvm_cli.runtime.scratch import scratch

_TILE_ROWS = 4096
_TILE_COLUMNS = 128
_ONE_TILE = 1400  # points
_PANEL = 64  # the widest that the sparse loop takes at once
_PANEL_FITS_CACHE = 100  # features; up to here the sparse loop beats BLAS even on dense points
_DENSE_ENTRIES = 2**24  # the largest dense copy of sparse points that is made to avoid Numba

TileUser = Callable[[slice, slice, Floats], None]
TileFiller = Callable[[Ints, Floats, Floats], None]


class Space:
    """Points under a kernel.

    They are moved near the origin where the kernel allows, since a large offset would cancel the
    digits that matter. `compiled` says that the job is large enough to wait for Numba.
    """

    def __init__(
        self, points: Points, kernel: Kernel, compiled: bool, origin: Floats | None = None
    ) -> None:
        self.kernel = kernel
        self.count, self.width = points.shape
        self.origin = _origin(points, kernel) if origin is None else origin
        self.points = layout.shifted(points, self.origin)
        self.compiled = compiled
        self._operands: dict[tuple[Precision, bool], Any] = {}

    def beside(self, points: Points, compiled: bool) -> Self:
        """Other points with the same columns, ready to be compared with these."""
        return type(self)(points, self.kernel, compiled, self.origin)

    @cached_property
    def squared_norms(self) -> Floats:
        return layout.squared_norms(self.points)

    @cached_property
    def sizes(self) -> Floats:
        """sizes[i] * sizes[j] bounds every magnitude met in computing kernel value (i, j)."""
        kernel = self.kernel
        with np.errstate(over="ignore"):
            if kernel.name == "rbf":
                return np.sqrt(1 + 2 * kernel.gamma * self.squared_norms)
            return (kernel.gamma * self.squared_norms + kernel.coef0) ** (kernel.degree / 2)

    @cached_property
    def _largest_size(self) -> float:
        return float(self.sizes.max(initial=0))

    @cached_property
    def row_lengths(self) -> Ints:
        if isinstance(self.points, np.ndarray):
            return np.full(self.count, self.width)
        return np.diff(self.points.indptr)

    @cached_property
    def is_costly(self) -> bool:
        """Whether fetching a kernel value from memory is much faster than computing it."""
        return bool(self.row_lengths.mean() > 40)

    @cached_property
    def suits_float32(self) -> bool:
        limit = {"linear": 0, "poly": 1e14, "rbf": 100}[self.kernel.name]
        in_range = 1e-20 < self.squared_norms.max(initial=0) < 1e20
        return in_range and 1e-8 < self._largest_size < limit

    @property
    def precision(self) -> Precision:
        """The least that will do for a first answer."""
        return np.float32 if self.suits_float32 else np.float64

    def check_range(self) -> None:
        """Refuse points whose kernel values float64 cannot hold."""
        if not self._largest_size < 1e75:
            lower = {"linear": "", "poly": ", or lower [[gamma]] or [[degree]]"}.get(
                self.kernel.name, ", or lower [[gamma]]"
            )
            raise InputError(
                f"the {self.kernel.name} kernel overflows on these rows; "
                f"train with [[scale=standard]]{lower}."
            )

    def rounding(
        self, rows: Ints, precision: Precision, mass: float, near_mass: Floats | None = None
    ) -> Floats:
        """The most that rounding can put the score of each of `rows` off, in the worst case.

        `mass` is the sum of |weight| * size over the points that make the score. RBF values err
        in proportion to themselves, so `near_mass`, K @ (|weight| * size), tightens the bound.
        """
        products = self.row_lengths[rows] * (mass if near_mass is None else near_mass)
        return (
            np.finfo(precision).epsneg
            * self.kernel.degree
            * self.sizes[rows]
            * (products + 12 * mass)
        )

    def normal(self, weights: Floats) -> Floats:
        """w for the linear kernel, from one weight a point."""
        used = np.flatnonzero(weights)
        if 4 * len(used) < self.count:
            return weights[used] @ self.points[used]
        return weights @ self.points

    def projections(self, w: Floats, rows: Ints) -> Floats:
        if 4 * len(rows) < self.count:
            return self.points[rows] @ w
        return (self.points @ w)[rows]

    def scores(self, weights: Floats, rows: Ints) -> Floats:
        """K[rows] @ weights in float64."""
        if self.kernel.name == "linear":
            return self.projections(self.normal(weights), rows)
        wanted = np.zeros(self.count, dtype=bool)
        wanted[rows] = True
        weighted, scores = weights != 0, np.zeros(self.count)

        def add(down: Ints, across: Ints) -> None:
            def use(these: slice, those: slice, tile: Floats) -> None:
                scores[down[these]] += tile @ weights[across[those]]

            self.each_tile(down, self, across, np.float64, use)

        both = np.flatnonzero(wanted & weighted)
        scores[both] = self._symmetric_scores(both, weights[both])
        add(both, np.flatnonzero(weighted & ~wanted))
        add(np.flatnonzero(wanted & ~weighted), np.flatnonzero(weighted))
        return scores[rows]

    def _symmetric_scores(self, points: Ints, weights: Floats) -> Floats:
        """K[points, points] @ weights, from the lower half of the matrix."""

        def stripes(starts: range) -> Floats:
            scores = np.zeros(len(points))
            for start in starts:
                across = slice(start, start + _TILE_COLUMNS)
                below, beside = weights[start:].copy(), scores[across]
                below[:_TILE_COLUMNS] = 0  # the square on the diagonal counts once

                def use(down: slice, _: slice, tile: Floats) -> None:
                    scores[start:][down] += tile @ weights[across]  # noqa: B023
                    beside[:] += below[down] @ tile  # noqa: B023

                self.each_tile(points[start:], self, points[across], np.float64, use)
            return scores

        starts = range(0, len(points), _TILE_COLUMNS)
        parts = [starts[first::16] for first in range(min(16, len(starts)))]
        return sum(share(stripes, parts), np.zeros(len(points)))

    def gram(self, points: Ints, precision: Precision, out: Floats | None = None) -> Floats:
        """K[points, points], of which the upper half is copied from the lower."""
        if self.kernel.name == "linear" and 4 * len(points) < self.count:
            # Linear scores need no tiles, so the other points need never be laid out for them.
            few = type(self)(self.points[points], self.kernel, self.compiled, np.zeros(self.width))
            return few.gram(np.arange(len(points)), precision, out)
        gram = np.empty((len(points), len(points)), precision) if out is None else out

        if self._needs_loops(self) and not self.is_costly and len(points) <= _ONE_TILE:
            # Twice the arithmetic, but in a few long calls, which other threads do not hold up.
            self.each_tile(
                points,
                self,
                points,
                precision,
                lambda _, __, tile: np.copyto(gram, tile),
                len(points),
            )
            return gram

        def stripe(across: slice) -> None:
            def keep(down: slice, _: slice, tile: Floats) -> None:
                down = slice(across.start + down.start, across.start + down.stop)
                if self.compiled:
                    tile_loops().transpose_into(gram[across], down.start, tile)
                else:
                    gram[across, down] = tile.T
                gram[down, across] = tile

            self.each_tile(points[across.start :], self, points[across], precision, keep)

        share(stripe, spans(len(points), _TILE_COLUMNS))
        return gram

    def each_tile(
        self,
        rows: Ints,
        other: Self,
        columns: Ints,
        precision: Precision,
        use: TileUser,
        width: int = _TILE_COLUMNS,
    ) -> None:
        """Hand `use`, in tiles, the kernel values of these `rows` and the `columns` of `other`.

        Threads take different rows. It is fastest with the longer list as the rows.
        """
        if not len(rows) or not len(columns):
            return
        loops = self._needs_loops(other) or other._needs_loops(self)
        products = self._sparse_products if loops else self._dense_products
        stripes = [
            (across, products(other, columns[across], precision))
            for across in spans(len(columns), width if loops else 4 * width)
        ]
        cancels = self.kernel.name == "rbf" and self._largest_size * other._largest_size > 1e7

        def work(down: slice) -> None:
            for across, fill in stripes:
                shape = (down.stop - down.start, across.stop - across.start)
                flat = scratch("tile", shape[0] * shape[1] + _PANEL, precision)
                tile = flat[:-_PANEL].reshape(shape)
                fill(rows[down], tile, flat)
                if cancels:
                    self._measure_near_pairs(tile, rows[down], other, columns[across])
                self.kernel.finish(flat[:-_PANEL], loops or other.compiled)
                use(down, across, tile)

        # An even number of equal pieces keeps two threads, or more, busy to the end.
        pieces = 2 * -(-len(rows) // (2 * _TILE_ROWS if loops else _TILE_ROWS // 4))
        alone = loops and len(columns) <= width and len(rows) <= _TILE_ROWS
        share(work, spans(len(rows), len(rows) if alone else max(-(-len(rows) // pieces), 256)))

    def _needs_loops(self, other: Self) -> bool:
        if isinstance(self.points, np.ndarray):
            return self.compiled and self.width <= _PANEL_FITS_CACHE
        return self.compiled or other.compiled or self.count * self.width > _DENSE_ENTRIES

    @property
    def _scale(self) -> float:
        return self.kernel.gamma * (2 if self.kernel.name == "rbf" else 1)

    def _operand(self, precision: Precision, loops: bool) -> Any:
        """The points as a product takes them, with each one's share of what the kernel adds."""
        if (precision, loops) not in self._operands:
            if self.kernel.name == "rbf":
                numbers = (-self.kernel.gamma * self.squared_norms).astype(precision)
            else:
                numbers = np.full(self.count, self.kernel.coef0 / 2, precision)
            if loops:
                starts, features, values = self.sparse_arrays
                values = values.astype(precision, copy=False)
                operand: tuple[Any, ...] = (starts, features, values, numbers)
            else:
                operand = (layout.as_dense(self.points).astype(precision, copy=False), numbers)
            self._operands[precision, loops] = operand
        return self._operands[precision, loops]

    @cached_property
    def sparse_arrays(self) -> tuple[Ints, Ints, Floats]:
        """Row starts, columns and values, in the only types that the loops are compiled for."""
        rows = layout.as_sparse(self.points)
        columns = np.require(rows.indices, np.int32, ["C", "W"]).view(np.uint32)
        return rows.indptr.astype(np.uint64), columns, np.require(rows.data, np.float64, ["C", "W"])

    @cached_property
    def _panel_lines(self) -> int:
        return min(self.width, _PANEL * int(self.row_lengths.max(initial=0)))

    def _dense_products(self, other: Self, columns: Ints, precision: Precision) -> TileFiller:
        left, left_numbers = self._operand(precision, loops=False)
        points, numbers = other._operand(precision, loops=False)
        right, right_numbers = points[columns], numbers[columns]
        right *= precision(self._scale)

        def fill(rows: Ints, tile: Floats, _: Floats) -> None:
            np.matmul(left[rows], right.T, out=tile)
            tile += left_numbers[rows, None]
            tile += right_numbers

        return fill

    def _sparse_products(self, other: Self, columns: Ints, precision: Precision) -> TileFiller:
        left, right = self._operand(precision, loops=True), other._operand(precision, loops=True)
        scale, lines = precision(self._scale), other._panel_lines + tile_loops().RESERVED_LINES

        def fill(rows: Ints, _: Floats, flat: Floats) -> None:
            line_of = scratch("lines", self.width, np.uint32)
            panel = scratch("panel", lines * _PANEL, precision)
            tile_loops().sparse_products(left, rows, right, columns, scale, line_of, panel, flat)

        return fill

    def _measure_near_pairs(self, tile: Floats, rows: Ints, other: Self, columns: Ints) -> None:
        """Far from the origin, |x|^2 + |z|^2 - 2<x, z> keeps no digits: subtract the points."""
        doubt = np.outer(self.sizes[rows], other.rounding(columns, np.float64, 1))
        down, across = np.nonzero(tile > -50 - doubt)
        for part in spans(len(down), max(1, 2**18 // int(self.row_lengths.max() + 1))):
            i, j = down[part], across[part]
            left, right = self.points[rows[i]], other.points[columns[j]]
            differences = layout.as_sparse(left) - layout.as_sparse(right)
            tile[i, j] = -self.kernel.gamma * layout.squared_norms(differences)


def _origin(points: Points, kernel: Kernel) -> Floats:
    """The mean, in the columns where it dwarfs the spread; 0 in the others."""
    if not kernel.ignores_shifts or not points.shape[0]:
        return np.zeros(points.shape[1])
    sample = points[:: max(1, points.shape[0] // 1000)]
    with np.errstate(over="ignore", invalid="ignore"):  # check_range refuses such points
        means = layout.column_means(sample)
        return np.where(layout.is_offset(means, layout.column_variances(sample, means)), means, 0.0)
