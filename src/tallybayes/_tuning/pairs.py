"""Candidate terms for the pairs of columns in which the single terms' mistakes gather."""

from functools import cache
from itertools import combinations

import numpy as np

from tallybayes._families.tuned.pairs import Pairs
from tallybayes._families.tuned.ratios import PAIR_BANDWIDTHS, blurred_pair, interaction
from tallybayes._kernels.tuning import sum_by_pair
from tallybayes._limits import TABLE_CELLS
from tallybayes._model.block import Block
from tallybayes._terms.grids import Bins, Categories
from tallybayes._tuning.columns import Coded, cuts
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._types import Array

_COLUMNS = 64  # whose pairs are all looked at
_BINS, _SCREENING_BINS = 32, 6
_FEWEST_ROWS = 3  # of a category that has a place in a pair
_LEAST_PROMISE = 0.5  # in standard deviations
_CAUTION = 1.5  # a pair was chosen for suiting these very rows


def most_pairs(columns: int) -> int:
    return min(100, 4 * columns)


def coarsened(column: Coded, most: int) -> Coded:
    """With neighbouring bins joined, or with only the commonest categories."""
    name, axis, codes = column
    rows = np.bincount(codes, minlength=axis.size)[: axis.missing]
    if isinstance(axis, Bins):
        ends = cuts(rows, most)
        bins = Bins(axis.edges[ends])
        return Coded(name, bins, np.append(ends.searchsorted(np.arange(len(rows))), bins.missing)[codes])
    common = np.argsort(-rows, kind="stable")[: min(_BINS, (rows >= _FEWEST_ROWS).sum())]
    categories = Categories([axis.spellings[code] for code in common])
    recoded = np.full(axis.size, categories.other)
    recoded[common], recoded[axis.missing] = np.arange(len(common)), categories.missing
    return Coded(name, categories, recoded[codes])


def promises(columns: list[Coded], pairs: list[tuple[int, int]], residuals: Array) -> Array:
    """For each pair, a score test: by how many deviations its cells' residuals exceed those of chance."""
    residuals = residuals[:1] if len(residuals) == 2 else residuals  # the second mirrors the first
    moments = np.ascontiguousarray(np.vstack([residuals, residuals**2]).T, float)
    codes, out = [column.codes[: len(moments)] for column in columns], np.zeros(len(pairs))
    for place, (first, second) in enumerate(pairs):
        height, width = columns[first].axis.size, columns[second].axis.size
        sums = np.zeros((height * width, moments.shape[1]))
        sum_by_pair(codes[first], width, codes[second], moments, sums)
        totals, squares = sums[:, : len(residuals)], sums[:, len(residuals) :]
        chance = (squares / (squares + 1)).ravel()
        out[place] = ((totals**2 / (squares + 1)).sum() - chance.sum()) / (2 * chance @ chance + 1) ** 0.5
    return out


def _most_telling(columns: list[Coded], sample: Sample) -> list[Coded]:
    if len(columns) <= _COLUMNS:
        return columns
    truth = sample.y[: sample.judged], np.arange(sample.judged)
    gains = [np.log(each.held_out_ratios(sample, PAIR_BANDWIDTHS[-1])[truth]).sum() for each in columns]
    return [columns[j] for j in np.sort(np.argsort(gains, kind="stable")[-_COLUMNS:])]


def _choose(columns: list[Coded], residuals: Array) -> list[tuple[int, int]]:
    pairs = list(combinations(range(len(columns)), 2))
    promise = promises([coarsened(column, _SCREENING_BINS) for column in columns], pairs, residuals)
    best = np.argsort(-promise, kind="stable")[: most_pairs(len(columns))]
    chosen = [pairs[place] for place in best if promise[place] >= _LEAST_PROMISE]
    cells = np.cumsum([columns[first].axis.size * columns[second].axis.size for first, second in chosen])
    return chosen[: (cells * len(residuals) <= TABLE_CELLS // 16).sum()]


def for_pairs(singles: list[Coded], sample: Sample, residuals: Array) -> Candidates:
    columns = [coarsened(column, _BINS) for column in _most_telling(singles, sample)]
    pairs = _choose(columns, residuals)

    @cache
    def alone(column: int, bandwidth: float) -> Array:
        return columns[column].held_out_ratios(sample, bandwidth)

    evidence, terms = [], []
    for place, (first, second) in enumerate(pairs):
        down, across = columns[first].axis, columns[second].axis
        codes = columns[first].codes * across.size + columns[second].codes
        counts = sample.count(codes, down.size * across.size).reshape(-1, down.size, across.size)
        for j, bandwidth in enumerate(PAIR_BANDWIDTHS[: None if down.ordered or across.ordered else 1]):
            joint = blurred_pair(down, across, counts, bandwidth).reshape(sample.classes, -1)
            margins = alone(first, bandwidth), alone(second, bandwidth)
            evidence.append(interaction(sample.without_own(joint, codes), *margins, sample.shares))
            terms.append(place * len(PAIR_BANDWIDTHS) + j)

    def blocks(found: Array) -> list[Block]:
        weights = np.zeros((len(pairs), len(PAIR_BANDWIDTHS)))
        weights.flat[terms] = found
        kept = np.flatnonzero(weights.any(axis=1))
        if not len(kept):
            return []
        used, places = np.unique(np.array(pairs)[kept], return_inverse=True)
        axes = [columns[j].axis.stored() for j in used]
        family = Pairs(weights[kept].tolist(), sample.unit, axes, places.reshape(-1, 2).tolist())
        return [Block(family, tuple(columns[j].name for j in used))]

    return Candidates(evidence, np.zeros(len(evidence)), blocks, _CAUTION)
