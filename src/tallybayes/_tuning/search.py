"""Tune a model of one label: gather candidate terms, weigh them and, if rows are few, test that search."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tallybayes._columns.schema import match_names
from tallybayes._families.ratios import PAIR_BANDWIDTHS, VIEWS
from tallybayes._families.vector import Vector
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions
from tallybayes._tuning.coded import Coded
from tallybayes._tuning.differences import differences, for_differences
from tallybayes._tuning.growth import growing_blocks
from tallybayes._tuning.pairs import for_pairs, most_pairs
from tallybayes._tuning.readings import PlainBlocks, readings_of
from tallybayes._tuning.sample import LEAST_GAIN, Advance, Candidates, Sample, TuningRows
from tallybayes._tuning.spelling import schema_for
from tallybayes._tuning.sums import for_sum
from tallybayes._tuning.weights import WeightFit, as_evidence, as_scores, spread_of
from tallybayes._tuning.words import with_fixed_weights
from tallybayes._types import Array

_AMPLE_ROWS, _AMPLE_ROWS_PER_TERM = 1500, 16  # With fewer, the choice of pairs and weights overfits.
_BLEND_PENALTY = 0.15
_SUM_GAIN = 0.005  # A sum of columns must take this share off the loss.
_LEAST_SPREAD = 0.1  # This many nats are enough to rank rows, and too few to mislead.


class Search(NamedTuple):
    """A search finds three ever freer models of the same terms: untuned, without pairs, and with them."""

    candidates: list[Candidates]
    weights: Array  # They are indexed by model and term.
    offsets: Array  # They are indexed by model and class.

    def evidence(self, rows: slice) -> Array:
        """Return each model's evidence for some rows."""
        terms = np.concatenate([each.evidence[..., rows] for each in self.candidates])
        return np.tensordot(self.weights.astype(np.float32), terms, 1) + as_evidence(self.offsets[:, :, None])


class Readings(NamedTuple):
    """The columns are read once, for the search of all the rows and for those of the folds."""

    offered: list[Candidates]
    differences: list[Coded]


def tune_classes(
    plain: Model,
    options: CountingOptions,
    rows: TuningRows,
    random: np.random.Generator,
    advance: Advance,
    n_jobs: int | None,
) -> Model | None:
    """Return a blank tuned model, or None if the rows are all of one class."""
    if len(rows.labels.classes) < 2:
        return None
    columns = sum(len(block.columns) * block.family.dense + 1 for block in plain.blocks)
    rough_terms = VIEWS * columns + len(PAIR_BANDWIDTHS) * most_pairs(columns)
    plan = PlainBlocks(plain.blocks, plain.schema.optional, options)
    sample = Sample(rows, rough_terms, random, n_jobs)
    readings, alone = _read(plan, sample, lambda share: advance(0.3 * share))
    found = _search(readings, sample, alone, lambda share: advance(0.3 + 0.3 * share))
    weights, offsets = found.weights[-1], found.offsets[-1]
    worth, judged_worth = sample.worth * len(sample.y), sample.worth * sample.judged
    if worth < _AMPLE_ROWS or judged_worth < _AMPLE_ROWS_PER_TERM * np.count_nonzero(weights):
        blend = _blend(readings, sample)
        weights, offsets = blend.weights @ found.weights, blend.weights @ found.offsets + blend.offsets
    advance(0.9)
    return _model_of(plain, growing_blocks(found.candidates, weights, offsets, sample))


def untuned_model(plain: Model) -> Model:
    """Return the model for rows that are too few to tune on: the plain one, with fixed weights for text."""
    blocks = [block for block in plain.blocks if plain.schema.optional.isdisjoint(block.columns)]
    beside_vector = any(isinstance(block.family, Vector) for block in plain.blocks)
    return _model_of(plain, [with_fixed_weights(block, beside_vector) for block in blocks or plain.blocks])


def _model_of(plain: Model, blocks: list[Block]) -> Model:
    """Return a model of these blocks, without the dates and identifiers that earned no weight."""
    texts = {name for block in blocks if block.family.reads_text for name in block.columns}
    texts -= set(plain.text_columns) - plain.schema.optional
    about = plain.about._replace(added_text=sorted(texts, key=str) or ())
    return Model(schema_for(plain.schema, blocks), blocks, plain.settings, about)


def _read(plan: PlainBlocks, sample: Sample, advance: Advance) -> tuple[Readings, WeightFit]:
    """Return the readings of single columns and their fit, with the others that pass a trial beside them."""
    offered = []
    for done, block in enumerate(plan.blocks):
        advance(done / len(plan.blocks))
        offered += readings_of(block, sample, plan)
    certain = [each for each in offered if not each.on_trial]
    singles, alone = [column for each in certain for column in each.paired], sample.fit(certain)
    passed = [each for each in offered if each.on_trial and _adds(each, sample, alone)]
    sums = [each for each in for_sum(_summable(singles, plan.options), sample) if _pays(each, sample, alone)]
    return Readings([*certain, *passed, *sums], differences(singles, sample)), alone


def _search(
    readings: Readings, sample: Sample, alone: WeightFit, advance: Advance = lambda share: None
) -> Search:
    """Go on from the fit of the readings that were not on trial: weigh the others, and then pairs."""
    candidates = [each for each in readings.offered if not each.on_trial]
    added = [each for each in readings.offered if each.on_trial]
    added.append(for_differences(readings.differences, sample, alone))
    candidates += added
    if any(len(each.evidence) for each in added):
        alone = sample.fit(candidates, alone)
    advance(0.2)

    singles = [column for each in candidates for column in each.paired]
    candidates.append(for_pairs(singles, sample, alone))
    advance(0.5)
    paired = sample.fit(candidates, alone, refit=True)
    untuned = np.concatenate([each.untuned for each in candidates])
    weights = [untuned, np.append(alone.weights, candidates[-1].untuned), paired.weights]
    offsets = [np.zeros(sample.classes), alone.offsets, paired.offsets]
    return Search(candidates, np.array(weights), np.array(offsets))


def _summable(singles: list[Coded], options: CountingOptions) -> list[Coded]:
    """Return the readings of the columns that the user has not declared to hold categories."""
    families = options.families if isinstance(options.families, Mapping) else {}
    declared = [*(options.levels or ()), *(name for name in families if families[name] == "categorical")]
    found = match_names(declared, tuple(dict.fromkeys(each.columns[0] for each in singles))).values()
    return (
        []
        if options.families == "categorical"
        else [each for each in singles if each.columns[0] not in found]
    )


def _adds(candidates: Candidates, sample: Sample, fit: WeightFit) -> bool:
    """Return whether any of the terms would improve the fit beyond chance."""
    return bool((sample.gains(candidates.evidence, fit) > LEAST_GAIN).any())


def _pays(candidates: Candidates, sample: Sample, fit: WeightFit) -> bool:
    """Return whether a sum gains enough for the time that it takes, beside the fit's terms or in their place.

    Those terms hide its gain beside them if together they come to much the same sum.
    """
    (evidence,), weights = candidates.evidence, sample.weights[: sample.judged]
    scores = as_scores(evidence) + np.log(np.maximum(sample.totals, 1e-6), dtype=np.float32)[:, None]
    scores -= scores.max(axis=0)
    losses = np.log(np.exp(scores).sum(axis=0)) - scores[sample.y[: sample.judged], np.arange(sample.judged)]
    gain = max(*sample.gains(candidates.evidence, fit), weights @ (fit.loss - losses))
    return bool(gain > max(LEAST_GAIN, _SUM_GAIN * fit.loss * weights.sum()))


def _tested(readings: Readings, rest: Sample, fold: slice) -> Array:
    """Search again with a sample in which a fold counts for nothing, and return that fold's evidence."""
    offered = [
        each._replace(evidence=each.rescored(rest)) if each.rescored else each for each in readings.offered
    ]
    alone = rest.fit([each for each in offered if not each.on_trial])
    return _search(readings._replace(offered=offered), rest, alone).evidence(fold)


def _blend(readings: Readings, sample: Sample) -> WeightFit:
    """Fit a weight for each of the three models, by how they score folds left out of the whole search."""
    folds = list(sample.folds(sample.judged))
    tests = list(zip(folds, sample.random.spawn(len(folds)), strict=True))
    evidence = np.concatenate(
        sample.map(lambda test: _tested(readings, sample.without(*test), test[0]), tests), axis=2
    )
    blend = sample.fit([Candidates(evidence, np.zeros(3), lambda weights: [], None, _BLEND_PENALTY)])
    # A few rows often fail to prove what the plain model knows, so it always keeps a small say.
    spread = max(spread_of(evidence[0]), _LEAST_SPREAD)
    blend.weights[0] = max(blend.weights[0], _LEAST_SPREAD / spread)
    return blend
