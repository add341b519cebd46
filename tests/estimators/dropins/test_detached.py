"""Assigned attributes, subclasses and negative weights, which scikit-learn's own methods may serve."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from estimators.dropins.cases import NAMES, assert_agree, pair, sample
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.utils.validation import validate_data

import tallybayes

each = pytest.mark.parametrize("name", NAMES)


def attributes(model):
    return {name: copy.deepcopy(value) for name, value in vars(model).items() if name.endswith("_")}


@each
def test_a_model_can_be_built_from_its_attributes(name):
    X, y = sample(name)
    ours, theirs = pair(name)
    assert isinstance(ours, type(theirs))
    for attribute, value in attributes(theirs.fit(X, y)).items():
        setattr(ours, attribute, value)
    assert_agree(pickle.loads(pickle.dumps(ours)), theirs, X)
    assert_agree(ours.partial_fit(X, y), theirs.partial_fit(X, y), X)


@each
def test_every_attribute_can_be_assigned(name):
    X, y = sample(name)
    X = pd.DataFrame(X, columns=list("abcd"))
    ours, theirs = pair(name)
    for attribute, value in attributes(theirs.fit(X, y)).items():
        if isinstance(value, list):
            value = [table[::-1] for table in value]
        elif np.ndim(value) and attribute != "feature_names_in_":
            value = value[::-1]
        for model in (ours, theirs):
            setattr(model.fit(X, y), attribute, value)
        assert_agree(ours, theirs, X)


def test_assigned_arrays_and_the_others_can_then_change_in_place():
    X, y = sample("GaussianNB")
    ours, theirs = pair("GaussianNB")
    for model in (ours, theirs):
        model.fit(pd.DataFrame(X, columns=list("abcd")), y)
        model.var_ = model.var_.copy()
        model.var_ += 1
        model.theta_[0] = 0
        del model.feature_names_in_
    assert_agree(ours, theirs, X)
    assert not hasattr(ours, "feature_names_in_")


def test_a_log_prior_may_be_beyond_any_probability():
    X, y = sample("MultinomialNB")
    ours, theirs = pair("MultinomialNB")
    for model in (ours, theirs):
        model.fit(X, y).class_log_prior_ = np.array([-1000.0, -1001, -1002])
    assert_agree(ours, theirs, X)


@each
def test_the_additions_wait_for_the_next_fit(name, tmp_path):
    X, y = sample(name)
    ours, theirs = pair(name)
    whole = clone(ours).fit(X, y)
    ours.fit(pd.DataFrame(X, columns=list("abcd")), y).classes_ = np.array(["a", "b", "c"])
    for addition in (
        lambda: ours.save(tmp_path / "model.tb"),
        lambda: ours.explain(X),
        lambda: ours.forget(X, y),
        lambda: ours.sample(1),
        lambda: whole.merge(ours),
    ):
        with pytest.raises(ValueError, match="holds no tallies"):
            addition()
    assert name in ours._repr_html_()
    assert vars(ours.fit(X, y)).keys() == vars(whole).keys()
    assert_agree(ours.partial_fit(X, y).forget(X, y), theirs.fit(X, y), X)


@each
def test_negative_weights(name):
    X, y = sample(name)
    ours, theirs = pair(name)
    twice = np.r_[X, X], np.r_[y, y], np.repeat([1, -0.25], len(y))
    assert_agree(ours.fit(*twice), theirs.fit(*twice), X)
    for model in (ours, theirs):
        model.fit(X, y).partial_fit(X, y, sample_weight=-0.25)
    assert_agree(ours, theirs, X)


@each
@pytest.mark.parametrize("step", ["_joint_log_likelihood", "predict_log_proba"])
def test_a_subclass_may_override_an_inner_step(name, step):
    def halved(kind):
        return type("Halved", (kind,), {step: lambda self, X: getattr(kind, step)(self, X) / 2})()

    X, y = sample(name)
    ours, theirs = (halved(type(model)) for model in pair(name))
    assert_agree(ours.partial_fit(X, y, [0, 1, 2]), theirs.partial_fit(X, y, [0, 1, 2]), X)
    assert_agree(ours.fit(X, y), theirs.fit(X, y), X)


def test_any_other_subclass_keeps_its_tallies(tmp_path):
    class Scaled(tallybayes.GaussianNB):
        _parameter_constraints = tallybayes.GaussianNB._parameter_constraints | {"scale": [callable]}

        def __init__(self, scale=np.tanh, priors=None, var_smoothing=1e-9):
            self.scale, self.priors, self.var_smoothing = scale, priors, var_smoothing

        def fit(self, X, y):
            X, y = validate_data(self, X, y)
            return super().fit(self.scale(X), y)

    X, y = sample("GaussianNB")
    clone(Scaled()).fit(X, y).fit(X, y).save(tmp_path / "model.tb")
    expected = pair("GaussianNB")[1].fit(np.tanh(X), y)
    assert_allclose(tallybayes.load(tmp_path / "model.tb").predict_proba(X), expected.predict_proba(X))
