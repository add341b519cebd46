"""Lay the cells of some grids out in one table, and find the cells that each row falls in."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from tallybayes._columns.dates import checked_seconds, part_of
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
from tallybayes._terms.axes import Axis, Bins, Categories
from tallybayes._types import Array, Name, Names

_MOST_CELLS = 100_000  # A band of so many stays in the cache while it is counted.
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


def _cells_of(codes: Array, grids: Array, keys: Array) -> Array:
    """Return the cells that some rows' codes fall in, by grid and row."""
    cells = np.empty((len(grids), codes.shape[1]), np.int64)
    find_cells(codes, grids, keys, cells)
    return cells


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
        return _cells_of(self._codes(table), *self._grids)

    def cells_in_bands(self, table: Table) -> Iterator[tuple[slice, Array]]:
        """Yield some rows at a time with their `cells`, which are few enough to stay in the cache."""
        for rows, codes in self._bands(table, max(_MOST_CELLS // len(self._grids[0]), BAND)):
            yield rows, _cells_of(codes, *self._grids)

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
            met |= marked.take(_cells_of(codes, some, keys)).any(axis=0)
            start += len(some)
