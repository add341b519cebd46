"""Read a half-life such as "90d", and measure rows' times in half-lives."""

import datetime
import re
from numbers import Real
from typing import Any

import numpy as np

from tallybayes._columns.cells import as_text
from tallybayes._columns.column import Column
from tallybayes._columns.dates import DAY, HOUR, WEEK, YEAR, DateNotation, seconds
from tallybayes._columns.table import FrameTable
from tallybayes._errors import CellError, InputError, collecting_notes, quoted
from tallybayes._types import Array, Name

_UNITS = {
    **dict.fromkeys(["s", "sec", "second"], 1),
    **dict.fromkeys(["min", "minute"], 60),
    **dict.fromkeys(["h", "hour"], HOUR),
    **dict.fromkeys(["d", "day"], DAY),
    **dict.fromkeys(["w", "week"], WEEK),
    **dict.fromkeys(["mo", "month"], YEAR // 12),
    **dict.fromkeys(["y", "year"], YEAR),
}
_SPAN = re.compile(rf"(\d{{1,15}}(?:\.\d*)?|\.\d+) *(?:({'|'.join(_UNITS)})s?)?")
_MOST_HALF_LIVES = 1e12  # Past this, a float no longer tells a time's place within its half-life.
_NO_TIME = "the row needs a time, since the model weighs older rows less. Give it one, or leave the row out."

Span = str | float  # A text such as "90d" is for dates, and a number is in the units of the times.


def checked_span(span: Any) -> Span:
    """Return a sound half-life as a model file holds it, or raise."""
    if isinstance(span, np.timedelta64):
        span = span.astype("timedelta64[us]").item()
    if isinstance(span, datetime.timedelta):
        span = f"{span.total_seconds():.15g}s"
    if isinstance(span, str) and (found := _SPAN.fullmatch(span.strip().lower())) and float(found[1]):
        return found[0] if found[2] else float(found[1])
    if isinstance(span, Real) and not isinstance(span, bool) and 0 < float(span) < np.inf:
        return float(span)
    raise InputError(
        f"`half_life=` cannot read {quoted(span)}. Give a span above zero, such as '90d', in s, min, h, d, "
        "w, mo or y. Where the times are plain numbers, give a number."
    )


def span_size(span: Span) -> float:
    """Return a sound half-life in seconds or, if it is a number, in the units of the times."""
    if isinstance(span, str) and (found := _SPAN.fullmatch(span)):
        return float(found[1]) * _UNITS[found[2]]
    return float(span)


def in_half_lives(name: Name, times: Column, span: Span, notation: DateNotation) -> Array:
    """Return each row's time as a number of half-lives since 1970, or since zero."""
    if isinstance(span, str):
        moments, kind, fix = seconds(times, notation), "a date", "Write it year first, as 2024-04-03."
    else:
        with collecting_notes():  # A word is refused below.
            moments = FrameTable({name: times}, len(times)).numbers([name], lenient=[name])[:, 0]
        kind, fix = "a number", "For dates, give `half_life=` a unit, as in '90d'."
    if len(bad := np.flatnonzero(np.isnan(moments))):
        cell = as_text(times[bad[:1]].values()[0]).strip()
        problem = f"{quoted(cell)} is not {kind}. {fix}"
        raise CellError(name, bad[0], problem if cell else _NO_TIME)
    clock = moments / span_size(span)
    if len(bad := np.flatnonzero(np.abs(clock) > _MOST_HALF_LIVES)):
        raise CellError(name, bad[0], "the time is too large for so short a half-life. Give a longer one.")
    return clock
