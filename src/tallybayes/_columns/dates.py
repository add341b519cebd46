"""Read dates and times, in any usual spelling or type, as seconds since 1970 by the clock on the wall."""

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.cells import DIGIT, as_text, category_key, is_placeholder
from tallybayes._columns.column import Column, library_of
from tallybayes._columns.date_names import ENGLISH, MONTHS, WEEKDAYS, letters, other_languages, vocabulary
from tallybayes._columns.date_patterns import (
    LONGEST,
    checked_pattern,
    expression,
    guessed_pattern,
    has_numbers_of_date,
    normalised,
    shape_of,
)
from tallybayes._errors import CellError, note, quoted
from tallybayes._types import Array, Name

# These are seconds, and the year is an average one.
HOUR, DAY, WEEK, YEAR = 3600, 86_400, 604_800, 31_556_952
PARTS = ("hour", "weekday", "month", "year", "time")  # The part `time` is the seconds themselves.

_EPOCH = datetime.datetime(1970, 1, 1)
SERIAL_EPOCH = 25_569  # A spreadsheet gives 1 January 1970 this number.
UNIX_UNITS = (1, 1e3, 1e6, 1e9)  # Unix time counts so many units to a second.
UNIX_END = 1e11  # As seconds this is in the year 5138, so a larger number is in a finer unit.
BUDDHIST_ERA = 543  # Its years are so many ahead, and its months and days are the same.
BUDDHIST_YEARS, HIJRI_YEARS = range(2400, 2700), range(1300, 1500)
_ISO = re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?", re.ASCII)

Fields = dict[str, str]  # These are the parts of a date's text, under names such as `_Y` for %Y.


class _Unreadable(ValueError):
    """A cell has the form of a date, and the message says why it is not read."""


@dataclass(frozen=True)
class DateNotation:
    """Says how one column writes its dates. A cell that is written otherwise is read if it is clear."""

    day_first: bool | None = None  # This settles cells such as 03/04/2024.
    pattern: str = ""  # This is the commonest spelling, such as %d/%m/%Y, or the user's format.
    given: bool = False  # If so, the pattern is the user's, and comes before any guess.
    language: str = ENGLISH
    era: int = 0  # The years are so many ahead.
    any_year: bool = False  # If so, a year of another era is taken as written, as older models learned it.

    def __post_init__(self) -> None:
        if self.day_first not in (None, True, False) or self.era not in (0, BUDDHIST_ERA):
            raise ValueError("its order of day and month, or its era, is unknown")
        if not isinstance(self.language, str) or {type(self.given), type(self.any_year)} != {bool}:
            raise ValueError("its notation of dates is unknown")
        if (self.given or self.pattern != "") and checked_pattern(self.pattern) != self.pattern:
            raise ValueError("its format of dates is unknown")

    def stored(self) -> dict[str, Any]:
        """Return the fields that are set, as a model file holds them."""
        return {name: value for name, value in asdict(self).items() if value != getattr(DateNotation, name)}

    @classmethod
    def restored(cls, stored: Any) -> "DateNotation":
        """Return the notation that `stored` wrote, or the notation itself."""
        return stored if isinstance(stored, cls) else cls(**stored)


PLAIN_DATES = DateNotation()
_EITHER_ORDER = [DateNotation(day_first, era=BUDDHIST_ERA) for day_first in (False, True)]


def matched(text: str, pattern: str, language: str) -> Fields | None:
    """Return the fields of a normalised text, with numbers in place of names, or None unless it fits."""
    if not (pattern and (found := expression(pattern).fullmatch(text))):
        return None
    fields = found.groupdict()
    for name, field in (("_b", "_m"), ("_p", "_p")):
        if name in fields:
            if (number := _number_of(fields.pop(name), name, language)) is None:
                return None
            fields[field] = str(number)
    return fields


@lru_cache(2**10)
def _number_of(word: str, directive: str, language: str) -> int | None:
    known = vocabulary(language)
    return (known.months if directive == "_b" else known.halves).get(letters(word))


def fields_in(text: str, language: str, given: str = "") -> Fields | None:
    """Return the fields of a normalised text in one language, by the `given` pattern or else by a guess."""
    if len(text) > LONGEST:
        return None
    return matched(text, given, language) or matched(
        text, guessed_pattern(shape_of(text), language), language
    )


@lru_cache(2**12)
def _languages_of(shape: str) -> list[str]:
    """Return the languages in which a shape is a date. English needs no rival."""
    if len(shape) > LONGEST or not has_numbers_of_date(shape):
        return []
    if guessed_pattern(shape, ENGLISH):
        return [ENGLISH]
    return [language for language in other_languages() if guessed_pattern.__wrapped__(shape, language)]


def _fields(text: str, notation: DateNotation) -> Fields:
    """Return a text's fields in the column's language or, if they all agree, in those that know its words."""
    if fields := fields_in(text, notation.language, notation.pattern if notation.given else ""):
        return fields
    readings = [own for each in _languages_of(shape_of(text)) if (own := fields_in(text, each))]
    if not readings:
        raise ValueError("the text is no date")
    if len({(own.get("_m"), own.get("_p")) for own in readings}) > 1:
        raise _Unreadable("its words mean different things in different languages")
    return readings[0]


def looks_like_date(text: str) -> bool:
    """Return whether a text is a date, as far as that can be told without the words of other languages."""
    if len(text) > LONGEST:
        return False
    shape = shape_of(text := normalised(text))
    timed = ":" in shape and shape.count("0") > 6 and has_numbers_of_date(shape)
    return timed or is_date(fields_in(text, ENGLISH))


def is_moment(fields: Fields | None) -> bool:
    """Return whether there is a day and a time with these fields, in some order of day and month."""
    if not fields:
        return False
    try:
        _of_fields(fields, _EITHER_ORDER[int(fields.get("_2", 0)) <= 12])
    except ValueError:
        return False
    return True


def is_date(fields: Fields | None) -> bool:
    """Return whether fields make a date, or a time with seconds. A bare 12:30 may be a score or a verse."""
    if not fields or not is_moment(fields):
        return False
    return "_Y" in fields or "_y" in fields or ("_S" in fields and len(fields.get("_H", "00")) == 2)


def day_order(dates: Iterable[Fields | None]) -> bool | None:
    """Return whether the day comes first, by the numbers above 12, or None if there are none."""
    either = [fields for fields in dates if fields and "_1" in fields]
    first, second = (sum(12 < int(fields[key]) <= 31 for fields in either) for key in ("_1", "_2"))
    return first > second if first or second else None


def _year(year: int, notation: DateNotation) -> int:
    if year in BUDDHIST_YEARS and notation.era:
        return year - notation.era
    if (year in BUDDHIST_YEARS or year in HIJRI_YEARS) and not notation.any_year:
        raise _Unreadable("its year is of another era")
    return year


def _of_fields(fields: Fields, notation: DateNotation) -> float:
    year, month, day = 1970, int(fields.get("_m", 1)), int(fields.get("_d", 1))
    if "_Y" in fields:
        year = _year(int(fields["_Y"]), notation)
    elif "_y" in fields:
        year = int(fields["_y"])
        year += 2500 - notation.era if notation.era else 1900 if year >= 69 else 2000  # POSIX has this rule.
    if "_1" in fields:
        first, second = int(fields["_1"]), int(fields["_2"])
        if notation.day_first is None and first != second and max(first, second) <= 12:
            raise _Unreadable("day and month could be either way round")
        day_first = first > 12 if notation.day_first is None else notation.day_first
        day, month = (first, second) if day_first else (second, first)
        if day <= 12 < month <= 31:
            raise _Unreadable(f"the column was learned with the {'day' if day_first else 'month'} first")
    days = (datetime.date(year, month, day) - _EPOCH.date()).days + int(fields.get("_j", 1)) - 1
    hour = int(fields.get("_H") or fields.get("_I", "0"))
    minute, second = int(fields.get("_M", 0)), int(fields.get("_S", 0))
    if hour > 24 or minute > 59 or second > 60 or not 0 < int(fields.get("_j", 1)) <= 366:
        raise ValueError("no such time")
    if "_p" in fields:
        hour = hour % 12 + int(fields["_p"])
    return days * DAY + hour * HOUR + minute * 60 + second


def _of_text(text: str, notation: DateNotation) -> float:
    fields = _fields(text := normalised(text), notation)
    # No country puts the month first in a date with dots, so only such a column can teach otherwise.
    dotted = "_1" in fields and f"{fields['_1']}.{fields['_2']}" in text.replace(" ", "")
    if dotted and (notation.day_first is None or (notation.pattern and "%m." not in notation.pattern)):
        notation = replace(notation, day_first=int(fields["_2"]) <= 12)
    return _of_fields(fields, notation)


def _of_number(number: float, notation: DateNotation) -> float:
    """Return the seconds of 20240403, 20240403153000, a spreadsheet's days, or Unix time in any unit."""
    if 1.9e7 <= number < 1e8 or 1.9e13 <= number < 1e14:
        return _of_text(str(int(number)), notation)
    if 1e7 <= number < 1e8 or 1e13 <= number < 1e14 or not 0 < number < UNIX_END * UNIX_UNITS[-1]:
        raise ValueError("no date is that large or small")
    if number < 1e5:
        return round((number - SERIAL_EPOCH) * DAY)
    return math.floor(number / next(unit for unit in UNIX_UNITS if number < UNIX_END * unit))


def cell_text(value: Any, given: str = "") -> str:
    """Return a cell as text. A number gets back a leading zero that the `given` pattern needs."""
    text = category_key(value) or "" if isinstance(value, float) else as_text(value).strip()
    lost = given and text.isdigit() and not expression(given).fullmatch(text)
    return f"0{text}" if lost and expression(given).fullmatch(f"0{text}") else text


def _of_cell(value: Any, notation: DateNotation) -> float:
    if isinstance(value, datetime.datetime) and value == value:  # The NaT of pandas is a datetime too.
        year = _year(value.year, notation) if notation.era else value.year
        return (value.replace(year=year, tzinfo=None) - _EPOCH).total_seconds() // 1
    if notation.given and isinstance(value, str | int | float | np.number):
        return _of_text(cell_text(value, notation.pattern), notation)
    text = as_text(value).strip()
    if text.replace(".", "", 1).isdecimal():
        return _of_number(float(text), notation)
    if text[:2] in ("19", "20") and text[:4].isdigit() and text[13:14] != ".":  # 15.30 is no fraction.
        with suppress(ValueError):  # ISO 8601 is read many times faster this way.
            return _of_cell(datetime.datetime.fromisoformat(text), notation)
    return _of_text(text, notation)


def _of_cells(values: Sequence[Any], notation: DateNotation) -> Array:
    """Return each cell's seconds, which are NaN if it is missing, and infinite if it is no date."""
    found = np.full(len(values), np.inf)
    if not notation.given:  # NumPy reads plain ISO 8601 all at once, unless some day or hour does not exist.
        plain = [code for code, value in enumerate(values) if type(value) is str and _ISO.fullmatch(value)]
        with suppress(ValueError):
            found[plain] = np.array([values[code] for code in plain], "datetime64[s]").view(np.int64)
    for code in np.isinf(found).nonzero()[0].tolist():
        try:
            found[code] = _of_cell(values[code], notation)
        except ValueError:
            found[code] = np.nan if is_placeholder(as_text(values[code])) else np.inf
    return found


def _why_unread(value: Any, notation: DateNotation) -> str:
    """Return why a cell that has the form of a date is not read, or else ""."""
    try:
        _of_cell(value, notation)
    except ValueError as error:
        return str(error) if isinstance(error, _Unreadable) else ""
    return ""


def _typed(cells: Any) -> Array | None:
    """Return the cells as NumPy's datetimes, or None unless their type says that they are dates."""
    if library_of(cells) == "polars" and cells.dtype.is_temporal():
        cells = cells.dt.replace_time_zone(None) if getattr(cells.dtype, "time_zone", None) else cells
        cells = cells.to_numpy()
    elif library_of(cells) == "pyarrow" and str(cells.type).startswith("timestamp"):
        from pyarrow import compute

        cells = compute.local_timestamp(cells).to_numpy(zero_copy_only=False)
    return cells if isinstance(cells, np.ndarray) and cells.dtype.kind == "M" else None


class _Reading(NamedTuple):
    """Holds each cell's seconds since 1970, and what was not read."""

    seconds: Array
    word: str = ""  # This is the first cell without a digit, such as Pending.
    row: int | None = None  # This is the first row that has digits, but no date.
    reason: str = ""


def _read(column: Column, notation: DateNotation) -> _Reading:
    if not notation.era and (typed := _typed(column.cells)) is not None:
        return _Reading((typed.astype("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    found = column.mapped(_of_cells, notation)
    if not len(unread := np.isinf(found).nonzero()[0]):
        return _Reading(found)
    found[unread] = np.nan
    codes, values = column[unread].distinct()
    texts = [as_text(value).strip() for value in values]
    word = min((text for text in texts if not DIGIT.search(text)), default="")
    if not (dated := [code for code, text in enumerate(texts) if DIGIT.search(text)]):
        return _Reading(found, word)
    if notation.day_first is None:  # The column was learned in another spelling, so its own cells may tell.
        cells = (normalised(value) for value in column.distinct()[1] if isinstance(value, str))
        if (day_first := day_order(fields_in(cell, notation.language) for cell in cells)) is not None:
            return _read(column, replace(notation, day_first=day_first))
    first = np.isin(codes, dated).argmax()
    return _Reading(found, word, int(unread[first]), _why_unread(values[codes[first]], notation))


def seconds(column: Column, notation: DateNotation) -> Array:
    """Return each cell's seconds since 1970, or NaN if it is missing or is no date.

    A time alone falls on 1 January 1970.
    """
    return _read(column, notation).seconds


def note_word(name: Name, word: str) -> None:
    """Say that a word among a column's dates counts as missing."""
    note(f"In column {quoted(name)}, words such as {quoted(word)} are no dates, so they count as missing.")


def checked_seconds(name: Name, column: Column, notation: DateNotation, lenient: bool) -> Array:
    """Return each cell's seconds since 1970.

    A word is missing, with a note. Any other cell that is no date is refused or, if `lenient`, noted.
    """
    found, word, row, reason = _read(column, notation)
    if row is not None:
        cell = quoted(column[row : row + 1].values()[0])
        problem = f"{cell} cannot be read as a date{reason and f' ({reason})'}"
        advice = "Write it year first, as 2024-04-03, or train with its format in `date_format=`."
        if not lenient:
            raise CellError(name, row, f"{problem}. {advice}")
        note(f"In column {quoted(name)}, {problem}, so such cells count as missing. {advice}")
    if word:
        note_word(name, word)
    return found


def part_of(moments: Array, part: str) -> Array:
    """Return one of the `PARTS` of some seconds since 1970. Monday is 0, and January is 1."""
    if part == "time":
        return moments
    if part == "hour":
        return np.floor(moments / HOUR) - 24 * np.floor(moments / DAY)
    if part == "weekday":
        days = np.floor(moments / DAY) + 3  # 1970 began on a Thursday.
        return days - 7 * np.floor(days / 7)
    known = moments == moments
    months = np.where(known, moments, 0).astype(np.int64).view("datetime64[s]").astype("datetime64[M]")
    years, month = np.divmod(months.view(np.int64), 12)
    return np.where(known, month + 1 if part == "month" else years + 1970, np.nan)


def spelt(value: float, part: str) -> str:
    """Return the value of a date's part as a reader would write it."""
    if part == "time":
        return str(np.datetime64(int(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
    names = {"weekday": WEEKDAYS, "month": ("", *MONTHS)}.get(part)
    return names[int(value)] if names else f"{int(value):02}:00" if part == "hour" else str(int(value))
