"""Blur the counts of a grid's cells into their neighbours, by a normal curve over the ranks of the bins."""

from typing import Any

import numpy as np

from tallybayes._kernels.compiler import Floats, Ids, IntMatrix, Ints, Matrix, OutMatrix, inlined, kernel
from tallybayes._kernels.elementary import exp
from tallybayes._kernels.lanes import LANES, if_less, lane_sum, lanes_at, lanes_until, spread, store

# Bins more than so many standard deviations apart lend each other nothing that a float can hold.
_FARTHEST = 10.0
# These are the first rows of the scratch matrix. The rest keep what the bins across have been lent.
_DOWN, _ACROSS, _SHARES, _KEPT_FOR, LENT = range(5)


@inlined
def _rank(counts: Any, start: int, bins: int, ranks: Any) -> None:
    """Place each bin halfway between its rank among the rows and its rank among the bins.

    So a crowded value, often zero, stands apart without pressing all the others together.
    """
    total, passed = 0.0, 0.0
    for b in range(bins):
        rows = 0.0
        for k in range(counts.shape[1]):
            rows += counts[start + b, k]
        ranks[b] = rows
        total += rows
    for b in range(bins):
        width = (ranks[b] / (total if total else 1.0) + 1 / bins) / 2
        ranks[b] = passed + width / 2
        passed += width


@inlined
def _lend(scratch: Any, axis: int, bins: int, borrower: int, bandwidth: float, row: int) -> None:
    """Fill a row of `scratch` with the share of each bin's count that one bin borrows, and pad it with 0."""
    centre, reach, none = scratch[axis, borrower], _FARTHEST * bandwidth, spread(0.0)
    for b in range(0, bins, LANES):
        shares = none
        if scratch[axis, b] < centre + reach and scratch[axis, min(b + LANES, bins) - 1] > centre - reach:
            gaps = lanes_until(scratch, axis, b, bins, spread(centre + 2 * reach)) - spread(centre)
            squares = gaps * gaps
            shares = if_less(squares, spread(reach * reach), exp(squares * spread(-0.5 / bandwidth**2)), none)
        store(scratch, row, b, shares)


@inlined
def _mix(rows: Any, shares: Any, mixed: Any, line: Any) -> None:
    """Add up shares of a grid's rows, and turn the sum to lie by class in `line`."""
    size, none = rows.shape[1], spread(0.0)
    for place in range(0, size, LANES):
        store(mixed, 0, place, none)
    for a in range(len(rows)):
        for place in range(0, size if shares[a] else 0, LANES):
            lent = spread(shares[a]) * lanes_until(rows, a, place, size, none)
            store(mixed, 0, place, lanes_at(mixed, 0, place) + lent)
    for k in range(np.uint64(len(line))):
        for b in range(np.uint64(size // len(line))):
            line[k, b] = mixed[0, b * np.uint64(len(line)) + k]


@kernel
def blur_cells(
    counts: Matrix,
    shapes: IntMatrix,
    owners: Ids,
    cells: Ints,
    bandwidths: Floats,
    scratch: OutMatrix,
    mixed: OutMatrix,
    line: OutMatrix,
    out: OutMatrix,
) -> None:
    """Fill `out[bandwidth * classes + class, n]` with the count at `cells[n]` and what its neighbours lend.

    `owners` has each cell's grid. A grid's row of `shapes` has its start and its width and then, for the axes
    down and across, where its own counts start and how many of its codes are ordered. A lone axis lies
    across. Cells in order share their work. A padded row of `scratch` has room for the most ordered codes,
    and one of `line` for a row of any grid that has some. `mixed` is as large as `line`, in one padded row.
    """
    classes, none = counts.shape[1], spread(0.0)
    for view in range(len(bandwidths)):
        bandwidth, grid, row, height, span = bandwidths[view], -1, -1, 0, 0
        for n in range(len(cells)):
            if owners[cells[n]] != grid:
                grid, row = int(owners[cells[n]]), -1
                height, span = (shapes[grid, 3], shapes[grid, 5]) if bandwidth else (0, 0)
                for axis in range(2):
                    _rank(counts, shapes[grid, 2 + 2 * axis], span if axis else height, scratch[axis])
                for b in range(span):
                    scratch[_KEPT_FOR, b] = -1
            start, width = shapes[grid, 0], shapes[grid, 1]
            i = (cells[n] - start) // width
            j = cells[n] - start - i * width
            if i >= height and j >= span:
                for k in range(classes):
                    out[view * classes + k, n] = counts[cells[n], k]
                continue
            if i != row:
                row, scratch[_SHARES, 0] = i, 1.0
                first, rows = (start, height) if i < height else (start + i * width, 1)
                _lend(scratch, _DOWN, height if i < height else 0, min(i, height), bandwidth, _SHARES)
                lenders = counts[first : first + rows * width].reshape((rows, width * classes))
                _mix(lenders, scratch[_SHARES], mixed, line)
            kept = j if LENT + j < len(scratch) else 0
            if j < span and scratch[_KEPT_FOR, kept] != j:
                scratch[_KEPT_FOR, kept] = j
                _lend(scratch, _ACROSS, span, j, bandwidth, LENT + kept)
            for k in range(classes):
                sums = none
                for b in range(0, span if j < span else 0, LANES):
                    sums += lanes_at(scratch, LENT + kept, b) * lanes_until(line, k, b, span, none)
                out[view * classes + k, n] = lane_sum(sums) if j < span else line[k, j]
