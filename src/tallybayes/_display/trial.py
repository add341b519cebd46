"""What the report gathers from labelled rows, a batch at a time. Its size does not grow with the rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallybayes._columns.labels import Labels
from tallybayes._columns.table import Table
from tallybayes._display.charts import colours_of
from tallybayes._display.odds import Odds
from tallybayes._display.passages import Passage, passages_of
from tallybayes._model.evaluation import Evaluation
from tallybayes._model.explanation import explain
from tallybayes._model.model import Model
from tallybayes._types import Array

MISTAKES = 10
BANDS = 10  # of confidence, in the reliability chart
_THRESHOLDS = 4096  # along a precision-recall curve
_TINY = float(np.finfo(float).tiny)
_REACH = np.arcsinh(1 - np.log(_TINY))


class Mistake(NamedTuple):
    log_odds: float  # of the wrong class against all others
    source: str
    row: int  # counted from 1
    odds: Odds  # against the true class
    passages: list[Passage]


def _log_odds(probabilities: Array) -> Array:
    """Of each class against the others. These still rank the rows whose probability has rounded to 1."""
    rows, best = np.arange(len(probabilities)), probabilities.argmax(axis=1)
    others = probabilities.copy()
    others[rows, best] = 0
    rest = 1 - probabilities
    rest[rows, best] = others.sum(axis=1)
    return np.log(np.maximum(probabilities, _TINY)) - np.log(np.maximum(rest, _TINY))


class Trial:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.evaluation = Evaluation(model.settings)
        self.bands = np.zeros((3, BANDS))  # the rows, their summed confidence, and those that were right
        # By class number: the rows of other classes and of this one, at each threshold.
        self.rankings = {k: np.zeros((2, _THRESHOLDS), np.int64) for k in colours_of(model.weights)}
        self.mistakes: list[Mistake] = []

    def add(
        self,
        table: Table,
        labels: Labels,
        probabilities: Array,
        decisions: Array,
        source: str,
        places: Sequence[int] | Array,
    ) -> None:
        """`places` holds each row's place in the file `source`."""
        classes, every = self.model.classes, np.arange(table.rows)
        self.evaluation.add(labels, classes, probabilities, decisions)
        place = {label: k for k, label in enumerate(classes)}
        truth = np.array([place.get(label, -1) for label in labels.classes], np.int64)[labels.codes]

        confidence = probabilities[every, decisions]
        band = np.minimum((confidence * BANDS).astype(np.int64), BANDS - 1)
        self.bands += [
            np.bincount(band, weights, BANDS) for weights in (None, confidence, truth == decisions)
        ]

        log_odds = _log_odds(probabilities)
        for k, counts in self.rankings.items():
            # Close together near even odds, and ever further apart out to the smallest probability.
            threshold = ((np.arcsinh(log_odds[:, k]) / _REACH + 1) * _THRESHOLDS / 2).astype(np.int64)
            counts += np.bincount(threshold + _THRESHOLDS * (truth == k), None, counts.size).reshape(2, -1)

        sureness = log_odds[every, decisions]
        wrong = np.flatnonzero((truth != decisions) & (truth >= 0))
        for row in wrong[np.argsort(-sureness[wrong], kind="stable")[:MISTAKES]].tolist():
            if len(self.mistakes) == MISTAKES and sureness[row] <= self.mistakes[-1].log_odds:
                break
            one = table[row : row + 1]
            odds = Odds(explain(self.model, one)[0], rival=classes[truth[row]])
            (passages,) = passages_of(self.model, one)
            self.mistakes.append(Mistake(sureness[row], source, int(places[row]) + 1, odds, passages))
            self.mistakes = sorted(self.mistakes, key=lambda mistake: -mistake.log_odds)[:MISTAKES]
