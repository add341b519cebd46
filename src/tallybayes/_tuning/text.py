"""Candidate terms for a text column, and the weights of its words."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.tuned.text import Evidence, TunedText, fingerprints, length_scales, packed_weights
from tallybayes._kernels.scoring import add_words
from tallybayes._kernels.tuning import widen_margins
from tallybayes._model.block import Block
from tallybayes._model.scorer import chunk_rows
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._tallies.words import WordCounts
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._types import Array, Name

_WEIGHED_WORDS, _WEIGHED_CELLS = 500_000, 2**23  # at most, and times the classes
_PASSES = 6
_SOFTNESS = 1.0  # 1 / 2C, in the terms of a support vector machine
_UNTUNED = np.array([0, 0.2, 0.2])  # the count ratios alone, at about the strength of a column
_CAUTION = 0.01  # a handful of weights, of which the first is several times larger than a column's


class Texts(NamedTuple):
    vocabulary: Vocabulary
    bounds: Array
    ids: Array

    def evidence(self, sample: Sample, weights: Array) -> Evidence:
        tally = WordCounts(sample.classes)
        tally.vocabulary = self.vocabulary
        tally.count(self.bounds, self.ids, sample.y, weights)
        return Evidence(tally, 1.0)


def _read(family: TunedText, column: Name, table: Table) -> Texts:
    """A chunk at a time, since tokens take many times the room of their text until they are numbered."""
    vocabulary, step = Vocabulary(), chunk_rows(table, 0)
    chunks = [family.read(vocabulary.learn, column, table[i : i + step]) for i in range(0, table.rows, step)]
    lengths = np.concatenate([np.diff(bounds) for bounds, _ in chunks])
    return Texts(vocabulary, np.append(0, lengths.cumsum()), np.concatenate([ids for _, ids in chunks]))


class WordWeights(NamedTuple):
    words: Array
    own: Array
    usual: float

    def of_all(self, size: int) -> Array:
        weights = np.full(size, self.usual)
        weights[self.words] = self.own
        return weights


def weigh_words(texts: Texts, evidence: Evidence, sample: Sample, weights: Array) -> WordWeights:
    """Weights for the words of more than one text, by which their ratios best set the classes apart."""
    totals, classes = evidence.totals, sample.classes
    words = np.flatnonzero(totals > 1.5)
    words = words[np.argsort(-totals[words], kind="stable")[: min(_WEIGHED_WORDS, _WEIGHED_CELLS // classes)]]
    places = np.full(len(totals), -1, np.int32)
    places[words] = np.arange(len(words))
    ratios = np.zeros((len(words) + 1, classes))  # the last row takes all the other words
    ratios[places[evidence.words], evidence.classes] = evidence.ratios

    ids = places[texts.ids]
    weighed = np.flatnonzero(ids >= 0)
    rows = np.flatnonzero(weights)
    order = np.concatenate([sample.random.permutation(rows) for _ in range(_PASSES)])
    scales = np.maximum(np.diff(texts.bounds), 1) ** -0.5
    softness = _SOFTNESS / np.maximum(weights, 1e-100)
    own, scratch = np.zeros(len(words)), (np.zeros((len(weights), classes)), *np.zeros((2, classes)))
    bounds = weighed.searchsorted(texts.bounds)
    widen_margins(bounds, ids[weighed], sample.y, order, scales, softness, ratios, *scratch, own)
    return WordWeights(words, own, float(np.abs(own).mean()) if own.any() else 1.0)


def _held_out(texts: Texts, sample: Sample, fold: slice) -> Array:
    """Each view's scores for the fold, by class and row, from the counts and weights of the other rows."""
    weights = sample.weights_without(fold)
    evidence = texts.evidence(sample, weights)
    tally, word_weights = evidence.tally, weigh_words(texts, evidence, sample, weights)
    bounds = texts.bounds[fold.start : fold.stop + 1]
    bounds, ids = bounds - bounds[0], texts.ids[bounds[0] : bounds[-1]]
    views = evidence.views(word_weights.of_all(texts.vocabulary.size))
    scores = np.zeros((len(views), len(bounds) - 1, sample.classes))
    blanks = np.zeros(len(tally.runs)), np.zeros((2, sample.classes))
    for view, out in zip(views, scores, strict=True):
        add_words(bounds, ids, tally.runs, tally.entry_class, evidence.per_entry(view), *blanks, out)
    return scores.transpose(0, 2, 1) * length_scales(bounds, evidence.totals[ids] > 0)


def for_text(block: Block, sample: Sample) -> Candidates:
    plain: Any = block.family
    family = TunedText(tokenizer=plain.tokenizer)
    texts = _read(family, block.columns[0], sample.table)
    scores = np.concatenate([_held_out(texts, sample, fold) for fold in sample.folds(len(sample.y))], axis=2)

    def blocks(found: Array) -> list[Block]:
        words, own, usual = weigh_words(texts, texts.evidence(sample, sample.weights), sample, sample.weights)
        packed = packed_weights(fingerprints(texts.vocabulary)[words], own)
        tuned = replace(
            family, weights=found.tolist(), word_weights=packed, usual_weight=usual, unit=sample.unit
        )
        return [Block(tuned, block.columns)]

    return Candidates(list(scores), _UNTUNED, blocks, _CAUTION)
