"""What each column of a training table is. Where that would be a guess, the user is asked."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, distinct
from usvm_cli.errors import InputError, quote
from usvm_cli.features import MOST_CATEGORIES, Category, Column, Date, Number, NumberList
from usvm_cli.tables import cells

_SAMPLE = 2000  # cells
_FEWEST = 10  # distinct values, by which an id can be told from a category
_AMOUNT = r"^[(+\x{2212}-]?[$€£¥]? ?[+-]?\d[\d.,'\x{a0}\x{202f} ]*([eE][+-]?\d+)? ?[$€£¥%)]?$"
_MEASURE = r"^[<>~]? ?[+-]?\d[\d.,]* ?[\pL°/²³]{1,6}$"
_DATE = (
    r"(?i)^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[ -]\pL{3,9}\.?[ -]\d{2,4}"
    r"|\pL{3,9}\.? \d\d?,? \d{4})([T ,].*)?$"
)
_ID_NAME = re.compile(r"(?i:(^|[ _.-])(id|uuid)|^index|^unnamed: 0|^column 1)$|[a-z](Id|ID)$")
_SENTENCE = 5  # words

# Where more of the normal rows bring a new category, calling each an outlier would swamp the rate
# of false alarms.
_OPEN_FROM = 0.01


class DoubtError(Exception):
    """What the column seems to be, which is no feature."""


def kind_of_text(column: pa.Array) -> str:
    """number, date or category, by what most of its cells are."""
    some = cells.without_gaps(
        column[:: 1 + len(column) // _SAMPLE] if len(column) > _SAMPLE else column
    )
    some = (
        some.drop_null() if some.null_count < len(some) else cells.without_gaps(column).drop_null()
    )
    if not len(some):
        return "number" if len(column.unique()) == 1 else "category"
    if cells.matches(some, _DATE).mean() >= 0.5:
        return "date"
    distinct = some.unique()
    amounts = cells.matches(distinct, f"{_AMOUNT}|{_MEASURE}")
    many = amounts.sum() > _FEWEST and amounts.mean() > 0.8
    numbers = cells.matches(some, _AMOUNT) | cells.are_numbers(some)
    return "number" if many or numbers.mean() >= 0.5 else "category"


def surveyed(
    name: str, column: pa.Array, said: str | None, for_one_class: bool
) -> tuple[Column | None, str]:
    """None if it says nothing; and a remark. `said` is the kind that the user gave.

    To a model of one class even a constant says something, since any other value is an outlier.
    """
    if cells.is_list(column):
        lengths = pc.list_value_length(column).drop_null()
        length = lengths[0].as_py() if len(lengths) else 0
        return (NumberList(name, length), "") if length else (None, "empty")
    if said:
        kind = said
    elif cells.is_text(column):
        kind = kind_of_text(column)
    elif pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        kind = "date"
    elif cells.is_numeric(column.type):
        kind = "number"
    else:
        raise DoubtError(f"holds {column.type}")
    if kind != "category":
        return (Date(name) if kind == "date" else Number(name)), ""
    if not said and pc.count_distinct(column).as_py() > 2 * MOST_CATEGORIES:
        raise DoubtError("is an id or free text")
    words = cells.words(column, name)
    if len(words.keys) < 2 and not (for_one_class and words.keys[0]):
        return None, "constant" if words.keys[0] else "empty"
    if not said:
        _refuse_id_or_prose(words)
    if len(words.keys) > MOST_CATEGORIES:
        raise InputError(
            f"column {quote(name)} has {len(words.keys):,} categories, and the limit is "
            f"{MOST_CATEGORIES:,}; merge the rare ones, or leave it out with --ignore."
        )
    closed = for_one_class and _is_closed(words)
    return Category(name, tuple(words.spellings), closed), words.remark


def _is_closed(words: cells.Words) -> bool:
    """Whether a normal row will seldom bring a new category.

    The chance of that is about the fraction of the rows whose category occurs once.
    """
    singles = np.count_nonzero(np.bincount(words.of_row) == 1)
    return bool(singles <= max(_OPEN_FROM * len(words.of_row), 1))


def _refuse_id_or_prose(words: cells.Words) -> None:
    counts = np.bincount(words.of_row)[words.keys[0] == "" :]
    if len(counts) >= _FEWEST and 2 * len(counts) > counts.sum():
        raise DoubtError("is an id or free text")
    length = np.mean([word.count(" ") + 1 for word in words.keys if word])
    if len(counts) >= _FEWEST / 2 and length >= _SENTENCE and np.mean(counts == 1) >= 1 / 3:
        raise DoubtError("is free text")


def seems_an_id(name: str, values: Floats) -> bool:
    """Return whether these are whole numbers that count the rows, or are named as an id."""
    if len(values) < _FEWEST or (values[:100] % 1).any() or (values % 1 > 0).any():
        return False
    count = len(distinct(values[~np.isnan(values)]))
    counts_rows = np.mean(np.diff(values) == 1) >= 0.8 or count == len(values) == np.ptp(values) + 1
    return bool(count >= _FEWEST and (counts_rows or _ID_NAME.search(name)))
