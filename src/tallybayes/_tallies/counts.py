"""Counts by column, key and class."""

from collections.abc import Collection
from functools import partial
from typing import Any, Self

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._kernels.counting import count_codes
from tallybayes._limits import TABLE_CELLS
from tallybayes._tallies.base import CannotForget, State, Tally, checked, grown, placed, remaining
from tallybayes._tallies.journal import UNRECORDED, Journal
from tallybayes._types import Array

_CANCELLED = 1e-3  # a total that falls below this share of itself has lost digits, and is summed afresh


class Counts(Tally):
    """One table for all the columns: `rows[column][key]` is a row of `counts`, which has a cell per class.

    A key that counts zero, and is not declared, is as good as absent.
    """

    def __init__(self, columns: int, classes: int) -> None:
        self.rows: list[dict[str, int]] = [{} for _ in range(columns)]
        self.keys: list[tuple[int, str]] = []  # each row's column and key
        self.declared: set[int] = set()  # rows that are values even at count zero
        # How the data writes a missing cell. Such cells are counted all the same, and left out in estimation,
        # so that a shard which did not know of them can still be merged and forgotten.
        self.placeholders: frozenset[str] = frozenset()
        self._table = np.zeros((0, classes))
        self._totals: Array | None = None  # by column and class; kept up to date once it has been summed
        self._emptied = 0  # rows that forgetting has left at zero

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
            if (len(self.keys) + 1) * self._table.shape[1] > TABLE_CELLS:
                raise InputError(
                    f"The categories times the classes pass the limit of {TABLE_CELLS:,}. A column or the "
                    "label may be an ID: give such a column the family 'ignore', or choose another label."
                )
            self.keys.append((column, key))
            row = self.rows[column][key] = len(self.keys) - 1
        return row

    def present(self, column: int) -> dict[str, int]:
        """The rows of a column's keys that are counted or declared."""
        rows = self.rows[column]
        counted: Any = self.counts[list(rows.values())].any(axis=1).tolist()
        pairs = zip(rows.items(), counted, strict=True)
        return {key: row for (key, row), some in pairs if some or row in self.declared}

    def declare(self, column: int, key: str) -> None:
        self.declared.add(self.row(column, key))

    def declare_missing(self, spellings: Collection[str]) -> None:
        self.placeholders = self.placeholders.union(spellings)

    def levels(self) -> dict[int, list[str]]:
        levels: dict[int, list[str]] = {}
        for column, key in sorted(self.keys[row] for row in self.declared):
            levels.setdefault(column, []).append(key)
        return levels

    def count(self, codes: Array, y: Array, weights: Array) -> None:
        """Count a matrix of rows, as `row` numbered them."""
        starts = np.zeros(codes.shape[1], np.int64)
        count_codes(codes, starts, starts + len(self.keys), y, weights, self.counts)
        self._totals = None

    def blank(self, classes: int) -> Self:
        blank = type(self)(len(self.rows), classes)
        blank.placeholders = self.placeholders
        for row in sorted(self.declared):
            blank.declare(*self.keys[row])
        return blank

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> Array | None:
        kept, places = placed(places)
        counted = np.flatnonzero(other.counts.any(axis=1))
        keys = [other.keys[row] for row in counted.tolist()]
        rows = np.array([self.row(*key) for key in keys], np.int64)
        declared = {self.row(*other.keys[row]) for row in sorted(other.declared)} - self.declared
        added, cells = other.counts[counted[:, None], kept], (rows[:, None], places)
        self._write(cells, self.counts[cells] + added, journal)
        self._move_totals(keys, places, added, journal)
        if not declared and other.placeholders <= self.placeholders:
            return rows
        journal.on_undo(partial(vars(self).update, declared=self.declared, placeholders=self.placeholders))
        self.declared, self.placeholders = self.declared | declared, self.placeholders | other.placeholders
        return None

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> Array:
        def refusal(index: tuple[int, ...]) -> InputError:
            column, key = other.keys[index[0]]
            return CannotForget(column, f"the value {quoted(key)} would have a negative count")

        rows = np.array([self.row(*key) for key in other.keys], np.int64)
        cells = rows[:, None], places
        before = self.counts[cells]
        after = remaining(before, other.counts, refusal)
        self._write(cells, after, journal)
        self._move_totals(other.keys, places, after - before, journal)
        self._emptied += len(rows) - int(self.counts[rows].any(axis=1).sum())
        return rows

    def _write(self, cells: tuple[Array, Array], counts: Array, journal: Journal) -> None:
        before = self.counts[cells]
        journal.on_undo(lambda: self.counts.__setitem__(cells, before))  # the table may grow in between
        self.counts[cells] = counts

    def _move_totals(
        self, keys: list[tuple[int, str]], places: Array, change: Array, journal: Journal
    ) -> None:
        before = self._totals
        journal.on_undo(partial(setattr, self, "_totals", before))
        if before is not None:
            after = before.copy()
            np.add.at(after, (np.array([column for column, _ in keys], np.int64)[:, None], places), change)
            self._totals = None if (after < _CANCELLED * before).any() else after

    def wasteful(self) -> bool:
        return self._emptied > max(len(self.keys) // 2, 100)

    def occupied(self) -> Array:
        return np.asarray(self.counts.any(axis=0))

    def filled(self) -> Array:
        if self._totals is None:
            in_order = (
                [rows[key] for key in sorted(rows)] for rows in self.rows
            )  # whatever order they came in
            self._totals = np.array([self.counts[rows].sum(axis=0) for rows in in_order])
        return self._totals.T

    def state(self) -> State:
        keys = [sorted(self.present(column)) for column in range(len(self.rows))]
        order = [self.rows[column][key] for column in range(len(keys)) for key in keys[column]]
        return {
            "keys": keys,
            "counts": self.counts[order],
            "declared": np.array([row in self.declared for row in order], bool),
            "placeholders": sorted(self.placeholders),
            "totals": self.filled().T,  # with their rounding, so that a copy predicts exactly alike
        }

    def restore(self, state: State) -> None:
        keys: Any = state["keys"]
        for column, values in zip(range(len(self.rows)), keys, strict=True):
            for key in values:
                if not isinstance(key, str) or key in self.rows[column]:
                    raise ValueError("a category is repeated, or is not a string")
                self.row(column, key)
        self._table = checked(state, "counts", np.float64, (len(self.keys), self._table.shape[1]))
        self.declared = set(np.flatnonzero(checked(state, "declared", bool, (len(self.keys),))).tolist())
        self.placeholders = frozenset(map(str, state.get("placeholders", ())))
        if "totals" in state:  # format 1 has none
            summed = self.filled().T
            stored = checked(state, "totals", np.float64, summed.shape)
            self._totals = stored if np.allclose(stored, summed, rtol=1e-9, atol=0) else summed
