import pickle

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score

from tallybayes import NaiveBayes
from tallybayes._columns.inputs import as_table
from tallybayes._columns.labels import as_labels
from tallybayes._display.charts import Scale
from tallybayes._display.findings import Findings, interval
from tallybayes._display.trial import Trial


def fitted(copies):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 6000)
    X = (random.normal(size=6000) + y)[:, None].repeat(copies, axis=1)
    return NaiveBayes().fit(X, y), X, y


def tried(estimator, X, y, step):
    trial = Trial(estimator._model)
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        chances = estimator.predict_proba(X[rows])
        table, labels = trial.model.schema.bind(as_table(X[rows])), as_labels(y[rows], len(chances), None)
        trial.add(table, labels, chances, chances.argmax(axis=1), "file", range(len(y))[rows])
    return trial


@pytest.mark.parametrize("copies", [1, 100])  # with 100, most probabilities round to 1
def test_average_precision_is_that_of_the_exact_ranking(copies):
    model, X, y = fitted(copies)
    joint = model.predict_joint_log_proba(X)
    for k, curve in Findings(tried(model, X, y, 1000)).curves.items():
        log_odds = joint[:, k] - np.logaddexp.reduce(np.delete(joint, k, axis=1), axis=1)
        assert curve.average_precision == pytest.approx(average_precision_score(y == k, log_odds), abs=2e-3)
        assert np.trapezoid(curve.precision, curve.recall) == pytest.approx(curve.average_precision)


def test_reliability_is_scikit_learns():
    model, X, y = fitted(2)
    accuracy, confidence = calibration_curve(
        model.predict(X) == y, model.predict_proba(X).max(axis=1), n_bins=10
    )
    findings = Findings(tried(model, X, y, 700))
    assert [band.accuracy for band in findings.bands] == pytest.approx(accuracy)
    assert [band.confidence for band in findings.bands] == pytest.approx(confidence)
    rows = [band.rows for band in findings.bands]
    assert findings.gap == pytest.approx(np.average(abs(accuracy - confidence), weights=rows))


def test_batches_change_nothing_and_rows_add_no_state():
    model, X, y = fitted(2)
    whole, pieces, tenth = (
        tried(model, X, y, 6000),
        tried(model, X, y, 170),
        tried(model, X[:600], y[:600], 170),
    )
    assert [each.row for each in whole.mistakes] == [each.row for each in pieces.mistakes]
    assert len(pickle.dumps(pieces)) == pytest.approx(len(pickle.dumps(tenth)), abs=200)


@pytest.mark.parametrize(("right", "rows"), [(0, 5), (5, 5), (1, 1), (83, 100), (9000, 10_000)])
def test_the_interval_is_wilsons(right, rows):
    assert interval(right, rows) == pytest.approx(binomtest(right, rows).proportion_ci(method="wilson"))


def test_ticks_say_where_they_stand():
    random = np.random.default_rng(0)
    for _ in range(500):
        span = 10 ** random.uniform(-30, 30)
        low = span * 10 ** random.uniform(-2, 12) * random.choice([-1, 1])
        ticks = Scale(low, low + span, 0, 304).ticks()
        assert ticks
        for value, label in ticks:
            assert float(label.replace(",", "")) == pytest.approx(value, rel=0, abs=span / 100)
            assert low - span / 100 <= value <= low + span * 1.01
