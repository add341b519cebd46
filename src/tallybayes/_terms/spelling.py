"""Tell words from the punctuation marks and the pieces of words that a tuned text also counts."""

import numpy as np

from tallybayes._kernels.tokens import PIECE, SPACE
from tallybayes._tallies.word_counts import Vocabulary, WordCounts
from tallybayes._types import Array

_FEW_RECURRING = 2  # With fewer recurring words than this in a text, about one new text in seven has none.

# These are the ranges of the marks in ASCII and Latin-1, of general punctuation, of currencies, and of CJK.
_MARKS = (("!", "/"), (":", "@"), ("[", "`"), ("{", "\xbf"), ("\u2000", "\u20bf"), ("\u3000", "\u303f"))


def _mark_widths() -> Array:
    """Return the number of bytes in the mark that any two bytes begin, or 0 if they begin none."""
    widths = np.zeros((256, 256), np.uint8)
    for first, last in _MARKS:
        for mark in (chr(point).encode() for point in range(ord(first), ord(last) + 1)):
            widths[tuple(mark[:2])] = len(mark)
    return widths


_MARK_WIDTHS = _mark_widths()


def are_words(vocabulary: Vocabulary, tokens: Array, has_pieces: bool) -> Array:
    """Return a mask of the known tokens that are words, or runs that begin with one.

    Unless a text `has_pieces` beside its words, any pieces are all that it is read by, and count as words.
    """
    letters, starts = vocabulary.letters, vocabulary.edges[tokens]
    first = letters[starts]
    words = first != (PIECE if has_pieces else -1)
    widths = _MARK_WIDTHS[first, letters.take(starts + 1, mode="clip")]
    if widths.any():
        ends = starts + widths
        alone = (ends == vocabulary.edges[tokens + 1]) | (letters.take(ends, mode="clip") == SPACE)
        words &= ~alone | (widths == 0)
    return words


def words_seldom_recur(tally: WordCounts, has_pieces: bool) -> bool:
    """Return whether a new text often has no known word, as with codes, surnames or many languages."""
    tokens = tally.vocabulary.known_words()
    totals = tally.totals(tokens[are_words(tally.vocabulary, tokens, has_pieces)])
    # Most words occur once, so the median is what one occurrence weighs.
    recurring = totals[totals > 1.5 * np.median(totals)].sum() if len(totals) else 0
    return bool(recurring < _FEW_RECURRING * tally.documents.sum())
