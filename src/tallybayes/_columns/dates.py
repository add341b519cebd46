"""Read dates and times, in any usual spelling or type, as seconds since 1970 by the clock on the wall."""

import datetime
import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from tallybayes._columns.cells import as_text, is_placeholder
from tallybayes._columns.column import Column, library_of
from tallybayes._errors import CellError, note, quoted
from tallybayes._types import Array, Name

# These are seconds, and the year is an average one.
HOUR, DAY, WEEK, YEAR = 3600, 86_400, 604_800, 31_556_952
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
PARTS = ("hour", "weekday", "month", "year", "time")  # The part `time` is the seconds themselves.

_EPOCH = datetime.datetime(1970, 1, 1)
SERIAL_EPOCH = 25_569  # A spreadsheet gives 1 January 1970 this number.
UNIX_UNITS = (1, 1e3, 1e6, 1e9)  # Unix time counts so many units to a second.
UNIX_END = 1e11  # As seconds this is in the year 5138, so a larger number is in a finer unit.
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})[a-z]*\.?"
_DAY, _YEAR = r"[0-2]?\d|3[01]", r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_CLOCK = re.compile(
    r"""(^|(?<=\d)[t:_]|(?<=日)|,?\s+((at|-)\s+)?) (?P<noon>[上下]午\s*)?
    (?P<hour>\d\d?) ([:时](?P<minute>\d\d) ([:分](?P<second>\d\d)([.,]\d+)?)? [分秒]? | (?=\s*[ap]\.?m\b))
    \s*((?P<half>[ap])\.?m\b\.?)? (\s*(z|utc|gmt|[a-z]{1,3}t)\b)? (\s*[+-]\d\d(:?\d\d)?)?
    (\s\(.*)? (?=$|\s\d{4}$)""",
    re.VERBOSE,
)
_COMPACT = re.compile(r"^(\d{8})[t_ ]?([0-2]\d)([0-5]\d)([0-5]\d)(?=z?$)")
# In the forms with `first` and `second`, either of the two may be the day.
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<year>\d{{4}})[-/.年]\s?(?P<month>{_DAY})[-/.月]\s?(?P<day>{_DAY})[日.]?",
        rf"(?P<first>{_DAY})[-/](?P<second>{_DAY})[-/]{_YEAR}",
        rf"(?P<first>{_DAY})\.\s?(?P<second>{_DAY})\.\s?(?P<year>\d{{4}})",
        r"(?P<day>\d\d)\.(?P<month>0\d|1[0-2])\.(?P<year>\d\d)",
        r"(?P<year>(19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>[0-2]\d|3[01])",
        rf"(?P<day>{_DAY})(st|nd|rd|th|\.)?[-/\s]*(of\s+)?{_MONTH}[-/\s,]*{_YEAR}",
        rf"{_MONTH}[-\s]+(?P<day>{_DAY})(st|nd|rd|th)?,?[-\s]+{_YEAR}",
        rf"(?P<year>\d{{4}})[-/\s]{_MONTH}[-/\s](?P<day>{_DAY})",
    )
]
_SHORT = re.compile(r"(\d\d)[-/.](0?[1-9]|1[0-2])[-/.](\d\d)")
_EITHER = ("first", "second")
_LONGEST = 60  # No date has more characters.


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """Return a text's date, without its weekday, and its time of day."""
    text = _COMPACT.sub(r"\1 \2:\3:\4", _WEEKDAY.sub("", text[:_LONGEST].strip().lower()))
    clock = _CLOCK.search(text)
    return (text[: clock.start()] + text[clock.end() :] if clock else text), clock


@lru_cache(2**14)
def _fields(date: str) -> dict[str, str]:
    return next((found.groupdict() for form in _FORMS if (found := form.fullmatch(date))), {})


def looks_like_date(text: str) -> bool:
    """Return whether a text is a date, or a time with seconds. A bare 12:30 may be a score or a verse."""
    date, clock = _split(text)
    return bool(_fields(date) if date else clock and clock["second"] and len(clock["hour"]) == 2)


def _year_first_example(dates: set[str]) -> str | None:
    """Return a date such as 23-01-15, if the last number varies as days do, and more than the first."""
    found = [match for date in dates if (match := _SHORT.fullmatch(date))]
    firsts, lasts = ({int(match[group]) for match in found} for group in (1, 3))
    likely = len(lasts) > len(firsts) and max(lasts) <= 31 and len(found) > len(dates) / 2
    return min(match[0] for match in found) if likely else None


def day_order(name: Name, column: Column) -> bool | None:
    """Return whether the day comes first in cells such as 03/04/2024, or None if no cell is written so."""
    dates = {_split(value)[0] for value in column.distinct()[1] if isinstance(value, str)}
    if short := _year_first_example(dates):
        note(
            f"In column {quoted(name)}, dates such as {quoted(short)} are read with the year last, but "
            "it may be first. If so, write it in full, as 2024-04-03."
        )
    found = {date: fields for date in dates if "first" in (fields := _fields(date))}
    if not found:
        return None
    days_first, days_second = (sum(int(each[key]) > 12 for each in found.values()) for key in _EITHER)
    if days_first or days_second:
        return days_first > days_second
    example = next((date for date, each in found.items() if each["first"] != each["second"]), min(found))
    if "." in example:  # No country puts the month first in a date with dots.
        return True
    note(
        f"In column {quoted(name)}, day and month could be either way round, as in {quoted(example)}. "
        "They are read with the month first. If that is wrong, write the dates year first, as 2024-04-03."
    )
    return False


@lru_cache(2**14)
def _midnight(date: str, day_first: bool | None) -> float:
    fields = _fields(date)
    if "first" in fields:
        first, second = (int(fields[key]) for key in _EITHER)
        if day_first is None and first != second and max(first, second) <= 12:
            raise ValueError("day and month could be either way round")
        day, month = (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
    else:
        day, month = int(fields["day"]), _MONTH_NUMBERS.get(fields["month"]) or int(fields["month"])
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # This is the rule of POSIX.
    return (datetime.datetime(year, month, day) - _EPOCH).total_seconds()


def _of_text(text: str, day_first: bool | None) -> float:
    date, clock = _split(text)
    midnight = _midnight(date, day_first) if date or not clock else 0.0
    if not clock:
        return midnight
    hour, minute, second = (int(clock[key] or 0) for key in ("hour", "minute", "second"))
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError("no such time")
    if half := clock["half"] or clock["noon"]:
        hour = hour % 12 + 12 * (half[0] in "p下")
    return midnight + hour * HOUR + minute * 60 + second


def _of_number(number: float) -> float:
    """Return the seconds of 20240403, 20240403153000, a spreadsheet's days, or Unix time in any unit."""
    if 1e7 <= number < 1e8 or 1e13 <= number < 1e14:
        return _of_text(str(int(number)), None)
    if not 0 < number < UNIX_END * UNIX_UNITS[-1]:
        raise ValueError("no date is that large or small")
    if number < 1e5:
        return round((number - SERIAL_EPOCH) * DAY)
    return math.floor(number / next(unit for unit in UNIX_UNITS if number < UNIX_END * unit))


def _of_cell(value: Any, day_first: bool | None) -> float:
    if isinstance(value, datetime.datetime) and value == value:  # The NaT of pandas is a datetime too.
        return (value.replace(tzinfo=None) - _EPOCH).total_seconds() // 1
    text = as_text(value).strip()
    if is_placeholder(text):
        return math.nan
    if text.replace(".", "", 1).isdigit():
        return _of_number(float(text))
    if text[:4].isdigit():
        with suppress(ValueError):  # ISO 8601 is read many times faster this way.
            return _of_cell(datetime.datetime.fromisoformat(text), None)
    return _of_text(text, day_first)


def _typed(cells: Any) -> Array | None:
    """Return the cells as NumPy's datetimes, or None unless their type says that they are dates."""
    if library_of(cells) == "polars" and cells.dtype.is_temporal():
        cells = cells.dt.replace_time_zone(None) if getattr(cells.dtype, "time_zone", None) else cells
        cells = cells.to_numpy()
    elif library_of(cells) == "pyarrow" and str(cells.type).startswith("timestamp"):
        from pyarrow import compute

        cells = compute.local_timestamp(cells).to_numpy(zero_copy_only=False)
    return cells if isinstance(cells, np.ndarray) and cells.dtype.kind == "M" else None


def seconds(column: Column, day_first: bool | None) -> Array:
    """Return each cell's seconds since 1970, or NaN if it is missing or is no date.

    A time alone falls on 1 January 1970.
    """
    return _read(column, day_first)[0]


def _read(column: Column, day_first: bool | None) -> tuple[Array, int | None]:
    """Return each cell's seconds since 1970, and the first row that is no date."""
    if (typed := _typed(column.cells)) is not None:
        return (typed.astype("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s"), None
    codes, values = column.distinct()
    found, unreadable = np.full(len(values), np.nan), []
    for code, value in enumerate(values):
        try:
            found[code] = _of_cell(value, day_first)
        except (ValueError, KeyError):
            unreadable.append(code)
    return found[codes], int(np.isin(codes, unreadable).argmax()) if unreadable else None


def checked_seconds(name: Name, column: Column, day_first: bool | None, lenient: bool) -> Array:
    """Return each cell's seconds since 1970. A cell that is no date is refused or, if `lenient`, noted."""
    found, row = _read(column, day_first)
    if row is not None:
        cell = quoted(column[row : row + 1].values()[0])
        order = {None: "beyond doubt", True: "with the day first", False: "with the month first"}[day_first]
        problem = f"{cell} cannot be read as a date {order}"
        advice = "Write it year first, as 2024-04-03, or leave the cell empty."
        if not lenient:
            raise CellError(name, row, f"{problem}. {advice}")
        note(f"In column {quoted(name)}, {problem}, so such cells count as missing. {advice}")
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
