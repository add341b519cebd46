"""Say what one cell means. Frames, files and single rows all come through here, so they cannot disagree."""

import math
import numbers
import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from typing import Any

import numpy as np

from tallybayes._columns.marks import Surround, taken_apart
from tallybayes._errors import quoted
from tallybayes._json import printed

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
# Among words these may be real values (NA is Namibia), so they are missing only among numbers.
MISSING_NUMBERS = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "/", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n"}
    | set(map(str.lower, SPREADSHEET_ERRORS))
)
_UNTICKED = MISSING_NUMBERS - {"none"}
_TRUTHS = {"true": "1", "false": "0"}
FLAGS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
DIGIT = re.compile(r"\d")
_SEQUENCE = re.compile(r"[A-Za-z]{10}[A-Za-z*-]{30}")  # The marks stand for stops and gaps.
_TYPESET = str.maketrans("‘’“”‐–—−", "''\"\"----")  # Word processors and phones write these.
_NAN_TYPES, _BOOLS = (float, np.floating, np.datetime64), (bool, np.bool_)
_NUMBER_TYPES = (float, int, numbers.Real, Decimal, np.bool_)


def _unsigned(whole: str = r"\d+", mark: str = r"\.", exponent: str = r"[eE][+-]?\d+") -> str:
    """Return the one grammar of a number. The patterns below each allow some of its spellings."""
    return rf"(({whole})({mark}\d*)?|{mark}\d+)({exponent})?"


def _written(mark: str, groups: str) -> re.Pattern[str]:
    return re.compile(_unsigned(rf"{groups}|\d++", mark), re.ASCII)


# Programs write a number so, and `float` reads it.
NUMBER = re.compile(rf"[+-]?({_unsigned()}|inf|infinity)", re.ASCII | re.IGNORECASE)
# Only these are numbers among categories, where 007 and 2E3 are codes.
PLAIN_NUMBER = re.compile("[+-]?" + _unsigned(r"0|[1-9]\d*", exponent=r"[eE][+-]\d\d?"), re.ASCII)
# People write a number's digits so, with either decimal mark. Groups of two digits are the Indian style.
WRITTEN_NUMBER = {
    ".": _written(r"\.", r"[1-9]\d{0,2}(?:[, ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}"),
    ",": _written(",", r"[1-9]\d{0,2}(?:[. ']\d{3})+"),
}


def is_missing(value: Any) -> bool:
    if isinstance(value, _NAN_TYPES):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if is_missing(value) else printed(value)


def as_shown(value: Any) -> str:
    """Write a cell as a person would: a whole number without a fraction, and a date without midnight."""
    return value if isinstance(value, str) else re.sub(r"(\.0|[ T]00:00(:00(\.0+)?)?)$", "", as_text(value))


def as_number(value: Any, flags: bool = False) -> float:
    """Return a cell's number, or NaN if it is missing. Raises ValueError for a word.

    With `flags`, yes and no are 1 and 0.
    """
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
    """Return the spelling under which a value is tallied, or None if it is missing.

    So 1, 1.0 and ' 1' are one category.
    """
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


def _surround_of_number(text: str) -> Surround | None:
    """Return what surrounds a number in any notation, or None if the cell holds no such number."""
    if not DIGIT.search(text):
        return None
    (digits,), (around,) = taken_apart([text])
    return around if any(pattern.fullmatch(digits) for pattern in WRITTEN_NUMBER.values()) else None


def looks_like_number(text: str) -> bool:
    """Return whether a cell is a number even on its own, as 12,5 and (3) and $1,200.50 are, and Q1 is not."""
    around = _surround_of_number(text)
    return around is not None and all(mark.familiar for mark in around.marks)


def is_spelt_number(value: Any) -> bool:
    """Return whether a cell may be a number, with any marks, but `as_number` cannot read it as it stands."""
    return isinstance(value, str) and not NUMBER.fullmatch(value.strip()) and bool(_surround_of_number(value))


def is_sequence(text: str) -> bool:
    """Return whether a cell begins with a long run of letters, as DNA and proteins are written."""
    return _SEQUENCE.match(text) is not None


def is_placeholder(text: str) -> bool:
    """Return whether a cell would be missing among numbers."""
    return text.strip().lower() in MISSING_NUMBERS


def placeholders_among(texts: Collection[str]) -> set[str]:
    """Return the cells that would be missing among numbers."""
    none = MISSING_NUMBERS.isdisjoint(map(str.lower, map(str.strip, texts)))
    return set() if none else set(filter(is_placeholder, texts))


def is_unticked(value: Any) -> bool:
    """Return whether a tick box is empty. "None" does not count, since it may be what the box is called."""
    return as_text(value).strip().lower() in _UNTICKED


def folded(text: str) -> str:
    """Return a text without the differences of case, width, spacing and typography that readers overlook."""
    if text.startswith(("[", "{")):
        text = respelt(text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPESET)
    text = " ".join(text.casefold().split())
    return _TRUTHS.get(text, text)


def all_folded(texts: Collection[str]) -> list[str]:
    """Return each text folded. Where all are tidy ASCII, only their case is left to fold."""
    joined = f" {' '.join(texts)} "
    if not (joined.isascii() and joined.isprintable()) or "  " in joined or "[" in joined or "{" in joined:
        return [*map(folded, texts)]
    lower = [*map(str.lower, texts)]
    return [*map(_TRUTHS.get, lower, lower)]


_TOKEN = re.compile(
    r"""(?P<gap>[\s,)]++|(?:array|Decimal|np\.\w+)\(|dtype=\w+)"""
    r"""|(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    r"|(?P<bare>(?i:-?\d[\d.]*+(?:e[+-]?\d+)?|true|false|-?inf(?:inity)?|nan)(?![\w+-]))"
    r"|(?P<null>null|None)|(?P<mark>[][{}:])|.",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:x[\da-f]{2}|u[\da-fA-F]{4}|U000[\da-f]{5}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_NULL = "null"
_LONGEST_RECORD = 10_000  # A longer cell is no category, and would be slow to read.


def respelt(text: str) -> str:
    """Return one spelling for a list or a record, whether JSON, Python or NumPy printed it.

    Any other text comes back as it is. A Parquet struct puts keys in one order and fills in absent ones, so
    neither order nor nulls count. Nor do the quotes around a number, which a JSON file's nested cells are
    given.
    """
    if not text.startswith(("[", "{")) or not text.endswith(("]", "}")) or len(text) > _LONGEST_RECORD:
        return text
    opened: list[list[str]] = [[]]
    for token in _TOKEN.finditer(text):
        kind, word = token.lastgroup, token[0]
        if kind in ("string", "bare"):
            item = category_key(_ESCAPE.sub(_unescaped, word[1:-1]) if kind == "string" else word) or ""
            opened[-1].append(_NULL if item in ("nan", "NaN") else repr(item))
        elif kind == "null" or word == ":":
            opened[-1].append(_NULL if kind == "null" else word)
        elif word in ("[", "{"):
            opened.append([word])
        elif word in ("]", "}") and len(opened) > 1 and (whole := _closed(opened.pop(), word)):
            opened[-1].append(whole)
        elif kind != "gap":
            return text
    return opened[0][0] if len(opened) == len(opened[0]) == 1 else text


def _closed(parts: list[str], closing: str) -> str | None:
    """Return the spelling of a list or a record from its opening bracket and items, or None if it is bad."""
    opening, *items = parts
    if opening + closing == "[]" and ":" not in items:
        return f"[{', '.join(items)}]"
    if opening + closing != "{}" or len(items) % 3 or set(items[1::3]) - {":"}:
        return None
    pairs = sorted(zip(items[::3], items[2::3], strict=True))
    return "{" + ", ".join(f"{name}: {value}" for name, value in pairs if value != _NULL) + "}"


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[0][1:]
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)
