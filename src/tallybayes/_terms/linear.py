"""Terms that are linear in numeric columns, dense or sparse."""

from functools import cached_property

import numpy as np

from tallybayes._columns.amounts import read_amounts
from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_products
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Names

_LISTED = 1000  # in a wider table, the columns that are zero are explained together


class Linear(Term):
    """`slope * x + intercept` for each cell that is not missing; both have a row per column.

    Amounts cannot be negative. With `binary`, any positive one is 1.
    """

    def __init__(
        self, columns: Names, slope: Array, intercept: Array | None = None, binary: bool = False
    ) -> None:
        self.columns, self.intercept, self.binary = columns, intercept, binary
        self._padded = padded(slope)
        self.slope = self._padded[:, : slope.shape[1]]
        self._all_zero = None if intercept is None else padded(intercept.sum(axis=0))

    @cached_property
    def _withdrawn(self) -> Array:
        """What a missing cell takes back from the score of a row of zeros."""
        assert self.intercept is not None
        return padded(-self.intercept)

    def add_scores(self, table: Table, scores: Array) -> None:
        x, missing = read_amounts(table, self.columns, self.binary)
        add_products(*x, self._padded, scores)
        if self._all_zero is not None:
            scores += self._all_zero
            if missing is not None:
                add_products(*missing, self._withdrawn, scores)

    def parts(self, row: Table) -> list[Part]:
        amounts, missing = read_amounts(row, self.columns, self.binary)
        x = np.bincount(amounts.columns, amounts.values, len(self.columns))
        listed = x > 0
        if self.intercept is None:
            return [
                Part(self.columns[j], x[j].item(), x[j] * self.slope[j])
                for j in np.flatnonzero(listed).tolist()
            ]
        known = np.ones(len(x), bool)
        if missing is not None:
            known[missing.columns[missing.values > 0]] = False
        listed = known if len(x) <= _LISTED else listed
        parts = [
            Part(self.columns[j], x[j].item(), x[j] * self.slope[j] + self.intercept[j])
            for j in np.flatnonzero(listed).tolist()
        ]
        if (rest := known & ~listed).any():
            parts.append(Part("(other columns)", 0.0, self.intercept[rest].sum(axis=0)))
        return parts
