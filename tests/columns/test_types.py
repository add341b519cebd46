"""Every type of column that pandas, Polars and Arrow have is read as its values, also in a forked process."""

import datetime
import multiprocessing
import os
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tallybayes import InputError, NaiveBayes
from tallybayes._columns.inputs import as_table
from tallybayes._columns.table import concat_tables

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")

y = np.arange(40) % 2
LETTERS, FLOAT32 = ["ab"[k] for k in y], np.array([0.2, 0.8], np.float32)[y]


@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "int64[pyarrow]", "category"])
def test_large_integers_beside_a_gap_stay_apart(dtype):
    X = pd.DataFrame({"c": pd.array([*(2**62 + y).tolist(), None], "Int64")}).astype(dtype)
    model = NaiveBayes().fit(X, [*y, 0])
    assert list(model.predict([{"c": 2**62}, {"c": str(2**62 + 1)}])) == [0, 1]


@pytest.mark.parametrize("others", [{}, {"other": ["x"] * 40}])
@pytest.mark.parametrize(
    "cells",
    [
        pd.Categorical(FLOAT32),
        pd.Categorical(pd.array(FLOAT32, "Float32")),
        pd.array(FLOAT32, "Float32"),
        pd.array(FLOAT32, "float32[pyarrow]"),
        pd.arrays.SparseArray(FLOAT32),
        pd.arrays.ArrowExtensionArray(pa.array(FLOAT32).dictionary_encode()),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_a_float32_is_the_number_that_it_prints_as(cells, others):
    model = NaiveBayes(families="categorical").fit(pd.DataFrame({"c": cells} | others), y)
    assert model.predict_proba_one({"c": "0.2"})[0] == pytest.approx(21 / 22)


def test_a_float32_that_a_released_model_widened_is_still_found():
    model = NaiveBayes(families="categorical").fit({"c": FLOAT32.astype(float)}, y)
    assert model.score(pd.DataFrame({"c": pd.Categorical(FLOAT32)}), y) == 1


MOMENTS = [datetime.datetime(2020, 1, 1 + n % 28, tzinfo=datetime.UTC) for n in range(40)]
ARROW = {
    "list": (pa.array([[letter, "c"] for letter in LETTERS]), "bag"),
    "list view": (pa.array([[letter] for letter in LETTERS], pa.list_view(pa.string())), "bag"),
    "list of fractions": (pa.array([[1.5, k] for k in y]), "vector"),
    "struct": (pa.array([{"a": k, "b": "x"} for k in y]), "categorical"),
    "struct of fractions": (pa.array([{"lat": k / 3} for k in y]), "ignore"),
    "string view": (pa.array(LETTERS, pa.string_view()), "categorical"),
    "runs": (pc.run_end_encode(pa.array(LETTERS)), "categorical"),
    "dictionary": (pa.array(LETTERS).dictionary_encode(), "categorical"),
    "decimal256": (
        pa.array([Decimal(n) / 4 + n % 2 * 99 for n in range(40)], pa.decimal256(50, 4)),
        "gaussian",
    ),
    "duration": (pa.array([datetime.timedelta(seconds=n / 4 + n % 2 * 99) for n in range(40)]), "gaussian"),
    "fixed offset": (pa.array(MOMENTS, pa.timestamp("us", "+05:30")), "ignore"),
}


@pytest.mark.parametrize("in_pandas", [False, True])
@pytest.mark.parametrize("name", ARROW)
def test_an_arrow_column_is_read_or_left_out_by_name(name, in_pandas, recwarn):
    cells, family = ARROW[name]
    X = pa.table({"other": np.arange(40) % 3, "c": cells})
    X = X.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else X
    model = NaiveBayes().fit(X, y)
    assert model.families_["c"] == family
    if family == "ignore":
        assert any("'c' is left out" in str(each.message) for each in recwarn)
    else:
        assert model.score(X, y) == 1


def test_joined_tables_keep_their_cells_and_levels():
    parts = [
        pd.DataFrame({"c": pd.Categorical(["a", None], ["a", "z"]), "n": [1, 2]}),
        pl.DataFrame({"c": ["b"], "n": ["2.5"]}),
    ]
    table = concat_tables(list(map(as_table, parts)))
    assert (table.texts("c"), table.column("c").levels()) == (["a", None, "b"], ["a", "z", "b"])
    assert table.numbers(["n"]).ravel().tolist() == [1, 2, 2.5]


def in_a_fork(work):
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()

    def answer():
        try:
            answers.put(work())
        except InputError as error:
            answers.put(str(error))

    child = context.Process(target=answer)
    child.start()
    child.join(60)
    child.kill()
    assert not answers.empty(), "the child hung"
    return answers.get()


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_never_waits_for_polars(monkeypatch):
    words = pl.Series(["red", "blue", None] * 7000)
    X = pl.DataFrame(
        {
            "word": words,
            "level": words.cast(pl.Categorical),
            "price": [f"${n:,}.50" for n in range(21_000)],
            "text": [f"the parcel {n % 900} was late" for n in range(21_000)],
            "size": ["1.5", "NA", "2.5"] * 7000,
        }
    )
    X = pl.concat([X[:99], X[99:]], rechunk=False).sort("word")  # which has started Polars' threads
    model = NaiveBayes().fit(X, np.arange(21_000) % 2)
    expected, arrow, lazy = model.predict_proba(X).sum(axis=0).tolist(), X.to_arrow(), X.lazy()
    for frame in (X, arrow):
        assert in_a_fork(lambda frame=frame: model.predict_proba(frame).sum(axis=0).tolist()) == expected
    monkeypatch.setattr("tallybayes._threads._PATIENCE", 0.5)
    answer = in_a_fork(lambda: model.predict_proba(lazy).sum(axis=0).tolist())
    assert answer == expected or "Collect the rows before forking" in answer
