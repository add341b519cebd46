"""Rows that are bags of features are one multinomial with an open vocabulary."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from tallybayes import NaiveBayes, TunedNaiveBayes, load, read

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")

random = np.random.default_rng(0)
y = np.arange(240) % 3
WORDS = [[f"w{(n + 5 * k) % 400}" for n in random.zipf(1.3, 12)] for k in y]
ROWS = {
    "ticks": [dict.fromkeys(words, True) for words in WORDS],
    "counters": list(map(Counter, WORDS)),
    "counts": [dict(Counter(words)) for words in WORDS],
    "weights": [{word: random.uniform(0.1, 1) for word in words} for words in WORDS],
    "pairs": [dict.fromkeys(pairwise(words), True) for words in WORDS],
}


def reference(rows, kind=MultinomialNB):
    """Learned from the first 200 rows, and asked about the rest, which hold unseen keys."""
    rows = [{str(key): value for key, value in row.items()} for row in rows]
    vectors = DictVectorizer().fit(rows[:200])
    return kind().fit(vectors.transform(rows[:200]), y[:200]).predict_proba(vectors.transform(rows[200:]))


@pytest.mark.parametrize("families", [None, "multinomial", "bag"])
@pytest.mark.parametrize("kind", ROWS)
def test_bags_agree_with_scikit_learn_however_they_are_learned(kind, families, tmp_path):
    rows = ROWS[kind]
    model = NaiveBayes(families=families).fit(rows[:50], y[:50])
    assert model.families_ == {"features": "bag"}
    model.predict(rows[:1])
    model.partial_fit(rows[50:51], y[50:51]).partial_fit(rows[51:], y[51:]).forget(rows[200:], y[200:])
    model.save(tmp_path / "m.tb")
    for each in (model, load(tmp_path / "m.tb")):
        np.testing.assert_allclose(each.predict_proba(rows[200:]), reference(rows), atol=1e-9)
    assert list(model.predict_proba_one(rows[200]).values()) == pytest.approx(reference(rows)[0])


def test_bernoulli_takes_an_absent_key_for_false():
    rows = ROWS["ticks"]
    model = NaiveBayes(families="bernoulli").fit(rows[:200], y[:200])
    np.testing.assert_allclose(model.predict_proba(rows[200:]), reference(rows, BernoulliNB), atol=1e-9)


@pytest.mark.parametrize(
    "frame",
    [
        lambda rows: pd.DataFrame({"words": ROWS["counters"][rows]}),
        lambda rows: pl.DataFrame({"words": WORDS[rows]}),
        lambda rows: pa.table({"words": WORDS[rows]}),
        lambda rows: pa.table({"words": pa.array(ROWS["counts"][rows], pa.map_(pa.string(), pa.int64()))}),
        lambda rows: pa.table({"words": WORDS[rows]}).to_pandas(),
        lambda rows: pd.DataFrame(ROWS["counts"][rows]).fillna(0) if rows.start else ROWS["counts"][rows],
    ],
)
def test_frames_hold_bags_too(frame):
    model = NaiveBayes().fit(frame(slice(200)), y[:200])
    np.testing.assert_allclose(model.predict_proba(frame(slice(200, None))), reference(ROWS["counts"]))


def test_a_file_of_bags_gives_the_model_of_its_rows(tmp_path):
    def saved(name, rows):
        lines = (
            json.dumps(row | {"label": int(k)}) for row, k in zip(ROWS["counts"][rows], y[rows], strict=True)
        )
        (tmp_path / name).write_text("\n".join(lines))
        return read(tmp_path / name, label="label")

    model = NaiveBayes().fit(saved("most.jsonl", slice(199))).partial_fit(saved("one.jsonl", slice(199, 200)))
    for rows in (slice(200, 201), slice(200, 240)):
        found = model.predict_proba(saved("new.jsonl", rows))
        np.testing.assert_allclose(found, reference(ROWS["counts"])[: len(found)])


def test_keys_that_are_not_features_stay_columns():
    rows = [
        {"id": n, "sender": "ab"[n % 2], "bytes": 900 + n * 7 % 50, **row}
        for n, row in enumerate(ROWS["ticks"])
    ]
    assert NaiveBayes().fit(rows, y).families_ == {
        "id": "ignore",
        "sender": "categorical",
        "bytes": "gaussian",
        "features": "bag",
    }


def test_sparse_measurements_are_no_bag():
    rows = [{f"test {j}": random.uniform(1, 9) for j in random.choice(12, 4)} for _ in y]
    assert set(NaiveBayes().fit(rows, y).families_.values()) == {"gaussian"}


def test_explanations_name_the_keys_and_scale_with_their_amounts():
    model = NaiveBayes().fit([Counter({"New York": 3, "a": 1}), Counter({"a": 2, "b": "c"})], [0, 1])
    (explanation,) = model.explain([{"New York": 2.5, "b": "c", "unseen": 1, "a": False}])
    assert {each.value for each in explanation.contributions} == {"New York", "b=c"}
    expected = np.log(0.5) + 2.5 * np.log([4 / 7, 1 / 6]) + np.log([1 / 7, 2 / 6])
    np.testing.assert_allclose(model.predict_joint_log_proba([{"New York": 2.5, "b": "c"}])[0], expected)


def test_a_negative_amount_is_refused():
    with pytest.raises(ValueError, match="row 2, column 'features': the key 'b' has the amount -1"):
        NaiveBayes().fit([Counter(a=1), Counter(b=-1)], [0, 1])


def test_bags_can_be_tuned():
    rows = ROWS["counters"]
    assert TunedNaiveBayes().fit(rows[:200], y[:200]).score(rows[200:], y[200:]) > 0.9


@pytest.mark.parametrize("frame", [np.asarray, pl.DataFrame])
def test_a_dense_matrix_of_word_weights_is_a_bag(frame):
    X = TfidfTransformer().fit_transform(DictVectorizer().fit_transform(ROWS["counts"])).toarray()
    with pytest.warns(UserWarning, match="weights of words"):
        model = NaiveBayes().fit(frame(X), y)
    np.testing.assert_allclose(model.predict_proba(frame(X)), MultinomialNB().fit(X, y).predict_proba(X))
