"""The counts by which a row is scored in tuning: those of other rows, never its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallybayes._terms.layout import GridLayout
from tallybayes._types import Array

_FOLDS, _CYCLE_FOLDS = 5, 4


class FoldVisibility(NamedTuple):
    of_rows: Array
    visible: Array  # `visible[a, b]` is whether the rows of fold `a` are scored by those of fold `b`

    @classmethod
    def none(cls, rows: int) -> "FoldVisibility":
        """Each row is scored by all the others."""
        return cls(np.zeros(rows, np.int64), np.ones((1, 1), bool))

    @classmethod
    def by_group(cls, groups: Array, random: np.random.Generator) -> "FoldVisibility":
        distinct, codes = np.unique(groups, return_inverse=True)
        if (count := min(len(distinct), _FOLDS)) < 2:
            return cls.none(len(groups))
        return cls(random.permutation(len(distinct))[codes] % count, ~np.eye(count, dtype=bool))

    @classmethod
    def by_time(cls, time: Array) -> "FoldVisibility":
        """Each period is scored by the earlier ones. Rows without a time count as the earliest."""
        time = np.nan_to_num(time, nan=-np.inf)
        starts = np.sort(time)[np.arange(1, _FOLDS) * len(time) // _FOLDS]
        periods, codes = np.unique(starts.searchsorted(time, "right"), return_inverse=True)
        return cls(codes, np.tri(len(periods), k=-1, dtype=bool)) if len(periods) > 1 else cls.none(len(time))

    def split_by(self, cycles: Array) -> "FoldVisibility":
        """These folds, with no row scored by another of the same day, week or year."""
        own = np.nan_to_num(cycles).astype(np.int64) % _CYCLE_FOLDS
        return FoldVisibility(
            self.of_rows * _CYCLE_FOLDS + own, np.kron(self.visible, ~np.eye(_CYCLE_FOLDS, dtype=bool))
        )


class Holdout:
    """All the rows are counted, and the first `judged` are scored. Arrays are by class and judged row."""

    def __init__(self, folds: FoldVisibility, y: Array, weights: Array, classes: int, judged: int) -> None:
        self.folds, self._y, self._weights, self._classes = folds, y, weights, classes
        self.fold_of = folds.of_rows[:judged]
        self._rows = {int(fold): np.flatnonzero(self.fold_of == fold) for fold in np.unique(self.fold_of)}
        self.own = np.zeros((classes, judged), np.float32)  # what a row adds to the counts that score it
        self.own[y[:judged], np.arange(judged)] = weights[:judged] * folds.visible.diagonal()[self.fold_of]
        others = np.maximum(self.count(np.zeros(len(y), np.int64), 1)[self.fold_of, 0].T - self.own, 0.5)
        self.shares = np.ascontiguousarray(others / others.sum(axis=0), np.float32)  # of the classes

    def split_by(self, cycles: Array) -> "Holdout":
        return Holdout(self.folds.split_by(cycles), self._y, self._weights, *self.own.shape)

    def count(self, codes: Array, size: int) -> Array:
        """By fold, code and class: the counts that score that fold."""
        visible = self.folds.visible
        cells = (codes if len(visible) == 1 else self.folds.of_rows * size + codes) * self._classes + self._y
        counts = np.bincount(cells, self._weights, len(visible) * size * self._classes)
        if len(visible) > 1:
            counts = visible @ counts.reshape(len(visible), -1)
        return counts.reshape(len(visible), size, self._classes)

    def counts_at(
        self, layout: GridLayout, counts: Array, cells: Array, bandwidths: Sequence[float]
    ) -> Array:
        """By bandwidth: the blurred counts at each judged row's cell, had the row itself been left out."""
        found = np.empty((len(bandwidths), *self.own.shape), np.float32)
        for fold, rows in self._rows.items():
            wanted = np.zeros(layout.size, bool)
            wanted[own := cells[rows]] = True
            blurred = layout.blurred(counts[fold], np.flatnonzero(wanted), bandwidths).astype(np.float32)
            if len(self._rows) == 1:
                blurred.take(wanted.cumsum()[own] - 1, axis=2, out=found, mode="clip")
            else:
                found[:, :, rows] = blurred.take(wanted.cumsum()[own] - 1, axis=2)
        found -= self.own
        return np.maximum(found, 0, out=found)
