"""Check a request before the model sees it: who sent it, how long it takes, and its size."""

import asyncio
import hmac
import ipaddress
import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

BODY_BYTES, MESSAGE_BODY_BYTES, _HEADER_BYTES = 2**21, 2**26, 2**15
_PIECE_BYTES = 2**13  # So many are parsed at once, so that a long head is noticed before it ends.
REQUEST_SECONDS = 10
CONNECTIONS = 512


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


async def body_of(request: Request, is_message: bool) -> bytes:
    """Read a request's body, and refuse it as soon as it is known to be too long."""
    most = MESSAGE_BODY_BYTES if is_message else BODY_BYTES
    body, size = BytesIO(), int(request.headers.get("content-length", 0))
    if size <= most:
        async for chunk in request.stream():
            body.write(chunk)
            if (size := body.tell()) > most:
                break
    if size > most:
        fix = "Give the message to the command instead." if is_message else "Send fewer rows at a time."
        raise HTTPException(413, f"The body is over the limit of {most >> 20} MiB. {fix}")
    return body.getvalue()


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
