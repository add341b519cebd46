"""Find the words and the values that tell of each of a tag model's labels."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tallybayes._families.evidence import VectorOdds, with_complements
from tallybayes._families.summary import RARER, ColumnSummary
from tallybayes._families.tuned_evidence import smoothed_shares
from tallybayes._families.vector import Vector
from tallybayes._model.model import Model
from tallybayes._model.scorer import Scorer
from tallybayes._tasks.words import LISTED, TellingWords, best_of_each, is_bag
from tallybayes._types import Array, Label, Name

Private = dict[Name, set[str]]  # These are each column's categories that only one row has.


class Telling(NamedTuple):
    """This word or value is commoner with a label than without it."""

    column: Name
    value: str
    factor: float | None  # A word, as its column's whole text, multiplies the label's odds by this.
    detail: str = ""  # This compares rows with the label and without it, as in "62% against 20%".


Found = Iterator[tuple[int, float, Telling]]  # Each comes after its label's index and its merit.


def describe_labels(
    model: Model, scorer: Scorer, private: Private, bags: list[TellingWords]
) -> dict[Label, dict[str, Any]]:
    """Return each label's rows, its threshold and what tells of it, with the commonest label first."""
    labels, rows = model.labels, model.label_weights
    found = [*_words(bags), *_vectors(scorer), *_cells(model, private)]
    telling: list[list[Telling]] = [[] for _ in labels]
    for k, _, each in sorted(found, key=lambda each: -each[1]):
        telling[k].append(each)
    thresholds = scorer.policy.label_thresholds
    return {
        labels[k]: {
            "rows": float(rows[k]),
            "threshold": thresholds[labels[k]],
            "telling": telling[k][:LISTED],
        }
        for k in np.argsort(-rows, kind="stable")
    }


def _words(bags: list[TellingWords]) -> Found:
    for bag in bags:
        for k, words in enumerate(bag.by_class):
            yield from ((k, word.merit, Telling(bag.column, word.text, word.factor)) for word in words)


def _vectors(scorer: Scorer) -> Found:
    for term in scorer.terms:
        if isinstance(term, VectorOdds):
            for k in np.flatnonzero(term.distances * term.weights[0]).tolist():
                detail = f"{term.distances[k]:.3g} standard deviations apart"
                yield k, 0.0, Telling(term.columns[0], term.shown, None, detail)


def _cells(model: Model, private: Private) -> Found:
    for block in model.blocks:
        if block.columns and not (is_bag(block) or isinstance(block.family, Vector)):
            tally, both = with_complements(block.tally, model.context(block))
            for summary in block.family.summarise(tally, both):
                yield from _values(summary.without(private), both.weights, model.mean_weight)


def _values(summary: ColumnSummary, weights: Array, unit: float) -> Found:
    (own, others), labels = np.split(summary.table, 2, axis=1), len(weights) // 2
    if not summary.probabilities:
        for k in range(labels):
            detail = f"{own[0, k]:.4g} against {others[0, k]:.4g}"
            yield k, 0.0, Telling(summary.column, summary.rows[0], None, detail)
        return
    counts, elsewhere = own * weights[:labels], others * weights[labels:]
    counts[[row == RARER for row in summary.rows]] = 0
    values, owners = np.indices(own.shape).reshape(2, -1)
    shares = smoothed_shares(np.append(weights[0] + weights[labels], weights[:labels]), unit)[1:]
    totals = (counts + elsewhere).ravel()
    kept, merits = best_of_each(owners, counts.ravel(), totals, shares[owners], unit, LISTED)
    for i, k, merit in zip(values[kept], owners[kept], merits, strict=True):
        detail = f"{own[i, k]:.1%} against {others[i, k]:.1%}"
        yield k, merit, Telling(summary.column, summary.rows[i], None, detail)
