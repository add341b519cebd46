"""What a model has learned, cut down to what a reader can take in."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import is_number_key
from tallybayes._display.charts import Frame, Scale, colours_of
from tallybayes._display.formats import compared, number
from tallybayes._families import IGNORE
from tallybayes._families.summary import Summary
from tallybayes._model.model import Model
from tallybayes._types import Array

_TAIL = 0.002  # of each class's distribution, left off either end of a chart
_TALLEST = 6  # times a typical peak: a class that never varies would flatten all the others


class Densities(NamedTuple):
    frame: Frame
    lines: dict[int, str]  # by class number
    ticks: list[tuple[float, str]]
    cut: bool  # whether a peak runs off the top


class Portrait:
    def __init__(self, model: Model) -> None:
        with model.scorer() as scorer:
            self.priors = scorer.prior
            summaries = model.summaries()
        # Several columns together always tell more than one, and would crowd the single ones out.
        self._own = own = model.schema.needed
        self.summaries = sorted(summaries, key=lambda each: (each.column not in own, -each.information))
        self.classes, self.weights, self.settings = model.classes, model.weights, model.settings
        self.colours = colours_of(model.weights)
        self.commonest: list[int] = np.argsort(-model.weights, kind="stable").tolist()
        self.columns = len(model.schema.used)
        self.ignored = [name for name, family in model.families.items() if family == IGNORE]
        self.parameters = len(self.classes) - 1 + sum(summary.parameters for summary in self.summaries)
        self.tuned = any(summary.weight is not None for summary in self.summaries)
        self.shaped = any(summary.curve is not None for summary in self.summaries)
        self.bags = [summary for summary in self.summaries if any(summary.telling)]
        self.distributions = [summary for summary in self.summaries if summary.rows and not summary.telling]

    @property
    def entry(self) -> tuple[str, str]:
        """What one of the summaries is of, and what several are."""
        paired = any(each.column not in self._own and not each.telling for each in self.summaries)
        return ("column or pair", "columns and pairs") if paired else ("column", "columns")

    def unit(self, summary: Summary) -> str:
        """What a bag holds: the words of one column, or the counts of many."""
        return "word" if summary.column in self._own else "count"

    @property
    def bags_hold(self) -> str:
        return " and ".join(sorted({f"{self.unit(bag)}s" for bag in self.bags}, reverse=True))

    def bits(self, summary: Summary) -> str:
        return f"{summary.information:.3f}" + (f" a {self.unit(summary)}" if summary.telling else "")

    def listed(self, summary: Summary, classes: Iterable[int], most: int) -> list[int]:
        """The rows of a summary that are commonest in these classes, in their natural order."""
        shares = summary.table[:, list(classes)].mean(axis=1)
        rows = sorted(np.argsort(-shares, kind="stable")[:most].tolist())
        if not summary.telling and all(is_number_key(summary.rows[i]) for i in rows):
            rows.sort(key=lambda i: float(summary.rows[i]))
        return rows

    def written(self, summary: Summary, row: int, classes: Iterable[int]) -> list[str]:
        values = summary.table[row, list(classes)].tolist()
        return [*map(number, values)] if summary.probabilities else compared(values)

    def statistics(self, summary: Summary) -> list[tuple[str, ...]]:
        """For each class that has a colour."""
        return list(
            zip(*(self.written(summary, i, self.colours) for i in range(len(summary.rows))), strict=True)
        )

    def densities(self, summary: Summary) -> Densities | None:
        if summary.curve is None or len(summary.curve[0]) < 2:
            return None
        points, heights = summary.curve[0], np.nan_to_num(summary.curve[1][:, list(self.colours)])
        inside = _bulk(points, heights)
        points, heights = points[inside], heights[inside]
        peaks = np.sort(heights.max(axis=0))
        if not len(peaks := peaks[peaks > 0]):
            return None
        top = min(peaks[-1], _TALLEST * peaks[(len(peaks) - 1) // 2])
        frame = Frame(Scale(points[0], points[-1], 8, 312), Scale(0, top, 112, 6))
        lines = {k: frame.line(points, own) for k, own in zip(self.colours, heights.T, strict=True)}
        ticks = frame.x.exponential_ticks() if summary.logarithmic else frame.x.ticks()
        return Densities(frame, lines, ticks, top < peaks[-1])


def _bulk(points: Array, heights: Array) -> slice:
    """The points that cover all but the tails of every class."""
    # By the lower end of each interval, or the gap beside a narrow peak would seem to hold its mass.
    masses = np.minimum(heights[1:], heights[:-1]) * np.diff(points)[:, None]
    below = masses.cumsum(axis=0)
    wanted = (below > _TAIL * below[-1]) & (below - masses < (1 - _TAIL) * below[-1])
    intervals = np.flatnonzero(wanted.any(axis=1))
    return slice(intervals[0], intervals[-1] + 2) if len(intervals) else slice(None)
