"""Make the server's answers in JSON, which is also the form of every error."""

from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from tallybayes._json import as_json

HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
CLOSING = {"connection": "close"}
TRY_AGAIN = {"retry-after": "1", **CLOSING}


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(as_json(content), status, {**HEADERS, **(headers or {})}, "application/json")
