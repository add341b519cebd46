"""Add up columns of numbers with a slope for each class, and say how far each row's sums can be trusted."""

import math

from tallybayes._kernels.compiler import Float, Floats, Matrix, OutFloats, OutMatrix, kernel

FARTHEST = 1e6  # A number that lies so many spreads from its centre is a slip, and counts as missing.


@kernel
def add_columns(
    numbers: Matrix,
    centre: Floats,
    spreads: Floats,
    slopes: Matrix,
    intercepts: Matrix,
    doubts: Floats,
    sums: OutMatrix,
    trust: OutFloats,
) -> None:
    """Add each known cell's parts to its row's sums, and write the trust that the row's gaps leave."""
    for row in range(len(numbers)):
        doubt = 0.0
        for j in range(len(centre)):
            x = numbers[row, j] - centre[j]
            if abs(x) < FARTHEST * spreads[j]:
                for k in range(slopes.shape[1]):
                    sums[row, k] += x * slopes[j, k] + intercepts[j, k]
            else:
                doubt += doubts[j]
        trust[row] = 1 / (1 + doubt)


@kernel
def fade(sums: Matrix, reach: Float, lead: Float, trust: OutFloats) -> None:
    """Lower the trust in rows whose sums span more than `reach`, or put a class more than `lead` ahead."""
    for row in range(len(sums)):
        best, second, worst = -math.inf, -math.inf, math.inf
        for own in sums[row]:
            best, second, worst = max(best, own), max(second, min(best, own)), min(worst, own)
        trust[row] *= (reach / max((best - worst) * trust[row], reach)) ** 2
        trust[row] *= lead / max((best - second) * trust[row], lead)
