"""The page in Chromium, for each kind of model and when one replaces another."""

from collections import Counter

import numpy as np
import pytest

import tallybayes as tb

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tallybayes.Note")]


def test_a_replaced_model_is_followed_and_the_text_is_kept(open_page, router, tickets):
    page, (texts, labels) = open_page(router), tickets
    page.classify("lost parcel")
    page.click("#offered", "login")
    X = {"body": [*texts, "lost parcel"], "plan": ["free"] * 7}
    options = {"families": {"body": "text", "plan": "categorical"}}
    tb.NaiveBayes(**options).fit(X, ["billing"] * 6 + ["shipping"]).save(router)
    page.until(lambda: page.come_back() or "shipping" in page.text("offered"))
    assert page.field("body").get_attribute("value") == "lost parcel" and "new model" in page.text("notice")
    assert "login" not in page.text("teaching") and not page.texts("[aria-pressed=true]")

    page.fill(page.field("plan"), "free")
    tagger = tb.MultiLabelNaiveBayes(families="text")
    tagger.fit({"body": texts}, [[label, "ticket"] for label in labels]).save(router)
    page.classify()
    assert "tags" in page.text("question") and "free" in page.text("left-over")
    page.teach("billing")
    ((row, tags),) = page.lessons()
    assert row == {"body": "lost parcel"} and "billing" in tags


def test_a_server_that_does_not_learn_offers_no_teaching(open_page, router):
    page = open_page(router, learn=False)
    page.classify("refund my card")
    assert page.text("prediction") == "billing" and page.texts("button") == ["Classify", "Clear"]
    assert not page.text("recent")


def test_a_model_without_rows_is_taught_its_first(open_page, tickets):
    page = open_page(tb.NaiveBayes().fit(*tickets).forget(*tickets))
    page.classify("lost parcel")
    assert "not learned any rows" in page.text("doubt")
    page.fill(page.find("#search"), "shipping")
    page.click("#name-new")
    page.click("#naming", "Add")
    page.teach()
    assert page.text("prediction") == "shipping"
    page.click("#outcome", "Undo")
    page.shows("doubt", "not learned any rows")


@pytest.mark.parametrize(
    ("X", "classes", "typed", "row"),
    [
        ({"v": np.random.default_rng(0).normal(size=(8, 2))}, [False, True], "[1, 2]", {"v": "[1, 2]"}),
        ([Counter(cheap=2), Counter(agenda=1)] * 4, [0, 1], "a b\nc", {"features": {"a b": True, "c": True}}),
        (["see you", "win cash"] * 4, [2**53, 2**53 + 1], "win", {"text": "win"}),
    ],
    ids=["vectors", "keys", "long numbers"],
)
def test_other_cells_and_labels_are_taught_as_they_are(open_page, X, classes, typed, row):
    page = open_page(tb.NaiveBayes().fit(X, classes * 4))
    page.classify(typed)
    for label in classes:
        page.teach(str(label).lower())
        ((own, taught),) = page.lessons()
        assert own == row and (repr(taught) == repr(label) or (label >= 2**53 and taught == str(label)))
        page.shows("lessons", str(label).lower())
    assert page.server.get("/page/form").json()["labels"] == classes
