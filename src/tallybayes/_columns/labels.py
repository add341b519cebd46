"""Turn the user's labels into class numbers, one or a set for each row, and check the rows' weights.

Sets of labels may come as lists, joined strings or a matrix.
"""

import enum
import json
import math
import re
from ast import literal_eval
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import as_number, is_missing
from tallybayes._columns.column import is_flat, library_of
from tallybayes._columns.inputs import as_column
from tallybayes._errors import InputError, listing, quoted
from tallybayes._limits import CLASSES, MAGNITUDE
from tallybayes._types import Array, Label

_ROWS_OF_LABELS = list, tuple, set, np.ndarray


class Labels(NamedTuple):
    """Row `i` has the class `classes[codes[i]]`. The classes are sorted."""

    classes: list[Label]
    codes: Array
    weights: Array | None = None  # None weighs every row 1.

    @staticmethod
    def concat(parts: Sequence["Labels | LabelSets"]) -> "Labels":
        """Return the codes and weights of all the parts, in order, under the union of their classes."""
        classes = sorted_classes({label for part in parts for label in part.classes})
        codes = np.concatenate([indexes_in(classes, part.classes)[part.codes] for part in parts])
        if all(part.weights is None for part in parts):
            return Labels(classes, codes)
        return Labels(classes, codes, np.concatenate([part.row_weights() for part in parts]))

    def row_weights(self) -> Array:
        return np.ones(len(self.codes)) if self.weights is None else self.weights

    def totals(self) -> Array:
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(float)

    def take(self, rows: Array) -> "Labels":
        """Return some of the rows, without the classes that none of them has."""
        weights = None if self.weights is None else self.weights[rows]
        return Labels(*_without_absent(self.classes, self.codes[rows]), weights)

    def renamed(self, names: list[Label]) -> "Labels":
        """Put `names` in place of the classes, some of which may thus become one. None gets the code -1."""
        classes = sorted_classes(set(names) - {None})
        return Labels(classes, indexes_in(classes, names)[self.codes], self.weights)


def _without_absent(classes: list[Label], codes: Array) -> tuple[list[Label], Array]:
    """Return the classes that some codes stand for, and the codes renumbered among those."""
    present = np.bincount(codes, minlength=len(classes)) > 0
    return [classes[k] for k in np.flatnonzero(present)], (np.cumsum(present) - 1)[codes]


def python_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def sorted_classes(classes: Any) -> list[Label]:
    if len(classes) > CLASSES:
        raise InputError(
            f"The labels have over {CLASSES:,} different values, which is the limit on classes. "
            "They look like a measurement or an ID: choose another label, or group its values."
        )
    try:
        return sorted(classes)
    except TypeError:
        kinds = {type(label).__name__: label for label in classes}
        raise InputError(
            f"The labels are of different types, such as {listing(kinds.values())}. Convert them to one type."
        ) from None


def _required(y: Any) -> Any:
    """Return y, as a list if it is an iterator. Refuse None, in the words that scikit-learn expects."""
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    return list(y) if type(y) is not list and isinstance(y, Iterator) else y


def as_labels(y: Any, rows: int, sample_weight: Any = None) -> Labels:
    y = _required(y)
    column = as_column(y)
    listed = isinstance(y, list) and y and isinstance(y[0], _ROWS_OF_LABELS)
    if listed or not is_flat(column) or len(getattr(y, "shape", (0,))) != 1:
        raise InputError(
            "y should be a 1d array or a list, with one label for each row. "
            "For several labels in a row, use MultiLabelNaiveBayes."
        )
    if len(column) != rows:
        raise InputError(f"X has {rows:,} rows but y has {len(column):,} labels. Give one label per row.")
    codes, found = column.distinct()
    values = [*map(python_scalar, found)]
    for code, value in enumerate(values):
        if is_missing(value) or (isinstance(value, float) and math.isinf(value)):
            row = np.argmax(codes == code) + 1
            raise InputError(f"Input y contains {value} in row {row}. Give it a label, or leave it out.")
    classes = sorted_classes(set(values))
    if classes != values:
        codes = indexes_in(classes, values).take(codes)
    return Labels(classes, codes, _as_weights(sample_weight, rows))


def _as_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, float, order="C")
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers.") from None
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}. Give one weight for each of {rows} rows.")
    bad = np.flatnonzero(~((weights >= 0) & (weights <= MAGNITUDE)))
    if len(bad):
        raise InputError(
            f"sample_weight is {weights[bad[0]]:g} in row {bad[0] + 1}. Make it finite and 0 or more."
        )
    return weights


def looks_measured(classes: Sequence[Label]) -> bool:
    """Return whether labels are many fractional numbers, which call for regression."""
    try:
        return len(classes) > 20 and sum(as_number(label) % 1 > 0 for label in classes) > len(classes) / 3
    except ValueError:
        return False


_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_ITEM = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?[0-9]++"""
_PRINTED_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM})[,\s]*+)*+\]")
_ADVICE = "Give a list of labels for each row, or a matrix of 0 and 1 with a column for each label."


class EveryRow(enum.Enum):
    """A multi-label model counts each row once under this class, which sorts before any label."""

    CLASS = "all rows"

    def __lt__(self, other: object) -> bool:
        return other is not self

    def __gt__(self, other: object) -> bool:
        return False

    def __repr__(self) -> str:
        return "of all rows"


EVERY_ROW = EveryRow.CLASS


class LabelForm(NamedTuple):
    """Records how labels were written, so that answers can be written in the same way."""

    matrix: str | None = None  # This is "numpy", "scipy", "pandas" or "polars".
    columns: Sequence[Label] = ()  # These are the matrix's columns, even those that hold only zeros.
    separator: str | None = None


class LabelSets(NamedTuple):
    """Row `i` has the labels `codes[bounds[i]:bounds[i + 1]]`: distinct indexes in the sorted `classes`."""

    classes: list[Label]
    bounds: Array
    codes: Array
    weights: Array | None = None  # None weighs every row 1.
    form: LabelForm = LabelForm()

    @property
    def rows(self) -> int:
        return len(self.bounds) - 1

    def owners(self) -> Array:
        """Return the row of each of `codes`."""
        return np.arange(self.rows).repeat(np.diff(self.bounds))

    def row_weights(self) -> Array:
        return np.ones(self.rows) if self.weights is None else self.weights

    def totals(self) -> Array:
        """Return the weight of each label's rows."""
        return np.bincount(self.codes, self.row_weights()[self.owners()], len(self.classes)).astype(float)

    def select(self, rows: Array | slice) -> "LabelSets":
        """Return some of the rows, with the same classes."""
        bounds, entries = gather(self.bounds, rows)
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(bounds=bounds, codes=self.codes[entries], weights=weights)

    def take(self, rows: Array | slice) -> "LabelSets":
        """Return some of the rows, without the labels that none of them has."""
        some = self.select(rows)
        classes, codes = _without_absent(self.classes, some.codes)
        return some._replace(classes=classes, codes=codes)

    def renamed(self, names: list[Label]) -> "LabelSets":
        """Put `names` in place of the labels. Two that thus become one count once in a row."""
        classes, codes, _ = Labels(self.classes, self.codes).renamed(names)
        if len(classes) == len(names):
            return self._replace(classes=classes, codes=codes)
        owners, codes = np.divmod(np.unique(self.owners() * len(classes) + codes), len(classes))
        return self._replace(
            classes=classes, bounds=owners.searchsorted(np.arange(self.rows + 1)), codes=codes
        )

    @staticmethod
    def concat(parts: Sequence["LabelSets"]) -> "LabelSets":
        classes, codes, weights = Labels.concat(parts)
        sizes = np.concatenate([np.diff(part.bounds) for part in parts])
        return LabelSets(classes, np.append(0, sizes.cumsum()), codes, weights, parts[0].form)

    def strata(self) -> Labels:
        """Return one class for all the rows, to deal them into folds by: sets are too many to stratify."""
        return Labels([0], np.zeros(self.rows, np.int64), self.weights)

    def lists(self) -> list[list[Label]]:
        labels = [self.classes[k] for k in self.codes.tolist()]
        return [labels[start:end] for start, end in pairwise(self.bounds.tolist())]

    def matrix(self, library: str, columns: Sequence[Label], index: Any = None) -> Any:
        """Return the sets as 0 and 1 in `columns`, which hold all the classes. `index` is for pandas."""
        cells = self.owners(), indexes_in(columns, self.classes)[self.codes]
        shape = self.rows, len(columns)
        if library == "scipy":
            from scipy.sparse import csr_matrix

            return csr_matrix((np.ones(len(self.codes), np.int64), cells), shape)
        matrix = np.zeros(shape, np.int64)
        matrix[cells] = 1
        if library == "pandas":
            return import_module("pandas").DataFrame(matrix, index, columns)
        if library == "polars":
            return import_module("polars").DataFrame(matrix, list(map(str, columns)), orient="row")
        return matrix


def gather(bounds: Array, rows: Array | slice) -> tuple[Array, Array]:
    """Return the bounds of some rows of a ragged array, and the index of each of their entries."""
    starts = bounds[:-1][rows]
    sizes = bounds[1:][rows] - starts
    own = np.append(0, sizes.cumsum())
    return own, np.arange(own[-1]) + (starts - own[:-1]).repeat(sizes)


def indexes_in(classes: Sequence[Label], labels: Sequence[Label]) -> Array:
    """Return each label's index in `classes`, or -1."""
    index = {label: k for k, label in enumerate(classes)}
    return np.array([index.get(label, -1) for label in labels], np.int64)


def as_label_sets(y: Any, rows: int, sample_weight: Any = None, form: LabelForm | None = None) -> LabelSets:
    """Return the set of labels that y gives each row.

    `form` is how they are known to be written. It gives the separator, and says whether
    `[[0, 1], [1, 0]]` is a matrix or two lists.
    """
    y, separator = _required(y), form.separator if form else None
    if separator == "":
        raise InputError(
            "The label separator is empty. Give the text that stands between labels, such as '|'."
        )
    if isinstance(y, str | Mapping) or not (hasattr(y, "__len__") or hasattr(y, "shape")):
        raise InputError(f"y is {quoted(y)}. {_ADVICE}")
    if library_of(y) == "pyarrow" and hasattr(y, "columns"):
        import polars as pl

        y = pl.DataFrame(y)
    if isinstance(y, list | tuple) and _is_matrix(y, form):
        y = np.array(y)
    if len(getattr(y, "shape", ())) >= 2:
        sets = _from_matrix(y)
        if form and sets.form.matrix in ("numpy", "scipy") and y.shape[1] < len(form.columns):
            raise InputError(
                f"y has {y.shape[1]:,} columns, but the model's labels came in {len(form.columns):,}. "
                "Give a column for each label, in the same order."
            )
    else:
        sets = _from_cells(as_column(y).values(), separator)
    if sets.rows != rows:
        raise InputError(f"X has {rows:,} rows but y has {sets.rows:,}. {_ADVICE}")
    return sets._replace(weights=_as_weights(sample_weight, rows))


def _is_matrix(y: Sequence[Any], form: LabelForm | None) -> bool:
    """Return whether nested lists are the rows of a 0/1 matrix."""
    if (form and not form.matrix) or not all(isinstance(row, list | tuple | np.ndarray) for row in y):
        return False
    widths = set(map(len, y))
    if len(widths) != 1 or min(widths) < (1 if form else 2):
        return False
    return all(isinstance(cell, int | float | np.generic) and cell in (0, 1) for row in y for cell in row)


def _from_matrix(y: Any) -> LabelSets:
    library = library_of(y) or "numpy"
    if len(y.shape) != 2:
        raise InputError(f"y has {len(y.shape)} dimensions. {_ADVICE}")
    columns = [python_scalar(name) for name in getattr(y, "columns", range(y.shape[1]))]
    if len(set(columns)) < len(columns):
        raise InputError("Two columns of y have the same name. Give each label one column.")
    if library == "scipy":
        stored = y.tocsr().tocoo()
        stored.sum_duplicates()
        owners, positions, cells = stored.row, stored.col, stored.data
    else:
        matrix = np.asarray(y if library == "numpy" else y.to_numpy())
        if matrix.dtype == object:  # A missing cell may refuse to be compared.
            matrix = np.frompyfunc(lambda cell: math.nan if is_missing(cell) else cell, 1, 1)(matrix)
        owners, positions = np.nonzero(matrix != 0)
        cells = matrix[owners, positions]
    if len(bad := np.flatnonzero((cells != 0) & (cells != 1))):
        cell, column = quoted(python_scalar(cells[bad[0]])), quoted(columns[positions[bad[0]]])
        raise InputError(f"y holds {cell} in row {owners[bad[0]] + 1}, column {column}. {_ADVICE}")
    owners, positions = owners[cells == 1], positions[cells == 1]
    classes = sorted_classes([columns[j] for j in np.unique(positions)])
    bounds = owners.searchsorted(np.arange(y.shape[0] + 1))
    return LabelSets(
        classes, bounds, indexes_in(classes, columns)[positions], None, LabelForm(library, columns)
    )


def _split(cell: str, separator: str | None) -> list[Label]:
    # A list looks so once pandas has written it into a CSV, or Dask has converted it.
    if _PRINTED_LIST.fullmatch(cell):
        with suppress(SyntaxError, ValueError):
            return [
                (json.loads if each[0] == '"' else literal_eval)(each) for each in re.findall(_ITEM, cell)
            ]
    if separator is None:
        return [cell]
    return [piece.strip() for piece in cell.split(separator.strip() or separator)]


def _from_cells(cells: Sequence[Any], separator: str | None) -> LabelSets:
    sets: list[dict[Label, None]] = []
    for cell in cells:
        if not isinstance(cell, _COLLECTIONS):
            cell = _split(cell, separator) if isinstance(cell, str) else [cell]
        try:
            sets.append(dict.fromkeys(cell))
        except TypeError:
            raise InputError(f"y holds {quoted(cell)} in row {len(sets) + 1}. {_ADVICE}") from None
    found = set(chain.from_iterable(sets))
    for label in found & {math.inf, -math.inf}:
        row = next(row for row, labels in enumerate(sets, 1) if label in labels)
        raise InputError(f"y holds {label} in row {row}. {_ADVICE}")
    blank = {label for label in found if is_missing(label) or (isinstance(label, str) and not label.strip())}
    if blank:
        sets = [{label: None for label in labels if label not in blank} for labels in sets]
    lone = found.intersection(cell for cell in cells if isinstance(cell, str)) if separator is None else ()
    if joined := joined_note(lone):
        raise InputError(joined)
    classes = sorted_classes([python_scalar(label) for label in found - blank])
    bounds = np.append(0, np.fromiter(map(len, sets), np.int64, len(sets)).cumsum())
    codes = indexes_in(classes, list(chain.from_iterable(sets)))
    return LabelSets(classes, bounds, codes, None, LabelForm(separator=separator))


def joined_note(classes: Any) -> str:
    """Return what to tell the user if these labels look like several joined together, or else ''."""
    texts = sorted(label for label in classes if isinstance(label, str))
    for separator in "|;,":
        pieces = {text: set(_split(text, separator)) - {""} for text in texts}
        uses = Counter(chain.from_iterable(pieces.values()))
        joined = [text for text in texts if len(pieces[text]) > 1 and separator in text]
        # A name may hold a comma, but then its parts seldom turn up in other names.
        shared = [text for text in joined if separator == "|" or all(uses[each] > 1 for each in pieces[text])]
        if shared and 2 * len(shared) >= len(joined):
            return (
                f"Labels such as {listing(shared[:2])} look like several joined by {separator!r}. To learn "
                f"each on its own, pass `label_separator={separator!r}` or, in Python, give "
                "MultiLabelNaiveBayes a list of labels for each row."
            )
    return ""
