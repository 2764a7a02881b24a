"""Finding the rows of a table that are not data: empty ones, repeated headers and units."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Mask
from usvm_cli.errors import InputError, Warn
from usvm_cli.tables import cells, numerals
from usvm_cli.tables.batches import Batch
from usvm_cli.tables.cells import Cells
from usvm_cli.words import counted

# A row of units is looked for in so many columns of words, each of whose other words must occur in
# at least `_COMMON_WORD_ROWS` rows.
_COLUMNS_CHECKED_FOR_UNITS = 20
_COMMON_WORD_ROWS = 3


def empty_rows(batch: Batch) -> Mask:
    """Return which rows of delimited text have nothing in any cell."""
    return _rows_equal_to(batch, [""] * len(batch.arrays))


def repeated_headers(batch: Batch) -> Mask:
    """Return which rows repeat the header, as they do where files were joined.

    A row of data may equal the header too. It is taken for a header only if some name is no number,
    and occurs in no other row of its column.
    """
    header = batch.header
    names = [
        "" if blank else name for name, blank in zip(header.names, header.is_unnamed, strict=True)
    ]
    is_repeat = _rows_equal_to(batch, names)
    if len(names) == 1 or not is_repeat.any():
        return np.zeros(len(batch), bool)
    for index, name in enumerate(names):
        others = cells.stacked([batch[index].keeping(~is_repeat).array])
        is_a_word = name and not re.fullmatch(numerals.PLAIN, name)
        if is_a_word and not pc.any(pc.equal(others, name)).as_py():
            return is_repeat
    return np.zeros(len(batch), bool)


def without_filler(batch: Batch, warn: Warn) -> Batch:
    """Return the rows without any that are empty or repeat the header, which no fit should see."""
    is_empty, is_repeat = empty_rows(batch), repeated_headers(batch)
    if is_empty.any():
        warn(f"left out {counted(int(is_empty.sum()), 'empty row')}.")
    if is_repeat.any():
        warn(f"left out {counted(int(is_repeat.sum()), 'repeat')} of the header.")
    if (is_empty | is_repeat).all():
        raise InputError("it has a header and no rows.")
    return batch.keeping(~is_empty & ~is_repeat)


def opens_with_units(word_columns: Sequence[Cells], number_columns: Sequence[Floats]) -> bool:
    """Return whether the first row seems to describe the columns, as units or types do.

    Words among numbers are refused anyway. This finds a row whose numbers are all missing or all
    the same, and which is alone in having its word in several columns of repeated words.
    """
    numbers = np.array([values[0] for values in number_columns])
    if len(np.unique(numbers[~np.isnan(numbers)])) > 1:
        return False
    odd_columns = 0
    for column in word_columns[:_COLUMNS_CHECKED_FOR_UNITS]:
        counts = np.bincount(cells.distinct(column.text())[1])
        if len(counts) > 1 and counts[0] == 1 and counts[1:].min() >= _COMMON_WORD_ROWS:
            odd_columns += 1
    return odd_columns > 1


def _rows_equal_to(batch: Batch, words: list[str]) -> Mask:
    """Return which rows have these words for cells, apart from spaces and byte-order marks."""
    is_equal = np.full(len(batch), batch.separator is not None)
    for array, word in zip(batch.arrays, words, strict=True):
        rows = np.flatnonzero(is_equal)
        if not len(rows):
            break
        candidates = array if len(rows) == len(batch) else array.take(rows)
        is_equal[rows] = cells.as_mask(pc.equal(pc.utf8_trim(candidates, " \t\ufeff"), word))
    return is_equal
