"""Find each word of an explained text, and how strongly it is shaded."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from tallybayes._columns.tokens import spelling_fold
from tallybayes._display.odds import Odds
from tallybayes._tasks.explanation import Passage

SHOWN_CHARACTERS = 2000  # Only the start of a longer text is shaded.
_DEEPEST = math.log(100)
KEY = {"1.2": math.log(1.2), "2": math.log(2), "10": math.log(10), "100+": _DEEPEST}
UNDERLINED = math.log(1.1)  # A word that favours the rival by more is underlined too, to need no colour.
_Extent = tuple[int, int]  # These are where a word starts and where it ends.


class Piece(NamedTuple):
    """A word of a text with its evidence, or a stretch between such words."""

    text: str
    log_odds: float = 0.0


def opacity(log_odds: float) -> str:
    """Return the last two digits of a word's colour, on the one scale that all texts share.

    The root sets apart the small factors of a long text. The deepest shade leaves a word legible on any page.
    """
    return f"{round(128 * math.sqrt(min(abs(log_odds) / _DEEPEST, 1))):02x}"


def pieces(passage: Passage, odds: Odds) -> list[Piece]:
    """Cut the start of a text into its words, with their evidence, and the gaps between them."""
    shares = _shares(passage, odds)
    text, found, done = passage.text[:SHOWN_CHARACTERS], [], 0
    for (start, end), share in zip(_locate(passage, list(shares)), shares.values(), strict=False):
        if abs(share) > 0:
            found += [Piece(text[done:start]), Piece(text[max(start, done) : end], share)]
            done = max(done, end)
    found.append(Piece(text[done:]))
    return [piece._replace(text=re.sub(r"[\t\r\n]+", " ", piece.text)) for piece in found if piece.text]


def _shares(passage: Passage, odds: Odds) -> dict[_Extent, float]:
    """Return the evidence of each word or lone character, by its span among the tokenizer's letters.

    A token's evidence is divided between its occurrences, and an n-gram's between its words.
    """
    column, _, tokens = passage
    evidence = {
        each.value: odds.of(each.log_likelihood)
        for each in odds.explanation.contributions
        if each.column == column
    }
    words = [tokens.word(token) for token in range(len(tokens.spans))]
    occurrences = Counter(words)
    shares: dict[_Extent, float] = {}
    units: list[_Extent] = []
    length = 0
    for word, (start, end) in zip(words, tokens.spans.tolist(), strict=True):
        # Each word comes first alone, and then in ever longer n-grams that end with it.
        if not units or units[-1][1] != end:
            units.append((start, end))
            shares[start, end], length = 0.0, 0
        length += 1
        for unit in units[-length:]:
            shares[unit] += evidence.get(word, 0.0) / occurrences[word] / length
    return shares


def _locate(passage: Passage, units: list[_Extent]) -> list[_Extent]:
    """Find where each shown unit lies in the text, or none if the tokenizer rewrites or reorders words.

    Whether an accent is kept, and where, depends on its whole word. So a unit is sought by its bare letters,
    and each find is then folded whole and compared.
    """
    text, bare = passage.text[: 2 * SHOWN_CHARACTERS], cache(_bare)
    folded = {extent: bare(text[slice(*extent)]) for extent in _letter_extents(text, bare)}
    origins = [extent for extent, letters in folded.items() for _ in letters]
    haystack, spans, cursor = "".join(folded.values()), [], 0
    for start, end in units:
        word = passage.tokens.letters[start:end].tobytes().decode(errors="replace")
        if not (sought := bare(word)):  # An older tokenizer, or the user's, may make a word of marks alone.
            spans.append((0, 0))
            continue
        found = cursor - 1
        while (found := haystack.find(sought, found + 1)) >= 0:
            span = origins[found][0], origins[found + len(sought) - 1][1]
            if _decomposed(word) in _decomposed(text[slice(*span)]):
                break
        else:
            return []
        if span[0] >= SHOWN_CHARACTERS:
            break
        cursor = found + len(sought)
        spans.append(span)
    return spans


def _letter_extents(text: str, bare: Callable[[str], str]) -> list[_Extent]:
    """Return where each character starts, and where the marks and invisible characters after it end."""
    starts = [
        place
        for place, character in enumerate(text)
        if not place or (bare(character) and not unicodedata.category(character).startswith("M"))
    ]
    return list(pairwise([*starts, len(text)]))


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFKD", spelling_fold(text))


def _bare(text: str) -> str:
    """Return a text folded, and without the accents of European scripts."""
    return re.sub(r"[\u0300-\u036f]", "", _decomposed(text))
