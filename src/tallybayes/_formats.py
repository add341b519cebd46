"""Write numbers, settings and users' text as a page or a terminal shows them."""

import codecs
import math
import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

# This matches control characters, the marks that reorder text, and surrogates, which cannot be encoded.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# These stand in for the signs that we print, where an encoding lacks them, as Windows' code pages do.
_ASCII = dict.fromkeys("░─·−", "-") | {"█": "#", "×": "x", "÷": "/", "∞": "inf", "…": "...", "±": "+/-"}
STAND_INS = "tallybayes.stand_ins"  # This names an error handler, for `str.encode` and for streams.


def _stand_ins(error: Any) -> tuple[str, int]:
    lacking = error.object[error.start : error.end]
    return "".join(_ASCII.get(character) or ascii(character)[1:-1] for character in lacking), error.end


codecs.register_error(STAND_INS, _stand_ins)


def inert(value: object) -> str:
    """Escape the characters of a value that a terminal or a browser would act on."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def short(value: object, longest: int) -> str:
    """Cut a value's text in the middle, since names that start alike often differ at the end."""
    text, tail = str(value), longest // 3
    return text if len(text) <= longest else f"{text[: longest - 1 - tail]}…{text[-tail:]}"


def narrowed(text: str, width: int) -> str:
    """Cut a text to about `width` Latin letters, two of which are as wide as a Chinese character."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return short(text, width * len(text) // (len(text) + wide)) if text else text


def distinctive(names: Sequence[str], width: int) -> list[str]:
    """Cut names to a width. If any is too long, all first lose the start that they share."""
    if any(narrowed(name, width) != name for name in names):
        # These are no paths, so they are compared by character. Digits stay, or 10 to 19 would read 0 to 9.
        shared = len(os.path.commonprefix(names).rstrip("0123456789"))  # noqa: RUF071
        names = [f"…{name[shared:]}" for name in names] if shared > 1 else names
    return [narrowed(name, width) for name in names]


def some(items: list[str], most: int = 20) -> str:
    """Join the first `most` items with commas, and say how many more there are."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def number(value: float) -> str:
    """Write a number with four significant digits or, from 1,000 up, as a whole one with commas."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def compared(values: Sequence[float]) -> list[str]:
    """Write numbers with enough digits to show how they differ, as latitudes need."""
    size, span = max(map(abs, values)), max(values) - min(values)
    if not 1e-12 * size < span < min(size / 100, 10):  # A smaller span is only rounding.
        return [*map(number, values)]
    digits = math.floor(math.log10(size)) - math.floor(math.log10(span)) + 2
    return [f"{value:,.{digits}g}" for value in values]


def counted(count: float, one: str, many: str = "") -> str:
    """Write a count with its noun, whose plural is `many` or else ends in s."""
    return f"{number(count)} {one if count == 1 else many or one + 's'}"


def percent(share: float) -> str:
    """Write a share as a percentage, without ever rounding a doubt into a certainty."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def whole_percent(share: float) -> str:
    """Write a share as a whole percentage, without ever rounding a doubt into a certainty."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def rate(share: float) -> str:
    """Write a percentage that keeps two digits however small it is, as a budget for false alarms needs."""
    return f"{share:.{1 - math.floor(math.log10(100 * share))}%}" if 0 < share < 0.01 else percent(share)


def brief_factor(factor: float) -> str:
    """Write a word's factor with three significant digits, as in ×3.25, ×5,910,000 or ×10^12.3."""
    if factor >= 1e9:
        return "×∞" if math.isinf(factor) else f"×10^{math.log10(factor):.3g}"
    return f"×{number(float(f'{factor:.3g}'))}"


def factor(log_odds: float) -> str:
    """Write log odds as what multiplies or divides the odds, as in ÷ 3.20."""
    if math.isnan(log_odds):
        return "rules out both"
    size = abs(log_odds)
    if math.isinf(size):
        return "× ∞" if log_odds > 0 else "× 0"
    decimals = 2 if size < math.log(1000) else 0
    power = size / math.log(10)
    shown = (
        f"{math.exp(size):,.{decimals}f}"
        if power < 9
        else f"10^{power:{',.0f' if 1e3 < power < 1e12 else '.4g'}}"
    )
    return f"{'×' if log_odds >= 0 else '÷'} {shown}"


def describe_settings(settings: dict[str, Any]) -> str:
    """List some settings, each with its value."""
    return ", ".join(
        f"{name} {f'{value:.15g}' if isinstance(value, float) else value}" for name, value in settings.items()
    )
