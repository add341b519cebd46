"""A model that follows its categories row by row agrees with one that reads them all afresh."""

import pickle

import numpy as np
import pytest

from tallybayes import NaiveBayes
from tallybayes._terms import lookup

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")

# Each of these can turn a rule on or off: missing among numbers, case among short codes, spellings as one.
CELLS = ["1", "2", "NA", "null", "aa", "Aa", "AA", "GB", "red", "Red", "RED", None]


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_learning_and_forgetting_single_rows(seed, alpha):
    random = np.random.default_rng(seed)
    start = [{"c": None, "many": f"value {n}"} for n in range(300)]
    model = NaiveBayes(families="categorical", alpha=alpha).fit(start, np.arange(300) % 2)
    queries, held = [{"c": cell, "many": None} for cell in [*CELLS, "rED", "new"]], []
    for _ in range(60):
        if len(held) > random.integers(6):
            model.forget(*held.pop(random.integers(len(held))))
        else:
            row = {"c": CELLS[random.integers(len(CELLS))], "many": None}
            held.append(([row], [int(random.integers(2))], [random.choice([1, 0.1])]))
            model.partial_fit(*held[-1][:2], sample_weight=held[-1][2])
        afresh = pickle.loads(pickle.dumps(model))
        expected = afresh.predict_joint_log_proba(queries * 30)[: len(queries)]  # from the whole table
        np.testing.assert_array_equal(model.predict_joint_log_proba(queries), expected)


def test_one_row_does_not_visit_the_other_categories(monkeypatch):
    cells = [f"value {n}" for n in range(2000)]
    model = NaiveBayes(families="categorical").fit({"c": cells}, np.arange(2000) % 2)
    model.predict_proba_one({"c": "value 7"})
    visited = []
    monkeypatch.setattr(lookup, "folded", lambda key: visited.append(key) or key)
    model.partial_fit([{"c": "new"}], [1])
    assert model.predict_proba_one({"c": "new"})[1] == pytest.approx(
        2002 / 3002 / (2002 / 3002 + 1000 / 3001)
    )
    model.forget([{"c": "new"}], [1])
    assert model.predict_proba_one({"c": "new"})[1] == 0.5
    assert visited == ["new"] * 3  # It is learned, forgotten, and looked up when it is unseen again.
