"""Judge whether probabilities come true as often as they say."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tallybayes._tasks.measures import Z, interval
from tallybayes._types import Array, Label

_BANDS = 10  # Probabilities are counted in so many bands of equal width.
_ENOUGH_ROWS = 100  # Fewer rows cannot vouch for the probabilities.
_TOLERATED_GAP = 0.02  # A probability may be this far from how often it comes true, beyond chance.
_TOLERATED_SHARE = 0.2  # A rare class may be off by this share of its rows, as that gap would be no test.
_FLUKE = 0.001  # A calibrated model has at most this chance of a mistake that is called extreme.


def count_bands(probabilities: Array, hits: Array, weights: Array) -> Array:
    """Count, for each column and band, the rows, their summed probability, and those that came true."""
    columns, weights = probabilities.shape[1], weights[:, None]
    band = np.minimum((probabilities * _BANDS).astype(np.int64), _BANDS - 1) + _BANDS * np.arange(columns)
    sides = (np.broadcast_to(weights * each, band.shape).ravel() for each in (1, probabilities, hits))
    counts = [np.bincount(band.ravel(), side, columns * _BANDS).reshape(columns, _BANDS) for side in sides]
    return np.stack(counts, axis=1)


class Band(NamedTuple):
    """Rows that were given about the same probability."""

    start: float
    rows: float
    probability: float  # This is their mean.
    hits: float  # It came true in so many.

    @property
    def share(self) -> float:
        return self.hits / self.rows

    def interval(self, z: float = Z) -> tuple[float, float]:
        return interval(self.hits, self.rows, z)


def _band(start: float, rows: float, summed: float, hits: float) -> Band:
    return Band(start, rows, summed / rows, hits)


def _excess(bands: list[Band], z: float) -> tuple[float, float]:
    """Return by how many rows the probabilities lie above the intervals, and below them."""
    return (
        sum(band.rows * max(band.probability - band.interval(z)[1], 0) for band in bands),
        sum(band.rows * max(band.interval(z)[0] - band.probability, 0) for band in bands),
    )


class Reliability:
    """How far one series of probabilities is from coming true, beyond `z` standard errors of chance."""

    def __init__(self, counts: Array, z: float = Z) -> None:
        self.bands = [_band(b / _BANDS, *own) for b, own in enumerate(counts.T.tolist()) if own[0]]
        self.whole = _band(0, *counts.sum(axis=1).tolist())
        self.gap = float(np.abs(counts[1] - counts[2]).sum() / self.whole.rows)
        # A small bias in one direction can hide within every band's interval, but not within the whole's.
        self.over, self.under = map(max, _excess(self.bands, z), _excess([self.whole], z))
        self.bias = sum(_excess([self.whole], z))
        # The probabilities may be off by so many rows.
        self.tolerance = min(_TOLERATED_GAP * self.whole.rows, max(_TOLERATED_SHARE * self.whole.hits, 3))


class Calibration:
    """The reliability of each row's likeliest class, and of each class's own probability."""

    def __init__(
        self, likeliest: Array, by_class: dict[Label, Array], surest_mistake: float, decisions: int
    ) -> None:
        """Take the counts of the bands, a mistake's highest log odds, and the decisions made of a row."""
        self.likeliest = Reliability(likeliest)
        # Among many classes some would fail by chance, so the intervals widen until only one is missed.
        z = max(Z, -NormalDist().inv_cdf(0.5 / len(by_class)))
        self.by_class = {label: Reliability(counts, z) for label, counts in by_class.items()}
        self.gap = max(each.gap for each in (self.likeliest, *self.by_class.values()))
        self.extreme_odds = self.likeliest.whole.rows * decisions / _FLUKE
        self._surest_mistake = surest_mistake

    def misjudged(self, positive: Label = None) -> list[Label]:
        """List the classes whose own probabilities fail, worst first. Together, such errors can cancel."""
        excess = {label: (own.over + own.under) / own.tolerance for label, own in self.by_class.items()}
        # Two classes fail alike, and the positive one is the one to name.
        order = sorted(excess, key=lambda label: (label != positive, -excess[label]))
        return [label for label in order if excess[label] > 1]

    def outcome(self) -> str:
        """Judge the probabilities as "over", "under", "classes", "extreme", "unknown" or "sound"."""
        likeliest, rows = self.likeliest, self.likeliest.whole.rows
        if likeliest.over + likeliest.under > _TOLERATED_GAP * rows:
            return "over" if likeliest.over > likeliest.under else "under"
        if self.misjudged():
            return "classes"
        if self._surest_mistake > math.log(self.extreme_odds):
            return "extreme"
        return "sound" if rows >= _ENOUGH_ROWS and likeliest.gap < 0.05 else "unknown"
