"""A term that is linear in a text's words, and as sparse as their counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._kernels.scoring import add_words
from tallybayes._tallies.words import WordCounts
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Name

ABSENT_WORDS = "(absent words)"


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

    def parts(self, row: Table) -> list[Part]:
        _, ids = self.read(row)
        words, firsts, repeats = np.unique(ids[ids >= 0], return_index=True, return_counts=True)
        scores = repeats[:, None] * self.scores_of(words)
        rest = []
        if self.absent is not None and len(ids):
            absent = self.absent(words)
            scores += absent
            rest = [Part(self.column, ABSENT_WORDS, self.per_class[1] - absent.sum(axis=0))]
        word = self.tally.vocabulary.word
        return [Part(self.column, word(words[i]), scores[i]) for i in firsts.argsort()] + rest

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        bounds, ids = self.read(table)
        known = np.diff(np.append(0, np.cumsum(ids >= 0))[bounds])
        filled = np.diff(bounds) > 0
        strange = np.flatnonzero(filled & (known == 0))
        return (
            {self.column: list(table[strange[:3]].texts(self.column))}
            if 2 * len(strange) > filled.sum()
            else {}
        )
