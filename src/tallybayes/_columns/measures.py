"""Read columns as measurements, for families whose distribution leaves some numbers out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tallybayes._columns.table import Table, refuse_where
from tallybayes._limits import MAGNITUDE
from tallybayes._types import Array, Names

LARGEST = float(np.finfo(float).max)  # any finite number can be scored, though not learned


class Support(NamedTuple):
    excludes: Callable[[Array], Array]
    problem: str  # with a {} for the value

    def read(self, table: Table, columns: Names, limit: float = MAGNITUDE) -> Array:
        """The cells, NaN where missing."""
        x = table.numbers(columns)
        table.check_unusual(x, columns, limit)
        refuse_where(x, columns, self.excludes, self.problem)
        return x


NOT_NEGATIVE = Support(
    lambda x: x < 0,
    "{} is negative, so it is no count or duration. For such numbers, use the family 'gaussian' or 'kde'.",
)
POSITIVE = Support(
    lambda x: x <= 0,
    "{} is not above zero, so it has no logarithm. For such numbers, use the family 'kde' or 'gaussian'.",
)
