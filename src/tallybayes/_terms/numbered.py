"""A lookup whose cells are already the numbers of their categories."""

import numpy as np

from tallybayes._columns.amounts import read_codes, refuse_negative_codes
from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_lookups
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Names


class NumberedLookup(Term):
    """`table[starts[column] + code]`. A code of `sizes[column]` or more gives no evidence."""

    def __init__(self, columns: Names, starts: Array, sizes: Array, table: Array) -> None:
        self.columns, self.table = columns, table
        self.starts, self.sizes, self._padded = starts, sizes, padded(table)

    def add_scores(self, table: Table, scores: Array) -> None:
        if add_lookups(read_codes(table, self.columns), self.starts, self.sizes, self._padded, scores):
            refuse_negative_codes(table, self.columns)

    def parts(self, row: Table) -> list[Part]:
        codes = read_codes(row, self.columns)[0]
        return [
            Part(self.columns[j], codes[j].item(), self.table[self.starts[j] + codes[j]])
            for j in np.flatnonzero((codes >= 0) & (codes < self.sizes)).tolist()
        ]
