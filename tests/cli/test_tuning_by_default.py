"""`train` and `evaluate` tune unless the rows are too few or the textbook model is asked for."""

import json

import numpy as np
import polars as pl
import pytest

import tallybayes as tb


def write(rows, path="t.csv", seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    size = random.normal(y).round(3)
    frame = pl.DataFrame(
        {
            "size": size,
            "twice": 2 * size + random.normal(0, 0.1, rows).round(3),
            "note": [
                f"order {random.integers(30)} was {['early', 'late'][k]} at gate {i * 37 % rows}"
                for i, k in enumerate(y)
            ],
            "kind": np.array(["no", "yes"])[y],
        }
    )
    frame.write_csv(path)
    return frame.drop("kind"), frame["kind"]


@pytest.mark.parametrize(
    ("rows", "flags", "expected", "said"),
    [
        (60, [], tb.TunedNaiveBayes(), "is tuned. --no-tune gives"),
        (59, [], tb.NaiveBayes(), "textbook one. --tune, the default, needs at least 60 rows."),
        (200, ["--no-tune"], tb.NaiveBayes(), "textbook one. --tune, the default, is usually"),
        (200, ["--alpha", 1], tb.NaiveBayes(), "textbook one, for --alpha."),
        (200, ["--prior-alpha", 2], tb.NaiveBayes(prior_alpha=2), "textbook one, for --prior-alpha."),
        (200, ["--ddof", 0], tb.NaiveBayes(ddof=0), "textbook one, for --ddof."),
        (200, ["--ngrams", 2], tb.NaiveBayes(ngrams=2), "textbook one, for --ngrams."),
        (200, ["--priors", "uniform"], tb.TunedNaiveBayes(priors="uniform"), "is tuned."),
    ],
)
def test_the_commands_give_the_librarys_model_and_say_which(cli, rows, flags, expected, said):
    X, y = write(rows)
    trained = cli("train", "t.csv", "--label", "kind", "-o", "m.tb", *flags)
    assert said in trained.out and not trained.err
    model = tb.load("m.tb")
    assert type(model) is type(expected)
    assert model.predict_log_proba(X) == pytest.approx(expected.fit(X, y).predict_log_proba(X))
    evaluated = cli("evaluate", "t.csv", "--label", "kind", *flags)
    assert said in evaluated.out and not evaluated.err
    found = json.loads(cli("evaluate", "t.csv", "--label", "kind", "--json", *flags).out)
    assert found["log_loss"] == pytest.approx(tb.cross_validate(expected, X, y).log_loss)


def test_a_model_with_fixed_weights_is_not_called_the_textbooks(cli):
    write(30)
    assert "too few rows to be tuned" in cli("train", "t.csv", "--label", "kind", "--tune", "-o", "m.tb").out


def test_rows_of_one_class_give_the_textbook_model(cli):
    write(100)[0].write_csv("one.csv")
    assert "60 rows, of two classes" in cli("train", "one.csv", "--class", "no", "-o", "m.tb").out
    assert type(tb.load("m.tb")) is tb.NaiveBayes


@pytest.mark.parametrize("rows", [30, 200])
def test_models_that_were_tuned_apart_name_both_ways_to_merge(cli, rows):
    X, _ = write(200, "a.csv")
    write(rows, "b.csv", seed=1)
    for name in "ab":
        cli("train", f"{name}.csv", "--label", "kind", "-o", f"{name}.tb")
    refusal = cli("merge", "a.tb", "b.tb", "-o", "m.tb", fails=True).err
    assert "--like MODEL" in refusal and "--no-tune" in refusal
    assert "is tuned" in cli("train", "b.csv", "--like", "a.tb", "-o", "b.tb").out
    cli("merge", "a.tb", "b.tb", "-o", "m.tb")
    cli("update", "a.tb", "b.csv")
    assert tb.load("m.tb").predict_proba(X) == pytest.approx(tb.load("a.tb").predict_proba(X))


def test_what_only_the_textbook_model_does_names_the_flag(cli):
    write(100)
    cli("train", "t.csv", "--label", "kind", "-o", "m.tb")
    assert "--no-tune" in cli("explain", "m.tb", "t.csv", "--row", 1, "--steps").err
    assert "--no-tune" in cli("predict", "m.tb", "t.csv", "--alpha", 2, fails=True).err
    assert "--no-tune" in cli("sample", "m.tb", "-n", 2, fails=True).err
