"""What the families share when they draw cells at random."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from tallybayes._errors import InputError
from tallybayes._types import Array

Random: TypeAlias = "np.random.Generator"
# From each row's class to an array of cells for each column. NaN and None are missing cells.
Draw: TypeAlias = Callable[[Array, Random], list[Array]]

_LARGEST_RATE = 1e18  # whose counts fit 64 bits


def by_class(y: Array) -> Iterator[tuple[int, Array]]:
    """Each class that occurs, and its rows."""
    return ((k, np.flatnonzero(y == k)) for k in np.unique(y).tolist())


def pick(weights: Array, count: int, random: Random) -> Array:
    """Places in `weights`, each as likely as its weight."""
    below = weights.cumsum()
    return np.searchsorted(below / below[-1], random.random(count), "right")


def poisson_counts(means: Array, random: Random) -> Array:
    if not (means <= _LARGEST_RATE).all():
        raise InputError(f"Cannot draw counts as large as {means.max():g}. Use the family 'gaussian'.")
    return random.poisson(means)


def blanked(cells: Array, learned: Array) -> list[Array]:
    """A matrix's columns. One in which no value was learned is all missing."""
    return [
        column if known else np.full(len(column), np.nan)
        for column, known in zip(cells.T, learned, strict=True)
    ]
