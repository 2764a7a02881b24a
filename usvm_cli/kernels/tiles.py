"""Kernel values in tiles that fit the CPU's cache: the one routine that computes them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.data import points as layout
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.runtime import parallel_map, scratch

COLUMNS = 128  # of a tile; for wide dense points, four times as many
_ROWS, _WIDE_ROWS, _LEAST_ROWS = 4096, 512, 256  # the last repays handing a piece to a thread
_LEAST_ENTRIES = 2**14  # of a tile, however few its columns
_PANEL = 64  # the widest that the sparse loop takes at once
_NARROW = 128  # features; a copy of such dense points costs less than two passes over each tile
_SMALL_COPY = 2**20  # entries
_DENSE_ENTRIES = 2**24  # the largest dense copy of sparse points that is made to avoid Numba
_CANCELLING = 1e7  # a product of sizes at which |x|^2 + |z|^2 - 2<x, z> keeps too few digits
_NEGLIGIBLE = -50  # an exponent below which the value does not matter

TileUser = Callable[[slice, slice, Floats], None]
_Filler = Callable[[Ints, Floats, Floats], None]


def each_tile(
    left: Embedding,
    rows: Ints,
    right: Embedding,
    columns: Ints,
    precision: Precision,
    use: TileUser,
    width: int = COLUMNS,
) -> None:
    """Hand `use` the values between `rows` of `left` and `columns` of `right`, tile by tile.

    Threads take different rows. It is fastest with the longer list as the rows.
    """
    if not len(rows) or not len(columns):
        return
    loops = _needs_loops(left, right) or _needs_loops(right, left)
    wide = not loops and left.width > _NARROW
    products = _sparse_products if loops else _dense_products
    stripes = [
        (across, products(left, right, columns[across], precision))
        for across in spans(len(columns), 4 * width if wide else width)
    ]
    cancels = left.kernel.is_radial and left.largest_size * right.largest_size > _CANCELLING

    def work(down: slice) -> None:
        for across, fill in stripes:
            shape = (down.stop - down.start, across.stop - across.start)
            flat = scratch("tile", shape[0] * shape[1] + _PANEL, precision)
            tile = flat[:-_PANEL].reshape(shape)
            fill(rows[down], tile, flat)
            if cancels:
                _subtract_near_pairs(tile, left, rows[down], right, columns[across])
            left.kernel.finish(flat[:-_PANEL], loops or right.compiled)
            use(down, across, tile)

    # An even number of equal pieces keeps two threads, or more, busy to the end.
    pieces = 2 * -(-len(rows) // (2 * (_WIDE_ROWS if wide else _ROWS)))
    alone = not wide and len(columns) <= width and len(rows) <= _ROWS
    height = len(rows) if alone else max(-(-len(rows) // pieces), _LEAST_ROWS)
    height = max(height, _LEAST_ENTRIES // 2 ** len(columns).bit_length())
    parallel_map(work, spans(len(rows), height))


def _needs_loops(space: Embedding, other: Embedding) -> bool:
    if isinstance(space.points, np.ndarray):
        return False
    return space.compiled or other.compiled or space.count * space.width > _DENSE_ENTRIES


def _dense_products(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    """One product of [x, addend, 1] and [scale * z, 1, addend] gives the whole exponent."""
    points, own = _dense_operand(left, precision), _as_slice(columns)
    others = np.ones((len(columns), right.width + 2), precision)
    np.multiply(layout.as_dense(right.points[own]), left.kernel.scale, out=others[:, :-2])
    others[:, -1] = right.addends[own]

    def fill(rows: Ints, tile: Floats, _: Floats) -> None:
        np.matmul(points[_as_slice(rows)], others.T[: points.shape[1]], out=tile)
        if points.shape[1] == left.width:
            tile += left.addends[rows, None]
            tile += others[:, -1]

    return fill


def _dense_operand(space: Embedding, precision: Precision) -> Floats:
    """Wide or many points in float64 are used as they are, since a copy doubles the memory."""
    if (operand := space.operands.get((precision, False))) is None:
        operand = points = layout.as_dense(space.points)
        if precision is np.float32 or (space.width <= _NARROW and points.size <= _SMALL_COPY):
            operand = np.empty((space.count, space.width + 2), precision)
            operand[:, :-2], operand[:, -2], operand[:, -1] = points, space.addends, 1
        space.operands[precision, False] = operand
    return operand


def _as_slice(rows: Ints) -> Ints | slice:
    """Where it can be one, which spares a copy."""
    first, last = int(rows[0]), int(rows[-1])
    is_run = last - first == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    return slice(first, last + 1) if is_run else rows


def _sparse_products(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    points, others = (_sparse_operand(space, precision) for space in (left, right))
    loops, scale = tile_loops(), precision(left.kernel.scale)
    lines = min(right.width, _PANEL * right.longest_row) + loops.RESERVED_LINES

    def fill(rows: Ints, _: Floats, flat: Floats) -> None:
        line_of = scratch("lines", left.width, np.uint32)
        panel = scratch("panel", lines * _PANEL, precision)
        loops.sparse_products(points, rows, others, columns, scale, line_of, panel, flat)

    return fill


def _sparse_operand(space: Embedding, precision: Precision) -> Any:
    if (precision, True) not in space.operands:
        *structure, values = space.sparse_arrays
        rounded = (np.asarray(part, precision) for part in (values, space.addends))
        space.operands[precision, True] = (*structure, *rounded)
    return space.operands[precision, True]


def _subtract_near_pairs(
    tile: Floats, left: Embedding, rows: Ints, right: Embedding, columns: Ints
) -> None:
    doubt = np.outer(left.sizes[rows], right.rounding(columns))
    down, across = np.nonzero(tile > _NEGLIGIBLE - doubt)
    for part in spans(len(down), max(1, layout.ENTRIES_AT_ONCE // (left.longest_row + 1))):
        i, j = down[part], across[part]
        differences = layout.as_sparse(left.points[rows[i]]) - layout.as_sparse(
            right.points[columns[j]]
        )
        tile[i, j] = left.kernel.addends(layout.squared_norms(differences))
