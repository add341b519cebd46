"""Ridge logistic regression on a few features, which also says how it would score rows left out of it."""

from typing import NamedTuple

import numpy as np

from tallybayes._model.policy import to_probabilities
from tallybayes._types import Array

_STEPS = 40
_SETTLED = 0.01  # nats that a further step must promise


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
