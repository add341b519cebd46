"""Fit a multi-label model's weights, calibration and threshold to the scores of held-out rows."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallybayes._columns.labels import LabelSets
from tallybayes._families.tuned_evidence import LabelWeights
from tallybayes._model.multilabel import SUREST_RIVAL
from tallybayes._model.policy import to_probabilities
from tallybayes._types import Array

_STEPS = 40
_SETTLED = 0.01  # nats that a further step must promise

_SHARED_RIDGE, _OWN_RIDGE, _PRIOR_RIDGE, _FAINT_RIDGE = 3.0, 10.0, 10.0, 0.1
_SILENT_RIDGE = 3.0
_LEAST_SPREAD = 1.0  # a view that varies little in few rows must not get a weight that later rows blow up


class Regression(NamedTuple):
    coefficients: Array
    held_out: Array  # each case's log odds, had the case itself been left out


class Cases(NamedTuple):
    """A sample of cases, in which each stands for `multiples` of its kind."""

    truth: Array
    weights: Array
    multiples: Array

    def select(self, some: slice | Array) -> "Cases":
        return Cases(*(each[some] for each in self))


def regress(features: Array, cases: Cases, offsets: Array, ridge: Array) -> Regression:
    """By Newton's method. `features` is by feature and case, and `offsets` is added to the log odds."""
    truth, weights = cases.truth, cases.weights * cases.multiples

    def loss_at(log_odds: Array, coefficients: Array) -> float:
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return weights @ (softplus - truth * log_odds) + ridge @ coefficients**2 / 2

    coefficients, log_odds = np.zeros(len(features)), offsets
    loss = loss_at(log_odds, coefficients)
    for _ in range(_STEPS):
        chances = to_probabilities(log_odds)
        variances = chances * (1 - chances)
        inverse = np.linalg.inv((features * (weights * variances)) @ features.T + np.diag(ridge))
        gradient = features @ (weights * (truth - chances)) - ridge * coefficients
        step = inverse @ gradient
        if step @ gradient < _SETTLED:
            break
        change = step @ features
        while (lower := loss_at(log_odds + change, coefficients + step)) > loss and step.any():
            step, change = step / 2, change / 2
        coefficients, log_odds, loss = coefficients + step, log_odds + change, lower
    # One Newton step away from the fit approximates the fit without a case (Pregibon 1981).
    reach = cases.weights * ((inverse @ features) * features).sum(axis=0)
    return Regression(
        coefficients, log_odds - reach * (truth - chances) / np.maximum(1 - reach * variances, 0.1)
    )


class HeldOutPairs(NamedTuple):
    """Pairs of a held-out row and a label, sorted by label."""

    rows: Array
    labels: Array
    features: Array  # the views and then the prior log odds, by pair
    cases: Cases
    texts: list[slice]  # each text's views among the features
    prior: Array  # each label's log odds in the whole sample


def fit_weights(pairs: HeldOutPairs, labels: LabelSets, unit: float) -> LabelWeights:
    """Weights that all labels share, and then each label's own, as far as its rows can justify them."""
    features, cases, prior = pairs.features, pairs.cases, pairs.features[-1].copy()
    centres = features[:, cases.truth].mean(axis=1)
    spreads = np.append(np.maximum(features[:-1].std(axis=1), _LEAST_SPREAD), 1.0)
    features = np.vstack([(features - centres[:, None]) / spreads[:, None], np.ones(len(prior))])
    views = len(features) - 2
    shared = regress(features, cases, prior, np.array([*[_SHARED_RIDGE] * views, _PRIOR_RIDGE, _FAINT_RIDGE]))

    weights, scores = np.tile(shared.coefficients, (len(labels.classes) + 1, 1)), shared.held_out
    own = np.delete(np.arange(views + 2), views)  # a label's prior is no more than a second intercept to it
    ridge = np.full(len(own), _OWN_RIDGE)
    for k, (first, last) in enumerate(pairwise(pairs.labels.searchsorted(np.arange(len(weights))))):
        some = slice(first, last)
        change, scores[some] = regress(features[own, some], cases.select(some), scores[some], ridge)
        weights[k, own] += change

    weights[:, :-1] /= spreads
    weights[:, -1] -= weights[:, :-1] @ centres
    weights[:, -2] += 1  # the prior was the offset
    calibration, log_odds = _calibrate(pairs, scores)
    if pairs.texts:
        _make_silence_neutral(weights, pairs, calibration)
        _learn_from_silence(weights, pairs, calibration)
    return LabelWeights(labels.classes, weights, calibration, _best_threshold(log_odds, cases), unit)


def _make_silence_neutral(weights: Array, pairs: HeldOutPairs, calibration: list[float]) -> None:
    """Weigh each text's last two views so that a row whose texts are all silent is left with the prior.

    No regression can, since the sample may have no such row. A silent text adds what its words usually do.
    What the prior then still lacks is shared among the texts, by how much each tells of the label.
    """
    scale, rivalry, shift = calibration
    stands_for, rows = pairs.cases.weights * pairs.cases.multiples, len(weights)

    def means(values: Array, counts: Array) -> Array:
        """By label. One imagined pair of the overall mean serves a label that has none."""
        sums, totals = (np.bincount(pairs.labels, each, rows) for each in (values * counts, counts))
        return (sums + sums.sum() / totals.sum()) / (totals + 1)

    said = [(weights[pairs.labels, text].T * pairs.features[text]).sum(axis=0) for text in pairs.texts]
    usual = np.array([means(each, stands_for) for each in said])
    telling = np.array([means(each, stands_for * pairs.cases.truth) for each in said]) - usual
    telling = np.maximum(telling, 1e-3)
    rivals = np.zeros(rows)
    for _ in range(3):  # the scores must make up for the rivals, which in turn follow from the scores
        odds = np.exp(np.minimum((pairs.prior - shift - rivalry * rivals[:-1]) / scale, SUREST_RIVAL))
        rivals = np.log1p(odds.sum() - np.append(odds, 0))
    lacking = -(shift + rivalry * rivals) / scale - weights[:, -1] - usual.sum(axis=0)
    for text, own, share in zip(pairs.texts, usual, telling / telling.sum(axis=0), strict=True):
        weights[:, text.stop - 2] = own + share * lacking
        weights[:, text.stop - 1] = share * (1 / scale - weights[:, -2])


def _learn_from_silence(weights: Array, pairs: HeldOutPairs, calibration: list[float]) -> None:
    """Where the sample does have silent texts, silence may tell of a label, as a missing cell may."""
    scale, rivalry, shift = calibration
    for view in (text.stop - 2 for text in pairs.texts):
        silent = np.flatnonzero(pairs.features[view])
        labels = pairs.labels[silent]
        scores = (weights[labels, :-1].T * pairs.features[:, silent]).sum(axis=0) + weights[labels, -1]
        log_odds = (
            scale * scores
            + rivalry * _rivals(pairs.rows[silent], scores, pairs.cases.multiples[silent])
            + shift
        )
        for k in np.unique(labels):
            some = slice(*labels.searchsorted([k, k + 1]))
            ones, ridge = np.ones((1, len(silent[some]))), np.array([_SILENT_RIDGE])
            (change,), _ = regress(ones, pairs.cases.select(silent[some]), log_odds[some], ridge)
            weights[k, view] += change / scale


def _rivals(rows: Array, scores: Array, multiples: Array) -> Array:
    odds = np.exp(np.minimum(scores, SUREST_RIVAL)) * multiples
    return np.log1p(np.bincount(rows, odds)[rows] - odds)


def _calibrate(pairs: HeldOutPairs, scores: Array) -> tuple[list[float], Array]:
    """The weights of a label's score, of its rivals' and of 1, and the log odds that they give."""
    features = np.array([scores, _rivals(pairs.rows, scores, pairs.cases.multiples), np.ones(len(scores))])
    change, log_odds = regress(
        features, pairs.cases, scores, np.array([_OWN_RIDGE, _OWN_RIDGE, _FAINT_RIDGE])
    )
    # Where the columns tell nothing, held-out scores run against the truth, which is no reason to turn them.
    return ([1.0, 0.0, 0.0], scores) if change[0] <= -1 else ((change + np.eye(3)[0]).tolist(), log_odds)


def _best_threshold(log_odds: Array, cases: Cases) -> float:
    """For calibrated probabilities, the threshold that gives the best micro F1 is half of that F1.

    Taking it from the F1, rather than from where the F1 happened to peak, is steadier on few rows.
    """
    order = np.argsort(-log_odds)
    weights = (cases.weights * cases.multiples)[order]
    right = np.cumsum(weights * cases.truth[order])
    return round(max(float((right / (weights.cumsum() + right[-1])).max()), 0.01), 2)
