"""Read dates in formulas, from a cell's runs of digits, since no target has the library's patterns."""

from typing import NamedTuple

import numpy as np

from tallybayes._columns.dates import DAY, HOUR, MONTHS, SERIAL_EPOCH, UNIX_END, UNIX_UNITS
from tallybayes._export import formulas as f
from tallybayes._export.formulas import Formula, Operand, once, where
from tallybayes._types import Name

_RUNS = 6  # Three runs of digits give the date, and three the time.
_MARCH_OF_YEAR_0 = -719_468  # These are days since 1970. A year from March on ends with its leap day.


class DigitRun(NamedTuple):
    """A run is some adjacent digits in a cell. Each field is 0 where the cell has no such run."""

    value: Formula
    length: Formula
    colon: Formula  # This is 1 if a colon follows the run.


class Moment(NamedTuple):
    """A moment is a cell's date, or the start of 1970 where that is missing or `unreadable`."""

    parts: dict[str, Formula]
    known: Formula
    unreadable: Formula


def _quotient(x: Formula, divisor: float) -> Formula:
    return once(f.floor(x / divisor))


def _remainder(x: Formula, divisor: float) -> Formula:
    return once(x - _quotient(x, divisor) * divisor)


def _days_before(year: Formula) -> Formula:
    """Count the days from March of the year 0 to March of this year."""
    return once(year * 365 + _quotient(year, 4) - _quotient(year, 100) + _quotient(year, 400))


def _days(year: Formula, month: Formula, day: Formula) -> Formula:
    """Count the days from the start of 1970 to a date."""
    year, month = once(where(month < 3, year - 1, year)), _remainder(once(month + 9), 12)
    return once(_days_before(year) + _quotient(month * 153 + 2, 5) + day + (_MARCH_OF_YEAR_0 - 1))


def _year_and_month(days: Formula) -> tuple[Formula, Formula]:
    days = once(days - _MARCH_OF_YEAR_0)
    year = _quotient(days + 2, 365.2425)  # This may be one too many.
    year = once(where(days < _days_before(year), year - 1, year))
    month = _quotient(once(days - _days_before(year)) * 5 + 2, 153)
    return once(where(month < 10, year, year + 1)), once(where(month < 10, month + 3, month - 9))


def _parts(seconds: Formula) -> dict[str, Formula]:
    """Split some seconds since 1970 into the parts that the library's `part_of` gives."""
    days = _quotient(seconds, DAY)
    year, month = _year_and_month(days)
    hour, weekday = _remainder(_quotient(seconds, HOUR), 24), _remainder(once(days + 3), 7)
    return {"hour": hour, "weekday": weekday, "month": month, "year": year, "time": seconds}


def _choose(index: Formula, choices: list[Formula]) -> Formula:
    chosen: Operand = 0
    for i, choice in enumerate(choices):
        chosen = where(f.equal(index, i), choice, chosen)
    return once(f.constant(chosen))


def _date(runs: list[DigitRun], named: Formula, day_first: bool | None) -> tuple[Formula, Formula, Formula]:
    """Return the days since 1970, whether there is such a day, and which run starts the time of day."""
    first, second, third = (run.value for run in runs[:3])
    compact, year_first, has_name = f.equal(runs[0].length, 8), f.equal(runs[0].length, 4), named > 0
    # The year may follow the time, as in "Apr 3 10:30:00 2024".
    year_last = has_name & (runs[0].length < 3) & (runs[1].length < 3) & (runs[1].colon > 0)
    year_run = once(where(year_first, 0, where(year_last, runs[2].colon + 3, where(has_name, 1, 2))))
    year = _choose(year_run, [run.value for run in runs])
    short = _choose(year_run, [run.length for run in runs]) < 3
    year = once(where(short, year + where(year < 69, 2000, 1900), year))

    swapped = first > 12 if day_first is None else f.constant(day_first) > 0
    month = where(has_name, named, where(year_first | swapped, second, first))
    day = where(year_first, where(has_name, second, third), where(has_name | swapped, first, second))
    year = once(where(compact, _quotient(first, 10_000), year))
    month = once(where(compact, _remainder(_quotient(first, 100), 100), month))
    day = once(where(compact, _remainder(first, 100), day))
    days = _days(year, month, day)

    sound = f.equal(_year_and_month(days)[1], month) & (day < 32)
    sound &= compact | (_choose(once(where(has_name, 1, 2)), [run.length for run in runs[:3]]) > 0)
    if day_first is None:  # Then 03/04/2024 could be either way round.
        sound &= compact | year_first | has_name | swapped | (second > 12) | f.equal(first, second)
    alone = runs[0].colon > 0  # The cell is a time without a date.
    clock = where(alone, 0, where(compact | year_last, 1, where(has_name, 2, 3)))
    return once(where(alone, 0, days)), alone | sound, once(clock)


def _time(column: Name, runs: list[DigitRun], start: Formula) -> tuple[Formula, Formula]:
    """Return the seconds since midnight, and whether there is such a time."""
    hour, minute, second = (
        DigitRun(*(_choose(start, [*field]) for field in zip(*runs[i : i + 4], strict=True)))
        for i in range(3)
    )
    compact = f.equal(hour.length, 6)  # The time has no colons, as in 20240403T103000.
    hours = once(where(compact, _quotient(hour.value, 10_000), hour.value))
    has_minutes = once(hour.colon + f.contains(column, "时"))
    has_seconds = hour.colon * minute.colon + f.contains(column, "秒")
    minutes = once(where(compact, _remainder(_quotient(hour.value, 100), 100), has_minutes * minute.value))
    seconds = once(where(compact, _remainder(hour.value, 100), has_seconds * second.value))
    sound = (hours < 25) & (minutes < 60) & (seconds < 61)
    for words, added in ((("am", "a.m", "上午"), 0), (("pm", "p.m", "下午"), 12)):
        said = f.total(f.contains(column, word) for word in words) > 0
        hours = once(where(said, _remainder(hours, 12) + added, hours))
    return once(hours * HOUR + minutes * 60 + seconds), sound


def read_date(column: Name, day_first: bool | None) -> Moment:
    """Read a column's cells as dates, in any form that the library reads."""
    runs = [DigitRun(*(f.digit_run(column, i, field) for field in DigitRun._fields)) for i in range(_RUNS)]
    # A number is 20240403, which the runs read, 20240403153000, a spreadsheet's days, or Unix time.
    cell = f.cell_number(column)
    number = once(where(abs(cell) < np.inf, cell, 0))
    joined = once(where((number >= 1e13) & (number < 1e14), number, 0))
    for i, (value, length) in enumerate([(_quotient(joined, 1e6), 8), (_remainder(joined, 1e6), 6)]):
        value = once(where(joined > 0, value, runs[i].value))
        runs[i] = DigitRun(value, once(where(joined > 0, length, runs[i].length)), runs[i].colon)
    named = f.total(f.contains(column, name[:3].lower()) * number for number, name in enumerate(MONTHS, 1))
    days, is_day, start = _date(runs, named, day_first)
    time, is_time = _time(column, runs, start)

    elapsed = (number > 0) & (joined < 1) & ((number < 1e7) | (number >= 1e8))
    serial = f.floor((where(number < 1e5, number, 0) - SERIAL_EPOCH) * DAY + 0.5)
    unit = f.constant(UNIX_UNITS[-1])
    for coarser in UNIX_UNITS[-2::-1]:
        unit = where(number < UNIX_END * coarser, coarser, unit)
    unix = f.floor(number / unit)
    seconds = where(elapsed, where(number < 1e5, serial, unix), days * DAY + time)
    in_range = where(number < UNIX_END * UNIX_UNITS[-1], 1, 0)
    known = once(where(elapsed, in_range, where(is_day & is_time, 1, 0)))
    return Moment(_parts(once(where(known > 0, seconds, 0))), known > 0, where(f.is_nan(cell), 1, known) < 1)
