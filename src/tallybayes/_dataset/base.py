"""What every task asks of its data."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Self

import numpy as np

from tallybayes._dataset.folds import Folds
from tallybayes._dataset.passes import Cursor, Pass, Result, Runner, Sum
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, note
from tallybayes._model.about import About
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions
from tallybayes._types import Array

_BATCH_SCORES = 2**21  # bounds a batch's probabilities, however many classes there are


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
        """`work` on unbound rows drawn from throughout: about `most(number of columns)` of them."""

    def bind(
        self, model: Model | None, *, labelled: bool = True, keep: Sequence[str] = (), scored: bool = True
    ) -> Self:
        """The same rows in the model's columns or, without a model, in their own.

        Rows that are to be `scored` come in batches whose probabilities take little memory.
        """
        if model is None:
            return self._with(schema=None, classes=(), most_rows=None, keep=keep)
        most_rows = _scored_rows(len(model.classes)) if scored else None
        return self._with(schema=model.schema, classes=model.labels, most_rows=most_rows, keep=keep)

    def for_scoring(self, classes: int) -> Self:
        return self._with(most_rows=_scored_rows(classes))

    def split(self, groups: Any, time: Any) -> Self:
        """With each row's group or time: the name of a column or, where the rows are not in files, values."""
        if groups is not None and time is not None:
            raise InputError("Rows are held out by group or by time, not by both. Give one of the two.")
        if groups is not None or time is not None:
            self.split_by, self._split = ("group", groups) if time is None else ("time", time)
        return self

    def folded(self, folds: Folds) -> Self:
        return self._with(folds=folds)

    def numbered(self) -> Self:
        """With `Rows.index` and `Rows.origin` right on a cluster too, which costs a pass there."""
        return self._with(numbered=True)

    def _with(self, **changes: Any) -> Self:
        changed = object.__new__(type(self))
        changed.__dict__ = self.__dict__ | {"_pass": self._pass._replace(**changes)}
        return changed

    def declared(self, options: CountingOptions) -> CountingOptions:
        """The options, with the families and levels that the data's format declares."""
        return options

    def about(self) -> About:
        """Return what a model should remember of its training data: where the labels were."""
        return About()

    def __iter__(self) -> Iterator[Rows]:
        return self.map(copy.copy)

    def map(self, work: Callable[[Rows], Result]) -> Generator[Result, None, None]:
        """`work` on each batch, in order."""
        with closing(self._runner.map(work, self._pass, self._partitions(), cursor := Cursor())) as results:
            yield from results
        self._finish(cursor)

    def total(self, work: Callable[[Rows], Sum]) -> Sum:
        """The result of `work` on the first batch, having absorbed those on the others."""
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
