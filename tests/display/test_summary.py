"""A model's summary and its importances, and text under a Windows code page."""

import io
import json
import re
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mutual_info_score

from tallybayes import ComplementNB, MultiLabelNaiveBayes, NaiveBayes, TunedNaiveBayes
from tallybayes._cli import main
from tallybayes._columns.inputs import as_table
from tallybayes._mail.columns import CONTENT_COLUMNS
from tallybayes._model.settings import SMOOTHING_OPTIONS

# Model-written messages.
TEXTS = ["claim your prize, claim it", "win a prize", "see you at lunch", "lunch is at noon", "see you"]
LABELS = ["spam", "spam", "ham", "ham", "ham"]


@pytest.fixture
def fitted(penguins):
    frame = pl.read_csv(penguins, null_values="NA")
    return NaiveBayes().fit(frame.drop("species"), frame["species"])


def test_a_summary_that_is_cut_short_advises_no_flag():
    text = str(NaiveBayes().fit({"x": list("pq") * 12}, [*range(12)] * 2).summary())
    assert "the 10 commonest of the 12 classes" in text and "--" not in text


def test_it_prints_as_show_does(cli, fitted):
    fitted.save("model.tb")
    assert str(fitted.summary()) == cli("show", "model.tb").out.rstrip("\n")


def test_it_is_plain_data_that_later_learning_leaves_alone(fitted):
    summary = fitted.summary()
    data = json.loads(json.dumps(summary.to_dict(), allow_nan=False))
    assert data["classes"]["Gentoo"] == {"rows": 124, "prior": pytest.approx(124 / 344)}
    island = next(each for each in data["columns"] if each["column"] == "island")
    assert island["probabilities"]["Biscoe"]["Gentoo"] == pytest.approx(125 / 127)
    fitted.partial_fit([{"island": "Biscoe"}], ["Gentoo"])
    assert summary.to_dict() == data


def test_a_plain_models_importances_are_shares_of_mutual_information():
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 500)
    X = {f"c{spread}": (y + random.integers(0, spread, 500)).astype(str) for spread in (9, 2, 4)}
    model = NaiveBayes(families={"id": "ignore"} | dict.fromkeys(X, "categorical"), alpha=0)
    information = np.array([0, *(mutual_info_score(y, cells) for cells in X.values())])
    model.fit({"id": np.arange(500)} | X, y)
    assert model.feature_importances_ == pytest.approx(information / information.sum())


def test_each_column_of_a_bag_of_counts_has_its_own_importance():
    counts = np.array([[9, 1, 5], [1, 9, 5]] * 5)
    importances = NaiveBayes(families="multinomial").fit(counts, [0, 1] * 5).feature_importances_
    assert importances == pytest.approx([0.5, 0.5, 0])


@pytest.mark.slow
def test_a_tuned_models_importances_follow_what_it_uses():
    random = np.random.default_rng(0)
    a, b, weak = random.integers(0, 2, (3, 3000))
    y = np.where(random.random(3000) < 0.8, a ^ b, weak)
    # The noise has so many values that it seems to tell more than any other column alone.
    X = {"noise": [f"v{each}" for each in random.integers(0, 600, 3000)], "a": a, "b": b, "weak": weak}
    model = TunedNaiveBayes(families="categorical").fit(X, y)
    noise, *others = model.feature_importances_
    assert noise < 0.01 < min(others) and others[0] + others[1] > 0.6
    columns = model.summary().to_dict()["columns"]
    assert columns[0]["column"] == "a × b"
    assert all(each["importance"] == pytest.approx(0) for each in columns if each["weight"] == 0)


def test_among_several_classes_a_factor_is_against_all_the_others():
    counts, y = np.array([[9, 1, 2], [1, 7, 2], [1, 7, 2], [3, 3, 8]]), [0, 1, 1, 2]
    for model in (NaiveBayes(families="multinomial").fit(counts, y), ComplementNB().fit(counts, y)):
        summary = model.summary()
        (after,), before = model.predict_proba([[1, 0, 0]])[:, 0], model.predict_proba([[0, 0, 0]])[0, 0]
        factor = after / (1 - after) / (before / (1 - before))
        assert summary.to_dict()["columns"][0]["telling"]["0"]["0"] == pytest.approx(factor)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "cp932", "cp1251", "ascii"])
def test_output_under_a_code_page_has_no_escapes(fitted, penguins, tmp_path, monkeypatch, encoding):
    fitted.save(model := str(tmp_path / "model.tb"))
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    row = ["explain", model, str(penguins), "--row", "1"]
    for command in (["show", model], row, [*row, "--steps"], ["evaluate", model, str(penguins)]):
        with pytest.raises(SystemExit, match="0"):
            main(command)
    text = stream.buffer.getvalue().decode(encoding)
    assert "\\u" not in text and "\\x" not in text and "?" not in text and ("####" in text or "████" in text)


def smoothing_that_matters(estimator, X):
    """List the settings whose change would move the model's scores."""

    def scores(**changes):
        model = estimator._model.copy()
        model.settings = model.settings._replace(**changes)
        with model.scorer() as scorer:
            return scorer.scores(model.schema.bind(as_table(X)))

    return [name for name in ("alpha", "ddof") if not np.array_equal(scores(**{name: 7.0}), scores())]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tallybayes.Note")
@pytest.mark.parametrize(
    "family", ["categorical", "gaussian", "kde", "lognormal", "poisson", "text", "text-bernoulli"]
)
@pytest.mark.parametrize(("several", "rows"), [(False, 300), (False, 30), (True, 300)])
def test_a_tuned_model_shows_only_the_smoothing_that_it_uses(cli, read, family, several, rows):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, rows)
    amounts = 1 + random.poisson(2 + 3 * y)
    X = {"x": [f"w{each} v{each % 3}" for each in amounts] if "text" in family else amounts}
    if several:
        model = MultiLabelNaiveBayes(families=family).fit(X, [[f"c{k}"] for k in y])
    else:
        model = TunedNaiveBayes(families=family).fit(X, y)
    model.save("model.tb")
    shown, used = cli("show", "model.tb").out, smoothing_that_matters(model, X)
    for text in (shown, read(cli("report", "model.tb", "-o", "-").out)):
        assert [name for name in SMOOTHING_OPTIONS if re.search(rf"\b{name}\b", text)] == used
    kind = "The model is tuned" if rows > 60 else "too few rows"
    assert kind in shown.splitlines()[1] and kind in read(model._repr_html_())
    assert model.summary().tuned == (rows > 60)


def test_a_plain_model_says_so_and_shows_its_smoothing(fitted):
    tags = MultiLabelNaiveBayes(tune=False).fit(TEXTS, [[label] for label in LABELS])
    for model in (fitted, tags):
        lines = str(model.summary()).splitlines()
        assert lines[1:3] == ["The model is the textbook one.", "alpha 1, prior_alpha 0, ddof 1"]


def test_the_parts_of_mail_are_called_ignored_only_if_the_whole_is(read):
    X = dict.fromkeys([*CONTENT_COLUMNS, "folder"], TEXTS)
    for used, named in (("message", ["folder"]), ("subject", ["message", "body", "folder"])):
        summary = NaiveBayes(families=dict.fromkeys(X, "ignore") | {used: "text"}).fit(X, LABELS).summary()
        for text in (str(summary), read(summary._repr_html_())):
            assert re.findall("message|body|folder", re.search(r"Ignored: [^.\n]*", text)[0]) == named
        assert "body" in summary.to_dict()["ignored"]
