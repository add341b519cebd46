"""Fit one weight for each candidate term, and an offset for each class, to held-out rows."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tallybayes._types import Array

_SPARSITY = 0.5  # A whole unit of weight must earn this many nats.
_RIDGE = 15.0  # This is multiplied by the mean loss, as noisy labels call for more caution than clean ones.
_OFFSET_RIDGE = 4.0  # Only classes of a few rows feel this.
_USUAL_LOSS = 0.3
_FEW_TERMS = 20  # So few are cheap to fit closely, and may be so alike that the search stalls on the way.
_SHARE_CELLS, _MOST_SHARES = 2**20, 8  # Rows are shared out by size alone, so threads change no result.


class WeightFit(NamedTuple):
    """A fit holds the weights and offsets, and what they make of the rows."""

    weights: Array
    offsets: Array
    scores: Array  # These are the logarithms of the probabilities, indexed by class and row.
    residuals: Array  # These are what was observed less what was predicted, indexed by class and row.
    loss: float  # This is the mean negative log-likelihood.


class _Share:
    """A share holds some of the rows, for one thread to score."""

    def __init__(
        self, evidence: Sequence[Array], y: Array, row_weights: Array, base: Array, rows: slice
    ) -> None:
        self.base, self.row_weights = base[:, rows].astype(np.float32), row_weights[rows]
        self.evidence = np.empty((len(evidence), *self.base.shape), np.float32)
        for own, term in zip(self.evidence, evidence, strict=True):
            own[:] = term[:, rows]
        self.flat = self.evidence.reshape(len(evidence), self.base.size)
        self.truth = y[rows] * len(self.row_weights) + np.arange(len(self.row_weights))
        self.sums = self.evidence.sum(axis=2)

    def scored(self, weights: Array, offsets: Array) -> tuple[float, Array, Array]:
        """Return the total loss, and how fast it falls with each weight and each offset."""
        self.scores = scores = weights.astype(np.float32).dot(self.flat).reshape(self.base.shape)
        scores += self.base + offsets.astype(np.float32)[:, None]
        scores -= scores.max(axis=0)
        # Smaller numbers than these are slow, and change nothing.
        self.residuals = residuals = np.exp(np.maximum(scores, -50))
        totals = residuals.sum(axis=0)
        scores -= np.log(totals)
        residuals *= (-self.row_weights / totals).astype(np.float32)
        residuals.ravel()[self.truth] += self.row_weights
        # Unlike @, `dot` lets other threads run however short its result.
        by_weight = self.flat.dot(residuals.ravel())
        return -self.row_weights @ scores.ravel()[self.truth], by_weight, residuals.sum(axis=1)


def fit_weights(
    evidence: Sequence[Array],
    y: Array,
    row_weights: Array,
    base: Array,
    penalty: Array,
    start: WeightFit | None = None,
    with_offsets: bool = True,
    mapped: Callable[..., Any] = map,
) -> WeightFit:
    """Fit a penalised logistic regression, with no weight below zero, on `evidence[term][class, row]`.

    `base` has the scores to which the terms add, and `penalty` scales each term's ridge penalty.
    """
    from scipy.optimize import Bounds, minimize

    terms, classes, rows = len(evidence), len(base), len(y)
    count = int(np.clip(terms * classes * rows // (2 * _SHARE_CELLS) * 2, 1, _MOST_SHARES))
    runs = [slice(*ends) for ends in pairwise(np.arange(count + 1) * rows // count)]
    base = np.broadcast_to(base, (classes, rows))
    shares = list(mapped(lambda run: _Share(evidence, y, row_weights, base, run), runs))
    total = float(row_weights.sum()) or 1.0
    ridge = _RIDGE * penalty * (_USUAL_LOSS if start is None else start.loss + 0.01)
    # The search is quick only among variables of like curvature that do not stand in for one another. So
    # it sees each weight scaled by its term's spread, and the offsets as if the terms had a mean of zero.
    means = np.sum([share.sums for share in shares], axis=0, dtype=float) / rows * with_offsets
    few = shares[-1].evidence[:, :, -500:] - means[:, :, None].astype(np.float32)
    spreads = few.var(axis=1).mean(axis=1) * rows
    scales = np.append(0.1 * spreads + ridge, 0.2 * np.bincount(y, row_weights, classes) + 1) ** -0.5

    def unscaled(point: Array) -> tuple[Array, Array]:
        point = point * scales
        return point[:terms], point[terms:] - point[:terms] @ means

    def scored(weights: Array, offsets: Array) -> Any:
        return map(sum, zip(*mapped(lambda share: share.scored(weights, offsets), shares), strict=True))

    def objective(point: Array) -> tuple[float, Array]:
        weights, offsets = unscaled(point)
        loss, by_weight, by_offset = scored(weights, offsets)
        loss += weights @ (_SPARSITY + ridge * weights / 2) + _OFFSET_RIDGE * offsets @ offsets / 2
        by_offset = (_OFFSET_RIDGE * offsets - by_offset) * with_offsets
        by_weight = _SPARSITY + ridge * weights - by_weight - means @ by_offset
        return float(loss), np.append(by_weight, by_offset) * scales

    first = np.zeros(terms + classes)
    if start is not None:
        first = np.append(start.weights, (start.offsets + start.weights @ means) * with_offsets)
    bounds = Bounds(np.append(np.zeros(terms), np.full(classes, -np.inf)), np.inf)
    options = {"maxiter": 100, "ftol": 1e-6} if terms <= _FEW_TERMS else {"maxiter": 50, "ftol": 3e-5}
    found = minimize(objective, first / scales, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    weights, offsets = unscaled(found.x)
    loss, *_ = scored(weights, offsets)
    scores = np.hstack([each.scores for each in shares])
    residuals = np.hstack([each.residuals for each in shares])
    return WeightFit(weights, offsets, scores, residuals, float(loss / total))
