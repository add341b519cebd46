"""`retrain` and `lessons`, against `train` on the rows that should count."""

import csv
import json
import os
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tallybayes as tb
from tallybayes._cli import learning
from tallybayes._server.served import LearningModel
from tallybayes._tasks.records import answers

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
KINDS = {"plain": ["--no-tune"], "tuned": [], "tags": ["--label-separator", ";"]}
each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def table(mixed):
    def make(kind, rows=100, seed=0):
        X, tags = mixed(rows, seed)
        labels = [";".join(own or ["oven"]) if kind == "tags" else [*own, "oven"][0] for own in tags]
        return pl.DataFrame({"ticket": [f"t{seed}-{n}" for n in range(rows)], **X, "queue": labels})

    return make


def train(cli, frame, *flags, output="m.tb"):
    frame.write_csv("data.csv")
    ids = ["--id", "ticket"] * ("ticket" in frame.columns)
    return cli("train", "data.csv", "--label", "queue", *ids, *flags, "-o", output)


def teach(served, frame, own_ids=True):
    ids = frame["ticket"].to_list() if own_ids else [None] * len(frame)
    answer = served.learn(frame.drop("ticket", "queue").to_dicts(), frame["queue"].to_list(), ids)
    return [each["id"] for each in answer]


def assert_holds(served, frame):
    """Compare the served model with one of the same tuning that has learned just these rows."""
    served.save()
    labels = frame["queue"].str.split(";").to_list() if served.model.multilabel else frame["queue"]
    expected = tb.load(served.path).blank().partial_fit(frame.drop("queue"), labels)
    probes = frame.drop("ticket", "queue").tail(5).to_dicts()
    assert served.model.rows == len(frame)
    for probe, answer in zip(probes, answers(served.model, probes, None, None), strict=True):
        assert answer["probabilities"] == pytest.approx(expected.predict_proba_one(probe))


@pytest.mark.parametrize(
    "kind, flags",
    [
        ("plain", "--ngrams 2 --alpha 0.3 --family shop=ignore --stop-words stop --min-count 3"),
        ("plain", "--levels shop=baker,smith,grocer,mill --priors uniform --threshold cake=0.2"),
        ("plain", "--positive cake --max-fpr 0.1 --weight day"),
        ("plain", "--time day --half-life 50"),
        ("tuned", "--min-confidence 0.8 --unsure human --group day"),
        ("tags", "--threshold cake=0.3 --ngrams 2"),
        ("tags", "--no-tune --min-precision 0.7"),
    ],
)
def test_retraining_gives_what_training_with_the_same_flags_gives(cli, table, kind, flags):
    Path("stop").write_text("the\nmy\n")
    old, new = (table(kind, 200, seed).with_columns(day=pl.int_range(200) // 2 + 1) for seed in (0, 1))
    train(cli, old, *KINDS[kind], *flags.split())
    train(cli, new, *KINDS[kind], *flags.split(), output="fresh.tb")
    before = Path("m.tb").read_bytes()
    cli("retrain", "m.tb", "data.csv", "-o", "again.tb")
    fresh, again = tb.load("fresh.tb"), tb.load("again.tb")
    assert again.get_params() == fresh.get_params() and Path("m.tb").read_bytes() == before
    assert np.allclose(again.predict_proba(old), fresh.predict_proba(old))
    assert cli("show", "again.tb").out == cli("show", "fresh.tb").out


def test_retraining_leaves_out_a_new_column_and_refuses_to_lose_one(cli, table):
    train(cli, frame := table("plain"), "--no-tune")
    frame.with_columns(leak="queue").write_csv("wide.csv")
    frame.drop("heat").write_csv("narrow.csv")
    assert "'heat'" in cli("retrain", "m.tb", "narrow.csv", fails=True).err
    assert "Left out 'leak'" in cli("retrain", "m.tb", "wide.csv").err
    assert "leak" not in tb.load("m.tb").families_


@each_kind
@pytest.mark.parametrize("command", ["retrain", "train"])
@pytest.mark.parametrize("own_ids", [True, False], ids=["lessons with IDs", "lessons without"])
@pytest.mark.parametrize("data_ids", [True, False], ids=["data with IDs", "data without"])
def test_each_lesson_counts_once_whether_or_not_the_data_holds_it(
    cli, table, kind, command, own_ids, data_ids
):
    base, lessons, dropped = table(kind), table(kind, 4, 1), ["ticket"] * (not data_ids)
    train(cli, base.drop(dropped), *KINDS[kind])
    with closing(LearningModel("m.tb")) as served:
        ids = teach(served, lessons[:2], own_ids)
        served.save()
        ids += teach(served, lessons[2:], own_ids)
        grown = pl.concat([base, lessons[::2]]).drop(dropped)
        grown.write_csv("data.csv")
        for _ in range(2):
            cli("retrain", "m.tb", "data.csv") if command == "retrain" else train(cli, grown, *KINDS[kind])
            assert_holds(served, pl.concat([base, lessons]))
        assert len(served.lessons(10**6, 10)[0]) == 4
        served.forget_ids(ids)
        assert_holds(served, base)


@each_kind
def test_lessons_sent_and_forgotten_during_a_retraining_are_kept_and_gone(cli, table, kind, monkeypatch):
    base, lessons = table(kind), table(kind, 5, 1)
    moved = lessons[1].with_columns(queue=pl.lit("parcels"))
    rewritten = lessons[2].with_columns(text=pl.lit("zebra crossing"))
    train(cli, base, *KINDS[kind])
    with closing(LearningModel("m.tb")) as served:
        ids, save = teach(served, lessons[:4]), learning.save_and_describe

        def save_late(*arguments):
            teach(served, pl.concat([moved, rewritten, lessons[4]]))
            served.forget_ids(ids[:1])
            served.forget_rows(base[0].drop("ticket", "queue").to_dicts(), [base["queue"][0]], ["t0-0"])
            save(*arguments)

        monkeypatch.setattr(learning, "save_and_describe", save_late)
        assert json.loads(cli("retrain", "m.tb", "data.csv", "--json").out)["lessons"] == 4
        assert_holds(served, pl.concat([base[1:], moved, rewritten, lessons[3:]]))


def test_a_correction_keeps_its_label_and_weight_against_the_data(cli, table):
    train(cli, base := table("plain").sort("queue", "ticket"), "--no-tune")
    with closing(LearningModel("m.tb")) as served:
        served.learn(base[0].drop("queue").to_dicts(), ["oven"], [None], correct=True)
        weight = int(served.lessons(10, 1)[0][0].weight)
        cli("retrain", "m.tb", "data.csv")
        assert weight > 1
        rows = pl.concat([base[1:], *[base[0].with_columns(queue=pl.lit("oven"))] * weight])
        assert_holds(served, rows.with_columns(ticket=pl.int_range(pl.len())))


def test_training_reads_the_lessons_of_a_running_server(cli, table, serve):
    base, lessons = table("tags"), table("tags", 30, 1)
    train(cli, base, *KINDS["tags"], "--no-tune")
    server = serve("m.tb", "--learn")
    assert cli("lessons", "m.tb").out == "ticket,text,heat,shop,queue\n"
    rows, labels = lessons.drop("queue").to_dicts(), lessons["queue"].str.split(";").to_list()
    server.post("/learn", rows=rows, labels=labels)
    server.post("/forget", ids=["t1-0"])
    cli("lessons", "m.tb", "-o", "lessons.csv")
    assert pl.read_csv("lessons.csv").equals(lessons[1:])
    before = server.post("/predict", rows=rows)["predictions"]
    assert "129 rows" in cli("retrain", "m.tb", "data.csv", "lessons.csv").out
    assert len(server.client.get("/lessons").json()["lessons"]) == 29
    for old, new in zip(before, server.post("/predict", rows=rows)["predictions"], strict=True):
        assert new["probabilities"] == pytest.approx(old["probabilities"])
    assert server.stop() == 0 and "was replaced" in server.log


@pytest.mark.parametrize("output", ["out.csv --raw", "out.jsonl", "out.parquet"])
def test_awkward_texts_come_back_as_the_lessons_that_they_were(cli, router, tickets, output):
    texts = ['=HYPERLINK("x") refund', "+44 call me", "-1 @home", 'two\nlines, "quoted"\there', "naïve 账单"]
    Path("base.csv").write_text("text,label\n" + "".join(f"{t},{k}\n" for t, k in zip(*tickets, strict=True)))
    cli("train", "base.csv", "--family", "text", "-o", router)
    with closing(LearningModel(router)) as served:
        served.learn(texts, ["billing", "login"] * 2 + ["login"], ["a", "-b", "3", None, "=e"])
        served.save()
        output, *flags = output.split()
        cli("lessons", router, "-o", output, *flags)
        assert json.loads(cli("update", router, output, "--id", "id", "--json").out)["known"] == 5
    cli("train", output, "--id", "id", "--family", "text", "-o", "own.tb")
    expected = tb.NaiveBayes(families="text").fit({"text": texts}, ["billing", "login"] * 2 + ["login"])
    assert np.allclose(*(each.predict_proba({"text": texts}) for each in (tb.load("own.tb"), expected)))


def test_a_spreadsheet_runs_no_lesson_unless_it_is_asked_for_raw(cli, router):
    with closing(LearningModel(router)) as served:
        served.learn(["=1+cmd"], ["login"], ["a"])
    safe, raw = ([*csv.reader(cli("lessons", router, *f).out.splitlines())][1] for f in ([], ["--raw"]))
    assert (safe[1], raw[1]) == ("'=1+cmd", "=1+cmd")


def test_a_model_that_was_never_served_has_no_lessons(cli, router):
    assert "--learn" in cli("lessons", router, fails=True).err
    assert not os.path.exists(f"{router}.lessons")


@each_kind
def test_updating_advises_a_tuned_model_to_retrain_when_it_has_outgrown_its_tuning(cli, table, kind):
    train(cli, table(kind), *KINDS[kind])
    advised = []
    novel = table(kind, 1, 2).with_columns(queue=pl.lit("parcels"))
    for batch in (table(kind, 297, 1), novel, table(kind, 1, 3), table(kind, 1, 4)):
        batch.write_csv("more.csv")
        advised.append("tallybayes retrain" in cli("update", "m.tb", "more.csv").err)
    assert advised == [False, kind != "plain", False, kind != "plain"]


def test_a_command_forgets_a_lesson_that_the_server_has_not_saved(cli, table):
    train(cli, base := table("plain"), "--no-tune")
    with closing(LearningModel("m.tb")) as served:
        teach(served, more := table("plain", 2, 1))
        more[0].write_csv("slip.csv")
        assert "1 forgotten" in cli("forget", "m.tb", "slip.csv").out
        assert_holds(served, pl.concat([base, more[1]]))


def test_a_row_is_forgotten_by_the_id_that_it_holds(cli, table):
    train(cli, base := table("plain"), "--no-tune")
    with closing(LearningModel("m.tb")) as served:
        teach(served, twin := base[0].with_columns(ticket=pl.lit("twin")))
        served.forget_rows(base[0].drop("queue").to_dicts(), [base["queue"][0]])
        assert_holds(served, pl.concat([base[1:], twin]))
        assert [each.id for each in served.lessons(2**62, 9)[0]] == ["twin"]
        with pytest.raises(tb.InputError, match=r"row 1: .* is no ID"):
            served.learn([{"ticket": "\ud800", "heat": 1}], ["oven"], [None])


def test_lessons_that_a_spreadsheet_would_run_are_still_known(cli, router):
    with closing(LearningModel(router)) as served:
        served.learn(["=refund now"], ["billing"], ["-a"])
    cli("lessons", router, "-o", "out.csv")
    assert "'-a,'=refund" in Path("out.csv").read_text()
    assert "0 new, 0 moved, 1 known" in cli("update", router, "out.csv", "--id", "id").out


def test_the_lessons_may_come_before_the_data(cli, table):
    train(cli, table("plain").drop("ticket"), "--no-tune")
    with closing(LearningModel("m.tb")) as served:
        teach(served, table("plain", 3, 1), own_ids=False)
    cli("lessons", "m.tb", "-o", "out.csv")
    assert json.loads(cli("retrain", "m.tb", "out.csv", "data.csv", "--json").out)["rows"] == 103


def test_training_over_a_served_model_says_that_its_policy_is_gone(cli, table):
    train(cli, frame := table("plain"), "--no-tune", "--min-confidence", 0.8)
    LearningModel("m.tb").close()
    assert "had thresholds" not in train(cli, frame, "--no-tune", "--min-confidence", 0.9).err
    assert "had thresholds" in train(cli, frame, "--no-tune").err


def test_retraining_needs_the_ids_and_notes_a_loss_of_rows(cli, table):
    train(cli, frame := table("plain"), "--no-tune")
    frame.rename({"ticket": "number"}).head(30).write_csv("few.csv")
    assert "lacks the model's column of IDs, 'ticket'" in cli("retrain", "m.tb", "few.csv", fails=True).err
    assert "is the label column" in cli("retrain", "m.tb", "few.csv", "--id", "queue", fails=True).err
    assert "has 30 rows, and the old one had 100" in cli("retrain", "m.tb", "few.csv", "--id", 1).err
    assert "30 known" in cli("update", "m.tb", "few.csv").out


def test_an_export_that_overrules_a_lesson_says_so(cli, table):
    train(cli, base := table("plain"), "--no-tune")
    with closing(LearningModel("m.tb")) as served:
        teach(served, base[5].with_columns(queue=pl.lit("garden")))
    assert "overruled the server's lessons for 't0-5'" in cli("update", "m.tb", "data.csv").err
