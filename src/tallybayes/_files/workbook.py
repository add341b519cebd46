"""Read one sheet of a workbook (xlsx, xls, xlsb or ods), as text."""

import datetime
import os
import re
import zipfile
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

from tallybayes._columns.cells import folded
from tallybayes._errors import InputError, listing, note, quoted, suggestion
from tallybayes._files.decoding import DAMAGE
from tallybayes._files.footnotes import Layout, table_end
from tallybayes._files.header import TITLE_ROWS, TOTALS, Hints, Sheet, by_name_or_position, find_header
from tallybayes._files.open_document import as_duration, duration_columns
from tallybayes._files.reader import unambiguous
from tallybayes._files.sheet_loader import LoadError, SheetLoader, sheet_loader

WORKBOOK_BYTES = 400 * 2**20  # This limits the unpacked file, and also the text of a sheet's cells.
SHEET_CELLS = 12_000_000  # A sheet is read whole, as the rectangle around its filled cells.
# Loading may take what a nearly empty sheet of that many cells needs, and some more for each unpacked byte.
FREE_MEMORY, MEMORY_PER_BYTE = 600 * 2**20, 6
SHRINK = "Delete any stray cell far from the table, and any long text that is repeated, or save it as CSV."
# This finds a formula's column, and the number stored with it. Programs that cannot compute store none, or 0.
FORMULA_CELL = re.compile(rb'<c r="([A-Z]+)\d+"(?![^<>]*t="str")[^<>]*><f\b[^<]*(?:</f>)?(?:<v>([^<]*))?')


class Merge(NamedTuple):
    top: int
    bottom: int  # Like `right`, this is one past the last.
    left: int
    right: int


def open_workbook(path: str, name: str, hints: Hints) -> Sheet:
    memory = FREE_MEMORY
    try:
        memory += MEMORY_PER_BYTE * _unpacked_size(path, name)
        with sheet_loader(path, memory) as book:
            cells, merges = _cells(book, _choose_sheet(book, name, hints), path, name)
    except MemoryError:
        raise InputError(
            f"{name} takes over {memory >> 20:,} MB to open, which is the limit for its size. {SHRINK}"
        ) from None
    except InputError:
        raise
    except (LoadError, RuntimeError, ValueError, LookupError, ExpatError, *DAMAGE) as error:
        raise InputError(
            f"{name} is not a readable workbook ({str(error).partition(chr(10))[0]}). "
            "Save it again as xlsx or CSV, without a password."
        ) from None
    # A title or a group's name that was spread across its columns would look like the header.
    _spread(name, cells, [merge for merge in merges if merge.right == merge.left + 1])
    used = [at for at, row in enumerate(cells) if any(map(str.strip, row))]
    header = find_header(name, [cells[at] for at in used], hints)
    start = used[header.first_row] if header.first_row < len(used) else len(cells)
    names = header.names or [""] * len(cells[0])
    end = start + table_end(name, cells[start:], Layout(len(names), hints.label_position(names)))
    _spread(name, cells, merges)
    return Sheet(name, [cells[at] for at in used if at < end], header)


def _unpacked_size(path: str, name: str) -> int:
    """Return the size of a workbook's parts, unless it is too large. Note formulas that have no value."""
    if not zipfile.is_zipfile(path):
        return _checked_size(name, os.path.getsize(path))
    with zipfile.ZipFile(path) as archive:
        size = _checked_size(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            formulas = set[tuple[str, bytes]]()
            with archive.open(member) as part:
                while chunk := part.read(2**22):
                    if b"<f" in chunk:
                        found = FORMULA_CELL.findall(chunk, 0, chunk.rfind(b"</c>"))
                        formulas.update((letters.decode(), value[:2]) for letters, value in found)
            all_zero = all(value == b"0" for _, value in formulas)
            if uncomputed := sorted({letters for letters, value in formulas if all_zero or not value}):
                note(
                    f"{name}: formulas in the columns {listing(uncomputed)} seem not to have been computed, "
                    f"and read as {'0' if all_zero else 'missing'}. Open it in a spreadsheet, and save it."
                )
    return size


def _checked_size(name: str, size: int) -> int:
    if size > WORKBOOK_BYTES:
        raise InputError(f"{name} unpacks to over {WORKBOOK_BYTES >> 20} MB, which is the limit. {SHRINK}")
    return size


def _choose_sheet(book: SheetLoader, name: str, hints: Hints) -> str:
    """Return the sheet asked for, or else the visible one that names most known columns, or the largest."""
    names = list(book.visible)
    if (wanted := hints.sheet) is not None:
        if (found := by_name_or_position(wanted, names)) is None:
            raise InputError(f"{name} has no sheet {quoted(wanted)}. {suggestion(wanted, names)}")
        return found

    def merit(sheet: str) -> tuple[int, int]:
        top = book.load(sheet, TITLE_ROWS)
        matches = max((hints.matches([*map(_text, row)]) for row in top.rows), default=0)
        return matches, top.width > 1 if matches else top.height * top.width

    if not names:
        raise InputError(f"{name} has no sheet of cells. Give a file that has rows.")
    best = max([each for each in names if book.visible[each]] or names, key=merit)
    if others := [other for other in names if other != best]:
        note(f"{name}: read the sheet {quoted(best)}, not {listing(others)}. Choose another with `sheet=`.")
    return best


def _cells(book: SheetLoader, sheet: str, path: str, name: str) -> tuple[list[list[str]], list[Merge]]:
    _, (y, x), height, width, ranges = book.load(sheet, 0)
    merges = [
        Merge(top - y, min(bottom - y + 1, height), left - x, min(right - x + 1, width))
        for (top, left), (bottom, right) in ranges
        if y <= top <= bottom and x <= left <= right and top - y < height and left - x < width
    ]
    # Only in a damaged file do merged cells overlap, and so outnumber the sheet's.
    merged = sum((merge.bottom - merge.top) * (merge.right - merge.left) for merge in merges)
    if max(height * width, merged) > SHEET_CELLS:
        raise InputError(
            f"{name} has a sheet that spans over {SHEET_CELLS:,} cells, which is the limit. "
            "Delete any stray cell far from the table, or save the sheet as CSV."
        )
    rows = book.load(sheet).rows
    durations = {at - x for run in duration_columns(path, sheet) for at in run[:width] if 0 <= at - x < width}
    for row in rows:
        for at in durations:
            row[at] = as_duration(row[at])
        row[:] = map(_text, row)
    return rows, merges


def _spread(name: str, rows: list[list[str]], merges: list[Merge]) -> None:
    """Give merged cells their value, which only the first holds, unless it is a remark or heads totals.

    A text counts towards the limit in each cell that holds it, however the file stores it.
    """
    for top, bottom, left, right in merges:
        value = rows[top][left]
        if (any(rows[top][:left]) or any(rows[top][right:])) and folded(value) not in TOTALS:
            for row in rows[top:bottom]:
                row[left:right] = [value] * (right - left)
    _checked_size(name, sum(sum(map(len, row)) for row in rows))


def _text(cell: Any) -> str:
    if type(cell) is datetime.timedelta:
        cell = cell.total_seconds()
    if type(cell) is float:
        return unambiguous(repr(cell).removesuffix(".0"))
    if type(cell) is bool:
        return str(cell).lower()
    return f"{cell} 00:00:00" if type(cell) is datetime.date else str(cell)
