"""A linear term for the distributions that have one rate: Poisson and exponential."""

import numpy as np

from tallybayes._columns.amounts import LARGEST, NOT_NEGATIVE
from tallybayes._columns.table import MatrixTable, Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_products
from tallybayes._terms.base import finite_log
from tallybayes._terms.linear import Linear
from tallybayes._terms.parts import Parts, cell_parts, for_each_row
from tallybayes._types import Array, Names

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
