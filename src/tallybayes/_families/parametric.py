"""Model numbers by distributions that their moments fix: normal, log-normal, Poisson and exponential."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tallybayes._columns.amounts import NOT_NEGATIVE, POSITIVE
from tallybayes._columns.table import MatrixTable, Table
from tallybayes._errors import quoted
from tallybayes._families.base import Context, Family
from tallybayes._families.sampling import Draw, Random, blanked, poisson_counts
from tallybayes._families.summary import ColumnSummary, Curves, summarise_curve
from tallybayes._families.working import Working, density, event, figure, no_evidence, shown
from tallybayes._kernels.lanes import padded
from tallybayes._tallies.moments import Moments
from tallybayes._terms.base import TINY, Part, Term, Vanishing, finite_log
from tallybayes._terms.numeric import Quadratic, Rates
from tallybayes._types import Array, Names

FLOOR = 1e-9  # A class's variance is at least this share of its column's.


class GaussianParameters(NamedTuple):
    """Both tables are by class and column. A column that does not vary has no variance, and no evidence."""

    means: Array
    variances: Array

    def term(self, columns: Names, logarithmic: bool) -> Quadratic:
        varies = self.variances.T > 0
        variances = np.where(varies, self.variances.T, 1.0)
        scale, peak = np.sqrt(0.5 / variances), -0.5 * np.log(2 * np.pi * variances)
        return Quadratic(columns, self.means.T, scale * varies, peak * varies, logarithmic)


def estimate_gaussians(tally: Moments, ddof: float) -> GaussianParameters:
    def divisor(weights: Array) -> Array:
        # Boosting passes weights that total less than one.
        return np.maximum(np.maximum(weights - ddof, weights / 2), TINY)

    weights, squares = tally.weights, tally.squares
    total, column_mean, column_squares = tally.pooled()
    column_variance = column_squares / divisor(total)

    # One value says nothing about its class's spread, so it borrows that of the other classes.
    own = (squares > 0) | (weights > 1 + 1e-9)
    within = squares.sum(axis=0) / np.maximum((divisor(weights) * own).sum(axis=0), TINY)
    variances = np.where(own, squares / divisor(weights), np.where(own.any(axis=0), within, column_variance))
    variances = np.maximum(np.where(weights > 0, variances, column_variance), FLOOR * column_variance)
    varies = FLOOR * column_variance > TINY
    means = np.where(weights > 0, tally.means, column_mean)
    return GaussianParameters(means, np.where(varies, variances, 0.0))


@dataclass(frozen=True)
class Gaussian(Family[Moments]):
    """Each column has a normal density in each class."""

    name = "gaussian"
    tally_type: ClassVar[type[Any]] = Moments
    logarithmic: ClassVar[bool] = False  # This says whether the tally holds the numbers' logarithms.
    formula: ClassVar[str] = "normal({0}; mean {1}, variance {2})"

    def count(self, tally: Moments, table: Table, columns: Names, y: Array, weights: Array) -> None:
        x = table.numbers(columns)
        if tally.count(x, y, weights):
            table.check_unusual(x, columns)

    def parameters(self, tally: Moments, context: Context) -> GaussianParameters:
        return estimate_gaussians(tally, context.ddof)

    def estimate(self, tally: Moments, context: Context) -> Term:
        return self.parameters(tally, context).term(context.columns, self.logarithmic)

    def sampler(self, tally: Moments, context: Context) -> Draw:
        (means, variances), learned = self.parameters(tally, context), tally.filled().sum(axis=0) > 0
        return lambda y, random: blanked(random.normal(means[y], np.sqrt(variances[y])), learned)

    def working(self, tally: Moments, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        means, variances = self.parameters(tally, context)
        places = {name: j for j, name in enumerate(context.columns)}
        for part in parts:
            mean, variance = means[k, places[part.column]], variances[k, places[part.column]]
            working = self.formula.format(shown(part.value), figure(mean, variance**0.5), figure(variance))
            factor = density(part, context.classes[k], k, working) if variance else no_evidence(event(part))
            yield part.column, factor

    def summarise(self, tally: Moments, context: Context) -> list[ColumnSummary]:
        (means, variances), summaries = self.parameters(tally, context), []
        for name, mean, deviation in zip(context.columns, means.T, np.sqrt(variances.T), strict=True):
            statistics = {"mean": mean, "standard deviation": deviation}
            curves = Curves(partial(_bell_points, mean, deviation), partial(_bells, mean, deviation))
            summaries.append(summarise_curve(name, self.name, statistics, curves, context.weights))
        return summaries


def _bell_points(mean: Array, deviation: Array, classes: Array) -> Array:
    steps = np.linspace(-5, 5, _POINTS // len(classes) | 1)
    return np.unique(mean[classes] + deviation[classes] * steps[:, None])


def _bells(mean: Array, deviation: Array, points: Array, classes: Array) -> Array:
    spread = deviation[classes] if deviation.all() else 1.0
    return np.exp(-0.5 * ((points[:, None] - mean[classes]) / spread) ** 2) / spread / np.sqrt(2 * np.pi)


_FARTHEST = 600.0  # The exponential of this, or of its negative, is well within the range of a float.


@dataclass(frozen=True)
class LogNormal(Gaussian):
    """Each column's logarithm has a normal density in each class."""

    name = "lognormal"
    logarithmic = True
    formula = "normal(ln {0}; mean {1}, variance {2}) / {0}"

    def count(self, tally: Moments, table: Table, columns: Names, y: Array, weights: Array) -> None:
        tally.count(np.log(POSITIVE.read(table, columns)), y, weights)

    def sampler(self, tally: Moments, context: Context) -> Draw:
        draw = super().sampler(tally, context)
        return lambda y, random: [np.exp(logs.clip(-_FARTHEST, _FARTHEST)) for logs in draw(y, random)]

    def summarise(self, tally: Moments, context: Context) -> list[ColumnSummary]:
        return [
            replace(each, rows=[f"{row} of log" for row in each.rows])
            for each in super().summarise(tally, context)
        ]


_POINTS = 400  # The classes share so many points of a summary's curve.


@dataclass(frozen=True)
class RateFamily(Family[Moments]):
    """The distribution of counts or of waiting times is fixed by its mean, which is smoothed.

    mean = (the class's sum + alpha * the column's mean) / (the class's values + alpha)

    Moments hold more than the sums that are needed, which lets `forget` notice values never learned.
    """

    tally_type = Moments

    def count(self, tally: Moments, table: Table, columns: Names, y: Array, weights: Array) -> None:
        tally.count(NOT_NEGATIVE.read(table, columns), y, weights)

    def contradiction(self, tally: Moments, context: Context) -> str:
        negative = (tally.resolved_means < 0).any(axis=0)
        column = quoted(context.columns[int(negative.argmax())])
        return f"in column {column}, the sum would be negative" if negative.any() else ""

    def means(self, tally: Moments, alpha: float) -> tuple[Array, Array]:
        """Return the smoothed means, by class and column, and whether each column varies."""
        own, weights = np.maximum(tally.resolved_means, 0), tally.weights
        total, _, squares = tally.pooled()
        pooled = (own * weights).sum(axis=0) / np.where(total > 0, total, 1)
        rows = np.where(weights > 0, weights + alpha, 1)
        smoothed = np.where(weights > 0, own * (weights / rows) + pooled * (alpha / rows), pooled)
        return smoothed, (squares > 0) & (pooled > 0)

    @abstractmethod
    def term(self, columns: Names, means: Array, varies: Array) -> Term: ...

    @abstractmethod
    def points(self, means: Array, count: int) -> Array:
        """Return the points at which to plot the distributions of these means, `count` for each."""

    def estimate(self, tally: Moments, context: Context) -> Term:
        return self.term(context.columns, *self.means(tally, context.alpha))

    @abstractmethod
    def cells(self, means: Array, random: Random) -> Array:
        """Draw one cell at each mean."""

    def sampler(self, tally: Moments, context: Context) -> Draw:
        means, varies = self.means(tally, context.alpha)
        constants = np.where(tally.weights.any(axis=0), tally.pooled()[1], np.nan)

        def draw(y: Array, random: Random) -> list[Array]:
            return [
                self.cells(means[y, j], random) if varies[j] else np.full(len(y), constant)
                for j, constant in enumerate(constants)
            ]

        return draw

    def working(self, tally: Moments, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        means, varies = self.means(tally, context.alpha)
        places, overall = {name: j for j, name in enumerate(context.columns)}, tally.pooled()[1]
        weights, sums = tally.weights[k], tally.weights[k] * tally.resolved_means[k]
        for part in parts:
            if not varies[j := places[part.column]]:
                yield part.column, no_evidence(event(part))
                continue
            mean, alpha = figure(means[k, j]), figure(context.alpha)
            if weights[j] and context.alpha:
                top = f"{figure(sums[j])} + {alpha} × {figure(overall[j])}"
                mean = f"({top})/({figure(weights[j])} + {alpha}) = {mean}"
            working = f"{self.name}({shown(part.value)}; mean {mean})"
            yield part.column, density(part, context.classes[k], k, working)

    def summarise(self, tally: Moments, context: Context) -> list[ColumnSummary]:
        means, varies = self.means(tally, context.alpha)
        summaries = []
        for j, name in enumerate(context.columns):
            own = means[:, j], varies[j]
            curves = Curves(partial(self._curve_points, *own), partial(self._densities, *own))
            summaries.append(summarise_curve(name, self.name, {"mean": means[:, j]}, curves, context.weights))
        return summaries

    def _curve_points(self, mean: Array, varies: bool, classes: Array) -> Array:
        return np.unique(self.points(mean[classes], _POINTS // len(classes) + 3)) if varies else mean[:1]

    def _densities(self, mean: Array, varies: bool, points: Array, classes: Array) -> Array:
        scores = padded(np.zeros((len(points), len(mean))))
        self.term([0], mean[:, None], np.array([varies])).add_scores(
            MatrixTable(points[:, None], [0]), scores
        )
        return np.exp(scores[:, classes])


@dataclass(frozen=True)
class Poisson(RateFamily):
    """P(x | class) = mean ** x * exp(-mean) / x! for a count x."""

    name = "poisson"

    def term(self, columns: Names, means: Array, varies: Array) -> Term:
        # Scores are measured from the largest rate, so that counts near 1e9 do not cancel their digits.
        rates = np.where(varies, means, 0.0)
        reference = rates.max(axis=0)
        gaps = (rates - reference) / np.where(varies, reference, 1.0)
        near = np.log1p(np.maximum(gaps, -0.5))
        slope = np.where(gaps > -0.5, near, finite_log(rates) - finite_log(reference))
        term = Rates(columns, slope.T, (reference - rates).T, reference)
        never = (varies & (rates == 0)).T
        return Vanishing(term, Rates(columns, -1.0 * never, 0.0 * never)) if never.any() else term

    def cells(self, means: Array, random: Random) -> Array:
        return poisson_counts(means, random)

    def points(self, means: Array, count: int) -> Array:
        reach = 5 * np.sqrt(means) + 2
        return np.round(np.linspace(np.maximum(means - reach, 0), means + reach, count))


@dataclass(frozen=True)
class Exponential(RateFamily):
    """The density is exp(-x / mean) / mean."""

    name = "exponential"

    def means(self, tally: Moments, alpha: float) -> tuple[Array, Array]:
        """Return the means with a floor, like a variance's, since a class of zeros has no finite density."""
        means, varies = super().means(tally, alpha)
        return np.maximum(means, FLOOR * means.max(axis=0)), varies

    def term(self, columns: Names, means: Array, varies: Array) -> Term:
        means = np.where(varies, means, 1.0)
        return Rates(columns, -(varies / means).T, -np.log(means).T)

    def cells(self, means: Array, random: Random) -> Array:
        return random.exponential(means)

    def points(self, means: Array, count: int) -> Array:
        return np.linspace(0, 8 * means, count)
