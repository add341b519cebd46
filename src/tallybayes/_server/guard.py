"""Check a request before the model sees it: who sent it, and its size."""

import hmac
import ipaddress
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO

from starlette.exceptions import HTTPException
from starlette.requests import Request

BODY_BYTES, MESSAGE_BODY_BYTES = 2**21, 2**26


@lru_cache(16)
def host_name(host: str) -> str:
    """Return a host's name without its port. An IPv6 address, in brackets or not, gets its one spelling."""
    with suppress(ValueError):
        return str(ipaddress.IPv6Address(host[1:].partition("]")[0] if host.startswith("[") else host))
    return host.partition(":")[0]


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
    # Zeros may pad the length to more digits than `int` reads.
    body, size = BytesIO(), float(request.headers.get("content-length", 0))
    if size <= most:
        async for chunk in request.stream():
            body.write(chunk)
            if (size := body.tell()) > most:
                break
    if size > most:
        fix = "Give the message to the command instead." if is_message else "Send fewer rows at a time."
        raise HTTPException(413, f"The body is over the limit of {most >> 20} MiB. {fix}")
    return body.getvalue()
