"""A name whose rows are all forgotten leaves the file, and the model knows it again if it comes back."""

import copy
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model.test_model_file import RELEASED, members_of

import tallybayes as tb

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")
NAMES = ["oncology", "whistleblower", "dismissed", "xylophone", "987654"]
RARE, ROWS = 40, 640


def named_in(path):
    content = b"".join(members_of(path).values()).lower()
    return [name for name in NAMES if name.encode() in content]


@pytest.fixture(scope="module")
def staff():
    """Generated rows whose class follows from two columns together. Only the first few hold the names."""
    random = np.random.default_rng(0)
    unit, title = random.integers(4, size=(2, ROWS))
    rare = np.arange(ROWS) < RARE
    X = {
        "unit": np.where(rare, "Oncology", np.array(["Sales", "Legal", "Design", "Stores"])[unit]),
        "title": np.where(rare, "Whistleblower", np.array(["Clerk", "Chief", "Intern", "Agent"])[title]),
        "room": np.where(rare, "987654", (100 + unit).astype(str)),
        "note": [
            f"w{a} and w{b} here" + " xylophone" * int(own)
            for a, b, own in zip(unit, title, rare, strict=True)
        ],
    }
    return pl.DataFrame(X), np.where(
        rare, "dismissed", np.array(["left", "stayed"])[(unit + title) % 2]
    ).tolist()


def fitted(kind, X, y):
    """Return a model whose options name the rare class, and the labels in the form that it takes."""
    options = {"families": {"room": "categorical", "note": "text"}}
    if kind == "tuned":
        options |= {
            "costs": {"dismissed": {"left": 5}, "left": {"dismissed": 3}},
            "thresholds": {"dismissed": 0.9},
        }
        model = tb.TunedNaiveBayes(priors={"dismissed": 1, "left": 2, "stayed": 3}, **options)
    else:
        model = tb.MultiLabelNaiveBayes(tune=kind != "plain tags", thresholds={"dismissed": 0.9}, **options)
        y = pd.get_dummies(pd.Series(y)).astype(int) if kind == "matrix" else [[label] for label in y]
    return model.fit(X, y, ids=range(ROWS)), y


@pytest.fixture(scope="module", params=["tuned", "tags", "plain tags", "matrix"])
def whole(request, staff):
    return *fitted(request.param, *staff), staff[0]


def reloaded(model, path):
    model.save(path)
    return tb.load(path)


def assert_alike(model, other, X):
    assert model.classes_.tolist() == other.classes_.tolist()
    np.testing.assert_allclose(model.predict_proba(X), other.predict_proba(X), atol=1e-9)
    assert np.array_equal(*(np.asarray(each.predict(X), object) for each in (model, other)))


@pytest.mark.slow
def test_names_leave_the_file_and_count_as_before_when_they_return(whole, tmp_path):
    (model, y, X), path = whole, tmp_path / "model"
    rare = {"X": X[:RARE], "y": y[:RARE], "ids": range(RARE)}
    model.save(path)
    assert named_in(path) == NAMES
    without = copy.deepcopy(model).forget(**rare)
    loaded = reloaded(without, path)
    assert named_in(path) == []
    np.testing.assert_allclose(loaded.predict_proba(X), without.predict_proba(X), atol=1e-12)
    assert_alike(loaded.partial_fit(**rare), model, X)
    assert_alike(reloaded(loaded, path), model, X)
    assert b"(forgotten" not in json.dumps(json.loads(members_of(path)["manifest.json"])["settings"]).encode()


@pytest.mark.slow
def test_shards_that_know_different_names_merge_into_the_whole(whole, tmp_path):
    model, y, X = whole
    rare = {"X": X[:RARE], "y": y[:RARE], "ids": range(RARE)}
    rest = reloaded(copy.deepcopy(model).forget(**rare), tmp_path / "rest")
    shard = reloaded(model.blank(), tmp_path / "blank").partial_fit(**rare)
    assert set(named_in(tmp_path / "blank")) <= {"dismissed"}  # The options name that class.
    for merged in (rest.merge(shard), shard.merge(rest)):
        assert_alike(reloaded(merged, tmp_path / "merged"), model, X)


@pytest.mark.slow
def test_an_export_names_a_category_of_a_pair_only_while_it_has_rows(staff, tmp_path):
    def exported(model):
        model.export(tmp_path / "model.sql")
        return (tmp_path / "model.sql").read_text()

    X, y = staff[0]["unit", "title"], staff[1]
    model = tb.TunedNaiveBayes(families="categorical").fit(X, y)
    assert "pair" in [block.family.name for block in model._model.blocks]
    before = exported(model)
    after = exported(model.forget(X[:RARE], y[:RARE])).lower()
    assert "oncology" not in after and "(forgotten" not in after
    assert exported(reloaded(model, tmp_path / "model").partial_fit(X[:RARE], y[:RARE])) == before


def test_a_budget_does_not_name_a_forgotten_class(staff, tmp_path):
    X, y = staff
    model = tb.NaiveBayes(budget={"positive": "dismissed", "max_fpr": 0.05}).fit(X, y)
    loaded = reloaded(model.forget(X[:RARE], y[:RARE]), tmp_path / "model")
    assert named_in(tmp_path / "model") == []
    assert reloaded(loaded.partial_fit(X[:RARE], y[:RARE]), tmp_path / "model").budget == model.budget


@pytest.mark.parametrize("opened_again", [False, True])
def test_a_report_has_neither_the_name_nor_the_hash_of_a_forgotten_class(staff, tmp_path, opened_again):
    def shown(model):
        model.report(tmp_path / "report.html")
        return (
            f"{model.summary()} {model.summary().to_dict()} {(tmp_path / 'report.html').read_text('utf-8')}"
        )

    X, y = staff
    budget, costs = {"positive": "dismissed", "max_fpr": 0.05}, {"left": {"dismissed": 3}}
    model = tb.NaiveBayes(budget=budget, costs=costs).fit(X, y).forget(X[:RARE], y[:RARE])
    model = reloaded(model, tmp_path / "model") if opened_again else model
    assert "dismissed" not in (text := shown(model)) and "(forgotten " not in text
    assert "(forgotten" not in shown(model.partial_fit(X[:RARE], y[:RARE]))


def test_the_settings_of_a_forgotten_class_are_not_taken_for_misspelt(cli, staff):
    rows = staff[0].with_columns(label=pl.Series(staff[1]))
    for name, own in {"all": rows, "rare": rows[:RARE], "rest": rows[RARE:]}.items():
        own.write_csv(f"{name}.csv")
    cli("train", "all.csv", "--no-tune", "--threshold", "dismissed=0.9", "-o", "m.tb")
    cli("forget", "m.tb", "rare.csv")
    assert "not a class" not in cli("retrain", "m.tb", "rest.csv").err
    cli("update", "m.tb", "rare.csv")
    assert tb.load("m.tb").thresholds == {"dismissed": 0.9}


def test_options_still_name_a_class_that_is_yet_to_come(tmp_path):
    model = tb.NaiveBayes(costs={"later": {"a": 3}}).partial_fit(["x", "y"], ["a", "b"])
    assert reloaded(model, tmp_path / "model").costs == {"later": {"a": 3}}


@pytest.mark.parametrize(
    "path", [path for path in RELEASED if "tuned" in path.stem], ids=lambda path: path.stem
)
def test_a_released_model_without_its_rows_names_no_class_or_category(path, tmp_path):
    tb.load(path).blank().save(tmp_path / "model")
    for block in json.loads(members_of(tmp_path / "model")["manifest.json"])["blocks"]:
        options = block["options"]
        names = [key for axis in options.get("axes", ()) for own in axis.get("spellings", ()) for key in own]
        assert all(
            name.startswith("(forgotten ")
            for name in names + options.get("classes", options.get("labels", []))
        )
