"""The one routine that computes a kernel's values, in tiles that fit the CPU cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

from usvm_cli import compiled
from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.data import points as layout
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.kernels.sums import TileUser
from usvm_cli.runtime import parallel_map, scratch

# NumPy's time for one multiplication in a matrix product.
NANOSECONDS_PER_PRODUCT = 0.022

# NumPy's time for one feature of an L1 distance, three times over. Without BLAS it has only one
# thread, and every value is computed in float64.
_NANOSECONDS_PER_DIFFERENCE = 4

# NumPy's time for one kernel value, apart from its products.
_NANOSECONDS_PER_VALUE = 2

# Beyond this much work in NumPy, loading Numba repays itself.
_LOADING_NANOSECONDS = 1.5e9

# The most rows in a tile.
_TILE_ROWS = 4096

# The most rows in a tile of wide dense points, which has four times the usual columns.
_WIDE_TILE_ROWS = 512

# The fewest rows that repay handing a tile to another thread.
_MIN_TILE_ROWS = 256

# About the fewest entries in a tile, however few its columns.
_MIN_TILE_ENTRIES = 2**14

# The most columns that the sparse loop takes at once.
_PANEL_COLUMNS = 64

# Up to this many features, a copy of dense points costs less than two passes over each tile.
_NARROW_FEATURES = 128

# The most entries in such a copy, if it is in float64.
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
    is_wide = not is_sparse and has_products and left.width > _NARROW_FEATURES
    make_filler = (
        _sparse_filler if is_sparse else _dense_filler if has_products else _distance_filler
    )
    stripes = [
        (across, make_filler(left, right, columns[across], precision))
        for across in spans(len(columns), 4 * width if is_wide else width)
    ]
    may_cancel = left.kernel.is_radial and (has_products or is_sparse)
    cancels = may_cancel and left.largest_size * right.largest_size > _CANCELLING_SIZE

    def compute_tiles(down: slice) -> None:
        for across, fill in stripes:
            shape = (down.stop - down.start, across.stop - across.start)
            buffer = scratch("tile", shape[0] * shape[1] + _PANEL_COLUMNS, precision)
            tile = buffer[:-_PANEL_COLUMNS].reshape(shape)
            fill(rows[down], tile, buffer)
            if cancels:
                _recompute_near_pairs(tile, left, rows[down], right, columns[across])
            left.kernel.finish(buffer[:-_PANEL_COLUMNS], is_sparse or right.compiled)
            use(down, across, tile)

    height = _tile_height(len(rows), len(columns), width, is_wide)
    parallel_map(compute_tiles, spans(len(rows), height))


def _tile_height(row_count: int, column_count: int, width: int, is_wide: bool) -> int:
    """Return the number of rows in each tile."""
    if not is_wide and column_count <= width and row_count <= _TILE_ROWS:
        height = row_count
    else:
        # An even number of equal pieces keeps two threads, or more, busy to the end.
        most_rows = _WIDE_TILE_ROWS if is_wide else _TILE_ROWS
        pieces = 2 * -(-row_count // (2 * most_rows))
        height = max(-(-row_count // pieces), _MIN_TILE_ROWS)
    return max(height, _MIN_TILE_ENTRIES // 2 ** column_count.bit_length())


def _needs_sparse_loops(embedding: Embedding, other: Embedding) -> bool:
    """Say whether these points go through Numba's sparse loop instead of a dense copy."""
    if isinstance(embedding.points, np.ndarray):
        return False
    is_large = embedding.count * embedding.width > _DENSE_COPY_ENTRIES
    return embedding.compiled or other.compiled or is_large


def _dense_filler(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    """Return a filler that multiplies [x, addend, 1] by [scale * z, 1, addend] with BLAS."""
    points = _dense_operand(left, precision)
    selected = _as_slice(columns)
    others = np.ones((len(columns), right.width + 2), precision)
    np.multiply(layout.as_dense(right.points[selected]), left.kernel.scale, out=others[:, :-2])
    others[:, -1] = right.addends[selected]

    def fill(rows: Ints, tile: Floats, _: Floats) -> None:
        np.matmul(points[_as_slice(rows)], others.T[: points.shape[1]], out=tile)
        if points.shape[1] == left.width:  # The operand lacks the two extra columns.
            tile += left.addends[rows, None]
            tile += others[:, -1]

    return fill


def _distance_filler(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    """Return a filler of -scale * |x - z|_1 for dense points, which BLAS cannot compute."""
    points, others = (_scaled_operand(each, precision) for each in (left, right))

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
    if (precision, False) not in embedding.operands:
        scaled = np.empty((embedding.count, embedding.width), precision)
        np.multiply(layout.as_dense(embedding.points), embedding.kernel.scale, out=scaled)
        embedding.operands[precision, False] = scaled
    return embedding.operands[precision, False]


def _dense_operand(embedding: Embedding, precision: Precision) -> Floats:
    """Return the rows [x, addend, 1], or only x where a float64 copy would take much memory."""
    operand = embedding.operands.get((precision, False))
    if operand is None:
        points = layout.as_dense(embedding.points)
        is_small = embedding.width <= _NARROW_FEATURES and points.size <= _SMALL_COPY_ENTRIES
        if precision is np.float32 or is_small:
            operand = np.empty((embedding.count, embedding.width + 2), precision)
            operand[:, :-2] = points
            operand[:, -2] = embedding.addends
            operand[:, -1] = 1
        else:
            operand = points
        embedding.operands[precision, False] = operand
    return operand


def _as_slice(rows: Ints) -> Ints | slice:
    """Return consecutive rows as a slice, which spares a copy, and any others unchanged."""
    first, last = int(rows[0]), int(rows[-1])
    is_run = last - first == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    return slice(first, last + 1) if is_run else rows


def _sparse_filler(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    """Return a filler that runs Numba's sparse loop, one dense panel of columns at a time."""
    points = _sparse_operand(left, precision)
    others = _sparse_operand(right, precision)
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
    if (precision, True) not in embedding.operands:
        starts, columns, values = embedding.sparse_arrays
        values = np.asarray(values, precision)
        addends = np.asarray(embedding.addends, precision)
        embedding.operands[precision, True] = (starts, columns, values, addends)
    return embedding.operands[precision, True]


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
