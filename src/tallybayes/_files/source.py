"""A user's file as named columns, whatever its format."""

import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import polars as pl

from tallybayes._errors import InputError, listing, note, quoted, suggestion
from tallybayes._files.compression import ByteFile
from tallybayes._files.documents import open_folder, partition_cells
from tallybayes._files.formats import needs_unpacking, open_reader
from tallybayes._files.header import Hints, by_name_or_position, unique_names
from tallybayes._files.reader import BATCH_BYTES, Batch, Reader, ReadOptions, Span

SAMPLE_ROWS = 10_000


def open_source(
    path: str,
    options: ReadOptions,
    *,
    label: str | None = None,
    expected: Sequence[str] = (),
    mail: bool = False,
    name: str | None = None,
) -> "Source":
    """Open a file, a folder, or standard input ("-").

    `label` is a column's name or its position from 1. `expected` holds the model's columns, which help to
    find the header, and `mail` says that it was learned from mail. `name` stands for the path in messages.
    """
    name = name or ("standard input" if path == "-" else path)
    hints = Hints(label, tuple(expected), mail)
    with _naming_os_errors(name), ExitStack() as copies:
        if path != "-" and os.path.isdir(path):
            return Source(open_folder(os.path.realpath(path), name, options, hints), hints, copies)
        if streamed := path == "-" or not os.path.isfile(path):  # which can be read only once
            stream = sys.stdin.buffer if path == "-" else copies.enter_context(open(path, "rb"))
            path = _spooled(iter(partial(stream.read, BATCH_BYTES), b""), copies)
        file = ByteFile(os.path.realpath(path), name)
        if needs_unpacking(file):
            file = ByteFile(_spooled((chunk for chunk, _, _ in file.chunks(BATCH_BYTES)), copies), name)
        return Source(open_reader(file, options, hints, streamed), hints, copies)


def _spooled(chunks: Iterable[bytes], copies: ExitStack) -> str:
    """The path of a temporary copy, which lasts until `copies` closes."""
    handle, path = tempfile.mkstemp(prefix="tallybayes-")
    copies.callback(Path(path).unlink, missing_ok=True)
    with open(handle, "wb") as file:
        file.writelines(chunks)
    return path


class Source:
    """Cells as they were written. Closing a source, or dropping it, removes any temporary copy.

    Attributes
    ----------
    columns : list of str
        The names of the label and the features.
    extras : list of str
        Further columns of the batches, which are no evidence: a file's name, a message's ID, a row's weight.
    label, weight : str or None
        The label's column, as asked for or as the format has it, and the column of weights that it declares.
    several_labels : bool
        Whether the label's column holds lists.
    class_name : str or None
        For a mailbox or a flat folder, which has no label, the class named after it.
    families, levels : dict
        By column, what the format declares.
    decimal_mark : str
        The likelier one, where no cell tells.
    """

    def __init__(self, reader: Reader, hints: Hints, copies: ExitStack) -> None:
        self.name, self.has_header = reader.name, reader.has_header
        self.class_name, self.decimal_mark = reader.class_name, reader.decimal_mark
        names = unique_names(self.name, [*reader.names, *reader.extras])
        own, self.extras = names[: len(reader.names)], names[len(reader.names) :]
        from_path = partition_cells(self.name) if self.has_header and not self.extras else {}
        constants = {column: cell for column, cell in from_path.items() if column not in names}
        self.label = None if reader.label is None else names[reader.label]
        # The label of a model that was learned from tables does not hold for a mailbox or a flat folder.
        own_class = self.class_name is not None and (
            hints.label == "label" or (hints.expected and not hints.mail)
        )
        if hints.label is not None and not own_class:
            self.label = self._find_label(hints.label, [*own, *constants])
        self.several_labels = any(names[at] == self.label for at in reader.list_columns)
        self.weight = None if reader.weight is None else names[reader.weight]
        self.levels = {names[at]: levels for at, levels in reader.levels.items()}
        self.families = {names[at]: family for at, family in reader.families.items() if at < len(own)}
        spare = {name for name in _spare_columns(reader, own) if name != self.label} - set(hints.expected)
        self.columns = [*(name for name in own if name not in spare), *constants]
        self._naming = _Naming(reader, names, [name for name in own if name in spare], constants)
        self._all_rows: pl.DataFrame | None = None  # a sample that spares the next pass its reading
        self.close = weakref.finalize(reader, copies.pop_all().close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def sample(self, rows: int = SAMPLE_ROWS) -> pl.DataFrame:
        """Rows from throughout the file, the same each time; all of them if there are few."""
        with _naming_os_errors(self.name):
            sample = self._naming.named(self._naming.reader.sample(rows))
        if sample.height == self._naming.reader.height and sample.estimated_size() < BATCH_BYTES:
            self._all_rows = sample
        return sample

    def expect_numbers(self, columns: Collection[str]) -> None:
        """Says that only the values of these columns matter, not their spelling, which is quicker to read."""
        indices = [at for at, name in enumerate(self._naming.names) if name in columns]
        self._naming = replace(self._naming, numbers=indices)

    def batches(self) -> Iterator[Batch]:
        frame, self._all_rows = self._all_rows, None
        return iter([Batch(frame, 1)]) if frame is not None and frame.height else self._naming.batches(None)

    def partitions(self) -> list[Callable[[], Iterator[Batch]]]:
        """The batches, in pieces that pickle and that another process can read by itself."""
        with _naming_os_errors(self.name):
            return [partial(self._naming.batches, span) for span in self._naming.reader.spans()]

    def _find_label(self, label: str, names: list[str]) -> str:
        if (found := by_name_or_position(label, names)) is not None:
            return found
        if label.strip().isdecimal() or (names[0] == "1" and not self.has_header):
            advice = f"Give the label's position, from 1 to {len(names):,}."
        else:
            advice = suggestion(label, names)
        if len(names) == 1:
            advice += " Only one column was found: if there are more, give --delimiter."
        raise InputError(f"{self.name} has no column {quoted(label)}. {advice}")


@dataclass(frozen=True)
class _Naming:
    """What a worker needs to turn a reader's columns into the source's."""

    reader: Reader
    names: list[str]
    spare: list[str]
    constants: dict[str, str | None]
    numbers: Sequence[int] = ()

    def batches(self, span: Span) -> Iterator[Batch]:
        with _naming_os_errors(self.reader.name):
            for batch in self.reader.read_numbers(span, self.numbers):
                if batch.frame.height:
                    yield Batch(self.named(batch.frame), batch.progress)

    def named(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.clone()
        frame.columns = self.names
        if any(_filled(frame[name]) for name in self.spare):
            note(f"{self.reader.name}: left out the nameless, nearly empty columns {listing(self.spare)}.")
        if self.spare or self.constants:
            cells = (pl.lit(cell, pl.String).alias(name) for name, cell in self.constants.items())
            return frame.with_columns(cells).drop(self.spare)
        return frame


def _spare_columns(reader: Reader, names: list[str]) -> Iterator[str]:
    """Columns that a spreadsheet left: nameless and nearly empty; without a header, empty and last."""
    if all(reader.names):
        return
    sample = reader.sample(SAMPLE_ROWS)
    most = sample.height // 20 if reader.has_header else 0
    for at in reversed(range(len(names))):
        if not reader.names[at] and _filled(sample.to_series(at)) <= most:
            yield names[at]
        elif not reader.has_header:
            return


def _filled(cells: pl.Series) -> int:
    return int((cells.cast(pl.String).str.strip_chars() != "").sum())


@contextmanager
def _naming_os_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None
