"""Sums of numeric columns, by class."""

from typing import Self

import numpy as np

from tallybayes._columns.table import Compressed
from tallybayes._errors import InputError
from tallybayes._kernels.counting import count_dense_sums, count_sums
from tallybayes._tallies.base import CannotForget, State, Tally, checked, placed, remaining
from tallybayes._types import Array


def _count(x: Array | Compressed, y: Array, weights: Array, out: Array) -> None:
    if isinstance(x, Compressed):
        count_sums(*x, y, weights, out)
    else:
        count_dense_sums(x, y, weights, out)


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

    def _pairs(self, other: Self) -> list[tuple[Array, Array]]:
        return [(self.sums, other.sums), *([] if other.gaps is None else [(self._gaps(), other.gaps)])]

    def blank(self, classes: int) -> Self:
        return type(self)(self.sums.shape[1], classes)

    def add(self, other: Self, places: Array) -> None:
        for mine, theirs in self._pairs(other):
            for source, place in zip(*placed(places), strict=True):
                mine[place] += theirs[source]

    def subtract(self, other: Self, places: Array) -> None:
        def refusal(index: tuple[int, ...]) -> InputError:
            return CannotForget(index[1], "its count would be negative")

        for mine, theirs in self._pairs(other):
            mine[places] = remaining(mine[places], theirs, refusal)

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
