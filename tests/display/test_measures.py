import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve

from tallybayes import NaiveBayes
from tallybayes._display.charts import Scale
from tallybayes._formats import compared, distinctive
from tallybayes._tasks.calibration import Calibration, count_bands
from tallybayes._tasks.measures import interval
from tallybayes._tasks.report import trial


@pytest.fixture(scope="module")
def fitted():
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 6000)
    X = (random.normal(size=6000) + y)[:, None].repeat(2, axis=1)
    return NaiveBayes().fit(X, y), X, y


def tried(estimator, X, y):
    return trial(estimator._model, estimator._dataset(X, y, None), None, (), 1)


def test_reliability_is_scikit_learns(fitted):
    model, X, y = fitted
    calibration, chances = tried(*fitted).calibration, model.predict_proba(X)
    cases = [(calibration.by_class[k], y == k, chances[:, k]) for k in range(3)]
    for own, hits, given in [*cases, (calibration.likeliest, model.predict(X) == y, chances.max(axis=1))]:
        share, probability = calibration_curve(hits, given, n_bins=10)
        assert [band.share for band in own.bands] == pytest.approx(share)
        assert [band.probability for band in own.bands] == pytest.approx(probability)
        rows = [band.rows for band in own.bands]
        assert own.gap == pytest.approx(np.average(abs(share - probability), weights=rows))


def test_the_mistakes_kept_are_of_every_kind_whatever_the_batches(fitted, monkeypatch):
    whole = tried(*fitted).mistakes
    monkeypatch.setattr("tallybayes._dataset.base._BATCH_SCORES", 1500)
    assert [each.name for each in whole] == [each.name for each in tried(*fitted).mistakes]
    assert len(whole) == 10 and len({each.kind for each in whole}) == 6


@pytest.mark.parametrize("wrong", [0, 1])
def test_among_thousands_of_labels_only_a_real_fault_is_called_one(wrong):
    random = np.random.default_rng(0)
    chances = random.uniform(0, 0.03, (1000, 2000))
    hits = random.random(chances.shape) < chances
    hits[:60, 7] |= bool(wrong)
    counts = count_bands(chances, hits, np.ones(1000))
    assert Calibration(counts[0], dict(enumerate(counts)), 0, 2000).misjudged() == [7] * wrong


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
        (2900, 6100, ["3000", "4000", "5000", "6000"]),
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
