"""Weighted sums of kernel values, for several machines over one table of vectors."""

from typing import Any

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision
from usvm_cli.compiled import tile_loops
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.kernels.tiles import COLUMNS, each_tile
from usvm_cli.runtime import parallel

_TILE = 2**17  # entries; smaller ones would be mostly Python's time
_DENSE_FROM = 0.07  # the share of nonzero weights at which BLAS overtakes a sparse product


class WeightedSums:
    def __init__(self, space: Embedding, vectors: Ints, weights: sparse.csr_array) -> None:
        """`weights` has a line for each machine. `vectors` had best be in order of class."""
        self.space, self._vectors, self._weights = space, vectors, weights.tocsc()
        self._width = max(_TILE // (len(vectors) + 1) // COLUMNS, 1) * COLUMNS
        self._parts: dict[tuple[int, int], tuple[Ints | slice, Any]] = {}

    def at(self, space: Embedding, rows: Ints, precision: Precision) -> Floats:
        """One column a machine. The vectors stream past the rows, so even one row is quick."""
        sums = np.zeros((self._weights.shape[0], len(rows)))

        def add(down: slice, across: slice, tile: Floats) -> None:
            machines, weights = self._part(down)
            if len(sums) == weights.shape[0] == 1 and space.compiled and len(rows) > 1:
                tile_loops().add_rows(tile, np.arange(len(tile)), weights[0], 0, sums[0, across])
            else:
                sums[machines, across] += weights @ tile.astype(np.float64, copy=False)

        with parallel.serial():  # every piece adds to the same sums
            each_tile(self.space, self._vectors, space, rows, precision, add, self._width)
        return sums.T

    def _part(self, vectors: slice) -> tuple[Ints | slice, Any]:
        """The machines that use these vectors, and their weights."""
        key = (vectors.start, vectors.stop)
        if (part := self._parts.get(key)) is None:
            weights = self._weights[:, vectors].tocsr()
            used = np.flatnonzero(np.diff(weights.indptr))
            machines = slice(None) if 2 * len(used) > weights.shape[0] else used
            weights = weights[machines]
            is_dense = weights.shape[0] < 2 or weights.nnz >= _DENSE_FROM * np.prod(weights.shape)
            part = self._parts[key] = machines, weights.toarray() if is_dense else weights
        return part
