"""Find what stands out in a column's counts, and say it in a sentence that is true of the training rows."""

import math
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import is_number_key
from tallybayes._columns.dates import spelt
from tallybayes._families.summary import FEWEST_HOLDERS
from tallybayes._formats import compared, number, rate, whole_percent
from tallybayes._tasks.cards.counted import Averages, Counted, Ranges, Values
from tallybayes._terms.base import TINY, finite_log
from tallybayes._terms.layout import Bins
from tallybayes._terms.lookup import BLANK, FILLED
from tallybayes._types import Array, Label

FEWEST_ROWS = 20  # No sentence, and no point of a curve, rests on fewer.
_FEWEST_OF_CLASS = 10  # So many of a sentence's rows are of its class.
_CHANCE = 0.001  # At most about this share of the columns that tell nothing get a sentence.
_MARKED = 1.15  # Odds that are multiplied by less are not worth pointing out, however many the rows.
_NEARLY = 0.9  # A simpler range is preferred if it has this share of the best one's merit.
_PREFERRED = 3  # The rarer of two classes gets the sentence unless the other's has so many times the merit.
_MOST_GROUPS = 24

Words = tuple[str, ...]  # The pieces are by turns our own words and the user's names, and ours come first.


class Population(NamedTuple):
    """These are all the training rows, with which some of them are compared."""

    classes: list[Label]
    rows: Array  # The weight of all the rows comes first, and then that of each class.
    unit: float  # An average row weighs this much.
    multilabel: bool

    @property
    def shares(self) -> Array:
        return self.rows[1:] / self.rows[0]

    @property
    def focus(self) -> int | None:
        """The rarer of just two classes, which says all that there is to say of the other."""
        return int(1 - self.rows[:0:-1].argmin()) if len(self.classes) == 2 and not self.multilabel else None

    @property
    def interest(self) -> Array:
        """How far a sentence about each class is preferred."""
        return np.where(np.arange(len(self.classes)) == self.focus, _PREFERRED, 1)

    def introduction(self, k: int) -> str:
        """Return the words that come before a class's name, which may otherwise read as a figure."""
        return "the label " if self.multilabel else "class " * is_number_key(str(self.classes[k]))

    @property
    def noun(self) -> str:
        return "rows" if math.isclose(self.unit, 1) else "weighted rows"

    def is_marked(self, counts: Array) -> Array:
        """Return a mask of the classes whose odds in some sets of rows are raised enough to matter."""
        shares = shares_in(counts)
        return shares * (1 - self.shares) > _MARKED * self.shares * (1 - shares)

    def clarity(self, counts: Array) -> Array:
        """Return how clearly each class is commoner in each set of rows than in the rest, or else zero.

        That is the statistic of the G-test, which is about the square of a number of standard errors.
        """
        inside, outside = (
            own[:, :1] * divergence(shares_in(own), self.shares)
            for own in (counts, np.maximum(self.rows - counts, 0))
        )
        return 2 * (inside + outside) / self.unit * (shares_in(counts) > self.shares)


def shares_in(counts: Array) -> Array:
    """Return each class's share of some sets of rows."""
    return np.clip(counts[..., 1:] / np.maximum(counts[..., :1], TINY), 0, 1)


def divergence(shares: Array, overall: Array) -> Array:
    """Return how far some shares lie from those overall, as the Kullback-Leibler divergence of two coins."""
    sides = (shares, overall), (1 - shares, 1 - overall)
    return np.maximum(sum(own * (finite_log(own) - finite_log(usual)) for own, usual in sides), 0)


class Sentence(NamedTuple):
    """A sentence compares one class's share or average with that of all the rows."""

    words: Words
    k: int  # This is the index of its class.
    merit: float  # Of several sentences about a column, the one with the most is chosen.
    span: tuple[int, ...] = ()  # If it is about some bins, these are the first and the one after the last.

    def __str__(self) -> str:
        return "".join(self.words)


def sentence_about(column: str, counted: Counted, population: Population) -> Sentence | None:
    """Return the clearest thing that some counts say, or None if chance could well have made all of it."""
    if isinstance(counted, Averages):
        return _of_averages(column, counted, population)
    if isinstance(counted, Values):
        sets, holders = counted.counts, counted.holders
    else:
        spans = _spans(counted, population)
        below = np.vstack([0 * counted.missing, counted.counts.cumsum(axis=0)])
        sets = below[spans[:, 1]] - below[spans[:, 0]]
        holders = sets[:, 0] / population.unit
    sets, holders = np.vstack([sets, counted.missing]), np.append(holders, np.inf)
    # Heavy rows are no more evidence than light ones.
    lightness = np.minimum(holders * population.unit / np.maximum(sets[:, 0], TINY), 1)[:, None]
    rows = sets * lightness / population.unit + 1e-6
    clear = _beyond_chance(population.clarity(sets) * lightness) & population.is_marked(sets)
    clear &= (rows[:, :1] >= FEWEST_ROWS) & (rows[:, 1:] >= _FEWEST_OF_CLASS)
    # Most of the rows never differ much from all of them, so what counts is how far a set itself stands out.
    merits = clear * rows[:, :1] * divergence(shares_in(sets), population.shares) * population.interest
    if not merits.any():
        return None
    i, k = map(int, np.unravel_index(merits.argmax(), merits.shape))
    span: tuple[int, ...] = ()
    if i == len(sets) - 1:
        condition: Words = ("Where ", column, f" has no {lacking(counted)}")
    elif isinstance(counted, Values):
        condition = _has_value(column, counted.names[i], counted.part)
    else:
        near = np.flatnonzero(merits[:-1, k] >= _NEARLY * merits[i, k]).tolist()
        i = min(near, key=lambda each: (_intricacy(counted, *spans[each]), -merits[each, k]))
        span = tuple(spans[i].tolist())
        condition = _in_range(column, counted, *span)
    return Sentence(_joined(condition, _share_of(sets[i], k, population)), k, float(merits[i, k]), span)


def _beyond_chance(clarity: Array) -> Array:
    """Return a mask of the tests that are clearer than chance would make any of so many."""
    return clarity > 2 * math.log(clarity.size / _CHANCE) - 4


def _joined(first: Words, second: Words) -> Words:
    return (*first[:-1], first[-1] + second[0], *second[1:])


def _share_of(counts: Array, k: int, population: Population) -> Words:
    shares = float(shares_in(counts)[k]), float(population.shares[k])
    own, overall = map(whole_percent if shares[0] - shares[1] > 0.03 and shares[1] > 0.02 else rate, shares)
    rows = f"{number(counts[0])} {population.noun}"
    figure = f"all {rows}" if shares[0] == 1 else f"{own} of {rows}"
    ending = f" is likelier: {figure}, against {overall} overall."
    return f", {population.introduction(k)}", str(population.classes[k]), ending


def lacking(counted: Counted) -> str:
    """Name what a row lacks if it is counted as missing."""
    if isinstance(counted, Values):
        return counted.part or "value"
    return "date" if counted.part else "number"


def _has_value(column: str, value: str, part: str | None) -> Words:
    if value in (BLANK, FILLED):
        return "Where ", column, f" is {value.strip('()')}"
    return "Where ", column, " is marked " if part else " is ", value, ""


def _of_averages(column: str, counted: Averages, population: Population) -> Sentence | None:
    if counted.variances is None or not counted.variances[0] > 0:
        return None
    rows, others = counted.rows[1:] / population.unit, (counted.rows[0] - counted.rows[1:]) / population.unit
    enough = (rows + 1e-6 >= FEWEST_ROWS) & (others + 1e-6 >= FEWEST_ROWS)
    clarity = clarity_of_means(counted, population) * enough
    if not (merits := _beyond_chance(clarity) * clarity).any():
        return None
    # The averages of two classes mirror each other, so the rarer one says it all.
    k = (
        population.focus
        if population.focus is not None and merits[population.focus]
        else int(merits.argmax())
    )
    own, overall = written_means(counted, [k + 1, 0])
    verb = "has a geometric mean of" if counted.logarithmic else "averages"
    which = "with the label" if population.multilabel else "of class"
    middle = f" {verb} {own} in the {number(counted.rows[k + 1])} {population.noun} {which} "
    words = "", column, middle, str(population.classes[k]), f", against {overall} overall."
    return Sentence(words, k, float(merits[k]))


def clarity_of_means(counted: Averages, population: Population) -> Array:
    """Return how many standard errors each class's mean lies from that of all the rows, squared.

    A class's own variance counts if it is the larger, so that no outlier makes the difference.
    """
    assert counted.variances is not None
    rows = counted.rows[1:] / population.unit
    variances = np.maximum(counted.variances[1:], max(counted.variances[0], TINY))
    others = np.maximum(1 - counted.rows[1:] / max(counted.rows[0], TINY), 1e-9)
    return rows * np.where(rows > 0, counted.means[1:] - counted.means[0], 0) ** 2 / variances / others


def written_means(counted: Averages, places: list[int]) -> list[str]:
    """Write some of the means in the column's own unit, with enough digits to tell them apart."""
    means = counted.means[places]
    return compared((np.exp(means) if counted.logarithmic else means).tolist())


def groups_of(counted: Ranges, population: Population, cuts: tuple[int, ...] = ()) -> Array:
    """Return the bounds of runs of bins that each have enough rows to show. They take in `cuts`."""
    rows = counted.counts[:, 0] / population.unit
    least = float(np.clip(rows.sum() / 3, FEWEST_HOLDERS, FEWEST_ROWS))
    if counted.part in (None, "time"):  # One crowded value must leave groups for the others.
        least = max(least, (rows.sum() - rows.max()) / np.clip(rows.sum() ** 0.4 / 1.5, 2, _MOST_GROUPS))
    bounds, below = [], np.append(0, rows.cumsum())
    for start, end in pairwise(sorted({0, *cuts, len(rows)})):
        bounds.append(start)
        for code in (start + np.flatnonzero(rows[start:end])).tolist():
            if min(below[code] - below[bounds[-1]], below[end] - below[code]) + 1e-6 >= least:
                bounds.append(code)
    return np.array([*bounds, len(rows)])


def _spans(counted: Ranges, population: Population) -> Array:
    """Return the ranges that a sentence may be about, each as its first bin and the one after its last."""
    rows, inner = counted.counts[:, 0] / population.unit, groups_of(counted, population)[1:-1].tolist()
    below = rows.cumsum() - rows
    cuts = np.flatnonzero((rows > 0) & (np.minimum(below, rows.sum() - below) + 1e-6 >= FEWEST_ROWS)).tolist()
    spans = [*((0, cut) for cut in cuts), *((cut, len(rows)) for cut in cuts), *combinations(inner, 2)]
    return np.array(spans, int).reshape(-1, 2)


def _ends(bins: Bins, start: int, end: int) -> tuple[str, str]:
    """Write the edges below and above some bins. An open end is an empty string."""
    return bins.spelt_edge(start - 1) if start else "", bins.spelt_edge(end - 1) if end < bins.missing else ""


def _intricacy(counted: Ranges, start: int, end: int) -> int:
    """Count the digits that a reader must remember of a range. The calendar's names are all as easy."""
    ends = _ends(counted.bins, start, end) if counted.part in (None, "time") else ()
    return sum(1 + len(each.replace(",", "").strip("-0.")) for each in ends if each)


def range_name(counted: Ranges, start: int, end: int) -> str:
    """Name some bins of a number, of a position in time, or of the calendar."""
    bins = counted.bins
    if bins.part in (None, "time"):
        return bins.range_name(start, end)
    filled = start + np.flatnonzero(counted.counts[start:end, 0])
    lowest, highest = {"hour": (0, 23), "weekday": (0, 6), "month": (1, 12)}.get(bins.part, (None, None))
    first = bins.edges[filled[0] - 1] if filled[0] else lowest
    last = bins.edges[filled[-1]] - 1 if filled[-1] < len(bins.edges) else highest
    if first is None or last is None:  # The outermost bins of the years are open.
        return bins.range_name(start, end)
    if bins.part == "hour":
        return f"{first:02.0f}:00 to {last:02.0f}:59"
    return " to ".join({spelt(each, bins.part): None for each in (first, last)})


def _in_range(column: str, counted: Ranges, start: int, end: int) -> Words:
    name, (low, high) = range_name(counted, start, end), _ends(counted.bins, start, end)
    if counted.part is None:
        phrase = f"is at least {low} and below {high}" if low and high else f"is {name}"
    elif counted.part == "time":
        phrase = f"is {low} or later, and before {high}" if low and high else f"is {name}"
    elif " to " in name:
        phrase = f"falls from {name}"
    else:
        phrase = f"falls {'on a ' if counted.part == 'weekday' else '' if ' ' in name else 'in '}{name}"
    return "Where ", column, f" {phrase}"
