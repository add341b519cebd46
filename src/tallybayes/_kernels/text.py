"""Kernels that cut UTF-8 bytes into tokens and number them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tallybayes._kernels.compiler import (
    Bytes,
    Flag,
    Int,
    IntMatrix,
    OutBytes,
    OutIds,
    OutIntMatrix,
    OutInts,
    inlined,
    intrinsic,
    kernel,
)
from tallybayes._kernels.counting import GOLDEN
from tallybayes._types import Array

# What a character does: parts words, joins one, is a token alone, is a token alone and pairs with its
# like (Chinese and Japanese), or clings to whatever precedes it (a combining mark).
GAP, LETTER, SIGN, IDEOGRAPH, MARK = range(5)
END = 0xFF  # ends each document; UTF-8 never holds this byte
BREAK = 0xFE  # parts the tokens that another tokenizer has cut
SLACK = 8  # bytes that must follow the last token, since tokens are read eight bytes at a time
SPACE = 0x20


@kernel
def split_units(
    text: Bytes, kinds: Bytes, plain: Bytes, out: OutBytes, edges: OutInts, bounds: OutInts
) -> tuple[int, bool]:
    """Copy each word or lone character to `out`, and record its start and then its end in `edges`.

    One space parts the units, but nothing parts adjacent ideographs, so that every n-gram is a slice of
    `out`. `plain` maps an ASCII letter to its stored form, an ASCII gap to a space, and any other byte to
    zero. `text` must be valid UTF-8 apart from BREAK and END, and finish with END.
    Returns the number of units, and whether any ideographs were adjacent.
    """
    i, o, edge, one = np.uint64(0), np.uint64(0), np.uint64(0), np.uint64(1)
    document, previous, paired = 0, GAP, False
    bounds[0] = 0
    while i < np.uint64(len(text)):
        if previous <= LETTER:
            # No branch on where a word ends: the processor would guess it wrong for nearly every one.
            inside = np.uint64(previous)
            while plain[text[i]]:
                stored = plain[text[i]]
                letter = np.uint64(stored != SPACE)
                out[o], edges[edge] = stored, o
                i, o, edge, inside = i + one, o + (letter | inside), edge + (letter ^ inside), letter
            previous = LETTER if inside else GAP
        byte, kind, width = text[i], GAP, 1
        if byte < BREAK:
            point = np.int64(byte)
            if byte >= 0x80:
                width = 2 if byte < 0xE0 else 3 if byte < 0xF0 else 4
                point &= 0x7F >> width
                for following in range(1, width):
                    point = point << 6 | text[i + np.uint64(following)] & 0x3F
            kind += kinds[np.uint64(point if point < len(kinds) else len(kinds) - 1)]
        if kind != MARK and (kind != LETTER or previous != LETTER):
            adjacent = kind == IDEOGRAPH and previous == IDEOGRAPH
            if previous != GAP:
                out[o], edges[edge] = SPACE, o
                o, edge = o + np.uint64(not adjacent), edge + one
            if kind != GAP:
                edges[edge] = o
                edge += one
            previous, paired = kind, paired or adjacent
        if previous != GAP:
            for position in range(i, i + np.uint64(width)):
                out[o] = plain[byte] if plain[byte] else text[position]
                o += one
        if byte == END:
            document += 1
            bounds[document] = edge >> one
        i += np.uint64(width)
    return bounds[document], paired


@kernel
def join_units(units: IntMatrix, longest: Int, bounds: OutInts, spans: OutIntMatrix) -> int:
    """List every run of up to `longest` units, and every pair of adjacent ideographs. Updates `bounds`."""
    count, first = 0, 0
    for document in range(1, len(bounds)):
        last = bounds[document]
        for unit in range(first, last):
            reach = longest
            if longest == 1 and unit > first and units[unit - 1, 1] == units[unit, 0]:
                reach = 2
            start = unit
            while start >= first and start > unit - reach:
                spans[count, 0], spans[count, 1] = units[start, 0], units[unit, 1]
                count, start = count + 1, start - 1
        bounds[document], first = count, last
    return count


@intrinsic
def _eight_bytes(_: Any, data: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, first = context.make_array(data)(context, builder, arguments[0]), arguments[1]
        if context.enable_boundscheck:
            last = builder.add(first, first.type(7))
            cgutils.get_item_pointer(context, builder, data, array, [last], boundscheck=True)
        pointer = cgutils.get_item_pointer(context, builder, data, array, [first])
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.intp), generate


@inlined
def _fingerprint(text: Array, start: int, length: int) -> Any:
    """A short token is its own fingerprint. A long one's is a hash, marked by its top bit."""
    if length < 8:
        letters = _eight_bytes(text, start) & ((np.uint64(1) << np.uint64(8 * length)) - np.uint64(1))
        return letters | np.uint64(length + 1) << np.uint64(56)
    mixed = np.uint64(length)
    for position in range(start, start + length - 8, 8):
        mixed = (mixed ^ _eight_bytes(text, position)) * GOLDEN
        mixed ^= mixed >> np.uint64(29)
    return (mixed ^ _eight_bytes(text, start + length - 8)) * GOLDEN | np.uint64(1) << np.uint64(63)


@inlined
def _same(text: Array, start: int, length: int, other: Array, other_start: int) -> bool:
    for step in range(0, length - 8, 8):
        if _eight_bytes(text, start + step) != _eight_bytes(other, other_start + step):
            return False
    return _eight_bytes(text, start + length - 8) == _eight_bytes(other, other_start + length - 8)


@kernel
def number_tokens(
    text: Bytes,
    spans: IntMatrix,
    first: Int,
    learn: Flag,
    size: Int,
    slots: OutIntMatrix,
    letters: OutBytes,
    edges: OutInts,
    ids: OutIds,
) -> tuple[Any, int]:
    """Look the spans from `first` on up in a vocabulary of `size` words. A new one is learned, or gets -1.

    Word `w` is `letters[edges[w]:edges[w + 1]]`, and `slots` is a hash table of (fingerprint, word).
    Returns the span reached and the new size, early if the vocabulary needs more room.
    """
    mask = np.uint64(len(slots) - 1)
    for token in range(np.uint64(first), np.uint64(len(spans))):
        start, length = spans[token, 0], spans[token, 1] - spans[token, 0]
        key = _fingerprint(text, start, length)
        slot = ((key ^ key >> np.uint64(32)) * GOLDEN >> np.uint64(32)) & mask
        word = -1
        while slots[slot, 0]:
            if slots[slot, 0] == np.int64(key):
                known = slots[slot, 1]
                if length < 8 or (
                    edges[known + 1] - edges[known] == length
                    and _same(text, start, length, letters, edges[known])
                ):
                    word = known
                    break
            slot = (slot + np.uint64(1)) & mask
        if word < 0 and learn:
            end = edges[size]
            if size + 1 == len(edges) or end + length + SLACK > len(letters):
                return np.int64(token), size
            for step in range(length):
                letters[end + step] = text[start + step]
            slots[slot, 0], slots[slot, 1], edges[size + 1] = np.int64(key), size, end + length
            word, size = size, size + 1
        ids[token] = word
    return len(spans), size


@kernel
def drop_repeats(bounds: OutInts, ids: OutIds, seen: OutInts) -> int:
    """Keep the first of each id in each document, in place. Returns the number kept.

    `seen` is a zeroed hash table, a power of two in size and longer than any document. Its entries carry
    their document's number, so it is never cleared.
    """
    mask, kept, first = np.uint64(len(seen) - 1), 0, 0
    for document in range(1, len(bounds)):
        last = bounds[document]
        for token in range(first, last):
            entry = document << 32 | (ids[token] + 1)
            slot = (np.uint64(ids[token]) * GOLDEN >> np.uint64(32)) & mask
            while seen[slot] >> 32 == document and seen[slot] != entry:
                slot = (slot + np.uint64(1)) & mask
            ids[kept] = ids[token]
            kept += seen[slot] != entry
            seen[slot] = entry
        bounds[document], first = kept, last
    return kept
