"""Kernels that add terms to `scores`, which has a row per input row and a padded column per class."""

import math

import numpy as np

from tallybayes._kernels.compiler import Floats, Ids, IntMatrix, Ints, Matrix, OutMatrix, kernel
from tallybayes._kernels.lanes import LANES, load, minus, plus, spread, store, times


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
