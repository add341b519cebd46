"""The input as the families read it: blocks of named columns, as numbers, codes or texts."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, Self, cast

import numpy as np

from tallybayes._columns.cells import as_number, as_text, is_number_key, is_spelt_number
from tallybayes._columns.column import Column
from tallybayes._errors import CellError
from tallybayes._limits import MAGNITUDE
from tallybayes._types import Array, Name, Names

Coder = Callable[[Any], int]  # from a cell to its row in some table, or to -1 for no evidence

SAMPLE_ROWS = 10_000
_PLAIN = {int, float}
_WORDS_TRIED = 50  # if none of so many different strings is a spelt number, the column holds words


def sample_rows(rows: int, most: int = SAMPLE_ROWS) -> Array:
    """Rows from throughout, in order. They are drawn at random, since a stride can fall in with a cycle."""
    return np.arange(rows) if rows <= most else _drawn(rows, most)


@lru_cache(8)
def _drawn(rows: int, most: int) -> Array:
    drawn = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    drawn.flags.writeable = False
    return drawn


class Compressed(NamedTuple):
    """Row `i` holds `values[bounds[i]:bounds[i + 1]]`, at those entries of `columns`."""

    bounds: Array
    columns: Array
    values: Array

    def place(self, entry: int) -> tuple[int, int]:
        return int(np.searchsorted(self.bounds, entry, "right")) - 1, int(self.columns[entry])


class Table(ABC):
    names: Names
    rows: int
    named = True  # false where the names are only positions
    fewest_rows = 1  # in a chunk that is worth the cost of cutting it
    decimal_mark: str | None = (
        None  # the likelier one where the cells do not tell, as a file's delimiter hints
    )

    @abstractmethod
    def __getitem__(self, rows: slice | Array) -> "Table": ...

    @abstractmethod
    def column(self, name: Name) -> Column: ...

    @abstractmethod
    def renamed(self, names: Names, sources: Names) -> "Table":
        """Just the columns `sources`, under `names`."""

    def replaced(self, columns: Mapping[Name, Column]) -> "Table":
        """With these columns in place of those of the same names, or after the others."""
        own = {name: self.column(name) for name in self.names}
        return FrameTable({**own, **columns}, self.rows, self.named, self.decimal_mark)

    def sample(self, most: int = SAMPLE_ROWS) -> Self:
        return self if self.rows <= most else cast(Self, self[sample_rows(self.rows, most)])

    def cost(self) -> int:
        """The work of one row, in numbers read."""
        return len(self.names)

    def spelt_numbers(self, columns: Names) -> list[Name]:
        """Those of the columns in which a sample has a number that cannot be read as it stands."""
        return [name for name in columns if _has_spelt_number(self.column(name))]

    def numbers(self, columns: Names, flags: bool = False, lenient: Collection[Name] = ()) -> Array:
        """A C-ordered float64 matrix, NaN where missing. It may be the user's own memory.

        A word is refused, but in the `lenient` columns it is missing.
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
                parsed = np.full(len(values), np.nan)
                for code, value in enumerate(values):
                    try:
                        parsed[code] = as_number(value, flags)
                    except ValueError as error:
                        if name not in lenient:
                            raise CellError(name, unread[np.argmax(codes == code)], str(error)) from None
                out[unread, j] = parsed[codes]
        return out

    def compressed(self, columns: Names, flags: bool = False) -> Compressed:
        width = len(columns)
        return Compressed(
            np.arange(self.rows + 1) * width,
            np.tile(np.arange(width, dtype=np.int32), self.rows),
            self.numbers(columns, flags).ravel(),
        )

    def stored(self, columns: Names) -> Array | Compressed:
        """The numbers as they lie: sparse or dense, of any numeric type, in any order."""
        return self.numbers(columns)

    def codes(self, columns: Names, coders: Sequence[Coder]) -> Array:
        """An int64 matrix of what each column's coder makes of its cells."""
        out = np.empty((self.rows, len(columns)), np.int64, "F")
        for j, (name, coder) in enumerate(zip(columns, coders, strict=True)):
            codes, values = self.column(name).distinct()
            coded = np.array([coder(value) for value in values], np.int64)
            coded.take(codes, out=out[:, j], mode="clip")  # the default mode would write to a buffer first
        return out

    def texts(self, name: Name) -> Sequence[Any]:
        return self.column(name).values()

    def check_unusual(self, x: Array | Compressed, columns: Names, limit: float = MAGNITUDE) -> None:
        """Called once a kernel has met NaN or a huge number. NaN is only missing; the other is refused."""
        problem = f"{{}} is out of range. Use a number within ±{MAGNITUDE:g}, or leave the cell empty."
        refuse_where(x, columns, lambda values: np.abs(values) > limit, problem)


def _has_spelt_number(column: Column) -> bool:
    if column.kind != "O":
        return False
    if len(column) > SAMPLE_ROWS:
        column = column[sample_rows(len(column))]
    if any(is_number_key(as_text(value).strip()) for value in column[:4].values()):
        plain, unread = column.plain_numbers()  # which is quick for numbers, but slow for words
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
    """Columns that are stored apart."""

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

    def cost(self) -> int:
        return sum(column.cost for column in self._columns.values())


class TextTable(FrameTable):
    """A bare sequence of strings."""

    fewest_rows = 1

    def __init__(self, texts: Column) -> None:
        super().__init__({"text": texts}, len(texts), named=False)


class RowTable(Table):
    """A list of dicts, in which an absent key is a missing cell. It has next to no cost per call."""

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

    def spelt_numbers(self, columns: Names) -> list[Name]:
        if self.rows != 1:
            return Table.spelt_numbers(self.sample(), columns)
        cell = self.records[0].get
        return [name for name in columns if type(cell(name)) not in _PLAIN and is_spelt_number(cell(name))]

    def numbers(self, columns: Names, flags: bool = False, lenient: Collection[Name] = ()) -> Array:
        try:
            return np.array([[as_number(row.get(name), flags) for name in columns] for row in self.records])
        except ValueError:
            return super().numbers(columns, flags, lenient)  # which names the cell

    def codes(self, columns: Names, coders: Sequence[Coder]) -> Array:
        return np.array([list(map(operator.call, coders, map(row.get, columns))) for row in self.records])

    def texts(self, name: Name) -> Sequence[Any]:
        return [row.get(name) for row in self.records]
