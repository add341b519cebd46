"""Evidence gives log odds for each label, as a term gives scores. Any plain family yields some."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.bags import Complement, Multinomial
from tallybayes._families.base import Context, Family
from tallybayes._families.gaussian import Gaussian, GaussianParameters, estimate_gaussians
from tallybayes._families.lognormal import LogNormal
from tallybayes._kernels.lanes import padded_zeros
from tallybayes._tallies.base import Tally
from tallybayes._tallies.moments import Moments
from tallybayes._terms.base import Parts, Term, rows_of
from tallybayes._terms.curves import Logarithmic, Quadratic
from tallybayes._types import Array, Name

T = TypeVar("T", bound=Tally)
_LOWEST = -1e150  # in place of minus infinity, so that the difference of two scores is always a number


class LabelEvidence(Term):
    """A term whose classes are labels, and whose scores are log odds. They need no padding.

    It is a weighted sum of views, each of which gives a number for every row and label.
    """

    untuned: tuple[float, ...] = (1.0,)  # At these weights of the views, the sum is roughly log odds.

    def __init__(self, context: Context) -> None:
        self.columns, self.labels = context.columns, len(context.classes) - 1
        self.weights: Array = np.outer(self.untuned, np.ones(self.labels))  # by view and label

    @abstractmethod
    def views(self, table: Table) -> Iterator[Array]:
        """Yield each view, indexed by row and label. A view may have one column for all labels."""

    def add_scores(self, table: Table, scores: Array) -> None:
        for view, weights in zip(self.views(table), self.weights, strict=True):
            scores += view * weights

    def _chosen(self, classes: Array | None, rows: Array | slice = slice(None)) -> Array:
        """Return the labels to score, with a column for each of `rows`, or one column of all the labels."""
        return np.arange(self.labels)[:, None] if classes is None else classes[:, rows]

    def _weighted(self, parts: Parts, scores: Array, classes: Array | None) -> Parts:
        """Return the parts with these scores of the first view, each multiplied by its label's weight."""
        return parts._replace(scores=scores * self.weights[0, self._chosen(classes, rows_of(parts.bounds))])


def _difference(scores: Array) -> Array:
    """Return the first half of the scores, the labels', less the second, their complements'."""
    scores, half = np.maximum(scores, _LOWEST), len(scores) // 2
    return scores[:half] - scores[half:]


class LikelihoodRatio(LabelEvidence):
    """log P(cells | label) - log P(cells | no label), from a term that scores labels and then complements."""

    def __init__(self, term: Term, context: Context) -> None:
        super().__init__(context)
        self._term = term

    def views(self, table: Table) -> Iterator[Array]:
        scores = padded_zeros((table.rows, 2 * self.labels))
        self._term.add_scores(table, scores)
        yield _difference(scores.T[: 2 * self.labels]).T

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        both = None if classes is None else np.vstack([classes, classes + self.labels])
        return [
            self._weighted(each, _difference(each.scores), classes) for each in self._term.split(table, both)
        ]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return self._term.unseen(table)


def with_complements(tally: T, context: Context) -> tuple[T, Context]:
    """A tally whose classes are the labels and then their complements.

    Raises CannotForget if a label has counts that all the rows together lack.
    """
    labels = len(context.classes) - 1
    own = np.arange(-1, labels)
    copies, whole = 1, tally.regrouped(np.where(own < 0, 0, -1), 1)
    while copies < labels:  # by doubling, since each addition walks all the keys
        doubled = whole.regrouped(np.arange(copies), 2 * copies)
        doubled.add(whole, copies + np.arange(copies))
        copies, whole = 2 * copies, doubled
    both = tally.regrouped(own, 2 * labels)
    both.add(whole, np.where(np.arange(copies) < labels, labels + np.arange(copies), -1))
    both.subtract_part(tally.regrouped(own, labels), labels + np.arange(labels))
    weights = np.append(context.weights[1:], np.maximum(context.weights[0] - context.weights[1:], 0))
    return both, context._replace(classes=list(range(2 * labels)), weights=weights)


@singledispatch
def evidence_of(family: Family[Any], tally: Any, context: Context) -> list[LabelEvidence]:
    """Serves any family that estimates a class from its own counts and from those of all rows."""
    return [LikelihoodRatio(family.estimate(*with_complements(tally, context)), context)]


@evidence_of.register
def _complement(family: Complement, tally: Any, context: Context) -> list[LabelEvidence]:
    """Between two classes, it gives the multinomial's odds."""
    return evidence_of(Multinomial(), tally, context)


def _gaussian_term(tally: Moments, context: Context) -> Quadratic:
    """A label of one row borrows its complement's variance alone, so each pair is estimated on its own.

    That takes one call: as a tally of two classes, with a column for every label and column.
    """
    both, columns = with_complements(tally, context)[0], len(context.columns)
    pairs = Moments((len(context.classes) - 1) * columns, 2)
    pairs.restore({name: plane.reshape(2, -1) for name, plane in both.state().items()})
    estimated = estimate_gaussians(pairs, context.ddof)
    return GaussianParameters(*(each.reshape(-1, columns) for each in estimated)).term(context.columns)


@evidence_of.register
def _gaussian(family: Gaussian, tally: Moments, context: Context) -> list[LabelEvidence]:
    return [LikelihoodRatio(_gaussian_term(tally, context), context)]


@evidence_of.register
def _lognormal(family: LogNormal, tally: Moments, context: Context) -> list[LabelEvidence]:
    return [LikelihoodRatio(Logarithmic(_gaussian_term(tally, context)), context)]
