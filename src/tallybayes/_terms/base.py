"""Define what every term can do, the parts that it splits into, and the terms that adjust other scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tallybayes._columns.table import Table
from tallybayes._kernels.lanes import padded
from tallybayes._types import Array, Name

MISSING = "(missing)"
EVEN = 1e-9  # Scores that differ by no more than this differ only by rounding.
TINY = float(np.finfo(float).tiny)  # A divisor is kept at or above this, so that 0 / 0 is 0.
PartColumns = Name | tuple[Name, ...]  # Evidence comes from one column, or from several together.


class Part(NamedTuple):
    """A part is what one cell, or one word of it, adds to each class's score."""

    source: PartColumns
    value: Any
    scores: Array
    whole: bool = True  # This is false for a word, a sparse entry, and what names nothing in the row.

    @property
    def column(self) -> Name:
        return name_of(self.source)


class Parts(NamedTuple):
    """The parts of many rows lie end to end: row `i` has those from `bounds[i]` to `bounds[i + 1]`."""

    columns: Sequence[PartColumns]
    bounds: Array
    scores: Array  # They are by class and part, and NaN where a part is no evidence, like a missing cell.
    # This gives some parts' values, since most are never shown.
    values: Callable[[Array], Sequence[Any] | Array]
    # These are the parts' indexes in `columns`. If None, every row has one whole cell from each column.
    positions: Array | None = None
    # This is false for parts that name nothing in the row, such as the words that it lacks.
    literal: bool = True

    @property
    def whole(self) -> bool:
        """Whether each part is of whole cells."""
        return self.literal and self.positions is None


def joint_name(names: Sequence[Any]) -> Any:
    return names[0] if len(names) == 1 else " × ".join(map(str, names))


def name_of(source: PartColumns) -> Name:
    return joint_name(source) if isinstance(source, tuple) else source


def columns_in(source: PartColumns) -> tuple[Name, ...]:
    return source if isinstance(source, tuple) else (source,)


def for_each_row(table: Array, classes: Array | None) -> Array:
    """Rearrange a table by column and class so that it is by class, row and column."""
    return table.T[:, None] if classes is None else np.ascontiguousarray(table.T).take(classes, axis=0)


def looked_up(table: Array, keys: Array, classes: Array | None, rows: Array | None = None) -> Array:
    """Return `table[keys, class]`, class first. `rows` holds each key's row, unless the keys are by row."""
    if classes is None:
        return np.moveaxis(table[keys], -1, 0)
    if rows is not None:
        classes = classes.take(rows, axis=1)
    elif keys.ndim == 2:
        classes = classes[..., None]
    # One index is much quicker than two, but would copy a table that is a view of a padded one.
    return (
        table.take(keys * np.intp(table.shape[1]) + classes)
        if table.flags.c_contiguous
        else table[keys, classes]
    )


def rows_of(bounds: Array) -> Array:
    """Return the row of each entry, given where each row's entries start and end."""
    return np.arange(len(bounds) - 1).repeat(np.diff(bounds))


def cell_parts(
    columns: Sequence[PartColumns], scores: Array, value: Callable[[int, int], Any], literal: bool = True
) -> Parts:
    """Make parts of scores by class, row and column. `value` gives a cell from its row and column index."""
    classes, rows, width = scores.shape

    def values(parts: Array) -> list[Any]:
        return [value(*divmod(part, width)) for part in parts.tolist()]

    return Parts(columns, np.arange(rows + 1) * width, scores.reshape(classes, -1), values, None, literal)


def summary_parts(column: Name, value: Any, scores: Array) -> Parts:
    """Make one part in each row that stands for no one cell or word, from scores by class and row."""
    return cell_parts([column], scores[..., None], lambda *_: value, literal=False)


def uneven(scores: Array) -> Array:
    """Return a mask of the scores that favour some class. Classes come first, and NaN is ignored."""
    return np.fmax.reduce(scores) > np.fmin.reduce(scores) + EVEN


Log = Callable[[Any], Any]


class Term(ABC):
    """A term adds the evidence of some columns to each class's score."""

    @abstractmethod
    def add_scores(self, table: Table, scores: Array) -> None:
        """Add a table's evidence to `scores`, which is by row and class, and is padded to whole lanes."""

    def add_known(self, table: Table, scores: Array) -> Array | bool:
        """Add the same as `add_scores`, and return a mask of the rows whose scores may count as evidence.

        Only a term that gives uneven scores to a row of which it knows nothing needs to leave any row out.
        """
        self.add_scores(table, scores)
        return True

    @abstractmethod
    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        """Return a table's evidence part by part, for each row's own few `classes`, or for all if None."""

    def itemised(self) -> "Term":
        """Return the same term, but one that splits into a part for each column, however many it has."""
        return self

    def parts(self, row: Table) -> list[Part]:
        """Return the parts that are evidence in a table of one row, with the scores of all the classes."""
        found = []
        for parts in self.split(row, None):
            kept = np.flatnonzero(~np.isnan(parts.scores).all(axis=0))
            positions = kept if parts.positions is None else parts.positions[kept]
            values = values.tolist() if isinstance(values := parts.values(kept), np.ndarray) else values
            for j, value, scores in zip(positions.tolist(), values, parts.scores.T[kept], strict=True):
                found.append(Part(parts.columns[j], value, scores, parts.whole))
        return found

    def knows_all(self, table: Table) -> Array:
        """Return a mask of the rows in which the term knows every cell. It knows a text by one word."""
        known = np.ones(table.rows, bool)
        for parts in self.split(table, np.zeros((1, table.rows), np.intp)):
            if parts.positions is not None:
                known &= np.diff(parts.bounds) > 0
            elif parts.literal:
                known &= ~np.isnan(parts.scores).reshape(table.rows, -1).any(axis=1)
        return known

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        """Return the columns whose values are mostly unknown to the term, each with a few examples."""
        return {}

    @classmethod
    def combined(cls, terms: list[Self]) -> list["Term"]:
        """Return fewer terms that add the same scores as these, so that a row makes fewer calls."""
        return [*terms]


@np.errstate(divide="ignore")
def quiet_log(x: Array) -> Array:
    """Return the logarithm, which at zero is minus infinity, without a warning."""
    return np.log(x)


def finite_log(x: Any) -> Array:
    """Return the logarithm, but 0 at zero."""
    return np.log(np.where(x > 0, x, 1.0))


def zero_log(x: Any) -> Array:
    """Return -1 at zero and otherwise 0, so that a sum of these logarithms counts the zero factors."""
    return np.where(x > 0, 0.0, -1.0)


@dataclass
class Vanishing(Term):
    """This term's probabilities may be zero, as they are without smoothing.

    Sums that are kept sparse add and subtract logarithms, which infinities would turn into NaN. So the
    same term is built twice: with `finite_log` for the size, and with `zero_log` to count the zeros.
    """

    finite: Term
    zeros: Term

    def add_scores(self, table: Table, scores: Array) -> None:
        self.finite.add_scores(table, scores)
        self._rule_out(table, scores)

    def add_known(self, table: Table, scores: Array) -> Array | bool:
        known = self.finite.add_known(table, scores)
        self._rule_out(table, scores)
        return known

    def _rule_out(self, table: Table, scores: Array) -> None:
        zeros = np.zeros_like(scores)
        self.zeros.add_scores(table, zeros)
        scores[zeros < 0] = -np.inf

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        pairs = zip(self.finite.split(table, classes), self.zeros.split(table, classes), strict=True)
        return [own._replace(scores=np.where(zeros.scores < 0, -np.inf, own.scores)) for own, zeros in pairs]

    def itemised(self) -> Term:
        return Vanishing(self.finite.itemised(), self.zeros.itemised())

    def knows_all(self, table: Table) -> Array:
        return self.finite.knows_all(table)

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return self.finite.unseen(table)


def with_zeros(build: Callable[[Log], Term], smoothed: bool) -> Term:
    """Build a term with plain logarithms if it is smoothed, and else one that can rule classes out."""
    return build(np.log) if smoothed else Vanishing(build(finite_log), build(zero_log))


CLASS_OFFSET = "(class offset)"


@dataclass
class Scaled(Term):
    """Another term's evidence is multiplied by a weight."""

    term: Term
    weight: float

    def _scaled(self, scores: Array) -> Array:
        # Zero times an infinite score is still no evidence.
        return self.weight * scores if self.weight else np.where(np.isnan(scores), scores, 0.0)

    def add_scores(self, table: Table, scores: Array) -> None:
        own = np.zeros_like(scores)
        self.term.add_scores(table, own)
        scores += self._scaled(own)

    def add_known(self, table: Table, scores: Array) -> Array | bool:
        known = self.term.add_known(table, own := np.zeros_like(scores))
        scores += self._scaled(own)
        return known

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        return [
            parts._replace(scores=self._scaled(parts.scores)) for parts in self.term.split(table, classes)
        ]

    def itemised(self) -> Term:
        return Scaled(self.term.itemised(), self.weight)

    def knows_all(self, table: Table) -> Array:
        return self.term.knows_all(table)

    def unseen(self, table: Table) -> dict[Name, list[Any]]:
        return self.term.unseen(table)


@dataclass
class Constant(Term):
    """Every row gets the same scores."""

    scores: Array  # Each class has one.

    def __post_init__(self) -> None:
        self._padded = padded(self.scores[None])

    def add_scores(self, table: Table, scores: Array) -> None:
        scores += self._padded

    def add_known(self, table: Table, scores: Array) -> bool:
        self.add_scores(table, scores)
        return False

    def split(self, table: Table, classes: Array | None) -> list[Parts]:
        scores = looked_up(self.scores[None], np.zeros(table.rows, np.int64), classes)
        return [summary_parts(CLASS_OFFSET, "", scores)]
