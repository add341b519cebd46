"""A model that is tuned on a few rows, and then learns many more."""

import copy

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from tallybayes import NaiveBayes, TunedNaiveBayes, load

FAMILIES = {"visits": "multinomial", "seen": "date"}


@pytest.fixture(scope="module")
def small(mixed_rows):
    return TunedNaiveBayes(families=FAMILIES).fit(*mixed_rows(100, 0))


def weights_of(model):
    return {each["column"]: each["weight"] for each in model.summary().to_dict()["columns"]}


def assert_same(model, expected, X):
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), rtol=0, atol=1e-9)


def test_weights_move_by_the_share_of_rows_that_came_later(small, mixed_rows):
    X, y = mixed_rows(300, 1)
    start, half, most = (
        weights_of(each)
        for each in (
            small,
            copy.deepcopy(small).partial_fit(X[:100], y[:100]),
            copy.deepcopy(small).partial_fit(X, y),
        )
    )
    assert half != start
    assert most == pytest.approx({name: start[name] + 1.5 * (half[name] - start[name]) for name in start})


def test_a_grown_model_depends_only_on_the_rows_that_it_holds(small, mixed_rows, tmp_path):
    (X, y), new = mixed_rows(400, 1), mixed_rows(50, 2)[0]
    grown, stepped = copy.deepcopy(small).partial_fit(X, y), copy.deepcopy(small)
    stepped.partial_fit(X[20:], y[20:])
    for row in range(20):
        stepped.predict_proba(new[row])  # This leaves estimates behind, which must not outlive their weights.
        stepped.partial_fit(X[row], y[row : row + 1])
    assert_same(stepped, grown, new)
    assert_same(small.blank().partial_fit(X, y).merge(small), grown, new)
    grown.save(tmp_path / "model")
    assert_same(load(tmp_path / "model"), grown, new)
    assert_same(load(tmp_path / "model").forget(X, y), small, new)


def test_a_grown_models_explanation_adds_up(small, mixed_rows):
    grown, row = copy.deepcopy(small).partial_fit(*mixed_rows(900, 1)), mixed_rows(1, 2)[0]
    (explanation,) = grown.explain(row)
    scores = [
        explanation.log_prior[label] + sum(each.log_likelihood[label] for each in explanation.contributions)
        for label in grown.classes_
    ]
    np.testing.assert_allclose(softmax(scores), grown.predict_proba(row)[0], atol=1e-9)


def shortfall(X, y, X_test, y_test, start, seed):
    """How far a model that was tuned on `start` rows ends below the plain one, in accuracy."""
    model = TunedNaiveBayes()
    for rows in np.split(np.random.default_rng(seed).permutation(len(y)), [start]):
        model.partial_fit(X[rows], y[rows])
    return NaiveBayes().fit(X, y).score(X_test, y_test) - model.score(X_test, y_test)


@pytest.mark.parametrize("family", ["text", "multinomial"])
def test_a_rare_class_stays_rare_beside_a_column_that_says_nothing(family):
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.05
    notes = [f"w{a} w{b}" * (a < 6) for a, b in random.integers(60, size=(len(y), 2)).tolist()]
    X = pl.DataFrame(
        {"x": random.normal(2 * y), "z": notes if family == "text" else random.poisson(2, len(y))}
    )
    model = TunedNaiveBayes(families={"z": family}).fit(X[:1000], y[:1000]).partial_fit(X[1000:], y[1000:])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.05, abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_words_that_were_too_rare_to_tell_come_to_count(seed):
    random = np.random.default_rng(seed)
    y = (random.random(12_000) < 0.3).astype(int)
    words = random.integers(3000, size=(len(y), 10))
    words = 2 * words + (y[:, None] ^ (random.random(words.shape) < 0.25))
    X = pl.DataFrame({"text": [" ".join(f"w{hash((n, 1)) % 10**8}" for n in row) for row in words.tolist()]})
    assert shortfall(X[:9000], y[:9000], X[9000:], y[9000:], 100, seed) < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("start", [100, 500])
@pytest.mark.parametrize("name", ["chnsenticorp_hotel", "cr", "satimage", "nursery", "spambase"])
def test_real_data_ends_within_a_point_of_the_plain_model(data, name, start):
    (path,) = data.glob(f"*/{name}.csv.gz")
    frame = pl.read_csv(path, infer_schema_length=None).filter(pl.len().over("label") >= 5)
    third = pl.Series(np.random.default_rng(1).random(len(frame)) < 1 / 3)
    held = frame["split"] == "test" if "split" in frame else third
    X, y = frame.drop("label", "split", strict=False), frame["label"]
    train, test = ((X.filter(rows), y.filter(rows).to_numpy()) for rows in (~held, held))
    assert shortfall(*train, *test, start, seed=0) < 0.01
