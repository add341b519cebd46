"""Presence or absence: P(present | class) = (count + alpha) / (rows with a value + 2 alpha)."""

from dataclasses import dataclass

import numpy as np

from tallybayes._columns.amounts import read_amounts
from tallybayes._columns.table import Table
from tallybayes._errors import quoted
from tallybayes._families.bags import summarise_columns
from tallybayes._families.base import Context, Family
from tallybayes._families.summary import Summary, information
from tallybayes._tallies.sums import Sums
from tallybayes._terms.base import Log, Term, with_zeros
from tallybayes._terms.linear import Linear
from tallybayes._types import Array, Names

_LISTED = 1000  # more columns than this are summarised as a bag of words


def absences(rows: Array, present: Array) -> Array:
    """The two were summed in different orders, so a difference within rounding of zero is zero."""
    absent = rows - present
    return np.where(absent > 1e-12 * rows, absent, 0.0)


@dataclass(frozen=True)
class Bernoulli(Family[Sums]):
    name = "bernoulli"
    dense = False

    def tally(self, columns: int, classes: int) -> Sums:
        return Sums(columns, classes)

    def count(self, tally: Sums, table: Table, columns: Names, y: Array, weights: Array) -> None:
        present, missing = read_amounts(table, columns, binary=True)
        tally.count(present, y, weights)
        if missing is not None:
            tally.count_gaps(missing, y, weights)

    def contradiction(self, tally: Sums, context: Context) -> str:
        excess = (tally.accounted() > context.weights[:, None] * (1 + 1e-9)).any(axis=0)
        column = quoted(context.columns[int(excess.argmax())])
        return f"in column {column}, the count of absences would be negative" if excess.any() else ""

    def smoothed(self, tally: Sums, context: Context) -> tuple[Array, Array]:
        """The smoothed counts of presence and of absence, by class and column."""
        present = tally.sums + context.alpha
        absent = absences(context.weights[:, None], tally.accounted()) + context.alpha
        undefined = present + absent == 0
        if undefined.any():
            present, absent = (np.where(undefined, side.sum(axis=0), side) for side in (present, absent))
        return present, absent

    def estimate(self, tally: Sums, context: Context) -> Term:
        present, absent = self.smoothed(tally, context)
        rows = np.maximum(present + absent, np.finfo(float).tiny)
        present, absent = present / rows, absent / rows
        if not context.alpha:
            for side in (present, absent):
                side[:, ~side.any(axis=0)] = 1  # never seen: no evidence

        def build(log: Log) -> Term:
            intercept = log(absent)
            return Linear(context.columns, (log(present) - intercept).T, intercept.T, binary=True)

        return with_zeros(build, context.alpha > 0)

    def summarise(self, tally: Sums, context: Context) -> list[Summary]:
        present, absent = self.smoothed(tally, context)
        chances = present / np.maximum(present + absent, np.finfo(float).tiny)
        if len(context.columns) > _LISTED:
            return [summarise_columns(self.name, tally, chances, chances.size, context)]
        tables = np.stack([1 - chances.T, chances.T], axis=1)
        return [
            Summary(name, self.name, ["0", "1"], table, len(chances), information(table, context.weights))
            for name, table in zip(context.columns, tables, strict=True)
        ]
