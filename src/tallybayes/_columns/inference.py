"""Choose each column's family from a sample of its cells."""

import datetime
import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from itertools import filterfalse, islice
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.bags import holds_bags, nested
from tallybayes._columns.cells import (
    NUMBER,
    as_text,
    category_key,
    folded,
    is_number_key,
    is_placeholder,
    is_unticked,
    looks_like_number,
    placeholders_among,
)
from tallybayes._columns.column import Column
from tallybayes._columns.date_inference import DATE_NAME, are_dates, word_among
from tallybayes._columns.dates import UNIX_UNITS
from tallybayes._columns.identifiers import (
    are_codes,
    are_identifiers,
    are_long_codes,
    count_rows,
    counter_place,
    follow_row_order,
    is_id_name,
    is_row_name,
    only_count_rows,
)
from tallybayes._columns.table import Table
from tallybayes._columns.tokens import UNSPACED
from tallybayes._columns.vectors import holds_vectors
from tallybayes._errors import quoted
from tallybayes._types import Array, Name, Names

FEW = 10  # Whole numbers with no more values than this are categories.
_LOOKED_AT = 300  # So many cells suffice to tell dates and sentences from codes.
_FEW_SENTENCES = 30
_MANY_VALUES = 50  # Fewer categories are not taken for row numbers.
_EXACT = 1e15  # A float holds every whole number below this.
# A matrix of word weights has at least so many columns, and this share of zeros.
_MANY_WORDS, _MOSTLY_ZERO = 100, 0.9

_TIME_NAME = re.compile(r"(?i:(^|[\W_])(ts|epoch|utc|created)($|[\W_])|time(stamp)?($|[\W_]))|edAt$|时间")
_UNSPACED = re.compile("[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED) + "]")
LEADING_ZERO = re.compile(r"0\d+")
_SUFFIX = re.compile(r"(?<=[\d ])[a-zA-Z]{1,3}$")  # This may be a unit that no notation knows.


class Choice(NamedTuple):
    """Names the family that was inferred for a column, and what the user should know of it."""

    family: str
    remark: str = ""  # The user is told this, where the choice may surprise.
    if_tuned: str = ""  # Tuning tries the column with this family instead.
    advice: str = "To decide otherwise, name a family for it."
    numeric: bool = False  # This says whether the column's cells are numbers.
    counter: int = 0  # Tuning does not read each cell's number at this place, where 1 is the last.


_CATEGORIES, _TEXT, _TICKS = Choice("categorical"), Choice("text"), Choice("presence")
_MEASUREMENT, _NUMBERED_CATEGORIES = Choice("gaussian", numeric=True), Choice("categorical", numeric=True)
_DATE_ADVICE = (
    "To use its hour, weekday, month and year, give it the family 'date', or tune a one-label model."
)
_DATES = Choice("ignore", "is left out: it holds dates", "date", _DATE_ADVICE)
_SERIAL_DATES = Choice(
    "ignore",
    "is left out: its numbers look like a spreadsheet's dates",
    "date",
    f"{_DATE_ADVICE} If they are not dates, name another family for it.",
)
_IDENTIFIER = Choice("ignore", "is left out: it looks like an identifier", "characters")
_ROW_NUMBER = Choice("ignore", "is left out: it looks like an identifier, and follows the order of the rows")
_NESTED = Choice(
    "ignore",
    "is left out: it holds lists or records of numbers",
    advice="Give each number a column of its own or, for equally long lists, name the family 'vector'.",
)


def infer_family(name: Name, column: Column, may_ignore: bool, files: int = 1) -> Choice:
    """Return the family for a sample of a column, whose rows are in order and come from so many files.

    With `may_ignore`, dates and identifiers are left out.
    """
    if levels := column.levels():
        ticks = len(levels) == 1 and any(map(is_unticked, column.distinct()[1]))
        return _TICKS if ticks else _CATEGORIES
    if column.kind != "O" and (plain := column.plain_numbers()[0]) is not None:
        numbers = plain[plain == plain].astype(float, copy=False)
        return _for_numbers(name, column, numbers, may_ignore, files) if len(numbers) else _MEASUREMENT
    if holds_vectors(column):
        return Choice("vector")
    first = next(
        (value for most in (1, _LOOKED_AT) for value in column[:most].values() if as_text(value)), ""
    )
    if isinstance(first, datetime.date | datetime.time | np.datetime64):
        return _DATES
    if nested(first) is not None and (choice := _for_nested(column)):
        return choice
    return _for_strings(name, column, may_ignore, files)


def holds_only_numbers(column: Column) -> bool:
    """Return whether a column has numbers, and otherwise only missing cells."""
    if column.kind != "O":
        return column.kind == "f"
    filled = (text for value in column.distinct()[1] if not is_placeholder(text := as_text(value).strip()))
    return is_number_key(next(filled, "")) and all(map(is_number_key, filled))


def words_for_missing(sample: Table, numeric: Names) -> set[str]:
    """Return the words, such as NA or NULL, that stand for a missing cell in these columns of numbers."""
    found: set[str] = set()
    for column in map(sample.column, numeric):
        if column.kind == "O":
            cells = (value.strip() for value in column.distinct()[1] if isinstance(value, str))
            found.update(cell for cell in cells if is_placeholder(cell) and any(map(str.isalpha, cell)))
    return found


def word_weights(sample: Table, numeric: Names) -> list[Name]:
    """Return the numeric columns that together look like the words of texts: many, and nearly all zero."""
    if len(numeric) < _MANY_WORDS or np.mean(sample.sample(20).quiet_numbers(numeric) == 0) < 0.4:
        return []
    x = sample.quiet_numbers(numeric)
    amounts, zeros, tops = (x >= 0).all(axis=0), (x == 0).mean(axis=0), x.max(axis=0)
    sparse = amounts & (zeros >= _MOSTLY_ZERO)
    if sparse.sum() < max(_MANY_WORDS, len(numeric) / 2):
        return []
    # Common words are seldom zero, but on the same scale. Columns of only 0 and 1 do well as categories.
    words = amounts & (zeros > 0) & (tops <= 10 * np.percentile(tops[sparse], 99))
    flags = ((x == 0) | (x == 1)).all(axis=0)
    return [] if flags[sparse].all() else [name for name, word in zip(numeric, words, strict=True) if word]


def _for_nested(column: Column) -> Choice | None:
    """Return the family for cells that hold lists or dicts, or None if they are best read as printed."""
    cells = [nested(value) for value in column.values() if as_text(value)]
    if any(cell is None for cell in cells):
        return None
    numbers = all(isinstance(cell, list) and all(map(_is_number, cell)) for cell in cells)
    if not numbers and holds_bags(cells):  # type: ignore[arg-type]
        return Choice("bag")
    return _NESTED if any(map(_has_fractions, cells[:_LOOKED_AT])) else None


def _is_number(item: Any) -> bool:
    """Return whether an item is a JSON file's nested number, which is quoted, as saved models know it."""
    return isinstance(item, str) and is_number_key(item) and not LEADING_ZERO.fullmatch(item)


def _has_fractions(cell: Any, depth: int = 3) -> bool:
    if isinstance(cell, float | np.floating) or (_is_number(cell) and "." in cell):
        return True
    inner = nested(cell) if depth else None
    items = inner.values() if isinstance(inner, Mapping) else inner or ()
    return any(_has_fractions(item, depth - 1) for item in items)


def _are_serial_dates(name: Name, numbers: Array, varied: bool) -> bool:
    """Return whether numbers look like dates that have lost their format, and so count days from 1900.

    `varied` says that they are many different whole numbers.
    """
    if DATE_NAME.search(str(name)):
        return bool(numbers.min() >= 3654 and numbers.max() < 73051)  # These are the years 1910 to 2099.
    # These are the years 2000 to 2034. Measurements seldom keep so close together, and prices are round.
    return bool(
        varied and numbers.min() >= 36526 and numbers.max() < 49310 and np.mean(numbers % 10 == 0) < 0.5
    )


def _are_unix_times(name: Name, numbers: Array) -> bool:
    """Return whether numbers are Unix times from 1985 to 2065, under a name that says so."""
    if not (DATE_NAME.search(str(name)) or _TIME_NAME.search(str(name))):
        return False
    earliest, latest = numbers.min(), numbers.max()
    return any(5e8 * unit < earliest <= latest < 3e9 * unit for unit in UNIX_UNITS)


def _are_ticks(values: int, filled: int, rows: int) -> bool:
    """Return whether a column is a tick box, whose cells have one value or none.

    In a handful of rows, a value that stands only once is more likely chance.
    """
    return values == 1 and filled < rows and (filled > 1 or rows >= FEW)


def _whole_numbers(column: Column) -> Array:
    """Return the numbers among a column's cells, with all their digits."""
    keys = map(category_key, column.values())
    return np.array([Decimal(key) for key in keys if key and is_number_key(key)], object)


def _for_numbers(name: Name, column: Column, numbers: Array, may_ignore: bool, files: int) -> Choice:
    """Return the family for a numeric column. `numbers` are those of its cells that are numbers."""
    if_tuned = "date" if may_ignore and _are_unix_times(name, numbers) else ""
    if not (numbers == np.rint(numbers)).all():
        if if_tuned:
            return _MEASUREMENT._replace(if_tuned=if_tuned)
        serial = may_ignore and _are_serial_dates(name, numbers, varied=False)
        return _SERIAL_DATES if serial else _MEASUREMENT
    ordered = np.sort(numbers)
    count, largest = len(numbers), max(-ordered[0], ordered[-1])
    if largest == np.inf:
        return _MEASUREMENT
    distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    keys: list[str] = []
    if largest >= _EXACT:  # Floats run together large numbers that the cells tell apart.
        keys = [key for value in column.distinct()[1] if (key := category_key(value)) and is_number_key(key)]
        distinct = len(keys)
    few = distinct <= min(FEW, max(3, count / 2))  # In a handful of rows, the values must also repeat.
    if may_ignore:
        spelt = not few and any(1.9 * unit < ordered[0] <= largest < 2.7 * unit for unit in (1e7, 1e13))
        if spelt and are_dates([f"{n:.0f}" for n in numbers[:_LOOKED_AT]]):
            return _DATES
        if are_identifiers(name, numbers, distinct):
            exact = _whole_numbers(column) if keys else numbers
            return _DATES if if_tuned else _ROW_NUMBER if follow_row_order(exact) else _IDENTIFIER
        if if_tuned:
            return _MEASUREMENT._replace(if_tuned=if_tuned)
        if _are_serial_dates(name, numbers, varied=distinct > FEW):
            return _SERIAL_DATES
        if count_rows(name, numbers, distinct, files):
            return _ROW_NUMBER
    if _are_ticks(distinct, count, len(column)):
        return _TICKS
    # No measurement is known to 16 digits, so repeated numbers that long are accounts or the like.
    codes = 2 * distinct <= count and any(len(key.strip("-0")) >= 16 for key in keys)
    choice = _NUMBERED_CATEGORIES if few or codes or are_codes(name, numbers) else _MEASUREMENT
    seldom_repeat = may_ignore and not few and 2 * distinct > count
    if seldom_repeat and are_long_codes(name, numbers) and not follow_row_order(numbers):
        return choice._replace(if_tuned="characters")
    return choice


def _for_strings(name: Name, column: Column, may_ignore: bool, files: int) -> Choice:
    rows, values = column.distinct()
    texts = [as_text(value).strip() for value in values]
    if "" in texts or "?" in texts:
        rows = rows[np.array([text not in ("", "?") for text in texts])[rows]]
    counts: Counter[str] = Counter()
    for code, count in enumerate(np.bincount(rows).tolist()):
        if count:
            counts[texts[code]] += count
    filled = [*filterfalse(placeholders_among(counts).__contains__, counts)]
    if may_ignore and filled and are_dates(filled):
        word = word_among(filled)
        return (
            _DATES._replace(remark=f"{_DATES.remark}, and words such as {quoted(word)}") if word else _DATES
        )
    words, codes = set(filterfalse(NUMBER.fullmatch, filled)), any(map(LEADING_ZERO.fullmatch, filled))
    strays = sum(map(counts.__getitem__, words))
    # A stray word may lie outside the sample, so it is left to the family to name.
    if not codes and len(words) < len(filled) / 2 and (len(words) <= 3 or strays <= 0.05 * len(rows)):
        numbers = np.array([float(text) if is_number_key(text) else np.nan for text in texts])[rows]
        choice = _for_numbers(name, column, numbers[numbers == numbers], may_ignore, files)
        return _CATEGORIES if words and choice is _TICKS else choice
    ticks = [*islice(filterfalse(is_unticked, counts), FEW)]
    signs = ticks == ["+"] and "-" in counts  # Beside a plus, a minus is no blank.
    ticked = sum(counts[tick] for tick in ticks)
    if not signs and _are_ticks(len(set(map(folded, ticks))), ticked, len(column)):
        return _TICKS
    if not filled:
        return _CATEGORIES
    measures = (
        len(filled) > FEW
        and not codes
        and all(looks_like_number(_SUFFIX.sub("", cell)) for cell in filled[:_LOOKED_AT])
    )
    looked_at = [texts[code] for code in rows[:: 1 + len(rows) // _LOOKED_AT].tolist()]
    if not measures and (prose := _for_prose(name, looked_at, counts, may_ignore)):
        choice = prose
    elif words and len(filled) > FEW and (measures or len(words) < len(filled) / 2):
        remark = f"is read as categories, since cells such as {quoted(min(words))} are not numbers"
        choice = Choice("categorical", remark)
    else:
        choice = _CATEGORIES
    if not may_ignore or len(filled) < (_MANY_VALUES if choice.family == "categorical" else 0):
        return choice
    cells = [texts[code] for code in rows.tolist()]
    # Values that repeat are categories, even if they come in turn, unless they may start afresh in each file.
    repeat = choice.family == "categorical" and len(filled) * max(files, 2) < len(cells)
    return choice if repeat and not is_row_name(name) else _in_view_of_order(choice, cells)


def _in_view_of_order(choice: Choice, cells: list[str]) -> Choice:
    """Return a choice for strings, without any number in them that follows the order of the rows."""
    place = counter_place(cells)
    if choice.family != "text" and only_count_rows(cells, place):
        return _ROW_NUMBER
    return choice._replace(if_tuned="characters", counter=place) if place else choice


def _for_prose(name: Name, looked_at: list[str], counts: Counter[str], may_ignore: bool) -> Choice | None:
    """Return the choice of text or an identifier, or None if the cells vary as little as categories do."""
    cells, singles = counts.total(), sum(count == 1 for count in counts.values())
    if len(counts) <= min(_FEW_SENTENCES, cells / 4) and singles <= 0.05 * cells:
        return None  # A survey's answers to choose from are like this.
    unspaced = np.mean([len(_UNSPACED.findall(cell[:200])) for cell in looked_at])
    length = max(unspaced / 2, np.mean([len(cell[:200].split()) for cell in looked_at]))
    varied = len(counts) / cells
    if length >= 8 or (length >= 3 and len(counts) > 100) or (length >= 2 and varied > 0.5):
        return _TEXT
    if varied >= 0.95 and cells >= 5 and may_ignore:
        if unspaced >= 0.5 * np.mean([len(cell) for cell in looked_at]):
            return _TEXT
        has_digits = all(any(map(str.isdigit, cell)) for cell in looked_at)
        if cells >= 20 or has_digits or is_id_name(name):
            return _IDENTIFIER
    return None
