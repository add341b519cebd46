"""Hash keys, tokens and strings, and number the distinct ones."""

from typing import Any

import numpy as np
from llvmlite import ir

from tallybayes._kernels.compiler import (
    Bytes,
    Codes,
    Flag,
    Ids,
    Int,
    IntMatrix,
    Ints,
    OutBytes,
    OutIds,
    OutIntMatrix,
    OutInts,
    inlined,
    kernel,
)
from tallybayes._kernels.lanes import eight_bytes, intrinsic, prefetch
from tallybayes._kernels.tokens import END, SLACK
from tallybayes._types import Array

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Multiplying by this scatters keys over a hash table.
_SPELT = 12  # A token of up to so many bytes is its own key.
_HALF = np.uint64(32)
# A larger table misses the processor's cache, so its slots are fetched some tokens ahead.
_CACHED_SLOTS, _AHEAD = 2**15, np.uint64(48)
# For each length, this turns the bytes after a token into END, which no token holds. A table needs no
# branch on the length, which the processor would often guess wrong.
_PADDING = np.frombuffer(b"".join(bytes(n).ljust(_SPELT, bytes([END])) for n in range(_SPELT + 1)), np.uint8)


@kernel
def number_keys(keys: Ints, slots: OutInts, codes: OutInts, firsts: OutInts) -> int:
    """Number the distinct keys in order of appearance, and record the row where each first stands.

    `slots` is a zeroed hash table, a power of two in size and larger than `firsts`. Return the number
    of distinct keys, or -1 if `firsts` is too short for them.
    """
    mask, found = np.uint64(len(slots) - 1), 0
    for i in range(len(keys)):
        key = np.uint64(keys[i])
        slot = ((key ^ key >> np.uint64(32)) * GOLDEN >> np.uint64(32)) & mask
        while slots[slot] and keys[np.uint64(firsts[np.uint64(slots[slot] - 1)])] != keys[i]:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            if found == len(firsts):
                return -1
            firsts[found] = i
            found += 1
            slots[slot] = found
        codes[i] = slots[slot] - 1
    return found


@inlined
def _key(text: Array, start: int, length: int) -> tuple[Any, Any]:
    """Return a token's key of twelve bytes: the first eight, and four more in the top half of a number.

    A token that fits is its own key. A longer one's is a hash and then bytes that are not UTF-8.
    """
    if length <= _SPELT:
        head = eight_bytes(text, start) | eight_bytes(_PADDING, _SPELT * length)
        tail = eight_bytes(text, start + 4) | eight_bytes(_PADDING, _SPELT * length + 4)
        return head, tail >> _HALF << _HALF
    mixed = np.uint64(length)
    for position in range(start, start + length - 8, 8):
        mixed = (mixed ^ eight_bytes(text, position)) * GOLDEN
        mixed ^= mixed >> np.uint64(29)
    return mixed ^ eight_bytes(text, start + length - 8), np.uint64(0xF8F8F8F8) << _HALF


@inlined
def _slot(head: Any, tail: Any, mask: Any) -> Any:
    mixed = head * GOLDEN ^ tail
    return ((mixed ^ mixed >> _HALF) * GOLDEN >> _HALF) & mask


@inlined
def _same(text: Array, start: int, length: int, other: Array, other_start: int) -> bool:
    for step in range(0, length - 8, 8):
        if eight_bytes(text, start + step) != eight_bytes(other, other_start + step):
            return False
    return eight_bytes(text, start + length - 8) == eight_bytes(other, other_start + length - 8)


@kernel
def number_tokens(
    text: Bytes,
    spans: IntMatrix,
    first: Int,
    learn: Flag,
    used: OutInts,
    slots: OutIntMatrix,
    letters: OutBytes,
    edges: OutInts,
    ids: OutIds,
) -> Any:
    """Look the spans from `first` on up in a vocabulary of `used[0]` words. A new one is added, or is -1.

    Word `w` is `letters[edges[w]:edges[w + 1]]`, and `slots` is a hash table of keys, each with
    `w + 1` in its spare half.
    Return the span reached, early if the vocabulary needs more room.
    """
    mask = np.uint64(len(slots) - 1)
    fetched = np.uint64(first if len(slots) > _CACHED_SLOTS else len(spans))
    for token in range(np.uint64(first), np.uint64(len(spans))):
        while fetched < token + _AHEAD and fetched < np.uint64(len(spans)):
            head, tail = _key(text, spans[fetched, 0], spans[fetched, 1] - spans[fetched, 0])
            prefetch(slots, 2 * np.int64(_slot(head, tail, mask)))
            fetched += np.uint64(1)
        start, length = spans[token, 0], spans[token, 1] - spans[token, 0]
        head, tail = _key(text, start, length)
        slot, word = _slot(head, tail, mask), np.int64(-1)
        while slots[slot, 1]:
            known = np.uint64(slots[slot, 1]) ^ tail
            if (np.uint64(slots[slot, 0]) ^ head | known >> _HALF) == 0:
                w = known - np.uint64(1)
                if length <= _SPELT or (
                    edges[known] - edges[w] == length and _same(text, start, length, letters, edges[w])
                ):
                    word = np.int64(w)
                    break
            slot = (slot + np.uint64(1)) & mask
        if word < 0 and learn:
            size = used[0]
            end = edges[size]
            if size + 1 == len(edges) or end + length + SLACK > len(letters):
                return np.int64(token)
            for step in range(length):
                letters[end + step] = text[start + step]
            slots[slot, 0], slots[slot, 1] = np.int64(head), np.int64(tail) | size + 1
            edges[size + 1] = end + length
            word, used[0] = size, size + 1
        ids[token] = word
    return len(spans)


@kernel
def drop_repeats(bounds: OutInts, ids: OutIds, seen: OutInts) -> int:
    """Keep the first of each id in each document, and every -1, in place. Return the number kept.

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
            kept += (seen[slot] != entry) | (ids[token] < 0)
            seen[slot] = entry
        bounds[document], first = kept, last
    return kept


_INLINE, _LOW_HALF = 12, 2**32 - 1
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64 uses these.


def _reader(bits: int) -> Any:
    """Return an intrinsic that reads an unsigned number of so many bits from an address."""

    @intrinsic
    def read(builder: Any, address: Int) -> Int:
        value = builder.load(builder.inttoptr(address, ir.IntType(bits).as_pointer()), align=1)
        return builder.zext(value, ir.IntType(64))

    return read


_byte_at, _word_at = _reader(8), _reader(64)


@inlined
def _mixed(state: Any, word: int) -> Any:
    bits = state ^ np.uint64(word)
    bits = (bits ^ bits >> np.uint64(30)) * _MIXERS[0]
    bits = (bits ^ bits >> np.uint64(27)) * _MIXERS[1]
    return bits ^ bits >> np.uint64(31)


@kernel
def hash_views(buffers: Int, offset: Int, out: OutInts) -> None:
    """Hash strings where they lie in Arrow's "string view" layout, which is how Polars holds them.

    `buffers` is the address of an Arrow array's list of buffers: validity, views, and then the letters. A
    view is 16 bytes. The first four are the string's length. The other twelve are the string itself, padded
    with zeros, or else its first four bytes, the number of the buffer that holds it, and where it starts
    there.
    """
    validity, views = _word_at(buffers), _word_at(buffers + 8)
    for i in range(len(out)):
        row = offset + i
        if validity and not _byte_at(validity + (row >> 3)) >> (row & 7) & 1:
            out[i] = -1
            continue
        head, tail = _word_at(views + 16 * row), _word_at(views + 16 * row + 8)
        state, length = _mixed(np.uint64(0), head), head & _LOW_HALF
        if length > _INLINE:
            start = _word_at(buffers + 8 * (2 + (tail & _LOW_HALF))) + (tail >> 32)
            for place in range(start + 4, start + length - 8, 8):
                state = _mixed(state, _word_at(place))
            tail = _word_at(start + length - 8)
        out[i] = state ^ np.uint64(tail)


_SIGN, _INFINITY = np.uint64(1 << 63), np.uint64(0x7FF << 52)
_LARGE = np.uint64((1023 + 36) << 52)  # From 2**36 on, rounding a number could change its whole part.
_ROUNDED_BITS = np.uint64(16)


@inlined
def _number_hash(number: int) -> Any:
    """Hash the bits of a float, to eleven digits, since programs differ in the last ones. Zero gives 0."""
    bits = np.uint64(number)
    size = bits & ~_SIGN
    if size < _LARGE:
        bits = (bits + (np.uint64(1) << _ROUNDED_BITS - np.uint64(1))) >> _ROUNDED_BITS << _ROUNDED_BITS
    if size > _INFINITY:  # Every NaN is the same missing cell.
        bits = ~_SIGN
    return _mixed(bits if size else size, 0)


@kernel
def hash_rows(numbers: Codes, salts: Ints, bits: Int, out: OutInts) -> None:
    """Hash each row of a matrix of the bits of floats to so many `bits`. Saved models depend on it."""
    for i in range(len(out)):
        total = np.uint64(0)
        for j in range(len(salts)):
            total += _number_hash(numbers[i, j]) * np.uint64(salts[j])
        out[i] = _mixed(total, 0) >> np.uint64(64 - bits)


@kernel
def hash_sparse_rows(bounds: Ints, columns: Ids, numbers: Ints, salts: Ints, bits: Int, out: OutInts) -> None:
    """Hash each row of a sparse matrix, as `hash_rows` would hash it if it were dense."""
    for i in range(len(out)):
        total = np.uint64(0)
        for entry in range(bounds[i], bounds[i + 1]):
            total += _number_hash(numbers[entry]) * np.uint64(salts[columns[entry]])
        out[i] = _mixed(total, 0) >> np.uint64(64 - bits)
