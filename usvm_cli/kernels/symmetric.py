"""The kernel matrix of one list of points, from its lower half."""

import numpy as np

from usvm_cli.arrays import Floats, Ints, spans
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.kernels.tiles import COLUMNS, each_tile
from usvm_cli.runtime import parallel_map

_ONE_TILE = 1400  # points; the largest square whose cheap values stay in the CPU's cache
_PARTS = 16  # sums that are made apart, whatever the number of threads


def fill(space: Embedding, points: Ints, gram: Floats) -> None:
    """gram[:] = K[points, points]"""
    precision = gram.dtype.type

    def take(down: slice, across: slice, tile: Floats) -> None:
        gram[down, across] = tile

    if len(points) <= (2 * COLUMNS if space.is_costly else _ONE_TILE * 4 // gram.itemsize):
        # Twice the arithmetic, but in a few long calls, which other threads do not hold up.
        each_tile(space, points, space, points, precision, take, len(points))
        return

    def stripe(across: slice) -> None:
        def keep(down: slice, _: slice, tile: Floats) -> None:
            down = slice(across.start + down.start, across.start + down.stop)
            if space.compiled:
                tile_loops().transpose_into(gram[across], down.start, tile)
            else:
                gram[across, down] = tile.T
            gram[down, across] = tile

        each_tile(space, points[across.start :], space, points[across], precision, keep)

    parallel_map(stripe, spans(len(points), COLUMNS))


def scores(space: Embedding, points: Ints, weights: Floats) -> Floats:
    """K[points, points] @ weights"""

    def add_stripe(sums: Floats, start: int) -> None:
        across, below = slice(start, start + COLUMNS), weights[start:].copy()
        below[:COLUMNS] = 0  # the square on the diagonal counts once

        def use(down: slice, _: slice, tile: Floats) -> None:
            sums[start:][down] += tile @ weights[across]
            sums[across] += below[down] @ tile

        each_tile(space, points[start:], space, points[across], np.float64, use)

    def add_stripes(starts: range) -> Floats:
        sums = np.zeros(len(points))
        for start in starts:
            add_stripe(sums, start)
        return sums

    starts = range(0, len(points), COLUMNS)
    parts = [starts[first::_PARTS] for first in range(min(_PARTS, len(starts)))]
    return sum(parallel_map(add_stripes, parts), np.zeros(len(points)))
