"""Measurements: a normal density for each class."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tallybayes._columns.amounts import POSITIVE
from tallybayes._columns.table import Table
from tallybayes._families.base import Context, Family
from tallybayes._families.sampling import Draw, Random, blanked
from tallybayes._families.summary import ColumnSummary, summarise_curve
from tallybayes._families.working import Working, density, event, figure, no_evidence, shown
from tallybayes._tallies.moments import Moments
from tallybayes._terms.base import Part, Term
from tallybayes._terms.numeric import Logarithmic, Quadratic
from tallybayes._types import Array, Names

FLOOR = 1e-9  # the least variance of a class, as a share of its column's
_TINY = float(np.finfo(float).tiny)


class GaussianParameters(NamedTuple):
    """By class and column. A column that does not vary has no variance, and gives no evidence."""

    means: Array
    variances: Array

    def term(self, columns: Names) -> Quadratic:
        varies = self.variances.T > 0
        variances = np.where(varies, self.variances.T, 1.0)
        scale, peak = np.sqrt(0.5 / variances), -0.5 * np.log(2 * np.pi * variances)
        return Quadratic(columns, self.means.T, scale * varies, peak * varies)

    def sampler(self, learned: Array) -> Draw:
        deviations = np.sqrt(self.variances)

        def draw(y: Array, random: Random) -> list[Array]:
            return blanked(random.normal(self.means[y], deviations[y]), learned)

        return draw

    def working(self, formula: str, context: Context, parts: list[Part], k: int) -> Working:
        """`formula` has a {} for the value, the mean and the variance."""
        places = {name: j for j, name in enumerate(context.columns)}
        for part in parts:
            mean, variance = self.means[k, places[part.column]], self.variances[k, places[part.column]]
            working = formula.format(shown(part.value), figure(mean, variance**0.5), figure(variance))
            factor = density(part, context.classes[k], k, working) if variance else no_evidence(event(part))
            yield part.column, factor

    def summaries(self, family: str, context: Context) -> list[ColumnSummary]:
        summaries = []
        for name, mean, variance in zip(context.columns, self.means.T, self.variances.T, strict=True):
            deviation = np.sqrt(variance)
            statistics = {"mean": mean, "standard deviation": deviation}
            points = np.unique(mean + deviation * np.linspace(-5, 5, max(3, 401 // len(mean) | 1))[:, None])
            spread = deviation if deviation.all() else np.ones_like(deviation)
            densities = np.exp(-0.5 * ((points[:, None] - mean) / spread) ** 2) / spread / np.sqrt(2 * np.pi)
            summaries.append(summarise_curve(name, family, statistics, points, densities, context.weights))
        return summaries


def estimate_gaussians(tally: Moments, ddof: float) -> GaussianParameters:
    def divisor(weights: Array) -> Array:
        # Boosting passes weights that total less than one.
        return np.maximum(np.maximum(weights - ddof, weights / 2), _TINY)

    weights, squares = tally.weights, tally.squares
    total, column_mean, column_squares = tally.pooled()
    column_variance = column_squares / divisor(total)

    # One value says nothing about its class's spread, so it borrows that of the other classes.
    own = (squares > 0) | (weights > 1 + 1e-9)
    within = squares.sum(axis=0) / np.maximum((divisor(weights) * own).sum(axis=0), _TINY)
    variances = np.where(own, squares / divisor(weights), np.where(own.any(axis=0), within, column_variance))
    variances = np.maximum(np.where(weights > 0, variances, column_variance), FLOOR * column_variance)
    varies = FLOOR * column_variance > _TINY
    return GaussianParameters(
        np.where(weights > 0, tally.means, column_mean), np.where(varies, variances, 0.0)
    )


@dataclass(frozen=True)
class Gaussian(Family[Moments]):
    name = "gaussian"

    def tally(self, columns: int, classes: int) -> Moments:
        return Moments(columns, classes)

    def count(self, tally: Moments, table: Table, columns: Names, y: Array, weights: Array) -> None:
        x = table.numbers(columns)
        if tally.count(x, y, weights):
            table.check_unusual(x, columns)

    def parameters(self, tally: Moments, context: Context) -> GaussianParameters:
        return estimate_gaussians(tally, context.ddof)

    def estimate(self, tally: Moments, context: Context) -> Term:
        return self.parameters(tally, context).term(context.columns)

    def sampler(self, tally: Moments, context: Context) -> Draw:
        return self.parameters(tally, context).sampler(tally.filled().sum(axis=0) > 0)

    def working(self, tally: Moments, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        return self.parameters(tally, context).working("normal({}; mean {}, variance {})", context, parts, k)

    def summarise(self, tally: Moments, context: Context) -> list[ColumnSummary]:
        return self.parameters(tally, context).summaries(self.name, context)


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
