"""What a trial says about a model: its measures beside their baselines, and how far each can be trusted."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallybayes._display.charts import Frame, Scale
from tallybayes._display.trial import BANDS, Trial
from tallybayes._types import Array

_Z = 1.959964  # of a 95% interval
_ENOUGH_ROWS = 100  # to vouch for the probabilities
_TOLERATED_GAP = 0.02  # between confidence and accuracy, beyond what chance explains
_FLUKE = 0.001  # at most the chance that a calibrated model makes a mistake that is called extreme


def interval(right: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    middle = (right + _Z**2 / 2) / (rows + _Z**2)
    reach = _Z * math.sqrt(right * (rows - right) / rows + _Z**2 / 4) / (rows + _Z**2)
    return middle - reach if right else 0.0, middle + reach if right < rows else 1.0


class Band(NamedTuple):
    """The rows whose predictions were made with about the same confidence."""

    start: float
    end: float
    rows: int
    confidence: float
    accuracy: float
    low: float
    high: float


class Curve(NamedTuple):
    recall: Array
    precision: Array
    average_precision: float


def precision_recall(counts: Array) -> Curve:
    """From the rows of other classes and of one class, at each threshold from the lowest up."""
    others, own = counts[:, counts.any(axis=0)][:, ::-1]
    precision = own.cumsum() / (own + others).cumsum()
    recall = own.cumsum() / own.sum()
    # A precision holds for all the recall that its threshold gains, so the curve goes in steps.
    steps = np.append(0, recall).repeat(2)[1:-1], precision.repeat(2)
    return Curve(*steps, float(precision @ own / own.sum()))


class Findings:
    square = Frame(Scale(0, 1, 52, 452), Scale(0, 1, 270, 10))

    def __init__(self, trial: Trial, seen_before: bool = False) -> None:
        model, measures = trial.model, trial.evaluation.measures()
        self.measures, self.rows, self.mistakes = measures, measures["rows"], trial.mistakes
        self.labels: list[str] = list(measures["classes"])
        self.evaluation = trial.evaluation
        self.cells = trial.evaluation.cells()
        self.confusions = [cell for cell in self.cells if cell.true != cell.predicted]
        self.actual = np.array([own["rows"] for own in measures["classes"].values()])
        self.wrong = sum(cell.rows for cell in self.confusions)
        self.low, self.high = interval(self.rows - self.wrong, self.rows)

        self.majority = self.labels[self.actual.argmax()]
        shares = self.actual[self.actual > 0] / self.rows
        self.baseline_log_loss = float(shares @ np.log(1 / shares))

        present = {label: own for label, own in measures["classes"].items() if own["rows"]}
        learned = dict.fromkeys(map(str, model.classes))
        self.tested = len(present)
        self.mean_recall = sum(own["recall"] for own in present.values()) / len(present)
        self.unknown = [label for label in present if label not in learned]
        self.untested = [label for label in learned if label not in present]
        self.weakest = sorted(present, key=lambda label: present[label]["recall"])
        self.missed = [label for label in self.weakest if present[label]["recall"] < 0.5 and label in learned]
        self.seen_before = seen_before

        self.bands = [
            Band(b / BANDS, (b + 1) / BANDS, int(rows), summed / rows, right / rows, *interval(right, rows))
            for b, (rows, summed, right) in enumerate(trial.bands.T.tolist())
            if rows
        ]
        self.confidence = trial.bands[1].sum() / self.rows
        self.gap = np.abs(trial.bands[1] - trial.bands[2]).sum() / self.rows
        self.extreme_odds = self.rows / _FLUKE
        self.curves = {k: precision_recall(counts) for k, counts in trial.rankings.items() if counts[1].any()}

    @cached_property
    def baseline_cost(self) -> float:
        """Of the cheapest fixed answer."""
        return float((self.actual @ self.evaluation.settings.losses(self.labels)).min() / self.rows)

    def calibration(self) -> str:
        """One of "over", "under", "extreme", "unknown" and "sound"."""
        over = sum(band.rows * max(band.confidence - band.high, 0) for band in self.bands)
        under = sum(band.rows * max(band.low - band.confidence, 0) for band in self.bands)
        # A small bias in one direction can hide within every band's interval, but not within the whole's.
        over = max(over, self.rows * (self.confidence - self.high))
        under = max(under, self.rows * (self.low - self.confidence))
        if over + under > _TOLERATED_GAP * self.rows:
            return "over" if over > under else "under"
        if self.mistakes and self.mistakes[0].log_odds > math.log(self.extreme_odds):
            return "extreme"
        return "sound" if self.rows >= _ENOUGH_ROWS and self.gap < 0.05 else "unknown"
