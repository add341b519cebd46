"""Score whole vectors by a linear function for each class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._terms.base import Parts, Term, looked_up
from tallybayes._types import Array, Names


@dataclass
class Discriminant(Term):
    """A vector `x` adds `(x - centre) @ slopes + intercepts`, and a missing one adds nothing."""

    columns: Names
    read: Callable[[Table, Names], Array]  # This gives the vectors, with a row of NaN for a missing one.
    centre: Array
    slopes: Array  # They are by dimension and class.
    intercepts: Array
    shown: str  # An explanation has this in place of the vector.

    def scores(self, table: Table) -> Array:
        """Return the scores by row and class, which are NaN where the vector is missing."""
        return (self.read(table, self.columns) - self.centre) @ self.slopes + self.intercepts

    def add_scores(self, table: Table, scores: Array) -> None:
        own, unpadded = self.scores(table), scores[:, : len(self.intercepts)]
        np.add(unpadded, own, out=unpadded, where=own == own)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        """List one part for each row that has a vector, since a part for each cell is shown as its cell."""
        scores = self.scores(table)
        rows = np.flatnonzero(filled := scores[:, 0] == scores[:, 0])
        bounds, own = np.append(0, filled.cumsum()), looked_up(scores, rows, classes, rows)
        return [
            Parts(self.columns, bounds, own, lambda parts: [self.shown] * len(parts), np.zeros_like(rows))
        ]
