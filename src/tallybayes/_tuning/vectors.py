"""Choose how far a vector's covariance is shrunk, and offer its term."""

from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes._families.base import Context
from tallybayes._model.block import Block
from tallybayes._model.scorer import chunk_rows
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._types import Array

_PSEUDO_ROWS = (1 / 4, 1, 4)  # These are for each dimension.
_UNTUNED = 1.0
_PENALTY = 0.01


def _counted(block: Block, sample: Sample, weights: Array) -> Any:
    """Return a tally of the sample's rows, had they these weights."""
    tally, kept = block.tally.blank(sample.classes), np.flatnonzero(weights)
    step = chunk_rows(sample.table, block.tally.columns)
    for start in range(0, len(kept), step):
        rows = kept[start : start + step]
        block.family.count(tally, sample.table[rows], block.columns, sample.y[rows], weights[rows])
    return tally


def for_vector(block: Block, sample: Sample) -> Candidates:
    """Offer a vector's term, with the shrinkage that suits held-out rows best."""
    plain: Any = block.family
    families = [replace(plain, pseudo_rows=share * plain.dimensions) for share in _PSEUDO_ROWS]

    def held_out(fold: slice) -> Array:
        tally = _counted(block, sample, sample.weights_without(fold))
        context = Context(block.columns, sample.labels.classes, tally.weights, 1, 1)
        terms = [family.discriminant(tally, context) for family in families]
        return np.nan_to_num([term.scores(sample.table[fold]).T for term in terms])

    def offered(family: Any, evidence: Array) -> Candidates:
        def blocks(found: Array) -> list[Block]:
            weight, grown = found.ravel().tolist()
            own = replace(family, pseudo_rows=family.pseudo_rows * sample.unit, weight=weight, grown=grown)
            return [Block(own, block.columns)]

        return Candidates([evidence], np.array([_UNTUNED]), blocks, _PENALTY, of_words=True)

    scores = np.concatenate(sample.map(held_out, list(sample.folds(len(sample.y)))), axis=2)
    return min(map(offered, families, scores), key=lambda each: sample.fit([each]).loss)
