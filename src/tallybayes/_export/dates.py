"""Read dates in formulas: the engine's own types, numbers, ISO text and the format of the training data."""

from typing import NamedTuple

from tallybayes._columns.dates import (
    BUDDHIST_YEARS,
    DAY,
    HIJRI_YEARS,
    HOUR,
    SERIAL_EPOCH,
    UNIX_END,
    UNIX_UNITS,
    DateNotation,
)
from tallybayes._export import formats
from tallybayes._export import formulas as f
from tallybayes._export.formats import ISO_FORMATS, Format, learned_formats, overrules_iso, shapes
from tallybayes._export.formulas import Formula, once, where
from tallybayes._types import Name

_MARCH_OF_YEAR_0 = -719_468  # These are days since 1970. A year from March on ends with its leap day.
_DIGITS = [shapes(*("0" * n for n in range(1, 21))), shapes("", *("." + "0" * n for n in range(21)))]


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


def _within(x: Formula, start: float, stop: float) -> Formula:
    return (x >= start) & (x < stop)


def _of_digits(digits: Formula, notation: DateNotation) -> tuple[Formula, Formula]:
    """Return the seconds since 1970 of what a format gives, and whether there is such a moment."""
    flags, year = _quotient(digits, formats.FLAG), _remainder(_quotient(digits, formats.YEAR), 10_000)
    worths = formats.MONTH, formats.DAY, formats.HOUR, formats.MINUTE, 1
    month, day, hour, minute, second = (_remainder(_quotient(digits, worth), 100) for worth in worths)
    era = notation.era
    century = 2500 - era if era else where(year < 69, 2000, 1900)
    buddhist, hijri = (_within(year, years.start, years.stop) for years in (BUDDHIST_YEARS, HIJRI_YEARS))
    year = once(where(flags < formats.SHORT_YEAR, year - where(buddhist, era, 0), year + century))
    days, half = _days(year, month, day), _remainder(flags, formats.SHORT_YEAR)
    sound = (digits > 0) & (year > 0)
    if not notation.any_year:
        sound &= ~(hijri if era else hijri | buddhist)
    sound &= (
        f.equal(_year_and_month(days)[1], month) & (day < 32) & (hour < 25) & (minute < 60) & (second < 61)
    )
    hour = where(half > 0, _remainder(hour, 12) + where(half < formats.PM, 0, 12), hour)
    return once(days * DAY + hour * HOUR + minute * 60 + second), once(sound)


def _elapsed(number: Formula) -> Formula:
    """Return the seconds since 1970 of a spreadsheet's days, or of Unix time in any unit."""
    unit = f.constant(UNIX_UNITS[-1])
    for coarser in UNIX_UNITS[-2::-1]:
        unit = where(number < UNIX_END * coarser, coarser, unit)
    return f.floor(where(number < 1e5, (number - SERIAL_EPOCH) * DAY + 0.5, number / unit))


def read_date(column: Name, notation: DateNotation) -> Moment:
    """Read a column's cells as dates. A cell that has a digit, and is in no known form, is `unreadable`."""

    def read(choices: list[Format]) -> Formula:
        found = ((f.match(column, pieces), implied) for pieces, implied in choices)
        return f.maximum(f.stacked(where(digits < 0, 0, digits + implied) for digits, implied in found))

    cell, typed, digits = f.cell_number(column), f.is_typed(column), read(ISO_FORMATS)
    if overrules_iso(notation):
        digits = where(typed, digits, 0)
    if learned := learned_formats(notation):
        digits = where(digits > 0, digits, read(learned))
    number = f.constant(0)
    if not notation.given:  # A number is 20240403, 20240403153000, a spreadsheet's days, or Unix time.
        plain = (f.match(column, _DIGITS) >= 0) | typed & _within(cell, 1, 1e16)
        number = once(where(plain & (cell < UNIX_END * UNIX_UNITS[-1]), cell, 0))
        joined = once(f.floor(number) * where(number < 1e8, formats.DAY, 1))
        digits = where(_within(joined, 1900 * formats.YEAR, formats.FLAG), joined, digits)
        number = once(where(_within(joined, 1000 * formats.YEAR, formats.FLAG), 0, number))
    seconds, sound = _of_digits(once(digits), notation)
    known = once(sound | (number > 0))
    seconds = once(where(number > 0, _elapsed(number), where(sound, seconds, 0)))
    return Moment(_parts(seconds), known, ~known & f.has_digit(column) & ~f.is_nan(cell))
