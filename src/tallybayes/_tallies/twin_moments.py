"""Moments of weighted rows, beside the moments that the same rows have without their weights."""

from typing import Self

import numpy as np

from tallybayes._tallies.base import State, Tally
from tallybayes._tallies.journal import UNRECORDED, Journal
from tallybayes._tallies.moments import Moments
from tallybayes._types import Array

_PLAIN = "plain_"


class TwinMoments(Tally):
    """The twins are one object until a row weighs something other than 1."""

    def __init__(self, columns: int, classes: int) -> None:
        self.weighted = self.plain = Moments(columns, classes)

    def _separate(self) -> None:
        if self.plain is self.weighted:
            classes = len(self.weighted.weights)
            self.plain = self.weighted.regrouped(np.arange(classes), classes)

    def _pairs(self, other: Self, journal: Journal) -> list[tuple[Moments, Moments]]:
        journal.keep_attributes(self)
        if other.plain is not other.weighted:
            self._separate()
        pairs = [(self.weighted, other.weighted), (self.plain, other.plain)]
        return pairs[:1] if self.plain is self.weighted else pairs

    def count(self, x: Array, y: Array, weights: Array) -> bool:
        """Returns whether a cell was unusual, as `Moments.count` does."""
        if self.plain is self.weighted and (weights == 1).all():
            return self.weighted.count(x, y, weights)
        self._separate()
        self.weighted.count(x, y, weights)
        return self.plain.count(x, y, np.ones(len(y)))

    def blank(self, classes: int) -> Self:
        return type(self)(self.weighted.weights.shape[1], classes)

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        for mine, theirs in self._pairs(other, journal):
            mine.add(theirs, places, journal)

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        for mine, theirs in self._pairs(other, journal):
            mine.subtract(theirs, places, journal)

    def overflowed(self) -> int | None:
        return self.weighted.overflowed()

    def occupied(self) -> Array:
        return self.weighted.occupied()

    def filled(self) -> Array:
        return self.weighted.filled()

    def state(self) -> State:
        plain = {} if self.plain is self.weighted else self.plain.state()
        return self.weighted.state() | {_PLAIN + name: plane for name, plane in plain.items()}

    def restore(self, state: State) -> None:
        self.weighted.restore(state)
        if plain := {name.removeprefix(_PLAIN): state[name] for name in state if name.startswith(_PLAIN)}:
            self._separate()
            self.plain.restore(plain)
