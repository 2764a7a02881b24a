"""pandas and Polars data frames, read as the command line reads a table."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, quote
from usvm_cli.features import TableColumns
from usvm_cli.files.source import Source
from usvm_cli.settings import Requested
from usvm_cli.tables import cells
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.choosing import choose_columns
from usvm_cli.tables.names import Header
from usvm_cli.tables.reader import TableReader
from usvm_cli.targets import Target
from usvm_cli.words import word_key

# The advice that ends a message about a cell which should be a number and is not.
_WAY_OUT = "make the column categorical, or drop it"

# The number of stack frames from a warning here to the user's call of an estimator's method.
_STACK_LEVEL = 5


def read_training_frame(
    frame: Any, target: Target, requested: Requested, label: str | None
) -> Dataset:
    """Return a frame's rows, without labels. `label` is the name of y, if it is a named series.

    A column's type does the job of the flags --categorical and --numeric: a categorical column is
    taken for categories, and a column of floats for amounts, whatever its values look like.
    """
    arrays = _as_arrays(frame, _column_names(frame))
    declared = {}
    for index, array in enumerate(arrays.values()):
        if pa.types.is_dictionary(array.type):
            declared[index] = "category"
        elif pa.types.is_floating(array.type):
            declared[index] = "number"
    batch = Batch(pa.table(arrays), 1)
    chosen = choose_columns(batch, batch, set(), declared, target, requested, _WAY_OUT)
    _refuse_doubts(chosen.doubts)
    is_a_column = batch.header.find(label) is not None
    return chosen.rows(np.full(len(batch), np.nan), None if is_a_column else label, None)


def read_frame_labels(y: Any, universum_label: Any) -> np.ndarray:
    """Return the labels, with words that differ only in case or spacing made one, as in a table.

    A missing label is an error, unless the `universum_label` is a word for it, such as "NA".
    """
    labels = np.asarray(y)
    if labels.ndim != 1 or labels.dtype.kind not in "OU":
        return labels
    if not any(isinstance(label, str) for label in labels):
        return labels
    words = cells.words(cells.normalised(pa.chunked_array([_as_array(labels)])), "y")
    spellings = np.array(words.spellings, labels.dtype)
    if isinstance(universum_label, str):
        key = word_key(universum_label)
        spellings = np.where(np.array(words.keys) == key, universum_label, spellings)
    if spellings[0] == "":
        raise InputError(
            f"y has no label in row {words.of_row.argmin() + 1:,}; drop such rows, or if they are "
            'universum pass universum_label="NA".'
        )
    if words.remark:
        warnings.warn(
            f"y has one label in several spellings: {words.remark}.", stacklevel=_STACK_LEVEL
        )
    return spellings[words.of_row]


def read_frame(columns: TableColumns, frame: Any) -> Dataset:
    """Return a frame's rows over the columns that a model knows. Any others are ignored."""
    if not hasattr(frame, "columns"):
        raise InputError(
            "this model was trained on a table, and needs a data frame with its columns."
        )
    names = _column_names(frame)
    header, keys = Header(list(names)), list(names.values())
    wanted = {name: keys[header.require(name, "the model needs")] for name in columns.input_names}
    reader = TableReader(columns, None, Source(""))
    rows = reader.rows(Batch(pa.table(_as_arrays(frame, wanted)), 1))
    for warning in reader.warnings:
        warnings.warn(warning, stacklevel=_STACK_LEVEL)
    return rows


def _column_names(frame: Any) -> dict[str, Any]:
    """Return the frame's own key for each column, by its name as text."""
    if not len(frame):
        raise InputError("the data frame has no rows.")
    names: dict[str, Any] = {}
    for key in getattr(frame, "column_names", frame.columns):  # Arrow's `columns` are arrays
        if str(key) in names:
            raise InputError(f"two columns are named {quote(str(key))}; rename or remove one.")
        names[str(key)] = key
    return names


def _as_arrays(frame: Any, keys: Mapping[str, Any]) -> dict[str, pa.Array]:
    return {name: _as_array(frame[key]) for name, key in keys.items()}


def _as_array(column: Any) -> pa.Array:
    if hasattr(column, "to_arrow"):  # Polars
        return column.to_arrow()
    try:
        array = pa.array(column)
    except (pa.ArrowException, TypeError, OverflowError):  # such as words and numbers together
        return _as_text(column)
    if pa.types.is_dictionary(array.type) and isinstance(array.type.value_type, pa.ExtensionType):
        return _as_text(column).dictionary_encode()  # such as the intervals of `pandas.cut`
    return array


def _as_text(column: Any) -> pa.Array:
    return pa.array(["" if cell is None else str(cell) for cell in column])


def _refuse_doubts(doubts: Mapping[str, str]) -> None:
    """Refuse any columns that may not be features, such as ids. `doubts` has each one's reason."""
    if doubts:
        found = "; ".join(f"column {quote(name)} {doubt}" for name, doubt in doubts.items())
        raise InputError(
            f"{found}. Drop it from X. If it is a feature, give it a categorical type, or a float "
            "type if it holds amounts."
        )
