"""Score the labels of a tuned multi-label model.

A common word has met nearly every label, so no label can be passed over. These kernels finish one row before
they begin the next, which keeps its thousands of sums in the processor's cache.
"""

import math
from typing import Any

import numpy as np

from tallybayes._kernels.compiler import (
    Flags,
    Float,
    Floats,
    Ids,
    IntMatrix,
    Ints,
    Matrix,
    OutMatrix,
    Singles,
    inlined,
    kernel,
)
from tallybayes._kernels.elementary import exp, log1p
from tallybayes._kernels.lanes import (
    LANES,
    if_less,
    lane_sum,
    lanes_until,
    spread,
    store_until,
)

WORD_VIEWS = 5  # They are of the gains, the cubes, the words' odds, the pairs' odds and the length.
_GAINS, _CUBES, _WORD_ODDS, _PAIR_ODDS = range(4)


@inlined
def _add_word(values: Any, classes: Any, labels: int, odds: Any, sums: Any) -> None:
    """Add one word's gains, cubes and log odds, which lie end to end in `values`, to the `sums`."""
    width = np.uint64(len(values) // 3)
    gains, cubes, log_odds = values, values[width:], values[width + width :]
    if width > labels:
        for view, own in ((np.uint32(_GAINS), gains), (np.uint32(_CUBES), cubes), (odds, log_odds)):
            for k in range(width):
                sums[view, k] += own[k]
    else:
        for place in range(width):
            own_class = np.uint32(classes[place])
            sums[_GAINS, own_class] += gains[place]
            sums[_CUBES, own_class] += cubes[place]
            sums[odds, own_class] += log_odds[place]


@kernel
def add_word_views(
    bounds: Ints,
    ids: Ids,
    runs: IntMatrix,
    entry_class: Ids,
    edges: Ints,
    values: Singles,
    absent: Floats,
    is_pair: Flags,
    weights: Matrix,
    sums: OutMatrix,
    scores: OutMatrix,
) -> None:
    """Add each text's views, times their `weights` by view and label, to its `scores`.

    A word has `edges[word + 1] - edges[word]` places, with three `values` each: a place for every class, or
    else one for each entry of its run. Its `absent` log odds count for every label. `sums` is room for four
    numbers of each class: that of all rows, and then the labels.
    """
    labels, zero = scores.shape[1], spread(0.0)
    for i in range(len(scores)):
        sums[:] = 0
        known, of_words, of_pairs = 0, 0.0, 0.0
        for token in range(np.uint64(bounds[i]), np.uint64(bounds[i + 1])):
            if ids[token] < 0:
                continue
            word = np.uint32(ids[token])
            known += 1
            of_words += absent[word] * (not is_pair[word])
            of_pairs += absent[word] * is_pair[word]
            own = values[3 * edges[word] : 3 * edges[word + 1]]
            odds = np.uint32(_PAIR_ODDS if is_pair[word] else _WORD_ODDS)
            _add_word(own, entry_class[runs[word, 0] :], labels, odds, sums)
        scale, length = spread(1 / math.sqrt(max(known, 1))), spread(math.log1p(known))
        for k in range(0, labels, LANES):
            views = (
                log1p(lanes_until(sums, _GAINS, k + 1, labels + 1, zero)),
                log1p(lanes_until(sums, _CUBES, k + 1, labels + 1, zero)),
                (lanes_until(sums, _WORD_ODDS, k + 1, labels + 1, zero) + spread(of_words)) * scale,
                (lanes_until(sums, _PAIR_ODDS, k + 1, labels + 1, zero) + spread(of_pairs)) * scale,
                length,
            )
            score = lanes_until(scores, i, k, labels, zero)
            for view in range(WORD_VIEWS):
                score += views[view] * lanes_until(weights, view, k, labels, zero)
            store_until(scores, i, k, labels, score)


@kernel
def add_rivals(
    scale: Float, rivalry: Float, shift: Float, most: Float, odds: OutMatrix, scores: OutMatrix
) -> None:
    """Add to each score `rivalry` times the logarithm of 1 plus the odds of its row's other labels.

    A label's log odds are its score less `shift`, over `scale`, and `most` at the most.
    `odds` is room for one row.
    """
    labels, surest, zero = scores.shape[1], spread(most), spread(0.0)
    for i in range(len(scores)):
        total = zero
        for k in range(0, labels, LANES):
            score = lanes_until(scores, i, k, labels, spread(-np.inf))
            log_odds = (score - spread(shift)) * spread(1 / scale)
            own = exp(if_less(surest, log_odds, surest, log_odds))
            store_until(odds, 0, k, labels, own)
            total += own
        total = spread(lane_sum(total))
        for k in range(0, labels, LANES):
            rivals = log1p(total - lanes_until(odds, 0, k, labels, zero))
            score = lanes_until(scores, i, k, labels, zero)
            store_until(scores, i, k, labels, score + spread(rivalry) * rivals)
