"""The axes of a grid. An axis gives each cell of a column a code: its bin, or its category."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np

from tallybayes._columns.cells import MISSING_NUMBERS, category_key
from tallybayes._columns.dates import PARTS, spelt
from tallybayes._terms.lookup import Index
from tallybayes._terms.parts import MISSING
from tallybayes._types import Array, Name

_MOST_EDGES = 1024


@dataclass(eq=False)
class Bins:
    """A number's code is the count of `edges` at or below it. The last code is for a missing cell."""

    edges: Array
    slope: float | None = None  # if set, the number is one column less this multiple of another
    part: str | None = None  # if set, the number is this part of a date
    day_first: bool | None = None
    lenient: bool = False  # whether a cell that cannot be read is missing, rather than refused

    def __post_init__(self) -> None:
        self.edges = edges = np.array(self.edges, float)
        if edges.ndim != 1 or not np.isfinite(edges).all() or (edges[1:] <= edges[:-1]).any():
            raise ValueError("the edges of its bins are out of order")
        if len(edges) > _MOST_EDGES or self.part not in (None, *PARTS) or not abs(self.slope or 0) < np.inf:
            raise ValueError("it has bins of an unknown kind")
        self.missing = len(edges) + 1
        self.size = self.missing + 1
        # What was learned of one period says nothing of a later one, so time's last bin gives no evidence.
        self.silent = len(edges) if self.part == "time" else -1
        self.ordered = self.missing - (self.part == "time")  # how many of the first codes are neighbours

    def codes(self, numbers: Array) -> Array:
        return np.append(self.edges, np.nan).searchsorted(numbers, "right")  # NaN sorts last

    def title(self, columns: Sequence[Name]) -> Name:
        if self.slope is None:
            return f"{columns[0]} ({self.part})" if self.part else columns[0]
        multiple = "" if abs(self.slope) == 1 else f"{abs(self.slope):g} "
        return f"{columns[0]} {'−' if self.slope > 0 else '+'} {multiple}{columns[1]}"

    def name_of(self, code: int) -> str:
        """Of a bin that holds one hour, weekday, month or year."""
        return spelt(self.edges[code - 1] if code else self.edges[0] - 1, self.part or "")

    def groups(self, ranges: int) -> tuple[list[str], list[int]]:
        """For a reader: the names of a few runs of codes, and the first code of each."""
        if self.part not in (None, "time"):
            return [*map(self.name_of, range(self.missing)), MISSING], list(range(self.size))
        step = len(self.edges) // ranges + 1
        edges = self.edges[step - 1 :: step]
        ends = [spelt(edge, self.part) if self.part else f"{edge:.8g}" for edge in edges]
        below, more = ("before", "later") if self.part else ("below", "more")
        between = [f"{low} to {high}" for low, high in pairwise(ends)]
        names = [f"{below} {ends[0]}", *between, f"{ends[-1]} or {more}"] if ends else ["any number"]
        return [*names, MISSING], [*range(0, self.missing, step), self.missing]

    def stored(self) -> dict[str, Any]:
        options = {
            each.name: value for each in fields(self) if (value := vars(self)[each.name]) is not each.default
        }
        return options | {"edges": self.edges.tolist()}


def calendar_bins(part: str, day_first: bool | None, lenient: bool) -> Bins:
    """A bin for each hour, weekday, month or year."""
    first, last = {"hour": (0, 23), "weekday": (0, 6), "month": (1, 12), "year": (1900, 2100)}[part]
    return Bins(np.arange(first, last) + 1, part=part, day_first=day_first, lenient=lenient)


def is_blank(value: Any) -> bool:
    return (category_key(value) or "").lower() in MISSING_NUMBERS


class Categories:
    """A value's code is its place in `spellings`. Then come a code for missing cells and one for the rest."""

    ordered = 0
    part = slope = None
    lenient = True

    def __init__(self, spellings: list[list[str]], are_codes: bool = False) -> None:
        """`are_codes` is for numbers that another axis reads as measurements."""
        self.spellings, self.are_codes = spellings, are_codes
        self.index = Index({key: code for code, keys in enumerate(spellings) for key in keys})
        self.missing, self.other, self.size = len(spellings), len(spellings) + 1, len(spellings) + 2
        self.silent = self.other

    def code(self, value: Any) -> int:
        if (code := self.index.find(value)) >= 0:
            return code
        return self.missing if is_blank(value) else self.other

    def title(self, columns: Sequence[Name]) -> Name:
        return f"{columns[0]} (code)" if self.are_codes else columns[0]

    def groups(self, ranges: int = 0) -> tuple[list[str], list[int]]:
        return [*(keys[0] for keys in self.spellings), MISSING, "(other)"], list(range(self.size))

    def stored(self) -> dict[str, Any]:
        return {"spellings": self.spellings} | ({"are_codes": True} if self.are_codes else {})


Axis = Bins | Categories


def restored_axis(stored: dict[str, Any]) -> Axis:
    return Bins(**stored) if "edges" in stored else Categories(**stored)
