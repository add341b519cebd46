"""Work out a tuned table's statistics, which estimation applies to bins and tuning to held-out rows.

The class is the first axis of every array. Counts are in rows of typical weight.
"""

from typing import Any

import numpy as np

from tallybayes._terms.axes import Bins
from tallybayes._types import Array

# Neighbouring bins are blurred by these standard deviations, as shares of a column's range of ranks.
BANDWIDTHS = (0.0, 0.03, 0.12)
PAIR_BANDWIDTHS = (0.02, 0.08)
# These pseudo-rows pull a bin toward giving no evidence, and a pair's toward its columns' independence.
SMOOTHING, PAIR_SMOOTHING = 4.0, 6.0
_LEAST_PSEUDO_ROWS = 0.25  # Every class has at least so many in a category.
VIEWS = len(BANDWIDTHS) + 1  # A numeric column has so many, of which the last is a bell curve.
PAIR_VIEWS = len(PAIR_BANDWIDTHS) + 1  # The last is the joint evidence, at the first bandwidth.
_JOINT_SMOOTHING = 1.0
_TRACE = 1e-3  # This much of a row, or of a ratio, keeps divisions and logarithms finite.


def bin_ratio(counts: Array, shares: Array, smoothing: Any = SMOOTHING, expected: Any = 1) -> Array:
    """Return P(bin | class) / P(bin), shrunk toward `expected`, given the classes' shares of all rows."""
    return (counts / shares + smoothing * expected) / (counts.sum(axis=0) + smoothing)


def category_ratio(counts: Array, shares: Array) -> Array:
    """Return a category's ratio. It has no neighbours to borrow from, so a rare class is smoothed more."""
    return bin_ratio(counts, shares, np.maximum(SMOOTHING, _LEAST_PSEUDO_ROWS / shares))


def interaction(counts: Array, first: Array, second: Array, shares: Array) -> Array:
    """Return the logarithm of a pair's ratio over what its two columns' own ratios imply."""
    expected = first * second
    expected /= (expected * shares).sum(axis=0)
    observed = bin_ratio(counts, shares, PAIR_SMOOTHING, expected)
    return np.log(observed / expected) * counts.any(axis=0)  # An empty cell gives exactly nothing.


def joint_evidence(counts: Array, shares: Array) -> Array:
    """Score a pair's cell as a category of its own, which can overrule its columns where they mislead."""
    return np.log(bin_ratio(counts, shares, _JOINT_SMOOTHING))


def powers(axis: Bins) -> Array:
    """Return 1, the middle and its square for each bin, and zeros for the codes that are no numbers."""
    edges = axis.edges[: axis.ordered - 1]
    if len(edges) > 1:
        inner = (edges - edges[len(edges) // 2]) / (edges[-1] - edges[0])
        ends = np.concatenate([[2 * inner[0] - inner[1]], inner, [2 * inner[-1] - inner[-2]]])
        middles = (ends[1:] + ends[:-1]) / 2
    else:
        middles = np.arange(len(edges) + 1) - 0.5
    return np.hstack([[np.ones_like(middles), middles, middles**2], np.zeros((3, axis.size - len(middles)))])


def bell_ratio(moments: Array, at: Array, shares: Array) -> Array:
    """Return the ratio of normal densities at some bins' powers, given each class's sums of those powers.

    Variances are shrunk toward the pooled one, and ratios are kept off zero, so no outlier settles a row.
    """
    rows, sums, squares = moments
    overall = sums.sum(axis=0) / (rows.sum(axis=0) + _TRACE)
    means = (sums + _TRACE * overall) / (rows + _TRACE)
    scatter = np.maximum(squares - means * (2 * sums - means * rows), 0)
    pooled = scatter.sum(axis=0) / (rows.sum(axis=0) + _TRACE) + _TRACE**2
    variances = (scatter + SMOOTHING * pooled) / (rows + SMOOTHING - 1)
    logs = -0.5 * ((at[1] - means) ** 2 / variances + np.log(variances))
    densities = np.exp(np.maximum(logs - logs.max(axis=0), -50))
    return 1 + at[0] * (1 - _TRACE) * (densities / (densities * shares).sum(axis=0) - 1)


def shares_of(weights: Array) -> Array:
    return np.maximum(weights / weights.sum(), 1e-100)


def check_weights(weights: Any, shape: tuple[int, ...], unit: float = 1.0, grown: Any = None) -> None:
    """Raise ValueError unless weights of this shape and their unit are sound, as a file's may not be."""
    array = np.array([weights, weights if grown is None else grown])
    numeric = array.dtype.kind in "fi" and (np.abs(array, dtype=float) < 1e100).all()
    if not numeric or array.shape[1:] != shape or not 0 < unit < np.inf:
        raise ValueError("its tuned weights do not fit its columns")
