"""From scikit-learn's arguments to a data set and settings."""

import inspect
import traceback
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from usvm_cli import points as layout
from usvm_cli.arrays import Floats, Ints
from usvm_cli.dataset import Dataset
from usvm_cli.errors import InputError
from usvm_cli.files.diagnosis import LARGEST_LABEL


class Coding(NamedTuple):
    """Labels of any type, as the numbers that a model holds."""

    labels: Floats  # NaN in the universum's rows
    classes: np.ndarray  # in the user's type
    answers: np.ndarray  # the classes, and a three-way model's neutral label
    names: list[str | bool] | None  # the answers, if they are no numbers


def encode(y: np.ndarray, parameters: dict[str, Any]) -> Coding:
    """Also rewrites the labels that `parameters` mention."""
    neutral, three_way = parameters["universum_label"], parameters["three_way"]
    labelled = np.ones(len(y), dtype=bool) if neutral is None else np.asarray(y != neutral)
    classes = np.unique(y[labelled])
    numeric = y.dtype.kind in "iuf" and np.abs(classes).max(initial=0) <= LARGEST_LABEL
    if three_way and neutral is None and not numeric:
        raise InputError("three_way needs a universum_label to answer inside the tube.")
    answers = np.append(classes, [neutral or (0 if numeric else neutral)]) if three_way else classes
    if numeric:
        return Coding(np.where(labelled, y, np.nan).astype(float), classes, answers, None)
    labels = np.full(len(y), np.nan)
    labels[labelled] = np.searchsorted(classes, y[labelled])
    parameters["universum_label"] = None if neutral is None else len(classes)
    if isinstance(weights := parameters["class_weight"], dict):
        places = {name: place for place, name in enumerate(classes.tolist())}
        if unknown := [name for name in weights if name not in places]:
            raise InputError(
                f"class_weight names {unknown[0]!r}, but the classes are {list(places)}."
            )
        parameters["class_weight"] = {places[name]: weight for name, weight in weights.items()}
    names = [name if isinstance(name, bool) else str(name) for name in answers.tolist()]
    return Coding(labels, classes, answers, names)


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


def universum_parts(universum: Any, row_count: int) -> list[Any]:
    """The matrices given. Refuses the two ways in which scikit-learn would silently spoil them."""
    if universum is None:
        return []
    wrapped = isinstance(universum, tuple) and all(np.ndim(part) == 2 for part in universum)
    cuttable = not wrapped and np.shape(universum)[:1] == (row_count,)
    # An estimator is told nothing of what wraps it, so only the callers can show it.
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        caller = (frame.f_globals.get("__name__"), frame.f_code.co_name)
        if cuttable and caller == ("sklearn.model_selection._validation", "_fit_and_score"):
            raise InputError(
                "a universum as long as X is cut into folds with it; "
                "pass it in a tuple, as universum=(U,), and it stays whole."
            )
        if caller == ("sklearn.pipeline", "fit"):
            pipeline = frame.f_locals["self"]
            transforms = any(step not in (None, "passthrough") for _, step in pipeline.steps[:-1])
            if transforms and "universum" not in (pipeline.transform_input or ()):
                raise InputError(
                    "the pipeline would transform X and not the universum; call "
                    "sklearn.set_config(enable_metadata_routing=True), build it with "
                    'transform_input=["universum"] and call fit(X, y, universum=(U,)).'
                )
    return list(universum) if wrapped else [universum]
