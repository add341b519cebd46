"""One pass over a dataset's partitions, and how to run it in this process."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from tallybayes._columns.schema import Schema
from tallybayes._dataset.folds import Folds
from tallybayes._dataset.labels import matched
from tallybayes._dataset.prefetch import ahead
from tallybayes._dataset.rows import Rows, kept_columns
from tallybayes._types import Label


class Summable(Protocol):
    def absorb(self, other: Self) -> None: ...


Sum = TypeVar("Sum", bound=Summable)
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
        """None is empty. The cursor moves on as they are read."""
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


def summed(parts: Iterable[Sum | None]) -> Sum | None:
    """The first part, having absorbed the others."""
    total = None
    for part in parts:
        if total is None:
            total = part
        elif part is not None:
            total.absorb(part)
    return total


class Runner:
    """Runs passes in this process. Its subclass runs them on Dask."""

    def gather(self, jobs: Sequence[Any], combine: Callable[[list[Any]], Result]) -> Result:
        """`combine` of the jobs' results, worked out where those results lie."""
        return combine([job() for job in jobs])

    def map(
        self, work: Callable[[Rows], Result], each: Pass, partitions: Sequence[Any], cursor: Cursor
    ) -> Generator[Result, None, None]:
        with closing(self._batches(each, partitions, cursor)) as batches:
            yield from ahead(located(work, rows) for rows in batches)

    def total(
        self, work: Callable[[Rows], Sum], each: Pass, partitions: Sequence[Any], cursor: Cursor
    ) -> Sum | None:
        batches = self._batches(each, partitions, cursor)
        try:
            return summed(located(work, rows) for rows in batches)
        finally:
            batches.close()  # which removes the progress bar before an error is printed

    def _batches(self, each: Pass, partitions: Sequence[Any], cursor: Cursor) -> Generator[Rows, None, None]:
        for partition in partitions:
            yield from each.batches(partition, cursor)
