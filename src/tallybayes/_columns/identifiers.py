"""Tell identifiers from measurements, and find the numbers that only follow the order of the rows.

Such a number gives away the classes of a file that was sorted, or collected class by class, and says nothing
of a new row. Held-out rows cannot show that, so it is judged here, on cells that are still in their order.
"""

import re
from collections.abc import Sequence

import numpy as np

from tallybayes._types import Array, Name

_LONG = 1e7  # This is the least number of eight digits.
_IN_ORDER = 0.9  # Numbers follow the rows' order if this share of their steps go the same way.
# Over this many rows, numbers that repeat or are a little out of turn have moved on. No cycle fits both.
_LONG_STEPS = 16, 23
_FEWEST_COUNTED = 50  # Fewer whole numbers that rise in turn may be hours or years.
_SAMPLED = 5000  # This many rows may be a sample of far more, so their numbers may lie far apart.
_EVEN = 0.99  # Numbers rise evenly if they have this correlation with their rows' places.
_COUNTER_PLACES = 3  # Only this many of a cell's last numbers are taken for possible counters.
_LONGEST_COUNTED = 200  # A longer cell is a text, whose numbers are its own.

_DIGITS = re.compile(r"([0-9]+)")
# These are hexadecimal numbers and ULIDs, which sort as they are spelt.
_IN_ANOTHER_BASE = re.compile(r"(0x)?[0-9a-f-]{3,}|[0-9A-F-]{3,}|[0-7][0-9A-Z]{25}")

_ROW_NAME = re.compile(r"(?i:^(id|index|idx|row|rowid|no\.?|#|unnamed: 0|__index_level_0__)$)|^序号$")
_ID_NAME = re.compile(rf"{_ROW_NAME.pattern}|(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$|[编序]号$")
_NUMBER_NAME = re.compile(
    r"(?i:(^|[\W_])(no\.?|nr\.?|num|number|code|ref|key|version)$|[#号]$)|[a-z](No|Nr|Number|Version)$"
)
_AMOUNT_NAME = re.compile(
    r"(?i)amount|asset|balance|budget|bytes|cost|count$|gdp|gross|income|market.?cap|population|price|profit"
    r"|revenue|salary|sales|size|total|value$|views|volume|金额|收入"
)


def is_row_name(name: Name) -> bool:
    return _ROW_NAME.search(str(name)) is not None


def is_id_name(name: Name) -> bool:
    return _ID_NAME.search(str(name)) is not None


def is_code_name(name: Name) -> bool:
    return is_id_name(name) or _NUMBER_NAME.search(str(name)) is not None


def is_amount_name(name: Name) -> bool:
    return _AMOUNT_NAME.search(str(name)) is not None


def are_codes(name: Name, numbers: Array) -> bool:
    """Return whether whole numbers that repeat name something, as an order's number does on its lines."""
    return bool(np.mean(numbers >= _LONG) >= 0.85 and is_code_name(name))


def are_identifiers(name: Name, numbers: Array, distinct: int) -> bool:
    """Return whether whole numbers only name their rows, as order numbers do, and measure nothing.

    The numbers are in the rows' order, and `distinct` of them differ.
    """
    count = len(numbers)
    if count < 3 or distinct < 0.9 * count:
        return False
    if are_long_codes(name, numbers):
        return True
    if distinct < 0.98 * count:
        return False
    if is_id_name(name) or ((np.diff(numbers) == 1).all() and (count >= 5 or numbers[0] in (0, 1))):
        return True
    # Measurements this close together would repeat by chance: some ten pairs of them, at least.
    return distinct == count and bool(count**2 / 2 > 20 * np.subtract(*np.percentile(numbers, [75, 25])))


def are_long_codes(name: Name, numbers: Array) -> bool:
    """Return whether numbers of eight digits or more are codes, and not large measurements.

    Large measurements differ in length, or are round, or say in their name what they measure.
    """
    long = numbers[numbers >= _LONG]
    if len(long) < 0.85 * len(numbers):
        return False
    if are_codes(name, numbers):
        return True
    digits = np.log10(long).astype(int) + 1
    if len(long) < 10 or is_amount_name(name) or (digits.max() < 16 and np.mean(long % 10 == 0) > 0.5):
        return False
    return bool(digits.min() >= 16 or np.bincount(digits).max() >= 0.85 * len(numbers))


def follow_row_order(numbers: Array) -> bool:
    """Return whether numbers rise with the rows, or fall with them, but for a few steps."""

    def move_on(step: int) -> bool:
        earlier, later = numbers[:-step], numbers[step:]
        return len(later) > step and bool(
            max(np.mean(earlier < later), np.mean(earlier > later)) >= _IN_ORDER
        )

    return move_on(1) or all(map(move_on, _LONG_STEPS))


def count_rows(name: Name, numbers: Array, distinct: int, files: int) -> bool:
    """Return whether whole numbers count the rows of so many files, with gaps or starting afresh in each."""
    steps = np.diff(numbers)
    if distinct < _FEWEST_COUNTED or is_amount_name(name) or not steps.all():
        return False
    # A day of the year starts afresh too, but not with each file.
    restarts = min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0))
    if distinct < 0.98 * len(numbers) and restarts >= files and not is_row_name(name):
        return False
    if not follow_row_order(numbers):
        return False
    # Sorted measurements would repeat by chance if they lay close together, and would crowd in some places.
    close = len(numbers) >= min(_SAMPLED, 10 * np.median(np.abs(steps)))
    return bool(close or abs(np.corrcoef(numbers / np.ptp(numbers), np.arange(len(numbers)))[0, 1]) > _EVEN)


def counter_place(cells: Sequence[str]) -> int:
    """Return which of each cell's numbers follows the rows' order, with 1 for the last, or 0 if none does."""
    if not any(len(cell) <= _LONGEST_COUNTED and _DIGITS.search(cell) for cell in cells[:10]):
        return 0
    found = [_DIGITS.findall(cell) for cell in cells if len(cell) <= _LONGEST_COUNTED]
    for place in range(1, _COUNTER_PLACES + 1):
        if len(found := [each for each in found if len(each) >= place]) < _IN_ORDER * len(cells):
            break
        numbers = [int(each[-place]) for each in found]
        if follow_row_order(np.array(numbers, np.int64 if max(numbers) < 2**63 else object)):
            return place
    return 0


def without_counter(cell: str, place: int) -> str:
    """Return a cell with a space for its number at this place, where 1 is the last."""
    parts = _DIGITS.split(cell)
    if len(parts) > 2 * place:
        parts[-2 * place] = " "
    return "".join(parts)


def only_count_rows(cells: Sequence[str], place: int) -> bool:
    """Return whether cells hold nothing but the rows' order. `place` is their `counter_place`."""
    if place:
        rests = np.array([without_counter(cell, place) for cell in cells], object)
        # Other digits that seldom change, such as the year of an invoice, follow the same order.
        if len({_DIGITS.sub("", rest) for rest in rests}) == 1:
            return bool(np.mean(rests[1:] != rests[:-1]) < 0.25 or follow_row_order(rests))
    if not all(map(_IN_ANOTHER_BASE.fullmatch, cells)):
        return False
    return follow_row_order(np.array([f"{cell:>40}" for cell in cells], object))
