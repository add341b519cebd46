"""Define the datasets that tasks read, and the passes over them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, is_dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from tallybayes._access import NO_BARRIERS, Barriers, barriers_of
from tallybayes._columns.schema import Schema
from tallybayes._dataset.folds import Folds
from tallybayes._dataset.rows import Rows, kept_columns, matched
from tallybayes._errors import InputError, note
from tallybayes._model.about import About
from tallybayes._model.model import Model
from tallybayes._threads import ahead
from tallybayes._types import Array, Label, Names, Result

if TYPE_CHECKING:  # Predicting has no need to import planning.
    from tallybayes._model.planning import CountingOptions

Sum = TypeVar("Sum")  # This is anything that `added` takes.
Partition = Callable[[], Iterable[Rows]]  # This part of the data can be read by itself, and so by a worker.
_PLACE_BITS = 40  # A row's place is its partition's number, and in so many bits its own number there.


@dataclass
class Cursor:
    """Records how far a pass has come."""

    rows: int = 0
    skipped: int = 0
    partition: int = 0
    start: int = 0  # So many rows of the current source lie before the partition.
    class_sizes: dict[Label, int] = field(default_factory=dict)  # Only stratified folds count these.


class Pass(NamedTuple):
    """Says what is done to every batch before a task sees it."""

    schema: Schema | None = None
    classes: Sequence[Label] = ()  # A label in another spelling is taken to mean one of these.
    owner: str = "the model"  # Messages call the schema's owner so.
    most_rows: int | None = None  # A larger batch is cut.
    keep: Sequence[str] = ()
    folds: Folds | None = None
    numbered: bool = False  # If set, `Rows.index` and `Rows.start` are right even on a cluster.
    filters: tuple[Callable[[Rows], Array], ...] = ()  # Each returns a mask of the rows that stay.

    def batches(self, partition: Partition, cursor: Cursor) -> Generator[Rows, None, None]:
        """Yield a partition's batches, of which none is empty, and move the cursor on."""
        place = cursor.partition << _PLACE_BITS
        for rows in partition():
            count = rows.table.rows
            rows.places, place = range(place, place + count), place + count
            rows.partition, rows.start = cursor.partition, cursor.start
            rows.index = range(cursor.rows, cursor.rows + count)
            cursor.rows, cursor.skipped = cursor.rows + count, cursor.skipped + rows.skipped
            if count := (rows := self.prepared(rows, cursor)).table.rows:
                step = self.most_rows or count
                yield from [rows] if count <= step else (rows[i : i + step] for i in range(0, count, step))

    def prepared(self, rows: Rows, cursor: Cursor) -> Rows:
        """Return a numbered batch as a task sees it, unless it has no rows left."""
        if (schema := self.schema) is not None and schema.reads_mail:
            rows = rows.as_mail(schema)
        for stays in self.filters:
            rows = rows.where(stays(rows)) if rows.table.rows else rows
        if not rows.table.rows:
            return rows
        if self.keep:
            rows.kept = kept_columns(rows.table, self.keep)
        if schema is not None:
            rows.table = located(lambda rows: schema.bind(rows.table, self.owner), rows)
        if self.classes and rows.labels is not None:
            rows.labels = matched(rows.labels, self.classes, rows.origin(0)[0])
        if self.folds is not None:
            rows.folds = self.folds.assign(rows, cursor.class_sizes)
        return rows


def located(work: Callable[[Rows], Result], rows: Rows) -> Result:
    """Run `work` on a batch, and give any bad cell its source and row."""
    try:
        return work(rows)
    except Exception:
        with rows.locating():  # Entering this only now keeps its cost from a batch of one row.
            raise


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
        return mine | theirs if isinstance(mine, set | frozenset) else mine + theirs
    return mine


def summed(parts: Iterable[Sum | None]) -> Sum | None:
    total = None
    for part in parts:
        total = added(total, part)
        del part  # It must not take memory while the next one is made.
    return total


class Runner:
    """Runs passes in this process, where all the data is one partition. Its subclass runs them on Dask."""

    def gather(self, jobs: Sequence[Any], combine: Callable[[list[Any]], Result]) -> Result:
        """Run the jobs, and `combine` their results where those lie."""
        return combine([job() for job in jobs])

    def map(
        self, work: Callable[[Rows], Result], each: Pass, partitions: Sequence[Any], cursor: Cursor
    ) -> Generator[Result, None, None]:
        with closing(each.batches(partitions[0], cursor)) as batches:
            yield from ahead(located(work, rows) for rows in batches)

    def total(
        self, work: Callable[[Rows], Sum], each: Pass, partitions: Sequence[Any], cursor: Cursor
    ) -> Sum | None:
        # Closing the batches removes the progress bar before an error is printed.
        with closing(each.batches(partitions[0], cursor)) as batches:
            return summed(located(work, rows) for rows in batches)


_BATCH_SCORES = 2**21  # A batch has at most so many probabilities, however many classes there are.


@dataclass(frozen=True)
class FileArguments:
    """Holds the arguments of `tallybayes.read`, which say which files to read and how."""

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
    id: str | None = None


class Dataset(ABC):
    """Gives its rows any number of times. Work on them must pickle, and may run on any thread.

    A task first calls `bind`, and then makes its passes with `on_sample`, `map` and `total`. These give a
    bad cell its source and row.
    """

    name = "The data"
    split_by: str | None = None  # This is "group" or "time", if `Rows.split` holds either.
    _split: Any = None
    _ids: Any = None  # These are the rows' IDs, or the name of their column.
    _usual_ids: str | None = None  # The model's IDs came in this column, which these rows may lack.
    _y: Any = None  # These are the labels as the user passed them.
    _paths: Sequence[str] = ()  # The rows are in these files or folders, if in any.
    _pass, _runner = Pass(), Runner()

    def __init__(self) -> None:
        self.last_pass = Cursor()  # The datasets that are made from this one share it.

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
        bound = self._with(schema=model.schema, classes=model.labels, most_rows=None, keep=keep)
        bound._usual_ids = model.about.id
        return bound.for_scoring(len(model.classes)) if scored else bound

    def coded(self) -> Self:
        """Return the same rows in the form that is quickest for several passes."""
        return self

    def following(self, *models: Model) -> Self:
        """Read unbound rows for some models. Their labels and IDs are where the first one's were."""
        self._usual_ids = models[0].about.id
        return self

    def identified(self, ids: Any) -> Self:
        """Give each row an ID, by the name of a column or, for rows in memory, as values."""
        self._ids = ids
        return self

    @property
    def has_ids(self) -> bool:
        """Whether any of the bound rows have IDs."""
        return self._own_ids() is not None

    @property
    def all_have_ids(self) -> bool:
        return self.has_ids

    @property
    def id_column(self) -> str | None:
        """The name of the column that holds the bound rows' IDs, if it has one."""
        return name_of(self._own_ids())

    @property
    def _used(self) -> Names:
        """The columns that the model reads, if the rows are bound to one."""
        return () if self._pass.schema is None else self._pass.schema.used

    def _own_ids(self) -> Any:
        return self._ids

    def where(self, stays: Callable[[Rows], Array]) -> Self:
        """Return the rows that a function marks in each unbound batch. They keep their numbers and places."""
        return self._with(filters=(*self._pass.filters, stays))

    def for_scoring(self, classes: int) -> Self:
        """Return the same rows in batches whose probabilities of so many classes take little memory."""
        return self._with(most_rows=_BATCH_SCORES // max(classes, 8))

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

    def declared(self, options: "CountingOptions") -> "CountingOptions":
        """Add to the options the families and levels that the data's format declares."""
        return options

    def barriers(self) -> Barriers:
        """Return what keeps other users from reading the rows, as far as their files show."""
        return barriers_of(*self._paths) if self._paths else NO_BARRIERS

    def about(self) -> About:
        """Return what a model should remember of its training data: which columns had which roles."""
        roles: dict[str, Any] = {self.split_by: name_of(self._split)} if self.split_by else {}
        return about_labels(self._y)._replace(id=self.id_column, **roles)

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
        if total is None:
            raise InputError(f"{self.name}: all the rows have been learned. Give some new ones.")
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


def name_of(column: Any) -> str | None:
    """Return the name of a column that is given by its name or as a series, if it has one."""
    name = column if isinstance(column, str) else getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def about_labels(y: Any) -> About:
    """Remember the name of a series of labels, by which a file's label column is later found."""
    return About(label=name_of(y))
