"""The terms by which tuning adjusts a whole model: a weight on another term, and an offset by class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._terms.base import Term
from tallybayes._terms.parts import Parts, looked_up, summary_parts
from tallybayes._types import Array, Name

CLASS_OFFSET = "(class offset)"


@dataclass
class Scaled(Term):
    term: Term
    weight: float

    def _scaled(self, scores: Array) -> Array:
        # Zero times an infinite score is still no evidence.
        return self.weight * scores if self.weight else np.where(np.isnan(scores), scores, 0.0)

    def add_scores(self, table: Table, scores: Array) -> None:
        own = np.zeros_like(scores)
        self.term.add_scores(table, own)
        scores += self._scaled(own)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        return [
            parts._replace(scores=self._scaled(parts.scores)) for parts in self.term.split(table, classes)
        ]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return self.term.unseen(table)


@dataclass
class Constant(Term):
    """The same for every row."""

    scores: Array  # by class

    def __post_init__(self) -> None:
        self._padded = padded(self.scores[None])

    def add_scores(self, table: Table, scores: Array) -> None:
        scores += self._padded

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        scores = looked_up(self.scores[None], np.zeros(table.rows, np.int64), classes)
        return [summary_parts(CLASS_OFFSET, "", scores)]
