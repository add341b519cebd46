"""Single columns of a tuned model: a weight times log P(value | class) / P(value). Missing is a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.base import Context
from tallybayes._families.bernoulli import absences
from tallybayes._families.categorical import Categorical, levels_of
from tallybayes._families.gridded import Gridded, summarise_grids
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.tuned.ratios import (
    BANDWIDTHS,
    VIEWS,
    bell_ratio,
    category_ratio,
    checked_weights,
    powers,
    ratio,
    shares_of,
)
from tallybayes._tallies.counts import Counts
from tallybayes._terms.base import Term
from tallybayes._terms.grids import CellScores, Grids
from tallybayes._terms.layout import Axis, Bins, Categories, GridLayout, is_blank, restored_axis
from tallybayes._terms.lookup import LevelIndex, TallyLevels
from tallybayes._types import Array, Names

_MISSING, _UNSEEN = -2, -1  # beside the codes of a tally's values


@dataclass(frozen=True)
class TunedGrids(Gridded):
    """A family whose cells tuning has fixed."""

    weights: list[list[float]]  # by grid, and by view of it
    unit: float  # the weight of a typical row
    axes: list[dict[str, Any]]  # each one's bins or categories
    sources: list[list[int]]  # the columns that each axis reads, by position

    def _restored_axes(self) -> list[Axis]:
        axes = [restored_axis(axis) for axis in self.axes]
        if [len(source) for source in self.sources] != [1 + (axis.slope is not None) for axis in axes]:
            raise ValueError("its bins do not fit its columns")
        return axes

    @cached_property
    def _view_weights(self) -> Array:
        """By view and grid."""
        return np.array(self.weights, float).T.copy()

    def grid_weights(self) -> Sequence[float]:
        return list(map(sum, self.weights))


@dataclass(frozen=True)
class Binned(TunedGrids):
    """Numbers, and differences between them, in bins: seen at several bandwidths, and as a bell curve."""

    name = "binned"

    def __post_init__(self) -> None:
        checked_weights(self.weights, (len(self.axes), VIEWS), self.unit)
        if not all("edges" in axis for axis in self.axes):
            raise ValueError("its bins have no edges")

    @classmethod
    def restored(cls, options: dict[str, Any]) -> Self:
        if "edges" in options:  # format 1
            axes = [{"edges": edges} for edges in options.pop("edges")]
            options |= {"axes": axes, "sources": [[j] for j in range(len(axes))]}
        return cls(**options)

    @property
    def constructor_name(self) -> str:
        return "gaussian"

    @cached_property
    def layout(self) -> GridLayout:
        return GridLayout(self._restored_axes(), sources=self.sources)

    @cached_property
    def _powers(self) -> Array:
        return np.hstack([powers(axis) for axis in self.layout.axes if isinstance(axis, Bins)])

    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        layout, shares = self.layout, shares_of(context.weights)[:, None]
        grids = layout.index.grids[cells]
        # The moments of just the grids from the first to the last, since a wide table comes in pieces.
        first, last = grids.min(), grids.max()
        starts = np.array(layout.starts[first : last + 1])
        run = slice(starts[0], starts[-1] + layout.sizes[last])
        moments = np.add.reduceat(self._powers[:, None, run] * counts[run].T, starts - starts[0], axis=2)
        bell = bell_ratio(moments.take(grids - first, axis=2) / self.unit, self._powers[:, cells], shares)
        views = [ratio(each, shares) for each in layout.blurred(counts, cells, BANDWIDTHS) / self.unit]
        weights = self._view_weights[:, None, grids] * layout.index.speaks[cells]
        return (weights * np.log([*views, bell])).sum(axis=0)


@dataclass(frozen=True)
class TunedDate(Binned):
    """The parts of a date, each binned as a number is."""

    name = "date"
    one_column_per_block = True
    reads_numbers = False

    @property
    def constructor_name(self) -> str:
        return self.name


def categories_of(tally: Counts, column: int, weights: Array) -> tuple[Categories, Array]:
    """A column's axis, and its counts by class and code. The rows that it did not count were missing."""
    spellings, counts = levels_of(tally, column)
    missing = absences(weights, counts.sum(axis=0))
    return Categories(spellings), np.vstack([counts, missing, np.zeros_like(missing)]).T


@dataclass(frozen=True)
class TunedCategorical(Categorical):
    """Only the weights are fixed, so values that are first seen after tuning count too."""

    weights: list[float]
    unit: float

    def __post_init__(self) -> None:
        checked_weights(self.weights, (len(self.weights),), self.unit)

    def tally(self, columns: int, classes: int) -> Counts:
        if columns != len(self.weights):
            raise ValueError("its tuned weights do not fit its columns")
        return super().tally(columns, classes)

    def estimate(self, tally: Counts, context: Context) -> Grids:
        return self.term(TallyLevels(tally), context)

    def revise(self, term: Term, changed: Array, tally: Counts, context: Context) -> Term:
        assert isinstance(term, Grids) and isinstance(term.cells, _CategoryScores)
        term.cells.levels.update(changed)
        return self.term(term.cells.levels, context)

    def term(self, levels: TallyLevels, context: Context) -> Grids:
        return Grids(context.columns, _CategoryScores(self, levels, context.weights), len(context.classes))

    def summarise(self, tally: Counts, context: Context) -> list[ColumnSummary]:
        counts = [categories_of(tally, j, context.weights)[1] for j in range(len(self.weights))]
        return summarise_grids(self.estimate(tally, context), self.name, counts, self.weights, context)


class _CategoryScores(CellScores):
    """The axes grow with the values, so they are laid out only when the whole table is wanted."""

    def __init__(self, family: TunedCategorical, levels: TallyLevels, weights: Array) -> None:
        self.levels, self._family, self._class_weights = levels, family, weights
        self.grids, self.size = len(family.weights), len(levels.tally.keys)

    @cached_property
    def _axes(self) -> tuple[GridLayout, Array, Array]:
        """The layout, each cell's code among the levels, and its column."""
        spellings = [index.spellings() for index in self.levels.indexes]
        layout = GridLayout([Categories(list(each.values())) for each in spellings])
        codes = np.array([code for each in spellings for code in (*each, _MISSING, _UNSEEN)], np.int64)
        return layout, codes, np.arange(self.grids).repeat(layout.sizes)

    @property
    def layout(self) -> GridLayout:  # type: ignore[override]
        return self._axes[0]

    def counts(self, codes: Array, columns: Array) -> Array:
        """By class and code."""
        counts, known = np.zeros((len(codes), len(self._class_weights))), codes >= 0
        counts[known] = self.levels.counts(codes[known])
        if (missing := codes == _MISSING).any():
            counts[missing] = absences(self._class_weights, self.levels.totals())[columns[missing]]
        return counts.T

    def _scores(self, codes: Array, columns: Array) -> Array:
        counts, shares = (
            self.counts(codes, columns) / self._family.unit,
            shares_of(self._class_weights)[:, None],
        )
        return np.take(self._family.weights, columns) * np.log(category_ratio(counts, shares))

    def at(self, cells: Array) -> Array:
        _, codes, columns = self._axes
        return self._scores(codes[cells], columns[cells])

    def of_rows(self, table: Table, columns: Names) -> Array:
        codes = table.codes(columns, [partial(_code, index) for index in self.levels.indexes]).T
        return self._scores(codes.ravel(), np.arange(self.grids).repeat(table.rows)).reshape(-1, *codes.shape)


def _code(index: LevelIndex, value: Any) -> int:
    return code if (code := index.find(value)) >= 0 else _MISSING if is_blank(value) else _UNSEEN
