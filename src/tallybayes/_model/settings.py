"""The options that estimation and decisions read. No tally holds them, so they change without the data."""

import math
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tallybayes._columns.labels import python_scalar
from tallybayes._columns.veils import is_veil, unveiled
from tallybayes._errors import InputError, listing, quoted, suggestion
from tallybayes._kernels.scoring import CERTAIN
from tallybayes._types import Array, Label

# A threshold is a probability, or a text such as "logit:83.5" for log odds that no float probability has.
Threshold: TypeAlias = float | str
SMOOTHING_OPTIONS = ("alpha", "prior_alpha", "ddof")
CHOSEN_BY_BUDGET = ("thresholds", "min_confidence")
BUDGET_MEASURES = {
    "max_fpr": "a false-positive rate of at most",
    "min_precision": "a precision of at least",
    "min_recall": "a recall of at least",
    "min_accuracy": "an accuracy among the answered rows of at least",
}

_LOGIT = "logit:"
_FARTHEST_PROBABILITY = 25  # in log odds; a probability any closer to 1 has few digits left


def checked_threshold(value: Any, what: str) -> Threshold:
    """Return a sound threshold, or raise. A text such as "0.9" becomes a number."""
    with suppress(ValueError):
        if isinstance(value, str) and value.startswith(_LOGIT):
            if math.isfinite(to_log_odds(value)):
                return value
        elif isinstance(value, Real | str) and not isinstance(value, bool) and 0 <= float(value) <= 1:
            return float(value)
    raise InputError(
        f"{what} must be a probability from 0 to 1, such as 0.9, or log odds, such as 'logit:40', "
        f"not {quoted(value)}."
    )


def to_log_odds(threshold: Threshold) -> float:
    """Return a threshold's log odds. Every row reaches 0, and only a row with no other possible class 1."""
    if isinstance(threshold, str):
        return float(threshold.removeprefix(_LOGIT))
    if threshold in (0, 1):
        return CERTAIN if threshold else -CERTAIN
    return math.log(threshold / (1 - threshold))


def threshold_between(low: float, high: float) -> Threshold:
    """Return the threshold of fewest digits whose log odds lie in this range."""
    middle = low + (high - low) / 2
    if abs(middle) < _FARTHEST_PROBABILITY:
        for digits in range(1, 16):
            probability = round(1 / (1 + math.exp(-middle)), digits)
            if low <= to_log_odds(probability) <= high:
                return probability
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return _LOGIT + str(next(each for each in rounded if low <= each <= high)).removesuffix(".0")


def is_count(value: Any, least: int = 0) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def check_seed(seed: Any) -> None:
    if not (seed is None or is_count(seed) or isinstance(seed, np.random.RandomState | np.random.Generator)):
        raise InputError(f"random_state must be a whole number, 0 or more, or None, not {quoted(seed)}.")


def _amount(value: Any, what: str, least: float = 0) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= 1e100:
        bound = f", {least:g} or more" if least == 0 else ""
        raise InputError(f"{what} must be a finite number{bound}, not {quoted(value)}.")
    return float(value)


def _places(classes: list[Label]) -> dict[Label, int]:
    """Return each class's index, under its label and under the printed form by which a file names it."""
    return {str(label): k for k, label in enumerate(classes)} | {label: k for k, label in enumerate(classes)}


def _find(indexes: dict[Label, int], label: Label) -> int | None:
    if (k := indexes.get(label, indexes.get(str(label)))) is not None:
        return k
    return indexes.get(unveiled([label], indexes)[0])


def by_class(values: Mapping[Label, Any], classes: list[Label]) -> dict[int, Any]:
    """Return the same values by class index, without those whose key is not a class."""
    indexes = _places(classes) if values else {}
    return {k: value for label, value in values.items() if (k := _find(indexes, label)) is not None}


def class_index(label: Label, classes: list[Label], what: str) -> int:
    """Return a label's index, or raise an error whose subject is `what`, such as "The positive class"."""
    if not isinstance(label, Hashable) or (k := _find(_places(classes), python_scalar(label))) is None:
        raise InputError(f"{what} is {quoted(label)}, which is not a class. {suggestion(label, classes)}")
    return k


def _checked_priors(priors: Any) -> Any:
    if isinstance(priors, Mapping):
        return {python_scalar(k): _amount(p, f"The prior of {quoted(k)}") for k, p in priors.items()}
    if not (priors is None or (isinstance(priors, str) and priors == "uniform")):
        raise InputError(f"priors must be 'uniform' or {{class: probability}}, not {quoted(priors)}.")
    return priors


def _checked_costs(costs: Any) -> Any:
    if costs is None:
        return None
    if not (isinstance(costs, Mapping) and all(isinstance(row, Mapping) for row in costs.values())):
        raise InputError("costs must have the form {true class: {predicted class: loss}}.")
    return {
        python_scalar(true): {python_scalar(k): _amount(loss, "Each cost", -1e100) for k, loss in row.items()}
        for true, row in costs.items()
    }


def _checked_thresholds(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {
            python_scalar(k): checked_threshold(p, f"The threshold of {quoted(k)}") for k, p in given.items()
        }
    return None if given is None else checked_threshold(given, "thresholds, unless it is {class: threshold},")


def checked_budget(budget: Any) -> Any:
    """Return a budget as a dict of one measure's target and any `positive` class, or raise."""
    keys = [*BUDGET_MEASURES, "positive"]
    if not isinstance(budget, Mapping):
        raise InputError("budget must have the form {'positive': class, 'max_fpr': 0.005}.")
    for key in budget.keys() - keys:
        raise InputError(f"The budget has the unknown key {quoted(key)}. {suggestion(key, keys)}")
    chosen = [(name, budget[name]) for name in BUDGET_MEASURES if budget.get(name) is not None]
    if len(chosen) != 1:
        raise InputError(
            f"Give one budget, not {len(chosen)}: the greatest false-positive rate, or the least "
            "precision, recall or accuracy."
        )
    (name, target), positive = chosen[0], python_scalar(budget.get("positive"))
    if not (isinstance(target, Real) and 0 < float(target) < 1):
        raise InputError(
            f"A budget is a share above 0 and below 1, such as 0.05 for 5%, not {quoted(target)}. "
            "No number of rows can promise that there will never be a mistake."
        )
    return ({} if positive is None else {"positive": positive}) | {name: float(target)}


def _checked_unsure(label: Label) -> Label:
    if not (label is None or isinstance(label := python_scalar(label), str | int | float)) or label != label:
        raise InputError(f"unsure must be a string, a number or None, not {quoted(label)}.")
    return label


def storable(label: Label) -> Label:
    if not isinstance(label, str | int | float):
        raise InputError(f"The label {quoted(label)} cannot be saved. Use strings or numbers as labels.")
    return label


def _as_pairs(value: Any) -> Any:
    """Turn dicts into lists of pairs, since the keys of a JSON object would lose a label's type."""
    if not isinstance(value, dict):
        return value
    return [(None if key is None else storable(key), _as_pairs(inner)) for key, inner in value.items()]


def _as_dicts(value: Any) -> Any:
    return {key: _as_dicts(inner) for key, inner in value} if isinstance(value, list) else value


class Settings(NamedTuple):
    alpha: float = 1.0
    prior_alpha: float = 0.0
    priors: Any = None  # None, "uniform" or {class: probability}
    ddof: float = 1
    costs: Any = None  # None or {true class: {predicted class: loss}}
    thresholds: Any = None  # None, {class: threshold}, or one threshold for every class
    min_confidence: Threshold | None = None
    unsure: Label = "unsure"  # the answer for a row that gets no class
    budget: Any = None  # None, or the arguments of `choose_threshold` that the thresholds are chosen for

    def checked(self) -> "Settings":
        """Return a sound copy that shares nothing with the user's dicts, or raise."""
        return Settings(
            _amount(self.alpha, "alpha"),
            _amount(self.prior_alpha, "prior_alpha"),
            _checked_priors(self.priors),
            _amount(self.ddof, "ddof"),
            _checked_costs(self.costs),
            _checked_thresholds(self.thresholds),
            None if self.min_confidence is None else checked_threshold(self.min_confidence, "min_confidence"),
            _checked_unsure(self.unsure),
            None if self.budget is None else checked_budget(self.budget),
        )

    def overruled(self, **changes: Any) -> "Settings":
        """Return the settings with some changed. A threshold that is set by hand ends the budget."""
        by_hand = changes.keys() & CHOSEN_BY_BUDGET
        return (self._replace(budget=None) if by_hand else self)._replace(**changes)

    def renamed(self, rename: Callable[[Label], Label]) -> "Settings":
        """Return the settings with other names for the classes that they mention."""

        def keys(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return {None if key is None else rename(key): keys(inner) for key, inner in value.items()}

        budget = self.budget and {
            key: rename(v) if key == "positive" else v for key, v in self.budget.items()
        }
        return self._replace(
            priors=keys(self.priors), costs=keys(self.costs), thresholds=keys(self.thresholds), budget=budget
        )

    def stored(self) -> dict[str, Any]:
        """Return the settings as JSON can hold them."""
        return {name: _as_pairs(value) for name, value in self._asdict().items()}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> "Settings":
        """Read what `stored` returned. A field that is absent takes its default."""
        return cls(**{name: _as_dicts(value) for name, value in stored.items()}).checked()

    @property
    def named_thresholds(self) -> dict[Label, Threshold]:
        """The thresholds by label. That of all the labels which are not named has the key None."""
        if isinstance(self.thresholds, Mapping):
            return dict(self.thresholds)
        return {} if self.thresholds is None else {None: self.thresholds}

    def thresholds_of(self, classes: list[Label]) -> dict[int, Threshold]:
        """Return the threshold of each class that has one, by its index."""
        named = self.named_thresholds
        others = dict.fromkeys(range(len(classes)), named.pop(None)) if None in named else {}
        return others | by_class(named, classes)

    def without_thresholds(self) -> "Settings":
        """Return the settings that models must share to merge. Thresholds are chosen for one model alone."""
        return Settings(self.alpha, self.prior_alpha, self.priors, self.ddof, self.costs)

    def prior(self, classes: list[Label], weights: Array) -> Array:
        if self.priors is None:
            shares = weights + self.prior_alpha
        elif self.priors == "uniform":
            shares = np.ones(len(classes))
        else:
            given = by_class(self.priors, classes)
            if lacking := [label for k, label in enumerate(classes) if k not in given]:
                advice = Settings(priors=self.priors).misspelt(classes) or "Give every class a prior."
                raise InputError(f"The priors lack the class {listing(lacking)}. {advice}")
            shares = np.array([given[k] for k in range(len(classes))], float)
            if classes and not shares.any():
                raise InputError("The priors of all the classes are zero. Make at least one positive.")
        return shares / (shares.sum() or 1)

    def losses(self, classes: list[Label]) -> Array:
        """Return the loss of each decision, indexed by true class and predicted class."""
        indexes, losses = _places(classes), 1 - np.eye(len(classes))
        for true, row in (self.costs or {}).items():
            for predicted, loss in row.items():
                if None not in (cell := (_find(indexes, true), _find(indexes, predicted))):
                    losses[cell] = loss
        return losses

    def misspelt(self, classes: list[Label]) -> str:
        """Return a message if the settings name a label that is not a class, and otherwise ""."""
        named = {
            "priors": self.priors if isinstance(self.priors, Mapping) else (),
            "costs": [label for true, row in (self.costs or {}).items() for label in (true, *row)],
            "thresholds": [label for label in self.named_thresholds if label is not None],
        }
        indexes = _places(classes)
        for option, labels in named.items():
            for label in labels:
                if _find(indexes, label) is None and not is_veil(label):
                    advice = suggestion(label, classes)
                    return f"The {option} name {quoted(label)}, which is not a class. {advice}"
        return ""
