"""Counts by column, key and class."""

from typing import Any, Self

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._kernels.counting import count_codes
from tallybayes._limits import TABLE_CELLS
from tallybayes._tallies.base import CannotForget, State, Tally, checked, grown, placed, remaining
from tallybayes._types import Array


class Counts(Tally):
    """One table for all the columns: `rows[column][key]` is a row of `counts`, which has a cell per class."""

    def __init__(self, columns: int, classes: int) -> None:
        self.rows: list[dict[str, int]] = [{} for _ in range(columns)]
        self.keys: list[tuple[int, str]] = []  # each row's column and key
        self.declared: set[int] = set()  # rows that stay at count zero
        self._table = np.zeros((0, classes))

    @property
    def counts(self) -> Array:
        self._table = grown(self._table, len(self.keys))
        return self._table[: len(self.keys)]

    def row(self, column: int, key: str | None) -> int:
        """A key's row, added if it is new; -1 for a missing cell."""
        if key is None:
            return -1
        row = self.rows[column].get(key)
        if row is None:
            self._check_room(1)
            row = self.rows[column][key] = len(self.keys)
            self.keys.append((column, key))
        return row

    def _check_room(self, more: int) -> None:
        if (len(self.keys) + more) * self._table.shape[1] > TABLE_CELLS:
            raise InputError(
                f"The categories times the classes pass the limit of {TABLE_CELLS:,}. A column or the "
                "label may be an ID: give such a column the family 'ignore', or choose another label."
            )

    def declare(self, column: int, key: str) -> None:
        self.declared.add(self.row(column, key))

    def levels(self) -> dict[int, list[str]]:
        levels: dict[int, list[str]] = {}
        for column, key in sorted(self.keys[row] for row in self.declared):
            levels.setdefault(column, []).append(key)
        return levels

    def count(self, codes: Array, y: Array, weights: Array) -> None:
        """Count a matrix of rows, as `row` numbered them."""
        starts = np.zeros(codes.shape[1], np.int64)
        count_codes(codes, starts, starts + len(self.keys), y, weights, self.counts)

    def blank(self, classes: int) -> Self:
        blank = type(self)(len(self.rows), classes)
        for row in sorted(self.declared):
            blank.declare(*self.keys[row])
        return blank

    def admit(self, other: Self) -> None:
        self._check_room(sum(key not in self.rows[column] for column, key in other.keys))

    def add(self, other: Self, places: Array) -> None:
        kept, places = placed(places)
        live = np.flatnonzero(other.counts.any(axis=1))
        rows = np.array([self.row(*other.keys[row]) for row in live.tolist()], np.int64)
        for row in sorted(other.declared):
            self.declare(*other.keys[row])
        self.counts[np.ix_(rows, places)] += other.counts[np.ix_(live, kept)]

    def subtract(self, other: Self, places: Array) -> None:
        def refusal(index: tuple[int, ...]) -> InputError:
            column, key = other.keys[index[0]]
            return CannotForget(column, f"the value {quoted(key)} would have a negative count")

        cells = np.ix_(np.array([self.row(*key) for key in other.keys], np.int64), places)
        self.counts[cells] = remaining(self.counts[cells], other.counts, refusal)

    def occupied(self) -> Array:
        return self.counts.sum(axis=0) > 0

    def filled(self) -> Array:
        return np.array([self.counts[list(rows.values())].sum(axis=0) for rows in self.rows]).T

    def state(self) -> State:
        keys = [sorted(rows) for rows in self.rows]
        order = [self.rows[column][key] for column in range(len(keys)) for key in keys[column]]
        declared = np.array([row in self.declared for row in order], bool)
        return {"keys": keys, "counts": self.counts[order], "declared": declared}

    def restore(self, state: State) -> None:
        keys: Any = state["keys"]
        for column, values in zip(range(len(self.rows)), keys, strict=True):
            for key in values:
                if not isinstance(key, str) or key in self.rows[column]:
                    raise ValueError("a category is repeated, or is not a string")
                self.row(column, key)
        self._table = checked(state, "counts", np.float64, (len(self.keys), self._table.shape[1]))
        self.declared = set(np.flatnonzero(checked(state, "declared", bool, (len(self.keys),))).tolist())
