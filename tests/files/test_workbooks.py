"""Workbooks' durations, the places of their parts, and small ones that ask for much memory."""

import io
import struct
import sys
from datetime import time, timedelta

import pytest
import xlsxwriter
from files.archives import zipped

from tallybayes._errors import InputError
from tallybayes._files import workbook

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not cap the memory.")


def xlsx(fill):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        fill(book, book.add_worksheet())
    return content.getvalue()


def ods(table, styles=""):
    content = f'<office:document-content>{styles}<table:table table:name="Data">{table}</table:table>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": content + "</office:document-content>",
        }
    )


def ods_row(*cells, times=1):
    return f'<table:table-row table:number-rows-repeated="{times}">{"".join(cells)}</table:table-row>'


def ods_text(text, times=1):
    start = f'<table:table-cell table:number-columns-repeated="{times}"'
    return start + (
        f' office:value-type="string"><text:p>{text}</text:p></table:table-cell>' if text else "/>"
    )


def package(book, sheet, parts):
    def relation(kind, target):
        one = f'<Relationship Id="r1" Type="{RELATIONS}/{kind}" Target="{target}"/>'
        return f"<Relationships>{one}</Relationships>"

    folder, slash, name = book.rpartition("/")
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
    return zipped(
        {
            "[Content_Types].xml": f'<Types><Override PartName="/{book}" ContentType="{kind}"/></Types>',
            "_rels/.rels": relation("officeDocument", book),
            f"{folder}{slash}_rels/{name}.rels": relation("worksheet", sheet),
            **parts,
        }
    )


def handmade_xlsx(cells, book="xl/workbook.xml", sheet="/xl/sheet.xml", merges=""):
    listed = f'<workbook xmlns:r="{RELATIONS}"><sheets><sheet name="Data" r:id="r1"/></sheets></workbook>'
    part = sheet[1:] if sheet[0] == "/" else "".join(book.rpartition("/")[:2]) + sheet
    body = f"<worksheet><sheetData>{cells}</sheetData><mergeCells>{merges}</mergeCells></worksheet>"
    return package(book, sheet, {book: listed, part: body})


def xlsb(*places):
    """Return a workbook with the number 1 at each row and column."""

    def record(kind, data=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(data)]) + data

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    book = record(156, bytes(8) + text("r1") + text("Data")) + record(144) + record(132)
    cells = (record(0, struct.pack("<I13x", y)) + record(5, struct.pack("<I4xd", x, 1)) for y, x in places)
    sheet = record(129) + record(148, bytes(16)) + record(145) + b"".join(cells) + record(146) + record(130)
    return package(
        "xl/workbook.bin", "worksheets/1.bin", {"xl/workbook.bin": book, "xl/worksheets/1.bin": sheet}
    )


def xls(*places, number=1.0, number_format=0):
    """Return a workbook with a number at each row and column."""

    def record(kind, data=b""):
        return struct.pack("<HH", kind, len(data)) + data

    def start(offset):
        style = record(0xE0, struct.pack("<HH16x", 0, number_format))
        sheet = record(0x85, struct.pack("<IHBB4s", offset, 0, 4, 0, b"Data"))
        return record(0x809, struct.pack("<HH12x", 0x600, 5)) + style + sheet + record(10)

    cells = b"".join(record(0x203, struct.pack("<HHHd", y, x, 0, number)) for y, x in places)
    stream = start(len(start(0))) + record(0x809, struct.pack("<HH12x", 0x600, 16)) + cells + record(10)
    # The compound file has its table of sectors, its directory, and then eight sectors of the stream.
    end, free = -2, -1
    head = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x", 62, 3, 0xFFFE, 9, 6)
    head += struct.pack("<9i", 1, 1, 0, 4096, end, 0, end, 0, 0)
    table = struct.pack("<10i", -3, end, *range(3, 10), end)
    entries = b"".join(
        struct.pack("<64sHBB3i36xiQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, free, free, *rest)
        for name, kind, *rest in [("Root Entry", 5, 1, end, 0), ("Workbook", 2, free, 2, 4096)]
    )
    return (
        head.ljust(512, b"\xff")
        + table.ljust(512, b"\xff")
        + entries.ljust(512, b"\0")
        + stream.ljust(4096, b"\0")
    )


def test_durations_are_seconds_and_times_of_day_are_not(read):
    def fill(book, sheet):
        sheet.write_row(0, 0, ["took", "at"])
        for row, seconds in enumerate([90, 200_000.5], 1):
            sheet.write(row, 0, timedelta(seconds=seconds), book.add_format({"num_format": "[h]:mm:ss"}))
            sheet.write(row, 1, time(row, 30), book.add_format({"num_format": "h:mm"}))

    assert read(xlsx(fill), expected=["took"]).rows == [["90", "01:30:00"], ["200000.5", "02:30:00"]]
    assert read(xls((0, 0), number=2.5, number_format=46), header=False).rows == [["216000"]]


def test_the_durations_of_an_open_document_are_told_by_their_format_or_their_length(read):
    def timed(value, style=""):
        style = style and f'table:style-name="{style}"'
        return f'<table:table-cell {style} office:value-type="time" office:time-value="{value}"/>'

    styles = (
        '<number:time-style style:name="N1" number:truncate-on-overflow="false"/>'
        '<style:style style:name="long" style:data-style-name="N1"/>'
    )
    table = (
        '<table:table-column table:number-columns-repeated="3"/>'
        '<table:table-column table:default-cell-style-name="long"/>'
        + ods_row(ods_text(""), *map(ods_text, ["cell", "at", "column", "length", "code"]))
        + "".join(
            ods_row(
                ods_text(""), timed(short, "long"), timed(short), timed(short), timed(long), ods_text("P1D")
            )
            for short, long in [("PT01H00M30S", "PT55H00M00.5S"), ("PT00H02M00S", "PT00H00M06.999999999S")]
        )
    )
    assert read(ods(table, styles), label="code").rows == [
        ["3630", "01:00:30", "3630", "198000.5", "P1D"],
        ["120", "00:02:00", "120", "7", "P1D"],
    ]


@pytest.mark.parametrize(
    ("book", "sheet"),
    [("workbook.xml", "sheet.xml"), ("a/b/main.xml", "c/1.xml"), ("xl/book2.xml", "/1.xml")],
)
def test_a_workbook_s_parts_may_lie_anywhere(read, book, sheet):
    content = handmade_xlsx('<row r="1"><c r="A1"><v>7</v></c></row>', book, sheet)
    assert read(content, "data", header=False).rows == [["7"]]


def test_a_package_that_is_no_workbook_is_refused(read):
    with pytest.raises(InputError, match="not a readable workbook"):
        read(zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": "<document/>"}), "a.docx")


@pytest.mark.parametrize("make", [xls, xlsb])
def test_the_binary_workbooks_made_here_are_sound(read, make):
    assert read(make((0, 0), (1, 1)), header=False).rows == [["1", ""], ["", "1"]]


def shared_text(book, sheet):
    sheet.write_column(0, 0, ["word " * 6400] * 6000)


GREEDY = {
    "ods, a stray cell": lambda: ods(
        ods_row(ods_text("a")) + ods_row(ods_text(""), times=10**6) + ods_row(ods_text("", 60), ods_text("b"))
    ),
    "ods, repeated cells": lambda: ods(ods_row(ods_text("a", 90), times=10**6)),
    "ods, a repeated text": lambda: ods(ods_row(ods_text("word " * 6400), times=10**5)),
    "xls": lambda: xls((0, 0), (65_535, 255)),
    "xlsb": lambda: xlsb((0, 0), (10**6, 16_000)),
    "xlsx, with no cell's name": lambda: handmade_xlsx(
        f'<row r="1">{"<c><v>1</v></c>" * 9000}</row><row r="999999"><c><v>1</v></c></row>'
    ),
    "xlsx, a shared text": lambda: xlsx(shared_text),
}


@only_on_linux
@pytest.mark.parametrize("kind", GREEDY)
def test_a_small_workbook_cannot_take_much_memory(read, monkeypatch, capfd, kind):
    monkeypatch.setattr(workbook, "FREE_MEMORY", 100 * 2**20)
    with pytest.raises(InputError, match=r"book takes over 10\d MB to open.*stray cell"):
        read(GREEDY[kind](), "book")
    assert not capfd.readouterr().err


def test_a_sheet_that_fits_in_memory_may_span_too_many_cells(read, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_CELLS", 1000)
    with pytest.raises(InputError, match="spans over 1,000 cells"):
        read(xls((0, 0), (100, 10)))
    cells = '<row r="1"><c r="A1"><v>1</v></c></row><row r="20"><c r="T20"><v>1</v></c></row>'
    with pytest.raises(InputError, match="spans over 1,000 cells"):
        read(handmade_xlsx(cells, merges='<mergeCell ref="A1:S20"/>' * 3))


def test_a_merged_text_counts_in_each_of_its_cells(read, monkeypatch):
    def fill(book, sheet):
        sheet.write_column(0, 0, range(100))
        sheet.merge_range(0, 1, 99, 1, "word " * 6400)

    monkeypatch.setattr(workbook, "WORKBOOK_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to over 1 MB"):
        read(xlsx(fill))
