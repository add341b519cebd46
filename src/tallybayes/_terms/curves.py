"""A term that is a parabola in each column: the logarithm of a normal density."""

from dataclasses import dataclass

import numpy as np

from tallybayes._columns.amounts import LARGEST, POSITIVE
from tallybayes._columns.table import MatrixTable, Table
from tallybayes._kernels.decisions import split_quadratics
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_pieces, add_quadratics
from tallybayes._terms.base import Parts, Term, cell_parts, looked_up
from tallybayes._types import Array, Name, Names


class Quadratic(Term):
    """`peak - ((x - centre) * scale) ** 2`; each table has a row per column and a cell per class."""

    def __init__(self, columns: Names, centre: Array, scale: Array, peak: Array) -> None:
        self.columns, self.centre, self.scale, self.peak = columns, centre, scale, peak
        # Summed in order, as the kernel sums them in a row that has gaps.
        peaks = np.concatenate([peak, peak.cumsum(axis=0)[-1:]])
        self._padded = padded(centre), padded(scale), padded(peaks)

    def add_scores(self, table: Table, scores: Array) -> None:
        x = table.numbers(self.columns)
        if add_quadratics(x, *self._padded, scores):
            table.check_unusual(x, self.columns, LARGEST)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        x = table.numbers(self.columns)
        tables = [np.ascontiguousarray(each.T) for each in (self.centre, self.scale, self.peak)]
        if classes is None:
            classes = np.arange(self.peak.shape[1])[:, None].repeat(len(x), axis=1)
        scores = np.empty((len(classes), *x.shape))
        for own, out in zip(classes, scores, strict=True):
            split_quadratics(x, *tables, np.ascontiguousarray(own), out)
        return [cell_parts(self.columns, scores, x.item)]


@dataclass
class Logarithmic(Term):
    """`inner` at `log x`, less `log x` in each column that gives evidence.

    That last part makes it a density of `x`. It is the same for every class, so it changes no posterior.
    """

    inner: Quadratic

    def __post_init__(self) -> None:
        self.columns = self.inner.columns
        self._varies = self.inner.scale.any(axis=1)

    def _shared(self, logs: Array) -> Array:
        return np.where(self._varies & (logs == logs), -logs, 0.0)

    def add_scores(self, table: Table, scores: Array) -> None:
        logs = np.log(POSITIVE.read(table, self.columns, LARGEST))
        self.inner.add_scores(MatrixTable(logs, self.columns), scores)
        scores += self._shared(logs).sum(axis=1, keepdims=True)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        x = POSITIVE.read(table, self.columns, LARGEST)
        logs = np.log(x)
        (parts,) = self.inner.split(MatrixTable(logs, self.columns), classes)
        return [parts._replace(scores=parts.scores + self._shared(logs).ravel(), values=x.take)]


class Piecewise(Term):
    """`curves[class]` has a row `(start, origin, a, b, c)` for each piece, sorted by start.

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
