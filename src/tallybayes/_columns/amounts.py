"""Read columns as amounts: counts, or presence and absence."""

import numpy as np

from tallybayes._columns.table import Compressed, Table, refuse_where
from tallybayes._limits import MAGNITUDE
from tallybayes._types import Names

# Read as unsigned integers, NaN and negative numbers sort above this, so one pass finds all three.
_LARGEST_BITS = np.float64(MAGNITUDE).view(np.uint64)


def read_amounts(table: Table, columns: Names, binary: bool) -> tuple[Compressed, Compressed | None]:
    """The amounts, zero where missing, and ones at the missing cells if there are any."""
    x, missing = table.compressed(columns, binary), None
    if x.values.view(np.uint64).max(initial=0) > _LARGEST_BITS:
        table.check_unusual(x, columns)
        problem = "{} is negative, so it is no count. For such numbers, use the family 'gaussian'."
        refuse_where(x, columns, lambda values: values < 0, problem)
        gaps = np.isnan(x.values)
        if gaps.any():
            x, missing = x._replace(values=np.where(gaps, 0.0, x.values)), x._replace(values=gaps + 0.0)
    return (x._replace(values=np.sign(x.values)) if binary else x), missing
