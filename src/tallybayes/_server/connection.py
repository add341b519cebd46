"""Speak HTTP/1.1 on a connection: bound each request's time and headers, and see that refusals arrive.

Uvicorn starts and stops the server. Its own protocol has no such limits, and makes a task for each request.
"""

import asyncio
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

import httptools
import uvicorn
from starlette.types import ASGIApp, Message

from tallybayes._server.responses import CLOSING, TRY_AGAIN, Response, json_response

REQUEST_SECONDS = 10
CONNECTIONS = 512
_HEADER_BYTES = 2**15
_PIECE_BYTES = 2**13  # So many are parsed at once, so that a long head is noticed before it ends.
_STOP_SECONDS = 5  # The requests that are under way get this long to finish.
_STATUS_LINES = {int(each): b"HTTP/1.1 %d %s\r\n" % (each, each.phrase.encode()) for each in HTTPStatus}


def server_of(app: ASGIApp) -> uvicorn.Server:
    """Return a server that logs no request, and runs an application on our connections."""
    config = uvicorn.Config(
        app,
        http=Connection,
        ws="none",
        lifespan="on",
        log_level="error",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    return uvicorn.Server(config)


class _Exchange:
    """A request as far as it has arrived, and then its answer."""

    def __init__(self, arriving: bool = True) -> None:
        self.url, self.headers, self.unread = b"", list[tuple[bytes, bytes]](), bytearray()
        self.scope: dict[str, Any] = {}  # This is filled once the head is whole.
        self.arriving, self.keeps_alive, self.expects_continue, self.answered = arriving, False, False, False
        self.refusal: Response | None = None  # This answers a request that cannot be read to its end.
        self.answer: dict[str, Any] = {}

    async def send(self, message: Message) -> None:
        """Keep the answer, whose body must come in one piece."""
        self.answer |= message


class Connection(asyncio.Protocol):
    """Parses requests as they arrive, while one task answers them in turn."""

    def __init__(self, config: uvicorn.Config, server_state: Any, **_: Any) -> None:
        self._app, self._server, self._loop = config.loaded_app, server_state, asyncio.get_running_loop()
        self._parser: Any = self._new_parser()
        self._waiting: deque[_Exchange] = deque()  # The first of these is being answered.
        self._latest = _Exchange(arriving=False)
        self._news: asyncio.Future[None] | None = None  # The task waits on this.
        self._header_bytes = 0  # This counts a request's head, and then what stands between or after chunks.
        self._plain_head = b""  # This is the head of a request for an upgrade, without that header.
        self._parsing, self._stopping = True, False
        self._full = False  # The client is behind in reading its answers.
        self._ended = False  # The client will send no more.

    def _new_parser(self) -> Any:
        parser = httptools.HttpRequestParser(self)
        # Data after a last request is ignored.
        parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return parser

    def connection_made(self, transport: Any) -> None:
        self._transport, self._deadline = transport, self._loop.time() + REQUEST_SECONDS
        self._watch()
        # A task and its connection may each outlive the other.
        if max(len(self._server.connections), len(self._server.tasks)) >= CONNECTIONS:
            error = f"The server is at its limit of {CONNECTIONS} connections. Try again, or open fewer."
            self._app = json_response({"error": error}, 503, TRY_AGAIN)
        self._server.connections.add(self)
        self._server.tasks.add(task := self._loop.create_task(self._answer_all()))
        task.add_done_callback(self._server.tasks.discard)

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self._server.connections.discard(self)
        self._parser, self._full = None, False  # The parser refers to us, which would delay freeing both.
        self.eof_received()

    def eof_received(self) -> bool:
        """Keep the connection for the answers that are owed, if there are any."""
        self._parsing, self._ended = False, True
        self._wake()
        return bool(self._waiting)

    def pause_writing(self) -> None:
        self._full = True

    def resume_writing(self) -> None:
        self._full = False
        self._wake()

    def shutdown(self) -> None:
        self._stopping = True
        if not self._waiting:
            self._transport.close()

    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), _PIECE_BYTES):
            if not self._parsing:
                break
            try:
                self._parse(piece := data[start : start + _PIECE_BYTES])
            except httptools.HttpParserError:
                return self._refuse(400, "That is not valid HTTP/1.1. Check the method and the headers.")
            self._header_bytes += len(piece)
            if self._latest.arriving and self._header_bytes > _HEADER_BYTES:
                self._refuse(431, f"The headers are over the limit of {_HEADER_BYTES >> 10} KiB. Send fewer.")
        if self._waiting and (self._full or not self._news):
            self._transport.pause_reading()  # No more is taken until the task asks for it.
        self._wake()

    def _parse(self, data: bytes) -> None:
        """Parse some data. The parser skips the body of a request for an upgrade, so that is parsed anew."""
        while True:
            try:
                return self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data, self._plain_head = self._plain_head + data[upgrade.args[0] :], b""
                self._parser = self._new_parser()

    def on_message_begin(self) -> None:
        self._header_bytes, self._latest = 0, _Exchange()
        if not self._waiting:  # A client may take a connection from its pool just before the deadline.
            self._deadline = self._loop.time() + REQUEST_SECONDS

    def on_url(self, url: bytes) -> None:
        self._latest.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._latest.scope:  # Trailers are dropped.
            self._latest.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        self._header_bytes, parser, exchange = 0, self._parser, self._latest
        method, version, headers = parser.get_method(), parser.get_http_version(), dict(exchange.headers)
        if parser.should_upgrade() and b"upgrade" in headers:
            lines = (b": ".join(header) for header in exchange.headers if header[0] != b"upgrade")
            first = b"%s %s HTTP/%s" % (method, exchange.url, version.encode())
            self._plain_head = b"\r\n".join([first, *lines, b"\r\n"])
            return
        url = httptools.parse_url(exchange.url)
        exchange.scope = {
            "type": "http",
            "method": method.decode(),
            "path": unquote(url.path.decode("ascii")),
            "query_string": url.query or b"",
            "headers": exchange.headers,
        }
        exchange.keeps_alive = version != "1.0" and parser.should_keep_alive()
        exchange.expects_continue = headers.get(b"expect", b"").lower() == b"100-continue"
        self._waiting.append(exchange)

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        if not self._latest.answered:
            self._latest.unread += body

    def on_message_complete(self) -> None:
        self._latest.arriving = False

    def _refuse(self, status: int, error: str) -> None:
        """Refuse the request that is arriving, and parse no more. Earlier requests are answered first."""
        if not self._latest.arriving:  # Bad data may stand where no request has begun.
            self._latest = _Exchange()
        exchange = self._latest
        self._parsing, exchange.refusal = False, json_response({"error": error}, status, CLOSING)
        if not exchange.scope:  # Otherwise it waits already, or was answered before it had all arrived.
            self._waiting.append(exchange)
        self._wake()

    def _watch(self) -> None:
        """Follow the deadline with one timer, since a new one for each request would be slow."""
        left = self._deadline - self._loop.time()
        our_turn = self._waiting and not (self._waiting[0].arriving or self._full)
        if left <= 0 and not our_turn:
            if not (self._latest.arriving and self._parsing):
                return self._transport.abort()
            self._refuse(408, f"The request took over {REQUEST_SECONDS} seconds to arrive. Send it again.")
        self._timer = self._loop.call_later(left if left > 0 else REQUEST_SECONDS, self._watch)

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)
        self._news = None

    def _more(self) -> asyncio.Future[None]:
        """Return what to wait on until data arrives, the client has read some, or the connection ends."""
        if not self._full:
            self._transport.resume_reading()
        self._news = self._loop.create_future()
        return self._news

    async def _receive(self) -> Message:
        exchange = self._waiting[0]
        if exchange.expects_continue and not self._ended:
            exchange.expects_continue = False
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        while exchange.arriving and not exchange.unread:
            if exchange.refusal or self._ended:
                return {"type": "http.disconnect"}
            await self._more()
        body, exchange.unread = exchange.unread, bytearray()
        return {"type": "http.request", "body": body, "more_body": exchange.arriving}

    async def _answer_all(self) -> None:
        try:
            while self._parsing or self._waiting:
                if self._waiting and not self._full:
                    await self._answer(self._waiting[0])
                else:
                    await self._more()
        finally:
            self._close()

    async def _answer(self, exchange: _Exchange) -> None:
        """Answer the first request that waits. If the connection is not to stay open, drop any others."""
        if not exchange.refusal:
            await self._app(exchange.scope, self._receive, exchange.send)
        # Other connections go first, so that answers leave together, and wake their client only once.
        await asyncio.sleep(0)
        if exchange.refusal:
            await exchange.refusal(exchange.scope, self._receive, exchange.send)
        answer, exchange.answer, exchange.answered = exchange.answer, {}, True
        headers = dict([*self._server.default_headers, *answer["headers"]])
        if self._stopping or not exchange.keeps_alive:
            headers[b"connection"] = b"close"
        head = b"\r\n".join(map(b": ".join, headers.items()))
        body = b"" if exchange.scope.get("method") == "HEAD" else answer["body"]
        if connected := not self._transport.is_closing():
            self._transport.write(b"".join([_STATUS_LINES[answer["status"]], head, b"\r\n\r\n", body]))
        self._waiting.popleft()
        self._deadline = self._loop.time() + REQUEST_SECONDS  # This time is also for reading the answer.
        if b"connection" in headers or not connected:
            self._parsing = False
            self._waiting.clear()

    def _close(self) -> None:
        """Close the connection or, while a request is arriving, only our side.

        To close a socket with unread data resets it, and a client that is still sending loses the answer.
        """
        self._parsing = False
        if self._ended or self._transport.is_closing() or not self._latest.arriving:
            return self._transport.close()
        self._transport.resume_reading()
        with suppress(OSError):  # The client may be gone.
            self._transport.write_eof()
