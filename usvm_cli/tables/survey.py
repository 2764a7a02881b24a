"""Inferring whether a training table's column holds numbers, dates, categories or lists.

A column that may not be meant as a feature, such as an id, is reported for the user to decide.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, distinct
from usvm_cli.errors import InputError, quote
from usvm_cli.features import MOST_CATEGORIES, Category, Column, Date, Number, NumberList
from usvm_cli.tables import cells

# The kind of a text column is judged from at most so many evenly spaced cells.
_SAMPLE_CELLS = 2000

# Text is taken for dates, or for numbers, if at least this fraction of its cells look like them.
_MAJORITY = 0.5

# Text is also taken for numbers if more than this fraction of its many distinct values are
# amounts or measurements.
_QUANTITY_FRACTION = 0.8

# With fewer distinct values than this, ids and quantities cannot be told from categories.
_MANY_VALUES = 10

# Cells with this many words on average look like sentences.
_SENTENCE_WORDS = 5

# Sentences are taken for free text if at least this fraction of them occur only once.
_UNIQUE_SENTENCE_FRACTION = 1 / 3

# Whole numbers count the rows if at least this fraction are 1 more than the number before.
_CONSECUTIVE_FRACTION = 0.8

# So many values are checked for fractions before the whole column, since they often settle it.
_TRIAL_VALUES = 100

# Where more than this fraction of the normal rows bring a new category, calling each an outlier
# would swamp the rate of false alarms.
_MAX_NEW_CATEGORY_RATE = 0.01

# Matches a number that may be dressed as an amount, such as "$1,200.50", "(300)" or "12 %".
_AMOUNT = r"^[(+\x{2212}-]?[$€£¥]? ?[+-]?\d[\d.,'\x{a0}\x{202f} ]*([eE][+-]?\d+)? ?[$€£¥%)]?$"

# Matches a number with a unit, such as "12 kg", "<5mg/l" or "21.5°C".
_MEASUREMENT = r"^[<>~]? ?[+-]?\d[\d.,]* ?[\pL°/²³]{1,6}$"

# Matches a date in a common style, perhaps with a time, such as "31/01/2024", "31 Jan 2024" or
# "January 31, 2024 09:30".
_DATE = (
    r"(?i)^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[ -]\pL{3,9}\.?[ -]\d{2,4}"
    r"|\pL{3,9}\.? \d\d?,? \d{4})([T ,].*)?$"
)

# Matches the name of an id column, such as "ID", "user_id", "customerId" or "Unnamed: 0".
_ID_NAME = re.compile(r"(?i:(^|[ _.-])(id|uuid)|^index|^unnamed: 0|^column 1)$|[a-z](Id|ID)$")


class DoubtfulColumnError(Exception):
    """A column does not seem to be a feature. The message says why, as in "is free text"."""


def kind_of_text(column: pa.Array) -> str:
    """Return "number", "date" or "category", according to what most of the cells look like."""
    sample = _sample_of_present_cells(column)
    if not len(sample):
        # Several different words for nothing, such as "none" and "-", may be categories.
        return "number" if len(column.unique()) == 1 else "category"
    if cells.matches(sample, _DATE).mean() >= _MAJORITY:
        return "date"
    is_quantity = cells.matches(sample.unique(), f"{_AMOUNT}|{_MEASUREMENT}")
    if is_quantity.sum() > _MANY_VALUES and is_quantity.mean() > _QUANTITY_FRACTION:
        return "number"
    is_number = cells.matches(sample, _AMOUNT) | cells.are_numbers(sample)
    return "number" if is_number.mean() >= _MAJORITY else "category"


def _sample_of_present_cells(column: pa.Array) -> pa.Array:
    """Return a sample of the cells that are not missing, or all of them if a sample finds none."""
    sample = column
    if len(column) > _SAMPLE_CELLS:
        step = 1 + len(column) // _SAMPLE_CELLS
        sample = column[::step]
    sample = cells.missing_as_null(sample)
    if sample.null_count == len(sample):
        sample = cells.missing_as_null(column)
    return sample.drop_null()


def infer_column(
    name: str, column: pa.Array, declared_kind: str | None, for_one_class: bool
) -> tuple[Column | None, str]:
    """Return the kind of column that these cells are, and a remark for the user, which may be "".

    The column is None if the cells carry no information, and the remark then says why.
    `declared_kind` is "number" or "category" if the user has said which it is.
    """
    if cells.is_list(column):
        lengths = pc.list_value_length(column).drop_null()
        length = lengths[0].as_py() if len(lengths) else 0
        if not length:
            return None, "empty"
        return NumberList(name, length), ""
    kind = declared_kind or _kind_of(column)
    if kind == "date":
        return Date(name), ""
    if kind == "number":
        return Number(name), ""
    return _infer_category(name, column, bool(declared_kind), for_one_class)


def _kind_of(column: pa.Array) -> str:
    if cells.is_text(column):
        return kind_of_text(column)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return "date"
    if cells.is_numeric(column.type):
        return "number"
    raise DoubtfulColumnError(f"holds {column.type}")


def _infer_category(
    name: str, column: pa.Array, is_declared: bool, for_one_class: bool
) -> tuple[Category | None, str]:
    """Return a column of categories and a remark, as `infer_column` does."""
    if not is_declared and pc.count_distinct(column).as_py() > 2 * MOST_CATEGORIES:
        raise DoubtfulColumnError("is an id or free text")
    words = cells.words(column, name)
    if len(words.keys) < 2:
        if words.has_missing:
            return None, "empty"
        # A one-class model keeps a constant column, since any other value marks an outlier.
        if not for_one_class:
            return None, "constant"
    if not is_declared:
        _refuse_id_or_prose(words)
    if len(words.keys) > MOST_CATEGORIES:
        raise InputError(
            f"column {quote(name)} has {len(words.keys):,} categories, and the limit is "
            f"{MOST_CATEGORIES:,}; merge the rare ones, or leave it out with --ignore."
        )
    closed = for_one_class and _is_closed(words)
    return Category(name, tuple(words.spellings), closed), words.remark


def _is_closed(words: cells.Words) -> bool:
    """Return whether a normal row will seldom bring a new category.

    The chance of that is about the fraction of the rows whose category occurs once.
    """
    singletons = np.count_nonzero(np.bincount(words.of_row) == 1)
    return bool(singletons <= max(_MAX_NEW_CATEGORY_RATE * len(words.of_row), 1))


def _refuse_id_or_prose(words: cells.Words) -> None:
    """Raise a DoubtfulColumnError if the words seldom repeat, or are mostly unique sentences."""
    counts = np.bincount(words.of_row)
    if words.has_missing:
        counts = counts[1:]
    seldom_repeat = 2 * len(counts) > counts.sum()
    if len(counts) >= _MANY_VALUES and seldom_repeat:
        raise DoubtfulColumnError("is an id or free text")
    mean_word_count = np.mean([key.count(" ") + 1 for key in words.keys if key])
    if (
        len(counts) >= _MANY_VALUES / 2
        and mean_word_count >= _SENTENCE_WORDS
        and np.mean(counts == 1) >= _UNIQUE_SENTENCE_FRACTION
    ):
        raise DoubtfulColumnError("is free text")


def seems_an_id(name: str, values: Floats) -> bool:
    """Return whether these are whole numbers that count the rows, or are named as an id."""
    if len(values) < _MANY_VALUES or (values[:_TRIAL_VALUES] % 1).any() or (values % 1 > 0).any():
        return False
    distinct_count = len(distinct(values[~np.isnan(values)]))
    if distinct_count < _MANY_VALUES:
        return False
    if np.mean(np.diff(values) == 1) >= _CONSECUTIVE_FRACTION:
        return True
    is_a_shuffled_range = distinct_count == len(values) == np.ptp(values) + 1
    return bool(is_a_shuffled_range or _ID_NAME.search(name))
