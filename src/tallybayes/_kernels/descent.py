"""Minimise the penalised log-loss of weighted terms by L-BFGS, with no weight below zero.

The variables are a weight for each term and then an offset for each class. A tile of evidence is read once
from memory for the loss, and is still in the cache for the gradient.
"""

import math
from typing import Any

from tallybayes._kernels.compiler import (
    Float,
    IdMatrix,
    Int,
    Ints,
    Matrix,
    OutFloats,
    OutMatrix,
    OutSingleMatrix,
    inlined,
    kernel,
)
from tallybayes._kernels.elementary import exp, log1p
from tallybayes._kernels.lanes import (
    LANES,
    if_less,
    lane_sum,
    lanes_at,
    spread,
    store,
)
from tallybayes._kernels.tiles import SINGLES, TILE, add_falls, score_tile

MEMORY = 10  # So many steps are remembered, with the changes that they made to the gradient.
# These are the padded rows of the `search` matrix. The caller fills the first six. A variable's penalty is
# COST * VALUE + RIDGE * VALUE ** 2 / 2. The search itself sees it as a TRIAL, in units of its SCALE.
SCALE, LOWEST, COST, RIDGE, VALUE, TRIAL = range(6)
_POINT, _GRADIENT, _NEW_GRADIENT, _FREE, _DIRECTION, _SCRATCH, _STEPS = range(6, 13)
_CHANGES = _STEPS + MEMORY
SEARCH_ROWS = _CHANGES + MEMORY
# These are the fields of `progress`, which starts at zero.
LOSS, _OBJECTIVE, _GAIN, _LENGTH, _TAKEN, PROGRESS_FIELDS = range(6)
_LEAST_LOSS = 500.0  # A smaller loss than this is not fitted more closely, since its noise is no smaller.
_SHORTEST = 1e-10  # A step that has been cut to this share of its length ends the search.
_ENOUGH = 1e-4  # A step must gain this share of what its slope promised.


@inlined
def _normalise(i: int, observed: Any, scores: Any, residuals: Any) -> Any:
    """Turn the scores of eight rows into log probabilities, fill their residuals, and return their losses."""
    best, weights, total, loss = lanes_at(scores, 0, i), spread(0.0), spread(0.0), spread(0.0)
    for k in range(1, len(scores)):
        best = if_less(best, lanes_at(scores, k, i), lanes_at(scores, k, i), best)
    for k in range(len(scores)):
        score, least = lanes_at(scores, k, i) - best, spread(-50.0)  # Less is slow, and changes nothing.
        odds = exp(if_less(score, least, least, score))
        store(residuals, k, i, odds)
        weights, total = weights + lanes_at(observed, k, i), total + odds
    best, weights = best + log1p(total - spread(1.0)), weights / total
    for k in range(len(scores)):
        score = lanes_at(scores, k, i) - best
        loss = loss - lanes_at(observed, k, i) * score
        store(scores, k, i, score)
        store(residuals, k, i, lanes_at(observed, k, i) - weights * lanes_at(residuals, k, i))
    return loss


@inlined
def _dot(search: Any, first: int, second: int) -> float:
    """Return the product of two rows, over the variables that are free to move."""
    total = spread(0.0)
    for j in range(0, search.shape[1], LANES):
        total += lanes_at(search, first, j) * lanes_at(search, _FREE, j) * lanes_at(search, second, j)
    return lane_sum(total)


@inlined
def _steer(search: Any, kept: float, added: float, row: int) -> None:
    """Make the direction a multiple of itself plus a multiple of another row, in the free variables."""
    for j in range(0, search.shape[1], LANES):
        direction = spread(kept) * lanes_at(search, _DIRECTION, j) + spread(added) * lanes_at(search, row, j)
        store(search, _DIRECTION, j, direction * lanes_at(search, _FREE, j))


@inlined
def _choose_direction(search: Any, taken: int) -> None:
    """Find the direction by the two loops of L-BFGS, leaving out any step that showed no curvature."""
    _steer(search, 0.0, -1.0, _GRADIENT)
    oldest, scale = max(taken - MEMORY, 0), 0.0
    for step in range(taken - 1, oldest - 1, -1):
        j = step % MEMORY
        curvature = _dot(search, _STEPS + j, _CHANGES + j)
        if curvature > 0:
            if not scale:
                scale = curvature / _dot(search, _CHANGES + j, _CHANGES + j)
            search[_SCRATCH, j] = _dot(search, _STEPS + j, _DIRECTION) / curvature
            _steer(search, 1.0, -search[_SCRATCH, j], _CHANGES + j)
    if not scale:
        scale = 1 / max(math.sqrt(_dot(search, _GRADIENT, _GRADIENT)), 1.0)
    _steer(search, scale, 0.0, _GRADIENT)
    for step in range(oldest, taken):
        j = step % MEMORY
        curvature = _dot(search, _STEPS + j, _CHANGES + j)
        if curvature > 0:
            _steer(
                search,
                1.0,
                search[_SCRATCH, j] - _dot(search, _CHANGES + j, _DIRECTION) / curvature,
                _STEPS + j,
            )


@inlined
def _penalised(sums: Any, means: Any, search: Any, progress: Any) -> float:
    """Return the trial's loss with its penalties, and find its slope, from the sums of all the shares."""
    terms, classes = means.shape
    objective = 0.0
    for j in range(terms + classes, -1, -1):  # The loss comes first, and the offsets before the weights.
        total = 0.0
        for share in range(len(sums)):
            total += sums[share, j]
        if j == terms + classes:
            objective = progress[LOSS] = total
            continue
        value, cost, ridge = search[VALUE, j], search[COST, j], search[RIDGE, j]
        objective += value * (cost + ridge * value / 2)
        slope = cost + ridge * value - total
        for k in range(classes if j < terms else 0):
            slope -= means[j, k] * search[_SCRATCH, terms + k]
        search[_SCRATCH, j], search[_NEW_GRADIENT, j] = slope, slope * search[SCALE, j]
    return objective


@inlined
def _step(sums: Any, means: Any, search: Any, progress: Any, tolerance: float, most: int) -> bool:
    """Accept the trial or shorten its step, and set up the next. Return whether the search is over."""
    terms, classes = means.shape
    objective, taken = _penalised(sums, means, search, progress), int(progress[_TAKEN])
    gain, promised = progress[_OBJECTIVE] - objective, 0.0
    for j in range(terms + classes):
        promised += search[_GRADIENT, j] * (search[_POINT, j] - search[TRIAL, j])
    least = tolerance * max(objective, _LEAST_LOSS)
    if taken and (abs(promised) + abs(gain) <= least / 100 or not progress[_LENGTH] > _SHORTEST):
        return True
    if taken and not gain >= _ENOUGH * abs(promised):
        progress[_LENGTH] *= min(max(0.1, promised / (2 * (promised - gain))), 0.5)
    else:
        # One step may be cut short by a bound, so it takes two small gains to end the search.
        if taken > most or (taken > 1 and (progress[_GAIN] + gain) / 2 <= least):
            return True
        slot = (taken + MEMORY - 1) % MEMORY
        for j in range(terms + classes):
            point, slope = search[TRIAL, j], search[_NEW_GRADIENT, j]
            search[_STEPS + slot, j] = point - search[_POINT, j]
            search[_CHANGES + slot, j] = slope - search[_GRADIENT, j]
            search[_POINT, j], search[_GRADIENT, j] = point, slope
            search[_FREE, j] = point > search[LOWEST, j] or slope < 0
        _choose_direction(search, taken)
        progress[_OBJECTIVE], progress[_GAIN] = objective, gain
        progress[_LENGTH], progress[_TAKEN] = 1.0, taken + 1
    for j in range(terms + classes):
        search[TRIAL, j] = max(
            search[_POINT, j] + progress[_LENGTH] * search[_DIRECTION, j], search[LOWEST, j]
        )
        value = search[TRIAL, j] * search[SCALE, j]
        for t in range(terms if j >= terms else 0):
            value -= search[VALUE, t] * means[t, j - terms]
        search[VALUE, j] = value
    return False


@kernel
def descend(
    tiles: IdMatrix,
    base: Matrix,
    observed: Matrix,
    means: Matrix,
    tolerance: Float,
    most: Int,
    search: OutMatrix,
    progress: OutFloats,
    scores: OutMatrix,
    residuals: OutMatrix,
    sums: OutMatrix,
    falls: OutSingleMatrix,
    bounds: Ints,
    first: Int,
    end: Int,
    steps: Int,
) -> int:
    """Measure the shares from `first` to `end` into their rows of `sums` and take a step, `steps` times over.

    A share has the tiles between two `bounds`. With no steps the shares are only measured, so that threads
    can divide them. Return whether the search is over, which it is after `most` steps, or when a step takes
    less than `tolerance` times the loss off it.

    `observed` has each row's weight under its class. The search sees the offsets as if the terms' `means`
    were zero. `falls` has a vector of zeros for each variable.
    """
    variables = len(falls)
    for _ in range(max(steps, 1)):
        for share in range(first, end):
            loss = spread(0.0)
            for tile in range(bounds[share], bounds[share + 1]):
                score_tile(tiles, tile, search[VALUE, :variables], base, scores)
                for i in range(tile * TILE, (tile + 1) * TILE, LANES):
                    loss += _normalise(i, observed, scores, residuals)
                add_falls(tiles, tile, residuals, falls)
            sums[share, variables] = lane_sum(loss)
            for j in range(variables):
                fall = 0.0
                for lane in range(SINGLES):
                    fall, falls[j, lane] = fall + falls[j, lane], 0
                sums[share, j] = fall
        if steps and _step(sums, means, search, progress, tolerance, most):
            return 1
    return 0
