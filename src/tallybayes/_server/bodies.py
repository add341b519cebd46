"""Check the fields of a request's JSON body."""

from collections.abc import Sequence
from typing import Any

from starlette.exceptions import HTTPException

from tallybayes._errors import InputError, listing, quoted, suggestion
from tallybayes._model.model import Model
from tallybayes._tasks.records import parsed

ROWS, REASONS, ID_LETTERS = 1000, 100, 256
_CELLS = 2**21  # rows times the model's columns and classes


class Body:
    def __init__(self, content: bytes, *allowed: str) -> None:
        try:
            self._fields = parsed(content)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        if not isinstance(self._fields, dict):
            raise InputError(f"The body must be a JSON object, with keys from {listing(allowed)}.")
        for name in self._fields.keys() - allowed:
            raise InputError(f"The body has the unknown key {quoted(name)}. {suggestion(name, allowed)}")

    def __contains__(self, name: str) -> bool:
        return self._fields.get(name) is not None

    def items(self, name: str, beside: Sequence[Any] | None = None) -> list[Any]:
        """Return a field that is a list, with one item for each of any rows `beside` it."""
        if not isinstance(items := self._fields.get(name), list) or not items:
            raise InputError(f'"{name}" must be a list of at least one item, as in {{"{name}": [...]}}.')
        if len(items) > ROWS:
            raise HTTPException(413, f"A request may hold {ROWS:,} {name}, not {len(items):,}. Send several.")
        if beside is not None and len(items) != len(beside):
            raise InputError(
                f"There are {len(beside):,} rows but {len(items):,} {name}. Give one for each row."
            )
        return items

    def rows(self, model: Model) -> list[Any]:
        rows, most = self.items("rows"), max(1, _CELLS // (len(model.schema.used) + len(model.classes)))
        if len(rows) > most:
            raise HTTPException(
                413, f"This model is so wide that a request may hold {most:,} rows. Send several."
            )
        return rows

    def ids(self, beside: Sequence[Any] | None = None) -> list[str]:
        ids = self.items("ids", beside)
        for row, id in enumerate(ids, 1):
            if type(id) not in (str, int) or not 0 < len(str(id)) <= ID_LETTERS or not str(id).isprintable():
                raise InputError(
                    f"row {row}: {quoted(id)} is no ID. Give a whole number, or up to "
                    f"{ID_LETTERS} printable characters."
                )
        return [str(id) for id in ids]

    def count(self, name: str, least: int, most: int) -> int | None:
        if (count := self._fields.get(name)) is not None and not (
            type(count) is int and least <= count <= most
        ):
            raise InputError(
                f'"{name}" must be a whole number from {least} to {most:,}, not {quoted(count)}.'
            )
        return count
