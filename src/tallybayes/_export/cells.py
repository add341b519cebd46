"""Read cells in formulas as the library does, in every spelling, and refuse those that it refuses."""

import datetime
import itertools
import math
import re
import sys
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from tallybayes._columns.amounts import Support
from tallybayes._columns.cells import (
    DIGIT,
    FLAGS,
    MISSING_NUMBERS,
    PLAIN_NUMBER,
    category_key,
    folded,
    is_number_key,
    is_unticked,
)
from tallybayes._columns.dates import DateNotation
from tallybayes._columns.schema import Schema
from tallybayes._export import formulas as f
from tallybayes._export.dates import Moment, read_date
from tallybayes._export.formats import shapes
from tallybayes._export.formulas import Formula, Spellings
from tallybayes._terms.lookup import Index
from tallybayes._types import Name

_PLANE = "".join(map(chr, range(0x10000)))
SPACES = "".join(filter(str.isspace, _PLANE))
LONGEST_PATTERN = 200  # Engines limit the size of patterns, so a longer text must be spelt exactly.
# A double would confuse longer whole numbers with their neighbours, so those are compared as text.
MOST_DIGITS = 15
_THOUSANDS = [shapes("", "+", "-"), shapes("0.000", "00.000", "000.000")]


@cache
def any_digit() -> str:
    """Return a pattern for a digit of any script. Unicode lists each script's ten in a row."""
    digits = DIGIT.findall("".join(map(chr, range(sys.maxunicode))))
    return f"[{''.join(f'{zero}-{nine}' for zero, nine in zip(digits[::10], digits[9::10], strict=True))}]"


@cache
def _alike() -> dict[str, str]:
    """Map each character to those that differ from it only in case or width, their representative first."""
    groups: dict[str, str] = {}
    for character in _PLANE:
        form = unicodedata.decomposition(character)
        if not form.startswith("<") or form.startswith(("<wide>", "<narrow>")):
            groups[folded(character)] = groups.get(folded(character), "") + character
    groups[""] = " " + SPACES.replace(" ", "")
    ordered = ("".join(sorted(group, key=lambda each: each != key)) for key, group in groups.items())
    return {character: group for group in ordered for character in group}


def variants(character: str) -> str:
    """Return the characters that the library takes for this one, their representative first."""
    return _alike().get(character, character)


def simplified(text: str) -> str:
    """Fold a text's case, width and spaces, as far as that can be done one character at a time."""
    return "".join(variants(character)[0] for character in " ".join(text.split()))


def _in_every_case(word: str) -> list[str]:
    return sorted(map("".join, itertools.product(*({letter, letter.upper()} for letter in word))))


def _as_typed(text: str) -> list[str]:
    """Return the ways in which a database spells a text in ISO 8601 that it has loaded as a time."""
    for kind in (datetime.datetime, datetime.time) if ":" in text else ():
        with suppress(ValueError):
            typed = re.sub(r"(\.\d+?)0+\b", r"\1", str(kind.fromisoformat(text)))
            return [typed, re.sub(r"([+-]\d\d):00$", r"\1", typed)]
    return []


def _spellings(index: Index, code: Callable[[Any], int], other: int) -> Spellings:
    """Tabulate what `code`, the term's own way to read a cell, gives for all that `index` knows."""
    gaps = [spelling for word in sorted(MISSING_NUMBERS) for spelling in _in_every_case(word)]
    exact = {text: code(text) for text in ["", *index.exact]}
    exact |= {text: code(text) for text in gaps if code(text) != other}
    known = [*index.exact, *index.loose]
    loose = {
        simplified(text): index.loose[folded(text)]
        for text in known
        if index.loose.get(folded(text), -1) >= 0 and len(text) <= LONGEST_PATTERN
    }
    for truth in ("true", "false"):
        # DuckDB loads a file's Yes and No as booleans, which would otherwise be unseen.
        alike = {code(word) for word in FLAGS if FLAGS[word] == FLAGS[truth]}
        if len(meant := {code(truth)} - {other} or alike - {other}) == 1:
            loose[truth] = meant.pop()
    numbers = {}
    for text in filter(is_number_key, known):
        if category_key(value := float(text)) == text:
            numbers[value] = code(text)
        elif PLAIN_NUMBER.fullmatch(text):  # It has more digits than a double holds.
            numbers.setdefault(value, code(text))
    typed = {each: code(text) for text in index.exact for each in _as_typed(text) if each not in exact}
    return Spellings(exact, numbers, loose, typed, other)


class CellFormulas:
    """This reader of cells gathers the columns that must be text, the faults that refuse a row, and gaps."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._faults: dict[tuple[object, ...], Formula] = {}  # The keys keep a fault from being listed twice.
        self._words: dict[Name, list[str]] = {}  # These columns take words, and have learned these ones.
        self.texts: set[str] = set()
        self.gaps: list[Formula] = []  # Each is the condition that some term does not know a cell.
        self._number, self._date = cache(f.cell_number), cache(read_date)

    def number(
        self,
        column: Name,
        limit: float,
        support: Support | None = None,
        flags: bool = False,
        lenient: bool = False,
    ) -> Formula:
        """Read a cell as a number. A word is infinity, which is refused unless the column is `lenient`."""
        x = self._number(column, flags)
        fault = (abs(x) > limit) & (abs(x) < math.inf) if lenient else abs(x) > limit
        if support:
            excludes: Callable[[Any], Any] = support.excludes  # A formula can make this comparison too.
            fault |= excludes(x)
        self._faults[column, limit, support, flags, lenient] = fault
        if lenient:
            self._words.setdefault(column, [])
        return x

    def category(self, column: Name, index: Index, code: Callable[[Any], int], other: int) -> Formula:
        """Read a cell as `code` reads the values that `index` knows, and any other value as `other`."""
        self.texts.add(str(column))
        found = f.category(column, _spellings(index, code, other))
        self._faults[column, "category"] = f.is_nan(found)
        self._words.setdefault(column, []).extend(key for key in index.exact if not is_number_key(key))
        return found

    def presence(self, column: Name) -> Formula:
        """Read a cell of any type as 0 if it is blank, and otherwise as 1."""
        self.texts.add(str(column))
        found = f.category(column, _spellings(Index({}), lambda value: int(not is_unticked(value)), other=1))
        return f.where(f.is_nan(found), 1, found)

    def date(self, column: Name, notation: DateNotation) -> Moment:
        """Read a cell as a date, and refuse any other that has a digit, since the library may read it."""
        self.texts.add(str(column))
        moment = self._date(column, notation)
        self._faults[column, notation] = moment.unreadable
        return moment

    def refused(self) -> Formula:
        """Return the condition that a row has no answer, once all its cells have been read."""
        faults = list(self._faults.values())
        for column, words in self._words.items():
            if column not in self._schema.verbatim:
                # The library may read a number in $12, unless it has learned that as a category.
                spelt = (abs(self._number(column, False)) >= math.inf) & f.has_digit(column)
                learned = Spellings(dict.fromkeys(words, 1), {}, {}, {}, 0)
                faults.append(spelt & (f.category(column, learned) < 1) if words else spelt)
        for column, notation in self._schema.notations.items():
            if notation.decimal == ",":  # Then the text 1.250 may be 1250.
                faults.append((f.match(column, _THOUSANDS) >= 0) & ~f.is_typed(column))
        return f.total([0, *(f.where(fault, 1, 0) for fault in faults)]) > 0
