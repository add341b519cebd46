"""Kernels that add terms to `scores`, which has a row per input row and a padded column per class."""

import math
from typing import Any

import numpy as np

from tallybayes._kernels.compiler import Floats, Ids, IntMatrix, Ints, Matrix, OutMatrix, inlined, kernel
from tallybayes._kernels.lanes import LANES, load, minus, plus, spread, store, times


@inlined
def _next_three(row: int, rows: int) -> tuple[Any, Any, Any]:
    """Four rows at once share each load of a table, and keep four sums in flight. The last may repeat."""
    last = rows - 1
    return np.uint64(min(row + 1, last)), np.uint64(min(row + 2, last)), np.uint64(min(row + 3, last))


@kernel
def add_lookups(codes: IntMatrix, starts: Ints, sizes: Ints, table: Matrix, scores: OutMatrix) -> int:
    """Add `table[starts[j] + code]` for each cell. Returns nonzero if it skipped a code out of range."""
    skipped = 0
    for i in range(codes.shape[0]):
        for k in range(0, scores.shape[1], LANES):
            total = load(scores, i, k)
            for j in range(codes.shape[1]):
                if np.uint64(codes[i, j]) < np.uint64(sizes[j]):
                    total = plus(total, load(table, starts[j] + codes[i, j], k))
                else:
                    skipped = 1
            store(scores, i, k, total)
    return skipped


@kernel
def add_quadratics(x: Matrix, centre: Matrix, scale: Matrix, peak: Matrix, scores: OutMatrix) -> int:
    """Add `peak - ((x - centre) * scale) ** 2` for each cell. Returns nonzero if one was not finite."""
    skipped = 0
    for i in range(x.shape[0]):
        for k in range(0, scores.shape[1], LANES):
            total = load(scores, i, k)
            for j in range(x.shape[1]):
                if abs(x[i, j]) < np.inf:
                    z = times(minus(spread(x[i, j]), load(centre, j, k)), load(scale, j, k))
                    total = plus(total, minus(load(peak, j, k), times(z, z)))
                else:
                    skipped = 1
            store(scores, i, k, total)
    return skipped


@kernel
def add_products(bounds: Ints, columns: Ids, values: Floats, table: Matrix, scores: OutMatrix) -> None:
    """Add the product of a compressed-row matrix and `table`."""
    for i in range(len(bounds) - 1):
        for k in range(0, scores.shape[1], LANES):
            total = load(scores, i, k)
            for entry in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
                total = plus(total, times(spread(values[entry]), load(table, columns[entry], k)))
            store(scores, i, k, total)


@kernel
def add_dense_products(x: Matrix, table: Matrix, scores: OutMatrix) -> None:
    """Add the product of `x` and `table`."""
    for i in range(0, x.shape[0], 4):
        i1, i2, i3 = _next_three(i, x.shape[0])
        for k in range(0, scores.shape[1], LANES):
            a, b, c, d = load(scores, i, k), load(scores, i1, k), load(scores, i2, k), load(scores, i3, k)
            for j in range(x.shape[1]):
                slope = load(table, j, k)
                a = plus(a, times(spread(x[i, j]), slope))
                b = plus(b, times(spread(x[i1, j]), slope))
                c = plus(c, times(spread(x[i2, j]), slope))
                d = plus(d, times(spread(x[i3, j]), slope))
            store(scores, i, k, a)
            store(scores, i1, k, b)
            store(scores, i2, k, c)
            store(scores, i3, k, d)


@kernel
def add_words(
    bounds: Ints,
    ids: Ids,
    runs: IntMatrix,
    entry_class: Ids,
    per_entry: Floats,
    per_word: Floats,
    per_class: Matrix,
    scores: OutMatrix,
) -> None:
    """Each known word adds its entries, `per_word` and `per_class[0]`; each document `per_class[1]`."""
    for i in range(len(bounds) - 1):
        if bounds[i] == bounds[i + 1]:
            continue
        known, shared = 0, 0.0
        for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            if ids[token] >= 0:
                word = np.uint32(ids[token])
                known += 1
                shared += per_word[word]
                for entry in range(np.uint64(runs[word, 0]), np.uint64(runs[word, 0] + runs[word, 1])):
                    scores[i, np.uint32(entry_class[entry])] += per_entry[entry]
        for k in range(per_class.shape[1]):
            scores[i, k] += shared + known * per_class[0, k] + per_class[1, k]


@kernel
def softmax(scores: Matrix, out: OutMatrix) -> int:
    """Normalise each row. Returns the number of rows that came out as NaN: those with no finite score."""
    undefined = 0
    for i in range(out.shape[0]):
        best = -np.inf
        for k in range(out.shape[1]):
            best = scores[i, k] if scores[i, k] > best else best
        total = 0.0
        for k in range(out.shape[1]):
            out[i, k] = math.exp(scores[i, k] - best)
            total += out[i, k]
        for k in range(out.shape[1]):
            out[i, k] /= total
        undefined += total != total
    return undefined
