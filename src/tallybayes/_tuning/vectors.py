"""Choose how far a vector's covariance is shrunk, and offer its term."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tallybayes._families.base import Context
from tallybayes._families.vector import Vector
from tallybayes._model.block import Block
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.weights import as_evidence
from tallybayes._types import Array

_PSEUDO_ROWS = (4, 1, 1 / 16)  # These are for each dimension. The first suits a few embeddings best.
_STEP_GAIN = 2.0  # Each step to less shrinkage must take so many nats off the held-out loss.
_UNTUNED_WEIGHT = 2.5  # This suits the words' untuned weights, though both are too sure of themselves.
# Where nothing is tuned, a vector and the words beside it get this share of those weights.
FIXED_SHARE = 0.25
_PENALTY = 0.01


def untuned_vector(plain: Vector, unit: float = 1.0) -> Vector:
    """Return a plain family with the shrinkage and the weight that serve until rows can choose others."""
    pseudo_rows = _PSEUDO_ROWS[0] * plain.dimensions
    return replace(plain, pseudo_rows=pseudo_rows, weight=FIXED_SHARE * _UNTUNED_WEIGHT, unit=unit)


def for_vector(block: Block, sample: Sample) -> Candidates:
    """Offer a vector's term, with the shrinkage that suits held-out rows best."""
    plain: Any = block.family
    families = [replace(plain, pseudo_rows=share * plain.dimensions, weight=1.0) for share in _PSEUDO_ROWS]

    def held_out(sample: Sample, families: list[Any], fold: slice) -> Array:
        tally = sample.counted(block, sample.weights_without(fold))
        context = Context(block.columns, sample.labels.classes, tally.weights, alpha=1, ddof=1)
        terms = [family.discriminant(tally, context) for family in families]
        return as_evidence(np.nan_to_num([term.scores(sample.table[fold]).T for term in terms]))

    def scored(families: list[Any], sample: Sample) -> Array:
        by_fold = sample.map(partial(held_out, sample, families), list(sample.folds(len(sample.y))))
        return np.concatenate(by_fold, axis=2)

    def offered(family: Vector, evidence: Array) -> Candidates:
        def blocks(found: Array) -> list[Block]:
            weight, grown = found.ravel().tolist()
            return [Block(replace(family, weight=weight, grown=grown, unit=sample.unit), block.columns)]

        untuned = np.array([_UNTUNED_WEIGHT])
        return Candidates(evidence[None], untuned, blocks, partial(scored, [family]), _PENALTY, of_words=True)

    offers = [*map(offered, families, scored(families, sample))]
    losses = np.array([sample.fit([each]).loss for each in offers]) * sample.weights[: sample.judged].sum()
    return offers[np.argmin(losses + _STEP_GAIN * np.arange(len(offers)))]
