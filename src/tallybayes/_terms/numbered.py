"""A lookup whose cells are already the numbers of their categories."""

import numpy as np

from tallybayes._columns.amounts import read_codes, refuse_negative_codes
from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_lookups
from tallybayes._terms.base import Term
from tallybayes._terms.parts import Parts, cell_parts, looked_up
from tallybayes._types import Array, Names


class NumberedLookup(Term):
    """`table[starts[column] + code]`. A code of `sizes[column]` or more gives no evidence."""

    def __init__(self, columns: Names, starts: Array, sizes: Array, table: Array) -> None:
        self.columns, self.table = columns, table
        self.starts, self.sizes, self._padded = starts, sizes, padded(table)

    def add_scores(self, table: Table, scores: Array) -> None:
        if add_lookups(read_codes(table, self.columns), self.starts, self.sizes, self._padded, scores):
            refuse_negative_codes(table, self.columns)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        codes = read_codes(table, self.columns)
        known = (codes >= 0) & (codes < self.sizes)
        scores = looked_up(self.table, np.where(known, self.starts + codes, 0), classes)
        return [cell_parts(self.columns, np.where(known, scores, np.nan), codes.item)]
