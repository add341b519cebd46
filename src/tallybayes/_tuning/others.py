"""The candidate term for a block of any other family: its plain term, which gets one weight."""

from functools import partial

import numpy as np

from tallybayes._families.base import Context
from tallybayes._families.tuned_tables import Weighted
from tallybayes._kernels.lanes import padded
from tallybayes._model.block import Block
from tallybayes._model.scorer import chunk_rows
from tallybayes._model.settings import Settings
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._types import Array

_WORST = -1e4  # no row that a density all but rules out may outweigh the rest


def _held_out(block: Block, sample: Sample, fold: slice) -> Array:
    rest = np.flatnonzero(sample.weights_without(fold))
    tally, weights, settings = block.tally.blank(sample.classes), sample.weights * sample.unit, Settings()
    step = chunk_rows(sample.table, len(block.columns) * block.family.dense)
    for rows in np.split(rest, range(step, len(rest), step)):
        block.family.count(tally, sample.table[rows], block.columns, sample.y[rows], weights[rows])
    totals = np.bincount(sample.y[rest], weights[rest], sample.classes)
    context = Context(block.columns, sample.labels.classes, totals, settings.alpha, settings.ddof)
    scores = padded(np.zeros((fold.stop - fold.start, sample.classes)))
    block.family.estimate(tally, context).add_scores(sample.table[fold], scores)
    scores = np.nan_to_num(scores[:, : sample.classes].T)
    return np.maximum(scores - scores.max(axis=0), _WORST)


def for_others(block: Block, sample: Sample) -> Candidates:
    def blocks(found: Array) -> list[Block]:
        return [Block(Weighted.of(block.family, found.item()), block.columns)]

    scores = np.hstack(sample.map(partial(_held_out, block, sample), list(sample.folds(len(sample.y)))))
    return Candidates([scores], np.ones(1), blocks)
