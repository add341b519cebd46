import csv
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tallybayes as tb

pytestmark = pytest.mark.slow

JOINED = ("--label", "tags", "--label-separator", "|")


@pytest.fixture
def frame(cli, questions):
    texts, labels = questions(200)
    frame = pl.DataFrame({"text": texts, "tags": labels})
    joined = frame.with_columns(pl.col("tags").list.join("|"))
    for name, rows in {"all": joined, "first": joined[:120], "rest": joined[120:]}.items():
        rows.write_csv(f"{name}.csv")
    return frame


def assert_same(path, model, texts):
    np.testing.assert_allclose(tb.load(path).predict_proba(texts), model.predict_proba(texts), atol=1e-6)


def test_every_format_gives_the_library_s_model(cli, frame):
    frame.write_ndjson("all.jsonl")
    frame.write_parquet("all.parquet")
    frame.to_pandas().to_csv("printed.csv", index=False)
    model = tb.MultiLabelNaiveBayes().fit(frame.select("text"), frame["tags"])
    for arguments in (
        ["all.csv", *JOINED],
        ["printed.csv", *JOINED],
        ["all.jsonl", *JOINED[:2]],
        ["all.parquet", *JOINED[:2]],
    ):
        assert "200 rows with 4 labels" in cli("train", *arguments, "-o", "tags.tb").out
        assert_same("tags.tb", model, frame["text"])
    streamed = tb.MultiLabelNaiveBayes().fit(tb.read("all.csv", label="tags", label_separator="|"))
    assert streamed.predict(tb.read("all.parquet")) == model.predict(frame["text"])


def test_fasttext_lines_may_have_several_labels(cli):
    Path("films.txt").write_text(
        "__label__a warm film\n__label__b dull film\n__label__a __label__b warm dull film\n"
    )
    Path("single.txt").write_text("__label__a warm\n")
    saved = json.loads(cli("train", "films.txt", "-o", "films.tb", "--json").out)
    assert (saved["rows"], saved["classes"]) == (3, {"a": 2, "b": 2})
    assert json.loads(cli("evaluate", "films.tb", "single.txt", "--json").out)["precision_at"]["1"] == 1


@pytest.mark.parametrize("separator", "|;,")
def test_labels_that_look_joined_get_a_note(cli, frame, separator):
    frame.with_columns(pl.col("tags").list.join(separator)).write_csv("joined.csv")
    assert (
        f"--label-separator '{separator}'"
        in cli("train", "joined.csv", "--label", "tags", "-o", "one.tb").err
    )


def test_names_with_commas_get_no_such_note(cli):
    pl.DataFrame({"size": [1, 2] * 3, "city": ["Paris, Texas", "Paris, France", "Lyon"] * 2}).write_csv(
        "cities.csv"
    )
    assert "separator" not in cli("train", "cities.csv", "--label", "city", "-o", "one.tb").err


def test_predict_joins_the_labels_or_lists_the_likeliest(cli, frame):
    cli("train", "all.csv", *JOINED, "-o", "tags.tb")
    model = tb.load("tags.tb")
    written = pl.read_csv(io.StringIO(cli("predict", "tags.tb", "all.csv", "--top", 2).out))
    assert written["prediction"].to_list() == list(map("|".join, model.predict(frame["text"])))
    probabilities = model.predict_proba(frame["text"])
    assert written["class_2"].to_list() == model.classes_[np.argsort(-probabilities)[:, 1]].tolist()
    np.testing.assert_allclose(written["p_1"], probabilities.max(axis=1), rtol=1e-5)
    # A row without labels must not be a blank line, which this reader and pandas' would skip.
    alone = [
        row["prediction"] for row in csv.DictReader(io.StringIO(cli("predict", "tags.tb", "all.csv").out))
    ]
    assert "" in alone and alone == written["prediction"].to_list()
    every = cli("predict", "tags.tb", "all.csv", "--threshold", 0, "--label-separator", ";").out
    assert {line.count(";") for line in every.splitlines()[1:]} == {3}


@pytest.mark.parametrize("tune", ["--tune", "--no-tune"])
def test_update_forget_and_merge_agree(cli, frame, tune):
    cli("train", "first.csv", *JOINED, tune, "-o", "tags.tb")
    first = tb.load("tags.tb")
    assert first.tune == (tune == "--tune")
    cli("train", "rest.csv", "--like", "tags.tb", "-o", "rest.tb")
    cli("merge", "tags.tb", "rest.tb", "-o", "merged.tb")
    cli("update", "tags.tb", "rest.csv")
    assert_same("merged.tb", tb.load("tags.tb"), frame["text"])
    cli("forget", "merged.tb", "rest.csv")
    assert_same("merged.tb", first, frame["text"])


def test_a_file_s_digits_are_the_labels_of_a_matrix(cli):
    tb.MultiLabelNaiveBayes(tune=False).fit(["warm", "dull", "cold"], np.eye(3)).save("films.tb")
    Path("test.csv").write_text("text,tags\nwarm warm,0\ndull dull,1|2\n")
    assert json.loads(cli("evaluate", "films.tb", "test.csv", *JOINED, "--json").out)["micro_f1"] == 0.8


def test_evaluate_show_explain_and_report(cli, frame):
    cli("train", "first.csv", *JOINED, "-o", "tags.tb")
    expected = tb.load("tags.tb").evaluate(frame["text"][120:], frame["tags"][120:])
    assert json.loads(cli("evaluate", "tags.tb", "rest.csv", "--json").out) == expected.to_dict()
    assert f"{expected.macro_f1:.4f}" in cli("evaluate", "tags.tb", "rest.csv").out
    assert "200 rows, by 3-fold" in cli("evaluate", "all.csv", *JOINED, "--folds", 3).out
    assert "sharpen" in cli("show", "tags.tb").out.partition("knives:")[2].splitlines()[0]
    assert "bread: given" in cli("explain", "tags.tb", "--text", "dough yeast loaf").out
    assert "oven: not given" in cli("explain", "tags.tb", "--text", "dough yeast loaf", "--why", "oven").out
    cli("report", "tags.tb", "rest.csv", "-o", "tags.html")
    assert f"{expected.micro_f1:.3f}" in Path("tags.html").read_text("utf-8")


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("export", "export tags.tb -o tags.sql"),
        ("Sampling", "sample tags.tb -n 3"),
        ("min_confidence", "predict tags.tb all.csv --min-confidence 0.9"),
        ("unsure", "predict tags.tb all.csv --unsure ask"),
        ("priors", "predict tags.tb all.csv --priors uniform"),
        ("positive", "evaluate tags.tb all.csv --positive cake"),
        ("--steps", "explain tags.tb --text dough --steps"),
        ("threshold", "threshold tags.tb all.csv --min-accuracy 0.9"),
    ],
)
def test_what_does_not_apply_is_refused_by_name(cli, frame, name, arguments):
    cli("train", "all.csv", *JOINED, "--no-tune", "-o", "tags.tb")
    message = cli(*arguments.split(), fails=True).err
    assert name in message
    assert "does not apply to a multi-label model" in message
