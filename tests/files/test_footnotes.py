"""Notes below a table are no rows, and its last rows are no notes."""

import csv
import gzip
import io
import json
import pickle

import polars as pl
import pytest
import xlsxwriter

from tallybayes import InputError
from tallybayes._files import reader

NAMES = ["region", "staff", "town"]
ROWS = [[["north", "south"][i % 2], str(10 + 7 * i), f"Town{chr(65 + i)}"] for i in range(20)]
NOTES = {
    "a source": [["Source: annual staff survey"], ["Figures are provisional"]],
    "a sentence": [["Figures are provisional"]],
    "a star": [["*estimated"]],
    "a heading": [["Notes:"], [], ["1", "Includes part-time staff"], ["2", "Closed for part of the year"]],
    "two cells": [["Source:", "ONS"]],
    "a legend": [["Key:"], ["-", "nil"]],
    "Chinese": [["数据来源：国家统计局"]],
    "Japanese": [["注1)四捨五入した"], ["資料:総務省"]],
    "a rule": [["__________"], ["© Statistisches Bundesamt"]],
    "a date": [["Exported on 5 March 2024 by Ann"], ["2024-03-05"]],
    "lines in a cell": [["Note: rounded,\nand provisional"]],
}


def as_csv(rows, padded=True):
    text = io.StringIO()
    csv.writer(text).writerows([*row, *[""] * (len(rows[0]) - len(row)) * padded] for row in rows)
    return text.getvalue()


def as_xlsx(rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at + 1, 1, row)
    return content.getvalue()


@pytest.mark.parametrize("save", [as_csv, lambda rows: as_csv(rows, padded=False)], ids=["padded", "bare"])
@pytest.mark.parametrize("gap", [0, 1])
@pytest.mark.parametrize("notes", NOTES)
def test_notes_are_skipped_wherever_the_label_stands(read, notes, gap, save):
    for first in range(3):
        names, *rows = (row[first:] + row[:first] for row in [NAMES, *ROWS])
        for hints in ({"label": "region"}, {"expected": ["staff", "town"]}):
            reading = read(save([names, *rows, *[[]] * gap, *NOTES[notes], []]), **hints)
            assert reading.rows == rows
            assert "below the table" in reading.notes


@pytest.mark.parametrize("gap", [0, 1, 500])
def test_notes_and_totals_are_skipped_in_a_workbook(read, gap):
    content = as_xlsx([NAMES, *ROWS, ["Total", "1530"], *[[]] * gap, *NOTES["a heading"]])
    assert read(content, "t.xlsx", label="region").rows == ROWS


@pytest.mark.parametrize(
    "line",
    [
        "Confidential",
        "Source: ONS, 2024",
        "Rounded up, or down, or not, as we chose",
        "Source: ONS,NRS,NISRA",
        "Note: counts of 1,000,000 or 2,000,000 are rounded",
        "注:初步统计,不含港澳台,单位为万人,下同",
    ],
)
def test_a_note_is_no_class_whatever_its_commas(read, line):
    assert read(as_csv([NAMES, *ROWS]) + line, label="region").rows == ROWS
    texts = [[region, f"a few words about {town}"] for region, _, town in ROWS]
    assert read(as_csv([["region", "text"], *texts]) + line, label="region").rows == texts


@pytest.mark.parametrize(
    ("last", "after_a_gap"),
    [
        (["south", "", ""], True),
        (["south", "not counted this year", ""], True),
        (["east", "5", ""], True),
        (["", "5", ""], True),
        (["?", "", ""], True),
        (["Source: east", "5", "Ely"], True),
        (["east", "", "Ely"], False),
        (["", "", "New Ely"], False),
    ],
)
def test_a_last_row_with_gaps_is_a_row(read, last, after_a_gap):
    reading = read(as_csv([NAMES, *ROWS]) + "\n" * after_a_gap + as_csv([last]), label="region")
    assert (reading.rows, reading.notes) == ([*ROWS, last], "")


@pytest.mark.parametrize("save", [as_csv, as_xlsx])
@pytest.mark.parametrize("gap", [[], [[]]])
@pytest.mark.parametrize("after", [[], [["* rounded"]]])
def test_notes_above_the_totals_are_skipped(read, save, gap, after):
    content = save([NAMES, *ROWS, *gap, *NOTES["a source"], *gap, ["Total", "1530"], *after])
    assert read(content, label="region").rows == ROWS


def test_the_empty_row_above_the_totals_is_no_row(read):
    assert read(as_csv([NAMES, *ROWS, [], ["Total", "1530"]]), expected=["staff"]).rows == ROWS


def test_sums_are_totals_in_any_language(read):
    assert read(as_csv([NAMES, *ROWS, ["Итого", "1530"], ["Источник: Росстат"]]), label="region").rows == ROWS
    for rows in ([*ROWS, ["east", "1531", ""]], [*ROWS[:2], ["east", "27", ""]]):
        assert read(as_csv([NAMES, *rows]), label="region").rows == rows


def test_a_legend_as_wide_as_the_table_is_a_note(read):
    rows = [row[:2] for row in ROWS]
    legend = [[], ["Flags"], ["p", "provisional"], ["1", "Data are rounded"]]
    assert read(as_csv([NAMES[:2], *rows, *legend]), label="region").rows == rows


def aligned(rows):
    return "".join("".join(cell.ljust(12) for cell in row).rstrip() + "\n" for row in rows)


@pytest.mark.parametrize("gap", [0, 1])
@pytest.mark.parametrize("notes", [name for name in NOTES if name != "lines in a cell"])
def test_notes_are_skipped_below_aligned_columns(read, notes, gap):
    assert read(aligned([NAMES, *ROWS, *[[]] * gap, *NOTES[notes]]), "t.txt", label="region").rows == ROWS


@pytest.mark.parametrize(
    "content",
    [
        as_csv([NAMES, *ROWS]) + "south,5,Ely,Cambs",
        as_csv([NAMES, *ROWS]) + "\neast,5,Ely,Cambs",
        as_csv([row[::-1] for row in [NAMES, *ROWS]]) + "Bury Saint Edmunds Abbey,Suffolk,5,south",
        aligned([NAMES, *ROWS, ["east", "5"]]),
    ],
)
def test_a_last_row_with_a_fault_is_no_note(read, content):
    with pytest.raises(InputError, match="cells, not 3"):
        read(content, "t.txt", label="region")


@pytest.mark.parametrize("gap", [[], [[]]])
@pytest.mark.parametrize(
    "last",
    [
        ["Small one", "Big red widget"],
        ["#1 widget", "Small one", "Another", "And another"],
        ["#happy"],
    ],
)
def test_names_that_wait_for_a_label_are_rows(read, gap, last):
    rows = [[f"Widget{town} pro", region] for region, _, town in ROWS]
    reading = read(as_csv([["name", "region"], *rows, *gap, *([name] for name in last)]), expected=["name"])
    assert [name for name in reading.column("name") if name] == [row[0] for row in rows] + last


def test_a_mark_does_not_make_notes_of_many_texts_or_of_a_labelled_one(read):
    rows = [[f"some words about {town}", "web", region] for region, _, town in ROWS]
    last = ["Error: the disk is full", "", "east"]
    assert read(as_csv([["text", "via", "region"], *rows, last]), label="region").rows == [*rows, last]
    rows = [row[::2] for row in rows] + [[f"{start} my card", ""] for start in ("Urgent:", "a", "b", "c")]
    assert read(as_csv([["text", "region"], *rows]), expected=["text"]).rows == rows


def test_a_word_that_recurs_among_numbers_is_a_value(read):
    rows = [[f"about {town}", "Pending" if town == "TownC" else staff] for _, staff, town in ROWS]
    rows.append(["Re: my card", "Pending"])
    assert read(as_csv([["text", "staff"], *rows]), expected=["text", "staff"]).rows == rows


def test_last_texts_without_a_label_are_rows(read):
    rows = [[f"some words about {town}", region] for region, _, town in ROWS]
    rows += [["where is the card that I asked for so very long ago", ""], ["Help: it broke", ""], ["ok", ""]]
    assert read(as_csv([["text", "region"], *rows]), expected=["text"]).rows == rows
    assert read(as_csv([["text", "region"], *rows, [], ["Source: us"]]), expected=["text"]).rows == rows


def test_a_mark_that_the_texts_have_too_is_no_sign(read):
    rows = [["Re: my card", "north"], *([f"some words about {town}", region] for region, _, town in ROWS)]
    for last, kept in [(["Re: my bill", ""], True), (["Source: us", ""], False)]:
        assert read(as_csv([["text", "region"], *rows, last]), expected=["text"]).rows == rows + [last] * kept


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_notes_are_found_wherever_a_batch_ends(read, monkeypatch, pack):
    rows = ROWS * 12
    content = as_csv([NAMES, *rows, [], *NOTES["a source"], *NOTES["a heading"]]).encode()
    for size in range(len(content) - 200, len(content), 17):
        monkeypatch.setattr(reader, "BATCH_BYTES", size // 2)
        reading = read(pack(content), label="region")
        assert reading.rows == rows
        pieces = pickle.loads(pickle.dumps(reading.source.partitions()))
        assert pl.concat(batch.frame for piece in pieces for batch in piece()).height == len(rows)


def test_a_sample_of_a_large_file_holds_no_note(read, small_batches):
    source = read(as_csv([NAMES, *ROWS * 500, *NOTES["a source"]]), label="region").source
    assert set(source.sample(200)["region"]) == {"north", "south"}


def test_the_commands_neither_learn_nor_predict_notes(cli, tmp_path):
    (tmp_path / "t.csv").write_text(as_csv([NAMES, *ROWS, [], *NOTES["a source"]]), newline="")
    trained = json.loads(cli("train", "t.csv", "--label", "region", "-o", "m.tb", "--json").out)
    assert trained["classes"] == {"north": 10, "south": 10}
    assert len(cli("predict", "m.tb", "t.csv").out.splitlines()) == 1 + len(ROWS)
