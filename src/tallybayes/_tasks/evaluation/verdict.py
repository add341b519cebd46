"""Judge a model against guessing, which is the best fixed answer for the rows that it answered.

Each function takes `worth`, the number of independent rows that one unit of weight is worth. It is the sum of
the weights over the sum of their squares, so scaling all the weights changes no verdict.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tallybayes._tasks.measures import Z, interval, ratio
from tallybayes._types import Array, Label

Outcome = Literal["better", "worse", "unclear", "unanswered", "untested"]


class Verdict(NamedTuple):
    """How a model compares with guessing.

    The outcome is "unclear" if the gap is within chance, "unanswered" if no row got an answer, and "untested"
    if the labels do not vary, so that guessing makes no mistake.
    """

    outcome: Outcome
    measure: Literal["accuracy", "mean_cost", "micro_f1"]
    score: float
    baseline: float  # the score of guessing
    guess: list[Label]  # the class, or the labels, that guessing gives every row


class ConfusionCell(NamedTuple):
    """A cell of the confusion matrix. Classes go by their index in the evaluation's `labels`."""

    true: int
    predicted: int
    rows: float


def _outcome(low: float, high: float, baseline: float) -> Outcome:
    return "better" if low > baseline else "worse" if high < baseline else "unclear"


def class_verdict(
    labels: list[Label], cells: Sequence[ConfusionCell], losses: Array | None, varied: bool, worth: float
) -> Verdict:
    """Judge the answered rows by their accuracy or, given losses, by their cost.

    Guessing gets only those rows too, or leaving out the hard ones would be enough to beat it.
    """
    if not cells:
        return Verdict("unanswered", "accuracy" if losses is None else "mean_cost", 0.0, 0.0, [])
    true, predicted, rows = map(np.array, zip(*cells, strict=True))
    actual, answered = np.bincount(true, rows, len(labels)), float(rows.sum())
    if losses is None:
        guess, right = int(actual.argmax()), float(rows @ (true == predicted))
        baseline = ratio(actual[guess], answered)
        outcome = _outcome(*interval(worth * right, worth * answered), baseline)
        verdict = Verdict(outcome, "accuracy", right / answered, baseline, [labels[guess]])
    else:
        guess = int((actual @ losses).argmin())
        own, fixed = losses[true, predicted], losses[true, guess]
        # If neither were cheaper, each row's saving would be as likely to have the other sign.
        saved, reach = rows @ (fixed - own), Z * math.sqrt(rows @ (fixed - own) ** 2 / worth)
        costs = ratio(rows @ own, answered), ratio(rows @ fixed, answered)
        verdict = Verdict(_outcome(saved - reach, saved + reach, 0), "mean_cost", *costs, [labels[guess]])
    return verdict if varied else verdict._replace(outcome="untested")


def label_verdict(counts: Mapping[Label, Array], rows: float, worth: float) -> Verdict:
    """Judge the micro F1, from the rows that rightly got each label, that got it, and that have it.

    Guessing gives every row the commonest labels, and as many of them as make its micro F1 highest.
    """
    right, given, true = sum(counts.values(), np.zeros(3)).tolist()
    if not true:
        return Verdict("untested", "micro_f1", 0.0, 0.0, [])
    commonest = sorted(counts, key=lambda label: -counts[label][2])
    found = np.cumsum([counts[label][2] for label in commonest])
    scores = 2 * found / (rows * np.arange(1, len(found) + 1) + true)
    baseline, guess = float(scores.max()), commonest[: scores.argmax() + 1]
    # F1 is 2s / (1 + s), where s is the share that is right of the labels which are given or true.
    # One row's labels may be right or wrong together, so they make no more trials than there are rows.
    cases = given + true - right
    trials = worth * min(cases, rows)
    low, high = (2 * share / (1 + share) for share in interval(trials * (right / cases), trials))
    outcome = "untested" if math.isclose(baseline, 1) else _outcome(low, high, baseline)
    return Verdict(outcome, "micro_f1", 2 * right / (given + true), baseline, guess)
