"""Training on a pandas or Polars data frame that holds more than plain numbers."""

import re
from typing import Any

from sklearn.utils import check_array

from usvm_cli.data import Dataset
from usvm_cli.estimators.inputs import NUMBERS, Labelling
from usvm_cli.loading.prediction_rows import load_tables
from usvm_cli.settings import Requested

# The names of pandas', Arrow's and Polars' types for categories, times and strings. Their values
# may be turned into numbers, but not into numbers that mean the same.
_NOT_AMOUNTS = re.compile("categor|dictionary|enum|date|time|duration|period|str", re.IGNORECASE)


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "dtypes") and hasattr(X, "columns")


def widened(X: Any) -> Any:
    """Return a series of strings, such as texts, as a frame of one column. Any other X stays."""
    is_series = hasattr(X, "to_frame") and getattr(X, "ndim", 1) == 1
    return X.to_frame() if is_series and isinstance(next(iter(X), None), str) else X


def has_types_of_a_table(X: Any) -> bool:
    """Return whether X is a frame with categories, times or codes, which could pass for numbers."""
    if not is_frame(X):
        return False
    types = {str(dtype) for dtype in set(X.dtypes)}
    if "object" in types and len(X):  # Before version 3, pandas has no other type for strings.
        types.update(type(cell).__name__ for cell in X.iloc[0])
    return any(map(_NOT_AMOUNTS.search, types))


def has_values_of_a_table(X: Any) -> bool:
    """Return whether X is a frame with words or missing values, which no array could hold."""
    if not is_frame(X):
        return False
    try:
        check_array(X, **NUMBERS, ensure_min_samples=0, ensure_min_features=0)
    except TypeError, ValueError:
        return True
    return False


def training_rows(
    X: Any, labelling: Labelling, universum: list[Any], requested: Requested, text: Any
) -> Dataset:
    """Return the rows of the frame, followed by those of each frame of universum."""
    tables = load_tables()
    names = [text] if isinstance(text, str) else [str(name) for name in text or ()]
    rows = tables.read_training_frame(X, labelling.target, requested, labelling.name, names)
    data = labelling.apply(rows)
    for frame in universum:
        data = data.with_universum(tables.read_frame(data.columns, frame).compacted())
    return data
