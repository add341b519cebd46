"""The numbers and categories of a tuned multi-label model, and the weights that join all its evidence."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._families.base import Context, Family
from tallybayes._families.categorical import Categorical
from tallybayes._families.gridded import Gridded
from tallybayes._families.multilabel.evidence import LabelEvidence, evidence_of
from tallybayes._families.multilabel.tuned_words import (
    LabelBag,
    LabelCharacters,
    LabelColumns,
    LabelText,
    log_odds_ratio,
    smoothed_shares,
)
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.tuned.columns import categories_of
from tallybayes._families.tuned.ratios import blurred, checked_weights
from tallybayes._tallies.counts import Counts
from tallybayes._tallies.grid_counts import GridCounts
from tallybayes._terms.base import MISSING, Constant, Parts, Term, cell_parts
from tallybayes._terms.layout import Axis, Bins, Categories, GridLayout
from tallybayes._terms.lookup import Lookup
from tallybayes._types import Array, Label, Name, Names

_BANDWIDTHS = (0.03, 0.2)  # as shares of a column's range of ranks: one for its detail, one for its trend


class CellEvidence(LabelEvidence):
    """One column, whose cells are looked up by bin or by category. Missing is a value."""

    def __init__(self, name: Name, axis: Axis, counts: Array, context: Context, unit: float) -> None:
        """`counts` is by class and code."""
        self._name, self._axis, self._reader = name, axis, GridLayout([axis]).reader((name,))
        shares = smoothed_shares(context.weights, unit)[1:]
        smoothed = (blurred(axis, counts, each).T for each in (_BANDWIDTHS if axis.ordered else (0.0,)))
        self._tables = [log_odds_ratio(each[:, 1:], each[:, :1], shares, unit) for each in smoothed]
        self.untuned = (1 / len(self._tables),) * len(self._tables)
        super().__init__(context)

    def views(self, table: Table) -> Iterator[Array]:
        (codes,) = self._reader.codes(table)
        return (scores[codes] for scores in self._tables)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        (codes,), labels = self._reader.codes(table), self._chosen(classes)
        views = np.array([each[codes, labels] for each in self._tables])
        scores, texts = (views * self.weights[:, labels]).sum(axis=0), cache(table.texts)

        def value(row: int, _: int) -> Any:
            return MISSING if codes[row] == self._axis.missing else texts(self._name)[row]

        return [cell_parts([self._name], np.where(scores.any(axis=0), scores, np.nan)[..., None], value)]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        if isinstance(self._axis, Categories):
            return Lookup((self._name,), [self._axis.index], np.zeros((0, 1))).unseen(table)
        return {}


@dataclass(frozen=True)
class LabelCategories(Categorical):
    multilabel = True

    unit: float  # the weight of a typical row

    def __post_init__(self) -> None:
        checked_weights([], (0,), self.unit)


@evidence_of.register
def _categories(family: LabelCategories, tally: Counts, context: Context) -> list[LabelEvidence]:
    return [
        CellEvidence(name, *categories_of(tally, j, context.weights), context, family.unit)
        for j, name in enumerate(context.columns)
    ]


@dataclass(frozen=True)
class LabelBins(Gridded):
    name = "binned"
    multilabel = True

    edges: list[list[float]]  # by column
    unit: float

    def __post_init__(self) -> None:
        checked_weights([], (0,), self.unit)

    @property
    def constructor_name(self) -> str:
        return "gaussian"

    @cached_property
    def layout(self) -> GridLayout:
        return GridLayout([Bins(np.array(edges)) for edges in self.edges])

    def cell_scores(self, counts: Array, context: Context, cells: Array) -> Array:
        """Only for summaries, since labels are scored by `CellEvidence`."""
        return np.log((counts[cells] + self.unit) / (context.weights + self.unit)).T


@evidence_of.register
def _bins(family: LabelBins, tally: GridCounts, context: Context) -> list[LabelEvidence]:
    columns = zip(context.columns, family.layout.axes, family.layout.split(tally.counts), strict=True)
    return [CellEvidence(name, axis, counts, context, family.unit) for name, axis, counts in columns]


@dataclass(frozen=True, eq=False)
class LabelWeights(Family[GridCounts]):
    """What tuning chose for the whole model. It has no columns, and is the model's last block.

    A label's score is a weighted sum of the views, its prior log odds and 1. Its log odds are
    `calibration` times that score, its rivals' and 1.
    """

    name = "label weights"
    multilabel = True

    labels: list[Label]
    weights: Array  # a row for each of `labels`, and a last one for any label that is learned later
    calibration: list[float]
    threshold: float  # the probability at which a label is given
    unit: float

    def __post_init__(self) -> None:
        checked_weights(self.weights, (len(set(self.labels)) + 1, max(self.weights.shape[-1], 3)), self.unit)
        checked_weights([*self.calibration, self.threshold], (4,))

    @property
    def constructor_name(self) -> None:
        return None

    def tally(self, columns: int, classes: int) -> GridCounts:
        return GridCounts(np.zeros(0, np.int64), [], classes)

    def count(self, tally: GridCounts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        pass

    def estimate(self, tally: GridCounts, context: Context) -> Term:
        return Constant(np.zeros(len(context.classes)))

    def summarise(self, tally: GridCounts, context: Context) -> list[ColumnSummary]:
        return []


@evidence_of.register
def _weights(family: LabelWeights, tally: GridCounts, context: Context) -> list[LabelEvidence]:
    return []


MULTILABEL_KINDS: dict[str, type[Family[Any]]] = {
    "multilabel-text": LabelText,
    "multilabel-characters": LabelCharacters,
    "multilabel-bag": LabelBag,
    "multilabel-columns": LabelColumns,
    "multilabel-categorical": LabelCategories,
    "multilabel-binned": LabelBins,
    "multilabel-weights": LabelWeights,
}
