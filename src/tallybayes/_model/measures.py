"""The arithmetic that evaluations of one class and of several labels share."""

import numpy as np

MOST_LOSS = -float(np.log(np.finfo(float).eps))  # as in scikit-learn, so one row cannot cost infinity


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def as_count(weight: float) -> float:
    return int(weight) if weight % 1 == 0 else float(weight)


def retrieval(right: float, predicted: float, actual: float) -> dict[str, float]:
    """A label's measures, from the rows that rightly got it, all that got it, and all that have it."""
    return {
        "precision": ratio(right, predicted),
        "recall": ratio(right, actual),
        "f1": ratio(2 * right, predicted + actual),
        "rows": as_count(actual),
    }
