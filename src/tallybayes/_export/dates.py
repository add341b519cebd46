"""Dates as formulas. No target has the library's patterns, so a cell is read from its runs of digits."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallybayes._columns.dates import DAY, HOUR, MONTHS, SERIAL_EPOCH, UNIX_END, UNIX_UNITS
from tallybayes._export import formulas as f
from tallybayes._export.formulas import Formula, Operand, shared, where
from tallybayes._types import Name

_RUNS = 6  # three for the date, and three for the time
_MARCH_OF_YEAR_0 = -719_468  # in days since 1970. A year that starts in March ends with its leap day


class DigitRun(NamedTuple):
    """Some digits in a row. All three are 0 where a cell has no such run."""

    value: Formula
    length: Formula
    colon: Formula  # 1 if a colon follows it


def _quotient(x: Formula, divisor: float) -> Formula:
    return shared(f.floor(x / divisor))


def _remainder(x: Formula, divisor: float) -> Formula:
    return shared(x - _quotient(x, divisor) * divisor)


def _days_before(year: Formula) -> Formula:
    """From March of the year 0 to March of this one."""
    return shared(year * 365 + _quotient(year, 4) - _quotient(year, 100) + _quotient(year, 400))


def _days(year: Formula, month: Formula, day: Formula) -> Formula:
    """Since 1970."""
    year, month = shared(where(month < 3, year - 1, year)), _remainder(shared(month + 9), 12)
    return shared(_days_before(year) + _quotient(month * 153 + 2, 5) + day + (_MARCH_OF_YEAR_0 - 1))


def _year_and_month(days: Formula) -> tuple[Formula, Formula]:
    days = shared(days - _MARCH_OF_YEAR_0)
    year = _quotient(days + 2, 365.2425)  # which may be one too many
    year = shared(where(days < _days_before(year), year - 1, year))
    month = _quotient(shared(days - _days_before(year)) * 5 + 2, 153)
    return shared(where(month < 10, year, year + 1)), shared(where(month < 10, month + 3, month - 9))


class Moment:
    def __init__(self, seconds: Formula, known: Formula, unreadable: Formula) -> None:
        """`seconds` since 1970 are 0 where the date is not `known`: it is missing, or `unreadable`."""
        self.seconds, self.known, self.unreadable = shared(where(known, seconds, 0)), known, unreadable

    @cached_property
    def parts(self) -> dict[str, Formula]:
        """As `part_of` gives them."""
        days = _quotient(self.seconds, DAY)
        year, month = _year_and_month(days)
        hour, weekday = _remainder(_quotient(self.seconds, HOUR), 24), _remainder(shared(days + 3), 7)
        return {"hour": hour, "weekday": weekday, "month": month, "year": year, "time": self.seconds}


def _choose(index: Formula, choices: list[Formula]) -> Formula:
    chosen: Operand = 0
    for i, choice in enumerate(choices):
        chosen = where(f.equal(index, i), choice, chosen)
    return shared(f.constant(chosen))


def _date(runs: list[DigitRun], named: Formula, day_first: bool | None) -> tuple[Formula, Formula, Formula]:
    """The days since 1970, whether there is such a day, and which run starts the time of day."""
    first, second, third = (run.value for run in runs[:3])
    compact, year_first, has_name = f.equal(runs[0].length, 8), f.equal(runs[0].length, 4), named > 0
    # As in "Apr 3 10:30:00 2024".
    year_last = has_name & (runs[0].length < 3) & (runs[1].length < 3) & (runs[1].colon > 0)
    year_run = shared(where(year_first, 0, where(year_last, runs[2].colon + 3, where(has_name, 1, 2))))
    year = _choose(year_run, [run.value for run in runs])
    short = _choose(year_run, [run.length for run in runs]) < 3
    year = shared(where(short, year + where(year < 69, 2000, 1900), year))

    swapped = first > 12 if day_first is None else f.constant(day_first) > 0
    month = where(has_name, named, where(year_first | swapped, second, first))
    day = where(year_first, where(has_name, second, third), where(has_name | swapped, first, second))
    year = shared(where(compact, _quotient(first, 10_000), year))
    month = shared(where(compact, _remainder(_quotient(first, 100), 100), month))
    day = shared(where(compact, _remainder(first, 100), day))
    days = _days(year, month, day)

    sound = f.equal(_year_and_month(days)[1], month) & (day < 32)
    sound &= compact | (_choose(shared(where(has_name, 1, 2)), [run.length for run in runs[:3]]) > 0)
    if day_first is None:  # then 03/04/2024 could be either way round
        sound &= compact | year_first | has_name | swapped | (second > 12) | f.equal(first, second)
    alone = runs[0].colon > 0  # a time without a date
    clock = where(alone, 0, where(compact | year_last, 1, where(has_name, 2, 3)))
    return shared(where(alone, 0, days)), alone | sound, shared(clock)


def _time(column: Name, runs: list[DigitRun], start: Formula) -> tuple[Formula, Formula]:
    """The seconds since midnight, and whether there is such a time."""
    hour, minute, second = (
        DigitRun(*(_choose(start, [*field]) for field in zip(*runs[i : i + 4], strict=True)))
        for i in range(3)
    )
    compact = f.equal(hour.length, 6)  # as in 20240403T103000
    hours = shared(where(compact, _quotient(hour.value, 10_000), hour.value))
    has_minutes = shared(hour.colon + f.contains(column, "时"))
    has_seconds = hour.colon * minute.colon + f.contains(column, "秒")
    minutes = shared(where(compact, _remainder(_quotient(hour.value, 100), 100), has_minutes * minute.value))
    seconds = shared(where(compact, _remainder(hour.value, 100), has_seconds * second.value))
    sound = (hours < 25) & (minutes < 60) & (seconds < 61)
    for words, added in ((("am", "a.m", "上午"), 0), (("pm", "p.m", "下午"), 12)):
        said = f.total(f.contains(column, word) for word in words) > 0
        hours = shared(where(said, _remainder(hours, 12) + added, hours))
    return shared(hours * HOUR + minutes * 60 + seconds), sound


def read_date(column: Name, day_first: bool | None) -> Moment:
    runs = [DigitRun(*(f.digit_run(column, i, field) for field in DigitRun._fields)) for i in range(_RUNS)]
    # A number is 20240403, which the runs read, 20240403153000, a spreadsheet's days, or Unix time.
    cell = f.number(column)
    number = shared(where(abs(cell) < np.inf, cell, 0))
    joined = shared(where((number >= 1e13) & (number < 1e14), number, 0))
    for i, (value, length) in enumerate([(_quotient(joined, 1e6), 8), (_remainder(joined, 1e6), 6)]):
        run = runs[i]
        runs[i] = run._replace(
            value=shared(where(joined > 0, value, run.value)),
            length=shared(where(joined > 0, length, run.length)),
        )
    named = f.total(f.contains(column, name[:3].lower()) * number for number, name in enumerate(MONTHS, 1))
    days, is_day, start = _date(runs, named, day_first)
    time, is_time = _time(column, runs, start)

    counted = (number > 0) & (joined < 1) & ((number < 1e7) | (number >= 1e8))
    serial = f.floor((where(number < 1e5, number, 0) - SERIAL_EPOCH) * DAY + 0.5)
    unit = f.constant(UNIX_UNITS[-1])
    for coarser in UNIX_UNITS[-2::-1]:
        unit = where(number < UNIX_END * coarser, coarser, unit)
    unix = f.floor(number / unit)
    seconds = where(counted, where(number < 1e5, serial, unix), days * DAY + time)
    known = shared(
        where(counted, where(number < UNIX_END * UNIX_UNITS[-1], 1, 0), where(is_day & is_time, 1, 0))
    )
    return Moment(seconds, known > 0, where(f.is_missing(cell), 1, known) < 1)
