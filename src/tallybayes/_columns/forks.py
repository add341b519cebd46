"""Polars' threads do not survive a fork, and a query in the child then waits for them for ever."""

import os
import sys
import threading
from functools import cache

from tallybayes._errors import InputError

_FIRST_PROCESS = os.getpid()
_PATIENCE = 3  # seconds, for a query that takes a millisecond


def check_polars() -> None:
    """Raises where a query would hang."""
    workers = sys.modules.get("multiprocessing")
    maybe_forked = os.getpid() != _FIRST_PROCESS or (workers and workers.parent_process())
    if maybe_forked and not _polars_answers(os.getpid()):
        raise InputError(
            "Polars cannot run a LazyFrame or read files in a process that was forked after it had started "
            "its threads. Collect the rows before forking, or start processes with the method 'spawn'."
        )


@cache
def _polars_answers(process: int) -> bool:
    import polars as pl

    query = pl.LazyFrame({"x": [1, 2]}).select(a=pl.col("x").sum(), b=pl.col("x").sort().first())
    trial = threading.Thread(target=query.collect, daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    return not trial.is_alive()
