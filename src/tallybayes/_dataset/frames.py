"""Read a Dask DataFrame or Series as a dataset, whose rows stay on the workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tallybayes._columns.inputs import as_table, is_partitioned
from tallybayes._columns.table import sample_rows
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.cluster import DaskRunner, shared, task
from tallybayes._dataset.rows import Rows, concat_rows
from tallybayes._dataset.tables import memory_rows, usual_ids
from tallybayes._errors import CellError, InputError, Note, collecting_notes
from tallybayes._model.model import Model
from tallybayes._types import Array, Names, Result

ReadLabels = Callable[[Any, int, Any], Any]  # It takes y, the number of rows and the weights.


@dataclass(frozen=True)
class FramePartition:
    """Holds one partition of a Dask frame, in pandas."""

    number: int
    read_labels: ReadLabels
    split_by: str | None
    used: Names
    X: Any
    y: Any = None
    weights: Any = None  # This is a Series, or one number for all rows.
    split: Any = None
    ids: Any = None
    first = True

    def __call__(self) -> list[Rows]:
        if not len(self.X):
            return []
        source = f"X.partitions[{self.number}]"  # Dask numbers rows only within a partition.
        try:
            labels = None if self.y is None else self.read_labels(self.y, len(self.X), self.weights)
            return [
                memory_rows(as_table(self.X), labels, self.split_by, self.split, self.ids, source, self.used)
            ]
        except CellError:
            raise
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def weighted(self) -> list[Rows]:
        """Return the partition's rows, without those of weight zero."""
        return [r if r.labels.weights is None else r[np.flatnonzero(r.labels.weights)] for r in self()]


class FrameDataset(Dataset):
    name = "X"

    def __init__(self, X: Any, y: Any, weights: Any, read_labels: ReadLabels, labelled: bool) -> None:
        super().__init__()
        self._runner, self._X, self._y, self._weights = DaskRunner(), X, y, weights
        self._read_labels = read_labels
        if labelled:
            self._check_beside(y, "y")
        if not (weights is None or isinstance(weights, Real)):
            self._check_beside(weights, "sample_weight")

    def split(self, groups: Any, time: Any) -> "FrameDataset":
        super().split(groups, time)
        if not (self._split is None or isinstance(self._split, str)):
            self._check_beside(self._split, f"the {self.split_by}s")
        return self

    def identified(self, ids: Any) -> "FrameDataset":
        if not (ids is None or isinstance(ids, str)):
            self._check_beside(ids, "ids")
        return super().identified(ids)

    def _own_ids(self) -> Any:
        return usual_ids(self._ids, self._usual_ids, list(getattr(self._X, "columns", ())))

    @property
    def id_column(self) -> str | None:
        """The name of the IDs' column, unless they may be worked out from a column of that name."""
        name = super().id_column
        return (
            name if isinstance(self._own_ids(), str) or name not in getattr(self._X, "columns", ()) else None
        )

    def _check_beside(self, column: Any, name: str) -> None:
        if not (is_partitioned(column) and column.npartitions == self._X.npartitions):
            raise InputError(
                f"X is a Dask frame, so {name} must be a Dask Series with the same {self._X.npartitions:,} "
                'partitions. Take both from one frame, as in frame.drop(columns="label") and frame["label"].'
            )

    def _partitions(self) -> Sequence[Any]:
        make = partial(_partition, self._read_labels, self.split_by, self._used)
        # They are in one graph, so that a file which holds both X and y is read once.
        beside = self._y, self._weights, self._split, self._own_ids()
        return self._X.map_partitions(make, *beside, meta=(None, object), enforce_metadata=False).to_delayed()

    def on_sample(self, work: Callable[[Rows], Result], most: Callable[[int], int]) -> Result:
        """Run `work` on a worker, with the very rows that one machine would draw."""
        partitions = self._partitions()
        sizes = self._runner.gather([task("size", _later, each, job=_size) for each in partitions], list)
        starts = np.cumsum([0, *sizes])
        if not starts[-1]:
            raise InputError("There are no rows with a weight above zero to learn from. Pass at least one.")
        chosen = sample_rows(int(starts[-1]), most(len(as_table(self._X._meta).names)))
        shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        jobs = [
            task("sample", _later, partition, job=partial(_take, rows - start))
            for partition, rows, start in zip(partitions, shares, starts[:-1], strict=True)
            if len(rows)
        ]
        return self._runner.gather(jobs, lambda batches: work(concat_rows(batches)))

    def scored(self, model: Model, work: Callable[[Model, Rows], Array]) -> Any:
        """Return a lazy Series or DataFrame, by the model as it is now, whatever it learns meanwhile."""
        job = partial(_scored, model.copy(), work)
        # Trying it on no rows gives the result's type, and finds a missing column at once.
        return self._X.map_partitions(
            _score_partition, shared(job), meta=job(self._X._meta), enforce_metadata=False
        )


def _partition(
    read: ReadLabels, split_by: str | None, used: Names, *parts: Any, partition_info: Any = None
) -> FramePartition:
    return FramePartition(partition_info["number"], read, split_by, used, *parts)


def _later(partition: FramePartition, job: Callable[[FramePartition], Any]) -> Callable[[], Any]:
    return partial(job, partition)


def _size(partition: FramePartition) -> int:
    return sum(rows.table.rows for rows in partition.weighted())


def _take(chosen: Array, partition: FramePartition) -> Rows:
    return partition.weighted()[0][chosen]


def _scored(model: Model, work: Callable[[Model, Rows], Array], X: Any, source: str = "") -> Any:
    rows = Rows(as_table(X), None, range(len(X)), source, first=len(X) > 0)
    with rows.locating():
        rows.table = model.schema.bind(rows.table)
    scores = work(model, rows)
    if scores.ndim == 1:
        return pd.Series(scores, X.index, name="prediction")
    with model.scorer() as scorer:
        return pd.DataFrame(scores, X.index, scorer.classes, copy=False)


def _score_partition(X: Any, job: Callable[[Any, str], Any], partition_info: Any = None) -> Any:
    import distributed

    with collecting_notes() as notes:
        scores = job(X, f"X.partitions[{partition_info['number']}]")
    for message in notes:
        distributed.warn(message, Note)  # A worker's warning is shown on the client.
    return scores
