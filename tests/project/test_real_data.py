"""The main job on public data sets. Skipped without TALLYBAYES_DATA."""

import json

import numpy as np
import polars as pl
import pytest

from tallybayes import NaiveBayes

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")
@pytest.mark.parametrize("folder", ["tables", "text"])
def test_every_file_trains_and_predicts_as_its_frame_does(cli, data, folder):
    paths = sorted((data / folder).glob("*.csv.gz"))
    assert paths
    for path in paths:
        frame = pl.read_csv(path, infer_schema=False)
        report = json.loads(cli("train", path, "--no-tune", "-o", "model", "--json").out)
        assert report["classes"] == dict(frame["label"].value_counts().rows()), path
        assert folder == "tables" or report["columns"]["text"] == "text", path
        cli("predict", "model", path, "-o", "out.parquet")
        expected = NaiveBayes().fit(frame.drop("label"), frame["label"]).predict_proba(frame)
        found = pl.read_parquet("out.parquet").drop("prediction").to_numpy()
        np.testing.assert_allclose(found, expected, atol=1e-8, err_msg=str(path))


@pytest.mark.parametrize(
    "name, flags, classes",
    [
        ("adult.data", ["--no-header", "--label", "15"], [7841, 24720]),
        ("bank.csv", ["--label", "y"], [521, 4000]),
        ("SMSSpamCollection", ["--no-header", "--label", "1"], [747, 4827]),
        ("spam.csv", ["--label", "v1"], [747, 4825]),
        ("Telco-Customer-Churn.csv", ["--label", "Churn"], [1869, 5174]),
        ("watermelon3_0_Ch.csv", ["--label", "好瓜"], [8, 9]),
        ("credit.g.arff", ["--label", "class"], [300, 700]),
        ("Dry_Bean_Dataset.xlsx", ["--label", "Class"], [522, 1322, 1630, 1928, 2027, 2636, 3546]),
    ],
)
def test_files_as_their_publishers_saved_them(cli, data, name, flags, classes):
    report = json.loads(cli("train", data / "raw" / name, *flags, "-o", "model", "--json").out)
    assert sorted(report["classes"].values()) == classes
    measures = json.loads(cli("evaluate", "model", data / "raw" / name, *flags, "--json").out)
    assert measures["rows"] == sum(classes) and measures["accuracy"] > 0.7


@pytest.mark.parametrize(
    "name, options, least",
    [("thucnews_titles", {}, 0.84), ("imdb", {"families": "text-binary", "ngrams": 2}, 0.86)],
)
def test_accuracy_on_text(data, name, options, least):
    frame = pl.read_csv(data / "text" / f"{name}.csv.gz")
    train, test = frame.filter(split="train"), frame.filter(split="test")
    assert NaiveBayes(**options).fit(train.select("text"), train["label"]).score(test, test["label"]) >= least
