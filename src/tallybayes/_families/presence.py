"""Filled or blank, as a tick box is: P(filled | class) = (filled rows + alpha) / (rows + 2 alpha)."""

from dataclasses import dataclass

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.base import Context, Family
from tallybayes._families.bernoulli import presence
from tallybayes._families.drawing import Draw, Random
from tallybayes._families.summary import ColumnSummary, information
from tallybayes._families.working import Working, shown
from tallybayes._tallies.counts import Counts
from tallybayes._terms.base import Part, Term
from tallybayes._terms.lookup import BLANK, FILLED, Filled, PresenceIndex
from tallybayes._types import Array, Names

_STATES = (BLANK, FILLED)


def _counts(tally: Counts) -> Array:
    """By column, state and class."""
    counts = np.vstack([tally.counts, np.zeros(tally.counts.shape[1])])  # for a state that no row has had
    return counts[[[rows.get(state, -1) for state in _STATES] for rows in tally.rows]]


def _chances(tally: Counts, alpha: float) -> Array:
    counts = _counts(tally) + alpha
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)


@dataclass(frozen=True)
class Presence(Family[Counts]):
    name = "presence"
    reads_numbers = False

    def tally(self, columns: int, classes: int) -> Counts:
        return Counts(columns, classes)

    def count(self, tally: Counts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        indexes = [
            PresenceIndex({state: tally.row(j, state) for state in _STATES}) for j in range(len(columns))
        ]
        tally.count(table.codes(columns, [index.find for index in indexes]), y, weights)

    def estimate(self, tally: Counts, context: Context) -> Term:
        chances = _chances(tally, context.alpha)
        chances[~chances.any(axis=2)] = 1  # never seen: no evidence
        indexes = [PresenceIndex({BLANK: 2 * j, FILLED: 2 * j + 1}) for j in range(len(chances))]
        with np.errstate(divide="ignore"):
            return Filled(context.columns, indexes, np.log(np.concatenate(chances)))

    def summarise(self, tally: Counts, context: Context) -> list[ColumnSummary]:
        classes, weights = len(context.classes), context.weights
        return [
            ColumnSummary(name, self.name, list(_STATES), table, classes, information(table, weights))
            for name, table in zip(context.columns, _chances(tally, context.alpha), strict=True)
        ]

    def sampler(self, tally: Counts, context: Context) -> Draw:
        """What filled a cell is not kept, so a filled one holds an x."""
        filled = _chances(tally, context.alpha)[:, 1]

        def draw(y: Array, random: Random) -> list[Array]:
            ticks = random.random((len(y), len(filled))) < filled.T[y]
            return list(np.where(ticks.T, np.array("x", object), np.array(None)))

        return draw

    def working(self, tally: Counts, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        for part, counts in zip(parts, _counts(tally), strict=True):
            filled = part.value is not BLANK
            outcome = f"{shown(part.column)} is {'filled' if filled else 'blank'}"
            yield part.column, presence(outcome, counts[int(filled)], counts.sum(axis=0), context, k)
