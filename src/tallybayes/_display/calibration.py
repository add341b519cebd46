"""Whether probabilities come true as often as they say: that of the likeliest class, and each class's."""

import math
from typing import NamedTuple

import numpy as np

from tallybayes._types import Array

BANDS = 10  # of probability
_Z = 1.959964  # of a 95% interval


def interval(hits: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    middle = (hits + _Z**2 / 2) / (rows + _Z**2)
    reach = _Z * math.sqrt(max(hits * (rows - hits), 0) / (rows or 1) + _Z**2 / 4) / (rows + _Z**2)
    return middle - reach if hits else 0.0, middle + reach if hits < rows else 1.0


def count_bands(probabilities: Array, hits: Array, weights: Array | None) -> Array:
    """In each band: the rows, their summed probability, and those in which it came true."""
    band = np.minimum((probabilities * BANDS).astype(np.int64), BANDS - 1)
    weights = np.ones(len(band)) if weights is None else weights
    return np.array([np.bincount(band, weights * each, BANDS) for each in (1, probabilities, hits)])


class Band(NamedTuple):
    """Rows that were given about the same probability."""

    start: float
    rows: float
    probability: float  # their mean
    share: float  # in which it came true
    low: float  # and the interval of that share
    high: float


def _band(start: float, rows: float, summed: float, hits: float) -> Band:
    return Band(start, rows, summed / rows, hits / rows, *interval(hits, rows))


def _excess(bands: list[Band]) -> tuple[float, float]:
    """By how many rows the probabilities lie above the intervals, and below them."""
    return (
        sum(band.rows * max(band.probability - band.high, 0) for band in bands),
        sum(band.rows * max(band.low - band.probability, 0) for band in bands),
    )


class Reliability:
    def __init__(self, counts: Array) -> None:
        """From the sum of what `count_bands` gave."""
        self.bands = [_band(b / BANDS, *own) for b, own in enumerate(counts.T.tolist()) if own[0]]
        self.whole = _band(0, *counts.sum(axis=1).tolist())
        self.gap = float(np.abs(counts[1] - counts[2]).sum() / self.whole.rows)
        # A small bias in one direction can hide within every band's interval, but not within the whole's.
        self.over, self.under = map(max, _excess(self.bands), _excess([self.whole]))
        self.bias = sum(_excess([self.whole]))
