"""Reading the cells of one column as words, dates or lists, and recognising missing values.

Where a function takes `name` and `first_row`, they are the column's name and the number of its
first row in the file, by which an error points to a cell.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.errors import InputError, quote
from usvm_cli.words import MISSING_WORDS, folded, listed

# What stands for a missing number or date. The last three are not missing values in a column of
# words, where they may be categories.
_MISSING_NUMBER_WORDS = (*MISSING_WORDS, "none", "-", ".")

# Matches a number with either decimal mark, such as "12", "-1.5", ",5" or "2,5e-3".
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"

# Matches a date with the year first, such as "2024-01-31" or "2024/1/31 09:30 UTC". It captures
# the year, the month, the day and any time.
_ISO_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)([T ].+?|)( ?UTC)?")

_SECONDS_PER_DAY = 86_400

# A remark names at most so many of the spellings that were merged.
_MERGES_IN_A_REMARK = 3


class Words(NamedTuple):
    """A column of words, in which cells that are equal after `folded` count as one word."""

    # The distinct words, folded and sorted. A missing value is "", and so comes first.
    keys: list[str]

    # The most common spelling of each key.
    spellings: list[str]

    # The index of each row's word in `keys`.
    of_row: Ints

    # A phrase for each other spelling, such as "RED as Red".
    merges: list[str]

    @property
    def has_missing(self) -> bool:
        return self.keys[0] == ""

    @property
    def remark(self) -> str:
        """A phrase that tells the user which spellings were merged, or "" if none were."""
        return f"reading {listed(self.merges, _MERGES_IN_A_REMARK)}" if self.merges else ""


def is_text(cells: pa.Array) -> bool:
    return cells.type == pa.string()


def is_list(cells: pa.Array) -> bool:
    return hasattr(cells.type, "value_field")


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def normalised(cells: pa.ChunkedArray) -> pa.Array:
    """Return a column as one array, in which any text is trimmed and has "" in place of null.

    Booleans and every kind of string become plain text. Numbers, dates and lists keep their type.
    """
    array = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if str(array.type) in ("large_string", "string_view", "bool", "null"):
        array = array.cast(pa.string())
    if is_text(array):
        return pc.utf8_trim_whitespace(array.fill_null(""))
    return array


def as_text(cells: pa.Array, name: str) -> pa.Array:
    """Return the cells as text, with "" in place of null."""
    try:
        return cells.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise InputError(f"column {quote(name)} holds {cells.type}, not words.") from None


def words(cells: pa.Array, name: str) -> Words:
    """Return the distinct words of a column, and which of them each row has."""
    encoded = as_text(cells, name).dictionary_encode()
    spellings = encoded.dictionary.to_pylist()
    spelling_of_row = encoded.indices.to_numpy()
    key_of_spelling = [_key_of(spelling) for spelling in spellings]

    counts = np.bincount(spelling_of_row, minlength=len(spellings))
    commonest = {"": ""}
    for index in np.argsort(-counts, kind="stable").tolist():
        commonest.setdefault(key_of_spelling[index], spellings[index])
    merges = [
        f"{spelling} as {commonest[key]}"
        for key, spelling in zip(key_of_spelling, spellings, strict=True)
        if key and commonest[key] != spelling
    ]

    keys = sorted(set(key_of_spelling))
    index_of_key = {key: index for index, key in enumerate(keys)}
    of_row = np.array([index_of_key[key] for key in key_of_spelling], np.int64)[spelling_of_row]
    return Words(keys, [commonest[key] for key in keys], of_row, merges)


def _key_of(spelling: str) -> str:
    key = folded(spelling)
    return "" if key in MISSING_WORDS else key


def matches(cells: pa.Array, pattern: str) -> Mask:
    """Return which cells match a regular expression, in the RE2 syntax that Arrow uses."""
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def missing_as_null(cells: pa.Array) -> pa.Array:
    """Return text with null in place of each word that stands for a missing number or date."""
    is_missing = pc.is_in(pc.ascii_lower(cells), pa.array(_MISSING_NUMBER_WORDS))
    return pc.if_else(is_missing, None, cells)


def are_numbers(cells: pa.Array) -> Mask:
    """Return which cells of text are plain numbers, with either decimal mark."""
    return matches(cells.fill_null(""), _NUMBER)


def refuse_cell(cells: pa.Array, row: int, name: str, first_row: int, fault: str) -> NoReturn:
    """Raise an error that quotes the cell at index `row` and says what is wrong with it."""
    shown = quote(str(cells[row].as_py() or ""))
    raise InputError(f"row {first_row + row:,}, column {quote(name)}: {shown} {fault}.")


def refuse_any(cells: pa.Array, is_bad: Mask, name: str, first_row: int, fault: str) -> None:
    """Raise an error about the first cell that `is_bad` marks, if it marks any."""
    if is_bad.any():
        refuse_cell(cells, int(is_bad.argmax()), name, first_row, fault)


def days(cells: pa.Array, name: str, first_row: int) -> Floats:
    """Return dates as days since 1970, with NaN for a missing one. The default zone is UTC."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        milliseconds = cells.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
        return milliseconds.to_numpy(zero_copy_only=False) / 1000 / _SECONDS_PER_DAY
    # Each distinct date is parsed only once.
    encoded = missing_as_null(as_text(cells, name)).fill_null("").dictionary_encode()
    distinct_days = np.array([_parse_day(word) for word in encoded.dictionary.to_pylist()])
    values = distinct_days[encoded.indices.to_numpy()]
    fault = "is not a date such as 2024-01-31; write it that way, or see --categorical"
    refuse_any(cells, np.isinf(values), name, first_row, fault)
    return values


def _parse_day(word: str) -> float:
    """Return a date as days since 1970, NaN for "", or infinity for text that is not a date."""
    with suppress(ValueError, OverflowError):
        if match := _ISO_DATE.fullmatch(word):
            year, month, day, time = match.group(1, 2, 3, 4)
            moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{time}")
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _SECONDS_PER_DAY
    return np.inf if word else np.nan


def lists(cells: pa.Array, name: str, length: int, first_row: int) -> Floats:
    """Return a column of lists as a matrix with a row for each list.

    A missing entry is NaN, and a missing list is a whole row of NaN.
    """
    # The pattern "." matches any cell that is not empty, such as "x".
    if is_text(cells) and not matches(cells, ".").any():
        return np.full((len(cells), length), np.nan)
    if not is_list(cells) or not is_numeric(cells.type.value_type):
        raise InputError(f"column {quote(name)} should hold lists of numbers, not {cells.type}.")
    lengths = pc.list_value_length(cells).fill_null(-1).to_numpy()
    is_present = lengths >= 0
    has_wrong_length = is_present & (lengths != length)
    if has_wrong_length.any():
        row = int(has_wrong_length.argmax())
        refuse_cell(cells, row, name, first_row, f"has {lengths[row]:,} entries, not {length:,}")
    values = np.full((len(cells), length), np.nan)
    values[is_present] = cells.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
    refuse_any(cells, np.isinf(values).any(axis=1), name, first_row, "is not finite")
    return values
