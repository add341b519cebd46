"""Each difference from scikit-learn that docs/reference/scikit-learn.md lists."""

import copy

import numpy as np
import pytest
from estimators.dropins.cases import NAMES, assert_agree, pair, sample
from numpy.testing import assert_allclose

from tallybayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

each = pytest.mark.parametrize("name", NAMES)


@pytest.mark.parametrize("unseen", [99, 1e30])
def test_an_unseen_category_gives_no_evidence(unseen):
    X, y = sample("CategoricalNB")
    ours, theirs = pair("CategoricalNB")
    rows = np.c_[X[:, :3], np.full(len(X), unseen)]
    assert_allclose(ours.fit(X, y).predict_proba(rows), theirs.fit(X[:, :3], y).predict_proba(X[:, :3]))


@each
def test_a_refused_batch_changes_nothing(name):
    X, y = sample(name)
    ours, theirs = (model.fit(X, y) for model in pair(name))
    with pytest.raises(ValueError, match="do not exist in the initial classes"):
        ours.partial_fit(X, y + 1)
    for learn in (ours.fit, ours.partial_fit):
        with pytest.raises(ValueError, match=r"row 61, column 0.*NaN"):
            learn(np.r_[X, [[np.nan] * 4]], [*y, 0])
        with pytest.raises(ValueError, match="sample_weight is inf"):
            learn(X, y, sample_weight=np.r_[np.inf, np.ones(59)])
    assert_agree(ours, theirs, X)


@each
def test_float32_is_learned_in_double_precision(name):
    X, y = sample(name, rows=3000)
    X = (X + 0.1 + 1000 * (name == "GaussianNB")).astype(np.float32)
    ours, theirs = pair(name)
    ours.fit(X, y)
    assert_agree(ours, theirs.fit(X.astype(float), y), X.astype(float))


@pytest.mark.parametrize(
    ("kind", "X", "rows", "expected"),
    [
        # The last column was never seen, so it is passed over.
        (MultinomialNB, [[2, 0, 0], [1, 1, 0]], [[1, 0, 0], [1, 1, 0], [1, 0, 5]], [2 / 3, 0, 2 / 3]),
        (BernoulliNB, [[1, 0, 0], [1, 1, 0]], [[1, 0, 0], [1, 1, 0], [1, 0, 1]], [1, 0, 1]),
        (CategoricalNB, [[0, 0], [1, 2]], [[0, 0], [1, 2], [0, 1]], [1, 0, 1]),
    ],
)
def test_no_smoothing(kind, X, rows, expected):
    assert_allclose(kind(alpha=0).fit(X, [0, 1]).predict_proba(rows)[:, 0], expected)


def test_a_row_that_no_class_allows_gets_the_prior():
    model = MultinomialNB(alpha=0).fit([[1, 0], [0, 1], [0, 1]], [0, 1, 1])
    with pytest.warns(UserWarning, match="Every class is impossible"):
        assert_allclose(model.predict_proba([[1, 1]]), [[1 / 3, 2 / 3]])


def test_no_variance():
    assert_allclose(GaussianNB().fit(np.ones((3, 2)), [0, 1, 1]).predict_proba([[1, 2]]), [[1 / 3, 2 / 3]])
    model = GaussianNB(var_smoothing=0).fit([[1], [1], [0], [4]], [0, 0, 1, 1])
    assert model.var_.tolist() == [[0], [4]]
    assert model.predict([[1], [1.1]]).tolist() == [0, 1]


def test_bernoulli_takes_an_alpha_for_each_column():
    X, y = sample("BernoulliNB")
    alphas = [0.1, 1, 2, 3]
    model = BernoulliNB(alpha=alphas).fit(X, y)
    for j, alpha in enumerate(alphas):
        expected = pair("BernoulliNB", alpha=alpha)[1].fit(X, y).feature_log_prob_[:, j]
        assert_allclose(model.feature_log_prob_[:, j], expected)


def test_bernoulli_without_binarize_refuses_impossible_counts():
    with pytest.raises(ValueError, match="Negative"):
        BernoulliNB(binarize=None).fit([[-1], [1]], [0, 1])
    with pytest.raises(ValueError, match="binarize=0"):
        BernoulliNB(binarize=None).fit([[9], [1]], [0, 1]).predict([[1]])


@pytest.mark.parametrize("code", [10**9, 2**63 - 1, 1e30])
def test_a_huge_category_is_refused(code):
    with pytest.raises(ValueError, match="OrdinalEncoder"):
        CategoricalNB().fit(np.array([[0], [code]]), [0, 1])


@pytest.mark.parametrize("name", [name for name in NAMES if name != "ComplementNB"])
def test_the_prior_can_be_assigned(name):
    X, y = sample(name)
    ours, theirs = (model.fit(X, y) for model in pair(name))
    ours.predict(X)
    twin = copy.copy(ours)
    for model in (ours, theirs):
        if name == "GaussianNB":
            model.class_prior_ = np.array([0.1, 0.2, 3])
        else:
            model.class_log_prior_ = np.log([0.1, 0.2, 3])
    assert_agree(ours, theirs, X)
    assert_agree(twin, theirs.fit(X, y), X)
    assert_agree(ours.partial_fit(X, y), theirs.fit(np.r_[X, X], np.r_[y, y]), X)


@each
def test_derived_arrays_are_read_only(name):
    ours, theirs = (model.fit(*sample(name)) for model in pair(name))
    for attribute in (attribute for attribute in vars(theirs) if attribute.endswith("_")):
        value = getattr(ours, attribute)
        if not np.isscalar(value):
            with pytest.raises((ValueError, TypeError), match="read-only"):
                value[0] = value[0]
