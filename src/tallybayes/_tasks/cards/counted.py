"""Read from the tallies how a column's training rows fell into the classes, with nothing smoothed or tuned.

Every array of counts has all the rows first and then each class or label, as a tag model's tallies do.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tallybayes._families.categorical import levels_of
from tallybayes._families.gridded import Gridded
from tallybayes._families.multinomial import SumFamily, absences
from tallybayes._families.summary import divergence
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._tallies.counts import Counts, NumberedCounts
from tallybayes._tallies.histogram import Histogram
from tallybayes._tallies.moments import Moments, TwinMoments
from tallybayes._tallies.sums import Sums
from tallybayes._tasks.words import LEAST_FACTOR
from tallybayes._terms.axes import Bins
from tallybayes._terms.base import TINY
from tallybayes._types import Array, Label

_MOST_BINS = 256


class Values(NamedTuple):
    """A column's rows are counted by their categories."""

    names: list[str]
    counts: Array  # They are by value and class.
    holders: Array  # So many rows have each value, whatever they weigh.
    missing: Array
    spellings: tuple[int, ...]  # Each value is written in so many ways.
    part: str | None = None  # This is "mark" if the values are the marks beside a column's numbers.


class Ranges(NamedTuple):
    """A column's rows are counted by the bins of a number, or of one part of a date."""

    bins: Bins
    counts: Array  # They are by bin and class.
    missing: Array

    @property
    def part(self) -> str | None:
        return self.bins.part


class Averages(NamedTuple):
    """Of a column's numbers, only each class's moments were kept."""

    rows: Array
    means: Array
    variances: Array | None  # A bag of counts keeps none.
    missing: Array
    logarithmic: bool = False  # If so, the moments are those of the numbers' logarithms.
    part: None = None


Counted = Values | Ranges | Averages


class Population(NamedTuple):
    """These are all the training rows, with which some of them are compared."""

    classes: list[Label]
    rows: Array  # The weight of all the rows comes first, and then that of each class.
    unit: float  # An average row weighs this much.
    multilabel: bool
    weighted: bool  # If so, the counts are sums of weights that are not all 1.
    positive: int | None  # The reader has asked about this class.

    @property
    def shares(self) -> Array:
        return shares_in(self.rows)

    @property
    def is_binary(self) -> bool:
        """Whether there are just two classes, so that one's share says all about the other's."""
        return len(self.classes) == 2 and not self.multilabel

    @property
    def focus(self) -> int | None:
        """The class that matters most, which is the positive one or else the rarer of two."""
        if self.positive is None and self.is_binary:
            return int(self.rows[2] <= self.rows[1])
        return self.positive

    @property
    def noun(self) -> str:
        return "weighted rows" if self.weighted else "rows"

    def clarity(self, counts: Array, holders: Array | float = np.inf) -> Array:
        """Return how clearly each class is commoner in each set of rows than in the rest, or else zero.

        That is the statistic of the G-test, which is about the square of a number of standard errors. Each
        set has at most so many rows as `holders` says, since heavy rows are no more evidence than light ones.
        """
        inside, outside = (
            own[:, :1] * divergence(shares_in(own), self.shares)
            for own in (counts, np.maximum(self.rows - counts, 0))
        )
        per_weight = np.minimum(holders / np.maximum(counts[:, 0], 1e-9 * self.unit), 1 / self.unit)[:, None]
        shares = shares_in(counts)
        raised = shares * (1 - self.shares) > LEAST_FACTOR * self.shares * (1 - shares)
        return 2 * (inside + outside) * per_weight * raised


def shares_in(counts: Array) -> Array:
    """Return each class's share of some sets of rows, rounded so that weights can add up to all."""
    return np.clip(counts[..., 1:] / np.maximum(counts[..., :1], TINY), 0, 1).round(12)


def with_totals(model: Model, counts: Array) -> Array:
    """Put the sum of the classes before them, on the last axis. A tag model has counted that itself."""
    return counts.copy() if model.multilabel else np.concatenate([counts.sum(-1, keepdims=True), counts], -1)


def counted_in(model: Model, block: Block, places: list[int]) -> Iterator[tuple[int, Counted]]:
    """Yield copies of what a block has counted of its columns at some places, each after its place.

    Words and vectors give nothing.
    """
    tally: Any = block.tally
    family: Any = getattr(block.family, "plain", block.family)
    if isinstance(tally, Moments | TwinMoments):
        moments = tally.weighted if isinstance(tally, TwinMoments) else tally
        yield from _averages(model, moments, places, getattr(family, "logarithmic", False))
    elif isinstance(family, Gridded):
        layout = family.tally_layout  # It has a grid for each axis of a pair too.
        for grid, counts in zip(layout.grids, layout.split(tally.counts), strict=True):
            axis, (j, *others) = layout.axes[grid[0]], layout.sources[grid[0]]
            if len(grid) == 1 and not others and j in places and isinstance(axis, Bins):
                counts = with_totals(model, counts.T)
                yield j, Ranges(axis, counts[:-1], counts[-1])
    elif isinstance(tally, Histogram) and tally.occupied().any():
        bins, counts = _binned(tally)
        counts = with_totals(model, counts)
        yield 0, Ranges(bins, counts, _missing(model, counts.sum(axis=0)))
    elif isinstance(tally, Counts | NumberedCounts):
        yield from ((j, _categories(model, block, j)) for j in places)
    elif isinstance(tally, Sums):
        yield from ((j, _amounts(model, family, tally, j)) for j in places)


def _missing(model: Model, filled: Array) -> Array:
    return absences(with_totals(model, model.weights), filled)


def _values(model: Model, names: list[str], counts: Array) -> Values:
    counts = with_totals(model, counts)
    missing = _missing(model, counts.sum(axis=0))
    return Values(names, counts, counts[:, 0] / model.mean_weight, missing, (1,) * len(names))


def _categories(model: Model, block: Block, j: int) -> Values:
    tally: Any = block.tally
    if isinstance(tally, NumberedCounts):
        counts = tally.counts[tally.starts[j] : tally.starts[j] + tally.sizes[j]]
        seen = np.flatnonzero(counts.any(axis=1))
        return _values(model, [*map(str, seen)], counts[seen])
    spellings, counts = levels_of(tally, j)
    holders = np.array([sum(tally.holders[tally.rows[j][key]] for key in keys) for keys in spellings], float)
    part = "mark" if block.columns[j] in model.schema.marked else None
    values = _values(model, [keys[0] for keys in spellings], counts)
    return values._replace(holders=holders, spellings=tuple(map(len, spellings)), part=part)


def _amounts(model: Model, family: SumFamily, tally: Sums, j: int) -> Values | Averages:
    """Count the rows that are above a Bernoulli family's threshold, or else give a count's means."""
    sums, rows = tally.sums[:, j], with_totals(model, model.weights)
    if family.threshold is None:
        return Averages(rows, with_totals(model, sums) / np.maximum(rows, TINY), None, 0 * rows)
    absent = absences(model.weights, sums if tally.gaps is None else sums + tally.gaps[:, j])
    names = [f"{family.threshold:g} or less", f"above {family.threshold:g}"]
    return _values(model, names, np.array([absent, sums]))


def _averages(
    model: Model, tally: Moments, places: list[int], logarithmic: bool
) -> Iterator[tuple[int, Averages]]:
    tables = [each[:, places] for each in (tally.weights, tally.resolved_means, tally.squares)]
    if not model.multilabel:
        tables = [np.vstack([whole[places], own]) for whole, own in zip(tally.pooled(), tables, strict=True)]
    for j, rows, means, squares in zip(places, *(each.T for each in tables), strict=True):
        yield j, Averages(rows, means, squares / np.maximum(rows, TINY), _missing(model, rows), logarithmic)


def _binned(tally: Histogram) -> tuple[Bins, Array]:
    """Return bins that all the classes share, whose edges lie between the values, and the counts in them."""
    dropped = max(own.dropped for own in tally.bins)
    (pooled,) = tally.regrouped(np.zeros(len(tally.bins), np.int64), 1).bins
    pooled = pooled.coarsened(max(dropped, pooled.dropped))
    middles, widths = pooled.spans()
    slots = np.floor((pooled.weights.cumsum() - pooled.weights / 2) / pooled.weights.sum() * _MOST_BINS)
    ends = np.flatnonzero(np.diff(slots))
    bins = Bins(np.unique((middles + widths / 2)[ends] / 2 + (middles - widths / 2)[ends + 1] / 2))
    counts = [np.bincount(bins.codes(own.spans()[0]), own.weights, bins.missing) for own in tally.bins]
    return bins, np.array(counts, float).T
