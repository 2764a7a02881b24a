"""From multipliers to the weights that a model predicts with (the paper's equation 13)."""

import numpy as np
from scipy import sparse

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, Points
from usvm_cli.data import points as layout
from usvm_cli.kernels import Space

_FEW_WEIGHTS = 2e6  # numbers, or 40 MB of a file


def predicting_weights(
    data: Dataset, space: Space, table: sparse.csr_array
) -> tuple[Points, sparse.csr_array | None]:
    """A model's vectors and coefficients, from its `coefficient_table`.

    The linear kernel gets one w a machine, unless thousands of them over many features would
    dwarf the support vectors.
    """
    few = table.shape[0] * space.width <= max(_FEW_WEIGHTS, 2 * data.points.size, space.width)
    if space.kernel.is_linear and few:
        return space.normals(table), None
    used = used_by_class(data, table)
    place = np.zeros(len(data), dtype=np.int64)
    place[used] = np.arange(len(used))
    counts = np.diff(table.indptr)
    coefficients = layout.from_rows(table.data.copy(), place[table.indices], counts, len(used))
    coefficients.sort_indices()
    if data.serials is None:
        return data.points[used], coefficients
    # A vector with a single 1 picks its own kernel value out of a row.
    ones = np.ones(len(used), np.int64)
    return layout.from_rows(ones + 0.0, data.serials[used], ones, space.width), coefficients


def used_by_class(data: Dataset, table: sparse.csr_array) -> Ints:
    """The points that any machine uses, in order of class."""
    used = np.flatnonzero(np.bincount(table.indices))
    return used[np.argsort(data.class_of[used], kind="stable")]


def score_offsets(space: Space, table: sparse.csr_array) -> Floats:
    """How much greater each machine's scores are than in training, whose points are shifted."""
    if not space.kernel.is_linear or not space.origin.any():
        return np.zeros(table.shape[0])
    moved = np.flatnonzero(space.origin)
    return layout.as_dense(table @ space.points[:, moved]) @ space.origin[moved]
