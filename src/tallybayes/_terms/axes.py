"""Give the values of a column their codes along one axis of a grid: numbers in bins, or categories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tallybayes._columns.cells import MISSING_NUMBERS, category_key
from tallybayes._columns.dates import DAY, PARTS, PLAIN_DATES, DateNotation, spelt
from tallybayes._kernels.grids import (
    BAND,
    bin_numbers,
)
from tallybayes._terms.base import MISSING
from tallybayes._terms.lookup import Index
from tallybayes._types import Array, Name

_MOST_EDGES = 1024
_FEWEST_EDGES, _MOST_DECIMALS = 4, 4  # So many edges show how numbers were rounded, to so many decimals.


@dataclass(eq=False)
class Bins:
    """A number's code is the count of `edges` at or below it. The last code is for a missing cell."""

    edges: Array
    slope: float | None = None  # If this is set, the number is one column less this multiple of another.
    part: str | None = None  # If this is set, the number is this part of a date.
    notation: DateNotation = PLAIN_DATES  # A model file gives it as a dict.
    lenient: bool = False  # If so, a cell that cannot be read is missing, rather than refused.

    def __post_init__(self) -> None:
        self.notation = DateNotation.restored(self.notation)
        self.edges = edges = np.array(self.edges, float)
        if edges.ndim != 1 or not np.isfinite(edges).all() or (edges[1:] <= edges[:-1]).any():
            raise ValueError("the edges of its bins are out of order")
        finite = self.slope is None or math.isfinite(self.slope)
        if len(edges) > _MOST_EDGES or self.part not in (None, *PARTS) or not finite:
            raise ValueError("it has bins of an unknown kind")
        self.missing = len(edges) + 1
        self.size = self.missing + 1
        # What was learned of one period says nothing of a later one, so time's last bin gives no evidence.
        self.silent = len(edges) if self.part == "time" else -1
        self.ordered = self.missing - (self.part == "time")  # So many of the first codes are neighbours.

    def codes(self, numbers: Array) -> Array:
        column, codes = np.ascontiguousarray(numbers, float)[:, None], np.empty((1, len(numbers)), np.int64)
        bin_numbers(
            column, np.array([[0, -1, 0, len(self.edges)]]), np.zeros(1), self.edges, np.empty(BAND), codes
        )
        return codes[0]

    def title(self, columns: Sequence[Name]) -> Name:
        if self.slope is None:
            return f"{columns[0]} ({self.part})" if self.part else columns[0]
        multiple = "" if abs(self.slope) == 1 else f"{abs(self.slope):g} "
        return f"{columns[0]} {'−' if self.slope > 0 else '+'} {multiple}{columns[1]}"

    def name_of(self, code: int) -> str:
        """Return the name of a bin that holds one hour, weekday, month or year."""
        return spelt(self.edges[code - 1] if code else self.edges[0] - 1, self.part or "")

    def groups(self, ranges: int) -> tuple[list[str], list[int]]:
        """Group the codes into a few runs for a reader, and return each run's name and first code."""
        if self.part not in (None, "time"):
            return [*map(self.name_of, range(self.missing)), MISSING], list(range(self.size))
        step = len(self.edges) // ranges + 1
        starts = [*range(0, self.missing, step), self.missing]
        return [*(self.range_name(*each) for each in pairwise(starts)), MISSING], starts

    def range_name(self, start: int, end: int) -> str:
        """Name the bins from `start` up to `end`. A range takes in both of the values that name it."""
        below, more = ("before", "later") if self.part else ("below", "more")
        if end == self.missing:
            every = f"any {'date' if self.part else 'number'}"
            return f"{self.spelt_edge(start - 1)} or {more}" if start else every
        if not start:
            return f"{below} {self.spelt_edge(end - 1)}"
        return " to ".join(dict.fromkeys([self.spelt_edge(start - 1), self.spelt_edge(end - 1, -1)]))

    def spelt_edge(self, place: int, steps: int = 0) -> str:
        """Write an edge. Among rounded values, it is the first above the edge, moved by so many steps."""
        edge = self.edges[place]
        if self._step:
            edge = (math.ceil(edge / self._step - 1e-6) + steps) * self._step
        if self.part:
            return spelt(edge, self.part).removeprefix("1970-01-01 " * bool(self.edges[-1] <= DAY))
        # The digits that are dropped are so far below a bin's width that they move no row across.
        widths = np.diff(self.edges[max(place - 1, 0) : place + 2])
        slack = 1e-5 * widths.min() if len(widths) and not self._step else 0
        near = next(own for d in range(17) if abs((own := float(f"{edge:.{d}e}")) - edge) <= slack)
        return f"{near:{',' * bool(abs(near) >= 10_000)}.15g}"

    @cached_property
    def _step(self) -> float:
        """The unit to which the values were rounded, such as a day or a cent, or else zero.

        Each edge lies halfway between two values, except that time's last lies a second after one.
        """
        if self.part:
            return DAY if self.part == "time" and np.isin(self.edges % DAY, (0, 1, DAY / 2)).all() else 1
        if len(self.edges) >= _FEWEST_EDGES and np.abs(self.edges).max() < 1e9:
            for decimals in range(_MOST_DECIMALS + 1):
                halves = 2 * self.edges * 10**decimals
                if np.abs(halves - halves.round()).max() < 1e-6 and np.diff(halves.round()).all():
                    return 10.0**-decimals
        return 0.0

    def stored(self) -> dict[str, Any]:
        options = {
            each.name: value for each in fields(self) if (value := vars(self)[each.name]) is not each.default
        }
        dates = {"notation": self.notation.stored()} if self.part else {}
        return options | dates | {"edges": self.edges.tolist()}


def calendar_bins(part: str, notation: DateNotation, lenient: bool) -> Bins:
    """Return an axis that has a bin for each hour, weekday, month or year."""
    first, last = {"hour": (0, 23), "weekday": (0, 6), "month": (1, 12), "year": (1900, 2100)}[part]
    return Bins(np.arange(first, last) + 1, part=part, notation=notation, lenient=lenient)


def is_missing_value(value: Any) -> bool:
    return type(value) is not int and (category_key(value) or "").lower() in MISSING_NUMBERS


class Categories:
    """A value's code is its place in `spellings`. Then come a code for missing cells and one for the rest."""

    ordered = 0
    part = slope = None
    lenient = True

    def __init__(self, spellings: list[list[str]], are_codes: bool = False) -> None:
        """Index the spellings. `are_codes` marks numbers that another axis reads as measurements."""
        self.spellings, self.are_codes = spellings, are_codes
        self.missing, self.other, self.size = len(spellings), len(spellings) + 1, len(spellings) + 2
        self.silent = self.other

    @cached_property
    def index(self) -> Index:
        return Index({key: code for code, keys in enumerate(self.spellings) for key in keys})

    def code(self, value: Any) -> int:
        if (code := self.index.find(value)) >= 0:
            return code
        return self.missing if is_missing_value(value) else self.other

    def title(self, columns: Sequence[Name]) -> Name:
        return f"{columns[0]} (code)" if self.are_codes else columns[0]

    def groups(self, ranges: int = 0) -> tuple[list[str], list[int]]:
        return [*(keys[0] for keys in self.spellings), MISSING, "(other)"], list(range(self.size))

    def stored(self) -> dict[str, Any]:
        return {"spellings": self.spellings} | ({"are_codes": True} if self.are_codes else {})


Axis = Bins | Categories


def restored_axis(stored: dict[str, Any]) -> Axis:
    if "edges" in stored:
        return Bins(**stored)
    listed = all(type(keys) is list and keys for keys in stored["spellings"])
    if not (listed and {str}.issuperset(map(type, chain.from_iterable(stored["spellings"])))):
        raise ValueError("a category has no spelling")
    return Categories(**stored)
