"""Define what every tally can do, and the journal that lets one change in place, yet wholly or not at all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Self

import numpy as np

from tallybayes._errors import InputError
from tallybayes._types import Array


class Journal:
    """A journal is an undo log. Whoever is about to write to a tally records how to take the write back."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []

    def on_undo(self, step: Callable[[], object]) -> None:
        """Record a step, which must be safe to run twice, and to run although the write never happened."""
        self._steps.append(step)

    def keep(self, array: Array, index: Any) -> None:
        """Record the cells `array[index]`, which are about to be written."""
        self.on_undo(partial(array.__setitem__, index, np.array(array[index])))

    def keep_attributes(self, owner: object) -> None:
        """Record an object's attributes, some of which are about to be bound to other values."""
        self.on_undo(partial(setattr, owner, "__dict__", vars(owner).copy()))

    def _undo(self) -> None:
        """Run the recorded steps, latest first. If this is interrupted, another call finishes it."""
        while self._steps:
            self._steps[-1]()
            self._steps.pop()

    def _attempt(self, change: Callable[["Journal"], None]) -> None:
        try:
            change(self)
            self._steps = []
        finally:
            self._undo()

    def run(self, change: Callable[["Journal"], None]) -> None:
        """Make the change wholly or, if it is refused or interrupted, not at all."""
        try:
            self._attempt(change)
        finally:
            self._undo()  # An interrupt may have cut short the undoing of a refusal.


class _Unrecorded(Journal):
    """This journal records nothing, and copies no cells."""

    def on_undo(self, step: Callable[[], object]) -> None:
        pass

    def keep(self, array: Array, index: Any) -> None:
        pass


UNRECORDED = _Unrecorded()  # This serves a tally that is thrown away if anything goes wrong.


HEADROOM = 100  # A spread is safe from drowning if it would bear so many times the rounding.

State = dict[str, Any]  # The values are arrays, or things that JSON can hold.


class CannotForget(InputError):
    """Some rows cannot have been learned. The block turns the column's `position` into its name."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(position, problem)
        self.position, self.problem = position, problem


class Tally(ABC):
    """A tally holds the statistics of some columns, by class.

    In `add` and `subtract`, `places[k]` is this tally's number for the other's class `k`. Both work in place,
    and may raise half way, so they record each write in the journal before they make it. Both return the keys
    that changed, where a term can make use of them.
    """

    # If set, the rows to count come first under class 0, and then again under each of their labels.
    repeats_rows = False
    fewest_rows = 1  # Counting fewer rows at a time is hardly quicker.
    has_spread = False  # If set, the tally keeps sums of squares, and overrides `drowned`.

    def __init__(self, columns: int, classes: int) -> None:
        self.columns, self.classes = columns, classes

    def distinct_rows(self, y: Array) -> int:
        """Return how many of the rows to count, whose classes are `y`, come before any is repeated."""
        return len(y) - int(np.count_nonzero(y)) if self.repeats_rows else len(y)

    def blank(self, classes: int) -> Self:
        """Return a tally of the same columns that has counted nothing."""
        return type(self)(self.columns, classes)

    @abstractmethod
    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> Array | None:
        """Add another tally, without its keys that count zero and its classes that are placed at -1."""

    @abstractmethod
    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> Array | None:
        """Subtract another tally, or raise CannotForget if it is no part of this one.

        Keys that are left at zero act as if they were absent.
        """

    def subtract_part(self, other: Self, places: Array) -> None:
        """Subtract what is known to be a part of this tally, even if little precision is left."""
        self.subtract(other, places)

    def drowned(self, part: Self) -> int | None:
        """Return the position of a column in which subtraction might lose the spread of a part of this tally.

        The part has the same classes. The answer leaves `HEADROOM` for corrections and for later changes.
        """
        return None

    def blurred(self) -> Array:
        """Return the classes whose spreads have lost digits in forgetting, although that was not refused."""
        return np.zeros(0, np.int64)

    def amounts(self) -> Array:
        """Return each column's total over all classes, if one row can add any amount to it, or else zero."""
        return np.zeros(1)

    def wasteful(self) -> bool:
        """Return whether so many keys have been forgotten that a compact copy should replace this tally."""
        return False

    def overflowed(self) -> int | None:
        """Return the position of a column whose statistics have passed the largest float, if there is one."""
        return None

    def occupied(self) -> Array:
        """Return whether anything is counted for each class. A tally without `filled` must override this."""
        return np.asarray(self.filled().any(axis=1))

    def filled(self) -> Array:
        """Return the weight of the rows that had a value, by class and column, or zero if it is unknown."""
        return np.zeros((1, 1))

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None:
        """Fill a blank tally from a state that cannot be trusted, or raise ValueError if it is unsound."""

    def scale(self, factor: float) -> None:
        """Multiply every row's weight by a factor, in a scratch copy. A drop-in's tally never needs this."""
        raise NotImplementedError

    def prune(self, min_count: float) -> None:  # noqa: B027
        """Zero the rare keys, if the tally has any that may go."""

    def declare_missing(self, spellings: Collection[str]) -> None:  # noqa: B027
        """Record how the data writes a missing cell, if the tally counts cells as they are written."""

    def levels(self) -> dict[int, list[str]]:
        """Return the declared values of each column that has any."""
        return {}

    def regrouped(self, places: Array, classes: int) -> Self:
        """Return a compact copy, with its classes in new places."""
        copy = self.blank(classes)
        copy.add(self, places)
        return copy

    def copy(self) -> Self:
        """Return a compact copy."""
        return self.regrouped(np.arange(self.classes), self.classes)


def placed(places: Array) -> tuple[Array, Array]:
    """Return the classes that have a place, and those places."""
    (kept,) = (places >= 0).nonzero()
    return kept, places[kept]


def _rounding(counts: Array) -> Array:
    """Return how far fractional counts may be off. A small one may keep the error of the large one it was."""
    return np.minimum(np.maximum(1e-5, 1e-11 * counts), 1e-6 * counts)


def remaining(counts: Array, forgotten: Array, refusal: Callable[[tuple[int, ...]], InputError]) -> Array:
    """Subtract counts, and remove the rounding errors around zero.

    If a count would be negative, this raises the error that `refusal` makes from its index.
    """
    rest = counts - forgotten
    # Most differences are well above zero, or exactly zero.
    if np.count_nonzero(rest[rest <= 1e-6 * counts]):
        # Whole numbers subtract exactly, however small the rest is beside them.
        rest[(np.abs(rest) <= _rounding(counts)) & ((rest != rest.round()) | (counts > 2**53))] = 0
        if (rest < 0).any():
            raise refusal(tuple(np.argwhere(rest < 0)[0].tolist()))
    return rest


def weights_without(weights: Array) -> Array:
    """Return the weight of the rows that lack each label, given that of all rows and then each label's."""
    rest = weights[0] - weights[1:]
    return np.where(rest > 1e-12 * weights[0], rest, 0)  # Any less is what rounding left after forgetting.


def exceeds(counts: Array, rows: Array) -> Array:
    """Return a mask of the counts that are above the rows by more than rounding explains."""
    above = counts > rows
    return counts - rows > _rounding(rows) if np.count_nonzero(above) else above


def grown(array: Array, length: int) -> Array:
    """Return an array itself if it has `length` rows, or else a copy with room to spare."""
    if len(array) >= length:
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def checked(state: State, key: str, dtype: Any, shape: tuple[int | None, ...], signed: bool = False) -> Array:
    """Return a private copy of a stored array, or raise ValueError if its type, shape or range is wrong."""
    array = state[key]
    if not (
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(size in (None, actual) for size, actual in zip(shape, array.shape, strict=True))
        and np.isfinite(array).all()
        and (signed or (array >= 0).all())
    ):
        raise ValueError(f"the array {key!r} has the wrong type, shape or values")
    return np.array(array, order="C")
