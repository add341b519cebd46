"""Some columns, their family and their tally, with the term that was last estimated from it."""

from typing import Any

import numpy as np

from tallybayes._families.base import Context, Family
from tallybayes._tallies.base import State, Tally
from tallybayes._terms.base import Term
from tallybayes._types import Array, Names

_REMEMBERED_CHANGES = 1000  # past this many, estimating afresh is no dearer than catching up


class Block:
    def __init__(self, family: Family[Any], columns: Names, tally: Tally | None = None) -> None:
        self.family, self.columns = family, columns
        self.tally = family.tally(len(columns), 0) if tally is None else tally
        self._term: Term | None = None
        self._changes: list[Array] = []

    def holding(self, tally: Tally) -> "Block":
        return Block(self.family, self.columns, tally)

    def add(self, other: "Block", places: Array) -> None:
        changed = self.tally.add(other.tally, places)
        if changed is None or self._term is None or len(self._changes) == _REMEMBERED_CHANGES:
            self.drop_term()
        else:
            self._changes.append(changed)

    def drop_term(self) -> None:
        self._term, self._changes = None, []

    def term(self, context: Context) -> Term:
        if self._term is None:
            self._term = self.family.estimate(self.tally, context)
        elif self._changes:
            changed = (
                self._changes[0] if len(self._changes) == 1 else np.unique(np.concatenate(self._changes))
            )
            self._term, self._changes = self.family.revise(self._term, changed, self.tally, context), []
        return self._term


def restored_block(family: Family[Any], columns: Names, classes: int, state: State) -> Block:
    tally = family.tally(len(columns), classes)
    tally.restore(state)
    return Block(family, columns, tally)
