"""Count tuning's rows in the cells of many grids at once, and keep each row from the counts that score it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallybayes._kernels.holdout import PLACE, REPEATS, ROW, find_alike, hand_out
from tallybayes._terms.layout import GridLayout
from tallybayes._tuning.weights import as_evidence
from tallybayes._types import Array

_GROUP_FOLDS, _CYCLE_FOLDS = 5, 4


class FoldVisibility(NamedTuple):
    """Each row has a fold, which only some folds may score. A lone fold is scored by its own other rows."""

    of_rows: Array
    visible: Array  # `visible[a, b]` is whether the rows of fold `a` are scored by those of fold `b`.

    @classmethod
    def of(
        cls, rows: int, groups: Array | None, time: Array | None, random: np.random.Generator
    ) -> "FoldVisibility":
        """Deal the rows into folds by period or by group, or else put them all in one."""
        if time is not None:
            starts = np.sort(time)[np.arange(1, _GROUP_FOLDS) * rows // _GROUP_FOLDS]
            periods, codes = np.unique(starts.searchsorted(time, "right"), return_inverse=True)
            if len(periods) > 1:
                return cls(codes, np.tri(len(periods), k=-1, dtype=bool))
        elif groups is not None:
            distinct, codes = np.unique(groups, return_inverse=True)
            if (count := min(len(distinct), _GROUP_FOLDS)) > 1:
                return cls(random.permutation(len(distinct))[codes] % count, ~np.eye(count, dtype=bool))
        return cls(np.zeros(rows, np.int64), np.ones((1, 1), bool))


class Cycles:
    """A part of a date comes round again after `length` seconds. The rows' cycles are dealt into folds."""

    def __init__(self, length: float, since_start: Array) -> None:
        self.length = length
        self.folds = np.floor(np.nan_to_num(since_start) / length).astype(np.int64) % _CYCLE_FOLDS


class Entries(NamedTuple):
    """In each of some grids, the judged rows that have the same cell, class, weight and fold are one entry.

    An entry is scored once for all its rows.
    """

    of_rows: Array  # This has each row's entry, by grid and judged row.
    rows: Array  # This has each entry's first row, and the next three its cell, fold and number of rows.
    cells: Array
    folds: Array
    repeats: Array
    own: Array  # By class and entry, a row adds this to the counts that score it.
    shares: Array  # By class and entry, these are the classes' shares among the rows that score it.
    counts: Array  # These score each fold, and are indexed by fold, cell and class.

    @property
    def sizes(self) -> Array:
        """The number of entries in each grid. A grid's first is that of the first row."""
        return np.diff(self.of_rows[:, 0], append=len(self.rows))

    def held_out(self) -> Array:
        """Return the counts at each entry's cell, without the row itself, by class and entry."""
        by_place = self.counts.reshape(-1, len(self.own))
        found = by_place.take(self.folds * self.counts.shape[1] + self.cells, axis=0).T
        return np.maximum(np.subtract(found, self.own, dtype=np.float32, order="C"), 0)

    def blurred(self, layout: GridLayout, bandwidths: Sequence[float], margins: Array | None = None) -> Array:
        """Return held-out counts by bandwidth, class and entry. `margins` has those of any further grids."""
        counts = self.counts if margins is None else np.concatenate([self.counts, margins], axis=1)
        places = self.folds * layout.size + self.cells
        wanted = np.zeros((len(counts), layout.size), bool)
        wanted.ravel()[places] = True
        by_fold = [layout.blurred(own, np.flatnonzero(wanted[j]), bandwidths) for j, own in enumerate(counts)]
        numbers = np.empty(wanted.size, np.intp)
        numbers[wanted.ravel()] = np.arange(sum(each.shape[2] for each in by_fold))
        found = np.concatenate(by_fold, axis=2, dtype=np.float32).take(numbers.take(places), axis=2)
        found -= self.own
        return np.maximum(found, 0, out=found)

    def fill(self, evidence: Array, scores: Array) -> None:
        """Fill the rows' evidence, grid by grid, from scores that are indexed by view, class and entry."""
        values = np.ascontiguousarray(as_evidence(scores)).reshape(-1, len(self.rows))
        hand_out(values, self.of_rows, evidence.reshape(-1, evidence.shape[-1]))

    def by_grid(self, amounts: Array) -> Array:
        """Return each grid's sum, over its rows, of amounts whose last axis is the entry."""
        return np.add.reduceat(amounts * self.repeats, self.of_rows[:, 0], axis=-1)


class Holdout:
    """A holdout counts all the rows, to score the first `judged`."""

    def __init__(self, folds: FoldVisibility, y: Array, weights: Array, classes: int, judged: int) -> None:
        self.folds, self._y, self._weights, self._classes = folds, y, weights, classes
        self.fold_of = folds.of_rows[:judged]
        totals = np.bincount(folds.of_rows * classes + y, weights, len(folds.visible) * classes)
        self._totals = (folds.visible @ totals.reshape(-1, classes)).T.astype(np.float32)
        self._own = (weights[:judged] * folds.visible.diagonal()[self.fold_of]).astype(np.float32)
        self._splits: dict[Cycles | None, Holdout] = {}

    def apart(self, cycles: Cycles | None) -> "Holdout":
        """Return this holdout, in which no row is now scored by another of the same one of any `cycles`."""
        if cycles is not None and cycles not in self._splits:
            visible = np.kron(self.folds.visible, ~np.eye(_CYCLE_FOLDS, dtype=bool))
            folds = FoldVisibility(self.folds.of_rows * _CYCLE_FOLDS + cycles.folds, visible)
            self._splits[cycles] = Holdout(folds, self._y, self._weights, self._classes, len(self.fold_of))
        return self._splits.get(cycles, self)

    def entries(self, cells: Array, sizes: Sequence[int]) -> Entries:
        """Count `cells[grid, row]` in grids of these sizes, which lie end to end."""
        (of_rows, visible), classes, judged = self.folds, self._classes, len(self.fold_of)
        starts = np.cumsum([0, *sizes])
        counts = np.zeros((len(visible), starts[-1], classes))
        places = self._y if len(visible) == 1 else of_rows * counts[0].size + self._y
        found, listed = np.empty((len(cells), judged), np.int32), np.empty((len(cells) * judged, 3), np.int64)
        latest = np.full(counts.size, -1, np.int32)
        count = find_alike(
            cells, starts, classes, places, self._weights, latest, counts.ravel(), found, listed
        )
        rows, places, repeats = listed[:count].T[[ROW, PLACE, REPEATS]]
        if len(visible) > 1:
            counts = (visible @ counts.reshape(len(visible), -1)).reshape(counts.shape)
        folds = self.fold_of.take(rows)
        own = (self._y.take(rows) == np.arange(classes)[:, None]) * self._own.take(rows)
        shares = np.maximum(self._totals.take(folds, axis=1) - own, 0.5)
        shares /= shares.sum(axis=0)
        return Entries(
            found, rows, places // classes - folds * starts[-1], folds, repeats, own, shares, counts
        )
