"""Telling from a sample of its cells what kind of thing each column of a training table holds."""

from collections.abc import Sequence
from enum import IntEnum, auto

import numpy as np
import pyarrow as pa

from usvm_cli.arrays import Ints, distinct
from usvm_cli.tables import cells, dates, moments, numerals, times
from usvm_cli.tables.cells import Cells

# A column of text is judged from at most so many evenly spaced cells.
_SAMPLE_CELLS = 2000

# In a wide table the samples are smaller, so that they have about so many cells in all, but none
# is made smaller than `_SMALLEST_SAMPLE`.
_ALL_SAMPLES_CELLS = 100_000
_SMALLEST_SAMPLE = 50

# Text is taken for numbers if more than this fraction of its many distinct values are amounts or
# measurements, however often the others occur.
_QUANTITY_FRACTION = 0.8

# With no more distinct values than this, measurements such as "36 months" are categories.
_FEW_VALUES = 10


class Kind(IntEnum):
    NUMBER = auto()
    DATE = auto()
    TIME = auto()
    LIST = auto()
    WORDS = auto()  # categories, free text or ids, which only the whole column can tell apart
    CATEGORY = auto()
    TEXT = auto()
    OTHER = auto()


class _Look(IntEnum):
    """What one cell looks like."""

    EMPTY = 0
    MISSING = auto()
    PLAIN_NUMBER = auto()
    DATE = auto()
    TIME = auto()
    AMOUNT = auto()
    MEASUREMENT = auto()
    WORD = auto()


# The pattern for each look, in the order in which they are tried. An amount is such as "$1,200.50",
# "(300)" or "12 %", and a measurement is such as "12 kg", "<5mg/l" or "21.5°C".
_PATTERNS = {
    _Look.PLAIN_NUMBER: numerals.PLAIN,
    _Look.DATE: moments.DATE_LIKE,
    _Look.TIME: times.TIME,
    _Look.AMOUNT: (
        rf"^[(+\x{{2212}}-]?{numerals.CURRENCY}?[ \x{{a0}}]*[(+-]?"
        r"\d[\d.,'\x{2019}\x{a0}\x{202f} ]*"
        rf"([eE][+-]?\d+)? ?(%|{numerals.CURRENCY})?\)?$"
    ),
    _Look.MEASUREMENT: rf"^[<>~]? ?[+-]?\d[\d.,]*[ \x{{a0}}]?{numerals.UNIT}$",
}


def kinds_of(columns: Sequence[Cells], has_types: bool, date_formats: Sequence[str]) -> list[Kind]:
    """Return the kind of each column. With `has_types`, the file or frame gave each its type."""
    text_columns = [column for column in columns if column.is_text]
    size = _ALL_SAMPLES_CELLS // max(len(text_columns), 1)
    size = min(max(size, _SMALLEST_SAMPLE), _SAMPLE_CELLS)
    samples = [_spread_sample(column.array, size) for column in text_columns]
    text_kinds = iter(_kinds_of_text(samples, has_types))

    kinds = []
    for column in columns:
        if not column.is_text:
            kinds.append(_kind_of_type(column))
            continue
        kind = next(text_kinds)
        if kind is None:  # The sample has only missing values, so look at the cells that it missed.
            (kind,) = _kinds_of_text([_spread_sample(_present(column.array), size)], has_types)
        if date_formats and dates.format_for(_present(column.array), date_formats):
            kind = Kind.DATE
        # Several different words for nothing, such as "none" and "-", may be categories.
        kinds.append(kind or Kind.WORDS)
    return kinds


def _present(text: pa.Array) -> pa.Array:
    text = cells.stacked([text])
    return text.filter(pa.array(~cells.are_missing_numbers(text)))


def _spread_sample(text: pa.Array, size: int) -> pa.Array:
    if len(text) <= size:
        return text
    return text.take(np.arange(size) * len(text) // size)


def _kind_of_type(column: Cells) -> Kind:
    kind = column.array.type
    if cells.is_numeric(kind):
        return Kind.NUMBER
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Kind.DATE
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        return Kind.TIME
    if cells.is_list(kind):
        return Kind.LIST
    return Kind.WORDS if cells.is_uuid(kind) else Kind.OTHER


def _kinds_of_text(samples: list[pa.Array], has_types: bool) -> list[Kind | None]:
    """Return the kind that most cells of each sample look like, or None if all are missing."""
    if not samples:
        return []
    words, word_of = cells.distinct(cells.stacked(samples))
    looks = _looks(words)
    sample_of = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])

    def tally(of_samples: Ints, of_words: Ints) -> list[list[int]]:
        """Count the cells of each look in each sample."""
        cells_of = of_samples * len(_Look) + looks[of_words]
        counts = np.bincount(cells_of, minlength=len(samples) * len(_Look))
        return counts.reshape(-1, len(_Look)).tolist()

    pairs = distinct(sample_of * len(words) + word_of)
    distinct_counts = tally(*np.divmod(pairs, max(len(words), 1)))
    return [
        _kind_by_looks(counts, of_distinct, has_types)
        for counts, of_distinct in zip(tally(sample_of, word_of), distinct_counts, strict=True)
    ]


def _looks(words: pa.Array) -> Ints:
    looks = np.where(cells.are_missing_numbers(words), _Look.MISSING, _Look.WORD)
    looks[cells.bytes_at(words, 0) == 0] = _Look.EMPTY
    undecided = np.flatnonzero((looks == _Look.WORD) & cells.matches(words, r"\d"))
    for look, pattern in _PATTERNS.items():
        is_match = cells.matches(words.take(undecided), pattern)
        looks[undecided[is_match]] = look
        undecided = undecided[~is_match]
    return looks


def _kind_by_looks(counts: list[int], distinct_counts: list[int], has_types: bool) -> Kind | None:
    """Decide from how many cells, and how many distinct cells, have each look."""
    present = sum(counts[_Look.PLAIN_NUMBER :])
    if not present:
        return None
    if 2 * counts[_Look.DATE] >= present:
        return Kind.DATE
    if 2 * counts[_Look.TIME] >= present:
        return Kind.TIME
    # Plain numbers with a string type are codes, unless a word such as "?" made them strings.
    if has_types and counts[_Look.PLAIN_NUMBER] == present and not counts[_Look.MISSING]:
        return Kind.WORDS
    if 2 * (counts[_Look.PLAIN_NUMBER] + counts[_Look.AMOUNT]) >= present:
        return Kind.NUMBER
    looks = _Look.PLAIN_NUMBER, _Look.AMOUNT, _Look.MEASUREMENT
    quantities = sum(distinct_counts[look] for look in looks)
    has_many = quantities > _FEW_VALUES
    if has_many and quantities > _QUANTITY_FRACTION * sum(distinct_counts[_Look.PLAIN_NUMBER :]):
        return Kind.NUMBER
    return Kind.WORDS
