"""A row's fingerprint goes by what its cells mean, and not by where they came from."""

import datetime
import hashlib
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

import tallybayes as tb
from tallybayes._columns.cells import category_key
from tallybayes._columns.fingerprints import id_hashes, with_numbers
from tallybayes._columns.inputs import as_column, as_table
from tallybayes._columns.messages import message_key

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

FAMILIES = {"size": "gaussian", "n": "poisson", "flag": "categorical", "note": "text", "day": "date"}
FRAME = pl.DataFrame(
    {
        "size": [0.1 + 0.2, None, -2.5e-7, 1e15],
        "n": [0, 7, None, 3],
        "flag": [True, False, None, True],
        "note": ["Café au lait", "two\nlines", None, "好吃"],
        "day": [datetime.date(2024, 1, 13), None, datetime.date(2023, 12, 31), datetime.date(2024, 2, 29)],
    }
)
Y = ["a", "b", "a", "b"]
FORMS = {
    "pandas": pl.DataFrame.to_pandas,
    "Arrow": pl.DataFrame.to_arrow,
    "dicts": pl.DataFrame.to_dicts,
    "many dicts": lambda frame: frame.to_dicts() * 10,
    "columns": lambda frame: frame.to_dict(as_series=False),
    "strings": lambda frame: frame.cast(pl.String),
    "another order": lambda frame: frame[frame.columns[::-1]],
    "another column": lambda frame: frame.with_columns(unread=1),
    "capitals": lambda frame: frame.with_columns(pl.col("note").str.to_uppercase()).rename(str.upper),
    "other line ends": lambda frame: frame.with_columns(pl.col("note").str.replace("\n", "\r\n")),
    "accents apart": lambda frame: frame.with_columns(pl.col("note").str.normalize("NFD")),
    "named months": lambda frame: frame.with_columns(pl.col("day").dt.strftime("%d %B %Y")),
    "fewer digits": lambda frame: frame.with_columns(pl.col("size").round_sig_figs(15)),
}


def fingerprints(estimator, rows):
    model = estimator._model
    return model.fingerprints(model.schema.bind(as_table(rows))).tolist()


@pytest.fixture
def model():
    return tb.NaiveBayes(families=FAMILIES).fit(FRAME, Y, ids=range(4))


@pytest.mark.parametrize("form", FORMS)
def test_rows_in_memory_have_one_fingerprint_in_any_form(model, form):
    assert fingerprints(model, FORMS[form](FRAME))[:4] == fingerprints(model, FRAME)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ndjson"])
def test_a_file_holds_the_rows_that_were_learned_from_a_frame(model, suffix, tmp_path):
    frame, path = FRAME.with_columns(key=np.arange(4), label=pl.Series(Y[::-1])), tmp_path / f"rows.{suffix}"
    getattr(frame, f"write_{suffix}")(path)
    expected = tb.NaiveBayes(families=FAMILIES).fit(FRAME, Y[::-1]).predict_proba(FRAME)
    np.testing.assert_allclose(model.partial_fit(tb.read(path, id="key")).predict_proba(FRAME), expected)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, np.float32, np.ndarray.tolist])
def test_a_matrix_has_the_same_fingerprints_dense_and_sparse(form):
    matrix = np.random.default_rng(0).poisson(0.5, (40, 30))
    model = tb.NaiveBayes(families="multinomial").fit(matrix, Y * 10)
    assert fingerprints(model, form(matrix)) == fingerprints(model, matrix)
    assert len(set(fingerprints(model, matrix))) == 40


@pytest.mark.parametrize(
    "change",
    [{"size": 0.3001}, {"size": -0.3}, {"size": 0, "n": 0.3}, {"n": None}, {"flag": False}, {"note": "Café"}],
)
def test_another_cell_gives_another_fingerprint(model, change):
    row = FRAME.row(0, named=True)
    assert fingerprints(model, [row | change]) != fingerprints(model, [row])


def test_the_hashes_that_saved_models_hold_never_change(model):
    """If this fails, the models that users have saved no longer know their rows."""
    matrix = tb.NaiveBayes().fit(np.eye(2), Y[:2])
    assert fingerprints(model, FRAME) == [227744929619015, 82410374776462, 202209917817018, 192734536377792]
    assert fingerprints(matrix, np.eye(2)) == [154686098907591, 205919749054449]
    assert with_numbers(np.array([5]), np.array([2.5])).tolist() == [5876859083618]
    assert id_hashes("id", as_column([7, "é"])).tolist() == [-9038873097560174361, 3394012004367669963]
    assert message_key({"message_id": "a@example.org", "message": "hello"}) == "message-00f79dfd5773edf4"


@given(
    st.lists(st.sampled_from([*"017.eE+-_ \n\xa0Té", "e\u0301", "True", "false"]), max_size=6).map("".join)
)
@example("1e+05")
@example("1.50")
@example("TRUE")
def test_an_id_is_hashed_as_it_would_be_spelt_as_a_category(cell):
    if (key := category_key(cell)) is not None:
        expected = hashlib.blake2b(unicodedata.normalize("NFC", key).encode(), digest_size=8).digest()
        assert id_hashes("id", as_column([cell])).tobytes() == expected
