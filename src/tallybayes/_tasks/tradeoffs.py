"""List what a few thresholds would give on some ranked rows, each written as a user would type it."""

import math
from typing import Any, NamedTuple

import numpy as np

from tallybayes._kernels.scoring import CERTAIN
from tallybayes._model.policy import ROUNDING
from tallybayes._model.settings import Threshold, threshold_between, to_log_odds
from tallybayes._tasks.measures import Curve, ratio
from tallybayes._types import Array

_TARGETS = (0.1, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)  # These recalls and precisions get rows.
_LEAST_RECALL = 0.01  # A precision that finds less than this rests on a few lucky rows.
_KEPT_HITS = 0.99  # A threshold that is rounded must still find this share of what the exact one finds.
_SHARES_ANSWERED = (0.95, 0.9, 0.8, 0.7, 0.5, 0.25)
_CLEARANCE = 1e-6  # A threshold keeps this far from a row's log odds, so that no rounding decides the row.


def _step_at(curve: Curve, threshold: Threshold) -> int:
    """Return the last step that a model with this threshold would give, or -1."""
    return curve.step_at(to_log_odds(threshold) - ROUNDING)


def _round_threshold(curve: Curve, step: int, allowed: Array) -> dict[int, Threshold]:
    """Return a threshold of few digits under the step that it gives, or nothing if there is none.

    That is `step` or one near it, with only steps that are `allowed` in between.
    """
    if (score := float(curve.lowest[step])) <= -CERTAIN / 2:
        return {}
    barred = np.concatenate([[-1], np.flatnonzero(~allowed), [len(allowed)]])
    after = barred.searchsorted(step)
    first, end = int(barred[after - 1]) + 1, int(barred[after])
    reach, clearance = 0.03 + abs(score) / 100, _CLEARANCE * max(abs(score), 1)
    floor = float(curve.highest[end]) if end < len(allowed) else -math.inf
    low, high = max(score - reach, floor + clearance), min(score + reach, curve.lowest[first] - clearance)
    if low < high:
        threshold = threshold_between(low, float(high))
        given = _step_at(curve, threshold)
        if given + 1 == len(allowed) or curve.highest[given + 1] < to_log_odds(threshold) - ROUNDING:
            return {given: threshold}
    # A ranking of very many rows merges near scores, and knows its counts only at the edges of its steps.
    near = first + np.flatnonzero(np.abs(curve.lowest[first:end] - score) <= reach)
    edges = {int(each): f"{curve.lowest[each]:.13g}" for each in near}
    given = min(edges, key=lambda each: len(edges[each]))
    threshold = f"logit:{edges[given]}"
    return {given: threshold} if _step_at(curve, threshold) == given else {}


def _where_reached(curve: Curve, shares: Array, targets: tuple[float, ...]) -> dict[int, Threshold]:
    """Return the thresholds at which some rising shares have just reached the targets, by their steps."""
    found: dict[int, Threshold] = {}
    for target in targets:
        found = _round_threshold(curve, int(shares.searchsorted(target)), shares >= target) | found
    return found


def _where_precise(curve: Curve) -> dict[int, Threshold]:
    """Return the thresholds that find most at each of a few precisions, by their steps."""
    found: dict[int, Threshold] = {}
    precision, useful = curve.precision, curve.recall >= _LEAST_RECALL
    for target in _TARGETS:
        if (allowed := useful & (precision >= target)).any() and not allowed[-1]:
            hits = curve.hits * allowed
            found = _round_threshold(curve, int(hits.argmax()), hits >= _KEPT_HITS * hits.max()) | found
    return found


class Tradeoff(NamedTuple):
    """What each threshold would give, and what the model gives now."""

    curve: Curve
    hits: float  # These are now given rightly.
    misses: float  # These are now given wrongly.
    threshold: Threshold | None  # The model has this one, though other settings may overrule it.
    any_rule_is_a_threshold: bool = False  # This holds for two classes, whatever the costs.

    def now(self) -> dict[str, Any]:
        """Return the table's present row. Its threshold is None if no threshold decides as the model does."""
        return self._row(self._present_threshold(), self.hits, self.misses, present=True)

    def table(self) -> list[dict[str, Any]]:
        """List the present row and those at round recalls and precisions, highest threshold first."""
        curve, same = self.curve, self._same_steps()
        found = _where_precise(curve) | _where_reached(curve, curve.recall, _TARGETS)
        # Of the thresholds that find the same rows, only the highest is worth listing.
        highest = {curve.hits[step]: step for step in sorted(found, reverse=True)}
        rows = [
            (curve.rows[step], self._row(found[step], curve.hits[step], curve.misses[step]))
            for step in highest.values()
            if not same[step]
        ]
        rows.append((self.hits + self.misses, self.now()))
        return [row for _, row in sorted(rows, key=lambda pair: pair[0])]

    def _row(self, threshold: Any, hits: float, misses: float, present: bool = False) -> dict[str, Any]:
        return {
            "threshold": threshold,
            "precision": ratio(hits, hits + misses),
            "recall": ratio(hits, self.curve.hits[-1]),
            "false_positive_rate": ratio(misses, self.curve.misses[-1]),
            "present": present,
        }

    def _same_steps(self) -> Array:
        """Return a mask of the steps whose counts are the present ones."""
        hits, misses = self.curve.hits, self.curve.misses
        return np.isclose(hits, self.hits, 1e-9, 0) & np.isclose(misses, self.misses, 1e-9, 0)

    def _present_threshold(self) -> Threshold | None:
        curve = self.curve
        if self.threshold is not None:
            # The threshold may lie within a step of merged scores, and then gives only part of it.
            least = to_log_odds(self.threshold) - ROUNDING
            steps = [np.count_nonzero(edge >= least) for edge in (curve.lowest, curve.highest)]
            sides = ((self.hits, curve.hits), (self.misses, curve.misses))
            bounds = ((now, *np.append(0, counts)[steps]) for now, counts in sides)
            if all(low * (1 - 1e-9) <= now <= high * (1 + 1e-9) for now, low, high in bounds):
                return self.threshold
        if self.any_rule_is_a_threshold and (same := self._same_steps()).any():
            return next(iter(_round_threshold(curve, int(same.argmax()), same).values()), None)
        return None


def confidence_table(curve: Curve) -> list[dict[str, Any]]:
    """List what a few least confidences would give, from answering every row to answering few."""
    answered, accuracy = curve.rows / curve.rows[-1], curve.precision
    thresholds = _where_reached(curve, answered, _SHARES_ANSWERED)
    every = curve.step_at(-1.5 * CERTAIN)
    thresholds[every] = 0.0
    return [
        {"min_confidence": threshold, "answered": float(answered[step]), "accuracy": float(accuracy[step])}
        for step, threshold in sorted(thresholds.items(), reverse=True)
        if step >= 0
    ]
