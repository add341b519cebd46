"""What one cell means. Frames, files and single rows all come through here, so they cannot disagree."""

import math
import numbers
import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

from tallybayes._errors import quoted

# Among words these may be real values (NA is Namibia), so they are missing only among numbers.
MISSING_NUMBERS = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "#n/a", "\\n"}
)
_TRUTHS = {"true": "1", "false": "0"}
FLAGS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
NUMBER = re.compile(r"[+-]?((\d+(?:\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
# Stricter, for categories: 007 and 2E3 are codes.
PLAIN_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]\d\d?)?", re.ASCII)
_TYPESET = str.maketrans("‘’“”‐–—−", "''\"\"----")  # as word processors and phones replace them
_NAN_TYPES, _BOOLS = (float, np.floating, np.datetime64), (bool, np.bool_)
_NUMBER_TYPES = (float, int, numbers.Real, Decimal, np.bool_)


def is_missing(value: Any) -> bool:
    if isinstance(value, _NAN_TYPES):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if is_missing(value) else str(value)


def as_number(value: Any, flags: bool = False) -> float:
    """NaN where the cell is missing. With `flags`, yes and no are 1 and 0. Raises ValueError for a word."""
    if isinstance(value, _NUMBER_TYPES):
        try:
            return float(value)
        except OverflowError:
            return math.inf
    text = as_text(value).strip()
    if NUMBER.fullmatch(text):
        return float(text)
    if text.lower() in MISSING_NUMBERS:
        return math.nan
    if flags and text.lower() in FLAGS:
        return FLAGS[text.lower()]
    raise ValueError(
        f"{quoted(value)} is not a number. Correct it or leave the cell empty; "
        "if the column holds categories, give it the family 'categorical'."
    )


def category_key(value: Any) -> str | None:
    """The spelling under which a value is tallied, or None where it is missing: 1, 1.0 and ' 1' are one."""
    if type(value) is int:
        return str(value)
    if isinstance(value, _BOOLS):
        return "true" if value else "false"
    text = as_text(value).strip()
    if text in ("", "?"):
        return None
    if not PLAIN_NUMBER.fullmatch(text):
        return text.lower() if text.lower() in _TRUTHS else text
    plain = f"{Decimal(text):f}"
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    return "0" if plain == "-0" else plain


def is_number_key(key: str) -> bool:
    return NUMBER.fullmatch(key) is not None


def folded(text: str) -> str:
    """Without the differences of case, width, spacing and typography that a reader would overlook."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPESET)
    text = " ".join(text.casefold().split())
    return _TRUTHS.get(text, text)
