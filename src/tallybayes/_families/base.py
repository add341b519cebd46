"""Define what every family can do: choose a tally, count into it, and estimate a term from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from tallybayes._columns.dates import DateNotation
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokens
from tallybayes._errors import InputError, listing
from tallybayes._families.sampling import Draw
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.working import Working, bare_factor
from tallybayes._tallies.base import Journal, Tally
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Label, Name, Names

OwnTally = TypeVar("OwnTally", bound=Tally)
CALLABLE = "callable"  # This stands for a function in a model file, which never holds code.


class Context(NamedTuple):
    """A context is all that estimation may know besides the tally."""

    columns: Names
    classes: list[Label]
    weights: Array  # These are the weights of each class's rows.
    alpha: float
    ddof: float
    outgrown: float = 0.0  # This share of the rows lies beyond those that a tuned model was tuned on.

    def in_use(self, tuned: Any, grown: Any) -> Array:
        """Return the weights in use, which move from those that were tuned to any `grown` ones."""
        tuned = np.asarray(tuned, float)
        return tuned + self.outgrown * (grown - tuned) if self.outgrown and grown is not None else tuned


class Placed(NamedTuple):
    """Row `i` weighs `weights[i]`, and has the model's class `y[i]`, which is `places[codes[i]]`."""

    places: list[int]
    codes: Array
    y: Array
    weights: Array


@dataclass(frozen=True)
class Family(ABC, Generic[OwnTally]):
    """A family holds no counts. Its fields, which are JSON values or numeric arrays, never change."""

    name: ClassVar[str]  # Users see this name.
    tally_type: ClassVar[type[Any]]  # The family counts into a tally of this type.
    one_column_per_block: ClassVar[bool] = False  # If so, each column needs a tally of its own.
    reads_numbers: ClassVar[bool] = True  # If so, a cell such as $1,200 reaches the family as a number.
    reads_text: ClassVar[bool] = False  # If so, the family cuts its cells into tokens.
    binary: ClassVar[bool] = False  # If so, a column or a word counts at most once in a row.
    multilabel: ClassVar[bool] = False  # If so, only a multi-label model can hold the family.
    dense: ClassVar[bool] = True  # If so, the family reads the zeros of a sparse matrix.
    # If words are cut into pieces, these are their least and greatest length, and whether words count too.
    pieces: ClassVar[tuple[int, int, bool] | None] = None
    keeps_zero_weight: ClassVar[bool] = False  # If so, rows and classes that weigh nothing are kept.

    @property
    def constructor_name(self) -> str | None:
        """The name that asks for this family in `families=`, or None if it only adds to other families."""
        return self.name

    def tally(self, columns: int, classes: int) -> OwnTally:
        """Return a blank tally."""
        return self.tally_type(columns, classes)

    @abstractmethod
    def count(self, tally: OwnTally, table: Table, columns: Names, y: Array, weights: Array) -> None:
        """Count rows into a scratch tally, or raise for a bad cell. Weights are positive."""

    def learn(
        self, tally: OwnTally, table: Table, columns: Names, rows: Placed, journal: Journal
    ) -> Array | None:
        """Count a few rows into a model's own tally, and return any keys that changed, even twice."""
        scratch = tally.blank(len(rows.places))
        self.count(scratch, table, columns, rows.codes, rows.weights)
        return tally.add(scratch, np.array(rows.places), journal)

    @abstractmethod
    def estimate(self, tally: OwnTally, context: Context) -> Term: ...

    @abstractmethod
    def summarise(self, tally: OwnTally, context: Context) -> list[ColumnSummary]: ...

    def revise(self, term: Term, changed: Array, tally: OwnTally, context: Context) -> Term:
        """Return the new term, given the last one and the keys that have changed since."""
        return self.estimate(tally, context)

    def sampler(self, tally: OwnTally, context: Context) -> Draw:
        """Return a function that draws cells from the distribution that the term scores."""
        raise InputError(
            f"Cannot sample {listing(context.columns) or 'this model'}: the model scores rows there, but "
            "has no distribution to draw them from. Train the textbook model, with "
            "`NaiveBayes`, and families such as 'categorical', 'gaussian', 'multinomial' or 'text'."
        )

    def working(self, tally: OwnTally, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        """Yield the factors of class `k` for one row. Their product is that of the term's parts."""
        return ((part.column, bare_factor(part, k)) for part in parts)

    def declare(self, tally: OwnTally, column: int, levels: Any) -> bool:
        """Record a column's full set of values, and return whether the family has a use for one."""
        return False

    def tokens(self, table: Table, columns: Names) -> dict[Name, Tokens]:
        """Return the columns that the family reads as text, cut as it cuts them."""
        return {}

    def dates(self, columns: Names) -> dict[Name, DateNotation]:
        """Return the columns that the family reads as dates, each with its notation."""
        return {}

    def remarks(self, tally: OwnTally, columns: Names) -> list[str]:
        """Return what the user should know about the data that was counted."""
        return []

    def contradiction(self, tally: OwnTally, context: Context) -> str:
        """Return why no rows could have left the counts that forgetting has left, or "" if some could."""
        return ""

    def veiled(self, tally: OwnTally, classes: list[Label]) -> Self:
        """Return this family, with veils in place of any names in its fields that no counted row has."""
        return self

    def unveiled_by(self, table: Table, columns: Names) -> Self:
        """Return this family, with the names of some rows that are to be counted in place of their veils."""
        return self

    def with_names_of(self, other: Self) -> Self:
        """Return this family, without the veils that another one of the same tuning has lifted."""
        return self

    def options(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: CALLABLE if callable(value) else value for name, value in values.items()}

    def merging_options(self) -> dict[str, Any]:
        """Return the options that two models must share to be merged. The first one's others stay."""
        return self.options()
