"""Thresholds as the library's user meets them."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def parts(customers):
    return [(X.drop("note"), y) for X, y in (customers(3000), customers(3000, 1), customers(20_000, 2))]


@pytest.fixture
def model(parts):
    return tb.NaiveBayes().fit(*parts[0])


@pytest.mark.parametrize(
    "estimator", [tb.NaiveBayes, pytest.param(tb.TunedNaiveBayes, marks=pytest.mark.slow)]
)
def test_each_budget_is_kept_and_its_cost_is_printed(parts, estimator, capsys):
    model, (X, y) = estimator().fit(*parts[0]), parts[1]
    before = model.predict_proba(X)
    assert model.choose_threshold(X, y, positive="left", max_fpr=0.02) is model
    flagged = model.predict(X) == "left"
    assert 0.01 < flagged[y != "left"].mean() < 0.02
    assert f"recall {flagged[y == 'left'].mean():.1%}" in capsys.readouterr().out
    model.choose_threshold(X, y, positive="left", min_recall=0.8)
    assert 0.8 < model.evaluate(X, y).classes["left"]["recall"] < 0.85
    model.choose_threshold(X, y, positive="left", min_precision=0.3)
    assert 0.3 < model.evaluate(X, y).classes["left"]["precision"] < 0.4
    with pytest.warns(tb.Note, match="other thresholds were dropped"):
        model.choose_threshold(X, y, min_accuracy=0.96)
    answers = model.predict(X)
    assert 0.96 < (answers == y)[answers != "unsure"].mean() < 0.975
    assert f"{np.mean(answers != 'unsure'):.1%} answered" in capsys.readouterr().out
    assert model.score(X, y) == np.mean(answers == y) == model.evaluate(X, y).accuracy
    assert model.thresholds is None and np.array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    ("budget", "rows", "message"),
    [
        (
            {"positive": "left", "max_fpr": 0.005},
            300,
            "at least 460 rows that are not 'left', and there are 2",
        ),
        ({"positive": "left", "min_recall": 0.99}, 300, "at least 230 rows that are 'left'"),
        ({"min_accuracy": 0.95}, 44, "at least 45 rows, and there are 44"),
        ({"positive": "left", "min_precision": 0.97}, 3000, "the best that any gives"),
        ({"positive": "Left", "min_recall": 0.5}, 3000, "Did you mean 'left'"),
        ({"min_recall": 0.5}, 3000, "for one class"),
        ({"positive": "left", "min_accuracy": 0.5}, 3000, "of all the classes"),
    ],
)
def test_a_refusal_changes_nothing(model, parts, budget, rows, message):
    X, y = parts[1]
    before = model.set_params(min_confidence=0.7).get_params()
    with pytest.raises(tb.InputError, match=message):
        model.choose_threshold(X[:rows], y[:rows], **budget)
    assert model.get_params() == before


@pytest.mark.parametrize("weighted", [False, True])
def test_the_training_rows_are_refused(parts, weighted):
    X, y = parts[0]
    model = tb.NaiveBayes().fit(X, y, 1 + np.arange(len(y)) % 3 if weighted else None)
    with pytest.raises(tb.InputError, match=r"has learned all or most of these rows.*unchanged"):
        model.choose_threshold(X.reverse(), y[::-1], positive="left", max_fpr=0.05)
    assert model.summary().settings.thresholds is None
    model.choose_threshold(*parts[2], positive="left", max_fpr=0.05, verbose=False)


def test_a_threshold_past_every_float_probability_survives(tmp_path):
    random = np.random.default_rng(0)
    y = np.arange(3000) % 2
    X = (random.normal(size=3000) + y)[:, None].repeat(200, axis=1)  # one piece of evidence, 200 times
    model = tb.NaiveBayes().fit(X[:1000], y[:1000])
    model.choose_threshold(X[1000:], y[1000:], positive=1, max_fpr=0.02, verbose=False)
    expected = model.predict(X)
    assert 0.01 < expected[y == 0].mean() < 0.03 < np.mean(model.predict_proba(X)[y == 0, 1] == 1)
    model.save(tmp_path / "m.tb")
    loaded = tb.load(tmp_path / "m.tb")
    refitted = [clone(loaded), tb.NaiveBayes(**json.loads(json.dumps(model.get_params())))]
    for twin in (loaded, pickle.loads(pickle.dumps(model)), *(m.fit(X[:1000], y[:1000]) for m in refitted)):
        assert np.array_equal(twin.predict(X), expected)


def test_labels_that_are_not_strings_stand_beside_unsure(parts):
    X, y = parts[0]
    model = tb.NaiveBayes(min_confidence=0.9).fit(X, y == "left")
    assert {*map(type, model.predict(X))} == {bool, str} and model.classes_.tolist() == [False, True]
    X, y = parts[1]
    assert model.evaluate(X, y == "left").answered == np.mean(model.predict(X) != "unsure")


def test_a_misspelt_class_is_a_warning(parts):
    with pytest.warns(tb.Note, match="The thresholds name 'lift'.*Did you mean 'left'"):
        tb.NaiveBayes(thresholds={"lift": 0.2}).fit(*parts[0])


def test_a_merge_keeps_the_first_models_thresholds(model, parts):
    with pytest.warns(tb.Note, match="choose them again"):
        merged = model.set_params(thresholds={"left": 0.2}).merge(tb.NaiveBayes().fit(*parts[1]))
    X = parts[2][0]
    assert np.array_equal(merged.predict(X) == "left", merged.predict_proba(X)[:, 0] >= 0.2)


@pytest.mark.slow
def test_most_of_banking77_is_answered_at_95_percent(data):
    frame = pl.read_csv(data / "short" / "banking77.csv.gz")
    train, test = (
        frame.filter(split="train"),
        frame.filter(split="test").sample(fraction=1, shuffle=True, seed=0),
    )
    model = tb.TunedNaiveBayes().fit(train["text"], train["label"])
    model.choose_threshold(test["text"][::2], test["label"][::2], min_accuracy=0.95)
    rest = model.evaluate(test["text"][1::2], test["label"][1::2])
    assert rest.answered >= 0.83 and rest.answered_accuracy >= 0.95
