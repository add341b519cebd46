"""Which rows give no evidence, and what becomes of them. The rows are generated."""

import pickle

import numpy as np
import polars as pl
import pytest

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

SHOPS = {"CORNER BAKERY": "food", "GREEN BASKET": "food", "NOODLE BAR": "food", "IRON GYM": "gym"}


def payments(count=120):
    """Return payees that end in a number, and their kinds, of which nine in ten are food."""
    random = np.random.default_rng(0)
    shops = np.array([*SHOPS])[np.where(np.arange(count) % 10, random.integers(3, size=count), 3)].tolist()
    return [f"{shop} #{random.integers(10_000)}" for shop in shops], [SHOPS[shop] for shop in shops]


def answered(model, rows):
    """Return whether each row is answered, which must be the same alone as in a batch of many."""
    alone = [model.predict([row])[0] for row in rows]
    assert model.predict(rows * 400).tolist() == alone * 400
    assert [model.predict([row])[0] for row in rows] == alone  # A tuned model has now filled its table.
    return [answer != "unsure" for answer in alone]


@pytest.mark.parametrize("family", ["text", "text-binary", "text-complement", "text-bernoulli"])
@pytest.mark.parametrize(
    "kind, options", [(tb.NaiveBayes, {}), (tb.NaiveBayes, {"alpha": 0}), (tb.TunedNaiveBayes, {})]
)
def test_a_text_needs_a_known_word(kind, options, family):
    texts, kinds = payments()
    model = kind(families={"payee": family}, min_confidence=0.01, **options).fit({"payee": texts}, kinds)
    unknown = ["DENTAL CLINIC", "# DENTAL #", "#", "NOODEL", "", None]
    rows = [{"payee": text} for text in [*unknown, "IRON GYM", "# DENTAL IRON GYM"]]
    assert answered(model, rows) == [False] * len(unknown) + [True, True]


@pytest.mark.parametrize("kind, families", [(tb.TunedNaiveBayes, "text"), (tb.NaiveBayes, "characters")])
def test_where_words_seldom_recur_their_spelling_is_evidence(kind, families):
    random, endings = np.random.default_rng(0), {"north": "sson", "south": "etti"}
    labels = random.choice([*endings], 300).tolist()
    names = ["".join(random.choice(list("bdgklmr"), 5)) + endings[label] for label in labels]
    model = kind(families={"name": families}, min_confidence=0.6).fit({"name": names}, labels)
    new = {"name": ["marklsson", "gambretti", "xyxxy", "北京"]}
    assert model.predict(new).tolist() == ["north", "south", "unsure", "unsure"]


CELLS = {
    "gaussian": (1.5, 2.5, 8.5, 9.5),
    "lognormal": (1.5, 2.5, 8.5, 9.5),
    "kde": (1.5, 2.5, 8.5, 9.5),
    "poisson": (1, 2, 8, 9),
    "bernoulli": (0, 0, 1, 1),
    "categorical": ("red", "red", "blue", "blue"),
    "date": ("2020-01-06", "2020-01-13", "2020-07-04", "2020-07-11"),
}


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes])
@pytest.mark.parametrize("family", CELLS)
def test_a_missing_cell_is_no_evidence(kind, family):
    cells = CELLS[family]
    X, y = {"x": [*cells[:2]] * 45 + [*cells[2:]] * 5}, ["a"] * 90 + ["b"] * 10
    model = kind(families={"x": family}, min_confidence=0.01).fit(X, y)
    assert answered(model, [{"x": None}, {"x": cells[0]}, {"x": cells[3]}]) == [False, True, True]


def test_an_even_value_is_enough_only_in_a_row_that_is_known_throughout():
    X = {"currency": ["EUR"] * 8, "shop": ["p", "p", "both", "both", "both", "both", "q", "q"]}
    model = tb.NaiveBayes(min_confidence=0.4).fit(X, list("aaaabbbb"))
    rows = [{"currency": "EUR", "shop": shop} for shop in ("both", "new", None)]
    assert answered(model, [*rows, {"currency": "USD", "shop": "p"}]) == [True, False, False, True]


def test_a_learned_blank_is_enough_only_in_a_row_that_is_known_throughout():
    y = ["a", "a", "a", "b"] * 50
    memos = [None if label == "b" or row % 20 == 0 else "pq"[row % 2] for row, label in enumerate(y)]
    shops = ["far" if label == "b" and row % 8 == 3 else "near" for row, label in enumerate(y)]
    alone = tb.TunedNaiveBayes(min_confidence=0.01).fit({"memo": memos}, y)
    assert alone.predict({"memo": [None, "new"]}).tolist() == ["b", "unsure"]
    both = tb.TunedNaiveBayes(min_confidence=0.01).fit({"memo": memos, "shop": shops}, y)
    rows = [{"memo": None, "shop": shop} for shop in ("near", "new", None)]
    assert answered(both, rows) == [True, False, False]


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes])
def test_unticked_boxes_are_evidence(kind):
    random, ill = np.random.default_rng(0), np.arange(200) % 4 == 0
    X = {name: [("x" if each else None) for each in random.random(200) < 0.1 + 0.7 * ill] for name in "pqr"}
    model = kind(families=dict.fromkeys(X, "presence"), min_confidence=0.8).fit(X, ill)
    assert model.predict([dict.fromkeys(X)]).tolist() == [False]


def test_a_row_for_which_every_class_is_impossible_is_unsure():
    X, y = {"p": ["u"] * 9 + ["v"], "q": ["u"] * 9 + ["v"]}, ["a"] * 9 + ["b"]
    model = tb.NaiveBayes(alpha=0, min_confidence=0.8).fit(X, y)
    assert answered(model, [{"p": "u", "q": "v"}, {"p": "u", "q": "u"}]) == [False, True]


def test_thresholds_abstain_only_if_every_class_has_one():
    model = tb.NaiveBayes(thresholds={"food": 0.5}).fit(*payments())
    assert model.predict(["DENTAL CLINIC"])[0] == "food"
    assert model.set_params(thresholds=0.5).predict(["DENTAL CLINIC"])[0] == "unsure"


def test_a_class_with_no_prior_changes_nothing():
    model = tb.NaiveBayes(priors={"a": 0, "b": 0.9, "c": 0.1}, min_confidence=0.5)
    model.fit({"x": ["p", "q", "r"], "z": ["u", "u", "u"]}, list("abc"))
    assert answered(model, [{"x": "new"}, {"x": "q"}]) == [False, True]


def test_an_explanation_says_why_the_row_is_unsure():
    (why,) = tb.TunedNaiveBayes(min_confidence=0.5).fit(*payments()).explain("DENTAL CLINIC")
    for each in (why, pickle.loads(pickle.dumps(why))):
        assert "The row gives no evidence" in (steps := each.steps()) and "pieces of unknown words" in steps
        assert "by lack of evidence: unsure" in steps and "reaches" not in steps


def test_a_chosen_confidence_counts_such_rows_as_unsure(cli):
    texts, kinds = payments()
    tb.NaiveBayes().fit({"payee": texts}, pl.Series("kind", kinds)).save("m.tb")
    texts, kinds = (each[120:] for each in payments(180))
    held_out = pl.DataFrame({"payee": texts + ["DENTAL CLINIC"] * 40, "kind": kinds + ["food"] * 40})
    held_out.write_csv("held.csv")
    assert "60.0% answered" in cli("threshold", "m.tb", "held.csv", "--min-accuracy", 0.9).out
    assert (tb.load("m.tb").predict(held_out.select("payee")) != "unsure").mean() == 0.6
    held_out[50:].write_csv("few.csv")
    refusal = cli("threshold", "m.tb", "few.csv", "--min-accuracy", 0.9, fails=True).err
    assert "22 rows that give evidence, and there are 10" in refusal


def test_an_evaluation_counts_such_rows_as_unsure():
    texts, kinds = payments()
    model = tb.NaiveBayes().fit(texts, kinds)
    X, y = texts[:60] + ["DENTAL CLINIC"] * 40, kinds[:60] + ["food"] * 40
    table = model.evaluate(X, y).confidence_table
    assert table[0]["answered"] == 1 and len(table) > 1
    for line in [*table, {"min_confidence": 0.5, "answered": 0.6}]:
        model.set_params(min_confidence=line["min_confidence"])
        assert (model.predict(X) != "unsure").mean() == model.evaluate(X, y).answered == line["answered"]


@pytest.mark.parametrize("flags", [(), ("--top", 1, "--reasons", 1), ("-o", "parts/")])
def test_predict_counts_such_rows_once_if_they_are_answered(cli, monkeypatch, flags):
    monkeypatch.setattr("tallybayes._dataset.base._BATCH_SCORES", 80)
    texts, kinds = payments()
    tb.TunedNaiveBayes().fit({"payee": texts}, kinds).save("m.tb")
    pl.DataFrame({"payee": ["IRON GYM", "NOODLE BAR", "DENTAL CLINIC"] * 15}).write_csv("new.csv")
    assert cli("predict", "m.tb", "new.csv", "--min-confidence", 0.5).err == ""
    (note,) = cli("predict", "m.tb", "new.csv", *flags).err.splitlines()
    assert "15 rows gave no evidence" in note and "--min-confidence" in note


@pytest.mark.filterwarnings("error::RuntimeWarning")  # A label of every row has infinite log odds.
@pytest.mark.parametrize("tune", [False, True])
def test_predict_counts_such_rows_for_a_tag_model(cli, tune):
    texts, kinds = payments()
    tb.MultiLabelNaiveBayes(tune=tune).fit({"payee": texts}, [[kind, "paid"] for kind in kinds]).save("m.tb")
    pl.DataFrame({"payee": ["IRON GYM", "NOODLE BAR", "DENTAL CLINIC"] * 2}).write_csv("new.csv")
    (note,) = cli("predict", "m.tb", "new.csv").err.splitlines()
    assert "2 rows gave no evidence" in note and "--min-confidence" not in note
