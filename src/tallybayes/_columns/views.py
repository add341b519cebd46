"""Reach a column's strings where they lie, through Arrow's C stream interface."""

import ctypes
from collections.abc import Iterator
from ctypes import CFUNCTYPE, Structure, byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np

from tallybayes._kernels.hashing import hash_views
from tallybayes._types import Array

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


def arrow_chunks(cells: Any) -> Iterator[tuple[bytes, int, int, int]]:
    """Each chunk's Arrow format, the address of its list of buffers, its offset and its length.

    A chunk's memory may be read only until the next is asked for.
    """
    capsule = cells.__arrow_c_stream__()  # which owns the stream
    stream, schema, array = _Stream.from_address(_opened(capsule, b"arrow_array_stream")), _Schema(), _Array()

    def fetch(method: Any, into: Structure) -> None:
        if code := method(byref(stream), byref(into)):
            raise OSError(code, "The column could not be read as an Arrow stream")

    fetch(stream.get_schema, schema)
    layout = schema.format
    schema.release(byref(schema))
    while True:
        fetch(stream.get_next, array)
        if not array.release:
            return
        try:
            if array.length:
                yield layout, array.buffers, array.offset, array.length
        finally:
            array.release(byref(array))


def string_hashes(series: Any) -> Array:
    """A 64-bit hash of each of a Polars series' strings. `Series.hash` takes several times as long."""
    hashes, filled = np.empty(len(series), np.int64), 0
    for layout, buffers, offset, length in arrow_chunks(series):
        if layout != b"vu":  # not string views
            return series.hash().to_numpy()
        hash_views(buffers, offset, hashes[filled : filled + length])
        filled += length
    return hashes
