"""What a family has learned about a column, as data for whoever draws it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tallybayes._terms.base import TINY, finite_log
from tallybayes._types import Array, Name, Names

_TELLING = 20
_CANDIDATE_CELLS = 2**22  # rare words are never telling, so only the commonest are weighed


class Outcomes(NamedTuple):
    """What a column's cells can be (values, bins or words), and what the model makes of each."""

    frequencies: Array  # how often each occurs in a training row, on average
    scores: Array  # by outcome and class: what one occurrence adds to the class's score

    def bits(self, priors: Array) -> Array:
        """For each outcome, its frequency times how far it alone moves the classes from their priors.

        Where the scores are the logarithms of the true probabilities, these sum to the mutual information.
        """
        posteriors = priors * np.exp(self.scores - np.nan_to_num(self.scores.max(axis=1, keepdims=True)))
        posteriors /= np.maximum(posteriors.sum(axis=1, keepdims=True), TINY)
        divergences = (posteriors * (finite_log(posteriors) - finite_log(priors))).sum(axis=1)
        return np.fmax(self.frequencies * divergences, 0) / np.log(2)


@dataclass
class ColumnSummary:
    column: Name  # or a title, if it describes several columns, or one part of a column
    family: str
    rows: list[str]  # values, words, or the names of statistics
    table: Array  # a number for each of `rows` and each class
    parameters: int  # the free ones
    information: float  # bits that one cell, or one word, tells about the class
    probabilities: bool = True  # whether `table` holds probabilities of `rows`, rather than statistics
    telling: list[dict[str, int]] = field(default_factory=list)  # by class: words, and their outcomes
    curve: tuple[Array, Array] | None = None  # points along a numeric column, and densities by class
    logarithmic: bool = False  # whether the curve is that of the column's natural logarithm
    weight: float | None = None  # of its evidence, in a tuned model
    outcomes: Outcomes | None = None  # needed unless they are `rows`, and score the logarithms of `table`
    sources: Names = ()  # the columns that it reads, if `column` is a title. A bag has one for each outcome
    importance: float = 0.0  # its share of all the model's evidence, once the model has ranked its summaries

    @property
    def unit(self) -> str:
        """What a bag holds: the words of one column, or the counts of many."""
        return "count" if self.outcomes and len(self.sources) == len(self.outcomes.scores) > 0 else "word"

    def factors(self, k: int, priors: Array) -> dict[str, float]:
        """The telling words of class `k`, each with what it multiplies the class's odds by."""
        factors = _odds_factors(self.scored(priors).scores[list(self.telling[k].values())], priors)[:, k]
        return {word: each for word, each in zip(self.telling[k], factors.tolist(), strict=True) if each > 1}

    def scored(self, priors: Array) -> Outcomes:
        return self.outcomes or _outcomes_of(self.table, priors)

    def weighted(self, weight: float, weights: Array) -> "ColumnSummary":
        """The summary once its evidence is multiplied by `weight`. `weights` are the classes'."""
        frequencies, scores = self.scored(weights / weights.sum())
        scores = weight * scores if weight else np.zeros_like(scores)
        return replace(self, weight=weight, outcomes=Outcomes(frequencies, scores))


def _log(probabilities: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def _odds_factors(scores: Array, priors: Array) -> Array:
    """By outcome and class: by how much it multiplies the class's odds against all the others together."""
    with np.errstate(all="ignore"):
        likelihoods = np.exp(scores - scores.max(axis=1, keepdims=True))
        return likelihoods * _sums_of_others(priors[None]) / _sums_of_others(likelihoods * priors)


def _sums_of_others(x: Array) -> Array:
    """Along each row. Subtracting from the total would cancel where one class has nearly all."""
    edged = np.pad(x, ((0, 0), (1, 1)))
    return edged.cumsum(axis=1)[:, :-2] + edged[:, ::-1].cumsum(axis=1)[:, ::-1][:, 2:]


def _outcomes_of(probabilities: Array, priors: Array) -> Outcomes:
    return Outcomes(probabilities @ priors, _log(probabilities))


def information(probabilities: Array, weights: Array) -> float:
    """Mutual information in bits, from each class's probabilities of some outcomes."""
    priors = weights / weights.sum()
    return float(_outcomes_of(probabilities, priors).bits(priors).sum())


def summarise_table(
    column: Name, family: str, rows: list[str], table: Array, weights: Array
) -> ColumnSummary:
    """Summarise a column of a few values, given their probabilities by value and class."""
    return ColumnSummary(column, family, rows, table, table[1:].size, information(table, weights))


def summarise_curve(
    column: Name, family: str, statistics: dict[str, Array], points: Array, densities: Array, weights: Array
) -> ColumnSummary:
    """For a numeric column, given its densities at sorted points that cover every class."""
    masses = densities * (np.gradient(points)[:, None] if len(points) > 1 else 1.0)
    masses /= np.maximum(masses.sum(axis=0), TINY)
    table, bits = np.array(list(statistics.values())), information(masses, weights)
    summary = ColumnSummary(column, family, list(statistics), table, table.size, bits, probabilities=False)
    return replace(summary, curve=(points, densities), outcomes=_outcomes_of(masses, weights / weights.sum()))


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
    scores: Array | None = None,
    sources: Names = (),
) -> ColumnSummary:
    """For a bag of words, given the counts and the probabilities of its commonest, by word and class.

    `scores` is what each adds to each class as an explanation lists it, if that is not the logarithm of
    its probability. `sources` names each word's column, in a bag of counts.
    """
    scores, smoothed = _log(probabilities) if scores is None else scores, counts + 0.5
    strengths = np.log(np.clip(np.nan_to_num(_odds_factors(scores, weights / weights.sum())), 1, 1e9))
    # A word must be both strong and often met, but a word that is met everywhere gains little more by it.
    merits = strengths * np.log1p(counts)
    best = np.argsort(-merits, axis=0, kind="stable")[:_TELLING].T.tolist()
    shown = range(min(len(counts), 100))
    return ColumnSummary(
        column,
        family,
        [word(w) for w in shown],
        probabilities[shown],
        parameters,
        information(smoothed / smoothed.sum(axis=0), weights),
        telling=[{word(w): w for w in words if merits[w, k] > 1e-9} for k, words in enumerate(best)],
        outcomes=Outcomes(counts.sum(axis=1) / weights.sum(), scores),
        sources=sources,
    )
