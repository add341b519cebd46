"""Count rows in the fixed cells of grids, and summarise them. Dates and most tuned families work so."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from tallybayes._columns.dates import PLAIN_DATES, DateNotation
from tallybayes._columns.table import Table
from tallybayes._families.base import Context, Family
from tallybayes._families.multinomial import smoothed_probabilities
from tallybayes._families.summary import ColumnSummary, Outcomes, information
from tallybayes._tallies.counts import GridCounts
from tallybayes._terms.axes import Bins, Categories, calendar_bins
from tallybayes._terms.base import TINY, joint_name, quiet_log
from tallybayes._terms.grids import CellScores, Grids
from tallybayes._terms.layout import GridLayout
from tallybayes._types import Array, Name, Names

_SHOWN_RANGES = 8
_SHOWN_CELLS = 1200  # A summary shows only so many of a pair's cells, which are the fullest.


@dataclass(frozen=True)
class Gridded(Family[GridCounts]):
    """A subclass lays out its grids, and says how a cell's scores follow from the counts."""

    @property
    @abstractmethod
    def layout(self) -> GridLayout:
        """The grids that give evidence."""

    @property
    def tally_layout(self) -> GridLayout:
        """The grids that are counted, which are those that give evidence and after them any others."""
        return self.layout

    @abstractmethod
    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        """Return some cells' scores, by class and cell."""

    def grid_weights(self, context: Context) -> Sequence[float | None]:
        return [None] * len(self.layout.grids)

    def dates(self, columns: Names) -> dict[Name, DateNotation]:
        axes = zip(self.layout.axes, self.layout.sources, strict=True)
        return {columns[own[0]]: axis.notation for axis, own in axes if isinstance(axis, Bins) and axis.part}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields without the layouts that are worked out from them."""
        return partial(type(self), **{field.name: getattr(self, field.name) for field in fields(self)}), ()

    def tally(self, columns: int, classes: int) -> GridCounts:
        layout = self.tally_layout
        if {j for source in layout.sources for j in source} != set(range(columns)):
            raise ValueError("its bins do not fit its columns")
        return GridCounts(layout.sizes, [layout.sources[grid[0]][0] for grid in layout.grids], classes)

    def count(self, tally: GridCounts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        for rows, cells in self.tally_layout.reader(columns).cells_in_bands(table):
            tally.count(cells, y[rows], weights[rows])

    def estimate(self, tally: GridCounts, context: Context) -> Grids:
        scores = CellScores(self.layout, lambda cells: self.cell_scores(tally.counts, context, cells))
        return Grids(context.columns, scores, tally.classes)

    def summarise(self, tally: GridCounts, context: Context) -> list[ColumnSummary]:
        term, counts = self.estimate(tally, context), self.layout.split(tally.counts)
        return summarise_grids(term, self.name, counts, self.grid_weights(context), context)


def summarise_grids(
    term: Grids, family: str, counts: list[Array], weights: Sequence[float | None], context: Context
) -> list[ColumnSummary]:
    """Summarise each grid of a term, given its counts by class and cell."""
    layout, summaries = term.layout, []
    for g, (grid, own, scores) in enumerate(zip(layout.grids, counts, layout.split(term.table), strict=True)):
        spelt, table = _shown(layout, g, own)
        rows = list(map(joint_name, zip(*spelt, strict=True)))
        table /= np.maximum(context.weights, TINY)
        title = joint_name([layout.axes[j].title(term.sources[j]) for j in grid])
        parameters = max(int(np.count_nonzero(own.any(axis=0))) - 1, 0) * len(own)
        bits = information(table, context.weights)
        outcomes = Outcomes(own.sum(axis=0) / context.weights.sum(), scores.T)
        summary = ColumnSummary(title, family, rows, table, parameters, bits, outcomes, weight=weights[g])
        if (sources := tuple({name: None for j in grid for name in term.sources[j]})) != (title,):
            summary.sources = sources
        for j, names in zip(grid, spelt, strict=True):
            if isinstance(layout.axes[j], Categories):
                summary.categories[term.sources[j][0]] = names
        summaries.append(summary)
    return summaries


def _shown(layout: GridLayout, grid: int, counts: Array) -> tuple[list[list[str]], Array]:
    """Return a grid's names by axis and its counts, with bins in groups and without the empty cells."""
    axes = [layout.axes[j] for j in layout.grids[grid]]
    names, starts = zip(*(axis.groups(_SHOWN_RANGES // len(axes)) for axis in axes), strict=True)
    filled, shape = counts.any(axis=0), [len(each) for each in names]
    codes = zip(starts, layout.codes_of(grid)[:, filled], strict=True)
    groups = np.ravel_multi_index([np.searchsorted(firsts, own, "right") - 1 for firsts, own in codes], shape)
    groups, places = np.unique(groups, return_inverse=True)
    table = np.zeros((len(groups), len(counts)))
    np.add.at(table, places, counts[:, filled].T)
    if len(axes) > 1:
        kept = np.sort(np.argsort(-table.sum(axis=1), kind="stable")[:_SHOWN_CELLS])
        groups, table = groups[kept], table[kept]
    codes_by_axis = np.unravel_index(groups, shape)
    return [[own[i] for i in each] for own, each in zip(names, codes_by_axis, strict=True)], table


@dataclass(frozen=True, eq=False)
class Columnless(Family[GridCounts]):
    """This kind of family reads no column, and only keeps what tuning chose for the whole model."""

    constructor_name = None

    def tally(self, columns: int, classes: int) -> GridCounts:
        return GridCounts([], [], classes)

    def count(self, tally: GridCounts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        pass

    def summarise(self, tally: GridCounts, context: Context) -> list[ColumnSummary]:
        return []


_PARTS = ("hour", "weekday", "month", "year")


@dataclass(frozen=True)
class Date(Gridded):
    """A date's hour, weekday, month and year are each a category.

    A year that was never seen gives no evidence, so no trend runs on.
    """

    name = "date"
    one_column_per_block = True
    reads_numbers = False

    notation: DateNotation = PLAIN_DATES  # A model file gives it as a dict.

    def __post_init__(self) -> None:
        object.__setattr__(self, "notation", DateNotation.restored(self.notation))

    def options(self) -> dict[str, Any]:
        return {"notation": self.notation.stored()}

    def merging_options(self) -> dict[str, Any]:
        return {"day_first": self.notation.day_first, "era": self.notation.era}

    @cached_property
    def layout(self) -> GridLayout:
        axes = [calendar_bins(part, self.notation, lenient=False) for part in _PARTS]
        return GridLayout(axes, sources=[[0]] * len(axes))

    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        probabilities = np.ones_like(counts)
        for start, axis in zip(self.layout.starts, self.layout.axes, strict=True):
            seen = start + np.flatnonzero(counts[start : start + axis.missing].any(axis=1))
            probabilities[seen] = smoothed_probabilities(counts[seen].T, context.alpha).T
        return quiet_log(probabilities[cells].T)
