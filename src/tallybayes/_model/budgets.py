"""Thresholds that keep a budget on new rows, with a stated confidence.

A threshold that just meets a budget on the rows that chose it misses it on new rows about half the time. So
each candidate must pass a binomial test: were it over budget, so few errors would seldom have been seen.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tallybayes._errors import InputError, quoted
from tallybayes._model.ranking import Curve
from tallybayes._model.settings import Threshold, threshold_between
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
    name: str  # one of the keys of _MEASURES
    target: float

    @classmethod
    def among(cls, **given: Any) -> "Budget":
        """The one that is not None."""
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
        """That can pass the test, and only if none of them is an error."""
        return math.ceil(math.log(risk) / math.log1p(-self.error_rate))

    def rows_that_count(self, curve: Curve) -> int:
        """Those that `fewest_rows` is about."""
        counts = {"max_fpr": curve.misses, "min_accuracy": curve.rows}.get(self.name, curve.hits)
        return int(counts.max(initial=0))

    def _chances(self, errors: Array, rows: Any) -> Array:
        """Of so few errors or fewer, at exactly the budget's rate."""
        from scipy.special import bdtr

        return bdtr(errors, np.asarray(rows, np.int64), self.error_rate)

    def step(self, curve: Curve) -> int | None:
        """The cheapest step of the curve that passes, with -1 for a threshold above every row, or None."""
        if self.rows_that_count(curve) < self.fewest_rows():
            return None
        # These two only rise or only fall with the threshold, so one test at the full risk covers all steps.
        if self.name == "max_fpr":
            return int(np.count_nonzero(self._chances(curve.misses, curve.misses[-1]) <= _RISK)) - 1
        if self.name == "min_recall":
            return int(np.argmax(self._chances(curve.hits[-1] - curve.hits, curve.hits[-1]) <= _RISK))
        return self._last_precise_step(curve)

    def _last_precise_step(self, curve: Curve) -> int | None:
        """Precision can pass by luck at any of many steps, so the risk is shared out: the fallback procedure.

        Steps are tested from the top down, in runs that double in size. Each run has an equal share of the
        risk, stops at its first failure, and hands all that it holds to the next run if it has none.
        """
        runs = int(math.log2(self.rows_that_count(curve) / self.fewest_rows())) + 1
        sizes = self.fewest_rows(_RISK / runs) * 2 ** np.arange(runs)
        starts = curve.rows.searchsorted(sizes).tolist()
        chances, risk, best = self._chances(curve.misses, curve.rows), 0.0, None
        for start, end in zip(starts, [*starts[1:], len(chances)], strict=True):
            risk += _RISK / runs
            passed = int(np.argmax(np.append(chances[start:end] > risk, True)))
            best = start + passed - 1 if passed else best
            risk = risk if passed == end - start else 0.0
        return best

    def times_more_rows(self, curve: Curve) -> int | None:
        """How many times these rows would pass, if the others were like them. None if no number would."""
        # A few lucky rows at the top would pass if they were multiplied, but are no reason to expect it.
        first = int(curve.rows.searchsorted(self.fewest_rows() / 2))
        rest = Curve(*(side[first:] for side in curve))
        for times in (2, 3, 5, 10, 20, 50, 100):
            if self.step(rest._replace(hits=times * rest.hits, misses=times * rest.misses)) is not None:
                return times
        return None


def threshold_after(curve: Curve, step: int) -> Threshold:
    """One that this step reaches and the next does not: clear of both, and near even odds if it can be."""
    high = float(curve.lowest[step]) if step >= 0 else math.inf
    low = float(curve.highest[step + 1]) if step + 1 < len(curve.highest) else -math.inf
    margin = min(high - low, 2 + min(abs(low), abs(high)) / 10) / 4
    middle = min(max(0.0, low + 2 * margin), high - 2 * margin)
    return threshold_between(middle - margin, middle + margin)
