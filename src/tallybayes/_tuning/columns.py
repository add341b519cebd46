"""Candidate terms for single columns of numbers or categories."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tallybayes._families.categorical import levels_of
from tallybayes._families.ratios import BANDWIDTHS, VIEWS, bell_ratio, category_ratio, powers, ratio
from tallybayes._families.tuned_tables import Binned, TunedCategorical
from tallybayes._limits import TABLE_CELLS
from tallybayes._model.block import Block
from tallybayes._terms.layout import Axis, Bins, Categories, GridLayout
from tallybayes._tuning.holdout import Holdout
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._types import Array, Name, Names

_BINS = 256
_HIDDEN_SHARE = 0.1  # of the judged rows, in which a value that is also read as text counts as unseen


class Coded(NamedTuple):
    """One reading of a column of the sample, or of the difference between two."""

    columns: tuple[Name, ...]
    axis: Axis
    codes: Array
    holdout: Holdout
    cycle: float = 0  # the seconds after which a part of a date comes round again
    hidden: Array | None = None  # the judged rows whose value is to give no evidence

    @property
    def transient(self) -> bool:
        return self.axis.part == "time"

    def speaks(self, judged: int) -> Array:
        """For each judged row, whether its code gives evidence."""
        speaks = self.codes[:judged] != self.axis.silent
        return speaks if self.hidden is None else speaks & ~self.hidden

    def held_out_counts(self, bandwidths: Sequence[float], holdout: Holdout | None = None) -> Array:
        holdout = holdout or self.holdout
        counts = holdout.count(self.codes, self.axis.size)
        return holdout.counts_at(GridLayout([self.axis]), counts, self.codes, bandwidths)

    def evidence(self, bandwidths: Sequence[float]) -> Array:
        """By bandwidth, class and judged row."""
        shares, smoothed = self.holdout.shares, ratio if self.axis.ordered else category_ratio
        ratios = [smoothed(counts, shares) for counts in self.held_out_counts(bandwidths)]
        return np.log(ratios) * self.speaks(shares.shape[1])


class ColumnReading(NamedTuple):
    """One way to read some columns."""

    candidates: Candidates
    paired: Sequence[Coded] = ()  # what may stand in pairs
    on_trial: bool = False  # whether it is left out unless it adds to the other readings


def cuts(rows: Array, most: int) -> Array:
    """Given how many rows have each value, in order: the values after which one of `most` bins ends."""
    if len(rows) <= most:
        return np.arange(len(rows) - 1)
    # By the square root, a crowded value does not use up the bins that the rarer ones need.
    widths = np.sqrt(rows)
    return np.flatnonzero(np.diff(((widths.cumsum() - widths / 2) / widths.sum() * most).astype(int)))


def choose_bins(numbers: Array, most: int, **options: Any) -> Bins:
    values, rows = np.unique(numbers[numbers == numbers], return_counts=True)
    ends = cuts(rows, most)
    return Bins(np.unique(values[ends] / 2 + values[ends + 1] / 2), **options)


def most_bins(columns: int, sample: Sample) -> int:
    return int(np.clip(TABLE_CELLS // 8 // (sample.classes * columns), 4, _BINS))


def informative(columns: Sequence[Coded]) -> list[int]:
    """The places of the columns that vary, leaving out any that splits the rows as an earlier one does."""
    places: dict[bytes, int] = {}
    for place, (_, axis, codes, *_) in enumerate(columns):
        # Each row is named by the last row with its code, which is the same however the values are named.
        lasts = np.zeros(axis.size, np.int32)
        lasts[codes] = np.arange(len(codes))
        if codes.min() < codes.max():
            places.setdefault(codes.tobytes() if axis.ordered else lasts[codes].tobytes(), place)
    return list(places.values())


def _views(column: Coded) -> list[Array]:
    axis, holdout = column.axis, column.holdout
    assert isinstance(axis, Bins)
    by_code = powers(axis)
    at = by_code.take(column.codes[: len(holdout.fold_of)], axis=1)
    moments = (
        (by_code @ holdout.count(column.codes, axis.size)).transpose(1, 2, 0).take(holdout.fold_of, axis=2)
    )
    bell = bell_ratio(moments - at[:, None] * holdout.own, at, holdout.shares)
    return [*column.evidence(BANDWIDTHS), np.log(bell.astype(np.float32))]


def stored_axes(columns: Sequence[Coded], names: Names = ()) -> tuple[Names, list[Any], list[list[int]]]:
    """A block's columns, which begin with `names`, and its family's `axes` and `sources`."""
    places = {
        name: j for j, name in enumerate(dict.fromkeys([*names, *(n for c in columns for n in c.columns)]))
    }
    sources = [[places[name] for name in column.columns] for column in columns]
    return names if len(names) == len(places) else tuple(places), [c.axis.stored() for c in columns], sources


def for_bins(
    columns: Sequence[Coded], sample: Sample, names: Names = (), family: type[Binned] = Binned
) -> ColumnReading:
    """The block holds the columns `names` whatever their weights, and the rest only if they earn one."""
    kept = informative(columns)

    def blocks(found: Array) -> list[Block]:
        weights = np.zeros((len(columns), VIEWS))
        weights[kept] = found.reshape(-1, VIEWS)
        firsts = {column.columns[0]: j for j, column in reversed(list(enumerate(columns)))}
        earned = np.flatnonzero(weights.any(axis=1)).tolist()
        unread = set(names).difference(columns[j].columns[0] for j in earned)
        if not (used := sorted([*earned, *(firsts[name] for name in unread)])):
            return []
        own, axes, sources = stored_axes([columns[j] for j in used], names)
        return [Block(family(weights[used].tolist(), sample.unit, axes, sources), own)]

    varied = [columns[j] for j in kept]
    evidence = [view for views in sample.map(_views, varied) for view in views]
    # The plain model's share is the bell curve of each number as it stands.
    untuned = np.outer(
        [not (each.axis.part or each.axis.slope) for each in varied], np.eye(VIEWS)[-1]
    ).ravel()
    transient = {j for j in range(len(evidence)) if varied[j // VIEWS].transient}
    return ColumnReading(Candidates(evidence, untuned, blocks, transient=transient), varied)


def categories(names: Names, sample: Sample, tally: Any = None, are_codes: bool = False) -> list[Coded]:
    """`tally` is a blank one, with any levels that are declared."""
    family = TunedCategorical([0.0] * len(names), 1.0)
    tally = family.tally(len(names), 1) if tally is None else tally.blank(1)
    family.count(tally, sample.table, names, np.zeros_like(sample.y), np.ones(len(sample.y)))
    axes = [Categories(levels_of(tally, j).spellings, are_codes) for j in range(len(names))]
    found = zip(names, axes, GridLayout(axes).reader(names).codes(sample.table), strict=True)
    return [Coded((name,), axis, codes, sample.holdout) for name, axis, codes in found]


def sometimes_unseen(column: Coded, sample: Sample) -> Coded:
    """A value that is spelt in a new way is unseen, so its words must earn the weight to stand in for it."""
    return column._replace(hidden=sample.random.random(sample.judged) < _HIDDEN_SHARE)


def for_categories(columns: Sequence[Coded], sample: Sample, plain: Block | None = None) -> ColumnReading:
    """The plain model's categories all stay in the block. Others stay only if they earn a weight."""
    kept = informative(columns)

    def blocks(found: Array) -> list[Block]:
        weights = np.zeros(len(columns))
        weights[kept] = found
        if plain is not None:
            return [
                Block(TunedCategorical(weights.tolist(), sample.unit), plain.columns, plain.tally.blank(0))
            ]
        names = tuple(columns[j].columns[0] for j in np.flatnonzero(weights).tolist())
        return [Block(TunedCategorical(weights[weights > 0].tolist(), sample.unit), names)] if names else []

    varied = [columns[j] for j in kept]
    evidence = sample.map(lambda column: column.evidence([0])[0], varied)
    return ColumnReading(Candidates(evidence, np.full(len(kept), float(plain is not None)), blocks), varied)
