import csv
import gzip
import io
import pickle
import random

import polars as pl
import pytest

from tallybayes._errors import InputError
from tallybayes._files import reader
from tallybayes._files.dialect import Dialect

CLEAN = 'name,size,label\nZoë,1.5,yes\n"Lee, Bo",20,no\nCy,3,yes\n'
ROWS = [["Zoë", "1.5", "yes"], ["Lee, Bo", "20", "no"], ["Cy", "3", "yes"]]
HEADER, BODY = CLEAN.split("\n", 1)

SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("Lee;", "Lee,"),
    "tabs": CLEAN.replace(",", "\t").replace("Lee\t", "Lee,"),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|").replace("Lee|", "Lee,"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("utf-8-sig")),
    "titles": "Report, 2024\n# exported today\n,,\n" + CLEAN,
    "two-row header": "Details,Values,\n" + CLEAN,
    "units": f"{HEADER}\n,kg,\n{BODY}",
    "units, all dashes": f"{HEADER}\n,-,\n{BODY}",
    "blank rows": "\n" + CLEAN.replace("no\n", "no\n\n   \n") + "\n,,\n,,\n",
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing cells": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "padded quotes": CLEAN.replace('"Lee, Bo"', ' "Lee, Bo" '),
    "repeated header": CLEAN.replace("Cy", f"\ufeff{HEADER}\nCy"),
    "totals": CLEAN + "Total,24.5,\n",
    "fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("hints", [{"label": " LABEL"}, {"expected": ["size", "name"]}, {"label": "3"}])
@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(read, form, hints):
    reading = read(SAVED[form], **hints)
    assert (reading.source.columns, reading.rows) == (["name", "size", "label"], ROWS)


def test_a_clean_file_needs_no_note(read):
    assert read(CLEAN, label="label").notes == ""


def random_table(seed, rows):
    draw = random.Random(seed)
    pieces = ["a", "é", '"', ",", "\n", "\r\n", " ", "\\", "word"]
    return [
        [f"r{i}", *("".join(draw.choices(pieces, k=draw.randrange(5))) for _ in "ab")] for i in range(rows)
    ]


def written(rows, **style):
    text = io.StringIO()
    csv.writer(text, **style).writerows([["id", "a", "label"], *rows])
    return text.getvalue()


@pytest.mark.parametrize("seed", range(12))
def test_what_the_csv_module_writes_comes_back_in_any_batches(read, monkeypatch, seed):
    monkeypatch.setattr(reader, "BATCH_BYTES", [37, 300, 2000][seed % 3])
    rows = random_table(seed, 150)
    reading = read(written(rows, quoting=seed % 2, delimiter=",;\t|"[seed % 4]), label="label")
    assert reading.rows == rows
    pieces = pickle.loads(pickle.dumps(reading.source.partitions()))
    assert len(pieces) > 1
    whole = pl.concat(batch.frame for piece in pieces for batch in piece())
    assert [list(row) for row in whole.fill_null("").rows()] == rows


@pytest.mark.parametrize("backslashes", [False, True])
def test_a_cut_falls_between_records_whatever_the_quotes(backslashes):
    draw, dialect = random.Random(0), Dialect(b",", backslashes=backslashes)
    for _ in range(400):
        data = b"".join(draw.choices([b'"', b",", b"\n", b"abc", b" ", b"\r\n", b"\\"], k=600))
        starts = {offset for offset, _ in dialect.records(data)}
        assert dialect.last_record_end(data[: draw.randrange(len(data))]) in starts


def test_stray_quotes_are_text(read):
    texts = ['"Open', 'a 5" disk', '"Hi" she said', 'another 3" one', "plain"]
    reading = read("text,label\n" + "".join(f"{text},x\n" for text in texts), label="label")
    assert reading.column("text") == texts
    assert "line 2" in reading.notes


def test_late_stray_quotes_swallow_no_row(read):
    reading = read("label,text\n" + "x,plain words\n" * 30_000 + 'x,"Open\ny,"a"\nz,5"\n', label="label")
    assert reading.rows[-3:] == [["x", '"Open'], ["y", "a"], ["z", '5"']]


def test_a_late_cell_keeps_its_inner_quotes(read):
    reading = read("label,text\n" + 'x,"plain, words"\n' * 30_000 + 'y,"Hi" she "said"\n', label="label")
    assert reading.rows[-2:] == [["x", "plain, words"], ["y", '"Hi" she "said"']]


def test_data_is_not_taken_for_totals_or_units(read):
    assert len(read("kind,x,label\nmin,5,0\nmax,7,1\nsum,2,1\n", label="label").rows) == 3
    assert len(read("a,b\nheavy,\n1,2\n3,4\n5,6\n", expected=["a", "b"]).rows) == 4


def test_unquoted_tab_separated_text_keeps_every_line(read):
    texts = ['"Open', "plain", 'shut"', '"Hi" she said']
    assert read("".join(f"ham\t{text}\n" for text in texts), label="1").column("2") == texts


def test_backslashes_may_escape_quotes(read):
    assert read('text,label\n"say \\"hi\\", Bo",x\n', label="label").rows == [['say "hi", Bo', "x"]]


def test_ragged_rows_are_named(read, small_batches):
    start = "a,b,label\n" + '1,"two\nlines",x\n' * 1000
    with pytest.raises(InputError, match=r"line 2,002: .* has 4 cells, not 3"):
        read(start + "1,2,3,x\n", label="label")
    reading = read(start + "1,2\n", label="label")
    assert reading.rows[-1] == ["1", "2", ""]
    assert "line 2,002" in reading.notes


def test_a_row_of_missing_cells_inside_a_table_is_a_row(read):
    assert read("a,b\n,\n1,2\n", expected=["a", "b"]).rows == [["", ""], ["1", "2"]]
    assert read("a\n\n1\n\n2\n", expected=["a"]).rows == [[""], ["1"], [""], ["2"]]


@pytest.mark.parametrize("hints", [{"label": "3"}, {"expected": ["1", "2"]}, {"expected": ["size", "name"]}])
def test_a_file_without_a_header_keeps_its_first_row(read, hints):
    reading = read(BODY, **hints)
    assert (reading.source.columns, reading.rows) == (["1", "2", "3"], ROWS)
    assert "--no-header" in reading.notes


def test_the_user_has_the_last_word_on_the_header(read):
    assert read(BODY, label="3", header=True).rows == ROWS[1:]
    assert read(CLEAN, label="3", header=False).rows[1:] == ROWS
    assert "--no-header" in read("a,b\nc,d\ne,f\n", label="2").notes


def test_names_are_unique_and_labels_unaltered(read):
    labels = ["NA", "None", "01", "1", "+", "1,5"]
    reading = read(" a ;a;;a_2;label\n" + "".join(f"007;2;3;4;{cell}\n" for cell in labels), label="label")
    assert reading.source.columns == ["a", "a_3", "3", "a_2", "label"]
    assert reading.rows == [["007", "2", "3", "4", cell] for cell in labels]


def test_a_wrong_label_gets_a_suggestion(read):
    with pytest.raises(InputError, match="Did you mean 'label'"):
        read(CLEAN, label="lable")
    with pytest.raises(InputError, match="from 1 to 3"):
        read(CLEAN, label="4")


def test_encodings_are_reported_and_can_be_given(read):
    chinese = "色泽,好瓜\n青绿,是\n乌黑,否\n浅白,否\n".encode("gbk")
    assert "gb18030" in read(chinese, label="好瓜").notes
    reading = read("a,label\nŁódź,x\n".encode("cp1250"), label="label", encoding="cp1250")
    assert (reading.rows, reading.notes) == ([["Łódź", "x"]], "")


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("男 女", "gbk"),
        ("好评 差评", "gbk"),
        ("café thé", "cp1252"),
        ("José María", "cp1252"),
        ("да нет", "cp1251"),
    ],
)
def test_a_few_repeated_words_tell_the_encoding(read, words, encoding):
    cells = words.split() * 300
    content = "id,word,label\n" + "".join(f"{i},{cell},yes\n" for i, cell in enumerate(cells))
    assert read(content.encode(encoding), label="label").column("word") == cells


@pytest.mark.parametrize("encoding", [None, "gb18030"])
def test_invalid_bytes_late_in_a_file_are_placed(read, encoding):
    with pytest.raises(InputError, match=r"line 300,002: .*--encoding"):
        read(b"a,label\n" + b"1234,x\n" * 300_000 + b"caf\xff,y\n", label="label", encoding=encoding)


@pytest.mark.parametrize("name", ["plain.csv", "packed.csv.gz"])
def test_a_sample_is_real_rows_from_throughout(read, small_batches, name):
    rows = [[str(i), 'two\n"lines", here' if i % 3 else "", "x"] for i in range(20_000)]
    content = written(rows).encode()
    source = read(gzip.compress(content) if name.endswith("gz") else content, name, label="label").source
    sample = source.sample(400).fill_null("")
    ids = sample["id"].cast(int)
    assert [list(row) for row in sample.rows()] == [rows[i] for i in ids]
    assert ids.n_unique() == 400
    assert (ids // 5000).value_counts()["count"].min() > 60
    assert source.sample(400).fill_null("").equals(sample)
    assert source.sample(10**5).height == len(rows)


def test_progress_rises_to_one(read, small_batches):
    shares = [batch.progress for batch in read(written(random_table(0, 2000)), label="a").source.batches()]
    assert shares == sorted(shares)
    assert shares[0] < 0.5 and shares[-1] == 1
