"""An evaluation's measures, against scikit-learn's."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp
from sklearn import metrics

from tallybayes._columns.labels import as_labels
from tallybayes._dataset.base import summed
from tallybayes._model.policy import Policy, log_odds_of
from tallybayes._model.settings import Settings, to_log_odds
from tallybayes._tasks.evaluation.classes import ClassTotals, Evaluation
from tallybayes._tasks.measures import Ranking, Rankings

SCALES = {
    "ordinary": lambda scores: scores,
    "extreme": lambda scores: 3000 * scores,
    "tied": lambda scores: scores.round() * np.sqrt(np.arange(2, 2 + scores.shape[1])),
    "narrow": lambda scores: 1e-5 * scores + np.arange(scores.shape[1]),
}


def scored(rows, classes, scale="ordinary"):
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, classes + 1) ** 1.5
    y = random.choice(classes, rows, p=shares / shares.sum())
    scores = random.normal(size=(rows, classes)) + 1.5 * np.eye(classes)[y]
    return y, log_softmax(SCALES[scale](scores), axis=1)


def log_odds(scores, k):
    return scores[:, k] - logsumexp(np.delete(scores, k, axis=1), axis=1)


def evaluated(y, scores, weights=None, batches=3, positive=None, **settings):
    settings = Settings(**settings).checked()
    policy, parts = Policy(settings, list(range(scores.shape[1]))), []
    for rows in np.array_split(np.arange(len(y)), batches):
        labels = as_labels(y[rows], len(rows), None if weights is None else weights[rows])
        parts.append(pickle.loads(pickle.dumps(ClassTotals.of(labels, policy, scores[rows], positive))))
    return Evaluation(summed(parts), settings, positive)


@pytest.mark.parametrize("classes", [2, 3, 9, 300])
@pytest.mark.parametrize("scale", SCALES)
def test_log_odds_keep_their_precision(classes, scale):
    _, scores = scored(200, classes, scale)
    expected = np.stack([log_odds(scores, k) for k in range(classes)], axis=1)
    assert np.allclose(log_odds_of(scores, classes), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("classes", [3, 9, 40, 300])
def test_classes_with_equal_scores_have_equal_log_odds(classes):
    scores = np.random.default_rng(0).normal(0, 3, (200, classes)).round()
    for own, odds in zip(scores, log_odds_of(scores, classes), strict=True):
        assert len(set(own)) == len(set(odds))


def test_a_tie_between_any_number_of_classes_goes_to_the_first():
    for classes in range(2, 1200):
        assert np.ptp(log_odds_of(np.full((1, classes), -np.log(classes)), classes)) == 0


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("scale", SCALES)
def test_measures_are_scikit_learns(scale, classes, weighted):
    y, scores = scored(2000, classes, scale)
    weights = np.random.default_rng(1).integers(0, 5, len(y)) / 4 if weighted else None
    found, predicted, options = (
        evaluated(y, scores, weights),
        scores.argmax(axis=1),
        {"sample_weight": weights},
    )
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, **options))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, np.exp(scores), **options))
    assert np.allclose(found.confusion(), metrics.confusion_matrix(y, predicted, **options))
    expected = metrics.precision_recall_fscore_support(y, predicted, zero_division=0, **options)
    assert np.allclose([list(each.values()) for each in found.classes.values()], np.transpose(expected))
    for name in ("roc_auc", "average_precision"):
        measure = getattr(metrics, f"{name}_score")
        each = [measure(y == k, log_odds(scores, k), **options) for k in range(classes)]
        assert getattr(found, name) == pytest.approx(each[1] if classes == 2 else np.mean(each), abs=1e-3)
        assert getattr(evaluated(y, scores, weights, positive="0"), name) == pytest.approx(each[0], abs=1e-3)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False)) == found.to_dict()


@pytest.mark.parametrize("scale", SCALES)
def test_a_full_ranking_stays_small_and_close_in_any_batches(scale):
    y, scores = scored(60_000, 2, scale)
    own, curves = log_odds(scores, 1), []
    for batches in (1, 100):
        ranking = Ranking(most=4096)
        for rows in np.array_split(np.arange(len(y)), batches):
            ranking.add(own[rows], y[rows] == 1)
        assert len(pickle.dumps(ranking)) < 250_000
        curves.append(ranking.curve())
    assert np.array_equal(*curves)
    assert curves[0].roc_auc() == pytest.approx(metrics.roc_auc_score(y, own), abs=1e-3)
    assert curves[0].average_precision() == pytest.approx(metrics.average_precision_score(y, own), abs=1e-3)


@pytest.mark.parametrize("most", [20, 200, 2**11])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scale", SCALES)
def test_classes_that_are_counted_together_rank_as_each_would_alone(scale, weighted, most, monkeypatch):
    monkeypatch.setattr("tallybayes._tasks.measures.FEWEST_SCORES", 1)
    y, scores = scored(6000, 9, scale)
    odds, weights = log_odds_of(scores, 9), np.arange(len(y)) % 7 / 4 + 0.25 if weighted else None
    odds[::50], odds[25::50], y[::13] = 0.0, -0.0, -1
    parts = [
        Rankings(most, odds[rows], y[rows], None if weights is None else weights[rows], 2)
        for rows in np.array_split(np.arange(len(y)), 12)
    ]
    # A cluster adds a sum to a batch, a sum to a sum, and a batch to a sum.
    together = summed([parts[0], summed(parts[1:4]), summed(parts[4:9]), *parts[9:]]).split()
    for k in range(9):
        alone = Ranking(most).add(odds[:, k], y == k, weights)
        assert np.array_equal(together[k].curve(), alone.curve())


def test_lift_is_of_the_top_tenth():
    y, scores = scored(3000, 2, "extreme")
    top = np.argsort(-log_odds(scores, 1))[:300]
    assert evaluated(y, scores).lift == pytest.approx(y[top].mean() / y.mean())
    assert evaluated(y, np.full((3000, 2), np.log(0.5))).lift == pytest.approx(1)


@pytest.mark.parametrize("scale", ["ordinary", "extreme", "tied"])
def test_each_row_of_the_tables_is_what_its_threshold_gives(scale):
    y, scores = scored(2000, 3, scale)
    found = evaluated(y, scores, positive=2)
    assert len(found.threshold_table) > 4 and len(found.confidence_table) > 4
    for row in found.threshold_table:
        flagged = log_odds(scores, 2) >= to_log_odds(row["threshold"])
        assert row["precision"] == pytest.approx(metrics.precision_score(y == 2, flagged))
        assert row["false_positive_rate"] == pytest.approx(flagged[y != 2].mean())
        assert row["recall"] == evaluated(y, scores, thresholds={2: row["threshold"]}).classes[2]["recall"]
    for row in found.confidence_table:
        followed = evaluated(y, scores, min_confidence=row["min_confidence"])
        assert (followed.answered, followed.answered_accuracy) == pytest.approx(
            (row["answered"], row["accuracy"])
        )


def test_unsure_rows_are_neither_right_nor_in_the_matrix():
    scores = np.log([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8], [0.1, 0.9]])
    found = evaluated(np.array([0, 0, 0, 1]), scores, min_confidence=0.7)
    assert (found.accuracy, found.answered, found.mean_cost) == (0.5, 0.75, 1 / 3)
    assert found.confusion().tolist() == [[1, 1], [0, 1]] and found.unsure() == [1, 0]
    assert repr(found).startswith("Evaluation(rows=4, accuracy=0.5000,") and "answered=0.7500" in repr(found)


def test_rows_of_one_class_have_no_ranking_measures():
    found = evaluated(np.zeros(6, int), scored(6, 2)[1])
    assert (found.roc_auc, found.lift, found.threshold_table) == (None, None, [])


def test_a_fold_that_lacks_a_class_ranks_its_rows_last():
    labels, scores = as_labels(["c", "a"], 2), np.log([[0.2, 0.8], [0.7, 0.3]])
    folds = (ClassTotals.of(labels, Policy(Settings(), ["a", other]), scores, "c") for other in "cb")
    found = Evaluation(summed(folds), Settings(), "c")
    assert found.roc_auc == metrics.roc_auc_score([1, 0, 1, 0], [0.8, 0.3, 0, 0])


def test_impossible_classes_and_weightless_batches_are_measured():
    scores = np.array([[0, -np.inf], [-np.inf, 0], [0, -np.inf], [-np.inf, 0]])
    found = evaluated(np.array([0, 1, 1, 0]), scores, np.array([1, 1, 1, 0]), batches=4)
    assert (found.rows, found.roc_auc) == (3, 0.75)
    assert json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.slow
def test_thousands_of_classes_need_no_matrix_and_only_the_positive_one_is_ranked():
    y = np.arange(3000).repeat(2)
    parts, policy = [], Policy(Settings(), [*range(3000)])
    for rows in np.split(np.arange(6000), 20):
        scores = np.where(np.arange(3000) == rows[:, None] // 4 * 2, 0, -9.0)
        parts.append(ClassTotals.of(as_labels(y[rows], 300), policy, scores, 7))
    tracemalloc.start()
    found = Evaluation(summed(parts), Settings(), 7)
    measures = found.accuracy, found.mean_cost, len(found.classes), found.curve(8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert measures == (0.5, 0.5, 3000, None) and peak < 3000**2
    assert found.roc_auc == pytest.approx(0.5, abs=0.01)
