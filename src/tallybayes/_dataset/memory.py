"""A table that is already in memory."""

from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from tallybayes._columns.inputs import as_column
from tallybayes._columns.schema import find_column
from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset, Result, Sum
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError
from tallybayes._model.about import About
from tallybayes._model.model import Model
from tallybayes._types import Array


def memory_rows(table: Table, labels: Any, split_by: str | None, split: Any, source: str = "") -> Rows:
    """Make a batch. `split` holds each row's value or names a column, and one of groups is no evidence."""
    if isinstance(split, str):
        name = find_column(split, table.names, f"to take the {split_by} from")
        split, others = table.column(name).values(), [other for other in table.names if other != name]
        table = table.renamed(tuple(others), others) if split_by == "group" else table
    if split is not None:
        split = np.fromiter(as_column(split).values(), object)
        if len(split) != table.rows:
            raise InputError(f"X has {table.rows:,} rows, so give as many {split_by}s, not {len(split):,}.")
    return Rows(table, labels, range(table.rows), source, split=split, first=True)


class MemoryDataset(Dataset):
    name = "X"

    def __init__(self, table: Table, labels: Any, owner: str, y: Any = None) -> None:
        """Hold a table. `owner` names the estimator in messages, and `y` may have a name."""
        super().__init__()
        self._table, self._labels, self._owner, self._y = table, labels, owner, y

    def _with(self, **changes: Any) -> Any:
        return super()._with(owner=self._owner, **changes)

    def _rows(self) -> Rows:
        return memory_rows(self._table, self._labels, self.split_by, self._split)

    def _partitions(self) -> Sequence[Any]:
        return [lambda: [self._rows()]]

    def map(self, work: Callable[[Rows], Result]) -> Generator[Result, None, None]:
        if self._table.rows:
            yield from super().map(work)

    def total(self, work: Callable[[Rows], Sum]) -> Sum:
        """Run `work` even on an empty table, as the last of a user's batches may be."""
        return super().total(work) if self._table.rows else work(self._rows())

    def on_sample(self, work: Callable[[Rows], Result], most: Callable[[int], int]) -> Result:
        return work(self._rows())  # which draws its own sample

    def about(self) -> About:
        return about_labels(self._y)

    def scored(self, model: Model, work: Callable[[Model, Rows], Array]) -> Any:
        """Score the table as one batch, since the result is as large as any of its arrays."""
        return work(model, Rows.of(model.schema.bind(self._table, self._owner)))


def about_labels(y: Any) -> About:
    """Remember the name of a series of labels, by which a file's label column is later found."""
    return About(label=name) if isinstance(name := getattr(y, "name", None), str) and name else About()
