"""Offer candidate terms for the pairs of columns in which the single terms' mistakes gather."""

from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tallybayes._families.ratios import (
    PAIR_BANDWIDTHS,
    PAIR_SMOOTHING,
    PAIR_VIEWS,
    bin_ratio,
    interaction,
    joint_evidence,
)
from tallybayes._families.tuned_tables import Pairs
from tallybayes._kernels.grids import screen_pairs
from tallybayes._limits import TABLE_CELLS
from tallybayes._model.block import Block
from tallybayes._terms.layout import Bins, Categories, GridLayout
from tallybayes._tuning.columns import cuts, stored_axes
from tallybayes._tuning.sample import Candidates, Coded, Holdout, Sample
from tallybayes._tuning.weights import WeightFit
from tallybayes._types import Array

_COLUMNS = 64  # All the pairs of this many columns are looked at.
_BINS, _SCREENING_BINS = 32, 6
_FEWEST_ROWS = 3  # A category needs this many rows to have a place in a pair.
_MOST_CATEGORIES = 20_000
_DENSE_CELLS = 4096  # A larger pair of categories has cells only for the combinations that occur.
_SCREENED_PAIRS, _SCREENING_SUMS = 64, 2**20  # So many are screened at a time, with this room for their sums.
_LEAST_PROMISE = 0.5  # A pair's residuals must exceed chance by this many standard deviations.
_PENALTY = 1.5  # A pair was chosen for suiting these very rows.


class Pair(NamedTuple):
    """A pair is the grid of two columns."""

    places: tuple[int, int]  # These are the two columns' places among all.
    keys: Array | None  # A grid that lacks some cells lists the others, as `GridLayout` takes them.
    size: int


def most_pairs(columns: int) -> int:
    return min(100, 4 * columns)


def coarsened(column: Coded, most: int) -> Coded:
    """Return a column with neighbouring bins joined, or without the rare categories."""
    axis = column.axis
    rows = np.bincount(column.codes, minlength=axis.size)[: axis.missing]
    if isinstance(axis, Bins):
        ends = np.append(cuts(rows[: axis.ordered], most), np.arange(axis.ordered - 1, len(axis.edges)))
        bins = replace(axis, edges=axis.edges[ends])
        recoded = np.append(ends.searchsorted(np.arange(len(rows))), bins.missing)
        return column._replace(axis=bins, codes=recoded[column.codes])
    common = np.argsort(-rows, kind="stable")[: min(_MOST_CATEGORIES, (rows >= _FEWEST_ROWS).sum())]
    categories = Categories([axis.spellings[code] for code in common], axis.are_codes)
    recoded = np.full(axis.size, categories.other)
    recoded[common], recoded[axis.missing] = np.arange(len(common)), categories.missing
    return column._replace(axis=categories, codes=recoded[column.codes])


def promises(columns: list[Coded], pairs: Array, residuals: Array, sample: Sample) -> Array:
    """Return, for each pair, by how many deviations its cells' residuals exceed those of chance."""
    # The residuals of two classes mirror each other, so one's will do.
    by_row = np.ascontiguousarray((residuals[:1] if len(residuals) == 2 else residuals).T, float)
    codes = np.array([column.codes[: len(by_row)] for column in columns])
    sizes, out = np.array([column.axis.size for column in columns]), np.zeros(len(pairs))
    room = 1 << int(min((sizes.max() + 1) ** 2, _SCREENING_SUMS // (2 * by_row.shape[1]))).bit_length()

    def screen(first: int) -> None:
        run = slice(first, first + _SCREENED_PAIRS)
        screen_pairs(codes, sizes, pairs[run], by_row, np.zeros((room, 2 * by_row.shape[1])), out[run])

    sample.map(screen, range(0, len(pairs), _SCREENED_PAIRS))
    return out


def _most_telling(columns: list[Coded], sample: Sample) -> list[Coded]:
    if len(columns) <= _COLUMNS:
        return columns
    truth = sample.y[: sample.judged], np.arange(sample.judged)
    gains = sample.map(lambda column: column.evidence(PAIR_BANDWIDTHS[-1:])[0][truth].sum(), columns)
    return [columns[j] for j in np.sort(np.argsort(gains, kind="stable")[-_COLUMNS:])]


def _laid_out(columns: list[Coded], first: int, second: int) -> Pair:
    down, across = columns[first], columns[second]
    size = down.axis.size * across.axis.size
    if size <= _DENSE_CELLS or across.axis.ordered:
        return Pair((first, second), None, size)
    known = (down.codes != down.axis.silent) & (across.codes != across.axis.silent)
    keys = np.unique(np.append(0, (down.codes * across.axis.size + across.codes)[known]))
    return Pair((first, second), keys, len(keys) + 1)


def _may_pair(first: Coded, second: Coded) -> bool:
    """Return whether two readings may say anything new together. Of one column's, only a date's parts do."""
    return first.columns != second.columns or bool(first.cycle and second.cycle)


def _choose(columns: list[Coded], sample: Sample, residuals: Array) -> list[Pair]:
    """Return the most promising pairs, as far as there is room for their cells."""
    pairs = [(a, b) for a, b in combinations(range(len(columns)), 2) if _may_pair(columns[a], columns[b])]
    if not pairs:
        return []
    screened = [coarsened(each, _SCREENING_BINS) if each.axis.ordered else each for each in columns]
    promise = promises(screened, np.array(pairs), residuals, sample)
    best = np.argsort(-promise, kind="stable")[: most_pairs(len(columns))]
    chosen, room = [], TABLE_CELLS // 16 // sample.classes
    promising = [pairs[place] for place in best if promise[place] >= _LEAST_PROMISE]
    for pair in sample.map(lambda places: _laid_out(columns, *places), promising):
        if pair.size <= room:
            chosen.append(pair)
            room -= pair.size
    return chosen


def _maturity(counts: Array) -> float:
    """Return how much of an interaction its smoothing lets through, given the counts at each row's cell."""
    rows = counts.sum(axis=0)
    return float((rows / (rows + PAIR_SMOOTHING)).sum() / max(np.count_nonzero(rows), 1))


def for_pairs(singles: list[Coded], sample: Sample, fit: WeightFit) -> Candidates:
    """Offer terms for the pairs that promise to explain what a fit to the single columns has left."""
    # Categories come first, since blurring is quick only along the rows of a grid.
    columns = _most_telling(sample.map(lambda column: coarsened(column, _BINS), singles), sample)
    columns.sort(key=lambda column: bool(column.axis.ordered))
    pairs = _choose(columns, sample, fit.residuals)

    @cache
    def alone(column: int, holdout: Holdout) -> tuple[Array, list[Array]]:
        """Return a column's counts, and its held-out ratios at each bandwidth."""
        own = columns[column]
        ratios = [bin_ratio(each, holdout.shares) for each in own.held_out_counts(PAIR_BANDWIDTHS, holdout)]
        return holdout.count(own.codes, own.axis.size), ratios

    def views(pair: Pair) -> dict[int, tuple[Array, float]]:
        """Return a pair's held-out evidence and its maturity, under the place of each view that it has."""
        down, across = (columns[j] for j in pair.places)
        holdout = max(down, across, key=lambda each: each.cycle).holdout
        cells = down.codes * across.axis.size + across.codes
        if pair.keys is not None:
            places = pair.keys.searchsorted(cells)
            cells = np.where(pair.keys.take(places, mode="clip") == cells, places, len(pair.keys))
        margins, ratios = zip(*(alone(j, holdout) for j in pair.places), strict=True)
        layout = GridLayout([down.axis, across.axis], [[0, 1], [0], [1]], keys=[pair.keys, None, None])
        counts = np.concatenate([holdout.count(cells, pair.size), *margins], axis=1)
        bandwidths = PAIR_BANDWIDTHS if across.axis.ordered else PAIR_BANDWIDTHS[:1]
        joint = holdout.counts_at(layout, counts, cells, bandwidths)
        joint *= down.speaks(sample.judged) & across.speaks(sample.judged)
        found = {
            j: (interaction(own, ratios[0][j], ratios[1][j], holdout.shares), _maturity(own))
            for j, own in enumerate(joint)
        }
        if not down.axis.ordered:
            found[PAIR_VIEWS - 1] = joint_evidence(joint[0], holdout.shares), 1.0
        return found

    terms = {
        (place, j): view for place, own in enumerate(sample.map(views, pairs)) for j, view in own.items()
    }

    def blocks(found: Array) -> list[Block]:
        weights, grown = np.zeros((2, len(pairs), PAIR_VIEWS))
        for term, own in zip(terms, found.T, strict=True):
            weights[term], grown[term] = own
        if not len(kept := np.flatnonzero(weights.any(axis=1))):
            return []
        used, places = np.unique([pairs[j].places for j in kept], return_inverse=True)
        names, axes, sources = stored_axes([columns[j] for j in used])
        keys = [np.zeros(0, np.int64) if (own := pairs[j].keys) is None else own for j in kept]
        grids = places.reshape(-1, 2).tolist(), list(map(len, keys)), np.concatenate(keys)
        family = Pairs(weights[kept].tolist(), sample.unit, axes, sources, *grids, grown=grown[kept].tolist())
        return [Block(family, names)]

    transient = {
        j for j, (place, _) in enumerate(terms) if any(columns[c].transient for c in pairs[place].places)
    }
    evidence, maturity = [own for own, _ in terms.values()], np.array([own for _, own in terms.values()])
    return Candidates(evidence, np.zeros(len(terms)), blocks, _PENALTY, transient, maturity=maturity)
