"""Numeric columns that together are one bag of counts: the multinomial and complement families."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallybayes._columns.amounts import read_amounts
from tallybayes._columns.table import Table
from tallybayes._families.base import Context, Family
from tallybayes._families.drawing import Draw, poisson_counts
from tallybayes._families.summary import Summary, commonest, summarise_bag
from tallybayes._families.working import Factor, Working, conditional, no_evidence, pooled, share, shown
from tallybayes._tallies.sums import Sums
from tallybayes._terms.base import Part, Term, with_zeros
from tallybayes._terms.linear import Linear
from tallybayes._types import Array, Names

# A word that only one class has used is infinite evidence in the complement families unless they smooth.
LEAST_COMPLEMENT_ALPHA = 1e-100


def word_probabilities(counts: Array, alpha: float) -> Array:
    """By class and word. A class that has no counts, and no smoothing, takes those of all classes."""
    smoothed = counts + alpha
    if not alpha:
        smoothed[~counts.any(axis=1)] = counts.sum(axis=0)
    smoothed /= np.maximum(smoothed.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return smoothed


def occurrences(
    word: str, times: float, counts: Array, totals: Array, size: int, context: Context, k: int
) -> Factor:
    """A word's factor, from each class's count of it and of all `size` words."""
    if not (context.alpha or counts.any()):
        return no_evidence(word)
    empty = not (context.alpha or totals[k])
    count, total = (counts.sum(), totals.sum()) if empty else (counts[k], totals[k])
    factor = share(conditional(word, context.classes[k]), count, total, context.alpha, size)
    return pooled(factor, empty)._replace(power=times)


def occurrences_elsewhere(
    word: str, times: float, counts: Array, totals: Array, size: int, context: Context, k: int
) -> Factor:
    """The same for the complement families, which divide by the word's probability in the other classes."""
    name, alpha = f"P({word} | not {shown(context.classes[k])})", max(context.alpha, LEAST_COMPLEMENT_ALPHA)
    factor = share(name, np.delete(counts, k).sum(), np.delete(totals, k).sum(), alpha, size)
    return factor._replace(power=-times)


Occurrences = Callable[[str, float, Array, Array, int, Context, int], Factor]


def _work_columns(factor: Occurrences, tally: Sums, context: Context, parts: list[Part], k: int) -> Working:
    places, totals = {name: j for j, name in enumerate(context.columns)}, tally.sums.sum(axis=1)
    for column, times, _ in parts:
        counts = tally.sums[:, places[column]]
        yield column, factor(shown(column), times, counts, totals, len(places), context, k)


@dataclass(frozen=True)
class Multinomial(Family[Sums]):
    """P(column | class) = (sum + alpha) / (class total + alpha * number of columns), once per unit."""

    name = "multinomial"
    dense = False

    def tally(self, columns: int, classes: int) -> Sums:
        return Sums(columns, classes)

    def count(self, tally: Sums, table: Table, columns: Names, y: Array, weights: Array) -> None:
        tally.count(read_amounts(table, columns, binary=False)[0], y, weights)

    def estimate(self, tally: Sums, context: Context) -> Term:
        probabilities = word_probabilities(tally.sums, context.alpha)
        if not context.alpha:
            probabilities[:, ~probabilities.any(axis=0)] = 1  # never seen: no evidence
        return with_zeros(lambda log: Linear(context.columns, log(probabilities).T), context.alpha > 0)

    def sampler(self, tally: Sums, context: Context) -> Draw:
        """A bag's size is taken to be Poisson about its class's mean, which makes each count Poisson."""
        sizes = tally.sums.sum(axis=1) / np.maximum(context.weights, np.finfo(float).tiny)
        means = word_probabilities(tally.sums, context.alpha) * sizes[:, None]
        return lambda y, random: list(poisson_counts(means[y], random).T)

    def working(self, tally: Sums, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        return _work_columns(occurrences, tally, context, parts, k)

    def summarise(self, tally: Sums, context: Context) -> list[Summary]:
        classes, width = tally.sums.shape
        probabilities = word_probabilities(tally.sums, context.alpha)
        return [summarise_columns(self.name, tally, probabilities, classes * (width - 1), context)]


@dataclass(frozen=True)
class Complement(Multinomial):
    """Each unit counts against a class by its probability in all the other classes."""

    name = "complement"

    def estimate(self, tally: Sums, context: Context) -> Term:
        others = np.maximum(tally.sums.sum(axis=0) - tally.sums, 0)
        probabilities = word_probabilities(others, max(context.alpha, LEAST_COMPLEMENT_ALPHA))
        return Linear(context.columns, -np.log(probabilities).T)

    def working(self, tally: Sums, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        return _work_columns(occurrences_elsewhere, tally, context, parts, k)


def summarise_columns(
    family: str, tally: Sums, probabilities: Array, parameters: int, context: Context
) -> Summary:
    """All the columns as one bag, in which their names are the words."""
    common = commonest(tally.sums.sum(axis=0), len(context.classes))
    return summarise_bag(
        f"({len(context.columns):,} columns)",
        family,
        lambda word: str(context.columns[common[word]]),
        tally.sums.T[common],
        probabilities.T[common],
        parameters,
        context.weights,
    )
