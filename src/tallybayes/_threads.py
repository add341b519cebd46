"""Share work between threads, and wait for none that a fork has left behind.

The kernels release the interpreter's lock, so threads run them at once.

KeyboardInterrupt can arise between any two steps of Python code, and so inside `threading.Condition`,
`Thread.join` and a `Future`, which it leaves locked or wrong. What a model depends on is therefore built
from the locks and queues that are written in C.
"""

import _thread
import contextvars
import math
import os
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from itertools import chain, pairwise
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from tallybayes._errors import InputError, collecting_notes, note
from tallybayes._types import Item, Result


@cache
def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # A container sees all its host's cores, but may have a quota.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def thread_count(n_jobs: int | None) -> int:
    """Count threads as joblib does. Its workers, and Dask's, state their share in OMP_NUM_THREADS."""
    if n_jobs is None:
        return 1
    if n_jobs > 0:
        return min(n_jobs, _cores())
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(int(share), _cores()) if share.isdigit() else _cores()
    return max(1, cores + 1 + n_jobs)


def _wait_for(locks: list[Any]) -> None:
    while locks:
        with locks[-1]:
            locks.pop()


def in_shares(
    work: Callable[[Iterator[slice]], Result], rows: int, step: int, n_jobs: int | None
) -> list[Result]:
    """Run `work` once per thread, on that thread's share of the rows, in slices of at most `step`.

    Results and errors keep row order. However the call ends, no work goes on after it.
    """
    threads = min(thread_count(n_jobs), -(-rows // step)) if rows > step else 1
    stopped = False

    def slices(share: int) -> Iterator[slice]:
        end = rows * (share + 1) // threads
        for start in range(rows * share // threads, end, step):
            if not stopped:
                yield slice(start, min(start + step, end))

    if threads == 1:
        return [work(slices(0))]

    def run(share: int, busy: Any, outcome: SimpleQueue[tuple[Any, BaseException | None]]) -> None:
        with busy:
            try:
                outcome.put((None if stopped else work(slices(share)), None))
            except BaseException as error:
                outcome.put((None, error))

    helpers: list[Any] = [(share, threading.Lock(), SimpleQueue()) for share in range(1, threads)]
    try:
        for helper in helpers:
            _thread.start_new_thread(partial(contextvars.copy_context().run, run, *helper), ())
        results = [work(slices(0))]
        for _, _, outcome in helpers:
            result, error = outcome.get()
            if error is not None:
                raise error
            results.append(result)
        return results
    finally:
        stopped = True
        _wait_for([busy for _, busy, _ in helpers])


def two_at_once(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, in order, while the next is already under way."""
    with ThreadPoolExecutor(2, "tallybayes-pair") as pool:
        started = ((item, pool.submit(work, item)) for item in items)
        # Each item is paired with the next, so that the next is started before this one is waited for.
        for (item, running), _ in pairwise(chain[Any](started, [None])):
            yield item, running.result()


class ReadWriteLock:
    """Admits many readers or one writer, so that no kernel reads a tally while it changes.

    A reader holds a lock of its own thread. A writer holds `entry`, without which no thread can start to
    read, and then waits for each reader's lock.
    """

    def __init__(self) -> None:
        self.reset()
        _locks.add(self)

    def reset(self) -> None:
        self.entry, self.preparing = threading.RLock(), threading.RLock()
        # Whoever works a change out before writing it holds this meanwhile.
        self.planning = threading.RLock()
        self._readers: defaultdict[int, Any] = defaultdict(threading.RLock)

    def reading(self, prepare: Callable[[], Any] = bool) -> AbstractContextManager[Any]:
        """Return a `with` block that gives what `prepare` returns. One reader at a time runs `prepare`."""
        return _Reading(self, self._readers[threading.get_ident()], prepare)

    def write(self, change: Callable[[], object]) -> None:
        with self.entry:
            _wait_for(list(self._readers.values()))
            change()


class _Reading:
    def __init__(self, lock: ReadWriteLock, own: Any, prepare: Callable[[], Any]) -> None:
        self._lock, self._own, self._prepare = lock, own, prepare
        self._nested = own._is_owned()

    def __enter__(self) -> Any:
        try:
            if not self._nested:  # A nested reader would wait for a writer that waits for this very thread.
                with self._lock.entry:
                    self._own.acquire()
            with self._lock.preparing:
                return self._prepare()
        except BaseException:
            if not self._nested and self._own._is_owned():
                self._own.release()
            raise

    @property
    def __exit__(self) -> Any:
        """Return the lock's own method, since one in Python could be interrupted before its first line."""
        return (lambda *_: None) if self._nested else self._own.__exit__


_locks: weakref.WeakSet[ReadWriteLock] = weakref.WeakSet()


def _after_fork() -> None:
    """Reset every lock, since a child has none of its parent's threads and must not wait for them."""
    for lock in _locks:
        lock.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


_FIRST_PROCESS = os.getpid()
_PATIENCE = 3  # A query that takes a millisecond is given so many seconds.


def check_polars() -> None:
    """Raise an error if a query would hang, because this process was forked after Polars had started."""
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


_END: Any = object()


def ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """Yield the same items, notes and errors in the same order, while a thread prepares the next item."""
    source, notes = iter(items), list[str]()

    def prepare() -> Item:
        with collecting_notes() as own:
            try:
                return next(source, _END)
            finally:
                notes.extend(own)

    with ThreadPoolExecutor(1, "tallybayes-ahead") as thread:
        context = contextvars.copy_context()  # This says whether progress is shown.
        coming = thread.submit(context.run, prepare)
        while True:
            try:
                item = coming.result()
            finally:
                while notes:
                    note(notes.pop(0))
            if item is _END:
                return
            coming = thread.submit(context.run, prepare)
            yield item
