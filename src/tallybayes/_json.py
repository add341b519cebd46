"""Read and write JSON, and keep lists and objects within the limit on nesting.

Python's own limit depends on the depth of the call, so a value that it has read may fail when it is written.
"""

import json
from collections.abc import Callable
from itertools import chain
from typing import Any

from tallybayes._errors import InputError
from tallybayes._limits import NESTING

TOO_DEEP = f"Lists and objects are nested too deeply: the limit is {NESTING} levels. Flatten them."
_CONTAINERS = (list, dict, tuple)
_strict = json.JSONEncoder(allow_nan=False).encode


class TooDeep(InputError):
    """A value is past the limit on nesting."""


def _check_nesting(value: Any, text: Any) -> None:
    """Refuse a value that is past the limit. Its text, a string or bytes, shows that most values are not."""
    if len(text) <= NESTING or sum(map(text.count, "[{(" if type(text) is str else b"[{")) <= NESTING:
        return
    items: Any = [value]
    for _ in range(NESTING + 1):
        # A list may hold itself, so each is taken once.
        if not (level := {id(item): item for item in items if isinstance(item, _CONTAINERS)}):
            return
        items = chain.from_iterable(own.values() if isinstance(own, dict) else own for own in level.values())
    raise TooDeep(TOO_DEEP)


def printed(value: Any) -> str:
    """Return a value as Python prints it, or raise TooDeep."""
    try:
        text = str(value)
    except RecursionError:
        raise TooDeep(TOO_DEEP) from None
    _check_nesting(value, text)
    return text


def parsed(text: str | bytes, loads: Callable[[Any], Any] = json.loads) -> Any:
    """Return the value of a whole piece of JSON, or raise TooDeep or another InputError."""
    try:
        value = loads(text)
    except RecursionError:
        raise TooDeep(TOO_DEEP) from None
    except ValueError as error:
        raise InputError(f"That is not valid JSON in UTF-8: {error}.") from None
    _check_nesting(value, text)
    return value


def parsed_at(decoder: json.JSONDecoder, text: str, start: int = 0) -> tuple[Any, int]:
    """Return the value that starts somewhere in a text, and its end, or raise TooDeep or JSONDecodeError."""
    try:
        value, end = decoder.raw_decode(text, start)
    except RecursionError:
        raise TooDeep(TOO_DEEP) from None
    _check_nesting(value, text[start:end])
    return value, end


def as_json(value: Any) -> str:
    """Write a value as JSON, with null in place of the infinities and NaN, which JSON lacks."""
    try:
        return _strict(value)
    except ValueError:
        return _strict(json.loads(json.dumps(value), parse_constant=lambda _: None))
