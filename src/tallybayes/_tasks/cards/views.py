"""Choose what a card shows of a column's counts: some of its values, or curves along it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import is_number_key
from tallybayes._families.summary import FEWEST_HOLDERS, Curves, divergence
from tallybayes._formats import counted as with_noun
from tallybayes._tasks.cards.counted import (
    Averages,
    Counted,
    Population,
    Ranges,
    Values,
    shares_in,
)
from tallybayes._tasks.cards.sentences import (
    FEWEST_ROWS,
    Sentence,
    clarity_of_means,
    groups_of,
    range_name,
    spellings_of,
    written_means,
)
from tallybayes._terms.base import MISSING, TINY
from tallybayes._types import Array

_MOST_VALUES, _COMMONEST = 12, 5
# With fewer points, ranges are listed rather than drawn. The second holds for a column of many values.
_FEWEST_POINTS, _FEWEST_COARSE_POINTS = 5, 3
_ALL_LINES, _LINES = 6, 4  # Every class has a line if there are at most so many, and otherwise so many do.
_COVERED = 10  # Fitted curves are worked out where so many of the commonest classes lie, and those drawn.
_TAIL, _FITTED_TAIL = 0.01, 0.02  # This share of the rows is left off either end of a chart.
_DOUBT = 3.0  # A value is as telling as it would be with a share that is so many standard errors lower.
_CLEAR = 10.0  # Chance gives about one share in a thousand this clarity.
_MANY_MISSING = 0.1  # Missing cells are listed if this share of the rows has them, however few rows that is.
_CROWDED = 0.1  # If an open bin has this share of the rows, a chart says what its outermost point stands for.


class Line(NamedTuple):
    """One line of a table is about the rows that have a value, or lie in a range."""

    name: str
    rows: float
    shares: Array  # Each class has this share of those rows.
    pointed: list[int]  # These classes are commoner there than overall, the most so first.
    clear: bool  # If so, chance would seldom make the first of those so common.
    is_value: bool = True  # If not, the name is ours, and stands for the rest or for the missing.
    remark: str = ""  # These words of ours follow the name.


class ValueTable(NamedTuple):
    """A table gives the classes' shares of the rows with some values."""

    part: str | None
    lines: list[Line]


class MeanTable(NamedTuple):
    """A table gives the mean of all the rows, and those of the classes whose means are highest."""

    overall: str
    means: dict[int, str]
    part: None = None


class Curve(NamedTuple):
    """A chart gives some classes' shares of the rows along a column, and says where the rows lie."""

    part: str | None
    points: Array
    shares: dict[int, Array]  # Each class that is drawn has one for each point.
    bounds: Array
    below: Array  # This share of the rows lies below each of `bounds`.
    extent: tuple[float, float]
    logarithmic: bool = False  # If so, all the positions are natural logarithms.
    fitted: bool = False  # If so, the shares are estimated from fitted distributions, and not counted.
    shaded: tuple[float, ...] = ()  # A sentence is about the rows between these two positions.
    ends: tuple[str, str] = ("", "")  # These name the ranges of any crowded first and last points.


View = ValueTable | MeanTable | Curve


def views_of(
    counted: Counted, population: Population, sentence: Sentence | None, curves: Curves | None
) -> list[View]:
    """Return what shows some counts. That takes in the value and the class that `sentence` is about."""
    if isinstance(counted, Values):
        lines = _value_lines(counted, population, sentence.value if sentence else None)
        lines += _missing(counted, population)
        return [ValueTable(counted.part, lines)] if lines else []
    if isinstance(counted, Averages):
        fitted = curves and _fitted(counted, population, sentence, curves)
        return (
            [fitted or _means(counted, population)] if _are_several(counted.rows[0] / population.unit) else []
        )
    span = sentence.span if sentence else ()
    bounds = groups_of(counted, population, span)
    groups = np.add.reduceat(counted.counts, bounds[:-1])
    if len(groups) >= (_FEWEST_COARSE_POINTS if len(counted.counts) > _MOST_VALUES else _FEWEST_POINTS):
        drawn = _drawn(population.clarity(groups).sum(axis=0), population, sentence)
        curve = _curve(counted, bounds, groups, drawn)
        return [curve._replace(shaded=tuple(curve.bounds[[*span]]), ends=_crowded_ends(counted, bounds))]
    names = (range_name(counted, start, end) for start, end in pairwise(bounds.tolist()))
    lines = [_line(name, own, population) for name, own in zip(names, groups, strict=True) if own[0]]
    return [ValueTable(counted.part, lines)]


def missing_table(counted: Counted, population: Population) -> list[View]:
    """Return a table of the rows that have no number or date, unless they are few and a small share."""
    least = min(FEWEST_ROWS * population.unit, _MANY_MISSING * population.rows[0])
    if isinstance(counted, Values) or counted.missing[0] * (1 + 1e-6) < least:
        return []
    lines = _missing(counted, population)
    return [ValueTable(None, lines)] if lines else []


def _are_several(rows: Array) -> Array:
    """Return whether some rows are enough to be described, which one row alone is not."""
    return rows + 1e-6 >= FEWEST_HOLDERS


def _missing(counted: Counted, population: Population) -> list[Line]:
    if not _are_several(counted.missing[0] / population.unit):
        return []
    name = "(no mark)" if counted.part == "mark" else MISSING
    return [_line(name, counted.missing, population)._replace(is_value=False)]


def _line(name: str, counts: Array, population: Population, holders: float = np.inf) -> Line:
    clarity = population.clarity(counts[None], holders)[0]
    best = np.argsort(-clarity, kind="stable")[:2].tolist()
    pointed = [k for k in best if clarity[k] > max(clarity[best[0]] / 4, 1e-9)]
    clear = clarity[best[0]] >= _CLEAR and min(holders, counts[0] / population.unit) + 1e-6 >= FEWEST_ROWS
    return Line(name, float(counts[0]), shares_in(counts), pointed, bool(clear))


def _value_lines(counted: Values, population: Population, wanted: str | None) -> list[Line]:
    """List the commonest values and the most telling, and then all the others together."""
    rows, names = counted.counts[:, 0], counted.names
    order = np.argsort(-rows, kind="stable")
    seen = order[rows[order] > 0]
    public = seen[_are_several(counted.holders[seen])]
    listed = public.tolist()
    if len(listed) > _MOST_VALUES:
        named = [i for i in listed if names[i] == wanted]
        telling = public[_most_telling(counted.counts[public], counted.holders[public], population)].tolist()
        chosen = [*dict.fromkeys([*named, *listed[:_COMMONEST], *telling, *listed[:_MOST_VALUES]])]
        listed = order[np.isin(order, chosen[:_MOST_VALUES])].tolist()
    lone = len(seen) - len(listed) == 1 and len(public) < len(seen)
    if lone and listed and counted.holders[listed[-1]] < FEWEST_ROWS:
        listed.pop()  # In a small table, subtraction would give the class of the one row that is left out.
    if all(is_number_key(names[i]) for i in listed):
        listed.sort(key=lambda i: float(names[i]))
    lines = [
        _line(names[i], counted.counts[i], population, counted.holders[i])._replace(
            remark=spellings_of(counted, i)
        )
        for i in listed
    ]
    rest = np.setdiff1d(seen, listed)
    if _are_several(counted.holders[rest].sum()):
        name = with_noun(len(rest), "other value" if listed else "rare value")
        line = _line(name, counted.counts[rest].sum(axis=0), population)
        lines.append(line._replace(is_value=False, clear=False))
    return lines


def _most_telling(counts: Array, holders: Array, population: Population) -> Array:
    """Return some values by Wilson's lower bound on a class's share, with the classes taking turns."""
    shares, doubt = shares_in(counts), _DOUBT**2 / holders[:, None]
    lowest = (shares + doubt / 2 - np.sqrt(doubt * shares * (1 - shares) + doubt**2 / 4)) / (1 + doubt)
    merits = divergence(np.clip(lowest, population.shares, 1), population.shares)
    best = np.argsort(-merits, axis=0, kind="stable")[:_MOST_VALUES]
    merits = np.take_along_axis(merits, best, axis=0)
    turns = np.argsort(-merits, axis=1, kind="stable")
    return np.take_along_axis(best, turns, axis=1)[np.take_along_axis(merits, turns, axis=1) > 1e-9]


def _drawn(clarity: Array, population: Population, sentence: Sentence | None) -> list[int]:
    """Return the classes that get a line, which are the one in focus, the sentence's and the clearest."""
    first = [k for k in (population.focus, sentence and sentence.k) if k is not None]
    if population.is_binary:
        return first[:1]
    ranked = [*dict.fromkeys([*first, *np.argsort(-clarity, kind="stable").tolist()])]
    return sorted(ranked if len(ranked) <= _ALL_LINES else ranked[:_LINES])


def _curve(counted: Ranges, groups: Array, counts: Array, drawn: list[int]) -> Curve:
    """Put a point at the median of each group of bins. The open bins are as wide as their neighbours."""
    edges, rows = counted.bins.edges, counted.counts[:, 0]
    bounds = np.concatenate([2 * edges[:1] - edges[1:2], edges, 2 * edges[-1:] - edges[-2:-1]])
    below = np.append(0, rows.cumsum()) / rows.sum()
    logarithmic, tail = False, _TAIL
    if counted.part not in (None, "time"):
        bounds, tail = bounds - 0.5, 1e-9  # A month is drawn about its own number.
    elif counted.part is None and edges[0] > 0:
        low, middle, high = np.interp([tail, 0.5, 1 - tail], below[1:-1], edges)
        logarithmic = bool(high - low > 10 * (middle - low) and middle > 3 * low)
        bounds[0] = max(bounds[0], edges[0] / 2 * logarithmic)
        bounds = np.log(bounds) if logarithmic else bounds
    points = np.interp((below[groups[:-1]] + below[groups[1:]]) / 2, below, bounds)
    low, high = np.interp([tail, 1 - tail], below, bounds)
    shares, extent = shares_in(counts), (min(low, points[0]), max(high, points[-1]))
    return Curve(counted.part, points, {k: shares[:, k] for k in drawn}, bounds, below, extent, logarithmic)


def _crowded_ends(counted: Ranges, groups: Array) -> tuple[str, str]:
    """Name the first and the last group, each only if so many rows lie in its open bin that a chart misleads.

    Rows that are learned after tuning may lie far beyond the last edge, as later dates always do.
    """
    first, last = counted.counts[[0, -1], 0] / counted.counts[:, 0].sum() * (counted.part in (None, "time"))
    return (
        range_name(counted, *groups[:2]) * bool(first > _CROWDED),
        range_name(counted, *groups[-2:]) * bool(last > (_TAIL if counted.part else _CROWDED)),
    )


def _fitted(
    counted: Averages, population: Population, sentence: Sentence | None, curves: Curves
) -> Curve | None:
    """Apply Bayes' rule to the fitted densities, or return None if the column does not vary."""
    if counted.variances is None or not counted.variances[0] > 0:
        return None
    rows = counted.rows[1:] * _are_several(counted.rows[1:] / population.unit)  # A peak would give one away.
    if not (
        drawn := [k for k in _drawn(clarity_of_means(counted, population), population, sentence) if rows[k]]
    ):
        return None
    covered = np.union1d(drawn, np.argsort(-rows, kind="stable")[:_COVERED])
    if population.multilabel:  # The curves of the labels are followed by those of their complements.
        covered, rows = np.append(covered, covered + len(rows)), np.append(rows, counted.rows[0] - rows)
    points = curves.points(covered)
    heights = np.nan_to_num(curves.densities(points, np.arange(len(rows)))) * np.maximum(rows, 0)
    totals = sum(np.split(heights, 2, axis=1)) if population.multilabel else heights.sum(1, keepdims=True)
    shares, mixture = heights[:, : len(population.classes)] / np.maximum(totals, TINY), heights.sum(axis=1)
    # An interval is weighed by its lower end, or the gap beside a narrow peak would seem to hold its mass.
    below = np.append(0, np.cumsum(np.minimum(mixture[1:], mixture[:-1]) * np.diff(points)))
    below /= max(below[-1], TINY)
    low, high = np.interp([_FITTED_TAIL, 1 - _FITTED_TAIL], below, points)
    means = counted.means[1:][drawn]
    low, high = means.min(initial=low), means.max(initial=high)
    low = points[max(points.searchsorted(low, "right") - 1, 0)]  # The lowest of some counts may be common.
    if not counted.logarithmic and counted.means[counted.rows > 0].min() >= 0:
        low = np.maximum(low, 0)  # A bell runs on below zero, where an amount has no rows.
    if np.count_nonzero(kept := (points >= low) & (points <= high) & (mixture > 0)) < 2:
        return None
    lines, extent = {k: shares[kept, k] for k in drawn}, (points[kept][0], points[kept][-1])
    return Curve(None, points[kept], lines, points, below, extent, counted.logarithmic, True)


def _means(counted: Averages, population: Population) -> MeanTable:
    filled = np.flatnonzero(_are_several(counted.rows[1:] / population.unit))
    highest = filled[np.argsort(-counted.means[1:][filled], kind="stable")[:_ALL_LINES]].tolist()
    overall, *means = written_means(counted, [0, *(k + 1 for k in highest)])
    return MeanTable(overall, dict(zip(highest, means, strict=True)))
