"""Say how much of a model's evidence comes from each input column."""

from dataclasses import replace

import numpy as np

from tallybayes._families.evidence import entries_of, with_complements
from tallybayes._families.summary import ColumnSummary, divergence
from tallybayes._families.tuned_evidence import log_odds_ratio, smoothed_shares
from tallybayes._model.model import Model
from tallybayes._model.policy import to_probabilities
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.base import TINY, finite_log
from tallybayes._types import Array, Name, Names

_Bits = dict[Names, float]  # These are keyed by the columns that each piece of evidence reads.


def weigh_columns(model: Model) -> tuple[list[ColumnSummary], dict[Name, float]]:
    """Return the summaries by importance, greatest first, and each input column's. The latter sum to 1, or 0.

    A tag model's summaries have its labels and then their complements for classes, and leave out its words.
    """
    with model.scorer():
        summaries, bits = _of_labels(model) if model.multilabel else _of_classes(model)
    total = sum(sum(own.values()) for own in bits) or 1
    by_column = dict.fromkeys(model.schema.names, 0.0)
    for own in bits:
        for read, amount in own.items():
            inputs = model.schema.inputs(read)
            for name in inputs:
                by_column[name] += amount / total / len(inputs)
    summaries = [
        replace(summary, importance=sum(own.values()) / total)
        for summary, own in zip(summaries, bits, strict=False)
    ]
    return sorted(summaries, key=lambda summary: (-summary.importance, -summary.information)), by_column


def feature_importances(model: Model) -> Array:
    """Return each training column's share of the evidence."""
    if not model.weights.any():  # scikit-learn reads every fitted attribute to display a model
        return np.zeros(len(model.schema.names))
    return np.array([*weigh_columns(model)[1].values()])


def _of_classes(model: Model) -> tuple[list[ColumnSummary], list[_Bits]]:
    """Measure how far each piece of evidence alone moves a training row's classes from their priors."""
    summaries, priors = model.summaries(), model.weights / model.weights.sum()
    return summaries, [_by_source(each, each.outcomes.bits(priors), _entropy(priors)) for each in summaries]


def _by_source(summary: ColumnSummary, bits: Array, entropy: float) -> _Bits:
    """Add up the bits of a summary's outcomes. In a bag of counts, each is a column of its own."""
    if summary.is_bag:
        bits = _saturated(bits, entropy)
    if summary.unit == "count":
        return dict(zip(zip(summary.sources), bits.tolist(), strict=True))
    return {summary.reads: float(bits.sum())}


def _entropy(probabilities: Array) -> float:
    return float(-probabilities @ finite_log(probabilities) / np.log(2))


def _saturated(bits: Array, entropy: float) -> Array:
    """Lower the bits of a bag's words, since all together cannot tell more than the entropy."""
    return bits * -np.expm1(-bits.sum() / max(entropy, TINY)) * entropy / max(bits.sum(), TINY)


def _of_labels(model: Model) -> tuple[list[ColumnSummary], list[_Bits]]:
    """Measure the same for each label against its absence, by the counts alone, and add up the labels."""
    unit = getattr(model.label_tuning, "unit", 1.0)
    shares = smoothed_shares(model.weights, unit)[1:]
    entropy, summaries, bits = _entropy(np.append(shares, 1 - shares)), [], []
    of_words = []
    for block in model.blocks:
        if isinstance(block.tally, WordCounts):
            of_words.append(_of_words(block.tally, block.columns, shares, unit, model.rows, entropy))
        elif block.columns:
            summaries += block.family.summarise(*with_complements(block.tally, model.context(block)))
    for summary in summaries:
        own, others = np.split(np.nan_to_num(summary.outcomes.scores, neginf=-1e9), 2, axis=1)
        moved = _moved(own - others, shares).sum(axis=1)
        bits.append(_by_source(summary, summary.outcomes.frequencies * moved, entropy))
    return summaries, bits + of_words


def _of_words(
    tally: WordCounts, columns: Names, shares: Array, unit: float, rows: float, entropy: float
) -> _Bits:
    bits = np.zeros(tally.vocabulary.size)
    for _, words, classes, counts, totals in entries_of(tally):
        own = shares[classes - 1]
        moved = _moved(log_odds_ratio(counts, totals, own, unit), own) * (classes > 0)
        np.add.at(bits, words, totals / rows * moved)
    bits = _saturated(bits, entropy)
    if len(columns) == 1:
        return {columns: float(bits.sum())}
    names = {str(name): name for name in columns}  # The words of a bag of counts are its columns.
    return {(names[tally.vocabulary.word(w)],): bits.item(w) for w in np.flatnonzero(bits).tolist()}


def _moved(log_odds: Array, shares: Array) -> Array:
    """Return how far some log odds move labels from their shares, as a divergence in bits."""
    return divergence(to_probabilities(np.log(shares / (1 - shares)) + log_odds), shares) / np.log(2)
