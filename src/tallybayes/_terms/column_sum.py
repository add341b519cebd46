"""Score several columns of numbers by a weighted sum for each class, which splits by column."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._kernels.sums import FARTHEST, add_columns, fade
from tallybayes._terms.base import Parts, Term, cell_parts, for_each_row
from tallybayes._types import Array, Names


def centred(numbers: Array, centre: Array, spreads: Array) -> Array:
    """Return how far each number lies from its column's centre, or NaN if it counts as missing."""
    x = numbers - centre
    x[np.abs(x) >= FARTHEST * spreads] = np.nan
    return x


@dataclass
class ColumnSum(Term):
    """Each known cell adds `(cell - centre) * slope + intercept`, times the trust in its row.

    A row is trusted less where a gap leaves the sum in doubt, and where the sum lies far beyond all classes.
    """

    columns: Names
    centre: Array
    spreads: Array
    slopes: Array  # These and the intercepts are by column and class.
    intercepts: Array
    doubts: Array  # Each is the variance of a column's part as a multiple of that of the sum, within classes.
    reach: float  # Scores that differ by more than this fade with the square of the excess.
    lead: float  # No class gets further than this ahead of the next, however exact the sum has been so far.

    def sums(self, numbers: Array) -> tuple[Array, Array]:
        """Return the sums by row and class, and the trust that each row's gaps leave."""
        sums, trust = np.zeros((len(numbers), self.slopes.shape[1])), np.empty(len(numbers))
        add_columns(
            numbers, self.centre, self.spreads, self.slopes, self.intercepts, self.doubts, sums, trust
        )
        return sums, trust

    def faded(self, sums: Array, trust: Array) -> Array:
        """Lower the trust in each row by how far out its sums lie, and return it as a column."""
        fade(sums, self.reach, self.lead, trust)
        return trust[:, None]

    def add_scores(self, table: Table, scores: Array) -> None:
        sums, trust = self.sums(table.quiet_numbers(self.columns))
        sums *= self.faded(sums, trust)
        scores[:, : sums.shape[1]] += sums

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        numbers, cells = table.quiet_numbers(self.columns), cache(table.texts)
        x = centred(numbers, self.centre, self.spreads)
        scores = x * for_each_row(self.slopes, classes) + for_each_row(self.intercepts, classes)
        scores *= self.faded(*self.sums(numbers))
        return [cell_parts(self.columns, scores, lambda row, j: cells(self.columns[j])[row])]
