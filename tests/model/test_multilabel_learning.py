"""A model of several labels keeps learning, forgetting and merging, in ways that the laws do not cover."""

import pickle

import numpy as np
import pytest

import tallybayes as tb


@pytest.fixture(params=[True, False], ids=["tuned", "plain"])
def model(request, mixed):
    return tb.MultiLabelNaiveBayes(tune=request.param).fit(*mixed(160))


def test_a_label_that_comes_later_is_given(model):
    row = {"text": "espresso", "heat": None, "shop": "café"}
    assert "coffee" in model.partial_fit([row] * 12, [["coffee"]] * 12).predict([row])[0]


def test_thresholds_survive_a_file_and_a_pickle(model, mixed, tmp_path):
    X, _ = mixed(80, 1)
    model.set_params(thresholds={"cake": 0.9}).save(tmp_path / "tags.tb")
    for copy in (tb.load(tmp_path / "tags.tb"), pickle.loads(pickle.dumps(model))):
        assert (copy.thresholds_, copy.predict(X)) == (model.thresholds_, model.predict(X))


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


def test_models_that_differ_do_not_merge(mixed):
    one, other = (tb.MultiLabelNaiveBayes().fit(*mixed(120, seed)) for seed in (0, 1))
    with pytest.raises(tb.InputError, match="cannot be merged"):
        one.merge(other)
