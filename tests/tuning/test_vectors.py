"""Tuning weighs a vector beside the words, and chooses how far its covariance is shrunk."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
FAMILIES = {"text": "text", "v": "vector"}


def examples(rows, seed, apart=0.14):
    """Return texts and vectors that each tell something of the class, independently."""
    random = np.random.default_rng(seed)
    y, means = random.integers(0, 3, rows), np.random.default_rng(0).normal(0, apart, (3, 100))
    words = np.where(random.random((rows, 6)) < 0.17, y[:, None] * 3 + random.integers(0, 3, (rows, 6)), 9)
    words = np.where(words == 9, random.integers(0, 40, (rows, 6)), words)
    texts = [" ".join(f"{chr(97 + n % 26)}w{n}" for n in row) for row in words]
    return pl.DataFrame({"text": texts, "v": means[y] + random.normal(size=(rows, 100))}), y


def loss(columns, rows, apart=0.14, kind=tb.TunedNaiveBayes):
    (X, y), (new, truth) = examples(rows, 1, apart), examples(600, 2, apart)
    model = kind(families={name: FAMILIES[name] for name in columns}).fit(X.select(columns), y)
    return log_loss(truth, model.predict_proba(new))


def test_words_and_a_vector_do_better_together_than_either():
    assert loss(["text", "v"], 600) < min(loss(["text"], 600), loss(["v"], 600)) - 0.1


def test_a_vector_of_noise_does_no_harm():
    assert loss(["text", "v"], 300, apart=0) < loss(["text"], 300, apart=0) + 0.03


def test_the_fixed_weights_of_few_rows_are_not_too_sure():
    assert loss(["text", "v"], 45, 0.25) < min(loss(["text"], 45), loss(["v"], 45, 0.25, tb.NaiveBayes))


def test_a_fine_direction_is_not_shrunk_away():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(1000, 10)), random.integers(0, 2, 1000)
    x += (0.05 * y + random.normal(0, 0.02, 1000) - x.mean(axis=1))[:, None]  # Only the mean tells.
    model = tb.TunedNaiveBayes(families="vector").fit(pl.DataFrame({"v": x[:400]}), y[:400])
    best = LinearDiscriminantAnalysis().fit(x[:400], y[:400]).score(x[400:], y[400:])
    assert best > 0.7 and model.score(pl.DataFrame({"v": x[400:]}), y[400:]) > best - 0.03


@pytest.mark.parametrize("several", [False, True])
def test_the_scale_of_the_weights_does_not_matter_and_the_laws_hold(several, tmp_path):
    (X, y), (later, more) = examples(200, 1), examples(50, 2)
    y, more = ([[f"k{k}"] for k in each] if several else each for each in (y, more + 1))
    kind = tb.MultiLabelNaiveBayes if several else tb.TunedNaiveBayes
    model, light = (kind(families="vector").fit(X[["v"]], y, np.full(200, weight)) for weight in (1, 1 / 256))
    before = model.predict_proba(later)
    assert_allclose(light.predict_proba(later), before, atol=1e-4)
    merged = model.merge(model.blank().partial_fit(later, more))
    model.partial_fit(later, more).save(tmp_path / "model")
    assert_allclose(merged.predict_proba(later), model.predict_proba(later), atol=1e-9)
    assert_allclose(tb.load(tmp_path / "model").forget(later, more).predict_proba(later), before, atol=1e-9)
