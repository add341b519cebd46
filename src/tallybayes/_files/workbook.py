"""One sheet of an xlsx workbook, as text."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import polars as pl

from .._errors import InputError, listing, note, quoted, suggestion
from . import reader
from .header import TITLE_ROWS, TOP_ROWS, Hints, find_column, find_header
from .reader import Batch, Reader, ReadOptions, Span, positions
from .rows import without_repeated_header, without_totals

# A sheet is read whole, as a rectangle from A1 to its furthest cell.
WORKBOOK_BYTES = 400 * 2**20
SHEET_CELLS = 12_000_000
FILLED_CELL = re.compile(rb'c [^<>]*?\br="([A-Z]+)([0-9]+)"[^<>/]*>')


class Workbook(Reader):
    decimal_mark = "."

    def __init__(self, path: str, name: str, options: ReadOptions, hints: Hints) -> None:
        import fastexcel

        self.name = name
        try:
            _check_size(path, name)
            with open(path, "rb") as file:  # as bytes, because a path would be judged by its extension
                book = fastexcel.read_excel(file.read())
            frame = _exact(book, *_choose_sheet(book, name, options.sheet, hints))
        except (
            fastexcel.FastExcelError,
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
        ) as error:
            raise InputError(
                f"{name} is not a readable xlsx workbook ({str(error).partition(chr(10))[0]}). "
                "Save it again, or unpack it if it is a zip archive."
            ) from None
        frame.columns = positions(frame.width)
        if frame.width:
            frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
        header, first = find_header(name, _top(frame, TOP_ROWS), options.header, hints)
        self.has_header, self.names = header is not None, header or [""] * frame.width
        self.frame = without_totals(name, without_repeated_header(name, frame.slice(first), self.names))

    def read(self, span: Span = None) -> Iterator[Batch]:
        height, step = self.frame.height, max(1, reader.BATCH_BYTES // 16 // self.frame.width)
        for start in range(0, height, step):
            yield Batch(self.frame.slice(start, step), min(1, (start + step) / height))


def _check_size(path: str, name: str) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > WORKBOOK_BYTES:
            raise InputError(
                f"{name} unpacks to over {WORKBOOK_BYTES >> 20} MB, which is the limit. Save it as CSV."
            )
        for member in archive.infolist():
            rows, columns, tail = 0, 0, b""
            with archive.open(member) as part:
                while chunk := part.read(2**22):
                    if cells := FILLED_CELL.findall(tail + chunk):
                        rows = max(rows, int(cells[-1][1][:12]))
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                    tail = chunk[-200:]
                    if rows * columns > SHEET_CELLS:
                        raise InputError(
                            f"{name} has a sheet that spans over {SHEET_CELLS:,} cells, which is the limit. "
                            "Delete any stray cell far from the table, or save the sheet as CSV."
                        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:5])))


def _choose_sheet(book: Any, name: str, wanted: str | None, hints: Hints) -> tuple[str, pl.DataFrame]:
    """The sheet that was asked for; or else the first that names the most known columns, or the largest."""
    sheets = book.sheet_names
    if wanted is not None:
        sheet = find_column(wanted, sheets)
        if sheet is None:
            raise InputError(f"{name} has no sheet {quoted(wanted)}. {suggestion(wanted, sheets)}")
        return sheet, _load(book, sheet, "string")

    def merit(candidate: tuple[str, pl.DataFrame]) -> tuple[int, int]:
        frame = candidate[1]
        matches = max(map(hints.matches, _top(frame, TITLE_ROWS)), default=0)
        return matches, frame.width > 1 if matches else frame.height * frame.width

    sheet, frame = max(((sheet, _load(book, sheet, "string")) for sheet in sheets), key=merit)
    if others := [other for other in sheets if other != sheet]:
        note(f"{name}: read the sheet {quoted(sheet)}, not {listing(others)}. Choose another with --sheet.")
    return sheet, frame


def _load(book: Any, sheet: str, dtype: str) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, dtypes=dtype).to_polars()


def _exact(book: Any, sheet: str, text: pl.DataFrame) -> pl.DataFrame:
    """fastexcel rounds numbers when it gives them as text: put back those that it changed."""
    columns = []
    for cells, numbers in zip(text, _load(book, sheet, "float"), strict=True):
        rounded = (cells.cast(pl.Float64, strict=False) != numbers).fill_null(False)
        columns.append(numbers.cast(pl.String).zip_with(rounded, cells))
    return pl.DataFrame(columns)


def _top(frame: pl.DataFrame, rows: int) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in frame.head(rows).rows()]
