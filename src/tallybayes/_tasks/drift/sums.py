"""Test whether a tuned model's sum of columns has moved, which it can do while each column looks the same."""

from collections.abc import Collection, Iterator

import numpy as np

from tallybayes._families.tuned_sum import TunedSum
from tallybayes._model.model import Model
from tallybayes._tallies.scatter import Scatter
from tallybayes._tasks.drift.comparison import ColumnShift, spread_of
from tallybayes._tasks.drift.shifts import shift_of_mean

SUM = "(sum of columns)"


def sum_shifts(old: Model, new: Model, accounted: Collection[str]) -> Iterator[ColumnShift]:
    """Yield the shift of the sum that best parts the classes, unless one of its columns is accounted for."""
    for mine, theirs in zip(old.blocks, new.blocks, strict=True):
        if not isinstance(mine.family, TunedSum) or any(str(name) in accounted for name in mine.columns):
            continue
        before, after = mine.tally, theirs.tally
        assert isinstance(before, Scatter) and isinstance(after, Scatter)
        if not (before.weights.any() and after.weights.any()):
            continue
        normals = mine.family.normals(before)
        widest = np.linalg.svd(normals.means * np.sqrt(before.weights)[:, None], full_matrices=False)[2][0]
        direction = np.linalg.solve(normals.covariance, widest)
        (_, old_mean, old_spread), (_, new_mean, new_spread) = spread_of(before), spread_of(after)
        variances = max(direction @ old_spread @ direction, 0), max(direction @ new_spread @ direction, 0)
        # Rows that have moved far count for little in the tally, so their number is taken from the model.
        share = before.weights.sum() / old.rows
        rows = share * old.rows / old.mean_weight, share * new.rows
        yield ColumnShift(SUM, shift_of_mean(new_mean @ direction - old_mean @ direction, variances, rows))
