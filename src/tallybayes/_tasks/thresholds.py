"""Choose, from held-out rows, a threshold that keeps a budget on new rows with a stated confidence.

A threshold that just meets a budget on the rows that chose it misses it on new rows about half the time. So
each candidate must pass a binomial test: were it over budget, so few errors would seldom have been seen.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._formats import counted, percent, rate
from tallybayes._kernels.scoring import CERTAIN
from tallybayes._model.model import Model
from tallybayes._model.settings import (
    BUDGET_MEASURES,
    Settings,
    Threshold,
    checked_budget,
    class_index,
    threshold_between,
    to_log_odds,
)
from tallybayes._tasks.copies import find_copies
from tallybayes._tasks.counting import RowCounter
from tallybayes._tasks.measures import Curve
from tallybayes._tasks.overlap import MUCH, SOME, total_and_overlap
from tallybayes._tasks.ranking import Ranked, rank
from tallybayes._tasks.repeats import each_id_once, without_known
from tallybayes._tasks.scoring import scoring
from tallybayes._types import Array, Label

CONFIDENCE = 0.9
_RISK = 1 - CONFIDENCE


class Budget(NamedTuple):
    """A bound on one measure, which new rows are to keep."""

    name: str  # one of the keys of BUDGET_MEASURES
    target: float
    positive: Label = None
    risk: float = _RISK  # A threshold that is over budget passes the test with at most this chance.

    @classmethod
    def of(cls, given: Any) -> "Budget":
        """Read a budget from the dict that `Settings` holds or a user wrote, or raise."""
        own = checked_budget(given)
        positive = own.pop("positive", None)
        name, target = own.popitem()
        return cls(name, target, positive)

    def setting(self) -> dict[str, Any]:
        return checked_budget({"positive": self.positive, self.name: self.target})

    def has_threshold_in(self, settings: Settings) -> bool:
        """Say whether some settings already hold the threshold that would be chosen for this budget."""
        if self.name == "min_accuracy":
            return settings.min_confidence is not None
        return str(self.positive) in map(str, settings.named_thresholds)

    def __str__(self) -> str:
        return f"{BUDGET_MEASURES[self.name]} {100 * self.target:.10g}%"

    @property
    def error_rate(self) -> float:
        return self.target if self.name == "max_fpr" else 1 - self.target

    def fewest_rows(self, share_of_risk: float = 1) -> int:
        """Return the smallest sample that passes the binomial test with no errors."""
        return math.ceil(math.log(share_of_risk * self.risk) / math.log1p(-self.error_rate))

    def rows_that_count(self, curve: Curve) -> int:
        """Count the rows that are the test's sample, such as the positive ones for a budget of recall."""
        counts = {"max_fpr": curve.misses, "min_accuracy": curve.rows}.get(self.name, curve.hits)
        return int(counts.max(initial=0))

    def _chances(self, errors: Array, rows: Any, clump: Any) -> Array:
        """Return the binomial chance of so few errors or fewer, at exactly the budget's rate."""
        from scipy.special import betainc

        right = np.maximum((rows - errors) / clump, np.finfo(float).tiny)
        return betainc(right, errors / clump + 1, 1 - self.error_rate)

    def step(self, curve: Curve, clump: Any = 1, broken: Any = False) -> int | None:
        """Return the curve's cheapest step that passes, with -1 for a threshold above every row, or None.

        Where `clump` of the curve's cases may be right or wrong together, they count as one. The steps that
        `broken` marks cannot pass.
        """
        if self.rows_that_count(curve) < self.fewest_rows() * (1 if np.ndim(clump) else clump):
            return None
        if self.name in ("min_precision", "min_accuracy"):
            return self._last_precise_step(curve, clump, broken)
        # These two only rise or only fall with the threshold, so one test at the full risk covers all steps.
        passed = np.where(broken, 1, self._chances(*self._errors(curve), clump)) <= self.risk
        if self.name == "max_fpr":
            return int(np.count_nonzero(passed)) - 1
        return int(passed.argmax()) if passed.any() else None

    def step_in(self, ranked: Ranked) -> int | None:
        """Return the `step` of some ranked rows.

        Their copies prove nothing. But new rows may repeat them too, so the budget must also hold with them.
        """
        curve, whole, broken = ranked.cases.curve(), ranked.with_copies.curve(), np.False_
        if len(whole.rows):
            errors, rows = self._errors(whole)
            steps = np.maximum((-whole.highest).searchsorted(-curve.lowest, "right") - 1, 0)
            broken = (errors > self.error_rate * rows)[steps]
        return self.step(curve, ranked.clump(curve, self.name), broken)

    def _errors(self, curve: Curve) -> tuple[Array, Any]:
        """Return the errors at each step, and the cases that they are a share of."""
        if self.name == "min_recall":
            return curve.hits[-1] - curve.hits, curve.hits[-1]
        return curve.misses, curve.misses[-1] if self.name == "max_fpr" else curve.rows

    def _last_precise_step(self, curve: Curve, clump: Any, broken: Any) -> int | None:
        """Return the lowest step whose precision passes, by the fallback procedure.

        Precision can pass by luck at any of many steps, so the risk is shared out.
        Steps are tested from the top down, in runs that double in size. Each run has an equal share of the
        risk, stops at its first failure, and hands all that it holds to the next run if it has none.
        """
        worth = np.maximum.accumulate(curve.rows / clump)  # Each step holds so many independent cases.
        most = np.interp(self.rows_that_count(curve), np.append(0, curve.rows), np.append(0, worth))
        runs = int(math.log2(max(most / self.fewest_rows(), 1))) + 1
        sizes = self.fewest_rows(1 / runs) * 2 ** np.arange(runs)
        starts = worth.searchsorted(sizes).tolist()
        chances, risk, best = np.where(broken, 1, self._chances(*self._errors(curve), clump)), 0.0, None
        for start, end in zip(starts, [*starts[1:], len(chances)], strict=True):
            risk += self.risk / runs
            passed = int(np.argmax(np.append(chances[start:end] > risk, True)))
            best = start + passed - 1 if passed else best
            risk = risk if passed == end - start else 0.0
        return best

    def times_more_rows(self, curve: Curve, clump: Any = 1) -> int | None:
        """Return how many times as many such rows would pass the test, or None if no number would."""
        # A few lucky rows at the top would pass if they were multiplied, but are no reason to expect it.
        first = int(curve.rows.searchsorted(self.fewest_rows() / 2))
        rest = Curve(*(side[first:] for side in curve))
        clump = clump[first:] if np.ndim(clump) else clump
        for times in (2, 3, 5, 10, 20, 50, 100):
            more = rest._replace(hits=times * rest.hits, misses=times * rest.misses)
            if self.step(more, clump) is not None:
                return times
        return None


def threshold_after(curve: Curve, step: int) -> Threshold:
    """Return a threshold between this step and the next: clear of both, and near even odds if it can be."""
    high = float(curve.lowest[step]) if step >= 0 else math.inf
    low = float(curve.highest[step + 1]) if step + 1 < len(curve.highest) else -math.inf
    margin = min(high - low, 2 + min(abs(low), abs(high)) / 10) / 4
    middle = min(max(0.0, low + 2 * margin), high - 2 * margin)
    return threshold_between(middle - margin, middle + margin)


def choose_threshold(model: Model, data: Dataset, budget: Budget, n_jobs: int | None) -> list[str]:
    """Give the model the threshold that keeps a budget, and say what it is, promises and costs.

    If the rows cannot promise the budget, this raises, and the model is unchanged.
    """
    budget = for_model(budget, model)
    data = data.bind(model)
    data = each_id_once(without_known(data, model.memory.ledger), RowCounter(model, 1))
    copies = find_copies(data, RowCounter(model, 1))
    # A few learned rows may be all those of a rare class, which are all that the budget tests.
    work = scoring(
        model, partial(rank, budget.name, budget.positive, copies, data.split_by == "group"), n_jobs
    )
    ranked, overlap = total_and_overlap(model, data, work, n_jobs, least=SOME)
    if overlap:
        raise InputError(
            f"The model has learned {overlap}, so it does better on them than it will on new rows, and they "
            "can promise nothing. Give rows that it has not learned, or let training keep the budget. "
            "The model is unchanged."
        )
    if left_out := data.last_pass.rows - ranked.rows - ranked.copies:
        note(f"Left out {counted(left_out, 'row')} whose IDs the model has learned, or that came again.")
    if ranked.copies > MUCH * ranked.rows:
        note(f"Copies of a row count once, so these rows are worth {ranked.rows:,}.")
    if model.about.group and data.split_by != "group":
        note(f"The model was trained in groups, by {quoted(model.about.group)}. Give these rows' groups too.")
    if ranked.unknown and (budget.positive is None or not model.multilabel):
        note(f"The model has no class {listing(sorted(ranked.unknown))}, so it gets all such rows wrong.")
    try:
        rule, cost = set_threshold(model, ranked, budget)
    except InputError as refusal:
        raise InputError(f"{refusal} The model is unchanged.") from None
    return [rule, f"With {CONFIDENCE:.0%} confidence, new rows like these will have {budget}.", cost]


def set_threshold(model: Model, ranked: Ranked, budget: Budget) -> tuple[str, str]:
    """Give the model a budget and the threshold that keeps it on some ranked rows, or else raise.

    Return two sentences: the rule, and what it costs on those rows.
    """
    label = budget.positive
    together, k = model.multilabel and label is None, None if label is None else model.labels.index(label)
    curve = ranked.cases.curve()
    if (step := budget.step_in(ranked)) is None:
        refusal = _refusal(budget, curve, ranked.clump(curve, budget.name), ranked.rows, label)
        copies = " Copies of a row count once." * bool(ranked.copies)
        groups = " A group's rows count as one, so more groups help." * bool(ranked.members)
        raise InputError(refusal + copies + groups)
    if together and curve.highest[step] < -CERTAIN:
        raise InputError(
            f"No threshold can promise {budget}, since too many of these rows' labels are ones that the "
            "model lacks. Let it learn them, or ask for less."
        )
    threshold, old = threshold_after(curve, step), model.settings
    changes: dict[str, Any]
    if together:
        rule = f"Giving each label where its probability reaches {threshold}."
        changes = {"thresholds": threshold}
    elif k is None:
        rule = f"Answering {quoted(old.unsure)} where the confidence is below {threshold}."
        changes = {"thresholds": None, "min_confidence": threshold}
    else:
        rule = f"Predicting {quoted(label)} where its probability reaches {threshold}."
        # Labels are decided apart, so the others keep theirs. This one's may be named in its printed form.
        kept = old.named_thresholds if model.multilabel else {}
        kept.pop(str(label), None)
        changes = {"thresholds": kept | {label: threshold}, "min_confidence": None}
    if _drops_thresholds(model, k):
        note("The model's other thresholds were dropped, since the promise is for this one alone.")
    model.configure(old._replace(**changes, budget=budget.setting()))
    model.about = model.about._replace(moved=0.0, cross_validated=False)
    if ranked.copies:  # The cost is that of all the rows, as `evaluate` would give it.
        curve = ranked.with_copies.curve()
        step = curve.step_at(to_log_odds(threshold))
    return rule, _cost(curve, step, ranked.rows + ranked.copies, budget)


def for_model(budget: Budget, model: Model) -> Budget:
    """Return the budget with any positive class as the model spells it, or refuse one that does not suit."""
    positive = budget.positive
    if budget.name == "min_accuracy":
        model.check_single_label("A threshold for an accuracy")
        if positive is not None:
            raise InputError("An accuracy is of all the classes, so leave out the positive class.")
        return budget
    if positive is None:
        if model.multilabel and budget.name != "max_fpr":
            return budget
        raise InputError(
            f"That budget is for one class. Name it with `positive=`, from {listing(model.labels, 20)}."
        )
    if len(model.classes) == 1:
        raise InputError("The model has only one class, so a threshold has nothing to tell apart.")
    return budget._replace(positive=model.labels[class_index(positive, model.labels, "The positive class")])


def _drops_thresholds(model: Model, k: int | None) -> bool:
    settings = model.settings
    if model.multilabel:
        return k is None and isinstance(settings.thresholds, dict)
    with model.scorer() as scorer:
        return bool(scorer.policy.written.keys() - {k} or (k is not None and settings.min_confidence))


def _refusal(budget: Budget, curve: Curve, clump: Any, rows: int, label: Label) -> str:
    promise = f"To promise {budget} with {CONFIDENCE:.0%} confidence"
    sample, fewest = budget.rows_that_count(curve), budget.fewest_rows()
    if sample < fewest:
        which = " that give evidence" * (sample < rows) if budget.name == "min_accuracy" else " with a label"
        which = which if label is None else f" that are {'not ' * (budget.name == 'max_fpr')}{quoted(label)}"
        sample = min(sample, rows)
        return f"{promise} takes at least {fewest:,} rows{which}, and there are {sample:,}. Give more rows."
    if budget.step(curve, clump) is not None:
        return f"No threshold can promise {budget}, since it fails on often repeated rows. Ask for less."
    if times := budget.times_more_rows(curve, clump):
        return f"{promise} takes about {times * rows:,} rows like these, and there are {rows:,}. Give more."
    if budget.name in ("max_fpr", "min_recall") and sample < fewest * clump:
        return f"{promise} takes {fewest:,} independent rows, and these are worth {sample / clump:,.0f}."
    best = curve.precision[curve.rows >= fewest].max()
    cases = "labels" if label is None and budget.name != "min_accuracy" else "of these rows"
    return (
        f"No threshold can promise {budget}: the best that any gives on {fewest:,} or more {cases} is "
        f"{percent(best)}. Ask for less, or train a better model: with more rows, or tuned if it is plain."
    )


def _cost(curve: Curve, step: int, rows: int, budget: Budget) -> str:
    hits, misses = (curve.hits[step], curve.misses[step]) if step >= 0 else (0, 0)
    start = f"On these {counted(rows, 'row')}:"
    if budget.name == "min_accuracy":
        answered = percent((hits + misses) / rows)
        return f"{start} {answered} answered, with an accuracy of {percent(hits / (hits + misses))}."
    shares = {
        "recall": (hits, curve.hits[-1]),
        "precision": (hits, hits + misses),
        "false-positive rate": (misses, curve.misses[-1]),
    }
    measures = (f"{name} {rate(part / whole)}" for name, (part, whole) in shares.items() if whole)
    return f"{start} {', '.join(measures)}."
