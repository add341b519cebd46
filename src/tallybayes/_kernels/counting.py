"""Add rows to tallies. `y` holds each row's class, and `weights` its weight."""

import numpy as np

from tallybayes._kernels.compiler import Codes, Floats, Ids, Ints, Matrix, OutCube, OutMatrix, kernel
from tallybayes._kernels.lanes import LANES, if_less, lane_sum, lanes_at, lanes_until, prefetch, spread, store
from tallybayes._limits import MAGNITUDE

WEIGHT, ORIGIN, OFFSET, SQUARES, NOISE = range(5)  # These are the planes of a table of moments.


@kernel
def count_codes(codes: Codes, starts: Ints, sizes: Ints, y: Ints, weights: Floats, out: OutMatrix) -> int:
    """Count each cell in `out[starts[j] + code]`. Return nonzero if it skipped a code out of range."""
    skipped = 0
    for i in range(codes.shape[0]):
        k, weight = np.uint64(y[i]), weights[i]
        for j in range(codes.shape[1]):
            if np.uint64(codes[i, j]) < np.uint64(sizes[j]):
                out[np.uint64(starts[j] + codes[i, j]), k] += weight
            else:
                skipped = 1
    return skipped


@kernel
def count_moments(x: Matrix, y: Ints, weights: Floats, out: OutCube) -> int:
    """Apply Welford's update to `out[class, plane, padded column]`, skipping NaN and rows of no weight.

    The mean is kept as an offset from the first value, so a column near 1e9 loses no digits. Return nonzero
    if a cell was NaN, or may have been past the limit.
    """
    zero, infinity = spread(0.0), spread(np.inf)
    size = zero
    for i in range(x.shape[0]):
        cells, weight = out[np.uint64(y[i])], spread(weights[i])
        for j in range(0, x.shape[1] if weights[i] else 0, LANES):
            value = lanes_until(x, i, j, x.shape[1], zero)
            before, origin = lanes_at(cells, WEIGHT, j), lanes_at(cells, ORIGIN, j)
            offset, squares = lanes_at(cells, OFFSET, j), lanes_at(cells, SQUARES, j)
            origin = if_less(value, infinity, if_less(zero, before, origin, value), origin)
            gap = if_less(value, infinity, value - origin - offset, zero)
            after = before + weight
            step = gap * weight / after
            store(cells, WEIGHT, j, if_less(value, infinity, after, before))
            store(cells, ORIGIN, j, origin)
            store(cells, OFFSET, j, offset + step)
            store(cells, SQUARES, j, squares + gap * step * before)
            size += value * value
    return int(not lane_sum(size) < MAGNITUDE**2)


@kernel
def count_sums(
    bounds: Ints, columns: Ids, values: Floats, order: Ints, y: Ints, weights: Floats, out: OutMatrix
) -> None:
    """Add each row of a compressed-row matrix to `out[class]`, taking the rows in the given order."""
    last = len(order) - 1
    for place in range(len(order)):
        # The rows lie scattered, so a row's entries are asked for early, and its bounds earlier still.
        i, later, latest = order[place], order[min(place + 6, last)], order[min(place + 12, last)]
        prefetch(bounds, latest)
        prefetch(y, latest)
        prefetch(weights, latest)
        for ahead in range(bounds[later], bounds[later + 1] + LANES - 1, LANES):
            prefetch(columns, ahead)
            prefetch(values, ahead)
        sums, weight = out[np.uint64(y[i])], weights[i]
        for entry in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            sums[np.uint32(columns[entry])] += weight * values[entry]


@kernel
def count_dense_sums(x: Matrix, y: Ints, weights: Floats, out: OutMatrix) -> None:
    """Add each row to `out[class]`."""
    for i in range(x.shape[0]):
        k, weight = np.uint64(y[i]), weights[i]
        for j in range(x.shape[1]):
            out[k, j] += weight * x[i, j]
