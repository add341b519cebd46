"""Measure predictions of one class a row against the labels, a batch at a time and in bounded memory."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes._columns.column import ArrayColumn
from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._dataset.base import summed
from tallybayes._drawn import Drawn
from tallybayes._errors import listing
from tallybayes._kernels.scoring import fill_log_odds
from tallybayes._model.policy import Policy
from tallybayes._model.settings import Settings, by_class, class_index
from tallybayes._tasks.evaluation.verdict import ConfusionCell, Verdict, class_verdict
from tallybayes._tasks.measures import (
    FEWEST_SCORES,
    MOST_KEYS,
    MOST_LOSS,
    Curve,
    Ranking,
    Rankings,
    as_count,
    interval,
    ratio,
    retrieval,
)
from tallybayes._tasks.scoring import truth_of
from tallybayes._tasks.tradeoffs import Tradeoff, confidence_table
from tallybayes._threads import in_shares
from tallybayes._types import Array, Label

_MOST_RANKED = 1000  # with more classes than this, only the positive one is ranked
_ALL_KEYS = 2**21  # shared between the classes' rankings
_MEASURES = (
    *("rows", "accuracy", "baseline", "log_loss", "mean_cost", "answered", "answered_accuracy"),
    *("roc_auc", "average_precision", "lift", "threshold_table", "confidence_table", "advice"),
)


@dataclass
class ClassTotals:
    """What is counted of each batch, and added up."""

    # By true label and predicted label. The prediction of an unsure row is None, which is never a class.
    pairs: dict[tuple[Label, Label], float]
    log_loss: float
    # By the classes that are ranked, each by its log odds. The models of folds may differ in those.
    rankings: dict[tuple[Label, ...], Rankings]
    confidence: Ranking  # by the favourite's log odds; a hit is a right answer
    unknown: set[Label]
    squares: float  # the sum of the squares of the rows' weights
    abstaining: int  # the number of batches whose policy could answer that it is unsure

    @classmethod
    def of(
        cls,
        labels: Labels,
        policy: Policy,
        logs: Array,
        positive: Label,
        informed: Array | None = None,
        n_jobs: int | None = None,
    ) -> "ClassTotals":
        """Count some rows, given each class's log probability, and a mask of the rows that give evidence."""
        if labels.weights is not None and not labels.weights.all():
            rows = np.flatnonzero(labels.weights)
            labels, logs = labels.take(rows), logs[rows]
            informed = None if informed is None else informed[rows]
        classes, weights, truth = policy.classes, labels.weights, truth_of(labels, policy.classes)
        own = np.maximum(np.where(truth >= 0, logs[np.arange(len(truth)), truth], -np.inf), -MOST_LOSS)

        log_odds = _log_odds(np.ascontiguousarray(logs), n_jobs)
        probabilities = np.exp(logs) if policy.settings.costs else logs  # Only costs read them.
        favourites, confidence = policy.favourites(log_odds, probabilities, informed)
        answers = [*classes, None]
        codes, cells = ArrayColumn(
            labels.codes * len(answers) + policy.answer(favourites, confidence)
        ).distinct()
        pairs = ((labels.classes[cell // len(answers)], answers[cell % len(answers)]) for cell in cells)

        ranked, columns = tuple(classes), truth
        if len(classes) > _MOST_RANKED:
            chosen = list(by_class({positive: None}, classes))
            ranked, log_odds = tuple(classes[k] for k in chosen), log_odds[:, chosen]
            columns = np.where(np.isin(truth, chosen), 0, -1)
        most = min(MOST_KEYS, _ALL_KEYS // max(len(ranked), 1))
        return cls(
            dict(zip(pairs, np.bincount(codes, weights).tolist(), strict=True)),
            0.0 - float((own * labels.row_weights()).sum()),  # A plain minus would make 0 into -0.
            {ranked: Rankings(most, log_odds, columns, weights, n_jobs)} if ranked else {},
            Ranking().add(confidence, favourites == truth, weights),
            set(labels.classes).difference(classes),
            float(np.square(labels.row_weights()).sum()),
            int(policy.abstains),
        )


def _log_odds(logs: Array, n_jobs: int | None) -> Array:
    """Return each class's log odds against all the others, which several threads work out."""
    out, step = np.empty_like(logs), FEWEST_SCORES // logs.shape[1] + 1
    in_shares(lambda share: [fill_log_odds(logs[rows], out[rows]) for rows in share], len(logs), step, n_jobs)
    return out


def advice_on(names: str, settings: Settings, brief: bool = False) -> str:
    """Say what to do about the classes of these names, which no row was given."""
    start = f"No row was predicted as {names}."
    if settings.thresholds or settings.min_confidence:
        limit = "The model's threshold" if settings.thresholds else "`min_confidence=`"
        return f"{start} {limit} may be too high for that: lower it, or choose it again."
    if brief:
        return f"{start} To find a rare class's rows, give it a threshold with `choose_threshold`."
    return (
        f"{start} A rare class is seldom the likeliest, even where the model ranks it well. To find its "
        "rows, give it a threshold: use `choose_threshold` with `positive=` and a budget such as "
        "`min_recall=0.8`. Costs or uniform priors also favour it."
    )


class Evaluation(Drawn):
    """How well a model predicts some labelled rows. `evaluate` and `cross_validate` return one.

    Predictions follow the model's costs and thresholds. With sample weights, every count is a sum of weights.
    A measure that the rows cannot give, such as the ROC AUC of one class alone, is None. It prints as
    ``tallybayes evaluate`` does, on one screen, and `to_text` can give the rest.

    Attributes
    ----------
    rows : int or float
        The number of rows.
    verdict : named tuple
        Its ``outcome`` against guessing is "better", "worse", "unclear" (within chance), "unanswered" or
        "untested" (the rows are of one class). It compares the model's ``score`` on the answered rows, by
        the ``measure`` "accuracy" or "mean_cost", with the ``baseline`` of always giving the ``guess``.
    accuracy : float
        The share of all the rows that got their own label. An unsure row did not.
    baseline : float
        The accuracy of always giving the commonest label.
    log_loss : float
        The mean of -log P(the row's label).
    mean_cost : float
        The mean loss of the answered rows, by the model's costs. Without costs, a mistake costs 1.
    answered, answered_accuracy : float
        The share of the rows that are not unsure, and the accuracy among those.
    abstains : bool
        Whether the model may answer that it is unsure.
    labels : list
        The labels that occur or are predicted, sorted.
    classes : dict
        For each of `labels`, a dict of its ``precision``, ``recall``, ``f1`` and ``rows``.
    unknown : set
        The labels that the model has no class for. Their rows count as mistakes.
    positive : label or None
        The class that the next four are about: the one asked for, or else the only one with a threshold,
        or else the rarer of two. If it is None, the next three are means over the classes.
    roc_auc, average_precision : float or None
        Of a class against all the others, with the rows ranked by its log odds.
    lift : float or None
        How many times commoner the class is in the top tenth of those rows than in all of them.
    threshold_table : list of dict
        A few values of ``threshold``, each with its ``precision``, ``recall`` and ``false_positive_rate``.
        ``present`` is true for the one that decides as the model now does, if any does.
    confidence_table : list of dict
        A few values of ``min_confidence``, each with the share ``answered`` and its ``accuracy``.
    unpredicted : list
        The model's classes that occur, but that no row was given.
    advice : str
        What to do about those. It is empty if there are none.

    Examples
    --------
    >>> import tallybayes as tb
    >>> model = tb.NaiveBayes().fit(["win cash now", "lunch at noon"], ["spam", "ham"])
    >>> evaluation = model.evaluate(["cash", "at noon", "lunch", "win lunch now"], ["spam"] + ["ham"] * 3)
    >>> evaluation.accuracy, evaluation.positive, evaluation.classes["spam"]["precision"]
    (0.75, 'spam', 0.5)
    """

    def __init__(self, totals: ClassTotals, settings: Settings, positive: Label) -> None:
        self.settings, self.unknown, self._totals, pairs = settings, totals.unknown, totals, totals.pairs
        self._actual: dict[Label, float] = defaultdict(float)  # the rows by true label
        self._chosen: dict[Label, float] = defaultdict(float)  # and by predicted label
        for (true, chosen), rows in pairs.items():
            self._actual[true] += rows
            self._chosen[chosen] += rows
        self.labels = sorted_classes({*self._actual, *self._chosen} - {None})
        self.rows = as_count(sum(pairs.values()))
        self.accuracy = ratio(
            sum(rows for (true, chosen), rows in pairs.items() if true == chosen), self.rows
        )
        self.baseline = ratio(max(self._actual.values(), default=0), self.rows)
        self.log_loss = ratio(totals.log_loss, self.rows)
        self.answered = ratio(
            sum(rows for (_, chosen), rows in pairs.items() if chosen is not None), self.rows
        )
        self.answered_accuracy = ratio(self.accuracy, self.answered)
        self.classes = {
            k: retrieval(pairs.get((k, k), 0), self._chosen.get(k, 0), self._actual.get(k, 0))
            for k in self.labels
        }
        ranked = (dict(zip(own, each.split(), strict=True)) for own, each in totals.rankings.items())
        self._rankings: dict[Label, Ranking] = summed(ranked) or {}
        self.positive = self._positive(positive, sorted(self._rankings))
        self.abstains = bool(totals.abstaining)
        self.unpredicted = sorted(self._actual.keys() - self._chosen.keys() - self.unknown)
        self._worth = ratio(self.rows, totals.squares) or 1.0

    def _positive(self, asked: Label, classes: list[Label]) -> Label:
        if asked is not None:
            return classes[class_index(asked, classes, "The positive class")] if classes else None
        given = self.settings.thresholds
        if isinstance(given, dict) and len(named := by_class(given, classes)) == 1:
            return classes[named.popitem()[0]]
        return min(reversed(classes), key=lambda k: self._actual.get(k, 0)) if len(classes) == 2 else None

    def cells(self) -> list[ConfusionCell]:
        """List the filled cells of the confusion matrix, largest first, as (true, predicted, rows)."""
        index = {label: k for k, label in enumerate(self.labels)}
        pairs = ((*pair, rows) for pair, rows in self._totals.pairs.items() if pair[1] is not None)
        cells = (
            ConfusionCell(index[true], index[predicted], as_count(rows)) for true, predicted, rows in pairs
        )
        return sorted(cells, key=lambda cell: (-cell.rows, cell))

    def confusion(self) -> Array:
        """Count the answered rows by true and predicted index in `labels`. Many classes make this large."""
        cells = self.cells()
        matrix = np.zeros((len(self.labels),) * 2, np.array([0, *(cell.rows for cell in cells)]).dtype)
        for true, predicted, rows in cells:
            matrix[true, predicted] = rows
        return matrix

    def unsure(self) -> list[float]:
        """Count the rows of each of `labels` that got no answer."""
        return [as_count(self._totals.pairs.get((label, None), 0)) for label in self.labels]

    @cached_property
    def verdict(self) -> Verdict:
        losses = self.settings.losses(self.labels) if self.settings.costs else None
        return class_verdict(self.labels, self.cells(), losses, len(self._actual) > 1, self._worth)

    def accuracy_interval(self) -> tuple[float, float]:
        """Give the ends of the 95% interval of `answered_accuracy`."""
        rows = self._worth * self.rows
        return interval(rows * self.accuracy, rows * self.answered)

    @property
    def mean_cost(self) -> float:
        cells, losses = self.cells(), self.settings.losses(self.labels) if self.settings.costs else None
        cost = sum(rows * (true != k if losses is None else losses[true, k]) for true, k, rows in cells)
        return ratio(cost, sum(cell.rows for cell in cells))

    def curve(self, label: Label) -> Curve | None:
        """Give the points of a class's ROC and precision-recall curves.

        Parameters
        ----------
        label : label
            The class, which is ranked against all the others.

        Returns
        -------
        Curve or None
            Arrays from the highest threshold down: `lowest` (the threshold, in log odds), `precision`,
            `recall` and `false_positive_rate`. None unless the rows have that class and another.
        """
        actual, ranking = self._actual, self._rankings.get(label)
        if ranking is None or label not in actual or len(actual) == 1:
            return None
        # In cross-validation a fold's model may lack the class. Its rows then rank last.
        return ranking.curve().completed(actual[label], self.rows - actual[label])

    @cached_property
    def _means(self) -> list[float | None]:
        """The ROC AUC, the average precision and the lift, which share the making of each curve."""
        curves = filter(None, map(self.curve, self.labels if self.positive is None else [self.positive]))
        values = [(curve.roc_auc(), curve.average_precision(), curve.lift(0.1)) for curve in curves]
        return [sum(each) / len(each) for each in zip(*values, strict=True)] or [None] * 3

    @property
    def roc_auc(self) -> float | None:
        return self._means[0]

    @property
    def average_precision(self) -> float | None:
        return self._means[1]

    @property
    def lift(self) -> float | None:
        return self._means[2]

    @property
    def threshold_table(self) -> list[dict[str, Any]]:
        tradeoff = tradeoff_of(self, self.positive)
        return [] if tradeoff is None else [row for row in tradeoff.table() if row["threshold"] is not None]

    @cached_property
    def confidence_table(self) -> list[dict[str, Any]]:
        return confidence_table(self._totals.confidence.curve()) if self._totals.pairs else []

    @property
    def advice(self) -> str:
        return advice_on(listing(self.unpredicted), self.settings) if self.unpredicted else ""

    def to_text(self, full: bool = False) -> str:
        """Give the text that ``tallybayes evaluate`` prints.

        Parameters
        ----------
        full : bool, default=False
            Whether to list every class, the confusions and the tables of thresholds, as ``--full`` does.

        Returns
        -------
        str
            The verdict and the measures. Unless it is full, it has at most 24 lines of 80 columns.
        """
        return self._drawing().as_plain_text(self, full=full)

    def to_dict(self) -> dict[str, Any]:
        """Give the measures as plain data, with labels as strings, as `evaluate --json` prints them.

        Returns
        -------
        dict
            The measures, `classes`, `positive`, `advice`, and the results of `confusion` and `unsure`.
        """
        return {name: getattr(self, name) for name in _MEASURES} | {
            "positive": None if self.positive is None else str(self.positive),
            "classes": {str(label): measures for label, measures in self.classes.items()},
            "confusion": self.confusion().tolist(),
            "unsure": self.unsure(),
        }

    def __repr__(self) -> str:
        names = ["accuracy", "baseline", "log_loss", "roc_auc"]
        names += ["mean_cost"] * bool(self.settings.costs)
        names += ["answered", "answered_accuracy"] * any(self.unsure())
        shown = (f"{name}={value:.4f}" for name in names if (value := getattr(self, name)) is not None)
        return f"Evaluation(rows={self.rows:.10g}, {', '.join(shown)})\n{self.advice}".rstrip()


def tradeoff_of(evaluation: Evaluation, label: Label) -> Tradeoff | None:
    """Return what a class's thresholds would give, or None if the rows give it no curve."""
    if (curve := evaluation.curve(label)) is None:
        return None
    settings, totals = evaluation.settings, evaluation._totals
    hits = totals.pairs.get((label, label), 0)
    two = len(evaluation._rankings) == 2
    threshold = settings.thresholds_of([label]).get(0)
    if two and not (settings.thresholds or settings.costs or settings.min_confidence):
        threshold = 0.5
    return Tradeoff(curve, hits, evaluation._chosen.get(label, 0) - hits, threshold, two)
