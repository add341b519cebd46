"""Cut texts into tokens: words, Chinese and Japanese characters, and n-grams of words or of characters.

Each Python knows another version of Unicode. The categories used here are those of Unicode 14, the version of
the oldest Python that is supported, and are read from a file. Unicode promises never to change how a
character that it has assigned is normalised or case-folded, so only those of version 14 are folded.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import as_text
from tallybayes._errors import CellError, InputError, require
from tallybayes._kernels import tokens as kernels
from tallybayes._kernels.hashing import drop_repeats
from tallybayes._kernels.tokens import BREAK, END, GAP, IDEOGRAPH, LETTER, MARK, SIGN, SLACK, SPACE
from tallybayes._limits import CELL_BYTES
from tallybayes._types import Array, Name

# These scripts are written without spaces: Thai and Lao, Myanmar, Khmer, kana, and the Han blocks.
UNSPACED = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3040, 0x31FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
)
_LAST = 0x20000  # Later characters are nearly all Han, and are treated as this one is.
_EMOJI = slice(0x1F300, 0x1FB00)  # New emoji are added to these blocks.
# These are Unicode's "default ignorable" characters, and the marks around an annotation.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)

# A category is one letter: L for letters and digits, M for marks, O for pictures, P for other symbols and
# punctuation, U for unassigned code points, and Z for the rest.
_CATEGORY = {"L": "L", "N": "L", "M": "M", "So": "O", "S": "P", "P": "P", "Cn": "U"}


def python_categories() -> Array:
    """Return each character's category, as this Python's version of Unicode has it."""
    full = list(map(unicodedata.category, map(chr, range(_LAST + 1))))
    short = {name: _CATEGORY.get(name) or _CATEGORY.get(name[0], "Z") for name in set(full)}
    return np.array(list(map(short.get, full)), "S1")


def pinned_categories() -> Array:
    """Return each character's category in Unicode 14."""
    runs = re.findall(r"([0-9a-f]+):([A-Z])", Path(__file__).with_name("unicode14.txt").read_text("ascii"))
    starts = [int(start, 16) for start, _ in runs]
    return np.array([category for _, category in runs], "S1").repeat(np.diff([*starts, _LAST + 1]))


def character_kinds(pinned: bool, punctuation: bool) -> Array:
    """Return each code point's kind, by which `cut_units` cuts."""
    categories = pinned_categories() if pinned else python_categories()
    kinds = np.full(len(categories), GAP, np.uint8)
    for category, kind in {b"L": LETTER, b"M": MARK, b"O": SIGN, b"P": SIGN if punctuation else GAP}.items():
        kinds[categories == category] = kind
    if pinned:
        kinds[_EMOJI][categories[_EMOJI] == b"U"] = SIGN
    kinds[ord("_")] = LETTER
    # These are variation selectors, and the sign of an unreadable byte.
    kinds[0xFE00:0xFE10] = kinds[0xFFFD] = GAP
    for first, last in (*UNSPACED, (_LAST, _LAST)):
        kinds[first : last + 1][kinds[first : last + 1] == LETTER] = IDEOGRAPH
    return kinds


@cache
def _assigned_run() -> re.Pattern[str]:
    assigned = np.append(pinned_categories() != b"U", False)
    edges = np.flatnonzero(np.diff(assigned, prepend=False)).reshape(-1, 2).tolist()
    ranges = "".join(f"{chr(first)}-{chr(end - 1)}" for first, end in edges)
    return re.compile(f"[{ranges}\U0002f800-\U0002fa1d]+")  # No other later characters fold.


def python_fold(text: str) -> str:
    """Return a text without differences of case and width, by this Python's version of Unicode."""
    return unicodedata.normalize("NFKC", text).casefold()


def pinned_fold(text: str) -> str:
    """Return a text without differences of case and width or invisible characters, alike on every Python."""
    return _assigned_run().sub(lambda run: python_fold(run[0]), _INVISIBLE.sub("", text))


def spelling_fold(text: str) -> str:
    """Return a text folded as by `pinned_fold`, and with one spelling for the forms of each word."""
    from tallybayes._columns import orthography  # ASCII never needs its patterns, which take time to compile.

    visible = _INVISIBLE.sub("", orthography.with_joined_letters(text))
    return _assigned_run().sub(lambda run: orthography.one_spelling(run[0]), visible)


Tokenizer = str | Callable[[str], Iterable[str]]

# Saved models depend on how a tokenizer cuts, so any change needs a new version. The first versions follow
# the running Python's Unicode, and split words at invisible characters.
BUILT_IN, _JIEBA = "built-in 3", "jieba 3"
FOLDS = {
    **dict.fromkeys(("built-in 1", "jieba"), python_fold),
    **dict.fromkeys(("built-in 2", "jieba 2"), pinned_fold),
    **dict.fromkeys((BUILT_IN, _JIEBA), spelling_fold),
}
TOKENIZERS = tuple(FOLDS)  # The older versions come first.
BUILT_INS = tuple(name for name in TOKENIZERS if name.startswith("built-in"))

_FEW_TOKENS = 4096  # A hash table for so many takes less time to clear than the longest text takes to find.
UNTRACED = np.zeros(0, np.int64)
_END, _BREAK, _END_CHARACTER = bytes([END]), bytes([BREAK]), chr(END)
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
    """Return what a new model's family holds for the option None, 'jieba' or a function."""
    return option if callable(option) else _JIEBA if option else BUILT_IN


def tokenizer_option(stored: Tokenizer) -> Any:
    """Return the option that stands for any version of a family's tokenizer."""
    return stored if callable(stored) else "jieba" if stored.startswith("jieba") else None


@cache
def built_in_rules(tokenizer: str, punctuation: bool) -> tuple[Array, Array]:
    """Return what `cut_units` must know of the characters."""
    pinned = FOLDS[tokenizer] is not python_fold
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
    """Return UTF-8 folded, apart from ASCII words. Python is slow to fold, so `cut_units` does those."""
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


def _encoded(cells: Sequence[Any], column: Name, tokenizer: Tokenizer) -> Array:
    """Return the texts as the bytes that `cut_units` cuts."""
    texts = [cell if type(cell) is str else as_text(cell) for cell in cells]
    if callable(tokenizer):
        return _joined([_cut_by(tokenizer, text) for text in texts])
    if tokenizer_option(tokenizer):
        return _joined([_cut_by(_jieba, FOLDS[tokenizer](text)) for text in texts])
    data = _joined([text.encode("utf-8", "replace") for text in texts])
    _check_lengths(data, column)
    return _folded(data, FOLDS[tokenizer])


def split_units(
    cells: Sequence[Any], column: Name, tokenizer: Tokenizer, punctuation: bool = False
) -> tuple[Tokens, bool]:
    """Return the texts' words and lone characters, and whether any ideographs are adjacent."""
    built_in = tokenizer in BUILT_INS
    try:
        plain = built_in and all(map(str.isascii, cells))
    except TypeError:  # Some cell is not a string.
        plain = False
    if plain:  # ASCII needs no folding here, and all its texts are encoded in one step.
        data = np.frombuffer(_END_CHARACTER.join([*cells, ""]).encode("latin-1"), np.uint8)
    else:
        data = _encoded(cells, column, tokenizer)
    if (size := len(data)) > CELL_BYTES:
        _check_lengths(data, column)
    kinds, forms = built_in_rules(tokenizer, punctuation) if built_in else _VERBATIM_RULES
    letters = np.empty(2 * size + SLACK, np.uint8)
    spans, bounds = np.empty((size, 2), np.int64), np.empty(len(cells) + 1, np.int64)
    count, paired = kernels.cut_units(data, kinds, forms, letters, spans, bounds)
    return Tokens(letters, spans[:count], bounds), paired


def join_units(units: Tokens, paired: bool, ngrams: int) -> Tokens:
    """Return each unit, followed by the n-grams that end with it. Overwrites the units' bounds."""
    if ngrams == 1 and not paired:
        return units
    letters, own, bounds = units
    spans = np.empty((len(own) * (ngrams + (ngrams == 1)), 2), np.int64)
    return Tokens(letters, spans[: kernels.list_ngrams(own, ngrams, bounds, spans)], bounds)


def tokenize(
    cells: Sequence[Any], column: Name, tokenizer: Tokenizer, ngrams: int, punctuation: bool = False
) -> Tokens:
    return join_units(*split_units(cells, column, tokenizer, punctuation), ngrams)


def with_pieces(
    tokens: Tokens, shortest: int, longest: int, keep_tokens: bool, traced: bool = False
) -> tuple[Tokens, Array]:
    """Return the character n-grams of the words and, if `traced`, the token that each comes from.

    With `keep_tokens`, each document becomes two: its tokens, and then their pieces.
    """
    letters, own, bounds = tokens
    size = own.item(-1) + 1 if len(own) else 0  # A piece may start at any of these letters.
    out = np.empty(size * (longest + 2) + SLACK, np.uint8)
    room = size * (longest - shortest + 1) + len(own)
    spans, sources = np.empty((room, 2), np.int64), np.empty(room, np.int64) if traced else UNTRACED
    out_bounds = np.empty(2 * len(bounds) - 1 if keep_tokens else len(bounds), np.int64)
    count = kernels.cut_pieces(
        letters, own, bounds, shortest, longest, keep_tokens, out, spans, out_bounds, sources
    )
    return Tokens(out, spans[:count], out_bounds), sources[:count] if traced else sources


def without_repeats(bounds: Array, ids: Array) -> Array:
    """Return each document's distinct ids, and all its unknown tokens. Overwrites `bounds` and `ids`."""
    longest = len(ids) if len(ids) < _FEW_TOKENS else int(np.diff(bounds).max())
    seen = np.zeros(4 << longest.bit_length(), np.int64)
    return ids[: drop_repeats(bounds, ids, seen)]
