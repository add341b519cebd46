"""Accept what scikit-learn accepts and refuse what it refuses, without its passes over the data."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import unique_labels

from tallybayes._columns.column import NUMERIC_KINDS, library_of
from tallybayes._columns.labels import Labels, as_labels
from tallybayes._columns.table import Compressed, MatrixTable, SparseTable, Table, refuse_where
from tallybayes._limits import MAGNITUDE
from tallybayes._tasks.training import check_some_weight
from tallybayes._types import Array, Names


class _Dense(MatrixTable):
    """Holds a matrix in which no cell may be missing."""

    def check_unusual(self, x: Array | Compressed, columns: Names, limit: float = MAGNITUDE) -> None:
        refuse_where(x, columns, np.isnan, "Input X contains NaN. Impute it, or use tallybayes.NaiveBayes.")
        problem = f"Input X contains infinity or a value too large: {{}}. Keep within ±{MAGNITUDE:g}."
        refuse_where(x, columns, lambda values: np.abs(values) > limit, problem)


class _Sparse(SparseTable, _Dense):
    """Holds a sparse matrix in which no cell may be missing."""


class _Stacked(_Dense):
    """Holds columns that are stored apart, and puts them side by side a chunk at a time."""

    fewest_rows = 256

    def __init__(self, arrays: list[Array], names: Names | None = None) -> None:
        self._arrays, self.rows = arrays, len(arrays[0])
        self.names = range(len(arrays)) if names is None else names

    def __getitem__(self, rows: slice | Array) -> Table:
        return _Stacked([array[rows] for array in self._arrays], self.names)

    @cached_property
    def matrix(self) -> Array:
        return np.array(self._arrays).T


def is_numeric_matrix(X: Any) -> bool:
    """Say whether X is a matrix that the kernels can check for themselves."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in NUMERIC_KINDS and X.size > 0


def can_tally(y: Any, sample_weight: Any) -> bool:
    """Say whether tallies can hold the rows. Only scikit-learn takes times as labels, or negative weights."""
    if getattr(getattr(y, "dtype", None), "kind", None) in ("m", "M"):
        return False
    return sample_weight is None or not np.asarray(sample_weight, float).min(initial=0) < 0


def _separate_columns(X: Any) -> list[Array]:
    """Return a frame's columns if it would have to be copied to become a matrix, and otherwise none."""
    library = library_of(X)
    if library not in ("pandas", "polars") or len(getattr(X, "shape", ())) != 2:
        return []
    if library == "polars":  # It makes a matrix on its thread pool, which hangs in a forked process.
        return [series.to_numpy() for series in X] if len(X) else []
    if len(X) <= 4096:
        return []
    first = X.iloc[:1]
    if not all(isinstance(dtype, np.dtype) and dtype.kind in NUMERIC_KINDS for dtype in set(X.dtypes)):
        return []
    lent_whole = np.shares_memory(first.to_numpy(), first.to_numpy())
    return [] if lent_whole else [series.to_numpy() for _, series in X.items()]


def strict_table(X: Any, names: Names | None, sparse: bool, dtype: Any) -> Table:
    """Return X as a table, under names that the caller has checked. Other types are converted to `dtype`."""
    if is_numeric_matrix(X):
        return _Dense(X, names)
    if arrays := _separate_columns(X):
        if all(array.dtype.kind in NUMERIC_KINDS and array.ndim == 1 for array in arrays):
            return _Stacked(arrays, names)
        X = np.column_stack([array.astype(object) for array in arrays])
    X = check_array(X, "csr" if sparse else False, dtype=dtype, ensure_all_finite=False, input_name="X")
    if X.dtype.kind not in NUMERIC_KINDS:
        X = X.astype(float)
    return _Dense(X, names) if isinstance(X, np.ndarray) else _Sparse(X, names)


def strict_labels(y: Any, rows: int, sample_weight: Any) -> tuple[Labels, np.dtype[Any]]:
    """Return the labels, and the type that scikit-learn would give `classes_`."""
    # A frame's strings are numbered faster where they are than as Python objects.
    strings = getattr(y, "ndim", 1) == 1 and str(getattr(y, "dtype", "")).lower() in ("str", "string")
    flat = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU"
    if not (strings or flat or y is None):  # `as_labels` refuses None in the words that scikit-learn expects.
        y = column_or_1d(y, warn=True)
    labels = as_labels(y, rows, sample_weight)
    check_some_weight(labels)
    return labels, class_array(np.array(labels.classes, object if strings else y.dtype)).dtype


def class_array(classes: Any) -> Array:
    """Return the distinct labels, sorted, or raise ValueError if they are measurements or of mixed types."""
    if isinstance(classes, np.ndarray) and classes.ndim == 1 and classes.dtype.kind in "iub":
        return np.unique(classes)
    return unique_labels(classes)
