"""No summary spells out a word or a category that only one row had. The texts are model-written."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import tallybayes as tb
from tallybayes._families import FAMILIES
from tallybayes._families.text import Text

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

CARD = "4929173856"
TEXTS = ["refund my invoice", "refund the invoice", "reset my password", "reset the password"]
QUEUES = ["billing", "billing", "login", "login"]
OF_WORDS = [name for name, family in FAMILIES.items() if issubclass(family, Text)]


def shown(model):
    summary = model.summary()
    return " ".join([str(summary), json.dumps(summary.to_dict()), summary._repr_html_() or ""])


def hides_card(model):
    """Say whether no run of the card's digits is shown, leaving aside the digits of probabilities."""
    text = re.sub(r"\d*\.\d+|#\w{6}", "", shown(model))
    return not any(CARD[i : i + 4] in text for i in range(len(CARD) - 3))


@pytest.mark.parametrize("weight", [0.01, 1, 8])
@pytest.mark.parametrize("family", [*OF_WORDS, "categorical"])
def test_a_cell_is_shown_only_while_two_rows_have_it(family, weight, tmp_path):
    cell = CARD if family == "categorical" else f"{CARD} my {CARD} my {CARD}"
    model = tb.NaiveBayes(families=family, ngrams=4 if family == "characters" else 2)
    model.fit(TEXTS * 2, QUEUES * 2)
    assert "only one row" not in shown(model)
    model.partial_fit([cell], ["billing"], sample_weight=[weight]).save(tmp_path / "m.tb")
    model = tb.load(tmp_path / "m.tb")
    assert hides_card(model)
    assert "fund" in shown(model) and "only one row" in shown(model)
    model.partial_fit([cell], ["login"]).save(tmp_path / "m.tb")
    model = tb.load(tmp_path / "m.tb")
    assert not hides_card(model)
    model.forget([cell], ["login"])
    assert hides_card(model)


@pytest.mark.parametrize("family", ["text", "categorical"])
def test_a_row_that_moves_or_is_refused_is_still_one_row(family):
    model = tb.NaiveBayes(families=family).fit(TEXTS * 2, QUEUES * 2)
    for label, weight in (("billing", 1), ("billing", 5), ("login", 2)):
        model.partial_fit([CARD], [label], sample_weight=[weight], ids=["a"])
        assert hides_card(model)
    with pytest.raises(tb.InputError):
        model.forget([TEXTS[0], TEXTS[0], "never learned"], ["billing"] * 3)
    assert hides_card(model) and "refund" in shown(model)


def test_light_rows_are_rows():
    model = tb.NaiveBayes(families="text", alpha=0.01).fit(TEXTS, QUEUES, sample_weight=[0.01] * 4)
    assert "invoice" in model.summary().to_dict()["columns"][0]["telling"]["billing"]


def test_a_table_of_categories_still_adds_up():
    X = {"payee": ["shop", "shop", "Ann Lee", "bank", "Bank", "Bo Chen"]}
    model = tb.NaiveBayes(families="categorical", alpha=0).fit(X, list("aaabbb"))
    table = model.summary().to_dict()["columns"][0]["probabilities"]
    assert {value.lower(): (own["a"], own["b"]) for value, own in table.items()} == {
        "bank": pytest.approx((0, 2 / 3)),
        "shop": pytest.approx((2 / 3, 0)),
        "(rarer values)": pytest.approx((1 / 3, 1 / 3)),
    }


@pytest.mark.slow
def test_a_tuned_model_hides_the_words_categories_and_pairs_of_one_row():
    random = np.random.default_rng(0)
    payee, side = random.choice([CARD + "x", "shop", "bank"], 600), random.choice(["in", "out"], 600)
    y = (payee == "shop") ^ (side == "in")
    X = {"payee": payee, "side": side, "note": [TEXTS[2 * own] for own in y ^ (random.random(600) < 0.3)]}
    model = tb.TunedNaiveBayes(families={"note": "text", "payee": "categorical"}).fit(X, y)
    pairs = [each for each in model.summary().to_dict()["columns"] if each["family"] == "pair"]
    assert CARD in json.dumps(pairs)
    others = np.flatnonzero(payee == CARD + "x")[1:]
    model.forget({name: np.array(cells)[others] for name, cells in X.items()}, y[others])
    model.partial_fit({"payee": ["shop"], "side": ["in"], "note": [CARD]}, [True], sample_weight=[8])
    assert hides_card(model) and "refund" in shown(model)


@pytest.mark.parametrize("tune", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("family", ["text", "text-bernoulli", "bag", "categorical"])
def test_a_row_with_several_labels_is_one_row(family, tune):
    model = tb.MultiLabelNaiveBayes(families=family, tune=tune).fit(
        TEXTS * 20, [[own] for own in QUEUES] * 20
    )
    model.partial_fit([f"{CARD} {CARD}"], [["billing", "fraud"]], sample_weight=[3])
    assert hides_card(model) and "refund" in shown(model)
    model.partial_fit([f"{CARD} {CARD}"], [["fraud"]])
    assert not hides_card(model)


@pytest.mark.parametrize("name", ["1-plain", "2-plain", "2-tuned-text", "2-labels-plain"])
def test_a_released_model_still_shows_its_words_but_not_those_of_a_new_row(name):
    model = tb.load(Path(__file__).parents[1] / "released" / f"{name}.tb")
    summary = model.summary()
    assert any(own["telling"] for own in summary.labels.values()) or summary.bags
    row = {column: [None] for column in getattr(model, "feature_names_in_", ())}
    text = [f"{CARD} {CARD}"]
    label = [summary.classes[0]] if summary.multilabel else summary.classes[0]
    model.partial_fit(row | {summary.text_columns[0]: text} if row else text, [label], sample_weight=[8])
    assert hides_card(model)


@pytest.mark.slow
def test_a_text_that_is_a_category_only_in_a_pair_is_hidden_once_one_row_has_it():
    random = np.random.default_rng(0)
    note, side = random.choice([f"card {CARD}", *TEXTS[:3]], 1000), random.choice(["in", "out"], 1000)
    X, y = {"note": note, "side": side}, np.isin(note, TEXTS[:2]) ^ (side == "in")
    model = tb.TunedNaiveBayes(families={"note": "text"}).fit(X, y)
    read = {each["family"] for each in model.summary().to_dict()["columns"] if "note" in each["column"]}
    assert read == {"text", "pair"}
    others = np.flatnonzero(note == f"card {CARD}")[1:]
    assert hides_card(model.forget({name: cells[others] for name, cells in X.items()}, y[others]))
