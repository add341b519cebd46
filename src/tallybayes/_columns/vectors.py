"""Read cells that are each a list of numbers, such as an embedding, whether they are typed or printed."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from tallybayes._columns.cells import as_number, as_text, is_missing, is_placeholder
from tallybayes._columns.column import NUMERIC_KINDS, Column, as_array, is_flat_list
from tallybayes._errors import CellError, InputError, quoted
from tallybayes._limits import DIMENSIONS, MAGNITUDE
from tallybayes._types import Array, Name

_LOOKED_AT = 100  # So many filled cells show whether a column holds vectors, and how long they are.
_STRAYS = 0.05  # This share of a column's cells may be faulty vectors, and more make it something else.
_LONG = 32  # Longer lists that come in just two lengths are taken for the vectors of two encoders.
_WRAPPING = re.compile(r"\b(?:np\.\w+|array|tensor)\(|dtype=[\w.]+|[()]")  # Python prints these.
# A printed list has square brackets, unless it is long.
_OPENING = re.compile(rf"\s*+(?:(?:array\(|tensor\()?\[|[({{]?(?:[-+.\deE]++[,\s]++){{{_LONG}}})")
_LEAVE_OUT = "If the column holds no vectors, train with the family 'ignore' for it."


class _Unreadable(ValueError):
    """A cell is no vector. The message says why."""


class _TooLong(_Unreadable):
    """A cell is a vector that is over the limit, or was too long to be printed whole."""


def _items(cell: Any) -> Any:
    """Return what a cell lists. A text is split only just past the limit."""
    if is_flat_list(cell):
        return as_array(cell) if np.ma.isMaskedArray(cell) else cell
    if is_missing(cell):
        return ()
    if hasattr(cell, "__array__") and np.ndim(cell):  # A series or a tensor is like this.
        return np.asarray(cell)
    text = as_text(cell).strip()
    if "(" in text:
        text = _WRAPPING.sub(" ", text).strip(", \r\n")
    if text[:1] + text[-1:] in ("[]", "{}" if isinstance(cell, str) else "[]"):
        text = text[1:-1].rstrip(", \r\n")
    elif is_placeholder(text):
        return ()
    elif "," not in text and len(text.split(None, 1)) == 1:
        raise _Unreadable(
            f"{quoted(text)} is not a list of numbers. Write a whole vector in each cell, as in [0.1, -0.2], "
            "or leave the cell empty. To read several columns as one vector, pass {'v': matrix} as X."
        )
    return text.replace('"', "").replace("'", "").split("," if "," in text else None, DIMENSIONS)


def _number(item: Any) -> float:
    if isinstance(item, str) and (item := item.strip()) in ("...", "…"):
        raise _TooLong(
            "the vector was cut short with '...' when it was turned into text, as NumPy does past 1,000 "
            "numbers. Save the table as Parquet, or make each vector a list first, with `.tolist()`. "
            "Dask makes such texts too, unless its setting dataframe.convert-string is False."
        )
    with suppress(ValueError):
        return as_number(item)
    raise _Unreadable(
        f"the vector holds {quoted(item)}, which is not a number. Make it a flat list of numbers."
    )


def _vector(cell: Any) -> Array:
    """Return a cell's numbers, of which an empty cell has none, or raise `_Unreadable`."""
    if len(items := _items(cell)) > DIMENSIONS:
        raise _TooLong(
            f"the vector has over {DIMENSIONS:,} numbers, which is the limit. Use a smaller encoder, or "
            f"reduce the dimensions, as by PCA. {_LEAVE_OUT}"
        )
    if type(items) is np.ndarray and items.ndim == 1 and items.dtype.kind in NUMERIC_KINDS:
        return items
    with suppress(ValueError, TypeError, OverflowError):
        if not any(map(np.iscomplexobj, items[:1])) and (numbers := np.array([*items], float)).ndim == 1:
            return numbers
    return np.array([*map(_number, items)])


def _of_length(numbers: Array, dimensions: int) -> Array | float:
    """Return a vector that has the right length, or NaN for a missing one, or raise `_Unreadable`."""
    if len(numbers) == dimensions:
        return numbers
    if np.isnan(numbers).all():
        return math.nan
    raise _Unreadable(
        f"the vector has the length {len(numbers):,}, but the column's vectors have {dimensions:,}. "
        f"Make them all with the same encoder. {_LEAVE_OUT}"
    )


def read_vectors(name: Name, column: Column, dimensions: int, strict: bool = True) -> Array:
    """Return a matrix with a row for each cell, which is all NaN where the vector is missing.

    It holds float32 or float64, and may be the user's own memory. A faulty cell is refused, or else has
    infinity for its numbers if it cannot be read.
    """
    x = column.plain_vectors(dimensions)
    if x is None:
        x = np.empty((len(column), dimensions))
        for row, cell in enumerate(column.lists()):
            try:
                x[row] = _of_length(_vector(cell), dimensions)
            except _Unreadable as error:
                if strict:
                    raise CellError(name, row, str(error)) from None
                x[row] = np.inf
    elif x.dtype not in (np.float32, np.float64):
        x = x.astype(float)
    if strict and not _are_sound(x):
        _check_numbers(name, x)
    return x


def _are_sound(x: Array) -> bool:
    """Return whether each row is all NaN, or else all within range."""
    if (missing := np.isnan(x[:, 0])).any():
        return bool(np.isnan(x[missing]).all()) and _are_sound(x[~missing])
    return float(x.min(initial=0)) >= -MAGNITUDE and float(x.max(initial=0)) <= MAGNITUDE


def _check_numbers(name: Name, x: Array) -> None:
    """Refuse the first vector that has a number out of range, or that lacks only some of its numbers."""
    gaps, far = np.isnan(x), np.abs(x) > np.float64(MAGNITUDE)
    for row in np.flatnonzero(far.any(axis=1) | (gaps.any(axis=1) & ~gaps.all(axis=1)))[:1]:
        place = int((gaps[row] | far[row]).argmax())
        fault = "is missing" if gaps[row, place] else f"is {x[row, place]:g}, which is out of range"
        fix = f"Give a number within ±{MAGNITUDE:g}, or leave the whole cell empty."
        raise CellError(name, row, f"number {place + 1:,} of the vector {fault}. {fix}")


def _filled(column: Column) -> Iterator[tuple[Any, Array | _Unreadable]]:
    """Yield the cells that are not missing, from throughout a column, each with its numbers or its fault."""
    step = 1 + len(column) // _LOOKED_AT
    for start in range(step):
        for cell in column[np.arange(start, len(column), step)].lists():
            try:
                if not np.isnan(numbers := _vector(cell)).all():
                    yield cell, numbers
            except _Unreadable as error:
                yield cell, error


def usual_length(column: Column) -> int:
    """Return the commonest length of a column's vectors: 1 if all are bad, and if none, its type's."""
    found = [own for _, own in islice(_filled(column), _LOOKED_AT)]
    lengths = Counter(len(own) for own in found if not isinstance(own, _Unreadable))
    return lengths.most_common(1)[0][0] if lengths else 1 if found else min(column.vector_length, DIMENSIONS)


def dimensions_of(name: Name, column: Column) -> int:
    """Return the length of the vectors in a sample of a column, or refuse a column that has none.

    A faulty cell is left to `read_vectors`, which knows its row in the whole data.
    """
    if not (length := usual_length(column)):
        raise InputError(
            f"Column {quoted(name)} has only empty cells, so the length of its vectors is not known. "
            "Give some rows a vector, or give the column the family 'ignore'."
        )
    return length


def _is_list(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(_OPENING.match(cell))
    return is_flat_list(cell) or getattr(cell, "ndim", 0) == 1


def holds_vectors(column: Column) -> bool:
    """Return whether nearly all of a column's cells are equally long lists of numbers, not all whole."""
    if not column.vector_length and not any(map(_is_list, islice(filter(_is_filled, column.lists()), 3))):
        return False
    lengths, cells, fractions = Counter[float](), 0, False
    for cell, own in islice(_filled(column), _LOOKED_AT):
        cells += 1
        if isinstance(own, _TooLong):
            lengths[math.inf] += 1
            fractions = fractions or _starts_with_fractions(cell)
        elif _is_list(cell) and not isinstance(own, _Unreadable):
            lengths[len(own)] += 1
            fractions = fractions or _has_fractions(own)
    if not fractions:
        return not cells and column.vector_length > 0
    ((length, alike),) = lengths.most_common(1)
    if length > _LONG and len(lengths) <= 2 and 2 * lengths.total() > cells:
        return True
    return cells - alike <= (length > 1) * max(_STRAYS * cells, cells > 3)


def _is_filled(cell: Any) -> bool:
    return not (is_missing(cell) or (isinstance(cell, str) and is_placeholder(cell)))


def _has_fractions(numbers: Array) -> bool:
    return bool((np.rint(numbers) < numbers).any() or (np.rint(numbers) > numbers).any())


def _starts_with_fractions(cell: Any) -> bool:
    items = [item for item in _items(cell)[:DIMENSIONS] if not isinstance(item, str) or item.strip(".… \r\n")]
    with suppress(_Unreadable):
        return _has_fractions(_vector(items))
    return False
