"""Keep some columns' family and tally together, with the term that was last estimated from them."""

from functools import partial
from typing import Any

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._errors import InputError, quoted
from tallybayes._families.base import Context, Family, Placed
from tallybayes._tallies.base import CannotForget, Journal, State, Tally, exceeds
from tallybayes._terms.base import Term
from tallybayes._types import Array, Names

_REMEMBERED_CHANGES = 1000  # Past this many, estimating afresh is no dearer than catching up.


class Block:
    """A block changes its tally, and brings its term up to date when that is next asked for."""

    def __init__(self, family: Family[Any], columns: Names, tally: Tally | None = None) -> None:
        self.family, self.columns = family, columns
        self.tally = family.tally(len(columns), 0) if tally is None else tally
        self._term: Term | None = None
        self._changes: list[Array] = []  # These keys have changed since the term was estimated.

    def holding(self, tally: Tally) -> "Block":
        return Block(self.family, self.columns, tally)

    def add(self, other: "Block", places: Array, journal: Journal) -> None:
        journal.on_undo(self.drop_term)
        self._record(self.tally.add(other.tally, places, journal))
        if other.family is not self.family:
            self._respell(self.family.with_names_of(other.family), journal)

    def learn(self, table: Table, rows: Placed, journal: Journal) -> None:
        journal.on_undo(self.drop_term)
        self._respell(self.family.unveiled_by(table, self.columns), journal)
        self._record(self.family.learn(self.tally, table, self.columns, rows, journal))

    def subtract(
        self, other: "Block", places: Array, context: Context, journal: Journal, checking: bool
    ) -> None:
        """Take out some rows, or say why they cannot have been learned. `context` is already without them.

        Without `checking`, what is left need not agree with the weights of the classes.
        """
        journal.on_undo(self.drop_term)
        try:
            self._record(self.tally.subtract(other.tally, places, journal))
        except CannotForget as error:
            column = quoted(self.columns[error.position])
            raise cannot_forget(f"in column {column}, {error.problem}") from None
        if checking:
            self._check_rest(places, context)
        if self.columns:  # An export of the block must not name a forgotten category either.
            self._respell(self.family.veiled(self.tally, context.classes), journal)

    def _check_rest(self, places: Array, context: Context) -> None:
        """Refuse counts that the remaining rows cannot have made."""
        weights = context.weights
        if not weights[places].all() and (left := self.tally.occupied() & (weights == 0)).any():
            label = quoted(context.classes[left.argmax()])
            raise cannot_forget(f"the class {label} would have counts but no rows")
        if (excess := exceeds(self.tally.filled(), weights[:, None])).any():
            column = quoted(self.columns[int(excess.any(axis=0).argmax())])
            raise cannot_forget(f"in column {column}, more values than rows would remain")
        if problem := self.family.contradiction(self.tally, context):
            raise cannot_forget(problem)

    def _respell(self, family: Family[Any], journal: Journal) -> None:
        if family is not self.family:
            journal.on_undo(partial(setattr, self, "family", self.family))
            self.family = family
            self.drop_term()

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
            self.drop_term()  # An interrupt must leave no half-revised term behind.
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


class NotLearned(InputError):
    """The model does not hold some rows that it was to forget."""


def cannot_forget(problem: str) -> InputError:
    return NotLearned(
        f"Cannot forget these rows: {problem}. The model is unchanged. Pass the rows and labels "
        "as they were learned, or train again without them."
    )
