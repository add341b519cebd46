"""Offer a weighted sum of a table's numeric columns, which is their linear discriminant."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallybayes._families.tuned_sum import TunedSum, numbers_of
from tallybayes._families.vector import Normals
from tallybayes._model.block import Block
from tallybayes._tallies.scatter import Scatter
from tallybayes._terms.column_sum import standardised
from tallybayes._terms.layout import Bins
from tallybayes._tuning.sample import Candidates, Coded, Sample
from tallybayes._types import Array, Names

_MOST_COLUMNS = 256
# A covariance is estimated from the fewest of these rows or more, so that the rarest class has its share.
_FEWEST_ROWS, _MOST_ROWS, _ROWS_PER_CLASS = 5000, 25_000, 50
_MOST_GAPS, _FEWEST_WHOLE = 0.25, 0.25  # These are shares of a column's cells, and of the rows.
_FENCE = 10  # A number is a slip if it lies so many times the range of the middle bins beyond their middle.
_ROUNDS = 4  # The rows that stand out are dropped so many times, since one can hide another.
_LEAST_RADIUS = 10  # Rows are counted out to so many standard deviations, or twice as far as the farthest.
_LEAST_SPREAD, _LEAST_VARIANCE = 1e-9, 1e-13  # Less than these is rounding.
_NARROWEST = 1e-200  # Dividing by a smaller spread could overflow.
_LEAST_SAY = 0.02  # A sum that moves the scores by fewer nats is left out.
_NEEDED = 2  # A column stays if it adds so many standard deviations more than noise would.


class _Rows(NamedTuple):
    """These are the first rows of a sample, in the columns that a sum may read."""

    columns: Names
    x: Array  # The numbers are standardised, and NaN is missing.
    centre: Array
    spreads: Array
    weights: Array  # A row that is only to be scored has none.

    def of_columns(self, kept: Array) -> "_Rows":
        columns = tuple(self.columns[j] for j in kept)
        return _Rows(columns, self.x[:, kept], self.centre[kept], self.spreads[kept], self.weights)


def _usable(singles: Sequence[Coded], sample: Sample) -> _Rows | None:
    """Return the measurements that have fewest gaps, as many as the rows without a gap can support."""
    edges = {
        each.columns[0]: each.axis.edges
        for each in singles
        if isinstance(each.axis, Bins) and len(each.axis.edges) and not (each.axis.part or each.are_codes)
    }
    if len(columns := tuple(edges)[:_MOST_COLUMNS]) < 2:
        return None
    tails = np.array([len(edges[name]) // 10 for name in columns])
    low, high = np.array([edges[name][[k, -1 - k]] for name, k in zip(columns, tails, strict=True)]).T
    centre, spreads = (low + high) / 2, np.where(high - low > _NARROWEST, high - low, np.abs(low) + 1)
    wanted = _ROWS_PER_CLASS * sample.totals.sum() / sample.totals[sample.totals > 0].min()
    wanted = int(np.clip(wanted, _FEWEST_ROWS, _MOST_ROWS))
    weights = sample.weights[: sample.judged + wanted]
    weights = weights * (np.arange(len(weights)) % max(len(weights) // wanted, 1) == 0)
    x = standardised(numbers_of(sample.table[: len(weights)], columns), centre, spreads)
    x[(np.abs(x) > _FENCE) & (tails > 0)] = np.nan

    gaps = np.isnan(x[weights > 0])
    order = np.argsort(shares := gaps.mean(axis=0), kind="stable")
    whole = len(gaps) - np.logical_or.accumulate(gaps[:, order], axis=1).sum(axis=0)
    needed = np.maximum(_FEWEST_WHOLE * len(gaps), 1.25 * np.arange(len(order)) + sample.classes + 10)
    kept = np.sort(order[(shares[order] <= _MOST_GAPS) & (whole >= needed)])
    return _Rows(columns, x, centre, spreads, weights).of_columns(kept) if len(kept) > 1 else None


def _whitened(rows: _Rows) -> tuple[_Rows, Array, Array]:
    """Return the rows standardised afresh, a whitening that ignores slips, and the counted rows' vectors.

    A row stands out if it has a quarter of all the variance in some direction. The rows that the whitening
    leaves longer than 1 lose their weight, since the model will not count them.
    """
    whole = np.flatnonzero(rows.weights * ~np.isnan(rows.x).any(axis=1))
    x, kept = rows.x[whole], np.ones(len(whole), bool)
    for _ in range(_ROUNDS):
        centred = x - (mean := kept / kept.sum() @ x)
        own = centred if kept.all() else centred[kept]
        covariance = own.T @ own / len(own)
        deviations = np.maximum(np.sqrt(covariance.diagonal()), _LEAST_SPREAD)
        variances, directions = np.linalg.eigh(covariance / np.outer(deviations, deviations))
        whitening = directions / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
        vectors = centred @ (whitening / deviations[:, None])
        squares = np.einsum("ij,ij->i", vectors, vectors)
        if not (far := kept & (squares > len(own) / 4 + 2 * len(mean))).any():
            break
        kept &= ~far
    radius = max(_LEAST_RADIUS, 2 * squares[kept].max() ** 0.5)
    inside, weights = squares <= radius**2, np.zeros_like(rows.weights)
    weights[whole[inside]] = rows.weights[whole[inside]]
    centre, spreads = rows.centre + mean * rows.spreads, rows.spreads * deviations
    rows = _Rows(rows.columns, standardised(rows.x, mean, deviations), centre, spreads, weights)
    return rows, whitening / radius, vectors[inside] / radius


def _family(rows: _Rows, whitening: Array) -> TunedSum:
    centre, spreads, matrix = rows.centre.tolist(), rows.spreads.tolist(), whitening.tolist()
    return TunedSum(len(centre), centre=centre, spreads=spreads, whitening=matrix)


def _tally(vectors: Array, y: Array, weights: Array, classes: int) -> Scatter:
    tally = Scatter(vectors.shape[1], classes)
    if len(y):
        tally.count(vectors, y, weights)
    return tally


def _left_out(vectors: Array, y: Array, weights: Array, totals: Array, normals: Normals) -> Array:
    """Return counted rows' log densities, each without the row itself, by Sherman and Morrison's formula."""
    centre, means, _, covariance, scale = normals
    x, precision, rows = vectors - centre, np.linalg.inv(covariance), np.arange(len(y))
    slopes = precision @ means.T
    crossed, products = x @ slopes, means @ slopes
    # These are the products, under the precision, of a row's gap from each class with its gap from its own.
    lengths = np.einsum("ij,ij->i", x @ precision, x)
    gaps = (lengths - crossed[rows, y])[:, None] - crossed + products[y]
    stretch = totals[y] / np.maximum(totals[y] - weights, 1e-9)
    pull = scale * weights * np.minimum(stretch, 1e3)
    pull /= np.maximum(1 - pull * gaps[rows, y], 1e-6)
    squares = lengths[:, None] - 2 * crossed + products.diagonal() + pull[:, None] * gaps**2
    # A class's only row leaves it at the mean of all rows.
    squares[rows, y] = np.where(stretch < 1e3, squares[rows, y] * stretch**2, lengths)
    return (squares.mean(axis=1, keepdims=True) - squares) / 2


def _held_out(rows: _Rows, whitening: Array, vectors: Array, sample: Sample) -> Array:
    """Return the sum's scores by class and judged row, from the rows that may score each."""
    family, (of_rows, visible) = _family(rows, whitening), sample.holdout.folds
    counted = np.flatnonzero(rows.weights)
    y, weights, members = (
        sample.y[counted],
        rows.weights[counted],
        np.equal.outer(range(len(visible)), of_rows[counted]),
    )
    tallies = [_tally(vectors[own], y[own], weights[own], sample.classes) for own in members]
    scores = np.zeros((sample.classes, sample.judged), np.float32)
    for fold in np.unique(sample.holdout.fold_of):
        tally = tallies[fold] if visible[fold, fold] else tallies[fold].blank(sample.classes)
        for other in set(np.flatnonzero(visible[fold]).tolist()) - {fold}:
            tally.add(tallies[other], np.arange(sample.classes))
        normals, own = family.normals(tally), np.flatnonzero(sample.holdout.fold_of == fold)
        term = family.term(rows.columns, normals, 1.0)
        sums, trust = term.sums(rows.x[own])
        if visible[fold, fold]:  # The one fold has all the rows, and the judged ones come first.
            first = slice(counted.searchsorted(sample.judged))
            sums[counted[first]] = _left_out(vectors[first], y[first], weights[first], tally.weights, normals)
        scores[:, own] = sums.T * (term.faded(sums, trust) * family.maturity(tally))
    return scores


def _needed(rows: _Rows, whitening: Array, vectors: Array, sample: Sample) -> Array:
    """Drop the least needed column while it adds no more than noise would, and than its gaps cost.

    What the columns tell is measured by Wilks's lambda. Among whitened vectors, to drop a column is to
    project out its row of the whitening.
    """
    counted = np.flatnonzero(rows.weights)
    tally = _tally(vectors, sample.y[counted], rows.weights[counted], sample.classes)
    normals = _family(rows, whitening).normals(tally)
    means = normals.means * np.sqrt(tally.weights * normals.scale)[:, None]
    root = np.linalg.inv(np.linalg.cholesky(normals.covariance + means.T @ means)).T
    means, directions = np.asarray(np.linalg.qr(means @ root, "r")), whitening @ root
    kept, gaps, freedom = np.arange(len(root)), np.isnan(rows.x).mean(axis=0), sample.classes - 1
    while len(kept) > 2:
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        along, within = means @ directions.T, np.eye(len(means)) - means @ means.T
        merits = np.log1p((along * np.linalg.solve(within, along)).sum(axis=0))
        merits += gaps[kept] * np.linalg.slogdet(within)[1]
        count = max(tally.weights.sum() - len(kept) - freedom, 1)
        if count * merits[j := merits.argmin()] > freedom + _NEEDED * (2 * freedom) ** 0.5:
            break
        gone, kept, directions = directions[j], np.delete(kept, j), np.delete(directions, j, axis=0)
        means, directions = (
            means - np.outer(along[:, j], gone),
            directions - np.outer(directions @ gone, gone),
        )
    return kept


def for_sum(singles: Sequence[Coded], sample: Sample) -> list[Candidates]:
    """Offer the sum, which is judged with all its columns, as choosing among them first would flatter it."""
    if (usable := _usable(singles, sample)) is None:
        return []
    whitened = _whitened(usable)
    evidence = _held_out(*whitened, sample)

    def blocks(found: Array) -> list[Block]:
        weight, grown = found.ravel().tolist()
        if weight * evidence.var(axis=0).mean() ** 0.5 < _LEAST_SAY:
            return []
        rows, whitening, _ = _whitened(usable.of_columns(_needed(*whitened, sample)))
        family = replace(_family(rows, whitening), unit=sample.unit, weight=weight, grown=grown)
        return [Block(family, rows.columns)]

    return [Candidates([evidence], np.zeros(1), blocks, on_trial=True)]
