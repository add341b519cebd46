"""Weights for the tokens of a text column, and what they make of rows that are held out."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tallybayes._columns.tokens import Tokens, without_repeats
from tallybayes._families.tuned_text import VIEWS, class_smoothing, estimate_words, fingerprints_of
from tallybayes._kernels.tuned_text import add_scaled_words, widen_margins
from tallybayes._kernels.words import list_entries
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._tuning.sample import Sample
from tallybayes._types import Array

_WEIGHED_WORDS, _WEIGHED_CELLS = 500_000, 2**23  # at most, and times the classes
_PASSES = 4
_SOFTNESS = 1.0  # 1 / 2C, in the terms of a support vector machine
_TRACE = 1e-9  # a count that is only the rounding left by subtraction


class TokenIds(NamedTuple):
    """The distinct tokens of each text, as numbers."""

    bounds: Array
    ids: Array

    def take(self, rows: Array) -> "TokenIds":
        runs = np.stack([self.bounds[rows], self.bounds[rows + 1] - self.bounds[rows]], axis=1)
        bounds = np.append(0, runs[:, 1].cumsum())
        list_entries(runs, tokens := np.empty(bounds[-1], np.int64))
        return TokenIds(bounds, self.ids.take(tokens))


class WordWeights(NamedTuple):
    words: Array
    own: Array
    usual: float  # of all other words


class HeldOut(NamedTuple):
    scores: Array  # by view, class and row
    unknown: int  # of the rows' tokens
    tokens: int


class TokenCounts:
    """One kind of token in a column of the sample. `text_of_row` numbers the texts that `chunks` hold."""

    def __init__(self, chunks: Iterable[Tokens], text_of_row: Array, sample: Sample) -> None:
        self._text_of_row, self._sample, self._tally = text_of_row, sample, WordCounts(sample.classes)
        lengths, ids = [], []
        for letters, spans, bounds in chunks:
            ids.append(without_repeats(bounds, self._tally.vocabulary.learn(letters, spans)))
            lengths.append(np.diff(bounds))
        self._texts = TokenIds(np.append(0, np.concatenate(lengths).cumsum()), np.concatenate(ids))
        self._y = np.empty(len(self._texts.bounds) - 1, np.int64)
        self._y[text_of_row] = sample.y
        self._weights = self._pooled(sample.weights)
        self._tally.count(*self._texts, self._y, self._weights)

    def _pooled(self, row_weights: Array) -> Array:
        return np.bincount(self._text_of_row, row_weights, len(self._y))

    def _counted_with(self, weights: Array) -> WordCounts:
        """The tally, had the texts these lower weights. It shares the whole tally's words and entries."""
        tally, lighter = copy.copy(self._tally), np.flatnonzero(weights != self._weights)
        tally.counts, tally.documents, tally.tokens = map(
            np.copy, (tally.counts, tally.documents, tally.tokens)
        )
        tally.count(*self._texts.take(lighter), self._y[lighter], (weights - self._weights)[lighter])
        for counts in tally.counts, tally.documents, tally.tokens:
            counts[counts < _TRACE] = 0
        return tally

    def weigh_words(self, random: np.random.Generator) -> tuple[Array, Array, float]:
        """From all the rows: the fingerprints of the weighed words, their weights, and the usual weight."""
        words, own, usual = self._weigh(self._tally, self._tally.totals(), self._weights, random)
        return fingerprints_of(self._tally.vocabulary, words), own, usual

    def _weigh(
        self, tally: WordCounts, totals: Array, weights: Array, random: np.random.Generator
    ) -> WordWeights:
        """Weights for the words of more than one text, by which their ratios best set the classes apart."""
        classes, (bounds, ids) = self._sample.classes, self._texts
        words = np.flatnonzero(totals > 1.5).astype(np.int32)
        if len(words) > (most := min(_WEIGHED_WORDS, _WEIGHED_CELLS // classes)):
            words = np.sort(words[np.argsort(-totals[words], kind="stable")[:most]])
        # All the other words share one more row, of zeros.
        places = np.full(len(totals), len(words), np.int32)
        places[words] = np.arange(len(words))
        owners, entries = tally.entries(words)
        counts, entry_class = tally.counts[entries], tally.entry_class[entries]
        ratios, smoothing = (
            np.zeros((len(words) + 1, 2, classes), np.float32),
            class_smoothing(tally)[entry_class],
        )
        ratios[owners, 0, entry_class] = np.log1p(counts / smoothing)
        # A text's own count makes each of its rare words point to its class, which among many classes is
        # telling enough to hide what the text needs. So most of that count is left out.
        ratios[owners, 1, entry_class] = np.log1p(np.maximum(counts - (1 - 1 / classes), 0) / smoothing)

        order = np.concatenate([random.permutation(np.flatnonzero(weights)) for _ in range(_PASSES)])
        scales, softness = np.maximum(np.diff(bounds), 1) ** -0.5, _SOFTNESS / np.maximum(weights, 1e-100)
        scratch = np.zeros((len(weights), classes)), np.zeros(classes), np.zeros(classes, np.float32)
        found, flat = np.zeros(len(ratios), np.float32), ratios.reshape(len(ratios), -1)
        widen_margins(bounds, places.take(ids), self._y, order, scales, softness, flat, *scratch, found)
        return WordWeights(words, found[:-1], float(np.abs(found[:-1]).mean()) if found.any() else 1.0)

    def held_out(self, fold: slice, overlook_unknown: bool, random: np.random.Generator) -> HeldOut:
        """The fold's scores, from the counts and weights of the other rows."""
        weights = self._pooled(self._sample.weights_without(fold))
        tally = self._counted_with(weights)
        totals, word_weights = tally.totals(), np.full(tally.vocabulary.size, np.nan)
        weighed, own, usual = self._weigh(tally, totals, weights, random)
        word_weights[weighed] = own

        scored, text_of_row = np.unique(self._text_of_row[fold], return_inverse=True)
        bounds, ids = self._texts.take(scored)
        words = np.flatnonzero(np.bincount(ids, minlength=len(totals)) * totals).astype(np.int32)
        ids[totals.take(ids) == 0] = -1
        scores = np.zeros((VIEWS, len(scored), self._sample.classes))
        per_entry, scales = np.empty(len(tally.counts)), np.empty(len(scored))
        tolerated = -1.0 if overlook_unknown else 1.0
        for view, out in zip(np.eye(VIEWS), scores, strict=True):
            estimate_words(tally, words, word_weights[words], np.tile([*view, usual], (2, 1)), 1.0, per_entry)
            add_scaled_words(bounds, ids, 1, tolerated, tally.runs, tally.entry_class, per_entry, scales, out)
        return HeldOut(scores[:, text_of_row].transpose(0, 2, 1), int((ids < 0).sum()), len(ids))
