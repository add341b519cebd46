"""The families that adjust a tuned model as a whole: a weight on a plain family, and class offsets."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokenizer, Tokens
from tallybayes._families.base import Context, Family
from tallybayes._families.summary import Summary
from tallybayes._families.tuned.ratios import checked_weights
from tallybayes._tallies.cells import Cells
from tallybayes._terms.base import Term
from tallybayes._terms.scaled import Constant, Scaled
from tallybayes._types import Array, Name, Names


@dataclass(frozen=True)
class Weighted(Family[Any]):
    """A plain family, with its evidence multiplied by one weight."""

    family: str
    weight: float
    tokenizer: Tokenizer | None = None  # of a text family

    def __post_init__(self) -> None:
        checked_weights(self.weight, ())
        for trait in ("name", "solitary", "dense"):
            object.__setattr__(self, trait, getattr(self.plain, trait))

    @cached_property
    def plain(self) -> Family[Any]:
        from tallybayes._families import FAMILIES

        options = {} if self.tokenizer is None else {"tokenizer": self.tokenizer}
        return FAMILIES[self.family](**options)

    def tally(self, columns: int, classes: int) -> Any:
        return self.plain.tally(columns, classes)

    def count(self, tally: Any, table: Table, columns: Names, y: Array, weights: Array) -> None:
        self.plain.count(tally, table, columns, y, weights)

    def estimate(self, tally: Any, context: Context) -> Term:
        return Scaled(self.plain.estimate(tally, context), self.weight)

    def summarise(self, tally: Any, context: Context) -> list[Summary]:
        return [replace(summary, weight=self.weight) for summary in self.plain.summarise(tally, context)]

    def tokens(self, table: Table, columns: Names) -> dict[Name, Tokens]:
        return self.plain.tokens(table, columns)

    def worded(self, tally: Any, columns: Names) -> Names:
        return self.plain.worded(tally, columns)

    def contradiction(self, tally: Any, context: Context) -> str:
        return self.plain.contradiction(tally, context)


@dataclass(frozen=True)
class Offsets(Family[Cells]):
    """What each class adds to its log prior. It has no columns, and a class learned later adds nothing."""

    name = "offsets"

    classes: list[Any]
    offsets: list[float]

    def __post_init__(self) -> None:
        checked_weights(self.offsets, (len(set(self.classes)),))

    def tally(self, columns: int, classes: int) -> Cells:
        return Cells(np.zeros(0, np.int64), [], classes)

    def count(self, tally: Cells, table: Table, columns: Names, y: Array, weights: Array) -> None:
        pass

    def estimate(self, tally: Cells, context: Context) -> Term:
        offsets = dict(zip(self.classes, self.offsets, strict=False))
        return Constant(np.array([offsets.get(label, 0.0) for label in context.classes], float))

    def summarise(self, tally: Cells, context: Context) -> list[Summary]:
        return []
