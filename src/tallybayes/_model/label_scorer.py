"""From a multi-label model's evidence to each label's log odds, its probability, and whether it is given."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.labels import LabelSets, indexes_in
from tallybayes._columns.table import Table
from tallybayes._errors import InputError
from tallybayes._families.multilabel.evidence import LabelEvidence
from tallybayes._families.multilabel.tuned import LabelWeights
from tallybayes._model.scorer import Scorer
from tallybayes._model.settings import Settings, by_class
from tallybayes._model.thresholds import to_log_odds
from tallybayes._types import Array, Label

SUREST_RIVAL = 20.0  # in log odds: past this, taking a label out of the rivals' sum would lose the others


def to_probabilities(log_odds: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def smoothed_prior(weights: Array, unit: float) -> Array:
    """Each label's log odds, given the weight of all rows and then that of each label's."""
    return np.log((weights[1:] + unit / 2) / (np.maximum(weights[0] - weights[1:], 0) + unit / 2))


def best_labels(log_odds: Array, k: int) -> Array:
    """For each row, the indexes of its `k` likeliest labels, best first."""
    if k > 16:
        return np.argsort(-log_odds, axis=1, kind="stable")[:, :k].copy()
    rest, rows = (
        np.maximum(log_odds, -np.finfo(log_odds.dtype).max) if k else log_odds,
        np.arange(len(log_odds)),
    )
    best = np.empty((len(rest), min(k, rest.shape[1])), np.intp)
    for rank in range(best.shape[1]):  # far quicker than sorting thousands of labels
        best[:, rank] = rest.argmax(axis=1)
        rest[rows, best[:, rank]] = -np.inf
    return best


class Answers(NamedTuple):
    given: LabelSets  # each row's labels, likeliest first
    best: Array  # by row and rank: the indexes of the likeliest labels, whether given or not
    probabilities: Array  # of those


class LabelScorer(Scorer):
    """Its `classes` are the labels, each of which is decided on its own, and `joint` gives their log odds."""

    def __init__(
        self,
        labels: list[Label],
        weights: Array,
        settings: Settings,
        evidence: list[LabelEvidence],
        width: int,
        tuned: LabelWeights | None,
    ) -> None:
        """`weights` holds that of all rows, and then that of each label's."""
        super().__init__(labels, weights[1:], Settings(), [], width)
        self.terms: list[Any] = evidence
        self.settings, self.prior = settings, weights[1:] / weights[0]
        self.rivalry = 0.0
        if tuned is None:
            with np.errstate(divide="ignore"):  # a label that every row has is certain
                without = np.maximum(weights[0] - weights[1:], 0) + settings.prior_alpha
                self.log_prior = np.log(weights[1:] + settings.prior_alpha) - np.log(without)
        else:
            self._tune(evidence, weights, tuned)
        self.thresholds = self._log_odds_thresholds(0.5 if tuned is None else tuned.threshold)

    def _tune(self, evidence: list[LabelEvidence], weights: Array, tuned: LabelWeights) -> None:
        self._scale, self.rivalry, self._shift = tuned.calibration
        *of_views, of_prior, intercept = tuned.weights[indexes_in(tuned.labels, self.classes)].T
        if len(of_views) != sum(len(each.untuned) for each in evidence) or self._scale <= 0:
            raise InputError("The model is damaged: its weights do not fit its columns. Train it again.")
        self.log_prior = self._scale * (of_prior * smoothed_prior(weights, tuned.unit) + intercept)
        self.log_prior += self._shift
        for each in evidence:
            each.weights = self._scale * np.array([of_views.pop(0) for _ in each.untuned])

    def _log_odds_thresholds(self, default: float) -> Array:
        given = self.settings.thresholds
        if not isinstance(given, Mapping):
            return np.full(len(self.classes), to_log_odds(default if given is None else given))
        thresholds = np.full(len(self.classes), to_log_odds(default))
        for k, threshold in by_class(given, self.classes).items():
            thresholds[k] = to_log_odds(threshold)
        return thresholds

    def own_scores(self, chunk: Table) -> Array:
        """The prior plus the evidence, by row and label."""
        scores = self.log_prior[None].repeat(chunk.rows, axis=0)
        for term in self.terms:
            term.add_scores(chunk, scores)
        return scores

    def from_rivals(self, scores: Array) -> Array:
        """Where other labels already account for a row, one more is less likely."""
        odds = np.exp(np.minimum((scores - self._shift) / self._scale, SUREST_RIVAL))
        return self.rivalry * np.log1p(odds.sum(axis=1, keepdims=True) - odds)

    def scores(self, chunk: Table) -> Array:
        """The log odds."""
        scores = self.own_scores(chunk)
        if self.rivalry:
            scores += self.from_rivals(scores)
        return scores

    def _normalise(self, scores: Array, out: Array) -> int:
        out[:] = to_probabilities(scores)
        return 0

    def _normalise_logs(self, scores: Array, out: Array) -> int:
        out[:] = -np.logaddexp(0, -scores)
        return 0

    def given(self, log_odds: Array) -> Array:
        """By row and label, whether it reaches its threshold."""
        return log_odds >= self.thresholds

    def answers(self, table: Table, n_jobs: int | None, top: int = 0) -> Answers:
        """A chunk at a time, so that no array has a cell for every row and every label."""

        def answer(chunk: Table, _: slice) -> tuple[Array, ...]:
            log_odds = self.scores(chunk)
            rows, codes = self.given(log_odds).nonzero()
            codes, best = codes[np.lexsort((-log_odds[rows, codes], rows))], best_labels(log_odds, top)
            return np.bincount(rows, minlength=chunk.rows), codes, best, np.take_along_axis(log_odds, best, 1)

        nothing, unranked = np.zeros(0, np.intp), np.zeros((0, min(top, len(self.classes))), np.intp)
        found = zip(
            (nothing, nothing, unranked, unranked), *self.each_chunk(table, answer, n_jobs), strict=True
        )
        sizes, codes, best, log_odds = map(np.concatenate, found)
        given = LabelSets(self.classes, np.append(0, sizes.cumsum()), codes)
        return Answers(given, best, to_probabilities(log_odds))
