"""A list or a record in a cell means the same however it arrives."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tallybayes as tb
from tallybayes._columns.cells import folded
from tallybayes._tasks.records import answers

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")

CELLS = {
    "records": ("categorical", [{"plan": "free", "seats": 1}, {"plan": 'it\'s "pro"\n', "seats": 2}]),
    "truths": ("categorical", [{"a": False, "b": True}, {"a": True, "b": True}]),
    "integers": ("categorical", [[1, 2], [3]]),
    "absent keys": ("categorical", [{"a": 1}, {"b": "é", "a": 2}]),
    "lists in records": ("categorical", [{"a": [1, 2], "b": ["x", "y"]}, {"a": [3], "b": ["z"]}]),
    "embeddings": ("vector", [[0.125, 1.234], [0.5, 2.0]]),
    "ragged": ("ignore", [[0.125, 1.234], [0.5]]),
    "measurements": ("ignore", [{"a": 6.29, "c": "red"}, {"a": 1.5, "c": "blue"}]),
    "quoted integers": ("categorical", [["1", "2"], ["3"]]),
    "words": ("bag", [["red", "2"], ["3"]]),
    "counts": ("bag", [{"a": 1, "b": 1}, {"c": 1, "d": 2}]),
}


def saved(rows, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tb.read(path, label="y")


@pytest.mark.parametrize(("family", "cells"), CELLS.values(), ids=CELLS)
def test_every_arrival_learns_and_predicts_alike(tmp_path, family, cells):
    rows = [{"v": cells[i % 2], "w": "ab"[i % 3 % 2]} for i in range(40)]
    y = ["no", "yes"] * 20
    labelled = [row | {"y": label} for row, label in zip(rows, y, strict=True)]
    pl.DataFrame(labelled).write_parquet(parquet := tmp_path / "a.parquet")
    arrivals = [
        (rows, y),
        (saved(labelled, tmp_path / "a.jsonl"),),
        (tb.read(parquet, label="y"),),
        (pd.read_parquet(parquet).drop(columns="y"), y),
    ]
    expected = tb.NaiveBayes().fit(rows, y).predict_proba(rows)
    assert (expected[1, 1] > 0.9) == (family != "ignore")
    for training in arrivals:
        model = tb.NaiveBayes().fit(*training)
        assert model.families_["v"] == family
        for X, *_ in arrivals:
            np.testing.assert_allclose(model.predict_proba(X), expected)
        served = answers(model._model, rows, None, None)
        np.testing.assert_allclose([list(each["probabilities"].values()) for each in served], expected)


def test_a_model_that_holds_numbers_in_quotes_finds_them(tmp_path):
    learned = [{"v": '{"seats": "1.50"}'}, {"v": '{"seats": "2"}'}]
    model = tb.NaiveBayes(families="categorical").fit(learned, ["no", "yes"])
    new = saved([{"v": {"seats": 1.5}, "y": "no"}], tmp_path / "a.jsonl")
    np.testing.assert_allclose(model.predict_proba(new), [[2 / 3, 1 / 3]])


def test_a_file_spells_a_nested_cell_as_released_models_counted_it(tmp_path):
    """Otherwise they could not forget it."""
    (path := tmp_path / "a.jsonl").write_text('{"v": {"a": [1.5, 2, true, null]}}\n')
    assert tb.read(path).to_polars()["v"].to_list() == ['{"a": ["1.5", "2", true, null]}']


def test_different_cells_stay_apart():
    cells = ["[1, 2]", "[2, 1]", "[12]", "[1, 2)", "(1, 2)", "[[1], 2]", "['1, 2']", "[1-2]", "[1, -2]"]
    cells += [
        "{1, 2}",
        "{1: 2}",
        "[1: 2]",
        "[1] [2]",
        "[1]",
        "[1, null]",
        "[a b]",
        "[a, b]",
        "[]",
        "{}",
        "[]]",
    ]
    assert len(set(map(folded, cells))) == len(cells)
