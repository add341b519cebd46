"""No setting of a session or a process changes an export's answer."""

import datetime
import locale
import shutil
import subprocess
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from export.conftest import start
from export.test_cells import AWKWARD, NUMBERS, column, telling
from export.test_readings import moments

from tallybayes import NaiveBayes

pytestmark = pytest.mark.slow

SETTINGS = [
    ("postgres", "SET DateStyle = 'ISO, DMY'"),
    ("postgres", "SET DateStyle = 'SQL, DMY'"),
    ("postgres", "SET DateStyle = 'Postgres, MDY'"),
    ("postgres", "SET DateStyle = German"),
    ("duckdb", "SET Calendar = 'japanese'"),
]
# Each type has the part of a timestamp that it holds.
TYPES = {
    "date": datetime.datetime.date,
    "time": datetime.datetime.time,
    "timestamp": lambda moment: moment,
    "timestamptz": lambda moment: moment.replace(tzinfo=datetime.UTC).astimezone(ZoneInfo("Europe/Berlin")),
}


def answers(engine, model, cells, kind, *settings):
    """The probabilities for a column of some type, into which the cells are loaded as text."""
    model.save("model.tb")
    frame = column([None if cell is None else str(cell) for cell in cells])
    return engine.predict(frame, types={"x": kind}, settings=settings)[2]


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("name, setting", SETTINGS)
def test_typed_dates(cli, name, setting, kind):
    engine, (found, y) = start(name, cli), moments(200, 0)
    found[:2] = found[0].replace(microsecond=250_000), found[1].replace(second=0)
    cells = [*map(TYPES[kind], found), None]
    for model in (
        NaiveBayes(families="date").fit({"x": [f"{each:%m/%d/%Y %H:%M}" for each in found]}, y),
        NaiveBayes(families="categorical").fit({"x": cells[:100]}, y[:100]),
    ):
        given = answers(engine, model, cells, kind, setting, "SET TimeZone = 'Europe/Berlin'")
        np.testing.assert_allclose(given, model.predict_proba({"x": cells}), atol=1e-9)


@pytest.mark.parametrize(
    "kind, cells",
    [
        ("time", ["08:30", "17:45:10.50"]),
        ("timestamp", ["2024-04-03T08:30", "2024-04-03 08:30:00.25"]),
        ("timestamptz", ["2024-04-03 08:30:00+00", "2024-04-04T08:30:00Z"]),
    ],
)
@pytest.mark.parametrize("name", ["duckdb", "postgres"])
def test_a_typed_cell_is_the_category_that_it_was_loaded_from(cli, name, kind, cells):
    model = telling(cells)
    given = answers(start(name, cli), model, cells, kind, "SET TimeZone = 'UTC'")
    np.testing.assert_allclose(given, model.predict_proba(column(cells)), atol=1e-9)


def test_a_domain_is_read_as_its_type(cli):
    model, cells = telling(["2024-04-03", "2024-03-04"]), ["2024-04-03", "2024-03-04"]
    changes = "CREATE DOMAIN day AS date", "ALTER TABLE data ALTER x TYPE day", "SET DateStyle = German"
    given = answers(start("postgres", cli), model, cells, "date", *changes)
    np.testing.assert_allclose(given, model.predict_proba(column(cells)), atol=1e-9)


@pytest.mark.parametrize("digits", [1, 0, -14])
def test_doubles_keep_every_digit(cli, digits):
    engine, setting = start("postgres", cli), f"SET extra_float_digits = {digits}"
    cells = [0.3, 0.1 + 0.2, -1 / 3, 0.0, 1e22, 2.5e-9, 123456.789, None]
    given = answers(engine, model := telling(cells[:-1]), cells, "float8", setting)
    np.testing.assert_allclose(given, model.predict_proba(column(cells)), atol=1e-9)

    model = NaiveBayes(families="gaussian").fit(column([0.0, 2, 1, 5]), list("aabb"))
    cells += [5e-324, -2.3e-308, np.nan]
    given = answers(engine, model, [*cells, np.inf], "float8", setting)
    np.testing.assert_allclose(given, [*model.predict_proba(column(cells)), [np.nan] * 2], atol=1e-9)


def test_a_real_that_the_session_rounds_gives_null(cli):
    model = telling([0.1, 0.123, 0.12])
    given = answers(start("postgres", cli), model, [0.1, 0.123], "real", "SET extra_float_digits = -4")
    np.testing.assert_allclose(given, [*model.predict_proba(column([0.1])), [np.nan] * 2], atol=1e-9)


@pytest.mark.parametrize(
    "name, kind, cell, setting",
    [
        ("postgres", "interval", "1 day", "SET IntervalStyle = iso_8601"),
        ("postgres", "money", "$5.00", "SET lc_monetary = 'C'"),
        ("postgres", "bytea", "abc", "SET bytea_output = hex"),
        ("duckdb", "interval", "01:30:00", "SET TimeZone = 'UTC'"),
    ],
)
def test_a_type_with_no_one_spelling_gives_null(cli, name, kind, cell, setting):
    engine, frame = start(name, cli), column([cell, None])
    dated = NaiveBayes(families="date").fit(column(["2024-01-05", "2024-07-06"]), ["a", "b"])
    for model in (telling([cell, "other"]), dated):
        given = answers(engine, model, [cell, None], kind, setting)
        np.testing.assert_allclose(given, [[np.nan] * 2, *model.predict_proba(frame[1:])], atol=1e-9)
    model = NaiveBayes(families="presence").fit(frame, ["a", "b"])
    given = answers(engine, model, [cell, None], kind, setting)
    np.testing.assert_allclose(given, model.predict_proba(frame), atol=1e-9)


@pytest.mark.parametrize(
    "name, settings",
    [
        ("postgres", ["SET standard_conforming_strings = off", "SET array_nulls = off"]),
        ("duckdb", ["SET default_collation = 'nocase.noaccent'", "SET integer_division = true"]),
        ("sqlite", ["PRAGMA case_sensitive_like = on", "PRAGMA reverse_unordered_selects = on"]),
    ],
)
def test_settings_for_text(cli, agree, name, settings):
    values = [*AWKWARD, "AA", "Aa", "aa", "é", "e", "1.5"]
    agree(start(name, cli), telling(values), column([*values, "aA", "É", "è", "1.50"]), settings=settings)


@pytest.fixture
def decimal_commas(tmp_path, monkeypatch):
    """Makes the C library read numbers as Germans write them."""
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True, check=False).returncode:
        pytest.skip("localedef cannot build de_DE: install the package `locales`")
    before = locale.setlocale(locale.LC_NUMERIC)
    with monkeypatch.context() as patch:
        patch.setenv("LOCPATH", str(tmp_path))
        locale.setlocale(locale.LC_NUMERIC, "de_DE")
    yield
    locale.setlocale(locale.LC_NUMERIC, before)


def test_numbers_in_text_under_decimal_commas(cli, agree, decimal_commas):
    cells = ["1.50", "1.0", " 1.5\t", "1.5 \r\n", "+.50", "-2.", "15e-1", "0.15E+1", "0.300000000000000040"]
    found, y = moments(200, 0)
    dated = NaiveBayes(families="date").fit({"x": found}, y)
    for name in ("onnx", "sqlite", "duckdb"):
        agree(start(name, cli), telling([*NUMBERS, "1.5"]), column(cells))
        agree(start(name, cli), dated, column(["45385.25", "45385.75", "1712140200.5"]))
