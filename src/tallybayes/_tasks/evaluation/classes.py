"""Measure predictions of one class a row against the labels, a batch at a time and in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.column import ArrayColumn
from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._drawn import Drawn
from tallybayes._errors import listing
from tallybayes._model.policy import Policy, log_odds_of
from tallybayes._model.settings import Settings, by_class, class_index
from tallybayes._tasks.measures import (
    MOST_KEYS,
    MOST_LOSS,
    Curve,
    Ranking,
    as_count,
    confidence_table,
    ratio,
    retrieval,
    threshold_table,
)
from tallybayes._tasks.scoring import truth_of
from tallybayes._types import Array, Label

_MOST_RANKED = 1000  # with more classes than this, only the positive one is ranked
_ALL_KEYS = 2**21  # shared between the classes' rankings
_MEASURES = (
    *("rows", "accuracy", "baseline", "log_loss", "mean_cost", "answered", "answered_accuracy"),
    *("roc_auc", "average_precision", "lift", "threshold_table", "confidence_table", "advice"),
)


class ConfusionCell(NamedTuple):
    """A cell of the confusion matrix. Classes go by their index in the evaluation's `labels`."""

    true: int
    predicted: int
    rows: float


class EvaluationTotals:
    """What is counted of each batch, and added up."""

    def __init__(self, settings: Settings, positive: Label = None) -> None:
        self.settings, self.positive = settings, positive
        self.unknown: set[Label] = set()
        # By true label and predicted label. The prediction of an unsure row is None, which is never a class.
        self.pairs: defaultdict[tuple[Label, Label], float] = defaultdict(float)
        self.log_loss = 0.0
        self.rankings: defaultdict[Label, Ranking] = defaultdict(Ranking)  # by each class's log odds
        self.confidence = Ranking()  # by the favourite's log odds; a hit is a right answer

    def count(self, labels: Labels, policy: Policy, log_probabilities: Array) -> None:
        if labels.weights is not None and not labels.weights.all():
            rows = np.flatnonzero(labels.weights)
            labels, log_probabilities = labels.take(rows), log_probabilities[rows]
        classes, weights, truth = policy.classes, labels.weights, truth_of(labels, policy.classes)
        self.unknown |= set(labels.classes).difference(classes)
        own = np.where(truth >= 0, log_probabilities[np.arange(len(truth)), truth], -np.inf)
        own = np.maximum(own, -MOST_LOSS)
        self.log_loss -= float((own if weights is None else own * weights).sum())

        log_odds = log_odds_of(log_probabilities, len(classes))
        favourites, confidence = policy.favourites(log_odds, np.exp(log_probabilities))
        answers = [*classes, None]
        pairs = ArrayColumn(labels.codes * len(answers) + policy.answer(favourites, confidence))
        codes, cells = pairs.distinct()
        for cell, weight in zip(cells, np.bincount(codes, weights).tolist(), strict=True):
            self.pairs[labels.classes[cell // len(answers)], answers[cell % len(answers)]] += weight

        self.confidence.add(confidence, favourites == truth, weights)
        few = len(classes) <= _MOST_RANKED
        ranked = range(len(classes)) if few else by_class({self.positive: None}, classes)
        for k in ranked:
            ranking = Ranking(min(MOST_KEYS, _ALL_KEYS // len(ranked)))
            ranking.add(log_odds[:, k], truth == k, weights)
            self.rankings[classes[k]].absorb(ranking)

    def absorb(self, other: "EvaluationTotals") -> None:
        for pair, weight in other.pairs.items():
            self.pairs[pair] += weight
        for label, ranking in other.rankings.items():
            self.rankings[label].absorb(ranking)
        self.confidence.absorb(other.confidence)
        self.log_loss += other.log_loss
        self.unknown |= other.unknown

    def evaluation(self) -> "Evaluation":
        return Evaluation(self)


class Evaluation(Drawn):
    """How well a model predicts some labelled rows. `evaluate` and `cross_validate` return one.

    Predictions follow the model's costs and thresholds. With sample weights, every count is a sum of weights.
    A measure that the rows cannot give, such as the ROC AUC of one class alone, is None.

    Attributes
    ----------
    rows : int or float
        The number of rows.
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
    confidence_table : list of dict
        A few values of ``min_confidence``, each with the share ``answered`` and its ``accuracy``.
    advice : str
        What to do about classes that no row was given. It is empty if there are none.

    Examples
    --------
    >>> import tallybayes as tb
    >>> model = tb.NaiveBayes().fit(["win cash now", "lunch at noon"], ["spam", "ham"])
    >>> evaluation = model.evaluate(["cash", "at noon", "lunch", "win lunch now"], ["spam"] + ["ham"] * 3)
    >>> evaluation.accuracy, evaluation.positive, evaluation.classes["spam"]["precision"]
    (0.75, 'spam', 0.5)
    """

    def __init__(self, totals: EvaluationTotals) -> None:
        self.settings, self.unknown = totals.settings, totals.unknown
        self._totals, self._pairs, self._rankings = totals, totals.pairs, totals.rankings

    @property
    def labels(self) -> list[Label]:
        return sorted_classes({label for pair in self._pairs for label in pair} - {None})

    def cells(self) -> list[ConfusionCell]:
        """List the filled cells of the confusion matrix, largest first, as (true, predicted, rows)."""
        index = {label: k for k, label in enumerate(self.labels)}
        pairs = ((*pair, rows) for pair, rows in self._pairs.items() if pair[1] is not None)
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
        return [as_count(self._pairs.get((label, None), 0)) for label in self.labels]

    def _by_label(self, side: int) -> Counter[Label]:
        """Count the rows by true label (side 0), or by predicted label (side 1)."""
        totals: Counter[Label] = Counter()
        for pair, rows in self._pairs.items():
            totals[pair[side]] += rows  # type: ignore[assignment]
        return totals

    @property
    def rows(self) -> float:
        return as_count(sum(self._pairs.values()))

    @property
    def accuracy(self) -> float:
        return ratio(sum(rows for (true, chosen), rows in self._pairs.items() if true == chosen), self.rows)

    @property
    def baseline(self) -> float:
        return ratio(max(self._by_label(0).values(), default=0), self.rows)

    @property
    def log_loss(self) -> float:
        return ratio(self._totals.log_loss, self.rows)

    @property
    def answered(self) -> float:
        return ratio(sum(rows for (_, chosen), rows in self._pairs.items() if chosen is not None), self.rows)

    @property
    def answered_accuracy(self) -> float:
        return ratio(self.accuracy, self.answered)

    @property
    def mean_cost(self) -> float:
        cells, losses = self.cells(), self.settings.losses(self.labels) if self.settings.costs else None
        cost = sum(rows * (true != k if losses is None else losses[true, k]) for true, k, rows in cells)
        return ratio(cost, sum(cell.rows for cell in cells))

    @property
    def classes(self) -> dict[Label, dict[str, float]]:
        actual, chosen = self._by_label(0), self._by_label(1)
        return {k: retrieval(self._pairs.get((k, k), 0), chosen[k], actual[k]) for k in self.labels}

    @property
    def positive(self) -> Label:
        classes, actual = sorted(self._rankings), self._by_label(0)
        if self._totals.positive is not None:
            return (
                classes[class_index(self._totals.positive, classes, "The positive class")]
                if classes
                else None
            )
        given = self.settings.thresholds
        if isinstance(given, dict) and len(named := by_class(given, classes)) == 1:
            return classes[named.popitem()[0]]
        return min(reversed(classes), key=actual.__getitem__) if len(classes) == 2 else None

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
        return self._curve(label, self._by_label(0))

    def _curve(self, label: Label, actual: Counter[Label]) -> Curve | None:
        if label not in self._rankings or label not in actual or len(actual) == 1:
            return None
        # In cross-validation a fold's model may lack the class. Its rows then rank last.
        return self._rankings[label].curve().completed(actual[label], actual.total() - actual[label])

    def _mean(self, measure: Callable[[Curve], float]) -> float | None:
        actual, positive = self._by_label(0), self.positive
        curves = (self._curve(label, actual) for label in (self.labels if positive is None else [positive]))
        values = [measure(curve) for curve in curves if curve is not None]
        return sum(values) / len(values) if values else None

    @property
    def roc_auc(self) -> float | None:
        return self._mean(Curve.roc_auc)

    @property
    def average_precision(self) -> float | None:
        return self._mean(Curve.average_precision)

    @property
    def lift(self) -> float | None:
        return self._mean(lambda curve: curve.lift(0.1))

    @property
    def threshold_table(self) -> list[dict[str, Any]]:
        curve = self.curve(self.positive)
        return [] if curve is None else threshold_table(curve)

    @property
    def confidence_table(self) -> list[dict[str, Any]]:
        return confidence_table(self._totals.confidence.curve()) if self._pairs else []

    @property
    def advice(self) -> str:
        never = sorted(self._by_label(0).keys() - self._by_label(1).keys() - self.unknown)
        if not never:
            return ""
        start = f"No row was predicted as {listing(never)}."
        if self.settings.thresholds or self.settings.min_confidence:
            return f"{start} The model's threshold may be too high for that: lower it, or choose it again."
        return (
            f"{start} A rare class is seldom the likeliest, even where the model ranks it well. To find its "
            "rows, give it a threshold: use `choose_threshold` with `positive=` and a budget such as "
            "`min_recall=0.8`. Costs or uniform priors also favour it."
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the measures as plain data, with labels as strings, as `evaluate --json` prints them.

        Returns
        -------
        dict
            The attributes but `labels` and `unknown`, and the results of `confusion` and `unsure`.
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
