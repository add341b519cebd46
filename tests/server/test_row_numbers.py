"""An error names the request's row, even where only some of the rows were at work."""

import pytest

import tallybayes as tb


@pytest.fixture
def server(client, tmp_path):
    rows = [{"plan": "ab"[i % 2], "spend": i + 0.5} for i in range(6)]
    tb.NaiveBayes().fit(rows, ["no", "yes"] * 3, ids=[*"uvwxyz"]).save(tmp_path / "m.tb")
    return client(tmp_path / "m.tb", learn=True)


def test_after_a_repeated_id(server):
    body = {"rows": [{"plan": "a"}] * 3, "labels": ["no"] * 3, "ids": ["new", "new", "u"]}
    answer = server.post("/learn", json=body).json()
    assert answer["row"] == 3 and answer["error"].startswith("row 3,")


@pytest.mark.parametrize("ids", [["new", "u"], None])
@pytest.mark.parametrize(
    "row, label",
    [
        ({"plan": "b"}, "no"),
        ({"spend": "much"}, "no"),
        ({"other": 1}, "no"),
        (7, "no"),
        ({"plan": "a"}, None),
    ],
)
def test_after_a_lesson_among_training_rows(server, row, label, ids):
    lesson = {"plan": "a", "spend": 1.25}
    server.post("/learn", json={"rows": [lesson], "labels": ["no"], "ids": ["new"]})
    answer = server.post("/forget", json={"rows": [lesson, row], "labels": ["no", label], "ids": ids}).json()
    assert "row 2" in answer["error"] and answer.get("row", 2) == 2
