"""Read columns as counts, presences, codes or measurements, and refuse the numbers that cannot be such."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from tallybayes._columns.table import Compressed, Table, refuse_where
from tallybayes._limits import MAGNITUDE
from tallybayes._types import Array, Names

_Stored = TypeVar("_Stored", Array, Compressed)
# These are the amounts in float64, zero where missing, and ones at the missing cells if there are any.
Amounts: TypeAlias = tuple[Array | Compressed, Array | Compressed | None]

# Read as unsigned integers, NaN and negative numbers sort above these, so one pass finds all three.
_LARGEST_BITS: dict[Any, Any] = {
    np.dtype(np.float64): np.float64(MAGNITUDE).view(np.uint64),
    np.dtype(np.float32): np.finfo(np.float32).max.view(np.uint32),
}
NEGATIVE = "Negative values in data are not allowed, and this one is {}. Shift or rescale the column."


def read_amounts(table: Table, columns: Names, binary: bool) -> tuple[Compressed, Compressed | None]:
    """Return sparse counts or presences, zero where missing, and ones at the missing cells if any."""
    problem = "{} is negative, so it is no count. For such numbers, use the family 'gaussian'."
    return _amounts(table.compressed(columns, binary), table, columns, 0.0 if binary else None, problem)


def read_numbers(table: Table, columns: Names, threshold: float | None, signed: bool) -> Amounts:
    """Return amounts as they are stored, sparse or dense. With a threshold, they are 1 above it, else 0."""
    return _amounts(table.stored(columns), table, columns, threshold, "" if signed else NEGATIVE)  # type: ignore[type-var]


def read_codes(table: Table, columns: Names) -> Array:
    """Return an int64 matrix of the numbers without their fractions, with -1 where they are missing.

    Integers go unchecked: call `refuse_negative_codes` if a kernel skips one.
    """
    x = table.stored(columns)
    assert not isinstance(x, Compressed)
    if x.dtype.kind == "f" and not (x.min() > -1 and float(x.max()) < 2**62):
        x = table.numbers(columns)
        table.check_unusual(x, columns)
        refuse_negative_codes(table, columns)
        x = np.nan_to_num(np.minimum(x, 2**62), nan=-1)
    return np.require(x, np.int64, ["ALIGNED", "ENSUREARRAY"])


def refuse_negative_codes(table: Table, columns: Names) -> None:
    refuse_where(table.stored(columns), columns, lambda values: values <= -1, NEGATIVE)


def _ordinary(values: Array, signed: bool) -> bool:
    """Return whether the values hold no NaN, no huge number and, unless `signed`, no negative one."""
    if values.dtype.kind != "f":
        return signed or values.min(initial=0) >= 0
    largest = _LARGEST_BITS.get(values.dtype)
    if largest is not None and values.view(largest.dtype).max(initial=0) <= largest:
        return True
    return signed and float(values.min(initial=0)) >= -MAGNITUDE and float(values.max(initial=0)) <= MAGNITUDE


def _amounts(
    x: _Stored, table: Table, columns: Names, threshold: float | None, if_negative: str
) -> tuple[_Stored, _Stored | None]:
    def like_x(values: Array) -> _Stored:
        values = np.ascontiguousarray(values, float)
        return x._replace(values=values) if isinstance(x, Compressed) else values

    values: Array = x.values if isinstance(x, Compressed) else x
    missing = None
    if not _ordinary(values, signed=not if_negative):
        table.check_unusual(like_x(values), columns)
        if if_negative:
            refuse_where(x, columns, lambda values: values < 0, if_negative)
        gaps = np.isnan(values)
        if gaps.any():
            values, missing = np.where(gaps, 0, values), like_x(gaps)
    # They are compared in the data's own type, in which a float32 0.1 is not above 0.1.
    return like_x(values if threshold is None else values > threshold), missing


LARGEST = float(np.finfo(float).max)  # Any finite number can be scored, though not learned.


class Support(NamedTuple):
    """Says which numbers a family's distribution leaves out."""

    excludes: Callable[[Array], Array]
    problem: str  # The message has a {} for the value.

    def read(self, table: Table, columns: Names, limit: float = MAGNITUDE) -> Array:
        """Return the cells, with NaN where they are missing, and refuse any that is left out."""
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
