"""What a model with an encoder takes for evidence, and how sure it is."""

import warnings

import numpy as np
import pytest
from sklearn.metrics import log_loss
from toy_encoder import TOPICS, Counting, encode, tickets

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
NEW, TRUTH = tickets(90, seed=1)


@pytest.mark.parametrize("kind", [tb.NaiveBayes, tb.TunedNaiveBayes])
def test_a_text_of_punctuation_is_neither_encoded_nor_evidence(kind):
    model = kind(encoder=(counting := Counting()), min_confidence=0.01).fit(*tickets(24))
    blanks, texts = ["", "-", "???", " … ", "。", "\u200b"], ["😀", "7", "好", "-x-"]
    assert [*model.predict(blanks)] == ["unsure"] * len(blanks)
    assert "unsure" not in model.predict(texts)
    assert counting.seen.keys() & {*blanks, *texts} == {*texts}


def test_new_words_are_not_said_to_give_no_evidence():
    def notes(encoder):
        model = tb.NaiveBayes(encoder=encoder).fit(*tickets(24))
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.predict(NEW)
        return [str(each.message) for each in caught]

    assert "give no evidence" in notes(None)[0]
    assert notes(encode) == []


@pytest.mark.parametrize("rows", [20, 59])
@pytest.mark.parametrize("given", ["encoder", "column"])
def test_few_rows_give_tags_better_probabilities_than_their_shares(rows, given):
    """As with real embeddings, there are more dimensions than rows, and most are noise."""
    random = np.random.default_rng(0)
    texts, labels = tickets(rows)
    vectors = {text: [*encode([text])[0] / 2, *random.normal(0, 0.5, 100)] for text in texts + NEW}

    def table(texts):
        return {"text": texts} | ({"v": [vectors[text] for text in texts]} if given == "column" else {})

    encoder = (lambda texts: [vectors[text] for text in texts]) if given == "encoder" else None
    model = tb.MultiLabelNaiveBayes(encoder=encoder).fit(table(texts), [[label] for label in labels])
    truth, chances = np.equal.outer(TRUTH, TOPICS).ravel(), model.predict_proba(table(NEW)).ravel()
    assert log_loss(truth, chances) < log_loss(truth, np.full(len(truth), 1 / 3))
    assert chances[truth].min() > 0.01


def test_a_tag_model_of_few_rows_is_saved_merges_and_forgets(tmp_path):
    texts, labels = tickets(36)
    tags = [[label] for label in labels]
    first = tb.MultiLabelNaiveBayes(encoder=encode).fit(texts[:24], tags[:24])
    first.merge(first.blank().partial_fit(texts[24:], tags[24:])).save(tmp_path / "tags.tb")
    model = tb.load(tmp_path / "tags.tb", encoder=encode)
    whole = tb.MultiLabelNaiveBayes(encoder=encode).fit(texts, tags)
    np.testing.assert_allclose(model.predict_proba(NEW), whole.predict_proba(NEW), atol=1e-6)
    model.forget(texts[24:], tags[24:])
    fresh = tb.MultiLabelNaiveBayes(encoder=encode).fit(texts[:24], tags[:24])
    np.testing.assert_allclose(model.predict_proba(NEW), fresh.predict_proba(NEW), atol=1e-6)


def test_a_report_names_the_encoder(cli, folder, write_tickets, tmp_path):
    write_tickets(24)
    cli("train", "tickets.csv", "--label", "queue", "--encoder", "toy", "-o", "m.tb")
    cli("report", "m.tb", "-o", "report.html")
    assert f"Its encoder is {folder[0]} at revision" in (tmp_path / "report.html").read_text("utf-8")


def test_tags_at_fixed_weights_are_not_called_the_textbook_model(cli, folder, write_tickets):
    write_tickets(24)
    flags = "--label", "queue", "--label-separator", "|", "--encoder", "toy"
    result = cli("train", "tickets.csv", *flags, "-o", "m.tb")
    assert "The model had too few rows to be tuned." in result.out + result.err


@pytest.mark.parametrize("rows, tune", [(24, True), (90, True), (90, False)])
def test_a_summary_of_tags_shows_no_word_that_only_one_row_had(rows, tune):
    texts, labels = tickets(rows)
    model = tb.MultiLabelNaiveBayes(encoder=encode, tune=tune)
    model.fit(
        [f"{text} {label}ish" for text, label in zip(texts, labels, strict=True)],
        [[label] for label in labels],
    )
    shown = str(model.summary())
    assert "loginish" in shown
    assert not [word for text in texts for word in text.split() if word in shown]
