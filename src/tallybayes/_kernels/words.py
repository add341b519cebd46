"""Count numbered words by class, weigh them as a tuned text column does, and add up their scores."""

import math
from typing import Any

import numpy as np

from tallybayes._kernels.compiler import (
    Bytes,
    Float,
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
    OutSingles,
    SingleMatrix,
    inlined,
    kernel,
)
from tallybayes._kernels.lanes import LANES, intrinsic, lanes_at, prefetch, spread, store
from tallybayes._kernels.tokens import PIECE
from tallybayes._types import Array

_AHEAD = np.uint64(32)  # Memory is fetched so many tokens ahead.


@inlined
def _look_ahead(ids: Array, token: Any, runs: Array, entry_class: Array, values: Array) -> int:
    """Fetch the run of a later token, which is returned, and the entries of a nearer one.

    Rare words are never in the processor's cache, and waiting for each would double the time.
    """
    if token + _AHEAD + _AHEAD >= np.uint64(len(ids)):
        return 0
    later, nearer = ids[token + _AHEAD + _AHEAD], ids[token + _AHEAD]
    prefetch(runs, 2 * later)
    start = runs[np.uint32(nearer if nearer > 0 else 0), 0]
    prefetch(entry_class, start if start < len(entry_class) else 0)  # An unmapped address is slow to fetch.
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
    used: OutInts,
    runs: OutIntMatrix,
    entry_class: OutIds,
    counts: OutFloats,
    tokens: OutFloats,
    before: OutFloats,
) -> int:
    """Count the tokens from `first` on, in each word's run (start, length) of entries sorted by class.

    A run has room for the next power of two; when full it moves to the end of the `used[0]` entries.
    `tokens` gets each class's sum and, unless it is empty, `before` the count that each token was added to.
    Return the token reached, early if the entries need more room.
    """
    for i in range(len(bounds) - 1):
        k = y[i]
        for token in range(bounds[i] if bounds[i] > first else first, bounds[i + 1]):
            _look_ahead(ids, np.uint64(token), runs, entry_class, counts)
            word = np.uint32(ids[np.uint64(token)])
            start, length = runs[word, 0], runs[word, 1]
            full = length == len(tokens)
            place = k if full else _place_in_run(entry_class, start, length, k)
            if not full and (place == length or entry_class[start + place] != k):
                if length & (length - 1) == 0:
                    room = 2 * length if length else 1
                    moved = start if start + length == used[0] else used[0]  # The last run grows in place.
                    if moved + room > len(counts):
                        return token
                    for entry in range(length):
                        entry_class[moved + entry] = entry_class[start + entry]
                        counts[moved + entry] = counts[start + entry]
                    start, used[0] = moved, moved + room
                for entry in range(start + length, start + place, -1):
                    entry_class[entry], counts[entry] = entry_class[entry - 1], counts[entry - 1]
                entry_class[start + place], counts[start + place] = k, 0.0
                runs[word, 0], runs[word, 1] = start, length + 1
            if len(before):
                before[token] = counts[np.uint64(start + place)]
            counts[np.uint64(start + place)] += weights[i]
        if bounds[i + 1] > first:
            tokens[k] += weights[i] * (bounds[i + 1] - bounds[i])
    return len(ids)


@kernel
def count_texts(
    bounds: Ints,
    ids: Ids,
    y: Ints,
    weights: Floats,
    distinct: Int,
    earlier: Int,
    documents: OutFloats,
    holders: OutIntMatrix,
) -> None:
    """Add up the weights of the texts that have a token, by class, and count the holders of each word.

    `holders[word, 0]` gains 1 for each of the first `distinct` texts that has the word, however often. The
    texts are numbered on from the `earlier` ones, and `holders[word, 1]` is the last that had it.
    """
    for i in range(len(bounds) - 1):
        documents[y[i]] += weights[i] if bounds[i] < bounds[i + 1] else 0.0
    for i in range(distinct):
        text = earlier + i + 1
        for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            word = np.uint32(ids[token])
            holders[word, 0] += holders[word, 1] != text
            holders[word, 1] = text


@kernel
def sum_runs(runs: IntMatrix, counts: Floats, out: OutFloats) -> None:
    """Fill `out` with each word's count over all classes."""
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

    Return the word reached, and the numbers of words and of entries that were listed.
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
def estimate_smoothed(
    words: Ids,
    runs: IntMatrix,
    counts: Floats,
    tokens: Floats,
    alpha: Float,
    known: Int,
    per_entry: OutFloats,
    per_class: OutMatrix,
) -> None:
    """Split log((count + alpha) / (tokens + alpha * known)) between some words' entries and the classes."""
    unseen = math.log(alpha)
    for word in words:
        for entry in range(runs[word, 0], runs[word, 0] + runs[word, 1]):
            per_entry[entry] = math.log(counts[entry] + alpha) - unseen
    for k in range(len(tokens)):
        per_class[0, k] = unseen - math.log(tokens[k] + alpha * known)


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
            prefetch(per_word, _look_ahead(ids, token, runs, entry_class, per_entry))
            if ids[token] >= 0:
                word = np.uint32(ids[token])
                known += 1
                shared += per_word[word]
                for entry in range(np.uint64(runs[word, 0]), np.uint64(runs[word, 0] + runs[word, 1])):
                    scores[i, np.uint32(entry_class[entry])] += per_entry[entry]
        for k in range(per_class.shape[1]):
            scores[i, k] += shared + known * per_class[0, k] + per_class[1, k]


_DOUBT = 3.0  # The evidence shrinks this steeply with the share of unknown words, past what is tolerated.


@kernel
def estimate_entries(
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
        for_ratio = weights[kind, 0] * own + weights[kind, 1] * rarity
        for_complement = weights[kind, 2] * rarity
        for entry in range(first, end):
            count = counts[entry] / unit
            score = for_ratio * math.log(1 + count / smoothing[np.uint32(entry_class[entry])])
            if for_complement:
                score += for_complement * math.log(total / (total - count if total - count > 1 else 1.0))
            per_entry[entry] = score


@intrinsic
def _plus_product(builder: Any, total: Float, left: Float, right: Float) -> Float:
    """Return `total + left * right`, rounded as it is in lanes."""
    return builder.fadd(total, builder.fmul(left, right, flags=["contract"]), flags=["contract"])


@kernel
def add_scaled_words(
    bounds: Ints,
    ids: Ids,
    sections: Int,
    tolerated: Float,
    runs: IntMatrix,
    entry_class: Ids,
    per_entry: Floats,
    per_class: Floats,
    scales: OutFloats,
    scores: OutMatrix,
) -> None:
    """Add the entries of each section of each text, over the square root of its number of tokens.

    A text's evidence shrinks further where more than the share `tolerated` of its first section is unknown.
    If that share is negative, unknown tokens play no part. `scales` gets the factor of each section.
    Besides its entries, every known token scores `per_class`. A run that has every class is added as a
    vector, and needs no `entry_class`.
    """
    classes, in_lanes = np.uint64(len(per_class)), len(per_class) // LANES * LANES
    entries = per_entry.reshape((1, len(per_entry)))
    for i in range(len(scales) // sections):
        trust, row = 1.0, scores[i]
        for section in range(i * sections, (i + 1) * sections):
            first, end, unknown = np.uint64(bounds[section]), np.uint64(bounds[section + 1]), 0
            for token in range(first, end):
                unknown += ids[token] < 0
            length = bounds[section + 1] - bounds[section]
            known = length - unknown
            if tolerated < 0:
                length = known
            elif section == i * sections and unknown > tolerated * length:
                trust = 1 / (1 + _DOUBT * (unknown / length - tolerated))
            scales[section] = scale = trust / math.sqrt(length if length else 1)
            for k in range(len(per_class)):
                row[k] += scale * known * per_class[k]
            for token in range(first, end):
                _look_ahead(ids, token, runs, entry_class, per_entry)
                if ids[token] >= 0:
                    word = np.uint32(ids[token])
                    start, size = np.uint64(runs[word, 0]), np.uint64(runs[word, 1])
                    if size == classes:
                        for k in range(0, in_lanes, LANES):
                            added = spread(scale) * lanes_at(entries, 0, np.int64(start) + k)
                            store(scores, i, k, lanes_at(scores, i, k) + added)
                        for last in range(np.uint64(in_lanes), classes):
                            row[last] = _plus_product(row[last], scale, per_entry[start + last])
                    else:
                        for entry in range(start, start + size):
                            own = np.uint32(entry_class[entry])
                            row[own] = _plus_product(row[own], scale, per_entry[entry])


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
