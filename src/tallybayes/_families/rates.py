"""Counts and waiting times, whose distributions are fixed by their means.

mean = (the class's sum + alpha * the column's mean) / (the class's values + alpha)
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from tallybayes._columns.amounts import NOT_NEGATIVE
from tallybayes._columns.table import MatrixTable, Table
from tallybayes._errors import quoted
from tallybayes._families.base import Context, Family
from tallybayes._families.gaussian import FLOOR
from tallybayes._families.sampling import Draw, Random, poisson_counts
from tallybayes._families.summary import ColumnSummary, summarise_curve
from tallybayes._families.working import Working, density, event, figure, no_evidence, shown
from tallybayes._kernels.lanes import padded
from tallybayes._tallies.moments import Moments
from tallybayes._terms.base import Part, Term, Vanishing, finite_log
from tallybayes._terms.numeric import Rates
from tallybayes._types import Array, Names

_POINTS = 400  # of a summary's curve, shared between the classes


@dataclass(frozen=True)
class RateFamily(Family[Moments]):
    """Moments hold more than the sums that are needed, which lets `forget` notice values never learned."""

    def tally(self, columns: int, classes: int) -> Moments:
        return Moments(columns, classes)

    def count(self, tally: Moments, table: Table, columns: Names, y: Array, weights: Array) -> None:
        tally.count(NOT_NEGATIVE.read(table, columns), y, weights)

    def contradiction(self, tally: Moments, context: Context) -> str:
        negative = (tally.resolved_means < 0).any(axis=0)
        column = quoted(context.columns[int(negative.argmax())])
        return f"in column {column}, the sum would be negative" if negative.any() else ""

    def means(self, tally: Moments, alpha: float) -> tuple[Array, Array]:
        """The smoothed means by class and column, and whether each column varies."""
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
        """Where to draw the distributions of these means: `count` points for each."""

    def estimate(self, tally: Moments, context: Context) -> Term:
        return self.term(context.columns, *self.means(tally, context.alpha))

    @abstractmethod
    def cells(self, means: Array, random: Random) -> Array:
        """One draw at each mean."""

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
            mean = means[:, j]
            points = np.unique(self.points(mean, _POINTS // len(mean) + 3)) if varies[j] else mean[:1]
            scores = padded(np.zeros((len(points), len(mean))))
            term = self.term([name], means[:, [j]], varies[[j]])
            term.add_scores(MatrixTable(points[:, None], [name]), scores)
            densities = np.exp(scores[:, : len(mean)])
            summaries.append(
                summarise_curve(name, self.name, {"mean": mean}, points, densities, context.weights)
            )
        return summaries


@dataclass(frozen=True)
class Poisson(RateFamily):
    """P(x | class) = mean ** x * exp(-mean) / x!"""

    name = "poisson"

    def term(self, columns: Names, means: Array, varies: Array) -> Term:
        # Measured from the largest rate, so that counts near 1e9 do not cancel each other's digits.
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
        """A class of zeros would have an infinite density, so it gets a floor, as a variance does."""
        means, varies = super().means(tally, alpha)
        return np.maximum(means, FLOOR * means.max(axis=0)), varies

    def term(self, columns: Names, means: Array, varies: Array) -> Term:
        means = np.where(varies, means, 1.0)
        return Rates(columns, -(varies / means).T, -np.log(means).T)

    def cells(self, means: Array, random: Random) -> Array:
        return random.exponential(means)

    def points(self, means: Array, count: int) -> Array:
        return np.linspace(0, 8 * means, count)
