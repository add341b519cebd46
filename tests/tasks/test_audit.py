"""An audit finds labels that were changed."""

import numpy as np
import polars as pl
import pytest

import tallybayes as tb


def changed(labels, share):
    """The labels with some changed at random, and those rows."""
    random = np.random.default_rng(0)
    classes, codes = np.unique(labels, return_inverse=True)
    rows = random.choice(len(codes), int(share * len(codes)), replace=False)
    codes[rows] = (codes[rows] + random.integers(1, len(classes), len(rows))) % len(classes)
    return classes[codes], rows


@pytest.fixture
def table():
    truth = np.arange(600) % 3
    X = np.random.default_rng(1).normal(size=(600, 4)) + 4 * truth[:, None]
    return pl.DataFrame(X, ["a", "b", "c", "d"]), truth


@pytest.mark.parametrize(
    "estimator", [tb.NaiveBayes, pytest.param(tb.TunedNaiveBayes, marks=pytest.mark.slow)]
)
def test_changed_labels_come_first_with_the_true_ones(table, estimator):
    (X, truth), model = table, estimator()
    y, rows = changed(truth, 0.05)
    found = tb.audit(model, X, y)
    assert found.columns == ["row", "label", "suggested", "probability"] and not hasattr(model, "classes_")
    assert sorted(found["row"]) == [*range(600)] and found["label"].to_list() == y[found["row"]].tolist()
    top = found[: len(rows)]
    assert set(top["row"]) == set(rows) and top["suggested"].to_list() == truth[top["row"]].tolist()
    assert top["probability"].min() > 0.5
    assert tb.audit(model, X, y, top=7, keep=["a"]).equals(top[:7].with_columns(a=X["a"][top["row"][:7]]))


def test_a_row_is_judged_by_a_model_that_has_not_seen_it():
    texts = ["win cash"] * 20 + ["lunch today"] * 20 + ["win " + "rare " * 50, "lunch today"]
    found = tb.audit(tb.NaiveBayes(families="text"), texts, ["spam"] * 20 + ["ham"] * 21 + ["hma"])
    assert found[:2, :3].rows() == [(41, "hma", "ham"), (40, "ham", "spam")]


@pytest.mark.slow
def test_changed_labels_of_banking77_are_found(data):
    frame = pl.read_csv(data / "short" / "banking77.csv.gz").filter(split="train")
    y, rows = changed(frame["label"].to_numpy(), 0.05)
    found = tb.audit(tb.TunedNaiveBayes(), frame["text"], y, top=len(rows))
    assert np.isin(found["row"], rows).mean() >= 0.85
