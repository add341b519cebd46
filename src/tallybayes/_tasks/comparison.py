"""Compare two models like for like, row by row, on rows that neither has learned."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tallybayes._columns.labels import LabelSets, sorted_classes
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows, matched
from tallybayes._drawn import Drawn
from tallybayes._errors import InputError
from tallybayes._model.model import Model
from tallybayes._tasks.counting import RowCounter
from tallybayes._tasks.measures import MOST_LOSS
from tallybayes._tasks.overlap import Glimpse
from tallybayes._tasks.repeats import each_id_once, without_known
from tallybayes._tasks.scoring import Scored, score
from tallybayes._types import Array, Label

SIGNIFICANT = 0.05
_LOSS_MARGIN = 0.05  # A paired test sees tiny changes of log-loss. A smaller share than this decides nothing.
_SIDES = ("old", "new")
_MEASURES = ("accuracy", "log_loss", "answered")


@dataclass
class PairedTotals:
    """What is counted of each batch, and added up."""

    rows: int
    sums: Array  # of each of _MEASURES, by model and measure
    squares: float  # of the differences between the two models' losses
    cases: Array  # the rows that only the new model gets right, and those that only the old one does
    by_class: dict[Label, Array]  # a class's rows, those that the old model gets right, and its `cases`
    glimpses: dict[str, Glimpse]


def mcnemar(gained: float, lost: float) -> float:
    """Return the exact two-sided p-value of McNemar's test, given the rows on which two models disagree."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(gained, lost), int(gained + lost), 0.5)))


class Comparison(Drawn):
    """How a new model does against an old one, on the same rows. `compare` returns one.

    A row is right if its likeliest class is its label or, with several labels, one of them. So thresholds,
    costs and unsure answers have no say in the accuracy. It prints as ``tallybayes compare`` does.

    Attributes
    ----------
    better, worse : bool
        Whether the new model is so beyond chance, at the 5% level. The accuracy decides. If that shows no
        difference, the log-loss decides, provided that it has changed by a twentieth or more.
    p_value : float
        That of the paired test which decided, or else that of the accuracy.
    decided_by : {"accuracy", "log_loss"} or None
        The measure that made the new model better or worse.
    rows, left_out : int
        The rows that were compared, and those left out as learned by a model, or as repeats of an ID.
    old, new : dict
        Each model's ``accuracy``, its ``log_loss``, and the share that it has ``answered`` by its own policy.
    gained, lost : int
        The rows that only the new model gets right, and those that only the old one does.
    p_values : dict
        Of the ``accuracy``, by McNemar's exact test, and of the ``log_loss``, by the paired t-test.
    worse_classes : dict
        For each class that has lost more rows than it has gained, the surest first: its ``rows``, its
        ``old`` and ``new`` accuracy, and its own ``p_value``.

    Examples
    --------
    >>> import tallybayes as tb
    >>> old = tb.NaiveBayes().fit(["win cash", "lunch at noon"], ["spam", "ham"])
    >>> new = tb.NaiveBayes().fit(["win cash", "lunch at noon", "free prize"], ["spam", "ham", "spam"])
    >>> comparison = tb.compare(old, new, ["a prize", "noon then"], ["spam", "ham"])
    >>> comparison.gained, comparison.lost, comparison.better
    (1, 0, False)
    """

    def __init__(self, totals: PairedTotals, left_out: int) -> None:
        self.rows, self.left_out = totals.rows, left_out
        self.old, self.new = (
            dict(zip(_MEASURES, own, strict=True)) for own in (totals.sums / self.rows).tolist()
        )
        self.gained, self.lost = map(int, totals.cases)
        change = self.new["log_loss"] - self.old["log_loss"]
        self.p_values = {
            "accuracy": mcnemar(self.gained, self.lost),
            "log_loss": _t_test(change, totals.squares, self.rows),
        }
        self.decided_by: str | None = None
        if self.p_values["accuracy"] < SIGNIFICANT:
            self.decided_by = "accuracy"
        elif self.p_values["log_loss"] < SIGNIFICANT and abs(change) >= _LOSS_MARGIN * self.old["log_loss"]:
            self.decided_by = "log_loss"
        ahead = self.gained > self.lost if self.decided_by == "accuracy" else change < 0
        self.better, self.worse = (self.decided_by is not None and own for own in (ahead, not ahead))
        self.p_value = self.p_values[self.decided_by or "accuracy"]
        classes = {label: totals.by_class[label].tolist() for label in sorted_classes(totals.by_class)}
        worse = {
            label: {
                "rows": int(rows),
                "old": right / rows,
                "new": (right + gained - lost) / rows,
                "p_value": mcnemar(gained, lost),
            }
            for label, (rows, right, gained, lost) in classes.items()
            if lost > gained
        }
        self.worse_classes = dict(sorted(worse.items(), key=lambda each: each[1]["p_value"]))

    def to_dict(self) -> dict[str, Any]:
        """Give the comparison as plain data, with labels as strings, as ``compare --json`` prints it.

        Returns
        -------
        dict
            A key for each attribute.
        """
        return vars(self) | {"worse_classes": {str(label): own for label, own in self.worse_classes.items()}}

    def _repr_html_(self) -> None:
        """Leave a notebook to show the text."""

    def __repr__(self) -> str:
        return str(self)


def _t_test(mean: float, squares: float, rows: int) -> float:
    """Return the two-sided p-value of some differences, given their mean and the sum of their squares."""
    from scipy.special import stdtr

    if rows < 2 or abs(mean) < 1e-9:  # Any less is rounding.
        return 1.0
    error = math.sqrt(max(squares / rows - mean**2, 0) / (rows - 1))
    return 2 * float(stdtr(rows - 1, -abs(mean) / error)) if error else 0.0


def check_alike(old: Model, new: Model) -> None:
    if old.multilabel != new.multilabel:
        raise InputError(
            "One model gives several labels for a row, and the other one class. Give two of a kind."
        )


def compare(old: Model, new: Model, data: Dataset, n_jobs: int | None) -> Comparison:
    """Score both models on the rows whose IDs neither knows, or refuse if one has learned many of them."""
    check_alike(old, new)
    models = dict(zip(_SIDES, (old, new), strict=True))
    guides = (old, new) if old.about.id and not new.about.id else (new, old)
    data = data.following(*guides).bind(None)  # Each model takes its own columns from the same batch.
    data = without_known(data, old.memory.ledger, new.memory.ledger)
    data = each_id_once(data.for_scoring(len({*old.labels, *new.labels})), RowCounter(new, 1))
    totals = data.total(partial(_paired, models, n_jobs))
    left_out = data.last_pass.rows - totals.rows
    for side, model in models.items():
        if overlap := totals.glimpses[side].overlap(model, data.bind(model), n_jobs):
            raise InputError(
                f"The {side} model has learned {overlap}, which flatters it. Give rows that neither "
                "model has learned, or train both with `id=`, so that such rows can be left out."
            )
    return Comparison(totals, left_out)


def _paired(models: dict[str, Model], n_jobs: int | None, rows: Rows) -> PairedTotals:
    if not rows.table.rows:
        raise InputError("There are no rows to compare the models on. Pass at least one.")
    judged, glimpses = [], {}
    for side, model in models.items():
        own = rows.bound_to(model.schema)
        own.labels = matched(rows.labels, model.labels, rows.origin(0)[0]) if model.labels else rows.labels
        judged.append(score(_judge, n_jobs, model, own))
        glimpses[side] = Glimpse.of(model, own)
    (old_right, old_loss, _), (new_right, new_loss, _) = judged
    cases = np.array([np.ones(len(old_right)), old_right, new_right > old_right, new_right < old_right])
    labels = own.labels
    of_labels = cases[:, labels.owners()] if isinstance(labels, LabelSets) else cases
    by_class = np.array([np.bincount(labels.codes, each, len(labels.classes)) for each in of_labels]).T
    return PairedTotals(
        rows.table.rows,
        np.sum(judged, axis=2),
        float(np.square(new_loss - old_loss).sum()),
        cases[2:].sum(axis=1),
        dict(zip(labels.classes, by_class, strict=True)),
        glimpses,
    )


def _judge(batch: Scored) -> Array:
    """Return each of _MEASURES for each row. A label that the model lacks costs the greatest loss."""
    policy, truth, every = batch.scorer.policy, batch.truth, np.arange(batch.rows.table.rows)
    if batch.model.multilabel:
        log_odds, lacking = batch.log_odds, np.diff(batch.rows.labels.bounds) - truth.sum(axis=1)
        losses = np.logaddexp(0, np.minimum(np.where(truth, -log_odds, log_odds), MOST_LOSS)).sum(axis=1)
        right, answered = truth[every, log_odds.argmax(axis=1)], policy.reached(log_odds).any(axis=1)
        return np.array([right, losses + MOST_LOSS * lacking, answered])
    logs = batch.log_probabilities
    losses = np.minimum(np.where(truth >= 0, -logs[every, truth], np.inf), MOST_LOSS)
    answered = policy.decide(logs, np.exp(logs), batch.informed) != policy.unsure
    return np.array([logs.argmax(axis=1) == truth, losses, answered])
