"""Lessons and corrections through the routes, against a weighted fit on what was acknowledged."""

from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import tallybayes as tb
from tallybayes._server.app import Service
from tallybayes._server.guard import Guard
from tallybayes._server.served import LearningModel

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
testclient = pytest.importorskip("starlette.testclient")
PROBES = ["my dough is sticky", "zebra blade icing", "preheat the loaf", "how do i sharpen"]
KINDS = {"plain": tb.NaiveBayes, "tuned": tb.TunedNaiveBayes, "tags": tb.MultiLabelNaiveBayes}


class Desk:
    """A learning server in this process, and the rows that its model was trained on."""

    def __init__(self, kind, texts, tags, ids=None, **options):
        self.label = (lambda name: [name]) if kind == "tags" else str
        self.texts, self.labels = texts, tags if kind == "tags" else [[*own, "oven"][0] for own in tags]
        self.trained = KINDS[kind](families="text", **options).fit({"text": texts}, self.labels, ids=ids)
        self.trained.save("m.tb")
        self.served = None
        self.restart()

    def restart(self):
        if self.served:
            self.served.close()
        self.served = LearningModel("m.tb")
        app = Service(self.served, Guard(None, ())).app()
        self.client = testclient.TestClient(app, "http://localhost")

    def post(self, path, status=200, **body):
        response = self.client.post(path, json=body)
        assert response.status_code == status, response.text
        return response.json()

    def teach(self, text, name, id="a", **more):
        return self.post("/learn", rows=[text], labels=[self.label(name)], ids=[id], **more)

    def listed(self):
        return [(e["id"], e["label"], e["weight"]) for e in self.client.get("/lessons").json()["lessons"]]

    def assert_holds(self, *lessons, first=0):
        """Compare the server with a fit on the training rows from `first` on, and on weighted lessons."""
        rows = [(text, label, 1) for text, label in zip(self.texts, self.labels, strict=True)][first:]
        rows += [(text, self.label(name), weight) for text, name, weight in lessons]
        texts, labels, weights = map(list, zip(*rows, strict=True))
        expected = self.trained.blank().partial_fit({"text": texts}, labels, sample_weight=weights)
        assert self.client.get("/model").json()["rows"] == sum(weights)
        for probe, answer in zip(PROBES, self.post("/predict", rows=PROBES)["predictions"], strict=True):
            assert answer["probabilities"] == pytest.approx(expected.predict_proba_one(probe))


@pytest.fixture
def desk_of(questions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    desks = []

    def start(kind="plain", rows=120, **options):
        desks.append(Desk(kind, *questions(rows), **options))
        return desks[-1]

    yield start
    for desk in desks:
        desk.served.close()


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.mark.parametrize("flags", [["--id", "id"], []], ids=["with its ID", "without"])
def test_a_lesson_that_a_command_has_forgotten_is_not_subtracted_again(cli, desk_of, kind, flags):
    desk = desk_of(kind)
    desk.teach("zebra dough", "cake", 7)
    desk.served.save()
    Path("gone.csv").write_text("text,label,id\nzebra dough,cake,7\n")
    cli("forget", "m.tb", "gone.csv", "--label", "label", *flags)
    assert desk.listed() == []
    assert desk.post("/forget", ids=["7"])["rows"] == 120
    desk.assert_holds()


@pytest.mark.parametrize("kind, rows", [*((kind, 120) for kind in KINDS), ("plain", 6000)])
def test_a_row_is_forgotten_once_even_across_a_restart(desk_of, kind, rows):
    desk = desk_of(kind, rows)
    desk.teach("dough yeast loaf", "bread")
    for row, label in (("dough yeast loaf", desk.label("bread")), (desk.texts[0], desk.labels[0])):
        desk.post("/forget", rows=[row], labels=[label])
        for _ in range(2):
            assert "forgotten it already" in desk.post("/forget", 422, rows=[row], labels=[label])["error"]
            desk.restart()
    desk.assert_holds(first=1)


def test_a_lesson_with_the_id_of_a_training_row_moves_that_row(desk_of, kind):
    desk = desk_of(kind, ids=range(120))
    assert desk.teach(desk.texts[0], "parcels", "0")["rows"] == 120
    assert "ID '1'" in desk.teach("other words", "cake", 1, status=422)["error"]
    for _ in range(2):
        desk.assert_holds((desk.texts[0], "parcels", 1), first=1)
        desk.restart()
    desk.post("/forget", ids=[0])
    desk.post("/forget", rows=desk.texts[1:2], labels=desk.labels[1:2], ids=[1])
    again = desk.post("/forget", rows=desk.texts[1:2], labels=desk.labels[1:2], ids=[1])
    assert "Passed over 1 row" in again["notes"][0]
    desk.assert_holds(first=2)


def test_a_correction_has_the_least_weight_that_takes_and_is_forgotten_exactly(desk_of, kind):
    desk, text = desk_of(kind), "zebra dough sticky"
    desk.teach(text, "knives", correct=True)
    ((_, _, weight),) = desk.listed()

    def takes(weight):
        model = tb.load("m.tb").partial_fit({"text": [text]}, [desk.label("knives")], sample_weight=[weight])
        return list(model.predict({"text": [text]})) == [desk.label("knives")]

    assert weight == next((each for each in range(1, 8) if takes(each)), 8)
    for _ in range(2):
        desk.restart()
        desk.assert_holds((text, "knives", weight))
        desk.served.save()
    desk.teach(text, "knives", correct=True)
    desk.teach(text, "knives")
    assert desk.listed() == [("a", desk.label("knives"), weight)]
    desk.post("/forget", rows=[text], labels=[desk.label("knives")])
    desk.assert_holds()


def test_a_correction_stops_at_eight_and_a_new_label_starts_again_at_one(desk_of):
    desk, text = desk_of(rows=2000), "dough yeast loaf crust"
    desk.teach(text, "knives", correct=True)
    desk.teach(text, "knives", correct=True)
    desk.assert_holds((text, "knives", 8))
    desk.teach(text, "bread", correct=True)
    desk.restart()
    desk.assert_holds((text, "bread", 1))
    assert "true or false" in desk.teach(text, "bread", status=422, correct="yes")["error"]


def test_a_correction_on_a_full_disk_changes_nothing(desk_of, kind):
    desk = desk_of(kind)
    desk.teach("zebra dough", "knives")
    desk.served._store._db.execute("PRAGMA max_page_count = 1")
    labels = [desk.label("cake"), desk.label("parcels")]
    desk.post(
        "/learn", 507, rows=["zebra dough", "dough " * 9000], labels=labels, ids=["a", "b"], correct=True
    )
    for _ in range(2):
        desk.assert_holds(("zebra dough", "knives", 1))
        assert desk.listed() == [("a", desk.label("knives"), 1)]
        desk.restart()


def test_learning_answers_with_the_probabilities_that_predicting_gives(desk_of, kind):
    desk, rows, names = desk_of(kind), ["zebra dough", "late parcel"], ["cake", "parcels"]

    def chances():
        pairs = zip(desk.post("/predict", rows=rows)["predictions"], names, strict=True)
        found = [(name, answer["probabilities"].get(name, 0)) for answer, name in pairs]
        return [pytest.approx({name: p} if kind == "tags" else p) for name, p in found]

    before = chances()
    lessons = desk.post("/learn", rows=rows, labels=[*map(desk.label, names)], correct=True)["lessons"]
    assert [each["before"] for each in lessons] == before
    assert [each["after"] for each in lessons] == chances()
    desk.post("/forget", ids=[each["id"] for each in lessons])
    desk.assert_holds()


def test_pages_list_each_lesson_once_and_the_newest_first(desk_of):
    desk = desk_of()
    desk.post("/learn", rows=[f"w{n}" for n in range(7)], labels=["cake"] * 7, ids=[*range(7)])
    desk.post("/forget", ids=[4])
    desk.teach("w1", "bread", 1)
    pages, path = [], "/lessons?limit=2"
    while path:
        page = desk.client.get(path).json()
        pages.append([each["row"] for each in page["lessons"]])
        path = page["next"]
        desk.teach("sent meanwhile", "cake", path or "last")
    assert pages == [["w1", "w6"], ["w5", "w3"], ["w2", "w0"]]
    for query in ("limit=0", "limit=1001", "before=-1", f"before={2**63}", "limit=", "page=2"):
        assert desk.client.get(f"/lessons?{query}").status_code == 422


def test_lessons_are_shown_only_with_the_token_and_by_a_learning_server(client, router):
    assert client(router).get("/lessons").status_code == 403
    assert client(router, learn=True, token="secret").get("/lessons").status_code == 401


@pytest.mark.parametrize(
    "model, labels, classes",
    [
        (tb.NaiveBayes(min_confidence=0.6), ["a", 'b "'], {"a": 2, 'b "': 1}),
        (tb.NaiveBayes(min_confidence=0.6, unsure=-1), [0, 1], {"0": 2, "1": 1}),
        (tb.MultiLabelNaiveBayes(tune=False, thresholds=0.6), [["a", "c"], ["b"]], {"a": 2, "b": 1, "c": 2}),
    ],
)
def test_metrics_count_predictions_by_class_and_the_unsure_ones(client, tmp_path, model, labels, classes):
    model.set_params(families="text").fit(["win cash", "late lunch"], labels).save(tmp_path / "m.tb")
    server = client(tmp_path / "m.tb")
    for rows in (["win cash", "late lunch", "zebra"], ["win cash"]):
        server.post("/predict", json={"rows": rows})
    families = {
        each.name: each.samples for each in text_string_to_metric_families(server.get("/metrics").text)
    }
    assert {e.labels["class"]: e.value for e in families["tallybayes_predictions"]} == classes
    assert families["tallybayes_unsure_predictions"][0].value == 1
