"""The commands and the server, with a folder that the small encoder stands in for."""

import asyncio
import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
from toy_encoder import encode, tickets

import tallybayes as tb
from tallybayes._encoders.cache import CACHE
from tallybayes._encoders.pretrained import loaded
from tallybayes._model.archive import checksum
from tallybayes._server.app import Service
from tallybayes._server.guard import Guard
from tallybayes._server.served import LearningModel, ServedModel
from tallybayes._tasks.lessons.syncing import open_to_change

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
DATA = "tickets.csv", "--label", "queue", "--id", "id"


def accuracy(cli, write_tickets, model="m.tb"):
    _, labels = write_tickets(60, seed=1, name="new.csv")
    return (
        pl.read_csv(io.StringIO(cli("predict", model, "new.csv").out))["prediction"] == pl.Series(labels)
    ).mean()


@pytest.fixture
def trained(cli, folder, write_tickets):
    write_tickets(90)
    cli("train", *DATA, "--encoder", "toy", "-o", "m.tb")
    return folder


@pytest.mark.parametrize(
    "rows, flags, kind",
    [
        (24, [], tb.TunedNaiveBayes),
        (24, ["--no-tune"], tb.NaiveBayes),
        (90, ["--min-count", "2"], tb.TunedNaiveBayes),
        (90, ["--label-separator", ";"], tb.MultiLabelNaiveBayes),
    ],
)
def test_training_and_retraining_use_the_encoder(cli, folder, write_tickets, rows, flags, kind):
    write_tickets(rows)
    assert "text: text" in cli("train", *DATA, "--encoder", "toy", *flags, "-o", "m.tb").out
    for _ in range(2):
        assert (type(model := tb.load("m.tb")), model.encoder) == (kind, str(folder[0]))
        assert accuracy(cli, write_tickets) > 0.9
        cli("retrain", "m.tb", "tickets.csv")
    assert set(folder[1].seen.values()) == {1}


@pytest.mark.slow
def test_the_other_commands_use_the_encoder(cli, trained, write_tickets):
    assert json.loads(cli("evaluate", *DATA, "--encoder", "toy", "--json").out)["accuracy"] > 0.95
    cli("audit", *DATA, "--encoder", "toy")
    texts, _ = write_tickets(30, seed=2, name="more.csv")
    cli("train", "more.csv", "--like", "m.tb", "-o", "shard.tb")
    cli("merge", "m.tb", "shard.tb", "-o", "both.tb")
    cli("forget", "both.tb", "tickets.csv")
    assert accuracy(cli, write_tickets, "both.tb") > 0.9
    (
        cli("update", "m.tb", "more.csv"),
        cli("drift", "m.tb", "new.csv"),
        cli("compare", "m.tb", "both.tb", "new.csv"),
    )
    assert cli("explain", "m.tb", "--text", texts[0]).out.count("(meaning)") == 1
    assert "(meaning)" in cli("predict", "m.tb", "more.csv", "--reasons", "1").out
    cli("report", "m.tb", "new.csv", "-o", "report.html")
    assert "meaning" in Path("report.html").read_text(encoding="utf-8")
    assert set(trained[1].seen.values()) == {1}


def test_a_folder_that_has_changed_is_refused(cli, trained, write_tickets):
    shutil.copy("m.tb", "old.tb")
    (trained[0] / "model.safetensors").write_bytes(b"other weights")
    assert f"{trained[0]}, has changed" in cli("predict", "m.tb", "--text", "hello there", fails=True).err
    with pytest.raises(tb.InputError, match="has changed"):
        LearningModel("m.tb")
    assert not Path("m.tb.lessons").exists()
    cli("train", *DATA, "--encoder", "toy", "-o", "m.tb")
    assert "the encoder is" in cli("merge", "m.tb", "old.tb", "-o", "both.tb", fails=True).err


def test_a_folder_may_move(cli, trained, write_tickets):
    trained[0].rename("moved")
    with pytest.raises(tb.InputError, match=r"is absent.*load\(path, encoder=folder\)"):
        tb.load("m.tb")
    assert "toy" in cli("show", "m.tb").out
    tb.load("m.tb", encoder=Path("moved")).save("m.tb")
    assert accuracy(cli, write_tickets) > 0.9
    tb.load("m.tb", encoder=encode)
    Path("moved/config.json").write_text("{}")
    with pytest.raises(tb.InputError, match="gives another"):
        tb.load("m.tb", encoder="moved")


def test_a_folder_without_a_model_is_refused(cli, write_tickets):
    write_tickets(24)
    assert "holds no encoder" in cli("train", *DATA, "--encoder", ".", "-o", "m.tb", fails=True).err


def test_a_name_needs_the_extra(cli, write_tickets, monkeypatch):
    write_tickets(24)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert '".[encoder]"' in cli("train", *DATA, "--encoder", "some/model", "-o", "m.tb", fails=True).err


@pytest.mark.parametrize(
    "change",
    [
        {"name": "some/model; echo hello", "revision": "a" * 40},
        {"name": "some/model", "revision": "main"},
        {"name": "/tmp/\x1b[2J"},
        {"name": 3},
        {"dimensions": 5, "probe": []},
        {"probe": [1.0]},
        {"probe": None},
    ],
)
def test_a_file_with_an_impossible_encoder_is_damaged(cli, trained, change):
    with zipfile.ZipFile("m.tb") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    manifest["about"]["encoder"] |= change
    members["manifest.json"] = json.dumps(manifest).encode()
    with zipfile.ZipFile("m.tb", "w") as archive:
        for name, content in (members | {"sha256": checksum(members)}).items():
            archive.writestr(name, content)
    assert "is damaged" in cli("show", "m.tb", fails=True).err


def test_a_server_predicts_learns_corrects_and_forgets(trained, client):
    served, (texts, labels) = client("m.tb", learn=True), tickets(9, seed=3)

    def answers():
        return served.post("/predict", json={"rows": texts, "reasons": 1}).json()["predictions"]

    before = answers()
    assert [each["prediction"] for each in before] == labels
    assert "(meaning)" in str(before[0]["reasons"])
    lesson = {"rows": ["quite a new text"], "labels": ["refunds"], "ids": ["a"], "correct": True}
    (told,) = served.post("/learn", json=lesson).json()["lessons"]
    assert told["after"] > 0.5
    assert served.get("/").status_code == served.get("/model").status_code == 200
    assert served.post("/forget", json={"ids": ["a"]}).status_code == 200
    assert answers()[0]["probabilities"] == pytest.approx(before[0]["probabilities"])
    assert set(trained[1].seen.values()) == {1}


def test_a_server_encodes_neither_on_its_event_loop_nor_under_the_write_lock(trained, monkeypatch):
    testclient, places = pytest.importorskip("starlette.testclient"), []
    served = LearningModel("m.tb")
    post = testclient.TestClient(Service(served, Guard(None, ())).app(), "http://localhost").post

    def watching(texts):
        places.append((asyncio._get_running_loop(), served.model.lock.entry._is_owned()))
        return encode(texts)

    monkeypatch.setattr("tallybayes._encoders.encoder.loaded", lambda pretrained: watching)
    lesson = {"rows": ["quite a new text"], "labels": ["refunds"], "ids": ["a"], "correct": True}
    for route, body in {"/predict": {"rows": ["hi"]}, "/learn": lesson, "/forget": {"ids": ["a"]}}.items():
        CACHE.reset(), places.clear()
        assert post(route, json=body).status_code == 200
        assert set(places) == {(None, False)}
    served.close()


def test_lessons_are_not_lost_while_the_encoder_is_absent(cli, trained, monkeypatch):
    served = LearningModel("m.tb")
    served.learn([{"text": "quite a new text"}], ["refunds"], ["a"])
    served.close()  # The lesson is in the store, and not yet in the file.
    trained[0].rename("away")
    CACHE.reset()
    with pytest.raises(tb.InputError, match="is absent"):
        ServedModel("m.tb")
    assert open_to_change("m.tb").about.lessons == {}
    Path("away").rename(trained[0])
    with monkeypatch.context() as without_extra:
        without_extra.setattr("tallybayes._encoders.encoder.loaded", loaded)
        without_extra.setitem(sys.modules, "sentence_transformers", None)
        assert open_to_change("m.tb").about.lessons == {}
    assert "refunds" in open_to_change("m.tb").classes


@pytest.mark.slow
def test_nothing_imports_the_encoders_libraries_unasked(trained, cli, write_tickets):
    write_tickets(9, seed=2, name="more.csv")
    cli("train", "more.csv", "--like", "m.tb", "-o", "shard.tb")
    script = """
import sys, tallybayes as tb, tallybayes._server
from tallybayes._cli.commands import app
for command in ["train tickets.csv --label queue -o words.tb", "show m.tb", "merge m.tb shard.tb -o both.tb"]:
    app(command.split(), standalone_mode=False)
tb.load("words.tb").predict(["hello"])
tb.NaiveBayes(encoder=lambda texts: [[len(text)] for text in texts]).fit(["a", "bb"], [0, 1])
assert not {"torch", "sentence_transformers", "transformers", "huggingface_hub"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
