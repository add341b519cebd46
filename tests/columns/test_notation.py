"""Numbers as people write them mean the same in every kind of table."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tallybayes import NaiveBayes, load
from tallybayes import read as read_files
from tallybayes._columns.inputs import as_table
from tallybayes._columns.notation import Notation, find_notations
from tallybayes._columns.schema import Schema
from tallybayes._model.archive import checksum

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")


def read(columns, learned=None, decimal_mark=None):
    """The columns as a model that takes them all for numbers reads them."""
    table = as_table(columns)
    table.decimal_mark = decimal_mark
    bound = Schema(table.names, table.names, True, notations=learned or {}).bind(table)
    return bound.numbers(table.names).T.tolist()


@pytest.mark.parametrize("frame", [dict, pl.DataFrame, pd.DataFrame, lambda x: pl.DataFrame(x).to_dicts()])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12,5", "3", "?", "-0,25", None], [12.5, 3, np.nan, -0.25, np.nan]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["1\u00a0234,5", "12 000"], [1234.5, 12000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["(12.5)", "3-", "−4", "５６", "- 7"], [-12.5, -3, -4, 56, -7]),
        (["$1,200.50", "-$3", "($4)", " $ 5 "], [1200.5, -3, -4, 5]),
        (["12%", "7,5 %"], [12, 7.5]),
        (["12 kg", "7.5\u00a0kg"], [12, 7.5]),
        (["1,5e-3", "2,5"], [0.0015, 2.5]),
    ],
)
def test_spellings_become_numbers(cells, numbers, frame):
    np.testing.assert_array_equal(read(frame({"x": cells})), [numbers])


@pytest.mark.parametrize(
    "cells",
    [
        ["<5", ">7"],
        ["A1B", "2C3"],
        ["31.01.2024", "01.02.2024"],
        ["10.0.0.1", "192.168.100.200"],
        ["18-25", "26-35", "65-"],
        ["1,2,3", "1,2", "4"],
        ["1\n2", "3,5\n4"],
    ],
)
def test_codes_have_no_notation(cells):
    table = as_table({"x": cells, "other": ["0,5"] * len(cells)})
    assert find_notations(table, table.names) == {"other": Notation(",")}


@pytest.mark.parametrize(("hint", "value"), [(None, 1234), (".", 1234), (",", 1.234)])
def test_an_ambiguous_number_is_reported(hint, value):
    with pytest.warns(UserWarning, match=f"'1,234' is ambiguous, and was read as {value}"):
        assert read({"x": ["1,234", "5"]}, decimal_mark=hint) == [[value, 5]]


def test_other_columns_settle_an_ambiguous_one():
    assert read({"x": ["1.250"], "y": ["0,5"]}) == [[1250], [0.5]]
    assert read({"x": ["1,250"], "y": ["0.5"]}, decimal_mark=",") == [[1250], [0.5]]


def test_the_learned_notation_settles_a_row_unless_the_row_shows_another():
    commas = {"x": Notation(","), "y": Notation(",")}
    assert read([{"x": "1.250", "y": "3"}], commas) == [[1250], [3]]
    assert read([{"x": "1.250", "y": "0.5"}], commas) == [[1.25], [0.5]]
    assert read([{"x": 1.25, "y": "0,5"}], commas) == [[1.25], [0.5]]
    assert read([{"x": "1.250", "y": "0,5"}], {"y": Notation(",")}) == [[1.25], [0.5]]


def test_a_number_that_contradicts_its_column_is_refused():
    cells = ["0,5", "1,5", "2,5"] * 20_000
    cells[45_030] = "1,000.5"
    with pytest.raises(ValueError, match=r"row 45031, column 'y': '1,000\.5' does not fit"):
        NaiveBayes(families="gaussian").fit(pl.DataFrame({"y": cells}), np.arange(len(cells)) % 2)


@pytest.fixture(scope="module")
def prices():
    y = np.arange(400) % 2
    return np.round(np.random.default_rng(0).normal(3000 + 2000 * y, 400), 2), y


def dollars(numbers):
    return [f"${number:,.2f}" for number in numbers]


def euros(numbers):
    return [cell[1:].translate(str.maketrans(".,", ",.")) + " €" for cell in dollars(numbers)]


@pytest.mark.parametrize("learned", [list, dollars, euros])
@pytest.mark.parametrize("asked", [list, dollars, euros])
def test_a_model_reads_any_notation_whichever_it_learned(prices, learned, asked):
    numbers, y = prices
    expected = NaiveBayes().fit({"price": numbers}, y).predict_proba({"price": numbers})
    model = pickle.loads(pickle.dumps(NaiveBayes().fit({"price": learned(numbers)}, y)))
    np.testing.assert_array_equal(model.predict_proba({"price": asked(numbers)}), expected)


def test_a_model_of_format_1_reads_notations_though_it_stores_none(prices, tmp_path):
    numbers, y = prices
    rates = ["10%", "25%"] * 200
    NaiveBayes().fit({"price": numbers, "rate": rates}, y).save(tmp_path / "m.tb")
    expected = load(tmp_path / "m.tb").predict_proba({"price": numbers, "rate": rates})
    with zipfile.ZipFile(tmp_path / "m.tb") as archive:
        members = {name: archive.read(name) for name in archive.namelist() if "totals" not in name}
    manifest = json.loads(members["manifest.json"]) | {"version": 1}
    del manifest["schema"]
    members["manifest.json"] = json.dumps(manifest).encode()
    with zipfile.ZipFile(tmp_path / "old.tb", "w") as archive:
        for name, content in (members | {"sha256": checksum(members)}).items():
            archive.writestr(name, content)
    model = load(tmp_path / "old.tb")
    pl.DataFrame({"price": dollars(numbers), "rate": rates}).write_csv(tmp_path / "new.csv")
    np.testing.assert_array_equal(model.predict_proba(read_files(tmp_path / "new.csv")), expected)


@pytest.mark.parametrize(
    "damage",
    [
        {"notations": [["x", ";", [], [], None, False]]},
        {"notations": [["x", ".", ["1"], [], None, False]]},
        {"notations": [["x", ".", [], [5], None, False]]},
        {"notations": [["x", ".", [], [], 400, False]]},
        {"notations": [["x", ".", [], ["CR"], None, False]], "verbatim": ["x"]},
        {"optional": ["absent"]},
    ],
)
def test_an_unsound_stored_schema_is_refused(damage):
    with pytest.raises(ValueError, match=r"notation|does not use"):
        Schema.restored(("x",), ("x",), True, Schema(("x",), ("x",), True).stored() | damage)


def test_another_unit_than_the_learned_one_is_reported(prices):
    numbers, y = prices
    model = NaiveBayes().fit({"price": dollars(numbers)}, y)
    with pytest.warns(UserWarning, match=r"without '€'\. The model learned it in '\$'"):
        model.predict({"price": euros(numbers)})


def test_a_code_means_the_same_beside_a_spelt_number():
    model = NaiveBayes(families="categorical").fit({"c": ["10", "10", "7", "1"]}, list("aabb"))
    codes = ["1e1", "007", "NA"]
    np.testing.assert_array_equal(model.predict_proba({"c": [*codes, "１"]})[:3], np.full((3, 2), 0.5))
    model.partial_fit({"c": [*codes, "１"]}, list("aaaa")).forget({"c": codes}, list("aaa"))


def test_words_and_named_categories_stay_as_written():
    X = {"rate": ["10%", "25%"] * 5, "picks": ["1,2", "1,20"] * 5, "band": ["1,000", "2,000"] * 5}
    model = NaiveBayes(families={"picks": "categorical"}).fit(X, [0, 1] * 5)
    assert {each.column: each.rows for each in model._model.summaries()} == {
        "rate": ["10%", "25%"],
        "picks": ["1,2", "1,20"],
        "band": ["1000", "2000"],
    }
