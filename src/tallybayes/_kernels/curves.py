"""Kernels for densities of any shape: one to sum bell curves, and one to score the pieces fitted to them."""

import math

import numpy as np

from tallybayes._kernels.compiler import Floats, Ints, Matrix, OutFloats, OutMatrix, kernel

START, ORIGIN, CONSTANT, SLOPE, BEND = range(5)  # the cells of a piece
_NEGLIGIBLE = -25.0  # the logarithm of a bell's height beside the tallest


@kernel
def sum_bells(
    origins: Floats, offsets: Floats, centres: Floats, scales: Floats, peaks: Floats, out: OutFloats
) -> None:
    """At each `x = origin + offset`, the log of the sum of `exp(peak - ((x - centre) * scale) ** 2)`."""
    for i in range(len(out)):
        tallest = -np.inf
        for j in range(len(centres)):
            height = peaks[j] - (((origins[i] - centres[j]) + offsets[i]) * scales[j]) ** 2
            tallest = height if height > tallest else tallest
        total = 0.0
        for j in range(len(centres)):
            height = peaks[j] - (((origins[i] - centres[j]) + offsets[i]) * scales[j]) ** 2
            if height - tallest > _NEGLIGIBLE:
                total += math.exp(height - tallest)
        out[i] = tallest + math.log(total)


@kernel
def add_pieces(x: Floats, bounds: Ints, pieces: Matrix, scores: OutMatrix) -> int:
    """Class `k` owns `pieces[bounds[k]:bounds[k + 1]]`. Returns nonzero if a cell was not finite."""
    skipped = 0
    for k in range(len(bounds) - 1):
        for i in range(len(x)):
            if not abs(x[i]) < np.inf:
                skipped = 1
                continue
            piece, count = np.uint64(bounds[k]), np.uint64(bounds[k + 1] - bounds[k])
            while count > 1:
                half = count >> np.uint64(1)
                piece += half * np.uint64(pieces[piece + half, START] <= x[i])
                count -= half
            t = x[i] - pieces[piece, ORIGIN]
            scores[i, k] += pieces[piece, CONSTANT] + t * (pieces[piece, SLOPE] + t * pieces[piece, BEND])
    return skipped
