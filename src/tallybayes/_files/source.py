"""A user's file as named columns, whatever its format."""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from .._errors import CellError, InputError, listing, note, quoted, suggestion
from .formats import open_reader
from .header import Hints, find_column, folded, unique_names
from .numbers import Notation, find_notations
from .reader import Batch, Reader, ReadOptions, Span

SAMPLE_ROWS = 10_000


def open_source(
    path: str,
    options: ReadOptions,
    *,
    label: str | None = None,
    expected: Sequence[str] = (),
    verbatim: Sequence[str] = (),
    name: str | None = None,
) -> "Source":
    """Open a file, a folder, or standard input ("-").

    `label` is a column's name or its position from 1. `expected` holds the model's columns, which help to
    find the header. The cells of the label and of the `verbatim` columns are never rewritten.
    `name` stands for the path in messages.
    """
    name = name or ("standard input" if path == "-" else path)
    hints = Hints(label, tuple(expected))
    with _reading(name):
        if path != "-" and (os.path.isfile(path) or os.path.isdir(path)):
            return Source(open_reader(os.path.realpath(path), name, options, hints), hints, verbatim)
        # A stream can be read only once, so it is copied.
        handle, copy = tempfile.mkstemp(prefix="tallybayes-")
        remove = partial(Path(copy).unlink, missing_ok=True)
        try:
            with (
                open(handle, "wb") as file,
                nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream,
            ):
                shutil.copyfileobj(stream, file)
            reader = open_reader(copy, name, options, hints)
        except BaseException:
            remove()
            raise
        weakref.finalize(reader, remove)
        return Source(reader, hints, verbatim)


class Source:
    def __init__(self, reader: Reader, hints: Hints, verbatim: Sequence[str]) -> None:
        self.name, self.has_header = reader.name, reader.has_header
        names = unique_names(self.name, reader.names)
        self.label = reader.default_label if hints.label is None else self._find_label(hints.label, names)
        self.levels = {names[index]: levels for index, levels in reader.levels().items()}
        self._reader, self._table = reader, _Table(reader, names)
        self._first_sample: pl.DataFrame | None = None
        self._verbatim: Collection[str | None] = ()
        if reader.decimal_mark:
            self._first_sample = reader.sample(SAMPLE_ROWS)
            sample = self._table.tidy(self._first_sample)
            by_name = {folded(name): name for name in names}
            fixed = {by_name.get(folded(name)) or find_column(name, names) for name in verbatim} | {
                self.label
            }
            self._verbatim = fixed
            unused = [
                name for name in self._spare_columns(sample) if name not in fixed and name not in hints.names
            ]
            passed_over = fixed.union(unused)
            free = [name for name in names if name not in passed_over]
            self._table = _Table(
                reader, names, unused, find_notations(self.name, sample, free, reader.decimal_mark)
            )
        left_out = set(self._table.unused)
        self.columns = [name for name in names if name not in left_out]

    def sample(self, rows: int = SAMPLE_ROWS) -> pl.DataFrame:
        """Rows from throughout the file, the same each time; all of them if there are few."""
        with _reading(self.name):
            cached = self._first_sample if rows == SAMPLE_ROWS else None
            try:
                return self._table.tidy(self._reader.sample(rows) if cached is None else cached)
            except CellError:
                for _ in self.batches():  # which raises it again, with its row in the file
                    pass
                raise

    def narrow(self, used: Collection[str], categories: Collection[str]) -> None:
        """From now on, rewrites only the `used` columns, and leaves those of `categories` their units."""
        notations = {
            name: notation
            for name, notation in self._table.notations.items()
            if name in used and not (notation.unit and name in categories)
        }
        self._table = replace(self._table, notations=notations)

    def expect_numbers(self, columns: Collection[str]) -> None:
        """Says that only the values of these columns matter, not their spelling, which is quicker to read."""
        if self._first_sample is not None:
            integers = [
                at
                for at, (name, cells) in enumerate(zip(self._table.names, self._first_sample, strict=True))
                if name in columns
                and name not in self._table.notations
                and name not in self._verbatim
                and cells.cast(pl.Int64, strict=False).null_count() == cells.null_count() < len(cells)
            ]
            self._table = replace(self._table, integers=integers)

    def batches(self) -> Iterator[Batch]:
        return self._table.batches(None)

    def partitions(self) -> list[Callable[[], Iterator[Batch]]]:
        """The batches, in pieces that pickle and that another process can read by itself."""
        with _reading(self.name):
            return [partial(self._table.batches, span) for span in self._reader.spans()]

    def _find_label(self, label: str, names: list[str]) -> str:
        if (found := find_column(label, names)) is not None:
            return found
        if label.strip().isdecimal() or (names[0] == "1" and not self.has_header):
            advice = f"Give the label's position, from 1 to {len(names):,}."
        else:
            advice = suggestion(label, names)
        if len(names) == 1:
            advice += " Only one column was found: if there are more, give --delimiter."
        raise InputError(f"{self.name} has no column {quoted(label)}. {advice}")

    def _spare_columns(self, sample: pl.DataFrame) -> list[str]:
        """Columns that a spreadsheet left: nameless and nearly empty; without a header, empty and last."""
        spare = []
        for name, spelled in reversed(list(zip(sample.columns, self._reader.names, strict=True))):
            if not spelled and _filled(sample[name]) <= (sample.height // 20 if self.has_header else 0):
                spare.append(name)
            elif not self.has_header:
                break
        return spare[::-1]


@dataclass(frozen=True)
class _Table:
    """What a worker needs to turn a reader's rows into the source's."""

    reader: Reader
    names: list[str]
    unused: list[str] = field(default_factory=list)
    notations: dict[str, Notation] = field(default_factory=dict)
    integers: Sequence[int] = ()

    def batches(self, span: Span) -> Iterator[Batch]:
        for name, notation in self.notations.items():
            notation.announce(self.reader.name, name)
        done = 0
        with _reading(self.reader.name):
            for batch in self.reader.read_quickly(span, self.integers):
                try:
                    frame = self.tidy(batch.frame)
                except CellError as error:
                    error.row += done + self._rows_before(span)
                    # Not a CellError, whose row the caller would shift again.
                    raise InputError(f"{self.reader.name}, {error}") from None
                done += frame.height
                if frame.height:
                    yield Batch(frame, batch.progress)

    def tidy(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.clone()
        frame.columns = self.names
        if any(_filled(frame[name]) for name in self.unused):
            note(f"{self.reader.name}: left out the nameless, nearly empty columns {listing(self.unused)}.")
        rewritten = [notation.rewrite(frame[name]) for name, notation in self.notations.items()]
        return frame.with_columns(rewritten).drop(self.unused) if rewritten or self.unused else frame

    def _rows_before(self, span: Span) -> int:
        earlier = [other for other in self.reader.spans() if other and other < span] if span else []
        return sum(batch.frame.height for other in earlier for batch in self.reader.read(other))


def _filled(cells: pl.Series) -> int:
    return int((cells.str.strip_chars() != "").sum())


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None
