"""Counts by class in a fixed set of cells, such as a tuned model's bins."""

from typing import Self

import numpy as np

from tallybayes._errors import InputError
from tallybayes._limits import TABLE_CELLS
from tallybayes._tallies.base import CannotForget, State, Tally, checked, placed, remaining
from tallybayes._types import Array


class Cells(Tally):
    """`counts[cell, class]`. The cells come in runs of `sizes`, each of which describes one of `columns`."""

    def __init__(self, sizes: Array, columns: list[int], classes: int) -> None:
        if int(sizes.sum()) * classes > TABLE_CELLS:
            raise InputError(
                f"The bins times the classes pass the limit of {TABLE_CELLS:,}. "
                "Tune again, on rows of all the classes."
            )
        self.sizes, self.columns = sizes, columns
        self.counts: Array = np.zeros((sizes.sum(), classes))

    def blank(self, classes: int) -> Self:
        return type(self)(self.sizes, self.columns, classes)

    def add(self, other: Self, places: Array) -> None:
        for source, place in zip(*placed(places), strict=True):
            self.counts[:, place] += other.counts[:, source]

    def subtract(self, other: Self, places: Array) -> None:
        def refusal(index: tuple[int, ...]) -> InputError:
            run = self.sizes.cumsum().searchsorted(index[0], "right")
            return CannotForget(self.columns[run], "a bin would have a negative count")

        self.counts[:, places] = remaining(self.counts[:, places], other.counts, refusal)

    def occupied(self) -> Array:
        return self.counts.sum(axis=0) > 0

    def state(self) -> State:
        return {"counts": self.counts}

    def restore(self, state: State) -> None:
        self.counts = checked(state, "counts", np.float64, self.counts.shape)
