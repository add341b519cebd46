"""A term that gives each class a curve of any shape along one numeric column."""

import numpy as np

from tallybayes._columns.amounts import LARGEST
from tallybayes._columns.table import Table
from tallybayes._kernels.scoring import add_pieces
from tallybayes._terms.base import Term
from tallybayes._terms.parts import Parts, cell_parts, looked_up
from tallybayes._types import Array, Name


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
