"""Describe what a family has learned about a column, as data for whoever draws it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tallybayes._terms.base import TINY, finite_log, quiet_log
from tallybayes._types import Array, Name, Names

_CANDIDATE_CELLS = 2**22  # Rare words add little to a column's measures, so only the commonest count.
_TABLE_CELLS, _FEWEST_VALUES = 2**20, 100  # A table lists as many values as fit, and at least so many.
_CHUNK_CELLS = 2**18  # So many scores are worked on at a time.
_COVERED_CLASSES = 40  # Where there are more classes, a curve's bits are estimated from a sample of so many.

FEWEST_HOLDERS = 2  # A word or a category that fewer rows have may be one person's, and is never shown.
RARER = "(rarer values)"


class Outcomes(NamedTuple):
    """Outcomes are what a column's cells can be (values, bins or words), each with its scores."""

    frequencies: Array  # Each outcome occurs so often in an average training row.
    scores: Array  # One occurrence adds these scores, which are by outcome and class.

    def bits(self, priors: Array) -> Array:
        """Return each outcome's frequency times how far it alone moves the classes from their priors.

        Where the scores are the logarithms of the true probabilities, these sum to the mutual information.
        """
        moved = np.concatenate([_nats_moved(scores, priors) for scores in _chunks(self.scores)])
        return np.fmax(self.frequencies * moved, 0) / np.log(2)


def _chunks(table: Array) -> list[Array]:
    return np.array_split(table, table.size // _CHUNK_CELLS + 1)


def _nats_moved(scores: Array, priors: Array) -> Array:
    posteriors = priors * np.exp(scores - np.nan_to_num(scores.max(axis=1, keepdims=True)))
    posteriors /= np.maximum(posteriors.sum(axis=1, keepdims=True), TINY)
    return (posteriors * (finite_log(posteriors) - finite_log(priors))).sum(axis=1)


class Curves(NamedTuple):
    """A numeric column's curves are worked out on request, since each class needs points of its own."""

    points: Callable[[Array], Array]  # This gives sorted points that cover the classes of some indexes.
    densities: Callable[[Array, Array], Array]  # Given points and such indexes, this is by point and class.


@dataclass
class ColumnSummary:
    """A summary holds a table of what was learned about a column, and how much the column tells."""

    column: Name  # This is a title if the summary describes several columns, or one part of a column.
    family: str
    rows: list[str]  # These are values, words, or the names of statistics.
    table: Array  # This has a number for each of `rows` and each class.
    parameters: int  # Only the free ones are counted.
    information: float  # One cell, or one word, tells so many bits about the class.
    outcomes: Outcomes
    probabilities: bool = True  # If so, `table` holds the probabilities of `rows`, rather than statistics.
    is_bag: bool = False  # If so, `rows` are the commonest of its words, keys or counts.
    curves: Curves | None = None
    weight: float | None = None  # A tuned model multiplies the column's evidence by this.
    sources: Names = ()  # A title stands for these columns. A bag of counts has one for each outcome.
    importance: float = 0.0  # This is its share of all the model's evidence, once the summaries are ranked.
    # For each column of categories, this has the category that each of `rows` spells out.
    categories: dict[Name, list[str]] = field(default_factory=dict)
    withheld: bool = False  # If so, some word or category is left out because only one row has it.

    @property
    def reads(self) -> Names:
        """The columns that it describes, for which `column` may be only a title."""
        return self.sources or (self.column,)

    @property
    def unit(self) -> str:
        """The name for what a bag holds, which is the words of one column or the counts of many."""
        return "count" if len(self.sources) == len(self.outcomes.scores) > 0 else "word"

    def without(self, private: Mapping[Name, Collection[str]]) -> "ColumnSummary":
        """Return the summary with one last row in place of those that spell out these categories.

        A column that `private` lacks is a category only in pairs, which keep no holders. All its rows go.
        """
        named = [
            [name not in private or each in private[name] for each in own]
            for name, own in self.categories.items()
        ]
        rare = np.any(named, axis=0)
        return replace(self._lumped(rare), withheld=True) if rare.any() else self

    def abridged(self) -> "ColumnSummary":
        """Return the summary with one last row in place of the rarest, if its table is too large to list."""
        most = max(_TABLE_CELLS // self.table.shape[1], _FEWEST_VALUES)
        if len(self.rows) <= most:
            return self
        rare = np.array([row == RARER for row in self.rows])
        rare[np.argsort(-self.table.sum(axis=1), kind="stable")[most:]] = True
        return self._lumped(rare)

    def _lumped(self, rare: Array) -> "ColumnSummary":
        rows = [*(self.rows[i] for i in np.flatnonzero(~rare)), RARER]
        return replace(
            self, rows=rows, table=np.vstack([self.table[~rare], rare @ self.table]), categories={}
        )

    def weighted(self, weight: float) -> "ColumnSummary":
        """Return the summary with its evidence multiplied by `weight`."""
        scores = weight * self.outcomes.scores if weight else np.zeros_like(self.outcomes.scores)
        return replace(self, weight=weight, outcomes=self.outcomes._replace(scores=scores))


def divergence(shares: Array, overall: Array) -> Array:
    """Return how far some shares lie from those overall, as the Kullback-Leibler divergence of two coins."""
    sides = (shares, overall), (1 - shares, 1 - overall)
    return np.maximum(sum(own * (finite_log(own) - finite_log(usual)) for own, usual in sides), 0)


def title_of(columns: Names) -> Name:
    """Return the name of a bag, which is of one column or of many."""
    return columns[0] if len(columns) == 1 else f"({len(columns):,} columns)"


def _outcomes_of(probabilities: Array, weights: Array) -> Outcomes:
    return Outcomes(probabilities @ (weights / weights.sum()), quiet_log(probabilities))


def information(probabilities: Array, weights: Array) -> float:
    """Return the mutual information in bits, from each class's probabilities of some outcomes."""
    return float(_outcomes_of(probabilities, weights).bits(weights / weights.sum()).sum())


def summarise_table(
    column: Name, family: str, rows: list[str], table: Array, weights: Array
) -> ColumnSummary:
    """Summarise a column of a few values, given their probabilities by value and class."""
    outcomes = _outcomes_of(table, weights)
    return ColumnSummary(column, family, rows, table, table[1:].size, information(table, weights), outcomes)


def summarise_curve(
    column: Name, family: str, statistics: dict[str, Array], curves: Curves, weights: Array
) -> ColumnSummary:
    """Summarise a numeric column. Its outcomes are points that cover the classes, or a sample of them."""
    every, priors = np.arange(len(weights)), weights / weights.sum()
    covered, shares = every, priors
    if len(weights) > _COVERED_CLASSES:
        drawn = priors.cumsum().searchsorted((np.arange(_COVERED_CLASSES) + 0.5) / _COVERED_CLASSES)
        covered, times = np.unique(drawn, return_counts=True)
        shares = times / _COVERED_CLASSES
    points = curves.points(covered)
    densities = curves.densities(points, every)
    masses = densities[:, covered] * (np.gradient(points)[:, None] if len(points) > 1 else 1.0)
    outcomes = Outcomes(masses / np.maximum(masses.sum(axis=0), TINY) @ shares, quiet_log(densities))
    table, bits = np.array(list(statistics.values())), float(outcomes.bits(priors).sum())
    return ColumnSummary(
        column, family, list(statistics), table, table.size, bits, outcomes, False, curves=curves
    )


def commonest(totals: Array, classes: int) -> Array:
    """Return the words that are worth weighing for a summary, commonest first."""
    return np.argsort(-totals, kind="stable")[: _CANDIDATE_CELLS // classes]


def summarise_bag(
    column: Name,
    family: str,
    word: Callable[[int], str],
    counts: Array,
    probabilities: Array,
    parameters: int,
    weights: Array,
    scores: Array | None,
    sources: Names = (),
    private: Array | None = None,
) -> ColumnSummary:
    """Summarise a bag, given the counts and the probabilities of its commonest words, by word and class.

    `scores` is what each adds to each class as an explanation lists it, if that is not the logarithm of
    its probability. `sources` names each word's column, in a bag of counts. The words that `private` marks
    count in the measures, but are never spelt out.
    """
    private = np.zeros(len(counts), bool) if private is None else private
    scores, smoothed = quiet_log(probabilities) if scores is None else scores, counts + 0.5
    shown = np.flatnonzero(~private)[:_FEWEST_VALUES].tolist()
    return ColumnSummary(
        column,
        family,
        [word(w) for w in shown],
        probabilities[shown],
        parameters,
        information(smoothed / smoothed.sum(axis=0), weights),
        is_bag=True,
        outcomes=Outcomes(counts.sum(axis=1) / weights.sum(), scores),
        sources=sources,
        withheld=bool(private.any()),
    )
