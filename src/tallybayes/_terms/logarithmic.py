"""A term that scores the logarithms of positive numbers."""

from dataclasses import dataclass

import numpy as np

from tallybayes._columns.amounts import LARGEST, POSITIVE
from tallybayes._columns.table import MatrixTable, Table
from tallybayes._terms.base import Term
from tallybayes._terms.parts import Parts
from tallybayes._terms.quadratic import Quadratic
from tallybayes._types import Array


@dataclass
class Logarithmic(Term):
    """`inner` at `log x`, less `log x` in each column that gives evidence.

    That last part makes it a density of `x`. It is the same for every class, so it changes no posterior.
    """

    inner: Quadratic

    def __post_init__(self) -> None:
        self.columns = self.inner.columns
        self._varies = self.inner.scale.any(axis=1)

    def _shared(self, logs: Array) -> Array:
        return np.where(self._varies & (logs == logs), -logs, 0.0)

    def add_scores(self, table: Table, scores: Array) -> None:
        logs = np.log(POSITIVE.read(table, self.columns, LARGEST))
        self.inner.add_scores(MatrixTable(logs, self.columns), scores)
        scores += self._shared(logs).sum(axis=1, keepdims=True)

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        x = POSITIVE.read(table, self.columns, LARGEST)
        logs = np.log(x)
        (parts,) = self.inner.split(MatrixTable(logs, self.columns), classes)
        return [parts._replace(scores=parts.scores + self._shared(logs).ravel(), values=x.take)]
