"""A column whose cells are numbered once must read as the cells themselves do."""

import datetime

import numpy as np
import pandas as pd
import pytest

import tallybayes as tb
from tallybayes._columns.column import CodedColumn, Column
from tallybayes._columns.dates import PLAIN_DATES, seconds
from tallybayes._columns.inputs import as_column

_STRINGS = [pd.StringDtype("python"), pd.StringDtype("pyarrow"), "str"]


@pytest.mark.parametrize("dtype", _STRINGS)
def test_coded_strings_keep_their_cells_and_their_blanks(dtype):
    series = pd.concat([pd.Series(part, dtype=dtype) for part in (["x", "b", None], ["", "b", "é", None])])[
        1:
    ]
    column = as_column(series).coded()
    assert repr([*column.values()]) == repr([*column.lists()]) == repr(series.tolist())
    codes, values = column[np.array([3, 1, 0, 5])].distinct()
    assert (codes.tolist(), repr(values)) == ([0, 1, 0, 1], repr(series.tolist()[:2]))


def test_the_pieces_of_a_column_share_one_reading_of_its_values():
    asked = []

    def lengths(values, blank):
        asked.append(values)
        return np.array([blank if value is None else len(value) for value in values])

    column = CodedColumn(np.array([1, -1, 0, 1]), Column(["a", "bcd"]), declared=False)
    assert column[:2].mapped(lengths, 0).tolist() == [3, 0]
    assert column[2:].mapped(lengths, 0).tolist() == [1, 3]
    assert len(asked) == 1
    assert column.mapped(lengths, 9).tolist() == [3, 9, 1, 3]


@pytest.mark.parametrize("slip", [None, "2023-02-30", "2023-02-03 25:00"])
def test_iso_dates_are_read_together_as_python_reads_each(slip):
    cells = ["1900-01-01", "1969-12-31 23:59", "2024-02-29T12:30:59", "2099-12-31 00:00:00.5"]
    epoch = datetime.datetime(1970, 1, 1)
    expected = [(datetime.datetime.fromisoformat(cell) - epoch).total_seconds() // 1 for cell in cells]
    np.testing.assert_array_equal(seconds(Column([*cells, slip]), PLAIN_DATES), [*expected, np.nan])


@pytest.mark.parametrize("tuned", [False, True])
def test_repeated_texts_in_a_frame_count_as_those_of_a_list(tuned):
    random = np.random.default_rng(0)
    phrases = [" ".join(random.choice(["red", "fox", "den", "élan", "ox"], size)) for size in range(12)]
    picks = random.integers(13, size=900)
    texts, y = [[*phrases, None][pick] for pick in picks], (picks + random.integers(2, size=900)) // 5
    estimator = tb.TunedNaiveBayes if tuned else tb.NaiveBayes
    found = [
        estimator(families={"x": "text"}).fit(X, y).predict_proba(X)
        for X in ({"x": texts}, pd.DataFrame({"x": pd.array(texts, "string")}))
    ]
    np.testing.assert_array_equal(*found)
