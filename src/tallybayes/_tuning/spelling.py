"""Decide, for either optimiser, whether and how to read the spelling of codes and of long sequences."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from tallybayes._columns.cells import DIGIT, as_text, is_sequence
from tallybayes._columns.column import Column, number_distinct
from tallybayes._columns.schema import Schema
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._families.text import LONGEST_PIECE
from tallybayes._limits import NGRAMS
from tallybayes._model.block import Block
from tallybayes._types import Array

_LOOKED_AT = 50
_FEW_LETTERS, _THEIR_SHARE = 6, 0.95  # In a small alphabet, so many letters make up this share of the text.

_SCREENED_ROWS = 2000  # Fewer codes cost little to try in full.
_SCREENED_ENDS = 40  # This many characters are looked at, from either end of a code.
_NEIGHBOURS = 4, 64  # Sorted codes are compared in runs of these lengths.
_BEYOND_CHANCE = 5.0  # This is in standard deviations.


def _some_texts(column: Column) -> list[str]:
    return [text for cell in column[: 20 * _LOOKED_AT].values() if (text := as_text(cell))][:_LOOKED_AT]


def holds_sequences(column: Column) -> bool:
    """Return whether most of a column's cells are sequences."""
    texts = _some_texts(column)
    return 2 * sum(map(is_sequence, texts)) > len(texts)


def longest_piece(column: Column) -> int:
    """Return the longest run of characters to try. Among few letters, only a long run is rare enough."""
    if not holds_sequences(column):
        return LONGEST_PIECE
    letters = Counter("".join(text[:1000] for text in _some_texts(column)).lower())
    commonest = sum(count for _, count in letters.most_common(_FEW_LETTERS))
    return NGRAMS if commonest >= _THEIR_SHARE * letters.total() else LONGEST_PIECE


def _groupings(codes: list[str]) -> Iterator[Array]:
    """Yield ways to group codes: as neighbours when sorted from either end, and by each place's character."""
    for spelt in codes, [code[::-1] for code in codes]:
        ends = np.array([code[:_SCREENED_ENDS].encode(errors="replace") for code in spelt], bytes)
        ranks = ends.argsort(kind="stable").argsort()
        yield from (ranks // length for length in _NEIGHBOURS)
        yield from ends.view(np.uint8).reshape(len(ends), -1).T[:_SCREENED_ENDS].astype(np.int64)


def _goes_with(groups: Array, y: Array) -> bool:
    """Return whether the groups differ in their classes beyond chance, by Pearson's test."""
    cells, firsts = number_distinct(groups * (y.max() + 1) + y)
    sizes, totals = np.bincount(groups), np.bincount(y)
    statistic = len(y) * ((np.bincount(cells) ** 2 / (sizes[groups[firsts]] * totals[y[firsts]])).sum() - 1)
    freedom = (np.count_nonzero(sizes) - 1) * (np.count_nonzero(totals) - 1)
    return bool(freedom and statistic > freedom + _BEYOND_CHANCE * (2 * freedom) ** 0.5)


def are_random_keys(column: Column, y: Array) -> bool:
    """Return whether a quick test finds no sign of the classes in many codes, which are slow to try in full.

    The rows must be shuffled. Cells without digits may be names, which can tell at any place, so they pass.
    """
    texts = _some_texts(column)
    if len(column) <= _SCREENED_ROWS or sum(bool(DIGIT.search(text)) for text in texts) < 0.9 * len(texts):
        return False
    return not any(_goes_with(groups, y) for groups in _groupings([*map(as_text, column.values())]))


def schema_for(schema: Schema, blocks: list[Block]) -> Schema:
    """Return a schema without the optional columns that no block reads, and note each of those."""
    read = {name for block in blocks for name in block.columns}
    unread = [name for name in schema.used if name in schema.optional and name not in read]
    if not read:
        raise InputError(
            f"No column is left to learn from: tuning found no use for the dates or identifiers in "
            f"{listing(unread)}, which predicted held-out rows no better than guessing. Add a column that "
            "describes the rows, or name a family for one to use it all the same."
        )
    for name in unread:
        note(
            f"Column {quoted(name)} is left out: it holds dates or identifiers, and tuning found no use for "
            "them. To decide otherwise, name a family for it."
        )
    return schema.without(unread)
