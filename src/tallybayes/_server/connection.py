"""Speak HTTP/1.1 on a connection: bound each request's time and headers, and see that refusals arrive."""

import asyncio
import math
from contextlib import suppress
from typing import Any

import httptools
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from tallybayes._server.responses import CLOSING, TRY_AGAIN, json_response

REQUEST_SECONDS = 10
CONNECTIONS = 512
_HEADER_BYTES = 2**15
_PIECE_BYTES = 2**13  # So many are parsed at once, so that a long head is noticed before it ends.
_STOP_SECONDS = 5  # The requests that are under way get this long to finish.


def server_of(app: ASGIApp) -> uvicorn.Server:
    """Return a server that logs no request, and runs an application on our connections."""
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        lifespan="on",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    return uvicorn.Server(config)


class _PatientTransport:
    """A transport that writes once a turn of the loop, and closes only its own side while a request arrives.

    Sending is the dearest step of a small request, and Uvicorn writes an answer's head and body apart.
    To close a socket with unread data resets it, and a client that is still sending then loses the answer.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self.whole, self.mid_request, self.half_closed = transport, False, False
        self._loop, self._held = loop, list[bytes]()
        self.pause_reading, self.resume_reading = transport.pause_reading, transport.resume_reading
        self.get_extra_info = transport.get_extra_info

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self.flush)
        self._held.append(data)

    def flush(self) -> None:
        if self._held and not self.half_closed:
            self.whole.write(b"".join(self._held))
        self._held.clear()

    def is_closing(self) -> bool:
        return self.half_closed or self.whole.is_closing()

    def close(self) -> None:
        self.flush()
        if not self.mid_request:
            self.whole.close()
        elif not self.is_closing():
            self.half_closed = True
            self.whole.resume_reading()
            with suppress(OSError):  # The client may be gone.
                self.whole.write_eof()


class Connection(HttpToolsProtocol):
    """Uvicorn's protocol, with our limits and our errors, and without any change to another protocol."""

    transport: Any
    _timer: asyncio.TimerHandle
    _deadline = math.inf  # The client must send a request by then, unless it waits for an answer.
    _header_bytes = 0  # This counts a request's head, and then whatever stands between or after its chunks.
    _unanswered = 0  # So many whole requests wait. It is -1 if one was answered before it had all arrived.
    _refusal: bytes | None = None  # This answers what could not be read, once the earlier requests are done.
    _plain_head: bytes | None = None  # This is the head of a request for an upgrade, without that header.

    def connection_made(self, transport: Any) -> None:
        super().connection_made(_PatientTransport(transport, self.loop))  # type: ignore[arg-type]
        self._deadline = self.loop.time() + REQUEST_SECONDS
        self._watch()
        # A request's task may outlive its connection.
        if max(len(self.connections) - 1, len(self.tasks)) >= CONNECTIONS:
            error = f"The server is at its limit of {CONNECTIONS} connections. Try again, or open fewer."
            self.app = json_response({"error": error}, 503, TRY_AGAIN)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(error)

    def eof_received(self) -> None:
        self.transport.flush()  # The loop is about to close the connection.

    def shutdown(self) -> None:
        super().shutdown()
        if self.transport.half_closed:
            self.transport.whole.close()

    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), _PIECE_BYTES):
            if self._refusal or self.transport.is_closing():
                return
            try:
                self._parse(piece := data[start : start + _PIECE_BYTES])
            except httptools.HttpParserError:
                return self._refuse(400, "That is not valid HTTP/1.1. Check the method and the headers.")
            self._header_bytes += len(piece)
            if self.transport.mid_request and self._header_bytes > _HEADER_BYTES:
                self._refuse(431, f"The headers are over the limit of {_HEADER_BYTES >> 10} KiB. Send fewer.")

    def _parse(self, data: bytes) -> None:
        """Parse some data. The parser skips the body of a request for an upgrade, so that is parsed anew."""
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data, self._plain_head = (self._plain_head or b"") + data[upgrade.args[0] :], None
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # Uvicorn sets this too.

    def on_message_begin(self) -> None:
        self._header_bytes, self.transport.mid_request = 0, True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes, parser = 0, self.parser
        if parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers):
            first = b"%s %s HTTP/%s" % (parser.get_method(), self.url, parser.get_http_version().encode())
            headers = (b": ".join(header) for header in self.headers if header[0] != b"upgrade")
            self._plain_head = b"\r\n".join([first, *headers, b"\r\n"])
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._plain_head is None:
            self._unanswered, self.transport.mid_request = self._unanswered + 1, False
            if self._unanswered > 0:
                self._deadline = math.inf
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        self._deadline = self.loop.time() + REQUEST_SECONDS  # This time is also for reading the answer.
        if self.pipeline:
            super().on_response_complete()
        else:  # Uvicorn would also start a timer for the idle connection, which `_watch` makes needless.
            self.flow.resume_reading()
        if self._refusal:
            self._send_refusal(self._refusal)

    def _watch(self) -> None:
        """Follow the deadline with one timer, since a new one for each request would be slow."""
        if (left := self._deadline - self.loop.time()) > 0:
            self._timer = self.loop.call_later(min(left, REQUEST_SECONDS), self._watch)
        elif self.transport.mid_request and not (self._refusal or self.transport.is_closing()):
            self._refuse(408, f"The request took over {REQUEST_SECONDS} seconds to arrive. Send it again.")
            self._timer = self.loop.call_later(REQUEST_SECONDS, self._watch)
        else:
            self.transport.whole.abort()

    def _refuse(self, status: int, error: str) -> None:
        """Refuse the request that is arriving, and parse no more."""
        response = json_response({"error": error}, status, CLOSING)
        headers = b"".join(b"%s: %s\r\n" % header for header in response.headers.items())
        self._refusal = b"".join([STATUS_LINE[status], headers, b"\r\n", response.body])
        self.transport.mid_request = True  # Bad data may stand where no request has begun.
        self._send_refusal(self._refusal)

    def _send_refusal(self, refusal: bytes) -> None:
        """Send a refusal in its turn. Any sooner, it would pass for the answer to a request that was done."""
        if self._unanswered == 0:
            self.transport.write(refusal)
        if self._unanswered <= 0:
            self.transport.close()
