"""A budget as a setting: chosen by training, chosen again or given up by learning, and kept by copies."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
BUDGET = {"positive": "left", "max_fpr": 0.03}
FLAGS = ["--label", "label", "--positive", "left", "--max-fpr", "0.03"]
LAPSED = "no longer promised"


@pytest.fixture(params=[tb.NaiveBayes, tb.TunedNaiveBayes, tb.MultiLabelNaiveBayes])
def kind(request):
    return request.param


@pytest.fixture
def rows(kind, customers):
    def make(count, seed=0):
        X, y = customers(count, seed)
        return X, [[label] for label in y] if kind is tb.MultiLabelNaiveBayes else y

    return make


@pytest.fixture
def files(customers, cli):
    for seed, (name, count) in enumerate({"base": 500, "few": 30, "more": 31, "many": 900}.items()):
        X, y = customers(count, seed)
        X.with_columns(label=y).write_csv(f"{name}.csv")


def status(model):
    return model.summary().to_dict()["budget"]


def flagged(model, X):
    return np.array(["left" in own for own in model.predict(X)])


def assert_kept(model, customers):
    X, y = customers(5000, 99)
    assert status(model).items() >= (BUDGET | {"promised": True}).items()
    assert 0 < flagged(model, X)[y == "stayed"].mean() <= 0.045  # One draw may miss the budget by a little.


def test_fitting_chooses_a_threshold_and_learning_a_tenth_more_chooses_again(kind, rows, customers):
    model = kind(budget=BUDGET).fit(*rows(600))
    assert_kept(model, customers)
    X, _ = rows(500, 5)
    assert np.allclose(model.predict_proba(X), kind().fit(*rows(600)).predict_proba(X))
    first = model._current().settings.thresholds
    assert model.partial_fit(*rows(30, 1))._current().settings.thresholds == first
    assert model.partial_fit(*rows(2000, 2))._current().settings.thresholds != first
    assert_kept(model, customers)


def test_copies_keep_the_budget_and_decide_alike(kind, rows, tmp_path):
    model, (X, _) = kind(budget=BUDGET).fit(*rows(400)), rows(500, 1)
    model.save(tmp_path / "m.tb")
    for copy in (pickle.loads(pickle.dumps(model)), tb.load(tmp_path / "m.tb"), clone(model).fit(*rows(400))):
        assert copy.get_params()["budget"] == BUDGET and status(copy)["promised"]
        assert (flagged(copy, X) == flagged(model, X)).all()


def test_a_loaded_model_chooses_afresh_when_it_is_fitted_again(customers, tmp_path):
    tb.NaiveBayes(budget=BUDGET).fit(*customers(400)).save(tmp_path / "m.tb")
    X, y = customers(900, 1)
    expected = tb.NaiveBayes(budget=BUDGET).fit(X, y)
    for model in (tb.load(tmp_path / "m.tb"), clone(clone(tb.load(tmp_path / "m.tb")))):
        assert (model.fit(X, y).predict(X) == expected.predict(X)).all() and model.summary().promised


@pytest.mark.parametrize(
    "change",
    [{"thresholds": {"left": 0.01}}, {"budget": None}, {"budget": BUDGET | {"max_fpr": 0.01}}, {"alpha": 9}],
    ids=str,
)
def test_a_changed_parameter_ends_the_promise(customers, change):
    model = tb.NaiveBayes(budget=BUDGET).fit(*customers(400)).set_params(**change)
    assert not (status(model) or {}).get("promised")


def test_cross_validation_decides_by_the_budget(customers):
    X, y = customers(1500)
    loose, strict = (
        tb.cross_validate(tb.NaiveBayes(budget={"positive": "left", "min_recall": recall}), X, y).accuracy
        for recall in (0.5, 0.95)
    )
    assert strict < loose - 0.1


def test_rows_that_cannot_promise_the_budget_save_no_model(cli, files):
    assert "takes at least 76 rows" in cli("train", "few.csv", *FLAGS, "-o", "m.tb", fails=True).err
    assert not Path("m.tb").exists()


@pytest.mark.parametrize("flags", [["--no-tune"], [], ["--label-separator", ";"]], ids=str)
def test_a_lapsed_budget_is_told_everywhere_until_it_is_chosen_again(cli, client, files, flags):
    def told():
        cli("report", "m.tb", "-o", "bare.html")
        cli("report", "m.tb", "many.csv", "-o", "full.html")
        texts = cli("show", "m.tb").out, Path("bare.html").read_text(), Path("full.html").read_text()
        lapsed = {LAPSED in " ".join(text.split()) for text in texts}
        return lapsed | {not client("m.tb").get("/model").json()["budget"]["promised"]}

    assert "by cross-validation" in cli("train", "base.csv", *FLAGS, *flags, "-o", "m.tb").out
    first = tb.load("m.tb").thresholds
    assert LAPSED not in cli("update", "m.tb", "few.csv").err and told() == {False}
    assert LAPSED in cli("update", "m.tb", "more.csv").err and told() == {True}
    assert LAPSED in cli("update", "m.tb", "base.csv").err and tb.load("m.tb").thresholds == first
    assert "by cross-validation" in cli("update", "m.tb", "many.csv").out and told() == {False}
    assert LAPSED in cli("forget", "m.tb", "many.csv").err


def test_a_servers_lessons_also_end_the_promise(client, customers, tmp_path):
    tb.NaiveBayes(budget=BUDGET).fit(*customers(400)).save(tmp_path / "m.tb")
    server, (X, y) = client(tmp_path / "m.tb", learn=True), customers(41, 1)
    for part, promised in ((slice(39), True), (slice(39, None), False)):
        server.post("/learn", json={"rows": X[part].to_dicts(), "labels": y[part].tolist()})
        assert server.get("/model").json()["budget"]["promised"] == promised
