"""Serve a model over HTTP, and take corrections for it."""

import logging
import os
import signal
import socket
from collections.abc import Sequence

from tallybayes._encoders.cache import CACHE, IN_MEMORY
from tallybayes._errors import InputError, quoted
from tallybayes._progress import showing_progress
from tallybayes._server.app import Service
from tallybayes._server.connection import CONNECTIONS, server_of
from tallybayes._server.guard import Guard, host_name, is_loopback
from tallybayes._server.served import LearningModel, ServedModel, logger

TOKEN_VARIABLE = "TALLYBAYES_TOKEN"


def serve(path: str, host: str, port: int, learn: bool, token_file: str | None, hosts: Sequence[str]) -> None:
    """Answer requests with the model in a file, until a signal says to stop."""
    logging.basicConfig(format="%(message)s")
    logger.setLevel(logging.INFO)
    host = host.strip("[]")  # A URL has these around an IPv6 address.
    token, local, hosts = _token(token_file), is_loopback(host), [host_name(each.lower()) for each in hosts]
    if token is None and not (local and all(map(is_loopback, hosts))):
        raise InputError(
            f"Other machines could reach the server at {quoted(hosts[0] if local else host)}, so it needs "
            f"a token. Put a long random one in {TOKEN_VARIABLE}, or in a file named by --token-file."
        )
    guard = Guard(token, hosts if local or hosts else None)
    CACHE.room = IN_MEMORY  # A server runs for months, and needs only its latest texts' vectors.
    app = Service((LearningModel if learn else ServedModel)(path), guard).app()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=CONNECTIONS)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # Its connections inherit this.
    server = server_of(app)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # A clean stop has the status 0.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, server.handle_exit)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    logger.info("Serving %s at %s%s", path, url, " and learning" * learn)
    with showing_progress(False):
        server.run([listener])


def _token(path: str | None) -> str | None:
    """Return the token in a file or, without one, any token in the environment."""
    if path is None:
        token = os.environ.get(TOKEN_VARIABLE) or None
    else:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            token = file.read(4096)
    if token is not None and not ((token := token.strip()) and token.isascii() and token.isprintable()):
        raise InputError(f"{path or TOKEN_VARIABLE} must hold a token on one line, in printable ASCII.")
    return token
