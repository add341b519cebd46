"""These kernels work out the log odds behind decisions, and pick out their reasons."""

import math

import numpy as np

from tallybayes._kernels.compiler import Ints, Matrix, OutIntMatrix, OutInts, OutMatrix, kernel

CERTAIN = 1e300  # This stands for infinite log odds, so that they can still be subtracted and sorted.
_UNSIGNED, _INFINITY, _NOTHING = 2**63 - 1, 0x7FF << 52, 1 - 2**63


@kernel
def fill_log_odds(scores: Matrix, out: OutMatrix) -> None:
    """Fill `out` with log P - log (1 - P), which still ranks rows whose probability rounds to 0 or 1."""
    classes = out.shape[1]
    for i in range(out.shape[0]):
        best, second = 0, -math.inf
        for k in range(1, classes):
            second = max(second, min(scores[i, k], scores[i, best]))
            if scores[i, k] > scores[i, best]:
                best = k
        top = scores[i, best]
        if second == -math.inf:
            for k in range(classes):
                out[i, k] = CERTAIN if k == best else -CERTAIN
        elif classes == 2:
            out[i, best] = min(top - second, CERTAIN)
            out[i, 1 - best] = -out[i, best]
        else:
            # The others are summed relative to the runner-up, beside which they cannot all underflow.
            others, scale = 0.0, math.exp(second - top)
            for k in range(classes):
                out[i, k] = 0.0 if k == best else math.exp(scores[i, k] - second)
                others += out[i, k]
            for k in range(classes):
                out[i, k] = max(scores[i, k] - top - math.log1p((others - out[i, k]) * scale), -CERTAIN)
            out[i, best] = min(top - second - math.log1p(others - 1), CERTAIN)


@kernel
def add_margins(first: Matrix, second: Matrix, slots: Ints, out: OutMatrix) -> None:
    """Add each column of `first - second` to the column of `out` that `slots` gives, skipping NaN."""
    for i in range(out.shape[0]):
        for j in range(len(slots)):
            margin = first[i, j] - second[i, j]
            out[i, np.uint64(slots[j])] += margin if margin == margin else 0.0


@kernel
def select_largest(bounds: Ints, bits: Ints, scratch: OutInts, out: OutIntMatrix) -> None:
    """Fill `out` with the indexes of each row's largest floats but 0 and NaN, in order, and then -1.

    Ties go to the earlier. The floats are passed as their bits, since a search of integers can be vectorised.
    `scratch` can hold any row.
    """
    for i in range(out.shape[0]):
        own = bits[bounds[i] : bounds[i + 1]]
        row = scratch[: len(own)]
        for j in range(len(row)):
            size = own[j] & _UNSIGNED
            row[j] = _NOTHING if (size == 0) | (size > _INFINITY) else -size if own[j] < 0 else size
        for place in range(out.shape[1]):
            largest, first = _NOTHING, len(row)
            for j in range(len(row)):
                largest = max(largest, row[j])
            for j in range(len(row)):
                first = min(first, j if row[j] == largest else len(row))
            out[i, place] = -1 if largest == _NOTHING else bounds[i] + first
            if largest != _NOTHING:
                row[first] = _NOTHING


@kernel
def split_quadratics(
    x: Matrix, centre: Matrix, scale: Matrix, peak: Matrix, classes: Ints, out: OutMatrix
) -> None:
    """Fill `out` with each cell's score for its row's class. The tables are indexed by class and column."""
    for i in range(x.shape[0]):
        k = classes[i]
        for j in range(x.shape[1]):
            out[i, j] = peak[k, j] - ((x[i, j] - centre[k, j]) * scale[k, j]) ** 2
