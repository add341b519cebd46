"""Measure a multi-label model against the true labels, a batch at a time and in bounded memory."""

from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from tallybayes._columns.labels import sorted_classes
from tallybayes._columns.table import Table
from tallybayes._dataset.base import added
from tallybayes._drawn import Drawn
from tallybayes._model.scorer import likeliest
from tallybayes._tasks.evaluation.verdict import label_verdict
from tallybayes._tasks.measures import MOST_LOSS, as_count, ratio, retrieval
from tallybayes._tasks.scoring import Scored, truth_of
from tallybayes._types import Array, Label

RANKS = (1, 3, 5)


@dataclass
class LabelTotals:
    """What is counted of each batch, and added up."""

    rows: float = 0.0
    squares: float = 0.0  # the sum of the squares of the rows' weights
    exact: float = 0.0
    loss: float = 0.0
    by_rank: Array = field(default_factory=partial(np.zeros, (2, max(RANKS))))  # right, given
    by_label: dict[Label, Array] = field(default_factory=dict)  # right, given, true
    unknown: set[Label] = field(default_factory=set)

    @classmethod
    def of(cls, batch: Scored) -> "LabelTotals":
        scorer, labels = batch.scorer, batch.rows.labels
        sorted_classes({*scorer.classes, *labels.classes})  # which refuses labels of another type
        chunks = scorer.each_chunk(batch.rows.table, partial(_count, batch), batch.n_jobs)
        total = reduce(added, (part for part, _ in chunks), cls())
        sums = sum((by_label for _, by_label in chunks), np.zeros((2, len(scorer.classes))))
        total.by_label = {scorer.classes[k]: np.append(sums[:, k], 0) for k in np.flatnonzero(sums[1])}
        weights = zip(labels.classes, labels.totals(), strict=True)
        true = {label: np.array([0, 0, weight]) for label, weight in weights if weight}
        added(total.by_label, true)
        total.unknown = true.keys() - scorer.classes
        return total


class MultiLabelEvaluation(Drawn):
    """How well a multi-label model labels some rows. With sample weights, every count is a sum of weights.

    It prints as ``tallybayes evaluate`` does, on one screen, and `to_text` can give the rest.

    Attributes
    ----------
    rows : int or float
        The number of rows.
    verdict : named tuple
        Its ``outcome`` against guessing is "better", "worse", "unclear" (within chance) or "untested" (all
        rows have the same labels). It compares the ``score``, which is the micro F1, with the ``baseline``
        of always giving the commonest labels, the ``guess``.
    micro_precision, micro_recall, micro_f1 : float
        Over all pairs of a row and a label, so that common labels count for more.
    macro_f1 : float
        The mean F1 of the labels that occur or are given, each of which counts alike.
    precision_at, recall_at : dict
        For k of 1, 3 and 5: the true labels among each row's k likeliest, as a share of those k, and as a
        share of all the true labels. Neither depends on the thresholds.
    exact_match : float
        The share of the rows that are given exactly their labels.
    log_loss : float
        A row's mean loss, summed over the model's labels.
    labels : dict
        For each label that occurs or is given, a dict of its ``precision``, ``recall``, ``f1``, the
        ``rows`` that have it, and how many it was ``given`` to.
    unknown : set
        The labels that the model has not learned. Each of their rows counts as a miss.
    """

    def __init__(self, totals: LabelTotals) -> None:
        self.rows, self.unknown = as_count(totals.rows), totals.unknown
        self.exact_match, self.log_loss = ratio(totals.exact, self.rows), ratio(totals.loss, self.rows)
        self._counts = counts = {label: totals.by_label[label] for label in sorted_classes(totals.by_label)}
        self.labels = {label: retrieval(*own) | {"given": as_count(own[1])} for label, own in counts.items()}
        self.macro_f1 = ratio(sum(own["f1"] for own in self.labels.values()), len(counts))
        micro = retrieval(*sum(counts.values(), np.zeros(3)))
        self.micro_precision, self.micro_recall, self.micro_f1, true = micro.values()
        right, given = totals.by_rank.cumsum(axis=1)
        self.precision_at = {k: ratio(right[k - 1], given[k - 1]) for k in RANKS}
        self.recall_at = {k: ratio(right[k - 1], true) for k in RANKS}
        self.verdict = label_verdict(counts, totals.rows, ratio(totals.rows, totals.squares) or 1.0)

    def to_text(self, full: bool = False) -> str:
        """Give the text that ``tallybayes evaluate`` prints.

        Parameters
        ----------
        full : bool, default=False
            Whether to list every label, and the precision and recall at k, as ``--full`` does.

        Returns
        -------
        str
            The verdict and the measures. Unless it is full, it has at most 24 lines of 80 columns.
        """
        return self._drawing().as_plain_text(self, full=full)

    def to_dict(self) -> dict[str, Any]:
        """Give the measures as plain data, with strings for keys, as ``evaluate --json`` prints them."""
        whole = ("rows", "micro_f1", "macro_f1", "micro_precision", "micro_recall", "exact_match", "log_loss")
        keyed = ("precision_at", "recall_at", "labels")
        return {name: getattr(self, name) for name in whole} | {
            name: {str(key): value for key, value in getattr(self, name).items()} for name in keyed
        }

    def __repr__(self) -> str:
        return str(self)


def label_counts(evaluation: MultiLabelEvaluation) -> dict[Label, Array]:
    """Return, for each label, the rows that rightly got it, that got it, and that have it."""
    return evaluation._counts


def _count(batch: Scored, chunk: Table, rows: slice) -> tuple[LabelTotals, Array]:
    """Return a chunk's measures of whole rows, and by label the weight given it rightly and at all."""
    scorer, sets = batch.scorer, batch.rows.labels.select(rows)
    log_odds, truth, weights = scorer.scores(chunk), truth_of(sets, scorer.classes), sets.row_weights()
    i, k = scorer.policy.reached(log_odds).nonzero()
    right = truth[i, k]

    part = LabelTotals(float(weights.sum()), float(np.square(weights).sum()))
    mistakes = np.diff(sets.bounds) + np.bincount(i, 1 - 2 * right, chunk.rows)
    part.exact = float(weights @ (mistakes == 0))
    hits = weights @ np.take_along_axis(truth, likeliest(log_odds, max(RANKS)), axis=1)
    part.by_rank[0, : len(hits)], part.by_rank[1, : len(hits)] = hits, part.rows
    log_odds[truth] *= -1
    part.loss = float(weights @ np.log1p(np.exp(np.minimum(log_odds, MOST_LOSS))).sum(axis=1))
    given = weights[i] * right, weights[i]
    return part, np.array([np.bincount(k, each, len(scorer.classes)) for each in given])
