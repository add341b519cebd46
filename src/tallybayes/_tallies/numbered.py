"""Counts by column, code and class, where a column's codes are 0, 1, 2 and so on."""

from typing import Self

import numpy as np

from tallybayes._errors import InputError
from tallybayes._kernels.counting import count_codes
from tallybayes._limits import TABLE_CELLS
from tallybayes._tallies.base import CannotForget, State, Tally, checked, remaining
from tallybayes._tallies.journal import UNRECORDED, Journal
from tallybayes._types import Array


def starts_of(sizes: Array) -> Array:
    return np.cumsum(sizes) - sizes


def rows_of(starts: Array, sizes: Array) -> Array:
    """The first `sizes[j]` rows from each `starts[j]`."""
    return np.arange(sizes.sum()) + np.repeat(starts - starts_of(sizes), sizes)


def check_room(sizes: Array, classes: int) -> None:
    if sizes.sum(dtype=float) * max(classes, 1) > TABLE_CELLS:
        raise InputError(
            f"The categories times the classes pass the limit of {TABLE_CELLS:,}: column {sizes.argmax()} "
            f"has {sizes.max():,} categories. Number each column's values from 0, as OrdinalEncoder does."
        )


class NumberedCounts(Tally):
    """`counts[starts[column] + code, class]`, for each code below `sizes[column]`, its largest plus one."""

    def __init__(self, columns: int, classes: int) -> None:
        self.sizes, self.starts = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
        self.counts = np.zeros((0, classes))

    def widened(self, sizes: Array) -> Array:
        """The counts, with `sizes[j]` rows for each column. None may be smaller than it is now."""
        check_room(sizes, self.counts.shape[1])
        counts = np.zeros((sizes.sum(), self.counts.shape[1]))
        counts[rows_of(starts_of(sizes), self.sizes)] = self.counts
        return counts

    def _widen(self, sizes: Array) -> None:
        if (sizes > self.sizes).any():
            sizes = np.maximum(sizes, self.sizes)
            self.counts, self.sizes, self.starts = self.widened(sizes), sizes, starts_of(sizes)

    def count(self, codes: Array, y: Array, weights: Array) -> bool:
        """Returns whether a code was negative, which is skipped."""
        if len(self.counts):
            if not count_codes(codes, self.starts, self.sizes, y, weights, self.counts):
                return False
            # Only the new codes are left to count, and only their rows are read again.
            rows = np.flatnonzero((codes.view(np.uint64) >= self.sizes.view(np.uint64)).any(axis=1))
            codes, y, weights = codes[rows], y[rows], weights[rows]
        counted = self.sizes
        self._widen(np.minimum(codes.max(axis=0), 2**62) + 1)
        negative = bool(codes.min() < 0)
        if counted.any():
            codes[codes < counted] = -1
        count_codes(codes, self.starts, self.sizes, y, weights, self.counts)
        return negative

    def blank(self, classes: int) -> Self:
        return type(self)(len(self.sizes), classes)

    def _cells(self, other: Self, places: Array, journal: Journal) -> tuple[Array, Array, Array]:
        """Where the other's nonzero counts belong here, as rows and classes, and those counts."""
        journal.keep_attributes(self)
        self._widen(other.sizes)
        rows, classes = other.counts.nonzero()
        cells = rows_of(self.starts, other.sizes)[rows], places[classes]
        journal.keep(self.counts, cells)
        return *cells, other.counts[rows, classes]

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        rows, classes, counts = self._cells(other, places, journal)
        self.counts[rows, classes] += counts

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        def refusal(index: tuple[int, ...]) -> InputError:
            column = int(np.searchsorted(self.starts, rows[index], "right")) - 1
            code = rows[index] - self.starts[column]
            return CannotForget(column, f"the value {code} would have a negative count")

        rows, classes, counts = self._cells(other, places, journal)
        self.counts[rows, classes] = remaining(self.counts[rows, classes], counts, refusal)
        if not self.counts[(self.starts + self.sizes - 1)[self.sizes > 0]].any(axis=1).all():
            self._narrow()

    def _narrow(self) -> None:
        """The number of categories is part of the smoothing, so a forgotten largest code must go."""
        live = np.flatnonzero(self.counts.any(axis=1))
        columns = np.repeat(np.arange(len(self.sizes)), self.sizes)[live]
        sizes = np.zeros_like(self.sizes)
        np.maximum.at(sizes, columns, live - self.starts[columns] + 1)
        self.counts, self.sizes = self.counts[rows_of(self.starts, sizes)], sizes
        self.starts = starts_of(sizes)

    def occupied(self) -> Array:
        return self.counts.sum(axis=0) > 0

    def state(self) -> State:
        return {"sizes": self.sizes, "counts": self.counts}

    def restore(self, state: State) -> None:
        self.sizes = checked(state, "sizes", np.int64, self.sizes.shape)
        check_room(self.sizes, self.counts.shape[1])
        self.counts = checked(state, "counts", np.float64, (int(self.sizes.sum()), self.counts.shape[1]))
        self.starts = starts_of(self.sizes)
