"""Dates, codes and strings that are read in several ways, in every engine."""

import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, TunedNaiveBayes
from tallybayes._errors import Note

SPELLINGS = [
    *("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M+02:00", "%Y/%m/%d %H:%M"),
    *("%Y%m%d", "%Y%m%dT%H%M%S", "%Y年%m月%d日", "%Y-%b-%d", "%d %B %Y", "%d-%b-%y", "%B %d, %Y at %I:%M %p"),
    *("%a, %d %b %Y %H:%M:%S -0500", "%a %b %d %H:%M:%S %Y", "%d/%b/%Y:%H:%M:%S +0000", "%H:%M:%S"),
    *("%b %d, %Y %I p.m.", "%Y%m%d%H%M%S", "%Y%m%d_%H%M%S", "%Y年%m月%d日%H时%M分%S秒", "%Y/%m/%d 下午%I:%M"),
    *("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)", "%b %d, %y", "%Y. %m. %d. - %H:%M"),
]
NUMBERS = ["45385", "45385.75", "1712140200", "1712140200123", " 2024-02-29 ", "2000-02-29", "", "NA", None]
NUMBERS += ["1712140200.25", "1712140200123456", "1712140200123456789"]


def moments(rows, seed):
    """Their class depends on the hour, the weekday, the month and the year."""
    random = np.random.default_rng(seed)
    start = datetime.datetime(1969, 1, 1)
    found = [start + datetime.timedelta(seconds=s) for s in random.integers(0, 2e9, rows).tolist()]
    merits = [(t.hour > 13) + (t.weekday() > 3) + (t.month < 5) + (t.year > 2005) for t in found]
    return found, np.where(random.normal(merits, 0.5) > 1.7, "yes", "no")


@pytest.mark.slow
@pytest.mark.parametrize("order", ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%Y-%m-%d %H:%M"])
def test_dates_in_every_spelling(engine, agree, order):
    found, y = moments(2000, 0)
    model = NaiveBayes(families="date").fit({"when": [each.strftime(order) for each in found]}, y)
    spellings = [*SPELLINGS, order]
    cells = [each.strftime(spellings[i % len(spellings)]) for i, each in enumerate(moments(300, 1)[0])]
    assert len(np.unique(agree(engine, model, pl.DataFrame({"when": cells + NUMBERS})))) > 100


def test_an_impossible_or_doubtful_date_is_refused(engine):
    NaiveBayes(families="date").fit({"when": ["2024-01-05", "2024-07-06"]}, ["a", "b"]).save("model.tb")
    cells = ["2023-02-29", "2024-13-01", "2024-01-05 25:00", "03/04/2024", "soon", "2024", "25/07/2024"]
    answered = [each is not None for each in engine.predict(pl.DataFrame({"when": cells}))[1]]
    assert answered == [False] * 5 + [True] * 2  # a number is a spreadsheet's day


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
