"""Cut texts into tokens: words, Chinese and Japanese characters, and n-grams of words or of characters."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import as_text
from tallybayes._columns.unicode import character_kinds, fold, python_fold
from tallybayes._errors import CellError, InputError, require
from tallybayes._kernels import tokens as kernels
from tallybayes._kernels.hashing import drop_repeats
from tallybayes._kernels.tokens import BREAK, END, GAP, LETTER, SLACK, SPACE
from tallybayes._limits import CELL_BYTES
from tallybayes._types import Array, Name

Tokenizer = str | Callable[[str], Iterable[str]]

# Saved models depend on how a tokenizer cuts, so any change needs a new version. The first versions follow
# the running Python's Unicode, and split words at invisible characters.
BUILT_IN, _JIEBA = "built-in 2", "jieba 2"
_OPTIONS = {"built-in 1": None, BUILT_IN: None, "jieba": "jieba", _JIEBA: "jieba"}
TOKENIZERS = tuple(_OPTIONS)

_END, _BREAK = bytes([END]), bytes([BREAK])
# Another tokenizer's tokens stand as they are: every character is a letter, and none is folded.
_VERBATIM_RULES = np.array([LETTER], np.uint8), np.zeros(256, np.uint8)


class Tokens(NamedTuple):
    """Document `i` has the tokens `spans[bounds[i]:bounds[i + 1]]`, each a (start, end) in `letters`."""

    letters: Array
    spans: Array
    bounds: Array

    def word(self, token: int) -> str:
        start, end = self.spans[token]
        return self.letters[start:end].tobytes().decode(errors="ignore")


def stored_tokenizer(option: Any) -> Tokenizer:
    """What a new model's family holds for the option None, 'jieba' or a function."""
    return option if callable(option) else _JIEBA if option else BUILT_IN


def tokenizer_option(stored: Tokenizer) -> Any:
    """The option that stands for any version of a family's tokenizer."""
    return stored if callable(stored) else _OPTIONS[stored]


@cache
def _built_in_rules(pinned: bool, punctuation: bool) -> tuple[Array, Array]:
    kinds, ascii_forms = character_kinds(pinned, punctuation), np.zeros(256, np.uint8)
    for byte in range(128):
        ascii_forms[byte] = {LETTER: ord(chr(byte).lower()), GAP: SPACE}.get(kinds[byte], 0)
    return kinds, ascii_forms


def _jieba(folded: str) -> list[str]:
    words = require("rjieba", "jieba").cut(folded.encode(errors="replace").decode())
    return [word for word in words if any(map(str.isalnum, word))]


def _cut_by(cut: Callable[[str], Iterable[str]], text: str) -> bytes:
    tokens = cut(text) if text.strip() else ()
    if isinstance(tokens, Iterable) and not isinstance(tokens, str):
        tokens = list(tokens)
        if all(isinstance(token, str) for token in tokens):
            return _BREAK.join([token.encode(errors="replace") for token in tokens])
    raise InputError("The tokenizer must return a list of strings, as str.split does.")


def _joined(encoded: list[bytes]) -> Array:
    return np.frombuffer(_END.join([*encoded, b""]), np.uint8)


def _folded(data: Array, folding: Callable[[str], str]) -> Array:
    """Python is slow to fold, so it is given only what is not ASCII. `split_units` folds the rest."""
    gathered, stretches = np.empty(2 * len(data), np.uint8), np.empty((len(data) // 2 + 1, 2), np.int64)
    count, length = kernels.gather_non_ascii(data, gathered, stretches)
    original = gathered[:length].tobytes()
    if (folded := folding(original.decode(errors="replace")).encode()) == original:
        return data
    out = np.empty(len(data) - length + len(folded), np.uint8)
    kernels.replace_stretches(data, stretches[:count], np.frombuffer(folded, np.uint8), out)
    return out


def _check_lengths(data: Array, column: Name) -> None:
    if len(data) > CELL_BYTES:
        lengths = np.diff(np.flatnonzero(data == END), prepend=-1) - 1
        if lengths.max() > CELL_BYTES:
            problem = (
                f"the text is over the limit of {CELL_BYTES >> 20} MiB. Shorten it, or split it into rows."
            )
            raise CellError(column, int(lengths.argmax()), problem)


def split_units(
    cells: Sequence[Any], column: Name, tokenizer: Tokenizer, punctuation: bool = False
) -> tuple[Tokens, bool]:
    """The words and lone characters, and whether any ideographs are adjacent."""
    texts = [cell if type(cell) is str else as_text(cell) for cell in cells]
    pinned = tokenizer in (BUILT_IN, _JIEBA)
    folding, rules = fold if pinned else python_fold, _VERBATIM_RULES
    if callable(tokenizer):
        data = _joined([_cut_by(tokenizer, text) for text in texts])
    elif _OPTIONS[tokenizer]:
        data = _joined([_cut_by(_jieba, folding(text)) for text in texts])
    else:
        data, rules = (
            _joined([text.encode("utf-8", "replace") for text in texts]),
            _built_in_rules(pinned, punctuation),
        )
        if not all(map(str.isascii, texts)):
            _check_lengths(data, column)
            data = _folded(data, folding)
    _check_lengths(data, column)
    letters = np.empty(2 * len(data) + SLACK, np.uint8)
    edges, bounds = np.empty(2 * len(data), np.int64), np.empty(len(texts) + 1, np.int64)
    count, paired = kernels.split_units(data, *rules, letters, edges, bounds)
    return Tokens(letters, edges[: 2 * count].reshape(count, 2), bounds), paired


def join_units(units: Tokens, paired: bool, ngrams: int) -> Tokens:
    """Each unit, followed by the n-grams that end with it. Overwrites the units' bounds."""
    if ngrams == 1 and not paired:
        return units
    spans = np.empty((len(units.spans) * max(ngrams, 2), 2), np.int64)
    count = kernels.join_units(units.spans, ngrams, units.bounds, spans)
    return Tokens(units.letters, spans[:count], units.bounds)


def tokenize(
    cells: Sequence[Any], column: Name, tokenizer: Tokenizer, ngrams: int, punctuation: bool = False
) -> Tokens:
    return join_units(*split_units(cells, column, tokenizer, punctuation), ngrams)


def with_pieces(tokens: Tokens, shortest: int, longest: int, keep_tokens: bool) -> tuple[Tokens, Array]:
    """The character n-grams of the words, and the token that each comes from.

    With `keep_tokens`, each document becomes two: its tokens, and then their pieces.
    """
    letters, own, bounds = tokens
    size = int(own[-1, 1]) + 1 if len(own) else 0  # a piece may start at any of these letters
    out = np.empty(size * (longest + 2) + SLACK, np.uint8)
    room = size * (longest - shortest + 1) + len(own)
    spans, sources = np.empty((room, 2), np.int64), np.empty(room, np.int64)
    out_bounds = np.empty(2 * len(bounds) - 1 if keep_tokens else len(bounds), np.int64)
    count = kernels.cut_pieces(
        letters, own, bounds, shortest, longest, keep_tokens, out, spans, out_bounds, sources
    )
    return Tokens(out, spans[:count], out_bounds), sources[:count]


def without_repeats(bounds: Array, ids: Array) -> Array:
    """Each document's distinct ids, and each of its unknown tokens. Overwrites `bounds` and `ids`."""
    longest = len(ids) if len(bounds) <= 2 else int(np.diff(bounds).max())
    seen = np.zeros(2 << longest.bit_length(), np.int64)
    return ids[: drop_repeats(bounds, ids, seen)]
