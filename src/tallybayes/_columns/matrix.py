"""Tables that are one dense or sparse matrix. Their rows reach the kernels without a copy."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes._columns.column import NUMERIC_KINDS, ArrayColumn, Column
from tallybayes._columns.table import Compressed, Table
from tallybayes._errors import InputError
from tallybayes._types import Array, Name, Names


class MatrixTable(Table):
    def __init__(self, matrix: Any, names: Names | None = None) -> None:
        self.matrix, self.rows = matrix, matrix.shape[0]
        self.names = range(matrix.shape[1]) if names is None else names
        self.named = not isinstance(self.names, range)

    def __getitem__(self, rows: slice | Array) -> Table:
        return type(self)(self.matrix[rows], self.names)

    @cached_property
    def _positions(self) -> dict[Name, int]:
        return {name: j for j, name in enumerate(self.names)}

    def _select(self, columns: Names) -> Any:
        if columns is self.names or columns == self.names:
            return self.matrix
        return self.matrix[:, [self._positions[name] for name in columns]]

    def column(self, name: Name) -> Column:
        return ArrayColumn(self.matrix[:, self._positions[name]])

    def renamed(self, names: Names, sources: Names) -> Table:
        return type(self)(self._select(sources), names)

    def spelt_numbers(self, columns: Names) -> list[Name]:
        return [] if self.matrix.dtype.kind in NUMERIC_KINDS else super().spelt_numbers(columns)

    def numbers(self, columns: Names, flags: bool = False, lenient: Collection[Name] = ()) -> Array:
        if self.matrix.dtype.kind not in NUMERIC_KINDS:
            return super().numbers(columns, flags, lenient)
        return np.ascontiguousarray(self._select(columns), np.float64)

    def stored(self, columns: Names) -> Array | Compressed:
        return self._select(columns) if self.matrix.dtype.kind in NUMERIC_KINDS else self.numbers(columns)


class SparseTable(MatrixTable):
    """Some consecutive rows of a SciPy CSR matrix. An entry that is not stored is zero, not missing."""

    def __init__(self, whole: Any, names: Names | None = None, span: range | None = None) -> None:
        self._whole, self._span = whole, range(whole.shape[0]) if span is None else span
        self.names = range(whole.shape[1]) if names is None else names
        self.rows, self.named = len(self._span), not isinstance(self.names, range)

    def __getitem__(self, rows: slice | Array) -> Table:
        if isinstance(rows, slice):
            return type(self)(self._whole, self.names, self._span[rows])
        return type(self)(self.matrix[rows], self.names)

    @cached_property
    def matrix(self) -> Any:
        bounds, columns, values = self.stored(self.names)
        return type(self._whole)((values, columns, bounds), shape=(self.rows, len(self.names)))

    def spelt_numbers(self, columns: Names) -> list[Name]:
        return []

    def cost(self) -> int:
        return 1 + 2 * len(self._whole.data) // self._whole.shape[0]

    def column(self, name: Name) -> Column:
        return ArrayColumn(self._select([name]).toarray()[:, 0])

    def renamed(self, names: Names, sources: Names) -> Table:
        if sources == self.names:
            return type(self)(self._whole, names, self._span)
        return super().renamed(names, sources)

    def numbers(self, columns: Names, flags: bool = False, lenient: Collection[Name] = ()) -> Array:
        return self._select(columns).toarray(order="C").astype(float, copy=False)

    def compressed(self, columns: Names, flags: bool = False) -> Compressed:
        table = self
        if flags and not self.matrix.has_canonical_format:  # a cell stored in several entries is present once
            table = type(self)(self.matrix.copy(), self.names)
            table._whole.sum_duplicates()
        x = table.stored(columns)
        return x._replace(values=np.ascontiguousarray(x.values, float))

    def stored(self, columns: Names) -> Compressed:
        if columns != self.names:
            return type(self)(self._select(columns), columns).stored(columns)
        whole = self._whole
        bounds = whole.indptr[self._span.start : self._span.stop + 1].astype(np.int64)
        indices, values = whole.indices[bounds[0] : bounds[-1]], whole.data[bounds[0] : bounds[-1]]
        # SciPy does not check these, and the kernels would follow them anywhere.
        if (
            (len(bounds), len(indices), len(values)) != (self.rows + 1, *[bounds[-1] - bounds[0]] * 2)
            or (bounds[1:] < bounds[:-1]).any()
            or indices.view(f"u{indices.itemsize}").max(initial=0) >= len(columns)
        ):
            raise InputError("The sparse matrix has indices outside its own shape. Build it again.")
        return Compressed(bounds - bounds[0], np.ascontiguousarray(indices, np.int32), values)
