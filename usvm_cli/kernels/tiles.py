"""Kernel values in tiles that fit the CPU's cache: the one routine that computes them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.data import points as layout
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.runtime import parallel_map, scratch

COLUMNS = 128  # of a tile for the sparse loop; BLAS takes four times as many
_ROWS, _BLAS_ROWS, _LEAST_ROWS = 4096, 512, 256  # the last repays handing a piece to a thread
_LEAST_ENTRIES = 2**14  # of a tile, however few its columns
_PANEL = 64  # the widest that the sparse loop takes at once
_FEW_COLUMNS = 8  # would leave most of a panel empty
_FEW_ENTRIES = 2**18  # would not repay laying dense points out for the loop
_PANEL_FITS_CACHE = 100  # features; up to here the sparse loop beats BLAS even on dense points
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
    loops = needs_loops(left, right) or needs_loops(right, left)
    if isinstance(left.points, np.ndarray) and isinstance(right.points, np.ndarray):
        loops &= len(columns) >= _FEW_COLUMNS
    products = _sparse_products if loops else _dense_products
    stripes = [
        (across, products(left, right, columns[across], precision))
        for across in spans(len(columns), width if loops else 4 * width)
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
    pieces = 2 * -(-len(rows) // (2 * (_ROWS if loops else _BLAS_ROWS)))
    alone = loops and len(columns) <= width and len(rows) <= _ROWS
    height = len(rows) if alone else max(-(-len(rows) // pieces), _LEAST_ROWS)
    height = max(height, _LEAST_ENTRIES // 2 ** len(columns).bit_length())
    parallel_map(work, spans(len(rows), height))


def needs_loops(space: Embedding, other: Embedding) -> bool:
    if isinstance(space.points, np.ndarray):
        many = space.count * other.count > _FEW_ENTRIES
        return space.compiled and space.width <= _PANEL_FITS_CACHE and many
    return space.compiled or other.compiled or space.count * space.width > _DENSE_ENTRIES


def _operand(space: Embedding, precision: Precision, loops: bool) -> Any:
    """The points as a product takes them, and last their addends."""
    if (precision, loops) not in space.operands:
        *structure, values = space.sparse_arrays if loops else [layout.as_dense(space.points)]
        numbers = values, space.kernel.addends(space.squared_norms)
        rounded = (np.asarray(part, precision) for part in numbers)
        space.operands[precision, loops] = (*structure, *rounded)
    return space.operands[precision, loops]


def _dense_products(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    points, addends = _operand(left, precision, loops=False)
    others, other_addends = (part[_as_slice(columns)] for part in _operand(right, precision, False))

    def fill(rows: Ints, tile: Floats, _: Floats) -> None:
        np.matmul(points[_as_slice(rows)], others.T, out=tile)
        tile *= precision(left.kernel.scale)
        tile += addends[rows, None]
        tile += other_addends

    return fill


def _as_slice(rows: Ints) -> Ints | slice:
    """Where it can be one, which spares a copy."""
    first, last = int(rows[0]), int(rows[-1])
    is_run = last - first == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    return slice(first, last + 1) if is_run else rows


def _sparse_products(
    left: Embedding, right: Embedding, columns: Ints, precision: Precision
) -> _Filler:
    points, others = (_operand(space, precision, loops=True) for space in (left, right))
    loops, scale = tile_loops(), precision(left.kernel.scale)
    lines = min(right.width, _PANEL * right.longest_row) + loops.RESERVED_LINES

    def fill(rows: Ints, _: Floats, flat: Floats) -> None:
        line_of = scratch("lines", left.width, np.uint32)
        panel = scratch("panel", lines * _PANEL, precision)
        loops.sparse_products(points, rows, others, columns, scale, line_of, panel, flat)

    return fill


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
