"""Put rows in the cells of grids, and score them.

`codes` has a row for each axis. `grids` has a row for each grid, with the fields below.
"""

from typing import Any

import numpy as np

from tallybayes._kernels.compiler import (
    Codes,
    Floats,
    IntMatrix,
    Ints,
    Matrix,
    OutFloats,
    OutIntMatrix,
    OutMatrix,
    inlined,
    kernel,
)
from tallybayes._kernels.lanes import LANES, lanes_at, lanes_until, spread, store
from tallybayes._limits import MAGNITUDE

# A grid has its first cell; its axes' rows in `codes`; what the first code is multiplied by; and, if it is
# sparse, where its keys lie. A grid of one axis has that axis twice, and the stride 0.
START, FIRST, SECOND, STRIDE, KEYS_START, KEYS = range(6)
# A binned axis has its column of numbers, the column that is subtracted from it or -1, and its edges' place.
COLUMN, SUBTRACTED, EDGES_START, EDGES = range(4)
# The cells of so many rows stay in the fastest cache. A power of two would make them collide there.
BAND = 136
CODE_BITS = 31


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
