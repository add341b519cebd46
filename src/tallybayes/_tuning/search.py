"""Gather the candidate terms and weigh them; where rows are few, test that search itself."""

from typing import NamedTuple

import numpy as np

from tallybayes._families.categorical import Categorical
from tallybayes._families.gaussian import Gaussian
from tallybayes._families.text import Text, TextBinary, TextComplement
from tallybayes._families.tuned.adjustments import Offsets
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._tuning.columns import Coded, for_categories, for_numbers
from tallybayes._tuning.others import for_others
from tallybayes._tuning.pairs import for_pairs
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.text import for_text
from tallybayes._tuning.weights import Fit, fit_weights
from tallybayes._types import Array

_AMPLE_ROWS, _AMPLE_ROWS_PER_TERM = 1500, 8  # with fewer, the choice of pairs and weights overfits
_BLEND_CAUTION = 0.15
_LEAST_SPREAD = 0.1  # in nats: enough to rank rows, and too little to mislead


class Search(NamedTuple):
    """Three models of the same terms, each freer than the last: untuned, without pairs, and with them."""

    candidates: list[Candidates]
    weights: Array  # by model and term
    offsets: Array  # by model and class

    def scores(self, sample: Sample, rows: slice) -> Array:
        evidence = _evidence(self.candidates, sample)[:, :, rows]
        return np.tensordot(self.weights, evidence, 1) + self.offsets[:, :, None]


def tuned_blocks(plain: Model, sample: Sample) -> list[Block]:
    found = _search(plain, sample)
    weights, offsets = found.weights[-1], found.offsets[-1]
    rows, judged = sample.worth * len(sample.y), sample.worth * sample.judged
    if rows < _AMPLE_ROWS or judged < _AMPLE_ROWS_PER_TERM * len(weights):
        blend = _blend(plain, sample)
        weights, offsets = blend.weights @ found.weights, blend.weights @ found.offsets + blend.offsets
    pieces = np.split(weights, np.cumsum([len(each.evidence) for each in found.candidates[:-1]]))
    blocks = [block for each, own in zip(found.candidates, pieces, strict=True) for block in each.blocks(own)]
    return [*blocks, Block(Offsets(sample.labels.classes, offsets.tolist()), ())]


def _propose(block: Block, sample: Sample) -> tuple[Candidates, list[Coded]]:
    """The block's terms, and those of its columns that may stand in pairs."""
    kind = type(block.family)
    if kind is Gaussian:
        return for_numbers(block, sample)
    if kind is Categorical:
        return for_categories(block, sample)
    plain = for_others(block, sample)
    if kind not in (Text, TextBinary, TextComplement):
        return plain, []
    # Tuned text asks only whether a word occurs, which says little where texts share a small vocabulary.
    rivals = for_text(block, sample), plain
    return min(rivals, key=lambda each: _fit(_evidence([each], sample), _caution([each]), sample).loss), []


def _search(plain: Model, sample: Sample) -> Search:
    proposals = [_propose(block, sample) for block in plain.blocks]
    candidates, columns = [each for each, _ in proposals], [each for _, own in proposals for each in own]
    alone = _fit(_evidence(candidates, sample), _caution(candidates), sample)
    candidates.append(for_pairs(columns, sample, alone.residuals))
    evidence, caution = _evidence(candidates, sample), _caution(candidates)
    # The penalty follows the loss, which the pairs lower: the second fit corrects for that.
    paired = _fit(evidence, caution, sample, _fit(evidence, caution, sample, alone))
    untuned = np.concatenate([each.untuned for each in candidates])
    weights = [untuned, np.append(alone.weights, candidates[-1].untuned), paired.weights]
    offsets = [np.zeros(sample.classes), alone.offsets, paired.offsets]
    return Search(candidates, np.array(weights), np.array(offsets))


def _blend(plain: Model, sample: Sample) -> Fit:
    """A weight for each of the three models, by how they score folds left out of the whole search."""
    scores = [
        _search(plain, sample.without(fold)).scores(sample, fold) for fold in sample.folds(sample.judged)
    ]
    evidence = np.concatenate(scores, axis=2, dtype=np.float32)
    blend = _fit(evidence, np.full(3, _BLEND_CAUTION), sample)
    # A few rows often fail to prove what the plain model knows, so it always keeps a small say.
    spread = max(evidence[0].var(axis=0).mean() ** 0.5, _LEAST_SPREAD)
    blend.weights[0] = max(blend.weights[0], _LEAST_SPREAD / spread)
    return blend


def _evidence(candidates: list[Candidates], sample: Sample) -> Array:
    evidence = np.array([term for each in candidates for term in each.evidence], np.float32)
    return evidence.reshape(-1, sample.classes, sample.judged)


def _caution(candidates: list[Candidates]) -> Array:
    return np.array([each.caution for each in candidates for _ in each.evidence])


def _fit(evidence: Array, caution: Array, sample: Sample, last: Fit | None = None) -> Fit:
    y, weights = sample.y[: sample.judged], sample.weights[: sample.judged]
    log_prior = np.log(np.maximum(sample.totals / sample.totals.sum(), 1e-6))
    return fit_weights(evidence, y, weights, log_prior, caution, last)
