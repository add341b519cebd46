"""The families that follow scikit-learn's rules. They import none of it, so the command line can use them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._columns.amounts import read_codes, read_numbers, refuse_negative_codes
from tallybayes._columns.table import Table
from tallybayes._errors import InputError, quoted
from tallybayes._families.bags import LEAST_COMPLEMENT_ALPHA, summarise_columns
from tallybayes._families.base import Context, Family
from tallybayes._families.bernoulli import Bernoulli
from tallybayes._families.drawing import Draw, Random, by_class, pick, poisson_counts
from tallybayes._families.gaussian import FLOOR, Bells
from tallybayes._families.summary import Summary, information
from tallybayes._tallies.numbered import NumberedCounts, starts_of
from tallybayes._tallies.sums import Sums
from tallybayes._tallies.twin_moments import TwinMoments
from tallybayes._terms.base import Log, Term, with_zeros
from tallybayes._terms.linear import SignedLinear
from tallybayes._terms.numbered import NumberedLookup
from tallybayes._types import Array, Names

_TINY = float(np.finfo(float).tiny)


def _check(option: Any, name: str) -> None:
    """Options may come from a damaged file."""
    values = np.asarray(0 if option is None else option)
    if values.ndim > 1 or values.dtype.kind not in "fiu" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{name} must be finite, and 0 or more, not {quoted(option)}.")


def _by_column(option: Any, name: str, columns: Names) -> Array:
    values = np.asarray(option)
    if values.shape not in ((), (1,), (len(columns),)):
        raise InputError(f"{name} has {values.size:,} values. Give one, or {len(columns):,}: one per column.")
    return values


def _ignoring_unseen(probabilities: Array, class_axis: int) -> Array:
    """Without smoothing, what no class has seen would rule out every class. It gives no evidence instead."""
    return np.where(probabilities.any(axis=class_axis, keepdims=True), probabilities, 1.0)


@dataclass(frozen=True)
class DropInGaussian(Family[TwinMoments]):
    """Variances divide by n, and all gain a share of the largest unweighted variance of any column."""

    name = "gaussian"
    weightless = True
    var_smoothing: float = 1e-9

    def __post_init__(self) -> None:
        _check(float(self.var_smoothing), "var_smoothing")

    def tally(self, columns: int, classes: int) -> TwinMoments:
        return TwinMoments(columns, classes)

    def count(self, tally: TwinMoments, table: Table, columns: Names, y: Array, weights: Array) -> None:
        x = table.numbers(columns)
        if tally.count(x, y, weights):
            table.check_unusual(x, columns)

    def widest(self, tally: TwinMoments) -> float:
        rows, _, squares = tally.plain.pooled()
        return float((squares / np.maximum(rows, 1)).max())

    def variances(self, tally: TwinMoments) -> Array:
        own = tally.weighted.squares / np.maximum(tally.weighted.weights, _TINY)
        return own + self.var_smoothing * self.widest(tally)

    def _bells(self, tally: TwinMoments) -> Bells:
        variances = self.variances(tally)
        if not (usable := variances > _TINY).all():
            floor = FLOOR * self.widest(tally)
            variances = np.where(usable, variances, floor if floor > _TINY else 0.0)
        return Bells(tally.weighted.means, variances)

    def estimate(self, tally: TwinMoments, context: Context) -> Term:
        return self._bells(tally).term(context.columns)

    def sampler(self, tally: TwinMoments, context: Context) -> Draw:
        return self._bells(tally).sampler(tally.weighted.weights.sum(axis=0) > 0)

    def summarise(self, tally: TwinMoments, context: Context) -> list[Summary]:
        return self._bells(tally).summaries(self.name, context)


@dataclass(frozen=True)
class _Summing(Family[Sums]):
    dense = False
    weightless = True
    alpha_by_column: list[float] | None = None  # multiplies the model's alpha

    def __post_init__(self) -> None:
        _check(self.alpha_by_column, "alpha")

    def tally(self, columns: int, classes: int) -> Sums:
        return Sums(columns, classes)

    def alpha(self, context: Context) -> Array:
        return context.alpha * _by_column(self.alpha_by_column or 1.0, "alpha", context.columns)


@dataclass(frozen=True)
class DropInMultinomial(_Summing):
    """Learns from counts, but scores any numbers."""

    name = "multinomial"

    def count(self, tally: Sums, table: Table, columns: Names, y: Array, weights: Array) -> None:
        tally.count(read_numbers(table, columns, None, signed=False)[0], y, weights)

    def probabilities(self, sums: Array, alpha: Array) -> Array:
        smoothed = sums + alpha
        if not alpha.any():
            smoothed[~sums.any(axis=1)] = sums.sum(axis=0)
        smoothed /= np.maximum(smoothed.sum(axis=1, keepdims=True), _TINY)
        return smoothed

    def log_probabilities(self, tally: Sums, context: Context) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities(tally.sums, self.alpha(context)))

    def estimate(self, tally: Sums, context: Context) -> Term:
        probabilities = self.probabilities(tally.sums, self.alpha(context))
        if not (smoothed := bool(probabilities.min() > 0)):
            probabilities = _ignoring_unseen(probabilities, 0)
        return with_zeros(lambda log: SignedLinear(context.columns, log(probabilities).T), smoothed)

    def sampler(self, tally: Sums, context: Context) -> Draw:
        sizes = tally.sums.sum(axis=1) / np.maximum(context.weights, _TINY)
        means = self.probabilities(tally.sums, self.alpha(context)) * sizes[:, None]
        return lambda y, random: list(poisson_counts(means[y], random).T)

    def summarise(self, tally: Sums, context: Context) -> list[Summary]:
        classes, width = tally.sums.shape
        probabilities = self.probabilities(tally.sums, self.alpha(context))
        return [summarise_columns(self.name, tally, probabilities, classes * (width - 1), context)]


@dataclass(frozen=True)
class DropInComplement(DropInMultinomial):
    name = "complement"
    norm: bool = False

    def log_probabilities(self, tally: Sums, context: Context) -> Array:
        others = tally.sums.sum(axis=0) - tally.sums
        logs = np.log(self.probabilities(others, np.maximum(self.alpha(context), LEAST_COMPLEMENT_ALPHA)))
        logs /= np.minimum(logs.sum(axis=1, keepdims=True), -_TINY) if self.norm else -1
        return logs

    def estimate(self, tally: Sums, context: Context) -> Term:
        return SignedLinear(context.columns, self.log_probabilities(tally, context).T)


@dataclass(frozen=True)
class DropInBernoulli(_Summing, Bernoulli):
    """A number is present if it is above `binarize`. With None, it says itself how present it is."""

    binarize: float | None = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check(float(self.binarize or 0), "binarize")

    def count(self, tally: Sums, table: Table, columns: Names, y: Array, weights: Array) -> None:
        present, missing = read_numbers(table, columns, self.binarize, signed=self.binarize is not None)
        tally.count(present, y, weights)
        if missing is not None:
            tally.count_gaps(missing, y, weights)

    def contradiction(self, tally: Sums, context: Context) -> str:
        return "" if self.binarize is None else super().contradiction(tally, context)

    def smoothed(self, tally: Sums, context: Context) -> tuple[Array, Array]:
        alpha, rows = self.alpha(context), context.weights[:, None]
        present, absent = tally.sums + alpha, rows - tally.accounted()
        if absent.min() <= 1e-12 * rows.max():
            absent[np.abs(absent) <= 1e-12 * rows] = 0  # the two were summed in different orders
        absent += alpha
        if not alpha.all():
            undefined = present + absent == 0
            present, absent = (np.where(undefined, side.sum(axis=0), side) for side in (present, absent))
        return present, absent

    def chances(self, tally: Sums, context: Context) -> tuple[Array, Array]:
        """Of presence and of absence, by class and column."""
        present, absent = self.smoothed(tally, context)
        rows = present + absent
        np.maximum(rows, _TINY, out=rows)
        return np.divide(present, rows, out=present), np.divide(absent, rows, out=absent)

    def log_probabilities(self, tally: Sums, context: Context) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.chances(tally, context)[0])

    def estimate(self, tally: Sums, context: Context) -> Term:
        present, absent = self.chances(tally, context)
        if (rarest := absent.min()) < 0:
            raise InputError(
                f"Column {quoted(context.columns[int(absent.min(axis=0).argmin())])} is present more often "
                "than there are rows. With binarize=None, learn from 0s and 1s; or else set binarize=0."
            )
        if not (smoothed := bool(rarest > 0 and present.min() > 0)):
            present, absent = _ignoring_unseen(present, 0), _ignoring_unseen(absent, 0)

        def build(log: Log) -> Term:
            slope, intercept = log(present), log(absent)
            slope -= intercept
            return SignedLinear(context.columns, slope.T, intercept.T, self.binarize)

        return with_zeros(build, smoothed)

    def sampler(self, tally: Sums, context: Context) -> Draw:
        chances, present = self.chances(tally, context)[0], int(self.binarize or 0) + 1
        return lambda y, random: list(present * (random.random(chances[y].shape) < chances[y]).T)


@dataclass(frozen=True)
class DropInCategorical(Family[NumberedCounts]):
    """A column's categories are all the whole numbers from 0 to its largest, seen or not."""

    name = "categorical"
    weightless = True
    min_categories: int | list[int] | None = None

    def __post_init__(self) -> None:
        if self.min_categories is not None and np.asarray(self.min_categories).dtype.kind != "i":
            raise InputError(f"min_categories must have integral type, unlike {quoted(self.min_categories)}.")

    def tally(self, columns: int, classes: int) -> NumberedCounts:
        return NumberedCounts(columns, classes)

    def count(self, tally: NumberedCounts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        if tally.count(read_codes(table, columns), y, weights):
            refuse_negative_codes(table, columns)

    def sizes(self, tally: NumberedCounts, columns: Names) -> Array:
        least = _by_column(
            1 if self.min_categories is None else self.min_categories, "min_categories", columns
        )
        return np.maximum(np.maximum(tally.sizes, 1), least)

    def probabilities(self, tally: NumberedCounts, context: Context) -> tuple[Array, Array]:
        """Each column's number of categories, and a row of probabilities for each category."""
        sizes = self.sizes(tally, context.columns)
        counts = tally.widened(sizes) + context.alpha

        def totals() -> Array:
            return np.add.reduceat(counts, starts_of(sizes)).repeat(sizes, axis=0)

        if not context.alpha:
            counts = np.where(totals() > 0, counts, counts.sum(axis=1, keepdims=True))
        return sizes, counts / np.maximum(totals(), _TINY)

    def estimate(self, tally: NumberedCounts, context: Context) -> Term:
        sizes, probabilities = self.probabilities(tally, context)
        with np.errstate(divide="ignore"):
            logs = np.log(_ignoring_unseen(probabilities, 1))
        return NumberedLookup(context.columns, starts_of(sizes), sizes, logs)

    def _tables(self, tally: NumberedCounts, context: Context) -> list[Array]:
        sizes, probabilities = self.probabilities(tally, context)
        return np.split(probabilities, np.cumsum(sizes)[:-1])

    def sampler(self, tally: NumberedCounts, context: Context) -> Draw:
        tables = self._tables(tally, context)

        def draw(y: Array, random: Random) -> list[Array]:
            codes = np.empty((len(tables), len(y)), np.int64)
            for k, rows in by_class(y):
                codes[:, rows] = [pick(table[:, k], len(rows), random) for table in tables]
            return list(codes)

        return draw

    def summarise(self, tally: NumberedCounts, context: Context) -> list[Summary]:
        summaries = []
        for name, table in zip(context.columns, self._tables(tally, context), strict=True):
            values, parameters = [str(code) for code in range(len(table))], table[1:].size
            bits = information(table, context.weights)
            summaries.append(Summary(name, self.name, values, table, parameters, bits))
        return summaries


DROP_IN_KINDS: dict[str, type[Family[Any]]] = {
    f"scikit-learn-{family.name}": family
    for family in (DropInGaussian, DropInMultinomial, DropInComplement, DropInBernoulli, DropInCategorical)
}
