"""The terms by which tuning adjusts a whole model: a weight on another term, and an offset by class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Name

CLASS_OFFSET = "(class offset)"


@dataclass
class Scaled(Term):
    term: Term
    weight: float

    def _scaled(self, scores: Array) -> Array:
        # Zero times an infinite score is still no evidence.
        return self.weight * scores if self.weight else np.zeros_like(scores)

    def add_scores(self, table: Table, scores: Array) -> None:
        own = np.zeros_like(scores)
        self.term.add_scores(table, own)
        scores += self._scaled(own)

    def parts(self, row: Table) -> list[Part]:
        return [part._replace(scores=self._scaled(part.scores)) for part in self.term.parts(row)]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return self.term.unseen(table)


@dataclass
class Constant(Term):
    """The same for every row."""

    scores: Array  # by class

    def add_scores(self, table: Table, scores: Array) -> None:
        scores[:, : len(self.scores)] += self.scores

    def parts(self, row: Table) -> list[Part]:
        return [Part(CLASS_OFFSET, "", self.scores)]
