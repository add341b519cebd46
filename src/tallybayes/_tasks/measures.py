"""Measures of labelled rows: shares, and those that depend only on the order of the rows' scores."""

import math
from typing import NamedTuple, Self

import numpy as np

from tallybayes._kernels.scoring import CERTAIN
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
_UNSIGNED = np.int64(2**63 - 1)


def _flipped(bits: Array) -> Array:
    """Flip the bits of negative floats, which sort backwards as integers. Flipping twice undoes it."""
    return bits ^ (bits >> 63 & _UNSIGNED)


def _starts(keys: Array) -> Array:
    """Return where each run of equal keys starts."""
    return np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))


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
        keys = _flipped(scores.view(np.int64)) & -2 | hits
        self._extend([(np.sort(keys), np.ones(len(keys))) if weights is None else (keys, weights)])
        return self

    def absorb(self, other: "Ranking") -> None:
        self._most, self._dropped = min(self._most, other._most), max(self._dropped, other._dropped)
        self._extend(other._runs)

    def _extend(self, runs: list[tuple[Array, Array]]) -> None:
        self._runs += runs
        if len(self._runs) > 64 or sum(len(keys) for keys, _ in self._runs) > 2 * self._most:
            self._merge()

    def _steps(self) -> tuple[Array, Array]:
        """Return the distinct keys without their dropped bits, and the weights of their misses and hits."""
        keys, weights = (np.concatenate(side) for side in zip(*self._runs, strict=True))
        order = keys.argsort(kind="stable")  # which makes use of the runs
        keys, weights = keys[order], weights[order]
        starts = _starts(keys >> self._dropped + 1)
        if len(starts) > self._most:
            # Neighbours fall together once the highest bit in which they differ is dropped.
            differences = (keys[starts[1:]] ^ keys[starts[:-1]]).view(np.uint64)
            self._dropped = int(np.partition(differences, -self._most)[-self._most]).bit_length() - 1
            starts = _starts(keys >> self._dropped + 1)
        hits = weights * (keys & 1)
        return keys[starts] >> self._dropped + 1, np.add.reduceat([weights - hits, hits], starts, axis=1)

    def _merge(self) -> None:
        steps, weights = self._steps()
        filled = weights.T > 0
        self._runs = [(((steps[:, None] << self._dropped + 1) + np.arange(2))[filled], weights.T[filled])]

    def curve(self) -> Curve:
        steps, weights = self._steps()
        first, size = steps[::-1] << self._dropped + 1, 2 << self._dropped
        misses, hits = weights[:, ::-1].cumsum(axis=1)
        return Curve(_flipped(first).view(float), _flipped(first + size - 1).view(float), hits, misses)
