"""What a learning server leaves on the disk, and stores that an earlier release left there."""

import json
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import tallybayes as tb
from tallybayes._server.served import LearningModel, StillCounted
from tallybayes._tasks.lessons import store as lesson_store
from tallybayes._tasks.lessons.store import Lesson, LessonStore

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def on_disk():
    return b"".join(path.read_bytes() for path in Path().glob("*.lessons*"))


def secrets_and_lessons(seed):
    """Return lessons of many lengths, whose erasure makes SQLite move the others between pages."""
    draw = random.Random(seed)
    secrets = [f"{draw.getrandbits(40):010x}" for _ in range(2400)]
    rows = [
        (f"card {each} " + "pad " * draw.randrange(40), each + "@" * draw.randrange(30)) for each in secrets
    ]
    return secrets, [Lesson.of(text, "billing", id) for text, id in rows]


@pytest.mark.parametrize("seed", range(4))
def test_no_copy_of_an_erased_id_or_text_stays(router, seed):
    secrets, lessons = secrets_and_lessons(seed)
    gone = random.Random(seed).sample(range(2400), 1200)
    with closing(LessonStore("m.lessons")) as store:
        store.record(lessons, [])
        kept = [store.find(each.id) for number, each in enumerate(lessons) if number not in gone]
        for start in range(0, len(gone), 200):
            store.record([], [store.find(lessons[number].id) for number in gone[start : start + 200]])
            store.erase(store.change)
        content = on_disk()
        assert [secrets[number] for number in gone if secrets[number].encode() in content] == []
        assert [each for batch in store.added_since(0) for each in batch] == kept


def test_a_large_store_is_rewritten_seldom_but_always_when_the_server_stops(router, monkeypatch):
    def free_pages():
        with closing(sqlite3.connect(f"{router}.lessons")) as stored:
            return stored.execute("PRAGMA freelist_count").fetchone()[0]

    monkeypatch.setattr(lesson_store, "_SMALL_BYTES", 0)
    monkeypatch.setattr(lesson_store, "_REWRITE_SECONDS", 10**6)
    with closing(LearningModel(router)) as served:
        served.learn(["zebra " * 9000] * 2, ["login"] * 2, ["a", "b"])
        served.forget_ids(["a"])
        assert not free_pages()
        served.forget_ids(["b"])
        assert free_pages() and b"zebra" not in on_disk()
    assert not free_pages()


def test_a_pruned_lesson_without_an_id_is_erased_by_its_row(router, cli):
    Path("more.csv").write_text("text,label\nmy card,billing\n")
    with closing(LearningModel(router)) as served:
        served.learn(["zebra card"], ["billing"], [None])
        cli("update", router, "more.csv", "--min-count", 2)
        with pytest.raises(StillCounted):
            served.forget_rows(["zebra card"], ["billing"])
        assert b"zebra" not in on_disk()


def test_the_forget_command_says_which_lessons_only_the_server_can_erase(router, cli):
    Path("lesson.csv").write_text("text,label\nzebra card,billing\n")
    Path("row.csv").write_text("text,label\nmy card,billing\n")
    with closing(LearningModel(router)) as served:
        served.learn(["zebra card", "okapi card"], ["billing"] * 2, ["first", "second"])
        cli("update", router, "row.csv")
        assert "still holds" not in cli("forget", router, "row.csv").err
        assert "still holds the text of 'first'. " in cli("forget", router, "lesson.csv").err
        served.forget_ids(["first"])
        assert b"zebra" not in on_disk() and b"okapi" in on_disk()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_the_draft_of_a_killed_server_goes_when_it_starts_again(router):
    program = (
        "import os; from tallybayes._server.served import LearningModel as M; served = M('router.tb'); "
        "served.learn(['zebra'], ['login'], ['a']); "
        "os.replace = lambda *_: os.kill(os.getpid(), 9); served.save()"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert len([*Path().glob(".*.tmp")]) == 1
    with closing(LearningModel(router)):
        assert not [*Path().glob(".*.tmp")]


def test_the_store_asks_for_a_full_flush(router):
    with closing(LessonStore("m.lessons")) as store:
        assert store._one("PRAGMA fullfsync") == (1,)


@pytest.mark.parametrize("depth", [982, 5000])
def test_a_released_store_with_a_deeply_nested_lesson_opens(cli, client, depth):
    for ending in (".tb", ".tb.lessons"):
        shutil.copyfile(Path(__file__).parents[1] / "released" / "served" / f"plain{ending}", f"m{ending}")
    (column,), nested = tb.load("m.tb")._model.schema.used, "[" * depth + "]" * depth
    with closing(sqlite3.connect("m.tb.lessons")) as stored, stored:
        stored.execute("UPDATE store SET change = change + 1")
        row = f'{{"extra": {nested}, "{column}": "quokka [x]"}}'
        stored.execute("INSERT INTO lessons SELECT 'deep', ?, '\"deep\"', change, NULL, 0 FROM store", [row])
    assert "quokka" in cli("lessons", "m.tb").out
    server = client("m.tb", learn=True)
    assert server.get("/lessons").json()["lessons"][0]["row"] == {"extra": nested, str(column): "quokka [x]"}
    assert "deep" in server.post("/predict", json={"rows": ["quokka"]}).text
    assert server.post("/forget", json={"ids": ["deep"]}).status_code == 200
    assert b"quokka" not in on_disk() and "deep" not in tb.load("m.tb").classes_


def test_a_cell_past_the_limit_is_read_back_as_the_text_that_a_model_counts(router):
    deep = ['é "]" \\', 1.5]
    for level in range(150):
        deep = {"k[": deep} if level % 2 else [None, deep]
    row = {"a": "[" * 200, "b": deep, "c": [[1]] * 200, "d": deep}
    with closing(LessonStore("m.lessons")) as store:
        store.record([Lesson.of(row, "x", "id")], [])
        assert json.loads(store.find("id").row) == row | dict.fromkeys(
            "bd", json.dumps(deep, ensure_ascii=False)
        )
