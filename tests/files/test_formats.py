import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import random
import sys
import tempfile
from collections import Counter
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from files.archives import zipped

import tallybayes as tb
from tallybayes._errors import InputError
from tallybayes._files import Hints, decoding, json_objects, open_source, workbook
from tallybayes._limits import COLUMNS

ARFF = """% a comment
@RELATION weather
@attribute 'the sky' {sunny, 'light, rain', snow}
@attribute heat numeric
@attribute play {yes,no}
@data
'light, rain', 1.5, yes % a remark
?,?,no
"""


def xlsx(change=None, **sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
        if change:
            change(book)
    return content.getvalue()


def parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


def test_arff(read):
    reading = read(ARFF, "weather", label="play")
    assert reading.rows == [["light, rain", "1.5", "yes"], ["", "", "no"]]
    assert reading.source.levels == {"the sky": ["sunny", "light, rain", "snow"], "play": ["yes", "no"]}
    assert reading.source.families == {"heat": "gaussian"}
    with pytest.raises(InputError, match="line 9: the row has 2 cells, not 3"):
        read(ARFF + "snow,1\n", label="play")


def test_arff_may_be_sparse_have_tabs_or_weigh_its_rows(read):
    reading = read(ARFF + "{1 2, 2 no}\n{0 'light, rain'}, {2.5}\nsnow\t3\tno\nsnow,4,no,{3}\n", label="play")
    assert reading.rows[2:] == [
        ["sunny", "2", "no"],
        ["light, rain", "0", "yes"],
        ["snow", "3", "no"],
        ["snow", "4", "no"],
    ]
    assert reading.source.sample()[reading.source.weight].to_list() == ["1", "1", "1", "2.5", "1", "3"]
    with pytest.raises(InputError, match=r"line 9: .* index below 3"):
        read(ARFF + "{3 snow}\n", label="play")


def test_the_words_of_an_arff_cell_do_not_fill_a_short_row(read):
    with pytest.raises(InputError, match="line 9: the row has 2 cells, not 3"):
        read(ARFF + "heavy rain,1\n", label="play")


@pytest.mark.parametrize(
    "line", ["__label__a one, two", "__label__a, one, two", "__label__a,one, two", "one, two\t__label__a"]
)
def test_fasttext(read, line):
    assert read(f"no label\n{line}\n", "train.txt").rows == [["no label", ""], ["one, two", "a"]]
    reading = read(f"{line}\n\nthree __label__b\n", "train.txt")
    assert (reading.source.label, reading.rows) == ("label", [["one, two", "a"], ["three", "b"]])
    assert not reading.source.several_labels


@pytest.mark.parametrize(
    "content",
    [
        "__label__1 one\n__label__1 __label__2 two\n",
        '{"label": 1, "x": "one"}\n{"label": ["1", 2], "x": "two"}',
        "1 1:5\n1,2 1:6\n",
        parquet(pl.DataFrame({"label": [["1"], ["1", "2"]], "x": [5, 6]})),
    ],
    ids=["fastText", "JSON", "LIBSVM", "Parquet"],
)
def test_several_labels_come_as_lists(read, content):
    reading = read(content, "train", label="label")
    assert reading.source.several_labels
    assert reading.column("label") == [["1"], ["1", "2"]]


def test_libsvm(read):
    reading = read("+1 1:0.7 3:1 # a remark\n\n-1 qid:4 2:4e-3\n-1\n", "train")
    assert (reading.source.label, reading.source.columns) == ("label", ["label", "f1", "f2", "f3"])
    assert reading.rows == [["+1", "0.7", "0", "1"], ["-1", "0", "4e-3", "0"], ["-1", "0", "0", "0"]]
    assert read("1 1:2\n", "test", expected=["f1", "f2", "f3"]).rows == [["1", "2", "0", "0"]]
    assert read(" up 1:nan\n", "test").rows == [["up", "nan"]]
    with pytest.raises(InputError, match="line 301 is not LIBSVM"):
        read("1 1:2\n" * 300 + "1 1=2\n", "train")


@pytest.mark.parametrize("label", ["1", None])
def test_a_label_and_then_text(read, label):
    rows = [["1", "a warm film"], ["0", 'dull , "slow" , long'], ["1", "clever and funny"], ["0", "mess"]]
    reading = read("".join(f"{label} {text}\n" for label, text in rows), "train.txt", label=label)
    assert (reading.source.label, reading.rows) == ("label", rows)


def test_sentences_with_a_comma_each_are_no_table_but_labels_with_a_space_are_labels(read):
    lines = "pos a warm, clever film\nneg dull, slow\nneu so, so so\n"
    assert read(lines, "train.txt", label="1").column("label") == ["pos", "neg", "neu"]
    assert (
        read("very good, a b\nvery bad, c\nvery good, d\n", "train.txt", label="1").column("1")[0]
        == "very good"
    )


def test_every_plain_line_is_a_row(read):
    lines = ["", "Hello, you", '"Open', "", "text", "a\tb"]
    reading = read("\r\n".join(lines) + "\r\n", "new.txt", expected=["message"])
    assert reading.column("message") == lines


@pytest.mark.parametrize("content", ["text\nHello, you\n", 'id,text\n1,"Hello, you"\n'])
def test_a_table_is_not_taken_for_plain_lines(read, content):
    assert read(content, "new.txt", expected=["text"]).column("text") == ["Hello, you"]


def test_json_lines_keep_late_keys_and_types(read):
    content = (
        '{"a": 1, "label": true}\n' * 300 + '\n{"b": "\\ud83d", "a": 150000.25}\n{"a": "word", "b": NaN}'
    )
    reading = read(content, "data.jsonl", label="label")
    assert reading.source.columns == ["a", "label", "b"]
    assert reading.rows[-3:] == [["1", "true", ""], ["150000.25", "", "\ufffd"], ["word", "", "NaN"]]
    with pytest.raises(InputError, match="line 2 is not"):
        read('{"a": 1}\n{"a": \n', "data.jsonl")


def test_keys_that_keep_changing_are_one_bag(read):
    rows = [{f"w{i}": True, "the": 2, "label": "a"} for i in range(50)] + [{"label": "b"}]
    reading = read("\n".join(map(json.dumps, rows)), "data.jsonl", label="label")
    assert reading.source.columns == ["label", "features"]
    assert reading.rows[-2:] == [
        ["a", [{"key": "w49", "value": "true"}, {"key": "the", "value": "2"}]],
        ["b", []],
    ]
    reading = read('{"id": 1, "é\\ud83d": 1}\n{"id": 2}', "new.jsonl", expected=["features"])
    assert reading.rows == [["1", [{"key": "é\ufffd", "value": "1"}]], ["2", []]]
    assert read("1 900000:0.5\n", "train").rows == [["1", [{"key": "f900000", "value": "0.5"}]]]


RECORDS = [{"text": f"é [{i}], }}", "label": "ab"[i % 2]} for i in range(300)]
JSON = {
    "array": json.dumps(RECORDS, ensure_ascii=False),
    "indented": json.dumps(RECORDS, indent=1),
    "objects end to end": "\n".join(json.dumps(row, indent=1) for row in RECORDS),
    "wrapped": json.dumps({"version": 1, "data": RECORDS}),
    "a list for each column": json.dumps({key: [row[key] for row in RECORDS] for key in RECORDS[0]}),
    "by row": json.dumps(dict(enumerate(RECORDS))),
    "split": json.dumps({"columns": list(RECORDS[0]), "data": [list(row.values()) for row in RECORDS]}),
    "an array for each row": json.dumps([list(RECORDS[0]), *(list(row.values()) for row in RECORDS)]),
    "by column": json.dumps({key: dict(enumerate(row[key] for row in RECORDS)) for key in RECORDS[0]}),
}


@pytest.mark.parametrize("form", JSON)
def test_json_reads_alike_in_any_shape_and_blocks(read, monkeypatch, form):
    monkeypatch.setattr(json_objects, "PARSED_BYTES", 101)
    content = gzip.compress(JSON[form].encode())  # so that blocks do not end with lines
    assert read(content, "data.json.gz", label="label").rows == [list(row.values()) for row in RECORDS]


def test_an_array_that_is_cut_short_is_refused(read):
    with pytest.raises(InputError, match="cut short"):
        read(JSON["array"][:-1], "data.json")
    for content in (JSON["an array for each row"][:-1], '[["a", 1], ["b"]]'):
        with pytest.raises(InputError, match="whole JSON array of rows of equal length"):
            read(content, "data.json")


def test_a_sample_of_json_lines_is_real_rows_from_throughout(read, small_batches):
    content = "".join(f'{{"a": {i}, "label": {str(i % 2 == 1).lower()}}}\n' for i in range(2000))
    reading = read(content, "data.jsonl", label="label")
    sample = reading.source.sample(100).rows()
    assert [list(row) for row in sample] == [reading.rows[int(a)] for a, _ in sample]
    assert len(set(sample)) == 100 and int(sample[-1][0]) > 1800


def test_parquet_keeps_its_types_in_pieces(read, small_batches):
    frame = pl.DataFrame({"x": [i / 7 for i in range(3000)], "label": range(3000)})
    source = read(parquet(frame), "data [1]", label="label").source
    pieces = pickle.loads(pickle.dumps(source.partitions()))
    assert len(pieces) > 1
    assert pl.concat(batch.frame for piece in pieces for batch in piece()).equals(frame)
    assert source.sample(100)["label"].max() > 2500


def test_parquet_with_an_offset(read, tmp_path):
    times = pa.array([datetime(2024, 1, 1, 20)], pa.timestamp("us", "+05:30"))
    pq.write_table(pa.table({"at": times, "label": ["a"]}), tmp_path / "data")
    assert read(tmp_path / "data", label="label").rows == [[datetime(2024, 1, 2, 1, 30), "a"]]


def test_parquet_with_a_wide_decimal(read, tmp_path):
    wide = pa.array([Decimal("1.5")], pa.decimal256(50, 2))
    pq.write_table(pa.table({"x": [3], "wide": wide, "label": ["a"]}), tmp_path / "data")
    if pl.__version__.startswith("1.30."):  # which cannot open the file at all
        with pytest.raises(InputError, match=r"Decimal256.*upgrade Polars"):
            read(tmp_path / "data", label="label")
    else:
        reading = read(tmp_path / "data", label="label")
        assert reading.rows == [[3, "a"]] and "left out 'wide'" in reading.notes


def test_a_workbook_loses_no_digit_and_no_late_word(read):
    rows = [
        ["Title"],
        [],
        ["x", "code", "label"],
        *[[1, "007", 1]] * 1500,
        [1.25e-12, 8, "01"],
        ["word", "", True],
    ]
    content = xlsx(Notes=[["Read me"]], Data=rows)
    reading = read(content, label="label")
    assert reading.rows[-3:] == [["1", "007", "1"], ["1.25e-12", "8", "01"], ["word", "", "true"]]
    assert "'Data'" in reading.notes
    assert read(content, sheet="notes").source.columns == ["Read me"]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(content, sheet="Dta")


def test_a_hidden_sheet_is_read_only_on_request(read):
    def hide(book):
        book.get_worksheet_by_name("New").activate()
        book.get_worksheet_by_name("Old").hide()

    content = xlsx(hide, Old=[["x", "label"], [1, "old"], [2, "old"]], New=[["x", "label"], [3, "new"]])
    assert read(content, label="label").rows == [["3", "new"]]
    assert read(content, label="label", sheet="Old").column("label") == ["old", "old"]


def test_merged_cells_hold_their_value_but_a_title_is_no_header(read):
    def merge(book):
        for cells, value in {"B2:D2": "Title", "B4:B5": "a", "C6:D6": 7}.items():
            book.worksheets()[0].merge_range(cells, value)

    rows = [[], [], [None, "label", "x", "y"], [None, None, 1, 2], [None, None, 3, 4], [None, "b"]]
    assert read(xlsx(merge, Data=rows), label="1").rows == [["a", "1", "2"], ["a", "3", "4"], ["b", "7", "7"]]


@pytest.mark.parametrize(("stored", "noted"), [("", "missing"), (0, "0"), (2, None)])
def test_formulas_that_were_never_computed_get_a_note(read, stored, noted):
    def compute(book):
        book.worksheets()[0].write_formula("B2", "=A2*2", value=stored)

    notes = read(xlsx(compute, Data=[["x", "y", "label"], [1, None, "a"]]), label="label").notes
    assert f"'B' seem not to have been computed, and read as {noted}" in notes if noted else not notes


def test_an_old_workbook(read):
    reading = read(Path(__file__).with_name("old.xls.gz"), label="label")
    assert reading.rows == [["1.5", "a"], ["20", "a"], ["3", "b"]]


def test_an_open_document_workbook(read):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [["x", "label"], ["1.5", "a"], ["20", "b"]]
    body = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="Data">{body}</table:table>'
        "</office:spreadsheet>",
    }
    reading = read(zipped(members), "data.ods", label="label")
    assert (reading.rows, reading.notes) == (rows[1:], "")


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zst": decoding.zstd.compress,
    "zip": lambda content: zipped({"data/t": content, "README.txt": "Read me", "__MACOSX/._t": ""}),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_packed_tables_are_read_under_one_limit(read, monkeypatch, packer):
    pack = PACKERS[packer]
    for table in (b"a,label\n1,x\n", parquet(pl.DataFrame({"a": ["1"], "label": "x"}))):
        assert read(pack(table), "data", label="label").rows == [["1", "x"]]
    with pytest.raises(InputError, match="cut short"):
        read(pack(b"a,label\n1,x\n")[:-5], "data", label="label")
    monkeypatch.setattr(decoding, "FREE_BYTES", 2**16)
    monkeypatch.setattr(decoding, "MAX_RATIO", 20)
    with pytest.raises(InputError, match="times its size"):
        read(pack(b"a,label\n" + b"1,x\n" * 2**18), "data", label="label")


def test_the_table_in_a_zip_is_told_from_what_describes_it(read):
    content = zipped({"about.txt": "Licences", "licenses.csv": "a,label\n1,x\n"})
    assert read(content, "data.zip", label="label").rows == [["1", "x"]]
    with pytest.raises(InputError, match="packed twice"):
        read(zipped({"t.csv.gz": gzip.compress(b"a,label\n1,x\n")}), "data.zip")


def test_standard_input_can_be_read_twice_and_leaves_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"a,label\n1,x\n"))))
    source = open_source("-", Hints(label="label"))
    assert [batch.frame.rows() for _ in range(2) for batch in source.batches()] == [[("1", "x")]] * 2
    del source
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,label\n1,x\n")))
    with closing(open_source("-", Hints(label="label"))) as source:
        assert source.label and list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())


def test_limits(read, monkeypatch, small_batches):
    with pytest.raises(InputError, match="more than 100,000 columns"):
        read("label" + ",a" * COLUMNS + "\n", label="label")
    monkeypatch.setattr(decoding, "CELL_BYTES", 2**16)
    with pytest.raises(InputError, match=r"line 3: .*close the quote"):
        read('a,label\n1,x\n"2,y\n' + "3,z\n" * 2**20, label="label")
    with pytest.raises(InputError, match="stray cell"):
        read(xlsx(Data=[["a"], *[[]] * 2000, [None] * 16_000 + [1]]))
    monkeypatch.setattr(workbook, "WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        read(xlsx(Data=[["a"]]))


def test_what_is_not_data_is_refused_by_name(read, tmp_path):
    noise = random.Random(0).randbytes(5000)
    for content in [
        b"",
        b"\n\n",
        noise,
        zipped({"a.csv": "a,label\n1,x", "b.csv": "a,label\n1,x"}),
        b"<html><p>a,label\n1,x",
        b"\xd0\xcf\x11\xe0" + noise,
        tmp_path / "data.csv.no",
    ]:
        with pytest.raises(InputError, match=r"data\.csv"):
            read(content, label="label")


TABLE = b'a,b,label\n1,"x, y",p\n2,"1,5",q\n3,z,p\n'
WHOLE = {
    "data.csv": TABLE,
    **{f"data.{suffix}": pack(TABLE) for suffix, pack in PACKERS.items()},
    "data.arff": ARFF.replace("play", "label").encode(),
    "data.jsonl": b'{"a": 1, "label": "x"}\n{"a": [2], "label": null}\n',
    "data.xlsx": xlsx(Data=[["a", "label"], [1, "x"]]),
    "data.parquet": parquet(pl.read_csv(TABLE)),
}


@pytest.mark.parametrize("name", WHOLE)
def test_damage_raises_nothing_but_input_errors(read, name):
    draw, refused = random.Random(0), 0
    for trial in range(30):
        content = bytearray(WHOLE[name])
        if name != "data.parquet":  # only cut short: an altered length inside one can abort Polars itself
            content[draw.randrange(len(content))] = draw.randrange(256)
        try:
            read(bytes(content[: draw.randrange(len(content)) if trial % 2 else None]), name, label="label")
        except InputError as error:
            assert name in str(error)
            refused += 1
    assert refused


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "label", "counts"),
    [
        ("adult.data", "15", [24_720, 7_841]),
        ("bank.csv", "y", [4_000, 521]),
        ("SMSSpamCollection", "1", [4_827, 747]),
        ("spam.csv", "v1", [4_825, 747]),
        ("Telco-Customer-Churn.csv", "Churn", [5_174, 1_869]),
        ("watermelon3_0_Ch.csv", "好瓜", [9, 8]),
        ("credit.g.arff", "class", [700, 300]),
        ("Dry_Bean_Dataset.xlsx", "Class", [3_546, 2_636, 2_027, 1_928, 1_630, 1_322, 522]),
    ],
)
def test_files_as_published(read, data, name, label, counts):
    found = Counter(read(data / "raw" / name, label=label).column(label))
    assert sorted(found.values(), reverse=True) == counts


@pytest.mark.slow
def test_real_tables_and_texts_match_the_csv_module(read, data):
    for path in [*data.glob("tables/*.gz"), *data.glob("text/*.gz")]:
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            reading = read(path, label="label")
            assert [reading.source.columns, *reading.rows] == list(csv.reader(file)), path.name


def test_a_list_view_is_refused_by_name(read, tmp_path, capfd):
    import pyarrow as pa
    import pyarrow.parquet as pq

    views = pa.array([["a"]], pa.list_view(pa.string()))
    table = pa.table({"plain": [["a"]], "view": views, "deep": pa.StructArray.from_arrays([views], ["x"])})
    pq.write_table(table, path := tmp_path / "a[1]*.parquet")
    with pytest.raises(InputError, match="list_view, which is in 'view', 'deep'"):
        read(path)
    assert not capfd.readouterr().err
    pq.write_table(table, path, store_schema=False)
    assert read(path).column("view") == [["a"]]


def test_labelled_lines_may_all_have_as_many_commas(read):
    text = "".join(f"{label} hello, my friend, it is {i}\n" for i, label in enumerate(["no", "yes"] * 10))
    assert read(text, "a.txt", label="label").rows[1] == ["yes", "hello, my friend, it is 1"]


def test_a_class_name_may_be_a_number(tmp_path):
    (path := tmp_path / "a.csv").write_text("size,colour\n1,red\n2,blue\n")
    assert tb.NaiveBayes().fit(tb.read(path, class_name=5)).classes_.tolist() == ["5"]
