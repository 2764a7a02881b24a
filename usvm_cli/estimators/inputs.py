"""From scikit-learn's arguments to a data set and settings."""

import inspect
import traceback
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from usvm_cli import points as layout
from usvm_cli.arrays import Floats, Ints
from usvm_cli.dataset import Dataset
from usvm_cli.errors import InputError
from usvm_cli.files.diagnosis import LARGEST_LABEL

_SPLITTERS = ("sklearn.model_selection", "sklearn.calibration", "sklearn.ensemble")


class Coding(NamedTuple):
    """Labels of any type, as the numbers that a model holds."""

    labels: Floats  # NaN in the universum's rows
    classes: np.ndarray  # in the user's type
    answers: np.ndarray  # the classes, and a three-way model's neutral label
    names: list[str | bool] | None  # the classes and any universum label, if they are no numbers


def declared_order(y: Any) -> list[Any] | None:
    """The categories of an ordered pandas Categorical."""
    kind = getattr(y, "dtype", None)
    return list(kind.categories) if kind is not None and getattr(kind, "ordered", False) else None


def encode(
    y: np.ndarray, order: list[Any] | None, parameters: dict[str, Any], has_universum: bool
) -> Coding:
    """Also rewrites the labels that `parameters` mention."""
    neutral, three_way = parameters["universum_label"], parameters["three_way"]
    labelled = np.ones(len(y), dtype=bool) if neutral is None else np.asarray(y != neutral)
    classes, class_of = np.unique(y[labelled], return_inverse=True)
    only_a_name = three_way and (has_universum or parameters["make_universum"])
    if neutral is not None and labelled.all() and not only_a_name:
        raise InputError(f"no row has the universum_label {neutral!r}, so that universum is empty.")
    own = _as_numbers(classes.tolist())
    if order is not None:
        ranks = np.array([order.index(name) for name in classes.tolist()], dtype=float)
        own = (
            own if own is not None and np.array_equal(np.argsort(own), np.argsort(ranks)) else None
        )
    else:
        ranks = np.arange(len(classes), dtype=float)
        if own is None and parameters["model"] == "svorm" and len(classes) > 2:
            warnings.warn(
                f"the ranks are taken in the order {classes.tolist()}; to give another, "
                "use numbers or an ordered Categorical.",
                stacklevel=3,
            )
    numbers = ranks if own is None else own
    labels = np.full(len(y), np.nan)
    labels[labelled] = numbers[class_of]
    classes, numbers = classes[np.argsort(numbers)], np.sort(numbers)
    if own is not None and y.dtype.kind in "iuf":
        return Coding(
            labels, classes, np.append(classes, [neutral or 0]) if three_way else classes, None
        )

    if three_way and neutral is None:
        raise InputError("three_way needs a universum_label to answer inside the tube.")
    names = classes.tolist() + [neutral] * (neutral is not None)
    spelt = _as_numbers(names) if own is not None else None
    rename(
        parameters,
        dict(
            zip(
                names,
                [*numbers, numbers.max(initial=0) + 1] if spelt is None else spelt,
                strict=False,
            )
        ),
    )
    answers = np.append(classes, [neutral]) if three_way else classes
    return Coding(
        labels, classes, answers, [name if isinstance(name, bool) else str(name) for name in names]
    )


def _as_numbers(names: list[Any]) -> Floats | None:
    """The distinct numbers that the labels are or spell, if they do."""
    try:
        numbers = np.array([float(name) for name in names])
    except (TypeError, ValueError):
        return None
    exact = (np.abs(numbers) <= LARGEST_LABEL).all() and len(np.unique(numbers)) == len(names)
    return numbers if exact else None


def rename(parameters: dict[str, Any], labels: dict[Any, Any]) -> None:
    """Translate the labels among `parameters`."""
    if parameters["universum_label"] is not None:
        parameters["universum_label"] = labels[parameters["universum_label"]]
    if isinstance(weights := parameters["class_weight"], dict):
        if unknown := [name for name in weights if name not in labels]:
            raise InputError(
                f"class_weight names {unknown[0]!r}, but the labels are {list(labels)}."
            )
        parameters["class_weight"] = {labels[name]: weight for name, weight in weights.items()}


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
        module = frame.f_globals.get("__name__", "")
        if cuttable and module.startswith(_SPLITTERS):
            raise InputError(
                "scikit-learn cuts an argument as long as X into folds, and this universum may "
                "have been; pass it in a tuple, as universum=(U,), and it stays whole."
            )
        if (module, frame.f_code.co_name) == ("sklearn.pipeline", "fit"):
            pipeline = frame.f_locals["self"]
            transforms = any(step not in (None, "passthrough") for _, step in pipeline.steps[:-1])
            if transforms and "universum" not in (pipeline.transform_input or ()):
                raise InputError(
                    "the pipeline would transform X and not the universum; call "
                    "sklearn.set_config(enable_metadata_routing=True), build it with "
                    'transform_input=["universum"] and call fit(X, y, universum=(U,)).'
                )
    return list(universum) if wrapped else [universum]
