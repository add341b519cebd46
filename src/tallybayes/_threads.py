"""Share rows between threads. The kernels release the interpreter's lock, so threads run them at once."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), "tallybayes")


def thread_count(n_jobs: int | None) -> int:
    """Follows joblib. Its workers, and Dask's, state their share of the cores in OMP_NUM_THREADS."""
    if n_jobs is None:
        return 1
    if n_jobs > 0:
        return min(n_jobs, _cores())
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(int(share), _cores()) if share.isdigit() else _cores()
    return max(1, cores + 1 + n_jobs)


def in_shares(work: Callable[[range], Result], rows: int, step: int, n_jobs: int | None) -> list[Result]:
    """Run `work` once per thread, on `range(first row, end, step)`. Results and errors keep row order."""
    threads = min(thread_count(n_jobs), -(-rows // step)) if rows > step else 1
    if threads == 1:
        return [work(range(0, rows, step))]
    shares = [range(rows * i // threads, rows * (i + 1) // threads, step) for i in range(threads)]
    futures = [_pool().submit(work, share) for share in shares]
    wait(futures)
    return [future.result() for future in futures]


def two_at_once(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, in order, while the next is already under way."""
    with ThreadPoolExecutor(2, "tallybayes-pair") as pool:
        running: list[Future[tuple[Item, Result]]] = []
        for item in items:
            running.append(pool.submit(lambda own: (own, work(own)), item))
            if len(running) == 2:
                yield running.pop(0).result()
        if running:
            yield running.pop().result()


class Gate:
    """Admits many readers or one writer, so that no kernel reads a tally while it grows."""

    def __init__(self) -> None:
        self.reset()
        _gates.add(self)

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.readers: list[None] = []  # a reader appends under the lock, and pops when done

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.lock:
            while self.readers:
                time.sleep(0.0001)
            yield


_gates: weakref.WeakSet[Gate] = weakref.WeakSet()


def _after_fork() -> None:
    """A child has none of its parent's threads, so it must not wait for any."""
    _pool.cache_clear()
    for gate in _gates:
        gate.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
