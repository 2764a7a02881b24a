"""Reading times of day and durations, as hours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats
from usvm_cli.features import Time
from usvm_cli.tables import cells
from usvm_cli.tables.cells import Cells

# Matches a time of day or a duration, such as "9:05", "1:00 PM", "30:15:07.5" or, as pandas and
# Python write them, "2 days 04:00:00" and "-1 day, 23:00:00".
TIME = (
    r"(?i)^(?:(?P<days>-?\d+) days?,? \+?)?(?P<hour>\d{1,6}):(?P<minute>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?[ \x{202f}]?(?P<half>[ap]m)?$"
)

# The formats that say what a time of two parts is, each with whether it starts with the minutes.
FORMATS = {"%H:%M": False, "%M:%S": True}

MICROSECONDS_PER_SECOND = 10**6
MICROSECONDS_PER_HOUR = 3600 * MICROSECONDS_PER_SECOND


class Times(NamedTuple):
    hours: Floats  # NaN for a missing one
    minutes_first: bool | None = None  # how cells such as 58:10 were read, if that was said


def read_times(column: Cells, known: Time, formats: Sequence[str]) -> Times:
    """Read a column of times. Any of the `FORMATS` that the user gave overrules training."""
    array = column.array
    if pa.types.is_time(array.type) or pa.types.is_duration(array.type):
        kind = pa.time64("us") if pa.types.is_time(array.type) else pa.duration("us")
        as_numbers = array.cast(kind, safe=False).cast(pa.int64())
        return Times(as_numbers.to_numpy(zero_copy_only=False) / MICROSECONDS_PER_HOUR)

    words, word_of_row = cells.distinct(cells.stacked([column.text()]))
    is_match, parts = cells.extract(words, TIME)
    days = numbers_in(parts["days"])
    hours = np.where(is_match, 24 * days + microseconds_in(parts) / MICROSECONDS_PER_HOUR, np.nan)
    is_bad = np.isnan(hours) & ~cells.are_missing_numbers(words)
    if is_bad.any() and not known.allows_missing:
        fault = "is not a time such as 13:30 or 1:30 PM"
        raise column.error_at(is_bad[word_of_row], fault, "allow_missing", "categorical")

    # Beside 1:02:10, a cell such as 58:10 may well be minutes and seconds.
    has_seconds = cells.as_mask(pc.not_equal(parts["seconds"], ""))
    is_short = is_match & ~has_seconds & cells.as_mask(pc.equal(parts["half"], ""))
    minutes_first = next(
        (FORMATS[each] for each in formats if each in FORMATS), known.minutes_first
    )
    if minutes_first is None and is_short.any() and has_seconds.any():
        fault = "may be hours and minutes, or minutes and seconds"
        raise column.error_at(is_short[word_of_row], fault, ("date_format", list(FORMATS)))
    if minutes_first:
        hours[is_short] /= 60
    return Times(hours[word_of_row], minutes_first)


def numbers_in(group: pa.Array) -> Floats:
    """Return the numbers in a group of a pattern, with 0 where the group is absent."""
    text = pc.if_else(pc.equal(group, ""), "0", pc.replace_substring(group, ",", "."))
    return text.cast(pa.float64()).to_numpy()


def microseconds_in(parts: dict[str, pa.Array]) -> Floats:
    """Return the time that the groups hour, minute, seconds and half give, or NaN if it is none."""
    hour, minute, seconds = (numbers_in(parts[name]) for name in ("hour", "minute", "seconds"))
    half = pc.ascii_lower(parts["half"])
    has_half = cells.as_mask(pc.not_equal(half, ""))
    is_valid = (minute < 60) & (seconds < 61) & (~has_half | (hour <= 12))
    hour = np.where(has_half, hour % 12 + 12 * cells.as_mask(pc.equal(half, "pm")), hour)
    # Digits past the microsecond are dropped, but not those that only rounding made.
    of_seconds = np.floor(np.round(seconds * MICROSECONDS_PER_SECOND, 3))
    microseconds = (60 * hour + minute) * 60 * MICROSECONDS_PER_SECOND + of_seconds
    return np.where(is_valid, microseconds, np.nan)
