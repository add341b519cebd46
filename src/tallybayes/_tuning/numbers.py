"""The readings of numeric columns: as measurements, as codes, and as differences between two of them."""

from collections.abc import Sequence

import numpy as np

from tallybayes._columns.cells import is_placeholder, looks_like_number
from tallybayes._families.ratios import BANDWIDTHS
from tallybayes._model.block import Block
from tallybayes._terms.layout import Categories
from tallybayes._tuning.columns import (
    Coded,
    ColumnReading,
    categories,
    choose_bins,
    for_bins,
    for_categories,
    most_bins,
)
from tallybayes._tuning.sample import LEAST_GAIN, Sample
from tallybayes._tuning.weights import WeightFit
from tallybayes._types import Array, Name

_ROWS_PER_CODE = 3
_FEWEST_CODES = 33  # fewer values have a bin each, even in pairs
_MANY_CODES = 100  # with more, a word that turns up among them later is one more code
_JAGGED = 3  # codes beyond doubt say this many times as much as they do when blurred
_MOST_CODED_COLUMNS = 32
_LEAST_CORRELATION, _FEWEST_VALUES = 0.75, 16  # of two columns whose difference is tried
_MOST_DIFFERENCES, _COMPARED_COLUMNS, _COMPARED_ROWS = 16, 256, 2000
_SAME_UNITS = 1.25  # columns whose spreads differ by less than this factor are subtracted as they are


def _repeats_whole_numbers(numbers: Array) -> bool:
    numbers = numbers[numbers == numbers]
    if not (numbers == numbers.round()).all():
        return False
    return len(np.unique(numbers)) <= len(numbers) / _ROWS_PER_CODE


def _has_words(name: Name, numbers: Array, sample: Sample) -> bool:
    values = sample.table.column(name)[np.flatnonzero(numbers != numbers)].distinct()[1]
    return any(
        isinstance(value, str) and not (is_placeholder(value) or looks_like_number(value)) for value in values
    )


def for_numbers(block: Block, sample: Sample) -> list[ColumnReading]:
    names, most = block.columns, most_bins(len(block.columns), sample)
    numbers = sample.table.numbers(names, lenient=set(names))
    sample.table.check_unusual(numbers, names)

    def binned(j: int) -> Coded:
        axis = choose_bins(numbers[:, j], most)
        return Coded((names[j],), axis, axis.codes(numbers[:, j]), sample.holdout)

    columns = sample.map(binned, range(len(names)))
    measurements = for_bins(columns, sample, names)
    whole = [j for j in range(len(names)) if _repeats_whole_numbers(numbers[:, j])]
    if not whole:
        return [measurements]
    prior, varied = sample.fit([]), {each.columns for each in measurements.paired}

    def merit(j: int) -> float:
        """How much better the column does as codes. A measurement says far more once it is blurred."""
        values, codes = np.unique(numbers[:, j], return_inverse=True)
        as_codes = columns[j]._replace(axis=Categories([[]] * len(values)), codes=codes)
        terms = [*as_codes.evidence([0]), *columns[j].evidence(BANDWIDTHS[1:])]
        sharp, smooth, smoother = (sample.gain(term, prior) for term in terms)
        worded = _has_words(names[j], numbers[:, j], sample)
        tried = len(values) >= _FEWEST_CODES and columns[j].columns in varied
        # A word among codes is one more code. Among other numbers it is refused when the rows are counted.
        many = tried and len(values) > _MANY_CODES and sharp + LEAST_GAIN > smooth
        columns[j].axis.lenient = worded or many or sharp > _JAGGED * (smoother + LEAST_GAIN)
        return np.inf if worded else sharp + LEAST_GAIN - smooth if tried else 0.0

    merits = np.array(sample.map(merit, whole))
    best = np.sort(np.argsort(-merits, kind="stable")[:_MOST_CODED_COLUMNS])
    coded = tuple(names[whole[place]] for place in best if merits[place] > 0)
    return [measurements, for_categories(categories(coded, sample, are_codes=True) if coded else [], sample)]


def _correlated(numbers: Array) -> list[tuple[int, int, float]]:
    """The closest pairs of columns, each with the multiple of the second that is most like the first."""
    clipped = np.clip(numbers, *np.nanquantile(numbers, [0.01, 0.99], axis=0))
    centred = np.nan_to_num(clipped - np.nanmean(clipped, axis=0))
    spreads = centred.std(axis=0)
    centred /= np.where(spreads > 0, spreads, 1)
    correlations = np.triu(centred.T @ centred / len(centred), 1)
    closest = np.argsort(-np.abs(correlations), axis=None, kind="stable")[
        : min(len(spreads), _MOST_DIFFERENCES)
    ]
    found = []
    for first, second in zip(*np.unravel_index(closest, correlations.shape), strict=True):
        if abs(correlations[first, second]) >= _LEAST_CORRELATION:
            scale = spreads[first] / spreads[second]
            slope = 1.0 if 1 / _SAME_UNITS < scale < _SAME_UNITS else float(f"{scale:.3g}")
            found.append((first, second, slope if correlations[first, second] > 0 else -slope))
    return found


def for_differences(singles: Sequence[Coded], sample: Sample, fit: WeightFit) -> ColumnReading:
    """Where two columns move together, the gap between them may tell, and be too fine for a pair's bins."""
    measured = [
        each
        for each in singles
        if each.axis.ordered > _FEWEST_VALUES and not (each.axis.part or each.axis.lenient)
    ]
    names = tuple(each.columns[0] for each in measured[:_COMPARED_COLUMNS])
    if len(names) < 2:
        return for_bins([], sample)
    numbers = sample.table.numbers(names, lenient=set(names))

    def on_trial(pair: tuple[int, int, float]) -> Coded | None:
        first, second, slope = pair
        gaps = numbers[:, first] - slope * numbers[:, second]
        # Gaps that differ only by rounding must share a bin, or another machine might part them otherwise.
        step = 1e-6 * np.nanstd(numbers[:, first])
        axis = choose_bins((gaps / step).round() * step, most_bins(_MOST_DIFFERENCES, sample), slope=slope)
        column = Coded((names[first], names[second]), axis, axis.codes(gaps), sample.holdout)
        return column if sample.gain(column.evidence(BANDWIDTHS[1:2])[0], fit) > LEAST_GAIN else None

    compared = numbers[:_COMPARED_ROWS]
    compared = np.where(np.isnan(compared).all(axis=0), 0, compared)
    return for_bins([each for each in sample.map(on_trial, _correlated(compared)) if each], sample)
