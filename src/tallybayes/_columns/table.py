"""Present the input as the families read it: blocks of named columns, as numbers, codes or texts."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple, Self, cast

import numpy as np

from tallybayes._columns.cells import as_number, as_text, is_missing, is_number_key, is_spelt_number
from tallybayes._columns.column import NUMERIC_KINDS, ArrayColumn, CodedColumn, Column
from tallybayes._errors import CellError, InputError, collecting_notes, note, quoted
from tallybayes._limits import MAGNITUDE
from tallybayes._types import Array, Name, Names

Coder = Callable[[Any], int]  # A coder maps a cell to its row in some table, or to -1 for no evidence.

SAMPLE_ROWS = 10_000
_PLAIN = {int, float}
_WORDS_NOTED = 3
_WORDS_TRIED = 50  # If none of so many different strings is a spelt number, the column holds words.
_MOST_CHUNKS = 32  # This bounds the copy of entries that have to be converted before they are counted.


@lru_cache(8)
def sample_rows(rows: int, most: int = SAMPLE_ROWS) -> Array:
    """Return rows from throughout, in order. They are random, since a stride can fall in with a cycle."""
    drawn = np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))
    drawn.flags.writeable = False
    return drawn


class Compressed(NamedTuple):
    """Row `i` holds `values[bounds[i]:bounds[i + 1]]`, at those entries of `columns`."""

    bounds: Array
    columns: Array
    values: Array

    def place(self, entry: int) -> tuple[int, int]:
        """Return the row and the column of an entry."""
        return int(np.searchsorted(self.bounds, entry, "right")) - 1, int(self.columns[entry])


class Table(ABC):
    """Holds rows of named columns, however they are stored."""

    names: Names
    rows: int
    named = True  # This is false where the names are only positions.
    fewest_rows = 1  # A chunk of fewer rows is not worth the cost of cutting it.
    chunk_cells = 2**19  # So many hide the interpreter's overhead, and stay in the cache.
    # This is the likelier mark where the cells do not tell, as a file's delimiter hints.
    decimal_mark: str | None = None

    @abstractmethod
    def __getitem__(self, rows: slice | Array) -> "Table": ...

    @abstractmethod
    def column(self, name: Name) -> Column: ...

    @abstractmethod
    def renamed(self, names: Names, sources: Names) -> "Table":
        """Return just the columns `sources`, under `names`."""

    def replaced(self, columns: Mapping[Name, Column]) -> "Table":
        """Return the table with these columns in place of those of the same names, or after the others."""
        own = {name: self.column(name) for name in self.names}
        return FrameTable({**own, **columns}, self.rows, self.named, self.decimal_mark)

    def coded(self) -> "Table":
        """Return the same rows in the form that is quickest to read many times."""
        return self

    def sample(self, most: int = SAMPLE_ROWS) -> Self:
        return self if self.rows <= most else cast(Self, self[sample_rows(self.rows, most)])

    def cost(self) -> int:
        """Return the work of reading one row, where reading a number is 1."""
        return len(self.names)

    def chunks_to_count(self, classes: int) -> int:
        """Return how many chunks' worth of rows are best counted at a time."""
        return 1

    def spelt_numbers(self, columns: Names) -> list[Name]:
        """Return those of the columns in which a sample has a number that cannot be read as it stands."""
        return [name for name in columns if _has_spelt_number(self.column(name))]

    def numbers(self, columns: Names, flags: bool = False, lenient: Collection[Name] = ()) -> Array:
        """Return a C-ordered float64 matrix, with NaN where a cell is missing.

        It may be the user's own memory. A word is refused, but in the `lenient` columns it is missing,
        with a note.
        """
        out = np.empty((self.rows, len(columns)))
        for j, name in enumerate(columns):
            column = self.column(name)
            plain, unread = column.plain_numbers()
            if plain is None:
                unread = np.arange(self.rows)
            else:
                out[:, j] = plain
            if unread is not None:
                codes, values = column[unread].distinct()
                parsed, words = np.full(len(values), np.nan), []
                for code, value in enumerate(values):
                    try:
                        parsed[code] = as_number(value, flags)
                    except ValueError as error:
                        if name not in lenient:
                            raise CellError(name, unread[np.argmax(codes == code)], str(error)) from None
                        words.append(as_text(value).strip())
                out[unread, j] = parsed[codes]
                for word in sorted(words)[:_WORDS_NOTED]:
                    note(
                        f"In column {quoted(name)}, {quoted(word)} is not a number, so it counts as a value "
                        "apart from the numbers. If it is a slip, correct those cells."
                    )
        return out

    def quiet_numbers(self, columns: Names) -> Array:
        """Return the numbers, with a word as missing. The note on that is left to whoever counts it."""
        with collecting_notes():
            return self.numbers(columns, lenient=set(columns))

    def compressed(self, columns: Names, flags: bool = False) -> Compressed:
        width = len(columns)
        return Compressed(
            np.arange(self.rows + 1) * width,
            np.tile(np.arange(width, dtype=np.int32), self.rows),
            self.numbers(columns, flags).ravel(),
        )

    def stored(self, columns: Names) -> Array | Compressed:
        """Return the numbers as they lie: sparse or dense, of any numeric type, in any order."""
        return self.numbers(columns)

    def codes(self, columns: Names, coders: Sequence[Coder]) -> Array:
        """Return an int64 matrix of what each column's coder makes of its cells."""
        out = np.empty((self.rows, len(columns)), np.int64, "F")
        for j, (name, coder) in enumerate(zip(columns, coders, strict=True)):
            codes, values = self.column(name).distinct()
            coded = np.array([coder(value) for value in values], np.int64)
            coded.take(codes, out=out[:, j], mode="clip")  # The default mode would write to a buffer first.
        return out

    def texts(self, name: Name) -> Sequence[Any]:
        return self.column(name).values()

    def check_unusual(self, x: Array | Compressed, columns: Names, limit: float = MAGNITUDE) -> None:
        """Refuse any number past the limit. Call this once a kernel has met one, or a harmless NaN."""
        problem = f"{{}} is out of range. Use a number within ±{MAGNITUDE:g}, or leave the cell empty."
        refuse_where(x, columns, lambda values: np.abs(values) > limit, problem)


def _has_spelt_number(column: Column) -> bool:
    if column.kind != "O":
        return False
    if len(column) > SAMPLE_ROWS:
        column = column[sample_rows(len(column))]
    if any(is_number_key(as_text(value).strip()) for value in column[:4].values()):
        plain, unread = column.plain_numbers()  # This is quick for numbers, but slow for words.
        if plain is not None and unread is None:
            return False
        column = column if unread is None else column[unread]
    _, values = column.distinct()
    words = (value for value in values if isinstance(value, str) and not is_number_key(value.strip()))
    return any(map(is_spelt_number, islice(words, _WORDS_TRIED)))


def refuse_where(x: Array | Compressed, columns: Names, bad: Callable[[Array], Array], problem: str) -> None:
    """Raise for the first bad cell, if there is one. `problem` has a {} for its value."""
    values = x.values if isinstance(x, Compressed) else x.ravel()
    entries = np.flatnonzero(bad(values))
    if len(entries):
        row, j = x.place(entries[0]) if isinstance(x, Compressed) else divmod(entries[0], len(columns))
        raise CellError(columns[j], row, problem.format(f"{values[entries[0]]:g}"))


class FrameTable(Table):
    """Holds columns that are stored apart."""

    fewest_rows = 256

    def __init__(
        self, columns: Mapping[Name, Column], rows: int, named: bool = True, decimal_mark: str | None = None
    ) -> None:
        self._columns, self.names, self.rows = columns, tuple(columns), rows
        self.named, self.decimal_mark = named, decimal_mark

    def __getitem__(self, rows: slice | Array) -> Table:
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        columns = {name: column[rows] for name, column in self._columns.items()}
        return FrameTable(columns, count, self.named, self.decimal_mark)

    def column(self, name: Name) -> Column:
        return self._columns[name]

    def renamed(self, names: Names, sources: Names) -> Table:
        columns = {name: self._columns[source] for name, source in zip(names, sources, strict=True)}
        return FrameTable(columns, self.rows, True, self.decimal_mark)

    def coded(self) -> Table:
        coded = copy(self)
        coded._columns = {name: column.coded() for name, column in self._columns.items()}
        return coded

    def cost(self) -> int:
        return sum(column.cost for column in self._columns.values())


class TextTable(FrameTable):
    """Holds a bare sequence of strings."""

    fewest_rows = 1

    def __init__(self, texts: Column) -> None:
        super().__init__({"text": texts}, len(texts), named=False)


class RowTable(Table):
    """Holds a list of dicts, in which an absent key is a missing cell. It has next to no cost per call."""

    def __init__(self, records: Sequence[Mapping[Any, Any]], names: Names) -> None:
        self.records, self.names, self.rows = records, names, len(records)

    def __getitem__(self, rows: slice | Array) -> Table:
        return RowTable(Column(self.records)[rows].values(), self.names)

    def column(self, name: Name) -> Column:
        return Column(self.texts(name))

    def renamed(self, names: Names, sources: Names) -> Table:
        if tuple(names) == tuple(sources):
            return RowTable(self.records, names)
        new = dict(zip(sources, names, strict=True))
        return RowTable([{new[key]: row[key] for key in row if key in new} for row in self.records], names)

    def replaced(self, columns: Mapping[Name, Column]) -> Table:
        records = [dict(row) for row in self.records]
        for name, column in columns.items():
            for row, value in zip(records, column.values(), strict=True):
                row[name] = value
        return RowTable(records, tuple(dict.fromkeys([*self.names, *columns])))

    def cost(self) -> int:
        first = (Column([cell]) for row in self.records[:1] for cell in row.values())
        return len(self.names) + sum(column.cost for column in first if column.kind == "v")

    def spelt_numbers(self, columns: Names) -> list[Name]:
        if self.rows != 1:
            return Table.spelt_numbers(self.sample(), columns)
        cell = self.records[0].get
        return [name for name in columns if type(cell(name)) not in _PLAIN and is_spelt_number(cell(name))]

    def numbers(self, columns: Names, flags: bool = False, lenient: Collection[Name] = ()) -> Array:
        try:
            return np.array([[as_number(row.get(name), flags) for name in columns] for row in self.records])
        except ValueError:
            return super().numbers(columns, flags, lenient)  # The slower way names the bad cell.

    def codes(self, columns: Names, coders: Sequence[Coder]) -> Array:
        return np.array([list(map(operator.call, coders, map(row.get, columns))) for row in self.records])

    def texts(self, name: Name) -> Sequence[Any]:
        return [row.get(name) for row in self.records]


class MatrixTable(Table):
    """Holds one dense matrix, whose rows reach the kernels without a copy."""

    def __init__(self, matrix: Any, names: Names | None = None) -> None:
        self.matrix, self.rows = matrix, matrix.shape[0]
        self.names = range(matrix.shape[1]) if names is None else names
        self.named = not isinstance(self.names, range)

    def __getitem__(self, rows: slice | Array) -> Table:
        return type(self)(self.matrix[rows], self.names)

    @cached_property
    def _positions(self) -> dict[Name, int]:
        return {name: j for j, name in enumerate(self.names)}

    def _select(self, columns: Names) -> Any:
        if columns is self.names or columns == self.names:
            return self.matrix
        return self.matrix[:, [self._positions[name] for name in columns]]

    def column(self, name: Name) -> Column:
        return ArrayColumn(self.matrix[:, self._positions[name]])

    def renamed(self, names: Names, sources: Names) -> Table:
        return type(self)(self._select(sources), names)

    def spelt_numbers(self, columns: Names) -> list[Name]:
        return [] if self.matrix.dtype.kind in NUMERIC_KINDS else super().spelt_numbers(columns)

    def numbers(self, columns: Names, flags: bool = False, lenient: Collection[Name] = ()) -> Array:
        if self.matrix.dtype.kind not in NUMERIC_KINDS:
            return super().numbers(columns, flags, lenient)
        return np.ascontiguousarray(self._select(columns), np.float64)

    def stored(self, columns: Names) -> Array | Compressed:
        return self._select(columns) if self.matrix.dtype.kind in NUMERIC_KINDS else self.numbers(columns)


class SparseTable(MatrixTable):
    """Holds consecutive rows of a SciPy CSR matrix. An entry that is not stored is zero, not missing."""

    def __init__(self, whole: Any, names: Names | None = None, span: range | None = None) -> None:
        self._whole, self._span = whole, range(whole.shape[0]) if span is None else span
        self.names = range(whole.shape[1]) if names is None else names
        self.rows, self.named = len(self._span), not isinstance(self.names, range)

    def __getitem__(self, rows: slice | Array) -> Table:
        if isinstance(rows, slice):
            return type(self)(self._whole, self.names, self._span[rows])
        return type(self)(self.matrix[rows], self.names)

    @cached_property
    def matrix(self) -> Any:
        bounds, columns, values = self.stored(self.names)
        return type(self._whole)((values, columns, bounds), shape=(self.rows, len(self.names)))

    def spelt_numbers(self, columns: Names) -> list[Name]:
        return []

    def cost(self) -> int:
        return 1 + 2 * len(self._whole.data) // self._whole.shape[0]

    def chunks_to_count(self, classes: int) -> int:
        """Take several entries for each sum, or a class's sums are fetched into the cache for hardly any."""
        return min(1 + 8 * classes * len(self.names) // self.chunk_cells, _MOST_CHUNKS)

    def column(self, name: Name) -> Column:
        return ArrayColumn(self._select([name]).toarray()[:, 0])

    def renamed(self, names: Names, sources: Names) -> Table:
        if sources == self.names:
            return type(self)(self._whole, names, self._span)
        return super().renamed(names, sources)

    def numbers(self, columns: Names, flags: bool = False, lenient: Collection[Name] = ()) -> Array:
        return self._select(columns).toarray(order="C").astype(float, copy=False)

    def compressed(self, columns: Names, flags: bool = False) -> Compressed:
        table = self
        # A cell stored in several entries is present once.
        if flags and not self.matrix.has_canonical_format:
            table = type(self)(self.matrix.copy(), self.names)
            table._whole.sum_duplicates()
        x = table.stored(columns)
        return x._replace(values=np.ascontiguousarray(x.values, float))

    def stored(self, columns: Names) -> Compressed:
        if columns != self.names:
            return type(self)(self._select(columns), columns).stored(columns)
        whole = self._whole
        bounds = whole.indptr[self._span.start : self._span.stop + 1].astype(np.int64)
        indices, values = whole.indices[bounds[0] : bounds[-1]], whole.data[bounds[0] : bounds[-1]]
        # SciPy does not check these, and the kernels would follow them anywhere.
        if (
            (len(bounds), len(indices), len(values)) != (self.rows + 1, *[bounds[-1] - bounds[0]] * 2)
            or (bounds[1:] < bounds[:-1]).any()
            or indices.view(f"u{indices.itemsize}").max(initial=0) >= len(columns)
        ):
            raise InputError("The sparse matrix has indices outside its own shape. Build it again.")
        return Compressed(bounds - bounds[0], np.ascontiguousarray(indices, np.int32), values)


def concat_tables(tables: Sequence[Table]) -> Table:
    """Join tables end to end, with the first one's columns. The result shares no memory with a frame."""
    first = tables[0]
    if all(isinstance(table, RowTable) for table in tables):
        records = [row for table in tables if isinstance(table, RowTable) for row in table.records]
        return RowTable(records, tuple(dict.fromkeys(chain.from_iterable(table.names for table in tables))))
    matrices = [table.matrix for table in tables if isinstance(table, MatrixTable)]
    if isinstance(first, SparseTable):
        from scipy import sparse

        return SparseTable(sparse.vstack(matrices, format="csr"), first.names)
    if len(matrices) == len(tables) and len({matrix.dtype for matrix in matrices}) == 1:
        return MatrixTable(np.concatenate(matrices), first.names)
    columns = {name: _concat_columns([table.column(name) for table in tables]) for name in first.names}
    if isinstance(first, TextTable):
        return TextTable(*columns.values())
    return FrameTable(columns, sum(table.rows for table in tables), first.named, first.decimal_mark)


def _concat_columns(parts: list[Column]) -> Column:
    """Join columns end to end. Where they differ in type, each cell keeps its own."""
    first = parts[0]
    levels = list(dict.fromkeys(chain.from_iterable(part.levels() for part in parts)))
    kinds = {(type(part), getattr(part.cells, "dtype", None)) for part in parts}
    if len(kinds) == 1 and not levels and (joined := first.followed_by(parts[1:])) is not None:
        return joined
    values = [value for part in parts for value in part.values()]
    if not levels:
        return Column(values)
    codes = {level: code for code, level in enumerate(levels)}
    cells = [-1 if is_missing(value) else codes.setdefault(value, len(codes)) for value in values]
    return CodedColumn(np.array(cells, np.int64), Column(list(codes)), declared=True)
