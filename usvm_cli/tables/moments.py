"""What the text of a cell says as a date: the time on its clock, and its zone."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from usvm_cli.arrays import Floats, Ints, Mask
from usvm_cli.features.kinds.dates import MONTHS
from usvm_cli.tables import cells
from usvm_cli.tables.times import MICROSECONDS_PER_HOUR, microseconds_in, numbers_in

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
    rf"|{_MONTH}[- ]\d{{4}})$|^\d{{4}}年\d\d?月\d\d?日"
)

# Matches a date in lower case, as two or three fields in any order, and then any time and zone.
_FIELDS = (
    rf"^{_WEEKDAY}(?P<first>\d{{1,4}}|[a-z]{{3,9}})\.?[-/. ](?P<second>\d{{1,4}}|[a-z]{{3,9}})"
    r"(?:\.?,?[-/. ](?P<third>\d{1,4})"
    r"(?:(?:t|,? +)(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?P<half>[ap]m)? ?(?:(?P<zone_hours>[+-]\d\d):?(?P<zone_minutes>\d\d)?)?)?)?"
    r"(?P<utc>z| ?utc| gmt)?$"
)

# Matches the zone at the end of a time in ISO 8601, such as "Z" or "+01:00".
_ISO_ZONE = r"(Z|[+-]\d\d(:?\d\d)?)$"

# A cast that fails is slow, so it is first tried on so many cells.
_TRIAL_CELLS = 20

_START_OF_1970 = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


class Moments(NamedTuple):
    """Some dates. Both fields are in microseconds."""

    clock: Floats  # since 1970 began on the cell's own clock, or NaN if it is no date
    offset: Floats  # how far that clock is ahead of UTC, or NaN if the cell names no zone


def by_format(words: list[str], date_format: str) -> Moments:
    """Read the words by a strptime format."""
    clock, offset = np.full((2, len(words)), np.nan)
    for index, word in enumerate(words):
        with suppress(ValueError, re.error):
            moment = datetime.strptime(word, date_format)
            clock[index] = (moment.replace(tzinfo=None) - _START_OF_1970) // _MICROSECOND
            if (ahead := moment.utcoffset()) is not None:
                offset[index] = ahead // _MICROSECOND
    return Moments(clock, offset)


def of_timestamps(array: pa.Array) -> Moments:
    """Read a column that has one of Arrow's types for dates. It keeps whole milliseconds."""

    def microseconds(timestamps: pa.Array) -> Floats:
        milliseconds = timestamps.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
        return milliseconds.to_numpy(zero_copy_only=False) * 1000.0

    in_utc = microseconds(array)
    zone = getattr(array.type, "tz", None)
    if zone is None:
        return Moments(in_utc, np.full(len(array), np.nan))
    clock = in_utc if zone == "UTC" else microseconds(pc.local_timestamp(array))
    return Moments(clock, clock - in_utc)


def parse(words: pa.Array) -> tuple[Moments, Moments]:
    """Read trimmed words with the day first, and with the month first.

    The two differ only for dates such as 01/02/2024.
    """
    if iso := _parse_iso(words):
        return iso, iso
    words = pc.ascii_lower(pc.utf8_normalize(words, "NFKC"))
    words = pc.replace_substring_regex(words, r"年(\d\d?)月(\d\d?)日", r"-\1-\2")
    is_match, parts = cells.extract(words, _FIELDS)
    first, second, third = (_Field.of(parts[name]) for name in ("first", "second", "third"))
    time = microseconds_in(parts)
    is_match &= time < 24 * MICROSECONDS_PER_HOUR

    zone_hours = numbers_in(parts["zone_hours"])
    minutes = np.copysign(60 * np.abs(zone_hours) + numbers_in(parts["zone_minutes"]), zone_hours)
    has_zone = pc.not_equal(pc.binary_join_element_wise(parts["zone_hours"], parts["utc"], ""), "")
    offset = np.where(cells.as_mask(has_zone), minutes * (MICROSECONDS_PER_HOUR // 60), np.nan)

    def read(day_first: bool) -> Moments:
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
        clock = dates.astype("datetime64[us]").astype(np.int64) + time
        return Moments(np.where(is_valid, clock, np.nan), offset)

    return read(day_first=True), read(day_first=False)


def _parse_iso(words: pa.Array) -> Moments | None:
    """Let Arrow read ISO 8601, which it can if all the cells name a zone or none does."""

    def cast(text: pa.Array, zone: str | None) -> Floats:
        text[:_TRIAL_CELLS].cast(pa.timestamp("us", zone))
        return text.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy().astype(float)

    with suppress(pa.ArrowInvalid):
        return Moments(cast(words, None), np.full(len(words), np.nan))
    with suppress(pa.ArrowInvalid):
        in_utc = cast(words, "UTC")
        clock = cast(pc.replace_substring_regex(words, _ISO_ZONE, ""), None)
        return Moments(clock, clock - in_utc)
    return None


class _Field(NamedTuple):
    """One of the three fields of some dates."""

    value: Ints  # a number, or that of a named month; 0 for any other word
    is_year: Mask
    is_name: Mask
    is_absent: Mask

    @classmethod
    def of(cls, text: pa.Array) -> _Field:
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
