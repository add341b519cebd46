"""Labels that stand in a repeated column or in a file's name, and names that cannot be used."""

import gzip
import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

JIRA = """Labels,Summary,Labels,Labels
login,no way in,,
mobile,no way in by phone, login,mobile
,bad bill,,billing
"""
GOOD = ["the soup was lovely", "the staff were quick, and kind", "will come back soon"]
BAD = ["the food was cold", "the waiter was rude tonight", "waited an hour for nothing"]


def trained(cli, *arguments):
    return json.loads(cli("train", *arguments, "-o", "m.tb", "--json").out)


def test_a_repeated_label_column_is_several_labels(cli, save):
    save({"jira.csv": JIRA})
    model = trained(cli, "jira.csv", "--label", "labels")
    assert (model["classes"], list(model["columns"])) == (
        {"billing": 1, "login": 2, "mobile": 1},
        ["Summary"],
    )
    assert tb.read("jira.csv", label="Labels").to_polars().rows() == [
        (["login"], "no way in"),
        (["mobile", "login"], "no way in by phone"),
        (["billing"], "bad bill"),
    ]
    assert json.loads(cli("update", "m.tb", "jira.csv", "--json").out)["classes"]["login"] == 4
    with pytest.raises(tb.InputError, match="multi-label model"):
        tb.NaiveBayes().fit(tb.read("jira.csv", label="Labels"))


@pytest.mark.parametrize("last", ["c,", "c,d|a"])
def test_a_separator_splits_the_cells_of_repeated_label_columns(cli, save, last):
    save({"t.csv": f"text,tag,tag\nno way in,a|b,\nbad bill,,b | d\nslow,{last}\n"})
    more = last != "c,"
    classes = trained(cli, "t.csv", "--label", "tag", "--label-separator", "|")["classes"]
    assert classes == {"a": 1 + more, "b": 2, "c": 1, "d": 1 + more}
    assert json.loads(cli("update", "m.tb", "t.csv", "--json").out)["classes"]["b"] == 4


def test_a_copy_of_the_label_column_is_no_evidence(read):
    reading = read("y,x,y,x\na,1,a,2\n,3,b,4\n", label="y")
    assert (reading.source.columns, reading.source.several_labels) == (["y", "x", "x_2"], False)
    assert reading.rows == [["a", "1", "2"], ["b", "3", "4"]]


def test_a_model_that_learned_a_repeat_as_evidence_still_reads_it(read):
    assert read("y,x,y\na,1,b\n", label="y", expected=["x", "y_2"]).rows == [["a", "1", "b"]]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (GOOD, BAD),
        (GOOD[:2], BAD[2:]),
        ([f"great food {i}" for i in range(3)], [f"awful slow service number {i}" for i in range(3)]),
        (["I like what I ate", "I think I will return"], ["I wish I had not come", "I left"]),
        (["Anna", "Maria"], ["Kenji", "Yuki"]),
        (["很好吃，下次再来", "送餐很快"], ["太慢了", "菜是凉的"]),
    ],
)
def test_each_file_of_lines_is_a_class(save, good, bad):
    folder = save({"good.txt": "\r\n\r\n".join(good), "bad.TXT.gz": gzip.compress("\n".join(bad).encode())})
    data = tb.read(folder / "good.txt", folder / "bad.TXT.gz")
    assert data.to_polars().rows() == [(line, "good") for line in good] + [(line, "bad") for line in bad]
    assert tb.NaiveBayes().fit(data).classes_.tolist() == ["bad", "good"]


@pytest.mark.parametrize("first", [["good.txt", "bad.txt"], ["all.csv", "--label", "mood"]])
def test_files_of_lines_serve_every_command(cli, save, first):
    table = pl.DataFrame({"review": GOOD + BAD, "mood": ["good"] * 3 + ["bad"] * 3}).write_csv()
    save(
        {
            "good.txt": "\n".join(GOOD),
            "bad.txt": "\n".join(BAD),
            "more.txt": "lovely soup\n",
            "all.csv": table,
        }
    )
    assert trained(cli, *first)["classes"] == {"bad": 3, "good": 3}
    assert json.loads(cli("evaluate", "m.tb", "good.txt", "bad.txt", "--json").out)["accuracy"] == 1
    assert cli("predict", "m.tb", "more.txt").out.splitlines()[1].startswith("good")
    assert "more.txt" in cli("update", "m.tb", "more.txt", fails=True).err
    cli("update", "m.tb", "more.txt", "--class", "good")
    assert json.loads(cli("update", "m.tb", "bad.txt", "--json").out)["classes"] == {"bad": 6, "good": 4}


def test_one_file_of_lines_loses_no_line_to_a_header(cli, save):
    save({"a.txt": "\n".join(GOOD[1:])})
    assert trained(cli, "a.txt", "--class", "good")["classes"] == {"good": 2}


def test_files_whose_lines_start_with_labels_keep_them(cli, save):
    lines = [f"pos {line}\n" for line in GOOD] + [f"neg {line}\n" for line in BAD]
    save({"train.txt": "".join(lines), "dev.txt": "".join(lines[1:5])})
    assert trained(cli, "train.txt", "dev.txt")["classes"] == {"neg": 5, "pos": 5}


@pytest.mark.parametrize("rows", ["a,b\n1,x\n2,y\n", "a b\n1 5\n2 6\n3 7\n", "ab  c\nred  x\nblue  y\n"])
def test_a_table_in_a_text_file_is_no_class(cli, save, rows):
    save({"t.txt": rows})
    assert "Name the label column" in cli("train", "t.txt", "-o", "m.tb", fails=True).err


def test_a_table_below_a_title_keeps_its_label_column(cli, save):
    save({"t.txt": "Our survey\ntext, label\nfine, a\npoor, b\n"})
    assert trained(cli, "t.txt")["classes"] == {"a": 1, "b": 1}


NAMED = {"a\0b": ["x", "y"], "label": ["p", "q"]}


@pytest.mark.parametrize("writer", ["write_csv", "write_ndjson", "write_parquet"])
def test_a_nul_in_the_name_of_a_file_s_column_is_named(cli, tmp_path, writer):
    getattr(pl.DataFrame(NAMED), writer)(tmp_path / "data")
    printed = cli("train", "data", "-o", "m.tb", fails=True).err
    assert r"data has a NUL character in the name of the column 'a\x00b'" in printed
    assert "panic" not in printed


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_nul_in_the_name_of_a_frame_s_column_is_named(frame):
    with pytest.raises(tb.InputError, match=r"NUL character .* 'a\\x00b'"):
        tb.NaiveBayes().fit(frame(NAMED), ["p", "q"])


def test_the_name_of_a_series_does_not_matter():
    assert tb.NaiveBayes().fit([[1.5], [2.5]], pl.Series("a\0b", ["p", "q"])).classes_.tolist() == ["p", "q"]
