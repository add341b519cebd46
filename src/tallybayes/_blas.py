"""Keep BLAS to one thread for small products, which more threads slow twentyfold on a busy machine."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _thread_pools(with_scipy: bool) -> Any:
    """Find the libraries that are loaded. SciPy brings a BLAS of its own, so they are found again then."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """The limit holds for the whole process, so it is lifted only when the last thread is done with it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limits: list[Any] = []

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            self._users += 1
        try:
            with self._lock:
                pools = _thread_pools("scipy.linalg" in sys.modules)
                if any(pool.num_threads > 1 for pool in pools.lib_controllers):
                    self._limits.append(pools.limit(limits=1))
            yield
        finally:
            with self._lock:
                self._users -= 1
                while self._limits and not self._users:
                    self._limits.pop().restore_original_limits()


_LIMIT = _Limit()
one_blas_thread = _LIMIT.held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.reset)
