"""Put rows in the cells of grids, score them, and blur the cells' counts.

`codes` has a row for each axis. `grids` has a row for each grid, with the fields below.
"""

import math
from typing import Any

import numpy as np

from tallybayes._kernels.compiler import (
    Codes,
    Floats,
    Ids,
    IntMatrix,
    Ints,
    Matrix,
    OutFloats,
    OutIntMatrix,
    OutMatrix,
    inlined,
    kernel,
)
from tallybayes._kernels.lanes import LANES, lanes_at, lanes_until, spread, store, store_until
from tallybayes._limits import MAGNITUDE

# A grid has its first cell; its axes' rows in `codes`; what the first code is multiplied by; and, if it is
# sparse, where its keys lie. A grid of one axis has that axis twice, and the stride 0.
START, FIRST, SECOND, STRIDE, KEYS_START, KEYS = range(6)
# A binned axis has its column of numbers, the column that is subtracted from it or -1, and its edges' place.
COLUMN, SUBTRACTED, EDGES_START, EDGES = range(4)
# The cells of so many rows stay in the fastest cache. A power of two would make them collide there.
BAND = 136
CODE_BITS = 31
# Bins more than so many standard deviations apart lend each other nothing that a float can hold.
_FARTHEST = 10.0


@kernel
def bin_numbers(
    numbers: Matrix, axes: IntMatrix, slopes: Floats, edges: Floats, band: OutFloats, codes: OutIntMatrix
) -> int:
    """Fill the first rows of `codes`. Return nonzero if a number was past the limit.

    A band of rows takes each step of the binary search together, so that none waits for its last step.
    """
    huge = False
    for first in range(0, numbers.shape[0], len(band)):
        rows = np.uint64(min(len(band), numbers.shape[0] - first))
        for j in range(len(axes)):
            column, subtracted, count = np.uint64(axes[j, COLUMN]), axes[j, SUBTRACTED], axes[j, EDGES]
            own, found = edges[axes[j, EDGES_START] :], codes[j, first:]
            for i in range(rows):
                x = numbers[np.uint64(first) + i, column]
                huge |= abs(x) > MAGNITUDE
                band[i] = x if subtracted < 0 else x - slopes[j] * numbers[np.uint64(first) + i, subtracted]
                found[i] = 0
            left = count + 1
            while left > 1:
                half = left >> 1
                for i in range(rows):
                    found[i] += half * (own[np.uint64(found[i] + half - 1)] <= band[i])
                left -= half
            for i in range(rows):
                found[i] = found[i] if band[i] == band[i] else count + 1
    return int(huge)


@kernel
def unpack_codes(packed: Codes, places: IntMatrix, codes: OutIntMatrix) -> None:
    """Fill the last rows of `codes`, each from the column of `packed` and the bit that `places` gives."""
    for j in range(len(places)):
        column, shift, found = np.uint64(places[j, 0]), places[j, 1], codes[len(codes) - len(places) + j]
        for i in range(len(found)):
            found[i] = packed[i, column] >> shift & (1 << CODE_BITS) - 1


@inlined
def _find_cells(codes: Any, first: int, rows: int, grids: Any, keys: Any, cells: Any) -> None:
    """Fill `cells[grid, i]` for some rows from `first` on."""
    for g in range(len(grids)):
        start, stride, count = grids[g, START], grids[g, STRIDE], grids[g, KEYS]
        down, across, found = codes[grids[g, FIRST], first:], codes[grids[g, SECOND], first:], cells[g]
        own, left = keys[grids[g, KEYS_START] :], count
        for i in range(np.uint64(rows)):
            found[i] = start + (0 if count else down[i] * stride + across[i])
        while left > 1:  # As in `bin_numbers`, the rows take each step of the search together.
            half = left >> 1
            for i in range(np.uint64(rows)):
                found[i] += half * (own[np.uint64(found[i] - start + half)] <= down[i] * stride + across[i])
            left -= half
        for i in range(np.uint64(rows if count else 0)):
            known = own[np.uint64(found[i] - start)] == down[i] * stride + across[i]
            found[i] = found[i] if known else start + count


@kernel
def find_cells(codes: IntMatrix, grids: IntMatrix, keys: Ints, cells: OutIntMatrix) -> None:
    """Fill `cells[grid, row]`."""
    _find_cells(codes, 0, codes.shape[1], grids, keys, cells)


@kernel
def add_cells(
    codes: IntMatrix, grids: IntMatrix, keys: Ints, table: Matrix, band: OutIntMatrix, scores: OutMatrix
) -> None:
    """Add the cells of `table`, which has no padding. They are found for a `band` of rows at a time."""
    classes, zero = table.shape[1], spread(0.0)
    for first in range(0, codes.shape[1], band.shape[1]):
        rows = min(band.shape[1], codes.shape[1] - first)
        _find_cells(codes, first, rows, grids, keys, band)
        for i in range(np.uint64(rows)):
            row = np.uint64(first) + i
            if classes == 2:  # Two classes are usual, and a whole vector is slower for them.
                a, b = scores[row, 0], scores[row, 1]
                for g in range(np.uint64(len(grids))):
                    a, b = a + table[np.uint64(band[g, i]), 0], b + table[np.uint64(band[g, i]), 1]
                scores[row, 0], scores[row, 1] = a, b
                continue
            for k in range(0, classes, LANES):
                total = lanes_at(scores, row, k)
                for g in range(np.uint64(len(grids))):
                    total += lanes_until(table, band[g, i], k, classes, zero)
                store(scores, row, k, total)


@inlined
def _rank(counts: Any, start: int, bins: int, ranks: Any) -> None:
    """Place each bin halfway between its rank among the rows and its rank among the bins.

    So a crowded value, often zero, stands apart without pressing all the others together.
    """
    total, passed = 0.0, 0.0
    for b in range(bins):
        ranks[b] = 0.0
        for k in range(counts.shape[1]):
            ranks[b] += counts[start + b, k]
        total += ranks[b]
    for b in range(bins):
        width = (ranks[b] / (total if total else 1.0) + 1 / bins) / 2
        ranks[b] = passed + width / 2
        passed += width


@inlined
def _lend(ranks: Any, bins: int, borrower: int, bandwidth: float, shares: Any) -> None:
    """Fill `shares` with the share of each bin's count that one bin borrows, by a normal curve.

    `math.exp` does not vectorise, so it is worked out as the 64th power of a short series.
    """
    centre, scale = ranks[borrower], 1 / bandwidth
    for b in range(np.uint64(bins)):
        square = ((ranks[b] - centre) * scale) ** 2
        x, share = square * (-0.5 / 64) if square < _FARTHEST**2 else 0.0, 1.0
        for term in range(9, 0, -1):
            share = 1 + x * (1 / term) * share
        for _ in range(6):
            share *= share
        shares[b] = share if square < _FARTHEST**2 else 0.0


@kernel
def blur_cells(
    counts: Matrix,
    shapes: IntMatrix,
    owners: Ids,
    cells: Ints,
    bandwidths: Floats,
    scratch: OutMatrix,
    line: OutMatrix,
    out: OutMatrix,
) -> None:
    """Fill `out[bandwidth * classes + class, n]` with the count at `cells[n]` and what its neighbours lend.

    `owners` has each cell's grid. A grid's row of `shapes` has its start and its width and then, for each
    axis, where its own counts start and how many of its codes are ordered. Cells in order share their work.
    `scratch` has four more rows than the most ordered codes, and `line` has room for a row of any grid.
    """
    classes = counts.shape[1]
    down, across, ready, shares, lent = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4:]
    for view in range(len(bandwidths)):
        bandwidth, grid, row, height, span = bandwidths[view], -1, -1, 0, 0
        for n in range(len(cells)):
            if owners[cells[n]] != grid:
                grid, row = int(owners[cells[n]]), -1
                height, span = (shapes[grid, 3], shapes[grid, 5]) if bandwidth else (0, 0)
                _rank(counts, shapes[grid, 2], height, down)
                _rank(counts, shapes[grid, 4], span, across)
                for b in range(span):
                    ready[b] = 0
            start, width = shapes[grid, 0], shapes[grid, 1]
            i = (cells[n] - start) // width
            j = cells[n] - start - i * width
            if i < height and i != row:
                row = i
                _lend(down, height, i, bandwidth, shares)
                for b in range(width):
                    for k in range(0, classes, LANES):
                        sums = zeros = spread(0.0)
                        for a in range(height):
                            lender = lanes_until(counts, start + a * width + b, k, classes, zeros)
                            sums += spread(shares[a]) * lender
                        store_until(line, b, k, classes, sums)
            if j < span and not ready[j]:
                ready[j] = 1
                _lend(across, span, j, bandwidth, lent[j])
            for k in range(classes):
                total = 0.0
                for b in range(0 if j < span else j, span if j < span else j + 1):
                    count = line[b, k] if i < height else counts[start + i * width + b, k]
                    total += count * (lent[j, b] if j < span else 1.0)
                out[view * classes + k, n] = total


@kernel
def screen_pairs(
    codes: IntMatrix, sizes: Ints, pairs: IntMatrix, residuals: Matrix, sums: OutMatrix, out: OutFloats
) -> None:
    """Run a score test on each pair: by how many deviations its cells' residuals exceed those of chance.

    `sums` is zeroed, and has two columns for each of `residuals` and a power of two of rows. A pair with more
    cells than that lets some share a row.
    """
    classes, mask = residuals.shape[1], np.uint64(len(sums) - 1)
    for p in range(len(pairs)):
        first, second = np.uint64(pairs[p, 0]), np.uint64(pairs[p, 1])
        width = sizes[second] | 1
        for i in range(len(residuals)):
            cell = np.uint64(codes[first, i] * width + codes[second, i]) & mask
            for k in range(classes):
                residual = residuals[i, np.uint64(k)]
                sums[cell, np.uint64(k)] += residual
                sums[cell, np.uint64(classes + k)] += residual * residual
        excess, variance = 0.0, 1.0
        for place in range(min(sizes[first] * width, len(sums))):
            for k in range(classes):
                total, squares = sums[place, k], sums[place, classes + k]
                if squares > 0:
                    excess += (total * total - squares) / (squares + 1)
                    variance += 2 * (squares / (squares + 1)) ** 2
                    sums[place, k], sums[place, classes + k] = 0.0, 0.0
        out[p] = excess / math.sqrt(variance)
