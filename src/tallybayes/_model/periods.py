"""Weigh rows by their times, in a model that has a half-life.

Time is cut into periods of one half-life. A row at the end of the model's latest period weighs 1, and one
that is a period older weighs half. When the latest period changes, every count is scaled by a power of two,
which is exact. So the counts depend on which rows were learned, and not on their order.
"""

from collections import Counter
from itertools import pairwise

import numpy as np

from tallybayes._errors import InputError
from tallybayes._formats import counted
from tallybayes._types import Array

Periods = Counter[int]  # This counts the rows of each period.

FADED = 1e-100  # A class that weighs less than this is dropped, before its counts underflow.
_LONG_GAP = 10  # After so many half-lives, a row keeps a thousandth of its weight.
_MOST_STEPS_BACK = 16  # Subtraction takes what is left for zero, if that is a millionth of what was there.
_FEW_SHARE, _FEW_ROWS = 0.1, 1000  # Fewer rows than both, after a long gap, are taken for slips.


def weighed(clock: Array) -> tuple[Array, Periods]:
    """Return the weights and the periods of some rows, whose times are in half-lives."""
    ends = np.ceil(clock)
    periods, rows = np.unique(ends.astype(np.int64), return_counts=True)
    weights = np.exp2(clock - ends) * np.exp2(ends - ends.max())
    return weights, Counter(dict(zip(periods.tolist(), rows.tolist(), strict=True)))


def factor(before: Periods, after: Periods) -> float:
    """Return what counts are scaled by, when the latest of some periods gives way to the latest of others."""
    return 2.0 ** min(max(before) - max(after), 100) if before and after else 1.0


def check_gaps(periods: Periods, before: Periods | None = None) -> None:
    """Refuse a few rows that are so late that all the others would count for nothing, as a typo may be.

    A gap that the periods had `before` they gained rows is let be, since forgetting can leave one.
    """
    ordered, later, total = sorted(periods, reverse=True), 0, periods.total()
    for period, earlier in pairwise(ordered):
        later += periods[period]
        is_new = not (before and min(before) <= earlier and period <= max(before))
        if is_new and period - earlier > _LONG_GAP and later < min(_FEW_ROWS, _FEW_SHARE * total):
            raise InputError(
                f"The latest {counted(later, 'row')} would come {period - earlier:,} half-lives after the "
                f"other {total - later:,}, which would then count for nothing. Correct the latest times, or "
                "train with a longer `half_life=`."
            )


def within_reach(known: Periods, new: Periods) -> range:
    """Return the periods in which new rows are neither too old to forget, nor after a long gap."""
    latest = last = max(known, default=0)
    for period in sorted(new):
        if last < period <= last + _LONG_GAP:
            last = period
    return range(latest - _MOST_STEPS_BACK, last + 1)


def can_go_back(periods: Periods, peak: int) -> bool:
    """Say whether the counts of these periods are still exact, once those up to a later `peak` are gone."""
    return not periods or peak - max(periods) <= _MOST_STEPS_BACK
