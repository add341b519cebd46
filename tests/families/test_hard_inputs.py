"""Inputs on which other libraries fail, and what must come out."""

import csv
import enum
import io
from datetime import datetime, timedelta
from math import e, nan

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from tallybayes import MultiLabelNaiveBayes, NaiveBayes, load


def fitted(a, b, convert=list, **options):
    rows = [row if isinstance(row, tuple | str) else (row,) for row in (*a, *b)]
    return NaiveBayes(**options).fit(convert(rows), ["A"] * len(a) + ["B"] * len(b))


def chance_of_a(model, query):
    """Checks on the way that one row and a batch agree."""
    query = query if isinstance(query, tuple | str) else (query,)
    probabilities = model.predict_proba([query])[0]
    assert probabilities.sum() == pytest.approx(1)
    assert list(model.predict_proba_one(query).values()) == list(probabilities)
    assert np.exp(model.predict_log_proba([query])[0]) == pytest.approx(probabilities)
    return probabilities[0]


MIXED = {"families": {0: "gaussian", 1: "categorical"}, "ddof": 0}
CASES = {
    "unseen category": ([(0, 0), (1, 0)], [(0, 1), (1, 1)], (2, 0), {"families": "categorical"}, 0.75),
    "categories need not be codes": ([0.2, 0.2], [0.8, 0.8], 0.2, {"families": "categorical"}, 0.75),
    "mixed": ([(0, "r"), (2, "r")], [(2, "b"), (4, "b")], (1, "r"), MIXED, 3 * e**2 / (3 * e**2 + 1)),
    "missing cells": ([(1, 1), (1, nan)], [(0, 0), (0, 1)], (nan, 1), {"families": "bernoulli"}, 4 / 7),
    "all missing": ([(0, "r")], [(2, "b"), (4, "b"), (5, "b")], (None, None), MIXED, 0.25),
    "no variance": ([5], [5, 5, 5], 5, {"families": "gaussian"}, 0.25),
    "no variance, far away": ([5], [5, 5, 5], 1e6, {"families": "gaussian"}, 0.25),
    "no variance, inexact": ([0.2], [0.2, 0.2, 0.2], 0.2, {"families": "gaussian"}, 0.25),
    "no smoothing": ([(1, 1)], [(2, 0)], (1, 0), {"families": "multinomial", "alpha": 0}, 1 / 3),
    "one-character words": (["我 很 好"], ["我 很 差"], "好", {"families": "text"}, 2 / 3),
}


@pytest.mark.parametrize("name", CASES)
def test_exact_results(name):
    a, b, query, options, expected = CASES[name]
    assert chance_of_a(fitted(a, b, **options), query) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("family", ["text", "text-binary", "text-bernoulli", "text-complement"])
@pytest.mark.parametrize("alpha", [0, 1])
def test_an_empty_text_gets_the_prior(family, alpha):
    model = fitted(["red fox"], ["blue jay", "blue tit", ""], families=family, alpha=alpha)
    assert model.predict_proba(["", "  ", None]) == pytest.approx(np.tile([0.25, 0.75], (3, 1)))


def test_one_wide_column_does_not_erase_another():
    model = fitted([(0, -1e6), (2, 1e6)], [(10, -1e6), (12, 1e6)], families="gaussian")
    assert chance_of_a(model, (1, 0)) > 0.999999


def test_the_batch_size_does_not_matter():
    single = NaiveBayes(families="gaussian")
    for value, label in zip([1, 1, 2, 4], "AABB", strict=True):
        single.partial_fit([[value]], [label])
    assert chance_of_a(single, 1) == pytest.approx(
        chance_of_a(fitted([1, 1], [2, 4], families="gaussian"), 1)
    )
    assert single.predict([[1]]) == ["A"]


def test_a_class_of_one_row_borrows_the_pooled_variance():
    expected = 2 * np.exp(-(7.9**2) / 4) / (2 * np.exp(-(7.9**2) / 4) + np.exp(-(0.1**2) / 4))
    assert chance_of_a(fitted([0, 2], [9], families="gaussian"), 8.9) == pytest.approx(expected)


def test_far_outliers():
    model = fitted([0, 2], [10, 12], families="gaussian")
    assert model.predict([[30]]) == ["B"]
    with pytest.warns(UserWarning, match="extremely far out"):
        assert chance_of_a(model, 1e200) == 0.5


@pytest.mark.parametrize("scale, offset", [(1e-120, 0), (1e120, 0), (1, 1e9), (1, 1e15)])
def test_units_do_not_matter(scale, offset):
    def moved(values):
        return [value * scale + offset for value in values]

    model = fitted(moved([0, 2]), moved([2, 4]), families="gaussian", ddof=0)
    assert chance_of_a(model, *moved([1])) == pytest.approx(e**2 / (e**2 + 1))


def test_twenty_thousand_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 20_000))
    probabilities = NaiveBayes(families="gaussian").fit(X, [0, 1] * 20).predict_proba(X)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert list(probabilities.argmax(axis=1)) == [0, 1] * 20


def test_float32_has_the_accuracy_of_float64():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 200_000)
    X = (10_000 + y + random.normal(size=len(y)))[:, None]
    single = X.astype(np.float32)
    assert NaiveBayes().fit(single, y).score(single, y) == pytest.approx(
        NaiveBayes().fit(X, y).score(X, y), abs=2e-4
    )


def test_sparse_input():
    model = fitted([(1, 1)], [(2, 0)], sparse.csr_array, alpha=0)
    assert model.predict_proba(sparse.csr_array([[1, 0]]))[0, 0] == pytest.approx(1 / 3)
    model = fitted([0, 2], [2, 4], sparse.csr_array, families="gaussian", ddof=0)
    assert model.predict_proba(sparse.csr_array([[1]]))[0, 0] == pytest.approx(e**2 / (e**2 + 1))


@pytest.mark.parametrize(
    "a, b, query, family",
    [
        ([("a", "x")], [("b", "y")] * 3, ("a", "y"), "categorical"),
        ([(1, 0)], [(0, 1)] * 3, (1, 1), "multinomial"),
        ([(1, 0)], [(0, 1)] * 3, (1, 1), "bernoulli"),
        (["a"], ["b"] * 3, "a b", "text"),
        (["a"], ["b"] * 3, "a b", "text-bernoulli"),
    ],
)
def test_when_every_class_is_impossible_the_prior_stands(a, b, query, family):
    with pytest.warns(UserWarning, match="Every class is impossible"):
        assert chance_of_a(fitted(a, b, families=family, alpha=0), query) == 0.25


@pytest.mark.parametrize(
    "a, b, query, family",
    [
        ([None], [1.0, 2.0, 4.0], 3.0, "gaussian"),
        ([None], ["x", "x", "y"], ("x",), "categorical"),
        ([None], [1, 1, 0], 1, "bernoulli"),
        ([(None, None)], [(1, 2), (3, 1), (1, 1)], (2, 1), "multinomial"),
        ([""], ["x y", "x", "z"], "x z", "text"),
        ([""], ["x y", "x", "z"], "x z", "text-bernoulli"),
    ],
)
def test_a_class_with_no_value_takes_the_pooled_distribution(a, b, query, family):
    b = [(row,) for row in b] if family == "categorical" else b
    assert chance_of_a(fitted(a, b, families=family, alpha=0), query) == pytest.approx(0.25)


def test_a_row_of_weight_zero_is_absent():
    X, y = [[0.5, "r"], [2, "r"], [2, "b"], [4, "b"]], list("AABB")
    weighted = NaiveBayes().fit([*X, [1e9, "new"]], [*y, "C"], [1, 1, 1, 1, 0])
    assert weighted.predict_proba(X) == pytest.approx(NaiveBayes().fit(X, y).predict_proba(X))


def test_a_label_first_seen_later():
    X, y = [[0.5], [1.5], [2.5], [4.0], [7.0], [7.5]], list("BBCCAA")
    late = NaiveBayes(families="gaussian").partial_fit(X[:4], y[:4]).partial_fit(X[4:], y[4:])
    assert late.predict_proba(X) == pytest.approx(NaiveBayes().fit(X, y).predict_proba(X))


def test_forgetting_too_much_is_refused():
    model = fitted([(1, 0)], [(0, 1)], families="multinomial")
    with pytest.raises(ValueError, match="negative"):
        model.forget([(3, 0)], ["A"])
    assert chance_of_a(model, (1, 0)) == pytest.approx(2 / 3)


def test_a_negative_count_names_its_column_and_a_family_that_fits():
    with pytest.raises(ValueError, match=r"row 2, column 'hits'.*gaussian"):
        NaiveBayes(families="multinomial").fit({"hits": [1, -1]}, ["a", "b"])


SIZES, LABELS = [0.0, 2.0, nan, 2.0, 4.0], list("AAABB")
WAITS = [None if size != size else timedelta(seconds=size) for size in SIZES]


@pytest.mark.parametrize(
    "X",
    [
        np.ma.masked_equal([[0], [2], [-99], [2], [4]], -99),
        {"size": np.ma.masked_equal([0.0, 2, -99, 2, 4], -99)},
        np.rec.fromarrays([SIZES], names="size"),
        pd.DataFrame({"wait": WAITS}),
        pl.DataFrame({"wait": WAITS}),
        [{np.int64(7): size} for size in SIZES],
        [{("size", "cm"): size} for size in SIZES],
    ],
    ids=[
        "masked",
        "masked column",
        "records",
        "pandas durations",
        "polars durations",
        "numpy key",
        "tuple key",
    ],
)
def test_unusual_containers_hold_the_same_numbers(X, tmp_path):
    NaiveBayes(families="gaussian", ddof=0, priors="uniform").fit(X, LABELS).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert chance_of_a(model, 1) == pytest.approx(e**2 / (e**2 + 1))
    assert model.predict_proba(X)[0, 0] == pytest.approx(e**4 / (e**4 + 1))


@pytest.mark.parametrize("column", [{0: 1.5, 1: 2.5}, {1.5, 2.5}, np.ones((2, 2, 2)), "ab", 1.5])
def test_a_dict_of_things_that_are_not_columns_is_refused(column):
    with pytest.raises(ValueError, match="columns of equal length"):
        NaiveBayes().fit({"a": column}, ["A", "B"])


def test_pandas_rows_are_matched_by_name():
    frame = pd.DataFrame({"u": [0, 2, 2, 4], "v": [10, 30, 10, 30]})
    model = NaiveBayes(families="gaussian", ddof=0).fit(frame, list("AABB"))
    row = pd.Series({"v": 15, "u": 1})
    assert model.predict_proba([row])[0, 0] == pytest.approx(e**2 / (e**2 + 1))
    assert model.predict_proba_one(row)["A"] == pytest.approx(e**2 / (e**2 + 1))
    assert model.predict_proba([]).shape == (0, 2)


def test_a_category_is_the_same_in_every_container():
    X = np.array([[0.2], [0.2], [0.8], [0.8]], np.float32)
    for rows in (X, sparse.csr_array(X), list(X)):
        model = NaiveBayes(families="categorical").fit(rows, list("AABB"))
        assert model.predict_proba_one(X[0])["A"] == chance_of_a(model, 0.2) == pytest.approx(0.75)
    days = np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]").repeat(2)
    model = NaiveBayes(families="categorical").fit(pd.DataFrame({"day": days}), list("AABB"))
    assert model.predict_proba_one({"day": datetime(2020, 1, 1)})["A"] == pytest.approx(0.75)


def test_a_sparse_cell_stored_twice_is_present_once():
    X = sparse.csr_array(([1, 1, 1], [0, 0, 1], [0, 2, 3]), shape=(2, 2))
    model = NaiveBayes(families="bernoulli").fit(X, ["A", "B"])
    assert model.predict_proba(X)[0, 0] == pytest.approx(0.8)
    assert X.nnz == 3


@pytest.mark.parametrize("family", ["text", "text-binary", "text-bernoulli", "text-complement"])
def test_texts_without_a_word_leave_the_prior(family):
    assert chance_of_a(fitted([""], ["!", "", "..."], families=family, alpha=0), "word") == 0.25


@pytest.mark.parametrize(
    "classes",
    [
        list(enum.Enum("Mail", {"HAM": "ham", "SPAM": "spam"}, type=str)),
        [0.5, 1.5],
        [-1, 2**63 + 1],
        list(pd.interval_range(0, 2)),
    ],
)
def test_labels_come_back_as_they_were_given(classes):
    model = NaiveBayes().fit(["lunch", "prize"], classes)
    assert model.predict(["lunch", "prize"]).tolist() == classes
    assert model.score(["lunch", "lunch"], classes, sample_weight=[3, 1]) == 0.75
    with pytest.raises(ValueError, match="different types"):
        model.score(["lunch"], [b"ham"])


def test_labels_are_the_users(cli, tmp_path):
    labels = ["NA", "None", "01", "1", "+"]
    (tmp_path / "a.csv").write_text(
        "x,label\n" + "".join(f"{'abcde'[k]},{labels[k]}\n" for k in range(5)) * 2
    )
    cli("train", "a.csv", "--label", "label", "-o", "model")
    rows = list(csv.DictReader(io.StringIO(cli("predict", "model", "a.csv").out)))
    assert [row["prediction"] for row in rows] == labels * 2
    assert list(rows[0])[1:] == [f"p_{label}" for label in sorted(labels)]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (NaiveBayes(families="text", alpha=0), ["spam", "ham"]),
        (MultiLabelNaiveBayes(families="text-bernoulli", tune=False), [["spam"], ["ham"]]),
    ],
)
def test_texts_of_unknown_words_are_noted(model, y):
    model.fit(["cheap pills", "lunch today"], y)
    with pytest.warns(UserWarning, match="were not seen in training"):
        model.predict(["guten Morgen"] * 200)
