"""Choose the threshold that keeps a budget, from held-out rows."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._display.formats import counted, percent, rate
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._model.budgets import CONFIDENCE, Budget, threshold_after
from tallybayes._model.evaluation import truth_of
from tallybayes._model.model import Model
from tallybayes._model.policy import Policy, log_odds_of
from tallybayes._model.ranking import Curve, Ranking
from tallybayes._model.settings import Settings, class_index
from tallybayes._tasks.training_data import is_training_data
from tallybayes._types import Label

_DECIMALS = 6  # log odds that differ by less are tied, so that no threshold is left to rounding errors


class ChosenThreshold(NamedTuple):
    settings: Settings  # the model's, with the new threshold in place of any that it had
    sentences: list[str]  # the threshold, what it promises and what it costs


@dataclass
class _RankedRows:
    ranking: Ranking
    weight: float
    unknown: set[Label]

    def absorb(self, other: "_RankedRows") -> None:
        self.ranking.absorb(other.ranking)
        self.weight += other.weight
        self.unknown |= other.unknown


def choose_threshold(
    model: Model, data: Dataset, budget: Budget, positive: Label, n_jobs: int | None
) -> ChosenThreshold:
    """Raises if the rows cannot promise the budget. The model is left as it is."""
    model.check_single_label("Choosing a threshold")
    k = _positive_index(model, budget, positive)
    data = data.bind(model)
    ranked = data.total(partial(_rank, model, k, n_jobs))
    if ranked.unknown:
        note(f"The model has no class {listing(sorted(ranked.unknown))}, so it gets all such rows wrong.")
    curve, label = ranked.ranking.curve(), None if k is None else model.classes[k]
    if (step := budget.step(curve)) is None:
        raise InputError(f"{_refusal(budget, curve, label)} The model is unchanged.")

    threshold, old = threshold_after(curve, step), model.settings
    if k is None:
        settings = old._replace(thresholds=None, min_confidence=threshold)
    else:
        settings = old._replace(thresholds={label: threshold}, min_confidence=None)
    if _other_thresholds(Policy(old, model.classes), k):
        note("The model's other thresholds were dropped, since the promise is for this one alone.")
    Policy(settings, model.classes)  # which refuses an unsure label that is a class

    if is_training_data(model, data, ranked.weight, n_jobs):
        promise = "Nothing is promised of new rows."
        note(
            "These are the rows that the model was trained on, so it does better on them than it will on new "
            "rows, and the budget may not hold. Choose again with rows that it has not learned."
        )
    else:
        promise = f"With {CONFIDENCE:.0%} confidence, new rows like these will have {budget}."
        if model.mean_weight != 1 and curve.rows[-1] == model.row_count:  # which cannot be learned afresh
            note(
                "These are as many rows as the model was trained on, with weights. If they are the same "
                "rows, the budget may not hold: choose again with rows that it has not learned."
            )
    if k is None:
        rule = f"Answering {quoted(old.unsure)} where the confidence is below {threshold}."
    else:
        rule = f"Predicting {quoted(label)} where its probability reaches {threshold}."
    return ChosenThreshold(settings, [rule, promise, _cost(curve, step, k is None)])


def _positive_index(model: Model, budget: Budget, positive: Label) -> int | None:
    if budget.name == "min_accuracy":
        if positive is not None:
            raise InputError("An accuracy is of all the classes, so leave out the positive class.")
        return None
    if positive is None:
        raise InputError(
            f"That budget is for one class. Name it with `positive=`, from {listing(model.classes, 20)}."
        )
    if len(model.classes) == 1:
        raise InputError("The model has only one class, so a threshold has nothing to tell apart.")
    return class_index(positive, model.classes, "The positive class")


def _other_thresholds(policy: Policy, k: int | None) -> bool:
    return bool(policy.written.keys() - {k} or (k is not None and policy.settings.min_confidence))


def _rank(model: Model, k: int | None, n_jobs: int | None, rows: Rows) -> _RankedRows:
    """By the log odds of class `k`, or else of each row's favourite. The tests count rows, not weights."""
    with model.scorer() as scorer:
        classes, logs = scorer.classes, scorer.log_probabilities(rows.table, n_jobs)
        policy = Policy(scorer.settings.without_thresholds(), classes)
    log_odds = log_odds_of(logs, len(classes))
    answers, scores = policy.favourites(log_odds, np.exp(logs)) if k is None else (k, log_odds[:, k])
    ranking = Ranking()
    ranking.add(scores.round(_DECIMALS), truth_of(rows.labels, classes) == answers)
    return _RankedRows(ranking, rows.labels.totals().sum(), set(rows.labels.classes).difference(classes))


def _refusal(budget: Budget, curve: Curve, label: Label) -> str:
    promise = f"To promise {budget} with {CONFIDENCE:.0%} confidence"
    rows, fewest = budget.rows_that_count(curve), budget.fewest_rows()
    if rows < fewest:
        which = "" if label is None else f" that are {'not ' * (budget.name == 'max_fpr')}{quoted(label)}"
        return f"{promise} takes at least {fewest:,} rows{which}, and there are {rows:,}. Give more rows."
    if times := budget.times_more_rows(curve):
        rows = int(curve.rows[-1])
        return f"{promise} takes about {times * rows:,} rows like these, and there are {rows:,}. Give more."
    best = curve.precision[curve.rows >= fewest].max()
    return (
        f"No threshold can promise {budget}: the best that any gives on {fewest:,} or more of these rows is "
        f"{percent(best)}. Ask for less, or train a better model: with more rows, or tuned if it is plain."
    )


def _cost(curve: Curve, step: int, of_answers: bool) -> str:
    hits, misses = (curve.hits[step], curve.misses[step]) if step >= 0 else (0, 0)
    start = f"On these {counted(curve.rows[-1], 'row')}:"
    if of_answers:
        answered = percent((hits + misses) / curve.rows[-1])
        return f"{start} {answered} answered, with an accuracy of {percent(hits / (hits + misses))}."
    shares = {
        "recall": (hits, curve.hits[-1]),
        "precision": (hits, hits + misses),
        "false-positive rate": (misses, curve.misses[-1]),
    }
    measures = (f"{name} {rate(part / whole)}" for name, (part, whole) in shares.items() if whole)
    return f"{start} {', '.join(measures)}."
