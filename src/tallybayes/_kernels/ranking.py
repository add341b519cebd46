"""Count rows by their scores, for the rankings of many classes at once."""

import numpy as np

from tallybayes._kernels.compiler import (
    Floats,
    Int,
    IntMatrix,
    Ints,
    OutIntMatrix,
    OutInts,
    OutMatrix,
    kernel,
)
from tallybayes._kernels.hashing import GOLDEN
from tallybayes._kernels.lanes import prefetch
from tallybayes._types import Array

UNSIGNED = np.int64(2**63 - 1)
_ROWS_AHEAD, _CELLS_A_ROW = 24, np.uint64(4)


def flipped(bits: Array) -> Array:
    """Flip the bits of negative floats, which sort backwards as integers. A second flip undoes the first."""
    return bits ^ (bits >> 63 & UNSIGNED)


@kernel
def count_keys(
    scores: IntMatrix,
    truth: Ints,
    weights: Floats,
    first: Int,
    dropped: Ints,
    done: OutInts,
    room: OutInts,
    keys: OutIntMatrix,
    sums: OutMatrix,
) -> None:
    """Add each row's weight to its key, in the hash table of each of some classes from `first` on.

    `scores` holds the bits of floats, by row and class. The arrays after `first` have an entry for each
    class that is counted. Its keys are a `Ranking`'s, less so many `dropped` bits. Its table is a power of
    two in size, and a free slot's sum is 0. It goes on from the row in `done`, until it has no `room`.
    """
    mask = np.uint64(keys.shape[1] - 1)
    for k in range(len(done)):
        own, totals, shift, free, i = keys[k], sums[k], np.uint64(dropped[k] + 1), room[k], np.uint64(done[k])
        while i < np.uint64(len(truth)) and free:
            # The tables together outgrow the cache, so the next class's is fetched meanwhile.
            coming = (k + 1) * keys.shape[1] + np.int64(i * _CELLS_A_ROW & mask)
            prefetch(keys, coming)
            prefetch(sums, coming)
            prefetch(scores, (np.int64(i) + _ROWS_AHEAD) * scores.shape[1] + first + k)
            bits = scores[i, np.uint64(first + k)]
            bits = bits ^ (bits >> 63 & UNSIGNED) if bits & UNSIGNED else 0
            step = np.uint64(bits) >> shift
            key = np.int64(step << shift) | (truth[i] == first + k)
            # Neighbouring steps take neighbouring slots, so that the busy part of a table stays small.
            slot = step & mask
            while own[slot] != key and totals[slot]:
                slot = slot + (step * GOLDEN >> np.uint64(32) | np.uint64(1)) & mask
            free -= not totals[slot]
            own[slot] = key
            totals[slot] += weights[i]
            i += np.uint64(1)
        done[k], room[k] = i, free
