"""Lay the cells of some grids out in one table, and find the cells that each row falls in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from tallybayes._columns.cells import MISSING_NUMBERS, category_key
from tallybayes._columns.dates import DAY, PARTS, PLAIN_DATES, DateNotation, checked_seconds, part_of, spelt
from tallybayes._columns.table import Coder, Table
from tallybayes._kernels.blurring import LENT, blur_cells
from tallybayes._kernels.grids import (
    BAND,
    CODE_BITS,
    add_cells,
    bin_numbers,
    find_cells,
    unpack_codes,
)
from tallybayes._kernels.lanes import LANES
from tallybayes._terms.base import MISSING
from tallybayes._terms.lookup import Index
from tallybayes._types import Array, Name, Names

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


_MOST_CELLS = 100_000
_MOST_CODES = 2**19  # An array of more would take fresh pages from the system for each chunk.
_NO_KEYS = np.zeros(0, np.int64)
_REMEMBERED_CELLS = 2**14  # For each column, so many cells' codes are remembered by their spelling.


class GridLayout:
    """Grids of one or two axes each are laid end to end, and a grid's cells are in C order from its start.

    `grids` lists each grid's axes; by default each axis is a grid. `sources` lists the columns that each
    axis reads, by position. A sparse grid has `keys`: the sorted positions that its cells would have in a
    dense one. One more cell takes all the other rows.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        grids: Sequence[Sequence[int]] | None = None,
        sources: Sequence[Sequence[int]] | None = None,
        keys: Sequence[Array | None] | None = None,
    ) -> None:
        each = [[j] for j in range(len(axes))]
        self.axes, self.grids, self.sources = axes, grids or each, sources or each
        self.keys = keys or [None] * len(self.grids)
        self.sizes = [
            math.prod(axes[j].size for j in grid) if kept is None else len(kept) + 1
            for grid, kept in zip(self.grids, self.keys, strict=True)
        ]
        *self.starts, self.size = accumulate(self.sizes, initial=0)
        self._readers: dict[Names, CellReader] = {}

    def reader(self, columns: Names) -> "CellReader":
        if columns not in self._readers:
            self._readers[columns] = CellReader(self, columns)
        return self._readers[columns]

    def split(self, table: Array) -> list[Array]:
        """Cut a table by cell and class into an array for each grid, by class and cell."""
        return [table[start : start + size].T for start, size in zip(self.starts, self.sizes, strict=True)]

    def with_margins(self) -> "GridLayout":
        """Return a layout of these grids, and after them a grid for each axis alone."""
        alone = [[j] for j in range(len(self.axes))]
        return GridLayout(self.axes, [*self.grids, *alone], self.sources, [*self.keys, *[None] * len(alone)])

    def codes_of(self, grid: int) -> Array:
        """Return the codes of a grid's cells, by axis and cell."""
        axes, keys = [self.axes[j] for j in self.grids[grid]], self.keys[grid]
        shape = [axis.size for axis in axes]
        # A sparse grid's last cell is given the last codes, which are those of other values.
        cells = np.arange(self.sizes[grid]) if keys is None else np.append(keys, np.prod(shape) - 1)
        return np.array(np.unravel_index(cells, shape))

    @cached_property
    def _own_starts(self) -> dict[int, int]:
        return {grid[0]: start for grid, start in zip(self.grids, self.starts, strict=True) if len(grid) == 1}

    @cached_property
    def _paired(self) -> tuple[Array, Array]:
        """Each grid's start, width, first key or -1, and its axes' own starts; and all the grids' keys."""
        described, keys, passed = [], [_NO_KEYS], 0
        for grid, start, kept in zip(self.grids, self.starts, self.keys, strict=True):
            width, own = self.axes[grid[-1]].size, (self._own_starts[grid[0]], self._own_starts[grid[-1]])
            described.append((start, width, -1 if kept is None else passed, *own))
            if kept is not None:
                keys += [kept, np.array([self.axes[grid[0]].size * width - 1])]
                passed += len(kept) + 1
        return np.array(described).T, np.concatenate(keys)

    def margins(self, cells: Array) -> Array:
        """Return, for each of the two axes of some pairs' cells, the cell in the grid of that axis alone."""
        described, keys = self._paired
        starts, widths, first_keys, down, across = described[:, self.owners[cells]]
        places, sparse = cells - starts, first_keys >= 0
        places[sparse] = keys[(first_keys + places)[sparse]]
        return np.array([down + places // widths, across + places % widths])

    @cached_property
    def speaks(self) -> Array:
        """A mask that is false where the code of a grid of one axis gives no evidence."""
        speaks, silent = np.ones(self.size, bool), [axis.silent for axis in self.axes]
        speaks[[start + silent[j] for j, start in self._own_starts.items() if silent[j] >= 0]] = False
        return speaks

    @cached_property
    def owners(self) -> Array:
        """The grid of each cell."""
        return np.arange(len(self.grids), dtype=np.int32).repeat(self.sizes)

    @cached_property
    def _blurring(self) -> tuple[Array, tuple[int, int], int]:
        """The `shapes` that `blur_cells` takes, its scratch's shape, and the widest row that it blurs."""
        own = np.array(
            [(axis.size, self._own_starts.get(j, 0), axis.ordered) for j, axis in enumerate(self.axes)]
        )
        paired = np.array([len(grid) > 1 for grid in self.grids])
        down = own[[grid[0] for grid in self.grids], 1:] * paired[:, None]
        across = own[[grid[-1] for grid in self.grids]]
        shapes = np.column_stack([self.starts, across[:, 0], down, across[:, 1:]])
        scratch = LENT + across[paired, 2].max(initial=1), own[:, 2].max() // LANES * LANES + LANES
        return shapes, scratch, across[down[:, 1] + across[:, 2] > 0, 0].max(initial=1)

    def blurred(self, counts: Array, cells: Array, bandwidths: Sequence[float]) -> Array:
        """Return some cells' counts with what neighbouring bins lend them, by bandwidth, class and cell.

        A bandwidth is a standard deviation, as a share of an axis's range of ranks. Each axis must have a
        grid of its own.
        """
        (shapes, room, width), classes = self._blurring, counts.shape[1]
        out = np.empty((len(bandwidths) * classes, len(cells)))
        scratch = np.empty(room), np.empty((1, classes * width + LANES)), np.empty((classes, width))
        blur_cells(counts, shapes, self.owners, cells, np.array(bandwidths, float), *scratch, out)
        return out.reshape(len(bandwidths), classes, len(cells))


def _coder(first: Categories, second: Categories | None = None) -> Coder:
    """Return a function that gives a cell's codes on one axis or two, packed in one number."""
    known: dict[Any, int] = {}

    def code(value: Any) -> int:
        plain = type(value) in (str, int)
        if not plain or (found := known.get(value)) is None:
            found = first.code(value) | (second.code(value) if second else 0) << CODE_BITS
            if plain and len(known) < _REMEMBERED_CELLS:
                known[value] = found
        return found

    return code


class CellReader:
    """A reader puts rows in a layout's cells. It reads each column once, however many axes share it."""

    def __init__(self, layout: GridLayout, columns: Names) -> None:
        sources = [tuple(columns[j] for j in each) for each in layout.sources]
        binned = {j: axis for j, axis in enumerate(layout.axes) if isinstance(axis, Bins)}
        coded = {j: axis for j, axis in enumerate(layout.axes) if isinstance(axis, Categories)}
        self._plan_categories([(sources[j][0], axis) for j, axis in coded.items()])
        self._plan_bins([(sources[j], axis) for j, axis in binned.items()])

        # Each axis has this row among the codes.
        self._rows = {j: row for row, j in enumerate([*binned, *coded])}
        keys = [_NO_KEYS if each is None else each for each in layout.keys]
        described, passed = [], 0
        for grid, start, kept in zip(layout.grids, layout.starts, keys, strict=True):
            stride = layout.axes[grid[1]].size if len(grid) > 1 else 0
            described.append((start, self._rows[grid[0]], self._rows[grid[-1]], stride, passed, len(kept)))
            passed += len(kept)
        self._grids = np.array(described, np.int64), np.concatenate(keys) if passed else _NO_KEYS

    def _plan_categories(self, coded: list[tuple[Name, Categories]]) -> None:
        readings: list[tuple[Name, list[Categories]]] = []
        unpaired: dict[Name, int] = {}
        places = []
        for name, axis in coded:
            if name in unpaired:
                readings[place := unpaired.pop(name)][1].append(axis)
                places.append((place, CODE_BITS))
            else:
                unpaired[name] = len(readings)
                places.append((len(readings), 0))
                readings.append((name, [axis]))
        self._categories = tuple(name for name, _ in readings), [_coder(*axes) for _, axes in readings]
        self._packed = np.array(places, np.int64)

    def _plan_bins(self, binned: list[tuple[tuple[Name, ...], Bins]]) -> None:
        self._binned = len(binned)
        if not binned:
            return
        self._numbers = tuple({name: None for names, axis in binned if not axis.part for name in names})
        self._lenient = {name for names, axis in binned if axis.lenient and not axis.part for name in names}
        self._dates = {names[0]: axis for names, axis in binned if axis.part}
        self._parts = list({(names[0], axis.part): None for names, axis in binned if axis.part})
        places: dict[Any, int] = {key: j for j, key in enumerate([*self._numbers, *self._parts])}
        described, passed = [], 0
        for names, axis in binned:
            column = places[(names[0], axis.part) if axis.part else names[0]]
            described.append((column, places[names[1]] if names[1:] else -1, passed, len(axis.edges)))
            passed += len(axis.edges)
        slopes = np.array([axis.slope or 0 for _, axis in binned], float)
        self._bins = np.array(described, np.int64), slopes, np.concatenate([axis.edges for _, axis in binned])

    def _read_numbers(self, table: Table) -> Array:
        found = [table.numbers(self._numbers, lenient=self._lenient)] if self._numbers else []
        if not self._dates:
            return found[0]
        moments = {
            name: checked_seconds(name, table.column(name), axis.notation, axis.lenient)
            for name, axis in self._dates.items()
        }
        return np.column_stack([*found, *(part_of(moments[name], part) for name, part in self._parts)])

    def _bands(self, table: Table, step: int) -> Iterator[tuple[slice, Array]]:
        """Yield so many rows at a time, with their codes. The columns are read only once."""
        numbers = self._read_numbers(table) if self._binned else None
        packed = table.codes(*self._categories) if self._binned < len(self._rows) else None
        for start in range(0, table.rows or 1, step):
            rows = slice(start, min(start + step, table.rows))
            codes = np.empty((len(self._rows), rows.stop - start), np.int64)
            if numbers is not None and bin_numbers(numbers[rows], *self._bins, np.empty(BAND), codes):
                table.check_unusual(numbers[:, : len(self._numbers)], self._numbers)
            if packed is not None:
                unpack_codes(packed[rows], self._packed, codes)
            yield rows, codes

    def _codes(self, table: Table) -> Array:
        return next(self._bands(table, table.rows or 1))[1]

    def codes(self, table: Table) -> Array:
        """Return the codes of a table's rows, by axis and row."""
        return self._codes(table)[[self._rows[j] for j in range(len(self._rows))]]

    def cells(self, table: Table) -> Array:
        """Return the cells that a table's rows fall in, by grid and row."""
        cells = np.empty((len(self._grids[0]), table.rows), np.int64)
        find_cells(self._codes(table), *self._grids, cells)
        return cells

    def cells_in_bands(self, table: Table) -> Iterator[tuple[slice, Array]]:
        """Yield some rows at a time with their `cells`, which are few enough to stay in the cache."""
        for rows, codes in self._bands(table, max(_MOST_CELLS // len(self._grids[0]), BAND)):
            find_cells(
                codes, *self._grids, cells := np.empty((len(self._grids[0]), codes.shape[1]), np.int64)
            )
            yield rows, cells

    def add_scores(
        self, table: Table, cell_scores: Array, scores: Array, marked: Array | None = None
    ) -> Array:
        """Add to the rows' scores from a table of the cells' scores.

        Return a mask of the rows that fall in some `marked` cell.
        """
        band, met = np.empty((len(self._grids[0]), BAND), np.int64), np.zeros(table.rows, bool)
        for rows, codes in self._bands(table, max(_MOST_CODES // len(self._rows), BAND)):
            add_cells(codes, *self._grids, cell_scores, band, scores[rows])
            if marked is not None:
                self._meet(codes, marked, met[rows])
        return met

    def _meet(self, codes: Array, marked: Array, met: Array) -> None:
        """Mark the rows that fall in some marked cell. The first grid or two settle most of them."""
        (grids, keys), start = self._grids, 0
        while start < len(grids) and not met.all():
            some = grids[start : 2 * start + 1]
            find_cells(codes, some, keys, cells := np.empty((len(some), len(met)), np.int64))
            met |= marked.take(cells).any(axis=0)
            start += len(some)
