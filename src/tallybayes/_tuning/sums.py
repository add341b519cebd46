"""Offer a weighted sum of a table's numeric columns, which is their linear discriminant.

The steps are to choose the columns that may be summed, to whiten them, and to score held-out rows. If the
sum then earns a weight, it is cut down to the columns that it needs.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallybayes._columns.cells import is_number_key
from tallybayes._families.tuned_sum import TunedSum
from tallybayes._families.vector import Normals
from tallybayes._limits import MAGNITUDE
from tallybayes._model.block import Block
from tallybayes._tallies.scatter import Scatter
from tallybayes._terms.axes import Bins
from tallybayes._tuning.coded import Coded
from tallybayes._tuning.sample import Candidates, Sample
from tallybayes._tuning.weights import as_evidence, spread_of
from tallybayes._types import Array, Names

_MOST_COLUMNS = 256
# A covariance is estimated from the fewest of these rows or more, so that the rarest class has its share.
_FEWEST_ROWS, _MOST_ROWS, _ROWS_PER_CLASS = 5000, 25_000, 50
_MOST_GAPS, _FEWEST_WHOLE = 0.25, 0.25  # These are shares of a column's cells, and of the rows.
_FENCE = 10  # A number is a slip if it lies so many times its column's usual range from the middle of that.
_ROUNDS = 4  # The rows that stand out are dropped so many times, since one can hide another.
_LEAST_RADIUS = 10  # Rows count in full out to so many standard deviations, or twice as far as the farthest.
_ROUNDING = 1e-13  # A smaller share of a number, or of a variance, is rounding.
_LEAST_SAY = 0.02  # A sum that moves the scores by fewer nats is left out.


class _Rows(NamedTuple):
    """These are the first rows of a sample, in some numeric columns."""

    columns: Names
    numbers: Array
    flawed: Array  # This masks the gaps and the slips.
    weights: Array  # A row that is only to be scored has none.

    def of_columns(self, kept: Array) -> "_Rows":
        columns = tuple(self.columns[j] for j in kept)
        return _Rows(columns, self.numbers.take(kept, axis=1), self.flawed[:, kept], self.weights)


def _landmarks(column: Coded) -> Array:
    """Return the edges of a column's bins, or its few amounts, in order. Codes and dates have none."""
    if column.are_codes or column.axis.part:
        return np.zeros(0)
    if isinstance(column.axis, Bins):
        return column.axis.edges
    values = [keys[0] for keys in column.axis.spellings]
    are_amounts = len(values) > 2 and not column.axis.are_codes and all(map(is_number_key, values))
    return np.sort(np.array(values if are_amounts else [], float)).clip(-MAGNITUDE, MAGNITUDE)


def _fence(landmarks: Array) -> tuple[float, float]:
    """Return the least and the greatest number of a column that are not taken for slips."""
    tail = (len(landmarks) + 6) // 10  # About a tenth is left out at each end, of four or more.
    low, high = landmarks[tail], landmarks[-1 - tail]
    half_width = _FENCE * (high - low) if tail else MAGNITUDE
    return (low + high) / 2 - half_width, (low + high) / 2 + half_width


def _read(singles: Sequence[Coded], sample: Sample) -> _Rows | None:
    """Return the judged rows and enough more to count, or None if under two columns hold amounts."""
    fences = {each.columns[0]: _fence(own) for each in singles if len(own := _landmarks(each))}
    if len(columns := tuple(fences)[:_MOST_COLUMNS]) < 2:
        return None
    wanted = _ROWS_PER_CLASS * sample.totals.sum() / sample.totals[sample.totals > 0].min()
    wanted = int(np.clip(wanted, _FEWEST_ROWS, _MOST_ROWS))
    weights = sample.weights[: sample.judged + wanted]
    weights = weights * (np.arange(len(weights)) % max(len(weights) // wanted, 1) == 0)
    numbers = sample.table[: len(weights)].quiet_numbers(columns)
    least, greatest = np.array([fences[name] for name in columns]).T
    return _Rows(columns, numbers, ~((numbers >= least) & (numbers <= greatest)), weights)


def _fullest(rows: _Rows, classes: int) -> Array:
    """Return the places of the columns with fewest flaws, as many as the flawless rows can support."""
    flawed = rows.flawed[rows.weights > 0]
    order = np.argsort(shares := flawed.mean(axis=0), kind="stable")
    whole = len(flawed) - np.logical_or.accumulate(flawed[:, order], axis=1).sum(axis=0)
    needed = np.maximum(_FEWEST_WHOLE * len(flawed), 1.25 * np.arange(len(order)) + classes + 10)
    return np.sort(order[(shares[order] <= _MOST_GAPS) & (whole >= needed)])


def _whitened(rows: _Rows) -> TunedSum:
    """Return a family that leaves the flawless rows about uncorrelated, less any that stand out.

    A row stands out if it has a quarter of all the variance in some direction. The rows are shuffled, and
    every other one weighs double. Exact moments would give away the first row that the model forgets, as
    their difference from the tally's.
    """
    numbers = rows.numbers[(rows.weights > 0) & ~rows.flawed.any(axis=1)]
    for _ in range(_ROUNDS):
        shares = 1.0 + np.arange(len(numbers)) % 2
        shares /= shares.sum()
        x = numbers - (centre := shares @ numbers)
        weighted = x * np.sqrt(shares)[:, None]
        covariance = weighted.T @ weighted
        spreads = np.maximum(np.sqrt(covariance.diagonal()), _ROUNDING * np.abs(centre) + 1 / MAGNITUDE)
        variances, directions = np.linalg.eigh(covariance / np.outer(spreads, spreads))
        whitening = directions / np.sqrt(np.maximum(variances, _ROUNDING))
        vectors = x @ (whitening / spreads[:, None])
        squares = np.einsum("ij,ij->i", vectors, vectors)
        if (usual := squares <= len(x) / 4 + 2 * len(centre)).all():
            break
        numbers = numbers[usual]
    whitening /= max(_LEAST_RADIUS, np.ceil(2 * squares[usual].max() ** 0.5))
    return TunedSum(
        len(centre), centre=centre.tolist(), spreads=spreads.tolist(), whitening=whitening.tolist()
    )


def _left_out(vectors: Array, y: Array, weights: Array, totals: Array, normals: Normals) -> Array:
    """Return counted rows' log densities, each without the row itself, by Sherman and Morrison's formula.

    Taking a row out moves its class's mean away, so that its gap from that grows by a `stretch`. It also
    adds to the precision a `pull` times the square of that gap. All products here are under the precision.
    """
    x, means, rows = vectors - normals.centre, normals.means, np.arange(len(y))
    precision = np.linalg.inv(normals.covariance)
    slopes = precision @ means.T
    row_by_row, row_by_mean, mean_by_mean = (
        np.einsum("ij,ij->i", x @ precision, x),
        x @ slopes,
        means @ slopes,
    )
    # Each is the product of a row's gap from one class with its gap from its own.
    gap_by_gap = (row_by_row - row_by_mean[rows, y])[:, None] - row_by_mean + mean_by_mean[y]
    has_others = totals[y] > 1.001 * weights
    stretch = totals[y] / np.where(has_others, totals[y] - weights, totals[y])
    pull = normals.scale * weights * stretch
    pull /= np.maximum(1 - pull * gap_by_gap[rows, y], 1e-6)
    squares = row_by_row[:, None] - 2 * row_by_mean + mean_by_mean.diagonal() + pull[:, None] * gap_by_gap**2
    # A class's only row leaves it at the mean of all rows.
    squares[rows, y] = np.where(has_others, squares[rows, y] * stretch**2, row_by_row)
    return (squares.mean(axis=1, keepdims=True) - squares) / 2


def _held_out(family: TunedSum, rows: _Rows, sample: Sample) -> tuple[Array, Scatter]:
    """Return the sum's held-out evidence, and the tally of the most rows."""
    counted, (folds, visible) = np.flatnonzero(rows.weights), sample.holdout.folds
    vectors, weights = family.weighed(rows.numbers[counted], rows.weights[counted])
    scores, tallies, y = np.zeros((sample.classes, sample.judged), np.float32), [], sample.y[counted]
    for fold in np.unique(sample.holdout.fold_of):
        tally, seen = (
            Scatter(family.dimensions, sample.classes),
            visible[fold, folds[counted]] & (weights > 0),
        )
        if seen.any():
            tally.count(vectors[seen], y[seen], weights[seen])
        normals, own = family.normals(tally), np.flatnonzero(sample.holdout.fold_of == fold)
        term = family.term(rows.columns, normals, 1.0)
        sums, trust = term.sums(rows.numbers[own])
        if visible[fold, fold]:  # The one fold has all the rows, so each has a part in its own scores.
            both = seen & (counted < sample.judged)
            sums[counted[both]] = _left_out(vectors[both], y[both], weights[both], tally.weights, normals)
        scores[:, own] = (sums * term.faded(sums, trust) * family.maturity(tally)).T
        tallies.append(tally)
    return as_evidence(scores), max(tallies, key=lambda each: each.weights.sum())


def _needed(family: TunedSum, tally: Scatter) -> Array:
    """Return the places of the columns that tell more of the classes than noise would, given the others.

    The one that adds least to Wilks's lambda is dropped, until each adds two standard deviations more than
    noise. The work is done where all rows' covariance is the identity. There each column has a direction
    that it alone reveals, and to drop it is to project that out.
    """
    normals, freedom = family.normals(tally), tally.classes - 1
    means = normals.means * np.sqrt(tally.weights * normals.scale)[:, None]
    root = np.linalg.inv(np.linalg.cholesky(normals.covariance + means.T @ means)).T
    means, directions = np.asarray(np.linalg.qr(means @ root, "r")), np.array(family.whitening) @ root
    kept = np.arange(family.dimensions)
    while len(kept) > 2:
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        along, within = means @ directions.T, np.eye(len(means)) - means @ means.T
        merits = np.log1p((along * np.linalg.solve(within, along)).sum(axis=0))
        j, rows = merits.argmin(), tally.weights.sum() - len(kept) - freedom
        if rows * merits[j] > freedom + 2 * (2 * freedom) ** 0.5:
            break
        gone, kept, directions = directions[j], np.delete(kept, j), np.delete(directions, j, axis=0)
        means -= np.outer(along[:, j], gone)
        directions -= np.outer(directions @ gone, gone)
    return kept


def for_sum(singles: Sequence[Coded], sample: Sample) -> list[Candidates]:
    """Offer the sum, which is judged with all its columns, as choosing among them first would flatter it."""
    if (read := _read(singles, sample)) is None or len(fullest := _fullest(read, sample.classes)) < 2:
        return []
    rows = read.of_columns(fullest)
    family = _whitened(rows)
    evidence, tally = _held_out(family, rows, sample)

    def blocks(found: Array) -> list[Block]:
        weight, grown = found.ravel().tolist()
        if weight * spread_of(evidence) < _LEAST_SAY:
            return []
        needed = rows.of_columns(_needed(family, tally))
        final = family if needed.columns == rows.columns else _whitened(needed)
        return [Block(replace(final, unit=sample.unit, weight=weight, grown=grown), needed.columns)]

    return [Candidates(evidence[None], np.zeros(1), blocks, on_trial=True)]
