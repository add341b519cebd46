"""What the drop-ins can do that scikit-learn's estimators cannot."""

import io
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from estimators.dropins.cases import NAMES, assert_agree, pair, random_parameters, sample
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import tallybayes
from tallybayes._threads import thread_count

each = pytest.mark.parametrize("name", NAMES)
seeded = pytest.mark.parametrize("seed", range(4))


def problem(name, seed):
    rng = np.random.default_rng(seed)
    X, y = sample(name, seed)
    X[-1, 0] = 9  # the last rows alone set a number of categories, or the floor
    weights = np.where(np.arange(60) < 30, 1, rng.uniform(0.5, 2, 60) if seed % 2 else 1)
    return *pair(name, **random_parameters(name, rng, 4, 3)), X, y, weights


@each
@seeded
def test_merge(name, seed):
    ours, theirs, X, y, weights = problem(name, seed)
    first, second = (clone(ours).fit(X[rows], y[rows], weights[rows]) for rows in (slice(30), slice(30, 60)))
    before = first.class_count_
    assert_agree(first.merge(second), theirs.fit(X, y, weights), X)
    assert_agree(second.merge(first), theirs, X)
    assert (first.class_count_ == before).all()


@each
def test_merge_unites_classes_and_refuses_other_parameters(name):
    X, y = sample(name)
    y = np.array(["a", "b", "longer"], object)[y]
    ours, theirs = pair(name)
    first, second = (clone(ours).fit(X[rows], y[rows]) for rows in (y == "a", y != "a"))
    assert_agree(first.merge(second), theirs.fit(X, y), X)
    parameter = "var_smoothing" if name == "GaussianNB" else "alpha"
    with pytest.raises(ValueError, match=parameter):
        first.merge(ours.set_params(**{parameter: 0.5}).fit(X, y))


@each
@seeded
def test_forget(name, seed):
    ours, theirs, X, y, weights = problem(name, seed)
    assert_agree(ours.fit(X, y, weights), theirs.fit(X, y, weights), X)
    ours.forget(X[40:], y[40:], weights[40:])
    assert_agree(ours, theirs.fit(X[:40], y[:40], weights[:40]), X[:40])
    with pytest.raises(ValueError, match="Cannot forget"):
        ours.forget(X + 3, y)
    assert_agree(ours, theirs, X[:40])


@each
def test_a_forgotten_class_stays_declared(name):
    X, y = sample(name)
    ours, theirs = pair(name)
    ours.fit(X, y).forget(X[y == 1], y[y == 1])
    assert ours.class_count_.tolist() == [20, 0, 20]
    assert_agree(ours.partial_fit(X[y == 1], y[y == 1]), theirs.fit(X, y), X)


@each
@seeded
def test_explanations_add_up(name, seed):
    ours, theirs, X, y, _ = problem(name, seed)
    rows = X[:5] - 0.5 * (name != "CategoricalNB")
    totals = [
        [each.log_prior[k] + sum(part.log_likelihood[k] for part in each.contributions) for k in range(3)]
        for each in ours.fit(X, y).explain(rows)
    ]
    assert_allclose(totals, theirs.fit(X, y).predict_joint_log_proba(rows))


@pytest.mark.slow
@each
@seeded
def test_save_and_pickle(name, seed, tmp_path):
    ours, theirs, X, y, weights = problem(name, seed)
    X, y = pd.DataFrame(X, columns=list("abcd")), y.astype(np.int16)
    ours.fit(X, y, weights).save(tmp_path / "model.tb")
    for copy in (tallybayes.load(tmp_path / "model.tb"), pickle.loads(pickle.dumps(ours))):
        assert type(copy) is type(ours)
        assert_agree(copy, theirs.fit(X, y, weights), X)
        twice = pd.concat([X, X]), np.r_[y, y], np.r_[weights, np.ones(60)]
        assert_agree(copy.partial_fit(X, y), theirs.fit(*twice), X)


def saved(name, seed):
    ours, theirs, X, y, _ = problem(name, seed)
    frame = pd.DataFrame(X, columns=list("abcd"))
    ours.fit(frame, pd.Series(y, name="kind")).save("model.tb")
    frame.assign(kind=y).to_csv("rows.csv", index=False)
    return frame, y, theirs.fit(frame, y)


@pytest.mark.slow
@each
def test_command_line(name, cli):
    frame, y, theirs = saved(name, 1)
    printed = pd.read_csv(io.StringIO(cli("predict", "model.tb", "rows.csv").out))
    assert_allclose(printed[["p_0", "p_1", "p_2"]], theirs.predict_proba(frame), atol=1e-5)
    assert name[:-2].lower() in cli("show", "model.tb").out
    assert f"Prediction: {theirs.predict(frame)[2]}" in cli("explain", "model.tb", "rows.csv", "--row", 3).out
    cli("update", "model.tb", "rows.csv")
    assert_agree(tallybayes.load("model.tb"), theirs.fit(pd.concat([frame, frame]), np.r_[y, y]), frame)
    cli("forget", "model.tb", "rows.csv")
    cli("forget", "model.tb", "rows.csv")
    assert tallybayes.load("model.tb").class_count_.tolist() == [0, 0, 0]


@pytest.mark.slow
def test_the_command_line_does_without_scikit_learn(cli):
    saved("CategoricalNB", 0)
    command = [sys.executable, "-X", "importtime", "-m", "tallybayes", "predict", "model.tb", "rows.csv"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imports and "sklearn" not in imports


@pytest.mark.slow
@each
@seeded
def test_export(name, seed, cli):
    frame, _, theirs = saved(name, seed)
    cli("export", "model.tb", "-o", "model.onnx")
    session, rows = onnxruntime.InferenceSession("model.onnx"), frame - 0.25
    cells = {
        each.name: rows[each.name].to_numpy().reshape(-1, *each.shape[1:]) for each in session.get_inputs()
    }
    assert_allclose(session.run(None, cells)[1], theirs.predict_proba(rows), atol=1e-9)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "ComplementNB"])
def test_a_sample_teaches_the_same_model(name):
    X, y = sample(name)
    ours, theirs = pair(name, **({"binarize": 1.5} if name == "BernoulliNB" else {}))
    rows, labels = ours.fit(X, y).sample(40_000, random_state=0)
    assert_allclose(theirs.fit(rows.to_numpy(), labels).predict_proba(X), ours.predict_proba(X), atol=0.05)


@pytest.mark.slow
@each
@pytest.mark.parametrize("form", ["matrix", "float32 in Fortran order", "separate columns"])
def test_fit_copies_no_input(name, form):
    X = np.ones((100_000, 200), np.float32 if "float32" in form else float, "C" if form == "matrix" else "F")
    size, y = X.nbytes, np.arange(len(X)) % 3
    if form == "separate columns":
        X = pd.DataFrame(dict(enumerate(X.T)), copy=False)
    model = pair(name)[0].set_params(n_jobs=1).fit(X[:9], y[:9])
    tracemalloc.start()
    model.fit(X, y, y / 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 10 + 4 * y.nbytes


@pytest.mark.slow
def test_workers_of_a_grid_search_share_the_cores():
    def threads(model, X, y):
        return thread_count(model.n_jobs)

    search = GridSearchCV(tallybayes.GaussianNB(), {"var_smoothing": [1e-9]}, scoring=threads, cv=2, n_jobs=2)
    assert search.fit(*sample("GaussianNB")).best_score_ == max(1, thread_count(-1) // 2)


@pytest.mark.parametrize("kind", [tallybayes.GaussianNB, tallybayes.MultinomialNB, tallybayes.CategoricalNB])
def test_learning_from_files(kind, tmp_path):
    X, y = np.random.default_rng(0).integers(4, size=(60, 2)), np.arange(60) % 3
    np.savetxt(tmp_path / "rows.csv", np.c_[X, y], "%d", ",", header="a,b,y", comments="")
    data = tallybayes.read(tmp_path / "rows.csv", label="y")
    model = kind().fit(data)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert model.predict_proba(data) == pytest.approx(kind().fit(X, y).predict_proba(X))
    assert model.score(data) == pytest.approx(kind().fit(X, y).score(X, y))
    twice = kind().partial_fit(data, classes=[0, 1, 2]).partial_fit(data)
    assert twice.predict(data).tolist() == kind().fit(X, y, 2).predict(X).tolist()
    with pytest.raises(ValueError, match="initial classes"):
        kind().partial_fit(data, classes=[0, 1])
