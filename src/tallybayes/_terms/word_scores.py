"""Score the words of texts and the keys of bags, with terms that are as sparse as the words' counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.bags import Bags, read_bags
from tallybayes._columns.column import Column, number_distinct
from tallybayes._columns.labels import gather
from tallybayes._columns.table import FrameTable, Table
from tallybayes._kernels.words import add_words
from tallybayes._tallies.base import grown
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.base import Parts, Term, for_each_row, looked_up, rows_of, summary_parts
from tallybayes._terms.spelling import are_words, words_seldom_recur
from tallybayes._types import Array, Name

ABSENT_WORDS = "(absent words)"
_FEW_CLASSES = 64  # Up to this many, a table of every word and class is quicker than a search for each token.
_FAMILIAR = 0.4  # A text's spelling is familiar if more than this share of its tokens are known.


class KnownTokens(NamedTuple):
    """These are the known tokens of some texts, in order, each with the word that explanations list it as."""

    rows: Array
    ids: Array
    shares: Any  # Each occurrence adds this share of its token's score.
    words: Array
    vocabulary: Vocabulary  # This spells `words`.

    def looked_up(self, scores_of: Callable[[Array], Array], classes: Array | None) -> Array:
        """Return scores by class and token, from a function that gives some words' scores in every class."""
        codes, firsts = number_distinct(self.ids.astype(np.int64))
        return looked_up(scores_of(self.ids[firsts]), codes, classes, self.rows)

    def word_parts(self, column: Name, scores: Array, rows: int) -> Parts:
        """Add up the tokens' scores, which are by class and token, into one part for each word of a row."""
        parts, firsts = number_distinct(self.rows << 32 | self.words)
        scores = np.array([np.bincount(parts, each, len(firsts)) for each in scores], float)
        words = self.words[firsts].astype(np.int64)

        def spelt(some: Array) -> Array:
            shown, distinct = number_distinct(words[some])
            return np.array([*map(self.vocabulary.word, words[some[distinct]].tolist())], object)[shown]

        bounds = self.rows[firsts].searchsorted(np.arange(rows + 1))
        return Parts([column], bounds, scores, spelt, np.zeros(len(words), np.int32))

    def row_sums(self, scores: Array, rows: int) -> Array:
        """Add up the tokens' scores, which are by class and token, into a sum for each class and row."""
        return np.array([np.bincount(self.rows, each, rows) for each in scores], float)


def known_tokens(bounds: Array, ids: Array, vocabulary: Vocabulary) -> KnownTokens:
    """Return the known tokens of texts in which each token is listed as a word of its own."""
    known = np.flatnonzero(ids >= 0)
    return KnownTokens(rows_of(bounds)[known], ids[known], 1.0, ids[known], vocabulary)


def known_counts(bounds: Array, ids: Array) -> Array:
    """Return the number of known tokens in each text."""
    return np.diff(np.append(0, np.cumsum(ids >= 0))[bounds])


def unseen_words(table: Table, column: Name, bounds: Array, ids: Array) -> dict[Name, list[Any]]:
    """Return the column with a few examples if most of its texts have no known word, and else nothing."""
    bounds = bounds[:: max((len(bounds) - 1) // max(table.rows, 1), 1)]  # A text may have sections.
    filled = np.diff(bounds) > 0
    strange = np.flatnonzero(filled & (known_counts(bounds, ids) == 0))
    return {column: list(table[strange[:3]].texts(column))} if 2 * len(strange) > filled.sum() else {}


@dataclass
class Words(Term):
    """A word scores `per_word[word] + per_class[0]`, plus `per_entry` in the classes that have counted it.

    Where absence is evidence, a text that has any token also scores `per_class[1]`, as if it lacked
    every word, and `absent` gives the share of that which belongs to some words.
    """

    column: Name
    # This gives the texts' bounds, and each token's word number or -1.
    read: Callable[[Table], tuple[Array, Array]]
    trace: Callable[[Table], KnownTokens]  # This gives the same tokens, as an explanation needs them.
    tally: WordCounts
    absent: Callable[[Array], Array] | None = None

    def __post_init__(self) -> None:
        self.per_entry: Array = np.zeros(len(self.tally.counts))
        self.per_word: Array = np.zeros(len(self.tally.runs))
        self.per_class = np.zeros((2, self.tally.classes))
        self._goes_by_spelling: bool | None = None

    def make_room(self) -> None:
        """Lengthen the scores as the tally has changed."""
        self._goes_by_spelling = None
        self.per_entry = grown(self.per_entry, len(self.tally.counts))
        self.per_word = grown(self.per_word, len(self.tally.runs))

    def add_scores(self, table: Table, scores: Array) -> None:
        self.add_read(*self.read(table), scores)

    def add_known(self, table: Table, scores: Array) -> Array | bool:
        bounds, ids = self.read(table)
        self.add_read(bounds, ids, scores)
        return self._known_texts(table, bounds, ids)

    def knows_all(self, table: Table) -> Array:
        return self._known_texts(table, *self.read(table))

    def _known_texts(self, table: Table, bounds: Array, ids: Array) -> Array:
        """Return a mask of the texts that have a known word, since nearly any has known letters and marks.

        Where words seldom recur, the model goes by spelling, and also knows a text by enough of its pieces.
        """
        if not len(ids):
            return np.zeros(table.rows, bool)
        vocabulary, sections = self.tally.vocabulary, (len(bounds) - 1) // table.rows
        starts, lengths = bounds[:-1:sections], np.diff(bounds[::sections])
        firsts = ids.take(starts, mode="clip")  # The first token settles most texts.
        known = (lengths > 0) & (firsts >= 0)
        known[known] = are_words(vocabulary, firsts[known], sections > 1)
        if known.all():
            return known
        rows = np.flatnonzero(~known)
        own_bounds, places = gather(bounds[::sections], rows)
        owners, tokens = rows_of(own_bounds), ids[places]
        owners, tokens = owners[tokens >= 0], tokens[tokens >= 0]
        known[rows[owners[are_words(vocabulary, tokens, sections > 1)]]] = True
        spelt = rows[np.bincount(owners, minlength=len(rows)) > _FAMILIAR * lengths[rows]]
        if not known[spelt].all():
            if self._goes_by_spelling is None:
                self._goes_by_spelling = words_seldom_recur(self.tally, sections > 1)
            known[spelt] |= self._goes_by_spelling
        return known

    def add_read(self, bounds: Array, ids: Array, scores: Array) -> None:
        runs, entry_class = self.tally.runs, self.tally.entry_class
        add_words(bounds, ids, runs, entry_class, self.per_entry, self.per_word, self.per_class, scores)

    def scores_of(self, words: Array) -> Array:
        """Return what one occurrence of each word adds, by word and class."""
        owners, entries = self.tally.entries(words)
        scores = self.per_word[words, None] + self.per_class[0]
        scores[owners, self.tally.entry_class[entries]] += self.per_entry[entries]
        return scores

    def known_tokens(self, table: Table) -> KnownTokens:
        """Return the tokens that an explanation lists, each with its share of its score."""
        return self.trace(table)

    def _token_scores(self, tokens: KnownTokens, classes: Array | None) -> Array:
        """Return what one occurrence of each token adds, by class and token."""
        if classes is None or self.tally.classes <= _FEW_CLASSES:
            return tokens.looked_up(self.scores_of, classes)
        entries, _ = self.tally.find_each(tokens.ids, classes := classes[:, tokens.rows])
        shared = self.per_word[tokens.ids] + self.per_class[0, classes]
        return shared + np.where(entries >= 0, self.per_entry[entries], 0.0)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        tokens = self.known_tokens(table)
        scores = tokens.shares * self._token_scores(tokens, classes)
        if self.absent is None:
            return [tokens.word_parts(self.column, scores, table.rows)]
        absent = tokens.looked_up(self.absent, classes)
        lacking = for_each_row(self.per_class[1:], classes)[..., 0] - tokens.row_sums(absent, table.rows)
        bounds, _ = self.read(table)
        rest = summary_parts(self.column, ABSENT_WORDS, np.where(np.diff(bounds), lacking, np.nan))
        return [tokens.word_parts(self.column, scores + absent, table.rows), rest]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return unseen_words(table, self.column, *self.read(table))


_CHUNK_SCORES = 2**20


class Keys(Column):
    """Each string of this column is one whole key."""


def by_key(column: Name, bags: Bags) -> Table:
    """Return a table that has a row for each key of each bag."""
    return FrameTable({column: Keys(bags.keys)}, len(bags.keys))


class KeyAmounts(Words):
    """Each key of a bag scores as a text of one word does, multiplied by the key's amount."""

    add_known, knows_all = Term.add_known, Term.knows_all  # A key is known whole or not at all.

    def add_scores(self, table: Table, scores: Array) -> None:
        bags = read_bags(self.column, table.column(self.column))
        keys, rows, step = by_key(self.column, bags), bags.rows(), _CHUNK_SCORES // scores.shape[1]
        for start in range(0, keys.rows, step):
            some = slice(start, start + step)
            each = np.zeros((len(rows[some]), scores.shape[1]))
            super().add_scores(keys[some], each)
            np.add.at(scores, rows[some], each * bags.amounts[some, None])

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        bags = read_bags(self.column, table.column(self.column))
        of_keys = None if classes is None else classes[:, bags.rows()]
        (parts,) = super().split(by_key(self.column, bags), of_keys)
        amounts = bags.amounts.repeat(np.diff(parts.bounds))
        return [parts._replace(bounds=parts.bounds[bags.bounds], scores=parts.scores * amounts)]
