"""Model a tuned table's numbers, dates, categories and pairs, and weigh its other columns and its classes.

A column's score is a weight times log P(value | class) / P(value), and missing is a value. Each family has
its tuned `weights`, and the `grown` ones toward which they move as the model outgrows its tuning.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from tallybayes._columns.cells import category_key, folded
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokenizer, Tokens
from tallybayes._columns.veils import is_veil, unveiled, veil, veiled_but
from tallybayes._families import FAMILIES
from tallybayes._families.base import Context, Family
from tallybayes._families.categorical import Categorical, levels_of
from tallybayes._families.gridded import Columnless, Gridded, summarise_grids
from tallybayes._families.multinomial import absences
from tallybayes._families.ratios import (
    BANDWIDTHS,
    PAIR_BANDWIDTHS,
    PAIR_VIEWS,
    VIEWS,
    bell_ratio,
    bin_ratio,
    category_ratio,
    check_weights,
    interaction,
    joint_evidence,
    powers,
    shares_of,
)
from tallybayes._families.summary import ColumnSummary
from tallybayes._tallies.counts import Counts, GridCounts
from tallybayes._terms.axes import Axis, Bins, Categories, is_missing_value, restored_axis
from tallybayes._terms.base import Constant, Scaled, Term
from tallybayes._terms.grids import CellScores, Grids
from tallybayes._terms.layout import GridLayout
from tallybayes._terms.lookup import LevelIndex, TallyLevels, widened_key
from tallybayes._types import Array, Label, Name, Names

_MISSING, _UNSEEN = -2, -1  # These stand beside the codes of a tally's values.


@dataclass(frozen=True)
class TunedGrids(Gridded):
    """Tuning has fixed the cells of this kind of family, and the weights of their views."""

    weights: list[list[float]]  # They are by grid and view.
    unit: float  # A typical row weighs this much.
    axes: list[dict[str, Any]]  # Each holds its bins or its categories.
    sources: list[list[int]]  # Each axis reads the columns at these positions.
    grown: list[list[float]] | None = field(default=None, kw_only=True)

    def _restored_axes(self) -> list[Axis]:
        axes = [restored_axis(axis) for axis in self.axes]
        if [len(source) for source in self.sources] != [1 + (axis.slope is not None) for axis in axes]:
            raise ValueError("its bins do not fit its columns")
        return axes

    @cached_property
    def _by_view(self) -> Array:
        """The tuned weights and the grown ones, each by view and grid."""
        return np.array([self.weights, self.grown or self.weights], float).transpose(0, 2, 1).copy()

    def grid_weights(self, context: Context) -> Sequence[float]:
        return context.in_use(*self._by_view).sum(axis=0).tolist()


@dataclass(frozen=True)
class Binned(TunedGrids):
    """Numbers and their differences are put in bins, and seen at several bandwidths and as a bell curve."""

    name = "binned"
    constructor_name = "gaussian"

    def __post_init__(self) -> None:
        check_weights(self.weights, (len(self.axes), VIEWS), self.unit, self.grown)
        if not all("edges" in axis for axis in self.axes):
            raise ValueError("its bins have no edges")

    @cached_property
    def layout(self) -> GridLayout:
        return GridLayout(self._restored_axes(), sources=self.sources)

    @cached_property
    def _powers(self) -> Array:
        return np.hstack([powers(axis) for axis in self.layout.axes if isinstance(axis, Bins)])

    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        layout, shares = self.layout, shares_of(context.weights)[:, None]
        grids = layout.owners[cells]
        # Only the grids from the first to the last get moments, since a wide table comes in pieces.
        first, last = grids.min(), grids.max()
        starts = np.array(layout.starts[first : last + 1])
        run = slice(starts[0], starts[-1] + layout.sizes[last])
        moments = np.add.reduceat(self._powers[:, None, run] * counts[run].T, starts - starts[0], axis=2)
        bell = bell_ratio(moments.take(grids - first, axis=2) / self.unit, self._powers[:, cells], shares)
        views = [bin_ratio(each, shares) for each in layout.blurred(counts, cells, BANDWIDTHS) / self.unit]
        weights = context.in_use(*self._by_view)[:, None, grids] * layout.speaks[cells]
        return (weights * np.log([*views, bell])).sum(axis=0)


@dataclass(frozen=True)
class TunedDate(Binned):
    """Each part of a date is binned as a number is."""

    name = constructor_name = "date"
    one_column_per_block = True
    reads_numbers = False


def categories_of(tally: Counts, column: int, weights: Array) -> tuple[Categories, Array]:
    """Return a column's axis, and its counts by class and code. Rows that it did not count were missing."""
    spellings, counts = levels_of(tally, column)
    missing = absences(weights, counts.sum(axis=0))
    return Categories(spellings), np.vstack([counts, missing, np.zeros_like(missing)]).T


@dataclass(frozen=True)
class TunedCategorical(Categorical):
    """Only the weights are fixed, so values that are first seen after tuning count too."""

    sampler, working = Family.sampler, Family.working  # Weighted ratios are no probabilities.

    weights: list[float]
    unit: float
    grown: list[float] | None = None

    def __post_init__(self) -> None:
        check_weights(self.weights, (len(self.weights),), self.unit, self.grown)

    def tally(self, columns: int, classes: int) -> Counts:
        if columns != len(self.weights):
            raise ValueError("its tuned weights do not fit its columns")
        return super().tally(columns, classes)

    def term(self, levels: TallyLevels, context: Context) -> Grids:
        scores = _CategoryScores(self, levels, context)
        return Grids(context.columns, scores, len(context.classes), levels)

    def summarise(self, tally: Counts, context: Context) -> list[ColumnSummary]:
        counts = [categories_of(tally, j, context.weights)[1] for j in range(len(self.weights))]
        weights = context.in_use(self.weights, self.grown).tolist()
        return summarise_grids(self.term(TallyLevels(tally), context), self.name, counts, weights, context)


class _CategoryScores(CellScores):
    """The axes grow with the values, so they are laid out only when the whole table is wanted."""

    def __init__(self, family: TunedCategorical, levels: TallyLevels, context: Context) -> None:
        self.levels, self._unit, self._class_weights = levels, family.unit, context.weights
        self._weights = context.in_use(family.weights, family.grown)
        self.grids, self.size = len(family.weights), len(levels.tally.keys)

    @cached_property
    def _spellings(self) -> list[dict[int, list[str]]]:
        return [index.spellings() for index in self.levels.indexes]

    @cached_property
    def layout(self) -> GridLayout:  # type: ignore[override]
        return GridLayout([Categories(list(each.values())) for each in self._spellings])

    @cached_property
    def _codes(self) -> Array:
        """The code among the levels of each of the layout's cells."""
        return np.array([code for each in self._spellings for code in (*each, _MISSING, _UNSEEN)], np.int64)

    def _scores(self, codes: Array, columns: Array) -> Array:
        """Return the scores of some columns' codes, by class and code."""
        counts, known = np.zeros((len(codes), len(self._class_weights))), codes >= 0
        counts[known] = self.levels.counts(codes[known])
        if (missing := codes == _MISSING).any():
            counts[missing] = absences(self._class_weights, self.levels.totals())[columns[missing]]
        ratios = category_ratio(counts.T / self._unit, shares_of(self._class_weights)[:, None])
        return self._weights[columns] * np.log(ratios)

    def at(self, cells: Array) -> Array:
        return self._scores(self._codes[cells], self.layout.owners[cells])

    def of_rows(self, table: Table, columns: Names) -> Array:
        codes = table.codes(columns, [partial(_code, index) for index in self.levels.indexes]).T
        return self._scores(codes.ravel(), np.arange(self.grids).repeat(table.rows)).reshape(-1, *codes.shape)


def _code(index: LevelIndex, value: Any) -> int:
    return code if (code := index.find(value)) >= 0 else _MISSING if is_missing_value(value) else _UNSEEN


@dataclass(frozen=True, eq=False)
class Pairs(TunedGrids):
    """A pair of axes adds what the two say together, beyond what they say apart."""

    name = "pair"
    constructor_name = None

    pairs: list[list[int]]  # Each pair is two places among the axes.
    # A pair of two large sets of categories has cells only for the combinations that tuning saw.
    key_counts: list[int]  # Each pair has so many keys, or 0 if it has all its cells.
    keys: Array  # The keys of all the pairs lie end to end.

    def __post_init__(self) -> None:
        check_weights(self.weights, (len(self.pairs), PAIR_VIEWS), self.unit, self.grown)
        if not all(0 <= first < second < len(self.axes) for first, second in self.pairs):
            raise ValueError("a pair names a column that does not exist")
        counts = self.key_counts
        if (self.keys.dtype, self.keys.shape, len(counts)) != (np.int64, (sum(counts),), len(self.pairs)):
            raise ValueError("its keys do not fit its pairs")

    @cached_property
    def layout(self) -> GridLayout:
        axes, keys = self._restored_axes(), np.split(self.keys, np.cumsum(self.key_counts)[:-1])
        for (first, second), own, count in zip(self.pairs, keys, self.key_counts, strict=True):
            bounded = np.concatenate([[-1], own, [axes[first].size * axes[second].size]])
            ordered = axes[first].ordered or axes[second].ordered
            if len(own) != count or (count and (ordered or (np.diff(bounded) <= 0).any())):
                raise ValueError("its keys do not fit its pairs")
        return GridLayout(axes, self.pairs, self.sources, [own if len(own) else None for own in keys])

    @cached_property
    def tally_layout(self) -> GridLayout:
        return self.layout.with_margins()

    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        layout, shares = self.tally_layout, shares_of(context.weights)[:, None]
        margins, places = np.unique(own := layout.margins(cells), return_inverse=True)
        blurred = layout.blurred(counts, np.concatenate([cells, margins]), PAIR_BANDWIDTHS) / self.unit
        joint = blurred[:, :, : len(cells)] * layout.speaks[own].all(axis=0)
        weights = context.in_use(*self._by_view)[:, layout.owners[cells]]
        scores = weights[-1] * joint_evidence(joint[0], shares)
        for view, alone in enumerate(blurred[:, :, len(cells) :]):
            ratios = bin_ratio(alone, shares)
            first, second = ratios[:, places[0]], ratios[:, places[1]]
            scores += weights[view] * interaction(joint[view], first, second, shares)
        return scores

    @cached_property
    def _categories(self) -> dict[int, Categories]:
        return {j: axis for j, axis in enumerate(self.layout.axes) if isinstance(axis, Categories)}

    @cached_property
    def _veils(self) -> dict[int, dict[str, int]]:
        """The code of each veil, for the axes that have any."""
        exact = ((j, axis.index.exact) for j, axis in self._categories.items())
        found = ((j, {key: code for key, code in own.items() if is_veil(key)}) for j, own in exact)
        return {j: own for j, own in found if own}

    def _respelt(self, changes: Mapping[tuple[int, int], list[str]]) -> Self:
        """Return this family with other spellings, which are given by axis and code."""
        axes = [*self.axes]
        for j in {j for j, _ in changes}:
            spellings = [changes.get((j, code), own) for code, own in enumerate(axes[j]["spellings"])]
            axes[j] = axes[j] | {"spellings": spellings}
        return replace(self, axes=axes) if changes else self

    def veiled(self, tally: GridCounts, classes: list[Label]) -> Self:
        """Veil the categories without rows, which like unknown values give no evidence.

        A name stays if its cells would otherwise be read as missing, or as a category in another letter case.
        """
        margins, changes = self.tally_layout.split(tally.counts)[len(self.pairs) :], {}
        for j, axis in self._categories.items():
            empty = set(np.flatnonzero(~margins[j][:, : axis.missing].any(axis=0)).tolist())
            for code in empty.difference(self._veils.get(j, {}).values()):
                key = axis.spellings[code][0]
                if axis.index.loose[folded(key)] == code and not is_missing_value(key):
                    changes[j, code] = [veil(folded(key))]
        return self._respelt(changes)

    def _unveiled(self, keys: Mapping[int, Iterable[str | None]]) -> Self:
        """Lift the veils of some keys, which are given by axis."""
        hidden = (
            (j, key, veil(folded(key))) for j, own in keys.items() for key in own if key and not is_veil(key)
        )
        return self._respelt(
            {(j, self._veils[j][own]): [key] for j, key, own in hidden if own in self._veils[j]}
        )

    def unveiled_by(self, table: Table, columns: Names) -> Self:
        def new_keys(j: int) -> list[str | None]:
            values, index = table.column(columns[self.sources[j][0]]).distinct()[1], self._categories[j].index
            new = [value for value in values if index.find(value) < 0]
            return [*map(category_key, new), *map(widened_key, new)]

        return self._unveiled({j: new_keys(j) for j in self._veils})

    def with_names_of(self, other: Self) -> Self:
        theirs = ((j, other.axes[j]["spellings"], own.values()) for j, own in self._veils.items())
        return self._unveiled({j: [names[code][0] for code in codes] for j, names, codes in theirs})


@dataclass(frozen=True)
class Weighted(Family[Any]):
    """A plain family's evidence is multiplied by one weight."""

    family: str
    weight: float
    tokenizer: Tokenizer | None = None  # Only a text family has one.
    stop_words: tuple[str, ...] = ()
    grown: float | None = None

    def __post_init__(self) -> None:
        check_weights(self.weight, (), grown=self.grown)
        object.__setattr__(self, "stop_words", tuple(self.stop_words))
        for trait in ("name", "one_column_per_block", "dense", "reads_text", "reads_numbers", "binary"):
            object.__setattr__(self, trait, getattr(self.plain, trait, False))

    @classmethod
    def of(cls, plain: Family[Any], weight: float, grown: float | None) -> Self:
        options = {name: vars(plain)[name] for name in ("tokenizer", "stop_words") if name in vars(plain)}
        return cls(plain.name, weight, grown=grown, **options)

    @cached_property
    def plain(self) -> Family[Any]:
        options = {"tokenizer": self.tokenizer, "stop_words": self.stop_words}
        return FAMILIES[self.family](**({} if self.tokenizer is None else options))

    def tally(self, columns: int, classes: int) -> Any:
        return self.plain.tally(columns, classes)

    def count(self, tally: Any, table: Table, columns: Names, y: Array, weights: Array) -> None:
        self.plain.count(tally, table, columns, y, weights)

    def estimate(self, tally: Any, context: Context) -> Term:
        return Scaled(self.plain.estimate(tally, context), context.in_use(self.weight, self.grown).item())

    def summarise(self, tally: Any, context: Context) -> list[ColumnSummary]:
        weight = context.in_use(self.weight, self.grown).item()
        return [each.weighted(weight) for each in self.plain.summarise(tally, context)]

    def tokens(self, table: Table, columns: Names) -> dict[Name, Tokens]:
        return self.plain.tokens(table, columns)

    def contradiction(self, tally: Any, context: Context) -> str:
        return self.plain.contradiction(tally, context)


@dataclass(frozen=True)
class Offsets(Columnless):
    """Each class adds an offset to its log prior. A class that is learned later adds nothing."""

    name = "offsets"

    classes: list[Any]
    offsets: list[float]
    grown: list[float] | None = None
    tuned_on: float | None = None  # The rows of the tuning weighed this much in all.

    def __post_init__(self) -> None:
        check_weights(self.offsets, (len(set(self.classes)),), grown=self.grown)
        if self.tuned_on is not None and not 0 < self.tuned_on < np.inf:
            raise ValueError("it was tuned on an impossible number of rows")

    def outgrown(self, rows: float) -> float:
        """Return the share of a model's rows that lies beyond those of its tuning."""
        return 0.0 if self.tuned_on is None or rows <= self.tuned_on else 1 - self.tuned_on / rows

    def estimate(self, tally: GridCounts, context: Context) -> Term:
        classes = unveiled(self.classes, context.classes)
        offsets = dict(zip(classes, context.in_use(self.offsets, self.grown).tolist(), strict=False))
        return Constant(np.array([offsets.get(label, 0.0) for label in context.classes]))

    def veiled(self, tally: GridCounts, classes: list[Label]) -> Self:
        return replace(self, classes=veiled_but(self.classes, classes))
