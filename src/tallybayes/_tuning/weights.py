"""Fit one weight for each candidate term, and an offset for each class, to held-out rows.

Evidence is indexed by term, class and row. It is in log odds against the first class, which it leaves out.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tallybayes._kernels import descent
from tallybayes._kernels.descent import descend
from tallybayes._kernels.lanes import LANES, padded_zeros
from tallybayes._kernels.tiles import TILE, lay_tiles
from tallybayes._threads import in_shares
from tallybayes._types import Array

_SPARSITY = 0.5  # A whole unit of weight must earn this many nats.
_RIDGE = 15.0  # This is multiplied by the mean loss, as noisy labels call for more caution than clean ones.
_OFFSET_RIDGE = 4.0  # Only classes of a few rows feel this.
_USUAL_LOSS = 0.3
_FEW_TERMS = 20  # So few are cheap to fit closely, and may be so alike that the search stalls on the way.
_SAME_LOSS = 0.9  # A loss that keeps this share of itself calls for much the same penalty.
_SHARE_CELLS, _MOST_SHARES = 2**20, 8  # Rows are shared out by size alone, so threads change no result.
_SOFTMAX_COST = 40  # Normalising a row's scores takes as long as so many terms.
_SURVEYED_ROWS = 256  # About so many show the terms' means and spreads.


class WeightFit(NamedTuple):
    """A fit holds the weights and offsets, and what they make of the rows."""

    weights: Array
    offsets: Array
    scores: Array  # These are the logarithms of the probabilities, indexed by class and row.
    residuals: Array  # These are what was observed less what was predicted, indexed by class and row.
    loss: float  # This is the mean negative log-likelihood.


def as_evidence(scores: Array) -> Array:
    """Return scores whose last axes are the class and the row as log odds against the first class."""
    return np.asarray(scores[..., 1:, :] - scores[..., :1, :], np.float32)


def as_scores(evidence: Array) -> Array:
    """Return evidence with the zeros of the first class put back."""
    return np.concatenate([np.zeros_like(evidence[..., :1, :]), evidence], axis=-2)


def spread_of(evidence: Array) -> float:
    """Return by how many nats the classes' scores typically stray from their mean, under one term."""
    return float(as_scores(evidence).var(axis=0).mean() ** 0.5)


def _survey(evidence: Sequence[Array], classes: int, rows: int) -> tuple[Array, Array]:
    """Return each term's mean score by class, and its variance about those, from some of the rows."""
    step = max(rows // _SURVEYED_ROWS, 1)
    some = np.concatenate(
        [np.zeros((0, classes - 1, -(-rows // step)), np.float32), *(each[..., ::step] for each in evidence)]
    )
    means = some.mean(axis=2, keepdims=True)
    some -= means
    centres = some.sum(axis=1) / classes
    squares = np.einsum("tkr,tkr->t", some, some) / classes - np.einsum("tr,tr->t", centres, centres)
    means = as_scores(means)[..., 0].astype(float)
    return means - means.mean(axis=1, keepdims=True), np.maximum(squares, 0) / some.shape[2]


class _Problem:
    """Holds evidence and rows as the kernel reads them, in shares for the threads."""

    def __init__(self, evidence: Sequence[Array], observed: Array, base: Array, threads: int) -> None:
        terms, (classes, rows) = sum(map(len, evidence)), observed.shape
        tiles, work = -(-rows // TILE), rows * (terms + _SOFTMAX_COST) * (classes - 1)
        self._shares = min(max(work // (2 * _SHARE_CELLS) * 2, 1), _MOST_SHARES)
        self._bounds = np.arange(self._shares + 1) * tiles // self._shares
        self._threads = min(threads, self._shares)
        # The padded arrays are of double precision, so each of their cells holds two words or two singles.
        self._tiles = padded_zeros((tiles * (classes - 1) * terms, TILE // 4)).view(np.int32)
        self._falls = padded_zeros((self._shares, terms + classes, LANES)).view(np.float32)
        self._sums = np.zeros((self._shares, terms + classes + 1))
        self._base, self._observed, self.scores, self.residuals = padded_zeros((4, classes, tiles * TILE))
        self._base[:, :rows], self._observed[:, :rows] = base, observed
        self._on_threads(partial(self._lay, [np.ascontiguousarray(each) for each in evidence]))

    def _on_threads(self, work: Callable[[int, int], object]) -> None:
        """Give each thread one run of shares, by its first and its end."""
        step = -(-self._shares // self._threads)
        in_shares(lambda runs: [work(run.start, run.stop) for run in runs], self._shares, step, self._threads)

    def _lay(self, evidence: list[Array], first: int, end: int) -> None:
        place, terms = 0, sum(map(len, evidence))
        for each in evidence:
            bits = each.view(np.int32).reshape(-1, each.shape[2])
            lay_tiles(bits, len(self._base), place, terms, *self._bounds[[first, end]].tolist(), self._tiles)
            place += len(each)

    def solve(self, search: Array, means: Array) -> float:
        """Move the search's values to the least penalised loss, and return the loss without the penalties."""
        tolerance, most = (1e-6, 100) if len(means) <= _FEW_TERMS else (3e-5, 50)
        progress = np.zeros(descent.PROGRESS_FIELDS)
        given = self._tiles, self._base, self._observed, means, tolerance, most
        changed = search, progress, self.scores, self.residuals, self._sums

        def advance(first: int, end: int, steps: int = 0) -> int:
            return descend(*given, *changed, self._falls[first], self._bounds, first, end, steps)

        over = self._threads == 1 and advance(0, self._shares, sys.maxsize)
        while not over:
            self._on_threads(advance)
            over = advance(0, 0, 1)
        return float(progress[descent.LOSS])


def fit_weights(
    evidence: Sequence[Array],
    observed: Array,
    base: Array,
    penalty: Array,
    start: WeightFit | None = None,
    with_offsets: bool = True,
    threads: int = 1,
    refit: bool = False,
) -> WeightFit:
    """Fit a penalised logistic regression, with no weight below zero, on several arrays of evidence.

    `observed` has each row's weight under its class, `base` has the scores to which the terms add, and
    `penalty` scales each term's ridge penalty. That penalty follows the loss of `start` or, given `refit`,
    the loss of a first fit if that is much lower.
    """
    terms, (classes, rows), totals = len(penalty), observed.shape, observed.sum(axis=1)
    problem, (means, variances) = (
        _Problem(evidence, observed, base, threads),
        _survey(evidence, classes, rows),
    )
    means *= with_offsets
    ridge = _RIDGE * penalty * (_USUAL_LOSS if start is None else start.loss + 0.01)

    search = padded_zeros((descent.SEARCH_ROWS, max(terms + classes, descent.MEMORY)))
    weights, offsets = search[:, :terms], search[:, terms : terms + classes]
    weights[descent.COST], weights[descent.RIDGE] = _SPARSITY, ridge
    offsets[descent.LOWEST], offsets[descent.RIDGE] = -np.inf, _OFFSET_RIDGE
    # The search is quick only among variables of like curvature that do not stand in for one another. So
    # it sees each weight scaled by its term's spread, and the offsets as if the terms had a mean of zero.
    weights[descent.SCALE] = (
        rows * (0.1 * variances + 0.05 * variances.sum() / max(terms, 1)) + ridge
    ) ** -0.5
    offsets[descent.SCALE] = (scales := (0.2 * totals + 1) ** -0.5) * with_offsets
    if start is not None:
        weights[descent.VALUE], offsets[descent.VALUE] = start.weights, start.offsets * with_offsets
        weights[descent.TRIAL] = start.weights / weights[descent.SCALE]
        offsets[descent.TRIAL] = (offsets[descent.VALUE] + start.weights @ means) / scales

    total = float(totals.sum()) or 1.0
    loss = problem.solve(search, means) / total
    if refit and start is not None and loss < _SAME_LOSS * start.loss:
        weights[descent.RIDGE] = _RIDGE * penalty * (loss + 0.01)
        loss = problem.solve(search, means) / total
    scores, residuals = (each[:, :rows].astype(np.float32) for each in (problem.scores, problem.residuals))
    return WeightFit(weights[descent.VALUE].copy(), offsets[descent.VALUE].copy(), scores, residuals, loss)
