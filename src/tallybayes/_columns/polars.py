"""Read Polars' columns without its thread pool.

Polars' threads do not survive a fork, and a query in the child then waits for them for ever.
"""

import ctypes
from collections.abc import Iterable, Sequence
from contextlib import suppress
from ctypes import CFUNCTYPE, Structure, byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np
import polars as pl

from tallybayes._columns.column import ArrayColumn, Column, as_array, number_distinct
from tallybayes._kernels.hashing import hash_views
from tallybayes._types import Array

_FEW_VALUES = 100  # Polars fetches so many cells one by one sooner than it gathers them.


class PolarsColumn(Column):
    """Holds a Polars series, and uses only the operations that stay off the thread pool."""

    @property
    def kind(self) -> str:
        dtype = self.cells.dtype
        if isinstance(dtype, pl.List | pl.Array):
            return "v" if dtype.inner.is_float() or dtype.inner.is_integer() else "O"
        return "f" if dtype.is_numeric() else "b" if dtype == pl.Boolean else "O"

    def followed_by(self, others: Sequence[Column]) -> Column:
        cells = self.cells.clone()
        for other in others:
            cells.append(other.cells)
        # Gathered strings point into their batch, and would keep all of it alive.
        return PolarsColumn(
            pl.Series(cells.to_list(), dtype=pl.String) if cells.dtype == pl.String else cells
        )

    def values(self) -> Sequence[Any]:
        if self.cells.dtype.is_float():
            return ArrayColumn(self.cells.to_numpy()).values()
        return self.cells.to_list()

    def distinct(self) -> tuple[Array, Sequence[Any]]:
        cells, dtype = self.cells, self.cells.dtype
        if dtype.is_nested() or dtype.is_object():
            return super().distinct()
        codes, firsts = number_distinct(
            string_hashes(cells) if dtype == pl.String else cells.hash().to_numpy()
        )
        if len(firsts) <= _FEW_VALUES and not dtype.is_float():
            return codes, list(map(cells.item, firsts.tolist()))
        return codes, self[firsts].values()

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        cells = self.cells
        if cells.dtype in (pl.Float64, pl.Int64):
            return cells.to_numpy(), None
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Boolean)):
            return None, None
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers.to_numpy(), None
        return numbers.to_numpy(), np.flatnonzero(numbers.is_null().to_numpy())

    def lists(self) -> Iterable[Any]:
        cells = map(self.cells.item, range(len(self)))
        if self.kind == "v":
            return (cell if cell is None else cell.to_numpy() for cell in cells)
        return self.values() if self.cells.dtype.is_nested() else cells

    @property
    def vector_length(self) -> int:
        dtype = self.cells.dtype
        return dtype.size if isinstance(dtype, pl.Array) and dtype.inner.is_float() else 0

    def plain_vectors(self, length: int) -> Array | None:
        with suppress(pl.exceptions.PolarsError):
            if self.kind == "v":
                return self.cells.cast(pl.Array(self.cells.dtype.inner, length)).to_numpy()
        return None

    def levels(self) -> Sequence[Any]:
        return self.cells.dtype.categories.to_list() if isinstance(self.cells.dtype, pl.Enum) else ()


def polars_column(cells: pl.Series) -> Column:
    # NumPy can view such numbers where they lie, and slices them many times faster.
    viewable = cells.dtype in (pl.Float64, pl.Int64) and cells.n_chunks() == 1 and not cells.has_nulls()
    if viewable or cells.dtype == pl.Duration:
        return ArrayColumn(as_array(cells.to_numpy()))
    return PolarsColumn(cells)


_Release, _Get = CFUNCTYPE(None, c_void_p), CFUNCTYPE(c_int, c_void_p, c_void_p)
_opened = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_OWNED: list[Any] = [
    ("children", c_void_p),
    ("dictionary", c_void_p),
    ("release", _Release),
    ("private", c_void_p),
]


class _Schema(Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("format", "name", "metadata")),
        *((name, c_int64) for name in ("flags", "n_children")),
        *_OWNED,
    )


class _Array(Structure):
    _fields_ = (
        *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
        ("buffers", c_void_p),
        *_OWNED,
    )


class _Stream(Structure):
    _fields_ = (("get_schema", _Get), ("get_next", _Get))


def string_hashes(series: Any) -> Array:
    """Return a 64-bit hash of each of a series' strings. `Series.hash` takes several times as long.

    The strings are read where they lie, a chunk at a time, through Arrow's C stream interface.
    """
    # The capsule owns the stream, so it must stay alive. A name with a NUL would make Polars panic.
    capsule = series.alias("").__arrow_c_stream__()
    stream, schema, array = _Stream.from_address(_opened(capsule, b"arrow_array_stream")), _Schema(), _Array()

    def fetch(method: Any, into: Structure) -> None:
        if code := method(byref(stream), byref(into)):
            raise OSError(code, "The column could not be read as an Arrow stream")

    fetch(stream.get_schema, schema)
    layout = schema.format
    schema.release(byref(schema))
    if layout != b"vu":  # The strings are not in the "string view" layout.
        return series.hash().to_numpy()
    hashes, filled = np.empty(len(series), np.int64), 0
    while True:
        fetch(stream.get_next, array)
        if not array.release:
            return hashes
        try:
            if array.length:
                hash_views(array.buffers, array.offset, hashes[filled : filled + array.length])
                filled += array.length
        finally:
            array.release(byref(array))
