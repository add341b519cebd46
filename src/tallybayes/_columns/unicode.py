"""What each character does in a text, and how texts are folded before they are cut.

Each Python knows another version of Unicode. The categories used here are those of Unicode 14, the version of
the oldest Python that is supported, and are read from a file. Unicode promises never to change how a
character that it has assigned is normalised or case-folded, so only those of version 14 are folded.
"""

import re
import unicodedata
from functools import cache
from pathlib import Path

import numpy as np

from tallybayes._kernels.tokens import GAP, IDEOGRAPH, LETTER, MARK, SIGN
from tallybayes._types import Array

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
_EMOJI = slice(0x1F300, 0x1FB00)  # the blocks to which new emoji are added
# Unicode's "default ignorable" characters, and the marks around an annotation.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)

# A category is one letter: L for letters and digits, M for marks, O for pictures, P for other symbols and
# punctuation, U for unassigned code points, and Z for the rest.
_CATEGORY = {"L": "L", "N": "L", "M": "M", "So": "O", "S": "P", "P": "P", "Cn": "U"}


def python_categories() -> Array:
    """Each character's category, as this Python's version of Unicode has it."""
    full = list(map(unicodedata.category, map(chr, range(_LAST + 1))))
    short = {name: _CATEGORY.get(name) or _CATEGORY.get(name[0], "Z") for name in set(full)}
    return np.array(list(map(short.get, full)), "S1")


def pinned_categories() -> Array:
    """Each character's category in Unicode 14."""
    runs = re.findall(r"([0-9a-f]+):([A-Z])", Path(__file__).with_name("unicode14.txt").read_text("ascii"))
    starts = [int(start, 16) for start, _ in runs]
    return np.array([category for _, category in runs], "S1").repeat(np.diff([*starts, _LAST + 1]))


def character_kinds(pinned: bool, punctuation: bool) -> Array:
    """For each code point, the kind by which `split_units` cuts."""
    categories = pinned_categories() if pinned else python_categories()
    kinds = np.full(len(categories), GAP, np.uint8)
    for category, kind in {b"L": LETTER, b"M": MARK, b"O": SIGN, b"P": SIGN if punctuation else GAP}.items():
        kinds[categories == category] = kind
    if pinned:
        kinds[_EMOJI][categories[_EMOJI] == b"U"] = SIGN
    kinds[ord("_")] = LETTER
    kinds[0xFE00:0xFE10] = kinds[0xFFFD] = GAP  # variation selectors, and the sign of an unreadable byte
    for first, last in (*UNSPACED, (_LAST, _LAST)):
        kinds[first : last + 1][kinds[first : last + 1] == LETTER] = IDEOGRAPH
    return kinds


@cache
def _assigned_run() -> re.Pattern[str]:
    assigned = np.append(pinned_categories() != b"U", False)
    edges = np.flatnonzero(np.diff(assigned, prepend=False)).reshape(-1, 2).tolist()
    ranges = "".join(f"{chr(first)}-{chr(end - 1)}" for first, end in edges)
    return re.compile(f"[{ranges}\U0002f800-\U0002fa1d]+")  # the only later characters that fold


def python_fold(text: str) -> str:
    """Without differences of case and width, as this Python's version of Unicode has them."""
    return unicodedata.normalize("NFKC", text).casefold()


def fold(text: str) -> str:
    """Without differences of case and width, and without invisible characters. The same on every Python."""
    return _assigned_run().sub(lambda run: python_fold(run[0]), _INVISIBLE.sub("", text))
