"""Learning in pieces, merging, forgetting and saving give the model of one pass, tuned or not."""

import pickle

import numpy as np
import pytest

import tallybayes as tb

ROWS = 240


def rows_of(X, y, rows):
    return {name: cells[rows] for name, cells in X.items()}, y[rows]


@pytest.fixture(scope="module")
def rows(mixed):
    """The last rows bring a label, a word and a category that the first ones lack."""
    X, y = mixed(ROWS)
    for row in range(ROWS - 12, ROWS):
        X["text"][row] += " espresso"
        X["shop"][row], y[row] = "café", [*y[row], "coffee"]
    return X, y


@pytest.fixture(scope="module", params=[True, False], ids=["tuned", "plain"])
def first(request, rows):
    return tb.MultiLabelNaiveBayes(tune=request.param).fit(*rows_of(*rows, slice(160)))


def assert_same(model, other, X):
    assert model.classes_.tolist() == other.classes_.tolist()
    np.testing.assert_allclose(model.decision_function(X), other.decision_function(X), rtol=1e-6, atol=1e-6)


def test_pieces_and_shards_give_the_whole(first, rows):
    whole, pieces = first.blank().partial_fit(*rows), first.blank()
    for start in range(0, ROWS, 50):
        pieces.partial_fit(*rows_of(*rows, slice(start, start + 50))).predict(rows[0])
    shard = first.blank().partial_fit(*rows_of(*rows, slice(160, None)))
    for model in (pieces, first.merge(shard), shard.merge(first)):
        assert_same(model, whole, rows[0])
    assert "coffee" in whole.predict([{"text": "espresso", "shop": "café"}])[0]


def test_forgetting_undoes_learning(first, rows):
    model = first.blank().partial_fit(*rows)
    model.predict(rows[0])
    assert_same(model.forget(*rows_of(*rows, slice(160, None))), first, rows[0])
    model.forget(*rows_of(*rows, slice(160)))
    assert model.classes_.tolist() == []
    assert_same(model.partial_fit(*rows_of(*rows, slice(160))), first, rows[0])


def test_a_weight_is_a_number_of_copies(first, rows):
    twice = first.blank().partial_fit(*rows).partial_fit(*rows_of(*rows, slice(100)))
    twice.forget(*rows_of(*rows, slice(200, None)))
    assert_same(
        first.blank().partial_fit(*rows, sample_weight=[2] * 100 + [1] * 100 + [0] * 40), twice, rows[0]
    )


def test_it_survives_a_file_and_a_pickle(first, rows, tmp_path):
    model = first.blank().partial_fit(*rows).set_params(thresholds={"cake": 0.9})
    model.save(tmp_path / "tags.tb")
    for copy in (tb.load(tmp_path / "tags.tb"), pickle.loads(pickle.dumps(model))):
        assert (copy.tune, copy.thresholds_, copy.predict(rows[0])) == (
            first.tune,
            model.thresholds_,
            model.predict(rows[0]),
        )
        assert_same(copy.forget(*rows_of(*rows, slice(160, None))), first, rows[0])
    first.blank().save(tmp_path / "blank.tb")
    assert_same(tb.load(tmp_path / "blank.tb").partial_fit(*rows), model, rows[0])


@pytest.mark.parametrize("family", ["text", "categorical"])
@pytest.mark.parametrize(
    "cells, labels",
    [
        (["red"], [[]]),
        (["red"], [["b"]]),
        (["red"], [["a", "new"]]),
        (["red", "green", "blue"], [["a"], [], []]),
    ],
)
def test_rows_are_not_forgotten_under_other_labels(family, cells, labels):
    X = {"colour": ["red", "green", "blue"]}
    model = tb.MultiLabelNaiveBayes(tune=False, families=family).fit(X, [["a"], ["b"], []])
    before = model.predict_proba(X)
    with pytest.raises(tb.InputError, match="Cannot forget"):
        model.forget({"colour": cells}, labels)
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_models_that_differ_do_not_merge(rows):
    one, other = (
        tb.MultiLabelNaiveBayes().fit(*rows_of(*rows, half)) for half in (slice(120), slice(120, None))
    )
    with pytest.raises(tb.InputError, match="cannot be merged"):
        one.merge(other)
