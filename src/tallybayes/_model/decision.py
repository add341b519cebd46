"""How the policy came to one row's prediction, in words."""

from typing import NamedTuple

import numpy as np

from tallybayes._families.working import shown
from tallybayes._model.explanation import Explanation, log_probabilities_of, origin_of
from tallybayes._model.policy import Policy, log_odds_of
from tallybayes._model.settings import Threshold
from tallybayes._types import Label

_RULES = {"thresholds": "threshold", "min_confidence": "least confidence", "costs": "least risk"}


class Decision(NamedTuple):
    favourite: Label  # the predicted class, or the one that an unsure row leans to
    rule: str  # what settled it, unless that was the greatest probability
    tests: list[str]  # a sentence for each threshold that a likely class was held to


def decision_of(explanation: Explanation, most: int) -> Decision:
    """The tests are those of the `most` likeliest classes, and of the favourite."""
    classes, settings = list(explanation.probabilities), origin_of(explanation).settings
    policy, logs = Policy(settings, classes), log_probabilities_of(explanation)
    log_odds = log_odds_of(logs[None], len(classes))
    if explanation.prediction in explanation.probabilities:
        favourite = classes.index(explanation.prediction)
    else:
        favourite = int(policy.favourites(log_odds, np.exp(logs[None]))[0][0])

    def test(k: int, name: str, threshold: Threshold, least_log_odds: float) -> str:
        outcome = f"{'reaches' if log_odds[0, k] >= least_log_odds else 'is below'} {name}, {threshold}"
        if isinstance(threshold, str):
            return f"logit P({shown(classes[k])} | x) = {log_odds[0, k]:.6g}, which {outcome}"
        # With as many digits as the threshold, or the two could look the same.
        digits = max(6, len(str(threshold)))
        return f"P({shown(classes[k])} | x) = {np.exp(logs[k]):.{digits}g}, which {outcome}"

    likely = dict.fromkeys([*np.argsort(-logs, kind="stable")[:most].tolist(), favourite])
    tests = [
        test(k, "its threshold", policy.written[k], policy.thresholds[k])
        for k in likely
        if k in policy.written
    ]
    if settings.min_confidence:
        tests.append(test(favourite, "the least confidence", settings.min_confidence, policy.min_confidence))
    return Decision(classes[favourite], _RULES.get(policy.rule(logs), ""), tests)
