"""Presence or absence: P(present | class) = (count + alpha) / (rows with a value + 2 alpha)."""

from dataclasses import dataclass

import numpy as np

from tallybayes._columns.amounts import Amounts, read_amounts
from tallybayes._columns.table import Table
from tallybayes._errors import InputError, quoted
from tallybayes._families.bags import SumFamily, ignoring_unseen
from tallybayes._families.base import Context
from tallybayes._families.drawing import Draw, Random, blanked
from tallybayes._families.summary import ColumnSummary, information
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
from tallybayes._types import Array, Names

_LISTED = 1000  # more columns than this are summarised as a bag of words


def absences(rows: Array, present: Array) -> Array:
    """The two were summed in different orders, so a difference within rounding of zero is zero."""
    absent = rows - present
    absent[absent <= 1e-10 * rows] = 0
    return absent


def presence(outcome: str, counts: Array, rows: Array, context: Context, k: int) -> Factor:
    """The factor of a presence or an absence, from each class's count of it and of its rows."""
    if not (context.alpha or counts.any()):
        return no_evidence(outcome)
    empty = not (context.alpha or rows[k])
    count, total = (counts.sum(), rows.sum()) if empty else (counts[k], rows[k])
    return pooled(share(conditional(outcome, context.classes[k]), count, total, context.alpha, 2), empty)


@dataclass(frozen=True)
class Bernoulli(SumFamily):
    name = "bernoulli"
    binary = True

    def read(self, table: Table, columns: Names) -> Amounts:
        return read_amounts(table, columns, binary=True)

    def count(self, tally: Sums, table: Table, columns: Names, y: Array, weights: Array) -> None:
        present, missing = self.read(table, columns)
        tally.count(present, y, weights)
        if missing is not None:
            tally.count_gaps(missing, y, weights)

    def contradiction(self, tally: Sums, context: Context) -> str:
        excess = exceeds(tally.accounted(), context.weights[:, None]).any(axis=0)
        column = quoted(context.columns[int(excess.argmax())])
        return f"in column {column}, the count of absences would be negative" if excess.any() else ""

    def absent(self, tally: Sums, context: Context) -> Array:
        """The counts of absence, by class and column."""
        return absences(context.weights[:, None], tally.accounted())

    def chances(self, tally: Sums, context: Context) -> tuple[Array, Array]:
        """Of presence and of absence, by class and column. Both are zero in a column never filled."""
        alpha = self.alpha(context)
        present, absent = tally.sums + alpha, self.absent(tally, context)
        absent += alpha
        if not np.all(alpha):  # a class that has no values takes those of all classes
            undefined = present + absent == 0
            present, absent = (np.where(undefined, side.sum(axis=0), side) for side in (present, absent))
        rows = present + absent
        np.maximum(rows, np.finfo(float).tiny, out=rows)
        return np.divide(present, rows, out=present), np.divide(absent, rows, out=absent)

    def estimate(self, tally: Sums, context: Context) -> Term:
        present, absent = self.chances(tally, context)
        if (rarest := absent.min()) < 0:  # which only numbers that are not binarized can bring about
            raise InputError(
                f"Column {quoted(context.columns[int(absent.min(axis=0).argmin())])} is present more often "
                "than there are rows. With binarize=None, learn from 0s and 1s; or else set binarize=0."
            )
        if not (smoothed := bool(rarest > 0 and present.min() > 0)):
            present, absent = ignoring_unseen(present), ignoring_unseen(absent)

        def build(log: Log) -> Term:
            slope, intercept = log(present), log(absent)
            slope -= intercept
            return self.linear(context.columns, slope, intercept)

        return with_zeros(build, smoothed)

    def sampler(self, tally: Sums, context: Context) -> Draw:
        present, absent = self.chances(tally, context)
        learned = (present + absent).sum(axis=0) > 0

        def draw(y: Array, random: Random) -> list[Array]:
            cells = random.random((len(y), present.shape[1])) < present[y]
            return blanked(cells.astype(np.int64), learned)

        return draw

    def working(self, tally: Sums, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        places = {name: j for j, name in enumerate(context.columns)}
        present, absent = tally.sums, self.absent(tally, context)
        for part in parts:
            if (j := places.get(part.column)) is None:  # the many zeros of a wide table, taken together
                yield part.column, plain(part, k)
                continue
            counts = (present if part.value else absent)[:, j]
            yield part.column, presence(event(part), counts, present[:, j] + absent[:, j], context, k)

    def summarise(self, tally: Sums, context: Context) -> list[ColumnSummary]:
        chances = self.chances(tally, context)[0]
        if len(context.columns) > _LISTED:
            return [self.summarise_together(tally, context, chances, chances.size)]
        tables = np.stack([1 - chances.T, chances.T], axis=1)
        return [
            ColumnSummary(
                name, self.name, ["0", "1"], table, len(chances), information(table, context.weights)
            )
            for name, table in zip(context.columns, tables, strict=True)
        ]
