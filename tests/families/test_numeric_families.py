"""The poisson, exponential, lognormal and kde families, against SciPy."""

from functools import reduce

import numpy as np
import pytest
from scipy import stats

from tallybayes import NaiveBayes
from tallybayes._errors import CellError, InputError
from tallybayes._tallies.histogram import MOST_BINS, Histogram

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note", "error::RuntimeWarning")
every_family = pytest.mark.parametrize("family", ["poisson", "exponential", "lognormal", "kde"])


def column(values):
    return np.array(values, float)[:, None]


def fit(family, x, y, weights=None, **options):
    return NaiveBayes(families=family, **options).fit(column(x), y, weights)


def log_likelihood(model, x):
    return model.predict_joint_log_proba(column(x)) - model.predict_joint_log_proba([[np.nan]])


@every_family
@pytest.mark.parametrize("alpha", [0, 2.5])
def test_matches_scipy_with_weights_gaps_and_a_class_without_values(family, alpha):
    random = np.random.default_rng(0)
    y, weights = np.arange(150) % 3, random.integers(1, 4, 150)
    x = np.where((y == 2) | (random.random(150) < 0.1), np.nan, 1 + random.poisson(4 + 3 * y))
    queries, known = np.arange(1.0, 17), x == x
    found = log_likelihood(fit(family, x, y, weights, alpha=alpha), queries)
    everything = x[known].repeat(weights[known])
    for k in range(3):
        own = everything if k == 2 else x[known & (y == k)].repeat(weights[known & (y == k)])
        mean, logs = (own.sum() + alpha * everything.mean()) / (len(own) + alpha), np.log(own)
        expected = {
            "poisson": stats.poisson(mean).logpmf,
            "exponential": stats.expon(scale=mean).logpdf,
            "lognormal": stats.lognorm(logs.std(ddof=1), scale=np.exp(logs.mean())).logpdf,
            "kde": stats.gaussian_kde(own).logpdf,
        }[family](queries)
        np.testing.assert_allclose(found[:, k], expected, rtol=1e-3 if family == "kde" else 1e-12)


def test_poisson_without_smoothing():
    model = fit("poisson", [0, 2, 4, 6], list("AABB"), alpha=0)
    assert model.predict_proba([[0]])[0, 0] == pytest.approx(np.e**4 / (np.e**4 + 1))
    never = fit("poisson", [0, 0, 0, 0.7, 1, 3], list("AAAABB"), alpha=0).forget([[0.7]], ["A"])
    assert log_likelihood(never, [0, 1])[:, 0].tolist() == [pytest.approx(0), -np.inf]


@every_family
@pytest.mark.parametrize("cell", [5.0, np.nan])
def test_constant_and_empty_columns_give_no_evidence(family, cell):
    model = fit(family, [cell] * 4, list("ABBB"))
    np.testing.assert_allclose(model.predict_proba([[5], [1e200]])[:, 0], 0.25)
    assert model._model.summaries()[0].information == pytest.approx(0)
    np.testing.assert_allclose(model.sample(3)[0].to_numpy(), cell)


@pytest.mark.parametrize(
    ("family", "bad"),
    [("poisson", -1), ("exponential", -0.5), ("lognormal", 0), ("lognormal", np.inf), ("kde", -np.inf)],
)
def test_bad_values_are_refused(family, bad):
    model = NaiveBayes(families=family).fit({"wait": [1.0, 2, 3, 5]}, list("AABB"))
    fix = "out of range" if np.isinf(bad) else "'gaussian'"
    for call in (model.predict, lambda X: model.partial_fit(X, list("AB"))):
        with pytest.raises(CellError, match=f"row 2, column 'wait'.*{fix}"):
            call({"wait": [1.0, bad]})


@every_family
def test_offsets_and_far_outliers(family):
    y = np.arange(200) % 2
    x = 1e9 + np.round(3e4 * np.random.default_rng(1).normal(y))
    whole, queries = fit(family, x, y), column([*x, 1e-300, 1e200, 1.7e308])
    merged = fit(family, x[70:], y[70:]).merge(fit(family, x[:70], y[:70]))
    np.testing.assert_allclose(whole.predict_proba(queries).sum(axis=1), 1)
    np.testing.assert_allclose(merged.predict_proba(queries), whole.predict_proba(queries), atol=1e-9)
    assert whole.score(column(x), y) > 0.6


@every_family
def test_the_curve_is_the_density_that_scores(family):
    y = np.arange(200) % 2
    model = fit(family, 1 + np.random.default_rng(2).poisson(20 + 9 * y), y)
    (summary,) = model._model.summaries()
    points = summary.curves.points(classes := np.arange(2))
    densities = summary.curves.densities(points, classes)
    if family == "lognormal":
        points, densities = np.exp(points), densities / np.exp(points)[:, None]
    np.testing.assert_allclose(densities, np.exp(log_likelihood(model, points)), atol=1e-3 * densities.max())
    np.testing.assert_allclose(np.trapezoid(densities, points, axis=0), 1, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "error"), [(1000, 0.002), (100_000, 0.005)])
@pytest.mark.parametrize("shape", ["normal", "offset", "two peaks", "skewed"])
def test_kde_error(shape, rows, error):
    random = np.random.default_rng(3)
    z = random.normal(size=rows)
    x = {"normal": z, "offset": 1e9 + z, "two peaks": z + 8 * (np.arange(rows) % 2), "skewed": np.exp(z)}[
        shape
    ]
    queries = np.quantile(x, np.linspace(0.001, 0.999, 100))
    expected = stats.gaussian_kde(x - x[0]).logpdf(queries - x[0])
    worst = np.abs(log_likelihood(fit("kde", x, np.zeros(rows, int)), queries)[:, 0] - expected).max()
    print(f"{shape}, {rows} rows: {worst:.2g}")
    assert worst < error


def test_an_outlier_does_not_blur_a_kde():
    x = np.random.default_rng(4).normal(size=2000)
    model = fit("kde", [*x, 1e9], np.zeros(2001, int))
    assert np.exp(log_likelihood(model, [0]).item()) == pytest.approx(stats.norm.pdf(0), rel=0.2)


def test_a_full_histogram_merges_and_forgets():
    random = np.random.default_rng(5)
    y = np.arange(30_000) % 2
    x = random.normal(y)
    whole, queries = fit("kde", x, y), column(x[:200])
    shards = [fit("kde", x[rows], y[rows]) for rows in np.split(random.permutation(len(x)), [9, 12_000])]
    for order in (shards, shards[::-1]):
        merged = reduce(NaiveBayes.merge, order)
        np.testing.assert_allclose(merged.predict_proba(queries), whole.predict_proba(queries), atol=1e-9)
    assert all(len(bins.keys) <= MOST_BINS for bins in whole._model.blocks[0].tally.bins)

    whole.forget(column(x[500:]), y[500:])
    few = fit("kde", x[:500], y[:500])
    for left, exact in zip(*(each._model.blocks[0].tally.bins for each in (whole, few)), strict=True):
        np.testing.assert_equal(tuple(left), tuple(exact.coarsened(left.dropped)))
    with pytest.raises(InputError, match="not the values that it learned"):
        whole.forget([[77.0]], [0])


@pytest.mark.parametrize(
    ("name", "values"),
    [("sizes", [3]), ("dropped", [64]), ("keys", [5, 5]), ("keys", [0, 2**63 - 1]), ("weights", [1.0, 0])],
)
def test_an_unsound_histogram_is_refused(name, values):
    tally = Histogram(1, 1)
    tally.count(np.array([1.0, 2.0]), np.zeros(2, int), np.ones(2))
    with pytest.raises(ValueError, match=r"histogram|array"):
        Histogram(1, 1).restore(tally.state() | {name: np.array(values)})
