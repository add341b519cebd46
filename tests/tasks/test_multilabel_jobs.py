"""Reasons, audits, drift and budgets serve a multi-label model, as they do any other."""

import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import binom

import tallybayes as tb

both_models = pytest.mark.parametrize("tune", [True, False], ids=["tuned", "plain"])


def micro(model, X, labels):
    """Return the precision and the recall over all labels, from plain sets."""
    pairs = [(set(given), set(true)) for given, true in zip(model.predict(X), labels, strict=True)]
    right = sum(len(given & true) for given, true in pairs)
    return right / max(sum(len(given) for given, _ in pairs), 1), right / sum(len(true) for _, true in pairs)


@both_models
def test_a_rows_labels_take_turns_with_their_strongest_evidence(mixed, tune):
    model, (X, _) = tb.MultiLabelNaiveBayes(tune=tune).fit(*mixed(300)), mixed(40, seed=1)
    found, sizes = model.reasons(X, top=3), set()
    assert found.columns == ["row", "rank", "label", "column", "value", "log_odds"]
    for row, why in enumerate(model.explain(X)):
        labels = why.prediction or [*why.probabilities][:1]
        evidence = [each for each in why.contributions if each.column != "(other labels)"]
        strongest = {k: sorted((each.log_likelihood[k] for each in evidence), reverse=True) for k in labels}
        expected = [(k, strongest[k][turn]) for turn in range(3) for k in labels][:3]
        own = found.filter(row=row)
        assert own["rank"].to_list() == [1, 2, 3]
        assert own["label"].to_list() == [k for k, _ in expected]
        assert own["log_odds"].to_list() == pytest.approx([value for _, value in expected], abs=1e-6)
        sizes.add(len(why.prediction))
    assert sizes >= {0, 1, 2}


def test_a_tuned_models_reasons_name_the_cells_of_a_sparse_matrix():
    random = np.random.default_rng(0)
    X = random.integers(1, 9, (400, 300)) * (random.random((400, 300)) < 0.02)
    X[::2, 7] = random.integers(1, 9, 200)
    X[1::2, 7] = 0
    model = tb.MultiLabelNaiveBayes().fit(sparse.csr_array(X), [["even"], ["odd"]] * 200)
    reasons = model.reasons(sparse.csr_array(X[:20]), top=3)
    assert reasons.filter(label="even", rank=1)["column"].to_list() == ["7"] * 10
    assert reasons["value"].to_list() == [str(X[row, int(j)]) for row, j in reasons["row", "column"].rows()]


def test_no_rows_have_no_reasons(questions):
    model = tb.MultiLabelNaiveBayes(tune=False).fit(*questions(50))
    assert model.reasons(["unheard of"]).schema == model.reasons(["dough"]).schema
    assert model.reasons(["unheard of"]).is_empty()


@both_models
def test_an_audit_finds_the_label_that_was_added_or_lost(questions, tune):
    texts, labels = questions(600)
    plainly_bread = [sum(map(text.count, ("dough", "yeast", "loaf", "crust"))) > 2 for text in texts]
    lost = np.flatnonzero(plainly_bread)[:6].tolist()
    added = [i for i, own in enumerate(labels) if not own][:6]
    noisy = [[k for k in own if i not in lost or k != "bread"] for i, own in enumerate(labels)]
    noisy = [["oven"] if i in added else own for i, own in enumerate(noisy)]
    found = tb.audit(tb.MultiLabelNaiveBayes(tune=tune), texts, noisy)
    assert found.columns == ["row", "label", "suggested", "doubted", "probability"]
    assert sorted(found["row"]) == [*range(600)]
    caught = [each for each in found[:30].to_dicts() if each["row"] in lost + added]
    assert len(caught) >= 9
    for each in caught:
        assert each["label"] == sorted(noisy[each["row"]])
        assert each["suggested"] == sorted(labels[each["row"]])
        assert (each["probability"] > 0.5) == (each["doubted"] == "bread") == (each["row"] in lost)
    assert found[-1]["label"].to_list() == found[-1]["suggested"].to_list()


def test_an_audit_doubts_a_label_that_only_one_row_has(questions):
    texts, labels = questions(200)
    labels[7] = [*labels[7], "braed"]
    assert (7, "braed") in tb.audit(tb.MultiLabelNaiveBayes(), texts, labels)[:3]["row", "doubted"].rows()


@both_models
def test_drift_names_the_column_that_moved(mixed, tune):
    (X, labels), (new, _) = mixed(1000), mixed(600, seed=1)
    model = tb.MultiLabelNaiveBayes(tune=tune).fit(X, labels)
    assert not model.drift(new)["drifted"].any()
    hotter = new | {"heat": [heat and heat + 40 for heat in new["heat"]]}
    assert model.drift(hotter).filter("drifted")["column"].to_list() == ["heat"]
    assert sorted(model.drift(hotter, ignore="HEAT")["column"]) == ["shop", "text"]
    shares = model.drift(new, by="class")
    for label, trained, predicted in shares.rows():
        assert trained == pytest.approx(np.mean([label in own for own in labels]))
        assert predicted == pytest.approx(np.mean([label in own for own in model.predict(new)]))


def test_a_plain_models_drift_does_not_depend_on_how_its_rows_were_labelled(mixed):
    (X, labels), (new, _) = mixed(300), mixed(200, seed=1)
    one = tb.NaiveBayes().fit(X, [bool(own) for own in labels]).drift(new)
    several = tb.MultiLabelNaiveBayes(tune=False).fit(X, labels).drift(new)
    assert several["column"].to_list() == one["column"].to_list()
    assert several["shift"].to_list() == pytest.approx(one["shift"].to_list())


def test_one_labels_budget_is_that_of_two_classes_and_keeps_the_other_thresholds(questions):
    (texts, labels), (held, truth) = questions(150), questions(800, seed=1)
    tags = tb.MultiLabelNaiveBayes(tune=False, thresholds=0.3).fit(texts, labels)
    alone = tb.NaiveBayes().fit(texts, ["cake" in own for own in labels])
    tags.choose_threshold(held, truth, positive="cake", min_recall=0.95, verbose=False)
    alone.choose_threshold(
        held, ["cake" in own for own in truth], positive=True, min_recall=0.95, verbose=False
    )
    assert tags.thresholds_ == pytest.approx(
        dict.fromkeys(tags.classes_, 0.3) | {"cake": alone.thresholds[True]}
    )
    assert tags.thresholds["cake"] != 0.3


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 6])
@pytest.mark.parametrize(("budget", "side"), [("min_precision", 0), ("min_recall", 1)])
def test_a_budget_for_all_labels_holds_even_if_a_rows_labels_go_together(budget, side, copies):
    def draw(rows, seed):
        random = np.random.default_rng(seed)
        truth = random.random((rows, 2)) < 0.4
        labels = [[f"{k}{copy}" for k in np.flatnonzero(own) for copy in range(copies)] for own in truth]
        return 2 * truth + random.normal(size=truth.shape), labels

    model, new, trials = tb.MultiLabelNaiveBayes(tune=False).fit(*draw(500, 0)), draw(6000, 1), 100
    shares = [
        micro(model.choose_threshold(*draw(500, 2 + trial), **{budget: 0.8}, verbose=False), *new)[side]
        for trial in range(trials)
    ]
    assert isinstance(model.thresholds, float)
    assert sum(share < 0.8 for share in shares) <= binom.ppf(0.99, trials, 0.1)
    assert np.mean(shares) < 0.88


def test_one_labels_budget_leaves_the_general_threshold_to_labels_learned_later(tmp_path):
    texts, tags = ["red", "blue"] * 100, [["warm"], ["cold"]] * 100
    model = tb.MultiLabelNaiveBayes(tune=False, thresholds=0.6).fit(texts[:50], tags[:50])
    model.choose_threshold(texts, tags, positive="warm", min_recall=0.8, verbose=False)
    model.save(tmp_path / "m.tb")
    thresholds = tb.load(tmp_path / "m.tb").partial_fit(["green"], [["fresh"]]).thresholds_
    assert thresholds == {"cold": 0.6, "fresh": 0.6, "warm": model.thresholds["warm"]}
    assert thresholds["warm"] != 0.6


def test_an_audit_needs_a_label_outside_each_fold():
    with pytest.raises(tb.InputError, match="too few rows with a label"):
        tb.audit(tb.MultiLabelNaiveBayes(tune=False), ["red"] * 50, [["warm"]] + [[]] * 49)


def test_a_recall_counts_the_labels_that_the_model_lacks(questions):
    model, (held, truth) = tb.MultiLabelNaiveBayes(tune=False).fit(*questions(150)), questions(500, seed=1)
    truth = [[*own, "new"] if row % 3 == 0 else own for row, own in enumerate(truth)]
    with pytest.warns(tb.Note, match="'new'"), pytest.raises(tb.InputError, match="the model lacks"):
        model.choose_threshold(held, truth, min_recall=0.9)
    assert model.thresholds is None
    with pytest.warns(tb.Note, match="'new'"):
        model.choose_threshold(held, truth, min_recall=0.6, verbose=False)
    assert 0.6 < micro(model, held, truth)[1] < 0.7


def test_a_budget_that_cannot_be_promised_changes_nothing(questions):
    model, (held, truth) = tb.MultiLabelNaiveBayes(tune=False).fit(*questions(150)), questions(20, seed=1)
    for budget, message in [
        ({"min_precision": 0.99}, "takes at least 230 rows with a label"),
        ({"min_recall": 0.99, "positive": "cake"}, "rows that are 'cake'"),
        ({"max_fpr": 0.1}, "Name it with `positive=`"),
        ({"min_recall": 0.5, "positive": "cakes"}, "Did you mean 'cake'"),
    ]:
        with pytest.raises(tb.InputError, match=message):
            model.choose_threshold(held, truth, **budget)
    assert set(model.thresholds_.values()) == {0.5}


def test_the_commands_give_what_the_library_does(cli, questions):
    for name, (texts, labels) in {"old": questions(200), "new": questions(400, seed=1)}.items():
        pl.DataFrame({"text": texts, "tags": [";".join(own) for own in labels]}).write_csv(f"{name}.csv")
    flags = "--label", "tags", "--label-separator", ";"
    cli("train", "old.csv", *flags, "--tune", "--alpha", 0.5, "-o", "m.tb")
    model, new = tb.load("m.tb"), tb.read("new.csv", label="tags", label_separator=";")

    first = next(csv.DictReader(io.StringIO(cli("predict", "m.tb", "new.csv", "--reasons", 1).out)))
    reason = model.reasons(new, top=1).row(0, named=True)
    assert (first["label_1"], first["reason_1"]) == (reason["label"], "{column} = {value}".format(**reason))
    assert json.loads(cli("drift", "m.tb", "new.csv", "--json").out)["columns"] == model.drift(new).to_dicts()

    cli("audit", "new.csv", *flags, "-o", "audit.csv")
    written, found = pl.read_csv("audit.csv"), tb.audit(tb.MultiLabelNaiveBayes(), new)
    assert written["row"].to_list() == (found["row"] + 1).to_list()
    assert written["suggested"].to_list() == found["suggested"].list.join(";").to_list()
    assert "doubted" in cli("audit", "new.csv", *flags).out

    assert "Giving each label" in cli("threshold", "m.tb", "new.csv", "--min-precision", 0.9).out
    assert tb.load("m.tb").thresholds == model.choose_threshold(new, min_precision=0.9).thresholds
