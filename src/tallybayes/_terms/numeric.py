"""Score numeric columns by straight lines, by parabolas, and by curves that are pieced from parabolas."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes._columns.amounts import LARGEST, NOT_NEGATIVE, POSITIVE, Amounts, read_amounts, read_numbers
from tallybayes._columns.table import Compressed, MatrixTable, Table
from tallybayes._kernels.lanes import LANES, padded
from tallybayes._kernels.scoring import (
    add_dense_products,
    add_narrow_products,
    add_pieces,
    add_products,
    add_quadratics,
    split_quadratics,
)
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
from tallybayes._types import Array, Name, Names

WIDEST_ITEMISED = 1000  # In a wider table, the columns that are zero are explained together.


def _add(x: Array | Compressed, table: Array, scores: Array) -> None:
    if isinstance(x, Compressed):
        add_products(*x, table, scores)
    else:
        add_dense_products(x, table, scores)


def _sparse(x: Array | Compressed) -> Compressed:
    """Return the entries of a matrix that are not zero."""
    if not isinstance(x, Compressed):
        x = MatrixTable(x).compressed(range(x.shape[1]))
    kept = np.flatnonzero(x.values)
    return Compressed(kept.searchsorted(x.bounds), x.columns[kept], x.values[kept])


def _dense(x: Compressed, width: int) -> Array:
    cells = np.bincount(rows_of(x.bounds) * width + x.columns, x.values, (len(x.bounds) - 1) * width)
    return cells.astype(float, copy=False).reshape(-1, width)


class Linear(Term):
    """Each cell that is not missing adds `slope * x + intercept`. Both tables are by column and class.

    With a `threshold`, a number above it counts as 1 and any other as 0. Unless the term is `signed`, it
    refuses negative numbers, and the only threshold is 0.
    """

    def __init__(
        self,
        columns: Names,
        slope: Array,
        intercept: Array | None = None,
        threshold: float | None = None,
        signed: bool = False,
    ) -> None:
        self.columns, self.intercept, self.threshold, self.signed = columns, intercept, threshold, signed
        self.binary, self._itemised = threshold is not None, len(columns) <= WIDEST_ITEMISED
        self._padded = padded(slope)
        self._narrow = slope.shape[1] <= LANES // 2
        self.slope = np.ascontiguousarray(slope, float) if self._narrow else self._padded[:, : slope.shape[1]]
        self._all_zero = None if intercept is None else padded(intercept.sum(axis=0))

    @cached_property
    def _withdrawn(self) -> Array:
        """The scores that a missing cell takes back from those of a row of zeros."""
        assert self.intercept is not None
        return padded(-self.intercept)

    def _read(self, table: Table) -> Amounts:
        if self.signed:
            return read_numbers(table, self.columns, self.threshold, signed=True)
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
        if self.intercept is not None and self._itemised:
            cells = _dense(x, width)
            if gaps is not None:
                cells[_dense(gaps, width) > 0] = np.nan
            scores = cells * for_each_row(self.slope, classes) + for_each_row(self.intercept, classes)
            return [cell_parts(self.columns, scores, cells.item)]
        scores = x.values * looked_up(self.slope, x.columns, classes, rows_of(x.bounds))
        listed = Parts(self.columns, x.bounds, scores, x.values.take, x.columns)
        if self.intercept is None:
            return [listed]
        scores += looked_up(self.intercept, x.columns, classes, rows_of(x.bounds))
        return [listed, self._zeros(x, gaps, classes)]

    def itemised(self) -> Term:
        term = copy(self)
        term._itemised = True
        return term

    def _zeros(self, x: Compressed, gaps: Compressed | None, classes: Array | None) -> Parts:
        """Return one part for each row, which stands for all its cells that are zero."""
        assert self._all_zero is not None
        scores = np.tile(self._all_zero, (len(x.bounds) - 1, 1))
        for cells in (x,) if gaps is None else (x, gaps):
            _add(cells._replace(values=np.ones(len(cells.values))), self._withdrawn, scores)
        scores = looked_up(scores[:, : self.slope.shape[1]], np.arange(len(scores)), classes)
        return summary_parts("(other columns)", 0.0, scores)


_FARTHEST = 1e300  # Past this, the two halves of a Poisson logarithm would both overflow.


@dataclass
class Rates(Term):
    """Each cell that is not missing adds `slope * x + intercept`, however large the intercept is.

    Where a column's `reference` is positive, every class also scores the log Poisson probability of `x`
    at that rate. That changes no posterior.
    """

    columns: Names
    slope: Array
    intercept: Array
    reference: Array | None = None

    def __post_init__(self) -> None:
        self._padded, self._intercepts = padded(self.slope), padded(self.intercept)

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


@dataclass
class Quadratic(Term):
    """Each cell adds `peak - ((x - centre) * scale) ** 2`. The three tables are by column and class.

    A `logarithmic` term takes `log x` for `x`, and also subtracts `log x` in each column that gives evidence.
    That makes it a density of `x`, and changes no posterior.
    """

    columns: Names
    centre: Array
    scale: Array
    peak: Array
    logarithmic: bool = False

    def __post_init__(self) -> None:
        # The peaks are summed in order, as the kernel sums them in a row that has gaps.
        peaks = np.concatenate([self.peak, self.peak.cumsum(axis=0)[-1:]])
        self._padded = padded(self.centre), padded(self.scale), padded(peaks)

    def _read(self, table: Table) -> Array:
        if self.logarithmic:
            return np.log(POSITIVE.read(table, self.columns, LARGEST))
        return table.numbers(self.columns)

    @cached_property
    def _varies(self) -> Array:
        return np.asarray(self.scale.any(axis=1))

    def _shared(self, logs: Array) -> Array:
        return np.where(self._varies & (logs == logs), -logs, 0.0)

    def add_scores(self, table: Table, scores: Array) -> None:
        x = self._read(table)
        if add_quadratics(x, *self._padded, scores):
            table.check_unusual(x, self.columns, LARGEST)
        if self.logarithmic:
            scores += self._shared(x).sum(axis=1, keepdims=True)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        x = self._read(table)
        tables = [np.ascontiguousarray(each.T) for each in (self.centre, self.scale, self.peak)]
        if classes is None:
            classes = np.arange(self.peak.shape[1])[:, None].repeat(len(x), axis=1)
        scores = np.empty((len(classes), *x.shape))
        for own, out in zip(classes, scores, strict=True):
            split_quadratics(x, *tables, np.ascontiguousarray(own), out)
        if self.logarithmic:
            scores, x = scores + self._shared(x), table.numbers(self.columns)
        return [cell_parts(self.columns, scores, x.item)]


class Piecewise(Term):
    """Each class has a curve, with a row `(start, origin, a, b, c)` for each piece, sorted by start.

    A cell scores `a + t * (b + t * c)`, with `t = x - origin`, in the last piece that starts at or below
    it. Each class's first piece starts at minus infinity. A missing cell scores nothing.
    """

    def __init__(self, column: Name, curves: list[Array]) -> None:
        self.column, self.curves = column, curves
        self._pieces = np.concatenate(curves)
        self._bounds = np.cumsum([0, *map(len, curves)], dtype=np.int64)

    def add_scores(self, table: Table, scores: Array) -> None:
        x = table.numbers([self.column])
        if add_pieces(x.ravel(), self._bounds, self._pieces, scores):
            table.check_unusual(x, [self.column], LARGEST)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        x, scores = table.numbers([self.column]), np.zeros((table.rows, len(self.curves)))
        self.add_scores(table, scores)
        scores[np.isnan(x[:, 0])] = np.nan
        return [cell_parts([self.column], looked_up(scores, np.arange(table.rows)[:, None], classes), x.item)]
