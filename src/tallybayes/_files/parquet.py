"""Parquet, in its own types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from .._errors import InputError
from . import reader
from .reader import Batch, Reader, Span, check_width, positions


class Parquet(Reader):
    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name
        with self._scan() as scan:
            self.names = scan.collect_schema().names()
            check_width(name, len(self.names))
            self.height = scan.select(pl.len()).collect().item()
            top = scan.head(100).collect()
        row_bytes = int(top.estimated_size()) // max(1, top.height) + 8 * top.width
        self.step = max(1, 2 * reader.BATCH_BYTES // max(1, row_bytes))

    def spans(self) -> Sequence[tuple[int, int]]:
        return [
            (start, min(self.height, start + self.step)) for start in range(0, self.height or 1, self.step)
        ]

    def read(self, span: Span = None) -> Iterator[Batch]:
        for start, end in [span] if span else self.spans():
            with self._scan() as scan:
                frame = scan.slice(start, end - start).collect()
            frame.columns = positions(frame.width)
            yield Batch(frame, end / self.height if self.height else 1)

    @contextmanager
    def _scan(self) -> Iterator[pl.LazyFrame]:
        try:
            yield pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{self.name} is damaged or cut short ({reason}). Save it again.") from None
