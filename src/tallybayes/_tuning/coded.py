"""Hold a column's rows as the codes of bins or categories, and score them without the rows themselves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes._families.ratios import bell_ratio, bin_ratio, category_ratio, powers
from tallybayes._terms.axes import Axis, Bins, Categories
from tallybayes._terms.layout import GridLayout
from tallybayes._tuning.holdout import Cycles, Entries, Holdout
from tallybayes._types import Array, Name

_COARSE_BINS, _COARSEST_BINS = 32, 6
_FEWEST_ROWS = 3  # A category needs this many rows to have a place in a pair.
_MOST_CATEGORIES = 20_000


def cuts(rows: Array, most: int) -> Array:
    """Return the places of the values at which `most` bins end, given how many rows have each, in order."""
    if len(rows) <= most:
        return np.arange(len(rows) - 1)
    # By the square root, a crowded value does not use up the bins that the rarer ones need.
    widths = np.sqrt(rows)
    return np.flatnonzero(np.diff(((widths.cumsum() - widths / 2) / widths.sum() * most).astype(int)))


@dataclass(eq=False)
class Coded:
    """This is one reading of a column of the sample, or of the difference between two."""

    columns: tuple[Name, ...]
    axis: Axis
    codes: Array
    cycles: Cycles | None = None  # A part of a date is judged on other cycles than it was counted in.
    hidden: Array | None = None  # This masks the judged rows whose value is to give no evidence.
    are_codes: bool = False  # If so, the numbers measure nothing, so they stand in no difference or sum.

    def __post_init__(self) -> None:
        self.codes = np.asarray(self.codes, np.int32)

    @property
    def transient(self) -> bool:
        return self.axis.part == "time"

    def hide(self, evidence: Array) -> None:
        """Clear the evidence of the hidden rows."""
        if self.hidden is not None:
            evidence *= ~self.hidden

    @cached_property
    def powers(self) -> Array:
        assert isinstance(self.axis, Bins)
        return powers(self.axis)

    @cached_property
    def coarse(self) -> "Coded":
        """The column as it stands in pairs: with neighbouring bins joined, or without the rare categories."""
        return self._with_fewer_bins(_COARSE_BINS) if self.axis.ordered else self._without_rare_categories()

    @cached_property
    def coarsest(self) -> "Coded":
        """The column as pairs are screened."""
        return self._with_fewer_bins(_COARSEST_BINS) if self.axis.ordered else self

    @cached_property
    def order(self) -> Array:
        """The rows of a coarse column, sorted by their codes."""
        return self.codes.astype(np.uint16).argsort(kind="stable")

    def _with_fewer_bins(self, most: int) -> "Coded":
        axis = self.axis
        assert isinstance(axis, Bins)
        if axis.ordered <= most:
            return self
        rows = np.bincount(self.codes, minlength=axis.size)
        ends = np.append(cuts(rows[: axis.ordered], most), np.arange(axis.ordered - 1, len(axis.edges)))
        bins = replace(axis, edges=axis.edges[ends])
        recoded = ends.searchsorted(np.arange(axis.size)).astype(np.int32)
        recoded[axis.missing] = bins.missing
        return replace(self, axis=bins, codes=recoded.take(self.codes))

    def _without_rare_categories(self) -> "Coded":
        axis = self.axis
        assert isinstance(axis, Categories)
        rows = np.bincount(self.codes, minlength=axis.size)[: axis.missing]
        common = np.argsort(-rows, kind="stable")[: min(_MOST_CATEGORIES, (rows >= _FEWEST_ROWS).sum())]
        categories = Categories([axis.spellings[code] for code in common.tolist()], axis.are_codes)
        recoded = np.full(axis.size, categories.other, np.int32)
        recoded[common], recoded[axis.missing] = np.arange(len(common)), categories.missing
        return replace(self, axis=categories, codes=recoded.take(self.codes))


def entries_of(columns: Sequence[Coded], holdout: Holdout) -> Entries:
    return holdout.entries(np.array([each.codes for each in columns]), [each.axis.size for each in columns])


def _bell(columns: Sequence[Coded], entries: Entries) -> Array:
    """Return the entries' held-out ratios under a bell curve for each column and class."""
    by_cell, sizes = np.hstack([each.powers for each in columns]), [each.axis.size for each in columns]
    counts = np.ascontiguousarray(entries.counts.transpose(2, 0, 1))
    moments = np.add.reduceat(by_cell[:, None, None] * counts, np.cumsum([0, *sizes[:-1]]), axis=3)
    places = entries.folds * len(columns) + np.arange(len(columns)).repeat(sizes).take(entries.cells)
    at = by_cell.take(entries.cells, axis=1)
    moments = moments.reshape(*moments.shape[:2], -1).take(places, axis=2) - at[:, None] * entries.own
    return bell_ratio(moments, at, entries.shares)


def held_out_scores(
    columns: Sequence[Coded], holdout: Holdout, bandwidths: Sequence[float] = (0,), bell: bool = False
) -> tuple[Entries, Array]:
    """Return the entries of columns that are judged alike, and their log ratios by view, class and entry.

    Bins have a view for each bandwidth, and then any bell curve. Categories have just one.
    """
    entries = entries_of(columns, holdout.apart(columns[0].cycles))
    layout = GridLayout([each.axis for each in columns])
    if columns[0].axis.ordered:
        blurred: Any = entries.blurred(layout, bandwidths) if bandwidths else []
        ratios = [bin_ratio(counts, entries.shares) for counts in blurred]
        ratios += [_bell(columns, entries)] if bell else []
    else:
        ratios = [category_ratio(entries.held_out(), entries.shares)]
    return entries, np.log(np.array(ratios, np.float32)) * layout.speaks.take(entries.cells)
