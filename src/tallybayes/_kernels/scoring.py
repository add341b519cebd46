"""Add terms to scores, and turn scores into probabilities, log odds and reasons.

`scores` has a row for each input row, and a padded column for each class. The sum of bell curves, to which a
curve's pieces are fitted, is here too.
"""

import math
from typing import Any

import numpy as np

from tallybayes._kernels.compiler import (
    Codes,
    Floats,
    Ids,
    Ints,
    Matrix,
    OutFloats,
    OutIntMatrix,
    OutInts,
    OutMatrix,
    inlined,
    kernel,
)
from tallybayes._kernels.elementary import exp
from tallybayes._kernels.lanes import (
    LANES,
    if_less,
    lane_max,
    lane_sum,
    lanes_at,
    lanes_until,
    prefetch,
    spread,
    store,
    store_until,
)

# A band has so many columns: where a table has many rows for each column, and where it has one.
_BAND, _WIDE_BAND = 64, 1024


@inlined
def _next_three(row: int, rows: int) -> tuple[Any, Any, Any]:
    """Return the three rows after one, repeating the last row where there are no more.

    Four rows at once share each load of a table, and keep four sums in flight.
    """
    last = rows - 1
    return np.uint64(min(row + 1, last)), np.uint64(min(row + 2, last)), np.uint64(min(row + 3, last))


@kernel
def add_lookups(codes: Codes, starts: Ints, sizes: Ints, table: Matrix, scores: OutMatrix) -> int:
    """Add `table[starts[j] + code]` for each cell. Return nonzero if it skipped a code out of range."""
    skipped = 0
    # A band of columns is taken at a time, so that its part of a wide table stays in the cache.
    for first in range(0, codes.shape[1], _BAND):
        band = range(np.uint64(first), np.uint64(min(first + _BAND, codes.shape[1])))
        for i in range(codes.shape[0]):
            for k in range(0, scores.shape[1], LANES):
                total = lanes_at(scores, i, k)
                for j in band:
                    if np.uint64(codes[i, j]) < np.uint64(sizes[j]):
                        total += lanes_at(table, starts[j] + codes[i, j], k)
                    else:
                        skipped = 1
                store(scores, i, k, total)
    return skipped


@inlined
def _plus_square(total: Any, x: float, centre: Any, scale: Any) -> Any:
    z = (spread(x) - centre) * scale
    return total + z * z


@kernel
def add_quadratics(x: Matrix, centres: Matrix, scales: Matrix, peaks: Matrix, scores: OutMatrix) -> int:
    """Add `peak - ((x - centre) * scale) ** 2` for each cell but NaN. A last row of `peaks` has their sum.

    Return nonzero if a cell was NaN, or may have been infinite, which spoils its row's scores.
    """
    rows, columns = x.shape
    unusual, infinity = False, spread(np.inf)
    for i in range(0, rows, 4):
        i1, i2, i3 = _next_three(i, rows)
        gaps = False
        for k in range(0, scores.shape[1], LANES):
            a = b = c = d = spread(0.0)
            for j in range(0 if gaps else columns):
                prefetch(x, (i + 8) * columns + 4 * j)  # Later rows arrive while these are worked on.
                centre, scale = lanes_at(centres, j, k), lanes_at(scales, j, k)
                a, b = _plus_square(a, x[i, j], centre, scale), _plus_square(b, x[i1, j], centre, scale)
                c, d = _plus_square(c, x[i2, j], centre, scale), _plus_square(d, x[i3, j], centre, scale)
            if not gaps and lane_sum(a + b + c + d) < np.inf:
                peak = lanes_at(peaks, columns, k)
                a, b = lanes_at(scores, i, k) - a + peak, lanes_at(scores, i1, k) - b + peak
                c, d = lanes_at(scores, i2, k) - c + peak, lanes_at(scores, i3, k) - d + peak
                store(scores, i, k, a)
                store(scores, i1, k, b)
                store(scores, i2, k, c)
                store(scores, i3, k, d)
                continue
            # A gap shows in the sums, so only now are the cells tested.
            unusual = gaps = True
            for row in range(i, min(i + 4, rows)):
                squares = peak = spread(0.0)
                for j in range(columns):
                    more = _plus_square(squares, x[row, j], lanes_at(centres, j, k), lanes_at(scales, j, k))
                    squares = if_less(spread(x[row, j]), infinity, more, squares)
                    peak = if_less(spread(x[row, j]), infinity, peak + lanes_at(peaks, j, k), peak)
                store(scores, row, k, lanes_at(scores, row, k) - squares + peak)
    return int(unusual)


@kernel
def add_products(bounds: Ints, columns: Ids, values: Floats, table: Matrix, scores: OutMatrix) -> None:
    """Add the product of a compressed-row matrix and `table`."""
    last = scores.shape[1] - LANES
    for i in range(len(bounds) - 1):
        # A large table misses the cache, and neighbouring lines are fetched fastest together.
        for k in range(0, scores.shape[1], 3 * LANES):
            k1, k2 = min(k + LANES, last), min(k + 2 * LANES, last)
            a, b, c = lanes_at(scores, i, k), lanes_at(scores, i, k1), lanes_at(scores, i, k2)
            for entry in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
                value, j = spread(values[entry]), columns[entry]
                a += value * lanes_at(table, j, k)
                b += value * lanes_at(table, j, k1)
                c += value * lanes_at(table, j, k2)
            store(scores, i, k, a)
            store(scores, i, k1, b)
            store(scores, i, k2, c)


@kernel
def add_narrow_products(bounds: Ints, columns: Ids, values: Floats, table: Matrix, scores: OutMatrix) -> None:
    """Add the product of a compressed-row matrix and a `table` of few classes.

    The table has no padding, which would push it out of the cache.
    """
    for i in range(len(bounds) - 1):
        for first in range(0, table.shape[1], 2):
            k, k1 = np.uint64(first), np.uint64(min(first + 1, table.shape[1] - 1))
            a, b = scores[i, k], scores[i, k1]
            for entry in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
                a += values[entry] * table[np.uint32(columns[entry]), k]
                b += values[entry] * table[np.uint32(columns[entry]), k1]
            scores[i, k], scores[i, k1] = a, b


@kernel
def add_dense_products(x: Matrix, table: Matrix, scores: OutMatrix) -> None:
    """Add the product of `x` and `table`."""
    for first in range(0, x.shape[1], _WIDE_BAND):
        band = range(np.uint64(first), np.uint64(min(first + _WIDE_BAND, x.shape[1])))
        for i in range(0, x.shape[0], 4):
            i1, i2, i3 = _next_three(i, x.shape[0])
            for k in range(0, scores.shape[1], LANES):
                a, b = lanes_at(scores, i, k), lanes_at(scores, i1, k)
                c, d = lanes_at(scores, i2, k), lanes_at(scores, i3, k)
                for j in band:
                    slope = lanes_at(table, j, k)
                    a += spread(x[i, j]) * slope
                    b += spread(x[i1, j]) * slope
                    c += spread(x[i2, j]) * slope
                    d += spread(x[i3, j]) * slope
                store(scores, i, k, a)
                store(scores, i1, k, b)
                store(scores, i2, k, c)
                store(scores, i3, k, d)


@kernel
def softmax(scores: Matrix, out: OutMatrix) -> int:
    """Normalise each row. Return the number of rows that came out as NaN: those with no finite score."""
    rows, classes = out.shape
    cells, nothing, undefined = out.reshape((1, out.size)), spread(-np.inf), 0
    for first in range(0, rows, _BAND):
        end = min(first + _BAND, rows)
        for i in range(first, end):
            best = nothing
            for k in range(0, classes, LANES):
                score = lanes_until(scores, i, k, classes, nothing)
                best = if_less(best, score, score, best)
            best = spread(lane_max(best))
            for k in range(0, classes, LANES):
                store_until(out, i, k, classes, lanes_until(scores, i, k, classes, best) - best)
        # The dearest step runs on from row to row, so that no lane is spent on padding.
        for cell in range(first * classes, end * classes, LANES):
            store_until(
                cells, 0, cell, end * classes, exp(lanes_until(cells, 0, cell, end * classes, nothing))
            )
        # Neighbouring rows share a vector, and one would have to wait for the other's store.
        for start in range(first, min(first + LANES, end)):
            for i in range(start, end, LANES):
                total = spread(0.0)
                for k in range(0, classes, LANES):
                    total += lanes_until(out, i, k, classes, spread(0.0))
                whole = lane_sum(total)
                undefined += whole != whole
                share = spread(1 / whole)
                for k in range(0, classes, LANES):
                    store_until(out, i, k, classes, lanes_until(out, i, k, classes, total) * share)
    return undefined


_START, _ORIGIN, _CONSTANT, _SLOPE, _BEND = range(5)  # These are the fields of a curve's piece.
_NEGLIGIBLE = -25.0  # A bell is skipped where the log of its height beside the tallest is lower.


@kernel
def sum_bells(
    origins: Floats, offsets: Floats, centres: Floats, scales: Floats, peaks: Floats, out: OutFloats
) -> None:
    """Fill `out` with log(sum(exp(peak - ((x - centre) * scale) ** 2))) at each `x = origin + offset`."""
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
    """Add each cell's height on a curve of quadratic pieces. Return nonzero if a cell was not finite.

    The curve of class `k` is `pieces[bounds[k]:bounds[k + 1]]`.
    """
    skipped = 0
    for k in range(len(bounds) - 1):
        for i in range(len(x)):
            if not abs(x[i]) < np.inf:
                skipped = 1
                continue
            piece, count = np.uint64(bounds[k]), np.uint64(bounds[k + 1] - bounds[k])
            while count > 1:
                half = count >> np.uint64(1)
                piece += half * np.uint64(pieces[piece + half, _START] <= x[i])
                count -= half
            t = x[i] - pieces[piece, _ORIGIN]
            scores[i, k] += pieces[piece, _CONSTANT] + t * (pieces[piece, _SLOPE] + t * pieces[piece, _BEND])
    return skipped


CERTAIN = 1e300  # This stands for infinite log odds, so that they can still be subtracted and sorted.
_SMALL = 2**-8  # Up to this probability, seven terms of a series give log(1 - P).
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
            scale, nothing, total = math.exp(second - top), spread(-math.inf), spread(0.0)
            for k in range(0, classes, LANES):
                gap = lanes_until(scores, i, k, classes, nothing) - spread(second)
                share = exp(if_less(spread(0.0), gap, nothing, gap))
                store_until(out, i, k, classes, share)
                total += share
            others = lane_sum(total) - (top == second)
            whole, unit = spread(math.log1p(others * scale)), spread(scale / (1 + others * scale))
            for k in range(0, classes, LANES):
                p = lanes_until(out, i, k, classes, spread(0.0)) * unit
                if lane_max(p) > _SMALL:
                    for j in range(k, min(k + LANES, classes)):
                        out[i, j] = scores[i, j] - top - math.log1p((others - out[i, j]) * scale)
                series = spread(0.0)
                for power in range(7, 0, -1):
                    series = (series + spread(1 / power)) * p
                odds = lanes_until(scores, i, k, classes, nothing) - spread(top) - (whole - series)
                # Each class goes by its own probability alone, so that equal scores round alike.
                odds = if_less(spread(_SMALL), p, lanes_until(out, i, k, classes, nothing), odds)
                store_until(out, i, k, classes, if_less(odds, spread(-CERTAIN), spread(-CERTAIN), odds))
            out[i, best] = min(top - second - math.log1p(others - 1), CERTAIN)
            if top == second:  # Rounding must not break a tie for the first place.
                for k in range(best + 1, classes):
                    if scores[i, k] == top:
                        out[i, k] = out[i, best]


@kernel
def add_margins(
    first: Matrix, second: Matrix, sources: Ints, slots: Ints, shares: Floats, out: OutMatrix
) -> None:
    """Add each share of a source, a column of `first - second`, to its slot in `out`, skipping NaN."""
    for i in range(out.shape[0]):
        for j in range(len(slots)):
            source = np.uint64(sources[j])
            margin = shares[j] * (first[i, source] - second[i, source])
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
