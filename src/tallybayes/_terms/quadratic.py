"""A term that is a parabola in each column: the logarithm of a normal density."""

import numpy as np

from tallybayes._columns.amounts import LARGEST
from tallybayes._columns.table import Table
from tallybayes._kernels.decisions import split_quadratics
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_quadratics
from tallybayes._terms.base import Term
from tallybayes._terms.parts import Parts, cell_parts
from tallybayes._types import Array, Names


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
