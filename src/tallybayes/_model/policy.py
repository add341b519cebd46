"""From scores to a decision: thresholds, then costs, then the least confidence. No probability changes."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._kernels.decisions import CERTAIN, fill_log_odds
from tallybayes._model.settings import Settings, by_class
from tallybayes._model.thresholds import to_log_odds
from tallybayes._types import Array, Label

TIED_RISKS = 1e-12  # risks that differ by less than this share are equal, whatever order they were summed in
_ROUNDING = 1e-10  # of log odds, so that a probability of exactly 3/4 reaches a threshold of 0.75


def log_odds_of(scores: Array, classes: int) -> Array:
    """Of each class against all the others. Each row of `scores`, which may be padded, has a finite one."""
    log_odds = np.empty((len(scores), classes))
    fill_log_odds(np.ascontiguousarray(scores), log_odds)
    return log_odds


def label_array(labels: list[Label]) -> Array:
    array = np.array(labels)
    # NumPy's own types would garble some, such as numbers beside a string, or the members of an enum.
    return array if array.tolist() == labels else np.array(labels, object)


class Policy:
    """A decision is an index into `answers`: the classes and then, if it can be given, the unsure label.

    1. The candidates are the classes that reach their thresholds or, if none does, those that have none.
    2. The favourite is the likeliest candidate or, given costs, the candidate of least risk.
    3. The answer is unsure if there is no candidate, or if the favourite's probability is too low.
    """

    def __init__(self, settings: Settings, classes: list[Label]) -> None:
        self.settings, self.classes, self.unsure = settings, classes, len(classes)
        given = {} if settings.thresholds is None else settings.thresholds
        given = by_class(given if isinstance(given, Mapping) else dict.fromkeys(classes, given), classes)
        self.written = given  # the thresholds as the user knows them, by class index
        # The least log odds of each class, NaN where it has no threshold, and those of the favourite.
        self.thresholds = np.full(len(classes), np.nan)
        self.thresholds[list(given)] = [to_log_odds(each) - _ROUNDING for each in given.values()]
        self.min_confidence = to_log_odds(settings.min_confidence or 0) - _ROUNDING
        self.has_thresholds = bool(given)
        self.abstains = self.min_confidence > -CERTAIN or len(given) == len(classes) > 0
        self.reads_log_odds = self.has_thresholds or self.abstains
        self.answers = [*classes, settings.unsure] if self.abstains else classes
        if self.abstains and by_class({settings.unsure: None}, classes):
            raise InputError(
                f"{quoted(settings.unsure)} is a class, so it cannot also mark the rows that get no answer. "
                "Give those another label, with `unsure=`."
            )

    @cached_property
    def answer_array(self) -> Array:
        return label_array(self.answers)

    @cached_property
    def losses(self) -> Array:
        return self.settings.losses(self.classes)

    def decide(self, scores: Array, probabilities: Array) -> Array:
        """Each row's decision. `scores` are as `log_odds_of` takes them: log probabilities will do."""
        if not self.reads_log_odds:
            return self._best(probabilities, probabilities)
        return self.answer(*self.favourites(log_odds_of(scores, len(self.classes)), probabilities))

    def favourites(self, log_odds: Array, probabilities: Array) -> tuple[Array, Array]:
        """Each row's favourite class, and its log odds: minus infinity in a row that has no candidate."""
        rows = np.arange(len(log_odds))
        if not self.has_thresholds:
            favourites = self._best(log_odds, probabilities)
            return favourites, log_odds[rows, favourites]
        reached = log_odds >= self.thresholds
        candidates = np.where(reached.any(axis=1, keepdims=True), reached, np.isnan(self.thresholds))
        lacking = ~candidates.any(axis=1, keepdims=True)
        favourites = self._best(log_odds, probabilities, candidates | lacking)
        return favourites, np.where(np.ravel(lacking), -np.inf, log_odds[rows, favourites])

    def answer(self, favourites: Array, confidence: Array) -> Array:
        return np.where(confidence >= self.min_confidence, favourites, self.unsure)

    def _best(self, merits: Array, probabilities: Array, allowed: Array | None = None) -> Array:
        """`merits` rise with the probabilities. A tie goes to the first class."""
        if self.settings.costs:
            merits = probabilities @ -self.losses
        if allowed is not None:
            merits = np.where(allowed, merits, -np.inf)
        if self.settings.costs:
            most = merits.max(axis=1, keepdims=True)
            merits = merits >= most - np.abs(most) * TIED_RISKS
        return merits.argmax(axis=1)

    def rule(self, log_probabilities: Array) -> str:
        """What settled one row's decision: "min_confidence", "thresholds", "costs" or "probability"."""
        probabilities = np.exp(log_probabilities[None])
        log_odds = log_odds_of(log_probabilities[None], len(self.classes))
        (favourite,), (confidence,) = self.favourites(log_odds, probabilities)
        if confidence == -np.inf:
            return "thresholds"
        if confidence < self.min_confidence:
            return "min_confidence"
        if confidence >= self.thresholds[favourite] or favourite != self._best(log_odds, probabilities)[0]:
            return "thresholds"
        return "costs" if self.settings.costs else "probability"
