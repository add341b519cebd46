"""Runs of characters and stop words, against scikit-learn's vectorizer."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from tallybayes import InputError, NaiveBayes, TunedNaiveBayes, load

TEXTS = ["The cheap pills", "cheap watches for the cheap", "Lunch with the team", "für the café meeting"]
LABELS = ["spam", "spam", "ham", "ham"]
NEW = ["cheapest teams", "THE lunch for the pills", "cafés"]


def expected(**options):
    return make_pipeline(CountVectorizer(**options), MultinomialNB()).fit(TEXTS, LABELS).predict_proba(NEW)


@pytest.mark.parametrize("ngrams, longest", [(1, 5), (2, 2), (3, 3), (8, 8)])
def test_characters_are_the_runs_within_words(ngrams, longest, tmp_path):
    NaiveBayes(families="characters", ngrams=ngrams).fit(TEXTS, LABELS).save(tmp_path / "model")
    wanted = expected(analyzer="char_wb", ngram_range=(2, longest))
    np.testing.assert_allclose(load(tmp_path / "model").predict_proba(NEW), wanted)


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@pytest.mark.parametrize("model", [NaiveBayes(families="characters"), TunedNaiveBayes()], ids=repr)
def test_an_explanation_adds_the_runs_up_by_word(model):
    (explanation,) = model.fit(TEXTS, LABELS).explain(NEW[:1])
    assert sorted(each.value for each in explanation.contributions) == ["cheapest", "teams"]
    terms = [explanation.log_prior, *(each.log_likelihood for each in explanation.contributions)]
    totals = [sum(term[label] for term in terms) for label in model.classes_]
    np.testing.assert_allclose(totals, model.predict_joint_log_proba(NEW[:1])[0])


@pytest.mark.parametrize("ngrams", [1, 2])
def test_stop_words_go_before_n_grams_are_formed(ngrams):
    model = NaiveBayes(ngrams=ngrams, stop_words=["THE", " for "]).fit(TEXTS, LABELS)
    wanted = expected(stop_words=["the", "for"], ngram_range=(1, ngrams))
    np.testing.assert_allclose(model.predict_proba(NEW), wanted)


@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@pytest.mark.parametrize("kind", [NaiveBayes, TunedNaiveBayes])
def test_a_stop_word_of_several_tokens_goes_only_whole(kind, tmp_path):
    given, without = ["don't go 我们", "Don is 我", "t shirt 他们"], ["go", "Don is 我", "t shirt 他们"]
    kind(stop_words=["don't", "我们"]).fit(given, list("aba")).save(tmp_path / "model")
    wanted = kind().fit(without, list("aba")).predict_proba(without)
    np.testing.assert_allclose(load(tmp_path / "model").predict_proba(given), wanted)


@pytest.mark.parametrize("option", ["english", [1], 3])
def test_stop_words_are_a_list_of_words(option):
    with pytest.raises(InputError, match="list of words"):
        NaiveBayes(stop_words=option).fit(TEXTS, LABELS)


def test_the_commands_take_a_file_of_stop_words(cli, tmp_path):
    rows = "".join(f"{text},{label}\n" for text, label in zip(TEXTS, LABELS, strict=True))
    (tmp_path / "mail.csv").write_text(f"text,label\n{rows}", encoding="utf-8")
    (tmp_path / "stop.txt").write_bytes("\ufeffthe\r\n\r\nfür\r\n".encode())
    cli("train", "mail.csv", "--label", "label", "--stop-words", "stop.txt", "-o", "model.tb")
    np.testing.assert_allclose(load("model.tb").predict_proba(NEW), expected(stop_words=["the", "für"]))
