"""List the formats in which an export reads dates: ISO 8601, and the one that a column was learned in.

A match gives one number, whose digits are YYYYMMDDhhmmss. A digit before those holds the flags below.
"""

import itertools
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tallybayes._columns.column import Column
from tallybayes._columns.date_names import vocabulary
from tallybayes._columns.dates import PLAIN_DATES, DateNotation, seconds
from tallybayes._export.formulas import Piece

FLAG, YEAR, MONTH, DAY, HOUR, MINUTE = 10**14, 10**10, 10**8, 10**6, 10**4, 100
AM, PM, SHORT_YEAR = 1, 2, 3  # The last is added to either of the others.

_WORTHS = {"Y": YEAR, "y": YEAR, "m": MONTH, "d": DAY, "H": HOUR, "I": HOUR, "M": MINUTE, "S": 1}
_SAMPLE_DIGITS = {YEAR: "2001", MONTH: "02", DAY: "03", HOUR: "04", MINUTE: "05", 1: "06"}
_TOKEN = re.compile(r"%dth\b|%[^%]|%%|\s+|[^%\s]+")
_SPACE = re.compile(r"\s")
_TO_WIDE = {code: code + 0xFEE0 for code in map(ord, string.punctuation)}
_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Format(NamedTuple):
    """A format is the pieces of a text in order, and the number that stands for the fields that it lacks."""

    pieces: list[Piece]
    implied: int


def _words(words: Iterable[str], value: Callable[[str], int] = lambda word: 0) -> Piece:
    """Return a piece for some words, in the cases, widths and spaces that people write them in."""
    return Piece(
        {
            spelling.translate(_TO_LOWER): value(word)
            for word in words
            for cased in (word, word.upper(), word.title(), word.translate(_TO_WIDE))
            for spelling in (cased, *(_SPACE.sub(space, cased) for space in " \xa0\u202f"))
        }
    )


def _names(values: Mapping[str, int], after: str) -> Piece:
    """Return a piece for some names, which may end in a dot unless what comes `after` begins with one."""
    names = {name + dot: values[name] for name in values for dot in ("", "." * (after[:1] != "."))}
    return _words(names, names.__getitem__)


def shapes(*spellings: str, worth: int = 0) -> Piece:
    """Return a piece in whose spellings each 0 stands for any digit."""
    return Piece(dict.fromkeys(spellings, 0), shaped=True, worth=worth)


_FRACTIONS = ["0" * length for length in range(1, 10)]
_OFFSETS = [
    sign + hours for sign in ("+", "-", "−", " +", " -") for hours in ("0", "00", "0000", "0:00", "00:00")
]
# These are names such as EST and MESZ. A pattern for any word would take PM for a zone.
_ZONES = [
    "".join(each) for each in itertools.product(string.ascii_lowercase, ("", "e"), ("", "s", "d"), "tz")
]
_REMARK = Piece({"": 0, "(": 0, " (": 0}, runs_on=True)


def _pieces(pattern: str, notation: DateNotation) -> Iterator[Piece]:
    tokens, known = _TOKEN.findall(pattern), vocabulary(notation.language)
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        match token:
            case "%b":
                yield _names({name: month * MONTH for name, month in known.month_spellings.items()}, after)
            case "%p":
                flags = {name: PM if hours else AM for name, hours in known.half_spellings.items()}
                yield _names({name: flag * FLAG for name, flag in flags.items()}, after)
            case "%a":
                yield _names(dict.fromkeys(known.weekday_spellings, 0), after)
            case "%f":
                yield shapes(*_FRACTIONS)
            case "%z":
                yield from (
                    _words(["", "z", "utc", "gmt", "msk", "wib", "wita", *_ZONES]),
                    shapes("", *_OFFSETS),
                )
                yield from () if after else [_REMARK]
            case "%dth":
                yield from (shapes("00", "0", worth=DAY), _words(["th", "st", "nd", "rd"]))
            case "%Y" | "%y":
                yield shapes("0000" if token == "%Y" else "00", worth=YEAR)
            case "%m" | "%d" | "%H" | "%I" | "%M" | "%S":
                touches = re.search(r"%[YymdHIMSf]|\d\n|\n\d", f"{before}\n{after}")
                yield shapes("00", *(() if touches else "0"), worth=_WORTHS[token[1]])
            case _ if token.isspace():
                yield _words([" ", "  "])
            case _ if re.match("%[^%]", token):  # No other directive is read.
                yield Piece({})
            case _:  # Arabic adds marks of direction, and Hindi has a sign after only its shortened months.
                text = token.lower().replace("%%", "%")
                yield _words([text, f"\u200f{text}", f"{text}\u200f", text[1:] if before == "%b" else text])


def _format(pieces: list[Piece], short_year: bool = False) -> Format:
    # A piece for the month's name has no worth, but January's value is one.
    worths = {worth for piece in pieces for worth in (piece.worth, *piece.spellings.values())}
    implied = sum(n * worth for worth, n in {YEAR: 1970, MONTH: 1, DAY: 1}.items() if worth not in worths)
    return Format(pieces, implied + short_year * SHORT_YEAR * FLAG)


def _sample_seconds(pieces: list[Piece], place: int, notation: DateNotation) -> list[float]:
    """Return what the library reads in a date with each spelling of one piece, and the others' first."""

    def filled(piece: Piece, spelling: str) -> str:
        return _SAMPLE_DIGITS[piece.worth][-len(spelling) :] if piece.worth else spelling

    firsts = [filled(piece, next(iter(piece.spellings))) for piece in pieces]
    before, after = "".join(firsts[:place]), "".join(firsts[place + 1 :])
    texts = [before + filled(pieces[place], each) + after for each in pieces[place].spellings]
    return seconds(Column(texts), notation).tolist()


def _learned(pattern: str, notation: DateNotation) -> Iterator[Format]:
    """Yield a pattern's format with only the spellings that the library reads, if there are such."""
    pieces = list(_pieces(pattern, notation))
    for place, piece in enumerate(pieces):
        if not all(each.spellings for each in pieces):
            return
        read = zip(piece.spellings.items(), _sample_seconds(pieces, place, notation), strict=True)
        pieces[place] = piece._replace(spellings=dict(pair for pair, moment in read if np.isfinite(moment)))
    yield _format(pieces, "%y" in _TOKEN.findall(pattern))


def learned_formats(notation: DateNotation) -> list[Format]:
    """Return the format that a column was learned in. Some models know only the order of day and month."""
    patterns = [notation.pattern]
    if not notation.pattern and notation.day_first is not None:
        order = ("%d", "%m") if notation.day_first else ("%m", "%d")
        dates = [*(mark.join([*order, "%Y"]) for mark in "/-."), "/".join([*order, "%y"])]
        clocks = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
        patterns = [date + clock for date in dates for clock in clocks]
    # Unless the user says otherwise, digits alone are a number.
    patterns = [each for each in patterns if notation.given or not re.fullmatch("(%[YmdHMS])*", each)]
    return [found for pattern in patterns for found in _learned(pattern, notation)]


def _iso(pattern: str) -> list[Piece]:
    fields = (shapes("0000" if each == "Y" else "00", worth=_WORTHS.get(each, 0)) for each in pattern)
    return [field if field.worth else Piece({each: 0}) for field, each in zip(fields, pattern, strict=True)]


_DATE, _BEFORE_TIME, _ZONE = _iso("Y-m-d"), Piece({" ": 0, "t": 0}), shapes("", "z", " utc", *_OFFSETS)
_SECONDS = [*_iso("H:M:S"), shapes("", *(f".{digits}" for digits in _FRACTIONS))]
_CLOCKS = [[*_iso("H:M"), _ZONE], [*_SECONDS, _ZONE]]
ISO_FORMATS = [*map(_format, [_DATE, *([*_DATE, _BEFORE_TIME, *clock] for clock in _CLOCKS), *_CLOCKS])]


def overrules_iso(notation: DateNotation) -> bool:
    """Return whether the user's format gives some ISO text another meaning, as %Y-%d-%m does."""
    return notation.given and not all(
        np.array_equal(_sample_seconds(pieces, place, notation), _sample_seconds(pieces, place, PLAIN_DATES))
        for pieces, _ in ISO_FORMATS
        for place in range(len(pieces))
    )
