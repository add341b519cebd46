"""Rows that a model has learned raise an alarm, and rows that repeat by nature do not."""

import re
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tallybayes as tb

BUDGET = ["--positive", "left", "--max-fpr", "0.05"]


def alarms(work, *arguments):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        work(*arguments)
    return [str(each.message) for each in heard if re.search("model ha[sd] learned", str(each.message))]


@pytest.fixture
def files(cli, customers):
    """Writes old rows, new ones, and both together."""
    X, y = customers(1200)
    frame = X.with_columns(label=y, ticket=np.arange(1200))
    for name, rows in {"old": frame[:600], "new": frame[600:], "grown": frame}.items():
        rows.write_csv(f"{name}.csv")


@pytest.fixture(params=["--no-tune", "--tune", "--no-tune --label-separator |"])
def trained(request, cli, files):
    cli("train", "old.csv", *request.param.split(), "-o", "m.tb")


def test_evaluate_and_the_report_say_that_learned_rows_flatter(cli, trained):
    for name, share in {"old": "all or most", "grown": "about 50%", "new": None}.items():
        said = cli("evaluate", "m.tb", f"{name}.csv").err
        cli("report", "m.tb", f"{name}.csv", "-o", "report.html")
        for text in (said, " ".join(Path("report.html").read_text(encoding="utf-8").split())):
            assert f"{share} of these rows" in text if share else "flatter" not in text


def test_threshold_refuses_learned_rows_and_changes_nothing(cli, trained):
    before = Path("m.tb").read_bytes()
    for name in ("old.csv", "grown.csv"):
        assert "can promise nothing" in cli("threshold", "m.tb", name, *BUDGET, fails=True).err
    assert Path("m.tb").read_bytes() == before
    assert "With 90% confidence" in cli("threshold", "m.tb", "new.csv", *BUDGET).out


def test_update_counts_rows_without_ids_again_and_names_the_flag(cli, trained):
    assert "--id" not in cli("update", "m.tb", "new.csv").err
    result = cli("update", "m.tb", "old.csv")
    assert "1,800 rows" in result.out and re.search("all or most of these rows .* --id", result.err)


def test_with_ids_threshold_leaves_the_learned_rows_out(cli, files):
    cli("train", "old.csv", "--no-tune", "--id", "ticket", "-o", "m.tb")
    assert "learned 600 of these 1,200 rows" in cli("evaluate", "m.tb", "grown.csv").err
    grown, new = (cli("threshold", "m.tb", name, *BUDGET, "-o", "t.tb") for name in ("grown.csv", "new.csv"))
    assert grown.out == new.out and "Left out 600 rows" in grown.err
    assert "have been learned" in cli("threshold", "m.tb", "old.csv", *BUDGET, fails=True).err


def test_merged_models_know_both_sides_rows_and_forgotten_rows_are_new_again():
    random = np.random.default_rng(0)
    first, second = ((random.normal(size=(500, 2)), random.integers(2, size=500)) for _ in range(2))
    model = tb.NaiveBayes().fit(*first).merge(tb.NaiveBayes().fit(*second))
    assert alarms(model.evaluate, *first) and alarms(model.evaluate, *second)
    assert not alarms(model.forget(*second).evaluate, *second)


@pytest.mark.parametrize("values", [2, 6, 15, 40])
@pytest.mark.parametrize("seed", range(3))
def test_new_rows_of_few_possible_values_raise_no_alarm(values, seed):
    random = np.random.default_rng(seed)
    X, y = random.zipf(1.3, (4000, 3)) % values, random.integers(2, size=4000)
    model = tb.NaiveBayes(families="categorical").fit(X[:2000], y[:2000])
    assert not alarms(model.evaluate, X[2000:], y[2000:]) + alarms(model.partial_fit, X[2000:], y[2000:])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tables/nursery", "tables/house_votes", "text/sms_spam"])
def test_natural_repeats_in_real_data_raise_no_alarm(cli, data, name):
    frame = pl.read_csv(data / f"{name}.csv.gz", infer_schema=False).drop("split", strict=False)
    for seed in range(3):
        rows = frame.sample(fraction=1, shuffle=True, seed=seed)
        rows[::2].write_csv("old.csv")
        rows[1::2].write_csv("new.csv")
        cli("train", "old.csv", "--no-tune", "-o", "m.tb")
        assert "flatter" in cli("evaluate", "m.tb", "old.csv").err
        assert "flatter" not in cli("evaluate", "m.tb", "new.csv").err
        assert "--id" not in cli("update", "m.tb", "new.csv").err


@pytest.mark.parametrize("rows", [10_000, 50_000, 100_000])
def test_the_training_rows_raise_the_alarm_at_any_size(rows):
    X, y = np.random.default_rng(0).normal(size=(rows, 3)), np.arange(rows) % 2
    assert all(alarms(tb.NaiveBayes().fit(X[k:], y[k:]).partial_fit, X[k:], y[k:]) for k in range(5))


def test_learned_rows_under_other_ids_raise_the_alarm():
    X, y = np.random.default_rng(0).normal(size=(600, 2)), [0, 1] * 300
    model = tb.NaiveBayes().fit(X, y, ids=range(600))
    assert alarms(lambda: model.evaluate(X, y, ids=range(1000, 1600)))


def test_a_threshold_is_refused_if_only_the_rare_class_was_learned():
    random = np.random.default_rng(0)
    y = (np.arange(2000) % 16 == 0).astype(int)
    old, new = random.normal(y[:, None], size=(2, 2000, 2))
    with pytest.raises(tb.InputError, match=r"has learned about \d%"):
        tb.TunedNaiveBayes().fit(old, y).choose_threshold(
            np.where(y[:, None], old, new), y, positive=1, min_recall=0.8
        )
