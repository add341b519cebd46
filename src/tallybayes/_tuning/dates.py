"""The reading of a date, which must hold for rows that come after all those of the sample."""

import numpy as np

from tallybayes._columns.dates import DAY, WEEK, YEAR, part_of, seconds
from tallybayes._families.tuned_tables import TunedDate
from tallybayes._model.block import Block
from tallybayes._terms.layout import Bins, calendar_bins
from tallybayes._tuning.columns import Coded, ColumnReading, choose_bins, for_bins, most_bins
from tallybayes._tuning.sample import Sample
from tallybayes._types import Array

_CYCLES = {"hour": DAY, "weekday": WEEK, "month": YEAR}
_FEWEST_CYCLES = 1.25
_STRAY_SHARE = 0.002  # of the dates, the latest, which may be slips or stand for "never"


def _position_bins(moments: Array, most: int, day_first: bool | None) -> Bins:
    """The last bin begins where the sample ends."""
    end = np.quantile(moments, 1 - _STRAY_SHARE, method="higher")
    edges = choose_bins(moments[moments <= end], most).edges
    return Bins(np.unique([*np.ceil(edges), end + 1]), part="time", day_first=day_first, lenient=True)


def for_date(block: Block, sample: Sample, optional: bool) -> ColumnReading:
    """A part of the calendar is judged on other cycles than it was counted in: a month, on other years.

    Otherwise it would be rewarded for knowing which day a row is from, which no later row can use.
    """
    (name,), day_first = block.columns, block.family.options()["day_first"]
    moments = seconds(sample.table.column(name), day_first)
    known = moments[moments == moments] if (moments == moments).any() else np.zeros(1)
    position = _position_bins(known, most_bins(len(_CYCLES) + 1, sample), day_first)
    columns = [Coded((name,), position, position.codes(moments), sample.holdout)]
    start, end = np.quantile(known, [_STRAY_SHARE, 1 - _STRAY_SHARE])
    for part, cycle in _CYCLES.items():
        axis = calendar_bins(part, day_first, lenient=True)
        codes = axis.codes(part_of(moments, part))
        if end - start > _FEWEST_CYCLES * cycle:
            columns.append(
                Coded((name,), axis, codes, sample.holdout.split_by((moments - start) // cycle), cycle)
            )
        elif cycle == DAY:  # times without dates
            columns.append(Coded((name,), axis, codes, sample.holdout))
    return for_bins(columns, sample, () if optional else block.columns, TunedDate)
