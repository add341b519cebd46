"""Commands with --scheduler, against the same commands without it."""

import json
import os
import socket
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from tallybayes import load
from tallybayes._dataset import cluster as connection
from tallybayes._files import reader

pytestmark = pytest.mark.slow


@pytest.fixture
def remote(cli, client):
    return lambda *arguments, **options: cli(*arguments, "--scheduler", client.scheduler.address, **options)


@pytest.fixture
def files(cli, rows):
    """Two files of many partitions, some rows unlabelled; and the model that one machine learns."""
    rows.loc[rows["id"] % 700 == 3, "label"] = None
    rows[:2000].to_csv("a.csv", index=False)
    rows[2000:][rows.columns[::-1]].to_parquet("b.parquet")
    return cli("train", "a.csv", "b.parquet", "--label", "label", "-o", "local.tb", "--json")


def assert_same(path, expected, rows):
    assert_allclose(
        load(path).predict_joint_log_proba(rows), load(expected).predict_joint_log_proba(rows), 1e-9
    )


def test_train_gives_the_same_model_output_and_notes(remote, files, rows):
    assert remote("train", "a.csv", "b.parquet", "--label", "label", "-o", "m.tb", "--json") == files
    assert "Skipped 5 rows" in files.err
    assert_same("m.tb", "local.tb", rows)


def test_a_worker_killed_midway_changes_nothing(remote, files, assassin, rows):
    assert remote("train", "a.csv", "b.parquet", "--label", "label", "-o", "m.tb", "--json") == files
    assert assassin.exists()
    assert_same("m.tb", "local.tb", rows)


def test_the_client_never_opens_the_data(remote, files, monkeypatch):
    def refuse(*_):
        raise AssertionError("the client read the data")

    monkeypatch.setattr("tallybayes._files.decoding.TextFile._chunks", refuse)
    remote("train", "a.csv", "--label", "label", "-o", "m.tb")
    assert remote("predict", "m.tb", "a.csv").out.count("\n") == 2001


def test_update_and_forget(cli, remote, files, rows):
    for name in ("m.tb", "first.tb"):
        cli("train", "a.csv", "--like", "local.tb", "-o", name)
    remote("update", "m.tb", "b.parquet")
    assert_same("m.tb", "local.tb", rows)
    remote("forget", "m.tb", "b.parquet")
    assert_same("m.tb", "first.tb", rows)


def test_all_columns_are_kept_as_on_one_machine(cli, remote, files, rows):
    command = ("predict", "local.tb", "a.csv", "b.parquet", "--keep-all")
    assert remote(*command) == (local := cli(*command))
    assert local.out.startswith(",".join([*rows.columns, "prediction"]))


def test_predictions_keep_their_order(cli, remote, files):
    command = ("predict", "local.tb", "a.csv", "b.parquet", "--keep", "id")
    assert remote(*command) == cli(*command)
    remote(*command, "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")["id"].astype(int).tolist() == list(range(3000))


def test_workers_write_their_own_parts(cli, remote, files, rows):
    command = ("predict", "local.tb", "a.csv", "b.parquet", "--keep", "id")
    cli(*command, "-o", "whole.parquet")
    for run, folder in ((remote, "parts.parquet/"), (cli, "local.parquet/")):
        run(*command, "-o", folder)
        assert pl.read_parquet(sorted(Path(folder).iterdir())).equals(pl.read_parquet("whole.parquet"))
    assert len(os.listdir("parts.parquet")) > 4
    assert "not an empty folder" in cli(*command, "-o", "parts.parquet/", fails=True).err
    rows.assign(size=[*rows["size"][:-1], "inf"]).to_csv("bad.csv", index=False)
    assert "row 3000" in remote("predict", "local.tb", "bad.csv", "-o", "none/", fails=True).err
    assert not os.path.exists("none")


@pytest.mark.parametrize(
    "how",
    [
        ["local.tb"],
        ["--label", "label", "--folds", 3],
        ["--label", "label", "--folds", 2, "--tune"],
        ["--label", "label", "--folds", 2, "--group", "colour"],
    ],
)
def test_evaluate(cli, remote, files, how):
    command = ("evaluate", *how, "a.csv", "b.parquet", "--json")
    local, cluster = cli(*command), remote(*command)
    measures = json.loads(local.out)
    assert json.loads(cluster.out) == measures | {"log_loss": pytest.approx(measures["log_loss"])}
    assert cluster.err == local.err


@pytest.mark.parametrize("command", ["update", "predict", "evaluate"])
def test_the_first_bad_cell_is_named_by_file_and_row(cli, remote, files, rows, command):
    bad = rows.astype({"size": str})
    bad.loc[[1776, 2900], "size"] = "inf"
    bad.to_csv("bad.csv", index=False)
    command = (command, "local.tb", "a.csv", "bad.csv", *["-o", "out.csv"] * (command == "predict"))
    error = remote(*command, fails=True).err
    assert "bad.csv, row 1777, column 'size'" in error
    assert error == cli(*command, fails=True).err
    assert not os.path.exists("out.csv")


def test_notes_from_late_partitions_arrive_once(cli, remote, files, rows, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 2**14)
    rows.assign(colour=[f"new{number}" for number in rows["id"]]).to_csv("odd.csv", index=False)
    with open("odd.csv", "a") as file:
        file.write("3000,1000000\n")
    notes = remote("predict", "local.tb", "odd.csv").err
    assert notes.count("Most values in column 'colour'") == notes.count("odd.csv, line 3,002") == 1
    assert notes == cli("predict", "local.tb", "odd.csv").err


def test_what_workers_cannot_read_is_refused(remote, files):
    os.mkfifo("pipe")
    assert "Workers cannot read standard input" in remote("predict", "local.tb", "-", fails=True).err
    assert "Workers cannot read pipe" in remote("predict", "local.tb", "pipe", fails=True).err
    assert "error: absent.csv does not exist" in remote("predict", "local.tb", "absent.csv", fails=True).err


def test_an_unreachable_scheduler_is_a_clear_error(cli, files, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unanswered.getsockname()[1]}", "tcp://127.0.0.1:port", ""):
            error = cli("update", "local.tb", "a.csv", "--scheduler", address, fails=True).err
            assert error.startswith(f"error: No Dask scheduler answers at '{address}'")


def test_a_missing_extra_is_named(cli, files, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[dask] extra" in cli("update", "local.tb", "a.csv", "--scheduler", "unused", fails=True).err
