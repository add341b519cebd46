"""Read one sheet of a workbook (xlsx, xls, xlsb or ods), as text."""

import datetime
import re
import zipfile
from typing import Any, NamedTuple

import python_calamine as calamine

from tallybayes._columns.cells import folded
from tallybayes._errors import InputError, listing, note, quoted, suggestion
from tallybayes._files.decoding import DAMAGE
from tallybayes._files.header import TITLE_ROWS, TOTALS, Hints, Sheet, by_name_or_position, find_header
from tallybayes._files.reader import unambiguous

# A sheet is read whole, as a rectangle from A1 to its furthest cell.
WORKBOOK_BYTES = 400 * 2**20
SHEET_CELLS = 12_000_000
FILLED_CELL = re.compile(rb'c [^<>]*?\br="([A-Z]+)([0-9]+)"[^<>/]*>')
# This finds a formula's column, and the number stored with it. Programs that cannot compute store none, or 0.
FORMULA_CELL = re.compile(rb'<c r="([A-Z]+)\d+"(?![^<>]*t="str")[^<>]*><f\b[^<]*(?:</f>)?(?:<v>([^<]*))?')


class Merge(NamedTuple):
    top: int
    bottom: int  # Like `right`, this is one past the last.
    left: int
    right: int


def open_workbook(path: str, name: str, hints: Hints) -> Sheet:
    try:
        if zipfile.is_zipfile(path):
            _check_parts(path, name)
        with open(path, "rb") as file:  # A path would be judged by its extension.
            book = calamine.CalamineWorkbook.from_filelike(file)
        cells, merges = _cells(_choose_sheet(book, name, hints))
    except (calamine.CalamineError, RuntimeError, *DAMAGE) as error:
        raise InputError(
            f"{name} is not a readable workbook ({str(error).partition(chr(10))[0]}). "
            "Save it again as xlsx or CSV, without a password."
        ) from None
    # A title or a group's name that was spread across its columns would look like the header.
    _spread(cells, [merge for merge in merges if merge.right == merge.left + 1])
    rows = [row for row in cells if any(map(str.strip, row))]
    header = find_header(name, rows, hints)
    _spread(cells, merges)
    return Sheet(name, rows, header)


def _check_parts(path: str, name: str) -> None:
    """Refuse a workbook that is too large, and note formulas that were never computed."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > WORKBOOK_BYTES:
            raise InputError(
                f"{name} unpacks to over {WORKBOOK_BYTES >> 20} MB, which is the limit. Save it as CSV."
            )
        for member in archive.infolist():
            rows, columns, tail, formulas = 0, 0, b"", set[tuple[str, bytes]]()
            with archive.open(member) as part:
                while chunk := part.read(2**22):
                    if cells := FILLED_CELL.findall(tail + chunk):
                        rows = max(rows, int(cells[-1][1][:12]))
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                    if b"<f" in chunk:
                        found = FORMULA_CELL.findall(chunk, 0, chunk.rfind(b"</c>"))
                        formulas.update((letters.decode(), value[:2]) for letters, value in found)
                    tail = chunk[-200:]
                    if rows * columns > SHEET_CELLS:
                        raise InputError(
                            f"{name} has a sheet that spans over {SHEET_CELLS:,} cells, which is the limit. "
                            "Delete any stray cell far from the table, or save the sheet as CSV."
                        )
            all_zero = all(value == b"0" for _, value in formulas)
            if uncomputed := sorted({letters for letters, value in formulas if all_zero or not value}):
                note(
                    f"{name}: formulas in the columns {listing(uncomputed)} seem not to have been computed, "
                    f"and read as {'0' if all_zero else 'missing'}. Open it in a spreadsheet, and save it."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:5])))


def _choose_sheet(book: Any, name: str, hints: Hints) -> Any:
    """Return the sheet asked for, or else the visible one that names most known columns, or the largest."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if (wanted := hints.sheet) is not None:
        if (found := by_name_or_position(wanted, names)) is None:
            raise InputError(f"{name} has no sheet {quoted(wanted)}. {suggestion(wanted, names)}")
        return _load_sheet(book, found)

    def merit(sheet: Any) -> tuple[int, int]:
        top = (list(map(_text, row)) for row in sheet.to_python(nrows=TITLE_ROWS))
        matches = max(map(hints.matches, top), default=0)
        return matches, sheet.width > 1 if matches else sheet.height * sheet.width

    visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible] or names
    if not visible:
        raise InputError(f"{name} has no sheet of cells. Give a file that has rows.")
    best = max((_load_sheet(book, each) for each in visible), key=merit)
    if others := [other for other in names if other != best.name]:
        note(
            f"{name}: read the sheet {quoted(best.name)}, not {listing(others)}. "
            "Choose another with `sheet=`."
        )
    return best


def _load_sheet(book: Any, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # An ods file raises this.
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _cells(sheet: Any) -> tuple[list[list[str]], list[Merge]]:
    try:
        ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        ranges = []
    rows = sheet.to_python()
    for row in rows:
        row[:] = map(_text, row)
    y, x = sheet.start or (0, 0)
    return rows, [
        Merge(top - y, bottom - y + 1, left - x, min(right - x + 1, sheet.width))
        for (top, left), (bottom, right) in ranges
        if 0 <= top - y < len(rows) and 0 <= left - x < sheet.width
    ]


def _spread(rows: list[list[str]], merges: list[Merge]) -> None:
    """Give merged cells their value, which only the first holds, unless it is a remark or heads totals."""
    for top, bottom, left, right in merges:
        value = rows[top][left]
        if (any(rows[top][:left]) or any(rows[top][right:])) and folded(value) not in TOTALS:
            for row in rows[top:bottom]:
                row[left:right] = [value] * (right - left)


def _text(cell: Any) -> str:
    if type(cell) is float:
        return unambiguous(repr(cell).removesuffix(".0"))
    if type(cell) is bool:
        return str(cell).lower()
    return f"{cell} 00:00:00" if type(cell) is datetime.date else str(cell)
