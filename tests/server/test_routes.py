"""The routes, against the library."""

from pathlib import Path

import polars as pl
import pytest

import tallybayes as tb
from tallybayes._server import fields, request

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


@pytest.fixture
def birds(penguins, tmp_path):
    tb.NaiveBayes(min_confidence=0.8).fit(tb.read(penguins, label="species")).save(tmp_path / "birds.tb")
    return tmp_path / "birds.tb"


def test_predictions_are_the_librarys(client, birds, penguins):
    frame, model = pl.read_csv(penguins), tb.load(birds)
    found = (
        client(birds).post("/predict", json={"rows": frame.to_dicts(), "reasons": 2}).json()["predictions"]
    )
    assert [each["prediction"] for each in found] == model.predict(frame).tolist()
    assert "unsure" in model.predict(frame)
    chances = pl.DataFrame([each["probabilities"] for each in found])
    assert chances.columns == model.classes_.tolist()
    assert chances.to_numpy() == pytest.approx(model.predict_proba(frame))
    reasons = model.reasons(frame, top=2)
    assert [own["column"] for each in found for own in each["reasons"]] == reasons["column"].to_list()


def test_cells_are_read_as_a_files_are(client, birds):
    rows = [
        {"island": "Biscoe", "body_mass_g": 5200},
        {"ISLAND": " biscoe", "Body_Mass_G": "5,200.0", "sex": "?", "bill_depth_mm": "NA", "ticket": 7},
    ]
    first, second = client(birds).post("/predict", json={"rows": rows, "top": 2}).json()["predictions"]
    assert first == second and list(first["probabilities"]) == ["Gentoo", "Adelie"]


def test_a_nested_cell_is_read_as_in_json_lines(client, cli):
    Path("t.jsonl").write_text('{"size": ["S"], "fits": "no"}\n{"size": ["L", "XL"], "fits": "yes"}\n' * 3)
    cli("train", "t.jsonl", "--label", "fits", "--family", "categorical", "-o", "m.tb")
    (found,) = client("m.tb").post("/predict", json={"rows": [{"size": ["L", "XL"]}]}).json()["predictions"]
    assert found["probabilities"] == pytest.approx({"no": 0.2, "yes": 0.8})


def test_a_new_class_is_pointed_out(client, router):
    answer = client(router, learn=True).post("/learn", json={"rows": ["a"], "labels": ["biling"]}).json()
    assert (answer["rows"], answer["notes"]) == (7, ["Learned the new class 'biling'."])


@pytest.mark.parametrize("kind", ["TunedNaiveBayes", "GaussianNB", "MultiLabelNaiveBayes"])
def test_every_kind_of_model_is_served_and_taught(client, penguins, tmp_path, kind):
    frame = pl.read_csv(penguins).drop_nulls()
    X, y = frame.select("bill_depth_mm", "body_mass_g"), frame["species"].to_list()
    y = [list(pair) for pair in zip(y, frame["sex"], strict=True)] if kind.startswith("Multi") else y
    model = getattr(tb, kind)().fit(X, y)
    model.save(tmp_path / "m.tb")
    server, rows = client(tmp_path / "m.tb", learn=True), X[::40].to_dicts()
    assert server.post("/learn", json={"rows": rows, "labels": y[::40]}).json()["rows"] == 333 + len(rows)
    model.partial_fit(X[::40], y[::40])
    found = server.post("/predict", json={"rows": rows}).json()["predictions"]
    assert [each["prediction"] for each in found] == list(model.predict(X[::40]))
    assert pl.DataFrame([e["probabilities"] for e in found]).to_numpy() == pytest.approx(
        model.predict_proba(X[::40])
    )
    assert server.get("/model").json()["rows"] == 333 + len(rows)
    typed = {name: str(cell) for name, cell in rows[0].items()}
    assert "body_mass_g" in server.post("/page/answer", json={"typed": typed}).json()["verdict"]["evidence"]
    assert server.get("/openapi.json").status_code == 200


@pytest.mark.parametrize(
    "body, status, message",
    [
        (
            '{"rows": [{}, {"body_mass_g": "heavy"}]}',
            422,
            "row 2, column 'body_mass_g': 'heavy' is not a number",
        ),
        ('{"rows": [{"body_mass_g": Infinity}]}', 422, "row 1, column 'body_mass_g'"),
        ('{"rows": [{"body_mass_g": [1]}]}', 422, "row 1, column 'body_mass_g'"),
        ('{"rows": ["a text"]}', 422, "row 1: 'a text' is not a row of this model. Give an object"),
        ('{"rows": [{"mass": 1}]}', 422, "row 1: the model has no column 'mass'"),
        ('{"row": []}', 422, "Did you mean 'rows'"),
        ('{"rows": {}}', 422, '"rows" must be a list'),
        ('{"rows": [{}], "top": true}', 422, '"top" must be a whole number'),
        ("[]", 422, "must be a JSON object"),
        ('{"rows": [', 400, "not valid JSON"),
        ("[" * 100_000, 400, "nested too deeply"),
        (b"\xff\xff\xff", 400, "not valid JSON"),
        ('{"rows": [' + "{}," * fields.ROWS + "{}]}", 413, "may hold 1,000 rows"),
        (" " * (request.BODY_BYTES + 1), 413, "over the limit of 2 MiB"),
    ],
    ids=range(14),
)
def test_bad_requests_are_told_the_fix(client, birds, body, status, message):
    response = client(birds).post("/predict", content=body)
    assert response.status_code == status and message in response.json()["error"]


def test_the_description_has_the_models_columns(client, birds):
    description = client(birds).get("/openapi.json").json()
    schemas = description["components"]["schemas"]
    assert list(schemas["Cells"]["properties"]) == list(tb.load(birds).families_)
    assert schemas["Cells"]["properties"]["island"]["examples"] == ["Biscoe", "Dream", "Torgersen"]
    assert schemas["Label"]["examples"] == ["Adelie", "Chinstrap", "Gentoo"]
    assert "/learn" not in description["paths"]


def test_the_description_has_no_category_of_one_row(client, tmp_path):
    model = tb.NaiveBayes(families="categorical").fit({"payee": ["shop", "shop", "Ann Lee"]}, list("aab"))
    model.save(path := tmp_path / "m.tb")
    cells = client(path).get("/openapi.json").json()["components"]["schemas"]["Cells"]
    assert cells["properties"]["payee"]["examples"] == ["shop"]


def test_health_and_metrics(client, router):
    server = client(router)
    server.post("/predict", json={"rows": ["a", "b"]})
    server.post("/predict", json={})
    assert server.get("/health").json() == {"status": "ok"}
    lines = server.get("/metrics").text.splitlines()
    assert 'tallybayes_requests_total{route="/predict",status="422"} 1.0' in lines
    assert {"tallybayes_predicted_rows_total 2.0", "tallybayes_model_rows 6.0"} <= set(lines)


def test_a_wrong_route_or_method_is_told_the_right_one(client, router):
    server = client(router)
    for path, status, fix in (("/predict/", 404, "'/predict'"), ("/predict", 405, "Use POST")):
        assert server.get(path).status_code == status and fix in server.get(path).json()["error"]


def test_no_store_is_made_beside_what_is_not_a_model(cli):
    Path("t.csv").write_text("a,b\n")
    assert "not a tallybayes model" in cli("serve", "t.csv", "--learn", "--port", 0, fails=True).err
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_nothing_is_learned_without_the_flag(client, router):
    response = client(router).post("/learn", json={"rows": ["a"], "labels": ["login"]})
    assert response.status_code == 403 and "--learn" in response.text
    assert [path.name for path in Path().iterdir()] == [router]


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"origin": "http://localhost:8000", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "proxy.test", "origin": "https://proxy.test"}, 200),
        ({"host": "other.test:8000"}, 403),
        ({"host": "localhost.other.test"}, 403),
        ({"origin": "http://other.test"}, 403),
        ({"origin": "http://localhost:9000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403),
    ],
)
def test_other_sites_can_neither_read_nor_teach(client, router, headers, status):
    server = client(router, learn=True, hosts=["proxy.test"])
    assert server.get("/model", headers=headers).status_code == status
    assert (
        server.post("/learn", json={"rows": ["a"], "labels": ["login"]}, headers=headers).status_code
        == status
    )
    assert server.get("/model").json()["rows"] == 6 + (status == 200)


def test_the_page_works_behind_a_proxy_that_rewrites_the_host(client, router):
    server = client(router, token="secret", hosts=["proxy.test"])
    for origin, status in (("https://proxy.test:8443", 200), ("https://other.test", 403)):
        headers = {"origin": origin, "authorization": "Bearer secret"}
        assert server.post("/predict", json={"rows": ["a"]}, headers=headers).status_code == status


def test_a_token_guards_all_but_health(client, router):
    server = client(router, token="secret")
    for path in ("/", "/model", "/metrics", "/openapi.json"):
        for sent, status in (("", 401), ("Bearer secre", 401), ("Bearer secret", 200)):
            assert server.get(path, headers={"authorization": sent}).status_code == status
    assert "billing" not in server.get("/").text
    assert server.post("/predict", json={"rows": ["a"]}).status_code == 401
    assert server.get("/health").status_code == 200


def test_reaching_beyond_loopback_takes_a_token(cli, router, monkeypatch):
    monkeypatch.delenv("TALLYBAYES_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", None)  # so that a broken guard still listens nowhere
    for flags in (("--host", "0.0.0.0"), ("--allow-host", "proxy.test")):
        assert "needs a token" in cli("serve", router, *flags, fails=True).err
