"""The forms of labels, thresholds, and what is refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_matrix, issparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import tallybayes as tb

TEXTS = ["dough yeast", "dough icing", "icing sugar", "blade steel"]
LABELS = [["bread"], ["bread", "cake"], ["cake"], []]
MATRIX = [[1, 0, 0], [1, 0, 1], [0, 0, 1], [0, 0, 0]]


def plain(y=LABELS, **options):
    return tb.MultiLabelNaiveBayes(tune=False, **options).fit(TEXTS, y)


@pytest.mark.parametrize(
    "y",
    [
        [("bread",), {"cake", "bread"}, np.array(["cake"]), None],
        ["bread", ["bread", "cake", "bread"], ["cake", None, ""], float("nan")],
        ["['bread']", '["bread", "cake"]', "['cake']", "[]"],
        ["['bread']", "['bread' 'cake']", "cake", ""],
        pl.Series(LABELS),
        pl.Series(LABELS).to_arrow(),
        pd.Series(LABELS),
    ],
)
def test_lists_may_be_written_in_many_ways(y):
    np.testing.assert_array_equal(plain(y).predict_proba(TEXTS), plain().predict_proba(TEXTS))
    assert list(map(sorted, plain(y).predict(TEXTS))) == LABELS


@pytest.mark.parametrize("make", [list, np.array, lambda y: np.array(y, bool), csr_matrix])
def test_a_matrix_gets_a_matrix_with_its_empty_columns(make, tmp_path):
    plain(make(MATRIX)).save(tmp_path / "tags.tb")
    model = tb.load(tmp_path / "tags.tb")
    predicted = model.predict(TEXTS)
    assert issparse(predicted) == (make is csr_matrix)
    assert csr_matrix(predicted).toarray().tolist() == MATRIX
    np.testing.assert_array_equal(
        model.predict_proba(TEXTS), np.insert(plain().predict_proba(TEXTS), 1, 0, axis=1)
    )
    assert model.score(TEXTS, make(MATRIX)) == 1


def test_a_wider_matrix_brings_new_labels():
    model = plain(MATRIX).partial_fit(["oven rack"], [[0, 0, 0, 0, 1]])
    assert model.predict(["oven rack"]).tolist() == [[0, 0, 0, 0, 1]]


def test_a_narrower_matrix_is_refused():
    with pytest.raises(tb.InputError, match="y has 2 columns, but the model's labels came in 3"):
        plain(MATRIX).evaluate(TEXTS, np.array(MATRIX)[:, :2])


def test_a_frame_keeps_its_names_and_their_order():
    y = pd.DataFrame(MATRIX, index=[7, 5, 3, 1], columns=["z", "empty", "a"])
    model = plain(y)
    assert model.classes_.tolist() == ["z", "empty", "a"]
    pd.testing.assert_frame_equal(model.predict(pd.Series(TEXTS, y.index)), y)
    assert plain(pl.from_pandas(y)).predict(TEXTS).equals(pl.from_pandas(y))


def test_the_first_labels_decide_what_nested_zeros_and_ones_are():
    model = plain([[0], [0, 1], [1], []]).partial_fit(["rye", "rye"], [[0, 1], [1, 0]])
    assert sorted(model.predict(["rye"])[0]) == [0, 1]
    assert model.fit(TEXTS, MATRIX).predict(TEXTS).tolist() == MATRIX


@pytest.mark.parametrize(
    "y, message",
    [
        (["bread", "bread|cake", "cake", ""], "look like several joined by '|'"),
        (np.array(MATRIX) * 2, "holds 2 in row 1, column 0"),
        (np.where(MATRIX, np.nan, 0), "holds nan in row 1"),
        (LABELS[:3], "4 rows but y has 3"),
        ([[["a"]], [], [], []], "in row 1"),
        ([["a"], [1], [], []], "different types"),
        ("bread", "list of labels for each row"),
        (None, "requires y"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(tb.InputError, match=message.replace("|", r"\|")):
        plain(y)


def test_rows_without_labels_may_come_first():
    model = tb.MultiLabelNaiveBayes(tune=False).partial_fit(TEXTS[3:], [[]])
    with pytest.raises(tb.InputError, match="None of the model's rows has a label"):
        model.predict(TEXTS)
    np.testing.assert_allclose(
        model.partial_fit(TEXTS[:3], LABELS[:3]).predict_proba(TEXTS), plain().predict_proba(TEXTS)
    )


@pytest.mark.parametrize("thresholds", [None, 0.9, 0.0, {"cake": 0.99, "oven": 0.01}])
def test_a_label_is_given_from_its_threshold_up(questions, thresholds):
    model, (tests, _) = tb.MultiLabelNaiveBayes().fit(*questions(200)), questions(50, 1)
    tuned, probabilities = model.thresholds_, model.predict_proba(tests)
    changes = dict.fromkeys(tuned, thresholds) if isinstance(thresholds, float) else thresholds or {}
    assert model.set_params(thresholds=thresholds).thresholds_ == tuned | changes
    ranked = [sorted(zip(own, tuned, strict=True), reverse=True) for own in probabilities]
    assert model.predict(tests) == [
        [label for p, label in own if p >= model.thresholds_[label]] for own in ranked
    ]


def test_a_misspelt_threshold_gets_a_note():
    with pytest.warns(tb.Note, match="Did you mean 'bread'"):
        plain(thresholds={"braed": 0.2})


def test_one_row_and_no_rows():
    model = plain()
    assert list(model.predict_proba_one("dough").values()) == model.predict_proba(["dough"])[0].tolist()
    np.testing.assert_allclose(np.exp(model.predict_log_proba(TEXTS)), model.predict_proba(TEXTS))
    assert (model.predict([]), model.predict_proba([]).shape) == ([], (0, 2))


def test_a_bad_cell_is_named_by_its_own_row():
    with pytest.raises(tb.InputError, match="row 3, column 'size'"):
        tb.MultiLabelNaiveBayes(tune=False, families="gaussian").fit({"size": [1, 2, "big", 4]}, LABELS)


def test_scikit_learn_can_clone_and_cross_validate_it(questions):
    texts, labels = questions(150)
    y = np.array([[label in own for label in ("bread", "cake")] for own in labels], int)
    assert cross_val_score(clone(plain()), texts, y, cv=3, scoring="f1_micro").min() > 0.7


@pytest.mark.parametrize(
    "name, call",
    [
        ("export", lambda model: model.export("tags.sql")),
        ("Sampling", lambda model: model.sample(3)),
        ("Pruning", lambda model: model.prune(2)),
        ("predict_risk", lambda model: model.predict_risk(TEXTS)),
        ("predict_joint_log_proba", lambda model: model.predict_joint_log_proba(TEXTS)),
        ("positive", lambda model: model.evaluate(TEXTS, LABELS, positive="cake")),
        ("threshold", lambda model: model.choose_threshold(TEXTS, LABELS, min_accuracy=0.9)),
        ("alpha", lambda model: model.set_params(alpha=0).predict(TEXTS)),
    ],
)
def test_what_does_not_apply_is_refused_by_name(name, call):
    with pytest.raises(tb.InputError, match=f"{name}.* multi-label model"):
        call(plain())
