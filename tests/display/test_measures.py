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
from tallybayes._display.formats import compared, distinctive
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


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (0.5, 2e4, ["1", "10", "100", "1,000", "10,000"]),
        (3, 60, ["5", "10", "20", "50"]),
        (2900, 6100, ["3,000", "4,000", "5,000", "6,000"]),
    ],
)
def test_a_logarithmic_scale_is_labelled_with_the_values(low, high, labels):
    ticks = Scale(np.log(low), np.log(high), 0, 304).exponential_ticks()
    assert [label for _, label in ticks] == labels
    assert np.exp([place for place, _ in ticks]) == pytest.approx([float(x.replace(",", "")) for x in labels])


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ([39.90421, 39.90524], ["39.9042", "39.9052"]),
        ([2015.02, 2015.43], ["2,015.02", "2,015.43"]),
        ([3700.66, 5076.02], ["3,701", "5,076"]),
        ([0.1 + 0.2, 0.3], ["0.3", "0.3"]),
        ([0.0, 0.0], ["0", "0"]),
    ],
)
def test_statistics_show_how_classes_differ(values, written):
    assert compared(values) == written


def test_long_names_keep_what_tells_them_apart():
    assert distinctive(["商品类别名称第10类", "商品类别名称第11类"], 11) == ["…10类", "…11类"]
    assert distinctive(["class 10", "class 11"], 11) == ["class 10", "class 11"]
