"""Split lines of delimited text into cells, and number the cells of the columns that have few values."""

from typing import Any

import numpy as np
from llvmlite import ir

from tallybayes._kernels.compiler import Bytes, Flags, Int, OutBytes, OutIds, OutIntMatrix, OutInts, kernel
from tallybayes._kernels.hashing import GOLDEN
from tallybayes._kernels.lanes import AnyArray, eight_bytes, intrinsic, repeated

KEY_BYTES = 32  # A cell and the byte that ends it are its key, which is padded with zeros to this length.
DONE, RAGGED = -1, -2
_NEWLINE = ord("\n")
_KEPT = np.frombuffer(
    b"".join((b"\xff" * (n + 1)).ljust(KEY_BYTES, b"\0") for n in range(KEY_BYTES)), np.uint8
)
_BYTES = ir.VectorType(ir.IntType(8), KEY_BYTES)


@intrinsic
def _cell_length(builder: Any, text: AnyArray, start: Int, delimiter: Int) -> Int:
    """Return how many of the next KEY_BYTES bytes come before a delimiter or a newline."""
    letters = builder.load(text.pointer(start, cells=KEY_BYTES, target=_BYTES), align=1)
    delimiters = repeated(builder, builder.trunc(delimiter, _BYTES.element), KEY_BYTES)
    ends = (builder.icmp_unsigned("==", letters, end) for end in (delimiters, _BYTES([_NEWLINE] * KEY_BYTES)))
    marks = builder.bitcast(builder.or_(*ends), ir.IntType(KEY_BYTES))
    return builder.zext(builder.cttz(marks, ir.IntType(1)(0)), ir.IntType(64))


@intrinsic
def _copy(builder: Any, text: AnyArray, start: Int, out: AnyArray, place: Int) -> None:
    """Copy KEY_BYTES bytes."""
    letters = builder.load(text.pointer(start, cells=KEY_BYTES, target=_BYTES), align=1)
    builder.store(letters, out.pointer(place, cells=KEY_BYTES, target=_BYTES), align=1)


@kernel
def code_cells(
    text: Bytes,
    stop: Int,
    delimiter: Int,
    coded: Flags,
    filled: OutInts,
    found: OutInts,
    slots: OutIds,
    keys: OutIntMatrix,
    codes: OutIds,
    rest: OutBytes,
) -> int:
    """Number the cells of the `coded` columns in order of appearance, and copy the other cells to `rest`.

    The text has a newline before `stop`, and KEY_BYTES bytes after it. `rest` is longer by as many. `filled`
    holds how many rows and bytes of `rest` are filled. Each coded column has its number of values in `found`,
    and an equal part of the zeroed hash table `slots`, of `keys` and of `codes`. A part of `slots` is a power
    of two in size, and larger than one of `keys`.

    Return DONE, or RAGGED if a row has the wrong width or no room, or else the column that has too many
    values or too long a one.
    """
    size, most, room = len(slots) // len(found), len(keys) // len(found), len(codes) // len(found)
    at, row, copied, last, mask = 0, filled[0], filled[1], len(coded) - 1, np.uint64(size - 1)
    while at < stop:
        if row == room:
            return RAGGED
        part = 0
        for j in range(len(coded)):
            length = _cell_length(text, at, delimiter)
            if coded[j]:
                if length == KEY_BYTES:
                    return j
                # The key is four words, of which _KEPT clears the bytes past the cell's end.
                a = eight_bytes(text, at) & eight_bytes(_KEPT, KEY_BYTES * length)
                b = eight_bytes(text, at + 8) & eight_bytes(_KEPT, KEY_BYTES * length + 8)
                c = eight_bytes(text, at + 16) & eight_bytes(_KEPT, KEY_BYTES * length + 16)
                d = eight_bytes(text, at + 24) & eight_bytes(_KEPT, KEY_BYTES * length + 24)
                slot = ((a * GOLDEN ^ b) * GOLDEN ^ c ^ d) * GOLDEN >> np.uint64(48) & mask
                while True:
                    place = np.uint64(part * size) + slot
                    if not slots[place]:
                        if found[part] == most:
                            return j
                        key = np.uint64(part * most + found[part])
                        keys[key, 0], keys[key, 1], keys[key, 2], keys[key, 3] = a, b, c, d
                        found[part] += 1
                        slots[place] = found[part]
                    code = slots[place] - 1
                    key = np.uint64(part * most + code)
                    differs = np.uint64(keys[key, 0]) ^ a | np.uint64(keys[key, 1]) ^ b
                    if not (differs | np.uint64(keys[key, 2]) ^ c | np.uint64(keys[key, 3]) ^ d):
                        break
                    slot = slot + np.uint64(1) & mask
                codes[np.uint64(part * room + row)] = code
                part += 1
            else:
                _copy(text, at, rest, copied)
                while length == KEY_BYTES:
                    at, copied = at + length, copied + length
                    length = _cell_length(text, at, delimiter)
                    _copy(text, at, rest, copied)
                copied += length + 1
            at += length + 1
            if (text[np.uint64(at - 1)] == _NEWLINE) != (j == last):
                return RAGGED
        if copied:  # The last cell that was copied may have ended in a delimiter.
            rest[np.uint64(copied - 1)] = _NEWLINE
        row += 1
    filled[0], filled[1] = row, copied
    return DONE
