"""The few operations in which a model is described, and which every target provides.

For each row, a formula is one number or one number per class, and the first kind broadcasts to the second.
Arithmetic is a double's: it overflows to infinity and underflows to zero.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._export.spellings import Spellings
from tallybayes._types import Array, Name


@dataclass(frozen=True, eq=False)
class Formula:
    """`operation` names a method of the targets. Arguments that are formulas reach it translated."""

    operation: str
    arguments: tuple[Any, ...]

    def __add__(self, other: "Operand") -> "Formula":
        return _elementwise("Add", self, other)

    def __sub__(self, other: "Operand") -> "Formula":
        return _elementwise("Sub", self, other)

    def __truediv__(self, other: "Operand") -> "Formula":
        return _elementwise("Div", self, other)

    def __lt__(self, other: Any) -> "Formula":
        return _elementwise("Less", self, other)

    def __le__(self, other: Any) -> "Formula":
        return _elementwise("LessOrEqual", self, other)

    def __abs__(self) -> "Formula":
        return _elementwise("Abs", self)

    def __gt__(self, other: Any) -> "Formula":
        return _elementwise("Greater", self, other)

    def __ge__(self, other: Any) -> "Formula":
        return _elementwise("LessOrEqual", other, self)

    def __and__(self, other: "Formula") -> "Formula":
        return _elementwise("And", self, other)

    def __or__(self, other: "Formula") -> "Formula":
        return _elementwise("Or", self, other)

    def __mul__(self, factor: "Operand") -> "Formula":
        if isinstance(factor, Formula):
            return _elementwise("Mul", shared(self), shared(factor))
        # With a constant, a target can work out beforehand when the product overflows.
        return Formula("times", (self, np.atleast_1d(factor).astype(float)))


Operand = Formula | Array | float


def constant(operand: Operand) -> Formula:
    """Of a number, or one for each class. A formula passes through."""
    if isinstance(operand, Formula):
        return operand
    return Formula("constant", (np.atleast_1d(operand).astype(float),))


def _elementwise(name: str, *operands: Operand) -> Formula:
    """The names are ONNX's."""
    return Formula("elementwise", (name, *map(constant, operands)))


def log(x: Formula) -> Formula:
    """Of a positive number: choose another branch of `where` for the rest."""
    return _elementwise("Log", x)


def exp(x: Formula) -> Formula:
    """Of a number that is not positive."""
    return _elementwise("Exp", x)


def floor(x: Formula) -> Formula:
    return _elementwise("Floor", x)


def equal(x: Formula, y: Operand) -> Formula:
    return _elementwise("Equal", x, y)


def is_missing(x: Formula) -> Formula:
    return _elementwise("IsNaN", x)


def where(condition: Formula, then: Operand, otherwise: Operand) -> Formula:
    """A comparison with a missing number is false."""
    return _elementwise("Where", condition, then, otherwise)


def square(x: Formula, scale: Array) -> Formula:
    """`(x * scale) ** 2`."""
    return Formula("square", (x, scale))


def total(operands: Iterable[Operand]) -> Formula:
    """Added from the left, as the kernels add, so that ties round the same way."""
    return shared(Formula("total", tuple(map(constant, operands))))


def shared(x: Formula) -> Formula:
    """The same value, marked as worth working out only once."""
    return x if x.operation == "shared" else Formula("shared", (x,))


def number(column: Name, flags: bool = False) -> Formula:
    """A cell as a number, or infinity if it is a word. With `flags`, yes and no are 1 and 0."""
    return Formula("number", (str(column), flags))


def category(column: Name, spellings: Spellings) -> Formula:
    """A cell's code."""
    return Formula("category", (str(column), spellings))


def digit_run(column: Name, index: int, field: str) -> Formula:
    """Of one run of digits in a cell: its "value", its "length", or whether a "colon" follows it."""
    return Formula("digit_run", (str(column), index, field))


def contains(column: Name, word: str) -> Formula:
    """1 if a cell holds this word, given in lower case, in any case of ASCII. Otherwise 0."""
    return Formula("contains", (str(column), word))


def bin_of(x: Formula, edges: Array) -> Formula:
    """The count of the sorted `edges` at or below a number that is not missing."""
    return Formula("bin", (x, edges))


def take(table: Array, code: Formula) -> Formula:
    """A row of a table that has one column, or one per class."""
    return Formula("take", (table, code))


def of_class(x: Formula, k: int) -> Formula:
    return Formula("of_class", (x, k))


def by_class(formulas: Iterable[Formula]) -> Formula:
    return Formula("by_class", tuple(formulas))


def largest(x: Formula) -> Formula:
    """Over the classes."""
    return shared(Formula("largest", (x,)))


def first_equal(x: Formula, value: Formula) -> Formula:
    """The number of the first class for which `x` is `value`."""
    return Formula("first_equal", (x, value))


class Outputs(NamedTuple):
    classes: list[str]
    answers: list[str | None]  # the classes, and any label for unsure rows
    texts: set[str]  # the columns that are read as text, whether or not also as numbers
    decision: Formula  # an index into `answers`
    probabilities: Formula
    unreadable: Formula  # whether the library would refuse one of the row's cells


class Target:
    """Has a method for each operation."""

    def __init__(self) -> None:
        self._translated: dict[Formula, Any] = {}

    def translate(self, formula: Formula) -> Any:
        if formula not in self._translated:
            arguments = (
                self.translate(each) if isinstance(each, Formula) else each for each in formula.arguments
            )
            self._translated[formula] = getattr(self, formula.operation)(*arguments)
        return self._translated[formula]


def checked_text(text: str) -> str:
    """NUL ends a string in most engines, and UTF-8 has no bytes for half of a surrogate pair."""
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InputError(
            f"Cannot export {quoted(text)}: it holds a NUL character or a lone surrogate. "
            "Remove that from the data, and train again."
        )
    return text


def checked_name(name: str) -> str:
    if not name:
        raise InputError("Cannot export an empty name. Give every column and table a name.")
    return checked_text(name)
