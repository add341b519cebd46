"""Open a user's file as named columns. Its content tells its format if it can, and otherwise its name."""

import os
import re
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from tallybayes._columns.inputs import check_names
from tallybayes._columns.table import SAMPLE_ROWS
from tallybayes._errors import InputError, listing, note, quoted, suggestion
from tallybayes._files.decoding import OPENERS, START_BYTES, TABLE_NAME, ByteFile, TextFile
from tallybayes._files.delimited import Delimited
from tallybayes._files.dialect import named_delimiter
from tallybayes._files.documents import open_folder, open_mail, partition_cells
from tallybayes._files.header import Hints, by_name_or_position, unique_names
from tallybayes._files.json_objects import JsonObjects, open_json_arrays
from tallybayes._files.lines import Arff, open_lines
from tallybayes._files.mailboxes import is_mail
from tallybayes._files.parquet import Parquet
from tallybayes._files.reader import BATCH_BYTES, Batch, Extent, Reader, filled

PROBE_BYTES = 2**18  # The layout of a text is judged from so many bytes.
WORKBOOK = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
PARQUET = rb"PAR1.{0,3}[\0-\x08\x0e-\x1f]"
UNSUPPORTED = {
    b"|".join(OPENERS): "packed twice. Unpack it first",
    rb"%PDF-": "a PDF document. Save its table as CSV",
    rb"(?s).{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a": "a tar, 7z or RAR archive. Unpack it first",
    rb"SQLite format 3\0": "an SQLite database. Export its table as CSV",
    rb"ARROW1\0|FEA1\0": "an Arrow or Feather file. Save it as Parquet",
    rb"\$FL[23]@|<stata_dta>|RD[AX][23]\n|X\n\0\0": "a file of SPSS, Stata or R. Export its table as CSV",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype html|html|table)[\s>]": "XML or HTML. Save its table as CSV",
}
JSON_OBJECTS = rb'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:'
JSON_ARRAYS = rb'\s*+\[\s*+\[\s*+(?:[\[{"]|[-.\w]++\s*+,)'


def open_source(path: str, hints: Hints, name: str | None = None) -> "Source":
    """Open a file, a folder, or standard input ("-"). `name` stands for the path in messages."""
    name = name or ("standard input" if path == "-" else path)
    with _naming_os_errors(name), ExitStack() as copies:
        if path != "-" and os.path.isdir(path):
            return Source(open_folder(os.path.realpath(path), name, hints), hints, copies)
        if streamed := path == "-" or not os.path.isfile(path):  # A stream can be read only once.
            stream = sys.stdin.buffer if path == "-" else copies.enter_context(open(path, "rb"))
            path = _spooled(iter(partial(stream.read, BATCH_BYTES), b""), copies)
        file = ByteFile(os.path.realpath(path), name)
        if file.packed and re.match(WORKBOOK + b"|" + PARQUET, file.start(8)):  # These formats need seeking.
            file = ByteFile(_spooled((chunk for chunk, _, _ in file.chunks(BATCH_BYTES)), copies), name)
        return Source(_open_reader(file, hints, streamed), hints, copies)


def _spooled(chunks: Iterable[bytes], copies: ExitStack) -> str:
    """Return the path of a temporary copy, which lasts until `copies` closes."""
    handle, path = tempfile.mkstemp(prefix="tallybayes-")
    copies.callback(Path(path).unlink, missing_ok=True)
    with open(handle, "wb") as file:
        file.writelines(chunks)
    return path


class Source:
    """Gives a file's cells as they were written. Closing or dropping it removes any temporary copy.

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
    label_repeats : list of str
        The further columns that have the label's name. Their cells join the label's.
    class_name : str or None
        For a mailbox, a flat folder or a file of lines, which has no label, the class named after it.
    first_words : set of str or None
        For a file of lines that may be a class, the first words that could well be labels instead.
    families, levels : dict
        By column, what the format declares.
    decimal_mark : str
        The likelier one, where no cell tells.
    """

    def __init__(self, reader: Reader, hints: Hints, copies: ExitStack) -> None:
        self.name, self.has_header = reader.name, reader.has_header
        self.class_name, self.decimal_mark = reader.class_name, reader.decimal_mark
        self.first_words = reader.first_words
        spelled = [name.strip() for name in (*reader.names, *reader.extras)]
        names = unique_names(spelled)
        own, self.extras = names[: len(reader.names)], names[len(reader.names) :]
        from_path = partition_cells(self.name) if self.has_header and not self.extras else {}
        constants = {column: cell for column, cell in from_path.items() if column not in names}
        check_names([*names, *constants], self.name)
        self.label = None if reader.label is None else names[reader.label]
        # The label of a model that was learned from tables does not hold for a mailbox or a flat folder.
        own_class = self.class_name is not None and (
            hints.label == "label" or (hints.expected and not hints.mail)
        )
        if not own_class and (hints.label is not None or self.label is None):
            self.label = self._find_label(hints, [*own, *constants])
        renamed = {name: stem for name, stem in zip(names, spelled, strict=True) if stem not in ("", name)}
        # A model that has learned a repeat of the label's column as evidence goes on reading it so.
        self.label_repeats = [n for n in own if renamed.get(n, "") == self.label and n not in hints.expected]
        if others := [name for name in renamed if name not in self.label_repeats]:
            note(f"{self.name} repeats column names. The repeats are called {listing(others)}.")
        self.several_labels = any(names[at] == self.label for at in reader.list_columns)
        if self.label_repeats:
            places = [own.index(name) for name in own if name in (self.label, *self.label_repeats)]
            counts = (_labels_in(batch.frame[:, places]).list.len() for batch in reader.read())
            self.several_labels = any((each > 1).any() for each in counts)
            note(f"{self.name}: each of the {len(places):,} columns {quoted(self.label)} holds labels.")
        self.weight = None if reader.weight is None else names[reader.weight]
        self.levels = {names[at]: levels for at, levels in reader.levels.items()}
        self.families = {names[at]: family for at, family in reader.families.items() if at < len(own)}
        spare = {name for name in _spare_columns(reader, own) if name != self.label} - set(hints.expected)
        self.columns = [
            *(name for name in own if name not in spare and name not in self.label_repeats),
            *constants,
        ]
        self._reader, self._names, self._constants = reader, names, constants
        self._spare = [name for name in own if name in spare]
        self._numbers: list[int] = []
        self._all_rows: pl.DataFrame | None = None  # A sample of every row spares the next pass its reading.
        self.close = weakref.finalize(reader, copies.pop_all().close)

    def sample(self, rows: int = SAMPLE_ROWS) -> pl.DataFrame:
        """Return rows from throughout the file, the same each time, or all of them if there are few."""
        with _naming_os_errors(self.name):
            sample = self._named(self._reader.sample(rows))
        if sample.height == self._reader.height and sample.estimated_size() < BATCH_BYTES:
            self._all_rows = sample
        return sample

    def expect_numbers(self, columns: Collection[str]) -> None:
        """Say that only the values of these columns matter, not their spelling, which is quicker to read."""
        self._numbers = [at for at, name in enumerate(self._names) if name in columns]

    def batches(self, coded: bool = False) -> Iterator[Batch]:
        """Yield the rows. If they may be `coded`, a batch has the values of the columns that are."""
        frame, self._all_rows = self._all_rows, None
        return iter([Batch(frame, 1)]) if frame is not None and frame.height else self._read(None, coded)

    def partitions(self, coded: bool = False) -> list[Callable[[], Iterator[Batch]]]:
        """Return the batches in pieces that pickle, and that another process can read by itself."""
        self._all_rows = None  # They would travel with every piece.
        with _naming_os_errors(self.name):
            return [partial(self._read, extent, coded) for extent in self._reader.extents()]

    def _read(self, extent: Extent, coded: bool) -> Iterator[Batch]:
        # Only columns that `_named` leaves in their places can be coded.
        read = (
            self._reader.read_coded
            if coded and not (self.label_repeats or self._spare)
            else self._reader.read
        )
        with _naming_os_errors(self.name):
            for batch in read(extent, self._numbers):
                if batch.frame.height:
                    yield batch._replace(frame=self._named(batch.frame))

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return a reader's frame under the source's names, with the path's cells and no spare column."""
        frame = frame.clone()
        frame.columns = self._names
        if self.label and self.label_repeats:
            labels = _labels_in(frame[[self.label, *self.label_repeats]]).alias(self.label)
            frame = frame.with_columns(labels if self.several_labels else labels.list.first())
            frame = frame.drop(self.label_repeats)
        if any(len(filled(frame[name])) for name in self._spare):
            note(f"{self.name}: left out the nameless, nearly empty columns {listing(self._spare)}.")
        if self._spare or self._constants:
            cells = (pl.lit(cell, pl.String).alias(name) for name, cell in self._constants.items())
            return frame.with_columns(cells).drop(self._spare)
        return frame

    def _find_label(self, hints: Hints, names: list[str]) -> str | None:
        found, label = hints.label_among(names), hints.label
        if label is None:
            return found
        if found is not None:
            if found != by_name_or_position(label, names):
                note(f"{self.name} has no column {quoted(label)}, so its labels come from {quoted(found)}.")
            return found
        if label.strip().isdecimal() or (names[0] == "1" and not self.has_header):
            advice = f"Give the label's position, from 1 to {len(names):,}."
        else:
            advice = suggestion(label, names)
        if len(names) == 1:
            advice += " Only one column was found: if there are more, give `delimiter=`."
        raise InputError(f"{self.name} has no column {quoted(label)}. {advice}")


def _labels_in(columns: pl.DataFrame) -> pl.Series:
    """Return a list of each row's different labels, which stand in these columns."""
    cells = (pl.nth(at).str.strip_chars().replace("", None) for at in range(columns.width))
    return columns.select(
        pl.concat_list(cells).list.drop_nulls().list.unique(maintain_order=True)
    ).to_series()


def _spare_columns(reader: Reader, names: list[str]) -> Iterator[str]:
    """Yield the columns that a spreadsheet left: nameless and nearly empty, or else empty and last.

    The second rule is for a file without a header.
    """
    if all(reader.names):
        return
    sample = reader.sample(SAMPLE_ROWS)
    most = sample.height // 20 if reader.has_header else 0
    for at in reversed(range(len(names))):
        if not reader.names[at] and len(filled(sample.to_series(at))) <= most:
            yield names[at]
        elif not reader.has_header:
            return


@contextmanager
def _naming_os_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None


def _open_reader(file: ByteFile, hints: Hints, spooled: bool) -> Reader:
    head = file.start(START_BYTES)
    if re.match(WORKBOOK, head):
        from tallybayes._files.workbook import open_workbook

        return open_workbook(file.path, file.name, hints)
    if re.match(PARQUET, head):
        return Parquet(file.path, file.name)
    may_be_mail = not (hints.delimiter or TABLE_NAME.search(file.suffix))
    if may_be_mail and is_mail(head, file.suffix):
        return open_mail(file, head, hints, spooled)
    for mark, advice in UNSUPPORTED.items():
        if re.match(mark, head):
            raise InputError(f"{file.name} is {advice}.")
    # A filter is given whatever arrives, and must answer once, however little it looks like mail.
    if may_be_mail and hints.mail and not (re.match(JSON_OBJECTS, head) or named_delimiter(head, hints)):
        return open_mail(file, head, hints, spooled)
    return _text_reader(TextFile(file, head, hints.encoding), hints, spooled)


def _text_reader(file: TextFile, hints: Hints, spooled: bool) -> Reader:
    head, suffix = file.head(), file.raw.suffix
    if len(head) > PROBE_BYTES:
        head = head[: head.rfind(b"\n", 0, PROBE_BYTES) + 1 or PROBE_BYTES]
    if suffix == ".arff" or re.match(rb"(?i)(?:\s++|%.*+)*+@relation\s", head):
        return Arff(file)
    if re.match(JSON_ARRAYS, head) and suffix in (".json", "", ".txt"):
        return open_json_arrays(file, hints)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(JSON_OBJECTS, head):
        return JsonObjects(file, hints)
    lines = None if hints.delimiter or hints.header else open_lines(file, head, hints, spooled)
    return lines or Delimited(file, head, hints)
