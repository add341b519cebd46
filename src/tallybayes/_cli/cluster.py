"""A command's data files, read by the workers of a Dask cluster."""

import copy
import os
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from operator import itemgetter
from typing import Any

from tallybayes._cli.dataset import Dataset, Result, Sum, progress, summed
from tallybayes._cli.request import Request
from tallybayes._cli.rows import Binding, Rows
from tallybayes._cluster.connection import check_cluster, connected
from tallybayes._cluster.graph import shared, task, tree
from tallybayes._errors import CellError, InputError, collecting_notes, note
from tallybayes._files import Batch
from tallybayes._model.evaluation import Dealer
from tallybayes._model.model import Model
from tallybayes._types import Label


@dataclass
class Report:
    """What the client hears of a task, besides its result."""

    notes: list[str]
    error: InputError | None = None
    rows: int = 0
    skipped: int = 0

    def deliver(self) -> None:
        for message in self.notes:
            note(message)
        if self.error:
            raise self.error


@dataclass(frozen=True)
class Partition:
    """A piece of a file. Its rows are numbered from 0, since no worker knows how many lie before."""

    binding: Binding
    batches: Callable[[], Iterator[Batch]]
    first: bool  # in its file
    dealer: Dealer | None = None


class ClusterDataset(Dataset):
    def __init__(self, request: Request, paths: Sequence[str], model: Model | None, labelled: bool) -> None:
        for path in paths:
            if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
                raise InputError(
                    f"Workers cannot read {'standard input' if path == '-' else path}. "
                    "Save the rows in a file that they can all reach, or leave out --scheduler."
                )
        self._address = request["scheduler"]
        with connected(self._address) as client:
            check_cluster(client)
        super().__init__(request, paths, model, labelled)

    def _reading(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        with connected(self._address) as client:
            outcomes = client.gather(client.compute([task("open", _reported, job=job) for job in jobs]))
        for _, report in outcomes:
            report.deliver()
        return [result for result, _ in outcomes]

    def __iter__(self) -> Iterator[Rows]:
        return self.map(copy.copy)

    def map(self, work: Callable[[Rows], Result]) -> Generator[Result, None, None]:
        for results in self._by_partition(partial(_listed, work)):
            yield from results

    def total(self, work: Callable[[Rows], Sum], empty: Sum, folds: int | None = None) -> Sum:
        partitions, job = self._partitions(folds), shared(partial(_summed, work, empty))
        outcomes = [task("count", _consume, job, partition=partition) for partition in partitions]
        total = tree([task("counts", itemgetter(0), outcome) for outcome in outcomes], _merged)
        reports = [task("report", itemgetter(1), outcome) for outcome in outcomes]
        with connected(self._address) as client:
            total, *reports = client.compute([total, *reports])
            for _ in self._in_order(partitions, ((None, report.result()) for report in reports)):
                pass
            return total.result()

    def _by_partition(self, job: Callable[[Iterator[Rows]], Result]) -> Iterator[Result]:
        """Workers run only a little ahead, so that results do not pile up behind a slow consumer."""
        partitions = self._partitions(None)
        with connected(self._address) as client:
            held = client.persist(shared(job))
            waiting = (client.compute(task("read", _consume, held, partition=each)) for each in partitions)
            running = deque(islice(waiting, 2 * sum(client.nthreads().values()) + 1))

            def outcomes() -> Iterator[tuple[Result, Report]]:
                while running:
                    yield running.popleft().result()
                    running.extend(islice(waiting, 1))

            yield from self._in_order(partitions, outcomes())

    def _in_order(self, partitions: list[Partition], outcomes: Iterator[tuple[Any, Report]]) -> Iterator[Any]:
        """Hearing reports in the files' order gives the notes and the first fault that one machine gives."""
        rows = skipped = start = 0
        with progress(len(partitions), self.shows_progress) as advance:
            for done, (partition, (result, report)) in enumerate(zip(partitions, outcomes, strict=True), 1):
                start = 0 if partition.first else start
                if isinstance(report.error, CellError):
                    report.error.row += start
                report.deliver()
                rows, skipped = rows + report.rows, skipped + report.skipped
                start += report.rows + report.skipped
                advance(done)
                yield result
        self.account_for(rows, skipped)

    def _partitions(self, folds: int | None) -> list[Partition]:
        partitions = [
            Partition(binding, batches, first=not number)
            for binding, pieces in zip(self.bindings, self._pieces, strict=True)
            for number, batches in enumerate(pieces)
        ]
        if folds is None:
            return partitions
        return [
            replace(partition, dealer=Dealer(folds, before))
            for partition, before in zip(partitions, self._classes_before, strict=False)
        ]

    @cached_property
    def _pieces(self) -> list[list[Callable[[], Iterator[Batch]]]]:
        return self._reading([source.partitions for source in self.sources])

    @cached_property
    def _classes_before(self) -> list[Counter[Label]]:
        """A row's fold depends on how many rows of its class come before it, which takes a pass to learn."""
        before: list[Counter[Label]] = [Counter()]
        for own in self._by_partition(_class_sizes):
            before.append(before[-1] + own)
        return before


# What follows runs on the workers. It changes none of its inputs, so that a lost task can run again.


def _reported(job: Callable[[], Any]) -> tuple[Any, Report]:
    with collecting_notes() as notes:
        try:
            return job(), Report(notes)
        except InputError as error:
            return None, Report(notes, error)


def _consume(job: Callable[[Iterator[Rows]], Any], partition: Partition) -> tuple[Any, Report]:
    tally: Counter[str] = Counter()
    dealer = copy.deepcopy(partition.dealer)
    rows = partition.binding.stream(partition.batches(), tally, dealer, partition.first)
    result, report = _reported(partial(job, rows))
    return result, replace(report, rows=tally["rows"], skipped=tally["skipped"])


def _listed(work: Callable[[Rows], Result], pieces: Iterator[Rows]) -> list[Result]:
    return [work(rows) for rows in pieces]


def _summed(work: Callable[[Rows], Sum], empty: Sum, pieces: Iterator[Rows]) -> Sum:
    return summed(copy.deepcopy(empty), map(work, pieces))


def _merged(left: Sum | None, right: Sum | None) -> Sum | None:
    """None stands for a partition with a fault, which its report tells."""
    return None if left is None or right is None else summed(copy.deepcopy(left), [right])


def _class_sizes(pieces: Iterator[Rows]) -> Counter[Label]:
    sizes: Counter[Label] = Counter()
    for rows in pieces:
        assert rows.labels is not None
        sizes.update(dict(zip(rows.labels.classes, map(int, rows.labels.totals()), strict=True)))
    return sizes
