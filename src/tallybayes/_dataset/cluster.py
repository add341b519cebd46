"""Run passes on Dask: workers read their own partitions, and totals are merged in a tree."""

import copy
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from operator import call, itemgetter
from typing import Any
from uuid import uuid4

from tallybayes._dataset.base import Cursor, Pass, Runner, Sum, added, located, summed
from tallybayes._dataset.rows import Rows
from tallybayes._errors import CellError, InputError, collecting_notes, note, quoted, require
from tallybayes._progress import progress
from tallybayes._types import Result

_CONNECT_SECONDS = 3


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Open a client for the block. Closing it cancels whatever is still to run."""
    distributed = require("distributed", "dask")
    try:
        distributed.comm.get_address_host_port(address)  # Given no address, Dask would start a cluster.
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
    """Refuse a cluster with another release of tallybayes, which might count in another way."""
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


Task = Any  # This is a Dask Delayed.
_BATCHES_AHEAD = 8  # So many run at once where no client can say how many threads there are.


def shared(value: Any) -> Task:
    """Wrap a value so that each worker receives it once, however many tasks use it."""
    dask = require("dask", "dask")
    return value if dask.is_dask_collection(value) else dask.delayed(value, traverse=False, pure=False)


def task(name: str, function: Callable[..., Any], *inputs: Task, **constants: Any) -> Task:
    """Make a task. The constants are bound to the function, or Dask would search them for other tasks."""
    call = require("dask", "dask").delayed(partial(function, **constants), name=name, pure=False)
    return call(*inputs, dask_key_name=f"{name}-{uuid4().hex}")


@dataclass
class Outcome:
    """Holds what the client hears of a task, besides its result."""

    notes: list[str]
    error: InputError | None = None
    read: Cursor = field(default_factory=Cursor)  # This counts what the task alone has read.
    first: bool = False  # This says whether its partition began a source.

    def replay(self) -> None:
        for message in self.notes:
            note(message)
        if self.error:
            raise self.error


class DaskRunner(Runner):
    """Runs passes on the scheduler at an address, or else on Dask's own. Jobs and partitions may be tasks."""

    def __init__(self, address: str | None = None) -> None:
        require("distributed", "dask")
        self._address = address
        if address is not None:
            with connected(address) as client:
                check_cluster(client)

    def gather(self, jobs: Sequence[Any], combine: Callable[[list[Any]], Result]) -> Result:
        ran = [task("read", _caught, shared(job)) for job in jobs]
        combined = task("combine", _combined, shared(combine), *ran)
        with self._client() as client:
            ((result, outcomes),) = _computed(client, [combined])
        for outcome in outcomes:
            outcome.replay()
        return result

    def map(
        self, work: Callable[[Rows], Result], each: Pass, partitions: Sequence[Any], cursor: Cursor
    ) -> Generator[Result, None, None]:
        starts = self._starts(each, partitions)
        with self._client() as client:
            job = shared(partial(_run, list, work, each))
            job = job if client is None else client.persist(job)
            tasks = _over(partitions, starts, "map", job)
            # Workers run only a little ahead, so that results do not pile up behind a slow consumer.
            window = _BATCHES_AHEAD if client is None else 2 * sum(client.nthreads().values()) + 1
            for results in _replayed(_computed(client, tasks, window), len(tasks), cursor):
                yield from results

    def total(
        self, work: Callable[[Rows], Sum], each: Pass, partitions: Sequence[Any], cursor: Cursor
    ) -> Sum | None:
        job = shared(partial(_run, summed, work, each))
        ran = _over(partitions, self._starts(each, partitions), "count", job)
        total = _tree([task("counts", itemgetter(0), one) for one in ran])
        outcomes = [task("outcome", _without_result, one) for one in ran]
        with self._client() as client:
            results = _computed(client, [*outcomes, total])
            deque(_replayed(islice(results, len(ran)), len(ran), cursor), 0)
            return next(results)

    def _client(self) -> AbstractContextManager[Any]:
        return nullcontext() if self._address is None else connected(self._address)

    def _starts(self, each: Pass, partitions: Sequence[Any]) -> list[Cursor]:
        """Return a cursor for the start of each partition. Where row numbers matter, that takes a pass."""
        starts = [Cursor(partition=number) for number in range(len(partitions))]
        if not (each.numbered or each.folds):
            return starts
        job = shared(partial(_run, summed, _nothing, each._replace(schema=None)))
        sizes, cursor = _over(partitions, starts, "size", job), Cursor()
        with self._client() as client:
            for number, (_, outcome) in enumerate(_computed(client, sizes)):
                starts[number] = replace(cursor, partition=number, start=0 if outcome.first else cursor.start)
                _advance(cursor, outcome)
        return starts


def _over(partitions: Sequence[Any], starts: list[Cursor], name: str, job: Task) -> list[Task]:
    """Return a task for each partition, which runs the job from that partition's start."""
    return [task(name, call, job, shared(one), start=at) for one, at in zip(partitions, starts, strict=True)]


def _computed(client: Any, tasks: list[Task], window: int | None = None) -> Iterator[Any]:
    """Yield the tasks' results in order, with at most `window` of them under way."""
    window = window or len(tasks)
    if client is None:
        for start in range(0, len(tasks), window):
            yield from require("dask", "dask").compute(*tasks[start : start + window])
        return
    running, waiting = deque(client.compute(tasks[:window])), map(client.compute, tasks[window:])
    while running:
        yield running.popleft().result()
        running.extend(islice(waiting, 1))


def _advance(cursor: Cursor, outcome: Outcome) -> None:
    read = outcome.read
    cursor.start = (0 if outcome.first else cursor.start) + read.rows + read.skipped
    cursor.rows, cursor.skipped = cursor.rows + read.rows, cursor.skipped + read.skipped
    cursor.class_sizes = Counter(cursor.class_sizes) + Counter(read.class_sizes)


def _replayed(ran: Iterator[tuple[Result, Outcome]], count: int, cursor: Cursor) -> Iterator[Result]:
    """Replay the workers' notes and first error in file order, so that the output matches a local run."""
    with progress("Reading", count) as advance:
        for done, (result, outcome) in enumerate(ran, 1):
            if isinstance(outcome.error, CellError) and not outcome.first:
                outcome.error.row += cursor.start
            outcome.replay()
            _advance(cursor, outcome)
            advance(done)
            yield result


def _tree(totals: Sequence[Task]) -> Task:
    if len(totals) == 1:
        return totals[0]
    return task("merge", _merged, _tree(totals[: len(totals) // 2]), _tree(totals[len(totals) // 2 :]))


# What follows runs on the workers. It changes none of its inputs, so that a lost task can run again.


def _caught(job: Callable[[], Any]) -> tuple[Any, Outcome]:
    with collecting_notes() as notes:
        try:
            return job(), Outcome(notes)
        except InputError as error:
            return None, Outcome(notes, error)


def _combined(combine: Callable[[list[Any]], Any], *ran: tuple[Any, Outcome]) -> tuple[Any, list[Outcome]]:
    results, outcomes = map(list, zip(*ran, strict=True))
    if any(outcome.error for outcome in outcomes):
        return None, outcomes
    result, outcome = _caught(partial(combine, results))
    return result, [*outcomes, outcome]


def _run(
    collect: Callable[[Any], Any],
    work: Callable[[Rows], Any],
    each: Pass,
    partition: Any,
    start: Cursor,
) -> tuple[Any, Outcome]:
    """Run `work` on a `Partition`, whose attribute `first` says whether it begins a source."""
    cursor = copy.deepcopy(start)
    result, outcome = _caught(
        lambda: collect(located(work, rows) for rows in each.batches(partition, cursor))
    )
    sizes = Counter(cursor.class_sizes) - Counter(start.class_sizes)
    read = Cursor(cursor.rows - start.rows, cursor.skipped - start.skipped, class_sizes=sizes)
    return result, replace(outcome, read=read, first=partition.first)


def _nothing(rows: Rows) -> None:
    return None


def _without_result(ran: tuple[Any, Outcome]) -> tuple[None, Outcome]:
    return None, ran[1]


def _merged(left: Any, right: Any) -> Any:
    """Add up two totals. None stands for a partition that has no rows, or that has an error."""
    return added(copy.deepcopy(left), copy.deepcopy(right) if left is None else right)
