"""Wrap whatever the user passes as X in a `Table`, and as one column in a `Column`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import filterfalse
from typing import Any

import numpy as np

from tallybayes._columns.cells import is_missing
from tallybayes._columns.column import (
    NUMERIC_KINDS,
    ArrayColumn,
    CodedColumn,
    Column,
    PandasColumn,
    as_array,
    is_flat,
    is_flat_list,
    library_of,
)
from tallybayes._columns.table import FrameTable, MatrixTable, RowTable, SparseTable, Table, TextTable
from tallybayes._columns.vectors import holds_vectors
from tallybayes._errors import InputError, listing
from tallybayes._mail.columns import is_email
from tallybayes._threads import check_polars
from tallybayes._types import Names

_TEXTS = str, bytes


def as_table(X: Any) -> Table:
    table = _wrap(X)
    if not table.names and not isinstance(table, RowTable):
        raise InputError(
            f"Found 0 feature(s) (shape=({table.rows}, 0)) while a minimum of 1 is required. "
            "Pass at least one column."
        )
    if table.named and not isinstance(table, RowTable):  # The keys of dicts may be any words.
        check_names(table.names, "X")
    return table


def _is_series(X: Any) -> bool:
    return library_of(X) in ("pandas", "polars", "pyarrow") and not hasattr(type(X), "columns")


def is_vector_series(X: Any) -> bool:
    return _is_series(X) and holds_vectors(as_column(X))


def as_vectors(X: Any) -> Table:
    """Return a series, or bare rows of numbers, as one column of vectors, and any other X as it is."""
    if _is_series(X):
        return FrameTable({0: as_column(X)}, len(X), named=False)
    X = rows = X if isinstance(X, list) else as_table(X)
    if type(X) is MatrixTable and not X.named:
        rows = [*X.matrix]
    if isinstance(rows, list) and Column(rows).kind == "v" and not _has_inner_cells(rows[0]):
        return FrameTable({0: Column(rows)}, len(rows), named=False)
    return as_table(X)


def _has_inner_cells(row: Any) -> bool:
    """Return whether a row has a vector, typed or printed, beside its numbers."""
    return is_flat_list(row) and any(issubclass(kind, Sized) for kind in set(map(type, row)))


def check_names(names: Iterable[object], owner: str) -> None:
    """Refuse a column's name that holds a NUL, which Polars, Arrow and databases cannot pass on."""
    if bad := [name for name in names if isinstance(name, str) and "\0" in name]:
        raise InputError(f"{owner} has a NUL character in the name of the column {listing(bad)}. Rename it.")


def as_column(cells: Any) -> Column:
    if isinstance(cells, list):
        return Column(cells)
    if isinstance(cells, tuple | range):
        return Column(list(cells))
    library = library_of(cells)
    if library == "polars":
        from tallybayes._columns.polars import polars_column

        return polars_column(cells)
    if library == "pyarrow" or (library == "pandas" and type(cells.dtype).__name__ == "ArrowDtype"):
        from tallybayes._columns.arrow import arrow_column

        return arrow_column(
            cells if library == "pyarrow" else getattr(cells, "array", cells).__arrow_array__()
        )
    if library == "pandas" and not isinstance(cells.dtype, np.dtype):
        cells = getattr(cells, "array", cells)
        if hasattr(cells, "categories"):
            return CodedColumn(cells.codes, as_column(cells.categories), declared=True)
        if cells.dtype.kind != "f":
            return PandasColumn(cells)
        cells = cells.to_numpy(cells.dtype.type, na_value=np.nan)  # A float32 must stay one.
    return ArrayColumn(as_array(cells))


def is_partitioned(X: Any) -> bool:
    """Return whether X is a Dask DataFrame or Series."""
    return hasattr(type(X), "map_partitions")


def _wrap(X: Any) -> Table:
    if isinstance(X, list):
        return _from_list(X) if X else RowTable(X, ())
    if isinstance(X, Table):
        return X
    if isinstance(X, tuple | Iterator):
        return _wrap(list(X))
    if isinstance(X, str | bytes) or X is None or is_email(X):
        raise InputError("X must be a table or a list of rows. For one text, pass [text].")
    library = library_of(X)
    if type(X).__module__ == "mailbox":
        return _wrap([*X])
    if library == "dask":  # As a bare array, it would lose its columns' names.
        return _wrap(X.compute())
    if isinstance(X, Mapping) and library != "scipy":  # One of SciPy's sparse formats is a dict.
        return _from_mapping(X)
    if library == "scipy":
        if X.ndim != 2 or X.dtype.kind not in NUMERIC_KINDS:
            raise InputError("A sparse X must be a matrix of real numbers. Complex data not supported.")
        return SparseTable(X.tocsr())
    if library == "pandas" and X.ndim == 2:
        return _from_pandas(X)
    if library == "polars" and hasattr(X, "lazy"):
        if hasattr(X, "collect"):
            check_polars()
            X = X.collect()
        return FrameTable({series.name: as_column(series) for series in X}, X.height)
    if library == "pyarrow" and hasattr(X, "columns"):
        return FrameTable(dict(zip(_names(X.schema.names), map(as_column, X.columns), strict=True)), len(X))
    if library in ("polars", "pyarrow", "pandas"):
        column = as_column(X)
        is_text = any(isinstance(value, str) for value in column[:1].values())
        return TextTable(column) if is_text else _from_list(list(column.values()))
    return _from_array(as_array(X))


def _from_list(rows: list[Any]) -> Table:
    first = next(filterfalse(is_missing, rows), "")
    if isinstance(first, _TEXTS) or is_email(first):
        return TextTable(Column(rows))
    if isinstance(first, Mapping):
        return _from_dicts(rows)
    # This is a row of pandas.
    if hasattr(first, "to_dict") and not isinstance(_names(list(first.to_dict())), range):
        return _from_dicts([row.to_dict() if hasattr(row, "to_dict") else row for row in rows])
    # Rows become objects unless they are arrays of one type, so that no string turns numbers into strings.
    alike = all(type(row) is type(first) is np.ndarray and row.dtype == first.dtype for row in rows)
    try:
        cells = np.array(rows, None if alike else object)
    except ValueError:
        cells = np.empty(0)
    if cells.ndim == 1 and hasattr(first, "__len__"):
        raise InputError("The rows of X differ in length. Give each the same columns; None is missing.")
    return _from_array(cells)


def _from_dicts(rows: list[Any]) -> Table:
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("X mixes dicts with other things. Make every row a dict.")
    table = RowTable(rows, keys := tuple({name: None for row in rows for name in row}))
    # A model file holds no other kinds of name.
    return table if {str, int}.issuperset(map(type, keys)) else table.renamed(tuple(_names(list(keys))), keys)


def _from_array(cells: Any) -> Table:
    if cells.dtype.names:
        return _from_mapping({name: cells[name] for name in cells.dtype.names})
    if cells.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as two columns.")
    if cells.ndim == 1 and any(isinstance(cell, str | bytes | Mapping) for cell in cells[:1000]):
        return _from_list(cells.tolist())
    if cells.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but it is {cells.ndim}-dimensional. Reshape your data: "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    return MatrixTable(cells)


def _from_mapping(columns: Mapping[Any, Any]) -> Table:
    # Each row of a matrix is one cell, a vector.
    vectors = {name for name, own in columns.items() if type(own) is np.ndarray and own.ndim == 2}
    wrapped = [as_column([*own] if name in vectors else own) for name, own in columns.items()]
    if not all(map(is_flat, wrapped)) or len(set(map(len, wrapped))) != 1:
        raise InputError(
            "A dict as X must hold columns of equal length, as lists or 1d arrays. For one row, pass [row]."
        )
    return FrameTable(dict(zip(_names(list(columns)), wrapped, strict=True)), len(wrapped[0]))


def _from_pandas(frame: Any) -> Table:
    names = _names(frame.columns.tolist())
    arrays = [series for _, series in frame.items()]
    # A frame that is one numeric block lends it out whole, which is much faster than column by column.
    if arrays and isinstance(dtype := arrays[0].dtype, np.dtype) and dtype.kind in NUMERIC_KINDS:
        alike = all(isinstance(each.dtype, np.dtype) and each.dtype == dtype for each in arrays)
        if alike and np.shares_memory((first := frame.iloc[:1]).to_numpy(), first.to_numpy()):
            return MatrixTable(frame.to_numpy(), names)
    columns = dict(zip(names, map(as_column, arrays), strict=True))
    return FrameTable(columns, len(frame), named=not isinstance(names, range))


def _names(labels: list[Any]) -> Names:
    if labels == list(range(len(labels))):
        return range(len(labels))
    names = tuple(label if type(label) is int else str(label) for label in labels)
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is named {listing(repeated)}. Give each its own name.")
    return names
