"""Tell words from the punctuation marks and the pieces of words that a tuned text also counts."""

import re

import numpy as np

from tallybayes._columns.tokens import UNSPACED, pinned_categories
from tallybayes._kernels.tokens import PIECE, SPACE
from tallybayes._tallies.vocabulary import Vocabulary
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._types import Array

_FEW_RECURRING = 2  # With fewer recurring words than this in a text, about one new text in seven has none.

# These are the ranges of the marks in ASCII and Latin-1, of general punctuation, of currencies, and of CJK.
_MARKS = (("!", "/"), (":", "@"), ("[", "`"), ("{", "\xbf"), ("\u2000", "\u20bf"), ("\u3000", "\u303f"))
_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED)
_UNIT = f"[{_UNSPACED}]|[^ {_UNSPACED}]+"  # This matches a word, or a character of a script without spaces.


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


def are_whole(vocabulary: Vocabulary, tokens: Array) -> Array:
    """Return a mask of the tokens that begin and end as words do, and not with punctuation or in mid-word.

    A piece is whole if it has a space on each side. It counts only where there are no words, which repeat it.
    """
    letters, starts, lasts = vocabulary.letters, vocabulary.edges[tokens], vocabulary.edges[tokens + 1] - 1
    pieces = letters[starts] == PIECE
    whole = ~pieces | (pieces.all() & (letters[starts + 1] == SPACE) & (letters[lasts] == SPACE))
    starts, lasts = starts + 2 * pieces, lasts - pieces
    for _ in range(3):
        lasts -= letters[lasts] & 0xC0 == 0x80  # Such a byte is inside a character.
    first, last = pinned_categories().take([_points(letters, starts), _points(letters, lasts)], mode="clip")
    return whole & np.isin(first, (b"L", b"O")) & np.isin(last, (b"L", b"O", b"M"))


def _points(letters: Array, starts: Array) -> Array:
    """Return the code points of the UTF-8 characters that start at these places."""
    first = letters[starts].astype(np.int32)
    following = np.searchsorted([0xC0, 0xE0, 0xF0], first, "right")
    points = np.where(following, first & 0x3F >> following, first)
    for step in range(1, 4):
        points = np.where(following >= step, points << 6 | letters[starts + step] & 0x3F, points)
    return points


def parts_of(phrase: str) -> dict[str, bool]:
    """Map a phrase's words, and the phrase less its first or last, to whether spaces set them apart in it."""
    units = [each.span() for each in re.finditer(_UNIT, phrase)]
    spans = [*units, (0, units[-2][1]), (units[1][0], len(phrase))] if len(units) > 1 else []
    edged = f" {phrase} "
    return {phrase[start:end]: edged[start] == edged[end + 1] == " " for start, end in spans}


def words_seldom_recur(tally: WordCounts, has_pieces: bool) -> bool:
    """Return whether a new text often has no known word, as with codes, surnames or many languages."""
    tokens = tally.vocabulary.known_words()
    totals = tally.totals(tokens[are_words(tally.vocabulary, tokens, has_pieces)])
    # Most words occur once, so the median is what one occurrence weighs.
    recurring = totals[totals > 1.5 * np.median(totals)].sum() if len(totals) else 0
    return bool(recurring < _FEW_RECURRING * tally.documents.sum())
