"""What a term adds to the scores, split by cell or by word, for many rows at once.

Functions here take `classes` as `Term.split` does: a matrix with a column for each row, which holds the
indexes of the few classes to score for that row, or None for all the classes.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tallybayes._types import Array, Name

MISSING = "(missing)"
Source = Name | tuple[Name, ...]  # a column, or several that give evidence together


class Part(NamedTuple):
    """What one cell, or one word of it, adds to each class's score."""

    column: Name
    value: Any
    scores: Array


class Parts(NamedTuple):
    """Row `i` has the parts from `bounds[i]` to `bounds[i + 1]`."""

    columns: Sequence[Source]
    bounds: Array
    scores: Array  # by class and part; NaN where a part is no evidence, as a missing cell is not
    values: Callable[[Array], Sequence[Any] | Array]  # of some parts, since most are never shown
    # Each part's index in `columns`. If None, the parts are whole cells: one from each column in every row.
    positions: Array | None = None
    literal: bool = True  # false for a part that names nothing in the row, such as the words that it lacks


def joint_name(names: Sequence[Any]) -> Any:
    return names[0] if len(names) == 1 else " × ".join(map(str, names))


def name_of(source: Source) -> Name:
    return joint_name(source) if isinstance(source, tuple) else source


def for_each_row(table: Array, classes: Array | None) -> Array:
    """A table by column and class, arranged by class, row and column."""
    return table.T[:, None] if classes is None else np.ascontiguousarray(table.T).take(classes, axis=0)


def looked_up(table: Array, keys: Array, classes: Array | None, rows: Array | None = None) -> Array:
    """`table[keys, class]`, with the class first. `rows` holds each key's row, unless keys are by row."""
    if classes is None:
        return np.moveaxis(table[keys], -1, 0)
    if rows is not None:
        classes = classes.take(rows, axis=1)
    elif keys.ndim == 2:
        classes = classes[..., None]
    # One index is much quicker than two, but would copy a table that is a view of a padded one.
    return (
        table.take(keys * np.intp(table.shape[1]) + classes)
        if table.flags.c_contiguous
        else table[keys, classes]
    )


def rows_of(bounds: Array) -> Array:
    """The row of each entry, given where each row's entries start and end."""
    return np.arange(len(bounds) - 1).repeat(np.diff(bounds))


def cell_parts(
    columns: Sequence[Source], scores: Array, value: Callable[[int, int], Any], literal: bool = True
) -> Parts:
    """`scores` are by class, row and column. `value` gives a cell from its row and its column's index."""
    classes, rows, width = scores.shape

    def values(parts: Array) -> list[Any]:
        return [value(*divmod(part, width)) for part in parts.tolist()]

    return Parts(columns, np.arange(rows + 1) * width, scores.reshape(classes, -1), values, None, literal)


def summary_parts(column: Name, value: Any, scores: Array) -> Parts:
    """One part in each row that stands for no one cell or word. `scores` are by class and row."""
    return cell_parts([column], scores[..., None], lambda *_: value, literal=False)


def by_row(splits: Iterable[Parts], rows: int) -> list[list[Part]]:
    """Each row's parts that are evidence, one by one."""
    found: list[list[Part]] = [[] for _ in range(rows)]
    for parts in splits:
        kept = np.flatnonzero(~np.isnan(parts.scores).all(axis=0))
        positions = kept % len(parts.columns) if parts.positions is None else parts.positions[kept]
        owners, values = parts.bounds.searchsorted(kept, "right") - 1, parts.values(kept)
        values = values.tolist() if isinstance(values, np.ndarray) else values
        for row, j, *rest in zip(
            owners.tolist(), positions.tolist(), values, parts.scores.T[kept], strict=True
        ):
            found[row].append(Part(name_of(parts.columns[j]), *rest))
    return found
