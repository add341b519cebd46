"""Names for the types that every layer speaks of."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Name: TypeAlias = str | int  # a column's name, or its position where the data has no names
Names: TypeAlias = Sequence[Name]
Label: TypeAlias = Any  # a string, a number or a truth value
