"""Undoing a lesson that relabelled a training row puts that row back."""

import pytest

import tallybayes as tb
from tallybayes._server.served import LearningModel

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

ROW, UNDO = "my invoice is wrong", {"ids": ["t0"], "restore": True}


def chances(model, texts):
    return pytest.approx(model.predict_proba(texts), abs=1e-9)


@pytest.fixture(params=[tb.NaiveBayes, tb.MultiLabelNaiveBayes])
def trained(request, tickets, tmp_path):
    """A saved model whose rows have IDs and weights, its path, and a function from names to labels."""
    texts, labels = tickets
    label = (lambda name: [name]) if request.param is tb.MultiLabelNaiveBayes else str
    ids = [f"t{k}" for k in range(6)]
    model = request.param().fit(texts, [*map(label, labels)], sample_weight=[2.5, 1, 1, 1, 1, 1], ids=ids)
    model.save(tmp_path / "m.tb")
    return model, tmp_path / "m.tb", label


@pytest.mark.parametrize(
    "lessons",
    [
        [(ROW, "billing")],
        [(ROW, "login")],
        [(ROW, "login"), (ROW, "parcels")],
        [(ROW, "login"), ("a lost parcel", "login")],
    ],
    ids=["the same label", "another label", "two labels in turn", "other cells"],
)
def test_the_row_comes_back_even_after_a_restart(trained, tickets, client, lessons):
    model, path, label = trained
    for row, name in lessons:
        served = LearningModel(str(path))
        served.learn([row], [label(name)], ["t0"], correct=True)
        served.save()
        served.close()
    server = client(path, learn=True)
    assert server.post("/forget", json=UNDO).status_code == 200
    assert server.get("/lessons").json()["lessons"] == []
    assert tb.load(path).predict_proba(tickets[0]) == chances(model, tickets[0])
    assert server.post("/forget", json=UNDO).status_code == 404
    assert not any(ROW.encode() in each.read_bytes() for each in path.parent.glob("m.tb.lessons*"))


def test_a_kill_before_the_save_loses_no_row(trained, tickets, client, monkeypatch):
    model, path, label = trained
    served = LearningModel(str(path))
    served.learn([ROW], [label("login")], ["t0"])
    served.save()
    monkeypatch.setattr(served, "save", lambda: None)
    served.forget_ids(["t0"], restoring=True)
    served.close()
    assert client(path, learn=True).post("/forget", json=UNDO).status_code == 200
    assert tb.load(path).predict_proba(tickets[0]) == chances(model, tickets[0])


def test_only_restoring_puts_a_row_back_and_only_a_training_row(trained, client):
    _, path, label = trained
    server = client(path, learn=True)
    rows = server.get("/model").json()["rows"]
    for name in ("login", "billing"):
        server.post(
            "/learn", json={"rows": [ROW, "parcel"], "labels": [label(name)] * 2, "ids": ["t0", "new"]}
        )
    assert (
        server.post("/forget", json=UNDO | {"rows": [ROW], "labels": [label("billing")]}).status_code == 422
    )
    server.post("/forget", json={"ids": ["t0"]})
    assert server.post("/forget", json={"ids": ["new"], "restore": True}).json()["rows"] < rows
    assert server.get("/lessons").json()["lessons"] == []


def test_the_row_comes_back_after_retraining(cli, client, tickets, tmp_path):
    rows = (f"t{k},{text},{label}" for k, (text, label) in enumerate(zip(*tickets, strict=True)))
    (tmp_path / "t.csv").write_text("\n".join(["id,text,label", *rows]))
    cli("train", "t.csv", "--id", "id", "--family", "text=text", "-o", "m.tb")
    model, server = tb.load("m.tb"), client("m.tb", learn=True)
    server.post("/learn", json={"rows": [{"id": "t0", "text": ROW}], "labels": ["login"], "correct": True})
    cli("retrain", "m.tb", "t.csv")
    assert tb.load("m.tb").predict([ROW]).tolist() == ["login"]
    server.post("/forget", json=UNDO)
    assert tb.load("m.tb").predict_proba(tickets[0]) == chances(model, tickets[0])
