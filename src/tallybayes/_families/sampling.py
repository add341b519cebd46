"""Draw categories, counts and texts at random, for the families' samplers."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from tallybayes._columns.tokens import Tokenizer, tokenize
from tallybayes._errors import InputError, note, quoted
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._types import Array, Name

Random: TypeAlias = "np.random.Generator"
# This takes each row's class, and gives an array of cells for each column. NaN and None are missing cells.
Draw: TypeAlias = Callable[[Array, Random], list[Array]]

_LARGEST_RATE = 1e18  # The counts of a larger rate might not fit 64 bits.


def rows_by_class(y: Array) -> Iterator[tuple[int, Array]]:
    """Yield each class that occurs, with its rows."""
    return ((k, np.flatnonzero(y == k)) for k in np.unique(y).tolist())


def pick(weights: Array, count: int, random: Random) -> Array:
    """Draw some places in `weights`, each as likely as its weight."""
    below = weights.cumsum()
    return np.searchsorted(below / below[-1], random.random(count), "right")


def picker(tables: list[tuple[Array, Array]]) -> Draw:
    """Return a function that draws each column's values by their probabilities, by value and class."""

    def draw(y: Array, random: Random) -> list[Array]:
        groups, columns = list(rows_by_class(y)), []
        for choices, table in tables:
            codes = np.empty(len(y), np.intp)
            for k, rows in groups if table.any() else ():
                codes[rows] = pick(table[:, k], len(rows), random)
            columns.append(choices[codes] if table.any() else np.full(len(y), None))
        return columns

    return draw


def poisson_counts(means: Array, random: Random) -> Array:
    if not (means <= _LARGEST_RATE).all():
        raise InputError(f"Cannot draw counts as large as {means.max():g}. Use the family 'gaussian'.")
    return random.poisson(means)


def blanked(cells: Array, learned: Array) -> list[Array]:
    """Return a matrix's columns, of which any that has no learned value is all missing."""
    return [
        column if known else np.full(len(column), np.nan)
        for column, known in zip(cells.T, learned, strict=True)
    ]


_MOST_LEFT_OUT = 0.01  # At most this share of all the words counted may be impossible to write.

# Given a class, its count of each word and a number of texts, this gives word weights and text lengths.
WordMix = Callable[[int, Array, int, Random], tuple[Array, Array]]


def _writable(tally: WordCounts, words: Array, column: Name, tokenizer: Tokenizer, ngrams: int) -> Array:
    """Return a mask of the words that are read back as themselves alone, even beside another word."""
    letters, spans, bounds = tokenize([f"{word} {word}" for word in words], column, tokenizer, ngrams)
    ids = np.append(tally.vocabulary.find(letters, spans), [-1, -1])
    own = np.arange(len(words))
    writable = (np.diff(bounds) == 2) & (ids[bounds[:-1]] == own) & (ids[bounds[:-1] + 1] == own)
    totals = tally.totals()
    if totals[~writable].sum() > _MOST_LEFT_OUT * totals.sum():
        raise InputError(
            f"Cannot sample column {quoted(column)}: its tokens overlap, as n-grams and pairs of Chinese "
            "characters do, so no text holds just the tokens drawn. Train with ngrams 1, a tokenizer "
            "that cuts at spaces, or for Chinese the tokenizer 'jieba'."
        )
    if not writable.all():
        note(
            f"Column {quoted(column)} is sampled without {(~writable).sum():,} rare words, such as "
            f"{quoted(words[writable.argmin()])}, which would be read back as other words."
        )
    return writable


def writer(
    tally: WordCounts, column: Name, tokenizer: Tokenizer, ngrams: int, mix: WordMix, repeats: bool
) -> Draw:
    """Return a function that draws texts of a tally's words, which hold each word once unless `repeats`."""
    words = np.array([tally.vocabulary.word(number) for number in range(tally.vocabulary.size)], object)
    if not len(words):
        return lambda y, _: [np.full(len(y), None)]
    writable = _writable(tally, words, column, tokenizer, ngrams)
    owners, entries = tally.entries()
    classes, counts = tally.entry_class[entries], tally.counts[entries]

    def draw(y: Array, random: Random) -> list[Array]:
        texts = np.full(len(y), "", object)
        for k, rows in rows_by_class(y):
            own = np.bincount(owners[classes == k], counts[classes == k], len(words))
            weights, lengths = mix(k, own, len(rows), random)
            if weights.any():
                drawn = np.split(pick(weights, lengths.sum(), random), lengths.cumsum()[:-1])
                kept = (words[ids[writable[ids]]].tolist() for ids in drawn)
                texts[rows] = [" ".join(bag if repeats else dict.fromkeys(bag)) for bag in kept]
        return [texts]

    return draw
