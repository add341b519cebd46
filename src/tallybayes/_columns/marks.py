"""Take a written number apart into its digits, its sign and its marks, such as R$, 円, km/h or CR."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

_LOOKALIKES = {"−": "-", "–": "-", "’": "'", "٫": ".", "٬": "'", "،": ",", "٪": "%"}
# The digits after a mark's letters are its own in m2 and l/100km.
_CELL = re.compile(
    r"^(?:([^\d\n]{0,60}+)((?>\d(?:[\d., ']*\d)?(?:[.,]?[eE][+-]?\d+)?))"
    r"([^\d\n]{0,60}+(?:(?:(?<=[mмst^])[23]|(?<=\w/)100)[^\d\n]{0,9}+)?)$|.*)",
    re.MULTILINE,
)
_BEFORE = re.compile(r" *+([-+(]?) *+(.*?) *([-+(]?) *")
_AFTER = re.compile(r"([.,]?)((?<=[.,])[-—]{1,2}|/-)? *+([-)]?)(?: *\((.+)\)|(.*?)) *([-)]?) *")
_NEGATIVE = {("", ""): False, ("+", ""): False, ("-", ""): True, ("", "-"): True, ("(", ")"): True}
_FAMILIAR = re.compile(
    r" *(?:%|元|°[CF]|USD|EUR|GBP|CNY)| +(?:[kmµ]?[gm]|cm|ms|s|min|h|m?[lL]|k?Hz|V|k?Wh?|[kMG]B)"
)
_SYMBOLS, _JOINTS = "%‰′″\"'", " ./·-^²³0123"
_LONGEST, _MOST_WORDS, _SHORT = 24, 3, 3
_POWERS = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "천": 3, "만": 4, "억": 8}
_LETTERS = re.compile(r"[a-zA-Z]+|.")


class Mark(NamedTuple):
    """A mark is a word or a symbol that stands before or after a number."""

    spelling: str
    key: str  # Spellings that differ only in case, dots and spaces share this.
    familiar: bool  # A currency's symbol or a common unit makes an amount of even one cell.
    before: bool
    apart: bool  # It does not run into the digits, as the letters of the codes A12 and 12A do.

    @property
    def is_short(self) -> bool:
        return _letters(self.key) <= _SHORT


@dataclass(frozen=True, eq=False)  # Cells share one, and are grouped far more quickly by its identity.
class Surround:
    """Holds all that stands around a number's digits."""

    marks: tuple[Mark, ...] = ()  # There is at most one on each side.
    negative: bool = False
    joined: bool = False  # A hyphen or a dot joins a mark to the digits, as in Rs.-5, INV-5 and 5.jpg.
    lead: str = ""  # This is the decimal mark of .5.
    tail: str = ""  # This is the decimal mark of 5. or of 5,-.
    dash: bool = False  # A dash stands in place of the decimals, as in 5,-.
    power: int = 0  # If the last mark starts with a scale, such as K or 万, this is its power of ten.
    unscaled: tuple[Mark, ...] = ()  # These are the marks without that scale.


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _is_currency(character: str) -> bool:
    return unicodedata.category(character) == "Sc"


def _plain(character: str) -> str:
    """Return a character's ASCII form, if it is a digit, a space or a sign. Direction marks are dropped."""
    kind = unicodedata.category(character)
    if kind == "Nd":
        return str(unicodedata.decimal(character))
    if kind == "Zs" or unicodedata.decomposition(character).startswith("<wide>"):
        return unicodedata.normalize("NFKC", character)
    return "" if kind == "Cf" else _LOOKALIKES.get(character, character)


def mark_key(spelling: str) -> str:
    return unicodedata.normalize("NFKC", spelling).casefold().replace(".", "").replace(" ", "")


def is_mark(spelling: str) -> bool:
    """Return whether a text is a few short words or symbols, with only dots or strokes among them."""
    core = [each for each in spelling if each not in _JOINTS]
    kinds = (unicodedata.category(each) for each in core if each not in _SYMBOLS)
    return (
        bool(core)
        and len(spelling) <= _LONGEST
        and len(spelling.split()) <= _MOST_WORDS
        and all(kind[0] in "LM" or kind in ("Sc", "So") for kind in kinds)
    )


def _marks(written: str, before: bool) -> tuple[Mark, ...]:
    """Return the mark on one side, if any. It is `written` with the space that parts it from the digits."""
    if not (spelling := " ".join(written.split())):
        return ()
    currency = any(map(_is_currency, spelling)) and _letters(spelling) <= _SHORT
    familiar = currency or bool(_FAMILIAR.fullmatch(spelling if before else written))
    nearest = written[-1 if before else 0]
    apart = nearest.lower() == nearest.upper() or (not before and len(spelling) > 1)
    return (Mark(spelling, mark_key(spelling), familiar, before, apart),)


def scale_of(spelling: str) -> tuple[int, str]:
    """Return the power of ten that a mark starts with, and the rest. The k of km and the m of m² are none."""
    first = match[0] if (match := _LETTERS.match(spelling)) else ""
    rest = spelling[len(first) :]
    if (
        len(first) == 1
        and first.isalpha()
        and (digits := f"{unicodedata.numeric(first, 0):.0f}")[1:3] == "00"
    ):
        return len(digits) - 1, rest  # Unicode knows the numerals of Chinese and Japanese.
    ends = not first.isascii() or not rest or rest[0] == " " or _is_currency(rest[0])
    return (_POWERS[first.lower()], rest) if ends and first.lower() in _POWERS else (0, spelling)


@lru_cache(256)
def _surround(before: str | None, after: str) -> Surround | None:
    """Read what stands before and after some digits, or return None if that makes them no number."""
    if before is None:
        return None
    last = before[-2:-1]  # The dot of Rs.500 is no decimal point, but that of $.50 is.
    lead = before[-1] if before.endswith((".", ",")) and (last in " -+(" or _is_currency(last)) else ""
    start, end = _BEFORE.fullmatch(before.removesuffix(lead)), _AFTER.fullmatch(after)
    assert start and end
    tail, dash, inner, bracketed, suffix, outer = end.groups("")
    negative = _NEGATIVE.get((start[1] + start[3], inner + outer))
    first = _marks(start[2] + " " * (" " in before[start.end(2) :]), True)
    marks = first + _marks(" " * (" " in after[: len(tail) + 2]) + (bracketed or suffix).strip(), False)
    if negative is None or start[2].startswith(("'", '"')) or not all(is_mark(m.spelling) for m in marks):
        return None
    power, rest = scale_of(marks[-1].spelling) if marks != first else (0, "")
    if rest and not is_mark(rest):
        power = 0
    unscaled = first + _marks(rest, False) if power else marks
    joined = start[3] == "-" or (marks != first and (inner == "-" or bool(tail and not dash)))
    return Surround(marks, negative, joined, lead, tail, bool(tail and dash == "-"), power, unscaled)


def taken_apart(cells: Sequence[object]) -> tuple[list[str], list[Surround | None]]:
    """Return each cell's digits in ASCII, with their decimal and group marks, and what surrounds them.

    That is None for a cell that is no string, or that cannot be a number.
    """
    if not len(cells):
        return [], []
    # One search or replacement in the lines of one text is much quicker than one in each cell.
    text = "\n".join([cell.strip().replace("\n", "\t") if isinstance(cell, str) else "" for cell in cells])
    for character in () if text.isascii() else set(text):
        if not character.isascii() and (plain := _plain(character)) != character:
            text = text.replace(character, plain)
    parts = _CELL.split(text)  # Unlike a search, this makes no tuple for each cell.
    surrounds = list(map(_surround, parts[1::4], parts[3::4]))
    pairs = zip(parts[2::4], surrounds, strict=True)
    return [around.lead + digits + around.tail if around else "" for digits, around in pairs], surrounds
