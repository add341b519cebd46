"""A term that looks each cell's value up in a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tallybayes._columns.cells import MISSING_NUMBERS, category_key, folded
from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_lookups
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Name, Names


class Index:
    """From one column's cells to rows of a table: by key, or else by a key that differs only in case."""

    def __init__(self, rows: Mapping[str, int]) -> None:
        self.exact = dict(rows)
        self.loose: dict[str, int] = {}
        for key, row in rows.items():
            loose = folded(key)
            self.loose[loose] = row if self.loose.get(loose, row) == row else -1

    def find(self, value: Any) -> int:
        """The row, or -1 for a value that is missing or unseen."""
        if type(value) is str and value in self.exact:
            return self.exact[value]
        key = category_key(value)
        if key is None:
            return -1
        return self.exact[key] if key in self.exact else self.loose.get(folded(key), -1)


class Lookup(Term):
    def __init__(self, columns: Names, indexes: list[Index], table: Array) -> None:
        """`table` has a score for each row that the indexes name, and each class."""
        self.columns, self.indexes, self.table = columns, indexes, table
        self._coders = [index.find for index in indexes]
        self._starts = np.zeros(len(columns), np.int64)
        self._sizes = self._starts + len(table)
        self._padded = padded(table)

    def add_scores(self, table: Table, scores: Array) -> None:
        add_lookups(table.codes(self.columns, self._coders), self._starts, self._sizes, self._padded, scores)

    def parts(self, row: Table) -> list[Part]:
        codes = zip(self.columns, row.codes(self.columns, self._coders)[0], strict=True)
        return [Part(name, row.texts(name)[0], self.table[code]) for name, code in codes if code >= 0]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        found = {}
        for name, index in zip(self.columns, self.indexes, strict=True):
            codes, values = table.column(name).distinct()
            filled = np.array(
                [(category_key(value) or "").lower() not in MISSING_NUMBERS for value in values]
            )
            new = filled & np.array([index.find(value) < 0 for value in values])
            if 2 * new[codes].sum() > filled[codes].sum():
                found[name] = [values[code] for code in np.flatnonzero(new)[:3]]
        return found
