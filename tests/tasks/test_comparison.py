"""Comparing two models, against SciPy's paired tests and scikit-learn's measures."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_rel
from sklearn.metrics import accuracy_score, log_loss, recall_score

import tallybayes as tb
from tallybayes._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def assert_paired(comparison, right, losses):
    gained, lost = int((right[1] > right[0]).sum()), int((right[1] < right[0]).sum())
    assert (comparison.gained, comparison.lost) == (gained, lost)
    expected = {"accuracy": binomtest(gained, gained + lost).pvalue, "log_loss": ttest_rel(*losses).pvalue}
    assert comparison.p_values == pytest.approx(expected, rel=1e-6, abs=0)


def test_models_of_other_columns_and_policies_are_measured_like_for_like(mixed_rows, tuned):
    (X, y), (T, truth) = mixed_rows(300, 1), mixed_rows(400, 2)
    old = tb.NaiveBayes(min_confidence=0.7).fit(X["size", "town", "visits"], y)
    comparison, right, losses, recalls = tb.compare(old, tuned, T, truth), [], [], []
    for model, own in ((old, comparison.old), (tuned, comparison.new)):
        guesses = model.classes_[(p := model.predict_proba(T)).argmax(axis=1)]
        expected = {"accuracy": accuracy_score(truth, guesses), "log_loss": log_loss(truth, p)}
        assert own == pytest.approx(expected | {"answered": np.mean(model.predict(T) != "unsure")})
        right.append(guesses == truth)
        losses.append(-np.log(p[model.classes_ == truth[:, None]]))
        recalls.append(recall_score(truth, guesses, average=None))
    assert_paired(comparison, right, losses)
    back = tb.compare(tuned, old, T, truth)
    assert (comparison.better, comparison.worse, back.better, back.worse) == (True, False, False, True)
    assert {label: (own["old"], own["new"]) for label, own in back.worse_classes.items()} == {
        label: (high, low) for label, low, high in zip("abc", *recalls, strict=True) if low < high
    }


def test_several_labels_are_judged_by_the_likeliest_and_by_every_loss(questions):
    models = [tb.MultiLabelNaiveBayes(tune=False).fit(*questions(rows, rows)) for rows in (25, 300)]
    texts, tags = questions(300, 1)
    truth = np.array([[label in own for label in models[1].classes_] for own in tags])
    chances = [model.predict_proba(texts) for model in models]
    right = [truth[np.arange(300), p.argmax(axis=1)] for p in chances]
    losses = [-np.log(np.where(truth, p, 1 - p)).sum(axis=1) for p in chances]
    assert_paired(tb.compare(*models, texts, tags), right, losses)
    with pytest.raises(tb.InputError, match="two of a kind"):
        tb.compare(tb.NaiveBayes().fit(["a b", "c d"], ["x", "y"]), models[0], texts, tags)


def test_a_class_that_one_model_lacks_counts_against_it(mixed_rows):
    (X, y), (T, truth) = mixed_rows(300, 1), mixed_rows(300, 2)
    old, new = tb.NaiveBayes().fit(X, y), tb.NaiveBayes().fit(X.filter(y != "c"), y[y != "c"])
    comparison = tb.compare(old, new, T, truth)
    assert comparison.new["accuracy"] == pytest.approx(accuracy_score(truth, new.predict(T)))
    assert comparison.worse and comparison.worse_classes["c"]["new"] == 0
    assert np.isfinite(comparison.new["log_loss"])


def test_a_policy_alone_makes_a_model_neither_better_nor_worse(customers):
    models = [tb.NaiveBayes(min_confidence=least).fit(*customers(300)) for least in (None, 0.95)]
    comparison = tb.compare(*models, *customers(300, 1))
    assert (comparison.better, comparison.worse, comparison.p_value) == (False, False, 1)
    assert comparison.new["answered"] < comparison.old["answered"] == 1


def test_learned_rows_are_left_out_by_their_ids_and_refused_without(customers):
    X, y = customers(900)
    old, new = (tb.NaiveBayes().fit(X[a:b], y[a:b], ids=range(a, b)) for a, b in ((0, 300), (200, 500)))
    comparison, clean = tb.compare(old, new, X, y, ids=range(900)), tb.compare(old, new, X[500:], y[500:])
    assert comparison.to_dict() == clean.to_dict() | {"left_out": 500}
    with pytest.raises(tb.InputError, match="new model has learned"):
        tb.compare(old, new, X[300:], y[300:])
    with pytest.raises(tb.InputError, match="learned"):
        tb.compare(old, new, X[:500], y[:500], ids=range(500))


@pytest.mark.parametrize("header", [True, False])
def test_the_command_prints_the_same_and_fails_only_if_asked_and_worse(cli, mixed_rows, capfd, header):
    flags = ["--label", "label"] if header else ["--no-header", "--label", "10"]
    for name, rows in (("small", 20), ("large", 400), ("test", 401)):
        X, y = mixed_rows(rows, rows)
        X.with_columns(label=y).write_csv(f"{name}.csv", include_header=header)
        cli("train", f"{name}.csv", *flags, "--no-tune", "-o", f"{name}.tb")
    expected = tb.compare(tb.load("large.tb"), tb.load("small.tb"), X if header else X.rows(), y)
    worse = ["compare", "large.tb", "small.tb", "test.csv"]
    assert cli(*worse).out.strip() == str(expected).strip()
    assert "is better" in cli("compare", "small.tb", "large.tb", "test.csv", "--fail-if-worse").out
    with pytest.raises(SystemExit, match=r"^3$"):
        main([*worse, "--fail-if-worse", "--json"])
    printed = json.loads(capfd.readouterr().out)
    assert printed["worse"] and printed["new"] == pytest.approx(expected.new)


def test_a_grown_mailbox_is_compared_on_its_new_messages(cli, questions):
    texts, tags = questions(90)
    for name, first, last in (("old", 0, 30), ("new", 30, 50), ("all", 50, 90)):
        for n in range(first, last):
            (folder := Path("mail", "spam" if "bread" in tags[n] else "ham")).mkdir(
                parents=True, exist_ok=True
            )
            head = f"From: a@example.com\nMessage-ID: <{n}@example.com>\nSubject: hello"
            (folder / f"{n}.eml").write_text(f"{head}\n\n{texts[n]}\n")
        cli("train", "mail", "--no-tune", "-o", f"{name}.tb")
    printed = json.loads(cli("compare", "old.tb", "new.tb", "mail", "--json").out)
    assert (printed["rows"], printed["left_out"]) == (40, 50)
    assert "learned" in cli("compare", "old.tb", "all.tb", "mail", fails=True).err
