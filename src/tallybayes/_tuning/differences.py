"""Offer candidate terms for the differences of numbers that move together."""

from collections.abc import Sequence

import numpy as np

from tallybayes._families.ratios import BANDWIDTHS
from tallybayes._tuning.coded import Coded
from tallybayes._tuning.columns import choose_bins, for_bins, most_bins
from tallybayes._tuning.sample import LEAST_GAIN, Candidates, Sample
from tallybayes._tuning.weights import WeightFit
from tallybayes._types import Array

_LEAST_CORRELATION, _FEWEST_VALUES = 0.75, 16  # Two columns need these for their difference to be tried.
_MOST_DIFFERENCES, _COMPARED_COLUMNS, _COMPARED_ROWS = 16, 256, 2000
_SAME_UNITS = 1.25  # Columns whose spreads differ by less than this factor are subtracted as they are.


def _correlated(numbers: Array) -> list[tuple[int, int, float]]:
    """Return the closest pairs of columns, each with the multiple of the second that best fits the first."""
    clipped = np.clip(numbers, *np.nanquantile(numbers, [0.01, 0.99], axis=0))
    centred = np.nan_to_num(clipped - np.nanmean(clipped, axis=0))
    spreads = centred.std(axis=0)
    centred /= np.where(spreads > 0, spreads, 1)
    correlations = np.triu(centred.T @ centred / len(centred), 1)
    most = min(len(spreads), _MOST_DIFFERENCES)
    closest = np.argsort(-np.abs(correlations), axis=None, kind="stable")[:most]
    found = []
    for first, second in zip(*np.unravel_index(closest, correlations.shape), strict=True):
        if abs(correlations[first, second]) >= _LEAST_CORRELATION:
            scale = spreads[first] / spreads[second]
            slope = 1.0 if 1 / _SAME_UNITS < scale < _SAME_UNITS else float(f"{scale:.3g}")
            found.append((first, second, slope if correlations[first, second] > 0 else -slope))
    return found


def differences(singles: Sequence[Coded], sample: Sample) -> list[Coded]:
    """Return the gaps between columns that move together, which may be too fine for a pair's bins."""
    measured = [
        each
        for each in singles
        if each.axis.ordered > _FEWEST_VALUES and not (each.axis.part or each.are_codes)
    ]
    names = tuple(each.columns[0] for each in measured[:_COMPARED_COLUMNS])
    if len(names) < 2:
        return []
    numbers = sample.table.numbers(names, lenient=set(names))

    def difference(first: int, second: int, slope: float) -> Coded:
        gaps = numbers[:, first] - slope * numbers[:, second]
        # Gaps that differ only by rounding must share a bin, or another machine might part them otherwise.
        step = 1e-6 * np.nanstd(numbers[:, first])
        most = most_bins(_MOST_DIFFERENCES, sample)
        axis = choose_bins((gaps / step).round() * step, most, slope=slope, lenient=True)
        return Coded((names[first], names[second]), axis, axis.codes(gaps))

    compared = numbers[:_COMPARED_ROWS]
    compared = np.where(np.isnan(compared).all(axis=0), 0, compared)
    return [difference(*pair) for pair in _correlated(compared)]


def for_differences(columns: Sequence[Coded], sample: Sample, fit: WeightFit) -> Candidates:
    """Offer those of the differences that would add to a fit."""
    gains = sample.gains(sample.evidence(columns, BANDWIDTHS[1:2]), fit)
    return for_bins([each for each, gain in zip(columns, gains, strict=True) if gain > LEAST_GAIN], sample)
