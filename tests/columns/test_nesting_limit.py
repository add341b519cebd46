"""Every face keeps to one limit on nesting, and writes only what JSON has."""

import json
from pathlib import Path

import pandas as pd
import pytest

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")

LIMIT = "the limit is 100 levels"
# Python reads the middle ones, and may then fail to write them.
PAST = (101, 950, 976, 982, 5000)
ROWS = [{"plan": "ab"[i % 2], "spend": i / 7, "note": f"word w{i % 5}", "seen": {"k": 1}} for i in range(8)]
FAMILIES = {"plan": "categorical", "spend": "gaussian", "note": "text", "seen": "bag"}
Y = ["no", "yes"] * 4


def lists(depth):
    return "[" * depth + "]" * depth


def cell(depth, wrap):
    value = 1
    for _ in range(depth):
        value = wrap(value)
    return value


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture
def model(tmp_path):
    tb.NaiveBayes(families=FAMILIES).fit(ROWS, Y).save(tmp_path / "m.tb")
    return tmp_path / "m.tb"


def test_a_request_is_refused_wherever_it_is_too_deep(client, model):
    server = client(model, learn=True)
    for body, around in (
        ('{"rows": [{"plan": "a", "ignored": %s}], "labels": ["no"]}', 3),
        ('{"rows": [{"plan": "a"}], "labels": [%s]}', 2),
    ):
        for depth in PAST:
            answer = server.post("/learn", content=body % lists(depth - around))
            assert answer.status_code == 400 and LIMIT in answer.json()["error"]
    assert server.get("/lessons").json()["lessons"] == []
    row = {"plan": json.loads(lists(97)), "note": "[" * 500, "wide": [[]] * 500}
    assert server.post("/learn", json={"rows": [row], "labels": ["no"]}).json()["rows"] == 9
    assert server.get("/lessons").json()["lessons"][0]["row"] == row


def test_a_stream_goes_on_after_a_line_that_is_too_deep(cli, model):
    deep = [line for depth in PAST for line in (f'{{"plan": {lists(depth - 1)}}}', lists(depth))]
    Path("lines").write_text("\n".join([*deep, f'{{"plan": {lists(99)}}}']))
    *refused, last = map(strictly, cli("predict", model, "lines", "--stream", "--keep-all").out.splitlines())
    assert [each["line"] for each in refused if LIMIT in each["error"]] == [*range(1, len(deep) + 1)]
    assert "prediction" in last and last["plan"] == json.loads(lists(99))


def test_a_file_that_is_too_deep_is_named(tmp_path):
    for name, text, around, place in (
        ("a.jsonl", '{"a": 1, "y": "no"}\n{"a": %s, "y": "yes"}\n', 1, "a.jsonl, line 2"),
        ("b.json", '[["a", "y"], [1, "no"], [%s, "yes"]]', 2, "b.json"),
    ):
        (path := tmp_path / name).write_text(text % lists(100 - around))
        assert tb.read(path, label="y").to_polars().height == 2
        for depth in PAST:
            path.write_text(text % lists(depth - around))
            with pytest.raises(tb.InputError, match=f"{place}: .*{LIMIT}"):
                tb.read(path, label="y").to_polars()


@pytest.mark.parametrize("column", FAMILIES)
def test_a_cell_that_is_too_deep_is_named(model, column):
    fitted, fresh = tb.load(model), tb.NaiveBayes(families=FAMILIES)
    for wrap in (lambda own: [own], lambda own: {"a": own}, lambda own: (own,)):
        for depth in (102, 982, 5000):  # A bag takes the outermost level apart.
            X = [*ROWS[:5], ROWS[5] | {column: cell(depth, wrap)}, *ROWS[6:]]
            for work, given in (
                (fresh.fit, (X, Y)),
                (fitted.partial_fit, (X, Y)),
                (fitted.predict, (X,)),
                (fitted.predict, (pd.DataFrame(X),)),
            ):
                with pytest.raises(tb.InputError, match=f"row 6, column '{column}': .*{LIMIT}"):
                    work(*given)
    assert (fitted.predict_proba(ROWS) == tb.load(model).predict_proba(ROWS)).all()


def test_a_cell_at_the_limit_is_a_category():
    X = [{"a": cell(depth, lambda own: [own])} for depth in (99, 100)]
    assert tb.NaiveBayes(families="categorical").fit(X, ["no", "yes"]).predict(X).tolist() == ["no", "yes"]


def test_labels_and_ids_that_are_too_deep_are_refused():
    deep = cell(5000, lambda own: [own])
    for estimator, y, ids, message in (
        (tb.NaiveBayes(), [*Y[1:], deep], None, "nested"),
        (tb.NaiveBayes(), Y, [*range(7), deep], "nested"),
        (tb.MultiLabelNaiveBayes(), [["no"]] * 7 + [deep], None, "in row 8. Give a list of labels"),
    ):
        with pytest.raises(tb.InputError, match=message):
            estimator.fit(ROWS, y, ids=ids)


def test_numbers_that_json_lacks_are_written_as_null(cli, client, model):
    row = '{"plan": "a", "id": 1e999, "more": [NaN, {"a": -Infinity}, "Infinity"]}'
    expected = {"plan": "a", "id": None, "more": [None, {"a": None}, "Infinity"]}
    Path("lines").write_text(row)
    for flags, names in ((["--keep", "id"], ["id"]), (["--keep-all"], expected)):
        line = strictly(cli("predict", model, "lines", "--stream", *flags).out)
        assert all(line[name] == expected[name] for name in names)
    server = client(model, learn=True)
    server.post("/learn", content=f'{{"rows": [{row}], "labels": ["no"]}}')
    assert strictly(server.get("/lessons").text)["lessons"][0]["row"] == expected


def test_results_without_smoothing_are_strict_json(cli, client):
    """A value that one class never had rules it out, so log odds and the log loss are infinite."""
    Path("a.csv").write_text("plan,y\n" + "a,no\nb,yes\n" * 10)
    Path("b.csv").write_text("plan,y\na,yes\nb,yes\n")
    Path("lines").write_text("a\n")
    strictly(cli("train", "a.csv", "--label", "y", "--alpha", 0, "-o", "m.tb", "--json").out)
    strictly(cli("evaluate", "m.tb", "b.csv", "--json").out)
    strictly(cli("compare", "m.tb", "m.tb", "b.csv", "--json").out)
    line = strictly(cli("predict", "m.tb", "lines", "--stream", "--reasons", 1).out)
    answer = strictly(client("m.tb").post("/predict", json={"rows": ["a"], "reasons": 1}).text)
    assert answer["predictions"] == [line] and line["reasons"][0]["log_odds"] > 1e100


def test_infinity_is_no_tag_since_a_model_file_could_not_hold_it():
    with pytest.raises(tb.InputError, match="y holds inf in row 8"):
        tb.MultiLabelNaiveBayes().fit(ROWS, [[2.0]] * 7 + [[2.0, float("inf")]])
