"""Short tables of what thresholds would give. Each row is measured at its threshold as that is written."""

from typing import Any

import numpy as np

from tallybayes._kernels.decisions import CERTAIN
from tallybayes._model.ranking import Curve
from tallybayes._model.settings import Threshold, threshold_between, to_log_odds
from tallybayes._types import Array

_RECALLS = np.array([0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])
_SHARES_ANSWERED = np.array([0.95, 0.9, 0.8, 0.7, 0.5, 0.25])


def _round_thresholds(curve: Curve, shares: Array, targets: Array) -> dict[int, Threshold]:
    """By their steps, thresholds of few digits at which `shares` have just reached the targets."""
    found: dict[int, Threshold] = {}
    for step in shares.searchsorted(targets).tolist():
        if (score := float(curve.lowest[step])) > -CERTAIN / 2:
            # The margin keeps rounding from deciding the rows that lie just at the threshold.
            threshold = threshold_between(score - 0.03 - abs(score) / 100, score - 1e-6 * max(abs(score), 1))
            found.setdefault(curve.step_at(to_log_odds(threshold)), threshold)
    return found


def threshold_table(curve: Curve) -> list[dict[str, Any]]:
    """For one class, from the highest threshold down."""
    measures = {name: getattr(curve, name) for name in ("precision", "recall", "false_positive_rate")}
    return [
        {"threshold": threshold} | {name: float(values[step]) for name, values in measures.items()}
        for step, threshold in _round_thresholds(curve, curve.recall, _RECALLS).items()
    ]


def confidence_table(curve: Curve) -> list[dict[str, Any]]:
    """From answering every row that has a favourite class, to answering few."""
    answered, accuracy = curve.rows / curve.rows[-1], curve.precision
    thresholds = _round_thresholds(curve, answered, _SHARES_ANSWERED)
    every = curve.step_at(-1.5 * CERTAIN)
    thresholds[every] = 0.0
    return [
        {"min_confidence": threshold, "answered": float(answered[step]), "accuracy": float(accuracy[step])}
        for step, threshold in sorted(thresholds.items(), reverse=True)
        if step >= 0
    ]
