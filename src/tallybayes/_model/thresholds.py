"""A threshold as it is written: a probability, or "logit:83.5" for log odds that no float probability has."""

import math
from contextlib import suppress
from numbers import Real
from typing import Any, TypeAlias

from tallybayes._errors import InputError, quoted
from tallybayes._kernels.decisions import CERTAIN

Threshold: TypeAlias = float | str

_LOGIT = "logit:"
_FARTHEST_PROBABILITY = 25  # in log odds; a probability any closer to 1 has few digits left


def checked_threshold(value: Any, what: str) -> Threshold:
    """A flag's text, such as "0.9", becomes a number."""
    with suppress(ValueError):
        if isinstance(value, str) and value.startswith(_LOGIT):
            if math.isfinite(to_log_odds(value)):
                return value
        elif isinstance(value, Real | str) and not isinstance(value, bool) and 0 <= float(value) <= 1:
            return float(value)
    raise InputError(
        f"{what} must be a probability from 0 to 1, such as 0.9, or log odds, such as 'logit:40', "
        f"not {quoted(value)}."
    )


def to_log_odds(threshold: Threshold) -> float:
    """Every row reaches 0, and only a row whose other classes are all impossible reaches 1."""
    if isinstance(threshold, str):
        return float(threshold.removeprefix(_LOGIT))
    if threshold in (0, 1):
        return CERTAIN if threshold else -CERTAIN
    return math.log(threshold / (1 - threshold))


def threshold_between(low: float, high: float) -> Threshold:
    """The threshold of fewest digits whose log odds lie in this range."""
    middle = low + (high - low) / 2
    if abs(middle) < _FARTHEST_PROBABILITY:
        for digits in range(1, 16):
            probability = round(1 / (1 + math.exp(-middle)), digits)
            if low <= to_log_odds(probability) <= high:
                return probability
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return _LOGIT + str(next(each for each in rounded if low <= each <= high)).removesuffix(".0")
