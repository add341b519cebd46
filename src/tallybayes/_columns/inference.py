"""Choose a column's family from a sample of its cells."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import MISSING_NUMBERS, as_text, is_number_key
from tallybayes._columns.column import Column
from tallybayes._columns.tokens import UNSPACED
from tallybayes._errors import quoted
from tallybayes._types import Array, Name

SAMPLE_ROWS = 10_000
_FEW = 10  # whole numbers with no more values than this are categories
_LOOKED_AT = 300  # cells that suffice to tell dates and sentences from codes

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"([0-2]?\d|3[01])"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|utc|gmt|[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"""((mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (\d{{4}}[-/.]{_DAY}[-/.]{_DAY} | {_DAY}[-/]{_DAY}[-/](\d\d|\d{{4}}) | {_DAY}\.\s?{_DAY}\.\s?\d{{4}}
    | \d\d\.(0\d|1[0-2])\.\d\d | (19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])
    | {_DAY}(st|nd|rd|th|\.)?[-\s]*{_MONTH}[-\s,]*\d{{2,4}} | {_MONTH}\s+{_DAY}(st|nd|rd|th)?,?\s+\d{{4}}
    | \d{{4}}年\d\d?月\d\d?日) ([t,\s]+{_TIME})?
    | \d\d:\d\d:\d\d(\.\d+)?""",
    re.IGNORECASE | re.VERBOSE,
)
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|idx|row|rowid|no\.?|#|unnamed: 0)$)"
    r"|[a-z](Id|ID)$|[编序]号$"
)
_DATE_NAME = re.compile(  # but not "sales to date"
    r"(?i:(^|(?<!to)[\W_])(date|dob|born|birth(day|date))($|[\W_])|ed[ _](at|on)$)|[a-z](?<!To)Date|日期"
)
_UNSPACED = re.compile("[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED) + "]")
_LEADING_ZERO = re.compile(r"0\d+")
_WITH_UNIT = re.compile(r"[-+(]?[$€£¥]?\s?[-+]?\d[\d,.' ]*\s?(%|[$€£¥]|[a-zA-Z]{1,3})?\)?")


class Choice(NamedTuple):
    family: str
    remark: str = ""  # for the user, where the choice may surprise


_DATES = Choice("ignore", "is left out: it holds dates")
_SERIAL_DATES = Choice("ignore", "is left out: its numbers look like a spreadsheet's dates")
_IDENTIFIER = Choice("ignore", "is left out: it looks like an identifier")


def sample_rows(rows: int, most: int = SAMPLE_ROWS) -> Array:
    """Rows from throughout, in order. They are drawn at random, since a stride can fall in with a cycle."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def infer_family(name: Name, column: Column, may_ignore: bool) -> Choice:
    if column.levels():
        return Choice("categorical")
    plain, unread = column.plain_numbers()
    if plain is not None and unread is None and not isinstance(_first_value(column), str):
        numbers = plain[plain == plain].astype(float)
        choice = _for_numbers(name, numbers) if len(numbers) else Choice("gaussian")
        if choice.family == "gaussian" and _are_dates([f"{n:.15g}" for n in numbers[:_LOOKED_AT]]):
            choice = _DATES
        return choice if may_ignore or choice.family != "ignore" else Choice("gaussian")
    if isinstance(_first_value(column), datetime.date | datetime.time | np.datetime64):
        return _DATES
    codes, values = column.distinct()
    texts = np.array([as_text(value).strip() for value in values], object)
    return _for_strings(name, texts[codes[((texts != "") & (texts != "?"))[codes]]].tolist(), may_ignore)


def _first_value(column: Column) -> Any:
    return next((value for value in column[:100].values() if as_text(value)), "")


def _are_dates(cells: Sequence[str]) -> bool:
    return sum(_DATE.fullmatch(cell) is not None for cell in cells) > 0.9 * len(cells)


def _are_serial_dates(name: Name, numbers: Array, varied: bool) -> bool:
    """A date that has lost its format is a count of days from 1900. `varied` is many whole numbers."""
    low, high = numbers.min(), numbers.max()
    if _DATE_NAME.search(str(name)):
        return bool(low >= 3654 and high < 73051)  # from 1910 to 2099
    # From 2000 to 2034. Measurements seldom keep so close together, and prices are round.
    return bool(varied and low >= 36526 and high < 49310 and np.mean(numbers % 10 == 0) < 0.5)


def _for_numbers(name: Name, numbers: Array) -> Choice:
    count, distinct = len(numbers), len(np.unique(numbers))
    if not np.isfinite(numbers).all():
        return Choice("gaussian")
    whole = bool((numbers == np.round(numbers)).all())
    if whole and count >= 3 and distinct >= 0.98 * count:
        numbered = (np.diff(numbers) == 1).all() and (count >= 5 or numbers[0] in (0, 1))
        # Measurements this close together would repeat by chance: some ten pairs of them, at least.
        spread = 2 * np.subtract(*np.percentile(numbers, [75, 25]))
        crowded = distinct == count and count**2 / 2 > 10 * spread
        if numbered or crowded or _ID_NAME.search(str(name)):
            return _IDENTIFIER
    if _are_serial_dates(name, numbers, varied=whole and distinct > _FEW):
        return _SERIAL_DATES
    # In a handful of rows any measurement has few values, so they must also repeat.
    return Choice("categorical" if whole and distinct <= min(_FEW, max(3, count / 2)) else "gaussian")


def _for_strings(name: Name, cells: list[str], may_ignore: bool) -> Choice:
    counts = Counter(cells)
    filled = [cell for cell in counts if cell.lower() not in MISSING_NUMBERS]
    if not filled:
        return Choice("categorical")
    if _are_dates(filled[:: 1 + len(filled) // _LOOKED_AT]) and may_ignore:
        return _DATES
    words = {cell for cell in filled if not is_number_key(cell)}
    codes = any(_LEADING_ZERO.fullmatch(cell) for cell in filled)
    strays = sum(counts[word] for word in words)
    if not codes and len(words) < len(filled) / 2 and (len(words) <= 3 or strays <= 0.05 * len(cells)):
        values = {cell: float(cell) for cell in filled if cell not in words}
        choice = _for_numbers(name, np.array([values[cell] for cell in cells if cell in values]))
        # A stray word may lie outside the sample, so it is left to the family to name.
        return choice if may_ignore or choice.family != "ignore" else Choice("gaussian")

    looked_at = cells[:: 1 + len(cells) // _LOOKED_AT]
    unspaced = np.mean([len(_UNSPACED.findall(cell[:200])) for cell in looked_at])
    length = max(unspaced / 2, np.mean([len(cell[:200].split()) for cell in looked_at]))
    varied = len(counts) / len(cells)
    measures = len(filled) > _FEW and all(map(_WITH_UNIT.fullmatch, filled[:_LOOKED_AT])) and not codes
    if not measures and (
        length >= 8 or (length >= 3 and len(counts) > 100) or (length >= 2 and varied > 0.5)
    ):
        return Choice("text")
    if varied >= 0.95 and len(cells) >= 5 and may_ignore:
        if unspaced >= 0.5 * np.mean([len(cell) for cell in looked_at]):
            return Choice("text")
        has_digits = all(any(map(str.isdigit, cell)) for cell in looked_at)
        if not measures and (len(cells) >= 20 or has_digits or _ID_NAME.search(str(name))):
            return _IDENTIFIER
    if words and len(filled) > _FEW and (measures or len(words) < len(filled) / 2):
        example = quoted(min(words))
        return Choice("categorical", f"is read as categories, since cells such as {example} are not numbers")
    return Choice("categorical")
