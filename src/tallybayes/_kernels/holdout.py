"""Gather the rows that tuning may score alike, hand them their scores, and screen pairs of columns."""

import numpy as np

from tallybayes._kernels.compiler import (
    Floats,
    IdMatrix,
    Int,
    Ints,
    Matrix,
    OutFloats,
    OutIdMatrix,
    OutIds,
    OutIntMatrix,
    OutMatrix,
    OutSingleMatrix,
    SingleMatrix,
    kernel,
)
from tallybayes._kernels.lanes import LANES, lanes_at, spread, store

# An entry has its first row, the place of its count, and the number of its rows.
ROW, PLACE, REPEATS = range(3)


@kernel
def find_alike(
    cells: IdMatrix,
    starts: Ints,
    classes: Int,
    places: Ints,
    weights: Floats,
    latest: OutIds,
    counts: OutFloats,
    of_rows: OutIdMatrix,
    entries: OutIntMatrix,
) -> int:
    """Count `cells[grid, row]`, give the first rows their entries in `of_rows`, and return their number.

    A row is counted at its own place, plus `classes` for each cell from the first grid's start to its own.
    Rows share an entry if they are counted at one place and weigh the same. `latest` starts at -1.
    """
    found, judged = 0, np.uint64(of_rows.shape[1])
    for g in range(len(cells)):
        own, start, first = cells[g], starts[g], found
        for i in range(judged):
            place = np.uint64(places[i] + (start + own[i]) * classes)
            entry = int(latest[place])
            if entry < 0 or weights[np.uint64(entries[np.uint64(entry), ROW])] != weights[i]:
                entry = latest[place] = found
                entries[found, ROW], entries[found, PLACE], entries[found, REPEATS] = i, place, 0
                found += 1
            entries[np.uint64(entry), REPEATS] += 1
            of_rows[g, i] = entry
        for entry in range(first, found):
            counts[entries[entry, PLACE]] += entries[entry, REPEATS] * weights[entries[entry, ROW]]
        for i in range(judged, np.uint64(len(own))):
            counts[np.uint64(places[i] + (start + own[i]) * classes)] += weights[i]
    return found


@kernel
def hand_out(values: SingleMatrix, of_rows: IdMatrix, out: OutSingleMatrix) -> None:
    """Fill `out[grid * len(values) + j, row]` with value `j` of the row's entry in that grid."""
    for g in range(len(of_rows)):
        for j in range(len(values)):
            for i in range(np.uint64(of_rows.shape[1])):
                out[np.uint64(g * len(values) + j), i] = values[np.uint64(j), np.uint32(of_rows[g, i])]


@kernel
def screen_pairs(
    first: Int,
    order: Ints,
    codes: IdMatrix,
    starts: Ints,
    powers: Matrix,
    classes: Int,
    sums: OutMatrix,
    out: OutMatrix,
) -> None:
    """Run a score test on the pairs of the column `first` with each later one.

    `codes[row, column]` counts on from the column's place in `starts`, and `order` sorts the rows by the
    first column. A padded row of `powers` has the residuals of so many classes and then their squares.
    `sums` has such a row of zeros for each code. The two rows of `out` gain how far the squared sums in each
    pair's cells exceed those of chance, and the variance of that.
    """
    columns, begun = np.uint64(codes.shape[1]), 0
    for n in range(len(order)):
        row = order[n]
        for place in range(0, powers.shape[1], LANES):
            own = lanes_at(powers, row, place)
            for second in range(np.uint64(first + 1), columns):
                code = codes[np.uint64(row), second]
                store(sums, code, place, lanes_at(sums, code, place) + own)
        if n + 1 < len(order) and codes[order[n + 1], first] == codes[row, first]:
            continue
        # One code's rows are done. Their cells are found by the rows or by the codes, whichever are fewer.
        for second in range(first + 1, codes.shape[1]):
            rows, size = n + 1 - begun, starts[second + 1] - starts[second]
            excess = variance = 0.0
            for j in range(min(rows, size)):
                code = np.uint64(
                    codes[np.uint64(order[begun + j]), second] if rows < size else starts[second] + j
                )
                for k in range(np.uint64(classes)):
                    total, squares = sums[code, k], sums[code, k + np.uint64(classes)]
                    share = 1 / (squares + 1)
                    excess += (total * total - squares) * share
                    variance += 2 * (squares * share) ** 2
                for place in range(0, powers.shape[1], LANES):
                    store(sums, code, place, spread(0.0))
            out[0, second] += excess
            out[1, second] += variance
        begun = n + 1
