"""Keep a server able to forget each of its lessons, as docs/internals/lesson-store.md describes."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from tallybayes._columns.bags import read_bags
from tallybayes._errors import CellError, InputError, collecting_notes, quoted
from tallybayes._families.meaning import Meaning
from tallybayes._families.tuned_sum import TunedSum
from tallybayes._model.block import Block, NotLearned
from tallybayes._model.model import Model
from tallybayes._model.periods import can_go_back, factor, within_reach
from tallybayes._model.settings import Settings
from tallybayes._tasks.counting import RowCounter
from tallybayes._tasks.lessons.store import Lesson, LessonStore
from tallybayes._tasks.lessons.teaching import as_counted, as_data, forget_with_others
from tallybayes._tasks.records import as_batch, cell_of
from tallybayes._types import Name

_MOST_AMOUNT = 1e6  # Subtraction may take what is left for zero, if that is a millionth of what was there.

_FAR = (
    "is so far from the values that the model has learned that the lesson could not be undone. Check it for "
    "extra digits or another unit. If it is right, add the row to the training data, and train again."
)
_LATE = (
    "is so long after the model's other rows that they would count for nothing, and the lesson could not be "
    "undone. Check it for a slip. If it is right, train again on recent rows."
)
_EARLY = (
    "is so long before the model's latest rows that the lesson would count for nothing, and could not be "
    "undone. Check it for a slip. If it is right, leave the lesson out."
)


class UndoGuard:
    """Refuses the lessons that a model could not forget, and helps it to forget the others.

    One thread uses it. It remembers what the training rows are like, so make another if any is forgotten.
    """

    def __init__(self, model: Model, store: LessonStore) -> None:
        self._model, self._store = model, store
        self._spreads: Model | None = None  # These are the training rows' spreads, once they are needed.
        self._amounts: dict[int, float] = {}  # These are their average amounts, by the block's number.

    def check(self, lessons: Sequence[Lesson], lines: Sequence[int], taught: Model) -> None:
        """Refuse a cell of the first lesson that could not be forgotten.

        `lines` holds the lessons' rows in the request, and `taught` is a model of the request's rows alone.
        """
        model, times = self._model, within_reach(self._model.periods, taught.periods)
        if not model.rows or not any(self._faults(taught, times)):
            return
        with collecting_notes():  # The request's rows have had their notes.
            known = {each for each, own in as_counted(model, lessons).items() if own.label == each.label}
            if new := [pair for pair in zip(lines, lessons, strict=True) if pair[1] not in known]:
                self._refuse_first(new, times)

    def transaction(self, work: Callable[[], None], leaving: Sequence[Lesson]) -> None:
        """Make one change of work that subtracts some stored lessons, if the model still counts them.

        No training rows guard a class that holds only lessons, so one of those may have drowned the others.
        They are then all forgotten, which removes the class, and those that stay are learned again.
        """
        model = self._model

        def relearn_and_work() -> None:
            self._relearn(without=leaving)
            work()

        try:
            model.transaction(work)
        except NotLearned as refusal:
            if leaving:
                with suppress(NotLearned):
                    return model.transaction(relearn_and_work)
            raise refusal
        if leaving and self._has_blurred_lessons():
            with suppress(InputError):
                model.transaction(partial(self._relearn, without=[]))

    def _has_blurred_lessons(self) -> bool:
        """Say whether a class of only lessons has lost digits, as it may beside a farther value elsewhere."""
        blurred = (self._model.classes[k] for block in self._model.blocks for k in block.tally.blurred())
        return any(not self._training_spreads().has_class(label) for label in blurred)

    def _relearn(self, without: Sequence[Lesson]) -> None:
        """Forget all the stored lessons at once, and learn again all but some."""
        stored = [each for batch in self._store.added_since(0) for each in batch]
        with collecting_notes():  # These notes are about other requests' rows.
            forget_with_others(self._model, without, stored)

    def _refuse_first(self, numbered: list[tuple[int, Lesson]], times: range) -> None:
        """Refuse the first lesson that has a fault of its own, if any has, by bisection."""
        model, (lines, lessons) = self._model, zip(*numbered, strict=True)
        fault = next(self._faults(RowCounter(model, 1)(as_data(model, lessons).rows), times), None)
        if fault and len(lessons) == 1:
            column, problem = fault
            raise CellError(column, lines[0], f"{_quoted_cell(model, lessons[0], column)} {problem}")
        if fault:
            self._refuse_first(numbered[: len(numbered) // 2], times)
            self._refuse_first(numbered[len(numbered) // 2 :], times)

    def _faults(self, taught: Model, times: range) -> Iterator[tuple[Name, str]]:
        """Yield each column that would keep some rows from being forgotten, with what is wrong there."""
        for period in taught.periods:
            if period not in times:
                yield self._model.about.time_column, _EARLY if period < times.start else _LATE
        for number, block in enumerate(taught.blocks):
            amounts = block.tally.amounts()
            if (total := amounts.sum()) > _MOST_AMOUNT and total > _MOST_AMOUNT * self._usual_amount(number):
                yield block.columns[int(amounts.argmax())], _FAR
        if (spreads := _spreads_of(taught)).blocks:
            # With a half-life, a class's training rows may have faded, and left its spread to the lessons.
            present = [_spreads_of(self._model)] if taught.periods else []
            for known in self._training_spreads(), *present:
                for column in _drowned_columns(known, spreads):
                    yield column, _FAR

    def _usual_amount(self, number: int) -> float:
        """Return what an average row adds to a block, without any lessons that have raised that."""
        block = self._model.blocks[number]
        if number not in self._amounts:
            self._amounts[number] = _average_amount(self._without_lessons([block]))
        return min(self._amounts[number], _average_amount(_narrowed(self._model, [block])))

    def _training_spreads(self) -> Model:
        """Return a model of the training rows' spreads. With a half-life, it is renewed as it fades."""
        periods = self._model.periods
        if self._spreads is None or (periods and not can_go_back(self._spreads.periods, max(periods))):
            self._spreads = self._without_lessons(_spreads_of(self._model).blocks)
        return self._spreads

    def _without_lessons(self, blocks: list[Block]) -> Model:
        """Return a copy of some of the model's blocks, less the lessons if those can be subtracted."""
        model, copy = self._model, _narrowed(self._model, blocks).copy()
        counter, lessons = RowCounter(copy, 1), copy.blank()
        with suppress(NotLearned), collecting_notes():  # These notes are about other requests' rows.
            for batch in self._store.added_since(0):
                if counted := [*as_counted(model, batch).values()]:
                    lessons.absorb(counter(as_data(model, counted).rows))
            copy.exchange(None, lessons)
        return copy


def _narrowed(model: Model, blocks: list[Block]) -> Model:
    """Return a model that shares some of this one's blocks, and has no others."""
    counts = model.classes, model.weights, model.row_count, model.periods
    return Model(model.schema, blocks, Settings(), model.about, *counts)


def _spreads_of(model: Model) -> Model:
    """Narrow a model to the blocks in which a far value can drown the others' spread.

    No cell can do that to a meaning, whose length is bounded, or to a sum, which gives it no weight.
    """
    blocks = [b for b in model.blocks if b.tally.has_spread and not isinstance(b.family, Meaning | TunedSum)]
    return _narrowed(model, blocks)


def _drowned_columns(known: Model, taught: Model) -> Iterator[Name]:
    """Yield the columns whose spread a model could not recover, once it had learned another's rows."""
    both = known.merged(taught)
    before = known.regrouped(both.classes).scaled(factor(known.periods, both.periods))
    for block, own in zip(both.blocks, before.blocks, strict=True):
        if (position := block.tally.drowned(own.tally)) is not None:
            yield block.columns[position]


def _average_amount(model: Model) -> float:
    """Return what an average row adds to a model's one block, or infinity if it has no rows."""
    return float(model.blocks[0].tally.amounts().sum()) / model.rows if model.rows else math.inf


def _quoted_cell(model: Model, lesson: Lesson, column: Name) -> str:
    """Quote a lesson's cell or, if that is a bag, its largest amount."""
    record = json.loads(lesson.row)
    if model.families.get(column) != "bag":
        return quoted(cell_of(model, record, column))
    keys, amounts, _ = read_bags(column, as_batch(model, [record]).table.column(column))
    amount, key = max(zip(amounts.tolist(), keys, strict=True))
    return f"The amount {amount:.15g} of {quoted(key)}"
