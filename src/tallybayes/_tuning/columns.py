"""Candidate terms for single columns of numbers or categories."""

from typing import Any, NamedTuple

import numpy as np

from tallybayes._families.categorical import levels_of
from tallybayes._families.tuned.columns import Binned, TunedCategorical
from tallybayes._families.tuned.ratios import (
    BANDWIDTHS,
    VIEWS,
    bell_ratio,
    blurred,
    category_ratio,
    powers,
    ratio,
)
from tallybayes._limits import TABLE_CELLS
from tallybayes._model.block import Block
from tallybayes._terms.grids import Axis, Bins, Categories, read_codes
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._types import Array, Name

_BINS = 256


class Coded(NamedTuple):
    """One column of the sample."""

    name: Name
    axis: Axis
    codes: Array

    def held_out_ratios(self, sample: Sample, bandwidth: float) -> Array:
        counts = blurred(self.axis, sample.count(self.codes, self.axis.size), bandwidth)
        return ratio(sample.without_own(counts, self.codes), sample.shares)


def cuts(rows: Array, most: int) -> Array:
    """Given how many rows have each value, in order: the values after which one of `most` bins ends."""
    if len(rows) <= most:
        return np.arange(len(rows) - 1)
    # By the square root, a crowded value does not use up the bins that the rarer ones need.
    widths = np.sqrt(rows)
    return np.flatnonzero(np.diff(((widths.cumsum() - widths / 2) / widths.sum() * most).astype(int)))


def choose_bins(numbers: Array, most: int) -> Bins:
    values, rows = np.unique(numbers[numbers == numbers], return_counts=True)
    ends = cuts(rows, most)
    return Bins(np.unique(values[ends] / 2 + values[ends + 1] / 2))


def _informative(columns: list[Coded]) -> list[int]:
    """The places of the columns that vary, leaving out any that splits the rows as an earlier one does."""
    places: dict[bytes, int] = {}
    for place, (_, axis, codes) in enumerate(columns):
        # Each row is named by the last row with its code, which is the same however the values are named.
        lasts = np.zeros(axis.size, np.int32)
        lasts[codes] = np.arange(len(codes))
        if codes.min() < codes.max():
            places.setdefault(codes.tobytes() if axis.ordered else lasts[codes].tobytes(), place)
    return list(places.values())


def _views(column: Coded, axis: Bins, sample: Sample) -> list[Array]:
    by_code = powers(axis.edges)
    moments, at = by_code @ sample.count(column.codes, axis.size).T, by_code[:, column.codes[: sample.judged]]
    bell = bell_ratio(moments[:, :, None] - at[:, None] * sample.own, at, sample.shares)
    return [*(column.held_out_ratios(sample, bandwidth) for bandwidth in BANDWIDTHS), bell.astype(np.float32)]


def for_numbers(block: Block, sample: Sample) -> tuple[Candidates, list[Coded]]:
    numbers = sample.table.numbers(block.columns)
    sample.table.check_unusual(numbers, block.columns)
    most = int(np.clip(TABLE_CELLS // 8 // (sample.classes * len(block.columns)), 4, _BINS))
    axes = [choose_bins(values, most) for values in numbers.T]
    columns = [
        Coded(name, axis, axis.codes(values))
        for name, axis, values in zip(block.columns, axes, numbers.T, strict=True)
    ]
    kept = _informative(columns)

    def blocks(found: Array) -> list[Block]:
        weights = np.zeros((len(columns), VIEWS))
        weights[kept] = found.reshape(-1, VIEWS)
        edges = [axis.edges.tolist() for axis in axes]
        return [Block(Binned(weights.tolist(), sample.unit, edges), block.columns)]

    evidence = [np.log(view) for j in kept for view in _views(columns[j], axes[j], sample)]
    return Candidates(evidence, np.tile(np.eye(VIEWS)[-1], len(kept)), blocks), [columns[j] for j in kept]


def for_categories(block: Block, sample: Sample) -> tuple[Candidates, list[Coded]]:
    tally: Any = block.tally.blank(sample.classes)
    block.family.count(tally, sample.table, block.columns, sample.y, sample.weights)
    axes = [Categories(levels_of(tally, j).spellings) for j in range(len(block.columns))]
    columns = list(map(Coded, block.columns, axes, read_codes(sample.table, block.columns, axes)))
    kept = _informative(columns)

    def blocks(found: Array) -> list[Block]:
        weights = np.zeros(len(columns))
        weights[kept] = found
        return [Block(TunedCategorical(weights.tolist(), sample.unit), block.columns, block.tally.blank(0))]

    varied = [columns[j] for j in kept]
    counts = (sample.without_own(sample.count(codes, axis.size), codes) for _, axis, codes in varied)
    evidence = [np.log(category_ratio(each, sample.shares)) for each in counts]
    return Candidates(evidence, np.ones(len(kept)), blocks), varied
