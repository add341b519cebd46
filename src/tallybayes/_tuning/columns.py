"""Offer candidate terms for columns of numbers, categories or dates, and for differences of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes._columns.cells import is_placeholder, looks_like_number
from tallybayes._columns.dates import DAY, WEEK, YEAR, DateNotation, part_of, seconds
from tallybayes._columns.table import Table
from tallybayes._families.categorical import levels_of
from tallybayes._families.ratios import BANDWIDTHS, VIEWS, bell_ratio, powers
from tallybayes._families.tuned_tables import Binned, TunedCategorical, TunedDate
from tallybayes._limits import TABLE_CELLS
from tallybayes._model.block import Block
from tallybayes._terms.layout import Bins, Categories, GridLayout, calendar_bins
from tallybayes._tuning.sample import LEAST_GAIN, Candidates, Coded, Sample
from tallybayes._tuning.weights import WeightFit
from tallybayes._types import Array, Name, Names

_BINS = 256

_ROWS_PER_CODE = 3
_FEWEST_CODES = 33  # Fewer values have a bin each, even in pairs.
_JAGGED = 3  # Codes beyond doubt say this many times as much as they do when blurred.
_MANY_CODES = 100  # With more, doing as well as when blurred is proof enough.
_MOST_CODED_COLUMNS = 32
_LEAST_CORRELATION, _FEWEST_VALUES = 0.75, 16  # Two columns need these for their difference to be tried.
_MOST_DIFFERENCES, _COMPARED_COLUMNS, _COMPARED_ROWS = 16, 256, 2000
_SAME_UNITS = 1.25  # Columns whose spreads differ by less than this factor are subtracted as they are.

_CYCLES = {"hour": DAY, "weekday": WEEK, "month": YEAR}
_FEWEST_CYCLES = 1.25
_STRAY_SHARE = 0.002  # This share of the dates, the latest, may be slips or stand for "never".


def cuts(rows: Array, most: int) -> Array:
    """Return the places of the values at which `most` bins end, given how many rows have each, in order."""
    if len(rows) <= most:
        return np.arange(len(rows) - 1)
    # By the square root, a crowded value does not use up the bins that the rarer ones need.
    widths = np.sqrt(rows)
    return np.flatnonzero(np.diff(((widths.cumsum() - widths / 2) / widths.sum() * most).astype(int)))


def choose_bins(numbers: Array, most: int, **options: Any) -> Bins:
    """Return at most `most` bins, whose edges lie halfway between values that occur."""
    values, rows = np.unique(numbers[numbers == numbers], return_counts=True)
    ends = cuts(rows, most)
    return Bins(np.unique(values[ends] / 2 + values[ends + 1] / 2), **options)


def most_bins(columns: int, sample: Sample) -> int:
    return int(np.clip(TABLE_CELLS // 8 // (sample.classes * columns), 4, _BINS))


def informative(columns: Sequence[Coded]) -> list[int]:
    """Return the places of the columns that vary, but for any that splits the rows as an earlier one does."""
    places: dict[bytes, int] = {}
    for place, (_, axis, codes, *_) in enumerate(columns):
        # Each row is named by the last row with its code, which is the same however the values are named.
        lasts = np.zeros(axis.size, np.int32)
        lasts[codes] = np.arange(len(codes))
        if codes.min() < codes.max():
            places.setdefault(codes.tobytes() if axis.ordered else lasts[codes].tobytes(), place)
    return list(places.values())


def _views(column: Coded) -> list[Array]:
    """Return a binned column's held-out evidence at each bandwidth, and then that of a bell curve."""
    axis, holdout = column.axis, column.holdout
    assert isinstance(axis, Bins)
    by_code = powers(axis)
    at = by_code.take(column.codes[: len(holdout.fold_of)], axis=1)
    by_fold = by_code @ holdout.count(column.codes, axis.size)
    moments = by_fold.transpose(1, 2, 0).take(holdout.fold_of, axis=2)
    bell = bell_ratio(moments - at[:, None] * holdout.own, at, holdout.shares)
    return [*column.evidence(BANDWIDTHS), np.log(bell.astype(np.float32))]


def stored_axes(columns: Sequence[Coded], names: Names = ()) -> tuple[Names, list[Any], list[list[int]]]:
    """Return a block's columns, which begin with `names`, and its family's `axes` and `sources`."""
    read = dict.fromkeys([*names, *(name for column in columns for name in column.columns)])
    places = {name: j for j, name in enumerate(read)}
    sources = [[places[name] for name in column.columns] for column in columns]
    return names if len(names) == len(places) else tuple(places), [c.axis.stored() for c in columns], sources


def for_bins(
    columns: Sequence[Coded], sample: Sample, names: Names = (), family: type[Binned] = Binned
) -> Candidates:
    """Offer terms for binned columns. The block keeps those in `names`, and others that earn a weight."""
    kept = informative(columns)

    def blocks(found: Array) -> list[Block]:
        weights, grown = both = np.zeros((2, len(columns), VIEWS))
        both[:, kept] = found.reshape(2, -1, VIEWS)
        firsts = {column.columns[0]: j for j, column in reversed(list(enumerate(columns)))}
        earned = np.flatnonzero(both.any(axis=(0, 2))).tolist()
        unread = set(names).difference(columns[j].columns[0] for j in earned)
        if not (used := sorted([*earned, *(firsts[name] for name in unread)])):
            return []
        own, axes, sources = stored_axes([columns[j] for j in used], names)
        return [
            Block(family(weights[used].tolist(), sample.unit, axes, sources, grown=grown[used].tolist()), own)
        ]

    varied = [columns[j] for j in kept]
    evidence = [view for views in sample.map(_views, varied) for view in views]
    # The plain model's share is the bell curve of each number as it stands.
    as_it_stands = [not (each.axis.part or each.axis.slope) for each in varied]
    untuned = np.outer(as_it_stands, np.eye(VIEWS)[-1]).ravel()
    transient = {j for j in range(len(evidence)) if varied[j // VIEWS].transient}
    return Candidates(evidence, untuned, blocks, transient=transient, paired=varied, views=VIEWS)


def categories(names: Names, sample: Sample, tally: Any = None, are_codes: bool = False) -> list[Coded]:
    """Read columns as categories. `tally` is a blank one, with any levels that are declared."""
    family = TunedCategorical([0.0] * len(names), 1.0)
    tally = family.tally(len(names), 1) if tally is None else tally.blank(1)
    family.count(tally, sample.table, names, np.zeros_like(sample.y), np.ones(len(sample.y)))
    axes = [Categories(levels_of(tally, j)[0], are_codes) for j in range(len(names))]
    found = zip(names, axes, GridLayout(axes).reader(names).codes(sample.table), strict=True)
    return [Coded((name,), axis, codes, sample.holdout) for name, axis, codes in found]


def for_categories(columns: Sequence[Coded], sample: Sample, plain: Block | None = None) -> Candidates:
    """Offer terms for categories. The block keeps all of the `plain` one, or those that earn a weight."""
    kept = informative(columns)

    def blocks(found: Array) -> list[Block]:
        both = np.zeros((2, len(columns)))
        both[:, kept] = found
        used = list(range(len(columns))) if plain else np.flatnonzero(both[0]).tolist()
        weights, grown = both[:, used].tolist()
        family = TunedCategorical(weights, sample.unit, grown)
        if plain:
            return [Block(family, plain.columns, plain.tally.blank(0))]
        return [Block(family, tuple(columns[j].columns[0] for j in used))] if used else []

    varied = [columns[j] for j in kept]
    evidence = sample.map(lambda column: column.evidence([0])[0], varied)
    return Candidates(evidence, np.full(len(kept), float(plain is not None)), blocks, paired=varied)


def _repeat(numbers: Array) -> bool:
    numbers = numbers[numbers == numbers]
    return len(np.unique(numbers)) <= len(numbers) / _ROWS_PER_CODE


def _count_words(table: Table, name: Name, numbers: Array) -> int:
    """Return how many different words a column of numbers holds, other than those that stand for a gap."""
    if not len(gaps := np.flatnonzero(numbers != numbers)):
        return 0
    strings = (value for value in table.column(name)[gaps].distinct()[1] if isinstance(value, str))
    return sum(not (is_placeholder(value) or looks_like_number(value)) for value in strings)


def read_numbers(table: Table, names: Names) -> Array:
    """Return some columns' numbers. A word is missing, but refused if most of a column's values are words."""
    numbers = table.quiet_numbers(names)
    for name, own in zip(names, numbers.T, strict=True):
        if (words := _count_words(table, name, own)) and words > len(np.unique(own[own == own])):
            table.numbers([name])
    table.check_unusual(numbers, names)
    return numbers


def binned(names: Names, sample: Sample) -> tuple[Array, list[Coded]]:
    """Return some columns' numbers, and those columns in bins. A word is missing, as an empty cell is."""
    numbers, most = read_numbers(sample.table, names), most_bins(len(names), sample)

    def one(j: int) -> Coded:
        axis = choose_bins(numbers[:, j], most, lenient=True)
        return Coded((names[j],), axis, axis.codes(numbers[:, j]), sample.holdout)

    return numbers, sample.map(one, range(len(names)))


def for_numbers(block: Block, sample: Sample) -> list[Candidates]:
    """Offer numbers in bins and, where they are whole and repeat, or stand among words, as categories too."""
    names = block.columns
    numbers, columns = binned(names, sample)
    worded = [_count_words(sample.table, name, own) > 0 for name, own in zip(names, numbers.T, strict=True)]
    whole = [not (own.round() != own)[own == own].any() for own in numbers.T]
    repeating = [j for j in range(len(names)) if (worded[j] or whole[j]) and _repeat(numbers[:, j])]
    measurements = for_bins(columns, sample, names)
    # Each different number becomes a category too, so numbers that seldom repeat must be worth that.
    rare = tuple(name for j, name in enumerate(names) if worded[j] and j not in repeating)
    words = [for_categories(categories(rare, sample), sample)] if rare else []
    words = [each._replace(paired=(), on_trial=True) for each in words]
    if not repeating:
        return [measurements, *words]
    prior, varied = sample.fit([]), {each.columns for each in measurements.paired}
    certain: set[Names] = set()  # These columns are codes beyond doubt.

    def merit(j: int) -> float:
        """Return how much better the column does as codes. A measurement says far more once blurred."""
        values, codes = np.unique(numbers[:, j], return_inverse=True)
        as_codes = columns[j]._replace(axis=Categories([[]] * len(values)), codes=codes)
        terms = [*as_codes.evidence([0]), *columns[j].evidence(BANDWIDTHS[1:])]
        sharp, smooth, smoother = (sample.gain(term, prior) for term in terms)
        tried = len(values) >= _FEWEST_CODES and columns[j].columns in varied
        many = tried and len(values) > _MANY_CODES and sharp > max(smooth - LEAST_GAIN, LEAST_GAIN)
        if many or sharp > _JAGGED * (smoother + LEAST_GAIN):
            certain.add(columns[j].columns)
        return np.inf if worded[j] else sharp + LEAST_GAIN - smooth if tried else 0.0

    merits = np.array(sample.map(merit, repeating))
    best = np.sort(np.argsort(-merits, kind="stable")[:_MOST_CODED_COLUMNS])
    coded = tuple(names[repeating[place]] for place in best if merits[place] > 0)
    paired = [each._replace(are_codes=each.columns in certain) for each in measurements.paired]
    measurements = measurements._replace(paired=paired)
    as_codes = for_categories(categories(coded, sample, are_codes=True) if coded else [], sample)
    return [measurements, as_codes, *words]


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


def for_differences(singles: Sequence[Coded], sample: Sample, fit: WeightFit) -> Candidates:
    """Offer the gaps between columns that move together, which may be too fine for a pair's bins."""
    measured = [
        each
        for each in singles
        if each.axis.ordered > _FEWEST_VALUES and not (each.axis.part or each.are_codes)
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
        most = most_bins(_MOST_DIFFERENCES, sample)
        axis = choose_bins((gaps / step).round() * step, most, slope=slope, lenient=True)
        column = Coded((names[first], names[second]), axis, axis.codes(gaps), sample.holdout)
        return column if sample.gain(column.evidence(BANDWIDTHS[1:2])[0], fit) > LEAST_GAIN else None

    compared = numbers[:_COMPARED_ROWS]
    compared = np.where(np.isnan(compared).all(axis=0), 0, compared)
    return for_bins([each for each in sample.map(on_trial, _correlated(compared)) if each], sample)


def _position_bins(moments: Array, most: int, notation: DateNotation) -> Bins:
    """Return bins of the position in time, of which the last begins where the sample ends."""
    end = np.quantile(moments, 1 - _STRAY_SHARE, method="higher")
    edges = choose_bins(moments[moments <= end], most).edges
    return Bins(np.unique([*np.ceil(edges), end + 1]), part="time", notation=notation, lenient=True)


def for_date(block: Block, sample: Sample, optional: bool) -> Candidates:
    """Offer a date's position in time, and its hour, weekday and month.

    Each part is judged on other cycles than it was counted in: a month, on other years. Otherwise it would
    be rewarded for knowing which day a row is from, which no later row can use.
    """
    ((name, notation),) = block.family.dates(block.columns).items()
    moments = seconds(sample.table.column(name), notation)
    known = moments[moments == moments] if (moments == moments).any() else np.zeros(1)
    position = _position_bins(known, most_bins(len(_CYCLES) + 1, sample), notation)
    columns = [Coded((name,), position, position.codes(moments), sample.holdout)]
    start, end = np.quantile(known, [_STRAY_SHARE, 1 - _STRAY_SHARE])
    for part, cycle in _CYCLES.items():
        axis = calendar_bins(part, notation, lenient=True)
        codes = axis.codes(part_of(moments, part))
        if end - start > _FEWEST_CYCLES * cycle:
            holdout = sample.holdout.split_by((moments - start) // cycle)
            columns.append(Coded((name,), axis, codes, holdout, cycle))
        elif cycle == DAY:  # The column may hold times without dates.
            columns.append(Coded((name,), axis, codes, sample.holdout))
    return for_bins(columns, sample, () if optional else block.columns, TunedDate)
