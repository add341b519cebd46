"""What the report gathers from labelled rows. It adds up batch by batch, and does not grow with the rows."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.labels import Labels
from tallybayes._columns.table import Table
from tallybayes._display.calibration import BANDS, count_bands
from tallybayes._model.evaluation import EvaluationTotals, truth_of
from tallybayes._model.model import Model
from tallybayes._model.policy import Policy, log_odds_of
from tallybayes._types import Array, Label

MOST_MISTAKES = 30


class RowName(NamedTuple):
    """How a reader finds a row."""

    source: str
    number: int  # counted from 1
    kept: dict[str, Any]  # by column


class Mistake(NamedTuple):
    kind: tuple[int, int]  # the true class and the predicted one
    log_odds: float  # of the predicted class against all the others
    name: RowName
    row: Table


def _in_turns(kinds: list[Any], log_odds: list[float]) -> list[int]:
    """The mistakes to keep: the surest of each kind, then the second surest of each, and so on."""
    seen: Counter[Any] = Counter()
    turns = {}
    for i in sorted(range(len(kinds)), key=lambda i: -log_odds[i]):
        turns[i] = seen[kinds[i]]
        seen[kinds[i]] += 1
    return sorted(turns, key=turns.__getitem__)[:MOST_MISTAKES]


class ReportTotals:
    def __init__(self, model: Model, positive: Label = None) -> None:
        self.measures = EvaluationTotals(model.settings, positive)
        self.likeliest = np.zeros((3, BANDS))  # as `count_bands` counts each row's likeliest class
        self.by_class = np.zeros((len(model.classes), 3, BANDS))
        self.mistakes: list[Mistake] = []

    def count(
        self, policy: Policy, table: Table, labels: Labels, logs: Array, name: Callable[[int], RowName]
    ) -> None:
        """`logs` are the rows' log probabilities."""
        self.measures.count(labels, policy, logs)
        truth, probabilities, weights = truth_of(labels, policy.classes), np.exp(logs), labels.weights
        self.likeliest += count_bands(probabilities.max(axis=1), logs.argmax(axis=1) == truth, weights)
        for k, counts in enumerate(self.by_class):
            counts += count_bands(probabilities[:, k], truth == k, weights)

        decisions = policy.decide(logs, probabilities)
        wrong = (truth != decisions) & (truth >= 0) & (decisions != policy.unsure)
        rows = np.flatnonzero(wrong if weights is None else wrong & (weights > 0))
        kinds = list(zip(truth[rows].tolist(), decisions[rows].tolist(), strict=True))
        log_odds = log_odds_of(logs[rows], logs.shape[1])[np.arange(len(rows)), decisions[rows]].tolist()
        kept = _in_turns(kinds, log_odds)
        self._keep([Mistake(kinds[i], log_odds[i], name(int(rows[i])), table[rows[[i]]]) for i in kept])

    def absorb(self, other: "ReportTotals") -> None:
        self.measures.absorb(other.measures)
        self.likeliest += other.likeliest
        self.by_class += other.by_class
        self._keep(other.mistakes)

    def _keep(self, mistakes: list[Mistake]) -> None:
        every = self.mistakes + mistakes
        kept = _in_turns([each.kind for each in every], [each.log_odds for each in every])
        self.mistakes = [every[i] for i in kept]
