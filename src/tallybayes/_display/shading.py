"""Cut a text into its words, each with its share of the evidence."""

import math
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from tallybayes._display.odds import Odds
from tallybayes._tasks.explanation import Passage

SHOWN_CHARACTERS = 2000
Span = tuple[int, int]


class Piece(NamedTuple):
    text: str
    log_odds: float = 0.0
    strength: float = 0.0  # from 0 to 1, beside the strongest word of its text


def pieces(passage: Passage, odds: Odds) -> list[Piece]:
    """Cut the start of a text into its words, with their evidence, and the gaps between them."""
    shares = _shares(passage, odds)
    strongest = max([abs(share) for share in shares.values() if math.isfinite(share)], default=0) or 1
    text, found, done = passage.text[:SHOWN_CHARACTERS], [], 0
    for (start, end), share in zip(_locate(passage, list(shares)), shares.values(), strict=False):
        if abs(share) > 0:
            strength = min(abs(share) / strongest, 1)
            found += [Piece(text[done:start]), Piece(text[max(start, done) : end], share, strength)]
            done = end
    found.append(Piece(text[done:]))
    return [piece._replace(text=re.sub(r"[\t\r\n]+", " ", piece.text)) for piece in found if piece.text]


def _shares(passage: Passage, odds: Odds) -> dict[Span, float]:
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
    shares: dict[Span, float] = {}
    units: list[Span] = []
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


def _locate(passage: Passage, units: list[Span]) -> list[Span]:
    """Find where each shown unit lies in the text, or none if the tokenizer rewrites or reorders words."""
    folded = [_fold(character) for character in passage.text[: 2 * SHOWN_CHARACTERS]]
    origins = [position for position, letters in enumerate(folded) for _ in letters]
    haystack, spans, cursor = "".join(folded), [], 0
    for start, end in units:
        word = "".join(map(_fold, passage.tokens.letters[start:end].tobytes().decode(errors="replace")))
        if (found := haystack.find(word, cursor)) < 0:
            return []
        if origins[found] >= SHOWN_CHARACTERS:
            break
        cursor = found + len(word)
        spans.append((origins[found], origins[cursor - 1] + 1))
    return spans


def _fold(character: str) -> str:
    """Fold a character's case and decompose it, which unlike composing works on one at a time."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
