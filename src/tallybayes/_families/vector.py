"""Model a vector as normal in each class, with one covariance for all classes, which is shrunk."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tallybayes._blas import one_blas_thread
from tallybayes._columns.table import Table
from tallybayes._columns.vectors import read_vectors
from tallybayes._families.base import Context, Family
from tallybayes._families.ratios import check_weights
from tallybayes._families.sampling import Draw, Random
from tallybayes._families.summary import ColumnSummary, Outcomes
from tallybayes._limits import DIMENSIONS
from tallybayes._tallies.scatter import Scatter, dead_variance
from tallybayes._terms.base import TINY, Term
from tallybayes._terms.discriminant import Discriminant
from tallybayes._types import Array, Names

_FLOOR = 1e-12  # The variance within the classes is at least this share of that of all rows.
_SAME_SCALE = 4  # A dimension shares the others' scale if its variance is within this factor of their mean.
_CONSTANT = 1e-14  # A dimension with less than this share of the mean variance varies only by rounding.
_TUNED_ALPHA = 2  # In a tuned model, each class's mean is drawn toward the centre by so many rows.
_REMOTE = 4  # A mean is smoothed less if its squared distance is over so many variances in each dimension.
_MATURE_ROWS = 4  # With fewer rows than this for each dimension, much of a score is the noise of the means.
_DRAWN_ROWS, _DRAWN_SCORES = 2000, 2**20  # A summary's measures come from a sample of at most this size.


class Normals(NamedTuple):
    """Each class has a normal density. Its mean is `centre`, plus its `trust` times its row of `gaps`."""

    centre: Array
    gaps: Array  # The mean of each class's rows lies so far from the centre.
    trust: Array
    covariance: Array
    scale: float  # The covariance is a diagonal plus this multiple of the tally's matrix.

    @property
    def means(self) -> Array:
        """The classes' means, less the centre."""
        return self.gaps * self.trust[:, None]

    def _root(self) -> Array:
        """Return the covariance's Cholesky factor, or its diagonal's if forgetting has left only rounding."""
        from scipy.linalg.lapack import dpotrf

        with one_blas_thread():
            root, failed = dpotrf(self.covariance.T, lower=True)
        return np.diag(np.sqrt(np.abs(self.covariance.diagonal()) + TINY)) if failed else root

    def slopes(self, gaps: Array) -> Array:
        """Return the inverse of the covariance times some gaps, which are by dimension and class."""
        from scipy.linalg.lapack import dpotrs

        with one_blas_thread():
            return dpotrs(self._root(), gaps, lower=True)[0]

    def solved(self) -> tuple[Array, Array]:
        """Return the slopes by dimension and class, and each mean's squared Mahalanobis distance."""
        means = self.means.T
        slopes = self.slopes(means)
        return slopes, np.maximum((slopes * means).sum(axis=0), 0)

    def drawn(self, y: Array, random: Random) -> Array:
        """Draw a vector of each of some classes, less the centre."""
        root = self._root()
        return self.means[y] + random.standard_normal((len(y), len(root))) @ root.T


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
    unit: float = field(default=1.0, kw_only=True)  # A typical row weighs this much.

    def __post_init__(self) -> None:
        if type(self.dimensions) is not int or not 1 <= self.dimensions <= DIMENSIONS:
            raise ValueError("its vectors have an impossible length")
        if self.pseudo_rows is not None and not 0 < self.pseudo_rows < np.inf:
            raise ValueError("its shrinkage is impossible")
        check_weights(self.weight or 0, (), self.unit, self.grown)

    def tally(self, columns: int, classes: int) -> Scatter:
        return self.tally_type(self.dimensions, classes)

    def read(self, table: Table, columns: Names) -> Array:
        """Return the rows' vectors as a matrix, in which a missing one is a row of NaN."""
        return read_vectors(columns[0], table.column(columns[0]), self.dimensions)

    def count(self, tally: Scatter, table: Table, columns: Names, y: Array, weights: Array) -> None:
        tally.count(self.read(table, columns), y, weights)

    def normals(self, tally: Scatter, context: Context) -> Normals:
        """Estimate the densities. With several labels, the covariance is that of all rows together."""
        (centre, means), counts = tally.centred_means(), tally.weights / self.unit
        weights = counts[:1] if tally.repeats_rows else counts
        divisor = self.unit * max(np.maximum(weights - context.ddof, weights / 2).sum(), TINY**0.5)
        within, noise = np.maximum(tally.matrix.diagonal(), 0) / divisor, tally.noise / divisor
        overall = within + self.unit * weights @ means[: len(weights)] ** 2 / divisor
        # Classes of one row show no spread, so at first that between the classes stands in for it.
        borrowed = max(0.5 ** np.maximum(weights - 1, 0).sum(), _FLOOR)
        usual = max(within.mean(), borrowed * overall.mean(), noise, TINY**0.5)
        diagonal = np.full(self.dimensions, usual)
        if not self.one_scale:
            rounding = _CONSTANT * usual + dead_variance(overall) + noise
            highest = np.where(overall > rounding, overall * _SAME_SCALE, usual)
            diagonal = np.clip(diagonal, within / _SAME_SCALE, highest)

        pseudo_rows = self.pseudo_rows or self.dimensions
        shrinkage = pseudo_rows / (pseudo_rows + weights.sum())
        scale = (1 - shrinkage) / divisor
        covariance = tally.matrix * scale
        covariance.flat[:: self.dimensions + 1] += shrinkage * diagonal
        # A class that lies too far out for chance must not be dragged across its neighbours.
        remoteness = np.maximum((means**2 / diagonal).mean(axis=1) / _REMOTE, 1)
        smoothing = (context.alpha if self.weight is None else _TUNED_ALPHA) / remoteness
        return Normals(centre, means, counts / np.maximum(counts + smoothing, TINY), covariance, scale)

    def weight_in_use(self, tally: Scatter, context: Context) -> float:
        """Return the tuned weight, lowered while the rows are few beside the dimensions, or else 1."""
        if self.weight is None:
            return 1.0
        rows = tally.total / self.unit
        maturity = (rows / (rows + _MATURE_ROWS * self.dimensions)) ** 0.5
        return float(context.in_use(self.weight, self.grown) * maturity)

    def discriminant(self, tally: Scatter, context: Context) -> Discriminant:
        """Return each class's weighted log density, less that of a class at the mean of all rows."""
        normals = self.normals(tally, context)
        slopes, squares = normals.solved()
        weight = self.weight_in_use(tally, context)
        intercepts = -weight * squares / 2
        return Discriminant(
            context.columns, self.read, normals.centre, weight * slopes, intercepts, self.shown
        )

    def estimate(self, tally: Scatter, context: Context) -> Term:
        return self.discriminant(tally, context)

    def sampler(self, tally: Scatter, context: Context) -> Draw:
        if self.weight is not None or type(self) is not Vector:
            return super().sampler(tally, context)
        normals = self.normals(tally, context)

        def draw(y: Array, random: Random) -> list[Array]:
            vectors = (normals.centre + normals.drawn(y, random)).tolist()
            return [np.fromiter((each if tally.weights.any() else None for each in vectors), object)]

        return draw

    def summarise(self, tally: Scatter, context: Context) -> list[ColumnSummary]:
        """Give each class's distance from the mean of all rows. The vectors themselves are never shown."""
        normals, priors = self.normals(tally, context), context.weights / context.weights.sum()
        slopes, squares = normals.solved()
        count = min(_DRAWN_ROWS, _DRAWN_SCORES // len(priors))
        y = priors.cumsum()[:-1].searchsorted((np.arange(count) + 0.5) / count)
        scores = normals.drawn(y, np.random.default_rng(0)) @ slopes - squares / 2
        outcomes = Outcomes(np.full(count, tally.weights.sum() / context.weights.sum() / count), scores)
        parameters = slopes.size + self.dimensions * (self.dimensions + 1) // 2
        bits, rows = float(outcomes.bits(priors).sum()), ["distance from the mean of all rows"]
        summary = ColumnSummary(
            context.columns[0], self.name, rows, np.sqrt(squares)[None], parameters, bits, outcomes, False
        )
        return [summary if self.weight is None else summary.weighted(self.weight_in_use(tally, context))]
