"""NaiveBayes as a scikit-learn estimator, and against scikit-learn's own figures."""

import numpy as np
import pandas as pd
import pytest
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tallybayes import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")


@parametrize_with_checks([NaiveBayes()])
def test_estimator_contract(estimator, check):
    check(estimator)


def test_pipelines_searches_and_boosting(penguins):
    frame = pd.read_csv(penguins)
    X, y = frame.drop(columns="species"), frame["species"]
    search = GridSearchCV(NaiveBayes(), {"alpha": [0.5, 1e6]}, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"alpha": 0.5}
    numbers = X.select_dtypes(float).fillna(0)
    assert cross_val_score(make_pipeline(StandardScaler(), NaiveBayes()), numbers, y).mean() > 0.85
    assert AdaBoostClassifier(NaiveBayes(), n_estimators=3).fit(numbers, y).score(numbers, y) > 0.85
    assert clone(search.best_estimator_).get_params() == search.best_estimator_.get_params()


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 11])
@pytest.mark.parametrize(
    "options, peer",
    [
        ({"families": "gaussian", "ddof": 0}, naive_bayes.GaussianNB(var_smoothing=0)),
        ({"families": "categorical", "alpha": 0.4}, naive_bayes.CategoricalNB(alpha=0.4)),
        ({"families": "bernoulli", "alpha": 0.4}, naive_bayes.BernoulliNB(alpha=0.4)),
        ({"families": "multinomial", "alpha": 0.4}, naive_bayes.MultinomialNB(alpha=0.4)),
        ({"families": "complement", "priors": "uniform"}, naive_bayes.ComplementNB()),
    ],
)
def test_numbers_agree_on_enough_rows_for_several_chunks_and_threads(options, peer, classes):
    random = np.random.default_rng(classes)
    y = random.integers(0, classes, 40_000)
    X, weights = random.binomial(4, 0.2 + y[:, None] / 30, (len(y), 30)), random.uniform(0, 2, len(y))
    expected = peer.fit(X, y, weights).predict_log_proba(X)
    for n_jobs in (1, 2):
        found = NaiveBayes(**options, n_jobs=n_jobs).fit(X, y, weights).predict_log_proba(X)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("classes, ngrams", [(2, 1), (40, 3)])
@pytest.mark.parametrize(
    "family, binary, peer",
    [
        ("text", False, naive_bayes.MultinomialNB(fit_prior=False)),
        ("text-binary", True, naive_bayes.MultinomialNB(fit_prior=False)),
        ("text-bernoulli", True, naive_bayes.BernoulliNB(fit_prior=False)),
        ("text-complement", False, naive_bayes.ComplementNB()),
    ],
)
def test_texts_agree(family, binary, peer, classes, ngrams):
    random = np.random.default_rng(classes)
    words = [f"{'Wé' * (n % 9)}{n}" for n in range(3000)]
    texts = [", ".join(words[n % 3000] for n in random.zipf(1.3, random.integers(1, 40))) for _ in range(900)]
    y = random.integers(0, classes, 600)
    vectorizer = CountVectorizer(token_pattern=r"\w+", binary=binary, ngram_range=(1, ngrams))
    expected = make_pipeline(vectorizer, peer).fit(texts[:600], y).predict_log_proba(texts)
    model = NaiveBayes(families=family, ngrams=ngrams, priors="uniform").fit(texts[:600], y)
    np.testing.assert_allclose(model.predict_log_proba(texts), expected, rtol=0, atol=1e-8)
