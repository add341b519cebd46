"""The ways in which tuning tries to read each column, by the family that the plain model would give it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import looks_like_number
from tallybayes._model.block import Block
from tallybayes._model.planning import CountingOptions
from tallybayes._terms.layout import Categories
from tallybayes._tuning.columns import (
    Coded,
    ColumnReading,
    categories,
    for_categories,
    informative,
    sometimes_unseen,
)
from tallybayes._tuning.counters import counts_sorted_rows
from tallybayes._tuning.dates import for_date
from tallybayes._tuning.numbers import for_numbers
from tallybayes._tuning.others import for_others
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.text import for_text, untuned_text
from tallybayes._types import Name

_FEWEST_PHRASES, _FEWEST_WORDS = 10, 20  # distinct values, for their spelling to be worth reading
_PHRASE_SHARE = 0.2  # of the values, that have several words
_REPEATED_SHARE = 0.5  # of a text column's rows, for its texts to be tried as categories


class PlainBlocks(NamedTuple):
    blocks: list[Block]
    optional: frozenset[Name]  # the columns that the plain model leaves out
    options: CountingOptions


def _is_spelt_out(column: Coded) -> bool:
    """Whether the values are names or phrases, in which a new value may share words with a known one."""
    assert isinstance(column.axis, Categories)
    values = [
        keys[0] for keys in column.axis.spellings if not looks_like_number(keys[0]) and len(keys[0]) > 3
    ]
    phrases = sum(" " in value for value in values) >= _PHRASE_SHARE * len(values)
    return len(values) >= max(_FEWEST_PHRASES if phrases else _FEWEST_WORDS, column.axis.missing / 2)


def _added(candidates: Candidates) -> ColumnReading:
    """A reading that the plain model does not have."""
    return ColumnReading(candidates._replace(untuned=0 * candidates.untuned), on_trial=True)


def _numbers(block: Block, sample: Sample, plan: PlainBlocks) -> list[ColumnReading]:
    return for_numbers(block, sample)


def _categories(block: Block, sample: Sample, plan: PlainBlocks) -> list[ColumnReading]:
    columns, texts = categories(block.columns, sample, block.tally), []
    for j in informative(columns):
        if _is_spelt_out(columns[j]):
            columns[j] = sometimes_unseen(columns[j], sample)
            texts.append(for_text(Block(plan.options.family("text"), columns[j].columns), sample, names=True))
    return [for_categories(columns, sample, block), *map(_added, texts)]


def _text(block: Block, sample: Sample, plan: PlainBlocks) -> list[ColumnReading]:
    column, optional = sample.table.column(block.columns[0]), block.columns[0] in plan.optional
    if counts_sorted_rows(column, sample.y):
        return [] if optional else _as_it_is(block, sample, plan)
    if optional:
        return [_added(for_text(block, sample))]
    codes, _ = column.distinct()
    repeated = np.mean(np.bincount(codes)[codes] > 1) >= _REPEATED_SHARE
    words = for_text(block, sample, names=bool(repeated) and len(plan.blocks) > 1)
    # Tuned text asks only whether a word occurs, which says little where texts share a small vocabulary.
    readings = [
        ColumnReading(min(words, for_others(block, sample), key=lambda each: sample.fit([each]).loss))
    ]
    if repeated:
        (whole,) = categories(block.columns, sample)
        readings.append(for_categories([sometimes_unseen(whole, sample)], sample))
    return readings


def _date(block: Block, sample: Sample, plan: PlainBlocks) -> list[ColumnReading]:
    return [for_date(block, sample, block.columns[0] in plan.optional)]


def _presence(block: Block, sample: Sample, plan: PlainBlocks) -> list[ColumnReading]:
    """A tick box is a category of one value, whose blank is a value too. So it can stand in pairs."""
    columns = categories(block.columns, sample)
    if any(column.axis.missing > 1 for column in columns):
        return _as_it_is(block, sample, plan)
    return [for_categories(columns, sample, Block(plan.options.family("categorical"), block.columns))]


def _as_it_is(block: Block, sample: Sample, plan: PlainBlocks) -> list[ColumnReading]:
    return [ColumnReading(for_others(block, sample))]


_READINGS: dict[str, Callable[[Block, Sample, PlainBlocks], list[ColumnReading]]] = {
    "gaussian": _numbers,
    "categorical": _categories,
    "presence": _presence,
    "date": _date,
    **dict.fromkeys(["text", "text-binary", "text-complement", "characters"], _text),
}


def readings_of(block: Block, sample: Sample, plan: PlainBlocks) -> list[ColumnReading]:
    return _READINGS.get(block.family.name, _as_it_is)(block, sample, plan)


def untuned_blocks(plan: PlainBlocks) -> list[Block]:
    """For rows that are too few to tune on: the plain model's blocks, but with fixed weights for text."""
    blocks = [block for block in plan.blocks if plan.optional.isdisjoint(block.columns)] or plan.blocks
    return [
        each
        for block in blocks
        for each in (untuned_text(block) if _READINGS.get(block.family.name) is _text else [block])
    ]
