"""The rule that turns scores into decisions, and the settings that hold it."""

import json

import numpy as np
import pytest
from scipy.special import log_softmax

from tallybayes._errors import InputError
from tallybayes._model.policy import Policy, label_array
from tallybayes._model.settings import Settings, checked_threshold, threshold_between, to_log_odds

COSTS = {"c": {"a": 20, "b": 20}}


def policy(classes="abc", **settings):
    return Policy(Settings(**settings).checked(), list(classes))


@pytest.mark.parametrize(
    ("settings", "probabilities", "answer", "rule"),
    [
        ({}, [0.5, 0.3, 0.2], "a", "probability"),
        ({"thresholds": {"c": 0.2}}, [0.5, 0.3, 0.2], "c", "thresholds"),
        ({"thresholds": {"c": 0.21}}, [0.5, 0.3, 0.2], "a", "probability"),
        ({"thresholds": {"a": 0.6}}, [0.5, 0.2, 0.3], "c", "thresholds"),
        ({"thresholds": {"b": 0.1, "c": 0.1}}, [0.5, 0.2, 0.3], "c", "thresholds"),
        ({"thresholds": 0.6}, [0.5, 0.3, 0.2], "unsure", "thresholds"),
        ({"min_confidence": 0.75}, [0.75, 0.125, 0.125], "a", "probability"),
        ({"min_confidence": 0.76, "unsure": None}, [0.75, 0.125, 0.125], None, "min_confidence"),
        ({"min_confidence": 0.3}, [1 / 3] * 3, "a", "probability"),
        ({"min_confidence": 1}, [0, 1, 0], "b", "probability"),
        ({"min_confidence": 1}, [1e-200, 1, 0], "unsure", "min_confidence"),
        ({"thresholds": {"c": 0}}, [1, 0, 0], "c", "thresholds"),
        ({"costs": COSTS}, [0.5, 0.3, 0.2], "c", "costs"),
        ({"costs": COSTS, "thresholds": {"c": 0.3}}, [0.3, 0.5, 0.2], "b", "thresholds"),
        ({"costs": COSTS, "thresholds": {"a": 0.1}}, [0.3, 0.5, 0.2], "a", "thresholds"),
        ({"costs": COSTS, "min_confidence": 0.3}, [0.5, 0.3, 0.2], "unsure", "min_confidence"),
    ],
)
def test_the_rule(settings, probabilities, answer, rule):
    rules, probabilities = policy(**settings), np.array([probabilities], float)
    with np.errstate(divide="ignore"):
        scores = np.log(probabilities)
    assert rules.answers[rules.decide(scores, probabilities)[0]] == answer
    assert rules.rule(scores[0]) == rule


def test_thresholds_part_rows_whose_probabilities_are_all_one():
    scores = log_softmax([[2000.0, 0, 900], [2000, 0, 1100], [2000, 1100, 0]], axis=1)
    assert policy(thresholds={"a": "logit:1000"}).decide(scores, np.exp(scores)).tolist() == [0, 2, 1]
    assert policy(min_confidence="logit:1000").decide(scores, np.exp(scores)).tolist() == [0, 3, 3]


def test_a_written_threshold_lies_in_its_range_with_few_digits():
    assert [threshold_between(*ends) for ends in [(2, 2.4), (80.2, 85), (-7, -6.8)]] == [
        0.9,
        "logit:83",
        0.001,
    ]
    random = np.random.default_rng(0)
    for low, width in zip(
        np.sinh(random.normal(0, 5, 500)), 10.0 ** random.uniform(-17, 2, 500), strict=True
    ):
        written = checked_threshold(str(threshold_between(float(low), float(low + width))), "It")
        assert low <= to_log_odds(written) <= low + width


@pytest.mark.parametrize("bad", [95, -0.1, float("nan"), True, "high", "logit:", "logit:inf", [0.5]])
def test_a_threshold_that_is_no_probability_is_refused(bad):
    for settings in (Settings(min_confidence=bad), Settings(thresholds={"a": bad})):
        with pytest.raises(InputError, match="probability from 0 to 1"):
            settings.checked()


def test_labels_keep_their_type_beside_the_unsure_one():
    assert label_array(policy([0, 1], min_confidence=0.9).answers).tolist() == [0, 1, "unsure"]
    assert label_array(policy([0, 1], min_confidence=0.9, unsure=-1).answers).dtype.kind == "i"
    assert policy(["sure", "unsure"]).answers == ["sure", "unsure"]
    with pytest.raises(InputError, match="'unsure' is a class"):
        policy(["sure", "unsure"], min_confidence=0.9)


def test_settings_come_back_from_json():
    settings = Settings(0.5, 1, {1: 0.2, 2: 0.8}, 0, {1: {2: 5}, 2: {}}, {2: "logit:83.25"}, 1 - 2**-50, -1)
    assert Settings.restored(json.loads(json.dumps(settings.stored()))) == settings
    assert Settings.restored({"alpha": 2, "priors": "uniform"}) == Settings(2, priors="uniform")


@pytest.mark.parametrize(
    "settings", [{"priors": {"spamm": 1}}, {"costs": {"ham": {"spamm": 2}}}, {"thresholds": {"spamm": 0.5}}]
)
def test_every_misspelt_class_gets_one_message(settings):
    message = f"The {next(iter(settings))} name 'spamm', which is not a class. Did you mean 'spam'?"
    assert Settings(**settings).misspelt(["ham", "spam"]) == message
    assert not Settings(**settings).misspelt(["ham", "spamm"])
