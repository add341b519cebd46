"""Offer candidate terms for columns of numbers, categories or dates."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from tallybayes._columns.cells import is_placeholder, looks_like_number
from tallybayes._columns.column import number_distinct
from tallybayes._columns.dates import DAY, WEEK, YEAR, DateNotation, part_of, seconds
from tallybayes._columns.table import Table
from tallybayes._families.categorical import levels_of
from tallybayes._families.ratios import BANDWIDTHS, VIEWS
from tallybayes._families.tuned_tables import Binned, TunedCategorical, TunedDate
from tallybayes._limits import TABLE_CELLS
from tallybayes._model.block import Block
from tallybayes._terms.axes import Bins, Categories, calendar_bins
from tallybayes._terms.layout import GridLayout
from tallybayes._tuning.coded import Coded, cuts
from tallybayes._tuning.holdout import Cycles
from tallybayes._tuning.sample import LEAST_GAIN, Candidates, Sample
from tallybayes._tuning.screening import UNSCREENED_COLUMNS, screened_evidence, telling_columns
from tallybayes._types import Array, Name, Names

_BINS = 256

_ROWS_PER_CODE = 3
_FEWEST_CODES = 33  # Fewer values have a bin each, even in pairs.
_JAGGED = 3  # Codes beyond doubt say this many times as much as they do when blurred.
_MANY_CODES = 100  # With more, doing as well as when blurred is proof enough.
_MOST_CODED_COLUMNS = 32

_CYCLES = {"hour": DAY, "weekday": WEEK, "month": YEAR}
_FEWEST_CYCLES = 1.25
_STRAY_SHARE = 0.002  # This share of the dates, the latest, may be slips or stand for "never".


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
    for place, column in enumerate(columns):
        axis, codes = column.axis, column.codes
        # Each row is named by the last row with its code, which is the same however the values are named.
        lasts = np.zeros(axis.size, np.int32)
        lasts[codes] = np.arange(len(codes))
        if codes.min() < codes.max():
            places.setdefault(codes.tobytes() if axis.ordered else lasts[codes].tobytes(), place)
    return list(places.values())


def stored_axes(columns: Sequence[Coded], names: Names = ()) -> tuple[Names, list[Any], list[list[int]]]:
    """Return a block's columns, which begin with `names`, and its family's `axes` and `sources`."""
    read = dict.fromkeys([*names, *(name for column in columns for name in column.columns)])
    places = {name: j for j, name in enumerate(read)}
    sources = [[places[name] for name in column.columns] for column in columns]
    return names if len(names) == len(places) else tuple(places), [c.axis.stored() for c in columns], sources


def for_bins(
    columns: Sequence[Coded], sample: Sample, names: Names = (), family: type[Binned] = Binned
) -> Candidates:
    """Offer terms for binned columns. The block keeps those in `names`, and others that earn a weight.

    Of very many columns, only those that pass a screening get weights of their own. The rest share theirs.
    """
    kept = informative(columns)
    varied, owners = [columns[j] for j in kept], np.arange(len(kept))
    if len(varied) > UNSCREENED_COLUMNS:
        telling = telling_columns(varied, sample)
        owners[:], scored = len(telling), partial(screened_evidence, varied, len(telling))
        owners[telling], evidence = np.arange(len(telling)), scored(sample, telling)
        untuned, transient = np.tile(np.eye(VIEWS)[-1], len(telling) + 1), set()
    else:
        scored = partial(Sample.evidence, columns=varied, bandwidths=BANDWIDTHS, bell=True)
        # The plain model's share is the bell curve of each number as it stands.
        as_it_stands = [not (each.axis.part or each.axis.slope) for each in varied]
        evidence, untuned = scored(sample), np.outer(as_it_stands, np.eye(VIEWS)[-1]).ravel()
        transient = {j for j in range(len(untuned)) if varied[j // VIEWS].transient}

    def blocks(found: Array) -> list[Block]:
        weights, grown = both = np.zeros((2, len(columns), VIEWS))
        both[:, kept] = found.reshape(2, -1, VIEWS)[:, owners]
        firsts = {column.columns[0]: j for j, column in reversed(list(enumerate(columns)))}
        earned = np.flatnonzero(both.any(axis=(0, 2))).tolist()
        unread = set(names).difference(columns[j].columns[0] for j in earned)
        if not (used := sorted([*earned, *(firsts[name] for name in unread)])):
            return []
        own, axes, sources = stored_axes([columns[j] for j in used], names)
        return [
            Block(family(weights[used].tolist(), sample.unit, axes, sources, grown=grown[used].tolist()), own)
        ]

    return Candidates(evidence, untuned, blocks, scored, transient=transient, paired=varied, views=VIEWS)


def categories(names: Names, sample: Sample, tally: Any = None, are_codes: bool = False) -> list[Coded]:
    """Read columns as categories. `tally` is a blank one, with any levels that are declared."""
    family = TunedCategorical([0.0] * len(names), 1.0)
    tally = family.tally(len(names), 1) if tally is None else tally.blank(1)
    family.count(tally, sample.table, names, np.zeros_like(sample.y), np.ones(len(sample.y)))
    axes = [Categories(levels_of(tally, j)[0], are_codes) for j in range(len(names))]
    found = zip(names, axes, GridLayout(axes).reader(names).codes(sample.table), strict=True)
    return [Coded((name,), axis, codes) for name, axis, codes in found]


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
    untuned = np.full(len(kept), float(plain is not None))
    return Candidates(
        sample.evidence(varied), untuned, blocks, lambda rest: rest.evidence(varied), paired=varied
    )


def _repeat(numbers: Array) -> bool:
    numbers = numbers[numbers == numbers]
    return len(number_distinct(numbers + 0.0)[1]) <= len(numbers) / _ROWS_PER_CODE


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
    numbers, most = np.asfortranarray(read_numbers(sample.table, names)), most_bins(len(names), sample)

    def one(j: int) -> Coded:
        axis = choose_bins(numbers[:, j], most, lenient=True)
        return Coded((names[j],), axis, axis.codes(numbers[:, j]))

    return numbers, [*map(one, range(len(names)))]


def _merits_as_codes(
    columns: list[Coded], numbers: Array, varied: Collection[Names], sample: Sample
) -> tuple[Array, Array]:
    """Return how much better each column does as codes, and a mask of those that are codes beyond doubt.

    A measurement says far more once it is blurred.
    """
    distinct = [number_distinct(own) for own in numbers + 0.0]  # Adding zero takes the sign off a zero.
    as_codes = [
        Coded(each.columns, Categories([[]] * len(firsts)), codes)
        for each, (codes, firsts) in zip(columns, distinct, strict=True)
    ]
    prior, values = sample.fit([]), np.array([len(firsts) for _, firsts in distinct])
    sharp = sample.gains(sample.evidence(as_codes), prior)
    smooth, smoother = sample.gains(sample.evidence(columns, BANDWIDTHS[1:]), prior).reshape(-1, 2).T
    tried = (values >= _FEWEST_CODES) & [each.columns in varied for each in columns]
    many = tried & (values > _MANY_CODES) & (sharp > np.maximum(smooth - LEAST_GAIN, LEAST_GAIN))
    return tried * (sharp + LEAST_GAIN - smooth), many | (sharp > _JAGGED * (smoother + LEAST_GAIN))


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
    varied = {each.columns for each in measurements.paired}
    merits, certain = _merits_as_codes([columns[j] for j in repeating], numbers.T[repeating], varied, sample)
    merits[[worded[j] for j in repeating]] = np.inf
    best = np.sort(np.argsort(-merits, kind="stable")[:_MOST_CODED_COLUMNS])
    coded = tuple(names[repeating[place]] for place in best if merits[place] > 0)
    for place in np.flatnonzero(certain):
        columns[repeating[place]].are_codes = True
    as_codes = for_categories(categories(coded, sample, are_codes=True) if coded else [], sample)
    return [measurements, as_codes, *words]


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
    columns = [Coded((name,), position, position.codes(moments))]
    start, end = np.quantile(known, [_STRAY_SHARE, 1 - _STRAY_SHARE])
    for part, cycle in _CYCLES.items():
        axis = calendar_bins(part, notation, lenient=True)
        codes = axis.codes(part_of(moments, part))
        if end - start > _FEWEST_CYCLES * cycle:
            columns.append(Coded((name,), axis, codes, Cycles(cycle, moments - start)))
        elif cycle == DAY:  # The column may hold times without dates.
            columns.append(Coded((name,), axis, codes))
    return for_bins(columns, sample, () if optional else block.columns, TunedDate)
