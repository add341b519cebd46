"""Read and check what a request asks for: the fields of its body, or a message and its query."""

import json
import re
from collections.abc import Collection
from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from tallybayes._columns.fingerprints import id_key
from tallybayes._errors import InputError, listing, quoted, suggestion
from tallybayes._json import TooDeep, parsed
from tallybayes._limits import CLASSES
from tallybayes._model.model import Model
from tallybayes._server.request import MESSAGE_TYPE, Request
from tallybayes._tasks.records import as_mail_record, message_record

_QUERY_KEYS = {"labels": "label", "ids": "id"}  # A message has one of each, so the query names them so.
ROWS, ID_LETTERS = 1000, 256
PAGE_LESSONS, LAST_KEY = 100, 2**63 - 1
COUNT_RANGES = {"top": (1, CLASSES), "reasons": (0, 100)}  # A body may hold these whole numbers.
_CELLS = 2**21  # This bounds a request's rows times the model's columns and classes.


def checked_id(id: Any, row: int) -> str:
    """Return the ID of a request's row, spelt as a cell is, so that 7 and "7.0" are one."""
    sound = type(id) in (str, int, float) and len(str(id)) <= ID_LETTERS and str(id).isprintable()
    if not (key := sound and id_key(id)):
        raise InputError(
            f"row {row}: {quoted(id)} is no ID. Give a number, or up to {ID_LETTERS} printable characters."
        )
    return key


def _check_keys(place: str, keys: Collection[str], allowed: Collection[str]) -> None:
    for name in keys:
        if name not in allowed:
            raise InputError(f"The {place} has the unknown key {quoted(name)}. {suggestion(name, allowed)}")


def _loads(content: bytes) -> Any:
    """Read JSON as Python does. Msgspec is quicker, but refuses NaN, lone surrogates and other encodings."""
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, ValueError):
        return json.loads(content)


def _json_fields(content: bytes, allowed: Collection[str]) -> dict[str, Any]:
    try:
        fields = parsed(content, _loads)
    except TooDeep:
        raise
    except InputError as error:
        raise HTTPException(400, f"{error} Send a mail message as Content-Type: {MESSAGE_TYPE}.") from None
    if not isinstance(fields, dict):
        raise InputError(f"The body must be a JSON object, with keys from {listing(allowed)}.")
    _check_keys("body", fields, allowed)
    return fields


def _query_fields(request: Request, model: Model, allowed: Collection[str]) -> dict[str, Any]:
    """Return the fields that the query gives beside a message. Only a tag model's label may be repeated."""
    query, names = request.query, {_QUERY_KEYS.get(name, name): name for name in allowed}
    _check_keys("query", query, names.keys() - {"rows"})
    fields: dict[str, Any] = {}
    for key, value in query.items():
        if len(values := query.getlist(key)) > 1 and not (key == "label" and model.multilabel):
            raise InputError(f"The query gives {key} more than once. Give it once.")
        if key in _QUERY_KEYS.values():
            fields[names[key]] = [values if len(values) > 1 else value]
        else:
            fields[key] = parsed(value) if re.fullmatch(r"[1-9][0-9]{0,9}|0|true|false", value) else value
    return fields


class Body:
    """The fields of a request, which are checked as they are read. A whole message is its one row."""

    def __init__(self, request: Request, content: bytes, model: Model, *allowed: str) -> None:
        self.is_message, self._model = request.holds_message, model
        if self.is_message:
            self._fields = _query_fields(request, model, allowed) | {"rows": [message_record(model, content)]}
        else:
            self._fields = _json_fields(content, allowed)

    def __contains__(self, name: str) -> bool:
        return self._fields.get(name) is not None

    def items(self, name: str) -> list[Any]:
        """Return a field that is a list. If the body has rows, it must have one item for each."""
        if self.is_message and name == "labels" and name not in self:
            raise InputError("Give the message's class in the query, as in /learn?label=spam.")
        if not isinstance(items := self._fields.get(name), list) or not items:
            raise InputError(f'"{name}" must be a list of at least one item, as in {{"{name}": [...]}}.')
        if len(items) > ROWS:
            raise HTTPException(413, f"A request may hold {ROWS:,} {name}, not {len(items):,}. Send several.")
        if name != "rows" and "rows" in self and len(items) != (rows := len(self.items("rows"))):
            raise InputError(f"There are {rows:,} rows but {len(items):,} {name}. Give one for each row.")
        return items

    def rows(self) -> list[Any]:
        """Return the rows, with any mail read. A request to a very wide model may hold fewer."""
        model = self._model
        rows, most = self.items("rows"), max(1, _CELLS // (len(model.schema.used) + len(model.classes)))
        if len(rows) > most:
            raise HTTPException(
                413, f"This model is so wide that a request may hold {most:,} rows. Send several."
            )
        return [as_mail_record(model, row) for row in rows]

    def ids(self) -> list[str]:
        return [checked_id(id, row) for row, id in enumerate(self.items("ids"), 1)]

    def text(self, name: str) -> str:
        if not isinstance(text := self._fields.get(name), str):
            raise InputError(f'"{name}" must be a string, not {quoted(text)}.')
        return text

    def texts(self, name: str) -> dict[str, str]:
        """Return a field that is an object of strings."""
        texts = self._fields.get(name)
        if not (isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())):
            raise InputError(f'"{name}" must be an object of strings, not {quoted(texts)}.')
        return texts

    def flag(self, name: str) -> bool:
        """Return a field that is true or false, and false if it is absent."""
        if not isinstance(flag := self._fields.get(name), bool | None):
            raise InputError(f'"{name}" must be true or false, not {quoted(flag)}.')
        return bool(flag)

    def argued(self) -> Any:
        """Return the class that the reasons are to be for, or None."""
        if "for" in self and not self.count("reasons"):
            raise InputError('"for" chooses the class that the reasons are for. Also give "reasons": 3.')
        return self._fields.get("for")

    def count(self, name: str) -> int | None:
        """Return a field that is a whole number within its range, or None if it is absent."""
        count, (least, most) = self._fields.get(name), COUNT_RANGES[name]
        if count is None or (type(count) is int and least <= count <= most):
            return count
        raise InputError(f'"{name}" must be a whole number from {least} to {most:,}, not {quoted(count)}.')


def page_of(request: Request) -> tuple[int, int]:
    """Return the key that a page of lessons lies below, and the most that it may hold."""
    page = {"before": LAST_KEY, "limit": PAGE_LESSONS}
    _check_keys("query", request.query, page)
    for name, value in request.query.items():
        most = ROWS if name == "limit" else LAST_KEY
        if not (value.isascii() and value.isdecimal() and len(value) < 20 and 1 <= int(value) <= most):
            raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {quoted(value)}.")
        page[name] = int(value)
    return page["before"], page["limit"]
