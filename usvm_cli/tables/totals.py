"""Finding the rows of a training table that sum up the others, by their values alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from usvm_cli.arrays import Floats, Ints, Mask

# Totals are looked for in so many rows at the end, beside which may be means, counts or notes.
_FOOTER_ROWS = 6

# They must have at least so many rows above them.
_FEWEST_SUMMED_ROWS = 4

# A sum may be off by this fraction of itself, since spreadsheets round what they show.
_SUM_TOLERANCE = 1e-3

# A mean may be off by this fraction of its column's standard deviation.
_MEAN_TOLERANCE = 0.01

# A sum tells something only if it is this many times the largest of its terms.
_TELLING_SUM = 1.5

# Nor does a whole number up to this, which a row of counts may have by chance.
_SMALL_COUNT = 10


def rows_of_totals(columns: Sequence[Floats]) -> Ints:
    """Return the rows that sum up the others, given the values of each column of numbers.

    They are the first row, or some at the end. One of those must hold the sums of all the rows
    above them, and the rest may then hold anything, such as counts; or else all hold their means.
    """
    row_count = len(columns[0]) if columns else 0
    if row_count <= _FEWEST_SUMMED_ROWS:
        return np.empty(0, np.int64)
    values = np.array(columns)
    first_start = max(row_count - _FOOTER_ROWS, _FEWEST_SUMMED_ROWS)
    inner = _Sums.of(values[:, 1:first_start])
    below_the_first = inner.joined(_Sums.of(values[:, first_start:]))
    if np.isfinite(_sum_errors(values[:, :1], below_the_first)[0]):
        return np.array([0])

    # In a long table a sum is within the tolerance of several starts, so the nearest is sought.
    best_start, best_error = row_count, np.inf
    above = inner.joined(_Sums.of(values[:, :1]))
    for start in range(first_start, row_count):
        footer = values[:, start:]
        error = _sum_errors(footer, above).min()
        if np.isfinite(error) and error <= best_error:
            best_start, best_error = start, error
        elif best_start == row_count and _are_means(footer, above).all():
            best_start = start
        above = above.joined(_Sums.of(footer[:, :1]))
    return np.arange(best_start, row_count)


class _Sums(NamedTuple):
    """What some rows add up to. Each field has a row for each column of the table."""

    counts: Floats
    sums: Floats
    squares: Floats
    largest: Floats  # the greatest magnitude

    @classmethod
    def of(cls, values: Floats) -> _Sums:
        is_present = ~np.isnan(values)
        values = np.where(is_present, values, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            sums, squares = values.sum(axis=1), np.einsum("ij,ij->i", values, values)
        largest = np.maximum(values.max(axis=1), -values.min(axis=1))
        return cls(*(each[:, None] for each in (is_present.sum(axis=1), sums, squares, largest)))

    def joined(self, other: _Sums) -> _Sums:
        with np.errstate(over="ignore", invalid="ignore"):
            sums, squares = self.sums + other.sums, self.squares + other.squares
        largest = np.maximum(self.largest, other.largest)
        return _Sums(self.counts + other.counts, sums, squares, largest)


def _near_the_mean(rows: Floats, others: _Sums) -> Mask:
    """Return which numbers are their column's mean. Each column of `rows` is a table's row."""
    with np.errstate(all="ignore"):
        means = others.sums / others.counts
        deviations = np.sqrt(np.maximum(others.squares / others.counts - means**2, 0))
        # In a column that is nearly always 0, a row with 0 has all but the mean.
        return (np.abs(rows - means) < _MEAN_TOLERANCE * deviations) & (rows != 0)


def _are_means(rows: Floats, others: _Sums) -> Mask:
    """Return which rows hold means alone. Any row may have one by chance, so it takes several."""
    number_counts = (~np.isnan(rows) & (others.largest > 0)).sum(axis=0)
    return (_near_the_mean(rows, others).sum(axis=0) == number_counts) & (number_counts > 1)


def _sum_errors(rows: Floats, others: _Sums) -> Floats:
    """Return each row's relative error as the sums of the others, or infinity if it is not those.

    At least half of its numbers must be sums or means. Any row may equal a small sum, so one must
    be a sum that no single row comes near.
    """
    has_number = ~np.isnan(rows) & (others.largest > 0)
    with np.errstate(all="ignore"):
        errors = np.abs(rows / others.sums - 1)
        is_telling = np.abs(others.sums) >= _TELLING_SUM * others.largest
    is_telling = is_telling & ((np.abs(rows) > _SMALL_COUNT) | (rows % 1 > 0))
    is_sum = has_number & (errors <= _SUM_TOLERANCE)
    # Positive and negative terms may cancel, but several sums with decimals are no accident.
    has_sums = (is_sum & is_telling).any(axis=0) | ((is_sum & (rows % 1 > 0)).sum(axis=0) > 1)
    match_counts = (is_sum | _near_the_mean(rows, others)).sum(axis=0)
    is_total = has_sums & (2 * match_counts >= has_number.sum(axis=0))
    mean_errors = np.where(is_sum, errors, 0).sum(axis=0) / np.maximum(is_sum.sum(axis=0), 1)
    return np.where(is_total, mean_errors, np.inf)
