"""Compare a model's tallies with those of new rows, column by column.

The new rows have no labels. They are counted into a blank copy of the model under `GROUPS` made-up classes,
dealt in turn, so that every family reads them exactly as it read its training rows.
"""

import math
from collections.abc import Iterator
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, erf, ndtr, rel_entr, stdtr

from tallybayes._errors import InputError
from tallybayes._families.categorical import levels_of
from tallybayes._families.tuned_evidence import title_of
from tallybayes._model.model import Model
from tallybayes._tallies.base import Tally
from tallybayes._tallies.counts import Counts, GridCounts
from tallybayes._tallies.histogram import Histogram
from tallybayes._tallies.moments import Moments, Sums
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.layout import Categories
from tallybayes._types import Array, Name, Names

LEAST_SHIFT = 0.05  # enough rows make any difference significant, but a smaller one seldom matters


class Shift(NamedTuple):
    size: float = 0.0  # the total variation distance: the share of the rows that would have to change
    p_value: float = 1.0
    least: float = LEAST_SHIFT  # the smallest size that counts as drift


def _beyond(distance: float, noise: float) -> float:
    """Take from a distance what sampling alone would give, so that few rows do not look like a shift."""
    return math.sqrt(max(distance**2 - noise**2, 0))


def shift_of_shares(old: Array, new: Array, rows: tuple[float, float] | None = None) -> Shift:
    """Compare counts in the same buckets. `rows` are how many independent draws each side is worth."""
    if not (old.any() and new.any()):
        return Shift()
    n, m = (old.sum(), new.sum()) if rows is None else rows
    filled = old + new > 0
    p, q = old[filled] / old.sum(), new[filled] / new.sum()
    pooled = np.minimum((n * p + m * q) / (n + m), 1)
    inside = n * rel_entr(p, pooled) + m * rel_entr(q, pooled)
    # Each bucket against all the others finds a change in one bucket sooner than the G-test does.
    rest = np.maximum(1 - pooled, np.finfo(float).eps)
    alone = inside + n * rel_entr(1 - p, rest) + m * rel_entr(1 - q, rest)
    p_values = chdtrc(max(len(p) - 1, 1), max(2 * inside.sum(), 0)), len(p) * math.exp(-alone.max())
    noise = np.sqrt(pooled * rest * (1 / n + 1 / m) / (2 * math.pi)).sum()
    return Shift(_beyond(np.abs(p - q).sum() / 2, noise), 2 * min(p_values))


def shift_of_part(old: float, old_whole: float, new: float, new_whole: float) -> Shift:
    """Compare one share on the two sides, such as that of the filled cells."""
    return shift_of_shares(*np.maximum([[old, old_whole - old], [new, new_whole - new]], 0))


def rise_of_share(old: float, new: float, rows: tuple[float, float]) -> Shift:
    return shift_of_shares(np.array([old, 1 - old]), np.array([new, 1 - new]), rows) if new > old else Shift()


def shift_of_mean(gap: float, variances: tuple[float, float], rows: tuple[float, float]) -> Shift:
    """Test a `gap` between two means. The shift's size is the distance between two such bell curves."""
    if not gap:
        return Shift()
    # Either side may have missed a long tail that the other has, so each takes the larger variance. That of
    # the new rows is about the old mean, so that one far value proves nothing.
    variance = max(variances)
    error = math.sqrt(variance / rows[0] + max(variances[0], variances[1] + gap**2) / rows[1])
    size = erf(_beyond(gap, error) / math.sqrt(8 * variance)) if variance else 1.0
    return Shift(float(size), float(2 * ndtr(-abs(gap) / error)) if error else 1.0)


def rise_of_variance(old: float, new: Array, rows: tuple[float, float]) -> Shift:
    """Test whether the variance has risen.

    `new` holds the variances of random groups of the new rows, whose scatter shows how long the tails are.
    A fall cannot be tested: it looks just like a training set that had one far value.
    """
    if len(new) < 2 or not new.mean() > old:
        return Shift()
    old, new = old / new.mean(), new / new.mean()
    error = new.std(ddof=1) * math.sqrt((1 + rows[1] / rows[0]) / len(new))
    ratio = min(max(1 - _beyond(1 - old, error), 1e-30), 1 - 1e-9)
    crossing = math.sqrt(math.log(ratio) / (ratio - 1))  # where the bell curves meet, in the narrower's units
    size = 2 * (ndtr(crossing) - ndtr(crossing * math.sqrt(ratio)))
    return Shift(float(size), float(stdtr(len(new) - 1, (old - 1) / error)) if error else 0.0)


GROUPS = 16
_RANGES, _VALUE_BUCKETS, _WORD_BUCKETS = 10, 32, 256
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
        if old.multilabel:  # a row counts once under the first class, and again under each of its labels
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


def _share_up_to(counts: Array, limit: float) -> float:
    """Return the share of the rare keys, which by Good and Turing is about that of unseen ones."""
    return float(counts[counts <= limit].sum() / counts.sum())


def _aligned(old: Array, new: Array, codes: Array) -> tuple[Array, Array]:
    """Line up two sides' counts, given the old number of each new key or -1. Unseen keys come last."""
    codes = np.where(codes < 0, len(old) + np.cumsum(codes < 0) - 1, codes)
    new = np.bincount(codes, new, len(old))
    return np.pad(old, (0, len(new) - len(old))), new


def _compare_values(column: Name, old: Array, new: Array) -> Iterator[ColumnShift]:
    if old.any() and new.any():
        shift = shift_of_shares(_folded(old, _VALUE_BUCKETS), _folded(new, _VALUE_BUCKETS))
        yield ColumnShift(column, shift, unseen := _unseen(old, new))
        expected = _share_up_to(old, max(old[old > 0].min(), 1))
        yield ColumnShift(column, rise_of_share(expected, unseen, (old.sum(), new.sum())))


def _draws(texts: float, words: float) -> float:
    """Return how many independent draws some texts are worth. Words come in bursts, so each is less."""
    return texts * min(math.sqrt(max(words / texts, 1)), 20)


def _compare_bags(column: Name, old: Array, new: Array, texts: tuple[float, float]) -> Iterator[ColumnShift]:
    if old.any() and new.any():
        rarest = old[old > 0].min()
        # A pruned tally lacks its rarest words, so it matches new texts less well.
        pruned = rarest > 1.001  # dividing by the mean weight leaves a count of 1 inexact
        draws = _draws(texts[0], old.sum()), _draws(texts[1], new.sum())
        shift = shift_of_shares(_folded(old, _WORD_BUCKETS), _folded(new, _WORD_BUCKETS), draws)
        yield ColumnShift(
            column, shift._replace(least=2 * shift.least) if pruned else shift, unseen := _unseen(old, new)
        )
        # Not only the words seen once, since a new word is often repeated in its text.
        expected = _share_up_to(old, 10 * rarest if pruned else 3)
        yield ColumnShift(column, rise_of_share(expected, unseen, texts))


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
        yield from _compare_values(column, *_aligned(counts.sum(axis=1), fresh, codes))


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
    yield from _compare_bags(column, *counts, texts)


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
            by_group = squares[several, j] / (weights[several, j] - 1)
            yield ColumnShift(column, rise_of_variance(variances[0], by_group, rows))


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
        yield from _compare_bags(title_of(sides.columns), before, after, rows)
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
