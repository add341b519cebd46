"""What one lesson alone taught is not in the server's summary, nor in `show` or the report afterwards."""

from pathlib import Path

import pytest

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

CARD = "4929173856"


@pytest.mark.parametrize("tags", [False, True])
def test_a_correction_that_is_repeated_is_one_row(cli, client, tags):
    def labels(*names):
        return [[name] for name in names] if tags else [*names]

    X = {"text": ["refund my invoice", "reset my password"] * 9, "payee": ["shop", "desk"] * 9}
    estimator = tb.MultiLabelNaiveBayes if tags else tb.NaiveBayes
    estimator(families={"text": "text"}).fit(X, labels("billing", "login") * 9).save("m.tb")
    server, row = (
        client("m.tb", learn=True),
        {"text": f"reset my password {CARD} {CARD}", "payee": f"c{CARD}"},
    )
    for _ in range(2):
        lesson = {"rows": [row], "labels": labels("billing"), "ids": ["a"], "correct": True}
        assert server.post("/learn", json=lesson).status_code == 200
    assert server.get("/model").json()["rows"] > 19
    cli("report", "m.tb", "-o", "m.html")
    for text in (server.get("/model").text, cli("show", "m.tb").out, Path("m.html").read_text("utf-8")):
        assert "invoice" in text and CARD not in text
    assert CARD not in server.get("/openapi.json").text
    server.post("/learn", json={"rows": [row], "labels": labels("billing"), "ids": ["b"]})
    assert CARD in server.get("/model").text
