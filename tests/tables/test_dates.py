"""Dates, against Python's own calendar, and rows from after the training period."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from usvm_cli.features import Date
from usvm_cli.features.kinds.dates import Calendar
from usvm_cli.tables.cells import Cells
from usvm_cli.tables.dates import read_dates

MOMENTS = st.datetimes(datetime(1600, 1, 1), datetime(2400, 1, 1)).map(
    lambda moment: moment.replace(second=0, microsecond=0, tzinfo=UTC, fold=0)
)
WRITINGS = [
    (lambda m: m.isoformat(), None),
    (lambda m: f"{m:%Y-%m-%d %H:%M:%S}", None),
    (lambda m: m.astimezone(timezone(-timedelta(minutes=30))).strftime("%Y/%m/%d %H:%M%z"), None),
    (lambda m: f"{m.year}/{m.month}/{m.day} {m.hour}:{m:%M} UTC", None),
    (lambda m: f"{m:%a, %d %b %Y %H:%M:%S} GMT", None),
    (lambda m: f"{m:%B %d, %Y, %I:%M %p}", None),
    (lambda m: f"{m.year}年{m.month}月{m.day}日 {m:%H:%M}", None),
    (lambda m: m.astimezone(timezone(timedelta(hours=9))).isoformat(), None),
    (lambda m: f"{m:%d.%m.%Y %H:%M}", True),
    (lambda m: f"{m.month}/{m.day}/{m.year} {m:%I:%M:%S %p}", False),
]


@given(st.lists(MOMENTS, min_size=1, max_size=5), st.sampled_from(WRITINGS))
def test_a_date_is_the_moment_that_python_wrote(moments, writing):
    write, day_first = writing
    column = Cells("d", pa.array([*map(write, moments), "NA"]), np.arange(len(moments) + 1))
    days = read_dates(column, Date("d", day_first=day_first), (), False).days
    assert days[:-1].tolist() == [moment.timestamp() / 86_400 for moment in moments]
    assert np.isnan(days[-1])
    expected = [(moment.weekday(), moment.month - 1, moment.hour) for moment in moments]
    assert list(zip(*Calendar.of(days[:-1]), strict=True)) == expected


def shop(start, rows=150, seed=0):
    """It is busy at weekends, whatever the year."""
    random = np.random.default_rng(seed)
    when = pd.Timestamp(start) + pd.to_timedelta(random.integers(90 * 24, size=rows), "h")
    return pd.DataFrame({"when": when, "busy": np.where(when.day_of_week >= 5, "yes", "no")})


@pytest.mark.parametrize("flags", ["", "-t rbf", "-t poly -r 1", "-t rbf --reject 0.05"])
def test_the_weekday_is_learnt_and_still_holds_years_later(usvm, flags):
    shop("2020-01-01").to_csv("x.csv", index=False)
    shop("2026-02-01", seed=1).to_csv("later.csv", index=False)
    fate = usvm.json(f"train x.csv --label busy -c 10 {flags}")["columns"]["when"]
    assert fate == "a date, as elapsed days, weekday, hour"
    result = usvm.json("predict model.json later.csv")
    assert result["accuracy"] > (0.8 if "reject" in flags else 0.9)
    assert result["columns"]["when"]["out_of_range"] == 1
    usvm("dual-check x.csv --model-file model.json")


def test_a_linear_trend_goes_on_for_one_more_period_and_a_kernel_stops(usvm):
    days = pd.Timestamp("2020-01-06") + pd.to_timedelta(np.arange(0, 701, 7), "D")
    pd.DataFrame({"day": days, "sales": np.arange(0.0, 701, 7)}).to_csv("x.csv", index=False)
    later = days[-1] + pd.to_timedelta([0, 364, 3640, 7280], "D")
    pd.DataFrame({"day": later}).to_csv("later.csv", index=False)
    usvm("train x.csv --label sales --model svr --epsilon 0")
    assert np.array(usvm.labels("later.csv"), float) == pytest.approx([700, 1064, 1400, 1400], 0.01)
    usvm("train x.csv --label sales --model svr --epsilon 0 -t rbf")
    assert np.array(usvm.labels("later.csv"), float) == pytest.approx([700] * 4, 0.1)


def test_the_order_of_day_and_month_is_decided_in_training(usvm):
    frame = shop("1996-10-01")
    frame.to_csv("x.csv", index=False, date_format="%m/%d/%Y")
    assert "month first" in usvm.json("train x.csv --label busy")["columns"]["when"]
    usvm.put("open.csv", "when / 11/02/1996")
    usvm.put("iso.csv", "when / 1996-11-02")
    usvm.put("other.csv", "when / 02.11.1996 / 30.11.1996")
    assert usvm.scores("open.csv") == usvm.scores("iso.csv")
    usvm.refuses("predict model.json other.csv", "--date-format %d.%m.%Y")
    assert usvm.scores("other.csv --date-format %d.%m.%Y")[0] == usvm.scores("iso.csv")

    frame.to_csv("x.csv", index=False, date_format="%Y%m%d")
    usvm("train x.csv --label busy --date-format %Y%m%d -o digits.json")
    assert usvm.scores("x.csv", "digits.json")[:5] == pytest.approx(
        np.where(frame.busy[:5] == "yes", 1, -1), abs=0.01
    )
    usvm.refuses("predict digits.json open.csv", "the day or the month first")


def test_whole_months_are_dates_without_a_weekday(usvm):
    months = [f"{2020 + i // 12}-{i % 12 + 1:02}" for i in range(36)]
    pd.DataFrame({"m": months, "y": np.arange(36) % 12 > 8}).to_csv("x.csv", index=False)
    assert usvm.json("train x.csv --label y")["columns"]["m"] == "a date, as elapsed days, month"


@pytest.mark.parametrize(("periods", "step"), [(730, "D"), (400, "h"), (90, "D")])
def test_later_rows_are_no_outliers_for_being_later(usvm, periods, step):
    when = pd.date_range("2022-03-25", periods=periods + 200, freq=step)
    frame = pd.DataFrame({"t": when, "x": np.random.default_rng(0).normal(size=len(when))})
    frame[:periods].to_csv("x.csv", index=False)
    frame[periods:].to_csv("later.csv", index=False)
    frame[periods:].assign(x=9.0).to_csv("strange.csv", index=False)
    usvm("train x.csv --model one-class")
    assert usvm.json("predict model.json later.csv")["outside"] < 0.12
    assert usvm.json("predict model.json strange.csv")["outside"] == 1
    usvm("dual-check x.csv --model-file model.json")


def test_times_with_a_zone_are_read_on_their_own_clock(usvm):
    def hours(start):
        when = pd.date_range(start, periods=240, freq="h", tz="America/New_York")
        return pd.DataFrame({"t": when, "open": (when.hour >= 9) & (when.hour < 17)})

    hours("2023-01-02").to_parquet("winter.parquet")
    usvm("train winter.parquet --label open -c 10")
    summer = hours("2023-07-03")
    summer.to_csv("zoned.csv", index=False)
    summer.assign(t=summer.t.dt.tz_localize(None)).to_csv("bare.csv", index=False)
    winter = hours("2024-01-08")
    winter.assign(t=winter.t.dt.tz_convert("UTC")).to_csv("utc.csv", index=False)
    for name in ("zoned.csv", "bare.csv", "utc.csv"):
        assert usvm.json(f"predict model.json {name}")["accuracy"] == 1
