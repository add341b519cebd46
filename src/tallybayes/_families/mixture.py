"""A sum of bell curves, and the pieces of parabolas that stand in for its logarithm."""

from typing import NamedTuple

import numpy as np

from tallybayes._kernels.scoring import sum_bells
from tallybayes._types import Array

TOLERANCE = 1e-3  # of a piece, in the logarithm; deep in a tail, that share of the depth below the top
_TAIL = 256  # widths beyond the outermost bell, from where that bell alone shapes the curve
_PROBES = np.linspace(0, 1, 5)  # a parabola goes through three of them, and the other two test it
_ROUNDS = 400  # enough halvings to come down from the widest gap to the narrowest bell


class Mixture(NamedTuple):
    centres: Array  # sorted
    widths: Array  # standard deviations
    weights: Array

    def log_density(self, origins: Array, offsets: Array) -> Array:
        """At `origins + offsets`, a sum that is never formed, since it would round the offsets."""
        peaks = np.log(self.weights) - np.log(self.weights.sum()) - np.log(self.widths * np.sqrt(2 * np.pi))
        out = np.empty(len(origins))
        sum_bells(origins, offsets, self.centres, np.sqrt(0.5) / self.widths, peaks, out)
        return out

    def landmarks(self) -> Array:
        """The outermost centres, and enough others that none is over two widths from one of them."""
        cells = (self.centres - self.centres[len(self.centres) // 2]) // (2 * self.widths.min())
        kept = np.append(True, cells[1:] != cells[:-1])
        kept[-1] = True
        return self.centres[kept]

    def pieces(self) -> Array:
        """A curve for `Piecewise`. A lone bell's logarithm is a parabola, so gaps and tails take few."""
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
        found.append(
            np.column_stack([[-np.inf, reach[1]], ends, heights, [0, 0], -0.5 / self.widths[[0, -1]] ** 2])
        )
        pieces = np.concatenate(found)
        pieces = pieces[np.lexsort((pieces[:, 0], pieces[:, 1]))]
        # Far from zero a start may round. Rounding up leaves each number in the piece that was fitted to it.
        starts = pieces[:, 1] + pieces[:, 0]
        starts = np.where(starts - pieces[:, 1] < pieces[:, 0], np.nextafter(starts, np.inf), starts)
        pieces[:, 0] = np.maximum.accumulate(starts)
        return pieces

    def _parabolas(self, origins: Array, lows: Array, highs: Array, top: float) -> tuple[list[Array], Array]:
        """The coefficients for each stretch, and whether they are close enough."""
        t = lows + (highs - lows) * _PROBES[:, None]
        y = self.log_density(np.tile(origins, len(t)), t.ravel()).reshape(t.shape)
        half = (highs - lows) / 2
        bend = (y[0] - 2 * y[2] + y[4]) / 2 / half / half
        slope = (y[4] - y[0]) / 2 / half - 2 * bend * t[2]
        constant = y[2] - t[2] * (slope + t[2] * bend)
        error = np.abs(constant + t * (slope + t * bend) - y).max(axis=0)
        return [constant, slope, bend], ~(error > TOLERANCE * np.maximum(1, top - y.max(axis=0)))
