"""Model a vector as normal in each class, with one covariance for all classes, which is shrunk."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._columns.vectors import read_vectors
from tallybayes._families.base import Context, Family
from tallybayes._families.ratios import check_weights
from tallybayes._families.sampling import Draw, Random
from tallybayes._families.summary import ColumnSummary, Outcomes
from tallybayes._limits import DIMENSIONS
from tallybayes._tallies.scatter import Scatter
from tallybayes._terms.base import TINY, Term
from tallybayes._terms.discriminant import Discriminant
from tallybayes._types import Array, Names

_FLOOR = 1e-12  # The variance within the classes is at least this share of that of all rows.
_SAME_SCALE = 4  # A dimension shares the others' scale if its variance is within this factor of their mean.
_CONSTANT = 1e-14  # A dimension with less than this share of the mean variance varies only by rounding.
_DRAWN_ROWS, _DRAWN_SCORES = 2000, 2**20  # A summary's measures come from a sample of at most this size.


class Normals(NamedTuple):
    """Each class has a normal density. Its mean is `centre` plus its row of `means`."""

    centre: Array
    means: Array
    covariance: Array
    shrinkage: float  # The covariance lies this share of the way from the rows' own to a diagonal one.


@dataclass(frozen=True)
class Vector(Family[Scatter]):
    """A column's cells are vectors of one length, which are scored by linear discriminant analysis."""

    name = "vector"
    one_column_per_block = True
    reads_numbers = False
    tally_type: ClassVar[type[Any]] = Scatter
    shown: ClassVar[str] = "(vector)"  # An explanation has this in place of the numbers.
    one_scale: ClassVar[bool] = False  # If so, a dimension that hardly varies is noise, and not a finer unit.

    dimensions: int = 1
    # The diagonal toward which the covariance is shrunk weighs so many rows, or else one for each dimension.
    pseudo_rows: float | None = field(default=None, kw_only=True)
    weight: float | None = field(default=None, kw_only=True)  # Only a tuned model has one.
    grown: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if type(self.dimensions) is not int or not 1 <= self.dimensions <= DIMENSIONS:
            raise ValueError("its vectors have an impossible length")
        check_weights(self.weight or 0, (), 1 if self.pseudo_rows is None else self.pseudo_rows, self.grown)

    def tally(self, columns: int, classes: int) -> Scatter:
        return Scatter(self.dimensions, classes)

    def read(self, table: Table, columns: Names) -> Array:
        """Return the rows' vectors as a matrix, in which a missing one is a row of NaN."""
        return read_vectors(columns[0], table.column(columns[0]), self.dimensions)

    def count(self, tally: Scatter, table: Table, columns: Names, y: Array, weights: Array) -> None:
        tally.count(self.read(table, columns), y, weights)

    def normals(self, tally: Scatter, ddof: float) -> Normals:
        """Estimate the densities. With several labels, the covariance is that of all rows together."""
        (centre, means), weights = tally.centred_means(), tally.weights[: 1 if tally.repeats_rows else None]
        rows, squares = max(weights.sum(), TINY), np.maximum(tally.matrix.diagonal(), 0)
        divisor = max(np.maximum(weights - ddof, weights / 2).sum(), TINY)
        within, overall = squares / divisor, (squares + weights @ means[: len(weights)] ** 2) / divisor
        # Classes of one row show no spread, so at first that between the classes stands in for it.
        borrowed = max(0.5 ** np.maximum(weights - 1, 0).sum(), _FLOOR)
        noise = tally.noise / divisor
        usual = max(within.mean(), borrowed * overall.mean(), noise, TINY**0.5)
        diagonal = np.full(self.dimensions, usual)
        if not self.one_scale:
            highest = np.where(overall > _CONSTANT * usual + noise, overall * _SAME_SCALE, usual)
            diagonal = np.clip(diagonal, within / _SAME_SCALE, highest)

        pseudo_rows = self.pseudo_rows or self.dimensions
        shrinkage = pseudo_rows / (pseudo_rows + rows)
        covariance = tally.matrix * ((1 - shrinkage) / divisor)
        covariance.flat[:: self.dimensions + 1] += shrinkage * diagonal
        return Normals(centre, means, covariance, shrinkage)

    def weight_in_use(self, context: Context) -> float:
        return 1.0 if self.weight is None else context.in_use(self.weight, self.grown).item()

    def discriminant(self, tally: Scatter, context: Context) -> Discriminant:
        """Return each class's weighted log density, less that of a class at the mean of all rows."""
        centre, means, covariance, _ = self.normals(tally, context.ddof)
        slopes = np.linalg.solve(covariance, means.T) * self.weight_in_use(context)
        intercepts = -0.5 * (slopes * means.T).sum(axis=0)
        return Discriminant(context.columns, self.read, centre, slopes, intercepts, self.shown)

    def estimate(self, tally: Scatter, context: Context) -> Term:
        return self.discriminant(tally, context)

    def sampler(self, tally: Scatter, context: Context) -> Draw:
        if self.weight is not None or type(self) is not Vector:
            return super().sampler(tally, context)
        normals = self.normals(tally, context.ddof)

        def draw(y: Array, random: Random) -> list[Array]:
            vectors = (normals.centre + _deviations(normals, y, random)).tolist()
            return [np.fromiter((each if tally.weights.any() else None for each in vectors), object)]

        return draw

    def summarise(self, tally: Scatter, context: Context) -> list[ColumnSummary]:
        """Give each class's distance from the mean of all rows. The vectors themselves are never shown."""
        normals, classes = self.normals(tally, context.ddof), len(context.classes)
        slopes, priors = (
            np.linalg.solve(normals.covariance, normals.means.T),
            context.weights / context.weights.sum(),
        )
        squares = np.maximum((slopes * normals.means.T).sum(axis=0), 0)
        count = min(_DRAWN_ROWS, _DRAWN_SCORES // classes)
        y = priors.cumsum()[:-1].searchsorted((np.arange(count) + 0.5) / count)
        scores = _deviations(normals, y, np.random.default_rng(0)) @ slopes - squares / 2
        outcomes = Outcomes(np.full(count, tally.weights.sum() / context.weights.sum() / count), scores)
        parameters = classes * self.dimensions + self.dimensions * (self.dimensions + 1) // 2
        bits, rows = float(outcomes.bits(priors).sum()), ["distance from the mean of all rows"]
        summary = ColumnSummary(
            context.columns[0], self.name, rows, np.sqrt(squares)[None], parameters, bits, outcomes, False
        )
        return [summary if self.weight is None else summary.weighted(self.weight_in_use(context))]


def _deviations(normals: Normals, y: Array, random: Random) -> Array:
    """Draw a vector of each of some classes, less the centre."""
    root = np.linalg.cholesky(normals.covariance)
    return normals.means[y] + random.standard_normal((len(y), len(root))) @ root.T
