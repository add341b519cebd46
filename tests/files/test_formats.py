import csv
import gzip
import io
import pickle
import random
import sys
import tempfile
import zipfile
from collections import Counter

import polars as pl
import pytest
import xlsxwriter

from tallybayes._errors import InputError
from tallybayes._files import ReadOptions, open_source, text, workbook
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


def xlsx(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return content.getvalue()


def parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


def test_arff(read):
    reading = read(ARFF, "weather", label="play")
    assert reading.rows == [["light, rain", "1.5", "yes"], ["", "", "no"]]
    assert reading.source.levels == {"the sky": ["sunny", "light, rain", "snow"], "play": ["yes", "no"]}
    with pytest.raises(InputError, match="line 9: this is sparse"):
        read(ARFF + "{0 snow}\n", label="play")


def test_fasttext(read):
    reading = read("__label__a one, two\n\nthree __label__b\n", "train.txt")
    assert (reading.source.label, reading.rows) == ("label", [["one, two", "a"], ["three", "b"]])
    with pytest.raises(InputError, match="line 2 has several labels"):
        read("__label__a one\n__label__a __label__b two\n", "train.txt")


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


def test_a_sample_of_json_lines_is_real_rows_from_throughout(read, small_batches):
    content = "".join(f'{{"a": {i}, "label": {str(i % 2 == 1).lower()}}}\n' for i in range(2000))
    reading = read(content, "data.jsonl", label="label")
    sample = reading.source.sample(100).rows()
    assert [list(row) for row in sample] == [reading.rows[int(a)] for a, _ in sample]
    assert len(set(sample)) == 100 and int(sample[-1][0]) > 1800


def test_folder(read, tmp_path):
    files = {"ham/1.txt": b"one\ntwo", "spam/deep/2.txt": "café crème".encode("cp1252"), "spam/.hidden": b""}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert read(tmp_path).rows == [["one\ntwo", "ham"], ["café crème", "spam"]]


def test_parquet_keeps_its_types_in_pieces(read, small_batches):
    frame = pl.DataFrame({"x": [i / 7 for i in range(3000)], "label": range(3000)})
    source = read(parquet(frame), "data [1]", label="label").source
    pieces = pickle.loads(pickle.dumps(source.partitions()))
    assert len(pieces) > 1
    assert pl.concat(batch.frame for piece in pieces for batch in piece()).equals(frame)
    assert source.sample(100)["label"].max() > 2500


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


def test_standard_input_can_be_read_twice_and_leaves_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"a,label\n1,x\n"))))
    source = open_source("-", ReadOptions(), label="label")
    assert [batch.frame.rows() for _ in range(2) for batch in source.batches()] == [[("1", "x")]] * 2
    del source
    assert not list(tmp_path.iterdir())


def test_limits(read, monkeypatch, small_batches):
    with pytest.raises(InputError, match="more than 100,000 columns"):
        read("label" + ",a" * COLUMNS + "\n", label="label")
    monkeypatch.setattr(text, "CELL_BYTES", 2**16)
    with pytest.raises(InputError, match=r"line 3: .*close the quote"):
        read('a,label\n1,x\n"2,y\n' + "3,z\n" * 2**20, label="label")
    monkeypatch.setattr(text, "GZIP_FREE_BYTES", 2**20)
    with pytest.raises(InputError, match="times its size"):
        read(gzip.compress(b"a,label\n" + b"1,x\n" * 2**20), label="label")
    with pytest.raises(InputError, match="stray cell"):
        read(xlsx(Data=[["a"], *[[]] * 2000, [None] * 16_000 + [1]]))
    monkeypatch.setattr(workbook, "WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        read(xlsx(Data=[["a"]]))


def test_what_is_not_data_is_refused_by_name(read, tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("a.csv", "a,label\n")
    noise = random.Random(0).randbytes(5000)
    for content in [
        b"",
        b"\n\n",
        noise,
        archive.getvalue(),
        b"\xd0\xcf\x11\xe0" + noise,
        tmp_path / "data.csv.no",
    ]:
        with pytest.raises(InputError, match=r"data\.csv"):
            read(content, label="label")


TABLE = b'a,b,label\n1,"x, y",p\n2,"1,5",q\n3,z,p\n'
WHOLE = {
    "data.csv": TABLE,
    "data.gz": gzip.compress(TABLE),
    "data.arff": ARFF.replace("play", "label").encode(),
    "data.jsonl": b'{"a": 1, "label": "x"}\n{"a": [2], "label": null}\n',
    "data.xlsx": xlsx(Data=[["a", "label"], [1, "x"]]),
    "data.parquet": parquet(pl.read_csv(TABLE)),
}


@pytest.mark.parametrize("name", WHOLE)
def test_damage_raises_nothing_but_input_errors(read, name):
    draw, refused = random.Random(0), 0
    for trial in range(60):
        content = bytearray(WHOLE[name])
        if name != "data.parquet":  # only cut short: an altered length inside one can abort Polars itself
            content[draw.randrange(len(content))] = draw.randrange(256)
        try:
            read(bytes(content[: draw.randrange(len(content)) if trial % 2 else None]), name, label="label")
        except InputError as error:
            assert name in str(error)
            refused += 1
    assert refused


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


def test_real_tables_and_texts_match_the_csv_module(read, data):
    for path in [*data.glob("tables/*.gz"), *data.glob("text/*.gz")]:
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            reading = read(path, label="label")
            assert [reading.source.columns, *reading.rows] == list(csv.reader(file)), path.name
