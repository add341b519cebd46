"""Follow scikit-learn's rules without importing it, so that the command line can use the drop-ins' models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._columns.amounts import Amounts, read_codes, read_numbers, refuse_negative_codes
from tallybayes._columns.table import Table
from tallybayes._errors import InputError, quoted
from tallybayes._families.base import Context, Family
from tallybayes._families.categorical import TableFamily, Tables
from tallybayes._families.multinomial import Bernoulli, Complement, Multinomial, SumFamily, ignoring_unseen
from tallybayes._families.parametric import FLOOR, Gaussian, GaussianParameters
from tallybayes._families.sampling import Draw
from tallybayes._tallies.base import exceeds
from tallybayes._tallies.counts import NumberedCounts, starts_of
from tallybayes._tallies.moments import TwinMoments
from tallybayes._tallies.sums import Sums
from tallybayes._terms.base import TINY, Term, quiet_log
from tallybayes._terms.lookup import NumberedLookup
from tallybayes._types import Array, Names


def _check(option: Any, name: str) -> None:
    """Refuse an option that is not made of finite numbers from 0 up, as one from a damaged file may be."""
    values = np.asarray(0 if option is None else option)
    if values.ndim > 1 or values.dtype.kind not in "fiu" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{name} must be finite, and 0 or more, not {quoted(option)}.")


def _by_column(option: Any, name: str, columns: Names) -> Array:
    values = np.asarray(option)
    if values.shape not in ((), (1,), (len(columns),)):
        raise InputError(f"{name} has {values.size:,} values. Give one, or {len(columns):,}: one per column.")
    return values


@dataclass(frozen=True)
class DropInGaussian(Gaussian):
    """Variances divide by n, and all gain a share of the largest unweighted variance of any column."""

    tally_type = TwinMoments
    keeps_zero_weight = True
    var_smoothing: float = 1e-9

    def __post_init__(self) -> None:
        _check(float(self.var_smoothing), "var_smoothing")

    def widest(self, tally: TwinMoments) -> float:
        rows, _, squares = tally.plain.pooled()
        return float((squares / np.maximum(rows, 1)).max())

    def variances(self, tally: TwinMoments) -> Array:
        own = tally.weighted.squares / np.maximum(tally.weighted.weights, TINY)
        return own + self.var_smoothing * self.widest(tally)

    def parameters(self, tally: Any, context: Context) -> GaussianParameters:
        variances = self.variances(tally)
        if not (usable := variances > TINY).all():
            floor = FLOOR * self.widest(tally)
            variances = np.where(usable, variances, floor if floor > TINY else 0.0)
        return GaussianParameters(tally.weighted.means, variances)


@dataclass(frozen=True)
class _DropInSums(SumFamily):
    """Scikit-learn lets each column have its own smoothing, and scores negative numbers too."""

    keeps_zero_weight = signed = True
    alpha_by_column: list[float] | None = None  # This multiplies the model's alpha.

    working = Family.working  # The textbook's formulas have one alpha.

    def __post_init__(self) -> None:
        _check(self.alpha_by_column, "alpha")

    def alpha(self, context: Context) -> Array:
        return context.alpha * _by_column(self.alpha_by_column or 1.0, "alpha", context.columns)

    def read(self, table: Table, columns: Names) -> Amounts:
        return read_numbers(table, columns, self.threshold, signed=self.threshold is not None)


@dataclass(frozen=True)
class DropInMultinomial(_DropInSums, Multinomial):
    """Numbers count as they stand, and only those that are learned must not be negative."""


@dataclass(frozen=True)
class DropInComplement(DropInMultinomial, Complement):
    """With `norm`, each class's scores are scaled so that they sum to 1."""

    norm: bool = False

    def unit_scores(self, tally: Sums, context: Context) -> Array:
        scores = super().unit_scores(tally, context)
        if self.norm:
            scores /= np.maximum(scores.sum(axis=1, keepdims=True), TINY)
        return scores


@dataclass(frozen=True)
class DropInBernoulli(_DropInSums, Bernoulli):
    """A number is present if it is above `binarize`. With None, it says itself how present it is."""

    binarize: float | None = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check(float(self.binarize or 0), "binarize")

    @property
    def threshold(self) -> float | None:
        return self.binarize

    def contradiction(self, tally: Sums, context: Context) -> str:
        return "" if self.binarize is None else super().contradiction(tally, context)

    def absent(self, tally: Sums, context: Context) -> Array:
        """Return the counts of absence. Unbinarized numbers above 1 make them negative, as scikit-learn's."""
        absent, rows, present = super().absent(tally, context), context.weights[:, None], tally.accounted()
        return np.where(exceeds(present, rows), rows - present, absent) if self.binarize is None else absent

    def sampler(self, tally: Sums, context: Context) -> Draw:
        draw, present = super().sampler(tally, context), int(self.binarize or 0) + 1
        return lambda y, random: [present * cells for cells in draw(y, random)]


@dataclass(frozen=True)
class DropInCategorical(TableFamily[NumberedCounts]):
    """A column's categories are all the whole numbers from 0 to its largest, seen or not."""

    name = "categorical"
    tally_type = NumberedCounts
    keeps_zero_weight = True
    min_categories: int | list[int] | None = None

    def __post_init__(self) -> None:
        if self.min_categories is not None and np.asarray(self.min_categories).dtype.kind != "i":
            raise InputError(f"min_categories must have integral type, unlike {quoted(self.min_categories)}.")

    def count(self, tally: NumberedCounts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        if tally.count(read_codes(table, columns), y, weights):
            refuse_negative_codes(table, columns)

    def sizes(self, tally: NumberedCounts, columns: Names) -> Array:
        least = 1 if self.min_categories is None else self.min_categories
        return np.maximum(np.maximum(tally.sizes, 1), _by_column(least, "min_categories", columns))

    def probabilities(self, tally: NumberedCounts, context: Context) -> tuple[Array, Array]:
        """Return each column's number of categories, and a row of probabilities for each category."""
        sizes = self.sizes(tally, context.columns)
        counts = tally.widened(sizes) + context.alpha

        def totals() -> Array:
            return np.add.reduceat(counts, starts_of(sizes)).repeat(sizes, axis=0)

        if not context.alpha:
            counts = np.where(totals() > 0, counts, counts.sum(axis=1, keepdims=True))
        return sizes, counts / np.maximum(totals(), TINY)

    def estimate(self, tally: NumberedCounts, context: Context) -> Term:
        sizes, probabilities = self.probabilities(tally, context)
        logs = quiet_log(ignoring_unseen(probabilities, 1))
        return NumberedLookup(context.columns, starts_of(sizes), sizes, logs)

    def tables(self, tally: NumberedCounts, context: Context) -> Tables:
        sizes, probabilities = self.probabilities(tally, context)
        for table in np.split(probabilities, np.cumsum(sizes)[:-1]):
            yield [*map(str, range(len(table)))], table
