"""The families that adjust a tuned model as a whole: a weight on a plain family, and class offsets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokenizer, Tokens
from tallybayes._families.base import Context, Family
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.tuned.ratios import checked_weights
from tallybayes._tallies.grid_counts import GridCounts
from tallybayes._terms.base import Constant, Scaled, Term
from tallybayes._types import Array, Name, Names


@dataclass(frozen=True)
class Weighted(Family[Any]):
    """A plain family, with its evidence multiplied by one weight."""

    family: str
    weight: float
    tokenizer: Tokenizer | None = None  # of a text family
    stop_words: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        checked_weights(self.weight, ())
        object.__setattr__(self, "stop_words", tuple(self.stop_words))
        for trait in ("name", "one_column_per_block", "dense", "reads_text", "reads_numbers", "binary"):
            object.__setattr__(self, trait, getattr(self.plain, trait, False))

    @classmethod
    def of(cls, plain: Family[Any], weight: float) -> Self:
        options = {name: vars(plain)[name] for name in ("tokenizer", "stop_words") if name in vars(plain)}
        return cls(plain.name, weight, **options)

    def upgraded(self) -> Self:
        return self.of(self.plain.upgraded(), self.weight)

    @cached_property
    def plain(self) -> Family[Any]:
        from tallybayes._families import FAMILIES

        options = (
            {} if self.tokenizer is None else {"tokenizer": self.tokenizer, "stop_words": self.stop_words}
        )
        return FAMILIES[self.family](**options)

    def tally(self, columns: int, classes: int) -> Any:
        return self.plain.tally(columns, classes)

    def count(self, tally: Any, table: Table, columns: Names, y: Array, weights: Array) -> None:
        self.plain.count(tally, table, columns, y, weights)

    def estimate(self, tally: Any, context: Context) -> Term:
        return Scaled(self.plain.estimate(tally, context), self.weight)

    def summarise(self, tally: Any, context: Context) -> list[ColumnSummary]:
        return [each.weighted(self.weight, context.weights) for each in self.plain.summarise(tally, context)]

    def tokens(self, table: Table, columns: Names) -> dict[Name, Tokens]:
        return self.plain.tokens(table, columns)

    def text_columns(self, tally: Any, columns: Names) -> Names:
        return self.plain.text_columns(tally, columns)

    def contradiction(self, tally: Any, context: Context) -> str:
        return self.plain.contradiction(tally, context)


@dataclass(frozen=True)
class Offsets(Family[GridCounts]):
    """What each class adds to its log prior. It has no columns, and a class learned later adds nothing."""

    name = "offsets"

    classes: list[Any]
    offsets: list[float]

    def __post_init__(self) -> None:
        checked_weights(self.offsets, (len(set(self.classes)),))

    @property
    def constructor_name(self) -> None:
        return None

    def tally(self, columns: int, classes: int) -> GridCounts:
        return GridCounts([], [], classes)

    def count(self, tally: GridCounts, table: Table, columns: Names, y: Array, weights: Array) -> None:
        pass

    def estimate(self, tally: GridCounts, context: Context) -> Term:
        offsets = dict(zip(self.classes, self.offsets, strict=False))
        return Constant(np.array([offsets.get(label, 0.0) for label in context.classes], float))

    def summarise(self, tally: GridCounts, context: Context) -> list[ColumnSummary]:
        return []
