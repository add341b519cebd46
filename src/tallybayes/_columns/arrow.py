"""Read an Arrow column with PyArrow itself, since Polars lacks some of its types and hangs after a fork."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes._columns.column import ArrayColumn, CodedColumn, Column, as_array
from tallybayes._types import Array


class ArrowColumn(Column):
    """Holds a chunked Arrow array. Where Arrow has no routine for a type, the cells are read in Python."""

    @property
    def kind(self) -> str:
        if pa.types.is_integer(self.cells.type) or pa.types.is_decimal(self.cells.type):
            return "f"
        if isinstance(self.cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            item = self.cells.type.value_type
            return "v" if pa.types.is_floating(item) or pa.types.is_integer(item) else "O"
        return "b" if self.cells.type == pa.bool_() else "O"

    def __getitem__(self, rows: slice | Array) -> Column:
        with suppress(pa.ArrowNotImplementedError):
            return ArrowColumn(self.cells[rows] if isinstance(rows, slice) else self.cells.take(rows))
        return Column([self.cells[row].as_py() for row in np.arange(len(self))[rows].tolist()])

    def values(self) -> Sequence[Any]:
        return self.cells.to_pylist()

    def distinct(self) -> tuple[Array, Sequence[Any]]:
        with suppress(pa.ArrowNotImplementedError):
            if len(self):
                encoded = self.cells.dictionary_encode(null_encoding="encode").combine_chunks()
                return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary.to_pylist()
        return super().distinct()

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        cells, strings = self.cells, (pa.string(), pa.large_string())
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
            if pa.types.is_decimal(cells.type):  # Going by its digits rounds as reading a file does.
                cells = cells.cast(pa.string())
            if self.kind in "fb" or cells.type in strings:
                return cells.cast(pa.float64(), safe=False).to_numpy(), None
        return None, None

    def lists(self) -> Iterable[Any]:
        if self.kind != "v":
            return (cell.as_py() for cell in self.cells)
        return (cell.values.to_numpy(zero_copy_only=False) if cell.is_valid else None for cell in self.cells)

    @property
    def vector_length(self) -> int:
        kind = self.cells.type
        return kind.list_size if hasattr(kind, "list_size") and pa.types.is_floating(kind.value_type) else 0

    def plain_vectors(self, length: int) -> Array | None:
        if self.kind != "v" or not len(self):
            return None
        cells = self.cells.chunk(0) if self.cells.num_chunks == 1 else self.cells.combine_chunks()
        lengths = cells.value_lengths().fill_null(0).to_numpy()
        if not ((filled := lengths == length) | (lengths == 0)).all():
            return None
        numbers = cells.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
        if len(numbers) == len(cells):
            return numbers
        x = np.full((len(cells), length), np.nan, np.promote_types(numbers.dtype, np.float32))
        x[filled] = numbers
        return x


def arrow_column(cells: Any) -> Column:
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    if pa.types.is_dictionary(cells.type):
        whole = cells.combine_chunks()
        codes = whole.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return CodedColumn(codes, arrow_column(whole.dictionary), declared=False)
    if pa.types.is_floating(cells.type) or pa.types.is_duration(cells.type):
        return ArrayColumn(as_array(cells.to_numpy()))
    return ArrowColumn(cells)
