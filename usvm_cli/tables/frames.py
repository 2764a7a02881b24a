"""pandas and Polars data frames, read as the command line reads a table."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from usvm_cli.data import Dataset
from usvm_cli.errors import InputError, quote
from usvm_cli.features import Table, TableColumns
from usvm_cli.settings import Requested
from usvm_cli.tables import cells
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.choosing import ColumnChooser, Declared, survey_columns
from usvm_cli.tables.names import Header, lookalikes
from usvm_cli.tables.numbers import NumberReader
from usvm_cli.tables.problems import Problems
from usvm_cli.tables.reader import TableReader
from usvm_cli.tables.spellings import Case, read_words
from usvm_cli.tables.survey import Kind
from usvm_cli.targets import Target
from usvm_cli.words import WordIndex, is_missing

# The number of stack frames from a warning here to the user's call of an estimator's method.
_STACK_LEVEL = 5


def read_training_frame(
    frame: Any, target: Target, requested: Requested, label: str | None, text: Sequence[str]
) -> Dataset:
    """Return a frame's rows, without labels. `label` is the name of y, if it is a named series.

    A column's type does the job of the flags --categorical and --numeric: a categorical column is
    taken for categories, and a column of floats for amounts, whatever its values look like. `text`
    names columns of free text. Short codes that differ only in case are kept apart.
    """
    batch = _as_batch(frame, _column_names(frame))
    text_indices = [batch.header.require(name, "text names") for name in text]
    declared = {}
    for index, array in enumerate(batch.arrays):
        kind = None
        if index in text_indices:
            kind = Kind.TEXT
        elif pa.types.is_dictionary(array.type):
            kind = Kind.CATEGORY
        elif pa.types.is_floating(array.type):
            kind = Kind.NUMBER
        declared[index] = Declared(kind, Case.KEEP_CODES)

    numbers = NumberReader(None, None, None)
    problems = Problems(in_training=True, of_frame=True)
    chooser = ColumnChooser(np.ones(len(batch), bool), target, requested, (), problems)
    for column in survey_columns(batch, declared, numbers, ()).values():
        chooser.add(column)
    problems.refuse_any()
    table = Table(
        columns=(),
        label=None if batch.header.find_all(label or "") else label,
        decimal=numbers.decimal_mark,
        lookalike_names=lookalikes(batch.header.names),
    )
    return chooser.rows(np.full(len(batch), np.nan), table)


def read_frame_labels(y: Any, universum_label: Any) -> np.ndarray:
    """Return the labels, with words that differ only in case or spacing made one, as in a table.

    A missing label is an error, unless the `universum_label` is a word for it, such as "NA".
    """
    labels = np.asarray(y)
    if labels.ndim != 1 or labels.dtype.kind not in "OU":
        return labels
    if not any(isinstance(label, str) for label in labels):
        return labels
    is_a_word = isinstance(universum_label, str)
    column = Cells("y", cells.plain(_as_array(labels)), np.arange(len(labels)) + 1)
    words = read_words(column, Case.KEEP_CODES, is_a_word and is_missing(universum_label))
    spellings = list(words.words)
    if is_a_word and (index := WordIndex(spellings).find(universum_label)) is not None:
        spellings[index] = universum_label
    if spellings[0] == "":
        raise InputError(
            f"y has no label in row {words.of_row.argmin() + 1:,}; drop such rows, or if they are "
            'universum pass universum_label="NA".'
        )
    if words.aliases:
        warnings.warn(
            f"y has one label in several spellings: {words.remarks[-1]}.", stacklevel=_STACK_LEVEL
        )
    return np.array(spellings, object if labels.dtype == object else str)[words.of_row]


def read_frame(columns: TableColumns, frame: Any) -> Dataset:
    """Return a frame's rows over the columns that a model knows. Any others are ignored."""
    if not hasattr(frame, "columns"):
        raise InputError(
            "this model was trained on a table, and needs a data frame with its columns."
        )
    reader = TableReader(columns, None, None)
    names = _column_names(frame)
    header, keys = Header(list(names), reader.exact_names), list(names.values())
    wanted = {
        name: keys[header.require(name, "the model needs")]
        for name, column in zip(columns.input_names, columns.table.columns, strict=True)
        if not column.allows_missing or header.find_all(name)
    }
    rows = reader.rows(_as_batch(frame, wanted))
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


def _as_batch(frame: Any, keys: Mapping[str, Any]) -> Batch:
    """Return those columns of the frame, given its own key for each of their names."""
    arrays = [_as_array(frame[key]) for key in keys.values()]
    return Batch(arrays, Header(list(keys)), np.arange(len(frame)) + 1)


def _as_array(column: Any) -> pa.Array:
    try:
        array = column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column)  # Polars
    except pa.ArrowException, TypeError, OverflowError:  # such as words and numbers together
        return _as_text(column)
    if isinstance(array, pa.ChunkedArray):
        array = cells.joined(array)
    if pa.types.is_dictionary(array.type) and isinstance(array.type.value_type, pa.ExtensionType):
        return _as_text(column).dictionary_encode()  # such as the intervals of `pandas.cut`
    if isinstance(array.type, pa.ExtensionType):  # such as pandas' periods
        return _as_text(column)
    return array


def _as_text(column: Any) -> pa.Array:
    return pa.array(["" if cell is None else str(cell) for cell in column])
