"""Contributions, against the model's probabilities, the textbook's fractions and each row's explanation."""

import json
import math
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
import scipy.sparse
import sklearn.naive_bayes

import tallybayes as tb
from tallybayes._display.results import render
from tallybayes._tasks.explanation.sharing import by_input

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.Note")


def log_odds(model, X, label):
    """Return the log odds of a class against the likeliest other."""
    logs, k = model.predict_log_proba(X), list(model.classes_).index(label)
    return logs[:, k] - np.delete(logs, k, axis=1).max(axis=1)


@pytest.fixture(scope="module")
def staff():
    """Three classes, told by two flags together, by a title and its words, by a weekday and by a note."""
    random, rows = np.random.default_rng(0), 2500
    y = random.choice(3, rows)
    left = random.integers(2, size=rows)
    days = (
        np.datetime64("2020-01-06") + 7 * random.integers(200, size=rows) + y + random.integers(4, size=rows)
    )
    ranks = np.array(["junior", "senior", "chief"])[np.where(random.random(rows) < 0.4, y, 1)]
    jobs = random.zipf(1.3, rows) % 200
    X = {
        "left": np.array(["no", "yes"])[left],
        "right": np.array(["off", "on"])[(left + (y == 1) + (random.random(rows) < 0.1)) % 2],
        "title": [f"{rank} job{job} clerk" for rank, job in zip(ranks, jobs, strict=True)],
        "hired": days.astype(str),
        "pay": np.where(random.random(rows) < 0.1, np.nan, random.normal(y, 2)),
        "note": [" ".join(f"w{n}" for n in random.integers(k * 9, 90 + k * 9, 14)) for k in y],
        "desk": np.arange(rows),
    }
    X, y = pl.DataFrame(X), np.array(["a", "b", "c"])[y]
    families = {"title": "categorical", "note": "text", "desk": "ignore"}
    return X[:40], tb.TunedNaiveBayes(families=families).fit(X, y)


def test_a_cell_gives_the_ratio_of_the_textbooks_fractions():
    X = {"sky": ["sun", "sun", "rain", "rain", "rain"], "wind": ["calm", "gale", "calm", "gale", "gale"]}
    model = tb.NaiveBayes(prior_alpha=0).fit(X, ["walk", "walk", "walk", "stay", "stay"])
    found = model.contributions({"wind": ["gale", "fog"], "sky": ["sun", None]}, label="stay")
    assert found.columns == ["(base)", "sky", "wind"]
    np.testing.assert_allclose(np.exp(found), [[2 / 3, (1 / 4) / (3 / 5), (3 / 4) / (2 / 5)], [2 / 3, 1, 1]])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "families",
    [
        {"note": "text"},
        {"spend": "kde", "wait": "lognormal", "paper": "bernoulli", "note": "text-bernoulli"},
        {"calls": "multinomial", "paper": "multinomial", "note": "text-complement", "plan": "ignore"},
    ],
)
def test_a_row_sums_to_the_log_odds_against_the_likeliest_other(customers, families, classes, monkeypatch):
    X, y = customers(300)
    y = np.where((X["calls"] > 3) & (classes == 3), "called", y)
    model = tb.NaiveBayes(families=families, n_jobs=2).fit(X, y)
    monkeypatch.setattr("tallybayes._tasks.contributions._CHUNK_PARTS", 1)
    own = model.contributions(X).to_numpy()
    for label in model.classes_:
        found, predicted = model.contributions(X, label), model.predict(X) == label
        assert found.columns == ["(base)", *X.columns]
        np.testing.assert_allclose(found.sum_horizontal(), log_odds(model, X, label), atol=1e-9)
        np.testing.assert_allclose(found.to_numpy()[predicted], own[predicted])
    assert classes == 3 or found["(base)"].n_unique() == 1  # A text's absent words are its own evidence.


@pytest.mark.slow
def test_pairs_and_readings_are_shared_among_their_input_columns(staff):
    X, model = staff
    found, named = model.contributions(X, "b"), set()
    np.testing.assert_allclose(found.sum_horizontal(), log_odds(model, X, "b"), atol=1e-9)
    for row, why in zip(found.iter_rows(named=True), model.explain(X), strict=True):
        rival = max("ac", key=why.probabilities.get)
        expected = Counter({"(base)": why.log_prior["b"] - why.log_prior[rival]})
        for column, value, scores in why.contributions:
            named |= {column, value}
            for name in (names := column.replace("(class offset)", "(base)").split(" × ")):
                expected[name] += (scores["b"] - scores[rival]) / len(names)
        assert row == pytest.approx({name: expected[name] for name in row})
    assert {"left × right", "chief", "(class offset)"} <= named  # So `explain` still shows every term.


@pytest.mark.slow
def test_reasons_and_a_reports_waterfall_have_the_same_figures(staff):
    X, model = staff
    found, reasons = model.contributions(X, "b"), model.reasons(X, top=100, label="b")
    for row, why in enumerate(model.explain(X)):
        own, rival = reasons.filter(row=row), max("ac", key=why.probabilities.get)
        totals = dict(own.group_by("column").agg(pl.sum("log_odds")).rows())
        assert totals == pytest.approx({name: found[row, name] for name in X.columns if found[row, name]})
        assert own.filter(column="title")["value"].to_list() == [X[row, "title"]]
        assert own.filter(column="hired")["value"].to_list() == [X[row, "hired"]]
        assert len(own.filter(column="note")) > 5
        base, shares = by_input(why)
        assert base["b"] - base[rival] == pytest.approx(found[row, "(base)"])
        drawn = [scores["b"] - scores[rival] for _, _, scores in shares]
        assert sorted(filter(None, drawn), reverse=True) == pytest.approx(own["log_odds"].to_list())


@pytest.mark.parametrize("tune", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_tag_models_row_sums_to_the_log_odds_of_the_label(mixed, tune):
    X, labels = mixed(400)
    model = tb.MultiLabelNaiveBayes(tune=tune).fit(X, labels)
    X["text"][0] = "unheard"
    for label, expected in zip(model.classes_, model.decision_function(X).T, strict=True):
        np.testing.assert_allclose(model.contributions(X, label).sum_horizontal(), expected, atol=1e-9)
    with pytest.raises(tb.InputError, match="Give `label=`"):
        model.contributions(X)


@pytest.mark.parametrize("width", [5, 1200])
@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "ComplementNB"])
def test_a_drop_in_agrees_with_its_namesake(name, width):
    random = np.random.default_rng(0)
    X, y = scipy.sparse.csr_array(random.poisson(0.4, (50, width))), random.integers(0, 2, 50)
    theirs, found = (
        getattr(sklearn.naive_bayes, name)().fit(X, y),
        getattr(tb, name)().fit(X, y).contributions(X, 0),
    )
    np.testing.assert_allclose(found.sum_horizontal(), log_odds(theirs, X, 0), atol=1e-9)
    present = np.subtract(*theirs.feature_log_prob_)
    expected = X.toarray() * present
    if name == "BernoulliNB":
        absent = np.subtract(*np.log1p(-np.exp(theirs.feature_log_prob_)))
        expected = np.where(X.toarray(), present, absent)
    np.testing.assert_allclose(found.drop("(base)"), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["unsmoothed", "tags"])
def test_the_zeros_of_a_wide_table_speak_for_their_own_columns(kind):
    random = np.random.default_rng(0)
    X, y = random.integers(2, size=(60, 1001)), random.integers(2, size=60)

    def found(X):
        if kind == "tags":
            model = tb.MultiLabelNaiveBayes(families="bernoulli", tune=False).fit(X, y[:, None].tolist())
        else:
            model = tb.NaiveBayes(families="bernoulli", alpha=0).fit(X, y)
        return model.contributions(scipy.sparse.csr_array(X), 1).to_numpy()

    np.testing.assert_allclose(found(X)[:, :6], found(X[:, :5]), atol=1e-12)


@pytest.mark.parametrize("y", ["AABBB", "AABBC"])
def test_a_row_that_rules_out_every_class_has_only_its_prior(y):
    model = tb.NaiveBayes(alpha=0).fit({"a": [*"xxyyz"], "b": [*"ppqqr"]}, [*y])
    X = {"a": ["x", "x", "y"], "b": ["q", "p", "q"]}
    for label in model.classes_:
        found = model.contributions(X, label)
        np.testing.assert_allclose(found.to_numpy().sum(axis=1)[:2], log_odds(model, X, label)[:2])
        assert found.row(0)[1:] == (0, 0)
    assert set(model.reasons(X)["row"]) == {1, 2}


@pytest.mark.parametrize("method", ["contributions", "reasons"])
def test_a_chosen_class_lets_no_bad_cell_through(method):
    X = [[0], [1], [2], [4]]
    for model, cell in (
        (tb.NaiveBayes(families="gaussian").fit(X, [0, 0, 1, 1]), math.inf),
        (tb.MultiLabelNaiveBayes(families="gaussian", tune=False).fit(X, [[0], [0], [1], [1]]), math.inf),
        (tb.CategoricalNB().fit(X, [0, 0, 1, 1]), -1),
    ):
        with pytest.raises(ValueError, match="row 2"):
            getattr(model, method)(np.array([[1], [cell]]), label=1)


def test_every_column_keeps_a_name_of_its_own():
    X = {"": ["x", "y"], "column_1": ["x", "x"], 1: ["x", "y"], "1": ["p", "p"], "(base)": ["x", "y"]}
    found = tb.NaiveBayes().fit(X, [0, 1]).contributions(X)
    assert found.columns == ["(base)", "", "column_1", "1", "input_1", "input_(base)"]
    assert found.row(0) == pytest.approx(np.log([1, 2, 1, 2, 1, 2]))


def test_files_give_what_their_table_gives(customers, tmp_path):
    X, y = customers(50)
    model = tb.NaiveBayes().fit(X, y)
    X[:20].write_csv(tmp_path / "a.csv"), X[20:].write_csv(tmp_path / "b.csv")
    found = model.contributions(tb.read([tmp_path / "a.csv", tmp_path / "b.csv"]), "left")
    np.testing.assert_allclose(found, model.contributions(X, "left"))
    assert model.contributions(X[:0], "left").schema == found.schema


def test_cells_are_shown_as_a_person_writes_them():
    days = np.datetime64("2024-01-01", "us") + np.arange(28) * np.timedelta64(1, "D")
    X = pl.DataFrame({"day": days, "size": np.arange(28.0)})
    model = tb.NaiveBayes(families={"day": "date", "size": "gaussian"}).fit(X, np.arange(28) % 7 > 4)
    for rows in (X[5], X[5].to_dicts(), {"day": days[5:6], "size": [5.0]}):
        expected = {"day": "2024-01-06", "size": "5"}
        assert dict(model.reasons(rows)["column", "value"].rows()) == expected
        assert dict(each[:2] for each in by_input(model.explain(rows)[0])[1]) == expected


def test_a_waterfall_writes_long_numbers_and_huge_factors_briefly():
    model = tb.NaiveBayes().fit({"size": [1.0, 2.0, 5.0, 7.0]}, [0, 0, 1, 1])
    drawn = render("explanation.html", explanation=model.explain({"size": 10_000 / 3})[0])
    assert "3333.333333<" in drawn and re.search(r"× 10\^\d,\d{3},\d{3}\b", drawn)


def test_odd_cases():
    model = tb.NaiveBayes().fit({"sky": ["x", "y"]}, [1, 2])
    assert tb.NaiveBayes().fit(["win"], ["spam"]).contributions(["win"]).rows() == [(math.inf, 0)]
    for method in (model.contributions, model.reasons):
        for label, cells in (3, []), ([1], ["x"]), ("one", ["x"]):
            with pytest.raises(tb.InputError, match="not a class"):
                method({"sky": cells}, label=label)


def test_a_bad_cell_is_named_by_its_row(monkeypatch):
    model = tb.NaiveBayes(families="poisson").fit({"calls": [1, 2, 3, 9]}, [0, 0, 1, 1])
    monkeypatch.setattr("tallybayes._tasks.contributions._CHUNK_PARTS", 1)
    with pytest.raises(tb.InputError, match=r"row 9,?001, column 'calls'"):
        model.contributions({"calls": [1] * 9000 + [-1]}, 1)


def test_too_large_a_frame_is_refused():
    X = scipy.sparse.eye_array(20_000, 100_000, format="csr")
    with pytest.raises(tb.InputError, match="at most 5,368 rows"):
        tb.MultinomialNB().fit(X[:4], [0, 1, 0, 1]).contributions(X, 1)


def test_the_commands_and_the_server_check_the_class(cli, client, penguins, tmp_path):
    cli("train", penguins, "--label", "species", "--no-tune", "-o", "m.tb")
    assert "Also give --reasons" in cli("predict", "m.tb", penguins, "--for", "Gentoo", fails=True).err
    failed = cli("predict", "m.tb", penguins, "--reasons=1", "--for=gento", "-o", "out.csv", fails=True)
    assert "'Gentoo'" in failed.err and not (tmp_path / "out.csv").exists()
    (tmp_path / "rows.jsonl").write_text('{"island": "Torgersen"}\n')
    asked = "predict", "m.tb", "rows.jsonl", "--reasons=1", "--for=Gentoo"
    (streamed,) = json.loads(cli(*asked, "--stream").out)["reasons"]
    assert streamed["log_odds"] < -3
    server, rows = client("m.tb"), [{"island": "Torgersen"}]
    answer = server.post("/predict", json={"rows": rows, "reasons": 1, "for": "Gentoo"}).json()
    assert answer["predictions"][0]["reasons"] == [streamed]
    for fields in ({"for": "Gentoo"}, {"for": "Emperor", "reasons": 1}, {"for": {}, "reasons": 1}):
        assert server.post("/predict", json={"rows": rows, **fields}).status_code == 422


@pytest.mark.parametrize(
    ("policy", "named"), [({"min_confidence": 0.6}, False), ({"thresholds": {"stay": 0.2}}, True)]
)
def test_a_waterfall_names_only_a_threshold_that_overruled_the_likeliest_class(policy, named):
    model = tb.NaiveBayes(**policy).fit(
        {"sky": ["sun", "sun", "rain", "rain"]}, ["walk", "walk", "stay", "stay"]
    )
    (why,) = model.explain({"sky": "sun"})
    assert ("which reaches" in render("explanation.html", explanation=why)) == named
    assert "which reaches" in why._repr_html_()
