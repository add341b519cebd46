"""What every term can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._terms.parts import Part as Part
from tallybayes._terms.parts import Parts, by_row
from tallybayes._types import Array, Name

Log = Callable[[Any], Any]


class Term(ABC):
    @abstractmethod
    def add_scores(self, table: Table, scores: Array) -> None:
        """Add to `scores`, which has a row for each of the table's and is padded to whole lanes."""

    @abstractmethod
    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        """What `add_scores` adds, piece by piece: to each row's own few `classes`, or to all if None."""

    def parts(self, row: Table) -> list[Part]:
        """For a table of one row, and all the classes."""
        return by_row(self.split(row, None), 1)[0]

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        """The columns whose values are mostly ones that the term does not know, with examples."""
        return {}

    @classmethod
    def combined(cls, terms: list[Self]) -> list["Term"]:
        """Fewer terms that add the same scores as these, so that a row makes fewer calls."""
        return [*terms]


def finite_log(x: Any) -> Array:
    """The logarithm, but 0 at zero."""
    return np.log(np.where(x > 0, x, 1.0))


def zero_log(x: Any) -> Array:
    """-1 at zero and otherwise 0, so that a sum of these logarithms counts a product's zero factors."""
    return np.where(x > 0, 0.0, -1.0)


@dataclass
class Vanishing(Term):
    """A term in which probabilities may be zero, as they are without smoothing.

    Sums that are kept sparse add and subtract logarithms, which infinities would turn into NaN. So the
    same term is built twice: with `finite_log` for the size, and with `zero_log` to count the zeros.
    """

    finite: Term
    zeros: Term

    def add_scores(self, table: Table, scores: Array) -> None:
        zeros = np.zeros_like(scores)
        self.zeros.add_scores(table, zeros)
        self.finite.add_scores(table, scores)
        scores[zeros < 0] = -np.inf

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        pairs = zip(self.finite.split(table, classes), self.zeros.split(table, classes), strict=True)
        return [own._replace(scores=np.where(zeros.scores < 0, -np.inf, own.scores)) for own, zeros in pairs]


def with_zeros(build: Callable[[Log], Term], smoothed: bool) -> Term:
    return build(np.log) if smoothed else Vanishing(build(finite_log), build(zero_log))
