"""Model several numeric columns of a tuned table as one vector, so that a class may lie in their sum."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._errors import collecting_notes
from tallybayes._families.base import Context
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.vector import Normals, Vector
from tallybayes._tallies.scatter import Scatter
from tallybayes._terms.base import EVEN, TINY
from tallybayes._terms.column_sum import ColumnSum, standardised
from tallybayes._types import Array, Names

_PSEUDO_ROWS = 0.01  # These keep the covariance invertible where a sum is exact.
_LEAST_SHRINKAGE, _LEAST_VARIANCE = 1e-9, 1e-20  # Less than these is rounding.
_DEVIATIONS = 6  # An ordinary row's sums lie within so many standard deviations of those of its class.
_LEAD = 20  # Before it is weighted, a sum puts a class at most so many nats ahead of the next.


def numbers_of(table: Table, columns: Names) -> Array:
    """Return some columns' numbers. A word is missing, which the columns' own bins note."""
    with collecting_notes():
        return table.numbers(columns, lenient=set(columns))


@dataclass(frozen=True)
class TunedSum(Vector):
    """A row's vector is its standardised numbers times `whitening`, which tuning chose.

    That left the tuning's rows uncorrelated, however closely their columns cancel, and well within a length
    of 1. A longer vector is taken for a slip, which would ruin the covariance, and is not counted.
    """

    name = "linear"
    constructor_name = None
    one_column_per_block = False
    reads_numbers = True

    centre: list[float] = field(kw_only=True)
    spreads: list[float] = field(kw_only=True)
    whitening: list[list[float]] = field(kw_only=True)  # It is by column and dimension.

    def __post_init__(self) -> None:
        super().__post_init__()
        shapes = [(self.dimensions,), (self.dimensions,), (self.dimensions, self.dimensions)]
        fitting = [each.shape for each in self._arrays] == shapes and (self._arrays[1] > TINY).all()
        if not (fitting and all(np.isfinite(each).all() for each in (*self._arrays, self._unwhitening))):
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

    def read(self, table: Table, columns: Names) -> Array:
        centre, spreads, whitening = self._arrays
        vectors = standardised(numbers_of(table, columns), centre, spreads) @ whitening
        vectors[~(np.einsum("ij,ij->i", vectors, vectors) <= 1)] = np.nan
        return vectors

    def normals(self, tally: Scatter, context: Context | None = None) -> Normals:
        """Estimate the densities almost unsmoothed, since anything more would blur a sharp sum."""
        (centre, means), rows = tally.centred_means(), tally.weights.sum() + _PSEUDO_ROWS * self.unit
        variance = (tally.matrix.trace() + tally.weights @ (means**2).sum(axis=1)) / rows / self.dimensions
        covariance, share = tally.matrix / rows, max(_PSEUDO_ROWS * self.unit / rows, _LEAST_SHRINKAGE)
        covariance.flat[:: self.dimensions + 1] += max(share * variance, tally.noise / rows, _LEAST_VARIANCE)
        return Normals(centre, means, np.ones(len(means)), covariance, 1 / rows)

    def maturity(self, tally: Scatter) -> float:
        """Return the factor that unbiases an inverse covariance, which is too large where rows are few."""
        rows = tally.weights.sum() / self.unit
        return float(max(rows - np.count_nonzero(tally.weights) - self.dimensions - 1, 0) / max(rows, 1))

    def weight_in_use(self, tally: Scatter, context: Context) -> float:
        return float(context.in_use(self.weight or 0, self.grown)) * self.maturity(tally)

    def term(self, columns: Names, normals: Normals, weight: float) -> ColumnSum:
        """Restate the discriminant of the whitened vectors in terms of the columns."""
        (centre, spreads, whitening), back = self._arrays, self._unwhitening
        middle, means, _, covariance, _ = normals
        whitened = np.linalg.solve(covariance, means.T)
        slopes, products = whitening @ whitened, means @ whitened
        squares, variances = np.maximum(products.diagonal(), 0), (back * (covariance @ back)).sum(axis=0)
        doubts = variances * (slopes**2).sum(axis=1) / max(squares.sum(), TINY)
        widest = np.ptp(products - squares / 2, axis=1).max() + _DEVIATIONS * squares.max() ** 0.5
        slopes, (reach, lead) = slopes * weight, np.maximum([2 * widest * weight, _LEAD * weight], EVEN)
        # A column's part is zero halfway between the class's mean and the mean of all rows.
        intercepts = -slopes * ((middle + means / 2) @ back).T
        return ColumnSum(columns, numbers_of, centre, spreads, slopes, intercepts, doubts, reach, lead)

    def estimate(self, tally: Scatter, context: Context) -> ColumnSum:
        return self.term(context.columns, self.normals(tally), self.weight_in_use(tally, context))

    def summarise(self, tally: Scatter, context: Context) -> list[ColumnSummary]:
        """Give each column's slopes, and a share of what the sum tells, by how much its part varies."""
        (whole,), term = super().summarise(tally, context), self.estimate(tally, context)
        sizes = np.sqrt(term.doubts) + TINY
        found = zip(context.columns, term.slopes / term.spreads[:, None], sizes / sizes.sum(), strict=True)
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
