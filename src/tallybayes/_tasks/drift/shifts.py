"""Measure how far two samples' shares, means or variances lie apart, and test that against chance."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, chdtrc, erf, ndtr, rel_entr, stdtr

from tallybayes._types import Array

LEAST_SHIFT = 0.05  # enough rows make any difference significant, but a smaller one seldom matters
_AMPLE = 20  # A bucket that expects so many rows on each side adds a plain chi-squared term to G.


class Shift(NamedTuple):
    size: float = 0.0  # the total variation distance: the share of the rows that would have to change
    p_value: float = 1.0
    least: float = LEAST_SHIFT  # the smallest size that counts as drift
    possible: bool = True  # If not, no rows with these totals could fail the test, so it risks no alarm.


def _beyond(distance: float, noise: float) -> float:
    """Take from a distance what sampling alone would give, so that few rows do not look like a shift."""
    return math.sqrt(max(distance**2 - noise**2, 0))


def _divergence(old: Array, new: Array, share: float) -> Array:
    """Return half of each bucket's term of G, where the new side is expected to hold a `share` of it."""
    return rel_entr(old, (old + new) * (1 - share)) + rel_entr(new, (old + new) * share)


def _g_test(old: Array, new: Array, shrunk: float) -> float:
    """Return the p-value of the G-test, with the mean and the variance that G has at these very totals.

    Where a few rows are expected in each bucket, G lies well above the textbook's chi-squared. Counts that
    have been `shrunk` by some factor, to allow for bursts, have lost that excess in proportion.
    """
    share = new.sum() / (old.sum() + new.sum())
    lesser, totals = min(share, 1 - share), np.maximum((old + new).round(), 1)
    small = totals[totals * lesser < _AMPLE, None]
    counts = np.minimum(every := np.arange(3 * _AMPLE), small)  # These are the lesser side's.
    ways = -betaln(counts + 1, small - counts + 1) - np.log1p(small)
    chances = np.exp(ways + counts * math.log(lesser) + (small - counts) * math.log1p(-lesser)) * (
        every <= small
    )
    terms = 2 * _divergence(small - counts, counts, lesser)
    means, ample = (chances * terms).sum(axis=1), len(totals) - len(small)
    freedom = ample + (chances * (terms - means[:, None]) ** 2).sum() / 2
    excess = (
        2 * _divergence(old, new, share).sum()
        - ample
        - np.minimum(means, np.maximum(means / shrunk, 1)).sum()
    )
    return float(chdtrc(max(freedom, 1), max(excess + max(freedom, 1), 0)))


def _each_against_the_rest(old: Array, new: Array) -> Array:
    """Return each bucket's p-value against all the others together, by G with Yates's correction."""
    n, m = old.sum(), new.sum()
    share = m / (n + m)
    half = np.clip(new - (old + new) * share, -0.5, 0.5)
    cells = np.maximum([[old + half, n - old - half], [new - half, m - new + half]], 0)
    return chdtrc(1, np.maximum(2 * _divergence(cells[0], cells[1], share).sum(axis=0), 0))


def shift_of_shares(old: Array, new: Array, rows: tuple[float, float] | None = None) -> Shift:
    """Compare counts in the same buckets. `rows` are how many independent draws each side is worth."""
    filled = old + new > 0
    if not (old.any() and new.any()) or filled.sum() == 1:
        return Shift(possible=False)
    n, m = (old.sum(), new.sum()) if rows is None else rows
    p, q = old[filled] / old.sum(), new[filled] / new.sum()
    pooled = np.minimum((n * p + m * q) / (n + m), 1)
    rest = np.maximum(1 - pooled, np.finfo(float).eps)
    # Each bucket against all the others finds a change in one bucket sooner than the G-test does.
    sides, alone = (n * p, m * q), _each_against_the_rest(n * p, m * q).min()
    p_value = (
        alone if len(p) == 2 else 2 * min(_g_test(*sides, min(old.sum() / n, new.sum() / m)), len(p) * alone)
    )
    noise = np.sqrt(pooled * rest * (1 / n + 1 / m) / (2 * math.pi)).sum()
    return Shift(_beyond(np.abs(p - q).sum() / 2, noise), p_value)


def shift_of_part(old: float, old_whole: float, new: float, new_whole: float) -> Shift:
    """Compare one share on the two sides, such as that of the filled cells."""
    return shift_of_shares(*np.maximum([[old, old_whole - old], [new, new_whole - new]], 0))


def rise_of_unseen(counts: Array, holders: Array, unseen: float, draws: tuple[float, float]) -> Shift:
    """Test whether a larger share of the new values or words is unseen than the old rows foretell.

    Had an old row come as a new one, what it alone holds would have been unseen. That is the estimate of Good
    and Turing. It is less certain than a plain share, the more keys lie in just two rows.
    """
    once, twice = (counts[rows].sum() / counts.sum() for rows in (holders <= 1, holders == 2))
    if unseen <= once:
        return Shift()
    plain = once * (1 - once) + 1 / draws[0]
    shares = np.array([[once, 1 - once], [unseen, 1 - unseen]])
    shift = shift_of_shares(shares[0], shares[1], (draws[0] * plain / (plain + twice), draws[1]))
    return shift._replace(p_value=shift.p_value / 2)  # Only a rise is tested.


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


def shift_of_vectors(gap: Array, covariances: tuple[Array, Array], rows: tuple[float, float]) -> Shift:
    """Test a `gap` between two mean vectors, after Chen and Qin. It needs no more rows than dimensions.

    The statistic is the gap's squared length, less what each row adds to that alone, so one far row proves
    nothing. By chance it is a weighted sum of chi-squares, whose first three moments give the p-value.
    """
    (old, new), (n, m) = covariances, rows
    if min(rows) < 2:
        return Shift(possible=False)
    # Either side may have missed a long tail, so each is taken to scatter as the two do together. Or it may
    # have met one, so each in turn is also taken to scatter as it does about the other's mean.
    between = np.outer(gap, gap)
    both = (n * old + m * new + between * n * m / (n + m)) / (n + m)
    alone = max(old.trace() / (n - 1) + new.trace() / (m - 1), both.trace() * (1 / n + 1 / m))
    if (excess := gap @ gap - alone) <= 0:
        return Shift()
    found = []
    for first, last in ((both, both), (old + between, both), (both, new + between)):
        noise = first / n + last / m
        second, third = np.vdot(noise, noise), np.vdot(noise @ noise.T, noise)
        freedom = second * (second / third) ** 2
        found.append((chdtrc(freedom, freedom + excess * second / third), math.sqrt(2 * second)))
    p_value, error = np.max(found, axis=0)
    variance = max(gap @ old @ gap, gap @ new @ gap) / (gap @ gap)  # This is along the gap.
    size = erf(math.sqrt(max(excess - 2 * error, 0) / (8 * variance))) if variance > 0 else 1.0
    return Shift(float(size), float(p_value))


def rise_of_variance(old: float, new: Array, freedom: float, rows: tuple[float, float]) -> Shift:
    """Test whether the variance has risen.

    `new` holds the variances of random groups of the new rows, whose scatter shows how long the tails are.
    Together they have so many degrees of `freedom`. They are taken to scatter at least as a bell's would.
    A fall cannot be tested: it looks just like a training set that had one far value.
    """
    if len(new) < 2 or not new.mean() > old:
        return Shift()
    old, new = old / new.mean(), new / new.mean()
    error = math.sqrt(max(new.var(ddof=1) / len(new), 2 / freedom) * (1 + rows[1] / rows[0]))
    ratio = min(max(1 - _beyond(1 - old, error), 1e-30), 1 - 1e-9)
    crossing = math.sqrt(math.log(ratio) / (ratio - 1))  # where the bell curves meet, in the narrower's units
    size = 2 * (ndtr(crossing) - ndtr(crossing * math.sqrt(ratio)))
    return Shift(float(size), float(stdtr(len(new) - 1, (old - 1) / error)))
