"""Terms that are linear in numeric columns, dense or sparse."""

from functools import cached_property

import numpy as np

from tallybayes._columns.amounts import LARGEST, NOT_NEGATIVE, Amounts, read_amounts, read_numbers
from tallybayes._columns.table import Compressed, MatrixTable, Table
from tallybayes._kernels.lanes import LANES, padded
from tallybayes._kernels.scoring import add_dense_products, add_narrow_products, add_products
from tallybayes._terms.base import (
    Parts,
    Term,
    cell_parts,
    finite_log,
    for_each_row,
    looked_up,
    rows_of,
    summary_parts,
)
from tallybayes._types import Array, Names

_LISTED = 1000  # in a wider table, the columns that are zero are explained together


def _add(x: Array | Compressed, table: Array, scores: Array) -> None:
    if isinstance(x, Compressed):
        add_products(*x, table, scores)
    else:
        add_dense_products(x, table, scores)


def _sparse(x: Array | Compressed) -> Compressed:
    """The entries that are not zero."""
    if not isinstance(x, Compressed):
        x = MatrixTable(x).compressed(range(x.shape[1]))
    kept = np.flatnonzero(x.values)
    return Compressed(kept.searchsorted(x.bounds), x.columns[kept], x.values[kept])


def _dense(x: Compressed, width: int) -> Array:
    cells = np.bincount(rows_of(x.bounds) * width + x.columns, x.values, (len(x.bounds) - 1) * width)
    return cells.astype(float, copy=False).reshape(-1, width)


class Linear(Term):
    """`slope * x + intercept` for each cell that is not missing; both have a row per column.

    Amounts cannot be negative. With `binary`, any positive one is 1.
    """

    def __init__(
        self, columns: Names, slope: Array, intercept: Array | None = None, binary: bool = False
    ) -> None:
        self.columns, self.intercept, self.binary = columns, intercept, binary
        self._padded = padded(slope)
        self._narrow = slope.shape[1] <= LANES // 2
        self.slope = np.ascontiguousarray(slope, float) if self._narrow else self._padded[:, : slope.shape[1]]
        self._all_zero = None if intercept is None else padded(intercept.sum(axis=0))

    @cached_property
    def _withdrawn(self) -> Array:
        """What a missing cell takes back from the score of a row of zeros."""
        assert self.intercept is not None
        return padded(-self.intercept)

    def _read(self, table: Table) -> Amounts:
        return read_amounts(table, self.columns, self.binary)

    def add_scores(self, table: Table, scores: Array) -> None:
        x, missing = self._read(table)
        if self._narrow and isinstance(x, Compressed):
            add_narrow_products(*x, self.slope, scores)
        else:
            _add(x, self._padded, scores)
        if self._all_zero is not None:
            scores += self._all_zero
            if missing is not None:
                _add(missing, self._withdrawn, scores)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        amounts, missing = self._read(table)
        x, width = _sparse(amounts), len(self.columns)
        gaps = None if missing is None else _sparse(missing)
        if self.intercept is not None and width <= _LISTED:
            cells = (
                _dense(x, width) if gaps is None else np.where(_dense(gaps, width), np.nan, _dense(x, width))
            )
            scores = cells * for_each_row(self.slope, classes) + for_each_row(self.intercept, classes)
            return [cell_parts(self.columns, scores, cells.item)]
        scores = x.values * looked_up(self.slope, x.columns, classes, rows_of(x.bounds))
        listed = Parts(self.columns, x.bounds, scores, x.values.take, x.columns)
        if self.intercept is None:
            return [listed]
        scores += looked_up(self.intercept, x.columns, classes, rows_of(x.bounds))
        return [listed, self._zeros(x, gaps, classes)]

    def _zeros(self, x: Compressed, gaps: Compressed | None, classes: Array | None) -> Parts:
        """All the cells of each row that are zero, as one part."""
        assert self._all_zero is not None
        scores = np.tile(self._all_zero, (len(x.bounds) - 1, 1))
        for cells in (x,) if gaps is None else (x, gaps):
            _add(cells._replace(values=np.ones(len(cells.values))), self._withdrawn, scores)
        scores = looked_up(scores[:, : self.slope.shape[1]], np.arange(len(scores)), classes)
        return summary_parts("(other columns)", 0.0, scores)


class SignedLinear(Linear):
    """Takes negative numbers too. With a `threshold`, a number above it is 1 and any other is 0."""

    def __init__(
        self, columns: Names, slope: Array, intercept: Array | None = None, threshold: float | None = None
    ) -> None:
        super().__init__(columns, slope, intercept, binary=threshold is not None)
        self.threshold = threshold

    def _read(self, table: Table) -> Amounts:
        return read_numbers(table, self.columns, self.threshold, signed=True)


_FARTHEST = 1e300  # past it, the two halves of a Poisson logarithm would both overflow


class Rates(Linear):
    """`slope * x + intercept` for each cell that is not missing.

    Where a column's `reference` is positive, every class also scores the log Poisson probability of `x`
    at that rate. That changes no posterior, so whoever needs only posteriors can treat this as `Linear`.
    """

    intercept: Array

    def __init__(
        self, columns: Names, slope: Array, intercept: Array, reference: Array | None = None
    ) -> None:
        super().__init__(columns, slope, intercept)
        self.reference, self._intercepts = reference, padded(intercept)

    def _shared(self, x: Array) -> Array:
        if self.reference is None:
            return np.zeros_like(x)
        from scipy.special import gammaln

        x = np.minimum(x, _FARTHEST)
        scores = x * finite_log(self.reference) - self.reference - gammaln(x + 1)
        return np.where((x == x) & (self.reference > 0), scores, 0.0)

    def add_scores(self, table: Table, scores: Array) -> None:
        x = NOT_NEGATIVE.read(table, self.columns, LARGEST)
        bounds, columns, values = MatrixTable(x, self.columns).compressed(self.columns)
        known = values == values
        # Intercepts can be large, so they are added cell by cell, and never taken back for a missing one.
        add_products(bounds, columns, np.where(known, values, 0.0), self._padded, scores)
        add_products(bounds, columns, known + 0.0, self._intercepts, scores)
        scores += self._shared(x).sum(axis=1, keepdims=True)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        x = NOT_NEGATIVE.read(table, self.columns, LARGEST)
        with np.errstate(over="ignore"):
            scores = x * for_each_row(self.slope, classes) + for_each_row(self.intercept, classes)
            return [cell_parts(self.columns, scores + self._shared(x), x.item)]
