"""Reach a Dask scheduler by its address, and say plainly what is wrong with the cluster."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from tallybayes._errors import InputError, note, quoted, require

_CONNECT_SECONDS = 3


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client. Closing it cancels whatever is still to run."""
    distributed = require("distributed", "dask")
    try:
        distributed.comm.get_address_host_port(address)  # without one, Dask would start a cluster itself
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)}. Give the address that `dask scheduler` prints, "
            "as tcp://HOST:PORT, or leave out `scheduler=` to work on this machine."
        ) from None
    try:
        yield client
    except distributed.KilledWorker:
        raise InputError(
            "One piece of the work ended every worker that tried it. Give the workers more memory, "
            "or read their logs. No file was changed."
        ) from None
    except (CancelledError, distributed.comm.CommClosedError):
        raise InputError(
            f"The scheduler at {quoted(address)} was lost. No file was changed: run the command again."
        ) from None
    finally:
        client.close()


def check_cluster(client: Any) -> None:
    """Another release might count in another way, and nothing else would show it."""
    own = version("tallybayes")
    fix = f"Install tallybayes {own} on the scheduler and on every worker."
    try:
        workers = client.run(version, "tallybayes")
        found = {client.run_on_scheduler(version, "tallybayes"), *workers.values()}
    except PackageNotFoundError:
        raise InputError(f"Part of the cluster lacks tallybayes. {fix}") from None
    if others := found - {own}:
        raise InputError(f"Part of the cluster has tallybayes {min(others)}. {fix}")
    if not workers:
        note("The scheduler has no workers. Waiting for one: start it with `dask worker ADDRESS`.")
