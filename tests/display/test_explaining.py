"""An explanation's steps, and how it follows the policy."""

import pickle

import pytest

from tallybayes import MultiLabelNaiveBayes, NaiveBayes

X = {"sky": ["sun", "sun", "sun", "rain", "rain"], "wind": ["calm", "gale", "calm", "gale", "gale"]}
Y = ["walk", "walk", "walk", "stay", "stay"]
ROW = {"sky": "sun", "wind": "breeze"}  # P(walk | x) = 24/29 = 0.827586
FLAGS = ["--set", "sky=sun", "--set", "wind=breeze"]


@pytest.mark.parametrize("markdown", [False, True])
def test_steps_are_what_the_command_prints(cli, markdown):
    model = NaiveBayes().fit(X, Y)
    model.save("model.tb")
    steps = model.explain(ROW)[0].steps(markdown=markdown)
    assert steps + "\n" == cli("explain", "model.tb", *FLAGS, "--markdown" if markdown else "--steps").out
    assert "24/29" in steps and "wind = 'breeze'" in steps


def test_steps_keep_their_figures_when_the_model_is_changed_or_gone():
    model = NaiveBayes().fit(X, Y)
    (why,) = model.explain(ROW)
    copy = pickle.loads(pickle.dumps(why))
    model.partial_fit([ROW] * 9, ["stay"] * 9)
    for steps in (why.steps(), copy.steps()):
        assert "factor(sky = sun) = 0.8" in steps and "= 0.827586" in steps


@pytest.mark.parametrize(
    ("policy", "prediction", "rule", "test"),
    [
        ({"thresholds": {"stay": 0.1}}, "stay", "threshold", "= 0.172414, which reaches its threshold, 0.1"),
        (
            {"thresholds": {"walk": "logit:40"}},
            "stay",
            "threshold",
            "= 1.56862, which is below its threshold",
        ),
        ({"thresholds": 0.9}, "unsure", "threshold", "= 0.827586, which is below its threshold, 0.9"),
        (
            {"min_confidence": 0.9, "unsure": "ask"},
            "ask",
            "least confidence",
            "is below the least confidence",
        ),
    ],
)
def test_every_face_of_an_explanation_follows_the_policy(cli, read, policy, prediction, rule, test):
    model = NaiveBayes(**policy).fit(X, Y)
    model.save("model.tb")
    (why,), printed = model.explain(ROW), cli("explain", "model.tb", *FLAGS).out
    assert why.prediction == model.predict([ROW])[0] == prediction
    assert f"Prediction: {prediction} (by {rule})" in printed
    assert f"Prediction, by {rule}: {prediction}" in why.steps()
    assert all(test in text for text in (printed, why.steps(), read(why._repr_html_())))


def test_an_explanation_prints_as_the_command_does(cli):
    texts = [" ".join(f"w{i}{letter}" for letter in "abcdefghijklmnopqrst") for i in range(2)]
    tags = MultiLabelNaiveBayes(tune=False).fit(texts, [["a", "b"], ["b", "c"]])
    for model in (NaiveBayes().fit(texts, ["a", "b"]), tags):
        model.save("model.tb")
        explanations = model.explain(texts[0])
        printed = cli("explain", "model.tb", "--text", texts[0]).out.rstrip("\n")
        assert str(explanations[0]) == str(explanations) == printed and "█" in printed


def test_a_list_of_explanations_prints_its_first_ones():
    explanations = NaiveBayes().fit(X, Y).explain([ROW] * 30)
    text = str(explanations)
    assert text.count(str(explanations[0])) == 20 and "[19] Prediction" in text and "first 20 of 30" in text
    assert str(explanations[:0]) == "[]"
