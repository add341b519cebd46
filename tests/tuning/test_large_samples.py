"""What keeps tuning and its model small when the sample is large, tried on a small one."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from tallybayes import TunedNaiveBayes, load
from tallybayes._tuning import words
from tallybayes._tuning.holdout import Holdout


def reviews(rows, seed):
    """Only the order of two words tells the class."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    noise = [" ".join(f"w{n}" for n in row) for row in random.integers(300, size=(rows, 8))]
    return [f"{('not good', 'good not')[k]} {rest}" for k, rest in zip(y, noise, strict=True)], y


def spaced_pairs(model):
    vocabulary = model._model.blocks[0].tally.vocabulary
    tokens = [vocabulary.letters[start:end].tobytes() for start, end in vocabulary.spans()]
    return {token.decode() for token in tokens if b" " in token and token.isascii()}


@pytest.mark.parametrize("limit", ["_TEXTS_FOR_PAIRS", "_LETTERS_FOR_PAIRS"])
def test_only_the_pairs_that_the_sample_repeats_are_counted(monkeypatch, tmp_path, limit):
    monkeypatch.setattr(words, limit, 400)
    (texts, y), later = reviews(400, 0), reviews(2000, 1)
    TunedNaiveBayes().fit(texts, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    before = model.predict_proba(texts)
    pairs = Counter(pair for text in texts for pair in {*map(" ".join, pairwise(text.split()))})
    assert spaced_pairs(model.partial_fit(*later)) == {pair for pair, count in pairs.items() if count > 1}
    assert model.score(*reviews(200, 2)) == 1
    np.testing.assert_allclose(model.forget(*later).predict_proba(texts), before, atol=1e-9)
    model.partial_fit(["zebra crossing 斑马", ""] * 5, [1] * 10)
    assert {each.value for each in model.explain(["zebra crossing 斑马"])[0].contributions} >= {
        "zebra",
        "斑马",
    }


def test_a_small_sample_leaves_every_pair_to_be_learned():
    assert "zebra crossing" in spaced_pairs(
        TunedNaiveBayes().fit(*reviews(400, 0)).partial_fit(["zebra crossing"], [1])
    )


def test_blank_cells_do_not_make_a_sample_large(monkeypatch):
    monkeypatch.setattr(words, "_TEXTS_FOR_PAIRS", 400)
    texts, y = reviews(600, 0)
    model = TunedNaiveBayes().fit(texts[:300] + [""] * 300, y)
    assert "zebra crossing" in spaced_pairs(model.partial_fit(["zebra crossing"], [1]))


def test_words_may_be_weighed_on_some_of_the_texts(monkeypatch):
    monkeypatch.setattr(words, "_MARGINS", 300)
    assert TunedNaiveBayes().fit(*reviews(600, 0)).score(*reviews(200, 2)) == 1


def test_many_categories_are_not_all_counted_at_once_in_every_fold_of_a_date(monkeypatch):
    random, rows = np.random.default_rng(0), 3000
    y = random.integers(10, size=rows)
    codes = np.where(random.random((12, rows)) < 0.1, y, random.integers(500, size=(12, rows)))
    X = pd.DataFrame({f"code{j}": pd.Categorical(own) for j, own in enumerate(codes)})
    hours = 24 * random.integers(1000, size=rows) + (y + codes[0]) % 4 * 6
    X["when"] = pd.Timestamp("2020") + pd.to_timedelta(hours, "h")
    together, count = [], Holdout.entries

    def entries(holdout, cells, sizes):
        found = count(holdout, cells, sizes)
        if len(sizes) > 1:
            together.append(found.counts.shape)
        return found

    monkeypatch.setattr(Holdout, "entries", entries)
    monkeypatch.setattr("tallybayes._tuning.sample._BATCH_CELLS", 100_000)
    TunedNaiveBayes().fit(X, y, groups=np.arange(rows) % 50)
    assert max(folds for folds, _, _ in together) == 20  # Each of five folds is split in four by the date.
    assert max(map(np.prod, together)) <= 4 * 100_000
