"""From scikit-learn's arrays to a data set."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Columns, Dataset, check_weights, scale_mismatch
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError

_SAY_WHICH = (
    "load the model with zero_based=True if column j is index j of its training file, or "
    "zero_based=False if it is index j + 1"
)


def as_rows(X: Any, first_index: int, labels: Floats | None = None) -> Dataset:
    """Column j is the feature that a file would give the index first_index + j."""
    labels = np.full(X.shape[0], np.nan) if labels is None else labels
    if not sparse.issparse(X):
        return Dataset(X, np.arange(X.shape[1]) + first_index, labels)
    points = sparse.csr_array(X)
    if not (points.has_canonical_format and points.data.all()):
        points = points.copy()
        points.sum_duplicates()
        points.eliminate_zeros()
    columns: Ints = np.arange(min(X.shape[1], 4 * points.nnz + 1000))
    if len(columns) < X.shape[1]:  # hashed features: nothing may be as long as the width
        columns, places = np.unique(points.indices, return_inverse=True)
        points = layout.from_rows(points.data, places, np.diff(points.indptr), len(columns))
    return Dataset(points, columns.astype(np.int64) + first_index, labels)


def training_rows(X: Any, labels: Floats, sample_weight: Any, universum: list[Any]) -> Dataset:
    rows = as_rows(X, 1, labels)
    joined = data = Dataset.of(
        rows.points, rows.features, labels, _weights(sample_weight, len(labels))
    )
    for part in universum:
        rows = as_rows(part, 1)
        more = Dataset.of(rows.points, rows.features, rows.labels)
        if data.labelled.any() and (mismatch := scale_mismatch(data, more)):
            raise InputError(
                f"the rows of the universum {mismatch}, so it seems not to be scaled as X is. "
                "Scale both alike: with the estimator's own scale=, or in a pipeline with "
                'transform_input=["universum"]. If it is meant to lie there, make it rows of X '
                "and name them with universum_label."
            )
        joined = joined.with_universum(more)
    return joined


def matrix_rows(values: Floats, labels: Floats, sample_weight: Any) -> Dataset:
    """Rows past the last label are a universum."""
    count, width = values.shape
    if count != width:
        raise InputError(
            f"a precomputed kernel must be a square matrix, and X is {count:,} by {width:,}."
        )
    weights, more = _weights(sample_weight, len(labels)), count - len(labels)
    weights = None if weights is None else np.pad(weights, (0, more), constant_values=1)
    labels, serials = np.append(labels, np.full(more, np.nan)), np.arange(count)
    return Dataset(values, serials + 1, labels, weights, more, serials=serials)


def universum_parts(universum: Any) -> list[Any]:
    if universum is None:
        return []
    wrapped = isinstance(universum, tuple) and all(np.ndim(part) == 2 for part in universum)
    return list(universum) if wrapped else [universum]


def check_columns(X: Any, columns: Columns, first_index: int, width: int, is_said: bool) -> None:
    """A file has no width, so X must show which index each of its columns stands for."""
    # Sparse rows from a file end at their last nonzero.
    lacking = not is_said and columns.needs_more_than(X.shape[1] - 1 + first_index, X.shape[0])
    if X.shape[1] < width and (lacking or not sparse.issparse(X)):
        raise InputError(f"X has {X.shape[1]} columns, and the model needs {width}.")
    if is_said:
        return
    if X.shape[1] > width:
        raise InputError(
            f"X has {X.shape[1]} columns and the model needs only {width}, so it is not clear "
            f"which they are; drop any that training did not have, or {_SAY_WHICH}."
        )
    if columns.miscount(as_rows(X, first_index)):
        raise InputError(
            "the rows of X fit the training rows far better when moved by one column; "
            f"check its columns, or {_SAY_WHICH}."
        )


def _weights(sample_weight: Any, count: int) -> Floats | None:
    if sample_weight is None:
        return None
    given = np.full(count, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(
        given, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (count,) or weights.min() < 0:
        raise InputError(f"sample_weight must hold {count} numbers, none of them negative.")
    check_weights(weights)
    return weights
