"""Without tuning, each label's probability is that of a two-class model of the label against the rest."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import MultiLabelBinarizer

from tallybayes import MultiLabelNaiveBayes, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def assert_as_against_the_rest(X, labels, tests, weights=None, rtol=1e-9, **options):
    model = MultiLabelNaiveBayes(tune=False, **options).fit(X, labels, weights)
    for label, log_odds in zip(model.classes_, model.decision_function(tests).T, strict=True):
        alone = NaiveBayes(**options).fit(X, [label in own for own in labels], weights)
        without, own = alone.predict_joint_log_proba(tests).T
        np.testing.assert_allclose(log_odds, own - without, rtol=rtol, atol=1e-8)


@pytest.mark.parametrize("family", ["text", "text-binary", "text-bernoulli", "text-complement", "characters"])
def test_texts(questions, family):
    texts, labels = questions(80)
    texts[3], labels[5] = "", ["only once"]
    weights = np.random.default_rng(0).uniform(0.2, 3, 80)
    tests = [*questions(10, 1)[0], "", "unheard of"]
    assert_as_against_the_rest(texts, labels, tests, weights, families=family, alpha=0.5, ngrams=2)


@pytest.mark.parametrize("family", ["bag", "bag-bernoulli"])
def test_bags(questions, family):
    texts, labels = questions(60)
    bags = {"features": [{word: 0.5 + len(word) for word in text.split()} for text in texts]}
    assert_as_against_the_rest(bags, labels, bags, families=family)


@pytest.mark.parametrize(
    "family",
    [
        "categorical",
        "bernoulli",
        "gaussian",
        "multinomial",
        "complement",
        "poisson",
        "lognormal",
        "exponential",
        "presence",
    ],
)
def test_table_columns(questions, family):
    random, labels = np.random.default_rng(0), questions(60)[1]
    labels[7] = ["only once"]
    X = (
        random.poisson([[1 + 2 * ("bread" in own), 2, 1 + len(own)] for own in labels])
        + (family == "lognormal") * 0.5
    )
    X[random.random(X.shape) < 0.1] = np.nan
    assert_as_against_the_rest(X, labels, X, families=family)


def test_kernel_densities(questions):
    labels = questions(60)[1]
    X = np.random.default_rng(0).normal([[3 * ("cake" in own)] for own in labels])
    assert_as_against_the_rest(X, labels, X, rtol=1e-6, families="kde")


def test_mixed_columns(mixed):
    assert_as_against_the_rest(*mixed(100), mixed(20, 1)[0])


def test_a_label_far_from_the_rest_leaves_its_complement_usable():
    X, labels = [[0.0], [1.0], [2.0], [1e9], [1e9 + 1]], [["low"], ["low"], [], ["high"], ["high"]]
    model = MultiLabelNaiveBayes(tune=False, families="gaussian").fit(X, labels)
    assert model.predict([[1e9], [1e140]])[0] == ["high"]
    assert np.isfinite(model.predict_proba([[1e140], [0.5]])).all()


def test_it_agrees_with_scikit_learn_on_a_sparse_matrix(questions):
    texts, labels = questions(100)
    X, y = CountVectorizer().fit_transform(texts), MultiLabelBinarizer().fit_transform(labels)
    model, peer = (
        MultiLabelNaiveBayes(tune=False).fit(X, csr_matrix(y)),
        OneVsRestClassifier(MultinomialNB()).fit(X, y),
    )
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X))
    np.testing.assert_array_equal(model.predict(X).toarray(), peer.predict(X))


def test_a_label_of_every_row_is_certain():
    model = MultiLabelNaiveBayes(tune=False).fit(["a b", "b c"], [["all", "x"], ["all"]])
    assert model.predict_proba(["c", "new"])[:, 0].tolist() == [1, 1]


def test_a_text_is_cut_once_however_many_labels_it_has():
    cut = []
    model = MultiLabelNaiveBayes(tune=False, tokenizer=lambda text: cut.append(text) or text.split())
    model.fit(["a b", "c"], [["x", "y", "z"], ["x"]])
    assert cut == ["a b", "c"]
