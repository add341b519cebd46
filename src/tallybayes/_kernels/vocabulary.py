"""Kernels that number tokens, in a hash table of their own bytes."""

from typing import Any

import numpy as np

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
    kernel,
)
from tallybayes._kernels.counting import GOLDEN
from tallybayes._kernels.memory import eight_bytes, prefetch
from tallybayes._kernels.text import END, SLACK
from tallybayes._types import Array

_SPELT = 12  # the bytes of the longest token that is its own key
_HALF = np.uint64(32)
# A larger table misses the processor's cache, so its slots are fetched some tokens ahead.
_CACHED_SLOTS, _AHEAD = 2**15, np.uint64(48)
# For each length, what turns the bytes after a token into END, which no token holds. A table needs no
# branch on the length, which the processor would often guess wrong.
_PADDING = np.frombuffer(b"".join(bytes(n).ljust(_SPELT, bytes([END])) for n in range(_SPELT + 1)), np.uint8)


@inlined
def _key(text: Array, start: int, length: int) -> tuple[Any, Any]:
    """Twelve bytes: the first eight, and four more in the top half of a number.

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
    Returns the span reached, early if the vocabulary needs more room.
    """
    mask = np.uint64(len(slots) - 1)
    for token in range(np.uint64(first), np.uint64(len(spans))):
        later = token + _AHEAD
        if len(slots) > _CACHED_SLOTS and later < np.uint64(len(spans)):
            head, tail = _key(text, spans[later, 0], spans[later, 1] - spans[later, 0])
            prefetch(slots, 2 * np.int64(_slot(head, tail, mask)))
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
    """Keep the first of each id in each document, and every -1, in place. Returns the number kept.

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
