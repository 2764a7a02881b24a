"""The one routine that computes a kernel's values, in tiles that fit the CPU cache."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from usvm_cli import compiled
from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.data import points as layout
from usvm_cli.kernels.embedding import WIDE_FEATURES, Embedding
from usvm_cli.kernels.sums import TILE_COLUMNS, TileUser
from usvm_cli.runtime import parallel_map, scratch, tasks

# NumPy's time for one multiplication in a matrix product.
NANOSECONDS_PER_PRODUCT = 0.022

# NumPy's time for one feature of an L1 distance, three times over. Without BLAS it has only one
# thread, and every value is computed in float64.
_NANOSECONDS_PER_DIFFERENCE = 4

# NumPy's time for one kernel value, apart from its products.
_NANOSECONDS_PER_VALUE = 2

# With Numba, finishing and using a kernel value takes as long as so many products.
_PRODUCTS_PER_FINISH = 25

# Beyond this much work in NumPy, loading Numba repays itself.
_LOADING_NANOSECONDS = 1.5e9

# The most rows in a tile of the usual width.
_TILE_ROWS = 4096

# A tile with fewer than half of so many entries is made wider.
_TILE_ENTRIES = 2**18

# The rows and the columns of a tile of wide dense points.
_WIDE_TILE_SIDE = 512

# The fewest rows in a tile that repay BLAS's laying out of its columns.
_MIN_BLAS_TILE_ROWS = 192

# The same number for Numba's loops, which take longer over it.
_MIN_LOOP_TILE_ROWS = 1024

# About the fewest entries in a tile, however few its columns.
_MIN_TILE_ENTRIES = 2**14

# The most columns that the sparse loop takes at once.
_PANEL_COLUMNS = 64

# The most entries in a float64 copy of narrow points, which spares two passes over each tile.
_SMALL_COPY_ENTRIES = 2**20

# The most entries in a dense copy of sparse points that is made to avoid loading Numba.
_DENSE_COPY_ENTRIES = 2**24

# The product of two sizes at which |x|^2 + |z|^2 - 2<x, z> keeps too few digits.
_CANCELLING_SIZE = 1e7

# Below this exponent, a radial kernel's value is too small to matter.
_NEGLIGIBLE_EXPONENT = -50

# Given some rows, a tile and the padded buffer that the tile views, it writes the rows' sums.
_Filler = Callable[[Ints, Floats, Floats], None]


def repays_compiling(values: float, features: int, norm_power: int = 2) -> bool:
    """Say whether that many kernel values are quicker with Numba, counting the time to load it."""
    per_feature = NANOSECONDS_PER_PRODUCT if norm_power == 2 else _NANOSECONDS_PER_DIFFERENCE
    nanoseconds = values * (_NANOSECONDS_PER_VALUE + per_feature * features)
    return compiled.is_loaded() or nanoseconds > _LOADING_NANOSECONDS


def value_nanoseconds(products: float, precision: Precision) -> float:
    """Estimate the time of one kernel value of so many products, once Numba is loaded."""
    nanoseconds = NANOSECONDS_PER_PRODUCT * (products + _PRODUCTS_PER_FINISH)
    return nanoseconds / 2 if precision is np.float32 else nanoseconds


def each_tile(
    left: Embedding,
    right: Embedding,
    rows: Ints,
    columns: Ints,
    precision: Precision,
    use: TileUser,
    width: int,
) -> None:
    """Hand `use` the values between `rows` of `left` and `columns` of `right`, tile by tile.

    Threads take different rows. It is fastest with the longer list as the rows.
    """
    if not len(rows) or not len(columns):
        return
    is_sparse = _needs_sparse_loops(left, right) or _needs_sparse_loops(right, left)
    has_products = left.kernel.norm_power == 2
    is_wide = not is_sparse and has_products and left.width > WIDE_FEATURES
    make_filler = (
        _sparse_filler if is_sparse else _dense_filler if has_products else _distance_filler
    )
    nanoseconds = len(rows) * len(columns) * value_nanoseconds(left.mean_length, precision)
    shortest = _MIN_BLAS_TILE_ROWS if has_products and not is_sparse else _MIN_LOOP_TILE_ROWS
    most_rows = (
        _WIDE_TILE_SIDE if is_wide else _TILE_ROWS * TILE_COLUMNS // max(width, TILE_COLUMNS)
    )
    row_spans = tasks(
        len(rows), nanoseconds, shortest, max(most_rows, _MIN_TILE_ENTRIES // len(columns))
    )
    # A short tile is made wider, since each tile costs a few turns at the GIL.
    height = row_spans[0].stop
    width *= max(_TILE_ENTRIES // (height * width), 1)
    if is_wide:
        width = max(width, _WIDE_TILE_SIDE)
    stripes = [
        (across, make_filler(left, right, columns[across], precision))
        for across in spans(len(columns), width)
    ]
    cancels = (has_products or is_sparse) and cancels_digits(left, right)

    def compute_tiles(down: slice) -> None:
        tile_rows = rows[down]
        buffer = scratch("tile", height * stripes[0][0].stop + _PANEL_COLUMNS, precision)
        for across, fill in stripes:
            values = buffer[: len(tile_rows) * (across.stop - across.start)]
            tile = values.reshape(len(tile_rows), -1)
            fill(tile_rows, tile, buffer)
            if cancels:
                _recompute_near_pairs(tile, left, tile_rows, right, columns[across])
            left.kernel.finish(values, is_sparse or right.compiled)
            use(down, across, tile)

    parallel_map(compute_tiles, row_spans)


def cancels_digits(left: Embedding, right: Embedding) -> bool:
    """Say whether a distance that is computed from the points' norms may keep too few digits."""
    return left.kernel.is_radial and left.largest_size * right.largest_size > _CANCELLING_SIZE


def _needs_sparse_loops(embedding: Embedding, other: Embedding) -> bool:
    """Say whether these points go through Numba's sparse loop instead of a dense copy."""
    if isinstance(embedding.points, np.ndarray):
        return False
    is_large = embedding.count * embedding.width > _DENSE_COPY_ENTRIES
    return embedding.compiled or other.compiled or is_large


def _dense_filler(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    """Return a filler that multiplies rows of `_dense_operand` with BLAS."""
    points = left.operand(_dense_operand, precision)
    selected = _as_slice(columns)
    is_bare = points.shape[1] == left.width
    if is_bare:
        others = layout.as_dense(right.points[selected]) * left.kernel.scale
    elif right is left:
        others = points[columns]
    else:
        others = _augmented(right, selected, np.empty((len(columns), right.width + 2), precision))
    if not is_bare:
        others[:, -2:] = others[:, :-3:-1]

    def fill(rows: Ints, tile: Floats, _: Floats) -> None:
        np.matmul(points[_as_slice(rows)], others.T, out=tile)
        if is_bare:
            tile += left.addends[rows, None]
            tile += right.addends[selected]

    return fill


def _distance_filler(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    """Return a filler of -scale * |x - z|_1 for dense points, which BLAS cannot compute."""
    points, others = (each.operand(_scaled_operand, precision) for each in (left, right))

    def fill(rows: Ints, tile: Floats, buffer: Floats) -> None:
        if left.compiled or right.compiled:
            panel = scratch("panel", left.width * _PANEL_COLUMNS, precision)
            tile_loops().negative_distances(points, rows, others, columns, panel, buffer)
            return
        tile[:] = 0
        for of_rows, of_columns in zip(points[rows].T, others[columns].T, strict=True):
            tile -= np.abs(of_rows[:, None] - of_columns)

    return fill


def _scaled_operand(embedding: Embedding, precision: Precision) -> Floats:
    """Return the dense points times the kernel's scale."""
    scaled = np.empty((embedding.count, embedding.width), precision)
    return np.multiply(layout.as_dense(embedding.points), embedding.kernel.scale, out=scaled)


def _dense_operand(embedding: Embedding, precision: Precision) -> Floats:
    """Return the `_augmented` points, or the bare ones where a float64 copy would be large."""
    entries = embedding.count * embedding.width
    is_small = embedding.width <= WIDE_FEATURES and entries <= _SMALL_COPY_ENTRIES
    if precision is np.float64 and not is_small:
        return layout.as_dense(embedding.points)
    operand = np.empty((embedding.count, embedding.width + 2), precision)
    parallel_map(lambda rows: _augmented(embedding, rows, operand[rows]), layout.row_spans(operand))
    return operand


def _augmented(embedding: Embedding, rows: Ints | slice, out: Floats) -> Floats:
    """Write the rows [sqrt(scale) * x, addend, 1] into `out`, and return it.

    The product of one such row and another with its last two entries swapped is the whole sum.
    """
    factor = math.sqrt(embedding.kernel.scale)
    np.multiply(layout.as_dense(embedding.points[rows]), factor, out=out[:, :-2])
    out[:, -2] = embedding.addends[rows]
    out[:, -1] = 1
    return out


def _as_slice(rows: Ints) -> Ints | slice:
    """Return consecutive rows as a slice, which spares a copy, and any others unchanged."""
    first, last = int(rows[0]), int(rows[-1])
    is_run = last - first == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    return slice(first, last + 1) if is_run else rows


def _sparse_filler(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    """Return a filler that runs Numba's sparse loop, one dense panel of columns at a time."""
    points = left.operand(_sparse_operand, precision)
    others = right.operand(_sparse_operand, precision)
    loops = tile_loops()
    scale, is_l1 = precision(left.kernel.scale), left.kernel.norm_power == 1
    panel_rows = min(right.width, _PANEL_COLUMNS * right.longest_row) + loops.RESERVED_ROWS

    def fill(rows: Ints, _: Floats, buffer: Floats) -> None:
        panel_row_of = scratch("lines", left.width, np.uint32)
        panel = scratch("panel", panel_rows * _PANEL_COLUMNS, precision)
        loops.sparse_sums(points, rows, others, columns, scale, is_l1, panel_row_of, panel, buffer)

    return fill


def _sparse_operand(embedding: Embedding, precision: Precision) -> Any:
    """Return the row starts, columns, values and addends, the last two in that precision."""
    starts, columns, values = embedding.sparse_arrays
    return starts, columns, np.asarray(values, precision), np.asarray(embedding.addends, precision)


def _recompute_near_pairs(
    tile: Floats, left: Embedding, rows: Ints, right: Embedding, columns: Ints
) -> None:
    """Compute from x - z each radial exponent that might matter, since its digits cancelled."""
    error_bounds = np.outer(left.sizes[rows], right.rounding(columns))
    down, across = np.nonzero(tile > _NEGLIGIBLE_EXPONENT - error_bounds)
    for pairs in spans(len(down), max(1, layout.ENTRIES_AT_ONCE // (left.longest_row + 1))):
        i, j = down[pairs], across[pairs]
        left_points = layout.as_sparse(left.points[rows[i]])
        right_points = layout.as_sparse(right.points[columns[j]])
        tile[i, j] = left.kernel.addends(
            layout.power_sums(left_points - right_points, left.kernel.norm_power)
        )
