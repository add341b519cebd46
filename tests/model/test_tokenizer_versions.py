"""A stored model keeps the version of its tokenizer, and merges with a newer one only if no word is lost."""

import numpy as np
import pytest

from tallybayes import InputError, MultiLabelNaiveBayes, NaiveBayes, load

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

LABELS = ["yes", "no"]
RESPELT, UNCHANGED, LATER = ["ışık οδός", "kapı"], ["café 很好", "año"], ["IŞIK café", "año ΟΔΟΣ"]


@pytest.fixture
def older(monkeypatch, tmp_path):
    """Fits a model with the tokenizers of release 0.2.0, and opens its file."""

    def fit(model, texts, labels=LABELS):
        with monkeypatch.context() as patch:
            patch.setattr("tallybayes._columns.tokens.BUILT_IN", "built-in 2")
            patch.setattr("tallybayes._columns.tokens._JIEBA", "jieba 2")
            model.fit(texts, labels).save(tmp_path / "old.tb")
        return load(tmp_path / "old.tb")

    return fit


def knows(model, text):
    return not np.allclose(*model.predict_proba([text, "zzz"]))


def test_an_older_model_learns_forgets_and_shards_in_its_own_words(older):
    model = older(NaiveBayes(families="text"), RESPELT)
    model = model.merge(model.blank().partial_fit(["fırın"], ["yes"])).partial_fit(["kırık"], ["no"])
    assert all(knows(model, word) and not knows(model, word.upper()) for word in ("ışık", "fırın", "kırık"))
    assert not knows(model.forget(RESPELT[:1], LABELS[:1]), "ışık")
    assert knows(model.fit(RESPELT, LABELS), "IŞIK")


@pytest.mark.parametrize(
    "flags, folds", [(["retrain", "old.tb"], True), (["train", "--like", "old.tb"], False)]
)
def test_retraining_takes_the_newest_version_and_like_keeps_the_old(older, cli, tmp_path, flags, folds):
    older(NaiveBayes(families="text"), [{"text": text} for text in RESPELT])
    (tmp_path / "rows.csv").write_text("text,label\nışık,yes\nkapı,no\n", "utf-8")
    cli(*flags, "rows.csv", "--label", "label", "-o", "new.tb")
    assert knows(load(tmp_path / "new.tb"), "IŞIK") == folds


each_text_model = pytest.mark.parametrize(
    "kind, options",
    [
        (NaiveBayes, {"families": "text", "ngrams": 2}),
        (NaiveBayes, {"families": "characters"}),
        (NaiveBayes, {"families": "text-binary", "tokenizer": "jieba"}),
        (MultiLabelNaiveBayes, {"families": "text", "tune": False}),
    ],
)


def labels_for(kind):
    return LABELS if kind is NaiveBayes else [[label] for label in LABELS]


@each_text_model
def test_versions_that_agree_on_the_older_words_merge_to_the_fit_of_all_rows(older, kind, options):
    labels = labels_for(kind)
    old, new = older(kind(**options), UNCHANGED, labels), kind(**options).fit(LATER, labels)
    expected = kind(**options).fit(UNCHANGED + LATER, labels * 2).predict_proba(RESPELT + UNCHANGED)
    for merged in old.merge(new), new.merge(old):
        np.testing.assert_allclose(merged.predict_proba(RESPELT + UNCHANGED), expected)


@each_text_model
def test_a_merge_that_would_lose_older_words_is_refused(older, kind, options):
    labels = labels_for(kind)
    old, new = older(kind(**options), RESPELT, labels), kind(**options).fit(LATER, labels)
    for first, second in (old, new), (new, old):
        with pytest.raises(InputError, match=r"older tokenizer '\S+ 2', whose '.*ı.*blank\(\)"):
            first.merge(second)


def test_the_keys_of_bags_are_never_folded_so_any_versions_merge(older):
    bags = [{"words": text.split()} for text in RESPELT]
    merged = older(NaiveBayes(families="bag"), bags).merge(NaiveBayes(families="bag").fit(bags, LABELS))
    assert list(merged.predict(bags)) == LABELS


def test_different_tokenizers_do_not_merge_whatever_their_versions(older):
    old = older(NaiveBayes(families="text"), UNCHANGED)
    with pytest.raises(InputError, match=r"tokenizer is 'built-in .' in one and 'jieba 3'"):
        old.merge(NaiveBayes(families="text", tokenizer="jieba").fit(LATER, LABELS))
