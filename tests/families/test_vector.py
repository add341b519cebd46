"""The family `vector` is linear discriminant analysis with a shrunk covariance, kept as a tally."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import tallybayes as tb
from tallybayes import InputError
from tallybayes._tallies.scatter import Scatter

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def blobs(rows, dimensions, classes=3, seed=0, apart=1.0):
    """Return correlated vectors of one scale, and their classes, which are of uneven size."""
    fixed, random = np.random.default_rng(dimensions), np.random.default_rng(seed)
    means = fixed.normal(size=(classes, dimensions)) * apart
    common = fixed.choice([-0.7, 0.7], (2, dimensions))
    y = np.append(
        np.arange(classes), random.choice(classes, rows - classes, p=softmax(-np.arange(classes) / 2))
    )
    return means[y] + random.normal(size=(rows, dimensions)) + random.normal(size=(rows, 2)) @ common, y


def frame(x):
    return pl.DataFrame({"v": x})


def fitted(x, y, weights=None, kind=tb.NaiveBayes, **options):
    return kind(families="vector", **options).fit(frame(x), y, weights)


def assert_same(model, expected, x, tolerance=1e-9):
    assert_allclose(model.predict_proba(frame(x)), expected.predict_proba(frame(x)), rtol=0, atol=tolerance)


def analysis(x, y):
    return LinearDiscriminantAnalysis("lsqr", shrinkage=x.shape[1] / sum(x.shape)).fit(x, y)


@pytest.mark.parametrize(("rows", "dimensions"), [(500, 8), (60, 100), (20_000, 40)])
@pytest.mark.parametrize("classes", [2, 5])
def test_without_smoothing_it_is_scikit_learns_analysis(rows, dimensions, classes):
    (x, y), new = blobs(rows, dimensions, classes, apart=0.3), blobs(50, dimensions, classes, 1, 0.3)[0]
    found = fitted(x, y, alpha=0, ddof=0).predict_proba(frame(new))
    assert_allclose(found, analysis(x, y).predict_proba(new), rtol=0, atol=1e-9)


def test_the_defaults_follow_the_documented_formula():
    (x, y), new = blobs(40, 6), blobs(20, 6, seed=1)[0]
    counts, means = np.bincount(y), np.array([x[y == k].mean(axis=0) for k in range(3)])
    pooled = (x - means[y]).T @ (x - means[y]) / (40 - 3)
    covariance = (40 * pooled + 6 * np.trace(pooled) / 6 * np.eye(6)) / (40 + 6)
    smoothed = (counts[:, None] * means + x.mean(axis=0)) / (counts[:, None] + 1)
    joint = [
        n * multivariate_normal(mean, covariance).pdf(new) for n, mean in zip(counts, smoothed, strict=True)
    ]
    assert_allclose(fitted(x, y).predict_proba(frame(new)), (joint / np.sum(joint, axis=0)).T, atol=1e-12)


def test_a_weight_counts_as_so_many_copies():
    (x, y), weights = blobs(30, 12), np.arange(30) % 4
    assert_same(fitted(x, y, weights), fitted(x.repeat(weights, axis=0), y.repeat(weights)), x)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-40, 0), (1e100, -1e105)])
def test_neither_the_unit_nor_an_offset_matters(scale, offset):
    x, y = blobs(300, 20, apart=0.3)
    moved = x * scale + offset
    model = fitted(moved[:100], y[:100])
    for row in range(100, 300, 4):
        model.partial_fit(frame(moved[row : row + 4]), y[row : row + 4])
    model.forget(frame(moved[:250]), y[:250])
    expected = fitted(x[250:], y[250:]).predict_proba(frame(x))
    assert_allclose(model.predict_proba(frame(moved)), expected, rtol=0, atol=1e-5)


def test_a_class_far_away_leaves_the_near_ones_distinct():
    (x, y), (new, truth) = blobs(600, 10), blobs(300, 10, seed=1)
    near = fitted(x, y).score(frame(new), truth)
    far = fitted(x + 1e5 * (y == 2)[:, None], y).score(frame(new + 1e5 * (truth == 2)[:, None]), truth)
    assert far >= near > 0.8


def test_dimensions_in_their_own_units_all_count():
    (x, y), (new, truth) = blobs(600, 10, apart=0.6), blobs(600, 10, seed=1, apart=0.6)
    units = np.geomspace(1e-2, 1e4, 10)
    accuracy = fitted(x * units, y).score(frame(new * units), truth)
    assert accuracy == pytest.approx(analysis(x, y).score(new, truth), abs=0.02)


def test_a_constant_dimension_is_no_evidence():
    x, y = blobs(50, 6)
    x[:, 0] = 0.1
    assert_allclose(*map(fitted(x, y).predict_proba, (frame(x), frame(x + np.eye(6)[0] * 50))), atol=1e-9)


@pytest.mark.parametrize("copies", [1, 2])
def test_one_vector_for_each_class_finds_the_nearest(copies):
    x, y = blobs(3, 64)
    model = fitted(x.repeat(copies, axis=0), y.repeat(copies))
    assert model.predict(frame(x + np.random.default_rng(0).normal(0, 0.3, x.shape))).tolist() == [0, 1, 2]


def test_classes_of_the_same_vector_get_the_prior():
    model = fitted(np.full((4, 3), 0.1), [0, 0, 0, 1])
    assert_allclose(model.predict_proba(frame(np.array([[0.1, 5, -2]]))), [[0.75, 0.25]])


def test_a_missing_vector_is_not_counted_and_is_no_evidence():
    x, y = blobs(30, 4)
    rows = [{"v": each} for each in x.tolist()] + [{"v": None}] * 30
    model = tb.NaiveBayes(families="vector").fit(rows, [*y, *y])
    assert_same(model, fitted(x, y), x)
    assert_allclose(model.predict_proba([{"v": None}]), [np.bincount(y) / 30])
    assert not model.explain([{"v": None}])[0].contributions


def test_a_new_class_is_found_from_a_few_rows():
    (x, y), (new, truth) = blobs(900, 100, 4, apart=0.5), blobs(400, 100, 4, 1, 0.5)
    model, few = fitted(x[y < 3], y[y < 3]), x[y == 3][:5]
    found = model.partial_fit(frame(few), [3] * 5).predict(frame(new))
    assert np.mean(found[truth == 3] == 3) > 0.7 and np.mean(found[truth < 3] == 3) < 0.02
    assert_same(model.forget(frame(few), [3] * 5), fitted(x[y < 3], y[y < 3]), new)


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.MultiLabelNaiveBayes])
def test_vectors_are_forgotten_with_other_last_digits_down_to_the_last_row(kind):
    x, y = blobs(40, 64, apart=0.2)
    labels = y if kind is tb.NaiveBayes else [[f"k{k}"] for k in y]
    model, jittered = fitted(x, labels, kind=kind), x + np.random.default_rng(0).normal(0, 1e-6, x.shape)
    for left in range(39, 0, -1):
        model.forget(frame(jittered[left : left + 1]), labels[left : left + 1])
        if left in (20, 4, 3, 1):
            assert_same(model, fitted(x[:left], labels[:left], kind=kind), x, 1e-3)
    model.forget(frame(jittered[:1]), labels[:1]).partial_fit(frame(x), labels)
    assert_same(model, fitted(x, labels, kind=kind), x)


@pytest.mark.parametrize("label", [0, "alone"])
def test_a_vector_that_was_never_learned_is_not_forgotten(label):
    x, y = blobs(40, 64)
    labels = [*map(str, y[:-2]), "alone"]
    model = fitted(x[:-1], labels)
    with pytest.raises(InputError, match="column 'v', these are not the vectors that it learned"):
        model.forget(frame(x[-1:]), [str(label)])
    assert_same(model, fitted(x[:-1], labels), x, 0)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("size", [1e3, 1e9, 1e20, 1e100])
def test_an_outlier_is_forgotten_well_or_not_at_all(size, offset):
    x, y = blobs(200, 8, apart=0.4)
    x, outlier = x + offset, frame(np.full((1, 8), offset - size))
    model = fitted(x, y).partial_fit(outlier, [0])
    if size > 1e3:
        with pytest.raises(InputError, match="Cannot forget these rows"):
            model.forget(outlier, [0])
    else:
        assert_same(model.forget(outlier, [0]), fitted(x, y), x, 1e-6)


def test_squares_that_would_overflow_are_refused():
    with pytest.raises(InputError, match="pass the largest float"):
        fitted(np.array([[1e150, 0.5], [-1e150, 0.5]]), [0, 0], [1e20, 1e20])


def test_vectors_of_two_lengths_do_not_merge():
    with pytest.raises(InputError, match="dimensions"):
        fitted(*blobs(20, 4)).merge(fitted(*blobs(20, 5)))


def test_a_labels_odds_are_those_of_two_classes_that_share_a_covariance():
    (x, y), new = blobs(80, 10, apart=0.3), blobs(20, 10, seed=1)[0]
    having = np.column_stack([y == 0, y < 2, x[:, 0] > 1])
    model = fitted(x, having.astype(int), kind=tb.MultiLabelNaiveBayes, tune=False, alpha=1e-12)
    for found, own in zip(model.predict_proba(frame(new)).T, having.T, strict=True):
        means = np.array([x[~own].mean(axis=0), x[own].mean(axis=0)])
        deviations = x - means[own.astype(int)]
        covariance = (deviations.T @ deviations + 10 * x.var(axis=0).mean() * np.eye(10)) / 90 * 80 / 79
        without, with_it = (multivariate_normal(mean, covariance).pdf(new) for mean in means)
        assert_allclose(found, 1 / (1 + (~own).sum() * without / (own.sum() * with_it)), atol=1e-9)


def test_copies_that_remain_after_inexact_forgetting_can_still_be_scored_and_shown():
    (x, y), copies = blobs(30, 8), np.full((5000, 8), 0.5)
    model = fitted(np.vstack([x, copies]), [*y, *[0, 1] * 2500])
    model.forget(frame(x + np.random.default_rng(0).normal(0, 1e-6, x.shape)), y)
    assert_allclose(model.predict_proba(frame(copies[:1])), [[0.5, 0.5]], atol=1e-3)
    assert "vector" in str(model.summary())


@pytest.mark.parametrize("left", [3, 20])
def test_a_vector_that_is_forgotten_with_other_last_digits_cannot_be_read_from_the_file(left, tmp_path):
    x, y = blobs(left + 1, 64)
    model = fitted(x, y).forget(frame(x[left:].astype(np.float32)), y[left:])
    model.save(tmp_path / "m.tb")
    stored, scatter = np.load(tmp_path / "m.tb"), np.zeros((64, 64))
    scatter[np.tril_indices(64)] = stored["0/scatter"]
    # The rows that remain explain the greatest squares. The next would point at the forgotten vector.
    squares, directions = np.linalg.eigh(scatter)
    rest = np.argsort(-np.abs(squares))[left - 3 :]
    gone = directions[:, rest].T @ (x[left] - x[:left][y[:left] == y[left]].mean(axis=0))
    assert np.linalg.norm(gone[:2]) < 0.6 * np.linalg.norm(gone)
    assert_same(model, fitted(x[:left], y[:left]), x, 1e-4)


def test_long_vectors_are_counted_many_at_a_time(monkeypatch):
    sizes = []
    monkeypatch.setattr(Scatter, "count", lambda tally, x, y, weights: sizes.append(len(x)))
    fitted(np.ones((1024, 2048), np.float32), np.arange(1024) % 2)
    assert sizes == [1024]


def test_a_tag_summary_says_how_far_each_label_lies_from_the_rest():
    x, y = blobs(4000, 3, 2)
    rows = frame(x).with_columns(text=np.where(y, "red apple", "green pear"))
    model = tb.MultiLabelNaiveBayes(families={"text": "text"}, tune=False).fit(rows, [["a"] * k for k in y])
    telling = model.summary().to_dict()["labels"]["a"]["telling"]
    means = np.array([x[y == k].mean(axis=0) for k in (0, 1)])
    gap = means[1] - means[0]
    (detail,) = (each["detail"] for each in telling if each["value"] == "(vector)")
    expected = np.sqrt(gap @ np.linalg.solve(np.cov((x - means[y]).T), gap))
    assert float(detail.split()[0]) == pytest.approx(expected, rel=0.01)


def test_a_meaning_does_not_change_the_telling_words_of_a_tag():
    texts, labels = ["red apple", "green pear", "red cherry", "green lime"] * 3, [["a"], []] * 6

    def words(**options):
        model = tb.MultiLabelNaiveBayes(tune=False, **options).fit(texts, labels)
        return [each for each in model.summary().to_dict()["labels"]["a"]["telling"] if each["factor"]]

    assert words(encoder=lambda texts: [[len(text), text.count("e")] for text in texts]) == words() != []


def test_a_tuned_summary_lists_no_alpha_since_the_vector_does_not_use_it():
    assert "alpha" not in str(fitted(*blobs(100, 4), kind=tb.TunedNaiveBayes).summary())


def test_a_dimension_that_an_encoder_leaves_dead_is_no_evidence():
    x, y = blobs(200, 384, apart=0.1)
    x[:, 0] = (x[:, 0] + 3) * 3e-7
    model = fitted(x[150:], y[150:])
    assert_same(fitted(x, y).forget(frame(x[:150]), y[:150]), model, x, 1e-6)
    assert_allclose(model.predict_proba(frame(x.round(5))), model.predict_proba(frame(x)), atol=1e-3)


def test_a_plain_summary_names_both_settings_that_smooth_a_vector():
    assert {"alpha", "ddof"} <= set(fitted(*blobs(30, 4)).summary().used_settings)
