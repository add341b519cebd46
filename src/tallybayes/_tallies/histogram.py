"""Keep a bounded histogram of one numeric column by class, which is the same in any order of merging.

A value's key is its 64 bits, read so that keys sort as values do. A class keeps every key until it has too
many, and then drops just enough of their last bits. How many depends only on the set of values.
"""

from typing import NamedTuple, Self

import numpy as np

from tallybayes._errors import InputError
from tallybayes._kernels.ranking import flipped
from tallybayes._limits import MAGNITUDE
from tallybayes._tallies.base import (
    UNRECORDED,
    CannotForget,
    Journal,
    State,
    Tally,
    checked,
    placed,
    remaining,
)
from tallybayes._types import Array

# A class has at most as many as there are signs and exponents, so those bits are never dropped.
MOST_BINS = 4096
_MANTISSA = 52


def _keys(values: Array) -> Array:
    return flipped((values + 0.0).view(np.int64))  # Adding zero turns -0 into 0.


class HistogramBins(NamedTuple):
    """One class's bins are never changed in place, so tallies can share them."""

    keys: Array  # They are sorted, and lack their dropped bits.
    weights: Array  # All are positive.
    dropped: int = 0

    def spans(self) -> tuple[Array, Array]:
        """Return each bin's middle and width, which are the value itself and zero until a bit is dropped."""
        first = self.keys << self.dropped
        low, high = flipped(first).view(float), flipped(first + (1 << self.dropped) - 1).view(float)
        return low + (high - low) / 2, high - low

    def coarsened(self, dropped: int) -> "HistogramBins":
        keys = self.keys >> (dropped - self.dropped)
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        return HistogramBins(keys[firsts], np.add.reduceat(self.weights, firsts), dropped)

    def plus(self, other: "HistogramBins") -> "HistogramBins":
        """Return these bins with others added, which are not empty but may repeat and be in any order."""
        dropped = max(self.dropped, other.dropped)
        keys = np.concatenate([side.keys >> (dropped - side.dropped) for side in (self, other)])
        order = keys.argsort()
        weights = np.append(self.weights, other.weights)
        bins = HistogramBins(keys[order], weights[order], dropped).coarsened(dropped)
        if len(bins.keys) <= MOST_BINS:
            return bins
        # Neighbours fall together once the highest bit in which they differ is dropped.
        differences = (bins.keys[1:] ^ bins.keys[:-1]).view(np.uint64)
        return bins.coarsened(dropped + int(np.partition(differences, -MOST_BINS)[-MOST_BINS]).bit_length())

    def minus(self, other: "HistogramBins") -> "HistogramBins":
        def refusal(_: object = None) -> InputError:
            return CannotForget(0, "these are not the values that it learned")

        if other.dropped > self.dropped:
            raise refusal()
        other = other.coarsened(self.dropped)
        weights, places = self.weights.copy(), np.searchsorted(self.keys, other.keys)
        if places[-1] == len(self.keys) or (self.keys[places] != other.keys).any():
            raise refusal()
        weights[places] = remaining(weights[places], other.weights, refusal)
        kept = weights > 0
        return HistogramBins(self.keys[kept], weights[kept], self.dropped) if kept.any() else _EMPTY


_EMPTY = HistogramBins(np.zeros(0, np.int64), np.zeros(0))


class Histogram(Tally):
    """Each class has bins of its own."""

    def __init__(self, columns: int, classes: int) -> None:
        super().__init__(columns, classes)
        self.bins = [_EMPTY] * classes

    def count(self, x: Array, y: Array, weights: Array) -> None:
        """Count one column, skipping NaN."""
        keys, rows = _keys(x), np.flatnonzero(x == x)
        rows = rows[y[rows].argsort()]
        sizes = np.bincount(y[rows])
        ends = sizes.cumsum()
        for k in np.flatnonzero(sizes):
            own = rows[ends[k] - sizes[k] : ends[k]]
            self.bins[k] = self.bins[k].plus(HistogramBins(keys[own], weights[own]))

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        journal.keep_attributes(self)
        self.bins = self.bins.copy()
        for source, place in zip(*placed(places), strict=True):
            if len(other.bins[source].keys):
                self.bins[place] = self.bins[place].plus(other.bins[source])

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        journal.keep_attributes(self)
        self.bins = self.bins.copy()
        for theirs, place in zip(other.bins, places, strict=True):
            if len(theirs.keys):
                self.bins[place] = self.bins[place].minus(theirs)

    def scale(self, factor: float) -> None:
        for k, (keys, weights, dropped) in enumerate(self.bins):
            kept = weights * factor > 0
            self.bins[k] = (
                HistogramBins(keys[kept], weights[kept] * factor, dropped) if kept.any() else _EMPTY
            )

    def filled(self) -> Array:
        return np.array([bins.weights.sum() for bins in self.bins])[:, None]

    def state(self) -> State:
        return {
            "sizes": np.array([len(bins.keys) for bins in self.bins], np.int64),
            "dropped": np.array([bins.dropped for bins in self.bins], np.int64),
            "keys": np.concatenate([bins.keys for bins in (_EMPTY, *self.bins)]),
            "weights": np.concatenate([bins.weights for bins in (_EMPTY, *self.bins)]),
        }

    def restore(self, state: State) -> None:
        sizes, dropped = (checked(state, name, np.int64, (self.classes,)) for name in ("sizes", "dropped"))
        if (sizes > MOST_BINS).any() or (dropped > _MANTISSA).any():
            raise ValueError("a histogram has too many bins, or too coarse ones")
        keys = checked(state, "keys", np.int64, (int(sizes.sum()),), signed=True)
        weights = checked(state, "weights", np.float64, keys.shape)
        ends = sizes.cumsum()
        for k in np.flatnonzero(sizes):
            own = slice(ends[k] - sizes[k], ends[k])
            bins = self.bins[k] = HistogramBins(keys[own], weights[own], int(dropped[k]))
            lowest, highest = _keys(np.array([-MAGNITUDE, MAGNITUDE])) >> bins.dropped
            rising = (bins.keys[1:] > bins.keys[:-1]).all()
            if not (rising and lowest <= bins.keys[0] and bins.keys[-1] <= highest and bins.weights.all()):
                raise ValueError("a histogram's bins are empty, out of order or out of range")
