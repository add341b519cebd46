"""A term that looks each cell's value up in a table."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from tallybayes._columns.cells import as_text, category_key, folded, is_placeholder
from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._kernels.scoring import add_lookups
from tallybayes._terms.base import Term
from tallybayes._terms.parts import Parts, cell_parts, looked_up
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
        if key in self.exact:
            return self.exact[key]
        if type(value) is float and abs(value) < 1e38 and value % 1:
            key = category_key(float(np.float32(value))) or key  # as format 1 kept some of pandas' float32s
        return self.loose.get(folded(key), -1)


class Lookup(Term):
    def __init__(self, columns: Names, indexes: Sequence[Index], table: Array) -> None:
        """`table` has a score for each row that the indexes name, and each class."""
        self.table = table
        self._index_by(columns, indexes)

    def _index_by(self, columns: Names, indexes: Sequence[Index]) -> None:
        self.columns, self.indexes = columns, indexes
        self._coders = [index.find for index in indexes]
        self._starts = np.zeros(len(columns), np.int64)
        self._sizes = np.full(len(columns), np.iinfo(np.int64).max)  # every code but -1 is a row

    @cached_property
    def _padded(self) -> Array:
        return padded(self.table)

    def _rows_for(self, codes: Array) -> tuple[Array, Array]:
        """A padded table that has these codes' scores, after the codes as its rows."""
        return codes, self._padded

    def add_scores(self, table: Table, scores: Array) -> None:
        codes, rows = self._rows_for(table.codes(self.columns, self._coders))
        add_lookups(codes, self._starts, self._sizes, rows, scores)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        scores = looked_up(self._with_unseen, table.codes(self.columns, self._coders), classes)
        texts = cache(table.texts)
        return [cell_parts(self.columns, scores, lambda row, j: self._shown(texts(self.columns[j])[row]))]

    def _shown(self, cell: Any) -> Any:
        return cell

    @cached_property
    def _with_unseen(self) -> Array:
        """The table with a last row, which the code -1 finds, for no evidence."""
        return np.vstack([self.table, np.full(self.table.shape[1], np.nan)])

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        found = {}
        for name, index in zip(self.columns, self.indexes, strict=True):
            codes, values = table.column(name).distinct()
            filled = np.array([not is_placeholder(as_text(value)) for value in values])
            new = filled & np.array([index.find(value) < 0 for value in values])
            if 2 * new[codes].sum() > filled[codes].sum():
                found[name] = [values[code] for code in np.flatnonzero(new)[:3]]
        return found
