"""Check who sent a request, before the model sees it."""

import hmac
import ipaddress
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from starlette.exceptions import HTTPException

from tallybayes._server.request import Request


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
        headers = request.headers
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
        scheme, _, token = request.headers.get(b"authorization", b"").partition(b" ")
        return scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), self.token.encode())
