"""Turn files that are open and bound, or parts of them, into batches of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes._dataset.binding import Binding
from tallybayes._dataset.rows import Rows, concat_rows
from tallybayes._errors import CellError, InputError, quoted
from tallybayes._files import Batch
from tallybayes._progress import progress
from tallybayes._threads import ahead
from tallybayes._types import Result

_JOINED_BYTES = 2**21


class Stretch(NamedTuple):
    """Stands for a file, or a part of one."""

    source: str
    binding: Binding
    batches: Callable[[], Iterable[Batch]]


@dataclass(frozen=True)
class FilePartition:
    """Reads some stretches one after another. `first` says whether they begin their files."""

    stretches: Sequence[Stretch]
    first: bool = True

    def __call__(self) -> Iterator[Rows]:
        """Yield the batches. Small files that are read alike are joined, since each batch has a cost."""
        waiting: list[tuple[Stretch, Batch, int]] = []
        size, kind = 0.0, None
        with progress("Reading", len(self.stretches)) as advance:
            for stretch, batch, start, done in ahead(self._batches()):
                frame = batch.frame
                if waiting and (start or batch.values or kind != (stretch.binding, frame.schema)):
                    yield self._joined(waiting)
                    waiting, size = [], 0
                waiting.append((stretch, batch, start))
                size, kind = size + frame.estimated_size(), (stretch.binding, frame.schema)
                if size >= _JOINED_BYTES or batch.values:
                    yield self._joined(waiting)
                    waiting, size = [], 0
                advance(done)
            if waiting:
                yield self._joined(waiting)

    def _batches(self) -> Iterator[tuple[Stretch, Batch, int, float]]:
        for done, stretch in enumerate(self.stretches):
            start = 0
            for batch in stretch.batches():
                yield stretch, batch, start, done + batch.progress
                start += batch.frame.height

    def _joined(self, parts: list[tuple[Stretch, Batch, int]]) -> Rows:
        stretch, (frame, _, values), start = parts[0]
        if len(parts) == 1:
            rows = stretch.binding.rows(frame, range(start, start + frame.height), stretch.source, values)
        else:
            frames = [batch.frame for _, batch, _ in parts]
            lines = np.concatenate([first + np.arange(batch.frame.height) for _, batch, first in parts])
            sources = np.array([each.source for each, _, _ in parts], object).repeat(list(map(len, frames)))
            rows = stretch.binding.rows(pl.concat(frames, rechunk=True), lines, sources, {})
        rows.first = self.first and not start
        return rows


def on_frames(work: Callable[[Rows], Result], name: str, whole: list[Stretch], frames: list[Any]) -> Result:
    """Do some work on one batch, made of a frame that was sampled from each of the `whole` files."""
    sampled = [
        each._replace(batches=partial(list, [Batch(f, 1)])) for each, f in zip(whole, frames, strict=True)
    ]
    try:
        batches = [rows for rows in FilePartition(sampled)() if rows.table.rows]
    except CellError:
        for _ in FilePartition(whole)():  # This raises the error again, with its row in the file.
            pass
        raise
    # The few rows with a label may lie outside the sample.
    if not (batches := batches or [*islice((rows for rows in FilePartition(whole)() if rows.table.rows), 1)]):
        raise InputError(f"{name} has no rows with a label. Give a file that has some.")
    try:
        return work(concat_rows(batches))
    except CellError as error:  # A sampled row's number is not known.
        raise InputError(f"{name}, column {quoted(error.column)}: {error.problem}") from None
