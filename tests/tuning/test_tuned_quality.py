"""What tuning is for: better decisions, and probabilities that can be trusted."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from tallybayes import NaiveBayes, TunedNaiveBayes, load

pytestmark = pytest.mark.slow


def test_probabilities_near_the_true_ones_where_columns_echo_one_another():
    random = np.random.default_rng(0)
    y = random.integers(2, size=6000)
    X = random.normal(y - 0.5)[:, None] + random.normal(0, 0.05, (len(y), 8))
    truth = expit(X.mean(axis=1))

    def error(model):
        return np.abs(model.fit(X[:3000], y[:3000]).predict_proba(X)[3000:, 1] - truth[3000:]).mean()

    assert error(TunedNaiveBayes()) < 0.04
    assert error(NaiveBayes()) > 0.15


@pytest.mark.parametrize("as_categories", [False, True])
def test_a_pair_is_found_that_neither_column_hints_at(as_categories):
    X = np.random.default_rng(1).normal(size=(2000, 10))
    y = X[:, 3] * X[:, 7] > 0
    X = np.sign(X) if as_categories else X
    model = TunedNaiveBayes().fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.93
    strongest = max(model.explain(np.ones((1, 10)))[0].contributions, key=lambda c: -c.log_likelihood[False])
    assert strongest.column == "3 × 7"


def test_noise_earns_no_confidence():
    random = np.random.default_rng(2)
    X, y = random.normal(size=(1400, 10)), random.integers(2, size=1400)
    assert log_loss(y[400:], TunedNaiveBayes().fit(X[:400], y[:400]).predict_proba(X[400:])) < 0.75


@pytest.mark.parametrize("rows, columns, classes", [(120, 50, 2), (600, 30, 2), (4000, 10, 100)])
def test_little_is_lost_where_the_plain_model_is_the_true_one(rows, columns, classes):
    random = np.random.default_rng(rows)
    y = random.integers(classes, size=rows + 4000)
    X = random.normal(random.normal(0, 1 if classes > 2 else 0.25, (classes, columns))[y])
    plain, tuned = (
        model.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for model in (NaiveBayes(), TunedNaiveBayes())
    )
    assert tuned > plain - 0.02


def gain_over_plain(X, y, rows):
    """In accuracy on the last 3,000 rows, after learning from `rows`."""
    plain, tuned = (
        model.fit(X[rows], y[rows]).score(X[-3000:], y[-3000:]) for model in (NaiveBayes(), TunedNaiveBayes())
    )
    return tuned - plain


@pytest.mark.parametrize("rows, columns, values, classes", [(3000, 15, 10, 60), (3000, 500, 2, 2)])
def test_little_is_lost_on_independent_categories(rows, columns, values, classes):
    random, shares = np.random.default_rng(0), np.arange(1, classes + 1) ** (-1.5 if classes > 2 else 0.0)
    y = random.choice(classes, rows + 3000, p=shares / shares.sum())
    chances = random.dirichlet(np.full(values, 2 if classes > 2 else 200), (classes, columns))
    X = (random.random((len(y), columns, 1)) > chances.cumsum(axis=2)[y]).sum(axis=2)
    assert gain_over_plain(X, y, np.arange(rows)) > -0.02


@pytest.mark.parametrize("times", [(3, 3), (1, 4)])
def test_copied_rows_are_not_learned_by_heart(times):
    random = np.random.default_rng(0)
    y = random.integers(2, size=3600)
    X = random.normal(0.4 * y[:, None], size=(len(y), 10))
    rows = np.arange(len(y)).repeat(np.take(times, y))
    assert gain_over_plain(X[rows], y[rows], rows < 600) > -0.02


def test_one_row_that_is_very_common_leaves_the_others_their_weight():
    X = np.random.default_rng(0).normal(size=(5000, 4))
    X[::2] = 0
    assert gain_over_plain(X, X[:, 0] * X[:, 1] > 0, np.arange(2000)) > 0.1


def test_rows_that_repeat_by_nature_are_learned_by_heart():
    random = np.random.default_rng(0)
    cells, labels = random.integers(100, size=3000), random.integers(2, size=100)
    for X in np.c_[cells // 10, cells % 10], pl.DataFrame({"name": cells.astype(str), "price": cells**0.5}):
        model = TunedNaiveBayes(families={"name": "categorical"} if isinstance(X, pl.DataFrame) else None)
        assert model.fit(X[:2000], labels[cells[:2000]]).score(X[2000:], labels[cells[2000:]]) > 0.99


@pytest.mark.parametrize("weight", [1, 200])
def test_a_rare_class_is_ranked_as_well_as_by_the_true_model(weight):
    random = np.random.default_rng(0)
    y = np.r_[np.arange(6000) < 30, np.arange(3000) % 2]
    X, weights = random.normal(0.5 * y[:, None], size=(len(y), 10)), np.where(y[:6000], weight, 1)
    plain, tuned = (
        roc_auc_score(y[6000:], model.fit(X[:6000], y[:6000], weights).predict_proba(X[6000:])[:, 1])
        for model in (NaiveBayes(), TunedNaiveBayes())
    )
    assert tuned > plain - 0.01


def test_a_few_rows_with_nearly_all_the_weight_are_too_few(mixed_rows):
    with pytest.warns(UserWarning, match="more even weight"):
        model = TunedNaiveBayes().fit(*mixed_rows(300, 0), np.where(np.arange(300) < 5, 1000, 1))
    assert model.families_["size"] == "gaussian"


def test_texts_that_differ_in_how_often_they_use_the_same_words(tmp_path):
    random = np.random.default_rng(0)
    y, chances = random.integers(2, size=600), random.dirichlet(np.full(20, 100), 2)
    X = [" ".join(random.choice(list("ABCDEFGHIJKLMNOPQRST"), 300, p=chances[k])) for k in y]
    model = TunedNaiveBayes(tokenizer=str.split).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > NaiveBayes().fit(X[:300], y[:300]).score(X[300:], y[300:]) - 0.02
    model.save(tmp_path / "model.tb")
    loaded = load(tmp_path / "model.tb", tokenizer=str.split)
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X))
    assert {each.value for each in loaded.explain("A a B")[0].contributions} >= {"A", "B"}


def test_the_plain_model_keeps_a_say_where_a_few_rows_prove_nothing():
    for seed in range(5):
        random = np.random.default_rng(seed)
        X = random.normal(size=(60, 5))
        assert np.ptp(TunedNaiveBayes().fit(X, np.arange(60) % 2).predict_proba(X)[:, 0]) > 0.05


def test_pairs_are_found_where_few_of_the_rows_are_judged(monkeypatch):
    monkeypatch.setattr("tallybayes._tuning.sample._EVIDENCE_CELLS", 1)
    X = np.random.default_rng(1).normal(size=(3000, 8))
    y = X[:, 3] * X[:, 7] > 0
    assert TunedNaiveBayes().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.9


@pytest.mark.parametrize("column, tolerance", [("size", 2e-3), ("town", 2e-3), ("note", 0.02)])
def test_ten_copies_of_a_column_barely_move_the_probabilities(mixed_rows, column, tolerance):
    X, y = mixed_rows(900, 3)
    copied = X.with_columns(pl.col(column).alias(f"copy {n}") for n in range(10))
    once, often = (TunedNaiveBayes().fit(each[:600], y[:600]).predict_proba(each) for each in (X, copied))
    assert np.abs(once - often).mean() < tolerance


def test_text_and_columns_together_beat_either(mixed_rows):
    X, y = mixed_rows(3000, 4)
    losses = [
        log_loss(y[1500:], TunedNaiveBayes().fit(each[:1500], y[:1500]).predict_proba(each[1500:]))
        for each in (X, X.select("note"), X.drop("note"))
    ]
    assert losses[0] < 0.8 * min(losses[1:])


def test_a_sparse_bag_keeps_its_family_and_is_tempered():
    random = np.random.default_rng(5)
    y = random.integers(2, size=2000)
    X = sparse.csr_array(np.tile(random.poisson(1 + 0.5 * (y[:, None] == np.arange(6) % 2)), 8))
    tuned, plain = (model.fit(X[:1000], y[:1000]) for model in (TunedNaiveBayes(), NaiveBayes()))
    assert set(tuned.families_.values()) == {"multinomial"}
    assert log_loss(y[1000:], tuned.predict_proba(X[1000:])) < 0.65
    assert log_loss(y[1000:], plain.predict_proba(X[1000:])) > 1


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_the_scale_of_sample_weights_does_not_matter(mixed_rows, scale):
    X, y = mixed_rows(600, 6)
    weights = np.random.default_rng(6).uniform(0.5, 2, len(y))
    one, other = (TunedNaiveBayes().fit(X, y, each).predict_proba(X) for each in (weights, weights * scale))
    assert np.abs(one - other).mean() < 0.002


def test_a_sorted_input_is_sampled_throughout_and_counted_whole(monkeypatch):
    monkeypatch.setattr("tallybayes._tuning.TUNING_ROWS", 300)
    y = np.arange(6000) // 2000
    X = np.random.default_rng(7).normal(4 * y)[:, None]
    model = TunedNaiveBayes().fit(X, y)
    assert model.score(X, y) > 0.95
    assert model._model.blocks[0].tally.counts.sum(axis=0).tolist() == [2000] * 3


@pytest.mark.parametrize("name, accuracy, loss", [("vehicle", 0.73, 0.55), ("kr_vs_kp", 0.96, 0.1)])
def test_real_tables(data, name, accuracy, loss):
    frame = pl.read_csv(data / "tables" / f"{name}.csv.gz")
    X, y = frame.drop("label"), np.unique(frame["label"], return_inverse=True)[1]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    probabilities = cross_val_predict(TunedNaiveBayes(), X, y, cv=folds, method="predict_proba")
    assert (probabilities.argmax(axis=1) == y).mean() > accuracy
    assert log_loss(y, probabilities) < loss


def test_real_text(data):
    frame = pl.read_csv(data / "text" / "thucnews_titles.csv.gz")
    train, test = frame.filter(split="train"), frame.filter(split="test")
    model = TunedNaiveBayes().fit(train["text"].to_list(), train["label"])
    accuracy = model.score(test["text"].to_list(), test["label"])
    assert accuracy > 0.87
    assert model.predict_proba(test["text"].to_list()).max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)


def wide_rows(rows, seed, shifts):
    """Return normal columns that the class shifts, and a last one whose shape alone tells the class."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    x = random.normal(size=(rows, len(shifts))) + y[:, None] * shifts
    humps = random.choice([-0.95, 0.95], rows) + random.normal(0, 0.31, rows)
    return x, np.where(y, humps, random.normal(size=rows)), y


def test_the_many_weak_columns_of_a_wide_table_still_count_together():
    (x, _, y), (new, _, truth) = (wide_rows(2000, seed, np.full(600, 0.08)) for seed in range(2))
    assert TunedNaiveBayes().fit(x, y).score(new, truth) > GaussianNB().fit(x, y).score(new, truth) - 0.015


def test_screening_keeps_a_column_that_no_bell_curve_describes():
    (x, shaped, y), (new, new_shaped, truth) = (wide_rows(2000, seed, np.zeros(400)) for seed in range(2))
    model = TunedNaiveBayes().fit(np.column_stack([x, shaped]), y)
    assert model.score(np.column_stack([new, new_shaped]), truth) > 0.62  # The others give 0.5.
