"""Work out the geometry of charts, and the colours of classes."""

import colorsys
import math
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from tallybayes._types import Array, Label

COLOURS = (
    *("#2f6fbf", "#e8801a", "#1a9c78", "#c8457f", "#7b5cc4"),
    *("#b59a00", "#3db4dc", "#8c5a3c", "#d63b32", "#66717e"),
)
_FINEST, LETTER = 2.5, 7.0  # These are the least detail of a line and the width of a digit, in pixels.


def _further_colour(position: int) -> str:
    """Return a colour from hues that step by the golden angle, so that neighbours differ."""
    channels = colorsys.hls_to_rgb(position * 0.382 % 1, 0.42 + 0.14 * (position % 2), 0.5)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def colours_of(labels: Iterable[Label]) -> dict[Label, str]:
    """Give each distinct label a colour. The first ones get those that are easiest to tell apart."""
    return dict(zip(dict.fromkeys(labels), chain(COLOURS, map(_further_colour, count())), strict=False))


class Palette:
    """The classes that a page's charts draw, and the one colour that it uses for each class throughout."""

    def __init__(
        self,
        classes: list[Label],
        rows: Array,
        wanted: Sequence[Label] = (),
        neighbours: Sequence[Label] = (),
    ) -> None:
        """Feature `wanted`, and then the commonest. `neighbours` are shown side by side elsewhere."""
        self._classes, indexes = classes, {label: k for k, label in enumerate(classes)}
        commonest = np.argsort(-rows, kind="stable").tolist()
        first = [*dict.fromkeys([*(indexes[label] for label in wanted if label in indexes), *commonest])]
        self.featured = sorted(first[: len(COLOURS)])
        self.listed = first if len(first) > len(COLOURS) else self.featured  # Lists take this order.
        self.labels = [classes[k] for k in self.featured]
        self.colours = colours_of([*self.labels, *neighbours, *classes, *wanted])

    def of(self, k: int) -> str:
        """Return the colour of the class with this index."""
        return self.colours[self._classes[k]]


class Scale(NamedTuple):
    """A map of the values from `low` to `high` onto the pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return round(float(self.start + share * (self.end - self.start)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """Return round values with their labels, as many as there is room for."""
        size, power = max(abs(self.low), abs(self.high)), math.floor(math.log10((self.high - self.low) / 10))
        digits = max(math.floor(math.log10(size)) - power + 1, 7)
        for multiple in (1, 2, 5, 10, 20, 50, 100):
            step = multiple * 10.0**power
            values = [i * step for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
            labels = [
                f"{value:{',' * bool(size >= 10_000)}.{digits}g}" for value in values
            ]  # A year has no comma.
            room = step / (self.high - self.low) * abs(self.end - self.start)
            if all(LETTER * (len(label) + 2) <= room for label in labels):
                break
        return list(zip(values, labels, strict=True))

    def exponential_ticks(self) -> list[tuple[float, str]]:
        """Return the ticks of a scale of natural logarithms, at round values and labelled with those."""
        low, high = (min(max(end / math.log(10), -300), 300) for end in (self.low, self.high))
        if high - low > 1:
            multiples = (1,) if high - low > 3 else (1, 2, 5)
            values = [m * 10.0**power for power in range(math.floor(low), math.ceil(high)) for m in multiples]
            marks = [(value, f"{value:,.7g}") for value in values if low <= math.log10(value) <= high]
        else:
            # These are fewer than there is room for, since they crowd together at the high end.
            linear = Scale(10**low, 10**high, 0, (self.end - self.start) * 0.7)
            marks = linear.ticks() if linear.low < linear.high else []
        ticks: list[tuple[float, str]] = []
        free = -math.inf  # There is room for a label from this pixel on.
        for value, label in marks:
            middle, half = self(math.log(value)), LETTER * (len(label) + 1) / 2
            if middle - half >= free:
                ticks.append((math.log(value), label))
                free = middle + half
        return ticks


class PlotArea(NamedTuple):
    """The two scales of a chart."""

    x: Scale
    y: Scale

    def line(self, xs: Array, ys: Array) -> str:
        """Return an SVG polyline's points, without those that lie too near the last one to be seen."""
        points = np.column_stack(
            [np.interp(xs, self.x[:2], self.x[2:]), np.interp(ys, self.y[:2], self.y[2:])]
        )
        moved = np.diff(points // _FINEST, axis=0).any(axis=1)
        kept = points[np.append(True, moved) | np.append(moved, True)].round(1)
        return " ".join(dict.fromkeys(f"{x:g},{y:g}" for x, y in kept.tolist()))
