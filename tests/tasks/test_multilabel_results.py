"""Evaluations, explanations, summaries and the report."""

import json

import numpy as np
import pytest
from IPython.lib.pretty import pretty
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import tallybayes as tb


@pytest.fixture(scope="module", params=[True, False], ids=["tuned", "plain"])
def model(request, mixed):
    return tb.MultiLabelNaiveBayes(tune=request.param).fit(*mixed(300))


def test_the_measures_are_those_of_scikit_learn(model, mixed):
    X, labels = mixed(120, 1)
    labels[0], weights = ["unheard of"], np.random.default_rng(0).integers(1, 4, 120)
    with pytest.warns(tb.Note, match="unheard of"):
        found = json.loads(json.dumps(model.evaluate(X, labels, weights).to_dict()))
    binarizer = MultiLabelBinarizer().fit(labels)
    true, given = binarizer.transform(labels), binarizer.transform(model.predict(X))
    options = {"sample_weight": weights, "zero_division": 0}
    for name in ("micro_precision", "micro_recall", "micro_f1", "macro_f1"):
        average, measure = name.split("_")
        assert found[name] == pytest.approx(
            getattr(metrics, f"{measure}_score")(true, given, average=average, **options)
        )
    by_label = [
        [own[name] for own in found["labels"].values()] for name in ("precision", "recall", "f1", "rows")
    ]
    np.testing.assert_allclose(by_label, metrics.precision_recall_fscore_support(true, given, **options))
    assert found["exact_match"] == pytest.approx(metrics.accuracy_score(true, given, sample_weight=weights))
    probabilities = model.predict_proba(X)
    losses = [metrics.log_loss(true[:, k], probabilities[:, k], sample_weight=weights) for k in range(4)]
    assert found["log_loss"] == pytest.approx(sum(losses))
    ranked = np.take_along_axis(true, np.argsort(-probabilities), axis=1)
    for k in (1, 3, 5):
        hits = weights @ ranked[:, :k].sum(axis=1)
        assert found["precision_at"][str(k)] == pytest.approx(hits / weights.sum() / min(k, 4))
        assert found["recall_at"][str(k)] == pytest.approx(hits / (weights @ true.sum(axis=1)))


def test_cross_validation_scores_every_row_once(model, mixed):
    X, labels = mixed(200)
    evaluation = tb.cross_validate(model, X, labels, folds=3)
    assert (evaluation.rows, evaluation.labels["cake"]["rows"]) == (200, sum("cake" in own for own in labels))
    assert evaluation.micro_f1 > 0.75


def test_an_explanation_adds_up_to_the_log_odds(model, mixed):
    X = mixed(10, 1)[0]
    X["text"][0], X["shop"][1] = "", "unheard of"
    explanations = model.explain(X, model.classes_)
    for why, log_odds, given in zip(explanations, model.decision_function(X), model.predict(X), strict=True):
        sums = [
            why.log_prior[k] + sum(each.log_likelihood[k] for each in why.contributions)
            for k in model.classes_
        ]
        np.testing.assert_allclose(sums, log_odds)
        assert why.prediction == given == [k for k, p in why.probabilities.items() if p >= why.thresholds[k]]


def test_it_says_why_a_label_was_and_was_not_given(model):
    (why,) = model.explain({"text": "my dough yeast loaf"})
    assert "bread: given, since" in why.steps()
    assert "knives: not given, since" in why.steps()
    strongest = max(why.contributions, key=lambda each: each.log_likelihood["bread"])
    assert strongest.value in ("dough", "yeast", "loaf")
    assert "<mark" in why._repr_html_()
    with pytest.raises(tb.InputError, match="Did you mean 'bread'"):
        model.explain({"text": "loaf"}, "braed")


def test_the_summary_has_each_label_s_telling_words_and_values(model):
    summary = model.summary()
    telling = json.loads(json.dumps(summary.to_dict()))["labels"]
    assert list(telling) == ["bread", "cake", "knives", "oven"]
    assert {each["value"] for each in telling["bread"]["telling"][:4]} == {"dough", "yeast", "loaf", "crust"}
    assert ("shop", "smith") in [each[:2] for each in summary.labels["knives"]["telling"]]
    assert "heat" in [each.column for each in summary.labels["oven"]["telling"]]
    assert "300 rows, 4 labels, 3 columns" in repr(summary)


def test_a_telling_value_has_its_shares_with_and_without_the_label():
    X = {"shop": ["smith"] * 7 + ["baker"] * 13}
    model = tb.MultiLabelNaiveBayes(tune=False).fit(X, [["knives"]] * 6 + [[]] * 14)
    assert "knives: shop: smith (87.5% against 12.5%)" in repr(model.summary())


def test_a_notebook_gets_the_plain_text_of_only_a_few_rows(model, mixed):
    explanations = model.explain(mixed(50)[0])
    assert pretty(explanations[:40]).count("Explanation(") == 3
    assert "The first 20 of 40" in explanations[:40]._repr_html_()


def test_labels_of_another_type_are_refused_at_once(model, mixed):
    with pytest.raises(tb.InputError, match="different types"):
        model.evaluate(mixed(4)[0], np.eye(4))


def test_the_report_has_the_measures_and_keeps_text_as_text(questions, tmp_path):
    texts, labels = questions(60)
    labels = [["<script>" if label == "cake" else label for label in own] for own in labels]
    model = tb.MultiLabelNaiveBayes(tune=False).fit(texts[:40], labels[:40])
    model.report(tmp_path / "tags.html", texts[40:], labels[40:])
    page, evaluation = (tmp_path / "tags.html").read_text("utf-8"), model.evaluate(texts[40:], labels[40:])
    for part in (f"{evaluation.micro_f1:.3f}", f"{evaluation.macro_f1:.3f}", "recall at k", "dough"):
        assert part in page
    for html in (page, evaluation._repr_html_(), model._repr_html_(), model.explain("icing")._repr_html_()):
        assert "&lt;script&gt;" in html
        assert "<script>" not in html
