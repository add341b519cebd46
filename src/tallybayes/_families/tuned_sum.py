"""Model several numeric columns of a tuned table as one vector, so that a class may lie in their sum."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.base import Context
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.vector import Normals, Vector
from tallybayes._families.working import Working, bare_factor
from tallybayes._limits import MAGNITUDE
from tallybayes._tallies.base import UNRECORDED, Journal
from tallybayes._tallies.scatter import Scatter
from tallybayes._terms.base import EVEN, TINY, Part
from tallybayes._terms.column_sum import ColumnSum, centred
from tallybayes._types import Array, Names

_STEP = 2.0**-20  # A far row counts for a multiple of this share, so that it is added and subtracted exactly.
_PSEUDO_ROWS = 0.01  # These keep the covariance invertible where a sum is exact.
_LEAST_SHRINKAGE, _LEAST_VARIANCE = 1e-9, 1e-20  # Less than these is rounding.
_LARGEST_WHITENING = 1e12  # Only a damaged file has a larger entry there, or in its inverse.
_DEVIATIONS = 6  # An ordinary row's sums lie within so many standard deviations of those of its class.
_LEAD = 20  # Before it is weighted, a sum puts a class at most so many nats ahead of the next.


class SumScatter(Scatter):
    """This tally never refuses to forget. The columns' own counts judge whether the rows were learned."""

    def subtract(
        self, other: Self, places: Array, journal: Journal = UNRECORDED, checking: bool = False
    ) -> None:
        other = copy.copy(other)
        other.weights = np.minimum(other.weights, self.weights[places])
        super().subtract(other, places, journal, checking=False)


def _positive(covariance: Array) -> Array:
    """Return a covariance with no negative variance, which forgetting rows never learned may have left."""
    try:
        np.linalg.cholesky(covariance)
        return covariance
    except np.linalg.LinAlgError:
        variances = np.linalg.eigvalsh(covariance)
        return covariance + np.eye(len(covariance)) * np.abs(variances).max()


@dataclass(frozen=True)
class TunedSum(Vector):
    """A row's vector is its standardised numbers times `whitening`, which tuning chose.

    That left the tuning's rows about uncorrelated, however closely their columns cancel, and well within a
    length of 1. A longer vector may be a slip, so it counts for less, by the fourth power of its length.
    One such row then does little harm, and many still teach the model that times have changed.
    """

    name = "linear"
    constructor_name = None
    one_column_per_block = False
    reads_numbers = True
    tally_type = SumScatter

    centre: list[float] = field(kw_only=True)
    spreads: list[float] = field(kw_only=True)
    whitening: list[list[float]] = field(kw_only=True)  # It is by column and dimension.

    def __post_init__(self) -> None:
        super().__post_init__()
        (centre, spreads, whitening), d = self._arrays, self.dimensions
        if not (
            (centre.shape, spreads.shape, whitening.shape) == ((d,), (d,), (d, d))
            and (np.abs(centre) <= 2 * MAGNITUDE).all()
            and ((spreads >= 1 / MAGNITUDE) & (spreads <= 2 * MAGNITUDE)).all()
            and np.abs([whitening, self._unwhitening]).max() < _LARGEST_WHITENING
        ):
            raise ValueError("its sum does not fit its columns")

    @cached_property
    def _arrays(self) -> list[Array]:
        return [np.array(each, float) for each in (self.centre, self.spreads, self.whitening)]

    @cached_property
    def _unwhitening(self) -> Array:
        return np.linalg.inv(self._arrays[2])

    def tally(self, columns: int, classes: int) -> Scatter:
        if columns != self.dimensions:
            raise ValueError("its sum does not fit its columns")
        return super().tally(columns, classes)

    def weighed(self, numbers: Array, weights: Array) -> tuple[Array, Array]:
        """Return some rows' vectors, and the weights with which they count. A row with a gap has none."""
        centre, spreads, whitening = self._arrays
        vectors = centred(numbers, centre, spreads) @ (whitening / spreads[:, None])
        squares = np.einsum("ij,ij->i", vectors, vectors)
        shares = np.where(np.isnan(squares), 0, np.maximum(squares, 1) ** -2)
        return vectors, weights * (shares / _STEP).round() * _STEP

    def count(self, tally: Scatter, table: Table, columns: Names, y: Array, weights: Array) -> None:
        vectors, weights = self.weighed(table.quiet_numbers(columns), weights)
        vectors[weights == 0] = np.nan
        tally.count(vectors, y, weights)

    def normals(self, tally: Scatter, context: Context | None = None) -> Normals:
        """Estimate the densities almost unsmoothed, since anything more would blur a sharp sum."""
        (centre, means), pseudo = tally.centred_means(), _PSEUDO_ROWS * self.unit
        rows = tally.weights.sum() + pseudo
        variance = (tally.matrix.trace() + tally.weights @ (means**2).sum(axis=1)) / rows / self.dimensions
        covariance, share = tally.matrix / rows, max(pseudo / rows, _LEAST_SHRINKAGE)
        covariance.flat[:: self.dimensions + 1] += max(share * variance, tally.noise / rows, _LEAST_VARIANCE)
        trust = np.minimum(tally.weights / pseudo, 1)  # A class that has only a slip stays near the centre.
        return Normals(centre, means, trust, _positive(covariance), 1 / rows)

    def maturity(self, tally: Scatter) -> float:
        """Return the factor that unbiases an inverse covariance, which is too large where rows are few."""
        rows = tally.weights.sum() / self.unit
        return float(max(rows - np.count_nonzero(tally.weights) - self.dimensions - 1, 0) / max(rows, 1))

    def weight_in_use(self, tally: Scatter, context: Context) -> float:
        return float(context.in_use(self.weight or 0, self.grown)) * self.maturity(tally)

    def term(self, columns: Names, normals: Normals, weight: float) -> ColumnSum:
        """Restate the discriminant of the whitened vectors in terms of the columns."""
        (centre, spreads, whitening), back = self._arrays, self._unwhitening
        means, covariance = normals.means, normals.covariance
        whitened_slopes = np.linalg.solve(covariance, means.T)
        slopes, products = whitening @ whitened_slopes, means @ whitened_slopes
        squares = np.maximum(products.diagonal(), 0)  # Each is the variance of a class's sum, within classes.
        column_variances = (back * (covariance @ back)).sum(axis=0)
        doubts = column_variances * (slopes**2).sum(axis=1) / max(squares.sum(), TINY)
        widest = np.ptp(products - squares / 2, axis=1).max() + _DEVIATIONS * squares.max() ** 0.5
        reach, lead = max(2 * widest * weight, EVEN), max(_LEAD * weight, EVEN)
        # A column's part is zero halfway between the class's mean and the mean of all rows.
        intercepts = np.ascontiguousarray(-weight * slopes * ((normals.centre + means / 2) @ back).T)
        slopes *= weight / spreads[:, None]
        return ColumnSum(columns, centre, spreads, slopes, intercepts, doubts, reach, lead)

    def estimate(self, tally: Scatter, context: Context) -> ColumnSum:
        return self.term(context.columns, self.normals(tally), self.weight_in_use(tally, context))

    def working(self, tally: Scatter, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        for part in parts:
            factor = bare_factor(part, k)
            yield part.column, factor._replace(name=f"{factor.name[:-1]}, in a sum)")

    def summarise(self, tally: Scatter, context: Context) -> list[ColumnSummary]:
        """Give each column's slopes, and a share of what the sum tells, by the trust that its gap costs."""
        (whole,), term = super().summarise(tally, context), self.estimate(tally, context)
        sizes = term.doubts / (1 + term.doubts) + TINY
        found = zip(context.columns, term.slopes, sizes / sizes.sum(), strict=True)
        return [
            replace(
                whole,
                column=f"{name} (in a sum)",
                rows=["score for each unit"],
                table=slopes[None],
                parameters=tally.classes + j + 1,
                information=float(whole.information * share),
                outcomes=whole.outcomes._replace(frequencies=whole.outcomes.frequencies * share),
                sources=(name,),
            )
            for j, (name, slopes, share) in enumerate(found)
        ]
