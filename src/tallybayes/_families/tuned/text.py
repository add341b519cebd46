"""A tuned text column: the count ratios of its distinct words and word pairs, each with a weight."""

import base64
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.base import Context
from tallybayes._families.summary import Summary
from tallybayes._families.text import Text
from tallybayes._families.tuned.ratios import checked_weights, shares_of
from tallybayes._kernels.tuning import fingerprint_words
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._tallies.words import WordCounts
from tallybayes._terms.base import Part, Term
from tallybayes._terms.words import Words
from tallybayes._types import Array

# Weights are kept by fingerprint, so that a word whose counts are forgotten is no longer spelt out.
_WORD_WEIGHT = np.dtype([("fingerprint", "<i8"), ("weight", "<f4")])
_SMOOTHING, _COMPLEMENT_SMOOTHING = 0.5, 1.0


def fingerprints(vocabulary: Vocabulary) -> Array:
    out = np.empty(vocabulary.size, np.int64)
    fingerprint_words(vocabulary.letters, vocabulary.spans(), out)
    return out


def packed_weights(fingerprints: Array, weights: Array) -> str:
    order = fingerprints.argsort()
    records = np.empty(len(order), _WORD_WEIGHT)
    records["fingerprint"], records["weight"] = fingerprints[order], weights[order]
    return base64.b64encode(records.tobytes()).decode()


class Evidence:
    """What each entry of a tally says for its class. Like the counts, it is zero where there is no entry."""

    def __init__(self, tally: WordCounts, unit: float) -> None:
        self.tally = tally
        self.words, self.entries = tally.entries()
        self.classes = tally.entry_class[self.entries]
        counts = tally.counts[self.entries] / unit
        self.totals = np.bincount(self.words, counts, tally.vocabulary.size)
        sizes = len(tally.tokens) * shares_of(tally.tokens) if tally.tokens.any() else tally.tokens + 1
        totals = self.totals[self.words] + _COMPLEMENT_SMOOTHING
        rarity = np.log((tally.documents.sum() / unit + _COMPLEMENT_SMOOTHING) / totals)
        self.ratios = np.log1p(counts / (_SMOOTHING * sizes)[self.classes])
        self._by_rarity = [rarity * self.ratios, rarity * np.log(totals / np.maximum(totals - counts, 1))]

    def views(self, word_weights: Array) -> list[Array]:
        """The ratios by each word's own weight; the ratios by rarity; the complement ratios by rarity."""
        return [word_weights[self.words] * self.ratios, *self._by_rarity]

    def per_entry(self, values: Array) -> Array:
        """Values for the entries, moved to where the tally keeps those entries."""
        out = np.zeros(len(self.tally.counts))
        out[self.entries] = values
        return out


def length_scales(bounds: Array, known: Array) -> Array:
    """One over the square root of each text's number of known tokens."""
    return np.maximum(np.diff(np.append(0, known.cumsum())[bounds]), 1) ** -0.5


class ScaledWords(Words):
    """A long text is surer than a short one, but not in proportion to its length."""

    def add_scores(self, table: Table, scores: Array) -> None:
        bounds, ids = self.read(table)
        own = np.zeros_like(scores)
        self.add_read(bounds, ids, own)
        scores += own * length_scales(bounds, ids >= 0)[:, None]

    def parts(self, row: Table) -> list[Part]:
        parts = super().parts(row)
        return [part._replace(scores=part.scores / len(parts) ** 0.5) for part in parts]


@dataclass(frozen=True)
class TunedText(Text):
    binary = True
    punctuation = True

    ngrams: int = 2
    weights: list[float] | tuple[float, ...] = (1.0, 0.0, 0.0)  # of the three views of the evidence
    word_weights: str = ""  # as `packed_weights` writes them
    usual_weight: float = 1.0  # of any other word: a rare one, or one that is first seen after tuning
    unit: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_weights([*self.weights, self.usual_weight], (4,), self.unit)
        checked_weights(self._own_weights["weight"], self._own_weights.shape)

    @property
    def _own_weights(self) -> Array:
        return np.frombuffer(base64.b64decode(self.word_weights), _WORD_WEIGHT)

    @cached_property
    def _lookup(self) -> tuple[Array, Array]:
        records = self._own_weights
        last = np.iinfo(np.int64).max  # where a search for a fingerprint past all the others ends
        return np.append(records["fingerprint"], last), np.append(records["weight"], self.usual_weight)

    def weights_of(self, vocabulary: Vocabulary) -> Array:
        (known, weights), wanted = self._lookup, fingerprints(vocabulary)
        places = known.searchsorted(wanted)
        return np.where(known[places] == wanted, weights[places], self.usual_weight)

    def estimate(self, tally: WordCounts, context: Context) -> Term:
        (column,), evidence = context.columns, Evidence(tally, self.unit)
        views = evidence.views(self.weights_of(tally.vocabulary))
        per_entry = evidence.per_entry(np.dot(self.weights, views))
        read = partial(self.read, tally.vocabulary.find, column)
        blanks = np.zeros(len(tally.runs)), np.zeros((2, len(tally.tokens)))
        return ScaledWords(column, read, tally, per_entry, *blanks)

    def revise(self, term: Term, changed: Array, tally: WordCounts, context: Context) -> Term:
        return self.estimate(tally, context)  # one more text changes the classes' shares, and all rarities

    def summarise(self, tally: WordCounts, context: Context) -> list[Summary]:
        return [replace(each, weight=sum(self.weights)) for each in super().summarise(tally, context)]
