"""Teach only lessons that can be taken back, as docs/internals/lesson-store.md describes.

The rule is that a model must be able to forget all its lessons at once. Then it can forget any of them, in
any order, if need be by forgetting all and learning the others again.
"""

import json
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from tallybayes._columns.bags import read_bags
from tallybayes._errors import CellError, InputError, collecting_notes, quoted
from tallybayes._families.meaning import Meaning
from tallybayes._families.tuned_sum import TunedSum
from tallybayes._model.block import Block, NotLearned
from tallybayes._model.model import Model
from tallybayes._model.periods import Periods, TooLate, can_go_back, check_gaps, factor, has_moved_on
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._tasks.lessons import teaching
from tallybayes._tasks.lessons.store import Lesson, LessonStore
from tallybayes._tasks.records import as_batch, cell_of
from tallybayes._types import Name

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


class _Lasting(Exception):
    """Some lessons could not be forgotten, because of their cells in one column."""

    def __init__(self, column: Name, problem: str) -> None:
        self.column, self.problem = column, problem


class _TrialOver(Exception):
    """This ends a transaction that was only a trial, and so undoes it."""


class Undoing:
    """Changes a model and its store together, so that every lesson can be forgotten. One thread uses it."""

    def __init__(self, model: Model, store: LessonStore) -> None:
        self._model, self._store = model, store
        self._base: Model | None = None  # This is the model without its lessons, once that has been needed.

    def teach(self, lessons: list[Lesson], lines: list[int], correct: bool) -> None:
        """Learn and store lessons, or refuse the cell of the first that could not be forgotten.

        `lines` holds their rows in the request.
        """
        fault: _Lasting

        def fails(last: int) -> bool:
            nonlocal fault
            try:
                self._teach(lessons[: last + 1], lines[: last + 1], correct, trial=True)
            except _Lasting as lasting:
                fault = lasting
                return True
            except (_TrialOver, InputError):
                pass
            return False

        try:
            return self._teach(lessons, lines, correct)
        except _Lasting as lasting:
            fault = lasting
        with collecting_notes():
            first = bisect_left(range(len(lessons) - 1), True, key=fails)
        value = _value(self._model, lessons[first], fault.column)
        raise CellError(fault.column, lines[first], f"{value} {fault.problem}")

    def _teach(self, lessons: list[Lesson], lines: list[int], correct: bool, trial: bool = False) -> None:
        model, base = self._model, self._without_lessons()
        stored = {new: old for new in lessons if (old := self._store.find(str(new.id)))}

        def teach() -> None:
            counted, earlier = teaching.as_counted(model, [*stored.values()]), model.periods
            held = {new: old[:4] for new, old in stored.items() if counted.get(old) == old}
            if rewritten := [old for new, old in stored.items() if old in counted and old.row != new.row]:
                teaching.forget(model, rewritten)
            known = model.periods
            try:
                teaching.learn(model, lessons, weighted=False, lines=lines)
            except TooLate:
                check_gaps(known)  # If forgetting has left the gap, these lessons are not to blame.
                raise _Lasting(model.about.time_column, _LATE) from None
            if base is not None and model.periods:
                _check_times(model, base, earlier, model.periods - known)
            if correct:
                teaching.correct(model, lessons)
            if base is not None:
                # A training row that a lesson relabels is forgotten with that lesson.
                named = [each for each in (*lessons, *stored.values()) if each.has_own_id]
                if base.memory.ledger.rows and (taken := teaching.as_counted(base, named)):
                    teaching.forget(base, [*{each.id: each for each in taken}.values()], once=False)
                if (column := _drowned(model, base)) is not None:
                    raise _Lasting(column, _FAR)
            if trial:
                raise _TrialOver
            weighed = teaching.as_counted(model, lessons)
            if changed := [each for each in lessons if held.get(each) != weighed[each][:4]]:
                self._store.record(
                    [weighed[each] for each in changed], [stored[e] for e in changed if e in stored]
                )

        work = teach if base is None else partial(base.transaction, teach)
        self._change(work, [*stored.values()])

    def take_back(self, lessons: list[Lesson], training_rows: list[Lesson], work: Callable[[], None]) -> None:
        """Make a transaction of work that forgets training rows, and those lessons that are still counted."""
        self._change(work, lessons)
        if training_rows or (self._base is not None and teaching.as_counted(self._base, lessons)):
            self._base = None

    def _change(self, work: Callable[[], None], leaving: list[Lesson]) -> None:
        """Make a transaction of work. If it cannot subtract some lessons, remove those by the longer way."""
        model = self._model

        def by_longer_way() -> None:
            with collecting_notes():  # These notes are about other requests' rows.
                teaching.forget_with_others(model, leaving, self._lessons())
            work()

        try:
            model.transaction(work)
        except NotLearned as refusal:
            if leaving:
                with suppress(NotLearned):
                    return model.transaction(by_longer_way)
            raise refusal
        if leaving and self._has_blurred_lessons():
            with suppress(InputError), collecting_notes():
                model.transaction(partial(teaching.forget_with_others, model, [], self._lessons()))

    def _has_blurred_lessons(self) -> bool:
        """Say whether a class of only lessons has lost digits, which another far lesson hid from view."""
        model = self._model
        blurred = [model.classes[k] for block in model.blocks for k in block.tally.blurred()]
        base = self._without_lessons() if blurred else None
        return base is not None and not all(map(base.has_class, blurred))

    def _lessons(self) -> list[Lesson]:
        return [each for batch in self._store.added_since(0) for each in batch]

    def _without_lessons(self) -> Model | None:
        """Return a copy of the model without its lessons, or None if no lesson can be hard to forget.

        If it is too late to go back so far, the copy keeps them, and later lessons must get back to that.
        """
        model, base = self._model, self._base
        if model.about.half_life is None and not any(map(_needs_base, model.blocks)):
            return None
        if base is not None and model.periods and not can_go_back(base.periods, max(model.periods)):
            self._base = model.copy()
        elif base is None:
            base = model.copy()
            with suppress(NotLearned), collecting_notes():
                if counted := [*teaching.as_counted(base, self._lessons())]:
                    teaching.forget(base, counted, once=False)
            self._base = base if _drowned(model, base) is None else model.copy()
        return self._base


def _is_bag(block: Block) -> bool:
    return block.family.constructor_name == "bag"


def _needs_base(block: Block) -> bool:
    """Say whether some lesson could be hard to take out of a block."""
    if isinstance(block.tally, WordCounts):
        return _is_bag(block) or block.tally.pruned > 0
    return _may_drown(block)


def _may_drown(block: Block) -> bool:
    """Say whether a block may hold a value that drowns others. No cell makes a meaning or a sum large."""
    if isinstance(block.tally, WordCounts):
        return _is_bag(block) and block.tally.has_large_counts()
    return block.tally.can_drown and not isinstance(block.family, Meaning | TunedSum)


def _value(model: Model, lesson: Lesson, column: Name) -> str:
    """Quote a lesson's cell or, if that is a bag, its largest amount."""
    record = json.loads(lesson.row)
    if not any(_is_bag(block) and column in block.columns for block in model.blocks):
        return quoted(cell_of(model, record, column))
    keys, amounts, _ = read_bags(column, as_batch(model, [record]).table.column(column))
    amount, key = max(zip(amounts.tolist(), keys, strict=True), default=(0, ""))
    return f"The amount {amount:.15g} of {quoted(key)}"


def _drowned(model: Model, base: Model) -> Name | None:
    """Return a column in which a model might not get back to a base, which holds some of its rows."""
    place = {label: k for k, label in enumerate(model.classes)}
    places = np.array([place.get(label, -1) for label in base.classes], np.int64)
    scale = factor(base.periods, model.periods)
    for block, own in zip(model.blocks, base.blocks, strict=True):
        if model.classes and _may_drown(block):
            part = own.tally
            if scale != 1 or base.classes != model.classes:
                part = part.regrouped(places, len(place))
            if scale != 1:
                part.scale(scale)
            if (position := block.tally.drowned(part)) is not None:
                return block.columns[position]
    return None


def _check_times(model: Model, base: Model, earlier: Periods, taught: Periods) -> None:
    """Refuse lessons whose times are too many half-lives from the others' for subtraction to part them."""
    latest = max(model.periods)
    if not can_go_back(earlier if has_moved_on(model.periods) else base.periods or earlier, latest):
        raise _Lasting(model.about.time_column, _LATE)
    if taught and not can_go_back(Periods([min(taught)]), latest):
        raise _Lasting(model.about.time_column, _EARLY)
