"""Find what stands out in a column's counts, and say it in a sentence that is true of the training rows."""

import math
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from tallybayes._columns.dates import spelt
from tallybayes._families.summary import FEWEST_HOLDERS, divergence
from tallybayes._formats import compared, number, rate, whole_percent
from tallybayes._tasks.cards.counted import (
    Averages,
    Counted,
    Population,
    Ranges,
    Values,
    shares_in,
)
from tallybayes._tasks.words import TellingWords
from tallybayes._terms.base import TINY
from tallybayes._terms.lookup import BLANK, FILLED
from tallybayes._types import Array

FEWEST_ROWS = 20  # No sentence, bold share or point of a curve rests on fewer.
_FEWEST_OF_CLASS = 10  # So many of a sentence's rows are of its class.
_CHANCE = 0.001  # At most about this share of the columns that tell nothing get a sentence.
_NEARLY = 0.9  # A simpler range is preferred if it has this share of the best one's merit.
_PREFERRED = 3  # Rows that favour the class in focus are chosen unless others have so many times the merit.
_SURE = math.log(2)  # A word with this merit at least doubles the odds, even allowing for chance.
_MOST_GROUPS, _QUOTED_WORDS = 24, 3

Wording = tuple[str, ...]  # Its strings are by turns our own words and the user's names, and ours come first.


class Sentence(NamedTuple):
    """A sentence says what in a column points to one class."""

    wording: Wording
    k: int  # This is the index of its class.
    merit: float  # Of several sentences about a column, the one with the most is chosen.
    span: tuple[int, ...] = ()  # If it is about some bins, these are the first and the one after the last.
    value: str | None = None  # If it is about one value, this is its name.

    def __str__(self) -> str:
        return "".join(self.wording)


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
    rows, shares = np.minimum(holders, sets[:, 0] / population.unit)[:, None] + 1e-6, shares_in(sets)
    clear = _beyond_chance(population.clarity(sets, holders))
    clear &= (rows >= FEWEST_ROWS) & (rows * shares >= _FEWEST_OF_CLASS)
    # Most of the rows never differ much from all of them, so what counts is how far a set itself stands out.
    merits = clear * rows * divergence(shares, population.shares) * _preferences(population)
    if not merits.any():
        return None
    i, k = map(int, np.unravel_index(merits.argmax(), merits.shape))
    span: tuple[int, ...] = ()
    value = None
    if i == len(sets) - 1:
        condition: Wording = (" has no mark" if counted.part == "mark" else " is missing",)
    elif isinstance(counted, Values):
        value, condition = counted.names[i], _has_value(counted, i)
    else:
        near = np.flatnonzero(merits[:-1, k] >= _NEARLY * merits[i, k]).tolist()
        i = min(near, key=lambda each: (_intricacy(counted, *spans[each]), -merits[each, k]))
        span = tuple(spans[i].tolist())
        condition = (_in_range(counted, *span),)
    merit, k = float(merits[i, k]), _subject(k, population)
    start = f"Of the {number(sets[i, 0])} {population.noun} where ", column, *condition
    ending = _share_of(float(shares[i, k]), k, population)
    return Sentence((*start[:-1], start[-1] + ending[0], *ending[1:]), k, merit, span, value)


def _preferences(population: Population) -> Array:
    return np.where(np.arange(len(population.classes)) == population.focus, _PREFERRED, 1)


def _subject(k: int, population: Population) -> int:
    """Return the class that a sentence names. Of two classes, every sentence names the same."""
    return population.focus if population.is_binary and population.focus is not None else k


def _beyond_chance(clarity: Array) -> Array:
    """Return a mask of the tests that are clearer than chance would make any of so many."""
    return clarity > 2 * math.log(clarity.size / _CHANCE) - 4


def _share_of(share: float, k: int, population: Population) -> Wording:
    usual = float(population.shares[k])
    own, overall = map(whole_percent if abs(share - usual) > 0.03 and usual > 0.02 else rate, (share, usual))
    figure = {0.0: "none", 1.0: "all"}.get(share, "only " * (share < usual) + own)
    verb = "have the label" if population.multilabel else "are in class"
    return f", {figure} {verb} ", str(population.classes[k]), f", against {overall} overall."


def _has_value(counted: Values, i: int) -> Wording:
    if (value := counted.names[i]) in (BLANK, FILLED):
        return (f" is {value.strip('()')}",)
    return " is marked " if counted.part else " is ", value, spellings_of(counted, i)


def spellings_of(counted: Values, i: int) -> str:
    """Return what follows a value's name, which is nothing unless it stands for several spellings."""
    return f" (in {counted.spellings[i]:,} spellings)" * (counted.spellings[i] > 1)


def sentence_about_words(column: str, bag: TellingWords, population: Population) -> Sentence | None:
    """Quote the best words of one class, or return None if the rows are too few to be sure of any word."""
    least = _FEWEST_OF_CLASS * population.unit
    sure = [
        [word for word in words if word.merit > _SURE and word.occurrences >= least][:_QUOTED_WORDS]
        for words in bag.by_class
    ]
    merits = np.array([sum(word.merit for word in words) for words in sure]) * _preferences(population)
    if not merits.any():
        return None
    k = int(merits.argmax())
    which = "the label" if population.multilabel else "class"
    *quoted, _ = listed([f'"{word.text}"' for word in sure[k]])
    verb = "point" if len(sure[k]) > 1 else "points"
    return Sentence(
        ("In ", column, ", ", *quoted, f" {verb} most clearly to {which} ", str(population.classes[k]), "."),
        k,
        0.0,
    )


def listed(names: list[str], more: int = 0) -> Wording:
    """Return some names with our words between them and after them, as in "a, b and 2 more"."""
    joints = [*[", "] * len(names), *([f" and {more:,} more"] if more else [" and ", ""])][-len(names) :]
    return tuple(each for pair in zip(names, joints, strict=True) for each in pair)


def _of_averages(column: str, counted: Averages, population: Population) -> Sentence | None:
    if counted.variances is None or not counted.variances[0] > 0:
        return None
    rows, others = counted.rows[1:] / population.unit, (counted.rows[0] - counted.rows[1:]) / population.unit
    enough = (rows + 1e-6 >= FEWEST_ROWS) & (others + 1e-6 >= FEWEST_ROWS)
    clarity = clarity_of_means(counted, population) * enough
    if not (merits := _beyond_chance(clarity) * clarity).any():
        return None
    k = int((merits * _preferences(population)).argmax())
    merit, k = float(merits[k]), subject if enough[subject := _subject(k, population)] else k
    own, overall = written_means(counted, [k + 1, 0])
    verb = "has a geometric mean of" if counted.logarithmic else "averages"
    which = "with the label" if population.multilabel else "of class"
    filled = " that have a value" * bool(counted.missing[k + 1])
    opening = f"In the {number(counted.rows[k + 1])} {population.noun} {which} "
    start = opening, str(population.classes[k]), f"{filled}, ", column
    return Sentence((*start, f" {verb} {own}, against {overall} overall."), k, merit)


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


def _intricacy(counted: Ranges, start: int, end: int) -> int:
    """Count the digits that a reader must remember of a range. The calendar's names are all as easy."""
    bins = counted.bins
    places = [code - 1 for code in (start, end) if 0 < code < bins.missing and bins.part in (None, "time")]
    return sum(1 + len(bins.spelt_edge(place).replace(",", "").strip("-0.")) for place in places)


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


def _in_range(counted: Ranges, start: int, end: int) -> str:
    name, verb = range_name(counted, start, end), "is" if counted.part in (None, "time") else "falls"
    if " to " in name:
        return f" {verb} from {name}"
    if verb == "is" or " " in name:
        return f" {verb} {name}"
    return f" falls {'on a' if counted.part == 'weekday' else 'in'} {name}"
