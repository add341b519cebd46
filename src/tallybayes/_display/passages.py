"""Texts as their authors wrote them, with each word's share of the evidence."""

import math
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from tallybayes._columns.cells import as_text
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokens
from tallybayes._display.odds import Odds
from tallybayes._model.explanation import Explanation
from tallybayes._model.model import Model
from tallybayes._types import Name

SHOWN_CHARACTERS = 2000


class Piece(NamedTuple):
    text: str
    log_odds: float = 0.0
    strength: float = 0.0  # from 0 to 1, beside the strongest word of its text


class Passage(NamedTuple):
    column: Name
    text: str
    tokens: Tokens

    @property
    def hidden(self) -> int:
        """The number of characters that `pieces` leaves off the end."""
        return max(len(self.text) - SHOWN_CHARACTERS, 0)

    def pieces(self, odds: Odds) -> list[Piece]:
        """The start of the text, cut into its words and the gaps between them."""
        shares = self._shares(odds)
        strongest = max([abs(share) for share in shares.values() if math.isfinite(share)], default=0) or 1
        text, pieces, done = self.text[:SHOWN_CHARACTERS], [], 0
        for (start, end), unit in zip(self._places(list(shares)), shares, strict=False):
            if abs(share := shares[unit]) > 0:
                strength = min(abs(share) / strongest, 1)
                pieces += [Piece(text[done:start]), Piece(text[max(start, done) : end], share, strength)]
                done = end
        pieces.append(Piece(text[done:]))
        return [piece._replace(text=re.sub(r"[\t\r\n]+", " ", piece.text)) for piece in pieces if piece.text]

    def silent(self, explanation: Explanation) -> list[str]:
        """Its words and lone characters that gave no evidence, in order."""
        heard = {each.value for each in explanation.contributions if each.column == self.column}
        alone: dict[int, str] = {}  # by where it ends: a word comes before the n-grams that end with it
        for token, (_, end) in enumerate(self.tokens.spans.tolist()):
            alone.setdefault(end, self.tokens.word(token))
        return [word for word in dict.fromkeys(alone.values()) if word not in heard]

    def _shares(self, odds: Odds) -> dict[tuple[int, int], float]:
        """By the span of each word or lone character, in order.

        A token's evidence is divided between its occurrences, and an n-gram's between its words.
        """
        evidence = {
            each.value: odds.of(each.log_likelihood)
            for each in odds.explanation.contributions
            if each.column == self.column
        }
        words = [self.tokens.word(token) for token in range(len(self.tokens.spans))]
        occurrences = Counter(words)
        shares: dict[tuple[int, int], float] = {}
        units: list[tuple[int, int]] = []
        length = 0
        for word, (start, end) in zip(words, self.tokens.spans.tolist(), strict=True):
            # Each word comes first alone, and then in ever longer n-grams that end with it.
            if not units or units[-1][1] != end:
                units.append((start, end))
                shares[start, end], length = 0.0, 0
            length += 1
            for unit in units[-length:]:
                shares[unit] += evidence.get(word, 0.0) / occurrences[word] / length
        return shares

    def _places(self, units: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Where each shown unit lies in the text. Nowhere, if the tokenizer rewrites or reorders words."""
        folded = [_fold(character) for character in self.text[: 2 * SHOWN_CHARACTERS]]
        origins = [place for place, letters in enumerate(folded) for _ in letters]
        haystack, places, cursor = "".join(folded), [], 0
        for start, end in units:
            word = "".join(map(_fold, self.tokens.letters[start:end].tobytes().decode(errors="replace")))
            if (found := haystack.find(word, cursor)) < 0:
                return []
            if origins[found] >= SHOWN_CHARACTERS:
                break
            cursor = found + len(word)
            places.append((origins[found], origins[cursor - 1] + 1))
        return places


def _fold(character: str) -> str:
    """Decomposed, since that can be done a character at a time."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())


def passages_of(model: Model, table: Table) -> list[list[Passage]]:
    """For each row, its texts that are not empty."""
    passages: list[list[Passage]] = [[] for _ in range(table.rows)]
    for block in model.blocks:
        for column, (letters, spans, bounds) in block.family.tokens(table, block.columns).items():
            spans = spans.copy()  # without the spare room, which is several times larger
            for row, text in enumerate(map(as_text, table.texts(column))):
                if text.strip():
                    own = bounds[row : row + 2]
                    tokens = Tokens(letters, spans[own[0] : own[1]], own - own[0])
                    passages[row].append(Passage(column, text, tokens))
    return passages
