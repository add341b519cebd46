"""Terms that are linear in numeric columns, dense or sparse."""

from functools import cached_property

import numpy as np

from tallybayes._columns.amounts import Amounts, read_amounts, read_numbers
from tallybayes._columns.table import Compressed, Table
from tallybayes._kernels.lanes import LANES, padded
from tallybayes._kernels.scoring import add_dense_products, add_narrow_products, add_products
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Names

_LISTED = 1000  # in a wider table, the columns that are zero are explained together


def _add(x: Array | Compressed, table: Array, scores: Array) -> None:
    if isinstance(x, Compressed):
        add_products(*x, table, scores)
    else:
        add_dense_products(x, table, scores)


def _only_row(x: Array | Compressed, width: int) -> Array:
    return np.bincount(x.columns, x.values, width) if isinstance(x, Compressed) else x[0]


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

    def parts(self, row: Table) -> list[Part]:
        amounts, missing = self._read(row)
        x = _only_row(amounts, len(self.columns))
        listed = x != 0
        if self.intercept is None:
            return [
                Part(self.columns[j], x[j].item(), x[j] * self.slope[j])
                for j in np.flatnonzero(listed).tolist()
            ]
        known = np.ones(len(x), bool) if missing is None else _only_row(missing, len(x)) == 0
        listed = known if len(x) <= _LISTED else listed
        parts = [
            Part(self.columns[j], x[j].item(), x[j] * self.slope[j] + self.intercept[j])
            for j in np.flatnonzero(listed).tolist()
        ]
        if (rest := known & ~listed).any():
            parts.append(Part("(other columns)", 0.0, self.intercept[rest].sum(axis=0)))
        return parts


class SignedLinear(Linear):
    """Takes negative numbers too. With a `threshold`, a number above it is 1 and any other is 0."""

    def __init__(
        self, columns: Names, slope: Array, intercept: Array | None = None, threshold: float | None = None
    ) -> None:
        super().__init__(columns, slope, intercept, binary=threshold is not None)
        self.threshold = threshold

    def _read(self, table: Table) -> Amounts:
        return read_numbers(table, self.columns, self.threshold, signed=True)
