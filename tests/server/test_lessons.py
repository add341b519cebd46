"""What a learning server stores, against a fit on the rows that it acknowledged."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import tallybayes as tb
from tallybayes._atomic import locked
from tallybayes._model import archive
from tallybayes._server.served import LearningModel, StillCounted, UnknownLesson
from tallybayes._tasks.lessons.store import Lesson, LessonStore, store_path
from tallybayes._tasks.records import answers

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
PROBES = ["my card is locked", "w1 w2 w3 refund", "w4 w5 password", "zebra parcel"]


@pytest.fixture
def served(router):
    with closing(LearningModel(router)) as served:
        yield served


@pytest.fixture
def assert_holds(tickets):
    def check(model, *pairs):
        texts, labels = ([*own, *(pair[j] for pair in pairs)] for j, own in enumerate(tickets))
        expected = tb.NaiveBayes().fit(texts, labels)
        assert model.rows == len(texts)
        for probe, answer in zip(PROBES, answers(model, PROBES, None, None), strict=True):
            assert answer["probabilities"] == pytest.approx(expected.predict_proba_one(probe))

    return check


def on_disk():
    return b"".join(path.read_bytes() for path in Path().glob("*.lessons*"))


def test_an_id_counts_once_and_its_label_can_be_replaced(served, assert_holds):
    for _ in range(2):
        served.learn(["zebra parcel"], ["shipping"], ["a"])
    assert_holds(served.model, ("zebra parcel", "shipping"))
    served.learn(["zebra parcel"] * 2, ["billing", "login"], ["a", "a"])
    assert_holds(served.model, ("zebra parcel", "login"))


@pytest.mark.parametrize("saved", [False, True])
def test_forgetting_erases_the_text(served, router, assert_holds, saved):
    served.learn(["zebra parcel", "w1"], ["login", "login"], ["a", "b"])
    if saved:
        served.save()
    assert b"zebra" in on_disk()
    with pytest.raises(UnknownLesson, match="'c'"):
        served.forget_ids(["a", "c"])
    served.forget_ids(["a"])
    assert b"zebra" not in on_disk() and os.stat(f"{router}.lessons").st_mode & 0o077 == 0
    assert_holds(archive.load(router), ("w1", "login"))


@pytest.mark.parametrize(
    "row", [{"text": "zebra parcel"}, {"TEXT": "zebra parcel", "n": 1}, ["zebra parcel"]]
)
def test_a_text_is_forgotten_however_its_row_is_written(served, router, tickets, assert_holds, row):
    tb.NaiveBayes().fit({"text": tickets[0]}, tickets[1]).save(router)
    served.learn(["zebra parcel"], ["login"], ["a"])
    served.forget_rows([row], [" login"])
    with pytest.raises(UnknownLesson):
        served.forget_ids(["a"])
    assert b"zebra" not in on_disk()
    assert_holds(archive.load(router))


@pytest.mark.parametrize(
    "row, labels",
    [
        ({"x": 1250, "kind": 1, "tags": {"b": 2, "a": 1}}, [2, 1]),
        ({"X": "1250.0", "kind": "1", "tags": {"a": 1, "b": 2.0}, "shop": None}, ["1", "2", "2"]),
        (["1,250", 1.0, '{"a": 1, "b": 2}', ""], [1, 2]),
    ],
)
def test_cells_and_labels_are_compared_by_their_meaning(served, router, row, labels):
    X = {"x": [900.5, 1400.5], "kind": ["1", "k"], "tags": [{"a": 1}, {"b": 1}], "shop": ["p", "q"]}
    tb.MultiLabelNaiveBayes(tune=False).fit(X, [[1], [2]]).save(router)
    taught = {"x": 1250, "kind": 1, "tags": {"a": 1, "b": 2}}
    rows = [taught, taught, taught | {"shop": "p"}]
    served.learn(rows, [[1, 2], [1], [1, 2]], ["same", "other label", "other row"])
    served.forget_rows([row], [labels])
    with pytest.raises(UnknownLesson):
        served.forget_ids(["same"])
    served.forget_ids(["other label", "other row"])
    assert served.model.rows == 2


def test_an_older_copy_of_the_model_takes_a_corrected_label(served, router, assert_holds):
    for label in ("login", "new", "billing"):
        served.learn(["zebra parcel"], [label], ["a"])
        served.save()
        shutil.copy(router, label)
    for copy in ("new", "login"):
        os.replace(copy, router)
        served.save()
        assert_holds(served.model, ("zebra parcel", "billing"))
    served.forget_ids(["a"])
    assert b"zebra" not in on_disk()


def test_a_refused_request_changes_nothing(served, assert_holds):
    with pytest.raises(tb.InputError, match="row 2: None is not a label"):
        served.learn(["w1", "w2"], ["login", None], ["a", "b"])
    with pytest.raises(tb.InputError, match="Cannot forget"):
        served.forget_rows(["cannot log in", "zebra"], ["login", "login"])
    assert_holds(served.model)


@pytest.mark.parametrize(
    "model, message",
    [
        (tb.NaiveBayes(min_confidence=0.8), "cannot also mark the rows"),
        (tb.ComplementNB(), "takes no new one"),
    ],
)
def test_a_label_that_would_spoil_the_model_is_refused(tmp_path, model, message):
    model.fit([[1, 0], [0, 1]], ["a", "b"]).save(tmp_path / "m.tb")
    with closing(LearningModel(str(tmp_path / "m.tb"))) as served:
        with pytest.raises(tb.InputError, match=message):
            served.learn([[1, 1]], ["unsure"], [None])
        assert list(answers(served.model, [[1, 1]], None, None)[0]["probabilities"]) == ["a", "b"]


@pytest.mark.parametrize("saved", [False, True])
def test_a_lesson_that_cannot_be_subtracted_is_still_erased(router, saved):
    """An earlier release took such lessons."""
    fresh = tb.NaiveBayes().fit({"x": [1.5, 2.5, 3.1, 7.5, 8.2]}, list("pppqq"))
    fresh.save(router)
    with closing(LessonStore(store_path(router))) as store:
        store.record([Lesson.of({"x": 123456789012}, "p", "slip")], [])
    with closing(LearningModel(router)) as served:
        assert served.model.rows == 6
        if saved:
            served.save()
            with pytest.raises(StillCounted, match="counts 'slip' until it is trained again"):
                served.forget_ids(["slip"])
            fresh.save(router)
            served.refresh()
        else:
            served.forget_ids(["slip"])
        assert b"123456789012" not in on_disk()
        assert answers(served.model, [[4]], None, None)[0]["probabilities"] == fresh.predict_proba_one([4])


def test_a_model_without_rows_can_be_taught(router, tickets, assert_holds):
    tb.load(router).forget(*tickets).save(router)
    with closing(LearningModel(router)) as served:
        served.learn(*tickets, [None] * 6)
        assert_holds(served.model)


def test_a_merge_claims_the_latest_lessons_of_either_side(served, router):
    served.learn(["w1"], ["login"], [None])
    served.save()
    older = tb.load(router).forget(["w1"], ["login"])
    served.learn(["w2"], ["login"], [None])
    served.save()
    older.merge(tb.load(router)).save(router)
    served.refresh()
    assert served.model.rows == 6 + 8


def test_a_full_disk_refuses_a_lesson_whole(served, router, assert_holds):
    served.learn(["w1"], ["login"], ["a"])
    served._store._db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(OSError, match="full"):
        served.learn(["w2 " * 9000, "w1"], ["new", "billing"], ["b", "a"])
    assert_holds(served.model, ("w1", "login"))
    served.close()
    with closing(LearningModel(router)) as again:
        assert_holds(again.model, ("w1", "login"))


def test_a_damaged_replacement_is_neither_served_nor_overwritten(served, router, assert_holds):
    shutil.copy(router, "backup")
    served.learn(["w1"], ["login"], [None])
    served.save()
    Path(router).write_bytes(b"PK half a model")
    served.learn(["w2"], ["billing"], [None])
    served.save()
    assert served.damaged and Path(router).read_bytes() == b"PK half a model"
    shutil.copy("backup", router)
    served.save()
    assert_holds(archive.load(router), ("w1", "login"), ("w2", "billing"))


def test_commands_and_lessons_lose_and_double_nothing(cli, served, router, tickets, assert_holds):
    Path("base.csv").write_text("text,label\n" + "".join(f"{t},{k}\n" for t, k in zip(*tickets, strict=True)))
    Path("more.csv").write_text("text,label\nw3 w3,billing\n")
    served.learn(["w1"], ["login"], ["saved"])
    served.save()
    served.learn(["w2"], ["login"], ["unsaved"])
    lessons = ("w1", "login"), ("w2", "login")
    cli("update", router, "more.csv", "--label", "label")
    served.refresh()
    assert_holds(served.model, *lessons, ("w3 w3", "billing"))
    for how in (("--like", router), ("--family", "text")):
        served.save()
        cli("train", "base.csv", "--label", "label", *how, "-o", router)
        served.refresh()
        assert_holds(served.model, *lessons)
    served.save()
    cli("train", "more.csv", "--like", router, "-o", "shard")
    cli("merge", "shard", router, "-o", router)
    served.forget_ids(["saved"])
    assert_holds(archive.load(router), lessons[1], ("w3 w3", "billing"))


def test_a_lesson_is_forgotten_while_a_command_holds_the_model(served, router, assert_holds):
    served.learn(["zebra parcel"], ["login"], ["a"])
    served.save()
    with locked(router):
        slow = tb.load(router).partial_fit(["w1"], ["billing"])
        served.forget_ids(["a"])
        archive.save(slow._model, router)
    served.save()
    assert_holds(archive.load(router), ("w1", "billing"))
    assert b"zebra" not in on_disk()


def test_lessons_that_a_new_model_cannot_learn_are_passed_over(served, router):
    served.learn(["w1"], ["login"], ["a"])
    tb.NaiveBayes().fit({"x": [1.5, 2.5, 7.5], "z": [0.5, 0.1, 0.2]}, ["p", "p", "q"]).save(router)
    served.forget_ids(["a"])
    assert served.model.rows == 3 and served.model.classes == ["p", "q"]


@pytest.mark.parametrize("seed", range(3))
def test_any_history_with_crashes_gives_a_fit_on_what_was_acknowledged(router, assert_holds, seed):
    draw, served, taught = random.Random(seed), LearningModel(router), {}
    for _ in range(40):
        id, step = str(draw.randrange(6)), draw.random()
        if step < 0.5:
            taught[id] = (
                f"w{draw.randrange(6)} w{draw.randrange(6)}",
                draw.choice(["login", "billing", "new"]),
            )
            served.learn(*([each] for each in taught[id]), [id])
        elif step < 0.7 and id in taught:
            served.forget_ids([id])
            del taught[id]
        elif step < 0.8:
            served.save()
        else:
            served.close()
            served = LearningModel(router)
        assert_holds(served.model, *taught.values())
    served.close()


def test_one_server_learns_into_a_store_of_a_known_version(served, router):
    with pytest.raises(tb.InputError, match="Another server"):
        LearningModel(router)
    served.close()
    with closing(sqlite3.connect(f"{router}.lessons")) as store:
        store.execute("PRAGMA user_version = 3")
    with pytest.raises(tb.InputError, match="newer tallybayes"):
        LearningModel(router)
