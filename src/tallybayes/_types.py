"""Name the types that every layer speaks of."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Name: TypeAlias = str | int  # This is a column's name, or its position where the data has no names.
Names: TypeAlias = Sequence[Name]
Label: TypeAlias = Any  # This is a string, a number or a truth value.

Item = TypeVar("Item")
Result = TypeVar("Result")
