"""Candidate terms for a column of strings: its words and their pairs, and the pieces of its words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes._columns.column import number_distinct
from tallybayes._columns.tokens import Tokens, with_pieces
from tallybayes._families.tuned_text import PIECE_LENGTHS, VIEWS, TunedText
from tallybayes._model.block import Block
from tallybayes._model.scorer import chunk_rows
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.word_weights import TokenCounts
from tallybayes._types import Array

_UNTUNED = np.array([0, 0.4, 0.3, 0, 0.4, 0])  # of words and then pieces: the count ratios, by rarity alone
_PENALTY = 0.01  # a handful of weights, of which the first is several times larger than a column's
# Pieces are several times as many as words, and longer texts have words enough to do without them.
_LONGEST_FOR_PIECES, _LETTERS_FOR_PIECES = 200, 10_000_000  # in bytes: of the mean text, and of all
_LEAST_GAIN = 0.01  # of the held-out loss, for which pieces are worth their time
_AMPLE_ROWS = 1500  # fewer cannot show so small a gain, and their pieces cost little
_TOLERANCE = 1.25  # how many times the usual share of unknown words a text may have before it is doubted


def _tuned_family(block: Block) -> TunedText:
    plain: Any = block.family
    return TunedText(tokenizer=plain.tokenizer, stop_words=plain.stop_words)


def _token_counts(block: Block, sample: Sample) -> list[TokenCounts]:
    """Of the words and, in short texts, of the pieces. Rows of one string and class are one text."""
    family, (column,) = _tuned_family(block), block.columns
    strings, _ = sample.table.column(column).distinct()
    text_of_row, firsts = number_distinct(strings * sample.classes + sample.y)
    table, letters = sample.table[firsts], []
    step = chunk_rows(table, 0)

    def words() -> Iterator[Tokens]:
        """A chunk at a time, since tokens take many times the room of their text until they are numbered."""
        for start in range(0, table.rows, step):
            tokens = family.words(table[start : start + step], column)
            letters.append(tokens.spans[-1:, 1].sum())
            yield tokens

    counts = [TokenCounts(words(), text_of_row, sample)]
    if sum(letters) <= min(_LETTERS_FOR_PIECES, _LONGEST_FOR_PIECES * table.rows):
        pieces = (with_pieces(each, *PIECE_LENGTHS, keep_tokens=False)[0] for each in words())
        counts.append(TokenCounts(pieces, text_of_row, sample))
    return counts


def for_text(block: Block, sample: Sample, names: bool = False) -> Candidates:
    """Words and their pairs, with pieces beside them where held-out rows gain by those.

    Unknown words make a text doubtful. But if the strings are `names`, they are only noise around one.
    """
    kinds, folds = _token_counts(block, sample), list(sample.folds(len(sample.y)))
    trials = [(kind, fold, names, *sample.random.spawn(1)) for kind in kinds for fold in folds]
    held_out = sample.map(lambda trial: TokenCounts.held_out(*trial), trials)
    by_kind = [held_out[start : start + len(folds)] for start in range(0, len(trials), len(folds))]
    evidence = [view for own in by_kind for view in np.concatenate([each.scores for each in own], axis=2)]
    unknown = sum(each.unknown for each in by_kind[0]) / max(sum(each.tokens for each in by_kind[0]), 1)

    def blocks(found: Array) -> list[Block]:
        used = [(kind, *sample.random.spawn(1)) for kind in kinds[: 2 if found[VIEWS:].any() else 1]]
        prints, own, usual = zip(*sample.map(lambda each: TokenCounts.weigh_words(*each), used), strict=True)
        order = np.concatenate(prints).argsort()
        family = replace(
            _tuned_family(block),
            weights=found[: VIEWS * len(used)].tolist(),
            fingerprints=np.concatenate(prints)[order],
            word_weights=np.concatenate(own)[order],
            usual_weights=list(usual),
            tolerated=None if names else min(_TOLERANCE * float(unknown), 1.0),
            unit=sample.unit,
        )
        return [Block(family, block.columns)]

    words = Candidates(evidence[:VIEWS], _UNTUNED[:VIEWS], blocks, _PENALTY)
    both = Candidates(evidence, _UNTUNED[: len(evidence)], blocks, _PENALTY)
    if len(kinds) == 1 or len(sample.y) < _AMPLE_ROWS:
        return both
    with_them, without = sample.map(lambda each: sample.fit([each]).loss, [both, words])
    return both if with_them < (1 - _LEAST_GAIN) * without else words


def untuned_text(block: Block) -> list[Block]:
    """For rows too few to tune on: words and pieces, at fixed weights."""
    return [
        Block(replace(_tuned_family(block), weights=_UNTUNED.tolist(), usual_weights=[1, 1]), block.columns)
    ]
