"""Dates and times: the hour, the weekday, the month and the year, each counted as a category."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tallybayes._columns.column import Column
from tallybayes._columns.dates import day_order
from tallybayes._families.base import Context
from tallybayes._families.categorical import Levels
from tallybayes._families.gridded import Gridded
from tallybayes._terms.layout import GridLayout, calendar_bins
from tallybayes._types import Array, Name

_PARTS = ("hour", "weekday", "month", "year")


@dataclass(frozen=True)
class Date(Gridded):
    """The position in time is the year. A year that was never seen gives no evidence, so no trend runs on."""

    name = "date"
    one_column_per_block = True
    reads_numbers = False

    day_first: bool | None = None  # in cells such as 03/04/2024

    def __post_init__(self) -> None:
        if self.day_first not in (None, True, False):
            raise ValueError("its order of day and month is unknown")

    def suited_to(self, name: Name, column: Column) -> Self:
        return replace(self, day_first=day_order(name, column))

    @cached_property
    def layout(self) -> GridLayout:
        axes = [calendar_bins(part, self.day_first, lenient=False) for part in _PARTS]
        return GridLayout(axes, sources=[[0]] * len(axes))

    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        probabilities = np.ones_like(counts)
        for start, axis in zip(self.layout.starts, self.layout.axes, strict=True):
            seen = start + np.flatnonzero(counts[start : start + axis.missing].any(axis=1))
            probabilities[seen] = Levels([], counts[seen]).probabilities(context.alpha)
        with np.errstate(divide="ignore"):
            return np.log(probabilities[cells].T)
