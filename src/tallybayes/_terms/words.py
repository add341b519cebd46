"""A term that is linear in a text's words, and as sparse as their counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.column import number_distinct
from tallybayes._columns.table import Table
from tallybayes._kernels.words import add_words
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._tallies.words import WordCounts
from tallybayes._terms.base import Term
from tallybayes._terms.parts import Parts, looked_up, rows_of, summary_parts
from tallybayes._types import Array, Name

ABSENT_WORDS = "(absent words)"


class KnownTokens(NamedTuple):
    """The known tokens of some texts, in order, each with the word that an explanation lists it under."""

    rows: Array
    ids: Array
    shares: Any  # of the token's score, that each occurrence adds
    words: Array
    vocabulary: Vocabulary  # which spells `words`


@dataclass
class Words(Term):
    """A word scores `per_word[word] + per_class[0]`, plus `per_entry` in the classes that have counted it.

    Where absence is evidence, a text that has any token also scores `per_class[1]`, as if it lacked
    every word, and `absent` gives the share of that which belongs to some words.
    """

    column: Name
    read: Callable[[Table], tuple[Array, Array]]  # each document's bounds, and word numbers or -1
    tally: WordCounts
    per_entry: Array
    per_word: Array
    per_class: Array
    absent: Callable[[Array], Array] | None = None
    trace: Callable[[Table], KnownTokens] | None = None  # where tokens are pieces of the words to list

    def add_scores(self, table: Table, scores: Array) -> None:
        self.add_read(*self.read(table), scores)

    def add_read(self, bounds: Array, ids: Array, scores: Array) -> None:
        runs, entry_class = self.tally.runs, self.tally.entry_class
        add_words(bounds, ids, runs, entry_class, self.per_entry, self.per_word, self.per_class, scores)

    def scores_of(self, words: Array) -> Array:
        """What one occurrence of each word adds to each class."""
        owners, entries = self.tally.entries(words)
        scores = self.per_word[words, None] + self.per_class[0]
        scores[owners, self.tally.entry_class[entries]] += self.per_entry[entries]
        return scores

    def known_tokens(self, table: Table) -> KnownTokens:
        if self.trace is not None:
            return self.trace(table)
        bounds, ids = self.read(table)
        known = np.flatnonzero(ids >= 0)
        return KnownTokens(rows_of(bounds)[known], ids[known], 1.0, ids[known], self.tally.vocabulary)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        rows, ids, shares, words, vocabulary = self.known_tokens(table)
        codes, firsts = number_distinct(ids.astype(np.int64))
        scores, rest = shares * looked_up(self.scores_of(ids[firsts]), codes, classes, rows), []
        if self.absent is not None:
            absent = looked_up(self.absent(ids[firsts]), codes, classes, rows)
            scores += absent
            lacking = looked_up(self.per_class, np.ones(table.rows, np.int64), classes)
            lacking -= [np.bincount(rows, each, table.rows) for each in absent]
            filled = np.diff(self.read(table)[0])
            rest = [summary_parts(self.column, ABSENT_WORDS, np.where(filled, lacking, np.nan))]
        # A part is a word of a row, however often the row repeats it.
        parts, firsts = number_distinct(rows << 32 | words)
        scores = np.array([np.bincount(parts, each, len(firsts)) for each in scores], float)
        rows, words = rows[firsts], words[firsts].astype(np.int64)

        def spelt(some: Array) -> Array:
            shown, distinct = number_distinct(words[some])
            return np.array([*map(vocabulary.word, words[some[distinct]].tolist())], object)[shown]

        bounds = rows.searchsorted(np.arange(table.rows + 1))
        return [Parts([self.column], bounds, scores, spelt, np.zeros(len(rows), np.int32)), *rest]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        bounds, ids = self.read(table)
        bounds = bounds[:: max((len(bounds) - 1) // max(table.rows, 1), 1)]  # a text may have sections
        known = np.diff(np.append(0, np.cumsum(ids >= 0))[bounds])
        filled = np.diff(bounds) > 0
        strange = np.flatnonzero(filled & (known == 0))
        if 2 * len(strange) <= filled.sum():
            return {}
        return {self.column: list(table[strange[:3]].texts(self.column))}
