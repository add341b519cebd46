"""Define the few operations in which a model is described, and which every target provides.

For each row, a formula is one number or one number per class, and the first kind broadcasts to the second.
Arithmetic is a double's: it overflows to infinity and underflows to zero.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import FLAGS, MISSING_NUMBERS
from tallybayes._errors import InputError, quoted
from tallybayes._types import Array, Name


def _operator(name: str) -> Callable[["Formula", Any], "Formula"]:
    return lambda x, y: _elementwise(name, x, y)


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula calls the targets' method `operation`. Arguments that are formulas reach it translated."""

    operation: str
    arguments: tuple[Any, ...]

    __add__ = _operator("Add")
    __sub__ = _operator("Sub")
    __truediv__ = _operator("Div")
    __lt__ = _operator("Less")
    __le__ = _operator("LessOrEqual")
    __gt__ = _operator("Greater")
    __ge__ = _operator("GreaterOrEqual")
    __and__ = _operator("And")
    __or__ = _operator("Or")

    def __invert__(self) -> "Formula":
        return _elementwise("Not", self)

    def __abs__(self) -> "Formula":
        return _elementwise("Abs", self)

    def __mul__(self, factor: "Operand") -> "Formula":
        if isinstance(factor, Formula):
            return _elementwise("Mul", once(self), once(factor))
        # With a constant, a target can work out beforehand when the product overflows.
        return Formula("times", (self, np.atleast_1d(factor).astype(float)))


Operand = Formula | Array | float


class Spellings(NamedTuple):
    """The codes of a column's categories are kept in tables that an engine can use without Python's Unicode.

    A cell, less its padding, gets the code in `exact`, or else in `numbers` if it is a plain number and in
    `loose` if not, or else `other`. A missing cell is the empty text. A database spells its own times in
    one way, so `typed` holds the learned ones in that way too.
    """

    exact: dict[str, int]
    numbers: dict[float, int]
    loose: dict[str, int]  # Its keys are `simplified` texts.
    typed: dict[str, int]
    other: int


class Piece(NamedTuple):
    """A piece is a stretch of a text that has one of some spellings, the longest that fits.

    Spellings have no ASCII capitals, and match either case of those letters.
    """

    spellings: dict[str, int]  # Each has a value.
    shaped: bool = False  # If so, each 0 in a spelling stands for any digit.
    worth: int = 0  # If this is set, the piece is digits, and its value is their number times this.
    runs_on: bool = False  # If so, up to `LONGEST_REMARK` characters may follow a spelling that is not empty.


LONGEST_REMARK = 50


def constant(operand: Operand) -> Formula:
    """Return the formula of a number, or of one for each class. A formula passes through."""
    if isinstance(operand, Formula):
        return operand
    return Formula("constant", (np.atleast_1d(operand).astype(float),))


def _elementwise(name: str, *operands: Operand) -> Formula:
    """Apply the operator that has this name in ONNX."""
    return Formula("elementwise", (name, *map(constant, operands)))


def ln(x: Formula) -> Formula:
    """Return the logarithm of a number, which must be positive even in a branch that `where` discards."""
    return _elementwise("Log", x)


def exp(x: Formula) -> Formula:
    """Return the exponential of a number that is not positive."""
    return _elementwise("Exp", x)


def floor(x: Formula) -> Formula:
    """Round a number down to a whole one."""
    return _elementwise("Floor", x)


def equal(x: Formula, y: Operand) -> Formula:
    """Return the condition that two numbers are the same."""
    return _elementwise("Equal", x, y)


def is_nan(x: Formula) -> Formula:
    """Return the condition that a number is missing: NaN in ONNX, and NULL in SQL."""
    return _elementwise("IsNaN", x)


def where(condition: Formula, then: Operand, otherwise: Operand) -> Formula:
    """Choose one of two numbers by a condition. A comparison with a missing number is false."""
    return _elementwise("Where", condition, then, otherwise)


def square(x: Formula, scale: Array) -> Formula:
    """Return `(x * scale) ** 2`."""
    return Formula("square", (x, scale))


def total(operands: Iterable[Operand]) -> Formula:
    """Add numbers from the left, as the kernels do, so that ties round the same way."""
    return once(Formula("total", tuple(map(constant, operands))))


def once(x: Formula) -> Formula:
    """Mark a value as worth working out only once."""
    return x if x.operation == "once" else Formula("once", (x,))


def cell_number(column: Name, flags: bool = False) -> Formula:
    """Read a cell as a number, or as infinity if it is a word. With `flags`, yes and no are 1 and 0."""
    words = dict.fromkeys(sorted(MISSING_NUMBERS), np.nan) | (FLAGS if flags else {})
    return Formula("number", (str(column), words))


def category(column: Name, spellings: Spellings) -> Formula:
    """Read a cell as the code of its category, which is missing if the cell's type cannot be read."""
    return Formula("category", (str(column), spellings))


def match(column: Name, pieces: list[Piece]) -> Formula:
    """Return the sum of the pieces' values if a cell is these pieces in order, and otherwise -1."""
    return Formula("match", (str(column), pieces))


def has_digit(column: Name) -> Formula:
    """Return the condition that a cell has a digit of any script, or is of a type that cannot be read."""
    return Formula("has_digit", (str(column),))


def is_typed(column: Name) -> Formula:
    """Return the condition that a cell is one of the engine's own numbers or dates, and not text."""
    return Formula("is_typed", (str(column),))


def bin_of(x: Formula, edges: Array) -> Formula:
    """Count the sorted `edges` that lie at or below a number that is not missing."""
    return Formula("bin", (x, edges))


def take(table: Array, code: Formula) -> Formula:
    """Return the row that a code numbers, of a table that has one column or one per class."""
    return Formula("take", (table, code))


def of_class(x: Formula, k: int) -> Formula:
    """Return one class's number, from a formula that has one per class."""
    return Formula("of_class", (x, k))


def stacked(formulas: Iterable[Formula]) -> Formula:
    """Join one formula for each class into a formula that has one number per class."""
    return Formula("stacked", tuple(formulas))


def maximum(x: Formula) -> Formula:
    """Return the largest of the classes' numbers."""
    return once(Formula("maximum", (x,)))


class ModelFormulas(NamedTuple):
    """These describe a whole model. A row that the library refuses has no answer or probabilities."""

    columns: list[str]
    texts: set[str]  # These columns are read as text, whether or not also as numbers.
    classes: list[str]
    answers: list[str | None]  # These are the classes, any label for unsure rows, and None.
    decision: Formula  # This is an index into `answers`.
    probabilities: Formula


class Target:
    """A target is a language to translate formulas into. A subclass has a method for each operation."""

    def __init__(self) -> None:
        self._translated: dict[Formula, Any] = {}

    def translate(self, formula: Formula) -> Any:
        """Return a formula in this language. Each is translated only once, however often it is used."""
        if formula not in self._translated:
            arguments = (
                self.translate(each) if isinstance(each, Formula) else each for each in formula.arguments
            )
            self._translated[formula] = getattr(self, formula.operation)(*arguments)
        return self._translated[formula]


def checked_text(text: str) -> str:
    """Refuse NUL, which ends a string in most engines, and half a surrogate pair, which UTF-8 lacks."""
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InputError(
            f"Cannot export {quoted(text)}: it holds a NUL character or a lone surrogate. "
            "Remove that from the data, and train again."
        )
    return text


def checked_name(name: str) -> str:
    """Refuse a column's or a table's name that the engines cannot hold."""
    if not name:
        raise InputError("Cannot export an empty name. Give every column and table a name.")
    return checked_text(name)
