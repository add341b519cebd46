"""Dates as people write them."""

import datetime
from operator import attrgetter
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tallybayes as tb
from tallybayes._columns.date_inference import find_date_notation
from tallybayes._columns.dates import DateNotation, checked_seconds, looks_like_date, part_of, seconds
from tallybayes._columns.inputs import as_column
from tallybayes._errors import CellError, Note

MOMENT = datetime.datetime(2024, 3, 25, 15, 4)
MIDNIGHT = datetime.datetime(2024, 3, 25)


def read(cells):
    column = as_column(cells)
    found = seconds(column, find_date_notation("when", column))
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=found[0])


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25 15:04",
        "2024-03-25T15:04:00.25Z",
        "2024-03-25 15:04:00+02",
        "2024/3/25 15:04:00 CEST",
        "03/25/2024 3:04 PM",
        "25/03/24 15:04",
        "25.03.2024, 15:04",
        "Mon, 25 Mar 2024 15:04:00 -0500",
        "Mon Mar 25 15:04:00 UTC 2024",
        "25/Mar/2024:15:04:00 +0000",
        "Monday, March 25th, 2024 at 3:04 p.m.",
        "2024年3月25日 15:04",
        "2024年3月25日15时04分",
        "2024/3/25 下午3:04:00",
        "20240325150400",
        "20240325T150400Z",
        "2024. 03. 25. 15:04",
        "Mar 25, 24 - 15:04",
        "Mon Mar 25 2024 15:04:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_a_moment_is_read_by_the_clock_on_the_wall(text):
    assert looks_like_date(text)
    assert read([text]) == MOMENT


@pytest.mark.parametrize(
    "cell", ["25-Mar-24", "25MAR2024", "25th of March 2024", "25.03.24", "20240325", 20240325, 45376.0]
)
def test_a_day_is_read_as_its_midnight(cell):
    assert read([cell]) == MIDNIGHT


def test_every_type_gives_the_same_moment():
    zoned = MOMENT.replace(tzinfo=ZoneInfo("Asia/Tokyo"))
    for cells in ([MOMENT, None], [zoned, None]):
        assert read(cells) == read(pl.Series(cells)) == read(pd.Series(cells)) == MOMENT
        assert np.isnan(checked_seconds("when", as_column(pd.Series(cells)), DateNotation(), False)[1])
    assert read([1711379040]) == read([1711379040000]) == read([np.datetime64(MOMENT)]) == MOMENT
    assert read([MIDNIGHT.date()]) == read(pl.Series([MIDNIGHT.date()])) == MIDNIGHT
    assert read(pl.Series([MOMENT.time()])).time() == MOMENT.time()


@pytest.mark.parametrize("text", ["12:30", "1.2.3", "3/4", "May", "10-20-30-40", "call at 5 pm", ""])
def test_other_things_are_not_taken_for_dates(text):
    assert not looks_like_date(text)


def test_one_plain_cell_settles_the_order_of_day_and_month():
    assert read(["03/04/2024", "25/03/2024"]).month == 4
    assert read(["03/04/2024", "03/25/2024"]).month == 3
    with pytest.warns(Note, match="either way round"):
        assert read(["03/04/2024", "05/06/2024"]).month == 3


@pytest.mark.parametrize(
    "cell, day_first", [("in 2 days", None), ("03/04/2024", None), ("25/03/2024", False)]
)
def test_a_cell_that_is_no_date_is_named(cell, day_first):
    column = as_column(["2024-01-01", cell])
    with pytest.raises(CellError, match=f"row 2, column 'when': '{cell}'"):
        checked_seconds("when", column, DateNotation(day_first), lenient=False)
    with pytest.warns(Note, match="count as missing"):
        assert np.isnan(checked_seconds("when", column, DateNotation(day_first), lenient=True)[1])


def test_parts_agree_with_the_calendar():
    moments = np.random.default_rng(0).integers(-(2**32), 2**32, 500)
    dates = moments.view("datetime64[s]").tolist()
    parts = {part: attrgetter(part) for part in ("hour", "month", "year")} | {
        "weekday": datetime.date.weekday
    }
    for part, expected in parts.items():
        assert part_of(moments.astype(float), part).tolist() == list(map(expected, dates))
        assert np.isnan(part_of(np.array([np.nan]), part)).all()


@pytest.mark.parametrize("spelling", ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d"])
def test_a_short_year_that_seems_to_come_first_gets_a_note(spelling):
    days = [(MIDNIGHT + datetime.timedelta(number)).strftime(spelling) for number in range(400)]
    with pytest.warns(Note, match="year last, but it may be first"):
        find_date_notation("when", as_column(days))


@pytest.mark.filterwarnings("error")
def test_a_short_year_that_comes_last_gets_none():
    days = [(MIDNIGHT + datetime.timedelta(9 * number)).strftime("%d/%m/%y") for number in range(200)]
    assert find_date_notation("when", as_column(days)).day_first is True


@pytest.mark.slow
@pytest.mark.parametrize("unit, kind", [(1, float), (1e3, int), (1e6, int), (1e9, int)])
def test_tuning_reads_unix_time_in_any_unit(unit, kind):
    times = 1.7e9 + np.random.default_rng(0).uniform(0, 3e7, 1500)
    y, cells = times // 3600 % 24 >= 12, (times * unit).astype(kind)
    model = tb.TunedNaiveBayes().fit({"timestamp": cells[:1200], "side": np.arange(1200) % 2}, y[:1200])
    assert model.score({"timestamp": cells[1200:], "side": np.arange(300) % 2}, y[1200:]) > 0.99
