"""Dates, codes and strings that are read in several ways, in every engine."""

import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, TunedNaiveBayes
from tallybayes._errors import InputError, Note


def moments(rows, seed):
    """Their class depends on the hour, the weekday, the month and the year."""
    random = np.random.default_rng(seed)
    start = datetime.datetime(1969, 1, 1)
    found = [start + datetime.timedelta(seconds=s) for s in random.integers(0, 2e9, rows).tolist()]
    merits = [(t.hour > 13) + (t.weekday() > 3) + (t.month < 5) + (t.year > 2005) for t in found]
    return found, np.where(random.normal(merits, 0.5) > 1.7, "yes", "no")


def test_an_engines_own_timestamps(database, agree):
    found, y = moments(300, 0)
    frame = pl.DataFrame({"when": [*map(str, found)]})
    agree(database, NaiveBayes(families="date").fit({"when": found}, y), frame, types={"when": "timestamp"})


def sales(rows, seed):
    random = np.random.default_rng(seed)
    found, _ = moments(rows, seed)
    shop, item = random.integers(0, 60, (2, rows))
    cost = random.normal(100, 30, rows).round(2)
    price = (cost + random.normal(0, 3, rows)).round(2)
    merits = np.array([t.hour > 13 for t in found]) + shop * 7 % 3 + 2 * (price > cost) + (shop + item) % 2
    columns = {"when": [*map(str, found)], "shop": 1000 + shop * 13, "item": [f"i{k}" for k in item]}
    frame = pl.DataFrame(columns | {"cost": cost, "price": price})
    return frame, np.where(random.normal(merits, 0.3) > 3, "yes", "no")


@cache
def tuned():
    return TunedNaiveBayes().fit(*sales(20_000, 0))


@pytest.mark.slow
def test_a_tuned_models_dates_codes_and_differences(engine, agree):
    titles = [each["column"] for each in tuned().summary().to_dict()["columns"] if each["importance"] > 0.001]
    assert {"when (hour)", "item × shop (code)", "cost − price"} <= set(titles)
    frame = sales(200, 1)[0].cast({"shop": pl.String})
    frame[0, "shop"], frame[1, "shop"], frame[2, "when"], frame[3, "cost"] = "5", None, "soon", None
    agree(engine, tuned(), frame)
    # The library reads this date, so the export must not take it for a missing one.
    assert engine.predict(frame[:1].with_columns(when=pl.lit("3 Apr 2024")))[1] == [None]


@pytest.mark.slow
def test_a_number_that_only_the_library_reads_is_not_taken_for_a_word(engine, agree):
    random = np.random.default_rng(0)
    sizes = random.integers(0, 104, 900)
    cells = [str(size) if size < 100 else ("lots", "99 or 100")[size % 2] for size in sizes.tolist()]
    model = TunedNaiveBayes().fit(
        {"x": cells}, np.where(sizes < 100, random.normal(sizes, 9) > 50, sizes % 2)
    )
    agree(engine, model, pl.DataFrame({"x": ["3", "3.5", "99 or 100", "lots", "few", None]}))
    assert engine.predict(pl.DataFrame({"x": ["$3", "3,5", "３"]}))[1] == [None] * 3


def test_a_point_among_decimal_commas(database, agree):
    model = NaiveBayes().fit({"x": ["1,5", "2,25", "3,5", "1.100,5", "1.200,0", "1.400,25"]}, list("aaabbb"))
    agree(database, model, pl.DataFrame({"x": [1.251, 1250.0]}))
    assert database.predict(pl.DataFrame({"x": ["1.250", "1,5", "1250"]}))[1] == [None, None, "b"]


def test_marks_that_are_evidence_are_refused(cli):
    cells = [f"{n}.50 {'CR' if n % 2 else 'DR'}" for n in range(40)]
    with pytest.raises(InputError, match="column 'x': its numbers carry marks"):
        NaiveBayes().fit({"x": cells}, [0, 1] * 20).export("model.sql")


@pytest.mark.slow
def test_strings_that_are_also_read_as_text(engine):
    random = np.random.default_rng(0)
    kind, number = random.integers(0, 2, 1500), random.geometric(0.01, 1500)
    merchants = [f"{('cafe', 'garage')[k]} {n}" for k, n in zip(kind, number, strict=True)]
    frame = pl.DataFrame({"merchant": merchants, "amount": random.normal(kind)})
    model = TunedNaiveBayes().fit(frame, np.where(random.random(1500) < 0.9, kind, 1 - kind))
    with pytest.warns(Note, match="also reads 'merchant' as text"):
        model.export("scratch.sql")
    model.save("model.tb")
    given = frame[:100].vstack(pl.DataFrame({"merchant": ["garage zero", "cafe zero"], "amount": 0.5}))
    found, expected = engine.predict(given)[2], model.predict_proba(given)
    np.testing.assert_allclose(found[:100], expected[:100], atol=1e-9)
    # New values differ only by their words.
    assert found[100, 1] == found[101, 1] and expected[100, 1] > expected[101, 1] + 0.1
