"""Hash the tokens of a tuned text, and find their hashes among sorted ones."""

from typing import Any

import numpy as np

from tallybayes._kernels.compiler import (
    Bytes,
    Ids,
    Ints,
    OutFloats,
    OutIntMatrix,
    OutInts,
    Singles,
    inlined,
    kernel,
)
from tallybayes._kernels.tokens import SPACE

BUCKET_BITS = 16


@inlined
def _fingerprint(letters: Any, start: int, end: int) -> Any:
    """Return the 64-bit FNV-1a hash of some letters. Saved models depend on it."""
    state = np.uint64(0xCBF29CE484222325)
    for letter in range(np.uint64(start), np.uint64(end)):
        state = (state ^ np.uint64(letters[letter])) * np.uint64(0x100000001B3)
    return np.int64(state)


@inlined
def _place_of(wanted: int, fingerprints: Any, buckets: Any) -> int:
    """Find a fingerprint among sorted ones, which `buckets` indexes by their top bits, or return -1."""
    bucket, found = (wanted >> (64 - BUCKET_BITS)) + (1 << (BUCKET_BITS - 1)), -1
    for place in range(buckets[bucket], buckets[bucket + 1]):
        if fingerprints[place] == wanted:
            found = place
    return found


@kernel
def fingerprint_words(words: Ids, letters: Bytes, edges: Ints, out: OutInts) -> None:
    """Fill `out` with the fingerprint of each word."""
    for i in range(len(words)):
        out[i] = _fingerprint(letters, edges[words[i]], edges[words[i] + 1])


@kernel
def drop_rare_pairs(letters: Bytes, spans: OutIntMatrix, bounds: OutInts, listed: Ints, buckets: Ints) -> int:
    """Drop each token of several words whose fingerprint is not listed, and return the number kept.

    Such a token follows its last word, and has a space before that word.
    """
    kept, first, word_start, word_end = 0, 0, 0, -1
    for document in range(1, len(bounds)):
        for token in range(first, bounds[document]):
            start, end = spans[token, 0], spans[token, 1]
            if end != word_end:
                word_start, word_end = start, end
            spaced = start < word_start and letters[word_start - 1] == SPACE
            if not spaced or _place_of(_fingerprint(letters, start, end), listed, buckets) >= 0:
                spans[kept, 0], spans[kept, 1] = start, end
                kept += 1
        first, bounds[document] = bounds[document], kept
    return kept


@kernel
def look_up_weights(
    wanted: Ints, fingerprints: Ints, buckets: Ints, weights: Singles, out: OutFloats
) -> None:
    """Fill `out` with the weight of each wanted fingerprint, or NaN if it has none."""
    for i in range(len(wanted)):
        place = _place_of(wanted[i], fingerprints, buckets)
        out[i] = np.nan if place < 0 else weights[place]
