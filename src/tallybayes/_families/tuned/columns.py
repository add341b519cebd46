"""Single columns of a tuned model: a weight times log P(value | class) / P(value). Missing is a value."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from typing import Any

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.base import Context, Family
from tallybayes._families.bernoulli import absences
from tallybayes._families.categorical import Categorical, levels_of
from tallybayes._families.summary import Summary, information
from tallybayes._families.tuned.ratios import (
    BANDWIDTHS,
    VIEWS,
    bell_ratio,
    blurred,
    category_ratio,
    checked_weights,
    powers,
    ratio,
    shares_of,
)
from tallybayes._kernels.counting import count_codes
from tallybayes._tallies.cells import Cells
from tallybayes._tallies.counts import Counts
from tallybayes._terms.base import Term
from tallybayes._terms.grids import Axis, Bins, Categories, Grids, Layout, joint_name
from tallybayes._types import Array, Names

_SHOWN_RANGES = 8


def _check_width(expected: int, columns: int) -> None:
    if columns != expected:
        raise ValueError("its tuned weights do not fit its columns")


def summarise_grid(
    columns: Names, family: str, axes: Sequence[Axis], counts: Array, weight: float, context: Context
) -> Summary:
    """`counts` is by class and then by the axes. Bins are shown a few together, and empty cells left out."""
    parameters = max(int(np.count_nonzero(counts.any(axis=0))) - 1, 0) * len(counts)
    names, starts = zip(*(axis.groups(_SHOWN_RANGES // len(axes)) for axis in axes), strict=True)
    for dimension, firsts in enumerate(starts, 1):
        counts = np.add.reduceat(counts, firsts, axis=dimension)
    table = counts.reshape(len(counts), -1).T / np.maximum(context.weights, np.finfo(float).tiny)
    filled = table.sum(axis=1) > 0
    rows, bits = list(map(joint_name, compress(product(*names), filled))), information(table, context.weights)
    return Summary(joint_name(columns), family, rows, table[filled], parameters, bits, weight=weight)


@dataclass(frozen=True)
class Gridded(Family[Cells]):
    """A family whose cells tuning has fixed."""

    weights: list[list[float]]  # by grid, and by view of it
    unit: float  # the weight of a typical row

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    def tally(self, columns: int, classes: int) -> Cells:
        _check_width(len(self.layout.axes), columns)
        return Cells(self.layout.sizes, [grid[0] for grid in self.layout.grids], classes)

    def count(self, tally: Cells, table: Table, columns: Names, y: Array, weights: Array) -> None:
        layout = self.layout
        count_codes(layout.cells(table, columns), layout.starts, layout.sizes, y, weights, tally.counts)

    def summarise(self, tally: Cells, context: Context) -> list[Summary]:
        layout, summaries = self.layout, []
        for grid, counts, weights in zip(layout.grids, layout.split(tally.counts), self.weights, strict=True):
            columns, axes = [context.columns[j] for j in grid], [layout.axes[j] for j in grid]
            summaries.append(summarise_grid(columns, self.name, axes, counts, sum(weights), context))
        return summaries


@dataclass(frozen=True)
class Binned(Gridded):
    """Numbers in bins, each seen at several bandwidths and as a bell curve."""

    name = "binned"

    edges: list[list[float]]  # by column

    def __post_init__(self) -> None:
        checked_weights(self.weights, (len(self.edges), VIEWS), self.unit)

    @cached_property
    def layout(self) -> Layout:
        return Layout([Bins(edges) for edges in self.edges])

    def estimate(self, tally: Cells, context: Context) -> Term:
        shares, scores = shares_of(context.weights)[:, None], []
        grids = self.layout.split(tally.counts / self.unit)
        for axis, edges, counts, weights in zip(
            self.layout.axes, self.edges, grids, self.weights, strict=True
        ):
            at = powers(np.array(edges))
            scores.append(weights[-1] * np.log(bell_ratio((at @ counts.T)[:, :, None], at, shares)))
            for bandwidth, weight in zip(BANDWIDTHS, weights, strict=False):
                if weight:
                    scores[-1] += weight * np.log(ratio(blurred(axis, counts, bandwidth), shares))
        return Grids(context.columns, self.layout, scores)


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
        _check_width(len(self.weights), columns)
        return super().tally(columns, classes)

    def _columns(self, tally: Counts, context: Context) -> list[Any]:
        return [
            (name, weight, *categories_of(tally, j, context.weights))
            for j, (name, weight) in enumerate(zip(context.columns, self.weights, strict=True))
        ]

    def estimate(self, tally: Counts, context: Context) -> Term:
        shares, columns = shares_of(context.weights)[:, None], self._columns(tally, context)
        scores = [
            weight * np.log(category_ratio(counts / self.unit, shares)) for _, weight, _, counts in columns
        ]
        return Grids(context.columns, Layout([axis for _, _, axis, _ in columns]), scores)

    def summarise(self, tally: Counts, context: Context) -> list[Summary]:
        return [
            summarise_grid([name], self.name, [axis], counts, weight, context)
            for name, weight, axis, counts in self._columns(tally, context)
        ]
