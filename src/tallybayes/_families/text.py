"""Model raw strings as bags of words, or of the pieces of words.

Each formula splits into a part for each stored count, which is zero where the count is, and parts for
each word and each class. So terms are as sparse as tallies, and a new message changes only its own words.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from tallybayes._columns.cells import as_text
from tallybayes._columns.column import CodedColumn, number_distinct
from tallybayes._columns.identifiers import without_counter
from tallybayes._columns.labels import gather
from tallybayes._columns.short_text import SHORT, read_short
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import (
    BUILT_IN,
    BUILT_INS,
    TOKENIZERS,
    Tokenizer,
    Tokens,
    built_in_rules,
    join_units,
    split_units,
    with_pieces,
    without_repeats,
)
from tallybayes._errors import quoted, renumbering
from tallybayes._families.base import Context, Family, Placed
from tallybayes._families.multinomial import LEAST_COMPLEMENT_ALPHA, Complementary, absences, occurrences
from tallybayes._families.sampling import Draw, Random, poisson_counts, writer
from tallybayes._families.stop_words import StopWords, checked_stop_words
from tallybayes._families.summary import FEWEST_HOLDERS, ColumnSummary, commonest, summarise_bag
from tallybayes._families.working import Factor, Working, shown
from tallybayes._kernels.words import estimate_smoothed
from tallybayes._limits import NGRAMS
from tallybayes._tallies.base import Journal
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.base import TINY, Log, Part, Term, rows_of, with_zeros
from tallybayes._terms.word_scores import KnownTokens, Words, known_tokens
from tallybayes._types import Array, Name, Names

Numbering = Callable[[Array, Array], Array]  # This is a vocabulary's `find` or `learn`.

LONGEST_PIECE = 5  # A run of characters is at most this long, unless an option or tuning decides otherwise.
_MANY_ROWS = 256  # Fewer texts are not searched for repeats.
_LISTED_ABSENT = 30  # More absent words than this are worked out together.


@dataclass(frozen=True)
class Text(Family[WordCounts]):
    """P(word | class) = (count + alpha) / (class's words + alpha * vocabulary size), once per occurrence."""

    name = "text"
    tally_type = WordCounts
    one_column_per_block = True
    reads_text = True
    reads_numbers = False
    punctuation: ClassVar[bool] = False  # If so, punctuation marks are tokens.
    sections: ClassVar[int] = 1  # `read` divides each text into so many.
    term_type: ClassVar[type[Words]] = Words
    factor = staticmethod(occurrences)
    longest_piece = LONGEST_PIECE
    counter = 0  # If set, each text's number at this place is not read. The last number has the place 1.

    ngrams: int = 1
    tokenizer: Tokenizer = BUILT_IN
    stop_words: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        known = callable(self.tokenizer) or self.tokenizer in TOKENIZERS
        lengths = all(type(n) is int and 1 <= n <= NGRAMS for n in (self.ngrams, self.longest_piece))
        if not (known and lengths and self.longest_piece > 1):
            raise ValueError("the tokenizer or the length of n-grams is unknown to this release")
        if type(self.counter) is not int or self.counter < 0:
            raise ValueError("the place of its counter is impossible")
        object.__setattr__(self, "stop_words", checked_stop_words(self.stop_words))

    @cached_property
    def _stop_words(self) -> StopWords:
        return StopWords(self.stop_words, self.tokenizer, self.punctuation)

    @cached_property
    def _keeps_all_words(self) -> bool:
        """Whether `words` gives just what the built-in tokenizer cuts."""
        return self.reads_text and self.tokenizer in BUILT_INS and not (self.counter or self.stop_words)

    @property
    def longest_phrase(self) -> int:
        """The most words that one token may have."""
        return self.ngrams

    def words(self, table: Table, column: Name) -> Tokens:
        """Return a column's words and their n-grams, by which a text is explained."""
        texts = table.texts(column)
        if self.counter:
            texts = [without_counter(as_text(text), self.counter) for text in texts]
        units, paired = split_units(texts, column, self.tokenizer, self.punctuation)
        if self.stop_words:
            units = self._stop_words.removed_from(units)
        return join_units(units, paired, self.longest_phrase)

    def tokens(self, table: Table, columns: Names) -> dict[Name, Tokens]:
        return {name: self.words(table, name) for name in columns if self.reads_text}

    def read(self, number: Numbering, columns: Names, table: Table) -> tuple[Array, Array]:
        """Return each text's bounds among its tokens, and the numbers that `number` gives those tokens."""
        if table.rows >= _MANY_ROWS and isinstance(column := table.column(columns[0]), CodedColumn):
            codes, firsts = number_distinct(column.distinct()[0])
            if 2 * len(firsts) <= table.rows:  # Texts that repeat are read once.
                with renumbering(firsts):
                    bounds, ids = self.read(number, columns, table[firsts])
                sections = codes[:, None] * self.sections + np.arange(self.sections)
                bounds, entries = gather(bounds, sections.ravel())
                return bounds, ids.take(entries)
        text = table.texts(columns[0])[0] if table.rows == 1 and self._keeps_all_words else None
        if type(text) is str and len(text) < SHORT and text.isascii():
            rules = built_in_rules(self.tokenizer, self.punctuation)
            bounds, ids = read_short(text, rules, self.longest_phrase, self.pieces, number)
        else:
            words = self.words(table, columns[0])
            letters, spans, bounds = with_pieces(words, *self.pieces)[0] if self.pieces else words
            ids = number(letters, spans)
        return bounds, without_repeats(bounds, ids) if self.binary else ids

    def trace(self, vocabulary: Vocabulary, columns: Names, table: Table) -> KnownTokens:
        """Return the tokens that a vocabulary knows, each with the word that it comes from."""
        if not self.pieces:
            return known_tokens(*self.read(vocabulary.find, columns, table), vocabulary)
        words, spelling = self.words(table, columns[0]), Vocabulary()
        (letters, spans, _), sources = with_pieces(words, *self.pieces, traced=True)
        ids = vocabulary.find(letters, spans)
        known = np.flatnonzero(ids >= 0)
        known = known[sources[known].argsort(kind="stable")]
        sources = sources[known]
        rows, ids, shares = rows_of(words.bounds)[sources], ids[known], np.ones(len(known))
        if self.binary:
            repeats, _ = number_distinct(rows << 32 | ids)
            shares /= np.bincount(repeats)[repeats]
        return KnownTokens(rows, ids, shares, spelling.learn(words.letters, words.spans)[sources], spelling)

    def count(self, tally: WordCounts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        bounds, ids = self.read(tally.vocabulary.learn, columns, table)
        tally.count(np.ascontiguousarray(bounds[:: self.sections]), ids, y, weights)

    def learn(
        self, tally: WordCounts, table: Table, columns: Names, rows: Placed, journal: Journal
    ) -> Array | None:
        """Count the words where they belong, since a scratch tally would have them all looked up twice."""
        tally.keep_totals(journal)
        bounds, ids = self.read(tally.vocabulary.learn, columns, table)
        tally.count(bounds[:: self.sections].copy(), ids, rows.y, rows.weights, journal)
        return ids

    def contradiction(self, tally: WordCounts, context: Context) -> str:
        if not self.binary or (word := tally.overcounted()) is None:
            return ""
        column = quoted(context.columns[0])
        return f"in column {column}, the word {quoted(word)} would be in more texts than remain"

    def sizes(self, tally: WordCounts) -> Array:
        """Return the totals that each class's counts are a share of."""
        return tally.tokens

    def estimate(self, tally: WordCounts, context: Context) -> Term:
        if not context.alpha and not self.sizes(tally).all():
            tally = self._pooled_where_empty(tally)
        return with_zeros(partial(self._build, tally, context), context.alpha > 0)

    def revise(self, term: Term, changed: Array, tally: WordCounts, context: Context) -> Term:
        if not isinstance(term, Words):
            return self.estimate(tally, context)
        term.make_room()
        self.fill(term, changed, context.alpha, np.log)
        return term

    def blank_term(self, tally: WordCounts, columns: Names) -> Words:
        """Return a term that reads texts as this family does, and whose scores are all zero."""
        read = partial(self.read, tally.vocabulary.find, columns)
        trace = partial(self.trace, tally.vocabulary, columns)
        return self.term_type(columns[0], read, trace, tally)

    def _build(self, tally: WordCounts, context: Context, log: Log) -> Words:
        term = self.blank_term(tally, context.columns)
        self.fill(term, tally.vocabulary.known_words(), context.alpha, log)
        return term

    def fill(self, term: Words, words: Array, alpha: float, log: Log) -> None:
        """Estimate what belongs to these words, and what belongs to the classes."""
        tally = term.tally
        if alpha:
            counted = tally.runs, tally.counts, tally.tokens, alpha, tally.vocabulary.known or 1
            estimate_smoothed(words, *counted, term.per_entry, term.per_class)
        else:
            _, entries = tally.entries(words)
            term.per_entry[entries] = log(tally.counts[entries]) - log(0.0)
            term.per_class[0] = log(0.0) - log(tally.tokens)

    def _pooled_where_empty(self, tally: WordCounts) -> WordCounts:
        pooled = tally.copy()
        totals, documents = pooled.totals(), pooled.documents.sum()
        for k in np.flatnonzero(self.sizes(tally) == 0):
            pooled.add_entries(np.arange(len(totals), dtype=np.int32), np.full(len(totals), k), totals)
            pooled.documents[k] = documents
        return pooled

    def distributions(self, tally: WordCounts) -> tuple[int, int]:
        """Return how many distributions each class has, and how many outcomes each of those has."""
        return 1, tally.vocabulary.known

    def sampler(self, tally: WordCounts, context: Context) -> Draw:
        """Return a function that draws texts of one word plus a Poisson number, about the class's mean."""
        # A binary formula gives some probability to repeats, which it never counts, and pieces overlap.
        if self.binary or self.pieces:
            return super().sampler(tally, context)
        tally = tally.compact()

        def mix(k: int, counts: Array, rows: int, random: Random) -> tuple[Array, Array]:
            own = [k] if tally.tokens[k] else slice(None)
            length = tally.tokens[own].sum() / max(tally.documents[own].sum(), TINY)
            weights = counts + context.alpha if tally.tokens[k] or context.alpha else tally.totals()
            return weights, 1 + poisson_counts(np.full(rows, max(length - 1, 0)), random)

        return writer(tally, context.columns[0], self.tokenizer, self.ngrams, mix, repeats=True)

    def _words_of(self, tally: WordCounts, column: Name, row: Table) -> Counter[int]:
        _, ids = self.read(tally.vocabulary.find, [column], row)
        return Counter(ids[ids >= 0].tolist())

    def working(self, tally: WordCounts, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        (column,), vocabulary = context.columns, tally.vocabulary
        words = self._words_of(tally, column, row)
        for (word, times), counts in zip(words.items(), tally.dense(np.array([*words], int)), strict=True):
            name = shown(vocabulary.word(word))
            yield column, self.factor(name, times, counts, tally.tokens, vocabulary.known, context, k)

    def listed(self, tally: WordCounts) -> Array:
        """Return the tokens that a summary may show."""
        return tally.vocabulary.known_words()

    def scores_alone(self, tally: WordCounts, context: Context, words: Array) -> Array | None:
        """Return what each word adds to each class, or None if that is the logarithm of its probability."""
        return None

    def summarise(self, tally: WordCounts, context: Context) -> list[ColumnSummary]:
        listed = self.listed(tally)
        common = listed[commonest(tally.totals(listed), len(context.classes))]
        counts, (distributions, outcomes) = tally.dense(common), self.distributions(tally)
        sizes = np.maximum(self.sizes(tally) + context.alpha * outcomes, TINY)
        summary = summarise_bag(
            context.columns[0],
            self.name,
            lambda word: tally.vocabulary.word(common[word]),
            counts,
            (counts + context.alpha) / sizes,
            tally.classes * distributions * max(outcomes - 1, 0),
            context.weights,
            self.scores_alone(tally, context, common),
            private=tally.holders[common] < FEWEST_HOLDERS,
        )
        return [summary]


@dataclass(frozen=True)
class TextBinary(Text):
    """The formula of `text` counts each word at most once in a text."""

    name = "text-binary"
    binary = True


@dataclass(frozen=True)
class Characters(Text):
    """The formula of `text` counts the runs of characters in each word and the spaces around it.

    A run has from 2 to `ngrams` characters or, where that is 1, to `longest_piece`.
    """

    name = "characters"
    longest_phrase = 1  # No piece reaches across words.

    counter: int = 0

    @property
    def pieces(self) -> tuple[int, int, bool]:  # type: ignore[override]
        return 2, self.ngrams if self.ngrams > 1 else self.longest_piece, False


@dataclass(frozen=True)
class TextComplement(Complementary, Text):
    """Each word counts against a class by its probability in all the other classes."""

    name = "text-complement"

    def estimate(self, tally: WordCounts, context: Context) -> Term:
        return self._build(tally, context, np.log)

    def scores_alone(self, tally: WordCounts, context: Context, words: Array) -> Array | None:
        return self._build(tally, context, np.log).scores_of(words)

    def fill(self, term: Words, words: Array, alpha: float, log: Log) -> None:
        tally, alpha = term.tally, max(alpha, LEAST_COMPLEMENT_ALPHA)
        owners, entries = tally.entries(words)
        counts = tally.counts[entries]
        totals = np.bincount(owners, counts, len(words))
        term.per_word[words] = -log(totals + alpha)
        term.per_entry[entries] = log(totals + alpha)[owners] - log(totals[owners] - counts + alpha)
        term.per_class[0] = log(tally.tokens.sum() - tally.tokens + alpha * max(tally.vocabulary.known, 1))


@dataclass(frozen=True)
class TextBernoulli(Text):
    """P(word is present | class) = (texts with it + alpha) / (texts + 2 alpha); absent words count too."""

    name = "text-bernoulli"
    binary = True

    def sizes(self, tally: WordCounts) -> Array:
        return tally.documents

    def distributions(self, tally: WordCounts) -> tuple[int, int]:
        return tally.vocabulary.known, 2

    def revise(self, term: Term, changed: Array, tally: WordCounts, context: Context) -> Term:
        return self.estimate(tally, context)  # One more text changes every word's chance of absence.

    def fill(self, term: Words, words: Array, alpha: float, log: Log) -> None:
        tally, documents = term.tally, term.tally.documents
        owners, entries = tally.entries(words)
        counts, classes = tally.counts[entries], tally.entry_class[entries]
        without = absences(documents[classes], counts) + alpha
        # Without smoothing, a word that no text has ever lacked is no evidence when one does.
        constant = np.bincount(owners, without == 0, len(words)) == len(documents)
        without = np.where(constant[owners], counts, without)
        uncounted, whole = log(documents + alpha), log(documents + 2 * alpha)
        absent = log(without) - uncounted[classes]
        term.per_entry[entries] = log(counts + alpha) - log(alpha) - absent
        term.per_class[0] = log(alpha) - uncounted
        term.per_class[1] = len(words) * (uncounted - whole) + np.bincount(classes, absent, len(documents))

        def absent_from(some: Array) -> Array:
            scores = log(absences(documents, tally.dense(some)) + alpha) - whole
            return np.where(constant[some, None], 0.0, scores)

        term.absent = absent_from

    def sampler(self, tally: WordCounts, context: Context) -> Draw:
        tally = tally.compact()

        def mix(k: int, counts: Array, rows: int, random: Random) -> tuple[Array, Array]:
            texts = tally.documents[k]
            if not (texts or context.alpha):
                counts, texts = tally.totals(), tally.documents.sum()
            chances = (counts + context.alpha) / (texts + 2 * context.alpha)
            # At these Poisson rates, each word occurs with its chance, and the absent ones cost no work.
            rates = -np.log1p(-np.minimum(chances, 1 - 1e-12))
            return rates, poisson_counts(np.full(rows, rates.sum()), random)

        return writer(tally, context.columns[0], self.tokenizer, self.ngrams, mix, repeats=False)

    def working(self, tally: WordCounts, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        if not parts:
            return
        (column,), vocabulary, texts = context.columns, tally.vocabulary, tally.documents
        present = np.array([*self._words_of(tally, column, row)], int)
        for word, counts in zip(present, tally.dense(present), strict=True):
            yield column, occurrences(shown(vocabulary.word(word)), 1, counts, texts, 2, context, k)
        absent = np.setdiff1d(vocabulary.known_words(), present)
        if len(absent) > _LISTED_ABSENT:
            name = f"P(none of the other {len(absent):,} words | {shown(context.classes[k])})"
            yield column, Factor(name, "", float(parts[-1].scores[k]))
            return
        for word, counts in zip(absent, absences(texts, tally.dense(absent)), strict=True):
            name = f"without {shown(vocabulary.word(word))}"
            yield column, occurrences(name, 1, counts, texts, 2, context, k)
