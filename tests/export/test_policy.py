"""Thresholds and the least confidence, in every engine."""

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes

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


def test_an_unsure_label_of_none_is_null(engine):
    frame = pl.DataFrame({"x": ["p", "q", "new"]})
    NaiveBayes(min_confidence=0.6, unsure=None).fit(frame[:2], ["a", "b"]).save("model.tb")
    assert engine.predict(frame)[1] == ["a", "b", None]
