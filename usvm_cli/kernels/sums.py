"""Weighted sums of kernel values, for several machines that share their support vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.compiled import tile_loops
from usvm_cli.runtime import parallel

# The usual number of columns in a tile of kernel values.
TILE_COLUMNS = 128

# The fraction of nonzero weights at which BLAS overtakes a sparse product.
_DENSE_FROM = 0.07

# It receives the slice of the rows, the slice of the columns, and their kernel values.
TileUser = Callable[[slice, slice, Floats], None]

# It has the signature of `TiledMatrix.each_tile`.
TileSource = Callable[[Ints, Ints, Precision, TileUser, int], None]


class WeightedSums:
    """Scores every machine from one pass over the kernel values."""

    def __init__(self, vectors: Ints, weights: sparse.csr_array, compiled: bool) -> None:
        """`weights` has a row for each machine and a column for each of the `vectors`.

        It is quickest with the vectors in order of class, since a tile then serves few machines.
        """
        self._vectors = vectors
        self._weights = weights.tocsc()
        self._compiled = compiled
        self._weights_by_span: dict[tuple[int, int], tuple[Ints | slice, Any]] = {}

    def at(self, each_tile: TileSource, rows: Ints, precision: Precision) -> Floats:
        """Return the scores of `rows`, with one column for each machine.

        `each_tile` gives the values between the vectors and the rows. The vectors stream past the
        rows, so even a single row is quick.
        """
        sums = np.zeros((self._weights.shape[0], len(rows)))

        def add(down: slice, across: slice, tile: Floats) -> None:
            machines, weights = self._weights_of(down)
            if len(sums) == weights.shape[0] == 1 and self._compiled and len(rows) > 1:
                tile_loops().add_rows(tile, np.arange(len(tile)), weights[0], 0, sums[0, across])
            else:
                sums[machines, across] += weights @ tile.astype(np.float64, copy=False)

        with parallel.serial():  # Every tile adds to the same sums.
            each_tile(self._vectors, rows, precision, add, TILE_COLUMNS)
        return sums.T

    def _weights_of(self, vectors: slice) -> tuple[Ints | slice, Any]:
        """Return the machines that use these vectors, and their weights, dense or sparse."""
        key = (vectors.start, vectors.stop)
        if key not in self._weights_by_span:
            weights = self._weights[:, vectors].tocsr()
            used = np.flatnonzero(np.diff(weights.indptr))
            machines = slice(None) if 2 * len(used) > weights.shape[0] else used
            weights = weights[machines]
            is_dense = weights.shape[0] < 2 or weights.nnz >= _DENSE_FROM * np.prod(weights.shape)
            self._weights_by_span[key] = machines, weights.toarray() if is_dense else weights
        return self._weights_by_span[key]
