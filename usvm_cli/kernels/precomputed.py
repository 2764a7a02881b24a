"""Kernel values that the user brings: row i holds k(x_i, x_j) for each training row j."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from usvm_cli.arrays import Floats, Ints, Precision, indices_in
from usvm_cli.data import Dataset, Points
from usvm_cli.data import points as layout
from usvm_cli.kernels import stored
from usvm_cli.kernels.kernel import Kernel
from usvm_cli.kernels.linear import Linear
from usvm_cli.kernels.matrix import Hints, KernelMatrix, fits_float32, storage_precision
from usvm_cli.kernels.scorer import ModelWeights, Scorer, dot_product_work

# A cache line holds up to this many values, so reading one column in so many reads whole rows.
_VALUES_PER_CACHE_LINE = 16


@dataclass(frozen=True)
class Precomputed(Kernel):
    """The user's own kernel. It behaves as the linear kernel on points that nobody sees."""

    name = "precomputed"
    libsvm_name = "precomputed"
    is_precomputed = True

    def matrix(self, data: Dataset, compiled: bool) -> KernelMatrix:
        assert data.serials is not None
        return StoredMatrix(data.points, data.serials, compiled)

    def scorer(self, model: ModelWeights) -> Scorer:
        return StoredScorer(model)

    def grid(self, gamma: float) -> dict[str, list[Any]]:
        return Linear().grid(gamma)

    def support_vectors(self, data: Dataset, rows: Ints) -> Points:
        """Return vectors with a single 1, each of which picks its own kernel value out of a row."""
        assert data.serials is not None
        counts = np.ones(len(rows), np.int64)
        width = data.points.shape[1]
        return layout.from_rows(np.ones(len(rows)), data.serials[rows], counts, width)


class StoredMatrix(KernelMatrix):
    """Reads the user's matrix where it lies, whether that is in float32 or in float64."""

    def __init__(self, values: Floats, serials: Ints, compiled: bool) -> None:
        """K[i, j] is values[i, serials[j]]."""
        super().__init__(values, Precomputed(), compiled)
        self._serials = serials
        # A whole symmetric matrix in Fortran order is its own transpose, which needs no copy.
        if values.flags.f_contiguous and np.array_equal(serials, np.arange(self.width)):
            self._table = np.ascontiguousarray(values.T)
        else:
            self._table = np.ascontiguousarray(values)
        self._diagonal = np.maximum(values[np.arange(self.count), serials], 0, dtype=float)

    @cached_property
    def sizes(self) -> Floats:
        return np.sqrt(self._diagonal)

    @cached_property
    def hints(self) -> Hints:
        largest_size = float(self.sizes.max(initial=0))
        suits_float32 = fits_float32(self._diagonal, largest_size, Linear.float32_limit)
        return Hints(
            products_per_value=1.0,
            precision=np.float32 if suits_float32 else np.float64,
            storage_precision=storage_precision(largest_size),
            has_fast_exact_matvec=True,
            prefers_small_blocks=True,
            may_be_indefinite=True,
            depends_on_scaling=False,
        )

    def block(self, rows: Ints, precision: Precision) -> Floats:
        return self._gather(rows, rows, precision)

    def matvec(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        return self.exact_matvec(np.bincount(rows, weights, self.count), columns)

    def exact_matvec(self, weights: Floats, columns: Ints) -> Floats:
        rows = np.flatnonzero(weights)
        row_weights = weights[rows]
        if not self.compiled or _VALUES_PER_CACHE_LINE * len(columns) < self.width:
            return row_weights @ self._gather(rows, columns, np.float64)
        return stored.sum_of_rows(self._table, rows, row_weights)[self._serials[columns]]

    def _gather(self, rows: Ints, columns: Ints, precision: Precision) -> Floats:
        """Return a copy of K[rows, columns]."""
        table_columns = self._serials[columns]
        if not self.compiled:
            return self._table[np.ix_(rows, table_columns)].astype(precision, copy=False)
        values = np.empty((len(rows), len(columns)), precision)
        stored.gather(self._table, rows, table_columns, np.arange(len(rows)), values)
        return values


class StoredScorer(Scorer):
    """Scores rows that hold their kernel values with, at least, every support vector."""

    def row_work(self, data: Dataset) -> float:
        return dot_product_work(self.model, data)

    def scores(self, data: Dataset, exact: bool) -> Floats:
        values = support_kernel_values(data, self.model.features, self.model.vectors)
        return (self.coefficients @ values).T


def support_kernel_values(data: Dataset, features: Ints, vectors: Points) -> Floats:
    """Return the kernel values in `data`, with one row for each of a model's support vectors.

    `features` and `vectors` are the model's. The single 1 in each vector marks its column.
    """
    support_features = features[layout.as_sparse(vectors).indices]
    columns = indices_in(data.features, support_features)
    assert columns.min(initial=0) >= 0
    return layout.as_dense(data.points[:, columns].T)


KERNEL = Precomputed
