"""IDs and half-lives give the same model in one batch, in many, and on a cluster."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tallybayes as tb
from tallybayes._files import reader

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

TRAIN = ["--no-tune", "--id", "id", "-o", "m.tb"]


@pytest.fixture(params=["batches", pytest.param("cluster", marks=pytest.mark.slow)])
def run(request, cli, monkeypatch):
    """Runs a command on files that are cut into many batches, or into partitions on a cluster."""
    monkeypatch.setattr(reader, "BATCH_BYTES", 2**14)
    where = []
    if request.param == "cluster":
        where = ["--scheduler", request.getfixturevalue("client").scheduler.address]
    return lambda *arguments, **options: cli(*arguments, *where, **options)


def assert_holds(model, rows, weights=None):
    expected = tb.NaiveBayes(families=model.families_).fit(rows[[*model.families_]], rows["label"], weights)
    assert_allclose(model.predict_joint_log_proba(rows), expected.predict_joint_log_proba(rows), rtol=1e-7)


def with_repeats(rows):
    """Return the rows with 300 that come again, of which half have a new label; and the rows that count."""
    repeated = pd.concat([rows, rows[:1500:10], rows[1500::10].assign(label="doe")], ignore_index=True)
    return repeated, repeated.drop_duplicates("id", keep="last")


def test_the_last_row_of_an_id_counts_however_far_from_the_first(run, rows):
    repeated, last = with_repeats(rows)
    repeated.to_csv("rows.csv", index=False)
    result = run("train", "rows.csv", *TRAIN)
    assert "rows: 3,000 new, 0 moved, 300 known" in result.out
    assert "150 rows came again with the same ID and another label" in result.err
    assert_holds(tb.load("m.tb"), last)


def test_a_repeated_id_with_other_cells_is_refused_by_its_row(run, rows):
    rows.loc[2500, "id"] = 7
    rows.to_csv("rows.csv", index=False)
    assert "row 2501, column 'id': the ID '7' belongs" in run("train", "rows.csv", *TRAIN, fails=True).err


@pytest.mark.parametrize("tags", [[], ["--label-separator", "|"]])
def test_the_commands_count_the_new_moved_known_and_forgotten_rows(run, rows, tags):
    def counts(*arguments, of):
        return [*map(json.loads(run(*arguments, "--json").out).get, of.split())]

    rows[:2000].to_csv("old.csv", index=False)
    rows.loc[:99, "label"] = "bee"
    rows[rows.columns[::-1]].to_parquet("grown.parquet")
    run("train", "old.csv", *TRAIN, *tags)
    assert counts("update", "m.tb", "grown.parquet", of="rows new moved known") == [3000, 1000, 100, 1900]
    assert counts("forget", "m.tb", "old.csv", of="rows forgotten unknown") == [1000, 2000, 0]
    assert counts("forget", "m.tb", "old.csv", of="rows forgotten unknown") == [1000, 0, 2000]
    left = json.loads(run("update", "m.tb", "old.csv", "--json").out)["classes"]
    assert left == pd.concat([pd.read_csv("old.csv"), rows[2000:]])["label"].value_counts().to_dict()


def test_rows_without_their_ids_are_forgotten_by_their_cells(run, rows):
    rows.to_csv("rows.csv", index=False)
    rows[::3].drop(columns="id").to_csv("some.csv", index=False)
    run("train", "rows.csv", *TRAIN)
    run("forget", "m.tb", "some.csv")
    assert_holds(tb.load("m.tb"), rows[rows["id"] % 3 > 0])
    assert "1,000 new, 0 moved, 2,000 known" in run("update", "m.tb", "rows.csv").out


def test_fingerprints_are_gathered_from_every_batch(run, rows):
    rows[1500:].to_csv("old.csv", index=False)
    rows.to_csv("grown.csv", index=False)
    run("train", "old.csv", "--no-tune", "-o", "m.tb")
    assert "about 50% of these rows" in run("evaluate", "m.tb", "grown.csv").err
    assert "about 50% of these rows" in run("update", "m.tb", "grown.csv").err


def test_batches_of_different_periods_weigh_as_one(run, rows):
    rows = rows.assign(age=(7 * rows["id"]) % 3000)
    rows[:2000].to_csv("old.csv", index=False)
    rows.to_csv("grown.csv", index=False)
    run("train", "old.csv", *TRAIN, "--time", "age", "--half-life", "500")
    run("update", "m.tb", "grown.csv")
    assert_holds(tb.load("m.tb"), rows, np.exp2((rows["age"] - 3000) / 500))


@pytest.mark.slow
def test_a_dask_frame_counts_each_id_once_and_weighs_rows_by_age(client, rows):
    repeated, last = with_repeats(rows.assign(age=rows["id"] % 50))
    frame = pytest.importorskip("dask.dataframe").from_pandas(repeated, npartitions=5)
    X, y, few = frame.drop(columns="label"), frame["label"], frame[frame["id"] % 2 == 0]
    with client.as_current():
        model = tb.NaiveBayes(half_life=10).fit(X, y, ids="id", time="age").partial_fit(X, y)
        model.forget(few.drop(columns="label"), few["label"], ids=few["id"])
    odd = last[last["id"] % 2 == 1]
    assert_holds(model, odd, np.exp2((odd["age"] - 50) / 10))
