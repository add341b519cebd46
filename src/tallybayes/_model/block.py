"""Some columns, their family and their tally, with the term that was last estimated from it."""

from typing import Any

import numpy as np

from tallybayes._families.base import Context, Family
from tallybayes._tallies.base import State, Tally
from tallybayes._tallies.journal import Journal
from tallybayes._terms.base import Term
from tallybayes._types import Array, Names

_REMEMBERED_CHANGES = 1000  # past this many, estimating afresh is no dearer than catching up


class Block:
    def __init__(self, family: Family[Any], columns: Names, tally: Tally | None = None) -> None:
        self.family, self.columns = family, columns
        self.tally = family.tally(len(columns), 0) if tally is None else tally
        self._term: Term | None = None
        self._changes: list[Array] = []  # the keys that have changed since the term was estimated

    def holding(self, tally: Tally) -> "Block":
        return Block(self.family, self.columns, tally)

    def add(self, other: "Block", places: Array, journal: Journal) -> None:
        journal.on_undo(self.drop_term)
        self._record(self.tally.add(other.tally, places, journal))

    def subtract(self, other: "Block", places: Array, journal: Journal) -> None:
        journal.on_undo(self.drop_term)
        self._record(self.tally.subtract(other.tally, places, journal))

    def _record(self, changed: Array | None) -> None:
        if changed is None or self._term is None or len(self._changes) == _REMEMBERED_CHANGES:
            self.drop_term()
        else:
            self._changes.append(changed)

    def drop_term(self) -> None:
        self._term = None
        self._changes = []

    def term(self, context: Context) -> Term:
        term, changes = self._term, self._changes
        if term is None or changes:
            self.drop_term()  # so that an interrupt leaves no half-revised term behind
            if term is None:
                term = self.family.estimate(self.tally, context)
            else:
                changed = changes[0] if len(changes) == 1 else np.unique(np.concatenate(changes))
                term = self.family.revise(term, changed, self.tally, context)
            self._term = term
        return term


def restored_block(family: Family[Any], columns: Names, classes: int, state: State) -> Block:
    tally = family.tally(len(columns), classes)
    tally.restore(state)
    return Block(family, columns, tally)
