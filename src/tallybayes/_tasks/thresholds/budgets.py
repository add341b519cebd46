"""Find thresholds that keep a budget on new rows, with a stated confidence.

A threshold that just meets a budget on the rows that chose it misses it on new rows about half the time. So
each candidate must pass a binomial test: were it over budget, so few errors would seldom have been seen.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._model.settings import Threshold, threshold_between
from tallybayes._tasks.measures import Curve
from tallybayes._types import Array

CONFIDENCE = 0.9
_RISK = 1 - CONFIDENCE
_MEASURES = {
    "max_fpr": "a false-positive rate of at most",
    "min_precision": "a precision of at least",
    "min_recall": "a recall of at least",
    "min_accuracy": "an accuracy among the answered rows of at least",
}


class Budget(NamedTuple):
    """A bound on one measure, which new rows are to keep."""

    name: str  # one of the keys of _MEASURES
    target: float

    @classmethod
    def among(cls, **given: Any) -> "Budget":
        """Return the one budget whose target is not None, or raise."""
        chosen = [(name, target) for name, target in given.items() if target is not None]
        if len(chosen) != 1:
            raise InputError(
                f"Give one budget, not {len(chosen)}: the greatest false-positive rate, or the least "
                "precision, recall or accuracy."
            )
        name, target = chosen[0]
        if not (isinstance(target, Real) and 0 < float(target) < 1):
            raise InputError(
                f"A budget is a share above 0 and below 1, such as 0.05 for 5%, not {quoted(target)}. "
                "No number of rows can promise that there will never be a mistake."
            )
        return cls(name, float(target))

    def __str__(self) -> str:
        return f"{_MEASURES[self.name]} {100 * self.target:.10g}%"

    @property
    def error_rate(self) -> float:
        return self.target if self.name == "max_fpr" else 1 - self.target

    def fewest_rows(self, risk: float = _RISK) -> int:
        """Return the smallest sample that passes the binomial test with no errors."""
        return math.ceil(math.log(risk) / math.log1p(-self.error_rate))

    def rows_that_count(self, curve: Curve) -> int:
        """Count the rows that are the test's sample, such as the positive ones for a budget of recall."""
        counts = {"max_fpr": curve.misses, "min_accuracy": curve.rows}.get(self.name, curve.hits)
        return int(counts.max(initial=0))

    def _chances(self, errors: Array, rows: Any, clump: Any) -> Array:
        """Return the binomial chance of so few errors or fewer, at exactly the budget's rate."""
        from scipy.special import betainc

        right = np.maximum((rows - errors) / clump, np.finfo(float).tiny)
        return betainc(right, errors / clump + 1, 1 - self.error_rate)

    def step(self, curve: Curve, clump: Any = 1) -> int | None:
        """Return the curve's cheapest step that passes, with -1 for a threshold above every row, or None.

        Where `clump` of the curve's cases may be right or wrong together, they count as one.
        """
        if self.rows_that_count(curve) < self.fewest_rows():
            return None
        # These two only rise or only fall with the threshold, so one test at the full risk covers all steps.
        if self.name == "max_fpr":
            return int(np.count_nonzero(self._chances(curve.misses, curve.misses[-1], clump) <= _RISK)) - 1
        if self.name == "min_recall":
            passed = self._chances(curve.hits[-1] - curve.hits, curve.hits[-1], clump) <= _RISK
            return int(passed.argmax()) if passed.any() else None
        return self._last_precise_step(curve, clump)

    def _last_precise_step(self, curve: Curve, clump: Any) -> int | None:
        """Return the lowest step whose precision passes, by the fallback procedure.

        Precision can pass by luck at any of many steps, so the risk is shared out.
        Steps are tested from the top down, in runs that double in size. Each run has an equal share of the
        risk, stops at its first failure, and hands all that it holds to the next run if it has none.
        """
        runs = int(math.log2(self.rows_that_count(curve) / self.fewest_rows())) + 1
        sizes = self.fewest_rows(_RISK / runs) * 2 ** np.arange(runs)
        starts = curve.rows.searchsorted(sizes).tolist()
        chances, risk, best = self._chances(curve.misses, curve.rows, clump), 0.0, None
        for start, end in zip(starts, [*starts[1:], len(chances)], strict=True):
            risk += _RISK / runs
            passed = int(np.argmax(np.append(chances[start:end] > risk, True)))
            best = start + passed - 1 if passed else best
            risk = risk if passed == end - start else 0.0
        return best

    def times_more_rows(self, curve: Curve, clump: Any = 1) -> int | None:
        """Return how many times as many such rows would pass the test, or None if no number would."""
        # A few lucky rows at the top would pass if they were multiplied, but are no reason to expect it.
        first = int(curve.rows.searchsorted(self.fewest_rows() / 2))
        rest = Curve(*(side[first:] for side in curve))
        clump = np.broadcast_to(clump, len(curve.rows))[first:]
        for times in (2, 3, 5, 10, 20, 50, 100):
            if (
                self.step(rest._replace(hits=times * rest.hits, misses=times * rest.misses), clump)
                is not None
            ):
                return times
        return None


def threshold_after(curve: Curve, step: int) -> Threshold:
    """Return a threshold between this step and the next: clear of both, and near even odds if it can be."""
    high = float(curve.lowest[step]) if step >= 0 else math.inf
    low = float(curve.highest[step + 1]) if step + 1 < len(curve.highest) else -math.inf
    margin = min(high - low, 2 + min(abs(low), abs(high)) / 10) / 4
    middle = min(max(0.0, low + 2 * margin), high - 2 * margin)
    return threshold_between(middle - margin, middle + margin)
