"""TunedNaiveBayes as its users meet it, in Python and on the command line."""

import copy
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from tallybayes import NaiveBayes, TunedNaiveBayes, load
from tallybayes._errors import InputError, Note
from tallybayes._model.archive import checksum


@pytest.mark.filterwarnings("ignore::tallybayes._errors.Note")
@parametrize_with_checks([TunedNaiveBayes()])
def test_estimator_contract(estimator, check):
    check(estimator)


def test_explanations_add_up_and_single_rows_agree(tuned, mixed_rows):
    rows = [*mixed_rows(20, 1)[0].to_dicts(), {"size": 1e100, "town": "nowhere", "note": "unheard"}]
    joint, probabilities = tuned.predict_joint_log_proba(rows), tuned.predict_proba(rows)
    for i, explanation in enumerate(tuned.explain(rows)):
        terms = [explanation.log_prior, *(each.log_likelihood for each in explanation.contributions)]
        assert [sum(term[k] for term in terms) for k in "abc"] == pytest.approx(joint[i])
        assert list(tuned.predict_proba_one(rows[i]).values()) == pytest.approx(probabilities[i])
    assert not [each for each in explanation.contributions if "town" in each.column or each.column == "note"]


@pytest.mark.slow
def test_a_seed_repeats_its_model_on_any_number_of_threads(mixed_rows):
    X, y = mixed_rows(400, 2)
    first, again, other = (
        TunedNaiveBayes(random_state=seed, n_jobs=n_jobs).fit(X, y).predict_proba(X)
        for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    assert (first == again).all()
    assert (first != other).any()


def test_priors_and_costs_change_without_the_data(tuned, mixed_rows):
    X, y = mixed_rows(900, 0)
    shifted = tuned.predict_proba(X) / np.unique(y, return_counts=True)[1]
    uniform = copy.deepcopy(tuned).set_params(priors="uniform").predict_proba(X)
    np.testing.assert_allclose(uniform, shifted / shifted.sum(axis=1, keepdims=True))
    wary = copy.deepcopy(tuned).set_params(costs={"c": {"a": 9, "b": 9}})
    risks = tuned.predict_proba(X) @ [[0, 1, 1], [1, 0, 1], [9, 9, 0]]
    assert (wary.predict(X) == tuned.classes_[risks.argmin(axis=1)]).all()


def test_too_few_rows_give_the_plain_model_and_a_note(mixed_rows, tmp_path):
    X, y = mixed_rows(30, 3)
    X = X.drop("note")
    with pytest.warns(Note, match="plain naive Bayes"):
        TunedNaiveBayes().fit(X, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert type(model) is TunedNaiveBayes
    np.testing.assert_allclose(model.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("family", ["gaussian", "categorical", "text", "bernoulli"])
@pytest.mark.parametrize("cell", [None, 1.0])
def test_columns_that_say_nothing_leave_the_prior(family, cell):
    X, y = pl.DataFrame({"u": [cell] * 200, "v": [cell] * 200}), ["a"] * 150 + ["b"] * 49 + ["c"]
    model = TunedNaiveBayes(families=family).fit(X, y)
    assert model.predict_proba(X[:1])[0] == pytest.approx([0.75, 0.245, 0.005], abs=0.02)


@pytest.mark.slow
def test_a_loaded_model_can_be_tuned_again(tuned, mixed_rows, tmp_path):
    X, y = mixed_rows(900, 0)
    tuned.save(tmp_path / "model")
    assert (clone(load(tmp_path / "model")).fit(X, y).predict_proba(X) == tuned.predict_proba(X)).all()


def test_a_tokenizer_of_ones_own(mixed_rows, tmp_path):
    X, y = mixed_rows(300, 4)
    model = TunedNaiveBayes(tokenizer=str.split).fit(X, y)
    model.save(tmp_path / "model")
    assert (load(tmp_path / "model", tokenizer=str.split).predict_proba(X) == model.predict_proba(X)).all()


def test_bad_input_is_named(mixed_rows):
    X, y = mixed_rows(300, 5)
    with pytest.raises(InputError, match="random_state"):
        TunedNaiveBayes(random_state="seed").fit(X, y)
    X[123, "size"] = np.inf
    with pytest.raises(InputError, match="row 124, column 'size'"):
        TunedNaiveBayes().fit(X, y)


@pytest.mark.parametrize(
    "family, option, value",
    [
        ("tuned-binned", "edges", [[2, 1]] * 3),
        ("tuned-binned", "unit", 0),
        ("tuned-categorical", "weights", [1.0]),
        ("tuned-pairs", "pairs", [[0, 99]]),
        ("tuned-pairs", "key_counts", [1]),
        ("tuned-date", "sources", [[0, 0]]),
        ("tuned-text", "weights", [1.0]),
        ("tuned-weighted", "weight", float("nan")),
        ("tuned-weighted", "family", "unheard"),
        ("tuned-weighted", "tokenizer", "jieba"),
        ("tuned-offsets", "offsets", []),
    ],
)
def test_a_file_with_unsound_tuning_is_refused(tuned, tmp_path, family, option, value):
    tuned.save(path := tmp_path / "model")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    next(block for block in manifest["blocks"] if block["family"] == family)["options"][option] = value
    members["manifest.json"] = json.dumps(manifest).encode()
    members["sha256"] = checksum(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="damaged"):
        load(path)


@pytest.mark.slow
def test_the_command_line_tunes_shows_and_keeps_learning(cli, mixed_rows):
    X, y = mixed_rows(900, 0)
    frame = X.fill_nan(None).with_columns(label=y)
    frame[:600].write_csv("first.csv")
    frame[600:].write_csv("second.csv")
    cli("train", "first.csv", "--label", "label", "--tune", "-o", "first")
    shown = cli("show", "first").out
    assert re.search(r"^left +\w+ +[\d.]+% +right", shown, re.MULTILINE)
    assert "below " in shown and " or more" in shown and "inf" not in shown.split()
    for command in (
        ["predict", "first", "second.csv"],
        ["train", "second.csv", "--like", "first", "-o", "x"],
    ):
        assert "--alpha cannot change a tuned model" in cli(*command, "--alpha", 2, fails=True).err
    assert "left × right" in cli("explain", "first", "second.csv", "--row", (y[600:] == "b").argmax() + 1).out

    before = load("first").predict_proba(X)
    expected = load("first").partial_fit(X[600:], y[600:]).predict_proba(X)
    cli("train", "second.csv", "--like", "first", "-o", "second")
    cli("merge", "first", "second", "-o", "both")
    cli("update", "first", "second.csv")
    for name in ("both", "first"):
        np.testing.assert_allclose(load(name).predict_proba(X), expected, rtol=0, atol=1e-9)
    cli("forget", "both", "second.csv")
    np.testing.assert_allclose(load("both").predict_proba(X), before, rtol=0, atol=1e-9)


@pytest.mark.slow
def test_predicting_needs_neither_scikit_learn_nor_the_optimiser(tuned, mixed_rows, tmp_path):
    tuned.save(tmp_path / "model")
    mixed_rows(5, 1)[0].write_csv(tmp_path / "rows.csv")
    script = (
        "import atexit, sys; from tallybayes._cli import main;"
        "atexit.register(lambda: print({'sklearn', 'scipy.optimize'} & set(sys.modules)));"
        "main(['predict', 'model', 'rows.csv'])"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert run.stdout.splitlines()[6:] == ["set()"]
