"""An undo log, which lets tallies change in place and still change all or not at all."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tallybayes._types import Array


class Journal:
    """Whoever is about to write to a tally first records here how to take that write back."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []

    def on_undo(self, step: Callable[[], object]) -> None:
        """`step` must be safe to run twice, and to run although the write never happened."""
        self._steps.append(step)

    def keep(self, array: Array, index: Any) -> None:
        """Before `array[index]` is written."""
        self.on_undo(partial(array.__setitem__, index, np.array(array[index])))

    def keep_attributes(self, owner: object) -> None:
        """Before any of the owner's attributes is bound to another value."""
        self.on_undo(partial(setattr, owner, "__dict__", vars(owner).copy()))

    def _undo(self) -> None:
        """If this is interrupted, another call finishes it."""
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
            self._undo()  # an interrupt may have cut short the undoing of a refusal


class _Unrecorded(Journal):
    def on_undo(self, step: Callable[[], object]) -> None:
        pass

    def keep(self, array: Array, index: Any) -> None:
        pass


UNRECORDED = _Unrecorded()  # for a tally that is thrown away if anything goes wrong
