"""Reading dates as days since 1970, and times of day or durations as hours."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.features import Date, Time
from usvm_cli.features.kinds.dates import MONTHS, SECONDS_PER_DAY
from usvm_cli.tables import cells
from usvm_cli.tables.cells import Cells

# Each way to name a month, in lower case, with its number.
_MONTH_NUMBERS = {
    name[:length].lower(): number
    for number, name in enumerate(MONTHS, start=1)
    for length in (3, len(name))
} | {"sept": 9}

_MONTH = f"(?:{'|'.join(_MONTH_NUMBERS)})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"

# Matches what people write for a date, such as "2024-01-31", "31/01/24", "31 Jan 2024", "2020-08"
# or "January 31, 2024 09:30". Not all of these can be read without a format.
DATE_LIKE = (
    rf"(?i)^{_WEEKDAY}(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|\d\d?[-/ ]{_MONTH}\.?[-/ ]\d{{2,4}}|{_MONTH}\.? \d\d?,? \d{{4}})"
    r"([T ,].*)?$|^((19|20)\d\d[-/](0[1-9]|1[0-2])|(0?[1-9]|1[0-2])/(19|20)\d\d"
    rf"|{_MONTH}[- ]\d{{4}})$"
)

# Matches a date in lower case, as two or three fields in any order, and then any time and zone.
_FIELDS = (
    rf"^{_WEEKDAY}(?P<first>\d{{1,4}}|[a-z]{{3,9}})\.?[-/. ](?P<second>\d{{1,4}}|[a-z]{{3,9}})"
    r"(?:\.?,?[-/. ](?P<third>\d{1,4})"
    r"(?:(?:t|,? +)(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|(?P<zone_hours>[+-]\d\d):?(?P<zone_minutes>\d\d)?)?)?)?"
    r"(?: ?utc| gmt)?$"
)

# Matches a time of day or a duration, such as "9:05", "1:00 PM", "30:15:07.5" or, as pandas and
# Python write them, "2 days 04:00:00" and "-1 day, 23:00:00".
TIME = (
    r"(?i)^(?:(?P<days>-?\d+) days?,? \+?)?(?P<hour>\d{1,6}):(?P<minute>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?[ \x{202f}]?(?P<half>[ap]m)?$"
)

# The formats of dates that a message may suggest, each of which may be followed by a time.
_COMMON_FORMATS = [
    date.replace("/", mark) + time
    for date in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d/%b/%y")
    for mark in "/-. "
    for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
]

# A format is tried on so many cells, to see whether it suits their column.
_TRIAL_CELLS = 20

# Stands for the microseconds of a time that is not valid. It still fits in an int64.
_NO_TIME = 2.0**62

_MICROSECONDS_PER_SECOND = 10**6
_MICROSECONDS_PER_HOUR = 3600 * _MICROSECONDS_PER_SECOND


class Dates(NamedTuple):
    days: Floats  # NaN for a missing one
    day_first: bool | None  # how cells such as 01/02/2024 were read, if there were any
    format: str | None = None  # the strptime format that suited the column, if one was given


def format_for(text: pa.Array, formats: Sequence[str]) -> str | None:
    """Return the strptime format that reads most of the first cells, if any reads half of them."""
    words = text[:_TRIAL_CELLS].to_pylist()
    counts = [sum(not np.isnan(_by_format(word, each)) for word in words) for each in formats]
    return (
        formats[int(np.argmax(counts))]
        if words and 2 * max(counts, default=0) >= len(words)
        else None
    )


def is_day_first(date_format: str) -> bool | None:
    """Return whether a format starts with the day, or None if it starts with no day or month."""
    return {"%d": True, "%m": False}.get(date_format[:2].replace("%e", "%d"))


def read_dates(column: Cells, known: Date, formats: Sequence[str]) -> Dates:
    """Read a column of dates. The `formats` that the user gave overrule what training knew."""
    kind = column.array.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        milliseconds = column.array.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
        return Dates(milliseconds.to_numpy(zero_copy_only=False) / 1000 / SECONDS_PER_DAY, None)

    all_words, word_of_row = cells.distinct(cells.stacked([column.text()]))
    is_present = ~cells.are_missing_numbers(all_words)
    words = all_words.filter(pa.array(is_present))
    seconds = np.full(len(words), np.nan)
    if date_format := format_for(words, formats) or known.format:
        seconds = np.array([_by_format(word, date_format) for word in words.to_pylist()], float)

    def of_rows(of_word: np.ndarray, if_missing: object) -> np.ndarray:
        of_all_words = np.full(len(all_words), if_missing, of_word.dtype)
        of_all_words[is_present] = of_word
        return of_all_words[word_of_row]

    is_left = np.isnan(seconds)
    day_first = known.day_first
    for each in formats:
        if is_day_first(each) is not None and (each == date_format or date_format is None):
            day_first = is_day_first(each)
    has_an_order = date_format is not None
    if is_left.any():
        if_day_first, if_month_first = _parse(words.filter(pa.array(is_left)))
        needs_order = ~np.isclose(if_day_first, if_month_first, 0, 0, equal_nan=True)
        has_an_order |= bool(needs_order.any())
        if day_first is None and needs_order.any():
            failures = np.isnan(if_day_first).sum(), np.isnan(if_month_first).sum()
            if failures[0] == failures[1]:
                is_open = np.zeros(len(words), bool)
                is_open[is_left] = needs_order
                fault = "may have the day or the month first"
                remedy = _suggestion(words.filter(pa.array(is_open)))
                raise column.error_at(of_rows(is_open, False), fault, remedy, "categorical")
            day_first = bool(failures[0] < failures[1])
        seconds[is_left] = if_day_first if day_first else if_month_first

    is_bad = np.isnan(seconds)
    if is_bad.any() and not known.allows_missing:
        fault = "cannot be read as a date"
        if day_first is not None:
            fault += f" with the {'day' if day_first else 'month'} first"
        remedy = _suggestion(words.filter(pa.array(is_bad)))
        raise column.error_at(of_rows(is_bad, False), fault, remedy, "allow_missing", "categorical")
    return Dates(
        of_rows(seconds, np.nan) / SECONDS_PER_DAY, day_first if has_an_order else None, date_format
    )


def _suggestion(words: pa.Array) -> tuple[str, list[str]]:
    """Return the remedy of a format, with the common ones that can read these cells."""
    sample = words[:_TRIAL_CELLS].to_pylist()
    formats = [
        each
        for each in _COMMON_FORMATS
        if not any(np.isnan(_by_format(word, each)) for word in sample)
    ]
    return "date_format", formats or ["FORMAT"]


def _by_format(word: str, date_format: str) -> float:
    """Return the seconds since 1970 of a date in that format, or NaN if it is not one."""
    with suppress(ValueError, OverflowError, re.error):
        moment = datetime.strptime(word, date_format)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.nan


def _parse(words: pa.Array) -> tuple[Floats, Floats]:
    """Return the seconds since 1970 if the day comes first, and if the month does.

    The two differ only for dates such as 01/02/2024. A cell that is no date gives NaN.
    """
    for zone in (None, "UTC"):  # Arrow reads ISO 8601, if all the cells name a zone or none does.
        with suppress(pa.ArrowInvalid):
            words[:_TRIAL_CELLS].cast(pa.timestamp("us", zone))
            microseconds = words.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy()
            return (microseconds / _MICROSECONDS_PER_SECOND,) * 2

    is_match, parts = cells.extract(pc.ascii_lower(pc.utf8_normalize(words, "NFKC")), _FIELDS)
    first, second, third = (_Field.of(parts[name]) for name in ("first", "second", "third"))
    time = _microseconds(parts)
    is_match &= time < 24 * _MICROSECONDS_PER_HOUR
    zone = 60 * np.abs(_numbers(parts["zone_hours"])) + _numbers(parts["zone_minutes"])
    time -= np.copysign(zone, _numbers(parts["zone_hours"])) * 60 * _MICROSECONDS_PER_SECOND

    def seconds(day_first: bool) -> Floats:
        is_day_first = third.is_year & (second.is_name | (day_first & ~first.is_name))
        has_no_day = third.is_absent & (first.is_year | second.is_year)
        year = np.select([first.is_year, third.is_year], [first.value, third.value], second.value)
        month = np.where(first.is_year | is_day_first, second.value, first.value)
        day = np.select(
            [has_no_day, first.is_year, is_day_first], [1, third.value, first.value], second.value
        )
        months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        dates = months.astype("datetime64[D]") + (day - 1)
        is_valid = is_match & (first.is_year | third.is_year | has_no_day)
        is_valid &= (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
        microseconds = dates.astype("datetime64[us]").astype(np.int64) + time.astype(np.int64)
        return np.where(is_valid, microseconds / _MICROSECONDS_PER_SECOND, np.nan)

    return seconds(day_first=True), seconds(day_first=False)


class _Field(NamedTuple):
    """One of the three fields of some dates."""

    value: Ints  # a number, or that of a named month; 0 for any other word
    is_year: Mask
    is_name: Mask
    is_absent: Mask

    @classmethod
    def of(cls, text: pa.Array) -> "_Field":
        words, word_of = cells.distinct(text)
        fields = [
            (
                int(word) if word.isdigit() else _MONTH_NUMBERS.get(word, 0),
                word.isdigit() and len(word) == 4,
                word.isalpha(),
                not word,
            )
            for word in words.to_pylist()
        ]
        return cls(*(np.array(field)[word_of] for field in zip(*fields, strict=True)))


def _numbers(text: pa.Array) -> Floats:
    """Return the numbers in the groups of a pattern, with 0 for a group that is absent."""
    text = pc.if_else(pc.equal(text, ""), "0", pc.replace_substring(text, ",", "."))
    return text.cast(pa.float64()).to_numpy()


def _microseconds(parts: dict[str, pa.Array]) -> Floats:
    """Return the time since midnight that the groups of a pattern give, or else `_NO_TIME`."""
    hour, minute, seconds = (_numbers(parts[name]) for name in ("hour", "minute", "seconds"))
    half = pc.ascii_lower(parts["half"])
    has_half = cells.as_mask(pc.not_equal(half, ""))
    is_valid = (minute < 60) & (seconds < 61) & (~has_half | (hour <= 12))
    hour = np.where(has_half, hour % 12 + 12 * cells.as_mask(pc.equal(half, "pm")), hour)
    # Digits past the microsecond are dropped, but not those that only rounding made.
    fraction = np.floor(np.round(seconds * _MICROSECONDS_PER_SECOND, 3))
    microseconds = (60 * hour + minute) * 60 * _MICROSECONDS_PER_SECOND + fraction
    return np.where(is_valid, microseconds, _NO_TIME)


def read_hours(column: Cells, known: Time) -> Floats:
    """Read a column of times of day or of durations. A missing one is NaN."""
    array = column.array
    if pa.types.is_time(array.type) or pa.types.is_duration(array.type):
        kind = pa.time64("us") if pa.types.is_time(array.type) else pa.duration("us")
        microseconds = array.cast(kind, safe=False).cast(pa.int64())
        return microseconds.to_numpy(zero_copy_only=False) / _MICROSECONDS_PER_HOUR
    words, word_of_row = cells.distinct(cells.stacked([column.text()]))
    is_match, parts = cells.extract(words, TIME)
    microseconds = _microseconds(parts)
    is_match &= microseconds < _NO_TIME
    microseconds += 24 * _MICROSECONDS_PER_HOUR * _numbers(parts["days"])
    is_bad = ~is_match & ~cells.are_missing_numbers(words)
    if is_bad.any() and not known.allows_missing:
        fault = "is not a time such as 13:30 or 1:30 PM"
        raise column.error_at(is_bad[word_of_row], fault, "allow_missing", "categorical")
    return np.where(is_match, microseconds / _MICROSECONDS_PER_HOUR, np.nan)[word_of_row]
