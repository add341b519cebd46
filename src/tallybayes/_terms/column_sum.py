"""Score several columns of numbers by a weighted sum for each class, which splits by column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._terms.base import Parts, Term, cell_parts, for_each_row
from tallybayes._types import Array, Names

FARTHEST = 1e6  # A number that lies so many spreads from its centre is a slip, and counts as missing.


@np.errstate(over="ignore")
def standardised(numbers: Array, centre: Array, spreads: Array) -> Array:
    """Return how many spreads each number lies from its column's centre, or NaN if it is missing."""
    x = (numbers - centre) * (1 / spreads)
    x[np.abs(x) >= FARTHEST] = np.nan
    return x


@dataclass
class ColumnSum(Term):
    """Each known cell `x`, once standardised, adds `x * slope + intercept`, times the trust in its row.

    A row is trusted less where a gap leaves the sum in doubt, and where the sum lies far beyond all classes.
    """

    columns: Names
    read: Callable[[Table, Names], Array]  # This gives the numbers as they stand.
    centre: Array
    spreads: Array
    slopes: Array  # These and the intercepts are by column and class.
    intercepts: Array
    doubts: Array  # Each is the variance of a column's part as a multiple of that of the sum, within classes.
    reach: float  # Scores that differ by more than this fade with the square of the excess.
    lead: float  # No class gets further than this ahead of the next, however exact the sum has been so far.

    def sums(self, x: Array) -> tuple[Array, Array]:
        """Return standardised rows' sums by row and class, and the trust that each row's gaps leave."""
        gaps = np.isnan(x)
        if not gaps.any():
            return x @ self.slopes + self.intercepts.sum(axis=0), np.ones(len(x))
        return np.where(gaps, 0, x) @ self.slopes + ~gaps @ self.intercepts, 1 / (1 + gaps @ self.doubts)

    def faded(self, sums: Array, trust: Array) -> Array:
        """Return the trust that is left in each row, given how far out its sums lie."""
        by_class = np.multiply(sums.T, trust, order="C")  # NumPy is slow to reduce short rows.
        best, worst = by_class.max(axis=0), by_class.min(axis=0)
        fading = (self.reach / np.maximum(best - worst, self.reach)) ** 2
        leads = (best - np.where(by_class < best, by_class, worst).max(axis=0)) * fading
        return trust * fading * (self.lead / np.maximum(leads, self.lead))

    def _standardised(self, table: Table) -> Array:
        return standardised(self.read(table, self.columns), self.centre, self.spreads)

    def add_scores(self, table: Table, scores: Array) -> None:
        sums, trust = self.sums(self._standardised(table))
        scores[:, : sums.shape[1]] += sums * self.faded(sums, trust)[:, None]

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        x, cells = self._standardised(table), cache(table.texts)
        scores = x * for_each_row(self.slopes, classes) + for_each_row(self.intercepts, classes)
        scores *= self.faded(*self.sums(x))[:, None]
        return [cell_parts(self.columns, scores, lambda row, j: cells(self.columns[j])[row])]
