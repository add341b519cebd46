"""Sums of numeric columns, by class."""

from typing import Self

import numpy as np

from tallybayes._columns.table import Compressed
from tallybayes._kernels.counting import count_dense_sums, count_sums
from tallybayes._tallies.base import (
    UNRECORDED,
    CannotForget,
    Journal,
    State,
    Tally,
    checked,
    placed,
    remaining,
)
from tallybayes._types import Array


def _count(x: Array | Compressed, y: Array, weights: Array, out: Array) -> None:
    if isinstance(x, Compressed):
        # Class by class, so that one class's sums stay in the cache. NumPy sorts 16 bits in linear time.
        count_sums(*x, y.astype(np.uint16).argsort(kind="stable"), y, weights, out)
    else:
        count_dense_sums(x, y, weights, out)


def _subtract(mine: Array, theirs: Array, places: Array, journal: Journal) -> None:
    """Only the cells that hold something, of which a row of a wide matrix has few."""
    classes, columns = np.divmod(np.flatnonzero(theirs != 0), theirs.shape[1])
    cells = places[classes], columns
    journal.keep(mine, cells)
    mine[cells] = remaining(
        mine[cells],
        theirs[classes, columns],
        lambda index: CannotForget(int(columns[index]), "its count would be negative"),
    )


class Sums(Tally):
    """`sums[class, column]`, and in `gaps` the weight of the missing cells, for families that need it."""

    def __init__(self, columns: int, classes: int) -> None:
        self.sums = np.zeros((classes, columns))
        self.gaps: Array | None = None  # a wide matrix seldom has any, and would pay for a second table

    def _gaps(self) -> Array:
        if self.gaps is None:
            self.gaps = np.zeros_like(self.sums)
        return self.gaps

    def count(self, x: Array | Compressed, y: Array, weights: Array) -> None:
        _count(x, y, weights, self.sums)

    def count_gaps(self, missing: Array | Compressed, y: Array, weights: Array) -> None:
        _count(missing, y, weights, self._gaps())

    def _pairs(self, other: Self, journal: Journal) -> list[tuple[Array, Array]]:
        journal.keep_attributes(self)
        return [(self.sums, other.sums), *([] if other.gaps is None else [(self._gaps(), other.gaps)])]

    def blank(self, classes: int) -> Self:
        return type(self)(self.sums.shape[1], classes)

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        for mine, theirs in self._pairs(other, journal):
            for source, place in zip(*placed(places), strict=True):
                journal.keep(mine, place)
                mine[place] += theirs[source]

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        for mine, theirs in self._pairs(other, journal):
            _subtract(mine, theirs, places, journal)

    def accounted(self) -> Array:
        return self.sums if self.gaps is None else self.sums + self.gaps

    def occupied(self) -> Array:
        return self.accounted().sum(axis=1) > 0

    def state(self) -> State:
        return {"sums": self.sums} if self.gaps is None else {"sums": self.sums, "gaps": self.gaps}

    def restore(self, state: State) -> None:
        self.sums = checked(state, "sums", np.float64, self.sums.shape)
        if "gaps" in state:
            self.gaps = checked(state, "gaps", np.float64, self.sums.shape)
