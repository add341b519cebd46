"""Cut texts into tokens: words, Chinese and Japanese characters, and their n-grams."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import as_text
from tallybayes._errors import CellError, InputError, require
from tallybayes._kernels import text as kernels
from tallybayes._kernels.text import BREAK, END, GAP, IDEOGRAPH, LETTER, MARK, SIGN, SLACK, SPACE
from tallybayes._limits import CELL_BYTES
from tallybayes._types import Array, Name

BUILT_IN = "built-in 1"  # saved models depend on how it cuts, so any change needs a new version
Tokenizer = str | Callable[[str], Iterable[str]]

# Scripts written without spaces: Thai and Lao, Myanmar, Khmer, kana, and the Han blocks.
UNSPACED = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3040, 0x31FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
)
_LAST = 0x20000  # later characters are nearly all Han, and are treated as this one is
_END, _BREAK = bytes([END]), bytes([BREAK])


class Tokens(NamedTuple):
    """Document `i` has the tokens `spans[bounds[i]:bounds[i + 1]]`, each a (start, end) in `letters`."""

    letters: Array
    spans: Array
    bounds: Array

    def word(self, token: int) -> str:
        start, end = self.spans[token]
        return self.letters[start:end].tobytes().decode(errors="replace")


@cache
def _built_in_rules(punctuation: bool) -> tuple[Array, Array]:
    by_category = {"L": LETTER, "N": LETTER, "M": MARK, "P": SIGN * punctuation, "S": SIGN * punctuation}
    categories = np.array(list(map(unicodedata.category, map(chr, range(_LAST + 1)))), "S2")
    kinds = np.full(_LAST + 1, GAP, np.uint8)
    initials = categories.view(np.uint8)[::2]
    for initial, kind in by_category.items():
        kinds[initials == ord(initial)] = kind
    kinds[categories == b"So"] = SIGN  # emoji and other pictures
    kinds[ord("_")] = LETTER
    kinds[0xFE00:0xFE10] = kinds[0xFFFD] = GAP  # variation selectors, and the sign of an unreadable byte
    for first, last in (*UNSPACED, (_LAST, _LAST)):
        kinds[first : last + 1][kinds[first : last + 1] == LETTER] = IDEOGRAPH
    plain = np.zeros(256, np.uint8)
    for byte in range(128):
        plain[byte] = {LETTER: ord(chr(byte).lower()), GAP: SPACE}.get(kinds[byte], 0)
    return kinds, plain


# Another tokenizer's tokens stand as they are: every character is a letter, and none is folded.
_VERBATIM_RULES = np.array([LETTER], np.uint8), np.zeros(256, np.uint8)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _jieba(text: str) -> list[str]:
    words = require("rjieba", "jieba").cut(_fold(text).encode(errors="replace").decode())
    return [word for word in words if any(map(str.isalnum, word))]


def _cut_by(cut: Callable[[str], Iterable[str]], text: str) -> bytes:
    tokens = cut(text) if text.strip() else ()
    if isinstance(tokens, Iterable) and not isinstance(tokens, str):
        tokens = list(tokens)
        if all(isinstance(token, str) for token in tokens):
            return _BREAK.join([token.encode(errors="replace") for token in tokens])
    raise InputError("The tokenizer must return a list of strings, as str.split does.")


def tokenize(
    cells: Sequence[Any], column: Name, tokenizer: Tokenizer, ngrams: int, punctuation: bool = False
) -> Tokens:
    texts = [cell if type(cell) is str else as_text(cell) for cell in cells]
    if tokenizer == BUILT_IN:
        # The kernel folds ASCII itself.
        pieces = [text.encode() if text.isascii() else _fold(text).encode(errors="replace") for text in texts]
        kinds, plain = _built_in_rules(punctuation)
    else:
        pieces = [_cut_by(tokenizer if callable(tokenizer) else _jieba, text) for text in texts]
        kinds, plain = _VERBATIM_RULES
    data = _END.join([*pieces, b""])
    if len(data) > CELL_BYTES and len(longest := max(pieces, key=len)) > CELL_BYTES:
        problem = f"the text is over the limit of {CELL_BYTES >> 20} MiB. Shorten it, or split it into rows."
        raise CellError(column, pieces.index(longest), problem)
    letters = np.empty(2 * len(data) + SLACK, np.uint8)
    edges, bounds = np.empty(2 * len(data), np.int64), np.empty(len(texts) + 1, np.int64)
    count, paired = kernels.split_units(np.frombuffer(data, np.uint8), kinds, plain, letters, edges, bounds)
    spans = edges.reshape(-1, 2)
    if ngrams > 1 or paired:
        units, spans = spans, np.empty((count * max(ngrams, 2), 2), np.int64)
        count = kernels.join_units(units, ngrams, bounds, spans)
    return Tokens(letters, spans[:count], bounds)


def without_repeats(bounds: Array, ids: Array) -> Array:
    """Each document's distinct ids. Overwrites `bounds` and `ids`."""
    longest = len(ids) if len(bounds) <= 2 else int(np.diff(bounds).max())
    seen = np.zeros(2 << longest.bit_length(), np.int64)
    return ids[: kernels.drop_repeats(bounds, ids, seen)]
