"""The source of kernel values and of their sums, by row number."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision, spans
from usvm_cli.data import points as layout
from usvm_cli.kernels import symmetric
from usvm_cli.kernels.embedding import Embedding
from usvm_cli.kernels.tiles import TileUser, each_tile
from usvm_cli.runtime import parallel_map

_PRODUCTS_A_TASK = 1e6  # enough work to hand to another thread


class Space(Embedding):
    @property
    def has_quick_scores(self) -> bool:
        """Whether exact scores cost no more than rough ones."""
        return self.kernel.is_linear or self.kernel.is_stored

    def normal(self, weights: Floats) -> Floats:
        """w for the linear kernel, from one weight a point."""
        used = np.flatnonzero(weights)
        if self._are_few(used):
            return weights[used] @ self.points[used]
        return weights @ self.points

    def normals(self, table: sparse.csr_array) -> Floats:
        """The same for each line of weights."""
        normals = np.empty((table.shape[0], self.width))
        size = max(1, int(_PRODUCTS_A_TASK * len(normals) / (table.nnz * self.mean_length + 1)))

        def fill(lines: slice) -> None:
            part = table if size >= len(normals) else table[lines]
            normals[lines] = layout.as_dense(part @ self.points)

        parallel_map(fill, spans(len(normals), size))
        return normals

    def projections(self, w: Floats, rows: Ints) -> Floats:
        if self._are_few(rows):
            return self.points[rows] @ w
        return (self.points @ w)[rows]

    def scores(self, weights: Floats, rows: Ints) -> Floats:
        """K[rows] @ weights in float64."""
        if self.kernel.is_linear:
            return self.projections(self.normal(weights), rows)
        wanted = np.zeros(self.count, dtype=bool)
        wanted[rows] = True
        weighted, scores = weights != 0, np.zeros(self.count)

        def add(down: Ints, across: Ints) -> None:
            def use(these: slice, those: slice, tile: Floats) -> None:
                scores[down[these]] += tile @ weights[across[those]]

            self.each_tile(down, across, np.float64, use)

        both = np.flatnonzero(wanted & weighted)
        scores[both] = symmetric.scores(self, both, weights[both])
        add(both, np.flatnonzero(weighted & ~wanted))
        add(np.flatnonzero(wanted & ~weighted), np.flatnonzero(weighted))
        return scores[rows]

    def gram(self, points: Ints, precision: Precision, out: Floats | None = None) -> Floats:
        """K[points, points]"""
        if self.kernel.is_linear and self._are_few(points):
            # Linear scores need no tiles, so the other points need never be laid out for them.
            few = type(self)(self.points[points], self.kernel, self.compiled, np.zeros(self.width))
            return few.gram(np.arange(len(points)), precision, out)
        gram = np.empty((len(points), len(points)), precision) if out is None else out
        symmetric.fill(self, points, gram)
        return gram

    def each_tile(self, rows: Ints, columns: Ints, precision: Precision, use: TileUser) -> None:
        """Hand `use` K[rows, columns], tile by tile."""
        each_tile(self, rows, self, columns, precision, use)

    def _are_few(self, rows: Ints) -> bool:
        """Whether copying them costs less than a pass over all the points."""
        return 4 * len(rows) < self.count
