"""Models and lesson stores that the last release wrote, with model-written texts.

Its server took the lessons below and some that were removed, and stopped before it had saved the later ones.
It also forgot one training row. Each .json file holds the answers that it then gave.
"""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import tallybayes as tb
from tallybayes._server.served import LearningModel, UnknownLesson
from tallybayes._tasks.lessons.store import LessonStore
from tallybayes._tasks.records import answers

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
FOLDER = Path(__file__).parents[1] / "released" / "served"
PROBES = ["my card is locked", "parcel zebra draft invoice"]
LESSONS = [
    ("saved", "parcel is late", "shipping"),
    (None, "two factor code", "login"),
    ("7", "coupon expired", "billing"),
    ("corrected", "card was declined", "billing"),
    ("unsaved", "box arrived broken", "shipping"),
    (None, "receipt is missing", "billing"),
    ("recorrected", "wrong address", "shipping"),
    ("rewritten", "second draft", "billing"),
]


@pytest.fixture(params=[("plain", 5), ("tags", 5), ("tuned", 89)], ids=lambda each: each[0])
def trained(request, tmp_path, monkeypatch):
    """Copies the files to m.tb and beside it, and gives the number of training rows that still count."""
    monkeypatch.chdir(tmp_path)
    for ending in (".tb", ".tb.lessons", ".json"):
        shutil.copyfile(FOLDER / f"{request.param[0]}{ending}", f"m{ending}")
    return request.param[1]


def assert_as_released(served):
    released = json.loads(Path("m.json").read_text())
    for own, old in zip(answers(served.model, PROBES, None, None), released, strict=True):
        assert own["probabilities"] == pytest.approx(old["probabilities"])


def test_a_server_answers_as_the_released_one_did_and_knows_each_lesson(trained):
    for _ in range(2):
        with closing(LearningModel("m.tb")) as served:
            assert_as_released(served)
            served.learn(["coupon expired", "box arrived broken"], ["billing", "shipping"], ["7", "unsaved"])
            assert served.model.rows == trained + len(LESSONS)
            served.save()
    with closing(LearningModel("m.tb")) as served:
        with pytest.raises(UnknownLesson):
            served.forget_ids(["removed"])
        served.forget_ids([each.id for each in served.lessons(10**6, 100)[0]])
        assert served.model.rows == trained and "shipping" not in served.model.labels


def test_the_lessons_are_written_without_changing_either_file(cli, trained):
    before = [Path(name).read_bytes() for name in ("m.tb", "m.tb.lessons")]
    table = pl.read_csv(io.StringIO(cli("lessons", "m.tb").out), infer_schema=False)
    assert [(None if id.startswith("lesson-") else id, *rest) for id, *rest in table.rows()] == LESSONS
    assert [Path(name).read_bytes() for name in ("m.tb", "m.tb.lessons")] == before


def test_updating_with_the_lessons_counts_none_twice(cli, trained):
    cli("lessons", "m.tb", "-o", "lessons.jsonl")
    done = json.loads(cli("update", "m.tb", "lessons.jsonl", "--id", "id", "--json").out)
    assert (done["new"], done["moved"], done["known"]) == (0, 0, len(LESSONS))
    with closing(LearningModel("m.tb")) as served:
        assert_as_released(served)


def test_retraining_counts_each_old_lesson_once(cli, trained, tickets):
    held = [(text, label) for _, text, label in LESSONS[:2] + LESSONS[-3:]]
    pl.DataFrame([*zip(*tickets, strict=True), *held], ["text", "label"], orient="row").write_csv("all.csv")
    assert json.loads(cli("retrain", "m.tb", "all.csv", "--json").out)["rows"] == 6 + len(LESSONS)
    with closing(LearningModel("m.tb")) as served:
        served.forget_ids([each.id for each in served.lessons(10**6, 100)[0]])
        assert served.model.rows == 6


def test_a_store_that_lacks_a_column_is_refused_when_it_is_opened(tmp_path):
    LessonStore(path := str(tmp_path / "m.tb.lessons")).close()
    with closing(sqlite3.connect(path)) as store:
        store.execute("ALTER TABLE lessons DROP COLUMN former")
    with pytest.raises(tb.InputError, match=r"m\.tb\.lessons cannot be used"):
        LessonStore(path)
