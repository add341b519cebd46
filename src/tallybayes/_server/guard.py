"""Check a request before the model sees it: who sent it, its time and size, and its body's fields."""

import asyncio
import hmac
import ipaddress
import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tallybayes._columns.fingerprints import id_key
from tallybayes._errors import InputError, listing, quoted, suggestion
from tallybayes._limits import CLASSES
from tallybayes._model.model import Model
from tallybayes._tasks.records import parsed

BODY_BYTES, _HEADER_BYTES = 2**21, 2**15
_PIECE_BYTES = 2**13  # So many are parsed at once, so that a long head is noticed before it ends.
REQUEST_SECONDS = 10
CONNECTIONS = 512
ROWS, ID_LETTERS = 1000, 256
PAGE_LESSONS, _LAST_KEY = 100, 2**63 - 1
COUNT_RANGES = {"top": (1, CLASSES), "reasons": (0, 100)}  # A body may hold these whole numbers.
_CELLS = 2**21  # This bounds a request's rows times the model's columns and classes.


def host_name(host: str) -> str:
    """Return a host's name without its port."""
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


@lru_cache(16)
def is_loopback(host: str) -> bool:
    """Say whether only this machine can reach a host name or address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Guard:
    """The token and the host names by which a request may reach the server."""

    token: str | None
    hosts: Collection[str] | None  # Loopback is always allowed. None allows any, which needs a token.

    def check_origin(self, request: Request) -> None:
        """Refuse requests that another site's page sends, by our address or by a name that points at us."""
        headers = dict(request.scope["headers"])  # Starlette is far slower to find that one is absent.
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if self.hosts is not None and not (is_loopback(name := host_name(host)) or name in self.hosts):
            raise HTTPException(403, "This server does not go by that name. Start it with --allow-host NAME.")
        foreign = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        if b"origin" in headers:
            site = headers[b"origin"].decode("latin-1").lower().partition("://")[2]
            proxy = self.token and host_name(site) in (self.hosts or ())  # A proxy may rewrite the Host.
            foreign = foreign or not (site == host or proxy)
        elif request.method == "GET" and headers.get(b"sec-fetch-dest") == b"document":
            foreign = False  # The user followed a link.
        if foreign:
            raise HTTPException(403, "Pages of other sites may not use this server.")

    def admits(self, request: Request) -> bool:
        """Say whether a request holds the token, or needs none."""
        if self.token is None:
            return True
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(
            token.strip().encode("latin-1"), self.token.encode()
        )


async def body_of(request: Request) -> bytes:
    """Read a request's body, and refuse it as soon as it is known to be too long."""
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    if size <= BODY_BYTES:
        async for chunk in request.stream():
            body += chunk
            if (size := len(body)) > BODY_BYTES:
                break
    if size > BODY_BYTES:
        raise HTTPException(
            413, f"The body is over the limit of {BODY_BYTES >> 20} MiB. Send fewer rows at a time."
        )
    return bytes(body)


class TimedProtocol(HttpToolsProtocol):
    """An HTTP protocol that bounds a request's time and its headers, as Uvicorn's own does not."""

    _timer: asyncio.TimerHandle
    _deadline = math.inf  # The client must send a request by then, unless it waits for an answer.
    _head: int | None = None  # This counts the bytes of a request's head, while one is arriving.
    _begun = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._deadline = self.loop.time() + REQUEST_SECONDS
        self._watch()

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), _PIECE_BYTES):
            if self.transport.is_closing():
                return
            super().data_received(piece := data[start : start + _PIECE_BYTES])
            if self._head is not None:
                self._head += len(piece)
                if self._head > _HEADER_BYTES:
                    self._refuse(b"431 Request Header Fields Too Large")

    def on_message_begin(self) -> None:
        self._head, self._begun = 0, True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._begun = False
        if self.cycle is not None and not self.cycle.response_complete:
            self._deadline = math.inf
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._deadline = self.loop.time() + REQUEST_SECONDS  # This time is also for reading the answer.
        super().on_response_complete()

    def _watch(self) -> None:
        """Follow the deadline with one timer, since a new one for each request would be slow."""
        if (left := self._deadline - self.loop.time()) > 0:
            self._timer = self.loop.call_later(min(left, REQUEST_SECONDS), self._watch)
        else:
            self._refuse(b"408 Request Timeout")

    def _refuse(self, status: bytes) -> None:
        if self._begun and not self.transport.is_closing():
            self.transport.write(b"HTTP/1.1 %s\r\nconnection: close\r\ncontent-length: 0\r\n\r\n" % status)
        self.transport.abort()


def checked_id(id: Any, row: int) -> str:
    """Return the ID of a request's row, spelt as a cell is, so that 7 and "7.0" are one."""
    sound = type(id) in (str, int, float) and len(str(id)) <= ID_LETTERS and str(id).isprintable()
    if not (key := sound and id_key(id)):
        raise InputError(
            f"row {row}: {quoted(id)} is no ID. Give a number, or up to {ID_LETTERS} printable characters."
        )
    return key


class Body:
    """The JSON object in a request, whose fields are checked as they are read."""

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

    def items(self, name: str) -> list[Any]:
        """Return a field that is a list. If the body has rows, it must have one item for each."""
        if not isinstance(items := self._fields.get(name), list) or not items:
            raise InputError(f'"{name}" must be a list of at least one item, as in {{"{name}": [...]}}.')
        if len(items) > ROWS:
            raise HTTPException(413, f"A request may hold {ROWS:,} {name}, not {len(items):,}. Send several.")
        if name != "rows" and "rows" in self and len(items) != (rows := len(self.items("rows"))):
            raise InputError(f"There are {rows:,} rows but {len(items):,} {name}. Give one for each row.")
        return items

    def rows(self, model: Model) -> list[Any]:
        """Return the rows, of which a request to a very wide model may hold fewer."""
        rows, most = self.items("rows"), max(1, _CELLS // (len(model.schema.used) + len(model.classes)))
        if len(rows) > most:
            raise HTTPException(
                413, f"This model is so wide that a request may hold {most:,} rows. Send several."
            )
        return rows

    def ids(self) -> list[str]:
        return [checked_id(id, row) for row, id in enumerate(self.items("ids"), 1)]

    def flag(self, name: str) -> bool:
        """Return a field that is true or false, and false if it is absent."""
        if not isinstance(flag := self._fields.get(name), bool | None):
            raise InputError(f'"{name}" must be true or false, not {quoted(flag)}.')
        return bool(flag)

    def count(self, name: str) -> int | None:
        """Return a field that is a whole number within its range, or None if it is absent."""
        count, (least, most) = self._fields.get(name), COUNT_RANGES[name]
        if count is None or (type(count) is int and least <= count <= most):
            return count
        raise InputError(f'"{name}" must be a whole number from {least} to {most:,}, not {quoted(count)}.')


def page_of(request: Request) -> tuple[int, int]:
    """Return the key that a page of lessons lies below, and the most that it may hold."""
    page = {"before": _LAST_KEY, "limit": PAGE_LESSONS}
    for name, value in request.query_params.items():
        if name not in page:
            raise InputError(f"The query has the unknown key {quoted(name)}. {suggestion(name, page)}")
        most = ROWS if name == "limit" else _LAST_KEY
        if not (value.isascii() and value.isdecimal() and len(value) < 20 and 1 <= int(value) <= most):
            raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {quoted(value)}.")
        page[name] = int(value)
    return page["before"], page["limit"]
