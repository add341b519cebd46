"""Find the rows that repeat, since one that is held out alone would be scored by its own twin.

*Twins* are rows with equal cells. *Copies* are twins that also have equal labels, and did not arise apart,
but by oversampling, say.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tallybayes._columns.column import number_distinct
from tallybayes._columns.fingerprints import cell_codes
from tallybayes._columns.labels import Labels, LabelSets
from tallybayes._columns.table import Table
from tallybayes._families.text import Text
from tallybayes._limits import FEWEST_TUNING_ROWS
from tallybayes._model.model import Model
from tallybayes._tuning.sample import TuningRows
from tallybayes._types import Array, Name, Names

# Copies make up a share of some class, and a few rows more. Short of that, rows to come may repeat them too.
_COPIED_SHARE, _COPIED_ROWS = 0.4, 10
_DISPUTED_SHARE = 0.05  # This share of the average class may have a twin with other labels, as no copy has.
_UNEVENNESS = 2  # Copying treats a class's rows alike, which gives 1. Stock phrases give far more.
_CHANCE_TWINS = 0.01  # Were the columns independent, a row could expect at most this many twins.
_PROBES = 24  # The nearest neighbours of this many rows show how copies differ.
_JITTER = 0.01  # A copy's number differs by at most this many of its column's standard deviations.
_SPARSE_ROOM = 1000  # Twins are counted once the columns have so many combinations for each row.
_FAR = 1e30  # A missing number lies so far from the others.
_COLUMNS_AT_ONCE = 4  # The rows that are far from every probe are dropped after so many columns.
_STAMPED_SHARE = 0.25  # This share of the columns may tell copies apart, as a batch number does.
_MOST_COMPARED = 50  # More columns of counts than this are compared together, as the words of a text are.
_MOST_REPEATS = 10  # Texts that come more often than this, on average, are rather categories.


@dataclass
class ComparedColumn:
    """Holds a column by which rows are compared."""

    coding: Callable[[], Array]  # This is called only if the earlier columns leave many twins.
    numbers: Array | None  # A column of numbers has them here, in jitters from their mean.
    is_text: bool

    @cached_property
    def codes(self) -> Array:
        """A code that equal cells share."""
        return self.coding()

    def distances(self, first: Array, second: Array, dtype: type = float) -> Array:
        """Return how far apart cells are, from 0 if they are equal to 1 if they differ beyond jitter."""
        places = self.codes if self.numbers is None else self.numbers
        gaps: Array = places.take(first).astype(dtype) - places.take(second).astype(dtype)
        return np.minimum(np.abs(gaps, out=gaps), 1, out=gaps)

    def without_jitter(self, jitter: float) -> "ComparedColumn":
        if self.numbers is None or not jitter:
            return self
        values, places = np.unique(self.numbers, return_inverse=True)
        return replace(self, coding=lambda: np.append(0, np.diff(values) > jitter).cumsum()[places])


def _in_jitters(numbers: Array) -> Array:
    """Return a matrix's columns as rows, measured from their means."""
    known = np.abs(numbers := np.ascontiguousarray(numbers.T)) < 1e100
    numbers, rows = np.where(known, numbers, 0), np.maximum(known.sum(axis=1, keepdims=True), 1)
    numbers -= numbers.sum(axis=1, keepdims=True) / rows
    numbers *= known
    spreads = np.sqrt(np.einsum("ij,ij->i", numbers, numbers)[:, None] / rows)
    numbers /= np.where(spreads > 0, spreads, 1) * _JITTER
    numbers[~known] = _FAR
    return numbers


def _columns(plain: Model, table: Table) -> list[ComparedColumn]:
    def coding(name: Name) -> Array:
        return cell_codes(table.column(name))

    columns = []
    for block in plain.blocks:
        if not block.family.dense and len(block.columns) > _MOST_COMPARED:
            columns.append(ComparedColumn(partial(_word_codes, table, block.columns, True), None, True))
            continue
        names = [name for name in block.columns if name not in plain.schema.optional]
        measured = tuple(
            name for name in names if block.family.reads_numbers and name not in plain.schema.verbatim
        )
        numbers = (
            dict(zip(measured, _in_jitters(table.quiet_numbers(measured)), strict=True)) if measured else {}
        )
        columns += [
            ComparedColumn(partial(coding, name), numbers.get(name), block.family.reads_text)
            for name in names
        ]
    return columns


def _sizes(groups: Array) -> Array:
    """Return the number of rows in each row's group."""
    return np.bincount(groups)[groups]


def _refined(groups: Array, codes: Array) -> Array:
    """Return a code for each row's group, once the groups are split by `codes`."""
    return number_distinct(groups * (codes.max() + 1) + codes)[0]


def _set_codes(bounds: Array, members: Array) -> Array:
    """Return a code that is the same for equal sets. Set `i` holds `members[bounds[i]:bounds[i + 1]]`."""
    # Sums of random 64-bit numbers are as good as unique, and the same in any order.
    marks = np.random.default_rng(0).integers(2**64, size=members.max(initial=0) + 1, dtype=np.uint64)
    return number_distinct(np.diff(np.append(np.uint64(0), marks[members].cumsum())[bounds]))[0]


def _word_codes(table: Table, columns: Names, counts: bool) -> Array:
    """Return a code that rows share if the same columns are above zero and, given `counts`, equal."""
    bounds, positions, amounts = table.compressed(columns, True)
    present = np.flatnonzero(amounts > 0)
    words = positions[present].astype(np.int64)
    if counts and len(words):
        words = _refined(words, np.unique(amounts[present], return_inverse=True)[1])
    return _set_codes(present.searchsorted(bounds), words)


def rarest_labels(labels: LabelSets) -> Array:
    """Return a code for each row's rarest label."""
    rarity, rarest = 1 + (-np.bincount(labels.codes)).argsort().argsort(), np.zeros(labels.rows, np.int64)
    np.maximum.at(rarest, labels.owners(), rarity[labels.codes])
    return number_distinct(rarest)[0]


def _classes_and_outcomes(labels: Labels | LabelSets) -> tuple[Array, Array]:
    """Return codes for the class by which each row would be oversampled, and for all of its labels.

    A row of several labels would be oversampled for the rarest.
    """
    if isinstance(labels, Labels):
        return labels.codes, labels.codes
    return rarest_labels(labels), _set_codes(labels.bounds, labels.codes)


def _copies(columns: list[ComparedColumn], y: Array, outcomes: Array) -> Array | None:
    """Return a code that each row shares with its copies, or None if few repeat, or may do so by nature."""
    rows = np.bincount(y)
    twins, room = np.zeros(len(y), np.int64), 1
    for column in columns:
        twins, room = twins * (size := int(column.codes.max()) + 1) + column.codes, room * size
        if room > _SPARSE_ROOM * len(y) or column is columns[-1]:
            twins, firsts = number_distinct(twins)
            room = len(firsts)
            if (np.bincount(y, _sizes(twins) > 1) < _COPIED_SHARE * rows + _COPIED_ROWS).all():
                return None
    chance_twins = len(y) * math.prod(
        0 if each.is_text else _sizes(each.codes).mean() / len(y) for each in columns
    )
    categories = max(
        (each.codes.max() + 1 for each in columns if each.numbers is None and not each.is_text), default=0
    )
    copies, originals = _refined(twins, outcomes), twins.max() + 1
    sizes = _sizes(copies)
    natural = (
        originals < FEWEST_TUNING_ROWS
        or chance_twins > _CHANCE_TWINS
        or categories > originals / 2  # The rows are of products, say, which will be met again.
        or (np.bincount(y, sizes < _sizes(twins)) / rows).mean() > _DISPUTED_SHARE
        or (np.bincount(y, sizes) * np.bincount(y, 1 / sizes) / rows**2).max() > _UNEVENNESS
    )
    return None if natural else copies


def _nearest(columns: list[ComparedColumn], rows: int, farthest: int) -> list[tuple[Any, Any]]:
    """Return the first few rows, each with its nearest neighbour, if that is less than so far from it."""
    probes = np.arange(min(_PROBES, rows))
    near, distances = np.arange(rows), np.zeros((len(probes), rows), np.float32)
    distances[probes, probes] = np.inf
    for done, column in enumerate(columns, 1):
        distances += column.distances(probes[:, None], near, np.float32)
        if done > farthest and done % _COLUMNS_AT_ONCE == 0:
            close = np.flatnonzero(distances.min(axis=0) < farthest)
            near, distances = near[close], distances.take(close, axis=1)
            if not len(near):
                return []
    return [
        (probe, near[distances[probe].argmin()]) for probe in np.flatnonzero(distances.min(axis=1) < farthest)
    ]


def _as_copied(columns: list[ComparedColumn], rows: int) -> list[ComparedColumn]:
    """Return the columns in which near-copies agree, without their jitter, or none if copies are exact."""
    found = _nearest(columns, rows, max(1, int(_STAMPED_SHARE * len(columns))) + 1)
    if len(found) < _PROBES / 4:
        return []
    typical = [float(np.median(column.distances(*np.transpose(found)))) for column in columns]
    # The jitter is three standard deviations of the gap between two copies, several times the nearest gap.
    kept = [
        column.without_jitter(20 * each) for column, each in zip(columns, typical, strict=True) if each < 1
    ]
    return kept if any(typical) else []


def with_copies_pooled(plain: Model, rows: TuningRows) -> TuningRows:
    """Return one row for each set of copies or near-copies, with the weight of them all."""
    columns, (y, outcomes) = _columns(plain, rows.table), _classes_and_outcomes(rows.labels)
    copies = _copies(_as_copied(columns, len(y)), y, outcomes)
    if copies is None and (copies := _copies(columns, y, outcomes)) is None:
        return rows
    # The sets come in order of first appearance, which is as random as the rows' order.
    firsts = np.sort(np.unique(copies, return_index=True)[1])
    pooled, weights = rows.take(firsts), np.bincount(copies, rows.labels.row_weights())[copies[firsts]]
    return pooled._replace(labels=pooled.labels._replace(weights=weights))


def word_twins(plain: Model, table: Table) -> Array | None:
    """Return a code that rows share if they have the same words, in texts, bags or columns of counts.

    Return None if no rows do, or if the texts are so few that they are categories, which will be met again.
    """
    groups = np.zeros(table.rows, np.int64)
    for block in (block for block in plain.blocks if plain.schema.optional.isdisjoint(block.columns)):
        if isinstance(block.family, Text):
            groups = _refined(groups, table.column(block.columns[0]).distinct()[0])
        elif not block.family.dense:
            groups = _refined(groups, _word_codes(table, block.columns, counts=False))
    return (
        groups
        if max(FEWEST_TUNING_ROWS, table.rows / _MOST_REPEATS) <= groups.max() + 1 < table.rows
        else None
    )
