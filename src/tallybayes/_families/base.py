"""What every family can do: choose a tally, count into it, and estimate a term from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from tallybayes._columns.column import Column
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import Tokens
from tallybayes._errors import InputError, listing
from tallybayes._families.sampling import Draw
from tallybayes._families.summary import ColumnSummary
from tallybayes._families.working import Working, bare_factor
from tallybayes._tallies.base import Tally
from tallybayes._terms.base import Part, Term
from tallybayes._types import Array, Label, Name, Names

OwnTally = TypeVar("OwnTally", bound=Tally)
CALLABLE = "callable"  # stands for a function in a model file, which never holds code


class Context(NamedTuple):
    """All that estimation may know besides the tally."""

    columns: Names
    classes: list[Label]
    weights: Array  # of each class's rows
    alpha: float
    ddof: float


@dataclass(frozen=True)
class Family(ABC, Generic[OwnTally]):
    """A family holds no counts. Its fields, which are JSON values or numeric arrays, never change."""

    name: ClassVar[str]  # as users see it
    one_column_per_block: ClassVar[bool] = False  # whether each column needs a tally of its own
    reads_numbers: ClassVar[bool] = True  # whether a cell such as $1,200 is to reach it as a number
    reads_text: ClassVar[bool] = False  # whether it cuts its cells into tokens
    binary: ClassVar[bool] = False  # whether a column or a word counts at most once in a row
    multilabel: ClassVar[bool] = False  # whether only a multi-label model can hold it
    dense: ClassVar[bool] = True  # whether it reads the zeros of a sparse matrix
    keeps_zero_weight: ClassVar[bool] = False  # whether rows and classes that weigh nothing are kept

    def __init_subclass__(cls) -> None:
        """A family that estimates in its own way does not have its parent's distribution or formulas."""
        super().__init_subclass__()
        if "estimate" in vars(cls):
            for hook in {"sampler", "working"} - set(vars(cls)):
                setattr(cls, hook, getattr(Family, hook))

    def suited_to(self, name: Name, column: Column) -> Self:
        """This family, with any field set that depends on how a sample of the column is written."""
        return self

    @property
    def constructor_name(self) -> str | None:
        """What asks for this family in `families=...`. None if it only adds to its columns' own families."""
        return self.name

    @abstractmethod
    def tally(self, columns: int, classes: int) -> OwnTally:
        """A blank tally."""

    @abstractmethod
    def count(self, tally: OwnTally, table: Table, columns: Names, y: Array, weights: Array) -> None:
        """Count rows into a scratch tally, or raise for a bad cell. Weights are positive."""

    @abstractmethod
    def estimate(self, tally: OwnTally, context: Context) -> Term: ...

    @abstractmethod
    def summarise(self, tally: OwnTally, context: Context) -> list[ColumnSummary]: ...

    def revise(self, term: Term, changed: Array, tally: OwnTally, context: Context) -> Term:
        """The new term, given the last one and the keys that have changed since."""
        return self.estimate(tally, context)

    def sampler(self, tally: OwnTally, context: Context) -> Draw:
        """What draws cells from the distribution that `estimate` scores."""
        raise InputError(
            f"Cannot sample {listing(context.columns) or 'this model'}: here the family {self.name!r} scores "
            "rows, but defines no distribution to draw them from. Use a plain model, not a tuned one, with "
            "a family such as 'categorical', 'gaussian', 'multinomial' or 'text'."
        )

    def working(self, tally: OwnTally, context: Context, row: Table, parts: list[Part], k: int) -> Working:
        """The factors of class `k` for one row, given the term's parts. They multiply to the same product."""
        return ((part.column, bare_factor(part, k)) for part in parts)

    def declare(self, tally: OwnTally, column: int, levels: Any) -> bool:
        """Record a column's full set of values. Returns whether the family has a use for one."""
        return False

    def tokens(self, table: Table, columns: Names) -> dict[Name, Tokens]:
        """The columns that it reads as text, cut as it cuts them."""
        return {}

    def remarks(self, tally: OwnTally, columns: Names) -> list[str]:
        """What the user should know about the data that was counted."""
        return []

    def contradiction(self, tally: OwnTally, context: Context) -> str:
        """After forgetting: why no rows could have left these counts, if that is so."""
        return ""

    def options(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: CALLABLE if callable(value) else value for name, value in values.items()}
