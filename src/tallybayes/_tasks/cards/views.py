"""Choose what a card shows of a column's counts: some of its values, or curves along it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import is_number_key
from tallybayes._families.summary import FEWEST_HOLDERS, Curves
from tallybayes._formats import counted as with_noun
from tallybayes._tasks.cards.counted import Averages, Counted, Ranges, Values
from tallybayes._tasks.cards.sentences import (
    Population,
    Sentence,
    clarity_of_means,
    divergence,
    groups_of,
    lacking,
    range_name,
    shares_in,
    written_means,
)
from tallybayes._terms.base import TINY
from tallybayes._types import Array

_MOST_VALUES, _COMMONEST = 12, 5
_FEWEST_POINTS = 5  # With fewer, ranges are listed rather than drawn.
_ALL_LINES, _LINES = 6, 4  # Every class has a line if there are at most so many, and otherwise so many do.
_COVERED = 10  # Fitted curves are worked out where so many of the commonest classes lie, and those drawn.
_TAIL, _FITTED_TAIL = 0.01, 0.02  # This share of the rows is left off either end of a chart.
_DOUBT = 3.0  # A value is as telling as it would be with a share that is so many standard errors lower.
_CLEAR, _FEWEST_CLEAR = 4.0, 4  # With this clarity and so many rows, a value clearly points to a class.


class Line(NamedTuple):
    """One line of a table is about the rows that have a value, or lie in a range."""

    name: str
    rows: float
    shares: Array  # Each class has this share of those rows.
    pointed: list[int]  # These classes are commoner there than overall, the most so first.
    clear: bool  # If so, chance would seldom make the first of those so common.
    is_value: bool = True  # If not, the name is ours, and stands for the rest or for the missing.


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


View = ValueTable | MeanTable | Curve


def views_of(
    counted: Counted, population: Population, sentence: Sentence | None, curves: Curves | None
) -> list[View]:
    """Return what shows some counts. That takes in the value and the class that `sentence` is about."""
    if isinstance(counted, Values):
        lines = _value_lines(counted, population, sentence.words[3::2] if sentence else ())
        return [ValueTable(counted.part, lines + _missing(counted, population))]
    if isinstance(counted, Averages):
        fitted = curves and _fitted(counted, population, sentence, curves)
        return [fitted or _means(counted)]
    span = sentence.span if sentence else ()
    bounds = groups_of(counted, population, span)
    groups = np.add.reduceat(counted.counts, bounds[:-1])
    if len(groups) >= _FEWEST_POINTS:
        drawn = _drawn(population.clarity(groups).sum(axis=0), population, sentence)
        curve = _curve(counted, bounds, groups, drawn)
        return [curve._replace(shaded=tuple(curve.bounds[[*span]]))]
    names = (range_name(counted, start, end) for start, end in pairwise(bounds.tolist()))
    lines = [_line(name, own, population) for name, own in zip(names, groups, strict=True) if own[0]]
    return [ValueTable(counted.part, lines)]


def missing_table(counted: Counted, population: Population) -> list[View]:
    """Return a table of the rows that have no number or date, if they are enough to tell anything."""
    if isinstance(counted, Values) or counted.missing[0] / population.unit < _FEWEST_CLEAR:
        return []
    return [ValueTable(None, _missing(counted, population))]


def _missing(counted: Counted, population: Population) -> list[Line]:
    return [_line(f"no {lacking(counted)}", counted.missing, population, False)] if counted.missing[0] else []


def _line(name: str, counts: Array, population: Population, is_value: bool = True) -> Line:
    clarity = population.clarity(counts[None])[0] * population.is_marked(counts)
    best = np.argsort(-clarity, kind="stable")[:2].tolist()
    pointed = [k for k in best if clarity[k] > max(clarity[best[0]] / 4, 1e-9)]
    clear = bool(clarity[best[0]] >= _CLEAR and counts[0] / population.unit >= _FEWEST_CLEAR)
    return Line(name, float(counts[0]), shares_in(counts), pointed, clear, is_value)


def _value_lines(counted: Values, population: Population, wanted: tuple[str, ...]) -> list[Line]:
    """List the commonest values and the most telling, and then all the others together."""
    rows, names = counted.counts[:, 0], counted.names
    order = np.argsort(-rows, kind="stable")
    seen = order[rows[order] > 0]
    public = seen[counted.holders[seen] + 1e-6 >= FEWEST_HOLDERS]
    listed = public.tolist()
    if len(listed) > _MOST_VALUES:
        named = [i for i in listed if names[i] in wanted]
        telling = public[_most_telling(counted.counts[public], counted.holders[public], population)].tolist()
        chosen = [*dict.fromkeys([*named, *listed[:_COMMONEST], *telling, *listed[:_MOST_VALUES]])]
        listed = order[np.isin(order, chosen[:_MOST_VALUES])].tolist()
    if all(is_number_key(names[i]) for i in listed):
        listed.sort(key=lambda i: float(names[i]))
    lines = [_line(names[i], counted.counts[i], population) for i in listed]
    if len(rest := np.setdiff1d(seen, listed)):
        name = with_noun(len(rest), "other value" if listed else "rare value")
        lines.append(_line(name, counted.counts[rest].sum(axis=0), population, False))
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
    """Return the classes that get a line, which are the sentence's and those that stand out most."""
    first = [sentence.k] if sentence else []
    if population.focus is not None:
        return first or [population.focus]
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


def _fitted(
    counted: Averages, population: Population, sentence: Sentence | None, curves: Curves
) -> Curve | None:
    """Apply Bayes' rule to the fitted densities, or return None if the column does not vary."""
    if counted.variances is None or not counted.variances[0] > 0:
        return None
    drawn, rows = _drawn(clarity_of_means(counted, population), population, sentence), counted.rows[1:]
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
    means = counted.means[1:][drawn][counted.rows[1:][drawn] > 0]
    low, high = means.min(initial=low), means.max(initial=high)
    low = points[max(points.searchsorted(low, "right") - 1, 0)]  # The lowest of some counts may be common.
    if not counted.logarithmic and counted.means[counted.rows > 0].min() >= 0:
        low = np.maximum(low, 0)  # A bell runs on below zero, where an amount has no rows.
    if np.count_nonzero(kept := (points >= low) & (points <= high) & (mixture > 0)) < 2:
        return None
    lines, extent = {k: shares[kept, k] for k in drawn}, (points[kept][0], points[kept][-1])
    return Curve(None, points[kept], lines, points, below, extent, counted.logarithmic, True)


def _means(counted: Averages) -> MeanTable:
    filled = np.flatnonzero(counted.rows[1:])
    highest = filled[np.argsort(-counted.means[1:][filled], kind="stable")[:_ALL_LINES]].tolist()
    overall, *means = written_means(counted, [0, *(k + 1 for k in highest)])
    return MeanTable(overall, dict(zip(highest, means, strict=True)))
