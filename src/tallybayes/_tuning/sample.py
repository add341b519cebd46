"""The rows that tuning looks at, and what it makes of a block of their columns."""

import copy
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from tallybayes._columns.labels import Labels
from tallybayes._columns.table import Table
from tallybayes._model.block import Block
from tallybayes._types import Array

FEWEST_ROWS, SAMPLE_ROWS = 60, 100_000
_SAMPLE_COST = 30_000_000  # in numbers read; a letter of text costs half of one
_JUDGED_SCORES = 80_000  # rows times classes: plenty for a few hundred weights
_ROWS_PER_TERM = 250
_LEAST_WORTH = 1000
_EVIDENCE_CELLS = 2**26
_FOLDS = 3


class Candidates(NamedTuple):
    """Terms that await their weights."""

    evidence: list[Array]  # for each term, by class and judged row: scores that the row had no part in
    untuned: Array  # the weights at which the terms amount to plain naive Bayes
    blocks: Callable[[Array], list[Block]]  # from the weights to the blank blocks that hold them
    caution: float = 1.0  # how strongly the weights are pulled toward zero


class Sample:
    """Shuffled rows. All of them are counted, and the terms are judged by their scores for the first ones."""

    def __init__(self, table: Table, labels: Labels, terms: int, random: np.random.Generator) -> None:
        most = min(SAMPLE_ROWS, max(1000, _SAMPLE_COST // table.cost()))
        rows = random.choice(table.rows, min(most, table.rows), replace=False)
        self.table, self.labels, self.random = table[rows], labels.take(rows), random
        self.y, self.classes = self.labels.codes, len(self.labels.classes)
        weights = np.ones(len(rows)) if self.labels.weights is None else self.labels.weights
        # In this unit the weights sum to Kish's effective number of rows, which uneven weights lower.
        self.unit = float(weights @ (weights / weights.sum()))
        totals = np.bincount(self.y, weights / self.unit)
        # What a row is worth, where one of two even classes is worth 1: a class is told only from others.
        self.worth = min(totals.sum(), 2 * max(totals.sum() - totals.max(), 1)) / len(rows)
        wanted = min(max(1000, _JUDGED_SCORES // self.classes), max(8000, _ROWS_PER_TERM * terms))
        wanted = max(wanted, int(_LEAST_WORTH / self.worth))
        self.judged = min(len(rows), wanted, max(100, _EVIDENCE_CELLS // (terms * self.classes)))
        self._weigh(weights / self.unit)

    def _weigh(self, weights: Array) -> None:
        self.weights, self.totals = weights, np.bincount(self.y, weights, self.classes)
        self.own = np.zeros((self.classes, self.judged), np.float32)  # what each row adds to the counts
        self.own[self.y[: self.judged], np.arange(self.judged)] = weights[: self.judged]
        others = np.maximum(self.totals[:, None] - self.own, 0.5)
        self.shares = (others / others.sum(axis=0)).astype(np.float32)  # of the classes, without each row

    def weights_without(self, rows: slice) -> Array:
        weights = self.weights.copy()
        weights[rows] = 0
        return weights

    def without(self, rows: slice) -> Self:
        """A sample in which these rows are still scored, but count for nothing."""
        rest = copy.copy(self)
        rest._weigh(self.weights_without(rows))
        return rest

    def count(self, codes: Array, size: int) -> Array:
        """By class and code."""
        return np.bincount(self.y * size + codes, self.weights, self.classes * size).reshape(-1, size)

    def without_own(self, counts: Array, codes: Array) -> Array:
        """By class and judged row: the counts at the row's code, had the row itself been left out."""
        found = counts.astype(np.float32).take(codes[: self.judged], axis=1)
        found -= self.own
        return np.maximum(found, 0, out=found)

    def folds(self, rows: int) -> Iterator[slice]:
        """The judged rows, in runs to hold out in turn, each at most a third of `rows`."""
        size = -(-rows // _FOLDS)
        return (slice(start, min(start + size, self.judged)) for start in range(0, self.judged, size))
