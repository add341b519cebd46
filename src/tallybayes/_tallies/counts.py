"""Count rows by class in cells: those of named categories, of numbered categories, and of fixed grids."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._kernels.counting import count_codes
from tallybayes._limits import TABLE_CELLS
from tallybayes._tallies.base import (
    UNRECORDED,
    CannotForget,
    Journal,
    State,
    Tally,
    checked,
    grown,
    placed,
    remaining,
)
from tallybayes._types import Array

_CANCELLED = 1e-3  # A total that falls below this share of itself has lost digits, and is summed afresh.


class Counts(Tally):
    """All the columns share one table: `rows[column][key]` is a row of `counts`, with a cell per class.

    A key that counts zero, and is not declared, is as good as absent.
    """

    def __init__(self, columns: int, classes: int) -> None:
        super().__init__(columns, classes)
        self.rows: list[dict[str, int]] = [{} for _ in range(columns)]
        self.keys: list[tuple[int, str]] = []  # These are each row's column and key.
        self.declared: set[int] = set()  # These rows are values even when they count zero.
        # These spell a missing cell. Such cells are counted all the same, and left out in estimation,
        # so that a shard which did not know of them can still be merged and forgotten.
        self.placeholders: frozenset[str] = frozenset()
        self._table, self._holders = np.zeros((0, classes)), np.zeros(0)
        # These are by column and class, and are kept up to date once they have been summed.
        self._totals: Array | None = None
        self._emptied = 0  # Forgetting has left so many rows at zero.

    @property
    def counts(self) -> Array:
        self._table = grown(self._table, len(self.keys))
        return self._table[: len(self.keys)]

    @property
    def holders(self) -> Array:
        """The number of rows that have each key, whatever they weigh."""
        self._holders = grown(self._holders, len(self.keys))
        return self._holders[: len(self.keys)]

    def row(self, column: int, key: str | None) -> int:
        """Return a key's row, which is added if it is new, or -1 for a missing cell."""
        if key is None:
            return -1
        row = self.rows[column].get(key)
        if row is None:
            if (len(self.keys) + 1) * self.classes > TABLE_CELLS:
                raise InputError(
                    f"The categories times the classes pass the limit of {TABLE_CELLS:,}. A column or the "
                    "label may be an ID: give such a column the family 'ignore', or choose another label."
                )
            self.keys.append((column, key))
            row = self.rows[column][key] = len(self.keys) - 1
        return row

    def present(self, column: int) -> dict[str, int]:
        """Return the rows of a column's keys that are counted or declared."""
        rows = self.rows[column]
        nonzero: Any = self.counts[list(rows.values())].any(axis=1).tolist()
        if all(nonzero):
            return rows.copy()
        pairs = zip(rows.items(), nonzero, strict=True)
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
        """Count a matrix of cells, each of which is given as its key's row in the table."""
        starts = np.zeros(codes.shape[1], np.int64)
        count_codes(codes, starts, starts + len(self.keys), y, weights, self.counts)
        rows = self.distinct_rows(y)
        once = np.zeros(rows, np.int64), np.ones(rows)
        count_codes(codes[:rows], starts, starts + len(self.keys), *once, self.holders[:, None])
        self._totals = None

    def blank(self, classes: int) -> Self:
        blank = super().blank(classes)
        blank.placeholders = self.placeholders
        for row in sorted(self.declared):
            blank.declare(*self.keys[row])
        return blank

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> Array | None:
        kept, places = placed(places)
        nonzero = np.flatnonzero(other.counts.any(axis=1))
        keys = [other.keys[row] for row in nonzero.tolist()]
        rows = np.array([self.row(*key) for key in keys], np.int64)
        declared = {self.row(*other.keys[row]) for row in sorted(other.declared)} - self.declared
        added, cells = other.counts[nonzero[:, None], kept], (rows[:, None], places)
        self._write(cells, self.counts[cells] + added, journal)
        self._write_holders(rows, self.holders[rows] + other.holders[nonzero], journal)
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
        left = self.counts[rows].any(axis=1)
        self._write_holders(rows, np.maximum(self.holders[rows] - other.holders, 0) * left, journal)
        self._emptied += len(rows) - int(left.sum())
        return rows

    def _write(self, cells: tuple[Array, Array], counts: Array, journal: Journal) -> None:
        before = self.counts[cells]
        # The table may grow before the undoing.
        journal.on_undo(lambda: self.counts.__setitem__(cells, before))
        self.counts[cells] = counts

    def _write_holders(self, rows: Array, holders: Array, journal: Journal) -> None:
        before = self.holders[rows]
        journal.on_undo(lambda: self.holders.__setitem__(rows, before))
        self.holders[rows] = holders

    def _move_totals(
        self, keys: list[tuple[int, str]], places: Array, change: Array, journal: Journal
    ) -> None:
        before = self._totals
        journal.on_undo(partial(setattr, self, "_totals", before))
        if before is not None:
            after = before.copy()
            np.add.at(after, (np.array([column for column, _ in keys], np.int64)[:, None], places), change)
            self._totals = None if (after < _CANCELLED * before).any() else after

    def scale(self, factor: float) -> None:
        self._table, self._totals = self.counts * factor, None

    def wasteful(self) -> bool:
        return self._emptied > max(len(self.keys) // 2, 100)

    def occupied(self) -> Array:
        return np.asarray(self.counts.any(axis=0))

    def filled(self) -> Array:
        if self._totals is None:
            # The keys are summed in sorted order, whatever order they came in.
            in_order = ([rows[key] for key in sorted(rows)] for rows in self.rows)
            self._totals = np.array([self.counts[rows].sum(axis=0) for rows in in_order])
        return self._totals.T

    def state(self) -> State:
        keys = [sorted(self.present(column)) for column in range(self.columns)]
        order = [self.rows[column][key] for column in range(len(keys)) for key in keys[column]]
        return {
            "keys": keys,
            "counts": self.counts[order],
            "holders": self.holders[order],
            "declared": np.array([row in self.declared for row in order], bool),
            "placeholders": sorted(self.placeholders),
            "totals": self.filled().T,  # Their rounding is kept, so that a copy predicts exactly alike.
        }

    def restore(self, state: State) -> None:
        for column, values in zip(range(self.columns), state["keys"], strict=True):
            for key in values:
                if not isinstance(key, str) or key in self.rows[column]:
                    raise ValueError("a category is repeated, or is not a string")
                self.row(column, key)
        self._table = checked(state, "counts", np.float64, (len(self.keys), self.classes))
        self._holders = checked(state, "holders", np.float64, (len(self.keys),))
        self.declared = set(np.flatnonzero(checked(state, "declared", bool, (len(self.keys),))).tolist())
        self.placeholders = frozenset(map(str, state["placeholders"]))
        summed = self.filled().T
        stored = checked(state, "totals", np.float64, summed.shape)
        self._totals = stored if np.allclose(stored, summed, rtol=1e-9, atol=0) else summed


def starts_of(sizes: Array) -> Array:
    return np.cumsum(sizes) - sizes


def _leading_rows(starts: Array, sizes: Array) -> Array:
    """Return the numbers of the first `sizes[j]` rows from each `starts[j]`."""
    return np.arange(sizes.sum()) + np.repeat(starts - starts_of(sizes), sizes)


def check_room(sizes: Array, classes: int) -> None:
    if sizes.sum(dtype=float) * max(classes, 1) > TABLE_CELLS:
        raise InputError(
            f"The categories times the classes pass the limit of {TABLE_CELLS:,}: column {sizes.argmax()} "
            f"has {sizes.max():,} categories. Number each column's values from 0, as OrdinalEncoder does."
        )


class NumberedCounts(Tally):
    """A code's counts are `counts[starts[column] + code]`. A column's size is its largest code plus one."""

    def __init__(self, columns: int, classes: int) -> None:
        super().__init__(columns, classes)
        self.sizes, self.starts = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
        self.counts = np.zeros((0, classes))

    def widened(self, sizes: Array) -> Array:
        """Return the counts with `sizes[j]` rows for each column, which must be at least as many as now."""
        check_room(sizes, self.classes)
        counts = np.zeros((sizes.sum(), self.classes))
        counts[_leading_rows(starts_of(sizes), self.sizes)] = self.counts
        return counts

    def _widen(self, sizes: Array) -> None:
        if (sizes > self.sizes).any():
            sizes = np.maximum(sizes, self.sizes)
            self.counts, self.sizes, self.starts = self.widened(sizes), sizes, starts_of(sizes)

    def count(self, codes: Array, y: Array, weights: Array) -> bool:
        """Count a matrix of codes, and return whether one was negative, and so was skipped."""
        if len(self.counts):
            if not count_codes(codes, self.starts, self.sizes, y, weights, self.counts):
                return False
            # Only the new codes are left to count, and only their rows are read again.
            rows = np.flatnonzero((codes.view(np.uint64) >= self.sizes.view(np.uint64)).any(axis=1))
            codes, y, weights = codes[rows], y[rows], weights[rows]
        before = self.sizes
        self._widen(np.minimum(codes.max(axis=0), 2**62) + 1)
        negative = bool(codes.min() < 0)
        if before.any():
            codes[codes < before] = -1
        count_codes(codes, self.starts, self.sizes, y, weights, self.counts)
        return negative

    def _cells(self, other: Self, places: Array, journal: Journal) -> tuple[Array, Array, Array]:
        """Make room for another tally's nonzero counts, and return their rows, classes and amounts."""
        journal.keep_attributes(self)
        self._widen(other.sizes)
        rows, classes = other.counts.nonzero()
        cells = _leading_rows(self.starts, other.sizes)[rows], places[classes]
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
        """Drop the largest codes that are forgotten, since the number of codes is part of the smoothing."""
        live = np.flatnonzero(self.counts.any(axis=1))
        columns = np.repeat(np.arange(self.columns), self.sizes)[live]
        sizes = np.zeros_like(self.sizes)
        np.maximum.at(sizes, columns, live - self.starts[columns] + 1)
        self.counts, self.sizes = self.counts[_leading_rows(self.starts, sizes)], sizes
        self.starts = starts_of(sizes)

    def occupied(self) -> Array:
        return self.counts.sum(axis=0) > 0

    def state(self) -> State:
        return {"sizes": self.sizes, "counts": self.counts}

    def restore(self, state: State) -> None:
        self.sizes = checked(state, "sizes", np.int64, self.sizes.shape)
        check_room(self.sizes, self.classes)
        self.counts = checked(state, "counts", np.float64, (int(self.sizes.sum()), self.classes))
        self.starts = starts_of(self.sizes)


class GridCounts(Tally):
    """Counts are by cell and class. The cells come in runs of `sizes`, each about a column in `sources`."""

    def __init__(self, sizes: Sequence[int] | Array, sources: Sequence[int], classes: int) -> None:
        super().__init__(len(set(sources)), classes)
        if (size := int(sum(sizes))) * classes > TABLE_CELLS:
            raise InputError(
                f"The bins times the classes pass the limit of {TABLE_CELLS:,}. "
                "Tune again, on rows of all the classes."
            )
        self._shape, self._sizes, self._sources = (size, classes), sizes, sources
        # Until the whole table is needed, only the cells that a few rows touched are kept, with their counts.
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
        """Count the cells that some rows of data fall in, which are given by run and row."""
        if len(self._kept[1]) or 16 * cells.size > self._shape[0]:
            counts, codes = self.counts, cells
        else:
            touched, codes = np.unique(cells, return_inverse=True)
            counts = np.zeros((len(touched), self.classes))
            self._kept = touched, counts
        starts = np.zeros(len(cells), np.int64)
        count_codes(codes.T, starts, starts + len(counts), y, weights, counts)

    def blank(self, classes: int) -> Self:
        return type(self)(self._sizes, self._sources, classes)

    def _index(self, places: Array) -> Any:
        """Return the index of the kept counts in a whole table that has this tally's classes at `places`."""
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
            return CannotForget(self._sources[int(run)], "a bin would have a negative count")

        journal.keep(self.counts, index := other._index(places))
        self.counts[index] = remaining(self.counts[index], counts, refusal)

    def scale(self, factor: float) -> None:
        self._kept = self._kept[0], self._kept[1] * factor

    def occupied(self) -> Array:
        return self._kept[1].sum(axis=0) > 0

    def state(self) -> State:
        return {"counts": self.counts}

    def restore(self, state: State) -> None:
        self._kept = None, checked(state, "counts", np.float64, self._shape)
