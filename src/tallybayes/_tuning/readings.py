"""Choose the ways to try reading each column, by the family that the plain model would give it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import is_number_key, looks_like_number
from tallybayes._families.base import Context
from tallybayes._families.tuned_tables import Weighted
from tallybayes._families.vector import Vector
from tallybayes._kernels.lanes import padded
from tallybayes._model.block import Block
from tallybayes._model.planning import CountingOptions
from tallybayes._model.settings import Settings
from tallybayes._terms.axes import Categories
from tallybayes._tuning.coded import Coded
from tallybayes._tuning.columns import (
    binned,
    categories,
    for_bins,
    for_categories,
    for_date,
    for_numbers,
    informative,
)
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.spelling import are_random_keys
from tallybayes._tuning.vectors import for_vector
from tallybayes._tuning.weights import as_evidence
from tallybayes._tuning.words import TUNABLE_TEXTS, for_text
from tallybayes._types import Array, Name

_WORST = -1e4  # No row that a density all but rules out may outweigh the rest.
_OF_WORDS = (*TUNABLE_TEXTS, "bag", "multinomial")

_FEWEST_PHRASES, _FEWEST_WORDS = 10, 20  # The spelling of fewer distinct values is not worth reading.
_PHRASE_SHARE = 0.2  # Values are phrases if this share of them have several words.
_SINGLE_SHARE = 0.2  # Values seldom repeat if this share of the rows have one of their own.
_HIDDEN_SHARE = 0.1  # In this share of the judged rows, a value that is also read as text counts as unseen.
_REPEATED_SHARE = 0.5  # Texts are also tried as categories if this share of the rows repeat one.


def _held_out(block: Block, sample: Sample, fold: slice) -> Array:
    """Return a plain block's scores for a fold, by class and row, from the counts of the other rows."""
    weights, settings = sample.weights_without(fold) * sample.unit, Settings()
    tally, totals = sample.counted(block, weights), np.bincount(sample.y, weights, sample.classes)
    context = Context(block.columns, sample.labels.classes, totals, settings.alpha, settings.ddof)
    scores = padded(np.zeros((fold.stop - fold.start, sample.classes)))
    block.family.estimate(tally, context).add_scores(sample.table[fold], scores)
    scores = np.nan_to_num(scores[:, : sample.classes].T)
    return np.maximum(scores - scores.max(axis=0), _WORST)


def _as_it_is(block: Block, sample: Sample) -> Candidates:
    """Offer a block's plain term, which gets one weight."""

    def blocks(found: Array) -> list[Block]:
        return [Block(Weighted.of(block.family, *found.ravel().tolist()), block.columns)]

    def scored(sample: Sample) -> Array:
        by_fold = sample.map(partial(_held_out, block, sample), list(sample.folds(len(sample.y))))
        return as_evidence(np.hstack(by_fold)[None])

    return Candidates(scored(sample), np.ones(1), blocks, scored, of_words=block.family.name in _OF_WORDS)


class PlainBlocks(NamedTuple):
    """Tuning starts from what the plain model would count."""

    blocks: list[Block]
    optional: frozenset[Name]  # The plain model leaves these columns out.
    options: CountingOptions


def _is_spelt_out(column: Coded) -> bool:
    """Return whether a new value may share words or characters with a known one.

    That goes for names and phrases, and for numbers if so many stand alone that new ones must be common.
    """
    assert isinstance(column.axis, Categories)
    seldom_repeat = np.mean(np.bincount(column.codes)[column.codes] == 1) >= _SINGLE_SHARE
    values = [keys[0] for keys in column.axis.spellings if len(keys[0]) > 3]
    values = values if seldom_repeat else [value for value in values if not looks_like_number(value)]
    phrases = sum(" " in value for value in values) >= _PHRASE_SHARE * len(values)
    return len(values) >= max(_FEWEST_PHRASES if phrases else _FEWEST_WORDS, column.axis.missing / 2)


def _is_measured(column: Coded) -> bool:
    """Return whether the values are many numbers, and a few words that made categories of them all."""
    assert isinstance(column.axis, Categories)
    if column.axis.missing < _FEWEST_WORDS:
        return False
    words = sum(not is_number_key(keys[0]) for keys in column.axis.spellings)
    return 0 < words <= min(_FEWEST_WORDS, column.axis.missing / 2)


def _added(candidates: Candidates) -> Candidates:
    """Put on trial a reading that the plain model does not have."""
    return candidates._replace(untuned=0 * candidates.untuned, on_trial=True)


def _sometimes_unseen(column: Coded, sample: Sample) -> Coded:
    """Hide a column's value in some rows, so that its words earn the weight to stand in for a new one."""
    return replace(column, hidden=sample.random.random(sample.judged) < _HIDDEN_SHARE)


def _categories(block: Block, sample: Sample, plan: PlainBlocks) -> list[Candidates]:
    """Offer categories as they are and, where they are names or phrases, as texts too.

    Those that are numbers but for some words are also offered in bins.
    """
    columns, texts = categories(block.columns, sample, block.tally), []
    measured = tuple(each.columns[0] for each in columns if _is_measured(each))
    bins = [for_bins(binned(measured, sample)[1], sample)._replace(paired=())] if measured else []
    for j in informative(columns):
        if _is_spelt_out(columns[j]):
            columns[j] = _sometimes_unseen(columns[j], sample)
            texts.append(for_text(Block(plan.options.family("text"), columns[j].columns), sample, names=True))
    return [for_categories(columns, sample, block), *map(_added, [*texts, *bins])]


def _text(block: Block, sample: Sample, plan: PlainBlocks) -> list[Candidates]:
    """Offer the better of a text's tuned and plain terms and, where texts repeat, each as a category."""
    column, optional = sample.table.column(block.columns[0]), block.columns[0] in plan.optional
    if optional:
        return [] if are_random_keys(column, sample.y) else [_added(for_text(block, sample))]
    if block.family.options().get("counter"):
        return [for_text(block, sample)]
    codes, _ = column.distinct()
    repeated = np.mean(np.bincount(codes)[codes] > 1) >= _REPEATED_SHARE
    words = for_text(block, sample, names=bool(repeated) and len(plan.blocks) > 1)
    # Tuned text asks only whether a word occurs, which says little where texts share a small vocabulary.
    readings = [min(words, _as_it_is(block, sample), key=lambda each: sample.fit([each]).loss)]
    if repeated:
        (whole,) = categories(block.columns, sample)
        readings.append(for_categories([_sometimes_unseen(whole, sample)], sample))
    return readings


def _presence(block: Block, sample: Sample, plan: PlainBlocks) -> list[Candidates]:
    """Offer tick boxes as categories, whose blank is a value too, so that they can stand in pairs."""
    columns = categories(block.columns, sample)
    if any(column.axis.missing > 1 for column in columns):
        return [_as_it_is(block, sample)]
    return [for_categories(columns, sample, Block(plan.options.family("categorical"), block.columns))]


def readings_of(block: Block, sample: Sample, plan: PlainBlocks) -> list[Candidates]:
    """Return the ways to read one of the plain model's blocks."""
    if isinstance(block.family, Vector):
        return [for_vector(block, sample)]
    match block.family.name:
        case "gaussian":
            return for_numbers(block, sample)
        case "categorical":
            return _categories(block, sample, plan)
        case "presence":
            return _presence(block, sample, plan)
        case "date":
            return [for_date(block, sample, block.columns[0] in plan.optional)]
    return _text(block, sample, plan) if block.family.name in TUNABLE_TEXTS else [_as_it_is(block, sample)]
