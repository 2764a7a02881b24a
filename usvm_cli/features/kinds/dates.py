"""Columns of dates, which give the elapsed time and the place in the week, the year and the day."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np

from usvm_cli.arrays import Floats, Ints, indices_in
from usvm_cli.features.kinds.base import Amounts, CellReader, ColumnUse, Entries, Exported

if TYPE_CHECKING:
    from usvm_cli.export.onnx.graph import Graph

SECONDS_PER_DAY = 86_400

# The English names, which do not follow the locale as those of the calendar module do.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

# The days that dates must span to have been through a whole day, a week and a year. Each is one
# step short of its cycle, as from 1 January to 1 December.
_DAY_SPAN = 0.95
_WEEK_SPAN = 6
_YEAR_SPAN = 330

# The days from 1 March of the year 0 to 1 January 1970.
_DAYS_BEFORE_1970 = 719_468

# The days in 400 years, after which the calendar repeats.
_DAYS_PER_ERA = 146_097


class Calendar(NamedTuple):
    """Where some moments fall. Monday and January are 0."""

    weekday: Any
    month: Any
    hour: Any

    @classmethod
    def of(cls, days: Any) -> Self:
        """Place days since 1970. Plain arithmetic serves both an array and an ONNX tensor."""
        seconds = (days * SECONDS_PER_DAY + 0.5) // 1
        day = seconds // SECONDS_PER_DAY
        # Years are counted from March here, so that a leap day is the last of its year.
        day_of_era = (day + _DAYS_BEFORE_1970) % _DAYS_PER_ERA
        leap_days = day_of_era // 1460 - day_of_era // 36_524 + day_of_era // (_DAYS_PER_ERA - 1)
        year = (day_of_era - leap_days) // 365
        day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
        months_from_march = (5 * day_of_year + 2) // 153  # Every five months have 153 days.
        return cls(
            weekday=(day + 3) % 7,  # 1970 began on a Thursday.
            month=(months_from_march + 2) % 12,
            hour=seconds % SECONDS_PER_DAY // 3600,
        )


class Date(Amounts, frozen=True, tag="date"):
    """A date, perhaps with a time. Its first feature is the number of days since 1970 began.

    Each of `weekdays`, `months` and `hours` is then a feature that is 1 in its rows. Monday and
    January are 0. `format` is a strptime format that the user gave, and `day_first` says how
    training read a date such as 01/02/2024. With `ignores_elapsed`, the first feature is constant.

    Times are taken to UTC, unless training's had another zone. Each is then read on its own clock,
    and `utc_offset` hours are added to one that is in UTC.
    """

    weekdays: tuple[Annotated[int, msgspec.Meta(ge=0, le=6)], ...] = ()
    months: tuple[Annotated[int, msgspec.Meta(ge=0, le=11)], ...] = ()
    hours: tuple[Annotated[int, msgspec.Meta(ge=0, le=23)], ...] = ()
    format: str | None = None
    day_first: bool | None = None
    utc_offset: Annotated[float, msgspec.Meta(ge=-100, le=100)] | None = None
    ignores_elapsed: bool = False

    def with_calendar(self, days: Floats) -> Self:
        """Return the column with the weekdays, months and hours of these days.

        Each counts only if the days span its whole cycle. Otherwise it would only restate the
        elapsed time, and mislead once the two part.
        """
        days = np.unique(days[~np.isnan(days)])
        weekdays, months, hours = (
            tuple(np.flatnonzero(np.bincount(part.astype(np.int64))).tolist())
            for part in Calendar.of(days)
        )
        dates = np.floor(days).astype(np.int64).astype("datetime64[D]")
        if len(np.unique(dates - dates.astype("datetime64[M]"))) == 1:
            weekdays = ()  # The dates stand for whole months, so their weekdays are chance.
        period = days[-1] - days[0]
        return msgspec.structs.replace(
            self,
            weekdays=weekdays if len(weekdays) > 1 and period >= _WEEK_SPAN else (),
            months=months if len(months) > 1 and period >= _YEAR_SPAN else (),
            hours=hours if len(hours) > 1 and period >= _DAY_SPAN else (),
        )

    @property
    def _known(self) -> Calendar:
        return Calendar(self.weekdays, self.months, self.hours)

    @property
    def size(self) -> int:
        return 1 + sum(map(len, self._known))

    @property
    def amount_count(self) -> int:
        return 1

    @property
    def description(self) -> str:
        parts = [name for name, known in self._known._asdict().items() if known]
        order = {None: "", True: " (day first)", False: " (month first)"}[self.day_first]
        clock = "" if self.utc_offset is None else " in local time"
        if not self.ignores_elapsed:
            parts.insert(0, "elapsed days")
        return f"a date{order}{clock}, as {', '.join(parts)}"

    def title(self, offset: int) -> str:
        titles = [
            self.name,
            *(f"{self.name}: weekday = {WEEKDAYS[weekday]}" for weekday in self.weekdays),
            *(f"{self.name}: month = {MONTHS[month]}" for month in self.months),
            *(f"{self.name}: hour = {hour}" for hour in self.hours),
        ]
        return titles[offset]

    def read(self, cells: CellReader) -> Floats:
        return cells.days(self)

    def entries(self, values: Floats, novelty: float | None) -> Entries:
        """A weekday, month or hour that training never saw sets no feature, as time must go on."""
        elapsed = super().entries(values, novelty)
        nonzeros = [elapsed.values]
        offsets: list[Ints] = [np.zeros(len(values), np.int64)]
        start = 1
        for known, of_row in zip(self._known, Calendar.of(values), strict=True):
            if known:
                indices = indices_in(np.array(known), of_row)
                nonzeros.append(indices >= 0)
                offsets.append(start + np.maximum(indices, 0))
                start += len(known)
        are_markers = elapsed.are_markers & (np.arange(len(offsets)) == 0)
        return Entries(np.column_stack(nonzeros), np.column_stack(offsets), are_markers)

    def export(self, graph: Graph, input_name: str, use: ColumnUse) -> Exported:
        days = self._input(graph, input_name)
        exported = self._export_amounts(days, use)
        start = 1
        for known, of_row in zip(self._known, Calendar.of(days), strict=True):
            is_used = use.is_used[start : start + len(known)]
            start += len(known)
            if is_used.any():
                one_hot = of_row.equals(np.array(known)[is_used, None])
                exported.values.append(one_hot.cast(np.float64))
            if use.novelty and not is_used.all():
                one_hot = of_row.equals(np.array(known)[~is_used, None])
                exported.unseen.append(one_hot.cast(np.float64))
        return exported

    @property
    def input_description(self) -> dict[str, Any]:
        clock = "UTC" if self.utc_offset is None else "on the local clock"
        return super().input_description | {"unit": f"days since 1970-01-01 00:00 {clock}"}
