"""Every kind of input gives the same model, and families are inferred as a user would choose them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from tallybayes import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")

CONTAINERS = {
    "pandas": lambda frame: frame.to_pandas(),
    "pandas of objects": lambda frame: frame.to_pandas().astype(object),
    "pandas, nullable": lambda frame: frame.to_pandas().convert_dtypes(),
    "pandas on Arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "Arrow": lambda frame: frame.to_arrow(),
    "lazy": lambda frame: frame.lazy(),
    "Polars categoricals": lambda frame: frame.cast({pl.String: pl.Categorical}),
    "all strings": lambda frame: frame.cast(pl.String),
    "all floats": lambda frame: frame.cast({pl.Int64: pl.Float64}),
    "dicts": lambda frame: frame.to_dicts(),
    "dicts with absent keys": lambda f: [
        {k: v for k, v in row.items() if v is not None} for row in f.to_dicts()
    ],
    "columns": lambda frame: frame.to_dict(as_series=False),
    "lists": lambda frame: frame.rows(),
    "NumPy": lambda frame: frame.to_numpy(),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_agree(container, penguins):
    frame = pl.read_csv(penguins)
    X, y = frame.drop("species"), frame["species"]
    model, other = NaiveBayes().fit(X, y), CONTAINERS[container](X)
    expected = model.predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(other), expected, atol=1e-12)
    np.testing.assert_allclose(NaiveBayes().fit(other, y).predict_proba(X), expected, atol=1e-12)


@pytest.mark.parametrize("wrap", [list, tuple, iter, np.array, pd.Series, pl.Series, pa.array])
def test_sequences_of_texts_and_labels(wrap):
    model = NaiveBayes().fit(wrap(["red fox", "blue jay"]), wrap([7, 3]))
    assert model.families_ == {"text": "text"}
    assert list(model.predict(wrap(["a fox", "a jay"]))) == [7, 3]


random = np.random.default_rng(0)
INFERRED = {
    "few whole numbers": (random.integers(0, 10, 200), "categorical"),
    "many whole numbers": (random.integers(0, 30, 200), "gaussian"),
    "a handful of weights": ([180, 190, 170, 165, 100, 150, 130, 150], "gaussian"),
    "salaries, all different": (random.choice(10**6, 200, replace=False), "gaussian"),
    "fractions, all different": (np.arange(200) + 0.5, "gaussian"),
    "truth values": ([True, False] * 50, "categorical"),
    "numbers and gaps": ([*map(str, range(0, 99, 3)), "NA", "?", " ", "null", "N/A"] * 2, "gaussian"),
    "codes with leading zeros": ([f"{n:05}" for n in random.integers(0, 40, 200)], "categorical"),
    "names of towns": (["New York", "San Luis Obispo", "Leeds"] * 50, "categorical"),
    "sentences": ([f"the parcel {n} was late" for n in range(50)], "text"),
    "short Chinese sentences": ([a + b + "了" for a in "我你他她它们" for b in "来去走吃喝睡"], "text"),
    "row numbers": (np.arange(200), "ignore"),
    "shuffled row numbers": (random.permutation(300)[:200], "ignore"),
    "unique codes": ([f"{n * 7919:06}-AB" for n in range(200)], "ignore"),
    "order numbers of 8 digits": (random.integers(2 * 10**7 + 10**6, 10**8, 40), "ignore"),
    "random numbers of up to 12 digits": (random.integers(0, 10**12, 200), "ignore"),
    "order numbers that differ past a float's digits": (
        [str(25 * 10**26 + 7 * n) for n in range(40)],
        "ignore",
    ),
    "long account numbers that repeat": (2**62 + random.integers(0, 30, 200) * 7, "categorical"),
    "large measurements of any size": (np.exp(random.normal(20, 1.5, 200)).astype(int), "gaussian"),
    "large round measurements": (
        random.choice(np.arange(10**4, 10**5), 99, replace=False) * 1000,
        "gaussian",
    ),
    "a few sentences": (
        [f"We packed the tent, the stove and {n} maps today." for n in range(3)] * 9,
        "categorical",
    ),
    "plus and minus": (["+", "-", None] * 9, "categorical"),
    "prices": ([f"${n * 37.5:,.2f}" for n in range(99)], "gaussian"),
    "dates": ([datetime.date(2020, 1, 1 + n % 28) for n in range(99)], "ignore"),
    "ISO dates": ([f"2020-01-{1 + n % 28:02} 10:00:00" for n in range(99)], "ignore"),
    "European dates": ([f"{1 + n % 28}.3.2020" for n in range(99)], "ignore"),
    "dates in words": ([f"March {1 + n % 28}, 2020" for n in range(99)], "ignore"),
    "times of day": ([datetime.time(n % 24, 30) for n in range(99)], "ignore"),
    "a spreadsheet's dates": (random.integers(44_900, 45_600, 99), "ignore"),
    "round prices in the range of dates": (random.integers(400, 480, 99) * 100, "gaussian"),
    "wages around the range of dates": (random.integers(30_000, 60_000, 99), "gaussian"),
    "dates as numbers": ([20200101 + n % 28 for n in range(99)], "ignore"),
}


@pytest.mark.parametrize("as_strings", [False, True])
@pytest.mark.parametrize("name", INFERRED)
def test_inference(name, as_strings):
    cells, family = INFERRED[name]
    frame = pl.DataFrame({"c": cells, "other": ["x"] * len(cells)})
    model = NaiveBayes().fit(frame.cast(pl.String) if as_strings else frame, np.arange(len(cells)) % 2)
    assert model.families_["c"] == family


@pytest.mark.parametrize(
    ("name", "family"),
    [
        *[(name, "ignore") for name in ("Date of birth", "orderDate", "created_at", "出生日期")],
        *[(name, "gaussian") for name in ("candidates", "sales_to_date", "PaidToDate")],
    ],
)
def test_a_name_tells_older_serial_dates_from_amounts(name, family):
    frame = {name: np.linspace(20_000, 45_000, 40), "other": ["x"] * 40}
    assert NaiveBayes().fit(frame, np.arange(40) % 2).families_[name] == family


@pytest.mark.parametrize(("name", "family"), [("revenue", "gaussian"), ("Invoice No", "ignore")])
def test_a_name_tells_long_amounts_from_identifiers(name, family):
    frame = {name: np.random.default_rng(0).integers(3 * 10**7, 10**8, 40), "other": ["x"] * 40}
    assert NaiveBayes().fit(frame, np.arange(40) % 2).families_[name] == family


def test_inference_samples_throughout():
    cells = np.concatenate([np.zeros(50_000), np.arange(5000) % 99])
    assert NaiveBayes().fit({"c": cells}, np.arange(len(cells)) % 2).families_ == {"c": "gaussian"}


def test_a_stray_word_among_numbers_is_named():
    cells = [str(n / 2) for n in range(99)]
    cells[70] = "twelve"
    with pytest.raises(ValueError, match="row 71, column 'c': 'twelve' is not a number"):
        NaiveBayes().fit({"c": cells}, np.arange(99) % 2)


@pytest.mark.parametrize("rows, strays", [(40, [7]), (400, [7, 9]), (200_000, [199_999])])
def test_a_stray_word_among_a_few_numbers_is_named(rows, strays):
    cells = ["two" if n in strays else str(n % 4) for n in range(rows)]
    with pytest.warns(UserWarning, match="'c' holds numbers, and now and then 'two'"):
        NaiveBayes().fit({"c": cells}, np.arange(rows) % 2)


@pytest.mark.filterwarnings("error")
def test_a_common_word_among_a_few_numbers_is_no_stray():
    assert NaiveBayes().fit({"doors": ["2", "3", "4", "more"] * 9}, [0, 1] * 18).families_ == {
        "doors": "categorical"
    }


def test_spellings_of_one_value_meet():
    model = NaiveBayes(families="categorical").fit(
        {"a": ["yes", "no"], "n": [1, 2], "b": [True, False]}, [1, 0]
    )
    expected = model.predict_proba_one({"a": "yes", "n": 1, "b": True})
    assert expected[1] == pytest.approx(8 / 9)
    assert model.predict_proba_one({"A": " Yes ", "N": "1.0", "b": "TRUE", "extra": 0}) == expected
    assert model.predict_proba_one({"a": "YES", "n": np.float32(1), "b": 1}) == expected


def test_typeset_punctuation_meets_plain():
    model = NaiveBayes(families="categorical").fit({"plan": ["kid's - plan", "the “best”"]}, [1, 0])
    found = model.predict_proba({"plan": ["Kid’s – plan", 'the "best"']})
    assert found[:, 1] == pytest.approx([2 / 3, 1 / 3])


def test_case_parts_short_codes_but_not_words():
    with pytest.warns(UserWarning, match="kept apart"):
        assert list(NaiveBayes().fit([["AA"], ["Aa"], ["aa"]], [0, 1, 2]).predict([["aa"], ["Aa"]])) == [2, 1]
    with pytest.warns(UserWarning, match="count as one"):
        model = NaiveBayes(families="categorical").fit([["yes"], ["YES"], ["no"], ["No"]], [1, 1, 0, 0])
    assert model.predict_proba([["Yes"]])[0, 1] == pytest.approx(3 / 4)


def test_na_is_missing_among_numbers_and_a_value_among_words():
    model = NaiveBayes(families="categorical").fit(
        {"n": ["NA", "1", "2"], "land": ["NA", "GB", "FR"]}, [0, 1, 1]
    )
    assert [each.column for each in model.explain({"n": "NA", "land": "NA"})[0].contributions] == ["land"]


def test_columns_that_do_not_match_are_named():
    model = NaiveBayes().fit({"colour": ["red", "blue"] * 20, "size": [1.5, 2.5] * 20}, [0, 1] * 20)
    with pytest.raises(ValueError, match="lacks the model's column 'size'"):
        model.predict({"colour": ["red"]})
    with pytest.warns(UserWarning, match="no column 'color'.*'colour'"):
        model.predict_proba_one({"color": "red", "size": 1.5})
    with pytest.warns(UserWarning, match="Most values in column 'colour' were not seen"):
        model.predict({"colour": ["rot"] * 20, "size": [1.5] * 20})


@pytest.mark.parametrize("part, value", [("indices", 99), ("indices", -1), ("indptr", 99)])
def test_a_broken_sparse_matrix_reaches_no_kernel(part, value):
    X = sparse.csr_array(np.eye(3))
    model = NaiveBayes().fit(X, [0, 1, 2])
    getattr(X, part)[1] = value
    for call in (model.predict, lambda X: model.partial_fit(X, [0, 1, 2])):
        with pytest.raises(ValueError, match="outside its own shape"):
            call(X)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"families": "gausian"}, "Did you mean 'gaussian'"),
        ({"families": {"sise": "gaussian"}}, "Did you mean 'size'"),
        ({"families": "ignore"}, "No column is left"),
        ({"levels": {"size": [1]}, "families": {"size": "gaussian"}}, "has levels"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": float("nan")}, "alpha must be"),
        ({"priors": [0.5, 0.5]}, "priors must be"),
        ({"costs": {"a": 1}}, "costs must"),
        ({"ngrams": 0}, "ngrams must"),
        ({"tokenizer": "spacy"}, "tokenizer must"),
        ({"n_jobs": 0}, "n_jobs must"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes(**options).fit({"size": [1.5, 2.5]}, ["a", "b"])


def test_too_many_classes():
    with pytest.raises(ValueError, match="limit on classes"):
        NaiveBayes().fit(np.ones((20_000, 1)), np.arange(20_000))
