"""The statistics of a tuned table, which estimation applies to bins and tuning to held-out rows.

The class is the first axis of every array. Counts are in rows of typical weight.
"""

from typing import Any

import numpy as np

from tallybayes._terms.grids import Axis
from tallybayes._types import Array

# The standard deviations by which neighbouring bins are blurred, as shares of a column's range of ranks.
BANDWIDTHS = (0.0, 0.03, 0.12)
PAIR_BANDWIDTHS = (0.02, 0.08)
# The pseudo-rows that pull a bin toward giving no evidence, and a pair's toward its columns' independence.
SMOOTHING, PAIR_SMOOTHING = 4.0, 6.0
_LEAST_PSEUDO_ROWS = 0.25  # of any one class, in a category
VIEWS = len(BANDWIDTHS) + 1  # of a numeric column: the last is a bell curve
_TRACE = 1e-3


def blurring(axis: Axis, counts: Array, bandwidth: float) -> Array:
    """A matrix of the share of each bin's counts that each other bin borrows. Missing cells stand apart."""
    kernel = np.eye(axis.size)
    if axis.ordered and bandwidth:
        rows = counts[:, : axis.missing].sum(axis=0)
        # Halfway between a bin's rank among the rows and among the bins, so that a crowded value, often
        # zero, stands apart without pressing all the others together.
        widths = (rows / (rows.sum() or 1) + 1 / len(rows)) / 2
        places = (widths.cumsum() - widths / 2) / bandwidth
        kernel[:-1, :-1] = np.exp(-0.5 * np.minimum((places[:, None] - places) ** 2, 100))
    return kernel


def blurred(axis: Axis, counts: Array, bandwidth: float) -> Array:
    return counts @ blurring(axis, counts, bandwidth) if axis.ordered and bandwidth else counts


def blurred_pair(first: Axis, second: Axis, counts: Array, bandwidth: float) -> Array:
    """Values outside a pair's categories are left empty, so that they give no evidence."""
    kernels = blurring(first, counts.sum(axis=2), bandwidth), blurring(second, counts.sum(axis=1), bandwidth)
    for axis, kernel in zip((first, second), kernels, strict=True):
        kernel[axis.missing + 1 :] = 0
    return kernels[0] @ counts @ kernels[1]


def ratio(counts: Array, shares: Array, smoothing: Any = SMOOTHING, expected: Any = 1) -> Array:
    """P(bin | class) / P(bin), shrunk toward `expected`. `shares` are the classes' shares of all rows."""
    return (counts / shares + smoothing * expected) / (counts.sum(axis=0) + smoothing)


def category_ratio(counts: Array, shares: Array) -> Array:
    """A category has no neighbours to borrow from, so a rare class needs more than its share of smoothing."""
    return ratio(counts, shares, np.maximum(SMOOTHING, _LEAST_PSEUDO_ROWS / shares))


def interaction(counts: Array, first: Array, second: Array, shares: Array) -> Array:
    """The logarithm of a pair's ratio over what its two columns' own ratios imply."""
    expected = first * second
    expected /= (expected * shares).sum(axis=0)
    observed = ratio(counts, shares, PAIR_SMOOTHING, expected)
    return np.log(observed / expected) * counts.any(axis=0)  # an empty cell gives exactly nothing


def powers(edges: Array) -> Array:
    """For each bin: 1, its middle and the square of that. Then zeros, for the missing cells."""
    if len(edges) > 1:
        inner = (edges - edges[len(edges) // 2]) / (edges[-1] - edges[0])
        ends = np.concatenate([[2 * inner[0] - inner[1]], inner, [2 * inner[-1] - inner[-2]]])
        middles = (ends[1:] + ends[:-1]) / 2
    else:
        middles = np.arange(len(edges) + 1) - 0.5
    return np.hstack([[np.ones_like(middles), middles, middles**2], np.zeros((3, 1))])


def bell_ratio(moments: Array, at: Array, shares: Array) -> Array:
    """The ratio of normal densities, given each class's sums of `powers`, at some of those `powers`.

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


def checked_weights(weights: Any, shape: tuple[int, ...], unit: float = 1.0) -> Array:
    """A family's fields may come from a file."""
    array = np.array(weights, float)
    if array.shape != shape or not (np.abs(array) < 1e100).all() or not 0 < unit < np.inf:
        raise ValueError("its tuned weights do not fit its columns")
    return array
