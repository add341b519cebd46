"""Score single columns and pairs by the cell of a grid that each row falls in."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np

from tallybayes._columns.table import RowTable, Table
from tallybayes._terms.axes import Axis, Bins, Categories
from tallybayes._terms.base import MISSING, Parts, Term, cell_parts, joint_name, looked_up, uneven
from tallybayes._terms.layout import GridLayout
from tallybayes._terms.lookup import TallyLevels, unseen_values
from tallybayes._types import Array, Name, Names

# Estimating a few rows' cells costs as much as so many cells of a whole table, per call and per cell.
_CALL_COST, _CELL_COST = 300, 4
_ESTIMATED_SCORES = 2**17  # Estimating only so many at a time bounds the memory that a large table takes.


class CellScores:
    """Cells' scores are worked out from the counts when they are asked for."""

    def __init__(self, layout: GridLayout, at: Callable[[Array], Array]) -> None:
        """Keep a layout, and the function `at`, which gives some cells' scores by class and cell."""
        self.layout, self.at = layout, at
        self.grids, self.size = len(layout.grids), layout.size

    def of_rows(self, table: Table, columns: Names) -> Array:
        """Return the scores of the cells that a table's rows fall in, by class, grid and row."""
        cells = self.layout.reader(columns).cells(table)
        return self.at(cells.ravel()).reshape(-1, *cells.shape)


class Grids(Term):
    """Each grid adds the scores of the cell that a row falls in.

    A row touches few cells, so `add_scores` works out just those, and a model that has learned a row can
    predict at once. The combined term estimates the whole table once enough rows have come to pay for it.
    """

    def __init__(
        self, columns: Names, cells: CellScores, classes: int, levels: TallyLevels | None = None
    ) -> None:
        """Keep the cells' scores, and any `levels` that they follow."""
        self._columns, self.cells, self._classes, self.levels = columns, cells, classes, levels

    @property
    def layout(self) -> GridLayout:
        return self.cells.layout

    @cached_property
    def sources(self) -> list[tuple[Name, ...]]:
        """The columns that each axis reads: one, or the two of a difference."""
        return [tuple(self._columns[j] for j in each) for each in self.layout.sources]

    @cached_property
    def table(self) -> Array:
        """The scores of the whole layout, by cell and class."""
        table, step = np.empty((self.layout.size, self._classes)), _ESTIMATED_SCORES // self._classes + 1
        for start in range(0, self.layout.size, step):
            cells = np.arange(start, min(start + step, self.layout.size))
            table[cells] = self.cells.at(cells).T
        return table

    def add_scores(self, table: Table, scores: Array) -> None:
        self._add(self.cells.of_rows(table, self._columns), scores)

    def _add(self, found: Array, scores: Array) -> None:
        own = scores[:, : self._classes]
        found[:, 0] += own.T
        own[:] = found.cumsum(axis=1)[:, -1].T  # They are added one by one, as the table's kernel adds them.

    @cached_property
    def blank_scores(self) -> Array:
        """What each grid has learned of a missing cell, by class and grid."""
        return self.cells.of_rows(RowTable([{}], self._columns), self._columns)[..., 0]

    def add_known(self, table: Table, scores: Array) -> Array:
        """Know the rows that some cell tells of, other than by being missing."""
        found = self.cells.of_rows(table, self._columns)
        known = _telling(found, self.blank_scores[..., None]).any(axis=0)
        self._add(found, scores)
        return np.asarray(known)

    @cached_property
    def telling(self) -> Array:
        """A mask of the layout's cells by which `add_known` knows a row."""
        return _telling(self.table.T, self.blank_scores[:, self.layout.owners])

    @classmethod
    def combined(cls, terms: list[Self]) -> list[Term]:
        return [_Tabulated(terms)]

    @cached_property
    def _evidence(self) -> Array:
        """The scores by cell and class, with NaN where a missing or unknown value adds nothing."""
        layout, unknown = self.layout, []
        for g, grid in enumerate(layout.grids):
            special = np.array([[layout.axes[j].missing, layout.axes[j].silent] for j in grid])
            unknown.append((layout.codes_of(g) == special.T[:, :, None]).any(axis=(0, 1)))
        return np.where((np.concatenate(unknown) & ~self.table.any(axis=1))[:, None], np.nan, self.table)

    @cached_property
    def strange(self) -> Array:
        """A mask of the cells for an unseen value, or for a missing one of which nothing was learned.

        A pair's cells are not among them, nor those of a grid that tells nothing while others tell.
        """
        layout, speaking = self.layout, np.logical_or.reduceat(uneven(self.table.T), self.layout.starts)
        counted = np.array([len(grid) == 1 for grid in layout.grids]) & (speaking | ~speaking.any())
        return np.isnan(self._evidence[:, 0]) & counted[layout.owners]

    def knows_all(self, table: Table) -> Array:
        return ~np.asarray(self.strange[self.layout.reader(self._columns).cells(table)].any(axis=0))

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        axes, reader = self.layout.axes, self.layout.reader(self._columns)
        scores = looked_up(self._evidence, np.ascontiguousarray(reader.cells(table).T), classes)
        codes = cache(partial(reader.codes, table))
        cells_of: dict[Name, Any] = {}

        def shown(row: int, j: int, name: Name) -> Any:
            axis = axes[j]
            if codes()[j, row] == axis.missing and len(self.sources[j]) == 1:
                return MISSING
            if isinstance(axis, Bins) and axis.part not in (None, "time"):
                return axis.name_of(codes()[j, row])
            if name not in cells_of:
                cells_of[name] = table.texts(name)
            return cells_of[name][row]

        # A column that both of a pair's axes read is named once.
        read = [{name: j for j in grid for name in self.sources[j]} for grid in self.layout.grids]

        def value(row: int, grid: int) -> Any:
            return joint_name([shown(row, j, name) for name, j in read[grid].items()])

        names = [tuple(each) if len(each) > 1 else next(iter(each)) for each in read]
        return [cell_parts(names, scores, value)]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        """Return the unfamiliar columns among those that stand alone. Pairs know only the commoner values."""
        alone = {self.sources[j][0]: self.layout.axes[j] for j, *others in self.layout.grids if not others}
        indexes = ((name, axis.index) for name, axis in alone.items() if isinstance(axis, Categories))
        return unseen_values(table, indexes)


def _telling(scores: Array, blank_scores: Array) -> Array:
    return uneven(scores) & uneven(scores - blank_scores)


class _Tabulated(Term):
    """All of a model's grids share one reading of the columns and one table, once that pays."""

    def __init__(self, terms: list[Any]) -> None:
        self._terms: list[Grids] = terms
        self._whole: tuple[Any, Array] | None = None
        self._spent = 0

    def _joined(self) -> tuple[Any, Array]:
        columns = tuple({name: None for term in self._terms for names in term.sources for name in names})
        places = {name: j for j, name in enumerate(columns)}
        axes: list[Axis] = []
        grids = []
        for term in self._terms:
            grids += [[len(axes) + j for j in grid] for grid in term.layout.grids]
            axes += term.layout.axes
        sources = [[places[name] for name in each] for term in self._terms for each in term.sources]
        keys = [each for term in self._terms for each in term.layout.keys]
        reader = GridLayout(axes, grids, sources, keys).reader(columns)
        return reader, np.concatenate([term.table for term in self._terms])

    def _tabulated(self, rows: int) -> tuple[Any, Array] | None:
        """Return the reader and the table, if with so many more rows they have been paid for."""
        if self._whole is None:
            cells = rows * sum(term.cells.grids for term in self._terms)
            self._spent += _CALL_COST * len(self._terms) + _CELL_COST * cells
            if self._spent >= max(4 * _CALL_COST, sum(term.cells.size for term in self._terms)):
                self._whole = self._joined()
        return self._whole

    def add_scores(self, table: Table, scores: Array) -> None:
        if whole := self._whole or self._tabulated(table.rows):
            reader, cell_scores = whole
            reader.add_scores(table, cell_scores, scores)
        else:
            for term in self._terms:
                term.add_scores(table, scores)

    @cached_property
    def _telling(self) -> Array:
        return np.concatenate([term.telling for term in self._terms])

    @cached_property
    def _has_learned_blanks(self) -> bool:
        return any(uneven(term.blank_scores).any() for term in self._terms)

    def add_known(self, table: Table, scores: Array) -> Array | bool:
        if not self._has_learned_blanks:
            return super().add_known(table, scores)
        if not (whole := self._tabulated(table.rows)):
            return np.any([term.add_known(table, scores) for term in self._terms], axis=0)
        reader, cell_scores = whole
        return reader.add_scores(table, cell_scores, scores, self._telling)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        return [parts for term in self._terms for parts in term.split(table, classes)]
