"""Gather the candidate terms and weigh them; where rows are few, test that search itself."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallybayes._families.tuned_tables import Offsets
from tallybayes._model.block import Block
from tallybayes._tuning.columns import for_differences
from tallybayes._tuning.pairs import for_pairs
from tallybayes._tuning.readings import PlainBlocks, readings_of
from tallybayes._tuning.sample import LEAST_GAIN, Candidates, Sample
from tallybayes._tuning.weights import WeightFit
from tallybayes._types import Array

_AMPLE_ROWS, _AMPLE_ROWS_PER_TERM = 1500, 8  # with fewer, the choice of pairs and weights overfits
_BLEND_PENALTY = 0.15
_LEAST_SPREAD = 0.1  # in nats: enough to rank rows, and too little to mislead

Advance = Callable[[float], None]  # takes the share of the work that is done


class Search(NamedTuple):
    """Three models of the same terms, each freer than the last: untuned, without pairs, and with them."""

    candidates: list[Candidates]
    weights: Array  # by model and term
    offsets: Array  # by model and class

    def scores(self, rows: slice) -> Array:
        """By model, class and row."""
        scores = self.offsets[:, :, None] + np.zeros(rows.stop - rows.start)
        evidence = [term[:, rows] for each in self.candidates for term in each.evidence]
        return scores + np.tensordot(self.weights, evidence, 1) if evidence else scores


def tuned_blocks(plan: PlainBlocks, sample: Sample, advance: Advance) -> list[Block]:
    found = _search(plan, sample, lambda share: advance(0.6 * share))
    weights, offsets = found.weights[-1], found.offsets[-1]
    rows, judged = sample.worth * len(sample.y), sample.worth * sample.judged
    if rows < _AMPLE_ROWS or judged < _AMPLE_ROWS_PER_TERM * np.count_nonzero(weights) * 2:
        blend = _blend(plan, sample)
        weights, offsets = blend.weights @ found.weights, blend.weights @ found.offsets + blend.offsets
    advance(0.9)
    pieces = np.split(weights, np.cumsum([len(each.evidence) for each in found.candidates[:-1]]))
    blocks = [block for each, own in zip(found.candidates, pieces, strict=True) for block in each.blocks(own)]
    return [*blocks, Block(Offsets(sample.labels.classes, offsets.tolist()), ())]


def _search(plan: PlainBlocks, sample: Sample, advance: Advance = lambda share: None) -> Search:
    offered = []
    for done, block in enumerate(plan.blocks):
        advance(0.4 * done / len(plan.blocks))
        offered += readings_of(block, sample, plan)
    advance(0.4)
    readings = [each for each in offered if not each.on_trial]
    alone = sample.fit([each.candidates for each in readings])

    added = [each for each in offered if each.on_trial and _adds(each.candidates, sample, alone)]
    added.append(for_differences([column for each in readings for column in each.paired], sample, alone))
    readings += added
    candidates = [each.candidates for each in readings]
    if any(each.candidates.evidence for each in added):
        alone = sample.fit(candidates, alone)
    advance(0.6)

    candidates.append(for_pairs([column for each in readings for column in each.paired], sample, alone))
    advance(0.75)
    # The penalty follows the loss, which the pairs lower: the second fit corrects for that.
    paired = sample.fit(candidates, sample.fit(candidates, alone))
    untuned = np.concatenate([each.untuned for each in candidates])
    weights = [untuned, np.append(alone.weights, candidates[-1].untuned), paired.weights]
    offsets = [np.zeros(sample.classes), alone.offsets, paired.offsets]
    return Search(candidates, np.array(weights), np.array(offsets))


def _adds(candidates: Candidates, sample: Sample, fit: WeightFit) -> bool:
    return any(sample.gain(term, fit) > LEAST_GAIN for term in candidates.evidence)


def _blend(plan: PlainBlocks, sample: Sample) -> WeightFit:
    """A weight for each of the three models, by how they score folds left out of the whole search."""
    folds = list(sample.folds(sample.judged))
    tests = list(zip(folds, sample.random.spawn(len(folds)), strict=True))
    scores = sample.map(lambda test: _search(plan, sample.without(*test)).scores(test[0]), tests)
    evidence = list(np.concatenate(scores, axis=2, dtype=np.float32))
    blend = sample.fit([Candidates(evidence, np.zeros(3), lambda weights: [], _BLEND_PENALTY)])
    # A few rows often fail to prove what the plain model knows, so it always keeps a small say.
    spread = max(evidence[0].var(axis=0).mean() ** 0.5, _LEAST_SPREAD)
    blend.weights[0] = max(blend.weights[0], _LEAST_SPREAD / spread)
    return blend
