"""Turn the user's labels and weights into class numbers and checked floats."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import as_number, is_missing
from tallybayes._columns.column import as_column, is_flat
from tallybayes._errors import InputError, listing
from tallybayes._limits import CLASSES, MAGNITUDE
from tallybayes._types import Array, Label


class Labels(NamedTuple):
    classes: list[Label]  # sorted
    codes: Array  # each row's place in `classes`
    weights: Array | None = None  # None weighs every row 1

    @staticmethod
    def concat(parts: Sequence["Labels"]) -> "Labels":
        """The labels of all the parts' rows, in order."""
        classes = sorted_classes({label for part in parts for label in part.classes})
        place = {label: k for k, label in enumerate(classes)}
        codes = [np.array([place[label] for label in part.classes], np.int64)[part.codes] for part in parts]
        if all(part.weights is None for part in parts):
            return Labels(classes, np.concatenate(codes))
        weights = [np.ones(len(part.codes)) if part.weights is None else part.weights for part in parts]
        return Labels(classes, np.concatenate(codes), np.concatenate(weights))

    def totals(self) -> Array:
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(float)

    def take(self, rows: Array) -> "Labels":
        """Some of the rows, without the classes that none of them has."""
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.classes)) > 0
        classes = [self.classes[k] for k in np.flatnonzero(present)]
        return Labels(
            classes, (np.cumsum(present) - 1)[codes], None if self.weights is None else self.weights[rows]
        )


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


def as_labels(y: Any, rows: int, sample_weight: Any = None) -> Labels:
    if y is None:
        raise InputError("Learning requires y to be passed, but the target y is None.")
    y = list(y) if isinstance(y, Iterator) else y
    column = as_column(y)
    listed = isinstance(y, list) and y and isinstance(y[0], list | tuple | set | np.ndarray)
    if listed or not is_flat(column) or len(getattr(y, "shape", (0,))) != 1:
        raise InputError(
            "y should be a 1d array or a list, with one label for each row. "
            "For several labels in a row, use MultiLabelNaiveBayes."
        )
    if len(column) != rows:
        raise InputError(f"X has {rows:,} rows but y has {len(column):,} labels. Give one label per row.")
    codes, found = column.distinct()
    values = [python_scalar(value) for value in found]
    for code, value in enumerate(values):
        if is_missing(value) or (isinstance(value, float) and math.isinf(value)):
            row = np.argmax(codes == code) + 1
            raise InputError(f"Input y contains {value} in row {row}. Give it a label, or leave it out.")
    classes = sorted_classes(set(values))
    if classes != values:
        places = {label: k for k, label in enumerate(classes)}
        codes = np.array([places[value] for value in values], np.int64).take(codes)
    return Labels(classes, codes, None if sample_weight is None else _as_weights(sample_weight, rows))


def _as_weights(sample_weight: Any, rows: int) -> Array:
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
    """Whether labels are many fractional numbers, which call for regression."""
    try:
        return len(classes) > 20 and sum(as_number(label) % 1 > 0 for label in classes) > len(classes) / 3
    except ValueError:
        return False
