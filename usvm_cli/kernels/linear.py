"""The linear kernel <x, z>, whose explicit points let w be a vector over the features."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints, Precision, indices_in, spans
from usvm_cli.data import Dataset
from usvm_cli.data import points as layout
from usvm_cli.kernels.computed import ComputedKernel, ComputedMatrix
from usvm_cli.kernels.kernel import Kernel
from usvm_cli.kernels.matrix import KernelMatrix
from usvm_cli.kernels.scorer import ModelWeights, Scorer, dot_product_work
from usvm_cli.runtime import parallel_map
from usvm_cli.settings import rounded

# This many products are enough work to hand to another thread.
_PRODUCTS_PER_TASK = 1e6

# The most entries in all the machines' w together. Beyond it, the support vectors are smaller.
_MAX_NORMAL_ENTRIES = 2**25


@dataclass(frozen=True)
class Linear(ComputedKernel):
    name = "linear"
    libsvm_name = "linear"
    float32_limit = 1e14
    ignores_shifts = True
    is_linear = True
    scale = 1.0

    def addends(self, norms: Floats) -> Floats:
        return np.zeros(len(norms))

    def finish(self, values: Floats, compiled: bool) -> None:
        pass

    def sizes(self, norms: Floats) -> Floats:
        return np.sqrt(norms)

    def matrix(self, data: Dataset, compiled: bool) -> KernelMatrix:
        return LinearMatrix(data.points, self, compiled)

    def scorer(self, model: ModelWeights) -> Scorer:
        normal_entries = model.machine_count * len(model.features)
        if model.coefficients is None or normal_entries <= _MAX_NORMAL_ENTRIES:
            return NormalScorer(model)
        return super().scorer(model)

    def grid(self, gamma: float) -> dict[str, list[Any]]:
        decade = round(math.log10(gamma))
        powers = sorted({0, *range(decade - 2, decade + 4)})
        return {"cost": [rounded(10.0**power) for power in powers]}

    def anchored(self) -> Kernel:
        return AnchoredLinear()


@dataclass(frozen=True)
class AnchoredLinear(Linear):
    """The linear kernel for a model that measures from the origin, so no point may be moved."""

    ignores_shifts = False


class LinearMatrix(ComputedMatrix):
    """The matrix X X^T. Its products go through w, and the linear engines read its points."""

    def block(self, rows: Ints, precision: Precision) -> Floats:
        if not self._are_few(rows):
            return super().block(rows, precision)
        # Products need no tiles here, so the other points need never be laid out for them.
        kernel, origin = self.embedding.kernel, np.zeros(self.width)
        subset = ComputedMatrix(self.points[rows], kernel, self.compiled, origin)
        return subset.block(np.arange(len(rows)), precision)

    def matvec(self, rows: Ints, weights: Floats, columns: Ints, precision: Precision) -> Floats:
        return self.exact_matvec(np.bincount(rows, weights, self.count), columns)

    def exact_matvec(self, weights: Floats, columns: Ints) -> Floats:
        return self.projections(self.normal(weights), columns)

    def normal(self, weights: Floats) -> Floats:
        """Return w = weights @ points, given a weight for every point."""
        used = np.flatnonzero(weights)
        if self._are_few(used):
            return layout.combination(weights[used], layout.selected(self.points, used))
        return layout.combination(weights, self.points)

    def normals(self, weights: sparse.csr_array) -> Floats:
        """Return one w for each row of `weights`."""
        normals = np.empty((weights.shape[0], self.width))
        products = weights.nnz * self.hints.products_per_value + 1
        rows_per_task = max(1, int(_PRODUCTS_PER_TASK * len(normals) / products))

        def fill(rows: slice) -> None:
            task_weights = weights if rows_per_task >= len(normals) else weights[rows]
            normals[rows] = layout.as_dense(task_weights @ self.points)

        parallel_map(fill, spans(len(normals), rows_per_task))
        return normals

    def projections(self, w: Floats, rows: Ints) -> Floats:
        """Return points[rows] @ w."""
        if self._are_few(rows):
            return layout.products(layout.selected(self.points, rows), w)
        return layout.products(self.points, w)[rows]

    def _are_few(self, rows: Ints) -> bool:
        """Say whether copying these rows costs less than a pass over all the points."""
        return 4 * len(rows) < self.count


class NormalScorer(Scorer):
    """Scores a row by its dot product with each machine's w.

    Scaling is folded into w, so that the rows need no copy. The exception is a feature whose
    shift is so large that folding it in would cancel digits.
    """

    copies_rows = False

    def __init__(self, model: ModelWeights) -> None:
        super().__init__(model)
        self._is_far = np.zeros(len(model.features), dtype=bool)
        if model.scaling is not None:
            self._is_far |= model.scaling.is_far
        # The features of the last batch, and the normals laid out over them.
        self._last_layout: tuple[Ints, Floats] | None = None
        # The normals may take as much memory as the data, so only one thread works them out.
        self._lock = threading.Lock()

    def row_work(self, data: Dataset) -> float:
        return dot_product_work(self.model, data)

    def scores(self, data: Dataset, exact: bool) -> Floats:
        features, scaling, far = self.model.features, self.model.scaling, self._is_far
        points, columns = data.points, data.features
        if sparse.issparse(points) and self.model.machine_count * len(features) > points.size:
            # Moving the rows to the model's features is less work than moving the normals.
            points = layout.moved(points, indices_in(features, columns), len(features))
            columns = features
        with self._lock:
            w, by_column = self.model.normals(), self._normals_over(columns)
        scores = points @ by_column
        if scaling:
            scores -= w @ (scaling.shift * ~far)
        if scaling and far.any():
            scores += (layout.as_dense(data.over(features[far])) - scaling.shift[far]) @ w.T[far]
        return scores

    def _normals_over(self, columns: Ints) -> Floats:
        """Return the machines' weights for each of those features: 0 if it is unknown or far."""
        w = self.model.normals()
        if columns is self.model.features and w.flags.f_contiguous and not self._is_far.any():
            return w.T
        if self._last_layout is None or not np.array_equal(self._last_layout[0], columns):
            index_of = indices_in(self.model.features, columns)
            by_column = w.T[index_of] if w.size else np.empty((len(columns), len(w)))
            by_column[np.append(self._is_far, True)[index_of]] = 0  # The index -1 takes the True.
            self._last_layout = columns, np.ascontiguousarray(by_column)
        return self._last_layout[1]


KERNEL = Linear
