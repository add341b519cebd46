"""A model's state, and the operations that change it, each of which happens wholly or not at all."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property, partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._columns.schema import Schema
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, InputError, listing, quoted
from tallybayes._families import IGNORE
from tallybayes._families.base import Context
from tallybayes._families.summary import ColumnSummary
from tallybayes._model.block import Block, restored_block
from tallybayes._model.forgetting import forget, refusal
from tallybayes._model.scorer import Scorer, chunk_rows
from tallybayes._model.settings import Settings
from tallybayes._tallies.base import State, Tally, remaining
from tallybayes._tallies.journal import UNRECORDED, Journal
from tallybayes._threads import ReadWriteLock, in_shares
from tallybayes._types import Array, Label, Name

# Numbers are learned up to 1e150. So squares can overflow only past the first of these total weights,
# and sums only past the second.
_SAFE_WEIGHT, _MOST_WEIGHT = 1e7, 1e157
LESSONS = "lessons"  # in `about`: for each server's lesson store, the last change that the model holds


class Model:
    """Every table passed to a method must already be bound to `schema`.

    Whoever reads the classes, weights or tallies of a model that other threads can change does so inside
    `with model.scorer()` or `with model.lock.reading()`.
    """

    multilabel: ClassVar[bool] = False  # whether a row has several labels, rather than one class

    def __init__(
        self,
        schema: Schema,
        blocks: list[Block],
        settings: Settings,
        about: dict[str, Any],
        classes: list[Label] | None = None,
        weights: Array | None = None,
        row_count: float | None = None,
    ) -> None:
        self.schema, self.blocks, self.settings = schema, blocks, settings
        self.about = about  # what the estimator or the command that made it wants saved, as JSON
        self.classes = classes or []  # sorted
        self.weights = np.zeros(len(self.classes)) if weights is None else weights  # of each class's rows
        self.row_count = float(self.weights.sum() if row_count is None else row_count)  # whatever they weigh
        self.lock = ReadWriteLock()
        self.derived: dict[str, Any] = {}  # what has been worked out since the last change

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the state without the terms, and without the room that tallies keep for growth."""
        with self.lock.reading():
            states = [_detached(block.tally.state()) for block in self.blocks]
            blocks = [
                (block.family, block.columns, len(self.classes), state)
                for block, state in zip(self.blocks, states, strict=True)
            ]
            state = self.schema, blocks, self.settings, self.about, self.classes, self.weights
            return _unpickled, (*state, type(self), self.row_count)

    @property
    def labels(self) -> list[Label]:
        """The classes that a prediction can name."""
        return self.classes

    @property
    def label_weights(self) -> Array:
        return self.weights[len(self.classes) - len(self.labels) :]

    @property
    def rows(self) -> float:
        """The weight of all the rows that it has learned."""
        return float(self.weights.sum())

    @property
    def mean_weight(self) -> float:
        """Of a row. Forgetting rows in other portions than they were learned in can leave none to count."""
        return self.rows / self.row_count if self.row_count > 0 else 1.0

    @cached_property
    def families(self) -> dict[Name, str]:
        """Each column's family, by a name that the estimators' constructors take."""
        families = dict.fromkeys(self.schema.names, IGNORE)
        for block in reversed(self.blocks):
            if name := block.family.constructor_name:
                families.update(dict.fromkeys(block.columns, name))
        return families

    @property
    def text_columns(self) -> list[Name]:
        texts = {name for block in self.blocks if block.family.reads_text for name in block.columns}
        return [name for name in self.schema.used if name in texts] if texts else []

    @property
    def keeps_zero_weight(self) -> bool:
        """Whether rows and classes that weigh nothing stay in the model."""
        return all(block.family.keeps_zero_weight for block in self.blocks)

    @cached_property
    def width(self) -> int:
        """The number of columns that are read cell by cell, zeros and all."""
        return len({name for block in self.blocks if block.family.dense for name in block.columns})

    @cached_property
    def _place(self) -> dict[Label, int]:
        return {label: k for k, label in enumerate(self.classes)}

    def context(self, block: Block) -> Context:
        return Context(block.columns, self.classes, self.weights, self.settings.alpha, self.settings.ddof)

    def summaries(self) -> list[ColumnSummary]:
        """In the order of the columns."""
        order = {name: position for position, name in enumerate(self.schema.used)}
        with self.lock.reading():
            found = [block.family.summarise(block.tally, self.context(block)) for block in self.blocks]
        return sorted(chain(*found), key=lambda summary: order.get(summary.column, len(order)))

    def remarks(self) -> list[str]:
        with self.lock.reading():
            return [each for own in self.blocks for each in own.family.remarks(own.tally, own.columns)]

    def scorer(self) -> AbstractContextManager[Scorer]:
        """The prior and the terms, estimated if need be. The model cannot change during the `with` block."""
        return self.lock.reading(self._current_scorer)

    def _current_scorer(self) -> Scorer:
        if "scorer" not in self.derived:
            if not np.count_nonzero(self.weights):
                raise InputError("The model holds no rows. Let it learn some first.")
            self.derived["scorer"] = self._new_scorer()
        return self.derived["scorer"]

    def _new_scorer(self) -> Scorer:
        terms = [block.term(self.context(block)) for block in self.blocks]
        return Scorer(self.classes, self.weights, self.settings, terms, self.width)

    def _holding(
        self, tallies: list[Tally], classes: list[Label], weights: Array | None = None, row_count: float = 0
    ) -> Self:
        blocks = [block.holding(tally) for block, tally in zip(self.blocks, tallies, strict=True)]
        return type(self)(self.schema, blocks, self.settings, self.about, classes, weights, row_count)

    def blank(self, classes: list[Label] | None = None) -> Self:
        """A model of the same columns and options that has learned nothing."""
        classes = classes or []
        return self._holding([block.tally.blank(len(classes)) for block in self.blocks], classes)

    def regrouped(self, classes: list[Label]) -> Self:
        """A compact copy with these classes. Any that it drops must have counted nothing."""
        place = {label: k for k, label in enumerate(classes)}
        places = np.array([place.get(label, -1) for label in self.classes], np.int64)
        weights = np.zeros(len(classes))
        weights[places[places >= 0]] = self.weights[places >= 0]
        tallies = [block.tally.regrouped(places, len(classes)) for block in self.blocks]
        return self._holding(tallies, classes, weights, self.row_count)

    def copy(self) -> Self:
        with self.lock.reading():
            return self.regrouped(self.classes)

    def merged(self, other: "Model") -> Self:
        """A new model of both sides' rows, with this side's settings. `merge` checks that they agree."""
        merged = self.regrouped(sorted_classes({*self.classes, *other.classes}))
        merged.schema = self.schema.merged(other.schema)
        merged._add(other, UNRECORDED)
        self.settings.prior(merged.classes, merged.weights)
        return merged

    def counted(self, table: Table, labels: Labels, n_jobs: int | None) -> Self:
        """A new model of these rows alone."""
        if labels.weights is not None and not labels.weights.all() and not self.keeps_zero_weight:
            rows = np.flatnonzero(labels.weights)
            try:
                return self.counted(table[rows], labels.take(rows), n_jobs)
            except CellError as error:
                error.row = int(rows[error.row])
                raise

        step = chunk_rows(table, self.width)

        def count(chunks: Iterator[slice]) -> Any:
            model = self.blank(labels.classes)
            for rows in chunks:
                try:
                    model._count(table if table.rows <= step else table[rows], labels, rows)
                except CellError as error:
                    error.row += rows.start
                    raise
            return model

        first, *others = in_shares(count, table.rows, step, n_jobs)
        for other in others:
            first._add(other, UNRECORDED)
        first._check_range()
        first.row_count = table.rows
        return first

    def _count(self, chunk: Table, labels: Labels, rows: slice) -> None:
        """Count a chunk, whose labels are those `rows` of `labels`, into this scratch model."""
        y = labels.codes[rows]
        weights = np.ones(len(y)) if labels.weights is None else labels.weights[rows]
        self.weights += np.bincount(y, weights, len(self.classes))
        for block in self.blocks:
            block.family.count(block.tally, chunk, block.columns, y, weights)

    def _check_range(self) -> None:
        """Refuse counts that have overflowed, which could neither be scored nor loaded from a file."""
        if (total := self.weights.sum()) > _MOST_WEIGHT:
            raise InputError(f"The weights add up to over {_MOST_WEIGHT:g}. Divide them by a constant.")
        for block in self.blocks if total > _SAFE_WEIGHT else ():
            if (position := block.tally.overflowed()) is not None:
                raise InputError(
                    f"In column {quoted(block.columns[position])}, the squares of the values times their "
                    "weights pass the largest float. Divide the column, or the weights, by a constant."
                )

    def learn(self, table: Table, labels: Labels, n_jobs: int | None) -> None:
        self.absorb(self.counted(table, labels, n_jobs))

    def absorb(self, other: "Model") -> None:
        """Add the counts of a model of the same blocks, which must not be used afterwards."""
        self._change(partial(self._absorb, other))

    def adopt(self, other: "Model") -> None:
        """Absorb a model, and take over its settings and its families' options."""

        def adopt(journal: Journal) -> None:
            pairs = zip(self.blocks, other.blocks, strict=True)
            self.blocks = [theirs.holding(mine.tally) for mine, theirs in pairs]
            self.settings, self.about = other.settings, other.about
            self._absorb(other, journal)

        self._change(adopt)

    def subtract(self, other: "Model") -> None:
        """Forget what a model of the same blocks has counted."""
        self._change(partial(self._subtract, other))

    def exchange(self, gained: "Model | None", lost: "Model | None", confirm: Callable[[], None]) -> None:
        """Absorb one model and subtract another as one change, which is undone if `confirm` raises."""

        def exchange(journal: Journal) -> None:
            if gained is not None:
                self._absorb(gained, journal)
            if lost is not None:
                self._subtract(lost, journal)
            confirm()

        self._change(exchange)

    def untaught(self) -> Self:
        """A blank model to be saved on its own, which claims none of the lessons that this one holds."""
        blank = self.blank()
        blank.about = {key: value for key, value in self.about.items() if key != LESSONS}
        return blank

    def configure(self, settings: Settings) -> None:
        self._change(partial(self._configure, settings.checked()))

    def prune(self, min_count: float) -> None:
        self._change(partial(self._prune, min_count))

    def _change(self, change: Callable[[Journal], None]) -> None:
        """Run `change` while nobody reads. If it is refused or interrupted, undo what it has done."""

        def journalled(journal: Journal) -> None:
            self.derived = {}
            journal.keep_attributes(self)
            change(journal)

        self.lock.write(partial(Journal().run, journalled))

    def _become(self, other: "Model") -> None:
        self.blocks, self.classes, self.weights = other.blocks, other.classes, other.weights
        self.row_count = other.row_count
        self.__dict__.pop("_place", None)

    def _places(self, other: "Model") -> Array:
        return np.array([self._place[label] for label in other.classes], np.int64)

    def _absorb(self, other: "Model", journal: Journal) -> None:
        if not self.classes:
            self.settings.prior(other.classes, other.weights)
            self._become(other)
        elif all(label in self._place for label in other.classes):
            self._add(other, journal)
        else:
            self._become(self.merged(other))

    def _add(self, other: "Model", journal: Journal) -> None:
        places = self._places(other)
        for mine, theirs in zip(self.blocks, other.blocks, strict=True):
            mine.add(theirs, places, journal)
        self.weights = self.weights.copy()
        self.weights[places] += other.weights
        self.row_count += other.row_count
        self._check_range()

    def _subtract(self, other: "Model", journal: Journal) -> None:
        if unknown := [label for label in other.classes if label not in self._place]:
            raise InputError(f"Cannot forget rows of {listing(unknown)}: the model has no such class.")
        places = self._places(other)
        self.weights = self.weights.copy()
        self.weights[places] = remaining(
            self.weights[places],
            other.weights,
            lambda k: refusal(f"the class {quoted(other.classes[k[0]])} has fewer rows than that"),
        )
        self.row_count = max(self.row_count - other.row_count, 0) if self.weights.any() else 0
        for mine, theirs in zip(self.blocks, other.blocks, strict=True):
            forget(mine, theirs, places, self.context(mine), journal)
        if not (self.weights.all() or self.keeps_zero_weight):
            self._become(self.regrouped([self.classes[k] for k in np.flatnonzero(self.weights)]))
            self.settings.prior(self.classes, self.weights)
        elif any(block.tally.wasteful() for block in self.blocks):
            self._become(self.regrouped(self.classes))

    def _configure(self, settings: Settings, journal: Journal) -> None:
        settings.prior(self.classes, self.weights)
        if (settings.alpha, settings.ddof) != (self.settings.alpha, self.settings.ddof):
            for block in self.blocks:
                block.drop_term()
        self.settings = settings

    def _prune(self, min_count: float, journal: Journal) -> None:
        pruned = self.regrouped(self.classes)
        for block in pruned.blocks:
            block.tally.prune(min_count)
        self._become(pruned.regrouped(self.classes))


def _detached(state: State) -> State:
    """A state whose arrays later learning cannot change."""
    return {key: value.copy() if isinstance(value, np.ndarray) else value for key, value in state.items()}


def _unpickled(
    schema: Schema,
    blocks: Any,
    settings: Settings,
    about: Any,
    classes: Any,
    weights: Array,
    kind: type[Model] = Model,
    row_count: float | None = None,
) -> Model:
    blocks = [restored_block(*block) for block in blocks]
    return kind(schema, blocks, settings, about, classes, np.array(weights), row_count)
