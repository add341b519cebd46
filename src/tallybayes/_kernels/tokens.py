"""Cut UTF-8 bytes into tokens."""

import numpy as np

from tallybayes._kernels.compiler import (
    Bytes,
    Flag,
    Int,
    IntMatrix,
    Ints,
    OutBytes,
    OutIntMatrix,
    OutInts,
    inlined,
    kernel,
)
from tallybayes._kernels.lanes import eight_bytes
from tallybayes._types import Array

# A character either separates words, joins one, is a token alone, is a token alone and pairs with its
# like (Chinese and Japanese), or clings to whatever precedes it (a combining mark).
GAP, LETTER, SIGN, IDEOGRAPH, MARK = range(5)
END = 0xFF  # This byte ends each document. UTF-8 never holds it.
BREAK = 0xFE  # This byte separates the tokens that another tokenizer has cut.
PIECE = 0xFD  # This byte starts each character n-gram, to set it apart from a word of the same letters.
SLACK = 12  # So many bytes must follow the last token, since they are read whatever its length.
SPACE = 0x20


@inlined
def _copy(source: Array, start: int, end: int, out: Array, o: int) -> int:
    for step in range(np.uint64(end - start)):
        out[np.uint64(o) + step] = source[np.uint64(start) + step]
    return o + end - start


@kernel
def gather_non_ascii(text: Bytes, out: OutBytes, stretches: OutIntMatrix) -> tuple[int, int]:
    """Copy each stretch that is not all ASCII to `out`, with a zero after it, and record where it lies.

    A stretch reaches to the white space on either side, since how a character is folded may depend on the
    rest of its word. Return the numbers of stretches and of bytes.
    """
    count, i, o = 0, 0, 0
    while i < len(text):
        if i + 8 <= len(text) and not eight_bytes(text, i) & np.uint64(0x8080808080808080):
            i += 8
        elif not 0x80 <= text[i] < END:
            i += 1
        else:
            start = i
            while start > 0 and SPACE < text[start - 1] < END:
                start -= 1
            while SPACE < text[i] < END:
                i += 1
            o = _copy(text, start, i, out, o)
            stretches[count, 0], stretches[count, 1], out[o] = start, i, 0
            count, o = count + 1, o + 1
    return count, o


@kernel
def replace_stretches(text: Bytes, stretches: IntMatrix, replacements: Bytes, out: OutBytes) -> None:
    """Copy `text` with its stretches replaced. Each replacement ends in a zero."""
    done, i, o = 0, 0, 0
    for stretch in range(len(stretches)):
        o = _copy(text, done, stretches[stretch, 0], out, o)
        while replacements[i]:
            out[o] = replacements[i]
            i, o = i + 1, o + 1
        done, i = stretches[stretch, 1], i + 1
    _copy(text, done, len(text), out, o)


@kernel
def cut_units(
    text: Bytes, kinds: Bytes, ascii_forms: Bytes, out: OutBytes, spans: OutIntMatrix, bounds: OutInts
) -> tuple[int, bool]:
    """Copy each word or lone character to `out`, and record its start and its end in `spans`.

    A space stands on each side of a unit, but none between adjacent ideographs, so every n-gram is a slice
    of `out`. `ascii_forms` maps an ASCII letter to its stored form, an ASCII gap to a space, and any other
    byte to zero. `text` must be valid UTF-8 apart from BREAK and END, and finish with END.
    Return the number of units, and whether any ideographs were adjacent.
    """
    i, o, edge, one = np.uint64(0), np.uint64(1), np.uint64(0), np.uint64(1)
    document, previous, paired, edges = 0, GAP, False, spans.reshape(spans.size)
    bounds[0], out[0] = 0, SPACE
    while i < np.uint64(len(text)):
        if previous <= LETTER:
            # Nothing branches on where a word ends: the processor would guess it wrong for nearly every one.
            inside = np.uint64(previous)
            while ascii_forms[text[i]]:
                stored = ascii_forms[text[i]]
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
                out[o] = ascii_forms[byte] if ascii_forms[byte] else text[position]
                o += one
        if byte == END:
            document += 1
            bounds[document] = edge >> one
        i += np.uint64(width)
    return bounds[document], paired


@kernel
def list_ngrams(units: IntMatrix, longest: Int, bounds: OutInts, spans: OutIntMatrix) -> int:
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


@kernel
def drop_units(dropped: Bytes, letters: OutBytes, units: OutIntMatrix, bounds: OutInts) -> int:
    """Leave what `cut_units` would have made of the texts without some units. Return the number kept."""
    kept, first, end, last_end = 0, 0, 0, -1
    for document in range(1, len(bounds)):
        for unit in range(first, bounds[document]):
            if not dropped[unit]:
                start, length = units[unit, 0], units[unit, 1] - units[unit, 0]
                end += start != last_end
                for step in range(length):
                    letters[end + step] = letters[start + step]
                units[kept, 0], units[kept, 1], last_end = end, end + length, start + length
                kept, end = kept + 1, end + length
                if unit + 1 == len(units) or units[unit + 1, 0] != last_end or dropped[unit + 1]:
                    letters[end] = SPACE
        first, bounds[document] = bounds[document], kept
    return kept


@inlined
def _list_span(start: int, end: int, source: int, count: int, spans: Array, sources: Array) -> int:
    spans[np.uint64(count), 0], spans[np.uint64(count), 1] = start, end
    if len(sources):
        sources[count] = source
    return count + 1


@kernel
def cut_pieces(
    letters: Bytes,
    tokens: IntMatrix,
    bounds: Ints,
    shortest: Int,
    longest: Int,
    keep_tokens: Flag,
    out: OutBytes,
    spans: OutIntMatrix,
    out_bounds: OutInts,
    sources: OutInts,
) -> int:
    """List the character n-grams of each word, with the spaces around it. Return the number of spans.

    Unless it is empty, `sources` gets the token that each comes from. With `keep_tokens`, each document has
    two sections in `out_bounds`: its tokens, and then their pieces.
    """
    count, last_end = 0, -1
    o = tokens[len(tokens) - 1, 1] if keep_tokens and len(tokens) else 0
    for position in range(o):
        out[position] = letters[position]
    out_bounds[0] = 0
    for document in range(1, len(bounds)):
        if keep_tokens:
            for token in range(bounds[document - 1], bounds[document]):
                count = _list_span(tokens[token, 0], tokens[token, 1], token, count, spans, sources)
            out_bounds[2 * document - 1] = count
        for token in range(bounds[document - 1], bounds[document]):
            first, end = tokens[token, 0], tokens[token, 1]
            if end == last_end:  # This is a run of words, which follows the last of them.
                continue
            last_end = end
            for start in range(first - (letters[first - 1] == SPACE), end):
                if letters[np.uint64(start)] & 0xC0 == 0x80:  # This byte is inside a character.
                    continue
                # The n-grams from one start are ever longer slices of one copy.
                begin, i = o, start
                out[np.uint64(o)] = PIECE
                o += 1
                for length in range(1, longest + 1):
                    byte = letters[np.uint64(i)]
                    out[np.uint64(o)] = byte
                    i, o = i + 1, o + 1
                    if byte >= 0xC0:
                        width = 1 + (byte >= 0xE0) + (byte >= 0xF0)
                        i, o = i + width, _copy(letters, i, i + width, out, o)
                    if length >= shortest and (length > 1 or byte != SPACE):
                        count = _list_span(begin, o, token, count, spans, sources)
                    if byte == SPACE and length > 1:
                        break
        out_bounds[document * (1 + keep_tokens)] = count
    return count
