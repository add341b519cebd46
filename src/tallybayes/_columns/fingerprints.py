"""Hash rows and IDs by what their cells mean, so that a frame, a file and a request agree.

Saved models hold these hashes, so the rules here are part of the model file's format.
"""

import hashlib
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np

from tallybayes._columns.bags import nested
from tallybayes._columns.cells import MISSING_NUMBERS, NUMBER, PLAIN_NUMBER, as_number, as_text, category_key
from tallybayes._columns.column import (
    NUMERIC_KINDS,
    ArrayColumn,
    CodedColumn,
    Column,
    library_of,
    number_distinct,
)
from tallybayes._columns.dates import DateNotation, seconds
from tallybayes._columns.table import Compressed, MatrixTable, RowTable, Table, TextTable
from tallybayes._columns.vectors import holds_vectors, read_vectors, usual_length
from tallybayes._errors import CellError
from tallybayes._kernels.hashing import GOLDEN, hash_rows, hash_sparse_rows
from tallybayes._types import Array, Name, Names

FINGERPRINT_BYTES = 6
_BITS = 8 * FINGERPRINT_BYTES
_CHUNK_CELLS = 2**20
_FEW_RECORDS = 16  # So few are quicker to read cell by cell.
_TRUTHS = {"true": 1.0, "false": 0.0}
_NUMBERS = (int, float, np.number, np.bool_)
_GUARDED = ("'=", "'+", "'-", "'@")
# An ID is spelt as it stands if it begins and ends as a word does, and is neither a number nor a truth value.
_NAME = re.compile(rf"(?!(?:{PLAIN_NUMBER.pattern}|(?i:true|false))$)\w.*(?<=\w)", re.ASCII).fullmatch
_BLAKE = hashlib.blake2b(digest_size=8)  # Copying this is quicker than making another.
_EXACT = 2**53  # A float holds every whole number below this.
_COARSE = 1024  # From this size on, float32 would run together numbers that differ by a ten-thousandth.
_DEEPEST = 8  # A list or a record that lies deeper inside a cell goes by its printed form.


def _digest(text: str) -> bytes:
    state = _BLAKE.copy()
    state.update(
        text.encode() if text.isascii() else unicodedata.normalize("NFC", text).encode(errors="replace")
    )
    return state.digest()


def _unguarded(text: str) -> str:
    """Return a cell without the apostrophe that keeps a spreadsheet from running it."""
    return text[1:] if text.startswith(_GUARDED) else text


def id_key(cell: Any) -> str | None:
    """Return the one spelling of an ID, or None if it is blank."""
    if not isinstance(cell, str):
        return category_key(cell)
    # Most IDs need no slower reading.
    return cell if cell.isdigit() or _NAME(cell) else category_key(_unguarded(cell))


def id_hashes(name: Name, column: Column) -> Array:
    """Return a 64-bit hash of each ID. An ID is a cell, so 7 and "7" are one, and a blank is refused."""
    keys = [*map(id_key, column.values())]
    if None in keys:
        raise CellError(name, keys.index(None), "the row has no ID. Give it one, or leave the row out.")
    return np.frombuffer(b"".join(map(_digest, cast(list[str], keys))), "<i8")


def _stand_in(cell: Any, is_word: bool = False, depth: int = 0) -> float:
    """Return a cell's number, NaN if it is missing, or else a hash of it as a whole number of 53 bits.

    If the cell `is_word`, then a code such as 007, or one too long for a float, is no number.
    """
    if type(cell) is not str or cell.startswith(("[", "{")):
        if isinstance(cell, _NUMBERS) and not (is_word and abs(as_number(cell)) >= _EXACT):
            return as_number(cell)
        items = None if depth > _DEEPEST else nested(cell)
        cell = as_text(cell) if items is None else _spelling(items, depth)
    text = _unguarded(cell).strip().lower()
    if (PLAIN_NUMBER if is_word else NUMBER).fullmatch(text):
        if not (is_word and abs(float(text)) >= _EXACT):
            return float(text)
        text = str(category_key(text))
    if text in MISSING_NUMBERS or text in _TRUTHS:
        return _TRUTHS.get(text, math.nan)
    if "\n" in text:  # Programs differ in how they end lines, and in the blank lines that they add.
        text = " ".join(text.split())
    return float(int.from_bytes(_digest(text)) >> 12 | 1 << 52)


def _spelling(items: Mapping[Any, Any] | list[Any], depth: int) -> str:
    """Spell a list or a record without its order, and without the keys whose values are missing."""
    pairs = items.items() if isinstance(items, Mapping) else (("", item) for item in items)
    numbers = ((key, _stand_in(value, True, depth + 1)) for key, value in pairs)
    return repr(sorted(f"{key}={number}" for key, number in numbers if number == number))


def _each_stand_in(cells: Sequence[Any], are_words: bool) -> Array:
    try:
        read: Any = {cell: _stand_in(cell, are_words) for cell in set(cells)}.__getitem__
    except TypeError:  # Some cells are lists or records.
        read = partial(_stand_in, is_word=are_words)
    return np.fromiter(map(read, cells), float, len(cells))


def _stand_ins(column: Column, of_words: bool) -> Array:
    strings = library_of(column.cells) == "polars" and column.cells.dtype.to_python() is str
    if of_words and (strings or isinstance(column, CodedColumn)):
        return column.mapped(_each_stand_in, of_words)
    numbers, unread = (None, None) if of_words else column.plain_numbers()
    if numbers is None:
        return _each_stand_in(column.values(), of_words)
    if unread is not None:
        numbers = numbers.astype(float)
        numbers[unread] = _each_stand_in(column[unread].values(), of_words)
    return numbers


@lru_cache(8)
def _salts(names: Names) -> Array:
    """Return an odd number for each column. It goes by the name, so the columns' order has no say."""
    if isinstance(names, range):
        return _position_salts(np.arange(len(names)))
    salts = np.frombuffer(b"".join(_digest(str(name).lower()) for name in names), "<i8") | 1
    if positions := [j for j, name in enumerate(names) if type(name) is int]:
        salts[positions] = _position_salts(np.array([names[j] for j in positions]))
    return salts


def _position_salts(positions: Array) -> Array:
    salts = (positions.astype(np.uint64) + np.uint64(1)) * GOLDEN
    return ((salts ^ salts >> np.uint64(29)) * GOLDEN).view(np.int64) | 1


def _as_singles(x: Array) -> Array:
    """Round numbers to float32, so that it does not matter with how many digits one was printed.

    A large number that has more digits than a printed float32 stays as it is, to keep its row apart.
    """
    with np.errstate(all="ignore"):
        rounded = x.astype(np.float32).astype(float, order="C")
        if x.dtype != np.float32 and (large := np.abs(x) >= _COARSE).any():
            digits = x[large] * 10 ** (8 - np.floor(np.log10(np.abs(x[large]))))
            printed = (np.abs(digits - np.rint(digits)) < 1e-6) & np.isfinite(rounded[large])
            rounded[large] = np.where(printed, rounded[large], x[large])
    return rounded


def _vector_stand_ins(column: Column, dimensions: int) -> Array:
    """Return a hash of each vector's numbers in their order, as a whole number of 53 bits."""
    hashes, step = np.empty(len(column), np.int64), _CHUNK_CELLS // dimensions
    for start in range(0, len(column), step):
        x = read_vectors("", column[start : start + step], dimensions, strict=False)
        hash_rows(_as_singles(x).view(np.int64), _salts(range(dimensions)), 52, hashes[start : start + step])
    return (hashes | 1 << 52).astype(float)


def cell_codes(column: Column) -> Array:
    """Return a code that equal cells share. Unlike `Column.distinct`, this prints no list of numbers."""
    if column.kind == "v" and holds_vectors(column):
        return number_distinct(_vector_stand_ins(column, usual_length(column)))[0]
    return column.distinct()[0]


def _cells(table: Table, words: Collection[Name], dates: Mapping[Name, DateNotation]) -> Array | Compressed:
    names = table.names
    if isinstance(table, MatrixTable) and table.matrix.dtype.kind in NUMERIC_KINDS and not dates:
        return table.stored(names)
    cells = np.empty((len(names), table.rows))
    for own, name in zip(cells, names, strict=True):
        column = table.column(name)
        own[:] = seconds(column, dates[name]) if name in dates else _stand_ins(column, name in words)
    return cells.T


def row_fingerprints(
    table: Table,
    words: Collection[Name],
    dates: Mapping[Name, DateNotation],
    vectors: Mapping[Name, int] | None = None,
) -> Array:
    """Return a hash of each row of a bound table.

    The columns of `words` are read as categories. Those of `dates` are read by their notations, and those
    of `vectors` have so many dimensions.
    """
    if vectors:
        hashed = {name: _vector_stand_ins(table.column(name), own) for name, own in vectors.items()}
        table = table.replaced({name: ArrayColumn(own) for name, own in hashed.items()})
        words = set(words).difference(vectors)
    hashes, names = np.empty(table.rows, np.int64), table.names
    if type(table) in (RowTable, TextTable) and table.rows <= _FEW_RECORDS and not dates:
        columns = [[_stand_in(cell, name in words) for cell in table.texts(name)] for name in names]
        hash_rows(np.array(columns).view(np.int64).T, _salts(names), _BITS, hashes)
        return hashes
    width = table.cost() if isinstance(table, MatrixTable) and table.rows else len(names)
    salts, step = _salts(names), max(table.fewest_rows, _CHUNK_CELLS // width)
    for start in range(0, table.rows, step):
        own = slice(start, start + step)
        cells = _cells(table if table.rows <= step else table[own], words, dates)
        if isinstance(cells, Compressed):
            bits = np.ascontiguousarray(cells.values, float).view(np.int64)
            hash_sparse_rows(cells.bounds, cells.columns, bits, salts, _BITS, hashes[own])
        else:
            hash_rows(np.asarray(cells, float).view(np.int64), salts, _BITS, hashes[own])
    return hashes


def with_numbers(fingerprints: Array, numbers: Array) -> Array:
    """Return fingerprints that also depend on one more number of each row."""
    cells = np.column_stack([fingerprints, numbers]).astype(float)
    return row_fingerprints(MatrixTable(cells), (), {})


def digest_of_cells(cells: Sequence[Any]) -> str:
    """Return in hex a hash of some words or texts. Rows that share it also share their fingerprint."""
    return _digest(repr([_stand_in(cell, is_word=True) for cell in cells])).hex()
