"""An imbalanced table's whole job, on the command line."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tallybayes as tb
from tallybayes._cli import main


@pytest.fixture
def files(cli, customers):
    for seed, name in enumerate(("train.csv", "held.csv")):
        X, y = customers(2000, seed)
        X.select("wait", "paper", "plan", status=y).with_row_index("id").write_csv(name)
    cli("train", "train.csv", "--label", "status", "--family", "wait=lognormal", "-o", "m.tb")


def test_from_a_class_never_predicted_to_a_budget(cli, files):
    printed = cli("evaluate", "m.tb", "held.csv").out
    assert "No row was predicted as 'left'" in printed and "tallybayes threshold" in printed
    assert "ROC AUC" in printed
    chosen = cli("threshold", "m.tb", "held.csv", "--positive", "left", "--min-recall", 0.7)
    measures = json.loads(cli("evaluate", "m.tb", "held.csv", "--json").out)
    recall = measures["classes"]["left"]["recall"]
    assert 0.7 < recall < 0.8 and f"recall {recall:.1%}" in chosen.out and not chosen.err
    assert measures == tb.load("m.tb").evaluate(tb.read("held.csv")).to_dict()

    rows = pl.read_csv(io.StringIO(cli("predict", "m.tb", "held.csv", "--reasons", 2).out))
    threshold = tb.load("m.tb").thresholds["left"]
    assert (rows["prediction"] == "left").equals(rows["p_left"] >= threshold)
    best = tb.load("m.tb").reasons(tb.read("held.csv"), 1)
    assert rows["reason_1"].to_list() == (best["column"] + " = " + best["value"]).to_list()
    assert np.allclose(rows["log_odds_1"], best["log_odds"])


def test_unsure_rows_have_a_column_of_their_own(cli, files):
    before = Path("m.tb").read_bytes()
    cli("threshold", "m.tb", "held.csv", "--min-accuracy", 0.92, "--unsure", "review", "-o", "careful.tb")
    assert (
        "at least 2,302 rows" in cli("threshold", "m.tb", "held.csv", "--min-accuracy", 0.999, fails=True).err
    )
    assert Path("m.tb").read_bytes() == before
    printed = cli("evaluate", "careful.tb", "held.csv").out
    assert "answered   0." in printed and "stayed   review" in printed
    assert "has learned all" in cli("threshold", "m.tb", "train.csv", "--min-accuracy", 0.92, fails=True).err


def test_audit_numbers_the_rows_of_each_file_from_one(cli, files):
    arguments = "audit", "train.csv", "held.csv", "--label", "status", "--keep", "id", "--no-tune"
    cli(*arguments, "-o", "suspects.csv")
    found = pl.read_csv("suspects.csv")
    assert found.columns == ["source", "row", "label", "suggested", "probability", "id"]
    assert len(found) == 4000 and found["row"].equals(found["id"] + 1)
    source, row, *_ = found.row(0)
    assert cli(*arguments).out.splitlines()[3].split()[:2] == [source, str(row)]


def test_drift_can_be_an_exit_status(cli, files):
    assert "no drift" in cli("drift", "m.tb", "held.csv", "--fail-on-drift").out
    pl.read_csv("held.csv").drop("status").with_columns(pl.col("wait") * 60).write_csv("seconds.csv")
    assert json.loads(cli("drift", "m.tb", "seconds.csv", "--json").out)["drifted"] == ["wait"]
    cli("drift", "m.tb", "seconds.csv", "--fail-on-drift", "--ignore", "wait")
    with pytest.raises(SystemExit, match="3"):
        main(["drift", "m.tb", "seconds.csv", "--fail-on-drift"])


def test_a_column_that_the_model_uses_can_weigh_an_evaluation(cli, files):
    held = pl.read_csv("held.csv")
    right = tb.load("m.tb").predict(held) == held["status"].to_numpy()
    found = json.loads(cli("evaluate", "m.tb", "held.csv", "--weight", "wait", "--json").out)
    assert found["accuracy"] == pytest.approx(np.average(right, weights=held["wait"]))


def test_a_threshold_counts_a_group_once(cli, files):
    pl.read_csv("held.csv").with_columns(shop=pl.col("id") % 5).write_csv("shops.csv")
    asked = "threshold", "m.tb", "shops.csv", "--positive", "left", "--min-recall", 0.7
    assert cli(*asked, "--group", "id").out == cli(*asked).out
    for column in ("shop", "plan"):
        assert "more groups help" in cli(*asked, "--group", column, fails=True).err
    held = pl.read_csv("held.csv")
    with pytest.raises(tb.InputError, match="more groups help"):  # The model also reads this column.
        tb.load("m.tb").choose_threshold(held, held["status"], positive="left", min_recall=0.7, groups="plan")
