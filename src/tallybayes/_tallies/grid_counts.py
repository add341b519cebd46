"""Counts by class in a fixed set of cells, such as a tuned model's bins."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from tallybayes._errors import InputError
from tallybayes._kernels.counting import count_codes
from tallybayes._limits import TABLE_CELLS
from tallybayes._tallies.base import CannotForget, State, Tally, checked, placed, remaining
from tallybayes._tallies.journal import UNRECORDED, Journal
from tallybayes._types import Array


class GridCounts(Tally):
    """`counts[cell, class]`. The cells come in runs of `sizes`, each of which describes one of `columns`."""

    def __init__(self, sizes: Sequence[int] | Array, columns: Sequence[int], classes: int) -> None:
        if (size := int(sum(sizes))) * classes > TABLE_CELLS:
            raise InputError(
                f"The bins times the classes pass the limit of {TABLE_CELLS:,}. "
                "Tune again, on rows of all the classes."
            )
        self._shape, self._sizes, self._columns = (size, classes), sizes, columns
        self.upgrade: Callable[[Array], Array] = np.asarray  # from the counts of any model format
        # Until the whole table is needed, only the cells that a few rows touched, and their counts.
        self._kept: tuple[Array | None, Array] = np.zeros(0, np.int64), np.zeros((0, classes))

    @property
    def counts(self) -> Array:
        cells, counts = self._kept
        if cells is not None:
            whole = np.zeros(self._shape)
            whole[cells] = counts
            self._kept = None, whole
        return self._kept[1]

    def count(self, cells: Array, y: Array, weights: Array) -> None:
        """`cells` has a row for each run, and a column for each row of data."""
        if len(self._kept[1]) or 16 * cells.size > self._shape[0]:
            counts, codes = self.counts, cells
        else:
            touched, codes = np.unique(cells, return_inverse=True)
            counts = np.zeros((len(touched), self._shape[1]))
            self._kept = touched, counts
        starts = np.zeros(len(cells), np.int64)
        count_codes(codes.T, starts, starts + len(counts), y, weights, counts)

    def blank(self, classes: int) -> Self:
        return type(self)(self._sizes, self._columns, classes)

    def _index(self, places: Array) -> Any:
        """Of the counts that this tally keeps, in a whole table that has its classes at `places`."""
        cells = self._kept[0]
        return slice(None) if cells is None else cells[:, None], places

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        kept, places = placed(places)
        journal.keep(self.counts, index := other._index(places))
        self.counts[index] += other._kept[1][:, kept]

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        cells, counts = other._kept

        def refusal(index: tuple[int, ...]) -> InputError:
            run = np.cumsum(self._sizes).searchsorted(index[0] if cells is None else cells[index[0]], "right")
            return CannotForget(self._columns[int(run)], "a bin would have a negative count")

        journal.keep(self.counts, index := other._index(places))
        self.counts[index] = remaining(self.counts[index], counts, refusal)

    def occupied(self) -> Array:
        return self._kept[1].sum(axis=0) > 0

    def state(self) -> State:
        return {"counts": self.counts}

    def restore(self, state: State) -> None:
        self._kept = (
            None,
            checked({"counts": self.upgrade(state["counts"])}, "counts", np.float64, self._shape),
        )
