"""A term that is a parabola in each column: the logarithm of a bell curve."""

import numpy as np

from tallybayes._columns.measures import LARGEST
from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_quadratics
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Names


class Quadratic(Term):
    """`peak - ((x - centre) * scale) ** 2`; each table has a row per column and a cell per class."""

    def __init__(self, columns: Names, centre: Array, scale: Array, peak: Array) -> None:
        self.columns, self.centre, self.scale, self.peak = columns, centre, scale, peak
        self._padded = padded(centre), padded(scale), padded(peak)

    def add_scores(self, table: Table, scores: Array) -> None:
        x = table.numbers(self.columns)
        if add_quadratics(x, *self._padded, scores):
            table.check_unusual(x, self.columns, LARGEST)

    def parts(self, row: Table) -> list[Part]:
        x = row.numbers(self.columns)[0]
        with np.errstate(over="ignore"):
            scores = self.peak - ((x[:, None] - self.centre) * self.scale) ** 2
        return [Part(self.columns[j], x[j].item(), scores[j]) for j in np.flatnonzero(x == x).tolist()]
