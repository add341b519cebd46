"""CSV and TSV. Polars parses every block; one that is not strict CSV is first rewritten so that it is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from .._errors import InputError, note, quoted
from .._threads import two_at_once
from . import reader
from .dialect import NO_DELIMITER, choose_dialect
from .header import NUMBER, TOP_ROWS, Hints, find_header
from .reader import SAMPLE_BYTES, Batch, Reader, ReadOptions, Span, check_width, text_schema
from .rows import without_repeated_header, without_totals
from .text import HEAD_BYTES, Block, TextFile

PROBE_BYTES = 2**18  # from which the style of quoting is judged
WINDOWS = 500  # places from which a large file is sampled


class Delimited(Reader):
    def __init__(self, file: TextFile, options: ReadOptions, hints: Hints) -> None:
        self.file, self.name = file, file.name
        head = file.head()
        self.dialect = dialect = choose_dialect(head[:PROBE_BYTES], options.delimiter, hints)
        self.decimal_mark = "," if dialect.delimiter == b";" else "."
        check_width(self.name, head.partition(b"\n")[0].count(dialect.delimiter) // 2)
        head = next(file.blocks(dialect.last_record_end, size=HEAD_BYTES)).data
        top = list(islice(dialect.records(head), TOP_ROWS))
        rows = [[cell.decode(errors="replace") for cell in cells] for _, cells in top]
        header, first = find_header(self.name, rows, options.header, hints)
        self.has_header = header is not None
        self.names = header or [""] * _usual_width(rows[first:])
        check_width(self.name, len(self.names))
        skipped = top[first][0] if first < len(top) else len(head)
        self.start = file.start + skipped
        file.decode(Block(head[:skipped], file.start, 0, last=False))
        self.row_bytes = max(1, (top[-1][0] - skipped) // max(1, len(top) - first - 1))
        # Polars would keep or drop the quotes of such cells without complaint.
        quoting = dialect.quoting(head[: dialect.last_record_end(head[:PROBE_BYTES])])
        padded = len(rows[first - 1]) > 1 and rows[first - 1][1].startswith(" ") and first > 0
        self.loose_quotes = dialect.backslashes or quoting.padded or padded or bool(quoting.strays)

    def read(self, span: Span = None) -> Iterator[Batch]:
        return self.read_quickly(span, ())

    def read_quickly(self, span: Span, integers: Sequence[int]) -> Iterator[Batch]:
        # A repeated header must fail the quick parse, so that it is found below.
        words = [name for at in integers if (name := self.names[at].strip()) and not NUMBER.fullmatch(name)]
        quick = words if self.has_header else integers

        def attempt(block: Block) -> pl.DataFrame | None:
            return None if block.last else self._strict(block.data, integers if quick else ())

        # Polars leaves cores idle at the start and the end of a block.
        for block, frame in two_at_once(attempt, self._blocks(span)):
            if quick and frame is not None:
                yield Batch(frame, block.progress)
                continue
            if block.last:
                block = self._without_blank_end(block)
            if quick or block.last:  # any other block has been tried as text already
                frame = self._strict(block.data, check_quotes=block.last)
            if frame is None:
                frame = self._polars(self._rewritten(block))
            if self.has_header:
                frame = without_repeated_header(self.name, frame, self.names)
            yield Batch(without_totals(self.name, frame) if block.last else frame, block.progress)

    def spans(self) -> Sequence[Span]:
        if not self.file.seekable:
            return [None]
        return [(block.offset, block.offset + len(block.data)) for block in self._blocks(None)]

    def sample(self, rows: int) -> pl.DataFrame:
        size = self.file.size - self.start
        wanted = min(SAMPLE_BYTES, rows * self.row_bytes * 5 // 4)
        if not self.file.seekable or size <= max(reader.BATCH_BYTES, 2 * wanted):
            return super().sample(rows)
        window = wanted // WINDOWS + 3 * self.row_bytes
        count = max(2, min(WINDOWS, min(size, SAMPLE_BYTES) // window))
        pieces = []
        with open(self.file.path, "rb") as file:
            for offset in np.linspace(self.start, max(self.start, self.file.size - window), count):
                file.seek(int(offset))
                data = file.read(window)
                pieces.append(
                    self.dialect.whole_records(data.replace(b"\r", b"\n") if self.file.bare_returns else data)
                )
        # A fault is left for the reading proper, which knows its line.
        data = b"".join(pieces).decode(errors="replace").encode()
        frame = self._strict(data)
        if frame is None:
            records = (cells for _, cells in self.dialect.records(data) if len(cells) == len(self.names))
            frame = self._polars(b"".join(map(self._strict_line, records)))
        if frame.height * 4 < min(rows, wanted // self.row_bytes):
            return super().sample(rows)  # the first rows were no guide to the rest
        frame = without_repeated_header(self.name, frame, self.names) if self.has_header else frame
        return frame[np.linspace(0, frame.height - 1, min(rows, frame.height)).astype(int)]

    def _blocks(self, span: Span) -> Iterator[Block]:
        return self.file.blocks(self.dialect.last_record_end, span or (self.start, -1))

    def _without_blank_end(self, block: Block) -> Block:
        """Drop the bare delimiters that spreadsheets save below a table, and a closing code fence."""
        filled = len(block.data.rstrip(b" \r\n`" + self.dialect.delimiter))
        end = block.data.find(b"\n", filled) + 1
        if not end or len(self.names) == 1 or (not filled and block.offset == self.start):
            return block
        if self.dialect.delimiter in block.data[end:]:
            note(f"{self.name}: skipped the rows of empty cells at its end.")
        return replace(block, data=block.data[: end if filled else 0])

    def _strict(
        self, data: bytes, integers: Sequence[int] = (), check_quotes: bool = False
    ) -> pl.DataFrame | None:
        """The rows, if the text is strict CSV with no blank or short row."""
        width, delimiter = len(self.names), self.dialect.delimiter
        has_quotes = self.dialect.quotes and b'"' in data
        # Polars pads short rows, which in a wide table could take any amount of memory.
        lines = _count(data, b"\n")
        if (has_quotes and self.loose_quotes) or lines * width > 2 * len(data):
            return None
        try:
            frame = self._polars(data, has_quotes, integers)
        except pl.exceptions.PolarsError:
            return None
        # Polars runs the rows between two stray quotes together, and drops the inner quotes of "a "b" c".
        # Looking for the second fault in every block would slow clean files.
        joined = frame.height < lines + (not data.endswith(b"\n"))
        if has_quotes and (joined or check_quotes) and not _quotes_pair_up(data, delimiter):
            return None
        if frame.to_series(width - 1).has_nulls():
            between = _count(data, delimiter)
            if has_quotes:
                inside = pl.all().cast(pl.String).str.count_matches(delimiter.decode(), literal=True).sum()
                between -= sum(frame.select(inside).row(0))
            if between != frame.height * (width - 1):
                return None
        return frame

    def _polars(self, data: bytes, quotes: bool = True, integers: Sequence[int] = ()) -> pl.DataFrame:
        schema = text_schema(len(self.names)) | {str(at + 1): pl.Int64() for at in integers}
        if not data:
            return pl.DataFrame(schema=schema)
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

    def _rewritten(self, block: Block) -> bytes:
        self.file.decode(block)
        width, strict = len(self.names), bytearray()
        short = None
        for offset, cells in self.dialect.records(block.data, blank=width == 1):
            if len(cells) == 1 < width and not cells[0].strip(b" \t\x1a"):
                continue
            if len(cells) != width:
                if len(cells) == 1 and cells[0].startswith(b"#"):
                    note(f"{self.name}: skipped comment lines, which start with #.")
                    continue
                if any(cell.strip() for cell in cells[width:]) or len(strict) > 2 * len(block.data) + 2**20:
                    raise InputError(
                        f"{self._ragged(block.offset + offset, cells)}. Mend the row, put quotes around "
                        "any cell that holds the delimiter, or give --delimiter."
                    )
                if len(cells) < width and not short:
                    short = self._ragged(block.offset + offset, cells)
                cells = cells[:width] + [b""] * (width - len(cells))
            strict += self._strict_line(cells)
        if strays := self.dialect.quoting(block.data).strays:
            note(
                f"{self.file.place(block.offset + strays[0])}: a cell starts with a quote, but does not end "
                "with its match. Such quotes were read as ordinary characters."
            )
        if short:
            note(f"{short}. The cells that short rows lack at their end are taken as missing.")
        return bytes(strict)

    def _strict_line(self, cells: list[bytes]) -> bytes:
        delimiter = self.dialect.delimiter
        line = delimiter.join(cells)
        if b'"' in line or b"\n" in line or line.count(delimiter) >= len(cells):
            line = delimiter.join([b'"%s"' % cell.replace(b'"', b'""') if cell else cell for cell in cells])
        return line + b"\n"

    def _ragged(self, offset: int, cells: list[bytes]) -> str:
        delimiter = self.dialect.delimiter.decode()
        split = "" if delimiter == NO_DELIMITER else f", split at {quoted(delimiter)},"
        return f"{self.file.place(offset)}: the row{split} has {len(cells):,} cells, not {len(self.names):,}"


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(len(row) for row in rows if any(map(str.strip, row))).most_common(1)[0][0]


def _quotes_pair_up(data: bytes, delimiter: bytes) -> bool:
    """Whether quotes by turns open and close a cell. A doubled quote does one and then the other."""
    array = np.frombuffer(data, np.uint8)
    beside = np.flatnonzero(array == ord('"'))
    beside[::2] -= 1
    beside[1::2] += 1
    return not array.take(beside, mode="clip").tobytes().translate(None, delimiter + b'"\r\n')


def _count(data: bytes, byte: bytes) -> int:
    """Several times faster than bytes.count, in steps that stay in the cache."""
    array, step = np.frombuffer(data, np.uint8), 2**18
    return sum(int(np.count_nonzero(array[at : at + step] == byte[0])) for at in range(0, len(data), step))
