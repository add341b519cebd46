"""Weigh the tokens of a text column, and offer candidate terms from what they make of held-out rows."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.column import number_distinct
from tallybayes._columns.labels import gather
from tallybayes._columns.tokens import Tokens, with_pieces, without_repeats
from tallybayes._families.tuned_text import (
    TOKEN_VIEWS,
    TunedText,
    class_smoothing,
    fingerprints_of,
    score_entries,
)
from tallybayes._families.vector import Vector
from tallybayes._kernels.words import add_scaled_words, widen_margins
from tallybayes._model.block import Block
from tallybayes._model.scorer import chunk_rows
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.spelling import holds_sequences, longest_piece
from tallybayes._tuning.vectors import FIXED_SHARE, untuned_vector
from tallybayes._tuning.weights import as_evidence
from tallybayes._types import Array, Name

TUNABLE_TEXTS = ("text", "text-binary", "text-complement", "characters")  # These families have a tuned form.

_WEIGHED_WORDS, _WEIGHED_CELLS = 500_000, 2**23  # These bound the words, and the words times the classes.
_MARGINS = 2**24  # This bounds the texts times the classes on which words are weighed.
_PASSES = 4
_SOFTNESS = 1.0  # This is 1 / 2C, in the terms of a support vector machine.
_TRACE = 1e-9  # A smaller count is only the rounding left by subtraction.

# These fixed weights, of words and then of pieces, weigh the count ratios by rarity alone.
_UNTUNED = np.array([0, 0.4, 0.3, 0, 0.4, 0])
_PENALTY = 0.01  # A text has a handful of weights, of which the first is several times a column's.
# Pieces are several times as many as words, and longer texts have words enough to do without them.
_LONGEST_FOR_PIECES = 200  # The mean text may have so many bytes.
_LETTERS_FOR_PIECES = 10_000_000  # All the texts together may have so many.
_GAIN_OF_PIECES = 0.01  # Pieces are worth their time if they take this share off the held-out loss.
_AMPLE_ROWS = 1500  # Fewer cannot show so small a gain, and their pieces cost little.
# Pairs of words outgrow memory long before words do. So many texts, or letters, show the pairs that matter.
_TEXTS_FOR_PAIRS, _LETTERS_FOR_PAIRS = 50_000, 35_000_000
_TOLERANCE = 1.25  # A text is doubted if it has over this many times the usual share of unknown words.


class HeldOut(NamedTuple):
    """This is what the other rows make of a fold's texts."""

    evidence: Array  # It is indexed by view, class and row.
    unknown: int  # This many of the rows' `tokens` are in no other row.
    tokens: int


def _commonest(totals: Array, most: int) -> Array:
    """Return the words of more than one text in order, or the commonest if there are more than `most`."""
    words = np.flatnonzero(totals > 1.5).astype(np.int32)
    return np.sort(words[np.argsort(-totals[words], kind="stable")[:most]]) if len(words) > most else words


class TokenCounts:
    """One kind of token is counted in a column. `text_of_row` numbers the texts in `chunks`."""

    def __init__(self, chunks: Iterable[Tokens], text_of_row: Array, sample: Sample) -> None:
        self._text_of_row, self._sample, self._tally = text_of_row, sample, WordCounts(1, sample.classes)
        lengths, ids = [], []
        for letters, spans, bounds in chunks:
            ids.append(without_repeats(bounds, self._tally.vocabulary.learn(letters, spans)))
            lengths.append(np.diff(bounds))
        # These are the distinct tokens of each text, as numbers.
        self._bounds, self._ids = np.append(0, np.concatenate(lengths).cumsum()), np.concatenate(ids)
        self._y = np.empty(len(self._bounds) - 1, np.int64)
        self._y[text_of_row] = sample.y
        self._weights = self._pooled(sample.weights)
        self._tally.count(self._bounds, self._ids, self._y, self._weights)

    def _tokens_of(self, texts: Array) -> tuple[Array, Array]:
        bounds, tokens = gather(self._bounds, texts)
        return bounds, self._ids.take(tokens)

    def _pooled(self, row_weights: Array) -> Array:
        return np.bincount(self._text_of_row, row_weights, len(self._y))

    def _counted_with(self, weights: Array) -> WordCounts:
        """Return the tally, had the texts these lower weights. It shares this one's words and entries."""
        tally, lighter = copy.copy(self._tally), np.flatnonzero(weights != self._weights)
        tally.counts, tally.documents = tally.counts.copy(), tally.documents.copy()
        tally.tokens = tally.tokens.copy()
        tally.count(*self._tokens_of(lighter), self._y[lighter], (weights - self._weights)[lighter])
        for counts in tally.counts, tally.documents, tally.tokens:
            counts[counts < _TRACE] = 0
        return tally

    def weigh_words(self, random: np.random.Generator) -> tuple[Array, Array, float]:
        """Weigh words on all the rows, and return their fingerprints, their weights and the usual weight."""
        words, own, usual = self._weigh(self._tally, self._tally.totals(), self._weights, random)
        return fingerprints_of(self._tally.vocabulary, words), own, usual

    def _weigh(
        self, tally: WordCounts, totals: Array, weights: Array, random: np.random.Generator
    ) -> tuple[Array, Array, float]:
        """Fit weights for the words of more than one text, by which their ratios best part the classes.

        Return those words, their weights, and the usual weight, which all other words get.
        """
        classes, bounds, ids, y = self._sample.classes, self._bounds, self._ids, self._y
        if len(y) * classes > _MARGINS:
            texts = random.permutation(np.flatnonzero(weights))[: _MARGINS // classes]
            (bounds, ids), y, weights = self._tokens_of(texts), y[texts], weights[texts]
        words = _commonest(totals, min(_WEIGHED_WORDS, _WEIGHED_CELLS // classes))
        # All the other words share one more row, of zeros.
        places = np.full(len(totals), len(words), np.int32)
        places[words] = np.arange(len(words))
        owners, entries = tally.entries(words)
        counts, entry_class = tally.counts[entries], tally.entry_class[entries]
        ratios = np.zeros((len(words) + 1, 2, classes), np.float32)
        smoothing = class_smoothing(tally)[entry_class]
        ratios[owners, 0, entry_class] = np.log1p(counts / smoothing)
        # A text's own count makes each of its rare words point to its class, which among many classes is
        # telling enough to hide what the text needs. So most of that count is left out.
        ratios[owners, 1, entry_class] = np.log1p(np.maximum(counts - (1 - 1 / classes), 0) / smoothing)

        order = np.concatenate([random.permutation(np.flatnonzero(weights)) for _ in range(_PASSES)])
        scales, softness = np.maximum(np.diff(bounds), 1) ** -0.5, _SOFTNESS / np.maximum(weights, 1e-100)
        scratch = np.zeros((len(weights), classes)), np.zeros(classes), np.zeros(classes, np.float32)
        found, flat = np.zeros(len(ratios), np.float32), ratios.reshape(len(ratios), -1)
        widen_margins(bounds, places.take(ids), y, order, scales, softness, flat, *scratch, found)
        return words, found[:-1], float(np.abs(found[:-1]).mean()) if found.any() else 1.0

    def held_out(
        self, sample: Sample, fold: slice, overlook_unknown: bool, random: np.random.Generator
    ) -> HeldOut:
        """Return the fold's evidence, from the counts and weights of a sample's other rows."""
        weights = self._pooled(sample.weights_without(fold))
        tally = self._counted_with(weights)
        totals, word_weights = tally.totals(), np.full(tally.vocabulary.size, np.nan)
        weighed, own, usual = self._weigh(tally, totals, weights, random)
        word_weights[weighed] = own

        scored, text_of_row = np.unique(self._text_of_row[fold], return_inverse=True)
        bounds, ids = self._tokens_of(scored)
        words = np.flatnonzero(np.bincount(ids, minlength=len(totals)) * totals).astype(np.int32)
        ids[totals.take(ids) == 0] = -1
        scores = np.zeros((TOKEN_VIEWS, len(scored), self._sample.classes))
        per_entry, scales = np.empty(len(tally.counts)), np.empty(len(scored))
        stored = tally.runs, tally.entry_class, per_entry, np.zeros(tally.classes)
        tolerated = -1.0 if overlook_unknown else 1.0
        for view, out in zip(np.eye(TOKEN_VIEWS), scores, strict=True):
            score_entries(tally, words, word_weights[words], np.tile([*view, usual], (2, 1)), 1.0, per_entry)
            add_scaled_words(bounds, ids, 1, tolerated, *stored, scales, out)
        return HeldOut(as_evidence(scores[:, text_of_row].transpose(0, 2, 1)), int((ids < 0).sum()), len(ids))


def _tuned_family(block: Block) -> TunedText:
    plain: Any = block.family
    return TunedText(tokenizer=plain.tokenizer, stop_words=plain.stop_words, counter=plain.counter)


def _repeated_tokens(family: TunedText, column: Name, sample: Sample) -> Array:
    """Return the fingerprints of the tokens that a large sample repeats most, or none for a small sample."""
    table, tally, step = sample.table, WordCounts(1, 1), chunk_rows(sample.table, 0)
    codes, cells = table.column(column).distinct()
    lengths = np.array([len(cell) if isinstance(cell, str) else 0 for cell in cells]).take(codes)
    if np.count_nonzero(lengths) < _TEXTS_FOR_PAIRS and lengths.sum() < _LETTERS_FOR_PAIRS:
        return family.repeated
    for chunk in (table[start : start + step] for start in range(0, table.rows, step)):
        family.count(tally, chunk, (column,), np.zeros(chunk.rows, np.int64), np.ones(chunk.rows))
    return np.sort(fingerprints_of(tally.vocabulary, _commonest(tally.totals(), _WEIGHED_WORDS)))


def _token_counts(family: TunedText, column: Name, sample: Sample) -> list[TokenCounts]:
    """Count the words and, in short texts or sequences, the pieces. Equal rows of a class are one text."""
    strings, _ = sample.table.column(column).distinct()
    text_of_row, firsts = number_distinct(strings * sample.classes + sample.y)
    table, letters = sample.table[firsts], []
    step = chunk_rows(table, 0)

    def words() -> Iterator[Tokens]:
        """Yield tokens a chunk at a time, as they take many times their text's room until numbered."""
        for start in range(0, table.rows, step):
            tokens = family.words(table[start : start + step], column)
            letters.append(tokens.spans[-1:, 1].sum())
            yield tokens

    counts = [TokenCounts(words(), text_of_row, sample)]
    short = sum(letters) <= _LONGEST_FOR_PIECES * table.rows
    if sum(letters) <= _LETTERS_FOR_PIECES and (short or holds_sequences(table.column(column))):
        pieces = (with_pieces(each, 1, family.longest_piece, keep_tokens=False)[0] for each in words())
        counts.append(TokenCounts(pieces, text_of_row, sample))
    return counts


def _held_out(kinds: list[TokenCounts], names: bool, sample: Sample) -> tuple[Array, float]:
    """Return the evidence of each kind of token, and the share of the words that were unknown."""
    folds = list(sample.folds(len(sample.y)))
    trials = [(kind, sample, fold, names, *sample.random.spawn(1)) for kind in kinds for fold in folds]
    held_out = sample.map(lambda trial: TokenCounts.held_out(*trial), trials)
    by_kind = [held_out[start : start + len(folds)] for start in range(0, len(trials), len(folds))]
    evidence = np.block([[[each.evidence for each in own]] for own in by_kind])
    return evidence, sum(each.unknown for each in by_kind[0]) / max(
        sum(each.tokens for each in by_kind[0]), 1
    )


def for_text(block: Block, sample: Sample, names: bool = False) -> Candidates:
    """Offer words and their pairs, with pieces beside them where held-out rows gain by those.

    Unknown words make a text doubtful. But if the strings are `names`, they are only noise around one.
    """
    (column,) = block.columns
    unweighed = replace(_tuned_family(block), longest_piece=longest_piece(sample.table.column(column)))
    unweighed = replace(unweighed, repeated=_repeated_tokens(unweighed, column, sample))
    kinds = _token_counts(unweighed, column, sample)
    evidence, unknown = _held_out(kinds, names, sample)

    def blocks(found: Array) -> list[Block]:
        used = [(kind, *sample.random.spawn(1)) for kind in kinds[: 2 if found[0, TOKEN_VIEWS:].any() else 1]]
        prints, own, usual = zip(*sample.map(lambda each: TokenCounts.weigh_words(*each), used), strict=True)
        order = np.concatenate(prints).argsort()
        family = replace(
            unweighed,
            weights=found[0, : TOKEN_VIEWS * len(used)].tolist(),
            grown=found[1, : TOKEN_VIEWS * len(used)].tolist(),
            fingerprints=np.concatenate(prints)[order],
            word_weights=np.concatenate(own)[order],
            usual_weights=list(usual),
            tolerated=None if names else min(_TOLERANCE * float(unknown), 1.0),
            unit=sample.unit,
        )
        return [Block(family, block.columns)]

    def offered(used: list[TokenCounts]) -> Candidates:
        own = slice(TOKEN_VIEWS * len(used))
        return Candidates(
            evidence[own],
            _UNTUNED[own],
            blocks,
            lambda rest: _held_out(used, names, rest)[0],
            _PENALTY,
            of_words=True,
        )

    words, both = offered(kinds[:1]), offered(kinds)
    if len(kinds) == 1 or len(sample.y) < _AMPLE_ROWS:
        return both
    with_them, without = sample.map(lambda each: sample.fit([each]).loss, [both, words])
    return both if with_them < (1 - _GAIN_OF_PIECES) * without else words


def with_fixed_weights(block: Block, beside_vector: bool = False) -> Block:
    """Return a plain block as it is or, if it holds a text or a vector, at fixed weights."""
    if isinstance(block.family, Vector):
        return Block(untuned_vector(block.family), block.columns)
    if block.family.name not in TUNABLE_TEXTS:
        return block
    weights = _UNTUNED * (FIXED_SHARE if beside_vector else 1)
    return Block(replace(_tuned_family(block), weights=weights.tolist(), usual_weights=[1, 1]), block.columns)
