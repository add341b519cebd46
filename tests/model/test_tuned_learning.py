"""A tuned model keeps learning, forgetting and merging, in ways that the laws do not cover."""

import copy
import zipfile

import numpy as np
import polars as pl
import pytest

from tallybayes import TunedNaiveBayes
from tallybayes._errors import InputError


@pytest.fixture
def later(mixed_rows):
    """Rows with a class, a category and a word that tuning never saw."""
    X, y = mixed_rows(200, 1)
    new = pl.int_range(pl.len()) < 20
    X = X.with_columns(
        town=pl.when(new).then(pl.lit("newtown")).otherwise("town"),
        note=pl.when(new).then(pl.col("note") + " zebra").otherwise("note"),
    )
    return X, np.where(np.arange(200) < 20, "ab", y)


def assert_same(model, expected, X):
    assert list(model.classes_) == list(expected.classes_)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), rtol=0, atol=1e-9)


@pytest.mark.parametrize("row", [{"town": "newtown"}, {"note": "zebra"}])
def test_what_is_first_seen_after_tuning_counts(tuned, later, row):
    model = copy.deepcopy(tuned).partial_fit(later[0][:20], ["c"] * 20)

    def evidence(model):
        found = [c.log_likelihood for c in model.explain(row)[0].contributions if c.value in row.values()]
        return sum(each["c"] - each["a"] for each in found)

    assert evidence(tuned) == 0
    assert evidence(model) > 0.2


def test_a_forgotten_word_leaves_the_file(mixed_rows, tmp_path):
    X, y = mixed_rows(300, 2)
    texts = [text + " xylophone" * (row < 30) for row, text in enumerate(X["note"])]
    model = TunedNaiveBayes().fit(texts, y)
    model.save(tmp_path / "before")
    model.forget(texts[:30], y[:30]).save(tmp_path / "after")
    for name in ("before", "after"):
        with zipfile.ZipFile(tmp_path / name) as archive:
            assert (b"xylophone" in b"".join(map(archive.read, archive.namelist()))) == (name == "before")


@pytest.mark.parametrize("column, cell", [("size", 1e6), ("left", None)])
def test_rows_that_were_never_learned_are_refused(tuned, mixed_rows, column, cell):
    X, y = mixed_rows(900, 0)
    model = copy.deepcopy(tuned)
    with pytest.raises(InputError, match=f"Cannot forget.*column '{column}'"):
        model.forget(X[:100].with_columns(pl.lit(cell).alias(column)), y[:100])
    assert_same(model, tuned, X)


@pytest.mark.slow
def test_models_tuned_apart_do_not_merge(tuned, mixed_rows):
    other = TunedNaiveBayes(**tuned.get_params()).fit(*mixed_rows(900, 9))
    with pytest.raises(InputError, match=r"tuned apart.*`blank\(\)`"):
        tuned.merge(other)


def test_a_text_scores_alike_before_and_after_all_the_words_are_estimated():
    random, classes = np.random.default_rng(0), 21
    y = np.arange(30 * classes) % classes
    texts = [" ".join(f"w{n}" for n in [*random.zipf(1.3, 6), 100 + k, 100 + k // 2]) for k in y]
    model = TunedNaiveBayes(families="text").fit(texts, y)

    def after_a_change(queries):
        return copy.deepcopy(model).partial_fit(texts[:1], y[:1]).predict_joint_log_proba(queries)

    together = after_a_change(texts)
    np.testing.assert_array_equal([after_a_change([text])[0] for text in texts[:5]], together[:5])
    model.predict(texts)
    changed = model.partial_fit(texts[:1], y[:1]).predict_joint_log_proba(texts[:5])
    np.testing.assert_allclose(changed, together[:5], rtol=1e-12)
