"""Reading a column of dates as days since 1970: settling its format, its order and its clock."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from usvm_cli.arrays import Floats, Mask
from usvm_cli.errors import InputError, quote
from usvm_cli.features import Date
from usvm_cli.features.kinds.dates import SECONDS_PER_DAY
from usvm_cli.tables import cells, moments, times
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.moments import Moments
from usvm_cli.tables.times import MICROSECONDS_PER_HOUR, MICROSECONDS_PER_SECOND

# The formats of dates that a message may suggest, each of which may be followed by a time.
_COMMON_FORMATS = [
    date.replace("/", mark) + time
    for date in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d/%b/%y")
    for mark in "/-. "
    for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
]

PACKED_FORMAT = "%Y%m%d"

# Whether the day comes first, by the start of a format.
_ORDERS = {"%d": True, "%m": False}

# A format is tried on so many cells, to see whether it suits their column.
_TRIAL_CELLS = 20


class Dates(NamedTuple):
    """A column as it was read, and its kind with what the cells have shown about it."""

    days: Floats  # NaN for a missing one
    column: Date


def format_for(text: pa.Array, formats: Sequence[str]) -> str | None:
    """Return the first strptime format that reads at least half of the first cells, if any does."""
    words = text[:_TRIAL_CELLS].to_pylist()
    for each in formats:
        if words and each not in times.FORMATS and 2 * _count_read(words, each) >= len(words):
            return each
    return None


def _count_read(words: list[str], date_format: str) -> int:
    return int(np.count_nonzero(~np.isnan(moments.by_format(words, date_format).clock)))


def read_dates(column: Cells, known: Date, formats: Sequence[str], is_training: bool) -> Dates:
    """Read a column of dates. The `formats` that the user gave overrule what training knew."""
    kind = column.array.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        try:
            clock, offset = moments.of_timestamps(column.array)
        except pa.ArrowInvalid:
            raise InputError(
                f"column {quote(column.name)} holds {kind}, whose zone this computer does not "
                "know; convert it to UTC."
            ) from None
    else:
        (clock, offset), known = _read_text(column, known, formats)

    offsets = offset[~np.isnan(offset)]
    if is_training and offsets.any():
        # A zone that is at UTC for part of the year, as London is, needs nothing added.
        usual = np.median(offsets) / MICROSECONDS_PER_HOUR if offsets.all() else 0.0
        known = replace(known, utc_offset=float(usual))
    if known.utc_offset is None:
        clock = clock - np.nan_to_num(offset)
    else:
        clock = clock + known.utc_offset * MICROSECONDS_PER_HOUR * (offset == 0)
    return Dates(clock / MICROSECONDS_PER_SECOND / SECONDS_PER_DAY, known)


def _read_text(column: Cells, known: Date, formats: Sequence[str]) -> tuple[Moments, Date]:
    """Read each distinct cell by any format that suits the column, or else by its own look."""
    words, word_of_row = cells.distinct(cells.stacked([column.text()]))
    clock, offset = np.full((2, len(words)), np.nan)
    is_present = ~cells.are_missing_numbers(words)

    def those(is_marked: Mask) -> pa.Array:
        return words.filter(pa.array(is_marked))

    given_format = format_for(those(is_present), formats)
    if date_format := given_format or known.format:
        read = moments.by_format(those(is_present).to_pylist(), date_format)
        clock[is_present], offset[is_present] = read
        known = replace(known, format=date_format)

    # A format that does not fit the cells exactly, as for lack of a time, still gives their order.
    orders = [_ORDERS.get(each[:2]) for each in ([given_format] if given_format else formats)]
    day_first = next((order for order in orders if order is not None), known.day_first)
    is_left = is_present & np.isnan(clock)
    has_an_order = bool(date_format)
    if is_left.any():
        by_day, by_month = moments.parse(those(is_left))
        needs_order = np.zeros(len(words), bool)
        needs_order[is_left] = ~np.isclose(by_day.clock, by_month.clock, 0, 0, equal_nan=True)
        has_an_order |= bool(needs_order.any())
        if day_first is None and needs_order.any():
            failures = np.isnan(by_day.clock).sum(), np.isnan(by_month.clock).sum()
            if failures[0] == failures[1]:
                fault, remedy = "may have the day or the month first", _remedy(those(needs_order))
                raise column.error_at(needs_order[word_of_row], fault, remedy, "categorical")
            day_first = bool(failures[0] < failures[1])
        clock[is_left], offset[is_left] = by_day if day_first else by_month
    if has_an_order:
        known = replace(known, day_first=day_first)

    is_bad = is_present & np.isnan(clock)
    if is_bad.any() and not known.allows_missing:
        fault = "cannot be read as a date"
        if known.day_first is not None:
            fault += f" with the {'day' if known.day_first else 'month'} first"
        remedies = _remedy(those(is_bad)), "allow_missing", "categorical"
        raise column.error_at(is_bad[word_of_row], fault, *remedies)
    return Moments(clock[word_of_row], offset[word_of_row]), known


def _remedy(words: pa.Array) -> tuple[str, list[str]]:
    """Return the remedy of a format, with the common ones that can read these cells."""
    sample = words[:_TRIAL_CELLS].to_pylist()
    formats = [each for each in _COMMON_FORMATS if _count_read(sample, each) == len(sample)]
    return "date_format", formats or ["FORMAT"]


def may_be_packed(values: Floats) -> bool:
    """Return whether whole numbers could be dates that are written like 20240131."""
    values = values[~np.isnan(values)][:_TRIAL_CELLS]
    words = [f"{value:.0f}" for value in values]
    is_in_range = ((values >= 1900_00_00) & (values < 2100_00_00)).all()
    return bool(is_in_range) and _count_read(words, PACKED_FORMAT) == len(words)
