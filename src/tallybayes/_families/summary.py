"""What a family has learned about a column, as data for whoever draws it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tallybayes._terms.base import finite_log
from tallybayes._types import Array, Name

_TELLING = 20
_CANDIDATE_CELLS = 2**22  # rare words are never telling, so only the commonest are weighed


@dataclass
class Summary:
    column: Name
    family: str
    rows: list[str]  # values, words, or the names of statistics
    table: Array  # a number for each of `rows` and each class
    parameters: int  # the free ones
    information: float  # bits that one cell, or one word, tells about the class
    probabilities: bool = True  # whether `table` holds probabilities of `rows`, rather than statistics
    telling: list[list[tuple[str, float]]] = field(default_factory=list)  # by class: word and odds factor
    curve: tuple[Array, Array] | None = None  # points along a numeric column, and densities by class
    logarithmic: bool = False  # whether the curve is that of the column's natural logarithm
    weight: float | None = None  # of its evidence, in a tuned model


def information(probabilities: Array, weights: Array) -> float:
    """Mutual information in bits, from each class's probabilities of some outcomes."""
    priors = weights / weights.sum()
    overall = probabilities @ priors
    nats = (probabilities * (finite_log(probabilities) - finite_log(overall)[:, None])).sum(axis=0) @ priors
    return max(0.0, float(nats / np.log(2)))


def summarise_curve(
    column: Name, family: str, statistics: dict[str, Array], points: Array, densities: Array, weights: Array
) -> Summary:
    """For a numeric column, given its densities at sorted points that cover every class."""
    masses = densities * (np.gradient(points)[:, None] if len(points) > 1 else 1.0)
    masses /= np.maximum(masses.sum(axis=0), np.finfo(float).tiny)
    table = np.array(list(statistics.values()))
    bits = information(masses, weights)
    return Summary(
        column, family, list(statistics), table, table.size, bits, False, curve=(points, densities)
    )


def commonest(totals: Array, classes: int) -> Array:
    """The words that are worth weighing for a summary, commonest first."""
    return np.argsort(-totals, kind="stable")[: _CANDIDATE_CELLS // classes]


def summarise_bag(
    column: Name,
    family: str,
    word: Callable[[int], str],
    counts: Array,
    probabilities: Array,
    parameters: int,
    weights: Array,
) -> Summary:
    """For a bag of words, given the counts and the probabilities of its commonest, by class."""
    inside = counts + 0.5
    outside = np.maximum(counts.sum(axis=1, keepdims=True) - counts, 0) + 0.5
    log_odds = np.log(inside / inside.sum(axis=0) / (outside / outside.sum(axis=0)))
    # Ranked by a lower confidence bound, which favours neither the rare words nor the common ones.
    bound = np.where(counts > 0, log_odds - 2 * np.sqrt(1 / inside + 1 / outside), -np.inf)
    best = np.argsort(-bound, axis=0, kind="stable")[:_TELLING].T
    telling = [
        [(word(w), float(np.exp(log_odds[w, k]))) for w in words if counts[w, k] > 0 and log_odds[w, k] > 0]
        for k, words in enumerate(best)
    ]
    shown = range(min(len(counts), 100))
    bits = information(inside / inside.sum(axis=0), weights)
    rows = [word(w) for w in shown]
    return Summary(column, family, rows, probabilities[shown], parameters, bits, telling=telling)
