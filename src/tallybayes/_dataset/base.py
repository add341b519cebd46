"""A dataset is what every task reads, in passes that run in this process or on a cluster."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, is_dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from tallybayes._columns.inputs import as_column
from tallybayes._columns.schema import Schema, find_column
from tallybayes._columns.table import Table
from tallybayes._dataset.folds import Folds
from tallybayes._dataset.rows import Rows, kept_columns, matched
from tallybayes._errors import InputError, note
from tallybayes._model.about import About
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions
from tallybayes._threads import ahead
from tallybayes._types import Array, Label

Sum = TypeVar("Sum")  # anything that `added` takes
Result = TypeVar("Result")


class Partition(Protocol):
    """A part of the data that can be read by itself, and so by a worker."""

    @property
    def first(self) -> bool:
        """Whether it begins a source."""

    def __call__(self) -> Iterable[Rows]: ...


@dataclass
class Cursor:
    """How far a pass has come."""

    rows: int = 0
    skipped: int = 0
    partition: int = 0
    start: int = 0  # the rows of the current source that lie before the partition
    class_sizes: dict[Label, int] = field(default_factory=dict)  # counted only for stratified folds


class Pass(NamedTuple):
    """What is done to every batch before a task sees it."""

    schema: Schema | None = None
    classes: Sequence[Label] = ()  # the model's, which labels in another spelling are taken to mean
    owner: str = "the model"  # of the schema, for messages
    most_rows: int | None = None  # in a batch
    keep: Sequence[str] = ()
    folds: Folds | None = None
    numbered: bool = False  # whether `Rows.index` and `Rows.start` must be right, even on a cluster

    def batches(self, partition: Partition, cursor: Cursor) -> Iterator[Rows]:
        """Yield a partition's batches, of which none is empty, and move the cursor on."""
        for rows in partition():
            count = rows.table.rows
            rows.partition, rows.start = cursor.partition, cursor.start
            rows.index = range(cursor.rows, cursor.rows + count)
            cursor.rows, cursor.skipped = cursor.rows + count, cursor.skipped + rows.skipped
            if not count:
                continue
            if self.keep and rows.kept is None:  # a file's were taken before its other columns were dropped
                rows.kept = kept_columns(rows.table, self.keep)
            if self.schema is not None:
                with rows.locating():
                    rows.table = self.schema.bind(rows.table, self.owner)
            if self.classes and rows.labels is not None:
                rows.labels = matched(rows.labels, self.classes, rows.origin(0)[0])
            if self.folds is not None:
                rows.folds = self.folds.assign(rows, cursor.class_sizes)
            step = self.most_rows or count
            yield from [rows] if count <= step else (rows[i : i + step] for i in range(0, count, step))


def located(work: Callable[[Rows], Result], rows: Rows) -> Result:
    with rows.locating():
        return work(rows)


def added(mine: Any, theirs: Any) -> Any:
    """Return the sum of two batches' totals, of which neither may be used afterwards.

    A total with a method `absorb` adds up in its own way. Dicts add up key by key, dataclasses field by
    field, and sets by their union. None stands for a batch that has nothing to add.
    """
    if mine is None or theirs is None:
        return theirs if mine is None else mine
    if hasattr(mine, "absorb"):
        mine.absorb(theirs)
    elif is_dataclass(mine):
        added(vars(mine), vars(theirs))
    elif isinstance(mine, dict):
        mine.update({key: added(mine.get(key), own) for key, own in theirs.items()})
    else:
        return mine | theirs if isinstance(mine, set) else mine + theirs
    return mine


def summed(parts: Iterable[Sum | None]) -> Sum | None:
    return reduce(added, parts, None)


class Runner:
    """Runs passes in this process. Its subclass runs them on Dask."""

    def gather(self, jobs: Sequence[Any], combine: Callable[[list[Any]], Result]) -> Result:
        """Run the jobs, and `combine` their results where those lie."""
        return combine([job() for job in jobs])

    def map(
        self, work: Callable[[Rows], Result], each: Pass, partitions: Sequence[Any], cursor: Cursor
    ) -> Generator[Result, None, None]:
        with closing(self._batches(each, partitions, cursor)) as batches:
            yield from ahead(located(work, rows) for rows in batches)

    def total(
        self, work: Callable[[Rows], Sum], each: Pass, partitions: Sequence[Any], cursor: Cursor
    ) -> Sum | None:
        # Closing the batches removes the progress bar before an error is printed.
        with closing(self._batches(each, partitions, cursor)) as batches:
            return summed(located(work, rows) for rows in batches)

    def _batches(self, each: Pass, partitions: Sequence[Any], cursor: Cursor) -> Generator[Rows, None, None]:
        for partition in partitions:
            yield from each.batches(partition, cursor)


_BATCH_SCORES = 2**21  # bounds a batch's probabilities, however many classes there are


@dataclass(frozen=True)
class FileArguments:
    """Which files to read, and how: the arguments of `tallybayes.read`."""

    paths: tuple[str, ...]
    label: str | None = None
    weight: str | None = None
    class_name: str | None = None
    label_separator: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    scheduler: str | None = None


class Dataset(ABC):
    """Rows that can be read any number of times. Work given to it must pickle, and may run on any thread.

    A task first calls `bind`, and then makes its passes with `on_sample`, `map` and `total`. These give a
    bad cell its source and row.
    """

    name = "The data"
    split_by: str | None = None  # "group" or "time", if `Rows.split` holds either
    _split: Any = None
    _pass, _runner = Pass(), Runner()

    def __init__(self) -> None:
        self.last_pass = Cursor()  # shared with the datasets that are made from this one

    @abstractmethod
    def _partitions(self) -> Sequence[Any]: ...

    @abstractmethod
    def on_sample(self, work: Callable[[Rows], Result], most: Callable[[int], int]) -> Result:
        """Run `work` on about `most(number of columns)` unbound rows, which are drawn from throughout."""

    def bind(
        self, model: Model | None, *, labelled: bool = True, keep: Sequence[str] = (), scored: bool = True
    ) -> Self:
        """Return the same rows in the model's columns or, without a model, in their own.

        Rows that are to be `scored` come in batches whose probabilities take little memory.
        """
        if model is None:
            return self._with(schema=None, classes=(), most_rows=None, keep=keep)
        most_rows = _scored_rows(len(model.classes)) if scored else None
        return self._with(schema=model.schema, classes=model.labels, most_rows=most_rows, keep=keep)

    def for_scoring(self, classes: int) -> Self:
        return self._with(most_rows=_scored_rows(classes))

    def split(self, groups: Any, time: Any) -> Self:
        """Give each row a group or a time, by the name of a column or, for rows in memory, as values."""
        if groups is not None and time is not None:
            raise InputError("Rows are held out by group or by time, not by both. Give one of the two.")
        if groups is not None or time is not None:
            self.split_by, self._split = ("group", groups) if time is None else ("time", time)
        return self

    def folded(self, folds: Folds) -> Self:
        return self._with(folds=folds)

    def numbered(self) -> Self:
        """Make `Rows.index` and `Rows.origin` right on a cluster too, which costs a pass there."""
        return self._with(numbered=True)

    def _with(self, **changes: Any) -> Self:
        changed = object.__new__(type(self))
        changed.__dict__ = self.__dict__ | {"_pass": self._pass._replace(**changes)}
        return changed

    def declared(self, options: CountingOptions) -> CountingOptions:
        """Add to the options the families and levels that the data's format declares."""
        return options

    def about(self) -> About:
        """Return what a model should remember of its training data: where the labels were."""
        return About()

    def __iter__(self) -> Iterator[Rows]:
        return self.map(copy.copy)

    def map(self, work: Callable[[Rows], Result]) -> Generator[Result, None, None]:
        """Yield the result of `work` on each batch, in order."""
        with closing(self._runner.map(work, self._pass, self._partitions(), cursor := Cursor())) as results:
            yield from results
        self._finish(cursor)

    def total(self, work: Callable[[Rows], Sum]) -> Sum:
        """Return the sum of what `work` gives for each batch. `added` says how results add up."""
        total = self._runner.total(work, self._pass, self._partitions(), cursor := Cursor())
        self._finish(cursor)
        assert total is not None
        return total

    def scored(self, model: Model, work: Callable[[Model, Rows], Array]) -> Any:
        """Return one array of what `work` gives for all the rows, which need no labels."""
        return np.concatenate(list(self.bind(model, labelled=False).map(partial(work, model))))

    def _finish(self, cursor: Cursor) -> None:
        self.last_pass.rows, self.last_pass.skipped = cursor.rows, (skipped := cursor.skipped)
        if not cursor.rows:
            raise InputError(f"{self.name} has no rows{' with a label' * bool(skipped)}. Give at least one.")
        if skipped:
            note(f"Skipped {skipped:,} row{'s' * (skipped > 1)} without a label.")


def _scored_rows(classes: int) -> int:
    return _BATCH_SCORES // max(classes, 8)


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
