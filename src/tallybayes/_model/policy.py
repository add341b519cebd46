"""Turn scores into decisions, by thresholds, costs and the least confidence. No probability changes."""

from functools import cached_property

import numpy as np

from tallybayes._columns.labels import LabelSets
from tallybayes._errors import InputError, quoted
from tallybayes._kernels.scoring import CERTAIN, fill_log_odds
from tallybayes._model.settings import Settings, by_class, to_log_odds
from tallybayes._types import Array, Label

TIED_RISKS = 1e-12  # risks that differ by less than this share are equal, whatever order they were summed in
ROUNDING = 1e-10  # of log odds, so that a probability of exactly 3/4 reaches a threshold of 0.75


def log_odds_of(scores: Array, classes: int) -> Array:
    """Return each class's log odds against all the others. Each row of `scores` has a finite one."""
    log_odds = np.empty((len(scores), classes))
    fill_log_odds(np.ascontiguousarray(scores), log_odds)
    return log_odds


def to_probabilities(log_odds: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def label_array(labels: list[Label]) -> Array:
    array = np.array(labels)
    # NumPy's own types would garble some, such as numbers beside a string, or the members of an enum.
    return array if array.tolist() == labels else np.array(labels, object)


class Policy:
    """The rule that picks one class for a row, or a set of labels.

    With one class, a decision is an index into `answers`: the classes and then any unsure label.

    1. The candidates are the classes that reach their thresholds or, if none does, those that have none.
    2. The favourite is the likeliest candidate or, given costs, the candidate of least risk.
    3. The answer is unsure if there is no candidate, or if the favourite's probability is too low.
    4. If the policy `abstains` at all, the answer is also unsure for a row that is not `informed`: one that
       gives no evidence, so that its probabilities are little more than the prior.

    With several labels, each has a threshold, by default `label_threshold`. A decision is the list of the
    labels that reach theirs, likeliest first.
    """

    def __init__(
        self, settings: Settings, classes: list[Label], label_threshold: float | None = None
    ) -> None:
        self.settings, self.classes, self.unsure = settings, classes, len(classes)
        self.multilabel = label_threshold is not None
        # These are the thresholds as the user knows them, by class index.
        self.written = given = settings.thresholds_of(classes)
        # The least log odds of each class, NaN where it has no threshold, and those of the favourite.
        default = np.nan if label_threshold is None else to_log_odds(label_threshold)
        self.thresholds = np.full(len(classes), default - ROUNDING)
        self.thresholds[list(given)] = [to_log_odds(each) - ROUNDING for each in given.values()]
        self.min_confidence = to_log_odds(settings.min_confidence or 0) - ROUNDING
        self.has_thresholds = bool(given)
        may_lack_candidates = len(given) == len(classes) > 0 and not self.multilabel
        self.abstains = self.min_confidence > -CERTAIN or may_lack_candidates
        # The confidence of a row that gives no evidence is below any `min_confidence` but 0.
        self._uninformed = -np.inf if may_lack_candidates else -CERTAIN
        self.reads_log_odds = self.has_thresholds or self.abstains
        self.answers = [*classes, settings.unsure] if self.abstains else classes
        if self.abstains and by_class({settings.unsure: None}, classes):
            raise InputError(
                f"{quoted(settings.unsure)} is a class, so it cannot also mark the rows that get no answer. "
                "Rename the class, or train or predict with another label for those rows, in `unsure=`."
            )

    @cached_property
    def label_thresholds(self) -> dict[Label, float]:
        """The probability from which each of several labels is given. It is empty for one class a row."""
        probabilities = to_probabilities(self.thresholds + ROUNDING).round(12).tolist()
        return dict(zip(self.classes, probabilities, strict=True)) if self.multilabel else {}

    @cached_property
    def answer_array(self) -> Array:
        return label_array(self.answers)

    @cached_property
    def losses(self) -> Array:
        return self.settings.losses(self.classes)

    def reached(self, log_odds: Array) -> Array:
        """Return a mask, by row and class, of the log odds that reach their thresholds."""
        return log_odds >= self.thresholds

    def decide(self, scores: Array, probabilities: Array, informed: Array | None = None) -> Array:
        """Return each row's decision. With one class, log probabilities will do for the scores."""
        if self.multilabel:
            return self._label_lists(scores)
        if not self.reads_log_odds:
            return self._best(probabilities, probabilities)
        return self.answer(*self.favourites(log_odds_of(scores, len(self.classes)), probabilities, informed))

    def named(self, decisions: Array) -> Array:
        """Return the decisions as users see them: a label, or a list of labels, for each row."""
        return decisions if self.multilabel else self.answer_array[decisions]

    def _label_lists(self, log_odds: Array) -> Array:
        rows, codes = np.divmod(np.flatnonzero(self.reached(log_odds)), len(self.classes))
        codes = codes[np.lexsort((-log_odds[rows, codes], rows))]
        sets = LabelSets(self.classes, rows.searchsorted(np.arange(len(log_odds) + 1)), codes)
        return np.fromiter(sets.lists(), object)

    def favourites(
        self, log_odds: Array, probabilities: Array, informed: Array | None = None
    ) -> tuple[Array, Array]:
        """Return each row's favourite class, and the confidence in it, which `answer` reads.

        That is its log odds, unless the row has no candidate or is not `informed`.
        """
        favourites, confidence = self._favourites(log_odds, probabilities)
        if informed is not None:
            confidence[~informed] = self._uninformed
        return favourites, confidence

    def _favourites(self, log_odds: Array, probabilities: Array) -> tuple[Array, Array]:
        rows = np.arange(len(log_odds))
        if not self.has_thresholds:
            favourites = self._best(log_odds, probabilities)
            return favourites, log_odds[rows, favourites]
        reached = self.reached(log_odds)
        candidates = np.where(reached.any(axis=1, keepdims=True), reached, np.isnan(self.thresholds))
        lacking = ~candidates.any(axis=1, keepdims=True)
        favourites = self._best(log_odds, probabilities, candidates | lacking)
        return favourites, np.where(np.ravel(lacking), -np.inf, log_odds[rows, favourites])

    def answer(self, favourites: Array, confidence: Array) -> Array:
        return np.where(confidence >= self.min_confidence, favourites, self.unsure)

    def _best(self, merits: Array, probabilities: Array, allowed: Array | None = None) -> Array:
        """Return each row's class of most merit or, given costs, of least risk. A tie goes to the first."""
        if self.settings.costs:
            merits = probabilities @ -self.losses
        if allowed is not None:
            merits = np.where(allowed, merits, -np.inf)
        if self.settings.costs:
            most = merits.max(axis=1, keepdims=True)
            merits = merits >= most - np.abs(most) * TIED_RISKS
        return merits.argmax(axis=1)

    def rule(self, log_probabilities: Array, informed: bool = True) -> str:
        """Name what decided: "evidence", "min_confidence", "thresholds", "costs" or "probability"."""
        if self.abstains and not informed:
            return "evidence"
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
