"""Thresholds and the least confidence, in every engine."""

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes, TunedNaiveBayes

pytestmark = pytest.mark.slow

COSTS = {"a": {"b": 5, "c": 0.5}}


@pytest.mark.parametrize(
    "policy",
    [
        {"thresholds": {"a": 0.1}},
        {"thresholds": {"c": "logit:900", "b": 0.9}},  # far beyond where a probability rounds to 1
        {"thresholds": 0.7, "unsure": "it's unclear"},
        {"thresholds": {"a": 0.2, "b": 0.2}, "costs": COSTS},
        {"min_confidence": 0.8},
        {"min_confidence": 0.3, "thresholds": {"b": 0}, "costs": COSTS},
        {"min_confidence": 1, "alpha": 0},
    ],
    ids=str,
)
def test_the_policy_is_followed(engine, agree, policy):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 200)
    kinds = [f"k{k}" for k in np.where(random.random(200) < 0.3, y, 9)]
    frame = pl.DataFrame({"x": random.normal(y), "kind": kinds})
    model = NaiveBayes(**policy).fit(frame, np.array(list("abc"))[y])
    far = pl.DataFrame({"x": [10.0, 100.0, 1e4, -1e4, 1e149, None], "kind": "k9"})
    agree(engine, model, frame.vstack(far))
    assert (model.predict(frame) != model.classes_[model.predict_proba(frame).argmax(axis=1)]).any()


@pytest.mark.parametrize(
    "model",
    [
        NaiveBayes(min_confidence=0.01),
        NaiveBayes(thresholds=0.01, alpha=0, priors={"a": 0, "b": 0.9, "c": 0.1}),
        *(
            NaiveBayes(min_confidence=0.01, families={"x": family})
            for family in ("kde", "poisson", "multinomial", "lognormal")
        ),
        TunedNaiveBayes(min_confidence=0.01),
        TunedNaiveBayes(min_confidence=0.01, families={"x": "ignore", "unit": "ignore"}),
    ],
    ids=repr,
)
def test_the_same_rows_give_no_evidence(engine, agree, model):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 300)
    kinds = [None if k == 2 and random.random() < 0.7 else f"k{k}" for k in y]
    frame = pl.DataFrame({"x": 1.0 + random.poisson(10 * y + 5), "kind": kinds, "unit": "kg"})
    model.fit(frame, np.array(list("abc"))[y])
    rows = pl.DataFrame({"x": [None, 7.0]}).join(pl.DataFrame({"kind": [None, "new", "k1"]}), how="cross")
    rows = rows.join(pl.DataFrame({"unit": [None, "kg", "new"]}), how="cross")
    agree(engine, model, rows)
    assert 0 < (model.predict(rows) == "unsure").sum() < len(rows)


def test_a_row_of_known_and_even_cells_is_answered(engine):
    frame = pl.DataFrame({"colour": ["red"] * 9, "size": 1.5})
    NaiveBayes(min_confidence=0.8, families={"size": "gaussian"}).fit(frame, list("aaaaaaaab")).save(
        "model.tb"
    )
    rows = pl.DataFrame({"colour": ["red", "blue", "red"], "size": [1.5, 1.5, None]})
    assert engine.predict(rows)[1] == ["a", "unsure", "unsure"]


def test_an_unsure_label_of_none_is_null(engine):
    frame = pl.DataFrame({"x": ["p", "q", "new"]})
    NaiveBayes(min_confidence=0.6, unsure=None).fit(frame[:2], ["a", "b"]).save("model.tb")
    assert engine.predict(frame)[1] == ["a", "b", None]
