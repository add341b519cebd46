"""Compare a model's tallies with those of new rows, column by column.

The new rows have no labels. They are counted into a blank copy of the model under `GROUPS` made-up classes,
dealt in turn, so that every family reads them exactly as it read its training rows.
"""

import math
from collections.abc import Iterator
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from tallybayes._errors import InputError
from tallybayes._families.categorical import levels_of
from tallybayes._families.summary import title_of
from tallybayes._model.model import Model
from tallybayes._tallies.base import Tally
from tallybayes._tallies.counts import Counts, GridCounts
from tallybayes._tallies.histogram import Histogram
from tallybayes._tallies.moments import Moments
from tallybayes._tallies.scatter import Scatter, dead_variance
from tallybayes._tallies.sums import Sums
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._tasks.drift.shifts import (
    Shift,
    rise_of_unseen,
    rise_of_variance,
    shift_of_mean,
    shift_of_part,
    shift_of_shares,
    shift_of_vectors,
)
from tallybayes._terms.axes import Categories
from tallybayes._types import Array, Name, Names

GROUPS = 16
_RANGES, _VALUE_BUCKETS, _WORD_BUCKETS = 10, 32, 256
_SCATTER_MARGIN = 2  # The variance of so few groups may well be this much too small.
_LISTED = 1000  # more columns of counts than this are compared only as one bag


class ColumnShift(NamedTuple):
    """One test's result for one column."""

    column: Name
    shift: Shift
    unseen: float = 0.0  # the share of the new values or words that the model does not know


class _Sides(NamedTuple):
    """What a comparison may know besides the tallies."""

    family: Any  # the one that did the counting, which is of a kind that suits the tally
    columns: Names
    old_rows: float
    new_rows: float
    unit: float  # the old rows' mean weight, by which their counts are divided: the tests need rows

    def filled(self, j: int, old: float, new: float) -> ColumnShift:
        return ColumnShift(self.columns[j], shift_of_part(old, self.old_rows, new, self.new_rows))


def column_shifts(old: Model, new: Model) -> Iterator[ColumnShift]:
    """Yield each drift test's result. A column may have several, or none."""
    for mine, theirs in zip(old.blocks, new.blocks, strict=True):
        family = getattr(mine.family, "plain", mine.family)  # a tuned model may only have given it a weight
        sides = _Sides(family, mine.columns, old.rows / old.mean_weight, new.rows, old.mean_weight)
        before, after = mine.tally, theirs.tally
        # A row counts once under the first class, and again under each of its labels. A scatter knows that.
        if old.multilabel and not isinstance(before, Scatter):
            before = before.regrouped(np.append(0, np.full(len(old.labels), -1)), 1)
            after = after.regrouped(np.arange(-1, GROUPS), GROUPS)
        yield from _compare(before, after, sides)


@singledispatch
def _compare(old: Tally, new: Any, sides: _Sides) -> Iterator[ColumnShift]:
    raise InputError(
        f"Drift cannot be measured for the family {sides.family.name!r}. Use NaiveBayes or TunedNaiveBayes."
    )


def _folded(counts: Array, buckets: int) -> Array:
    """Deal counts into buckets by key. To pick out the commonest would favour the side that chose them."""
    return np.bincount(np.arange(len(counts)) % buckets, counts, buckets)


def _shift_in_ranges(old: Array, new: Array) -> Shift:
    """Compare counts of ordered values, in a few ranges of about equal weight on both sides together."""
    if not (old.any() and new.any()):
        return Shift()
    both = old + new
    ranges = ((both.cumsum() - both / 2) * _RANGES / both.sum()).astype(np.int64)
    return shift_of_shares(np.bincount(ranges, old), np.bincount(ranges, new))


def _unseen(old: Array, new: Array) -> float:
    return float(new[old == 0].sum() / new.sum()) if new.any() else 0.0


def _aligned(old: Array, new: Array, codes: Array) -> tuple[Array, Array]:
    """Line up two sides' counts, given the old number of each new key or -1. Unseen keys come last."""
    codes = np.where(codes < 0, len(old) + np.cumsum(codes < 0) - 1, codes)
    new = np.bincount(codes, new, len(old))
    return np.pad(old, (0, len(new) - len(old))), new


def _compare_values(column: Name, old: Array, new: Array, holders: Array) -> Iterator[ColumnShift]:
    if old.any() and new.any():
        shift = shift_of_shares(_folded(old, _VALUE_BUCKETS), _folded(new, _VALUE_BUCKETS))
        yield ColumnShift(column, shift, unseen := _unseen(old, new))
        # Where even the rarest value has several rows, they may be copies of one.
        counts = old[: len(holders)]
        holders = np.ceil(holders / max(holders[counts > 0].min(), 1))
        yield ColumnShift(column, rise_of_unseen(counts, holders, unseen, (old.sum(), new.sum())))


def _draws(texts: float, words: float) -> float:
    """Return how many independent draws some texts are worth. Words come in bursts, so each is less."""
    return texts * min(math.sqrt(max(words / texts, 1)), 20)


class _Bag(NamedTuple):
    """Holds what is known of the words of some texts, besides their counts."""

    texts: tuple[float, float]  # The old side and the new have so many.
    holders: Array  # So many old rows have each old word.
    pruned: float = 0.0  # The old words that were counted less often than this were dropped.
    worth: float = 1.0  # As to whether its words are unseen, a text is worth so many independent draws.


def _compare_bags(column: Name, old: Array, new: Array, bag: _Bag) -> Iterator[ColumnShift]:
    if old.any() and new.any():
        draws = _draws(bag.texts[0], old.sum()), _draws(bag.texts[1], new.sum())
        shift = shift_of_shares(_folded(old, _WORD_BUCKETS), _folded(new, _WORD_BUCKETS), draws)
        counts, holders, rarest = old[: len(bag.holders)], bag.holders, max(old[old > 0].min(), bag.pruned)
        # A pruned tally lacks its rarest words, so it matches new texts less well, and others must stand in.
        if rarest > 1.001:  # Dividing by the mean weight leaves a count of 1 inexact.
            shift, holders = shift._replace(least=2 * shift.least), np.ceil(counts / (10 * rarest))
        yield ColumnShift(column, shift, unseen := _unseen(old, new))
        draws = min(bag.worth * bag.texts[0], draws[0]), min(bag.worth * bag.texts[1], draws[1])
        yield ColumnShift(column, rise_of_unseen(counts, holders, unseen, draws))


def _worth(new: WordCounts, words: Array, unseen: Array) -> float:
    """Return how many draws a text is worth, from how the share of its `unseen` words scatters by group."""
    owners, entries = new.entries(words)
    groups, counts = new.entry_class[entries], new.counts[entries]
    whole, part = (np.bincount(groups, each, GROUPS) for each in (counts, counts * unseen[owners]))
    if not whole.all():
        return 1.0
    share = part.sum() / whole.sum()
    variance = np.square(part - share * whole).sum() / whole.sum() ** 2 * new.documents.sum()
    worth = share * (1 - share) / variance if variance else 1.0
    margin = _SCATTER_MARGIN * (1 + 2 * GROUPS / new.documents.sum())  # Few texts may miss the odd ones.
    return max(worth / margin, min(worth, 1.0))


@_compare.register
def _(old: Counts, new: Counts, sides: _Sides) -> Iterator[ColumnShift]:
    for j, column in enumerate(sides.columns):
        spellings, counts = levels_of(old, j)
        counts = counts / sides.unit
        known, keys = Categories(spellings), sorted(new.rows[j])
        codes = np.array([known.code(key) for key in keys], np.int64)
        filled = codes != known.missing
        fresh = new.counts[[new.rows[j][key] for key in keys]].sum(axis=1)[filled]
        codes = np.where(codes == known.other, -1, codes)[filled]
        yield sides.filled(j, counts.sum(), fresh.sum())
        holders = np.array([sum(old.holders[old.rows[j][key]] for key in keys) for keys in spellings])
        yield from _compare_values(column, *_aligned(counts.sum(axis=1), fresh, codes), holders)


@_compare.register
def _(old: WordCounts, new: WordCounts, sides: _Sides) -> Iterator[ColumnShift]:
    texts = old.documents.sum() / sides.unit, new.documents.sum()
    # A tuned vocabulary also holds pieces of words, which would hide how many words are unseen.
    known, fresh = (sides.family.listed(side) for side in (old, new))
    numbers = np.full(old.vocabulary.size + 1, -1)
    numbers[known] = np.arange(len(known))
    codes = numbers[old.vocabulary.find(new.vocabulary.letters, new.vocabulary.spans()[fresh])]
    yield sides.filled(0, *texts)._replace(column=(column := title_of(sides.columns)))
    counts = _aligned(old.totals(known) / sides.unit, new.totals(fresh), codes)
    bag = _Bag(texts, old.holders[known], old.pruned / sides.unit, _worth(new, fresh, codes < 0))
    yield from _compare_bags(column, *counts, bag)


@_compare.register
def _(old: Moments, new: Moments, sides: _Sides) -> Iterator[ColumnShift]:
    (n, old_means, old_squares), (m, new_means, new_squares) = old.pooled(), new.pooled()
    n, old_squares = n / sides.unit, old_squares / sides.unit
    weights, squares = new.weights, new.squares
    for j, column in enumerate(sides.columns):
        yield sides.filled(j, n[j], m[j])
        if n[j] and m[j]:
            rows, variances = (n[j], m[j]), (old_squares[j] / n[j], new_squares[j] / m[j])
            # Means that agree to the digits of a float32 are one number, written twice.
            same = math.isclose(old_means[j], new_means[j], rel_tol=1e-7) and not any(variances)
            yield ColumnShift(
                column, shift_of_mean(0 if same else new_means[j] - old_means[j], variances, rows)
            )
            several = weights[:, j] > 1
            freedom = weights[several, j] - 1
            by_group = squares[several, j] / freedom
            yield ColumnShift(column, rise_of_variance(variances[0], by_group, freedom.sum(), rows))


def spread_of(tally: Scatter) -> tuple[float, Array, Array]:
    """Return the weight of all the vectors, their mean and their covariance."""
    centre, means = tally.centred_means()
    between = 0 if tally.repeats_rows else (means.T * tally.weights) @ means
    return tally.total, centre, (tally.matrix + between) / (tally.total or 1)


@_compare.register
def _(old: Scatter, new: Scatter, sides: _Sides) -> Iterator[ColumnShift]:
    if len(sides.columns) > 1:  # These columns of numbers are also counted one by one.
        return
    (n, old_mean, before), (m, new_mean, after) = spread_of(old), spread_of(new)
    rows, gap = (n := n / sides.unit, m), new_mean - old_mean
    yield sides.filled(0, *rows)
    if not (n and m):
        return
    # Each dimension is measured by its spread on both sides together. Constants that agree to the digits of a
    # float32 are one number, written twice.
    within = (n * before.diagonal() + m * after.diagonal()) / (n + m)
    varies = (within > (1e-12 * old_mean) ** 2) | (np.abs(gap) > 1e-7 * np.abs(old_mean))
    variances = np.maximum(within, 0) + gap**2 * n * m / (n + m) ** 2
    scales = np.divide(
        1, np.sqrt(variances), out=np.zeros_like(gap), where=varies & (variances > dead_variance(variances))
    )
    before, after = (own * scales * scales[:, None] for own in (before, after))
    yield ColumnShift(sides.columns[0], shift_of_vectors(gap * scales, (before, after), rows))
    # How unevenly the groups' means scatter shows how long the tails are.
    groups = slice(int(new.repeats_rows), None)
    by_group = (new.weights * np.square(new.centred_means()[1] * scales).sum(axis=1))[groups]
    if (by_group := by_group[new.weights[groups] > 0]).any():
        freedom = (m - 1) * after.trace() ** 2 / np.vdot(after, after)
        by_group *= after.trace() / by_group.mean()
        shift = rise_of_variance(before.trace() * n / max(n - 1, 1), by_group, freedom, rows)
        yield ColumnShift(sides.columns[0], shift)


@_compare.register
def _(old: Histogram, new: Histogram, sides: _Sides) -> Iterator[ColumnShift]:
    yield sides.filled(0, old.filled().sum() / sides.unit, new.filled().sum())
    dropped = max(bins.dropped for bins in (*old.bins, *new.bins))
    keys = [
        np.concatenate([bins.keys >> dropped - bins.dropped for bins in side.bins]) for side in (old, new)
    ]
    distinct = np.union1d(*keys)
    before, after = (
        np.bincount(
            distinct.searchsorted(own), np.concatenate([bins.weights for bins in side.bins]), len(distinct)
        )
        for own, side in zip(keys, (old, new), strict=True)
    )
    yield ColumnShift(sides.columns[0], _shift_in_ranges(before / sides.unit, after))


@_compare.register
def _(old: GridCounts, new: GridCounts, sides: _Sides) -> Iterator[ColumnShift]:
    if not sides.columns:
        return
    layout = sides.family.layout
    grids = zip(layout.grids, layout.split(old.counts / sides.unit), layout.split(new.counts), strict=True)
    for (j, *others), *counts in grids:
        # Pairs, differences and categories are made of columns that are also counted alone.
        if not others and (axis := layout.axes[j]).ordered and axis.slope is None:
            column, (before, after) = (
                layout.sources[j][0],
                (side.sum(axis=0)[: axis.missing] for side in counts),
            )
            yield sides.filled(column, before.sum(), after.sum())
            yield ColumnShift(sides.columns[column], _shift_in_ranges(before, after))


@_compare.register
def _(old: Sums, new: Sums, sides: _Sides) -> Iterator[ColumnShift]:
    before, after = old.sums.sum(axis=0) / sides.unit, new.sums.sum(axis=0)
    rows = sides.old_rows, sides.new_rows
    if len(sides.columns) > (_LISTED if sides.family.binary else _VALUE_BUCKETS):
        # Sums do not count a column's rows, so one row is taken to repeat a word up to thrice.
        yield from _compare_bags(title_of(sides.columns), before, after, _Bag(rows, np.ceil(before / 3)))
    if len(sides.columns) > _LISTED:
        return
    counts = np.stack([before, after])
    if sides.family.binary:
        accounted = np.stack([old.accounted().sum(axis=0) / sides.unit, new.accounted().sum(axis=0)])
        buckets = np.stack([counts, accounted - counts, np.array(rows)[:, None] - accounted])
    else:
        buckets = np.stack([counts, counts.sum(axis=1, keepdims=True) - counts])
    for column, own in zip(sides.columns, np.maximum(buckets, 0).T, strict=True):
        yield ColumnShift(column, shift_of_shares(own[0], own[1], rows))
