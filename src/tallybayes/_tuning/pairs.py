"""Offer candidate terms for the pairs of columns in which the single terms' mistakes gather."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tallybayes._columns.column import number_distinct
from tallybayes._families.ratios import (
    PAIR_BANDWIDTHS,
    PAIR_SMOOTHING,
    PAIR_VIEWS,
    bin_ratio,
    interaction,
    joint_evidence,
)
from tallybayes._families.tuned_tables import Pairs
from tallybayes._limits import TABLE_CELLS
from tallybayes._model.block import Block
from tallybayes._terms.layout import GridLayout
from tallybayes._tuning.coded import Coded, entries_of
from tallybayes._tuning.columns import stored_axes
from tallybayes._tuning.holdout import Cycles, Entries
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.screening import promises, telling_columns
from tallybayes._tuning.weights import WeightFit
from tallybayes._types import Array

_COLUMNS = 64  # All the pairs of this many columns are looked at.
_DENSE_CELLS = 4096  # A larger pair of categories has cells only for the combinations that occur.
_LEAST_PROMISE = 0.5  # A pair's residuals must exceed chance by this many standard deviations.
_PENALTY = 1.5  # A pair was chosen for suiting these very rows.


class Pair(NamedTuple):
    """A pair is the grid of two columns."""

    places: tuple[int, int]  # These are the two columns' places among all.
    size: int
    views: tuple[int, ...]  # These are the places of the views that it has, among those of any pair.
    cycles: Cycles | None  # It is judged as the column with the longer cycle is.
    cells: Array | None  # A grid that has only the cells that occur has each row's here.


def most_pairs(columns: int) -> int:
    return min(100, 4 * columns)


def _keys(down: Coded, across: Coded) -> Array:
    """Return each row's place in the dense grid of two categories, or -1 if either gives no evidence."""
    known = (down.codes != down.axis.silent) & (across.codes != across.axis.silent)
    return np.where(known, down.codes * across.axis.size + across.codes, -1).astype(np.int64)


def _stored_keys(pair: Pair, columns: list[Coded]) -> Array:
    """Return a pair's keys as `GridLayout` takes them, or none if it has all its cells."""
    if pair.cells is None:
        return np.zeros(0, np.int64)
    keys = np.zeros(pair.size, np.int64)
    keys[pair.cells] = _keys(*(columns[j] for j in pair.places))
    return np.append(0, np.sort(keys[keys > 0]))


def _laid_out(columns: list[Coded], first: int, second: int) -> Pair:
    down, across = columns[first], columns[second]
    size, cells = down.axis.size * across.axis.size, None
    if size > _DENSE_CELLS and not across.axis.ordered:
        cells, firsts = number_distinct(_keys(down, across))
        size = len(firsts) + 2
    blurs = range(len(PAIR_BANDWIDTHS) if across.axis.ordered else 1)
    views = (*blurs,) if down.axis.ordered else (*blurs, PAIR_VIEWS - 1)
    cycles = max(down.cycles, across.cycles, key=lambda each: each.length if each else 0)
    return Pair((first, second), size, views, cycles, cells)


def _choose(columns: list[Coded], sample: Sample, residuals: Array) -> list[Pair]:
    """Return the most promising pairs, as far as there is room for their cells, with like ones together.

    Two readings of one column say nothing new together, unless they are parts of a date.
    """
    sources = {each.columns: j for j, each in enumerate(columns)}
    source = np.array([sources[each.columns] for each in columns])
    cyclic = np.array([each.cycles is not None for each in columns], bool)
    allowed = np.triu((source[:, None] != source) | (cyclic[:, None] & cyclic), 1)
    if not allowed.any():
        return []
    pairs, promise = np.argwhere(allowed), promises(columns, residuals, sample)[allowed]
    best = np.argsort(-promise, kind="stable")[: most_pairs(len(columns))]
    chosen, room = [], TABLE_CELLS // 16 // sample.classes
    for places in pairs[best[promise[best] >= _LEAST_PROMISE]].tolist():
        if (pair := _laid_out(columns, *places)).size <= room:
            chosen.append(pair)
            room -= pair.size
    return sorted(chosen, key=lambda pair: (pair.views, pair.cycles.length if pair.cycles else 0))


class _Margins(NamedTuple):
    """Margins are what each column says alone."""

    of_rows: Array  # This has each row's entry, by column and judged row.
    ratios: Array  # They are indexed by bandwidth, class and entry.
    speaks: Array  # This masks the entries that give evidence.
    counts: Array  # These rank the bins for blurring, so the columns of categories have none.


def _margins(columns: list[Coded], sample: Sample, cycles: Cycles | None) -> _Margins:
    """Score the columns in batches, since many categories in every fold and class take much room."""
    holdout = sample.holdout.apart(cycles)

    def of_run(run: slice) -> _Margins:
        own = columns[run]
        entries, layout = entries_of(own, holdout), GridLayout([each.axis for each in own])
        blurred = entries.blurred(layout, PAIR_BANDWIDTHS)
        ratios = np.array([bin_ratio(counts, entries.shares) for counts in blurred])
        kept = entries.counts if own[0].axis.ordered else entries.counts[:, :0].copy()
        return _Margins(entries.of_rows, ratios, layout.speaks.take(entries.cells), kept)

    parts = sample.map(of_run, sample.batches((bool(each.axis.ordered), each.axis.size) for each in columns))
    starts = accumulate((len(part.speaks) for part in parts), initial=0)
    return _Margins(
        np.concatenate([part.of_rows + start for part, start in zip(parts, starts, strict=False)]),
        np.concatenate([part.ratios for part in parts], axis=2),
        np.concatenate([part.speaks for part in parts]),
        np.concatenate([part.counts for part in parts], axis=1),
    )


def _counts(
    pairs: list[Pair], columns: list[Coded], margins: _Margins, sample: Sample
) -> tuple[Entries, Array]:
    """Return the entries of some like pairs, and their held-out counts by bandwidth, class and entry."""
    cells = np.empty((len(pairs), len(sample.y)), np.int32)
    for own, pair in zip(cells, pairs, strict=True):
        down, across = columns[pair.places[0]], columns[pair.places[1]]
        own[:] = down.codes * across.axis.size + across.codes if pair.cells is None else pair.cells
    entries = sample.holdout.apart(pairs[0].cycles).entries(cells, [pair.size for pair in pairs])
    if not across.axis.ordered:
        return entries, entries.held_out()[None]
    alone = [(j,) for j, each in enumerate(columns) if each.axis.ordered]
    layout = GridLayout([each.axis for each in columns], [*(pair.places for pair in pairs), *alone])
    return entries, entries.blurred(layout, PAIR_BANDWIDTHS, margins.counts)


def _score(
    pairs: list[Pair], columns: list[Coded], margins: _Margins, sample: Sample, evidence: Array
) -> Array:
    """Fill the evidence of some like pairs, and return each term's maturity.

    That is how much of an interaction its smoothing lets through, given the counts at each row's cell.
    """
    (entries, joint), views = _counts(pairs, columns, margins, sample), len(pairs[0].views)
    # An entry's first row leads to its entries in the two margins.
    places = np.transpose([pair.places for pair in pairs]).repeat(entries.sizes, axis=1)
    first, second = margins.of_rows.take(places * sample.judged + entries.rows)
    joint *= margins.speaks.take(first) & margins.speaks.take(second)
    scores = [
        interaction(counts, ratios.take(first, axis=1), ratios.take(second, axis=1), entries.shares)
        for counts, ratios in zip(joint, margins.ratios, strict=False)
    ]
    if views > len(joint):
        scores.append(joint_evidence(joint[0], entries.shares))
    entries.fill(evidence, np.array(scores))
    for j, pair in enumerate(pairs):
        for place in pair.places:
            columns[place].hide(evidence[j * views : (j + 1) * views])

    rows, maturity = joint.sum(axis=1), np.ones((views, len(pairs)))
    let_through, met = entries.by_grid(rows / (rows + PAIR_SMOOTHING)), entries.by_grid(rows > 0)
    maturity[: len(joint)] = let_through / np.maximum(met, 1)
    return maturity.T.ravel()


def _evidence(pairs: list[Pair], columns: list[Coded], sample: Sample) -> tuple[Array, Array]:
    """Return the held-out evidence of the pairs' views, and the maturity of each."""
    starts = np.cumsum([0, *(len(pair.views) for pair in pairs)])
    margins = {cycles: _margins(columns, sample, cycles) for cycles in {pair.cycles for pair in pairs}}
    evidence = sample.blank_evidence(starts[-1])

    def score(run: slice) -> Array:
        own = evidence[starts[run.start] : starts[run.stop]]
        return _score(pairs[run], columns, margins[pairs[run.start].cycles], sample, own)

    runs = sample.batches(((pair.views, pair.cycles), pair.size) for pair in pairs)
    return evidence, np.hstack([[], *sample.map(score, runs)])


def for_pairs(singles: list[Coded], sample: Sample, fit: WeightFit) -> Candidates:
    """Offer terms for the pairs that promise to explain what a fit to the single columns has left."""
    if len(singles) > _COLUMNS:
        singles = [singles[j] for j in telling_columns(singles, sample, _COLUMNS)]
    # Categories come first, since blurring is quick only along the rows of a grid.
    columns = sorted((each.coarse for each in singles), key=lambda column: bool(column.axis.ordered))
    pairs = _choose(columns, sample, fit.residuals)
    terms = [(place, view) for place, pair in enumerate(pairs) for view in pair.views]
    evidence, maturity = _evidence(pairs, columns, sample)

    def blocks(found: Array) -> list[Block]:
        weights, grown = np.zeros((2, len(pairs), PAIR_VIEWS))
        for term, own in zip(terms, found.T, strict=True):
            weights[term], grown[term] = own
        if not len(kept := np.flatnonzero(weights.any(axis=1))):
            return []
        used, places = np.unique([pairs[j].places for j in kept], return_inverse=True)
        names, axes, sources = stored_axes([columns[j] for j in used])
        keys = [_stored_keys(pairs[j], columns) for j in kept]
        grids = places.reshape(-1, 2).tolist(), list(map(len, keys)), np.concatenate(keys)
        family = Pairs(weights[kept].tolist(), sample.unit, axes, sources, *grids, grown=grown[kept].tolist())
        return [Block(family, names)]

    transient = {
        j for j, (place, _) in enumerate(terms) if any(columns[c].transient for c in pairs[place].places)
    }
    return Candidates(evidence, np.zeros(len(terms)), blocks, None, _PENALTY, transient, maturity=maturity)
