"""An export reads ISO text and the format that it learned. For any other date it gives NULL, or is right."""

import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from babel.dates import format_datetime
from export.test_readings import moments
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tallybayes import NaiveBayes, load
from tallybayes._columns.dates import DateNotation
from tallybayes._errors import InputError

pytestmark = pytest.mark.slow

# Each is a locale and a pattern of CLDR, which Babel writes.
ISO = [
    ("en", pattern)
    for pattern in (
        "y-MM-dd",
        "y-MM-dd HH:mm",
        "y-MM-dd'T'HH:mm:ss.SSS'Z'",
        "y-MM-dd HH:mm:ss+02",
        "HH:mm:ss",
    )
]
LEARNED = [
    ("en", "dd/MM/y HH:mm"),
    ("en", "M/d/yy h:mm:ss\u202fa"),
    ("en", "EEE MMM dd y HH:mm:ss 'GMT-0400 (Amazon Standard Time)'"),
    ("en", "EEE MMM dd HH:mm:ss 'CEST' y"),
    ("en", "yMMdd'T'HHmmss"),
    ("es", "EEEE, d 'de' MMMM 'de' y, H:mm"),
    ("fr", "d MMM y HH:mm 'GMT+8'"),
    ("zh", "y年M月d日 ah:mm"),
]
OTHERS = [
    *(("en", each) for each in ("MMM d, y 'at' h a", "d.M.y", "MM-dd-y", "y/M/d", "yMMdd", "yMMddHHmmss")),
    *(("ru", "d MMMM y 'г.'"), ("de", "d. MMM y"), ("en", "'week' d M y")),
]


def written(moment, spelling):
    return format_datetime(moment, spelling[1], locale=spelling[0])


def column(cells):
    return pl.DataFrame({"when": cells})


def trained(write, **options):
    found, y = moments(600, 0)
    return NaiveBayes(families="date", **options).fit(column([*map(write, found)]), y)


@cache
def learned_in(spelling):
    return trained(lambda moment: written(moment, spelling))


def answered(engine, model, cells):
    """Asserts that each answer is the library's for that cell alone, and returns the cells that have one."""
    model.save("model.tb")
    _, predictions, probabilities = engine.predict(column(cells))
    for cell, prediction, found in zip(cells, predictions, probabilities, strict=True):
        if prediction is None:
            assert np.isnan(found).all(), cell
            continue
        try:
            expected = model.predict_proba({"when": [cell]})[0]
        except InputError:
            pytest.fail(f"The library refuses {cell!r}, and the export answers.")
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=repr(cell))
    return [cell for cell, prediction in zip(cells, predictions, strict=True) if prediction]


@st.composite
def texts(draw, own):
    """A date in some spelling, often the learned one, perhaps with a few characters changed."""
    years = draw(st.sampled_from([(1969, 2040), (1969, 2040), (1, 9999), (1290, 2710)]))
    moment = draw(st.datetimes(*(datetime.datetime(year, 1, 1) for year in years)))
    text = written(moment, draw(st.just(own) | st.sampled_from(ISO + LEARNED + OTHERS)))
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(0, len(text)))
        new = draw(st.text("0123456789 -/.:,+tTzpm(\n\xa0３", max_size=1))
        text = text[:start] + new + text[start + draw(st.integers(0, 1)) :]
    return draw(st.sampled_from([str, str.upper, str.lower]))(text)


@cache
def drawn(spelling):
    """Starting an engine costs far more than a row does, so all the examples go in one table."""
    cells = []

    @settings(
        derandomize=True,
        database=None,
        max_examples=150,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(texts(spelling), st.from_regex(r"[+-]?[0-9]{1,15}(\.[0-9]{0,3})?(e[0-9])?", fullmatch=True))
    def draw(date, number):
        cells.extend([date, number])

    draw()
    return cells


@pytest.mark.parametrize("spelling", LEARNED, ids=lambda each: each[1])
def test_the_librarys_answer_or_null(engine, spelling):
    usual = [written(each, own) for each in moments(24, 1)[0] for own in (spelling, spelling, *ISO)]
    usual[::3] = [f" {cell.upper()}\t" for cell in usual[::3]]
    usual += ["45385", "45385.75", "1712140200123", "20240403", "Pending", "#DIV/0!", "", None]
    assert answered(engine, learned_in(spelling), usual + drawn(spelling))[: len(usual)] == usual


def test_other_spellings_and_impossible_dates_give_null(engine):
    cells = [
        *("Wed Apr 03 2024 15:30:00 GMT-0400 (Amazon Standard Time)", "3 Apr 2024", "week 3 4 2024"),
        *("2023-02-29", "2024-13-01", "2024-01-05 25:00", "04/25/2024 10:00", "2567-01-05", "1445-01-05"),
        *("0000-01-05", "18000105", "２０２４-01-05", "-5", "4e4"),
    ]
    assert answered(engine, learned_in(LEARNED[0]), [*cells, "2024-02-29"]) == ["2024-02-29"]


@pytest.mark.parametrize(
    "spelling",
    [
        ("ar", "d\u200f/M\u200f/y"),
        ("fa", "y/M/d،\u200f H:mm"),
        ("hi", "d MMM y"),
        ("el", "EEEE d MMMM y h:mm a"),
        ("ja", "y/MM/dd（E）"),
        ("es", "y/MM/dd h:mm:ss a 'GMT-5'"),
        ("en", "y/MM/dd h:mm:ss a 'MESZ'"),
        ("en", "y/MM/dd h:mm:ss a 'UTC−4'"),
    ],
)
def test_other_scripts(engine, spelling, capfd):
    cells = [written(each, spelling) for each in moments(30, 1)[0]]
    assert answered(engine, learned_in(spelling), cells) == cells
    assert "DFA" not in capfd.readouterr().err  # ONNX Runtime logs each row if a pattern is too large.


def test_ordinals(engine):
    model = trained(lambda moment: f"{moment:%B} {moment.day}th, {moment.year}")
    cells = ["April 1st, 2024", "MAY 22ND, 1999", "Sept. 3rd, 2011", "July 14th, 2020"]
    assert answered(engine, model, cells) == cells


@pytest.mark.parametrize("short", [False, True])
def test_buddhist_years(engine, short):
    def write(moment):
        return f"{moment.day} {written(moment, ('th', 'MMM'))} {str(moment.year + 543)[2 * short :]}"

    cells = [*map(write, moments(20, 1)[0]), "2567-02-29", "2024-02-29"]
    assert answered(engine, trained(write), [*cells, "2568-02-29"]) == cells


@pytest.mark.parametrize("pattern", ["%Y-%d-%m", "%Y-%d-%m %H:%M %z", "%y%m%d", "%d|%b|%Y 100%%", "%Y.%j"])
def test_a_users_format_comes_first(engine, pattern):
    model = trained(lambda moment: moment.strftime(pattern), date_format={"when": pattern})
    own = [each.replace(tzinfo=datetime.UTC).strftime(pattern) for each in moments(30, 1)[0]]
    others = ["2024-04-03", "2024-04-13", "2024-04-03 10:00", "45385", "10203", "20240403"]
    found = answered(engine, model, own + others)
    assert found == others[:3] if "%j" in pattern else found[: len(own)] == own


def test_a_users_format_leaves_typed_dates_alone(database):
    if database.name == "sqlite":
        pytest.skip("SQLite has no type for dates")
    model = trained(lambda moment: f"{moment:%Y-%d-%m}", date_format={"when": "%Y-%d-%m"})
    model.save("model.tb")
    found = database.predict(column(["2024-04-03"]), types={"when": "date"})[2]
    np.testing.assert_allclose(found, model.predict_proba(column(["2024-03-04"])), atol=1e-9)


@pytest.mark.parametrize(
    "cells",
    [[45385, 20240403, 20240403153000, 1712140200, 1712140200123456789], [45385.75, 20240403.0, 1.7e15]],
)
def test_typed_numbers(database, cells):
    assert answered(database, trained(str), cells) == cells


def test_a_model_that_takes_years_as_written(engine, monkeypatch):
    model = trained(str)
    monkeypatch.setattr(DateNotation, "stored", lambda self: {"any_year": True})
    model.save("old.tb")
    cells = ["2568-03-15", "1403-01-15"]
    assert answered(engine, load("old.tb"), cells) == cells


@pytest.mark.parametrize("day_first", [True, False])
def test_a_model_that_knows_only_the_order_of_day_and_month(engine, monkeypatch, day_first):
    """Models of version 0.2.0 are so."""
    monkeypatch.setattr(DateNotation, "stored", lambda self: {"day_first": self.day_first})
    model = trained(lambda moment: moment.strftime("%d/%m/%Y %H:%M" if day_first else "%m/%d/%Y %H:%M"))
    model.save("old.tb")
    cells = ["3/4/2024", "03-04-2024 15:30", "03.04.2024 15:30:10", "3/4/24 3:30 PM", "3/4/2024 12:30:10 am"]
    assert answered(engine, load("old.tb"), [*cells, "3 Apr 2024"]) == cells
