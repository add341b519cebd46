"""The ways to spell a column's categories, as tables that an engine can use without Python's Unicode."""

import itertools
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from tallybayes._columns.cells import (
    FLAGS,
    MISSING_NUMBERS,
    PLAIN_NUMBER,
    category_key,
    folded,
    is_number_key,
)
from tallybayes._terms.lookup import Index

_PLANE = "".join(map(chr, range(0x10000)))
SPACES = "".join(filter(str.isspace, _PLANE))
LONGEST_PATTERN = 200  # characters: engines limit the size of patterns
# A double would confuse longer whole numbers with their neighbours, so those are compared as text.
MOST_DIGITS = 15


class Spellings(NamedTuple):
    """A cell, less its padding, gets the code in `exact`, or else in `numbers` if it is a plain number and
    in `loose` if not, or else `other`. A missing cell is the empty text."""

    exact: dict[str, int]
    numbers: dict[float, int]
    loose: dict[str, int]  # by `simplified` text
    other: int


@cache
def _alike() -> dict[str, str]:
    """For each character, those that differ from it only in case or width, led by their representative."""
    groups: dict[str, str] = {}
    for character in _PLANE:
        form = unicodedata.decomposition(character)
        if not form.startswith("<") or form.startswith(("<wide>", "<narrow>")):
            groups[folded(character)] = groups.get(folded(character), "") + character
    groups[""] = " " + SPACES.replace(" ", "")
    ordered = ("".join(sorted(group, key=lambda each: each != key)) for key, group in groups.items())
    return {character: group for group in ordered for character in group}


def variants(character: str) -> str:
    return _alike().get(character, character)


def simplified(text: str) -> str:
    """As much of `folded` as can be done one character at a time."""
    return "".join(variants(character)[0] for character in " ".join(text.split()))


def _in_every_case(word: str) -> list[str]:
    return sorted(map("".join, itertools.product(*({letter, letter.upper()} for letter in word))))


def spellings_of(index: Index, code: Callable[[Any], int], other: int) -> Spellings:
    """Found by asking `code`, which is how the term itself reads a cell, about all that `index` knows."""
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
        elif PLAIN_NUMBER.fullmatch(text):  # with more digits than a double holds
            numbers.setdefault(value, code(text))
    return Spellings(exact, numbers, loose, other)
