"""Make the server's answers. Most are JSON, which is also the form of every error."""

from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.types import Receive, Scope, Send

from tallybayes._json import as_json

CLOSING = {"connection": "close"}
TRY_AGAIN = {"retry-after": "1", **CLOSING}


class Response:
    """A whole answer, which no cache may keep. As an ASGI application, it sends itself."""

    def __init__(
        self, body: bytes, kind: str, status: int = 200, headers: Mapping[str, str] | None = None
    ) -> None:
        self.body, self.status = body, status
        self.headers = {
            b"content-type": kind.encode(),
            b"content-length": b"%d" % len(body),
            b"x-content-type-options": b"nosniff",
            b"cache-control": b"no-store",
        }
        if headers:
            self.add_headers(headers)

    def add_headers(self, headers: Mapping[str, str]) -> None:
        self.headers |= {name.encode(): value.encode() for name, value in headers.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status, "headers": [*self.headers.items()]})
        await send({"type": "http.response.body", "body": self.body})


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Answer with strict JSON. Like `as_json`, msgspec writes null for the infinities and NaN."""
    try:
        body = msgspec.json.encode(content)
    except (TypeError, ValueError, OverflowError):  # It refuses NumPy's floats and lone surrogates.
        body = as_json(content).encode()
    return Response(body, "application/json", status, headers)
