"""Put one column of a list, a NumPy array or a frame behind one interface."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tallybayes._columns.cells import as_text, is_missing, is_sequence
from tallybayes._kernels.hashing import number_keys
from tallybayes._types import Array

NUMERIC_KINDS = "fiub"
_LISTS = (list, tuple, np.ndarray)
_KINDS = {"f": "f", "i": "f", "u": "f", "b": "b"}
_SEQUENCE_COST = 30  # A sequence has several tokens for each letter, where a text has one for each word.
_CODED_BYTES = 2**26  # The Python strings of a larger column would take too much memory.
_LISTED_AT_ONCE = 16
_VALUES_PER_ROW = 8  # A piece of a column reads all the column's values if there are no more for each row.

ValueReader = Callable[[Sequence[Any], Any], Array]  # Given values and an option, it makes a number of each.


def number_distinct(keys: Array) -> tuple[Array, Array]:
    """Return each key's code, and the first row of each code."""
    keys = np.ascontiguousarray(keys).view(np.int64)
    codes = np.empty(len(keys), np.int64)
    room = 512  # Most columns have few values, and a small table stays in the cache.
    while True:
        firsts = np.empty(room, np.int64)
        found = number_keys(keys, np.zeros(2 * room, np.int64), codes, firsts)
        if found >= 0:
            return codes, firsts[:found]
        room *= 16


@lru_cache(8)
def _spread_rows(rows: int) -> Array:
    return np.linspace(0, rows - 1, min(rows, 16)).astype(int)


def is_flat_list(cell: Any) -> bool:
    return isinstance(cell, _LISTS) and getattr(cell, "ndim", 1) == 1


def _starts_with_list_of_numbers(cells: Iterable[Any]) -> bool:
    """Return whether the first cell that is not empty is a list, whose first item is a number."""
    for cell in cells:
        if is_flat_list(cell):
            if len(cell):
                return isinstance(cell[0], float | int | np.number)
        elif not is_missing(cell):
            break
    return False


class Column:
    """Holds a list of Python values. The subclasses do the same work faster."""

    def __init__(self, cells: Any) -> None:
        self.cells = cells

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice | Array) -> "Column":
        if isinstance(self.cells, list) and not isinstance(rows, slice):
            return Column([self.cells[row] for row in rows])
        return type(self)(self.cells[rows])

    @property
    def kind(self) -> str:
        """Return what the column holds: "f" numbers, "b" truth values, "v" lists of numbers, or else "O"."""
        if isinstance(self.cells, list) or (
            isinstance(self.cells, np.ndarray) and self.cells.dtype == object
        ):
            return "v" if _starts_with_list_of_numbers(self.cells) else "O"
        return _KINDS.get(getattr(getattr(self.cells, "dtype", None), "kind", "O"), "O")

    def values(self) -> Sequence[Any]:
        return self.cells

    def followed_by(self, others: Sequence["Column"]) -> "Column | None":
        """Return a copy of these cells and those of others of their type, or None if that is not quick."""
        return None

    def distinct(self) -> tuple[Array, Sequence[Any]]:
        """Return codes and values, such that `values[codes[row]]` is the row's cell."""
        seen: dict[Any, int] = {}
        try:
            codes = [seen.setdefault(value, len(seen)) for value in self.values()]
        except TypeError:  # A list or a dict stands for its printed form.
            return Column([as_text(value) for value in self.values()]).distinct()
        return np.array(codes, np.int64), list(seen)

    def coded(self) -> "Column":
        """Return the same cells in the form that is quickest to read many times."""
        return self

    def mapped(self, read: ValueReader, option: Hashable) -> Array:
        """Return what `read` makes of each cell. It gets each different value once, and the option."""
        codes, values = self.distinct()
        return read(values, option).take(codes)

    @cached_property
    def readings(self) -> dict[tuple[ValueReader, Hashable], Array]:
        """What readers have made of these cells as categories, and after them of a missing cell."""
        return {}

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        """Return the cells as numbers, if there is a quick way to them, and the rows left unread."""
        return None, None

    def lists(self) -> Iterable[Any]:
        """Return the cells. A typed list of numbers comes as an array, and only once it is reached."""
        return self.values()

    @property
    def vector_length(self) -> int:
        """The length of the cells, if the column's type makes them all lists of so many floats, or else 0."""
        return 0

    def plain_vectors(self, length: int) -> Array | None:
        """Return the cells as a matrix's rows, if all are lists of so many numbers and that is quick."""
        with suppress(TypeError, ValueError):
            if self.kind == "v" and set(map(len, cells := self.values())) == {length}:
                x, masked = np.array(cells), np.ma.MaskedArray in map(type, cells)
                return x if x.ndim == 2 and x.dtype.kind in NUMERIC_KINDS and not masked else None
        return None

    def levels(self) -> Sequence[Any]:
        """Return the full set of values, where the column's type declares it."""
        return ()

    @cached_property
    def cost(self) -> int:
        """Return the work of reading one cell, where reading a number is 1."""
        if self.kind in "fb":
            return 1
        sample = [*self[_spread_rows(len(self))].lists()]
        if self.kind == "v":
            return max([1, *(len(cell) for cell in sample if is_flat_list(cell))])
        # A string as short as a category's name is only hashed.
        texts = (value for value in sample if isinstance(value, str) and len(value) > 24)
        letters = sum(len(text) * (_SEQUENCE_COST if is_sequence(text) else 1) for text in texts)
        return 1 + letters // (2 * len(sample) or 1)


class CodedColumn(Column):
    """Each cell is the index of its value among `categories`, or -1 where it is missing."""

    _distinct: tuple[Array, Sequence[Any]] | None = None

    def __init__(self, codes: Array, categories: Column, declared: bool) -> None:
        super().__init__(None)  # No array holds the cells themselves.
        self._codes, self._categories, self._declared = codes, categories, declared

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, rows: slice | Array) -> Column:
        return CodedColumn(self._codes[rows], self._categories, self._declared)

    def values(self) -> Sequence[Any]:
        if isinstance(self._categories.cells, list):
            return self._values_of(self._codes)
        codes, values = self.distinct()
        return [values[code] for code in codes.tolist()]

    def _values_of(self, codes: Array) -> list[Any]:
        if isinstance(listed := self._categories.cells, list):
            return [listed[code] if code >= 0 else None for code in codes.tolist()]
        values = iter(self._categories[codes[codes >= 0]].values())
        return [next(values) if code >= 0 else None for code in codes.tolist()]

    def distinct(self) -> tuple[Array, Sequence[Any]]:
        """Number the cells once. All callers get the same codes and values, and must not change them."""
        if self._distinct is None:
            codes, firsts = number_distinct(self._codes.astype(np.int64, copy=False))
            self._distinct = codes, self._values_of(self._codes[firsts])
        return self._distinct

    def lists(self) -> Iterable[Any]:
        for start in range(0, len(self), _LISTED_AT_ONCE):
            yield from self[start : start + _LISTED_AT_ONCE].values()

    def mapped(self, read: ValueReader, option: Hashable) -> Array:
        """Read the categories once, for all the pieces of the column."""
        readings = self._categories.readings
        if (read, option) not in readings:
            if len(self._categories) > _VALUES_PER_ROW * len(self):
                return super().mapped(read, option)
            readings[read, option] = read([*self._categories.values(), None], option)
        return readings[read, option].take(self._codes)

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        categories, codes = self._categories, self._codes
        if categories.kind != "O":
            return None, None
        if len(categories) > len(codes):  # The rows' own cells are fewer to read.
            categories, codes = categories[codes.clip(0)], np.where(codes < 0, -1, np.arange(len(codes)))
        numbers, unread = categories.plain_numbers()
        if numbers is None:
            return None, None
        # An unread category may be in none of these rows.
        rows = None if unread is None else np.flatnonzero(np.isin(codes, unread, kind="table"))
        return np.append(numbers, np.nan).take(codes), rows if rows is not None and len(rows) else None

    def levels(self) -> Sequence[Any]:
        return self._categories.values() if self._declared else ()


class ArrayColumn(Column):
    """Holds a NumPy array."""

    def followed_by(self, others: Sequence[Column]) -> Column:
        return ArrayColumn(np.concatenate([self.cells, *(other.cells for other in others)]))

    def values(self) -> Sequence[Any]:
        if self.cells.dtype in (np.float16, np.float32):
            # They go by their printed form, so that a float32 0.1 is the 0.1 of its CSV.
            return self.cells.astype(str).astype(float).tolist()
        if self.cells.dtype == "datetime64[ns]":  # Nanoseconds would come out as integers.
            return self.cells.astype("datetime64[us]").tolist()
        return self.cells.tolist()

    def distinct(self) -> tuple[Array, Sequence[Any]]:
        kind = self.cells.dtype.kind
        if kind not in NUMERIC_KINDS:
            return super().distinct()
        codes, firsts = number_distinct(self.cells.astype(float if kind == "f" else np.int64, copy=False))
        return codes, self[firsts].values()

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        return (self.cells if self.cells.dtype.kind in NUMERIC_KINDS else None), None


class PandasColumn(Column):
    """Holds a pandas extension array."""

    def values(self) -> Sequence[Any]:
        return self.cells.tolist()

    def lists(self) -> Iterable[Any]:
        return iter(self.cells)

    def distinct(self) -> tuple[Array, Sequence[Any]]:
        if self._is_arrow_text:  # Arrow numbers strings without the steps that pandas adds.
            coded = self.cells.__arrow_array__().combine_chunks().dictionary_encode("encode")
            blank, values = self.cells.dtype.na_value, coded.dictionary.to_pylist()
            if coded.dictionary.null_count:
                values[values.index(None)] = blank
            return coded.indices.to_numpy().astype(np.int64), values
        codes, values = self.cells.factorize(use_na_sentinel=False)
        return codes, values.tolist()

    @property
    def _is_arrow_text(self) -> bool:
        return getattr(self.cells.dtype, "storage", None) == "pyarrow" and self.cells.dtype.type is str

    def coded(self) -> Column:
        if self.cells.dtype.type is not str or self.cells.nbytes > _CODED_BYTES:
            return self
        codes, values = self.distinct()
        return CodedColumn(codes, Column(values), declared=False)

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        numeric = self.cells.dtype.kind in NUMERIC_KINDS
        return (self.cells.to_numpy(float, na_value=np.nan) if numeric else None), None


def is_flat(column: Column) -> bool:
    """Return whether a column has one dimension, rather than being a matrix or a single value."""
    return not isinstance(column, ArrayColumn) or column.cells.ndim == 1


def library_of(value: Any) -> str:
    """Return the package that defines a value's type or its base, without importing any."""
    return _library(type(value))  # type: ignore[arg-type]


@lru_cache(256)
def _library(kind: type) -> str:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((name for name in packages if name in ("polars", "pandas", "pyarrow", "scipy", "dask")), "")


def as_array(cells: Any) -> Array:
    """Return the cells as a plain array, in which masked cells are missing and durations are seconds."""
    array = np.asarray(cells)
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    if np.ma.is_masked(cells):
        return np.where(cells.mask, np.nan if array.dtype.kind == "f" else np.array(None), array)
    return array
