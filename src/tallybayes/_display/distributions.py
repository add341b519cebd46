"""One column's distribution by class, cut down to what a reader can take in. Classes go by number."""

from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import is_number_key
from tallybayes._display.charts import PlotArea, Scale
from tallybayes._display.formats import compared, number
from tallybayes._families.summary import ColumnSummary
from tallybayes._types import Array

_TAIL = 0.002  # of each class's distribution, left off either end of a chart
_TALLEST = 6  # times a typical peak: a class that never varies would flatten all the others


class Densities(NamedTuple):
    frame: PlotArea
    lines: dict[int, str]  # by class
    ticks: list[tuple[float, str]]
    cut: bool  # whether a peak runs off the top


def commonest_rows(summary: ColumnSummary, classes: list[int], most: int) -> list[int]:
    """The rows of a summary that are commonest in these classes, in their natural order."""
    shares = summary.table[:, classes].mean(axis=1)
    rows = sorted(np.argsort(-shares, kind="stable")[:most].tolist())
    if not summary.telling and all(is_number_key(summary.rows[i]) for i in rows):
        rows.sort(key=lambda i: float(summary.rows[i]))
    return rows


def formatted_row(summary: ColumnSummary, row: int, classes: list[int]) -> list[str]:
    values = summary.table[row, classes].tolist()
    return [*map(number, values)] if summary.probabilities else compared(values)


def densities(summary: ColumnSummary, classes: list[int]) -> Densities | None:
    if summary.curve is None or len(summary.curve[0]) < 2:
        return None
    points, heights = summary.curve[0], np.nan_to_num(summary.curve[1][:, classes])
    inside = _without_tails(points, heights)
    points, heights = points[inside], heights[inside]
    peaks = np.sort(heights.max(axis=0))
    if not len(peaks := peaks[peaks > 0]):
        return None
    top = min(peaks[-1], _TALLEST * peaks[(len(peaks) - 1) // 2])
    frame = PlotArea(Scale(points[0], points[-1], 8, 312), Scale(0, top, 112, 6))
    lines = {k: frame.line(points, own) for k, own in zip(classes, heights.T, strict=True)}
    ticks = frame.x.exponential_ticks() if summary.logarithmic else frame.x.ticks()
    return Densities(frame, lines, ticks, top < peaks[-1])


def _without_tails(points: Array, heights: Array) -> slice:
    """The points that cover all but the tails of every class."""
    # By the lower end of each interval, or the gap beside a narrow peak would seem to hold its mass.
    masses = np.minimum(heights[1:], heights[:-1]) * np.diff(points)[:, None]
    below = masses.cumsum(axis=0)
    wanted = (below > _TAIL * below[-1]) & (below - masses < (1 - _TAIL) * below[-1])
    intervals = np.flatnonzero(wanted.any(axis=1))
    return slice(intervals[0], intervals[-1] + 2) if len(intervals) else slice(None)
