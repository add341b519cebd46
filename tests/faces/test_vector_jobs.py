"""The commands and the server work with a column of vectors, and never print its numbers unasked."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tallybayes as tb

LENGTH = 16


def frame(seed, rows=120):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    x = (random.normal(size=(rows, LENGTH)) + 0.6 * y[:, None]).astype(np.float32)
    x[:, -1] += 7000  # These digits show wherever a vector is printed.
    ids = [f"r{seed}-{row}" for row in range(rows)]
    return pl.DataFrame({"id": ids, "v": x, "y": np.array(["no", "yes"])[y]})


def chances(path):
    return tb.load(path).predict_proba(frame(9))


@pytest.fixture
def trained(cli):
    for name, rows in (("a", frame(0)), ("b", frame(1))):
        rows.write_parquet(f"{name}.parquet")
        rows.write_ndjson(f"{name}.jsonl")
    cli("train", "a.parquet", "--label", "y", "--id", "id", "--no-tune", "-o", "m.tb")
    return "m.tb"


def test_rows_are_known_in_another_format_and_add_up(cli, trained):
    before = chances(trained)
    assert "120 known" in "".join(cli("update", trained, "a.jsonl"))
    cli("train", "b.jsonl", "--label", "y", "--id", "id", "--no-tune", "-o", "b.tb")
    cli("merge", trained, "b.tb", "-o", "merged.tb")
    cli("update", trained, "b.parquet")
    np.testing.assert_allclose(chances(trained), chances("merged.tb"), atol=1e-3)
    assert not np.allclose(chances(trained), before, atol=1e-2)
    cli("retrain", trained, "a.parquet", "-o", "again.tb")
    cli("forget", trained, "b.jsonl")
    for path in (trained, "again.tb"):
        np.testing.assert_allclose(chances(path), before, atol=1e-3)


@pytest.mark.slow
def test_no_job_prints_a_vector(cli, trained):
    cli("train", "a.jsonl", "--label", "y", "--id", "id", "-o", "tuned.tb")
    typed = "v=" + json.dumps(frame(1)["v"][0].to_list())
    for model in (trained, "tuned.tb"):
        cli("report", model, "b.parquet", "-o", "report.html")
        naming = [
            cli("predict", model, "b.jsonl", "--reasons", 1).out,
            cli("explain", model, "b.parquet", "--row", 2, "--steps").out,
            cli("explain", model, "--set", typed).out,
            Path("report.html").read_text(encoding="utf-8"),
        ]
        assert all("(vector)" in text for text in naming)
        others = [cli("show", model).out, cli("compare", trained, model, "b.jsonl").out]
        for text in (*naming, *others, cli("audit", "a.jsonl", "--label", "y", "--id", "id").out):
            assert " 7000." not in text.replace('"', "") and " 6999." not in text.replace('"', "")


def test_kept_and_sampled_vectors_can_be_read_back(cli, trained):
    expected = cli("predict", trained, "b.parquet").out
    for kept in ("kept.csv", "kept.parquet"):
        cli("predict", trained, "b.parquet", "--keep", "v", "-o", kept)
        assert cli("predict", trained, kept).out == expected
    Path("drawn.csv").write_text(cli("sample", trained, "-n", 300, "--seed", 0).out)
    predicted = pl.read_csv(io.StringIO(cli("predict", trained, "drawn.csv", "--keep-all").out))
    assert (predicted["prediction"] == predicted["y"]).mean() > 0.8


@pytest.mark.parametrize("tags", [False, True])
def test_one_dict_with_a_vector_is_one_row(tags):
    rows, vector = frame(0), frame(1)["v"][0].to_list()
    estimator, y = (tb.MultiLabelNaiveBayes, [[k] for k in rows["y"]]) if tags else (tb.NaiveBayes, rows["y"])
    model = estimator().fit(rows.select("v"), y)
    assert model.reasons(rows)["value"].unique().to_list() == ["(vector)"]
    assert str(model.explain({"v": vector})) == str(model.explain([{"v": vector}]))


def test_the_server_predicts_learns_and_forgets(cli, trained, client, tmp_path_factory):
    rows, server = frame(1, 3), client(trained, learn=True)
    vectors, before = rows["v"].to_list(), tb.load(trained).predict_proba(rows)[:, 1]

    def yes(server, rows):
        answers = server.post("/predict", json={"rows": rows}).json()["predictions"]
        return [each["probabilities"]["yes"] for each in answers]

    cell = server.get("/openapi.json").json()["components"]["schemas"]["Cells"]["properties"]["v"]
    assert cell["minItems"] == cell["maxItems"] == LENGTH
    for sent in (
        [{"v": v} for v in vectors],
        [[v] for v in vectors],
        [{"v": str(v)} for v in vectors],
        vectors,
    ):
        np.testing.assert_allclose(yes(server, sent), before)
    refusal = server.post("/learn", json={"rows": [vectors[0], vectors[1][1:]], "labels": ["no", "no"]})
    assert (refusal.status_code, refusal.json()["row"], refusal.json()["column"]) == (422, 2, "v")

    labels = rows["y"].to_list()
    assert server.post("/learn", json={"rows": vectors, "labels": labels}).json()["rows"] == 123
    expected = tb.NaiveBayes().fit((both := pl.concat([frame(0), rows])).select("v"), both["y"])
    np.testing.assert_allclose(yes(server, vectors), expected.predict_proba(rows)[:, 1])
    cli("lessons", trained, "-o", "lessons.csv")
    np.testing.assert_allclose(expected.predict_proba(tb.read("lessons.csv")), expected.predict_proba(rows))
    # A copy of its files is what a crash would leave.
    restarted = client(
        shutil.copytree(".", tmp_path_factory.mktemp("left"), dirs_exist_ok=True) / trained, learn=True
    )
    np.testing.assert_allclose(yes(restarted, vectors), yes(server, vectors))

    printed = [json.loads(line) for line in rows.select("v").write_ndjson().splitlines()]
    assert server.post("/forget", json={"rows": printed, "labels": labels}).json()["rows"] == 120
    np.testing.assert_allclose(yes(server, vectors), before)
