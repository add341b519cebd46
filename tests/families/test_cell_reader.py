"""A layout's reader against plain NumPy, however its rows are cut into bands."""

import numpy as np
import polars as pl
import pytest

from tallybayes._columns.inputs import as_table
from tallybayes._terms import layout
from tallybayes._terms.axes import Bins, Categories
from tallybayes._terms.layout import GridLayout


@pytest.mark.parametrize("most_codes", [1, 2**19])
@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_rows_get_the_scores_and_the_marks_of_their_cells(share, most_codes, monkeypatch):
    monkeypatch.setattr(layout, "_MOST_CODES", most_codes)
    random, edges = np.random.default_rng(0), [-1, 0, 0.5]
    x, kinds = random.normal(size=1000), random.integers(3, size=1000)
    table = as_table(pl.DataFrame({"x": x, "kind": np.array(list("abc"))[kinds]}))
    grids = GridLayout([Bins(edges), Categories([["a"], ["b"], ["c"]])], [[0], [1], [0, 1], [1, 0]])
    bins = np.digitize(x, edges)
    cells = np.array([bins, 5 + kinds, 10 + 5 * bins + kinds, 35 + 5 * kinds + bins])
    cell_scores, marked = random.normal(size=(60, 2)), random.random(60) < share

    scores = np.zeros((1000, 8))
    met = grids.reader(("x", "kind")).add_scores(table, cell_scores, scores, marked)
    assert np.allclose(scores[:, :2], cell_scores[cells].sum(axis=0))
    assert np.array_equal(met, marked[cells].any(axis=0))
