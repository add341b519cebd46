"""The geometry of charts, and the colours of classes."""

import math
from typing import NamedTuple

import numpy as np

from tallybayes._types import Array

COLOURS = (
    *("#2f6fbf", "#e8801a", "#1a9c78", "#c8457f", "#7b5cc4"),
    *("#b59a00", "#3db4dc", "#8c5a3c", "#d63b32", "#66717e"),
)
_FINEST, _LETTER = 2.5, 6.5  # in pixels: the least detail of a line, and the width of a digit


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
        """Round values with their labels, as many as there is room for."""
        size, power = max(abs(self.low), abs(self.high)), math.floor(math.log10((self.high - self.low) / 10))
        digits = max(math.floor(math.log10(size)) - power + 1, 7)
        for multiple in (1, 2, 5, 10, 20, 50, 100):
            step = multiple * 10.0**power
            values = [i * step for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
            labels = [f"{value:,.{digits}g}" for value in values]
            room = step / (self.high - self.low) * abs(self.end - self.start)
            if all(_LETTER * (len(label) + 2) <= room for label in labels):
                break
        return list(zip(values, labels, strict=True))

    def exponential_ticks(self) -> list[tuple[float, str]]:
        """For a scale of natural logarithms: those of round values, labelled with the values."""
        low, high = (min(max(end / math.log(10), -300), 300) for end in (self.low, self.high))
        if high - low > 1:
            multiples = (1,) if high - low > 3 else (1, 2, 5)
            values = [m * 10.0**power for power in range(math.floor(low), math.ceil(high)) for m in multiples]
            marks = [(value, f"{value:,.7g}") for value in values if low <= math.log10(value) <= high]
        else:
            # Fewer than there is room for, since they crowd together at the high end.
            marks = (
                Scale(10**low, 10**high, 0, (self.end - self.start) * 0.7).ticks()
                if 10**low < 10**high
                else []
            )
        ticks: list[tuple[float, str]] = []
        free = -math.inf  # the pixel from which there is room
        for value, label in marks:
            middle, half = self(math.log(value)), _LETTER * (len(label) + 1) / 2
            if middle - half >= free:
                ticks.append((math.log(value), label))
                free = middle + half
        return ticks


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
