"""From scikit-learn's arrays to a data set."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from usvm_cli.arrays import Floats, Ints
from usvm_cli.data import Dataset, check_weights, scale_mismatch
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.features import Features, KernelValues
from usvm_cli.files.row_values import number_groups
from usvm_cli.targets import Target
from usvm_cli.words import is_missing

# How scikit-learn is to check an array of features.
NUMBERS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}

_SAY_WHICH = (
    "load the model with zero_based=True if column j is index j of its training file, or "
    "zero_based=False if it is index j + 1"
)


class Labelling(NamedTuple):
    """All that `fit` is told of the rows of X, besides their features."""

    target: Target
    labels: Floats  # as numbers, with NaN for the universum
    sample_weight: Any
    groups: Any
    name: str | None = None  # of y, if it was a named series

    def apply(self, rows: Dataset) -> Dataset:
        """Return the rows with these labels, weights and groups."""
        rows = rows.relabelled(
            self.labels,
            target=self.target,
            weights=_weights(self.sample_weight, len(self.labels)),
            groups=_groups(self.groups, len(self.labels)),
        )
        return rows.marking_universum(np.isnan(self.labels))


def name_of(y: Any) -> str | None:
    """Return the name of a pandas or Polars series, if it has one."""
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else None


def as_rows(X: Any, first_index: int, labels: Floats | None = None) -> Dataset:
    """Return the rows of an array, whose column j is the feature first_index + j."""
    labels = np.full(X.shape[0], np.nan) if labels is None else labels
    if not sparse.issparse(X):
        return Dataset(X, np.arange(X.shape[1]) + first_index, labels)
    points = sparse.csr_array(X)
    if not (points.has_canonical_format and points.data.all()):
        points = points.copy()
        points.sum_duplicates()
        points.eliminate_zeros()
    columns: Ints
    if X.shape[1] <= 4 * points.nnz + 1000:
        columns = np.arange(X.shape[1])
    else:  # hashed features are so wide that even a list of the columns could be too large
        columns, indices = np.unique(points.indices, return_inverse=True)
        points = layout.from_rows(points.data, indices, np.diff(points.indptr), len(columns))
    return Dataset(points, columns.astype(np.int64) + first_index, labels)


def training_rows(X: Any, labelling: Labelling, universum: list[Any]) -> Dataset:
    """Return the rows of an array, followed by those of each array of universum."""
    joined = data = labelling.apply(as_rows(X, 1).compacted())
    for part in universum:
        more = as_rows(part, 1).compacted()
        if data.labelled.any() and (mismatch := scale_mismatch(data, more)):
            raise InputError(
                f"the rows of the universum {mismatch}, so it seems not to be scaled as X is. "
                "Scale both alike: with the estimator's own scale=, or in a pipeline with "
                'transform_input=["universum"]. If it is meant to lie there, make it rows of X '
                "and name them with universum_label."
            )
        joined = joined.with_universum(more)
    return joined


def matrix_rows(values: Floats, labelling: Labelling) -> Dataset:
    """Return the rows of a kernel matrix. Any past the last label are a universum."""
    count, width = values.shape
    if count != width:
        raise InputError(
            f"a precomputed kernel must be a square matrix, and X is {count:,} by {width:,}."
        )
    # The labels come first, and the universum is then added, on rows without any columns.
    labelled, appended = len(labelling.labels), count - len(labelling.labels)
    data = labelling.apply(as_rows(np.empty((labelled, 0)), 1))
    if appended:
        data = data.with_universum(as_rows(np.empty((appended, 0)), 1))
    serials = np.arange(count)
    return replace(
        data, points=values, features=serials + 1, serials=serials, columns=KernelValues()
    )


def universum_parts(universum: Any) -> list[Any]:
    """Return the argument `universum` as a list of matrices. It may be one, or a tuple of them."""
    if universum is None:
        return []
    wrapped = isinstance(universum, tuple) and all(len(np.shape(part)) == 2 for part in universum)
    return list(universum) if wrapped else [universum]


def check_columns(
    X: Any, features: Features, first_index: int, width: int, knows_base: bool
) -> None:
    """Refuse an X whose columns may not be the features of the file that a model was trained on.

    With `knows_base`, the user has said which index the first column stands for.
    """
    if X.shape[1] < width:
        # Sparse rows that were read from a file end at their last nonzero, so they may be narrower.
        top_index = X.shape[1] - 1 + first_index
        is_unlikely = not knows_base and features.columns.would_exceed(top_index, X.shape[0])
        if is_unlikely or not sparse.issparse(X):
            raise InputError(f"X has {X.shape[1]} columns, and the model needs {width}.")
    if knows_base:
        return
    if X.shape[1] > width:
        raise InputError(
            f"X has {X.shape[1]} columns and the model needs only {width}, so it is not clear "
            f"which they are; drop any that training did not have, or {_SAY_WHICH}."
        )
    if features.index_shift_for(as_rows(X, first_index)):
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


def _groups(groups: Any, count: int) -> Ints | None:
    if groups is None:
        return None
    given = np.asarray(groups)
    if given.shape != (count,):
        raise InputError(f"groups must hold one value for each of the {count:,} rows.")
    names, name_of_row = np.unique(
        given.astype(str) if given.dtype == object else given, return_inverse=True
    )
    if given.dtype.kind in "OfM" and any(is_missing(str(name)) or name == "None" for name in names):
        raise InputError("groups has a missing value; give every row a group.")
    return number_groups(name_of_row)
