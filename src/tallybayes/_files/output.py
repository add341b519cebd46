"""Write frames, one after another, as CSV, JSON Lines or Parquet."""

import gzip
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, cast

import polars as pl

from tallybayes._access import NO_BARRIERS, Barriers
from tallybayes._atomic import replacing
from tallybayes._errors import InputError

FORMULA = r"^(?:[\t\r]|\s*[-+=@])"
HARMLESS = r"^ *[-+](?:[0-9.,]*[0-9]\.?(?:[eE][-+]?[0-9]+)?)? *$"
# Line ends and tabs are safe. The last two ranges reorder the text around them.
CONTROLS = [*range(9), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
VISIBLE = {code: ascii(chr(code))[1:-1] for code in CONTROLS}
_LARGE_WRITE = 2**20

Write = Callable[[pl.DataFrame], None]


@contextmanager
def open_output(path: str | None, *, raw: bool, barriers: Barriers = NO_BARRIERS) -> Iterator[Write]:
    """Yield a function that appends a frame. A file appears only when the block ends without an error."""
    if path is None or path == "-":
        sys.stdout.flush()
        yield _Csv(_to_standard_output, ",", raw)
        return
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    if suffix in (".xlsx", ".xls"):
        raise InputError(
            f"{path}: workbooks cannot be written. End the name in .csv, .tsv, .jsonl or .parquet."
        )
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(replacing(path, barriers))
        if path.lower().endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, file)))
        sink = partial(_to_file, file)
        if suffix in (".parquet", ".pq"):
            yield stack.enter_context(_parquet(file))
        elif suffix in (".jsonl", ".ndjson", ".json"):
            yield lambda frame: _send(sink, pl.DataFrame([_for_json(each) for each in frame]).write_ndjson)
        else:
            yield _Csv(sink, "\t" if suffix in (".tsv", ".tab") else ",", raw)


def _send(sink: Callable[[bytes], object], serialise: Callable[[io.BytesIO], object]) -> None:
    """Serialise into memory and let Python write, so that a full disk or closed pipe raises as usual."""
    buffer = io.BytesIO()
    serialise(buffer)
    sink(buffer.getvalue())


def _for_json(column: pl.Series) -> pl.Series:
    """Return a column as text if it holds bytes or maps at any depth, which Polars cannot write as JSON."""
    return _printed(column) if re.search(r"\b(Binary|Map)\b", str(column.dtype)) else column


def as_strings(column: pl.Series) -> pl.Series:
    return _castable(column).cast(pl.String)


def _castable(column: pl.Series) -> pl.Series:
    """Return a column as Python prints its cells, if Polars cannot make text of them."""
    return (
        _printed(column) if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration) else column
    )


def _printed(column: pl.Series) -> pl.Series:
    cells = [cell if cell is None else str(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)


def _to_file(file: IO[bytes], data: bytes) -> None:
    """Write, and let a large output go to the disk as it grows, so that it neither fills memory nor waits."""
    file.write(data)
    if len(data) >= _LARGE_WRITE and hasattr(os, "posix_fadvise"):
        with suppress(OSError):  # A pipe takes no advice.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _to_standard_output(data: bytes) -> None:
    if sys.stdout.isatty():
        data = data.decode().translate(VISIBLE).encode()
    rest = memoryview(data)
    while rest:  # An unbuffered stream may take only a part.
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


class _Csv:
    def __init__(self, sink: Callable[[bytes], object], delimiter: str, raw: bool) -> None:
        self.sink, self.delimiter, self.raw, self.started = sink, delimiter, raw, False

    def __call__(self, frame: pl.DataFrame) -> None:
        if not self.started:
            self.started = True
            self(pl.DataFrame([frame.columns], orient="row"))
        frame = pl.DataFrame([self._cells(column) for column in frame])
        _send(
            self.sink,
            partial(frame.write_csv, include_header=False, separator=self.delimiter, batch_size=2**14),
        )

    def _cells(self, column: pl.Series) -> pl.Series:
        column, dtype = _castable(column), column.dtype
        if self.raw:
            return column
        if isinstance(dtype, pl.Enum):
            safe = _neutralised(dtype.categories)
            if not safe.equals(dtype.categories):
                return safe.gather(column.to_physical()).alias(column.name)
        return _neutralised(column.cast(pl.String)) if column.dtype in (pl.String, pl.Categorical) else column


def _neutralised(cells: pl.Series) -> pl.Series:
    """Return the cells with an apostrophe before whatever a spreadsheet would run as a formula."""
    risky = cells.str.contains(FORMULA)
    if not risky.any():
        return cells
    risky = (risky & ~cells.str.contains(HARMLESS)).fill_null(False)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name)


@contextmanager
def _parquet(file: IO[bytes]) -> Iterator[Write]:
    """Yield a writer whose frames wait on disk until the end, since Polars cannot append to Parquet."""
    with tempfile.TemporaryDirectory(prefix="tallybayes-") as folder:
        parts: list[str] = []

        def write(frame: pl.DataFrame) -> None:
            parts.append(os.path.join(folder, f"{len(parts)}.parquet"))
            with open(parts[-1], "wb") as part:
                _send(part.write, lambda buffer: frame.write_parquet(buffer, compression="lz4"))

        yield write
        try:
            (pl.scan_parquet(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The Parquet file could not be written: {error}") from None
