"""Fit one weight for each candidate term, and an offset for each class, to held-out rows."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tallybayes._types import Array

_SPARSITY = 0.5  # nats that a whole unit of weight must earn
_RIDGE = 15.0  # for each nat of loss per row: noisy labels call for more caution than clean ones
_OFFSET_RIDGE = 4.0  # felt only by classes of a few rows
_USUAL_LOSS = 0.3
_STEPS = 50


class Fit(NamedTuple):
    weights: Array
    offsets: Array
    residuals: Array  # by class and row: what was observed less what was predicted
    loss: float  # the mean negative log-likelihood


@cache
def _thread_pools() -> Any:
    import scipy.optimize  # noqa: F401  (it brings a BLAS of its own, which the controller must find)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Tuning makes thousands of small products. On a busy machine, threads slow them some twentyfold."""
    return _thread_pools().limit(limits=1, user_api="blas")


def fit_weights(
    evidence: Array, y: Array, row_weights: Array, log_prior: Array, caution: Array, last: Fit | None = None
) -> Fit:
    """Penalised logistic regression, with no weight below zero, on `evidence[term, class, row]`.

    `caution` scales each term's ridge penalty. `last`, a fit to the first terms, is where to start.
    """
    from scipy.optimize import Bounds, minimize

    terms, classes, rows = evidence.shape
    flat, truth = evidence.reshape(terms, classes * rows), y * rows + np.arange(rows)
    total = float(row_weights.sum()) or 1.0
    ridge = _RIDGE * caution * (_USUAL_LOSS if last is None else last.loss + 0.01)
    # The search is quick only among variables of like curvature that do not stand in for one another. So
    # it sees each weight scaled by its term's spread, and the offsets as if the terms had a mean of zero.
    means = evidence.mean(axis=2).astype(float)
    few = evidence[:, :, :500] - means[:, :, None].astype(np.float32)
    spreads = few.var(axis=1).mean(axis=1) * rows
    scales = np.append(0.1 * spreads + ridge, 0.2 * np.bincount(y, row_weights, classes) + 1) ** -0.5

    def fit_at(point: Array) -> Fit:
        weights, centred = np.split(point * scales, [terms])
        offsets = centred - weights @ means
        scores = (weights.astype(np.float32) @ flat).reshape(classes, rows)
        scores += (offsets + log_prior).astype(np.float32)[:, None]
        scores -= scores.max(axis=0)
        residuals = np.exp(np.maximum(scores, -50))  # smaller numbers are slow, and change nothing
        totals = residuals.sum(axis=0)
        loss = row_weights @ (np.log(totals) - scores.ravel()[truth]) / total
        residuals *= (-row_weights / totals).astype(np.float32)
        residuals.ravel()[truth] += row_weights
        return Fit(weights, offsets, residuals, float(loss))

    def objective(point: Array) -> tuple[float, Array]:
        weights, offsets, residuals, loss = fit_at(point)
        penalty = weights @ (_SPARSITY + ridge * weights / 2) + _OFFSET_RIDGE * offsets @ offsets / 2
        by_offset = _OFFSET_RIDGE * offsets - residuals.sum(axis=1)
        by_weight = _SPARSITY + ridge * weights - flat @ residuals.ravel() - means @ by_offset
        return float(loss * total + penalty), np.append(by_weight, by_offset) * scales

    start = np.zeros(terms + classes)
    if last is not None:
        start[: len(last.weights)] = last.weights
        start[terms:] = last.offsets + start[:terms] @ means
    bounds = Bounds(np.append(np.zeros(terms), np.full(classes, -np.inf)), np.inf)
    options = {"maxiter": _STEPS, "ftol": 3e-5}
    found = minimize(objective, start / scales, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return fit_at(found.x)
