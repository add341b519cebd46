"""Leave the words of a list out of texts, before n-grams are formed."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tallybayes._columns.tokens import Tokenizer, Tokens, split_units
from tallybayes._errors import InputError, quoted
from tallybayes._kernels.tokens import drop_units
from tallybayes._tallies.vocabulary import Vocabulary


def checked_stop_words(option: Any) -> tuple[str, ...]:
    """Return the option in the form that a family holds, in which equal lists are equal."""
    listed = isinstance(option, Iterable) and not isinstance(option, str | bytes)
    words: list[Any] = list(option) if listed else [] if option is None else [None]
    if not all(isinstance(word, str) for word in words):
        raise InputError(f"stop_words must be a list of words, such as ['a', 'the'], not {quoted(option)}.")
    return tuple(sorted({word.strip() for word in words} - {""}))


class StopWords:
    """Each entry is cut as a text is. One of several units, such as "don't" or 我们, matches only whole."""

    def __init__(self, entries: tuple[str, ...], tokenizer: Tokenizer, punctuation: bool) -> None:
        (letters, units, bounds), _ = split_units(entries, "stop_words", tokenizer, punctuation)
        lengths = np.diff(bounds)
        firsts, lasts = bounds[:-1][lengths > 0], bounds[1:][lengths > 0] - 1
        self._lengths = np.unique(lengths[lengths > 0]).tolist()
        self._vocabulary = Vocabulary()
        self._vocabulary.learn(letters, np.stack([units[firsts, 0], units[lasts, 1]], axis=1))

    def removed_from(self, units: Tokens) -> Tokens:
        """Return the units that are in no stop word. The arrays of `units` are overwritten."""
        letters, spans, bounds = units
        ends = bounds[1:].repeat(np.diff(bounds))  # Each unit's text ends here.
        dropped = np.zeros(len(spans), np.uint8)
        for length in self._lengths:
            firsts = np.flatnonzero(np.arange(len(spans)) + length <= ends)
            runs = np.stack([spans[firsts, 0], spans[firsts + length - 1, 1]], axis=1)
            matched = firsts[self._vocabulary.find(letters, runs) >= 0]
            dropped[matched[:, None] + np.arange(length)] = True
        return Tokens(letters, spans[: drop_units(dropped, letters, spans, bounds)], bounds)
