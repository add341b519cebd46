"""Presence or absence: P(present | class) = (count + alpha) / (rows with a value + 2 alpha)."""

from dataclasses import dataclass

import numpy as np

from tallybayes._columns.amounts import read_amounts
from tallybayes._columns.table import Table
from tallybayes._errors import quoted
from tallybayes._families.bags import summarise_columns
from tallybayes._families.base import Context, Family
from tallybayes._families.drawing import Draw, Random, blanked
from tallybayes._families.summary import Summary, information
from tallybayes._families.working import (
    Factor,
    Working,
    conditional,
    event,
    no_evidence,
    plain,
    pooled,
    share,
)
from tallybayes._tallies.base import exceeds
from tallybayes._tallies.sums import Sums
from tallybayes._terms.base import Log, Part, Term, with_zeros
from tallybayes._terms.linear import Linear
from tallybayes._types import Array, Names

_LISTED = 1000  # more columns than this are summarised as a bag of words


def absences(rows: Array, present: Array) -> Array:
    """The two were summed in different orders, so a difference within rounding of zero is zero."""
    absent = rows - present
    return np.where(absent > 1e-10 * rows, absent, 0.0)


def presence(outcome: str, counts: Array, rows: Array, context: Context, k: int) -> Factor:
    """The factor of a presence or an absence, from each class's count of it and of its rows."""
    if not (context.alpha or counts.any()):
        return no_evidence(outcome)
    empty = not (context.alpha or rows[k])
    count, total = (counts.sum(), rows.sum()) if empty else (counts[k], rows[k])
    return pooled(share(conditional(outcome, context.classes[k]), count, total, context.alpha, 2), empty)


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
        excess = exceeds(tally.accounted(), context.weights[:, None]).any(axis=0)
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

    def sampler(self, tally: Sums, context: Context) -> Draw:
        present, absent = self.smoothed(tally, context)
        rows = present + absent
        chances = present / np.maximum(rows, np.finfo(float).tiny)

        def draw(y: Array, random: Random) -> list[Array]:
            cells = random.random((len(y), chances.shape[1])) < chances[y]
            return blanked(cells.astype(np.int64), rows.sum(axis=0) > 0)

        return draw

    def working(self, tally: Sums, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        places = {name: j for j, name in enumerate(context.columns)}
        present, absent = tally.sums, absences(context.weights[:, None], tally.accounted())
        for part in parts:
            if (j := places.get(part.column)) is None:  # the many zeros of a wide table, taken together
                yield part.column, plain(part, k)
                continue
            counts = (present if part.value else absent)[:, j]
            yield part.column, presence(event(part), counts, present[:, j] + absent[:, j], context, k)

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
