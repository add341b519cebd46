"""Copied rows add no knowledge, whether a row has one label or several."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import tallybayes as tb

pytestmark = pytest.mark.slow


def noisy_rows(form):
    """Return 2,400 rows, and three labels for each, of which the columns tell only a little."""
    random = np.random.default_rng(0)
    X = random.normal(size=(2400, 8))
    y = random.random((2400, 3)) < expit(X[:, :3])
    if form == "counts":
        X = sparse.csr_array(np.c_[X > 1, random.random((2400, 600)) < 0.02].astype(float))
    return X, y


@pytest.mark.parametrize(
    "estimator, form, copied",
    [
        (tb.TunedNaiveBayes, "numbers", "all"),
        (tb.TunedNaiveBayes, "numbers", "one label"),
        (tb.TunedNaiveBayes, "counts", "all"),
        (tb.MultiLabelNaiveBayes, "numbers", "all"),
        (tb.MultiLabelNaiveBayes, "numbers", "one label"),
        (tb.MultiLabelNaiveBayes, "counts", "all"),
    ],
)
def test_copied_rows_tune_as_well_as_the_same_rows_with_weights(estimator, form, copied):
    X, y = noisy_rows(form)
    times = np.full(400, 5) if copied == "all" else np.where(y[:400, 0], 5, 1)
    y = y[:, 0] if estimator is tb.TunedNaiveBayes else y
    rows = np.arange(400).repeat(times)
    weighted, repeated = estimator().fit(X[:400], y[:400], times), estimator().fit(X[rows], y[rows])
    losses = [model.evaluate(X[400:], y[400:]).log_loss for model in (weighted, repeated)]
    assert losses[1] < 1.03 * losses[0]
