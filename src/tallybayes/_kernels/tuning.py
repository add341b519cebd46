"""Kernels that only tuned models need."""

import numpy as np

from tallybayes._kernels.compiler import (
    Bytes,
    Floats,
    Ids,
    Int,
    IntMatrix,
    Ints,
    Matrix,
    OutFloats,
    OutInts,
    OutMatrix,
    kernel,
)


@kernel
def fingerprint_words(letters: Bytes, spans: IntMatrix, out: OutInts) -> None:
    """The 64-bit FNV-1a hash of each word. Saved models depend on it."""
    for word in range(len(out)):
        state = np.uint64(0xCBF29CE484222325)
        for letter in range(spans[word, 0], spans[word, 1]):
            state = (state ^ np.uint64(letters[letter])) * np.uint64(0x100000001B3)
        out[word] = np.int64(state)


@kernel
def sum_by_pair(first: Ints, width: Int, second: Ints, residuals: Matrix, sums: OutMatrix) -> None:
    """Add each row of `residuals` to `sums[first * width + second]`."""
    for i in range(len(first)):
        cell = np.uint64(first[i] * width + second[i])
        for k in range(residuals.shape[1]):
            sums[cell, k] += residuals[i, k]


@kernel
def widen_margins(
    bounds: Ints,
    ids: Ids,
    y: Ints,
    order: Ints,
    scales: Floats,
    softness: Floats,
    ratios: Matrix,
    multipliers: OutMatrix,
    offsets: OutFloats,
    scores: OutFloats,
    weights: OutFloats,
) -> None:
    """Dual coordinate descent on the squared hinge loss of `scale * sum(weights[word] * ratios[word])`.

    A text has a multiplier for each rival class. A visit settles the one that is furthest from settled.
    """
    reach = 0.1  # the square of the constant feature that the offsets multiply
    for i in order:
        true, rival, slope = y[i], -1, 0.0
        for k in range(len(scores)):
            total = 0.0
            for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
                word = np.uint32(ids[token])
                total += weights[word] * ratios[word, k]
            scores[k] = total
        for k in range(len(scores)):
            margin = scales[i] * (scores[true] - scores[k]) + offsets[true] - offsets[k]
            gradient = margin - 1 + softness[i] * multipliers[i, k]
            if k != true and (gradient < 0 or multipliers[i, k] > 0) and abs(gradient) > abs(slope):
                rival, slope = k, gradient
        if rival < 0:
            continue
        length = 0.0
        for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            word = np.uint32(ids[token])
            gap = ratios[word, true] - ratios[word, rival]
            length += gap * gap
        step = -slope / (length * scales[i] * scales[i] + softness[i] + 2 * reach)
        step = step if step > -multipliers[i, rival] else -multipliers[i, rival]
        multipliers[i, rival] += step
        offsets[true] += reach * step
        offsets[rival] -= reach * step
        for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            word = np.uint32(ids[token])
            weights[word] += step * scales[i] * (ratios[word, true] - ratios[word, rival])
