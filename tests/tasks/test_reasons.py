"""Reasons, against the explanation of each row."""

import json

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import tallybayes as tb
from tallybayes._kernels.scoring import select_largest
from tallybayes._tasks import reasons as task

FAMILIES = [
    {},
    {"spend": "kde", "wait": "lognormal", "calls": "poisson", "paper": "bernoulli", "note": "text-bernoulli"},
    {"wait": "exponential", "calls": "multinomial", "paper": "multinomial", "note": "text-complement"},
]


def expected_log_odds(explanation):
    """Of the row's own cells and words, largest first."""
    scores = dict(explanation.log_prior)
    for each in explanation.contributions:
        scores = {label: score + each.log_likelihood[label] for label, score in scores.items()}
    chosen = explanation.prediction if explanation.prediction in scores else max(scores, key=scores.get)
    rival = max((label for label in scores if label != chosen), key=scores.get)
    margins = {}
    for column, value, by_class in explanation.contributions:
        if not str(column).startswith("(") and value != "(absent words)":
            for name in (names := str(column).split(" × ")):
                key = name, value if column == "note" else None
                margins[key] = margins.get(key, 0) + (by_class[chosen] - by_class[rival]) / len(names)
    return sorted((margin for margin in margins.values() if margin), reverse=True)


def check_against_explain(model, X, top):
    reasons = model.reasons(X, top)
    assert reasons.columns == ["row", "rank", "column", "value", "log_odds"]
    for row, explanation in enumerate(model.explain(X)):
        own, expected = reasons.filter(row=row), expected_log_odds(explanation)[:top]
        assert own["log_odds"].to_list() == pytest.approx(expected)
        assert own["rank"].to_list() == [*range(1, len(expected) + 1)]
    return reasons


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("families", FAMILIES)
def test_reasons_are_the_largest_contributions(customers, families, classes, monkeypatch):
    X, y = customers(400)
    y = np.where((X["calls"] > 3) & (classes == 3), "called", y)
    model = tb.NaiveBayes(families={"note": "text"} | families).fit(X, y)
    monkeypatch.setattr("tallybayes._tasks.contributions._CHUNK_PARTS", 1)
    for row, _, column, value, _ in check_against_explain(model, X[:30].to_dicts(), 4).rows():
        cell = X[row, column]
        assert value in cell.split() if column == "note" else type(cell)(value) == cell


@pytest.mark.slow
def test_a_pair_gives_half_to_the_reason_of_each_of_its_columns(customers):
    X, _ = customers(1500)
    y = (X["paper"] == 1) ^ X["plan"].is_in(["basic", "plus"])
    reasons = check_against_explain(tb.TunedNaiveBayes().fit(X.drop("note"), y), X[:20], 3)
    assert dict(reasons[:2]["column", "value"].rows()) == {
        name: str(X[0, name]) for name in ("plan", "paper")
    }


@pytest.mark.parametrize(
    "policy", [{"thresholds": {"left": 0.02}}, {"min_confidence": 0.99}, {"costs": {"left": {"stayed": 30}}}]
)
def test_reasons_are_for_the_class_that_the_policy_favours(customers, policy):
    X, y = customers(400)
    check_against_explain(tb.NaiveBayes(**policy).fit(X, y), X[:30], 2)


@pytest.mark.parametrize("width", [6, 1200])
@pytest.mark.parametrize(
    ("family", "sparse"), [("gaussian", False), ("multinomial", True), ("bernoulli", True)]
)
def test_reasons_name_the_cells_of_a_matrix(family, sparse, width):
    random = np.random.default_rng(0)
    X, y = random.binomial(1, 0.3, (60, width)) * 2.0, random.integers(0, 3, 60)
    rows = scipy.sparse.csr_array(X) if sparse else X
    reasons = check_against_explain(tb.NaiveBayes(families=family).fit(rows, y), rows[:3], 3)
    for row, _, column, value, _ in reasons.rows():
        assert bool(X[row, int(column)]) == (value != "0")


def test_a_row_without_evidence_has_no_reasons():
    model = tb.NaiveBayes(alpha=0).fit(["win cash", "lunch now", "win now"], ["spam", "ham", "spam"])
    reasons = model.reasons(["", "unheard", "CASH cash"], top=10**9)
    assert reasons.rows() == [(2, 1, "text", "cash", np.inf)]
    assert model.reasons([""]).schema == reasons.schema
    assert json.dumps(task.as_lists(reasons, 3), allow_nan=False).startswith('[[], [], [{"column": "text"')
    assert pl.DataFrame(task.as_columns(reasons, 3, 2)).rows()[1:] == [
        (None,) * 4,
        ("text = cash", np.inf, None, None),
    ]
    with pytest.raises(tb.InputError, match="1 or more"):
        model.reasons(["cash"], top=0)


def test_the_selecting_kernel_agrees_with_a_sort():
    random = np.random.default_rng(0)
    bounds = np.append(0, random.integers(0, 40, 200).cumsum())
    values = random.choice([*random.normal(size=30), 0, -0.0, np.nan, -np.nan, np.inf, -np.inf], bounds[-1])
    chosen = np.empty((200, 5), np.int64)
    select_largest(bounds, values.view(np.int64), np.empty(40, np.int64), chosen)
    for row, start, end in zip(chosen.tolist(), bounds, bounds[1:], strict=False):
        expected = sorted((j for j in range(start, end) if abs(values[j]) > 0), key=lambda j: -values[j])
        assert row == (expected + [-1] * 5)[:5]
