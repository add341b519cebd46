"""Choose the weights toward which a tuned model moves as it learns more rows than it was tuned on.

A tuned weight answers two things at once: how far a term repeats others, which lasts, and how noisy or how
smoothed its counts are, which more rows cure. So weights that suit few rows are wrong for a grown model.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallybayes._families.tuned_tables import Offsets
from tallybayes._families.tuned_text import TunedText
from tallybayes._model.block import Block
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.weights import spread_of
from tallybayes._types import Array

_HALF_TRUSTED = 200  # A tuning on so many rows is trusted by half.
_WORDS_WEIGHT = 0.4  # Over thousands of texts, the best multiple of the untuned weights is about this.
_HIGHEST_FLOOR = 1.5  # A few rows that are easy to tell apart would suit any weight, however large.
_PENALTY = 0.15  # The weight that all columns share is pulled toward zero less than one column's is.
_LIGHT_BLUR = 1  # This view of a number is the one that does least harm where its weight is a guess.


def growing_blocks(
    candidates: Sequence[Candidates], weights: Array, offsets: Array, sample: Sample
) -> list[Block]:
    """Return the blank blocks of a model with these tuned weights and offsets, and with grown ones too."""
    # A rare class makes the rows worth less, though the many others still show much.
    doubt = _HALF_TRUSTED / (_HALF_TRUSTED + (sample.worth * len(sample.y) * sample.totals.sum()) ** 0.5)
    columns = [each for each in candidates if not each.of_words]
    floor = min(2 * doubt * _common_weight(columns, sample), _HIGHEST_FLOOR)
    is_text = [each.of_words and each.untuned.any() for each in candidates]  # Added readings do not count.
    by_candidate = np.split(weights, np.cumsum([len(each.evidence) for each in candidates[:-1]]))
    blocks = []
    for each, tuned, text in zip(candidates, by_candidate, is_text, strict=True):
        share = doubt / sum(is_text) if text else 0.0
        if not each.of_words:
            grown = _hedged(tuned * each.maturity, floor * each.untuned, each.views, doubt)
        elif text:
            grown = (1 - doubt) * tuned + share * _WORDS_WEIGHT * each.untuned
        else:
            grown = tuned
        blocks += [_discounting(block, float(share)) for block in each.blocks(np.array([tuned, grown]))]
    offsets = offsets - offsets.mean()
    grown, rows = (1 - doubt) * offsets, float(sample.labels.row_weights().sum())
    family = Offsets(sample.labels.classes, offsets.tolist(), grown.tolist(), rows)
    return [*blocks, Block(family, ())]


def _discounting(block: Block, share: float) -> Block:
    """Let a tuned text take back a share of the prior, as most words are met only in the larger classes."""
    if not isinstance(block.family, TunedText):
        return block
    return Block(replace(block.family, prior_discount=share), block.columns)


def _common_weight(candidates: Sequence[Candidates], sample: Sample) -> float:
    """Return the one weight that suits all the plain terms together, or more if they seem to say little."""
    terms = [
        np.tensordot(np.sign(each.untuned, dtype=np.float32), each.evidence, 1)
        for each in candidates
        if each.untuned.any()
    ]
    if not terms:
        return 0.0
    evidence = sum(terms[1:], terms[0])
    (weight,) = sample.fit(
        [Candidates(evidence[None], np.zeros(1), lambda weights: [], None, _PENALTY)]
    ).weights
    return max(weight, 1 / max(spread_of(evidence), 1))


def _hedged(weights: Array, floors: Array, views: int, doubt: float) -> Array:
    """Raise each column's total weight to its floor, and move the doubted share of it to the safest view.

    In a few rows a weak column looks useless, and smoothing hides how sharp a bell curve will become.
    """
    tuned = weights.reshape(-1, views)
    totals, grown = np.maximum(tuned.sum(axis=1), floors.reshape(-1, views).sum(axis=1)), (1 - doubt) * tuned
    grown[:, min(_LIGHT_BLUR, views - 1)] += totals - grown.sum(axis=1)
    return grown.ravel()
