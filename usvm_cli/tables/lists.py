"""Reading a column whose cells are lists of numbers, such as embeddings."""

import numpy as np
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Ints
from usvm_cli.features import LONGEST_LIST
from usvm_cli.tables import cells
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.problems import ColumnError


def usual_length(column: Cells) -> int:
    """Return the commonest length of the lists that are not empty, or 0 if all are."""
    lengths, counts = np.unique(_lengths(column), return_counts=True)
    if lengths[-1] > LONGEST_LIST:
        predicate = f"has lists of {lengths[-1]:,} entries, and the limit is {LONGEST_LIST:,}"
        raise ColumnError.about(column.name, predicate, "ignore")
    return int(lengths[np.argmax(counts * (lengths > 0))])


def read(column: Cells, length: int, allows_missing: bool) -> Floats:
    """Return a matrix with a row for each list.

    A missing entry is NaN, and a missing or empty list is a whole row of NaN.
    """
    array = column.array
    values = np.full((len(array), length), np.nan)
    if column.is_text and cells.are_missing_numbers(array).all():
        return values
    if not cells.is_list(array.type) or not cells.is_numeric(array.type.value_type):
        raise column.wrong_type("lists of numbers")
    lengths = _lengths(column)
    is_whole = lengths == length
    has_other_length = ~is_whole & (lengths > 0)
    if has_other_length.any() and not allows_missing:
        fault = f"has {lengths[has_other_length][0]:,} entries, not {length:,}"
        raise column.error_at(has_other_length, fault, "allow_missing")
    entries = column.keeping(is_whole).array.flatten()
    values[is_whole] = entries.to_numpy(zero_copy_only=False).reshape(-1, length)
    is_infinite = np.isinf(values)
    if is_infinite.any() and not allows_missing:
        raise column.error_at(is_infinite.any(axis=1), "is not finite", "allow_missing")
    values[is_infinite] = np.nan
    return values


def _lengths(column: Cells) -> Ints:
    return pc.list_value_length(column.array).fill_null(0).to_numpy()
