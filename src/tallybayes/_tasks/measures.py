"""Measures of labelled rows: shares, and those that depend only on the order of the rows' scores."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from tallybayes._kernels.ranking import count_keys, flipped
from tallybayes._kernels.scoring import CERTAIN
from tallybayes._threads import in_shares
from tallybayes._types import Array

MOST_LOSS = -float(np.log(np.finfo(float).eps))  # as in scikit-learn, so one row cannot cost infinity
Z = 1.959964  # A 95% interval reaches this many standard errors.


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def as_count(weight: float) -> float:
    return int(weight) if weight % 1 == 0 else float(weight)


def interval(hits: float, rows: float, z: float = Z) -> tuple[float, float]:
    """Return Wilson's interval for a share, which is at 95% unless it reaches `z` standard errors."""
    middle = (hits + z**2 / 2) / (rows + z**2)
    reach = z * math.sqrt(max(hits * (rows - hits), 0) / (rows or 1) + z**2 / 4) / (rows + z**2)
    return middle - reach if hits else 0.0, middle + reach if hits < rows else 1.0


def retrieval(right: float, predicted: float, actual: float) -> dict[str, float]:
    """Return a label's measures, from the rows that rightly got it, that got it, and that have it."""
    return {
        "precision": ratio(right, predicted),
        "recall": ratio(right, actual),
        "f1": ratio(2 * right, predicted + actual),
        "rows": as_count(actual),
    }


MOST_KEYS = 2**18
_MOST_RUNS = 64
FEWEST_SCORES = 2**17  # Fewer are not worth a thread.


def _firsts(keys: Array) -> Array:
    """Return a mask of the first of each run of equal keys."""
    firsts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=firsts[1:])
    return firsts


class Curve(NamedTuple):
    """A step for each group of tied rows, from the highest score down. Counts are weights."""

    lowest: Array  # the step's scores lie from here
    highest: Array  # to here
    hits: Array  # in this step and all before it: the true positives at the threshold `lowest`
    misses: Array  # the false positives

    @property
    def rows(self) -> Array:
        return self.hits + self.misses

    @property
    def precision(self) -> Array:
        return self.hits / self.rows

    @property
    def recall(self) -> Array:
        return self.hits / self.hits[-1]

    @property
    def false_positive_rate(self) -> Array:
        return self.misses / self.misses[-1]

    def completed(self, hits: float, misses: float) -> "Curve":
        """Return the curve with a last step for the rows that it lacks of these totals."""
        if hits + misses <= self.rows[-1] * (1 + 1e-9):
            return self
        return Curve(*map(np.append, self, (-CERTAIN, -CERTAIN, hits, misses)))

    def roc_auc(self) -> float:
        recall = np.append(0, self.recall)
        return float(np.diff(self.false_positive_rate, prepend=0) @ (recall[1:] + recall[:-1]) / 2)

    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def lift(self, share: float) -> float:
        """Return how many times commoner hits are in a top share of the rows. Ties count in proportion."""
        rows = np.append(0, self.rows)
        return float(np.interp(share * rows[-1], rows, np.append(0, self.recall)) / share)

    def step_at(self, threshold: float) -> int:
        """Return the last step whose scores reach the threshold, or -1."""
        return int(np.count_nonzero(self.lowest >= threshold)) - 1


class Ranking:
    """Rows ranked by a score, in bounded memory.

    A score's key is its 64 bits, read so that keys sort as scores do, with the last bit set if the row is a
    hit. Every key is kept until there are too many, and then all lose just enough of their low bits. How many
    depends only on the set of scores, so the result is the same however the rows were cut into batches.
    """

    def __init__(self, most: int = MOST_KEYS) -> None:
        self._most, self._dropped = most, 0
        # Sorted runs of keys, with their weights. Merging them only now and then keeps a batch cheap.
        self._runs = [(np.zeros(0, np.int64), np.zeros(0))]

    def add(self, scores: Array, hits: Array, weights: Array | None = None) -> Self:
        """Rank more rows, whose weights are positive. A score of minus infinity ranks below all others."""
        scores = np.clip(scores, -2 * CERTAIN, CERTAIN) + 0.0  # adding zero turns -0 into 0
        keys = flipped(scores.view(np.int64)) & -2 | hits
        self._extend([(np.sort(keys), np.ones(len(keys))) if weights is None else (keys, weights)])
        return self

    def absorb(self, other: "Ranking") -> None:
        self._most, self._dropped = min(self._most, other._most), max(self._dropped, other._dropped)
        self._extend(other._runs)

    def _extend(self, runs: list[tuple[Array, Array]]) -> None:
        self._runs += runs
        if len(self._runs) > _MOST_RUNS or sum(len(keys) for keys, _ in self._runs) > 2 * self._most:
            self._merge()

    def _steps(self) -> tuple[Array, Array]:
        """Return the distinct keys without their dropped bits, and in turn each one's misses and hits."""
        keys, weights = (np.concatenate(side) for side in zip(*self._runs, strict=True))
        order = keys.argsort(kind="stable")  # which makes use of the runs
        keys, weights = keys[order], weights[order]
        firsts = _firsts(keys >> self._dropped + 1)
        if np.count_nonzero(firsts) > self._most:
            # Neighbours fall together once the highest bit in which they differ is dropped.
            differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
            self._dropped = int(np.partition(differences, -self._most)[-self._most]).bit_length() - 1
            firsts = _firsts(keys >> self._dropped + 1)
        steps = keys.compress(firsts) >> self._dropped + 1
        sums = np.bincount(2 * (firsts.cumsum() - 1) + (keys & 1), weights, 2 * len(steps))
        return steps, sums.astype(float, copy=False)  # Without any keys, the sums would be integers.

    def _merge(self) -> None:
        steps, weights = self._steps()
        filled = np.flatnonzero(weights > 0)
        self._runs = [(steps[filled >> 1] << self._dropped + 1 | filled & 1, weights[filled])]

    def curve(self) -> Curve:
        steps, weights = self._steps()
        first, size = steps[::-1] << self._dropped + 1, 2 << self._dropped
        misses, hits = weights[-2::-2].cumsum(), weights[::-2].cumsum()
        return Curve(flipped(first).view(float), flipped(first + size - 1).view(float), hits, misses)


class Rankings:
    """A `Ranking` for each of some classes, by its own column of log odds, at little cost for each class.

    A few rows wait as they came. Once batches add up to more, one kernel counts their keys in a hash table
    for each class. Only a full table is sorted into its ranking, which then says how many bits to drop.
    """

    def __init__(
        self, most: int, log_odds: Array, truth: Array, weights: Array | None, n_jobs: int | None
    ) -> None:
        """Keep the log odds by row and class, each row's true column or else -1, and its positive weight."""
        self._most, self._n_jobs = most, n_jobs
        self._waiting = [(np.ascontiguousarray(log_odds), truth, weights)]
        self._each: list[Ranking] = []
        self._tables: tuple[Array, ...] = ()  # These are the last arguments of `count_keys`.

    def absorb(self, other: "Rankings") -> None:
        if other._each:  # A cluster adds up sums too.
            self._each = self.split()
            for mine, theirs in zip(self._each, other.split(), strict=True):
                mine.absorb(theirs)
        self._waiting += other._waiting
        rows = sum(len(truth) for _, truth, _ in self._waiting)
        if self._tables or rows > self._most or len(self._waiting) > _MOST_RUNS:
            while self._waiting:
                self._count(*self._waiting.pop(0))

    def _count(self, log_odds: Array, truth: Array, weights: Array | None) -> None:
        classes, slots = log_odds.shape[1], 1 << (3 * self._most // 2).bit_length()
        self._each = self._each or [Ranking(self._most) for _ in range(classes)]
        self._tables = self._tables or (
            np.full(classes, 3 * slots // 4),
            np.zeros((classes, slots), np.int64),
            np.zeros((classes, slots)),
        )
        dropped, done = np.array([each._dropped for each in self._each]), np.zeros(classes, np.int64)
        weights = np.ones(len(truth)) if weights is None else np.ascontiguousarray(weights, float)
        count = partial(count_keys, log_odds.view(np.int64), truth, weights)

        def count_share(shares: Iterator[slice]) -> None:
            for own in shares:
                count(own.start, *(each[own] for each in (dropped, done, *self._tables)))

        while (done < len(truth)).any():
            in_shares(count_share, classes, max(classes // 8, FEWEST_SCORES // len(truth), 1), self._n_jobs)
            for k in np.flatnonzero(self._tables[0] == 0).tolist():
                self._empty(k)
                self._each[k]._merge()
                dropped[k] = self._each[k]._dropped

    def _empty(self, k: int) -> None:
        """Move the keys of one class from its table to its ranking."""
        room, keys, sums = self._tables
        filled = np.flatnonzero(sums[k] > 0)
        filled = filled[keys[k, filled].argsort()]
        self._each[k]._runs.append((keys[k, filled], sums[k, filled]))
        room[k] += len(filled)
        sums[k] = 0

    def split(self) -> list[Ranking]:
        """Return each class's ranking of all the rows."""
        for k in range(len(self._each) if self._tables else 0):
            self._empty(k)
        for log_odds, truth, weights in self._waiting:
            self._each = self._each or [Ranking(self._most) for _ in log_odds.T]
            for k, each in enumerate(self._each):
                each.add(log_odds[:, k], truth == k, weights)
        self._waiting, self._tables = [], ()
        return self._each
