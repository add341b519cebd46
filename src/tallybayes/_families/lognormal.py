"""Positive numbers whose logarithms are Gaussian, such as incomes and prices."""

from dataclasses import dataclass, replace

import numpy as np

from tallybayes._columns.amounts import POSITIVE
from tallybayes._columns.table import Table
from tallybayes._families.base import Context
from tallybayes._families.drawing import Draw
from tallybayes._families.gaussian import Gaussian
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.working import Working
from tallybayes._tallies.moments import Moments
from tallybayes._terms.base import Part, Term
from tallybayes._terms.curves import Logarithmic
from tallybayes._types import Array, Names

_FARTHEST = 600.0  # a logarithm whose exponential, either way, is well within the range of a float


@dataclass(frozen=True)
class LogNormal(Gaussian):
    name = "lognormal"

    def count(self, tally: Moments, table: Table, columns: Names, y: Array, weights: Array) -> None:
        tally.count(np.log(POSITIVE.read(table, columns)), y, weights)

    def estimate(self, tally: Moments, context: Context) -> Term:
        return Logarithmic(self.parameters(tally, context).term(context.columns))

    def sampler(self, tally: Moments, context: Context) -> Draw:
        draw = super().sampler(tally, context)
        return lambda y, random: [np.exp(logs.clip(-_FARTHEST, _FARTHEST)) for logs in draw(y, random)]

    def working(self, tally: Moments, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        formula = "normal(ln {0}; mean {1}, variance {2}) / {0}"
        return self.parameters(tally, context).working(formula, context, parts, k)

    def summarise(self, tally: Moments, context: Context) -> list[ColumnSummary]:
        return [
            replace(each, rows=[f"{row} of log" for row in each.rows], logarithmic=True)
            for each in super().summarise(tally, context)
        ]
