"""Model numbers of any shape by a Gaussian kernel density estimate over a bounded histogram."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.base import Context, Family
from tallybayes._families.parametric import estimate_gaussians
from tallybayes._families.sampling import Draw, Random, pick, rows_by_class
from tallybayes._families.summary import ColumnSummary, Curves, summarise_curve
from tallybayes._families.working import Working, density, event, figure, no_evidence
from tallybayes._kernels.scoring import sum_bells
from tallybayes._tallies.histogram import Histogram, HistogramBins
from tallybayes._tallies.moments import Moments
from tallybayes._terms.base import Part, Term
from tallybayes._terms.numeric import Piecewise
from tallybayes._types import Array, Names

# A piece's logarithm may be off by this much, or deep in a tail by this share of its depth below the top.
TOLERANCE = 1e-3
_TAIL = 256  # From so many widths beyond the outermost bell, that bell alone shapes the curve.
_PROBES = np.linspace(0, 1, 5)  # A parabola goes through three of these, and the other two test it.
_ROUNDS = 400  # So many halvings come down from the widest gap to the narrowest bell.


class Mixture(NamedTuple):
    """One class's density is a weighted mean of bell curves."""

    centres: Array  # They are sorted.
    widths: Array  # They are standard deviations.
    weights: Array

    def log_density(self, origins: Array, offsets: Array) -> Array:
        """Return the log density at `origins + offsets`. The sum is never formed, since it would round."""
        peaks = np.log(self.weights) - np.log(self.weights.sum()) - np.log(self.widths * np.sqrt(2 * np.pi))
        out = np.empty(len(origins))
        sum_bells(origins, offsets, self.centres, np.sqrt(0.5) / self.widths, peaks, out)
        return out

    def landmarks(self) -> Array:
        """Return the outermost centres, and enough others that no centre is over two widths from one."""
        cells = (self.centres - self.centres[len(self.centres) // 2]) // (2 * self.widths.min())
        kept = np.append(True, cells[1:] != cells[:-1])
        kept[-1] = True
        return self.centres[kept]

    def pieces(self) -> Array:
        """Fit the log density with parabolas. A lone bell's logarithm is one, so gaps and tails take few."""
        marks, reach = self.landmarks(), _TAIL * self.widths[[0, -1]]
        halves, zeros = np.diff(marks) / 2, np.zeros(len(marks))
        top = self.log_density(marks, zeros).max()
        # Each landmark is the origin of the pieces on both its sides, up to halfway to the next.
        origins = np.append(marks, marks)
        lows = np.concatenate([-reach[:1], -halves, zeros])
        highs = np.concatenate([zeros, halves, reach[1:]])
        found = []
        for rounds_left in reversed(range(_ROUNDS)):
            coefficients, close = self._parabolas(origins, lows, highs, top)
            close |= not rounds_left
            found.append(np.column_stack([lows, origins, *coefficients])[close])
            if close.all():
                break
            origins, lows, highs = origins[~close], lows[~close], highs[~close]
            middles = (lows + highs) / 2
            origins, lows, highs = np.tile(origins, 2), np.append(lows, middles), np.append(middles, highs)

        ends = marks[[0, -1]]
        heights = self.log_density(ends, reach * [-1, 1]) + _TAIL**2 / 2
        bends = -0.5 / self.widths[[0, -1]] ** 2
        found.append(np.column_stack([[-np.inf, reach[1]], ends, heights, [0, 0], bends]))
        pieces = np.concatenate(found)
        pieces = pieces[np.lexsort((pieces[:, 0], pieces[:, 1]))]
        # Far from zero a start may round. Rounding up leaves each number in the piece that was fitted to it.
        starts = pieces[:, 1] + pieces[:, 0]
        starts = np.where(starts - pieces[:, 1] < pieces[:, 0], np.nextafter(starts, np.inf), starts)
        pieces[:, 0] = np.maximum.accumulate(starts)
        return pieces

    def _parabolas(self, origins: Array, lows: Array, highs: Array, top: float) -> tuple[list[Array], Array]:
        """Return the coefficients of a parabola for each stretch, and whether it is close enough."""
        t = lows + (highs - lows) * _PROBES[:, None]
        y = self.log_density(np.tile(origins, len(t)), t.ravel()).reshape(t.shape)
        half = (highs - lows) / 2
        bend = (y[0] - 2 * y[2] + y[4]) / 2 / half / half
        slope = (y[4] - y[0]) / 2 / half - 2 * bend * t[2]
        constant = y[2] - t[2] * (slope + t[2] * bend)
        error = np.abs(constant + t * (slope + t * bend) - y).max(axis=0)
        return [constant, slope, bend], ~(error > TOLERANCE * np.maximum(1, top - y.max(axis=0)))


_FLAT = np.array([[-np.inf, 0, 0, 0, 0]])  # This curve gives no evidence.
_POINTS = 600  # The classes share so many points of a summary's curve.


def _mixture(bins: HistogramBins, variance: float) -> Mixture:
    """Put a bell on each bin, as wide as Scott's rule says.

    Outliers can blow the deviation up, so the rule is given at most twice the interquartile range.
    """
    centres, widths = bins.spans()
    if not variance:
        return Mixture(centres, np.zeros_like(widths), bins.weights)
    below = bins.weights.cumsum()
    # The margin keeps rounding in the weights from moving a quartile that falls between two values.
    lower, upper = centres[np.searchsorted(below, below[-1] * np.array([0.25 - 1e-9, 0.75 + 1e-9]))]
    spread = min(np.sqrt(variance), 2 * (upper - lower) or np.inf)
    narrowest = max(1e-100 * (centres[-1] - centres[0]), 1e-140)  # This keeps squared distances finite.
    bandwidth = max(spread * max(below[-1], 1) ** -0.2, narrowest)
    # A bin's values may lie anywhere in it, so no bell is narrower than its bin.
    return Mixture(centres, np.maximum(widths, bandwidth), bins.weights)


def mixtures(tally: Histogram, ddof: float) -> list[Mixture]:
    """Return each class's mixture, of zero width if the column does not vary, or none if it is empty."""
    if not tally.occupied().any():
        return []
    moments = Moments(1, len(tally.bins))
    for k, bins in enumerate(tally.bins):
        moments.count(bins.spans()[0][:, None], np.full(len(bins.keys), k), bins.weights)
    variances = estimate_gaussians(moments, ddof).variances[:, 0]
    (pooled,) = tally.regrouped(np.zeros(len(tally.bins), np.int64), 1).bins
    return [
        _mixture(bins if len(bins.keys) else pooled, variance)
        for bins, variance in zip(tally.bins, variances, strict=True)
    ]


def _varies(found: list[Mixture]) -> bool:
    return bool(found and found[0].widths.all())


@dataclass(frozen=True)
class KernelDensity(Family[Histogram]):
    """Each class has a density of any shape, made of a bell curve around each of its values."""

    name = "kde"
    tally_type = Histogram
    one_column_per_block = True

    def count(self, tally: Histogram, table: Table, columns: Names, y: Array, weights: Array) -> None:
        x = table.numbers(columns)
        table.check_unusual(x, columns)
        tally.count(x[:, 0], y, weights)

    def estimate(self, tally: Histogram, context: Context) -> Term:
        found = mixtures(tally, context.ddof)
        curves = [each.pieces() for each in found] if _varies(found) else [_FLAT] * len(tally.bins)
        return Piecewise(context.columns[0], curves)

    def sampler(self, tally: Histogram, context: Context) -> Draw:
        found = mixtures(tally, context.ddof)

        def draw(y: Array, random: Random) -> list[Array]:
            cells = np.full(len(y), np.nan)
            for k, rows in rows_by_class(y) if found else ():
                bells = pick(found[k].weights, len(rows), random)
                cells[rows] = random.normal(found[k].centres[bells], found[k].widths[bells])
            return [cells]

        return draw

    def working(self, tally: Histogram, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        found = mixtures(tally, context.ddof)
        for part in parts:
            if not _varies(found):
                yield part.column, no_evidence(event(part))
                continue
            values, bandwidth = figure(found[k].weights.sum()), figure(found[k].widths.min())
            working = f"the mean of {values} normal curves of bandwidth {bandwidth}"
            yield part.column, density(part, context.classes[k], k, working)

    def summarise(self, tally: Histogram, context: Context) -> list[ColumnSummary]:
        found = mixtures(tally, context.ddof)
        means, bandwidths = np.zeros((2, len(tally.bins)))
        for k, each in enumerate(found):
            means[k], bandwidths[k] = np.average(each.centres, weights=each.weights), each.widths.min()
        statistics = {"mean": means, "bandwidth": bandwidths}
        curves = Curves(partial(_points, found), partial(_densities, found))
        return [summarise_curve(context.columns[0], self.name, statistics, curves, context.weights)]


def _points(found: list[Mixture], classes: Array) -> Array:
    if not _varies(found):
        return np.zeros(1)
    return np.unique(np.concatenate([_along(found[k], _POINTS // len(classes) + 3) for k in classes]))


def _densities(found: list[Mixture], points: Array, classes: Array) -> Array:
    if not _varies(found):
        return np.ones((1, len(classes)))
    return np.exp([found[k].log_density(points, np.zeros(len(points))) for k in classes]).T


def _along(mixture: Mixture, count: int) -> Array:
    """Return at most `count` points that cover the bells and pass over the gaps between them."""
    bandwidth, middle = mixture.widths.min(), mixture.centres[len(mixture.centres) // 2]
    near = np.round((mixture.landmarks() - middle) / bandwidth * 4)[:, None] + np.arange(-20, 21)
    steps = np.unique(near)
    return middle + steps[np.linspace(0, len(steps) - 1, count).round().astype(int)] * bandwidth / 4
