"""The geometry of charts, and the colours of classes."""

import math
from typing import NamedTuple

import numpy as np

from tallybayes._types import Array

COLOURS = (
    *("#2f6fbf", "#e8801a", "#1a9c78", "#c8457f", "#7b5cc4"),
    *("#b59a00", "#3db4dc", "#8c5a3c", "#d63b32", "#66717e"),
)
_FINEST = 1.5  # pixels


def colours_of(weights: Array) -> dict[int, str]:
    """By class number, for as many of the commonest classes as a reader can tell apart."""
    commonest = np.argsort(-weights, kind="stable")[: len(COLOURS)]
    return dict(zip(sorted(commonest.tolist()), COLOURS, strict=False))


class Scale(NamedTuple):
    """Maps the values from `low` to `high` onto the pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return round(float(self.start + share * (self.end - self.start)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """Round values with their labels: fewer where it takes many digits to tell them apart."""
        span, size = self.high - self.low, max(abs(self.low), abs(self.high))
        least = span / (6 if size < 1e4 * span and 1e-3 < size < 1e6 else 3)
        power = math.floor(math.log10(least))
        step = next(each * 10.0**power for each in (1, 2, 5, 10) if each * 10.0**power >= least)
        digits = max(math.floor(math.log10(size)) - power + 1, 7)
        values = [i * step for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        return [(value, f"{value:,.{digits}g}") for value in values]


class Frame(NamedTuple):
    x: Scale
    y: Scale

    def line(self, xs: Array, ys: Array) -> str:
        """An SVG polyline's points, without those that lie too near the last one to be seen."""
        points: list[tuple[float, float]] = []
        for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
            point = self.x(x), self.y(y)
            if len(points) > 1 and math.dist(points[-2], point) < _FINEST:
                points.pop()
            points.append(point)
        return " ".join(f"{x:g},{y:g}" for x, y in points)
