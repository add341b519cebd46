"""These kernels weigh, estimate and score the words of a tuned text column."""

import math
from typing import Any

import numpy as np

from tallybayes._kernels.compiler import (
    Bytes,
    Flags,
    Float,
    Floats,
    Ids,
    Int,
    IntMatrix,
    Ints,
    Matrix,
    OutCube,
    OutFloats,
    OutInts,
    OutMatrix,
    OutSingles,
    SingleMatrix,
    Singles,
    inlined,
    kernel,
)
from tallybayes._kernels.tokens import PIECE
from tallybayes._kernels.words import look_ahead
from tallybayes._types import Array

BUCKET_BITS = 16
_DOUBT = 3.0  # The evidence shrinks this steeply with the share of unknown words, past what is tolerated.


@inlined
def _fingerprint(letters: Array, start: int, end: int) -> Any:
    """Return the 64-bit FNV-1a hash of some letters. Saved models depend on it."""
    state = np.uint64(0xCBF29CE484222325)
    for letter in range(np.uint64(start), np.uint64(end)):
        state = (state ^ np.uint64(letters[letter])) * np.uint64(0x100000001B3)
    return np.int64(state)


@kernel
def fingerprint_words(words: Ids, letters: Bytes, edges: Ints, out: OutInts) -> None:
    for i in range(len(words)):
        out[i] = _fingerprint(letters, edges[words[i]], edges[words[i] + 1])


@kernel
def look_up_weights(
    wanted: Ints, fingerprints: Ints, buckets: Ints, weights: Singles, out: OutFloats
) -> None:
    """Fill `out` with the weight of each wanted fingerprint, or NaN if it has none.

    `buckets` indexes the sorted `fingerprints` by their top bits.
    """
    for i in range(len(wanted)):
        bucket = (wanted[i] >> (64 - BUCKET_BITS)) + (1 << (BUCKET_BITS - 1))
        out[i] = np.nan
        for place in range(buckets[bucket], buckets[bucket + 1]):
            if fingerprints[place] == wanted[i]:
                out[i] = weights[place]


@kernel
def estimate_words(
    words: Ids,
    word_weights: Floats,
    letters: Bytes,
    edges: Ints,
    runs: IntMatrix,
    entry_class: Ids,
    counts: Floats,
    unit: Float,
    texts: Float,
    smoothing: Floats,
    weights: Matrix,
    per_entry: OutFloats,
) -> None:
    """Work out the entries of some words from their counts.

    `weights` has a row for words and one for pieces. Each holds the weights of the three views (the count
    ratio by the word's own weight, the ratio by rarity, and the complement ratio by rarity), and then the
    usual weight, which stands in where `word_weights` has NaN.
    """
    for i in range(len(words)):
        word = np.uint32(words[i])
        first, end, total = np.uint64(runs[word, 0]), np.uint64(runs[word, 0] + runs[word, 1]), 0.0
        for entry in range(first, end):
            total += counts[entry]
        total = total / unit + 1
        kind = np.int64(letters[edges[word]] == PIECE)
        own = weights[kind, 3] if math.isnan(word_weights[i]) else word_weights[i]
        rarity = math.log((texts / unit + 1) / total)
        for_ratio, for_complement = (
            weights[kind, 0] * own + weights[kind, 1] * rarity,
            weights[kind, 2] * rarity,
        )
        for entry in range(first, end):
            count = counts[entry] / unit
            score = for_ratio * math.log(1 + count / smoothing[np.uint32(entry_class[entry])])
            if for_complement:
                score += for_complement * math.log(total / (total - count if total - count > 1 else 1.0))
            per_entry[entry] = score


@kernel
def add_scaled_words(
    bounds: Ints,
    ids: Ids,
    sections: Int,
    tolerated: Float,
    runs: IntMatrix,
    entry_class: Ids,
    per_entry: Floats,
    scales: OutFloats,
    scores: OutMatrix,
) -> None:
    """Add the entries of each section of each text, over the square root of its number of tokens.

    A text's evidence shrinks further where more than the share `tolerated` of its first section is unknown.
    If that share is negative, unknown tokens play no part. `scales` gets the factor of each section.
    """
    for i in range(len(scales) // sections):
        trust, row = 1.0, scores[i]
        for section in range(i * sections, (i + 1) * sections):
            first, end, unknown = np.uint64(bounds[section]), np.uint64(bounds[section + 1]), 0
            for token in range(first, end):
                unknown += ids[token] < 0
            length = bounds[section + 1] - bounds[section]
            if tolerated < 0:
                length -= unknown
            elif section == i * sections and unknown > tolerated * length:
                trust = 1 / (1 + _DOUBT * (unknown / length - tolerated))
            scales[section] = scale = trust / math.sqrt(length if length else 1)
            for token in range(first, end):
                look_ahead(ids, token, runs, entry_class, per_entry)
                if ids[token] >= 0:
                    word = np.uint32(ids[token])
                    for entry in range(np.uint64(runs[word, 0]), np.uint64(runs[word, 0] + runs[word, 1])):
                        row[np.uint32(entry_class[entry])] += scale * per_entry[entry]


@kernel
def widen_margins(
    bounds: Ints,
    ids: Ids,
    y: Ints,
    order: Ints,
    scales: Floats,
    softness: Floats,
    ratios: SingleMatrix,
    multipliers: OutMatrix,
    offsets: OutFloats,
    scores: OutSingles,
    weights: OutSingles,
) -> None:
    """Run dual coordinate descent on the squared hinge loss of `scale * sum(weights * ratios)` by word.

    The second half of each row of `ratios` is used for a text's own class, so that it can leave the text
    itself out of the counts. A text has a multiplier for each rival class, and a visit settles the one that
    is furthest from settled.
    """
    reach = 0.1  # This is the square of the constant feature that the offsets multiply.
    classes = np.uint64(len(scores))
    for i in order:
        true, rival, slope, own = np.uint64(y[i]), classes, 0.0, np.float32(0)
        tokens = range(np.uint64(bounds[i]), np.uint64(bounds[i + 1]))
        for k in range(classes):
            scores[k] = 0
        for token in tokens:
            word = np.uint32(ids[token])
            weight = weights[word]
            own += weight * ratios[word, classes + true]
            for k in range(classes):
                scores[k] += weight * ratios[word, k]
        for k in range(classes):
            margin = scales[i] * (own - scores[k]) + offsets[true] - offsets[k]
            gradient = margin - 1 + softness[i] * multipliers[i, k]
            if k != true and (gradient < 0 or multipliers[i, k] > 0) and abs(gradient) > abs(slope):
                rival, slope = np.uint64(k), gradient
        if rival == classes:
            continue
        length = 0.0
        for token in tokens:
            word = np.uint32(ids[token])
            gap = ratios[word, classes + true] - ratios[word, rival]
            length += gap * gap
        step = -slope / (length * scales[i] * scales[i] + softness[i] + 2 * reach)
        step = step if step > -multipliers[i, rival] else -multipliers[i, rival]
        multipliers[i, rival] += step
        offsets[true] += reach * step
        offsets[rival] -= reach * step
        for token in tokens:
            word = np.uint32(ids[token])
            weights[word] += step * scales[i] * (ratios[word, classes + true] - ratios[word, rival])


@kernel
def sum_word_views(
    bounds: Ints,
    ids: Ids,
    runs: IntMatrix,
    entry_class: Ids,
    firsts: Ints,
    values: SingleMatrix,
    is_pair: Flags,
    sums: OutCube,
) -> None:
    """Add the three `values` of each known word's entries, which start at `firsts[word]`, to `sums`.

    `sums` is indexed by view, text and label. A pair's third value goes to the fourth view.
    """
    for i in range(len(bounds) - 1):
        for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            if ids[token] >= 0:
                word = np.uint32(ids[token])
                start, first, last_view = np.uint64(runs[word, 0]), np.uint64(firsts[word]), 2 + is_pair[word]
                for step in range(np.uint64(runs[word, 1])):
                    k = np.uint32(entry_class[start + step])
                    sums[0, i, k] += values[first + step, 0]
                    sums[1, i, k] += values[first + step, 1]
                    sums[np.uint32(last_view), i, k] += values[first + step, 2]
