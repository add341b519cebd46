"""Read CSV and its kin. Polars parses each block that is strict CSV, and `CsvDialect` any other."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from statistics import mode

import numpy as np
import polars as pl

from tallybayes._errors import InputError, note, quoted
from tallybayes._files import reader
from tallybayes._files.coding import Coding
from tallybayes._files.decoding import START_BYTES, ByteBlock, TextFile
from tallybayes._files.dialect import NO_DELIMITER, choose_dialect
from tallybayes._files.footnotes import Layout, table_end
from tallybayes._files.header import PADDING, Hints, find_header, without_repeated_header, without_totals
from tallybayes._files.reader import SAMPLE_BYTES, TOP_ROWS, Batch, Extent, Reader, check_width, text_schema
from tallybayes._threads import two_at_once

CACHED_BYTES = 2**18  # So much of a block stays in the processor's cache.
TINY_BYTES = 2**14  # Python parses so much in less time than Polars takes to start.
REMARK = re.compile(rb"#.*|[-=+]{3,}|[(\[]\d+ rows?\b[\w ]*[)\]]")
SWALLOWED_ROWS = 3  # Fewer lines of a text may look like rows by chance.
END_BYTES = 2**16  # Notes and totals are sought in so many bytes at the end of a file.
END_LINES = 12  # A file has notes only if one of so many last lines could be one.
WINDOWS = 500  # A large file is sampled from so many places.


class Delimited(Reader):
    def __init__(self, file: TextFile, head: bytes, hints: Hints) -> None:
        self.file, self.name = file, file.name
        self.dialect = dialect = choose_dialect(head, hints)
        self.decimal_mark = "," if dialect.delimiter == b";" else "."
        if len(head) < file.raw.size or not file.seekable:
            head = next(file.blocks(dialect.last_record_end, size=START_BYTES)).data
        if not dialect.gap:
            check_width(self.name, head.partition(b"\n")[0].count(dialect.delimiter) // 2)
        top = list(islice(dialect.records(head), TOP_ROWS))
        rows = _texts(top)
        header = find_header(self.name, rows, hints)
        first, self.label, self.families = header.first_row, header.label, header.families
        self.has_header = header.names is not None
        self.names = header.names or [""] * mode(len(row) for row in rows[first:] if any(map(str.strip, row)))
        if self.has_header and _lacks_first_name(self.names, rows[first:]):
            note(f"{self.name}: the header is one cell short, as R writes it. The first column is '1'.")
            self.names = ["", *self.names]
        check_width(self.name, len(self.names))
        self.layout = Layout(len(self.names), hints.label_position(self.names), dialect.gap is not None)
        skipped = top[first][0] if first < len(top) else len(head)
        self.start = file.start + skipped
        file.decode(ByteBlock(head[:skipped], file.start, 0, last=False))
        self.is_large = file.raw.packed or file.raw.size > reader.BATCH_BYTES
        # A repeated header must fail to parse as integers, or it would pass for a row.
        self.integers = {
            at
            for at, name in enumerate(self.names if self.is_large else ())
            if not (self.has_header and name.lstrip("+-").isdecimal())
            and all(re.fullmatch(r"-?[0-9]*", row[at]) for row in rows[first:] if at < len(row))
        }
        self.repeating = [
            4 * len({row[at] for row in rows[first:] if at < len(row)}) <= 3 * len(rows[first:])
            for at in range(len(self.names) if self.is_large else 0)
        ]
        # In prose a space follows a comma, so only a table that is itself written so has such rows.
        spaced = all(row[-1].startswith(" ") for row in rows[first:] if len(row) > 1)
        self.between_cells = rf"\x{dialect.delimiter[0]:02x}" + ("" if spaced else r"[^ \r\n]")
        self.row_bytes = max(1, (top[-1][0] - skipped) // max(1, len(top) - first - 1))

    def read(self, extent: Extent = None, numbers: Sequence[int] = ()) -> Iterator[Batch]:
        return self._read(extent, numbers, None)

    def read_coded(self, extent: Extent, numbers: Sequence[int]) -> Iterator[Batch]:
        coding = Coding(self.dialect, self.repeating, self.row_bytes) if self.is_large else None
        return self._read(extent, numbers, coding)

    def _read(self, extent: Extent, numbers: Sequence[int], coding: Coding | None) -> Iterator[Batch]:
        integers = [at for at in numbers if at in self.integers]

        def attempt(block: ByteBlock) -> Batch | pl.DataFrame | None:
            if block.last:
                return None
            batch = coding and coding.batch(block.data, block.progress, partial(self._some, integers))
            return batch if batch and not self._may_have_header(batch) else self._strict(block.data, integers)

        blocks = self._blocks(extent)
        # Polars leaves cores idle at the start and the end of a block.
        attempts = two_at_once(attempt, blocks) if self.is_large else ((block, None) for block in blocks)
        for block, frame in attempts:
            if isinstance(frame, Batch):
                yield frame
                continue
            if frame is None:
                frame = self._as_text(
                    self._without_notes(self._without_blank_end(block)) if block.last else block
                )
                integers = [at for at in integers if not block.last and _are_integers(frame.to_series(at))]
            self._note_swallowed_rows(block, frame)
            if self.has_header and self._may_repeat_header(block, frame):
                frame = without_repeated_header(self.name, frame, self.names)
            yield Batch(without_totals(self.name, frame) if block.last else frame, block.progress)

    def _some(self, integers: Sequence[int], data: bytes, columns: Sequence[int]) -> pl.DataFrame | None:
        """Parse a text that has only some of the columns and no quotes, or return None at a bad cell."""
        for own in dict.fromkeys([tuple(j for j, at in enumerate(columns) if at in integers), ()]):
            with suppress(pl.exceptions.PolarsError):
                return self._polars(data, len(columns), False, own)
        return None

    def _may_have_header(self, batch: Batch) -> bool:
        """Return whether every coded column has its own name among its values."""
        values = ((self.names[at], cells) for at, cells in batch.values.items())
        return self.has_header and all(
            name in {(cell or "").strip(PADDING) for cell in cells} for name, cells in values
        )

    def _note_swallowed_rows(self, block: ByteBlock, frame: pl.DataFrame) -> None:
        """Note a quoted cell that seems to hold whole rows.

        A stray quote at the start of a cell, and another at the end of a later one, are valid CSV.
        """
        if frame.width == 1 or b'"' not in block.data or _count(block.data, b"\n") <= frame.height:
            return
        two_rows = rf"(?:\n.*{self.between_cells}.*){{2}}"
        suspects = (cells.filter(cells.str.contains(two_rows)) for cells in frame if cells.dtype == pl.String)
        if not any(self._holds_rows(cell) for cells in suspects for cell in cells):
            return
        for offset, cell in self.dialect.quoted_cells(block.data):
            if self._holds_rows(text := cell.decode()):
                lines = text.count("\n") + 1
                note(
                    f"{self.file.place(block.offset + offset)}: a quote opens a cell of {lines:,} lines that "
                    "look like rows, but were read as one. If the quote is part of the text, double it and "
                    "put quotes around its cell."
                )
                return

    def _holds_rows(self, cell: str) -> bool:
        """Return whether nearly all of a cell's lines split as rows do. Its first and last make one row."""
        if cell.count("\n") < SWALLOWED_ROWS:
            return False
        first, *inner, last = cell.split("\n")
        lines = list(filter(str.strip, [last + first, *inner]))
        delimiter, between = self.dialect.delimiter.decode(), len(self.names) - 1
        rows = [line for line in lines if line.count(delimiter) == between]
        if len(rows) < max(SWALLOWED_ROWS, 0.9 * len(lines)):
            return False
        return sum(bool(re.search(self.between_cells, row)) for row in rows) > len(rows) / 2

    def _may_repeat_header(self, block: ByteBlock, frame: pl.DataFrame) -> bool:
        """Return whether the header may recur. Searching a small file's bytes is quicker than Polars."""
        if self.is_large:
            return pl.Int64 not in frame.dtypes
        return max(self.names, key=len).partition('"')[0].encode() in block.data

    def _as_text(self, block: ByteBlock) -> pl.DataFrame:
        tiny = not self.is_large and len(block.data) < TINY_BYTES
        frame = None if tiny else self._strict(block.data)
        return self._from_records(self._records(block)) if frame is None else frame

    def extents(self) -> Sequence[Extent]:
        if not self.file.seekable:
            return [None]
        return [(block.offset, block.offset + len(block.data)) for block in self._blocks(None)]

    def sample(self, rows: int) -> pl.DataFrame:
        size = self.file.raw.size - self.start
        wanted = min(SAMPLE_BYTES, rows * self.row_bytes * 5 // 4)
        if not self.file.seekable or size <= max(reader.BATCH_BYTES, 2 * wanted):
            return super().sample(rows)
        window = wanted // WINDOWS + 3 * self.row_bytes
        count = max(2, min(WINDOWS, min(size, SAMPLE_BYTES) // window))
        # The windows stop short of any notes and totals.
        pieces, last = [], max(self.start, self.file.raw.size - min(END_BYTES, size // 100) - window)
        with open(self.file.raw.path, "rb") as file:
            for offset in np.linspace(self.start, last, count):
                file.seek(int(offset))
                pieces.append(self.dialect.whole_records(self.file.with_newlines(file.read(window))))
        # A fault is left for the reading proper, which knows its line.
        data = b"".join(pieces).decode(errors="replace").encode()
        frame = self._strict(data)
        if frame is None:
            records = (cells for _, cells in self.dialect.records(data) if len(cells) == len(self.names))
            frame = self._from_records(records)
        if frame.height * 4 < min(rows, wanted // self.row_bytes):
            return super().sample(rows)  # The first rows were no guide to the rest.
        frame = without_repeated_header(self.name, frame, self.names) if self.has_header else frame
        return frame[np.linspace(0, frame.height - 1, min(rows, frame.height)).astype(int)]

    def _blocks(self, extent: Extent) -> Iterator[ByteBlock]:
        """Yield the blocks. The file's last is never short, so it holds any notes with rows above them."""
        # A short cell takes several times its room once it is parsed, so a file of those gets smaller blocks.
        size = min(reader.BATCH_BYTES, int(reader.BATCH_CELLS * max(self.row_bytes / len(self.names), 1)))
        blocks = self.file.blocks(self.dialect.last_record_end, extent or (self.start, -1), size)
        for block in blocks:
            # Near the end, each block waits for the next. A file may take four bytes for one of text.
            while (1 - block.progress) * self.file.raw.size < 4 * END_BYTES and (later := next(blocks, None)):
                if later.last and len(later.data) < min(size, END_BYTES):
                    later = later._replace(data=block.data + later.data, offset=block.offset)
                else:
                    yield block
                block = later
            yield block

    def _without_notes(self, block: ByteBlock) -> ByteBlock:
        last_lines = b"\n".join(block.data[-END_BYTES:].rsplit(b"\n", END_LINES)[-END_LINES:])
        if not self.layout.may_hold_notes(_texts(self.dialect.records(last_lines))):
            return block
        start = self.dialect.last_record_end(block.data[:-END_BYTES])
        records = list(self.dialect.records(block.data[start:]))
        end = table_end(self.name, _texts(records), self.layout)
        return block._replace(data=block.data[: start + records[end][0]]) if end < len(records) else block

    def _without_blank_end(self, block: ByteBlock) -> ByteBlock:
        """Drop the bare delimiters that spreadsheets save below a table, and a closing code fence."""
        filled = len(block.data.rstrip(b" \r\n`\x1a" + self.dialect.delimiter))
        end = block.data.find(b"\n", filled) + 1
        if not end or len(self.names) == 1 or (not filled and block.offset == self.start):
            return block
        if self.dialect.delimiter in block.data[end:]:
            note(f"{self.name}: skipped the rows of empty cells at its end.")
        return block._replace(data=block.data[: end if filled else 0])

    def _strict(self, data: bytes, integers: Sequence[int] = ()) -> pl.DataFrame | None:
        """Return the rows if the text is strict CSV with no blank or short row, and otherwise None."""
        width, delimiter = len(self.names), self.dialect.delimiter
        has_quotes = self.dialect.quotes and b'"' in data
        # Polars runs the rows between two stray quotes together, and drops the inner quotes of "a "b" c".
        if self.dialect.gap or (
            has_quotes and (self.dialect.backslashes or not _quotes_pair_up(data, delimiter))
        ):
            return None
        # Polars pads short rows, which in a wide table could take any amount of memory.
        if _count(data, b"\n") * width > 2 * len(data):
            return None
        try:
            frame = self._polars(data, width, has_quotes, integers)
        except pl.exceptions.PolarsError:
            return None
        if frame.to_series(width - 1).has_nulls():
            between = _count(data, delimiter)
            if has_quotes:
                inside = pl.all().cast(pl.String).str.count_matches(delimiter.decode(), literal=True).sum()
                between -= sum(frame.select(inside).row(0))
            if between != frame.height * (width - 1):
                return None
        if has_quotes and b'""' in data:  # A cell that is empty is missing, in quotes too.
            cells = pl.col(pl.String)
            return frame.with_columns(pl.when(cells.str.len_bytes() > 0).then(cells).name.keep())
        return frame

    def _polars(self, data: bytes, width: int, quotes: bool, integers: Sequence[int]) -> pl.DataFrame:
        schema = text_schema(width) | {str(at + 1): pl.Int64() for at in integers}
        delimiter = self.dialect.delimiter
        # Polars treats the start of its input specially: it skips blank lines, looks for the marks of packed
        # files, and makes a column for each cell of the first line, however many.
        guarded = not data[:1].isalnum() or data.startswith(b"x") or data.find(b"\n", 0, 2**20) < 0
        frame = pl.read_csv(
            delimiter.join([b"0"] * len(schema)) + b"\n" + data if guarded else data,
            has_header=False,
            schema=schema,
            separator=delimiter.decode(),
            quote_char='"' if quotes else None,
        )
        return frame.slice(1) if guarded else frame

    def _records(self, block: ByteBlock) -> Iterator[list[bytes]]:
        """Yield the block's rows, all of the table's width."""
        self.file.decode(block)
        width, short, padding = len(self.names), None, 0
        for offset, cells in self.dialect.records(block.data, blank=width == 1):
            if len(cells) == 1 < width and not cells[0].strip(b" \t\x1a"):
                continue
            if len(cells) != width:
                if (len(cells) == 1 or self.dialect.gap) and REMARK.fullmatch(b" ".join(cells)):
                    note(f"{self.name}: skipped lines that start with #, draw a rule or count the rows.")
                    continue
                if self.dialect.gap:  # Any cell may be the one that is lacking.
                    raise InputError(
                        f"{self._ragged(block.offset + offset, cells)}. Write ? in each empty cell, and "
                        "put quotes around any cell that holds spaces."
                    )
                if any(cell.strip() for cell in cells[width:]) or padding > len(block.data) + 2**20:
                    raise InputError(
                        f"{self._ragged(block.offset + offset, cells)}. Mend the row, put quotes around "
                        "any cell that holds the delimiter, or give `delimiter=`."
                    )
                if len(cells) < width and not short:
                    short = self._ragged(block.offset + offset, cells)
                padding += max(0, width - len(cells))
                cells = cells[:width] + [b""] * (width - len(cells))
            yield cells
        if strays := self.dialect.quoting(block.data)[1]:
            note(
                f"{self.file.place(block.offset + strays[0])}: a cell starts with a quote, but does not end "
                "with its match. Such quotes were read as ordinary characters."
            )
        if short:
            note(f"{short}. The cells that short rows lack at their end are taken as missing.")

    def _from_records(self, records: Iterator[list[bytes]]) -> pl.DataFrame:
        step, frames = max(100, 2**18 // len(self.names)), []
        while rows := [[cell.decode() or None for cell in cells] for cells in islice(records, step)]:
            frames.append(self.frame(rows))
        return pl.concat(frames or [self.frame([])])

    def _ragged(self, offset: int, cells: list[bytes]) -> str:
        delimiter = self.dialect.delimiter.decode()
        split = "" if delimiter == NO_DELIMITER else f", split at {quoted(delimiter)},"
        return f"{self.file.place(offset)}: the row{split} has {len(cells):,} cells, not {len(self.names):,}"


def _texts(records: Iterable[tuple[int, list[bytes]]]) -> list[list[str]]:
    return [[cell.decode(errors="replace") for cell in cells] for _, cells in records]


def _are_integers(cells: pl.Series) -> bool:
    return cells.cast(pl.Int64, strict=False).null_count() == cells.null_count()


def _lacks_first_name(names: Sequence[str], rows: list[list[str]]) -> bool:
    """Return whether every row has one cell more than the header, and not just a delimiter at its end."""
    rows = [row for row in rows if any(row)]
    longer = len(rows) > 1 and all(len(row) == len(names) + 1 for row in rows)
    # Text that follows a comma in a sentence starts with a space.
    prose = any(row[-1].startswith(" ") for row in rows)
    return longer and len(names) > 1 and not prose and any(row[-1].strip() for row in rows)


def _quotes_pair_up(data: bytes, delimiter: bytes) -> bool:
    """Return whether quotes by turns open and close a cell. A doubled quote does one and then the other."""
    array, seen = np.frombuffer(data, np.uint8), 0
    for at in range(0, len(data), CACHED_BYTES):
        beside = np.flatnonzero(array[at : at + CACHED_BYTES] == ord('"'))
        beside[seen % 2 :: 2] += at - 1
        beside[1 - seen % 2 :: 2] += at + 1
        seen += len(beside)
        if array.take(beside, mode="clip").tobytes().translate(None, delimiter + b'"\r\n'):
            return False
    return seen % 2 == 0


def _count(data: bytes, byte: bytes) -> int:
    """Return how often a byte occurs, several times faster than `bytes.count`."""
    array, step = np.frombuffer(data, np.uint8), CACHED_BYTES
    return sum(int(np.count_nonzero(array[at : at + step] == byte[0])) for at in range(0, len(data), step))
