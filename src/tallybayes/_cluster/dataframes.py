"""Run an estimator's own steps on the partitions of a Dask DataFrame, under whichever scheduler is set."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any, NamedTuple

import dask
import distributed
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat

from tallybayes._cluster.graph import Task, shared, task, tree
from tallybayes._columns.inference import sample_rows
from tallybayes._columns.inputs import is_partitioned
from tallybayes._columns.labels import as_labels
from tallybayes._errors import InputError, Note, collecting_notes, note
from tallybayes._types import Array, Label


class Part(NamedTuple):
    """One partition, in pandas."""

    X: Any
    y: Any
    weights: Any  # a Series, one number for all rows, or None

    def weighty(self) -> Array:
        """The rows that count for something."""
        weights = as_labels(self.y, len(self.X), self.weights).weights
        return np.arange(len(self.X)) if weights is None else np.flatnonzero(weights)


Work = Callable[[Any, Any, Any], Any]  # of X, y and the weights


class Partitions:
    """Labelled rows that stay on the workers."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        _check_beside(X, y, "y")
        if not (sample_weight is None or isinstance(sample_weight, Real)):
            _check_beside(X, sample_weight, "sample_weight")
        # In one graph, so that a file which holds both X and y is read once.
        together = X.map_partitions(_part, y, sample_weight, meta=(None, object), enforce_metadata=False)
        self._parts = together.to_delayed()

    def on_sample(self, work: Work, most: int) -> tuple[Any, int]:
        """`work` on a worker, with the rows that one machine would sample; and how many rows there are."""
        sizes = _computed(self._each("size", _size))
        starts = np.cumsum([0, *sizes])
        if not starts[-1]:
            raise InputError("There are no rows with a weight above zero to learn from. Pass at least one.")
        chosen = sample_rows(int(starts[-1]), most)
        shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        pieces = [
            task("sample", _take, part, rows=rows - start)
            for part, rows, start in zip(self._parts, shares, starts[:-1], strict=True)
            if len(rows)
        ]
        return _computed([task("plan", _on_joined, shared(work), *pieces)])[0], int(starts[-1])

    def total(self, work: Work, merge: Callable[[Any, Any], Any], empty: Any) -> Any:
        """`work` on each partition, merged. `empty` stands in for a partition without rows."""
        outcomes = self._each("count", _unless_empty, shared(work), shared(empty))
        values = [task("counts", _value, outcome) for outcome in outcomes]
        total, *notes = dask.compute(tree(values, merge), *(task("notes", _notes, each) for each in outcomes))
        _repeat(notes)
        return total

    def mean(self, work: Work) -> float:
        """The mean over all rows, given `work` for the weighted mean of one partition."""

        def weighed(X: Any, y: Any, weights: Any) -> Array:
            labels = as_labels(y, len(X), weights)
            weight = labels.totals().sum()
            return np.array([weight and weight * work(X, y, labels.weights), weight])

        amount, weight = self.total(weighed, operator.add, np.zeros(2))
        if not weight:
            raise InputError("There are no rows with a weight above zero to score. Pass at least one.")
        return float(amount / weight)

    def _each(self, name: str, job: Callable[..., Any], *inputs: Task) -> list[Task]:
        return [
            task(name, _in_partition, part, *inputs, job=job, number=number)
            for number, part in enumerate(self._parts)
        ]


def lazily(method: Callable[[Any], Array], X: Any, classes: Sequence[Label]) -> Any:
    """`method` on each partition, once it is computed: a Series of classes, or a column for each class."""
    # Trying it on no rows gives the result's type, and finds a missing column at once.
    meta = _labelled(method(X._meta), X._meta.index, classes)
    return X.map_partitions(_score, shared(method), classes, meta=meta, enforce_metadata=False)


def _score(X: Any, method: Callable[[Any], Array], classes: Any, partition_info: Any = None) -> Any:
    scores, notes = _in_partition(X, job=method, number=partition_info["number"])
    for message in notes:
        distributed.warn(message, Note)  # on the client, if this is a worker
    return _labelled(scores, X.index, classes)


def _labelled(scores: Array, index: Any, classes: Sequence[Label]) -> Any:
    if scores.ndim == 1:
        return pd.Series(scores, index, name="prediction")
    return pd.DataFrame(scores, index, classes, copy=False)


def _check_beside(X: Any, column: Any, name: str) -> None:
    if not (is_partitioned(column) and column.ndim == 1 and column.npartitions == X.npartitions):
        raise InputError(
            f"X is a Dask frame, so {name} must be a Dask Series with the same {X.npartitions:,} partitions. "
            'Take both from one frame, as in frame.drop(columns="label") and frame["label"].'
        )


def _computed(outcomes: list[Task]) -> list[Any]:
    values, notes = zip(*dask.compute(*outcomes), strict=True)
    _repeat(notes)
    return list(values)


def _repeat(notes: Sequence[list[str]]) -> None:
    for message in dict.fromkeys(message for own in notes for message in own):
        note(message)


_value, _notes = operator.itemgetter(0), operator.itemgetter(1)


def _part(X: Any, y: Any, weights: Any) -> Part:
    return Part(X, y, weights)


def _in_partition(*inputs: Any, job: Callable[..., Any], number: int) -> tuple[Any, list[str]]:
    with _placing(number), collecting_notes() as notes:
        return job(*inputs), notes


@contextmanager
def _placing(number: int) -> Iterator[None]:
    """A Dask frame has no row numbers but those within a partition."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In X.partitions[{number}]: {error}") from None


def _size(part: Part) -> int:
    return len(part.weighty())


def _take(part: Part, rows: Array) -> Part:
    rows = part.weighty()[rows]
    return Part(*(each.iloc[rows] if isinstance(each, pd.Series | pd.DataFrame) else each for each in part))


def _on_joined(work: Work, *pieces: Part) -> tuple[Any, list[str]]:
    # Dask's concat unites categories, where pandas' would drop them.
    joined = [
        concat(list(each)) if isinstance(each[0], pd.Series | pd.DataFrame) else each[0]
        for each in zip(*pieces, strict=True)
    ]
    with collecting_notes() as notes:
        return work(*joined), notes


def _unless_empty(part: Part, work: Work, empty: Any) -> Any:
    return work(*part) if len(part.X) or len(part.y) else empty
