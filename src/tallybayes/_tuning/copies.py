"""Pool rows that were copied, as by oversampling. Held out singly, each would be scored by its own twin."""

from typing import NamedTuple

import numpy as np

from tallybayes._columns.column import number_distinct
from tallybayes._model.model import Model
from tallybayes._tuning.sample import FEWEST_ROWS, TuningRows
from tallybayes._types import Array

# Copies make up a share of some class, and a few rows more. Short of that, rows to come may repeat them too.
_COPIED_SHARE, _COPIED_ROWS = 0.4, 10
_DISPUTED_SHARE = 0.05  # of the average class, that may have a twin in another class, as no copy has
_UNEVENNESS = 2  # copying treats a class's rows alike, which gives 1; stock phrases give far more
_CHANCE_TWINS = 0.01  # that a row may expect, were the columns independent
_PROBES = 24  # rows whose nearest neighbours show how copies differ
_JITTER = 0.01  # the most by which a copy's number differs, in its column's standard deviations
_STAMPED_SHARE = 0.25  # of the columns, that may tell copies apart, as a batch number does


class ComparedColumn(NamedTuple):
    """One column."""

    codes: Array  # the same for equal cells
    numbers: Array | None  # in standard deviations, if it holds numbers
    is_text: bool

    def distances(self, first: Array | int, second: Array | slice) -> Array:
        """From 0 for equal cells to 1 for those that differ by more than jitter."""
        if self.numbers is None:
            return (self.codes[first] != self.codes[second]).astype(float)
        return np.minimum(np.abs(self.numbers[first] - self.numbers[second]) / _JITTER, 1)

    def without_jitter(self, jitter: float) -> "ComparedColumn":
        if self.numbers is None or not jitter:
            return self
        values, places = np.unique(self.numbers, return_inverse=True)
        return self._replace(codes=np.append(0, np.diff(values) > jitter).cumsum()[places])


def _columns(plain: Model, rows: TuningRows) -> list[ComparedColumn]:
    columns = []
    for block in plain.blocks:
        for name in (name for name in block.columns if name not in plain.schema.optional):
            numbers = None
            if block.family.reads_numbers and name not in plain.schema.verbatim:
                numbers = rows.table.numbers([name], lenient=[name])[:, 0]
                known = np.abs(numbers) < 1e100
                spread = numbers[known].std() if known.any() else 0
                numbers = np.where(known, numbers / (spread or 1), np.finfo(float).max / 1e4)
            columns.append(
                ComparedColumn(rows.table.column(name).distinct()[0], numbers, block.family.reads_text)
            )
    return columns


def _sizes(groups: Array) -> Array:
    """For each row, the number of rows in its group."""
    return np.bincount(groups)[groups]


def _refined(groups: Array, codes: Array) -> Array:
    return number_distinct(groups * (codes.max() + 1) + codes)[0]


def _copies(columns: list[ComparedColumn], y: Array) -> Array | None:
    """A number that each row shares with its copies. None if few rows repeat, or they may do so by nature."""
    rows = np.bincount(y)
    twins, chance_twins, categories = np.zeros(len(y), np.int64), float(len(y)), 0
    for codes, numbers, is_text in columns:
        twins = _refined(twins, codes)
        if (np.bincount(y, _sizes(twins) > 1) < _COPIED_SHARE * rows + _COPIED_ROWS).all():
            return None
        chance_twins *= 0 if is_text else _sizes(codes).mean() / len(y)
        if numbers is None and not is_text:
            categories = max(categories, codes.max() + 1)
    copies, originals = _refined(twins, y), twins.max() + 1
    sizes = _sizes(copies)
    natural = (
        originals < FEWEST_ROWS
        or chance_twins > _CHANCE_TWINS
        or categories > originals / 2  # the rows are of products, say, which will be met again
        or (np.bincount(y, sizes < _sizes(twins)) / rows).mean() > _DISPUTED_SHARE
        or (np.bincount(y, sizes) * np.bincount(y, 1 / sizes) / rows**2).max() > _UNEVENNESS
    )
    return None if natural else copies


def _as_copied(columns: list[ComparedColumn], rows: int) -> list[ComparedColumn]:
    """The columns in which near-copies agree, without their jitter. Empty if that is no news."""
    stamped, found = max(1, int(_STAMPED_SHARE * len(columns))), []
    for probe in range(min(_PROBES, rows)):
        near, distances = np.delete(np.arange(rows), probe), np.zeros(rows - 1)
        for column in columns:
            distances += column.distances(probe, near)
            near, distances = near[close := distances < stamped + 1], distances[close]
            if not len(near):
                break
        else:
            found.append((probe, near[distances.argmin()]))
    if len(found) < _PROBES / 4:
        return []
    typical = [float(np.median(column.distances(*np.transpose(found)))) for column in columns]
    # Three standard deviations of the gap between two copies, which is several times that to the nearest.
    kept = [
        column.without_jitter(20 * each * _JITTER)
        for column, each in zip(columns, typical, strict=True)
        if each < 1
    ]
    return kept if any(typical) else []


def with_copies_pooled(plain: Model, rows: TuningRows) -> TuningRows:
    """One row stands for each set of copies or near-copies, with the weight of them all."""
    # A bag has one weight, with which it cannot learn rows by heart.
    if not all(block.family.dense for block in plain.blocks):
        return rows
    columns, y = _columns(plain, rows), rows.labels.codes
    copies = _copies(_as_copied(columns, len(y)), y)
    if copies is None and (copies := _copies(columns, y)) is None:
        return rows
    # In order of first appearance, which is as random as the rows' order.
    firsts = np.sort(np.unique(copies, return_index=True)[1])
    pooled = rows.take(firsts)
    return pooled._replace(
        labels=pooled.labels._replace(weights=np.bincount(copies, rows.labels.weights)[copies[firsts]])
    )
