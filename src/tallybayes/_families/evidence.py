"""Turn any plain family's tally into evidence, which gives log odds for each label as a term gives scores."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.base import Context, Family, OwnTally
from tallybayes._families.multinomial import Complement, Multinomial
from tallybayes._families.parametric import Gaussian, GaussianParameters, estimate_gaussians
from tallybayes._families.text import Text, TextBernoulli
from tallybayes._families.vector import Vector
from tallybayes._kernels.lanes import padded_zeros
from tallybayes._tallies.base import weights_without
from tallybayes._tallies.moments import Moments
from tallybayes._tallies.scatter import Scatter
from tallybayes._tallies.word_counts import WordCounts
from tallybayes._terms.base import Parts, Term, rows_of, summary_parts
from tallybayes._terms.discriminant import Discriminant
from tallybayes._terms.word_scores import ABSENT_WORDS, known_tokens, unseen_words
from tallybayes._types import Array, Name

_LOWEST = -1e150  # This stands for minus infinity, so that the difference of two scores is a number.
_LEAST_WITHIN = 1e-12  # At least this share of the variance along a gap lies within its two sides.


class LabelEvidence(Term):
    """This kind of term has labels for classes, and log odds for scores, which need no padding.

    It is a weighted sum of views, each of which gives a number for every row and label.
    """

    untuned: tuple[float, ...] = (1.0,)  # At these weights of the views, the sum is roughly log odds.

    def __init__(self, context: Context) -> None:
        self.columns, self.labels = context.columns, len(context.classes) - 1
        self.weights: Array = np.outer(self.untuned, np.ones(self.labels))  # They are by view and label.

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
    """A term scores labels and then their complements, for log P(cells | label) - log P(cells | no label)."""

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

    def itemised(self) -> Term:
        evidence = copy(self)
        evidence._term = self._term.itemised()
        return evidence

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return self._term.unseen(table)


def with_complements(tally: OwnTally, context: Context) -> tuple[OwnTally, Context]:
    """Return a tally whose classes are the labels and then their complements, and its context.

    This raises CannotForget if a label has counts that all the rows together lack.
    """
    labels = len(context.classes) - 1
    own = np.arange(-1, labels)
    copies, whole = 1, tally.regrouped(np.where(own < 0, 0, -1), 1)
    while copies < labels:  # The copies are made by doubling, since each addition walks all the keys.
        doubled = whole.regrouped(np.arange(copies), 2 * copies)
        doubled.add(whole, copies + np.arange(copies))
        copies, whole = 2 * copies, doubled
    both = tally.regrouped(own, 2 * labels)
    both.add(whole, np.where(np.arange(copies) < labels, labels + np.arange(copies), -1))
    both.subtract_part(tally.regrouped(own, labels), labels + np.arange(labels))
    weights = np.append(context.weights[1:], weights_without(context.weights))
    return both, context._replace(classes=list(range(2 * labels)), weights=weights)


@singledispatch
def evidence_of(family: Family[Any], tally: Any, context: Context) -> list[LabelEvidence]:
    """Return a family's evidence. By default it must estimate a class from its own and all rows' counts."""
    return [LikelihoodRatio(family.estimate(*with_complements(tally, context)), context)]


@evidence_of.register
def _complement(family: Complement, tally: Any, context: Context) -> list[LabelEvidence]:
    """Return the multinomial's evidence, whose odds a complement family gives between two classes."""
    return evidence_of(Multinomial(), tally, context)


@evidence_of.register
def _gaussian(family: Gaussian, tally: Moments, context: Context) -> list[LabelEvidence]:
    """Estimate each label and its complement apart, so that a label of one row borrows only that variance.

    That takes one call: as a tally of two classes, with a column for every label and column.
    """
    both, columns = with_complements(tally, context)[0], len(context.columns)
    pairs = Moments((len(context.classes) - 1) * columns, 2)
    pairs.restore({name: plane.reshape(2, -1) for name, plane in both.state().items()})
    means, variances = (each.reshape(-1, columns) for each in estimate_gaussians(pairs, context.ddof))
    term = GaussianParameters(means, variances).term(context.columns, family.logarithmic)
    return [LikelihoodRatio(term, context)]


class VectorOdds(LabelEvidence):
    """Each label and its complement share a covariance: that of all rows, less the gap between their means.

    The Sherman-Morrison formula takes that gap out, so one system of equations serves all the labels.
    """

    def __init__(self, family: Vector, tally: Scatter, context: Context) -> None:
        super().__init__(context)
        normals, self.shown = family.normals(tally, context), family.shown
        having, lacking = tally.weights[1:], weights_without(tally.weights)
        # A label's mean and its complement's balance about the centre.
        ratios = np.divide(having, lacking, out=np.zeros(self.labels), where=lacking > 0)
        gaps = normals.gaps[1:].T * (1 + ratios) * (lacking > 0)
        slopes = normals.slopes(gaps)
        squares = np.maximum((slopes * gaps).sum(axis=0), 0)
        within = np.maximum(1 - normals.scale * having / (1 + ratios) * squares, _LEAST_WITHIN)
        self.distances = np.sqrt(squares / within)  # So far is each label's mean from its complement's.
        slopes *= normals.trust[1:] * family.weight_in_use(tally, context) / within
        intercepts = -(slopes * normals.means[1:].T).sum(axis=0) * (1 - ratios) / 2
        self._term = Discriminant(
            context.columns, family.read, normals.centre, slopes, intercepts, family.shown
        )

    def views(self, table: Table) -> Iterator[Array]:
        yield np.nan_to_num(self._term.scores(table))

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        return [self._weighted(each, each.scores, classes) for each in self._term.split(table, classes)]


@evidence_of.register
def _vector(family: Vector, tally: Scatter, context: Context) -> list[LabelEvidence]:
    return [VectorOdds(family, tally, context)]


_ENTRIES_AT_ONCE = 2**15  # With so few, the temporary arrays stay in the processor's cache.


class Entries(NamedTuple):
    """Each entry is a pair of a word and a class."""

    indexes: Array  # These are the entries' places in the tally.
    words: Array
    classes: Array
    counts: Array
    totals: Array  # These are the words' counts in all rows.


def entries_of(tally: WordCounts, words: Array | None = None) -> Iterator[Entries]:
    """Yield the entries of some words or of all, a batch at a time."""
    words = np.arange(tally.vocabulary.size) if words is None else words
    ends = tally.runs[words, 1].cumsum()
    for some in np.split(words, np.flatnonzero(np.diff(ends // _ENTRIES_AT_ONCE)) + 1):
        owners, indexes = tally.entries(some)
        classes, counts = tally.entry_class[indexes], tally.counts[indexes]
        totals = np.bincount(owners, counts * (classes == 0), len(some))
        yield Entries(indexes, some[owners], classes, counts, totals[owners])


def word_totals(tally: WordCounts) -> Array:
    """Return each word's count in all rows. That class comes first, and so does its entry."""
    starts, lengths = tally.runs.T
    return np.where(lengths > 0, tally.counts[starts], 0.0)


class WordOdds(LabelEvidence):
    """A label's odds are the formula of `text` for the label, less the same for its complement.

    Its term gives log odds for each class, of which the first, that of all rows, is no label.
    """

    def __init__(self, family: Text, tally: WordCounts, context: Context) -> None:
        super().__init__(context)
        self._term = term = family.blank_term(tally, context.columns)
        alpha = context.alpha
        term.per_word = -np.log1p(word_totals(tally) / alpha)
        for indexes, words, _, counts, totals in entries_of(tally):
            elsewhere = np.maximum(totals - counts, 0)
            term.per_entry[indexes] = np.log((counts + alpha) / (elsewhere + alpha)) - term.per_word[words]
        imagined = alpha * max(tally.vocabulary.known, 1)
        elsewhere = np.maximum(tally.tokens[0] - tally.tokens, 0)
        term.per_class[0] = np.log((elsewhere + imagined) / (tally.tokens + imagined))

    def views(self, table: Table) -> Iterator[Array]:
        scores = padded_zeros((table.rows, self.labels + 1))
        self._term.add_scores(table, scores)
        yield scores[:, 1 : self.labels + 1]

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        (parts,) = self._term.split(table, None if classes is None else classes + 1)
        return [self._weighted(parts, parts.scores[1:] if classes is None else parts.scores, classes)]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return self._term.unseen(table)


@evidence_of.register
def _text(family: Text, tally: WordCounts, context: Context) -> list[LabelEvidence]:
    return [WordOdds(family, tally, context)]


class PresenceOdds(LabelEvidence):
    """Under the formula of `text-bernoulli`, a word's odds differ between labels that never had it.

    So they are worked out for each text's words as it is scored, and none is stored.
    """

    def __init__(self, family: Text, tally: WordCounts, context: Context) -> None:
        super().__init__(context)
        self.tally = tally
        (self._column,), self._alpha = context.columns, context.alpha
        self._totals = totals = word_totals(tally)
        every = np.arange(self.labels + 1)
        self._read = partial(family.read, tally.vocabulary.find, context.columns)
        self._wordless = np.zeros(len(every))  # These are the log odds of lacking every word.
        for total, words in zip(*np.unique(totals[totals > 0], return_counts=True), strict=True):
            self._wordless += words * self._odds(0, total, every)[1]
        for _, _, classes, counts, own_totals in entries_of(tally):
            changes = self._odds(counts, own_totals, classes)[1] - self._odds(0, own_totals, classes)[1]
            self._wordless += np.bincount(classes, changes, len(every))

    def _odds(self, counts: Any, totals: Array, classes: Array) -> tuple[Array, Array]:
        """Return the log odds that a word's presence adds, and those that its absence adds."""
        alpha, texts, elsewhere = self._alpha, self.tally.documents[classes], np.maximum(totals - counts, 0)
        others = np.maximum(self.tally.documents[0] - texts, 0)
        sizes = (others + 2 * alpha) / (texts + 2 * alpha)
        absences = (np.maximum(texts - counts, 0) + alpha) / (np.maximum(others - elsewhere, 0) + alpha)
        return np.log(sizes * (counts + alpha) / (elsewhere + alpha)), np.log(sizes * absences)

    def views(self, table: Table) -> Iterator[Array]:
        bounds, ids = self._read(table)
        scores = (np.diff(bounds) > 0)[:, None] * self._wordless[1:]
        tokens, step = np.flatnonzero(ids >= 0), _ENTRIES_AT_ONCE // self.labels + 1
        for some in np.split(tokens, range(step, len(tokens), step)):
            counts = self.tally.dense(ids[some])
            present, absent = self._odds(counts[:, 1:], counts[:, :1], np.arange(1, self.labels + 1))
            np.add.at(scores, bounds.searchsorted(some, "right") - 1, present - absent)
        yield scores

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        bounds, ids = self._read(table)
        tokens = known_tokens(bounds, ids, self.tally.vocabulary)
        own = self._chosen(classes, tokens.rows) + 1
        present, absent = self._odds(self.tally.find_each(tokens.ids, own)[1], self._totals[tokens.ids], own)
        lacking = self._wordless[self._chosen(classes) + 1] - tokens.row_sums(absent, table.rows)
        rest = summary_parts(self._column, ABSENT_WORDS, np.where(np.diff(bounds), lacking, np.nan))
        words = tokens.word_parts(self._column, present, table.rows)
        return [self._weighted(each, each.scores, classes) for each in (words, rest)]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return unseen_words(table, self._column, *self._read(table))


@evidence_of.register
def _presence(family: TextBernoulli, tally: WordCounts, context: Context) -> list[LabelEvidence]:
    return [PresenceOdds(family, tally, context)]
