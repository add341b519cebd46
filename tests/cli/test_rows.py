"""Rows that are typed with --set and --text, and the columns that --keep-all copies."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tallybayes as tb


def cells(result):
    return pl.read_csv(io.StringIO(result.out), infer_schema=False)


@pytest.fixture
def book(cli):
    """The table of Li Hang's example 4.1, with a column to ignore, and its model."""
    labels = [-1, -1, 1, 1, -1, -1, -1, 1, 1, 1, 1, 1, 1, 1, -1]
    columns = {"X1": [*"111112222233333"], "X2": [*"SMMSSSMMLLLMMLL"], "page": "051", "label": labels}
    pl.DataFrame(columns).write_csv("book.csv")
    cli("train", "book.csv", "--family", "page=ignore", "-o", "m")


def test_the_textbooks_smoothed_example_comes_out(cli, book):
    row = ("--set", "X1=2", "--set", "x2=S", "--alpha", 1, "--prior-alpha", 1)
    steps = cli("explain", "m", *row, "--steps").out
    assert "= 28/459 =" in steps and "= 5/153 =" in steps
    ((prediction, chance, _),) = cells(cli("predict", "m", *row)).rows()
    assert prediction == "-1" and float(chance) == pytest.approx(28 / 43)


def test_a_typed_row_is_answered_as_a_files_is(cli):
    Path("t.csv").write_text("text,size,label\nwin cash,1.5,spam\nhello,2.5,ham\nwin,1,spam\nhi you,3,ham\n")
    Path("row.csv").write_text("size,text\n2.10,win now\n")
    cli("train", "t.csv", "--family", "text=text", "--family", "size=gaussian", "-o", "m")
    for flags in ([], ["--keep-all"], ["--keep", "SIZE", "--top", 1, "--reasons", 2]):
        typed = cli("predict", "m", "--set", "size=2.10", "--text", "win now", *flags)
        assert typed.out == cli("predict", "m", "row.csv", *flags).out
    assert cells(cli("predict", "m", "--text", "unheard of"))["p_spam"][0] == "0.5"
    assert "Give --set once for each" in cli("predict", "m", "--set", "size=2,text=win", fails=True).err
    assert "No word of 'unheard'" in cli("predict", "m", "--set", "text=unheard", fails=True).err


@pytest.mark.parametrize("command", ["predict", "explain"])
@pytest.mark.parametrize(
    "flags, message",
    [
        ("--set X1=2,X2=S", "looks like several cells in one flag. Give --set once for each"),
        ("--set X2=SS", "'SS' was never seen in the column 'X2'. Did you mean 'S'?"),
        ("--set X2=a,b=c", "'a,b=c' was never seen"),
        ("--set page=051", "ignores the column 'page'"),
        ("--set X1=", "'' adds nothing"),
        ("--set X1=1 --set x1=2", "is set to both '1' and '2'"),
        ("--set X1=1 --no-header", "--no-header is for DATA"),
        ("--set X1=1 book.csv", "in one way"),
        ("", "Give a row"),
    ],
)
def test_a_typed_row_without_evidence_is_refused(cli, book, command, flags, message):
    assert message in cli(command, "m", *flags.split(), fails=True).err


def test_one_cell_without_evidence_among_others_is_noted(cli, book):
    result = cli("predict", "m", "--set", "X1=3", "--set", "X2=SS")
    assert "Did you mean 'S'" in result.err and result.out == cli("predict", "m", "--set", "X1=3").out


def test_a_value_may_look_like_two_cells_or_favour_no_class(cli):
    Path("t.csv").write_text('a,b,label\n"1,b=2",u,x\nother,u,y\n"1,b=2",v,x\nother,v,y\n')
    cli("train", "t.csv", "--family", "categorical", "-o", "m")
    assert float(cells(cli("predict", "m", "--set", "a=1,b=2"))["p_x"][0]) == pytest.approx(0.75)
    assert cells(cli("predict", "m", "--set", "b=u"))["p_x"][0] == "0.5"


def test_the_missing_cells_of_a_tuned_model_do_not_excuse_those_that_were_set(cli):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 400)
    agrees = np.where(random.random((2, 400)) < 0.8, y, 1 - y)
    X = {"sky": np.array(["sun", "rain"])[agrees[0]], "wind": np.array(["calm", None])[agrees[1]]}
    model = tb.TunedNaiveBayes().fit(X, y)
    model.save("m")
    assert "wind" in [each.column for each in model.explain({"sky": "snow"})[0].contributions]
    assert "Did you mean 'sun'" in cli("predict", "m", "--set", "sky=sunn", fails=True).err
    assert cells(cli("predict", "m", "--set", "wind="))["prediction"][0] == "1"
    assert "takes a blank as evidence in 'wind'" in cli("predict", "m", "--set", "sky=sun").err
    assert not cli("predict", "m", "--set", "sky=sun", "--set", "wind=").err


def test_a_column_may_have_no_weight_or_only_in_a_pair(cli):
    rows = [(a, b, c, a == b) for a in "uv" for b in "uv" for c in "uv"] * 30
    pl.DataFrame(rows, ["a", "b", "c", "label"], orient="row").write_csv("t.csv")
    cli("train", "t.csv", "-o", "m")
    assert "'c' has no weight" in cli("predict", "m", "--set", "c=u", fails=True).err
    assert "only together with another. Also set 'b'" in cli("predict", "m", "--set", "a=u", fails=True).err
    result = cli("predict", "m", "--set", "a=u", "--set", "b=u", "--set", "c=u")
    assert cells(result)["prediction"][0] == "true" and not result.err


def test_the_letters_of_unknown_words_are_no_evidence(cli):
    texts = [f"{word}{ending} now!" for ending in ("s", "ed", "ing", "er") * 20 for word in ("winn", "greet")]
    pl.DataFrame({"text": texts, "label": ["spam", "ham"] * 80}).write_csv("t.csv")
    cli("train", "t.csv", "--family", "text", "-o", "m")
    assert "No word of 'zzw!'" in cli("predict", "m", "--set", "text=zzw!", fails=True).err
    assert "1 row gave no evidence" in cli("predict", "m", "--text", "zzw!").err


def test_predict_counts_the_rows_that_gave_no_evidence(cli, book):
    Path("lines").write_text('{"X2": "XL"}\n{\n{"X2": "S"}\n{"X1": 9}\n')
    Path("new.csv").write_text("X1,X2\n9,XL\n1,S\n,\n2,M\n")
    for arguments in (["lines", "--stream"], ["new.csv"], ["new.csv", "-o", "parts/"]):
        assert "2 rows gave no evidence" in cli("predict", "m", *arguments).err


def test_keep_all_copies_every_column_as_written(cli, book):
    Path("new.csv").write_text("id,x2,X1,label\n007,S,2.0,1\n008,,3,\n")
    found = cells(cli("predict", "m", "new.csv", "--keep-all"))
    assert found[:, :4].equals(pl.read_csv("new.csv", infer_schema=False))
    assert found[:, 4:].equals(cells(cli("predict", "m", "new.csv")))
    cli("predict", "m", "new.csv", "--keep-all", "-o", "parts/")
    assert pl.read_csv("parts/*.csv", infer_schema=False).equals(found)
    assert "adds nothing" in cli("predict", "m", "new.csv", "--keep-all", "--keep", "id", fails=True).err


def test_keep_all_takes_the_columns_of_every_file(cli, book):
    Path("a.csv").write_text("X1,X2,id\n1,S,a\n")
    pl.DataFrame({"x2": ["L"], "X1": [3], "tags": [["u", "v"]]}).write_parquet("b.parquet")
    found = cells(cli("predict", "m", "a.csv", "b.parquet", "--keep-all"))
    assert found.columns[:5] == ["X1", "X2", "id", "tags", "prediction"]
    assert found[:, :4].rows() == [("1", "S", "a", None), ("3", "L", None, "['u', 'v']")]
    assert "no column 'id'" in cli("predict", "m", "a.csv", "b.parquet", "--keep", "id", fails=True).err


def test_keep_all_in_a_stream(cli, book):
    Path("lines").write_text('{"id": 7, "X1": 2, "prediction": "old", "gap": NaN}\n[3, "L"]\n{\n')
    result = cli("predict", "m", "lines", "--stream", "--keep-all")
    first, second, bad = (list(json.loads(line).items()) for line in result.out.splitlines())
    assert first[:5] == [
        ("id", 7),
        ("X1", 2),
        ("input_prediction", "old"),
        ("gap", None),
        ("prediction", "1"),
    ]
    assert second[:2] == [("X1", 3), ("X2", "L")] and bad[1] == ("line", 3)
    assert "the input's is called 'input_prediction'" in result.err


def test_a_part_of_a_mail_is_not_said_to_be_ignored(cli):
    for name, body in (("ham", "lunch"), ("spam", "cash")):
        Path(f"{name}.mbox").write_text(f"From a Mon Jan  1 00:00:00 2024\nSubject: hi\n\n{body}\n")
    cli("train", "ham.mbox", "spam.mbox", "-o", "m")
    assert "part of the whole message" in cli("predict", "m", "--set", "body=cash", fails=True).err
