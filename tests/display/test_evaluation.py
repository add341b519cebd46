"""An evaluation's verdict against guessing, and its text on one screen or in full."""

import itertools
import json
import re

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len
from sklearn.metrics import f1_score

from tallybayes import MultiLabelNaiveBayes, NaiveBayes
from tallybayes import read as read_file
from tallybayes._display.evaluation import write_evaluation
from tallybayes._display.terminal import written

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def evaluated(pairs, weight=None, **settings):
    """Evaluate a model that answers as told. `pairs` counts the rows by their true class and their cell.

    The cell "?" leaves the classes equally likely.
    """
    classes = sorted({label for pair in pairs for label in pair} - {"?"})
    cells, labels = classes * 200 + ["?"] * len(classes), classes * 201
    model = NaiveBayes(families="categorical", alpha=0.01, **settings).fit({"x": cells}, labels)
    y, x = zip(*(pair for pair, rows in pairs.items() for _ in range(rows)), strict=True)
    return model.evaluate({"x": list(x)}, list(y), sample_weight=weight and np.full(len(y), weight))


def two(aa, ab, ba, bb):
    return {("a", "a"): aa, ("a", "b"): ab, ("b", "a"): ba, ("b", "b"): bb}


def assert_one_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 24 and max(map(cell_len, lines)) <= 80, text
    assert "full" in lines[-1] and "\x1b" not in text


@pytest.mark.parametrize("weight", [None, 0.001, 1000])
@pytest.mark.parametrize(
    ("pairs", "outcome", "headline", "page"),
    [
        (two(80, 0, 5, 15), "better", "Better than guessing: it is right on 95.0%", "beats the baseline"),
        (two(78, 2, 15, 5), "unclear", "Not clearly better than guessing", "not clearly better"),
        (two(80, 0, 20, 0), "unclear", "No better than guessing", "not clearly better"),
        (two(75, 5, 18, 2), "unclear", "No better than guessing", "not clearly better"),
        (two(40, 40, 0, 20), "worse", "Worse than guessing", "does worse"),
        (
            two(90, 10, 0, 0),
            "untested",
            "No verdict against guessing: every row is labelled 'a'",
            "cannot test",
        ),
    ],
)
def test_text_and_page_give_one_verdict_at_any_scale_of_weights(read, pairs, outcome, headline, page, weight):
    found = evaluated(pairs, weight)
    assert found.verdict.outcome == outcome and str(found).startswith(headline)
    assert page in read(found._repr_html_())
    assert ("within chance" in str(found)) == (outcome == "unclear" and pairs != two(80, 0, 20, 0))


def test_a_model_that_may_abstain_leads_with_what_it_answers():
    found = evaluated(two(60, 0, 2, 0) | {("b", "?"): 38}, min_confidence=0.9)
    first, second, third = str(found).splitlines()[:3]
    assert first == "It answers 62.0% of the rows, and is right on 96.8% of those."
    # Guessing is right on only 60% of all the rows, but on as many of these as the model is.
    assert second.startswith("No better than guessing") and "96.8% of those" in third
    assert str(evaluated(two(9, 0, 0, 9), min_confidence=0.9)).startswith("It answers 100% of the rows")
    assert str(evaluated({("a", "?"): 3, ("b", "?"): 3}, thresholds=0.9)).startswith("It answers no row")
    assert "answers" not in str(evaluated(two(9, 0, 0, 9), thresholds={"a": 0.9}))


def test_a_row_without_evidence_is_unsure_here_as_in_predict(cli, read):
    model = NaiveBayes(min_confidence=0.8).fit({"x": ["p"] * 19 + ["q"]}, ["a"] * 19 + ["b"])
    X, y = {"x": ["p", "new", "new", "p"]}, ["a", "b", "a", "a"]
    assert model.predict(X).tolist() == ["a", "unsure", "unsure", "a"]
    assert model.evaluate(X, y, sample_weight=[0, 1, 2, 1]).unsure() == [2, 1]
    model.save("m.tb")
    pl.DataFrame(X | {"y": y}).write_csv("test.csv")
    page = read(cli("report", "m.tb", "test.csv", "--label", "y", "-o", "-").out)
    assert "It answers 50.0% of rows" in page and "was predicted a" not in page


def test_costs_are_judged_beyond_chance_and_on_the_answered_rows():
    costs = {"b": {"a": 10}}
    assert evaluated(two(60, 20, 0, 20), costs=costs).verdict == ("better", "mean_cost", 0.2, 0.8, ["b"])
    assert evaluated(two(60, 20, 5, 15), costs=costs).verdict == ("unclear", "mean_cost", 0.7, 0.8, ["b"])
    assert evaluated(two(60, 20, 20, 0), costs=costs).verdict == ("worse", "mean_cost", 2.2, 0.8, ["b"])
    found = evaluated(two(50, 0, 0, 0) | {("b", "?"): 50}, costs=costs, min_confidence=0.9)
    assert found.verdict == ("unclear", "mean_cost", 0, 0, ["a"]) and "No better than" in str(found)


def tagged(rows, labels, seed=0):
    """Return texts that name their labels, the labels, and their 0/1 matrix."""
    has = np.random.default_rng(seed).random((rows, labels)) < 0.7 / np.arange(1, labels + 1) ** 0.7
    tags = [[f"tag{k}" for k in np.flatnonzero(row)] for row in has]
    return [" ".join(["about", *own]) for own in tags], tags, has


def test_tags_are_judged_against_the_best_set_of_the_commonest(read):
    texts, tags, has = tagged(300, 6)
    model = MultiLabelNaiveBayes(tune=False, families="text").fit(texts, tags)
    found, sets = model.evaluate(texts, tags), itertools.product([False, True], repeat=6)
    best, chosen = max((f1_score(has, np.tile(each, (300, 1)), average="micro"), each) for each in sets)
    assert found.verdict.baseline == pytest.approx(best) and found.verdict.score == found.micro_f1
    assert sorted(found.verdict.guess) == [f"tag{k}" for k in np.flatnonzero(chosen)]
    assert str(found).startswith("Better than guessing") and "beats the baseline" in read(found._repr_html_())
    assert str(model.evaluate(["tag5"] * 300, tags)).startswith("Worse than guessing")
    assert "within chance" in str(model.evaluate(texts[:4], tags[:4]))
    for same in ([], ["tag0", "tag1"]):
        assert str(model.evaluate(texts[:9], [same] * 9)).startswith("No verdict")


@pytest.mark.parametrize("classes", [1, 2, 3, 5, 6, 40])
@pytest.mark.parametrize(
    "name", ["c{}", "a long name, " * 9 + "{}", "{}很长的类别名称" * 9, "\x1b[2J\n{}" * 9]
)
def test_any_evaluation_fits_one_screen(classes, name):
    names = [name.replace("{}", str(k)) for k in range(classes)]
    pairs = {(label, cell): 2 for label in names for cell in (names[0], names[-1], "?")}
    threshold, costs = {"thresholds": {names[0]: 0.9}}, {"costs": {names[0]: {names[-1]: 1e6}}}
    unsure = {"min_confidence": 0.6, "unsure": "ask somebody " * 9}
    for settings, weight in itertools.product([{}, threshold | unsure, costs | unsure], [None, 1e12]):
        found = evaluated(pairs, weight, **settings)
        how, remark = ", by 10-fold cross-validation forward in time", "A remark of two lines. " * 5
        assert_one_screen(written(write_evaluation, found, how=how, remark=remark))


def test_the_command_lists_the_worst_classes_and_with_full_all(cli):
    names = [f"class{k:03}" for k in range(250)]
    pl.DataFrame({"x": names * 4, "y": names * 4}).write_csv("train.csv")
    cells = names * 3 + names[:200] + [names[0]] * 2 + names[202:]
    pl.DataFrame({"x": cells, "y": names * 4}).write_csv("test.csv")
    model = NaiveBayes(families="categorical").fit(read_file("train.csv", label="y"))
    model.save("m.tb")
    brief, full = (cli("evaluate", "m.tb", "test.csv", *flag).out for flag in ([], ["--full"]))
    assert_one_screen(brief)
    assert re.findall(r"^class\d+", brief, re.M)[:3] == ["class000", "class200", "class201"]
    assert re.findall(r"^(class\d+) +\d", full, re.M) == names
    assert "Commonest confusions" in full and "average precision" in full and "--full" not in full

    found = model.evaluate(read_file("test.csv"))
    assert str(found) + "\n" == brief.replace("--full", "`to_text(full=True)`")
    assert full.startswith(found.to_text(full=True))
    assert json.loads(cli("evaluate", "m.tb", "test.csv", "--json", "--full").out) == found.to_dict()


def test_long_names_that_start_and_end_alike_are_told_apart():
    names = [f"{'department of ' * 4}{middle}{', second floor' * 4}" for middle in ("sales", "tax")]
    text = str(evaluated({(names[0], names[1]): 5, (names[1], names[1]): 5}))
    assert re.search(r"^…sales.*\n…tax", text, re.M) and re.search(r"'…sales.*taken\sfor\s'…tax", text, re.S)


def test_only_the_full_text_has_the_tables_of_thresholds():
    found = evaluated(two(60, 20, 5, 15) | {("a", "?"): 9, ("b", "?"): 9})
    for title in ("false-positive rate", "Answering only from a confidence up"):
        assert title in found.to_text(full=True) and title not in str(found)


def test_many_tags_fit_one_screen_and_with_full_are_all_listed():
    texts, tags, _ = tagged(400, 230)
    found = MultiLabelNaiveBayes(tune=False, families="text").fit(texts, tags).evaluate(texts, tags)
    assert_one_screen(str(found))
    listed = [found.labels[label]["f1"] for label in re.findall(r"^tag\d+", str(found), re.M)]
    assert listed == sorted(own["f1"] for own in found.labels.values())[:5]
    full = found.to_text(full=True)
    assert sorted(re.findall(r"^tag\d+", full, re.M)) == list(found.labels) and "precision at k" in full
