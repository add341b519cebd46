"""Test whether a tuned model's sum of columns has moved, which it can do while each column looks the same."""

from collections.abc import Collection, Iterator

import numpy as np

from tallybayes._families.tuned_sum import TunedSum
from tallybayes._model.model import Model
from tallybayes._tallies.scatter import Scatter
from tallybayes._tasks.drift.comparison import ColumnShift
from tallybayes._tasks.drift.shifts import shift_of_mean
from tallybayes._types import Array

SUM = "(sum of columns)"


def _along(tally: Scatter, direction: Array) -> tuple[float, float]:
    """Return the mean and the variance of all the vectors in one direction."""
    centre, means = tally.centred_means()
    squares = direction @ tally.matrix @ direction + tally.weights @ (means @ direction) ** 2
    return float(centre @ direction), max(squares, 0) / tally.weights.sum()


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
        (old_mean, old_variance), (new_mean, new_variance) = (
            _along(each, direction) for each in (before, after)
        )
        # Rows that have moved far count for little in the tally, so their number is taken from the model.
        share = before.weights.sum() / old.rows
        rows = share * old.rows / old.mean_weight, share * new.rows
        yield ColumnShift(SUM, shift_of_mean(new_mean - old_mean, (old_variance, new_variance), rows))
