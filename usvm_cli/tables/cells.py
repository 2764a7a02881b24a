"""What the cells of one column say: words, dates or lists; and which are gaps."""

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

_NO_NUMBER = (*MISSING_WORDS, "none", "-", ".")  # among words, these may be meant
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
_ISO_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)([T ].+?|)( ?UTC)?")
_A_DAY = 86_400


class Words(NamedTuple):
    """Cells that fold alike are one word, spelt as most of them are. A gap is the word ""."""

    keys: list[str]  # folded, and sorted
    spellings: list[str]
    of_row: Ints
    respelt: list[str]  # each other spelling

    @property
    def remark(self) -> str:
        return f"reading {listed(self.respelt, 3)}" if self.respelt else ""


def is_text(cells: pa.Array) -> bool:
    return cells.type == pa.string()


def is_list(cells: pa.Array) -> bool:
    return hasattr(cells.type, "value_field")


def plain(cells: pa.ChunkedArray) -> pa.Array:
    """One array of trimmed text, or of another type that has its own meaning."""
    array = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    if str(array.type) in ("large_string", "string_view", "bool", "null"):
        array = array.cast(pa.string())
    return pc.utf8_trim_whitespace(array.fill_null("")) if is_text(array) else array


def texts(cells: pa.Array, name: str) -> pa.Array:
    try:
        return cells.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise InputError(f"column {quote(name)} holds {cells.type}, not words.") from None


def words(cells: pa.Array, name: str) -> Words:
    coded = texts(cells, name).dictionary_encode()
    raw, places = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    own = ["" if (word := folded(one)) in MISSING_WORDS else word for one in raw]
    counts, spelling = np.bincount(places, minlength=len(raw)), {"": ""}
    for place in np.argsort(-counts, kind="stable").tolist():
        spelling.setdefault(own[place], raw[place])
    keys = sorted(set(own))
    number = {word: place for place, word in enumerate(keys)}
    pairs = zip(own, raw, strict=True)
    respelt = [
        f"{one} as {spelling[word]}" for word, one in pairs if word and spelling[word] != one
    ]
    of_row = np.array([number[word] for word in own], np.int64)[places]
    return Words(keys, [spelling[word] for word in keys], of_row, respelt)


def matches(cells: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def without_gaps(cells: pa.Array) -> pa.Array:
    """Text, with null wherever a number or a date is missing."""
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(_NO_NUMBER)), None, cells)


def are_numbers(cells: pa.Array) -> Mask:
    return matches(cells.fill_null(""), _NUMBER)


def refuse_cell(cells: pa.Array, row: int, name: str, first_row: int, fault: str) -> NoReturn:
    shown = quote(str(cells[row].as_py() or ""))
    raise InputError(f"row {first_row + row:,}, column {quote(name)}: {shown} {fault}.")


def days(cells: pa.Array, name: str, first_row: int) -> Floats:
    """From 1970, in UTC unless a time names its zone; NaN for a gap."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        ticks = cells.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
        return ticks.to_numpy(zero_copy_only=False) / 1000 / _A_DAY
    coded = without_gaps(texts(cells, name)).fill_null("").dictionary_encode()
    found = np.array([_day(word) for word in coded.dictionary.to_pylist()])[
        coded.indices.to_numpy()
    ]
    for row in np.flatnonzero(np.isinf(found))[:1].tolist():
        refuse_cell(
            cells,
            row,
            name,
            first_row,
            "is not a date such as 2024-01-31; write it so, or see --categorical",
        )
    return found


def _day(word: str) -> float:
    with suppress(ValueError, OverflowError):
        if parts := _ISO_DATE.fullmatch(word):
            moment = datetime.fromisoformat("{}-{:0>2}-{:0>2}{}".format(*parts.groups()))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _A_DAY
    return np.inf if word else np.nan


def lists(cells: pa.Array, name: str, length: int, first_row: int) -> Floats:
    """One row each, with NaN for a gap, or all through for a missing list."""
    if is_text(cells) and not matches(cells, ".").any():
        return np.full((len(cells), length), np.nan)
    if not is_list(cells) or not is_numeric(cells.type.value_type):
        raise InputError(f"column {quote(name)} should hold lists of numbers, not {cells.type}.")
    lengths = pc.list_value_length(cells).fill_null(-1).to_numpy()
    for row in np.flatnonzero((lengths != length) & (lengths >= 0))[:1].tolist():
        refuse_cell(cells, row, name, first_row, f"has {lengths[row]:,} entries, not {length:,}")
    values = np.full((len(cells), length), np.nan)
    values[lengths >= 0] = cells.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
    for row in np.flatnonzero(np.isinf(values).any(axis=1))[:1].tolist():
        refuse_cell(cells, row, name, first_row, "is not finite")
    return values


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
