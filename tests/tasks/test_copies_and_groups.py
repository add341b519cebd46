"""Copies of a row, and the rows of a group, are no more evidence for a threshold than one row is."""

import numpy as np
import polars as pl
import pytest

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

BUDGETS = [
    {"positive": 1, "max_fpr": 0.05},
    {"positive": 1, "min_recall": 0.9},
    {"positive": 1, "min_precision": 0.9},
    {"min_accuracy": 0.92},
]


def rows(count, seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=count)
    return (2.5 * y + random.normal(size=count))[:, None], y


def chosen(model, X, y, **options):
    settings = model.choose_threshold(X, y, verbose=False, **options).summary().settings
    return settings.thresholds, settings.min_confidence


@pytest.fixture
def model():
    return tb.NaiveBayes().fit(*rows(2000, 0))


@pytest.mark.parametrize("budget", BUDGETS)
def test_copies_count_once(model, budget):
    X, y = rows(800, 1)
    once = chosen(model, X, y, **budget)
    for times in (5, 1 + np.arange(800) % 3):
        assert chosen(model, X.repeat(times, axis=0), y.repeat(times), **budget) == once


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_group_of_near_copies_counts_once(model, budget):
    X, y = rows(800, 1)
    near = X.repeat(5, axis=0) + np.tile(np.arange(5), 800)[:, None] * 1e-9
    once, groups = chosen(model, X, y, **budget), np.arange(800).repeat(5)
    assert chosen(model, near, y.repeat(5), **budget) != once
    assert chosen(model, near, y.repeat(5), groups=groups, **budget) == once
    assert chosen(model, X, y, groups=np.arange(800), **budget) == once


@pytest.mark.parametrize("budget", BUDGETS)
def test_too_few_distinct_rows_or_groups_promise_nothing(model, budget):
    X, y = rows(20, 1)
    with pytest.raises(tb.InputError, match="Copies of a row count once"):
        chosen(model, X.repeat(50, axis=0), y.repeat(50), **budget)
    with pytest.raises(tb.InputError, match="more groups help"):
        chosen(model, *rows(2000, 1), groups=np.arange(2000) % 10, **budget)


def test_rows_that_are_equal_by_nature_all_count():
    def table(count, seed):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=count)
        return y[:, None] ^ (random.random((count, 3)) < 0.1), y

    model, (X, y) = tb.NaiveBayes(families="categorical").fit(*table(2000, 0)), table(600, 1)
    budget = {"positive": 1, "max_fpr": 0.05}
    once = chosen(model, X, y, **budget)
    assert model.predict(X)[y == 1].mean() > 0.7
    assert chosen(model, X.repeat(7, axis=0), y.repeat(7), **budget) == once
    with pytest.raises(tb.InputError, match="Copies of a row count once"):
        chosen(model, X[:60].repeat(7, axis=0), y[:60].repeat(7), **budget)


def test_a_hard_row_that_often_comes_again_is_kept_within_the_budget(model):
    X, y = rows(800, 1)
    X, y = np.vstack([X, np.full((60, 1), 2.6)]), np.append(y, [0] * 60)
    chosen(model, X, y, positive=1, max_fpr=0.05)
    assert model.predict(X)[y == 0].mean() <= 0.05


@pytest.mark.parametrize(
    "budget", [{"min_recall": 0.9}, {"min_precision": 0.9}, {"positive": 0, "max_fpr": 0.1}]
)
def test_a_tag_model_counts_copies_and_groups_once(budget):
    random = np.random.default_rng(0)
    Y = (random.random((1500, 3)) < 0.4).astype(int)
    X = 2.5 * Y + random.normal(size=Y.shape)
    model = tb.MultiLabelNaiveBayes(tune=False).fit(X[:1000], Y[:1000])
    once = chosen(model, X[1000:], Y[1000:], **budget)
    X, Y = X[1000:].repeat(4, axis=0), Y[1000:].repeat(4, axis=0)
    assert chosen(model, X, Y, **budget) == once
    near = X + np.tile(np.arange(4), 500)[:, None] * 1e-10
    assert chosen(model, near, Y, groups=np.arange(500).repeat(4), **budget) == once


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_in_training_no_row_is_scored_by_a_model_of_its_copies(learn):
    """The labels are random, so only a model that has learned a text's copy can tell its label."""
    y = np.random.default_rng(0).integers(2, size=400)
    texts = [f"note w{i} v{i}" for i in range(400)]
    model = tb.NaiveBayes(families="text", budget={"positive": 1, "min_precision": 0.9})
    if learn == "fit":
        with pytest.raises(tb.InputError, match="No threshold can promise"):
            model.fit(texts * 5, np.tile(y, 5))
    else:
        model.partial_fit(["a note", "the note"], [0, 1]).partial_fit(texts * 5, np.tile(y, 5))
        assert not model.summary().promised


def test_in_training_a_group_counts_once():
    X, y = rows(2000, 1)
    model = tb.NaiveBayes(budget={"positive": 1, "max_fpr": 0.05})
    assert model.fit(X, y, groups=np.arange(2000) % 500).summary().promised
    with pytest.raises(tb.InputError, match="more groups help"):
        model.fit(X, y, groups=np.arange(2000) % 10)


def test_copies_are_found_across_files_and_groups_by_their_column(tmp_path):
    X, y = rows(1600, 1)
    frame = pl.DataFrame({"x": X[:, 0], "y": y.astype(str), "who": np.arange(1600) // 2})
    model, budget = (
        tb.NaiveBayes().fit(frame[:800]["x",], frame[:800]["y"]),
        {"positive": "1", "max_fpr": 0.05},
    )
    for name in "ab":
        frame[800:].write_csv(tmp_path / f"{name}.csv")
    expected = chosen(model, frame[800:].drop("y"), frame[800:]["y"], groups="who", **budget)
    files = tb.read(str(tmp_path / "*.csv"), label="y")
    assert (
        chosen(model, files, None, groups="who", **budget) == expected != chosen(model, files, None, **budget)
    )
