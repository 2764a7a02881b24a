"""Catching a scikit-learn pipeline that transforms X and hands the universum on as it is.

Raw rows can lie among the scaled ones, so no test of the numbers alone would find them all.
"""

import inspect
import traceback
import warnings
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from usvm_cli.data import Dataset, scale_mismatch
from usvm_cli.data import points as layout
from usvm_cli.errors import InputError
from usvm_cli.estimators.inputs import as_rows

# A universum seems to be scaled already if its spread is within this factor of that of X,
_ALIKE = 3

# and if scaling it again would leave its spread this many times smaller than that of X.
_SHRUNK = 10


def refuse_untransformed(universum: list[Any], X: Any) -> None:
    """Refuse a universum that the pipeline's own steps would make into rows like those of X.

    One that the user has already transformed passes, where transforming it twice plainly spoils it.
    """
    pipeline = _careless_pipeline() if universum else None
    if pipeline is None:
        return
    for part in universum:
        try:
            with warnings.catch_warnings(action="ignore"):
                may_be_raw = not _is_spoilt(X, part, pipeline[:-1].transform(part))
        except Exception:  # the steps may raise anything at rows that are not theirs
            may_be_raw = False
        if may_be_raw:
            raise InputError(
                "the pipeline transforms X and not the universum, which seems not to be scaled as "
                "X is. Call sklearn.set_config(enable_metadata_routing=True), build the Pipeline "
                'with transform_input=["universum"], and call fit(X, y, universum=(U,)).'
            )


def _is_spoilt(X: Any, part: Any, transformed: Any) -> bool:
    """Return whether transforming a part of the universum made it unlike X."""
    rows = _as_dataset(X)
    if scale_mismatch(rows, _as_dataset(transformed)):
        return True
    if np.shape(part)[1] != X.shape[1]:  # only the steps can give it the columns of X
        return False
    of_x, before, after = (_spread(_as_dataset(each)) for each in (X, part, transformed))
    return after < of_x / _SHRUNK and of_x / _ALIKE < before < of_x * _ALIKE


def _as_dataset(X: Any) -> Dataset:
    X = check_array(X, accept_sparse="csr", dtype=np.float64)
    return as_rows(X, 1, np.ones(X.shape[0]))


def _spread(rows: Dataset) -> float:
    points = rows.sample().points
    return float(np.sqrt(layout.column_variances(points, layout.column_means(points)).sum()))


def _careless_pipeline() -> Any:
    """Return the pipeline that is being fitted, if it transforms X and not the universum.

    An estimator is told nothing of what wraps it, so this looks at the calls that led here.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        caller = frame.f_locals.get("self") if frame.f_code.co_name == "fit" else None
        if not isinstance(caller, Pipeline) or "universum" in (caller.transform_input or ()):
            continue
        if any(step not in (None, "passthrough") for _, step in caller.steps[:-1]):
            return caller
    return None
