"""The table of thresholds, and the choice of mistakes, against direct counting."""

import os
import re
from collections import Counter
from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import tallybayes as tb
from tallybayes._model.settings import to_log_odds
from tallybayes._tasks.measures import Ranking
from tallybayes._tasks.tradeoffs import Tradeoff


def rows(count, seed, classes=2, digits=9):
    random = np.random.default_rng(seed)
    y = np.minimum(random.integers(-1, classes, count).clip(0), classes - 1)
    return {"x": random.normal(1.5 * y).round(digits)}, np.array([f"c{k}" for k in y])


def figures(y, given, weights=None):
    return {
        "precision": metrics.precision_score(y, given, sample_weight=weights, zero_division=0),
        "recall": metrics.recall_score(y, given, sample_weight=weights),
        "false_positive_rate": np.average(given[~y], weights=None if weights is None else weights[~y]),
    }


@pytest.mark.parametrize("digits", [9, 0])
@pytest.mark.parametrize(
    ("classes", "settings", "present"),
    [
        (2, {}, 0.5),
        (2, {"thresholds": {"c1": 0.123}}, 0.123),
        (2, {"thresholds": {"c1": "logit:-1.5"}}, "logit:-1.5"),
        (2, {"thresholds": {"c1": 1}}, 1),
        (2, {"thresholds": {"c0": 0.8}}, "any"),
        (2, {"costs": {"c1": {"c0": 4}}}, "any"),
        (2, {"min_confidence": 0.7}, "any"),
        (4, {"thresholds": {"c1": 0.3}}, 0.3),
        (4, {}, None),
    ],
)
def test_each_row_is_what_its_threshold_gives_and_one_is_the_present(classes, settings, present, digits):
    train, (X, y) = rows(500, 0, classes), rows(600, 1, classes, digits)
    model, weights = tb.NaiveBayes(**settings).fit(*train), np.random.default_rng(2).uniform(0.1, 3, len(y))
    evaluation = model.evaluate(X, y, sample_weight=weights, positive="c1")
    table, now = evaluation.threshold_table, figures(y == "c1", model.predict(X) == "c1", weights)
    for row in table:
        typed = tb.NaiveBayes(thresholds={"c1": str(row["threshold"])}).fit(*train)
        exact = figures(y == "c1", typed.predict(X) == "c1", weights)
        assert {name: row[name] for name in exact} == pytest.approx(exact)
        assert row["present"] == (exact == pytest.approx(now))
    marked = [row["threshold"] for row in table if row["present"]]
    assert len(marked) == (present is not None) and (present in (None, "any") or marked == [present])
    assert (np.diff([to_log_odds(row["threshold"]) for row in table]) < 0).all()
    assert len({(row["precision"], row["recall"]) for row in table}) == len(table)
    shown = re.findall(r"\(now\) +(\S+)% +(\S+)%", evaluation.to_text(full=True))
    assert np.array(shown, float) == pytest.approx(
        100 * np.array([[now["precision"], now["recall"]]]), abs=0.06
    )


@pytest.mark.parametrize(("count", "seed"), [(4000, 1), (150, 1), (150, 2), (150, 3)])
def test_a_round_precision_comes_with_nearly_the_best_recall_that_it_allows(count, seed):
    model, (X, y) = tb.NaiveBayes().fit(*rows(500, 0)), rows(count, seed)
    table = model.evaluate(X, y).threshold_table
    assert (np.diff([row["recall"] for row in table if not row["present"]]) > 0).all()
    precision, recall, _ = metrics.precision_recall_curve(y == "c1", model.predict_proba(X)[:, 1])
    for target in (0.5, 0.6, 0.7, 0.8, 0.9, 0.95):
        best = max(row["recall"] for row in table if row["precision"] >= target)
        assert best == pytest.approx(recall[precision >= target].max(), rel=0.01)


def test_rows_stay_exact_where_near_scores_are_merged():
    random = np.random.default_rng(0)
    hits = random.random(50_000) < 0.3
    scores = random.normal(2 * hits - 2)
    now = scores >= to_log_odds(0.37)
    curve = Ranking(most=2048).add(scores, hits).curve()
    table = Tradeoff(curve, (now & hits).sum(), (now & ~hits).sum(), 0.37).table()
    assert len(table) > 12 and [row["threshold"] for row in table if row["present"]] == [0.37]
    for row in table:
        given = scores >= to_log_odds(row["threshold"])
        assert (row["precision"], row["recall"]) == pytest.approx((hits[given].mean(), given[hits].mean()))


@pytest.fixture
def reported(read, tmp_path):
    """Return a function that gives the text of a model's report."""

    def reported(model, *data):
        model.report(tmp_path / "report.html", *data)
        return read((tmp_path / "report.html").read_text("utf-8"))

    return reported


def test_the_page_gives_probabilities_where_near_scores_are_merged(reported, monkeypatch):
    monkeypatch.setattr("tallybayes._tasks.report.Ranking", partial(Ranking, most=128))
    X, y = rows(3000, 0)
    model = tb.MultiLabelNaiveBayes(tune=False).fit(X, y[:, None].tolist())
    text, truth = reported(model, X, y[:, None].tolist()), y[:, None] == model.classes_
    shown = np.array(re.findall(r"≈(\S+) (\S+)% (\S+)%", text), float)
    assert len(shown) > 5 and "logit" not in text
    for threshold, *percentages in shown:
        given = model.predict_proba(X) >= threshold
        assert percentages == pytest.approx([100 * truth[given].mean(), 100 * given[truth].mean()], abs=0.3)


def test_scaling_the_weights_changes_no_verdict_on_the_probabilities(reported):
    model, (X, y) = tb.NaiveBayes().fit(*rows(5000, 0)), rows(600, 1)
    for weight in (0.001, 1, 1e6):
        assert "Its probabilities hold up" in reported(model, X, y, np.full(600, weight))


def test_the_page_offers_no_table_and_no_advice_that_cannot_help(reported):
    model, (X, y) = tb.NaiveBayes().fit(*rows(500, 0)), rows(300, 1)
    text = reported(model, {"x": [-1.0]}, ["c1"])
    assert "It misses most rows" in text and "tables below" not in text and "other thresholds" not in text
    with pytest.warns(tb.Note, match="lacks that class"):
        text = reported(model, X, np.where(np.arange(300) < 100, "new", y))
    assert "never learned count against it" in text and "priors" not in text and "tuned model" not in text


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_pipe_serves_both_passes_of_a_report(reported):
    reader, writer = os.pipe()
    with open(reader), open(writer, "w") as pipe:
        pipe.write("x,label\n-1,c0\n-2,c1\n3,c1\n")
        pipe.close()
        text = reported(tb.NaiveBayes().fit(*rows(500, 0)), tb.read(f"/dev/fd/{reader}", label="label"))
    assert "Tested on 3 rows of a pipe" in text and "Row 2 is c1" in text


@pytest.mark.slow
def test_the_commonest_kinds_of_mistake_are_shown_first_and_counted(reported):
    random = np.random.default_rng(0)
    y = random.integers(0, 12, 3000)
    X = {"x": random.normal(y, 0.5)}
    model = tb.NaiveBayes().fit(X, y)
    y[:150] = random.integers(0, 12, 150)  # Wrong labels make rare kinds, whose mistakes are the surest.
    text, predicted = reported(model, X, y), model.predict(X)
    kinds = Counter((true, k) for true, k in zip(y.tolist(), predicted.tolist(), strict=True) if true != k)
    shown = np.array(re.findall(r"(\d+) taken for (\d+) (\d+) rows? Row (\d+)", text), int).tolist()
    assert [count for *_, count, _ in shown] == [count for _, count in kinds.most_common(30)]
    chances = model.predict_proba(X).max(axis=1)
    for true, k, count, row in shown:
        assert count == kinds[true, k]
        assert row - 1 == np.where((y == true) & (predicted == k), chances, 0).argmax()
    assert f"Shown: 30 of {len(kinds)} kinds of mistake" in text
    assert f"covers {sum(each[2] for each in shown):,} of the {kinds.total():,} mistakes" in text
    assert re.search(r"now \S+% \S+% \S+% .* No one threshold decides as it now does", text)
