import dataclasses
import math
import pickle
import sys

import numpy as np
import polars as pl
import pytest
from IPython.core.formatters import DisplayFormatter
from sklearn import config_context

import tallybayes
from tallybayes import Explanation, NaiveBayes
from tallybayes._display.odds import Odds
from tallybayes._display.results import templates
from tallybayes._display.shading import pieces

# Model-written messages.
TEXTS = ["win a free prize now", "free café Straße 免费大奖", "see you at lunch", "lunch is free 明天吃饭"]
LABELS = ["spam", "spam", "ham", "ham"]
DROP_INS = [name for name in tallybayes.__all__ if name.endswith("NB")]


@pytest.fixture
def shown(capsys):
    """What a notebook would display, by media type. IPython prints a display's errors and goes on."""

    def show(thing):
        bundle, _ = DisplayFormatter().format(thing)
        assert capsys.readouterr() == ("", "")
        return bundle

    return show


def pieces_of(explanation):
    odds = Odds(explanation)
    return pieces(odds.passages[0], odds)


@pytest.mark.parametrize("name", ["NaiveBayes", "TunedNaiveBayes", *DROP_INS])
def test_every_estimator_and_its_explanations_display(shown, read, name):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 200)
    X, model = random.poisson(np.array([[1, 3], [3, 1]])[y]), getattr(tallybayes, name)()
    assert "sk-top-container" in shown(model)["text/html"]
    model.fit(X, np.array(["left", "right"])[y])
    assert "Learned from 200 rows · 2 classes" in read(shown(model)["text/html"])
    with config_context(display="text"):
        assert shown(model) == {"text/plain": repr(model)}

    explanations = model.explain(X[:30])
    assert isinstance(explanations, list) and isinstance(explanations[0], Explanation)
    assert "The first 20 of 30" in read(shown(explanations)["text/html"])
    for thing, count in ((explanations, 20), (explanations[25:], 5), (explanations[0], 1)):
        assert shown(thing)["text/html"].count('class="tb-waterfall"') == count


def test_a_long_list_keeps_its_plain_text_short(shown):
    explanations = NaiveBayes(families="text").fit(TEXTS, LABELS).explain(TEXTS * 100)
    text = shown(explanations)["text/plain"]
    assert text.count("Explanation(") == 3 and "The first 3 of 400" in text


@pytest.mark.filterwarnings("ignore:Rows labelled")
def test_a_summary_and_an_evaluation_display(shown, read):
    model = NaiveBayes(families="text").fit(TEXTS, LABELS)
    assert "Learned from 4 rows" in read(shown(model.summary())["text/html"])
    text = read(shown(model.evaluate(TEXTS, ["spam", "ham", "ham", "eggs"]))["text/html"])
    assert "Accuracy 50.0%" in text and "Confusion matrix" in text and "ROC curve" in text


def test_a_display_that_cannot_be_drawn_falls_back(shown, monkeypatch):
    model = NaiveBayes(families="text").fit(TEXTS, LABELS)
    explanations = model.explain(TEXTS)
    assert shown(explanations[:0]) == {"text/plain": "[]"}
    emptied = NaiveBayes(families="text").fit(TEXTS, LABELS).forget(TEXTS, LABELS)
    assert "sk-top-container" in shown(emptied)["text/html"]
    templates.cache_clear()
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "sk-top-container" in shown(model)["text/html"]
    assert shown(explanations).keys() == shown(explanations[0]).keys() == {"text/plain"}


def test_explanations_stay_plain_data(shown):
    explanations = (
        NaiveBayes(families="text", tokenizer=lambda text: text.split()).fit(TEXTS, LABELS).explain(TEXTS)
    )
    copy = pickle.loads(pickle.dumps(explanations))
    assert copy == explanations and shown(copy) == shown(explanations)
    assert list(dataclasses.asdict(copy[0])) == ["prediction", "probabilities", "log_prior", "contributions"]


def test_the_waterfall_runs_from_even_odds_to_the_posterior(penguins):
    frame = pl.read_csv(penguins, infer_schema=False)
    X = frame.drop("species")
    model = NaiveBayes().fit(X, frame["species"])
    for explanation, logs in zip(model.explain(X[::40]), model.predict_log_proba(X[::40]), strict=True):
        second, first = np.sort(logs)[-2:]
        even, (*bars, (total, start, end)) = Odds(explanation).waterfall(3, True)
        assert total.log_odds == pytest.approx(first - second)
        assert [even, *(bar[2] for bar in bars)] == [*(bar[1] for bar in bars), end] and start == even
        lengths = [step.log_odds / total.log_odds * (end - even) for step, _, _ in bars]
        assert [b - a for _, a, b in bars] == pytest.approx(lengths, abs=0.5)


@pytest.mark.filterwarnings("ignore:Every class is impossible")
def test_impossible_classes_are_drawn(shown, read):
    model = NaiveBayes(families="text", alpha=0).fit(TEXTS, LABELS)
    certain, torn = (shown(each)["text/html"] for each in model.explain(["free prize", "prize lunch"]))
    assert "spam: 100%" in read(certain) and "prize × ∞" in read(certain)
    assert "all together rules out both" in read(torn)
    assert "nan" not in certain + torn


def test_a_rounded_probability_is_not_shown_as_certain(shown, read):
    (explanation,) = NaiveBayes(families="text").fit(TEXTS, LABELS).explain("prize " * 2000)
    assert explanation.probabilities == {"ham": 0, "spam": 1}
    text = read(shown(explanation)["text/html"])
    assert "spam: >99.9% · ham: <0.1%" in text and "and 10,000 more characters" in text


@pytest.mark.parametrize("options", [{}, {"ngrams": 3}, {"tokenizer": "jieba"}, {"tokenizer": str.split}])
@pytest.mark.parametrize("family", ["text", "text-binary", "text-complement"])
def test_the_shading_keeps_the_text_and_adds_up_to_its_evidence(family, options):
    text = "ＦＲＥＥ, free cafe\u0301 STRASSE ﬁne: win a free prize 免费大奖，明天吃饭! at lunch"
    (explanation,) = NaiveBayes(families=family, **options).fit(TEXTS, LABELS).explain(text)
    pieces, odds = pieces_of(explanation), Odds(explanation)
    assert "".join(piece.text for piece in pieces) == text
    evidence = math.log(odds.chances[odds.chosen] / odds.chances[odds.rival])  # the priors are equal
    assert sum(piece.log_odds for piece in pieces) == pytest.approx(evidence)


def test_only_whole_known_words_are_shaded():
    (explanation,) = NaiveBayes(families="text").fit(TEXTS, LABELS).explain("Winter PRIZE, win! Lunch 大奖")
    sides = [(piece.text, piece.log_odds > 0) for piece in pieces_of(explanation) if piece.log_odds]
    assert sides == [("PRIZE", True), ("win", True), ("Lunch", False), ("大", True), ("奖", True)]


def test_words_that_a_tokenizer_rewrites_are_not_shaded():
    model = NaiveBayes(families="text", tokenizer=lambda text: [word[::-1] for word in text.split()])
    (explanation,) = model.fit(TEXTS, LABELS).explain("a prize")
    assert pieces_of(explanation) == [("a prize", 0)]


def test_a_long_title_shows_no_line_ends(read):
    names = [f"measurement_{j}" for j in range(4)]
    model = NaiveBayes(families=dict.fromkeys(names, "gaussian"))
    model.fit({name: [1, 2, 4, 6] for name in names}, list("aabb"))
    assert "\n" in repr(model) and " ".join(repr(model).split()) in read(model._repr_html_())
