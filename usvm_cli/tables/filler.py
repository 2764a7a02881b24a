"""Finding the rows of a table that are not data: empty ones, headers, units and totals."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Mask
from usvm_cli.errors import InputError
from usvm_cli.tables import cells, numerals
from usvm_cli.tables.batches import Batch, Warn
from usvm_cli.tables.cells import Cells
from usvm_cli.words import counted

# A row of units is looked for in so many columns of words, each of whose other words must occur in
# at least `_COMMON_WORD_ROWS` rows.
_COLUMNS_CHECKED_FOR_UNITS = 20
_COMMON_WORD_ROWS = 3

# Totals are looked for in so many rows at the end, since a mean or a note may follow them.
_FOOTER_ROWS = 3

# They must have at least so many rows above them.
_FEWEST_SUMMED_ROWS = 4

# A sum may be off by this fraction of itself, since spreadsheets round what they show.
_SUM_TOLERANCE = 1e-3

# A mean may be off by this fraction of its column's standard deviation.
_MEAN_TOLERANCE = 0.01

# A sum tells something only if it is this many times the largest of its terms.
_TELLING_SUM = 1.5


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
        odd_columns += len(counts) > 1 and counts[0] == 1 and counts[1:].min() >= _COMMON_WORD_ROWS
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


def count_footer_rows(columns: Sequence[Floats]) -> int:
    """Return how many rows at the end hold the sums or the means of the rows above, or notes.

    `columns` has the values of each column of numbers. The first such row must hold totals, and
    any after it must hold totals too or have no numbers.
    """
    if not columns or len(columns[0]) <= _FEWEST_SUMMED_ROWS:
        return 0
    values = np.array(columns)
    start = max(values.shape[1] - _FOOTER_ROWS, _FEWEST_SUMMED_ROWS)
    above = _Sums.of(values[:, :start])
    for row in range(start, values.shape[1]):
        footer = values[:, row:]
        is_total = _are_totals(footer, above)
        if is_total[0] and (is_total | np.isnan(footer).all(axis=0)).all():
            return footer.shape[1]
        above = above.joined(_Sums.of(footer[:, :1]))
    return 0


class _Sums(NamedTuple):
    """What some rows add up to. Each field has a row for each column of the table."""

    counts: Floats
    sums: Floats
    squares: Floats
    largest: Floats  # the greatest magnitude

    @classmethod
    def of(cls, values: Floats) -> "_Sums":
        is_present = ~np.isnan(values)
        values = np.where(is_present, values, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            sums, squares = values.sum(axis=1), np.einsum("ij,ij->i", values, values)
        largest = np.maximum(values.max(axis=1), -values.min(axis=1))
        return cls(*(each[:, None] for each in (is_present.sum(axis=1), sums, squares, largest)))

    def joined(self, other: "_Sums") -> "_Sums":
        with np.errstate(over="ignore", invalid="ignore"):
            sums, squares = self.sums + other.sums, self.squares + other.squares
        largest = np.maximum(self.largest, other.largest)
        return _Sums(self.counts + other.counts, sums, squares, largest)


def _are_totals(footer: Floats, above: _Sums) -> Mask:
    """Return which rows of the footer, which has them as its columns, sum or average those above.

    At least half of a row's numbers must do so. Any row may lie near the mean, or equal a small
    sum. So one number must be a sum that no single row comes near, or else all must be means.
    """
    with np.errstate(all="ignore"):
        means = above.sums / above.counts
        deviations = np.sqrt(np.maximum(above.squares / above.counts - means**2, 0))
        is_sum = np.abs(footer - above.sums) <= _SUM_TOLERANCE * np.abs(above.sums)
        # In a column that is nearly always 0, a row with 0 has all but the mean.
        is_mean = (np.abs(footer - means) < _MEAN_TOLERANCE * deviations) & (footer != 0)
        is_telling = np.abs(above.sums) >= _TELLING_SUM * above.largest
    has_number = ~np.isnan(footer) & (above.largest > 0)
    is_sum &= has_number
    number_counts = has_number.sum(axis=0)
    match_counts = (is_sum | is_mean).sum(axis=0)
    # Positive and negative terms may cancel, but several sums with decimals are no accident.
    has_sums = (is_sum & is_telling).any(axis=0) | ((is_sum & (footer % 1 > 0)).sum(axis=0) > 1)
    are_all_means = (is_mean.sum(axis=0) == number_counts) & (number_counts > 1)
    return (has_sums & (2 * match_counts >= number_counts)) | are_all_means
