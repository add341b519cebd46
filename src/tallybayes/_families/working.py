"""Write out the factors of one class's joint probability, as a textbook would."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from tallybayes._columns.cells import as_text
from tallybayes._terms.base import Part
from tallybayes._types import Label, Name

_LONGEST = 60  # A name or a value is cut to so many characters.


class Factor(NamedTuple):
    """A factor reads `name = working = exp(log)`, and enters the joint probability raised to `power`."""

    name: str
    working: str
    log: float
    exact: Fraction | None = None
    power: float = 1
    probability: bool = True  # This is true of a probability or a density, and false of a bare factor.


Working = Iterator[tuple[Name, Factor]]  # Each factor comes with its column.


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    text = as_text(value).strip()
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def figure(number: float, spread: float = 0) -> str:
    """Write a whole number in full, and another to six digits, or to as many more as show its `spread`."""
    if number % 1 == 0 and abs(number) < 1e15:
        return str(int(number))
    more = int(math.log10(abs(number)) - math.log10(spread)) - 2 if 0 < spread < abs(number) else 0
    return f"{number:.{min(6 + max(more, 0), 17)}g}"


def exactly(number: float) -> Fraction | None:
    """Return a number as the fraction that is printed for it, or None if the printing rounds it."""
    text = figure(number)
    return Fraction(text) if abs(float(text) - number) <= 1e-13 * abs(number) else None


def event(part: Part) -> str:
    value = shown(part.value)
    return f"{shown(part.column)} = {value}" if value else shown(part.column)


def bare_factor(part: Part, k: int) -> Factor:
    """Return what a part multiplies class `k` by, as a number without a formula."""
    name = event(part)
    bracketed = not shown(part.value) and name.startswith("(") and name.endswith(")")
    name = f"factor{name}" if bracketed else f"factor({name})"
    return Factor(name, "", float(part.scores[k]), probability=False)


def no_evidence(name: str) -> Factor:
    return Factor(f"factor({name})", "no evidence", 0.0, Fraction(1))


def density(part: Part, label: Label, k: int, working: str) -> Factor:
    return Factor(f"p({event(part)} | {shown(label)})", working, float(part.scores[k]))


def share(name: str, count: float, total: float, alpha: float = 0, outcomes: int = 1) -> Factor:
    """Return the factor (count + alpha) / (total + alpha * outcomes), with its working."""
    count, total = float(count), float(total)
    working = f"{figure(count)}/{figure(total)}"
    if alpha:
        added = str(outcomes) if alpha == 1 else f"{outcomes} × {figure(alpha)}"
        working = f"({figure(count)} + {figure(alpha)})/({figure(total)} + {added})"
    log = math.log(count + alpha) - math.log(total + alpha * outcomes) if count + alpha else -math.inf
    top, bottom, added_to_each = exactly(count), exactly(total), exactly(alpha)
    if top is None or bottom is None or added_to_each is None:
        return Factor(name, working, log)
    return Factor(name, working, log, (top + added_to_each) / (bottom + added_to_each * outcomes))
