"""Hash strings where they lie in Arrow's "string view" layout, which is how Polars holds them.

A view is 16 bytes. The first four are the string's length. The other twelve are the string itself, padded
with zeros, or else its first four bytes, the number of the buffer that holds it, and where it starts there.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from tallybayes._kernels.compiler import Int, OutInts, inlined, intrinsic, kernel

_INLINE, _HALF = 12, 2**32 - 1
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # those of SplitMix64


def _reader(bits: int) -> Any:
    @intrinsic
    def read(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = builder.load(builder.inttoptr(arguments[0], ir.IntType(bits).as_pointer()), align=1)
            return builder.zext(value, ir.IntType(64))

        return types.int64(types.int64), generate

    return read


byte_at, word_at = _reader(8), _reader(64)


@inlined
def _mixed(state: Any, word: int) -> Any:
    bits = state ^ np.uint64(word)
    bits = (bits ^ bits >> np.uint64(30)) * _MIXERS[0]
    bits = (bits ^ bits >> np.uint64(27)) * _MIXERS[1]
    return bits ^ bits >> np.uint64(31)


@kernel
def hash_views(buffers: Int, offset: Int, out: OutInts) -> None:
    """`buffers` is the address of an Arrow array's list of buffers: validity, views, and then the letters."""
    validity, views = word_at(buffers), word_at(buffers + 8)
    for i in range(len(out)):
        row = offset + i
        if validity and not byte_at(validity + (row >> 3)) >> (row & 7) & 1:
            out[i] = -1
            continue
        head, tail = word_at(views + 16 * row), word_at(views + 16 * row + 8)
        state, length = _mixed(np.uint64(0), head), head & _HALF
        if length > _INLINE:
            start = word_at(buffers + 8 * (2 + (tail & _HALF))) + (tail >> 32)
            for place in range(start + 4, start + length - 8, 8):
                state = _mixed(state, word_at(place))
            tail = word_at(start + length - 8)
        out[i] = state ^ np.uint64(tail)
