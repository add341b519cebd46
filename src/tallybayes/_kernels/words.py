"""These kernels count numbered words by class, and add up their scores."""

from typing import Any

import numpy as np

from tallybayes._kernels.compiler import (
    Floats,
    Ids,
    Int,
    IntMatrix,
    Ints,
    Matrix,
    OutFloats,
    OutIds,
    OutIntMatrix,
    OutInts,
    OutMatrix,
    inlined,
    kernel,
)
from tallybayes._kernels.lanes import prefetch
from tallybayes._types import Array

_AHEAD = np.uint64(32)  # Memory is fetched so many tokens ahead.


@inlined
def look_ahead(ids: Array, token: Any, runs: Array, entry_class: Array, values: Array) -> int:
    """Fetch the run of a later token, which is returned, and the entries of a nearer one.

    Rare words are never in the processor's cache, and waiting for each would double the time.
    """
    if token + _AHEAD + _AHEAD >= np.uint64(len(ids)):
        return 0
    later, nearer = ids[token + _AHEAD + _AHEAD], ids[token + _AHEAD]
    prefetch(runs, 2 * later)
    start = runs[np.uint32(nearer if nearer > 0 else 0), 0]
    prefetch(entry_class, start)
    prefetch(values, start)
    return later


@inlined
def _place_in_run(entry_class: Array, start: int, length: int, k: int) -> int:
    """Return how many of a run's entries are of classes before `k`."""
    place, high = 0, length
    while place < high:
        middle = (place + high) >> 1
        if entry_class[np.uint64(start + middle)] < k:
            place = middle + 1
        else:
            high = middle
    return place


@kernel
def count_words(
    bounds: Ints,
    ids: Ids,
    y: Ints,
    weights: Floats,
    first: Int,
    classes: Int,
    used: OutInts,
    runs: OutIntMatrix,
    entry_class: OutIds,
    counts: OutFloats,
) -> int:
    """Count the tokens from `first` on, in each word's run (start, length) of entries sorted by class.

    A run has room for the next power of two; when full it moves to the end of the `used[0]` entries.
    Returns the token reached, early if the entries need more room.
    """
    for i in range(len(bounds) - 1):
        k = y[i]
        for token in range(bounds[i] if bounds[i] > first else first, bounds[i + 1]):
            look_ahead(ids, np.uint64(token), runs, entry_class, counts)
            word = np.uint32(ids[np.uint64(token)])
            start, length = runs[word, 0], runs[word, 1]
            if length == classes:
                counts[np.uint64(start + k)] += weights[i]
                continue
            place = _place_in_run(entry_class, start, length, k)
            if place == length or entry_class[start + place] != k:
                if length & (length - 1) == 0:
                    room = 2 * length if length else 1
                    if used[0] + room > len(counts):
                        return token
                    for entry in range(length):
                        entry_class[used[0] + entry] = entry_class[start + entry]
                        counts[used[0] + entry] = counts[start + entry]
                    start, used[0] = used[0], used[0] + room
                for entry in range(start + length, start + place, -1):
                    entry_class[entry], counts[entry] = entry_class[entry - 1], counts[entry - 1]
                entry_class[start + place], counts[start + place] = k, 0.0
                runs[word, 0], runs[word, 1] = start, length + 1
            counts[start + place] += weights[i]
    return len(ids)


@kernel
def list_entries(runs: IntMatrix, out: OutInts) -> None:
    """List the indexes that the runs cover, one run after another. A run is a start and a length."""
    filled = 0
    for word in range(len(runs)):
        for entry in range(runs[word, 0], runs[word, 0] + runs[word, 1]):
            out[filled] = entry
            filled += 1


@kernel
def sum_runs(runs: IntMatrix, counts: Floats, out: OutFloats) -> None:
    for word in range(len(runs)):
        total = 0.0
        for entry in range(runs[word, 0], runs[word, 0] + runs[word, 1]):
            total += counts[entry]
        out[word] = total


@kernel
def list_counted(
    first: Int,
    runs: IntMatrix,
    entry_class: Ids,
    counts: Floats,
    words: OutInts,
    owners: OutInts,
    classes: OutInts,
    amounts: OutFloats,
) -> tuple[int, int, int]:
    """List the entries that are not zero, and their words, from the word `first` on until `amounts` is full.

    Returns the word reached, and the numbers of words and of entries that were listed.
    """
    found, listed = 0, 0
    for word in range(first, len(runs)):
        if listed + runs[word, 1] > len(amounts):
            return word, found, listed
        before = listed
        for entry in range(runs[word, 0], runs[word, 0] + runs[word, 1]):
            if counts[entry] > 0:
                owners[listed], classes[listed], amounts[listed] = found, entry_class[entry], counts[entry]
                listed += 1
        if listed > before:
            words[found] = word
            found += 1
    return len(runs), found, listed


@kernel
def find_entries(
    ids: Ids,
    classes: Ints,
    runs: IntMatrix,
    entry_class: Ids,
    counts: Floats,
    entries: OutInts,
    found: OutFloats,
) -> None:
    """Find the entry and the count of each word and class. Where there is none, they are -1 and 0."""
    for i in range(len(ids)):
        entries[i], found[i] = -1, 0.0
        if 0 <= ids[i] < len(runs):
            start, length = runs[ids[i], 0], runs[ids[i], 1]
            place = _place_in_run(entry_class, start, length, classes[i])
            if place < length and entry_class[start + place] == classes[i]:
                entries[i], found[i] = start + place, counts[start + place]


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
    """Add each known word's entries, `per_word` and `per_class[0]`, and `per_class[1]` for each document."""
    for i in range(len(bounds) - 1):
        if bounds[i] == bounds[i + 1]:
            continue
        known, shared = 0, 0.0
        for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            prefetch(per_word, look_ahead(ids, token, runs, entry_class, per_entry))
            if ids[token] >= 0:
                word = np.uint32(ids[token])
                known += 1
                shared += per_word[word]
                for entry in range(np.uint64(runs[word, 0]), np.uint64(runs[word, 0] + runs[word, 1])):
                    scores[i, np.uint32(entry_class[entry])] += per_entry[entry]
        for k in range(per_class.shape[1]):
            scores[i, k] += shared + known * per_class[0, k] + per_class[1, k]
