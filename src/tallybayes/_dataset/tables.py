"""Read a table in memory as a dataset."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, Self

import numpy as np

from tallybayes._columns.column import Column, is_flat
from tallybayes._columns.inputs import as_column
from tallybayes._columns.schema import find_column, match_names
from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset, Pass, Sum, located, name_of
from tallybayes._dataset.rows import RowIds, Rows
from tallybayes._errors import InputError
from tallybayes._model.model import Model
from tallybayes._types import Array, Names, Result


def memory_rows(
    table: Table,
    labels: Any,
    split_by: str | None,
    split: Any,
    ids: Any = None,
    source: str = "",
    used: Names = (),
) -> Rows:
    """Make a batch. `split` and `ids` hold values or name columns.

    A column of groups is no evidence, unless it is among those that a model has `used`.
    """

    def cells(given: Any, what: str) -> Column:
        if isinstance(given, str):
            return table.column(find_column(given, table.names, f"to take the {what} from"))
        if not is_flat(column := as_column(given)) or len(column) != table.rows:
            count = f", not {len(column):,}" if is_flat(column) else ""
            raise InputError(f"X has {table.rows:,} rows, so give as many {what}s{count}.")
        return column

    rows = Rows(table, labels, range(table.rows), source, first=True)
    if ids is not None and labels is not None:
        with rows.locating():
            rows.ids = RowIds.of(name_of(ids) or "ids", cells(ids, "ID"))
    if split is not None:
        rows.split = np.fromiter(cells(split, str(split_by)).values(), object)
    if isinstance(split, str) and split_by == "group" and not match_names([split], used):
        group = find_column(split, table.names, "to take the group from")
        others = [name for name in table.names if name != group]
        rows.table = table.renamed(tuple(others), others)
    return rows


def usual_ids(ids: Any, usual: str | None, names: Names) -> Any:
    """Return the IDs that were given or else, if the rows have it, the name of their usual column."""
    return usual if ids is None and usual is not None and match_names([usual], names) else ids


class MemoryDataset(Dataset):
    name = "X"

    def __init__(self, table: Table, labels: Any, owner: str, y: Any = None) -> None:
        """Hold a table. `owner` names the estimator in messages, and `y` may have a name."""
        super().__init__()
        self._table, self._labels, self._y, self._pass = table, labels, y, Pass(owner=owner)

    def _rows(self) -> Rows:
        return memory_rows(
            self._table, self._labels, self.split_by, self._split, self._own_ids(), used=self._used
        )

    def coded(self) -> Self:
        coded = self._with()
        coded._table = self._table.coded()
        return coded

    def _own_ids(self) -> Any:
        return usual_ids(self._ids, self._usual_ids, self._table.names)

    @property
    def id_column(self) -> str | None:
        """The name of the IDs' column, unless they were only worked out from a column of that name."""
        name = super().id_column
        if name is None or name not in self._table.names or isinstance(ids := self._own_ids(), str):
            return name
        return name if [*as_column(ids).values()] == [*self._table.column(name).values()] else None

    def _partitions(self) -> Sequence[Any]:
        return [lambda: [self._rows()]]

    def map(self, work: Callable[[Rows], Result]) -> Generator[Result, None, None]:
        if self._table.rows:
            yield from super().map(work)

    def total(self, work: Callable[[Rows], Sum]) -> Sum:
        """Run `work` on the table whole where the pass allows, and even if empty, as a user's last may be."""
        each, count = self._pass, self._table.rows
        if count and (each.filters or each.folds or each.most_rows):
            return super().total(work)
        rows, self.last_pass.rows = self._rows(), count
        rows.index = rows.places = rows.lines
        return located(work, each.prepared(rows, self.last_pass)) if count else work(rows)

    def on_sample(self, work: Callable[[Rows], Result], most: Callable[[int], int]) -> Result:
        return located(work, self._rows())  # Work on a whole table draws its own sample.

    def scored(self, model: Model, work: Callable[[Model, Rows], Array]) -> Any:
        """Score the table as one batch, since the result is as large as any of its arrays."""
        with Rows.of(self._table).locating():
            table = model.schema.bind(self._table, self._pass.owner)
        return work(model, Rows.of(table))
