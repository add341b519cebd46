"""Two-sample tests of whether new rows are spread as the training rows were."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, erf, ndtr, rel_entr, stdtr

from tallybayes._types import Array

LEAST_SHIFT = 0.05  # enough rows make any difference significant, but a smaller one seldom matters


class Shift(NamedTuple):
    size: float = 0.0  # the total variation distance: the share of the rows that would have to change
    p_value: float = 1.0
    least: float = LEAST_SHIFT  # the smallest size that counts as drift


def _beyond(distance: float, noise: float) -> float:
    """Take from a distance what sampling alone would give, so that few rows do not look like a shift."""
    return math.sqrt(max(distance**2 - noise**2, 0))


def shift_of_shares(old: Array, new: Array, rows: tuple[float, float] | None = None) -> Shift:
    """Compare counts in the same buckets. `rows` are how many independent draws each side is worth."""
    if not (old.any() and new.any()):
        return Shift()
    n, m = (old.sum(), new.sum()) if rows is None else rows
    filled = old + new > 0
    p, q = old[filled] / old.sum(), new[filled] / new.sum()
    pooled = np.minimum((n * p + m * q) / (n + m), 1)
    inside = n * rel_entr(p, pooled) + m * rel_entr(q, pooled)
    # Each bucket against all the others finds a change in one bucket sooner than the G-test does.
    rest = np.maximum(1 - pooled, np.finfo(float).eps)
    alone = inside + n * rel_entr(1 - p, rest) + m * rel_entr(1 - q, rest)
    p_values = chdtrc(max(len(p) - 1, 1), max(2 * inside.sum(), 0)), len(p) * math.exp(-alone.max())
    noise = np.sqrt(pooled * rest * (1 / n + 1 / m) / (2 * math.pi)).sum()
    return Shift(_beyond(np.abs(p - q).sum() / 2, noise), 2 * min(p_values))


def shift_of_part(old: float, old_whole: float, new: float, new_whole: float) -> Shift:
    """Compare one share on the two sides, such as that of the filled cells."""
    return shift_of_shares(*np.maximum([[old, old_whole - old], [new, new_whole - new]], 0))


def rise_of_share(old: float, new: float, rows: tuple[float, float]) -> Shift:
    return shift_of_shares(np.array([old, 1 - old]), np.array([new, 1 - new]), rows) if new > old else Shift()


def shift_of_mean(gap: float, variances: tuple[float, float], rows: tuple[float, float]) -> Shift:
    """Test a `gap` between two means. The shift's size is the distance between two such bell curves."""
    if not gap:
        return Shift()
    # Either side may have missed a long tail that the other has, so each takes the larger variance. That of
    # the new rows is about the old mean, so that one far value proves nothing.
    variance = max(variances)
    error = math.sqrt(variance / rows[0] + max(variances[0], variances[1] + gap**2) / rows[1])
    size = erf(_beyond(gap, error) / math.sqrt(8 * variance)) if variance else 1.0
    return Shift(float(size), float(2 * ndtr(-abs(gap) / error)) if error else 1.0)


def rise_of_variance(old: float, new: Array, rows: tuple[float, float]) -> Shift:
    """Test whether the variance has risen.

    `new` holds the variances of random groups of the new rows, whose scatter shows how long the tails are.
    A fall cannot be tested: it looks just like a training set that had one far value.
    """
    if len(new) < 2 or not new.mean() > old:
        return Shift()
    old, new = old / new.mean(), new / new.mean()
    error = new.std(ddof=1) * math.sqrt((1 + rows[1] / rows[0]) / len(new))
    ratio = min(max(1 - _beyond(1 - old, error), 1e-30), 1 - 1e-9)
    crossing = math.sqrt(math.log(ratio) / (ratio - 1))  # where the bell curves meet, in the narrower's units
    size = 2 * (ndtr(crossing) - ndtr(crossing * math.sqrt(ratio)))
    return Shift(float(size), float(stdtr(len(new) - 1, (old - 1) / error)) if error else 0.0)
