"""Hold a request, and read its body within the limit on its size."""

from io import BytesIO

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope

MESSAGE_TYPE = "message/rfc822"
BODY_BYTES, MESSAGE_BODY_BYTES = 2**21, 2**26


class Request:
    """A request whose head has arrived. Starlette's takes longer to read than a row takes to score."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._scope, self._receive, self.method = scope, receive, scope["method"]
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        kind = self.headers.get(b"content-type", b"").partition(b";")[0]
        self.holds_message = kind.strip().lower() == MESSAGE_TYPE.encode()

    @property
    def query(self) -> QueryParams:
        return QueryParams(self._scope["query_string"])

    async def body(self, is_message: bool) -> bytes:
        """Read the body, and refuse it as soon as it is known to be too long."""
        most = MESSAGE_BODY_BYTES if is_message else BODY_BYTES
        # Zeros may pad the length to more digits than `int` reads.
        body, size = BytesIO(), float(self.headers.get(b"content-length", 0))
        while size <= most:
            if (event := await self._receive())["type"] == "http.disconnect":
                raise HTTPException(400, "The request was cut short. Send it again.")
            body.write(event.get("body", b""))
            if (size := body.tell()) <= most and not event.get("more_body"):
                return body.getvalue()
        fix = "Give the message to the command instead." if is_message else "Send fewer rows at a time."
        raise HTTPException(413, f"The body is over the limit of {most >> 20} MiB. {fix}")
