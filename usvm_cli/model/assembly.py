"""From multipliers to the weights that a model predicts with (the paper's equation 13).

Here a `table` is a model's `coefficient_table`: a row for each machine, and a column for each
training point.
"""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, Points
from usvm_cli.data import points as layout
from usvm_cli.kernels import KernelMatrix, LinearMatrix

# A linear model may always keep this many entries of w, which is about 40 MB of a model file.
_SMALL_NORMAL_ENTRIES = 2e6


def predicting_weights(
    data: Dataset, matrix: KernelMatrix, table: sparse.csr_array
) -> tuple[Points, sparse.csr_array | None]:
    """Return a model's vectors and their coefficients.

    The linear kernel gets one w for each machine and no coefficients, unless thousands of them
    over many features would dwarf the support vectors. Each class of text uses few of the terms,
    so there the w's are kept sparse instead.
    """
    if isinstance(matrix, LinearMatrix):
        most_entries = max(_SMALL_NORMAL_ENTRIES, 2 * data.points.size, matrix.width)
        if table.shape[0] * matrix.width <= most_entries:
            return matrix.normals(table), None
        if data.columns.has_text:
            return layout.as_sparse(table @ matrix.points).sorted_indices(), None
    support = used_by_class(data, table)
    vector_of = np.zeros(len(data), dtype=np.int64)
    vector_of[support] = np.arange(len(support))
    columns, counts = vector_of[table.indices], np.diff(table.indptr)
    coefficients = layout.from_rows(table.data.copy(), columns, counts, len(support))
    coefficients.sort_indices()
    return matrix.kernel.support_vectors(data, support), coefficients


def used_by_class(data: Dataset, table: sparse.csr_array) -> Ints:
    """Return the points that any machine uses, in order of class."""
    used = np.flatnonzero(np.bincount(table.indices))
    return used[np.argsort(data.class_of[used], kind="stable")]


def score_offsets(matrix: KernelMatrix, table: sparse.csr_array) -> Floats:
    """Return how much greater each machine's scores are in prediction than in training.

    Only the linear kernel has offsets, and only where training moved its points.
    """
    if not isinstance(matrix, LinearMatrix) or not matrix.embedding.origin.any():
        return np.zeros(table.shape[0])
    return table @ (matrix.points @ matrix.embedding.origin)
