"""Join tables end to end, as when a sample is gathered from many files or partitions."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from tallybayes._columns.cells import is_missing
from tallybayes._columns.column import CodedColumn, Column
from tallybayes._columns.matrix import MatrixTable, SparseTable
from tallybayes._columns.table import FrameTable, RowTable, Table, TextTable


def concat_tables(tables: Sequence[Table]) -> Table:
    """One table of all the rows, with the first one's columns. It shares no memory with a frame's."""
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
    """Where the parts differ in type, each cell keeps its own."""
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
