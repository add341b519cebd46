"""A column of vectors means the same from every source, and a faulty vector is named."""

import json
import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

import tallybayes as tb
from tallybayes._columns.fingerprints import cell_codes, row_fingerprints
from tallybayes._columns.inference import infer_family
from tallybayes._columns.inputs import as_column, as_table
from tallybayes._columns.vectors import read_vectors

ROWS, LENGTH = 80, 12
Y = np.arange(ROWS) % 2
X = (np.random.default_rng(0).normal(size=(ROWS, LENGTH)) + Y[:, None]).astype(np.float32)
X[0, :3] = 0, 1e-5, 2
LISTS = X.tolist()


def arrow(cells, kind=pa.list_(pa.float32())):  # noqa: B008
    return pa.table({"v": pa.array(cells, kind)})


def arrays(cells):
    return pd.DataFrame({"v": [cell and np.array(cell, np.float32) for cell in cells]})


def polars(cells, kind=pl.List(pl.Float32)):  # noqa: B008
    return pl.DataFrame({"v": pl.Series(cells, dtype=kind)})


def in_pieces(cells):
    return pa.concat_tables([arrow(cells[:1] + cells[:30])[1:], arrow(cells[30:])])


FRAMES = {
    "dicts": lambda cells: [{"v": cell} if cell else {} for cell in cells],
    "tuples": lambda cells: {"v": [cell and tuple(cell) for cell in cells]},
    "pandas lists": lambda cells: pd.DataFrame({"v": cells}),
    "pandas arrays": arrays,
    "pandas on Arrow": lambda cells: arrow(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow": arrow,
    "Arrow in pieces": in_pieces,
    "Arrow large": lambda cells: arrow(cells, pa.large_list(pa.float64())),
    "Arrow fixed": lambda cells: arrow(cells, pa.list_(pa.float32(), LENGTH)),
    "Polars": polars,
    "Polars in pieces": lambda cells: pl.from_arrow(in_pieces(cells), rechunk=False),
    "Polars fixed": lambda cells: polars(cells, pl.Array(pl.Float32, LENGTH)),
    "printed scalars": lambda cells: {"v": [cell and str([*np.float32(cell)]) for cell in cells]},
    "printed arrays": lambda cells: {"v": [cell and repr(np.float32(cell)) for cell in cells]},
}
FILES = {
    "a.parquet": lambda cells, path: polars(cells).with_columns(y=Y).write_parquet(path),
    "fixed.parquet": lambda cells, path: FRAMES["Polars fixed"](cells).with_columns(y=Y).write_parquet(path),
    "a.jsonl": lambda cells, path: polars(cells).with_columns(y=Y).write_ndjson(path),
    "a.json": lambda cells, path: path.write_text(
        json.dumps([{"v": v, "y": i % 2} for i, v in enumerate(cells)])
    ),
    "lists.csv": lambda cells, path: pd.DataFrame({"v": cells, "y": Y}).to_csv(path, index=False),
    "arrays.csv": lambda cells, path: arrays(cells).assign(y=Y).to_csv(path, index=False),
}


def arrival(name, cells, folder):
    """Return the arguments of `fit`."""
    if name in FRAMES:
        return FRAMES[name](cells), Y
    FILES[name](cells, folder / name)
    return (tb.read(folder / name, label="y"),)


def family_of(cells):
    return infer_family("v", as_column(cells), True).family


def hashes(table, length=LENGTH):
    return row_fingerprints(as_table(table), {"v"}, {}, {"v": length}).tolist()


@pytest.mark.parametrize("gaps", [(), (0, 1, 2, 3, 40)])
@pytest.mark.parametrize("name", [*FRAMES, *FILES])
def test_every_source_gives_the_same_model(name, gaps, tmp_path):
    cells = [None if row in gaps else cell for row, cell in enumerate(LISTS)]
    data = arrival(name, cells, tmp_path)
    model = tb.NaiveBayes().fit(*data)
    assert model.families_ == {"v": "vector"}
    filled = np.delete(np.arange(ROWS), gaps)
    expected = tb.NaiveBayes(priors={0: np.mean(Y == 0), 1: np.mean(Y)}).fit({"v": X[filled]}, Y[filled])
    found = model.predict_log_proba(data[0])
    np.testing.assert_allclose(found[filled], expected.predict_log_proba({"v": X[filled]}), atol=1e-4)
    np.testing.assert_allclose(found[list(gaps)], np.log(0.5))
    assert (found.argmax(axis=1) == Y).mean() > 0.9


@pytest.mark.parametrize("frame", [pa.table, lambda columns: pl.from_arrow(pa.table(columns))])
def test_half_floats_are_read(frame):
    if frame is not pa.table and not hasattr(pl, "Float16"):
        pytest.skip("This release of Polars has no half floats.")
    halves = X.astype(np.float16)
    table = frame({"v": pa.FixedSizeListArray.from_arrays(pa.array(halves.ravel()), LENGTH)})
    assert family_of(table["v"]) == "vector"
    np.testing.assert_array_equal(read_vectors("v", as_column(table["v"]), LENGTH), halves)


@pytest.mark.parametrize("frame", [arrow, polars, FRAMES["Polars fixed"]])
def test_typed_vectors_are_neither_copied_nor_made_into_lists(frame, monkeypatch):
    table = frame(LISTS)
    column = as_column(table["v"])
    monkeypatch.setattr(type(column), "values", None)
    assert np.shares_memory(read_vectors("v", column, LENGTH), read_vectors("v", column[5:], LENGTH))
    assert column.cost == LENGTH
    assert tb.TunedNaiveBayes().fit(table, Y).score(table, Y) > 0.9


@pytest.mark.parametrize("name", ["pandas arrays", "dicts"])
def test_no_array_is_printed(name):
    rows = [{"v": cell, "n": row % 7 / 2} if row % 9 else {"n": 0.5} for row, cell in enumerate(X)]
    table = rows if name == "dicts" else pd.DataFrame(rows)
    with np.printoptions(formatter={"all": lambda _: pytest.fail("a vector was printed")}):
        model = tb.TunedNaiveBayes().fit(table, Y, ids=range(ROWS))
        assert "(vector)" in model.reasons(table)["value"]
        assert "(vector)" in str(model.explain(rows[1]))


def read_in_child(column):
    return family_of(column), read_vectors("v", as_column(column), LENGTH).shape


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_polars_lists_are_read_after_a_fork():
    column = polars([None, *LISTS]).lazy().sort(pl.col("v").list.first()).collect()["v"]
    child = multiprocessing.get_context("fork").Process(target=read_in_child, args=[column], daemon=True)
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("family", "cells"),
    [
        ("vector", [[0, 1], [1e-05, 2]] * 10),
        ("vector", ["[0, 1]", "[1e-05, 2]"] * 10),
        ("vector", [None] * 5000 + [[0.5, 1.5], [2.5, 0.5]]),
        ("vector", ["NA", "", [], [None, None], [0.5, 1.5], [2.5, 0.5]]),
        ("vector", [pd.Series([0.5, 1.5]), pd.Series([2.5, 0.5])]),
        ("categorical", ["(1,234.50)", "(2,345.10)", "none due"] * 10),
        ("categorical", [[0, 1], [1, 2]] * 10),
        ("categorical", ["[0.5, 1.5)", "[1.5, 2.5)"] * 10),
        ("categorical", ["[...]", "[1.5]", "[urgent]", "fine"] * 10),
        ("ignore", [[0.5] * (1 + row % 4) for row in range(100)]),
        ("ignore", [[0.5] * (40 + row % 4) for row in range(100)]),
        ("ignore", [[0.5]] * 97 + [[0.5, 1.5]] * 3),
        ("ignore", [[[0.5, 1.5]]] * 20),
        ("bag", [["red", "0.5"], ["blue", "1.5"]] * 10),
    ],
)
def test_only_equally_long_lists_with_fractions_are_inferred(family, cells):
    assert family_of(cells) == family


def test_a_column_that_is_named_may_hold_whole_numbers_or_lack_brackets():
    whole = (10 * X).astype(np.int8)
    expected = tb.NaiveBayes().fit({"v": whole + 0.5}, Y).predict_proba({"v": whole + 0.5})
    for table in (pl.DataFrame({"v": whole}), {"v": [",".join(map(str, cell)) for cell in whole]}):
        model = tb.NaiveBayes(families={"v": "vector"}).fit(table, Y)
        np.testing.assert_allclose(model.predict_proba(table), expected)


@pytest.mark.parametrize("empty", [None, np.nan, "", "NA", "[]", [], [np.nan] * LENGTH, [None] * LENGTH])
def test_a_missing_vector_is_no_evidence(empty):
    model = tb.NaiveBayes().fit({"v": X[1:]}, Y[1:])
    np.testing.assert_allclose(model.predict_proba([{"v": empty}]), [[39 / 79, 40 / 79]])


FAULTS = {
    "the length 11, but the column's vectors have 12": LISTS[0][1:],
    "number 12 of the vector is inf": [*LISTS[0][1:], np.inf],
    "number 1 of the vector is missing": [None, *LISTS[0][1:]],
    "number 12 of the vector is missing": [*LISTS[0][1:], np.nan],
    "over 4,096 numbers": [0.5] * 4097,
}


@pytest.mark.parametrize("problem", FAULTS)
@pytest.mark.parametrize("name", ["pandas lists", "Arrow", "Polars", "a.parquet", "a.json", "lists.csv"])
def test_a_faulty_vector_is_named(name, problem, tmp_path):
    data = arrival(name, [*LISTS[:50], FAULTS[problem], *LISTS[51:]], tmp_path)
    place = f"{name}, " * (name in FILES) + "row 51, column 'v'"
    with pytest.raises(tb.InputError, match=f"{place}: .*{problem}"):
        tb.TunedNaiveBayes().fit(*data)
    with pytest.raises(tb.InputError, match=f"{place}: .*{problem}"):
        tb.NaiveBayes().fit({"v": X}, Y).predict(data[0])


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("failed", "'failed' is not a list"),
        ([0.5, "x"] * 6, "holds 'x'"),
        ([[0.5]] * LENGTH, r"holds \[0.5\]"),
        (X[0] + 1j, "which is not a number"),
        (np.ma.masked_less(X[0], 0), "is missing"),
        ({0.5, 1.5}, "which is not a number"),
        ([1e151] * LENGTH, "out of range"),
        ([10**400] * LENGTH, "out of range"),
    ],
)
def test_a_stray_cell_is_named_even_if_it_comes_first(cell, problem):
    with pytest.raises(tb.InputError, match=f"row 1, column 'v': .*{problem}"):
        tb.NaiveBayes().fit({"v": [cell, *LISTS[1:]]}, Y, ids=range(ROWS))


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ([str(np.full(1536, 0.5))] * 4, "cut short with '...'"),
        ([np.full(5000, 0.5)] * 4, "over 4,096 numbers"),
        ([[0.5] * 384] * 2 + [[0.5] * 768] * 2, "same encoder"),
    ],
)
def test_a_whole_column_that_cannot_be_read_is_not_left_out(cells, problem):
    with pytest.raises(tb.InputError, match=problem):
        tb.NaiveBayes().fit({"v": cells, "w": [*"abab"]}, [0, 1, 0, 1])


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.MultiLabelNaiveBayes])
@pytest.mark.parametrize("matrix", [X, LISTS, pd.DataFrame(X), pl.Series(X), pd.Series([*X])])
def test_a_bare_matrix_has_a_vector_in_each_row(matrix, kind, tmp_path):
    y = Y if kind is tb.NaiveBayes else [[k] for k in "ab" * (ROWS // 2)]
    inferred = kind().fit({"v": X}, y)
    expected = inferred.predict_proba({"v": X})
    kind(families="vector").fit(matrix, y).save(tmp_path / "m.tb")
    loaded = tb.load(tmp_path / "m.tb")
    for model in (inferred, loaded, clone(loaded).fit(matrix, y)):
        model.forget(matrix[:9], y[:9]).partial_fit(matrix[:9], y[:9])
        np.testing.assert_allclose(model.predict_proba(matrix), expected, atol=1e-4)
        assert model.score(matrix, y) > 0.9
        assert [*model.predict_proba_one(X[0]).values()] == pytest.approx(expected[0], abs=1e-4)
    assert set(inferred.fit(X, y).families_.values()) == {"gaussian"}


@pytest.mark.parametrize("series", [pd.Series, pl.Series, pa.array, lambda cells: pd.Series(map(str, cells))])
def test_a_lone_series_of_vectors_is_one_column(series):
    cells = [None, *LISTS[1:]]
    expected = tb.NaiveBayes().fit({"v": cells}, Y).predict_proba({"v": cells})
    model = tb.NaiveBayes().fit(X, Y).fit(series(cells), Y)
    for rows in (series(cells), cells):
        np.testing.assert_allclose(model.predict_proba(rows), expected)


def test_rows_of_a_table_are_no_vectors():
    columns = tb.NaiveBayes().fit(X, Y)
    np.testing.assert_allclose(columns.predict_proba(pd.Series([*X])), columns.predict_proba(X))
    table = pd.DataFrame({"n": range(ROWS), "v": LISTS})
    model = tb.NaiveBayes(families={"n": "ignore"}).fit(table, Y)
    np.testing.assert_allclose(model.predict_proba(table.to_numpy()), model.predict_proba(table))


@pytest.mark.parametrize("form", ["{{{}}}", "({})", "{}", "[{},]"])
@pytest.mark.parametrize("comma", [",", ", ", " "])
def test_long_printed_vectors_need_no_square_brackets(form, comma):
    x = np.tile(X, 3)
    cells = {"v": [form.format(comma.join(map(str, cell))) for cell in x.tolist()]}
    expected = tb.NaiveBayes().fit({"v": x}, Y).predict_proba({"v": x})
    np.testing.assert_allclose(tb.NaiveBayes().fit(cells, Y).predict_proba(cells), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("cell", "problem"), [("[1,,2]", "number 2 .* missing"), ("[1, 5 2]", "holds '5 2'")]
)
def test_a_comma_ends_a_number(cell, problem):
    with pytest.raises(tb.InputError, match=problem):
        tb.NaiveBayes().fit({"v": X[:, :3]}, Y).predict([{"v": cell}])


@pytest.mark.parametrize("name", ["Arrow fixed", "Polars fixed", "fixed.parquet"])
def test_the_type_gives_the_length_where_no_row_has_a_vector(name, tmp_path):
    empty = tb.NaiveBayes().fit(*arrival(name, [None] * ROWS, tmp_path))
    full = tb.NaiveBayes().fit(*(data := arrival(name, LISTS, tmp_path)))
    for model in (empty.merge(full), empty.partial_fit(*data)):
        np.testing.assert_allclose(model.predict_proba({"v": X}), full.predict_proba({"v": X}))


def test_single_numbers_and_empty_columns_are_no_vectors():
    with pytest.raises(tb.InputError, match=r"is not a list .* pass \{'v': matrix\}"):
        tb.NaiveBayes(families={"v": "vector"}).fit({"v": X[:, 0]}, Y)
    with pytest.raises(tb.InputError, match="only empty cells"):
        tb.NaiveBayes(families="vector").fit({"v": [None, []]}, [0, 1])


def test_vectors_named_features_are_no_bag(tmp_path):
    rows = [{"features": cell} if row % 5 else {} for row, cell in enumerate(LISTS)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(json.dumps(row | {"y": 1}) for row in rows))
    model = tb.NaiveBayes().fit(rows, Y)
    assert model.families_ == {"features": "vector"}
    np.testing.assert_allclose(model.predict_proba(tb.read(path)), model.predict_proba(rows))


@pytest.mark.parametrize("scale", [1, 1e4, 1e20])
def test_a_float32_vector_has_one_hash_however_it_is_printed(scale):
    x = X * np.float32(scale)
    expected = hashes(pl.DataFrame({"v": x}))
    shortest = [f"[{', '.join(map(str, cell))}]" for cell in x]
    for cells in (x.tolist(), shortest, [*map(json.dumps, x.tolist())]):
        assert hashes({"v": cells}) == expected
    assert hashes([{"v": x[3].tolist()}]) == expected[3:4]


def test_hashes_tell_order_and_large_offsets_apart():
    assert (
        len({*hashes({"v": X}), *hashes({"v": X[:, ::-1]}), *hashes({"v": X.astype(float) + 1e9})})
        == 3 * ROWS
    )
    assert cell_codes(as_column([*X[[0, 1, 0, 2]], None])).tolist() == [0, 1, 0, 2, 3]
