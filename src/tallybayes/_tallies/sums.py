"""Sum numeric columns by class, whether they come dense or sparse."""

from typing import Self

import numpy as np

from tallybayes._columns.table import Compressed
from tallybayes._errors import InputError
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
        # Going class by class keeps one class's sums in the cache. NumPy sorts 16 bits in linear time.
        count_sums(*x, y.astype(np.uint16).argsort(kind="stable"), y, weights, out)
    else:
        count_dense_sums(x, y, weights, out)


class Sums(Tally):
    """Sums are by class and column. So are `gaps`, the weights of missing cells, if a family counts them."""

    def __init__(self, columns: int, classes: int) -> None:
        super().__init__(columns, classes)
        self.sums = np.zeros((classes, columns))
        self.gaps: Array | None = None  # A wide matrix seldom has any, and would pay for a second table.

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

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        for mine, theirs in self._pairs(other, journal):
            for source, place in zip(*placed(places), strict=True):
                journal.keep(mine, place)
                mine[place] += theirs[source]

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        """Subtract only the cells that hold something, of which a row of a wide matrix has few."""

        def refusal(index: tuple[int, ...]) -> InputError:
            return CannotForget(int(columns[index]), "its count would be negative")

        for mine, theirs in self._pairs(other, journal):
            classes, columns = np.divmod(np.flatnonzero(theirs != 0), self.columns)
            journal.keep(mine, cells := (places[classes], columns))
            mine[cells] = remaining(mine[cells], theirs[classes, columns], refusal)

    def amounts(self) -> Array:
        return np.asarray(self.sums.sum(axis=0))

    def scale(self, factor: float) -> None:
        self.sums, self.gaps = self.sums * factor, None if self.gaps is None else self.gaps * factor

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
