"""Find the words and the values that tell of each of a tag model's labels."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tallybayes._families.base import Context
from tallybayes._families.evidence import (
    Entries,
    LabelEvidence,
    VectorOdds,
    WordEvidence,
    entries_of,
    with_complements,
)
from tallybayes._families.summary import FEWEST_HOLDERS, RARER, ColumnSummary
from tallybayes._families.tuned_evidence import log_odds_ratio, smoothed_shares, title_of
from tallybayes._families.vector import Vector
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.scorer import Scorer
from tallybayes._types import Array, Label, Name

Private = dict[Name, set[str]]  # These are each column's categories that only one row has.
_TELLING = 20  # for each label


class Telling(NamedTuple):
    """A word or a value that is commoner with a label than without it."""

    column: Name
    value: str
    factor: float | None  # by which a word multiplies the label's odds in the model
    detail: str = ""  # for a value or a mean: what it is with the label and without, as "62% against 20%"


def _best(labels: Array, counts: Array, totals: Array, shares: Array, unit: float) -> tuple[Array, Array]:
    """Return the indexes of each label's best few values, and their merits.

    A merit is a lower confidence bound on the log odds, which favours neither rare values nor common ones.
    """
    log_odds = log_odds_ratio(counts, totals, shares, unit)
    kept = np.flatnonzero((labels >= 0) & (counts > 0) & (log_odds > 1e-9))
    merits = log_odds[kept] - 3 * np.sqrt(unit / counts[kept])
    order = np.lexsort((-merits, labels[kept]))
    labels = labels[kept[order]]
    order = order[np.arange(len(order)) - labels.searchsorted(labels) < _TELLING]
    return kept[order], merits[order]


Found = Iterator[tuple[int, float, Telling]]  # each with its label and its merit


def describe_labels(model: Model, scorer: Scorer, private: Private) -> dict[Label, dict[str, Any]]:
    """Return each label's rows, its threshold and what tells of it, with the commonest label first."""
    labels, rows, unit = model.labels, model.label_weights, getattr(model.label_tuning, "unit", 1.0)
    # A text may have two terms: one for its words, and one for its meaning.
    terms = (term for term in scorer.terms if isinstance(term, LabelEvidence))
    evidence = {(term.columns[0], isinstance(term, VectorOdds)): term for term in terms}
    found = chain.from_iterable(
        _telling(
            block,
            evidence[block.columns[0], isinstance(block.family, Vector)],
            model.context(block),
            unit,
            private,
        )
        for block in model.blocks
        if block.columns
    )
    telling: list[list[Telling]] = [[] for _ in labels]
    for k, _, each in sorted(found, key=lambda each: -each[1]):
        telling[k].append(each)
    thresholds = scorer.policy.label_thresholds
    return {
        labels[k]: {
            "rows": float(rows[k]),
            "threshold": thresholds[labels[k]],
            "telling": telling[k][:_TELLING],
        }
        for k in np.argsort(-rows, kind="stable")
    }


def _telling(block: Block, evidence: LabelEvidence, context: Context, unit: float, private: Private) -> Found:
    if isinstance(evidence, WordEvidence):
        yield from _words(evidence, smoothed_shares(evidence.tally.tokens, unit), unit)
        return
    if isinstance(evidence, VectorOdds):
        for k in np.flatnonzero(evidence.distances * evidence.weights[0]).tolist():
            detail = f"{evidence.distances[k]:.3g} standard deviations apart"
            yield k, 0.0, Telling(block.columns[0], evidence.shown, None, detail)
        return
    tally, both = with_complements(block.tally, context)
    for summary in block.family.summarise(tally, both):
        if summary.telling:
            yield from _counts(summary, evidence)
        else:
            yield from _values(summary.without(private), both.weights, unit)


def _words(evidence: WordEvidence, shares: Array, unit: float) -> Found:
    def best_of(batches: list[Entries]) -> tuple[Entries, Array]:
        every = Entries(*map(np.concatenate, zip(*batches, strict=True)))
        kept, merits = _best(every.classes - 1, every.counts, every.totals, shares[every.classes], unit)
        return Entries(*(each[kept] for each in every)), merits

    batches: list[Entries] = []
    for entries in entries_of(evidence.tally, np.flatnonzero(evidence.tally.holders >= FEWEST_HOLDERS)):
        batches.append(entries)
        if sum(len(each.words) for each in batches) > 4 * _TELLING * len(shares):
            batches = [best_of(batches)[0]]
    (best, merits), title = best_of(batches), title_of(evidence.columns)
    factors = np.exp(evidence.alone(best)).tolist()
    for k, word, merit, factor in zip(best.classes - 1, best.words, merits, factors, strict=True):
        if factor > 1:
            yield k, merit, Telling(title, evidence.tally.vocabulary.word(word), factor)


def _counts(summary: ColumnSummary, evidence: LabelEvidence) -> Found:
    """Yield the telling columns of a bag. The summary's classes are the labels and their complements."""
    own, others = np.split(summary.outcomes.scores, 2, axis=1)
    log_odds = (own - others) * evidence.weights[0]
    for k, words in enumerate(summary.telling[: evidence.labels]):
        for word, i in words.items():
            if log_odds[i, k] > 0:
                yield k, 0.0, Telling(summary.column, word, float(np.exp(log_odds[i, k])))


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
    kept, merits = _best(owners, counts.ravel(), (counts + elsewhere).ravel(), shares[owners], unit)
    for i, k, merit in zip(values[kept], owners[kept], merits, strict=True):
        detail = f"{own[i, k]:.1%} against {others[i, k]:.1%}"
        yield k, merit, Telling(summary.column, summary.rows[i], None, detail)
