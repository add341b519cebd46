"""Tell whole numbers that only name their rows, such as order numbers, from measurements."""

import re

import numpy as np

from tallybayes._types import Array, Name

_LONG = 1e7  # the least number of eight digits

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|idx|row|rowid|no\.?|#|unnamed: 0|__index_level_0__)$)"
    r"|[a-z](Id|ID)$|[编序]号$"
)
_NUMBER_NAME = re.compile(r"(?i:(^|[\W_])(no\.?|nr\.?|num|number|code|ref|key)$|[#号]$)|[a-z](No|Nr|Number)$")
_AMOUNT_NAME = re.compile(
    r"(?i)amount|asset|balance|budget|bytes|cost|count$|gdp|gross|income|market.?cap|population|price|profit"
    r"|revenue|salary|sales|size|total|value$|views|volume|金额|收入"
)


def is_id_name(name: Name) -> bool:
    return _ID_NAME.search(str(name)) is not None


def are_codes(name: Name, numbers: Array) -> bool:
    """Whether whole numbers that repeat name something, as an order's number does on each of its lines."""
    return bool(np.mean(numbers >= _LONG) >= 0.85 and (is_id_name(name) or _NUMBER_NAME.search(str(name))))


def are_identifiers(name: Name, numbers: Array, distinct: int) -> bool:
    """`numbers` are whole, in the rows' order, and `distinct` of them differ."""
    count = len(numbers)
    if count < 3 or distinct < 0.9 * count:
        return False
    if _are_long(name, numbers):
        return True
    if distinct < 0.98 * count:
        return False
    if is_id_name(name) or ((np.diff(numbers) == 1).all() and (count >= 5 or numbers[0] in (0, 1))):
        return True
    # Measurements this close together would repeat by chance: some ten pairs of them, at least.
    return distinct == count and bool(count**2 / 2 > 20 * np.subtract(*np.percentile(numbers, [75, 25])))


def _are_long(name: Name, numbers: Array) -> bool:
    """Large measurements differ in length, or are round, or say in their name what they measure."""
    long = numbers[numbers >= _LONG]
    if len(long) < 0.85 * len(numbers):
        return False
    if are_codes(name, numbers):
        return True
    digits = np.log10(long).astype(int) + 1
    if (
        len(long) < 10
        or _AMOUNT_NAME.search(str(name))
        or (digits.max() < 16 and np.mean(long % 10 == 0) > 0.5)
    ):
        return False
    return bool(digits.min() >= 16 or np.bincount(digits).max() >= 0.85 * len(numbers))
