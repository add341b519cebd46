"""A term that looks up one column, or a pair, after putting each cell in a bin."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tallybayes._columns.cells import MISSING_NUMBERS, category_key
from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_lookups
from tallybayes._terms.base import Part, Term
from tallybayes._terms.lookup import Index, Lookup
from tallybayes._types import Array, Name, Names

MISSING = "(missing)"


class Bins:
    """A number's code is the count of `edges` at or below it. The last code is for a missing cell."""

    ordered = True

    def __init__(self, edges: Sequence[float] | Array) -> None:
        self.edges = np.array(edges, float)
        if self.edges.ndim != 1 or not np.isfinite(self.edges).all() or (np.diff(self.edges) <= 0).any():
            raise ValueError("the edges of its bins are out of order")
        self.missing = len(self.edges) + 1
        self.size = self.missing + 1
        self._bounds = np.append(self.edges, np.nan)  # NaN sorts last, so only NaN passes it

    def codes(self, numbers: Array) -> Array:
        return self._bounds.searchsorted(numbers, "right")

    def groups(self, ranges: int) -> tuple[list[str], list[int]]:
        """For a reader: the names of a few runs of codes, and the first code of each."""
        step = len(self.edges) // ranges + 1
        ends = [f"{edge:.8g}" for edge in self.edges[step - 1 :: step]]
        between = [f"{low} to {high}" for low, high in pairwise(ends)]
        names = [f"below {ends[0]}", *between, f"{ends[-1]} or more"] if ends else ["any number"]
        return [*names, MISSING], [*range(0, self.missing, step), self.missing]

    def stored(self) -> dict[str, Any]:
        return {"edges": self.edges.tolist()}


class Categories:
    """A value's code is its place in `spellings`. Then come a code for missing cells and one for the rest."""

    ordered = False

    def __init__(self, spellings: list[list[str]]) -> None:
        self.spellings = spellings
        self.index = Index({key: code for code, keys in enumerate(spellings) for key in keys})
        self.missing, self.other, self.size = len(spellings), len(spellings) + 1, len(spellings) + 2

    def code(self, value: Any) -> int:
        if (code := self.index.find(value)) >= 0:
            return code
        return self.missing if (category_key(value) or "").lower() in MISSING_NUMBERS else self.other

    def groups(self, ranges: int = 0) -> tuple[list[str], list[int]]:
        return [*(keys[0] for keys in self.spellings), MISSING, "(other)"], list(range(self.size))

    def stored(self) -> dict[str, Any]:
        return {"spellings": self.spellings}


Axis = Bins | Categories


def restored_axis(stored: dict[str, Any]) -> Axis:
    return Bins(**stored) if "edges" in stored else Categories(**stored)


def read_codes(table: Table, columns: Names, axes: Sequence[Axis]) -> Array:
    """Each cell's code, with a row for each column."""
    codes = np.empty((len(axes), table.rows), np.int64)
    if binned := {j: axis for j, axis in enumerate(axes) if isinstance(axis, Bins)}:
        names = tuple(columns[j] for j in binned)
        numbers = table.numbers(names)
        table.check_unusual(numbers, names)
        for (j, axis), values in zip(binned.items(), numbers.T, strict=True):
            codes[j] = axis.codes(values)
    if coders := {j: axis.code for j, axis in enumerate(axes) if isinstance(axis, Categories)}:
        codes[list(coders)] = table.codes(tuple(columns[j] for j in coders), list(coders.values())).T
    return codes


class Layout:
    """Grids of one or two axes each, laid end to end: a grid's cells are in C order from its start."""

    def __init__(self, axes: Sequence[Axis], grids: Sequence[Sequence[int]] | None = None) -> None:
        """A grid lists the places of its axes. By default each axis is a grid."""
        self.axes = axes
        self.grids = [[j] for j in range(len(axes))] if grids is None else grids
        self.shapes = [tuple(axes[j].size for j in grid) for grid in self.grids]
        self.sizes = np.array([np.prod(shape) for shape in self.shapes], np.int64)
        self.starts = self.sizes.cumsum() - self.sizes
        self._firsts, self._lasts = (np.array([grid[end] for grid in self.grids], int) for end in (0, -1))
        self._strides = np.array([[sum(shape[1:])] for shape in self.shapes], np.int64)

    def cells(self, table: Table, columns: Names) -> Array:
        """For each row and grid, the cell that the row falls in, counted from the grid's start."""
        codes = read_codes(table, columns, self.axes)
        return (codes[self._firsts] * self._strides + codes[self._lasts]).T

    def split(self, table: Array) -> list[Array]:
        """A table of cells by class, as one array for each grid: by class, and then by its axes."""
        pieces = np.split(table, self.starts[1:])
        return [piece.T.reshape(-1, *shape) for piece, shape in zip(pieces, self.shapes, strict=True)]


def joint_name(names: Sequence[Any]) -> Any:
    return names[0] if len(names) == 1 else " × ".join(map(str, names))


class Grids(Term):
    """`columns[j]` is read by `layout.axes[j]`. Each grid adds `scores[grid][class, code(, code)]`."""

    def __init__(self, columns: Names, layout: Layout, scores: list[Array]) -> None:
        self.columns, self.layout, self.scores = columns, layout, scores
        self._padded = padded(np.concatenate([grid.reshape(len(grid), -1).T for grid in scores]))

    def add_scores(self, table: Table, scores: Array) -> None:
        layout = self.layout
        add_lookups(layout.cells(table, self.columns), layout.starts, layout.sizes, self._padded, scores)

    def parts(self, row: Table) -> list[Part]:
        codes = read_codes(row, self.columns, self.layout.axes)[:, 0]
        values = [
            MISSING if code == axis.missing else row.texts(name)[0]
            for name, axis, code in zip(self.columns, self.layout.axes, codes, strict=True)
        ]
        parts = []
        for grid, table in zip(self.layout.grids, self.scores, strict=True):
            scores = table[:, *codes[list(grid)]]
            if scores.any() or all(codes[j] < self.layout.axes[j].missing for j in grid):
                name = joint_name([self.columns[j] for j in grid])
                parts.append(Part(name, joint_name([values[j] for j in grid]), scores))
        return parts

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        """Pairs know only the commonest values, so the columns that stand alone are the ones to ask."""
        alone = {self.columns[j]: self.layout.axes[j] for j, *others in self.layout.grids if not others}
        indexes = {name: axis.index for name, axis in alone.items() if isinstance(axis, Categories)}
        return Lookup(tuple(indexes), list(indexes.values()), np.zeros((0, 1))).unseen(table)
