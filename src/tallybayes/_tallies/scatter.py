"""Sum vectors as each class's mean, and one matrix of the products of their deviations from those means."""

from contextlib import suppress
from typing import Self

import numpy as np

from tallybayes._blas import one_blas_thread
from tallybayes._kernels.counting import count_dense_sums
from tallybayes._tallies.base import (
    HEADROOM,
    UNRECORDED,
    CannotForget,
    Journal,
    State,
    Tally,
    checked,
    placed,
    remaining,
)
from tallybayes._tallies.moments import EPSILON, recentred
from tallybayes._types import Array

# A vector may be forgotten with other last digits than it was learned with, as an encoder's batches give it.
_SLACK_OF_SPREAD, _SLACK_OF_LENGTH = 1e-3, 1e-8  # These are shares of squared deviations and of lengths.
_MOST_NOISE = 1e-6  # Rounding may be this share of the spread that forgetting leaves.
_TRACE = 10  # Where forgetting leaves a negative square, one of up to so many times its size goes too.
_DEAD = 1e-9  # Encoders leave dimensions that vary only by rounding: by under this share of the median.


def dead_variance(variances: Array) -> float:
    """Return the variance up to which a dimension tells nothing, given those of all the dimensions."""
    return float(_DEAD * np.median(variances))


def _products(vectors: Array, weights: Array) -> Array:
    """Return the weighted sum of each vector's products with itself."""
    scaled = vectors if (weights == 1).all() else vectors * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


class Scatter(Tally):
    """Each class has a weight, and a mean as origin plus offset. All share the within-class scatter `matrix`.

    The tally's columns are the vectors' dimensions. Where rows are repeated under their labels, the matrix
    is that of class 0 alone, which has every row once. A class that is left out of a copy stays in the
    matrix, so only one without weight may be.
    """

    has_spread = True

    def __init__(self, columns: int, classes: int) -> None:
        super().__init__(columns, classes)
        self.weights = np.zeros(classes)
        self.origins, self.offsets = np.zeros((classes, columns)), np.zeros((classes, columns))
        self.matrix = np.zeros((columns, columns))
        # This is the size of the squares that were subtracted. Their errors add up as a random walk does.
        self.forgotten = 0.0
        self.fewest_rows = columns // 2  # Each count goes over the whole matrix several times.

    @property
    def total(self) -> float:
        """The weight of all the vectors, each taken once."""
        return self.weights[: 1 if self.repeats_rows else None].sum()

    @property
    def noise(self) -> float:
        """The rounding error that forgetting may have left in the matrix's trace."""
        return 16 * EPSILON * self.forgotten

    def centred_means(self) -> tuple[Array, Array]:
        """Return the mean of all rows, and each class's mean less that. A class without rows has zeros."""
        heaviest = self.weights.argmax()
        gaps = (self.origins - self.origins[heaviest]) + self.offsets
        weights = self._in_matrix(np.arange(self.classes)) * self.weights
        centre = self.origins[heaviest] + weights @ gaps / (weights.sum() or 1)
        return centre, ((self.origins - centre) + self.offsets) * (self.weights > 0)[:, None]

    def _in_matrix(self, classes: Array) -> Array:
        return (classes == 0) | (not self.repeats_rows)

    @np.errstate(over="ignore", invalid="ignore")  # An overflow is reported by `overflowed`.
    def count(self, x: Array, y: Array, weights: Array) -> None:
        """Count a matrix of vectors, in which a missing one is a row of NaN."""
        if not (known := x[:, 0] == x[:, 0]).all():
            x, y, weights = x[known], y[known], weights[known]
        classes, firsts, own = np.unique(y, return_index=True, return_inverse=True)
        # Each class's first vector is its origin, so that a large offset cancels before anything is squared.
        origins, totals = x[firsts].astype(float), np.bincount(own, weights)
        deviations, offsets, rows = origins[own], np.zeros_like(origins), self.distinct_rows(y)
        count_dense_sums(np.subtract(x, deviations, out=deviations), own, weights, offsets)
        offsets /= totals[:, None]
        if len(y) > len(classes):
            self.matrix += _products(deviations[:rows], weights[:rows])
            self.matrix -= _products(offsets, totals * self._in_matrix(classes))
        self._join(classes, totals, origins, offsets)

    def _join(self, places: Array, weights: Array, origins: Array, offsets: Array) -> None:
        """Take in the means of some more rows, and add how far those lie from the classes' own."""
        before = self.weights[places]
        fresh, share = (before == 0)[:, None], weights / (before + weights)
        origin = np.where(fresh, origins, self.origins[places])
        offset = np.where(fresh, offsets, self.offsets[places])
        gaps = (origins - origin) + (offsets - offset)
        if before.any():
            self.matrix += _products(gaps, before * share * self._in_matrix(places))
        self.weights[places] = before + weights
        self.origins[places], self.offsets[places] = recentred(origin, offset + gaps * share[:, None])

    def _changing(self, other: Self, places: Array, journal: Journal) -> tuple[Array, Array]:
        """Return the other's classes that have vectors and a place, and those places, ready for a change."""
        kept, places = placed(np.where(other.weights > 0, places, -1))
        journal.keep_attributes(self)
        for array in (self.weights, self.origins, self.offsets):
            journal.keep(array, places)
        self.repeats_rows = self.repeats_rows or other.repeats_rows
        return kept, places

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        kept, places = self._changing(other, places, journal)
        self.matrix = self.matrix + other.matrix
        self.forgotten = float(np.hypot(self.forgotten, other.forgotten))
        self._join(places, other.weights[kept], other.origins[kept], other.offsets[kept])

    def subtract_part(self, other: Self, places: Array) -> None:
        self.subtract(other, places, checking=False)

    @np.errstate(over="ignore", invalid="ignore")
    def subtract(
        self, other: Self, places: Array, journal: Journal = UNRECORDED, checking: bool = True
    ) -> None:
        kept, places = self._changing(other, places, journal)
        if not len(kept):
            return
        before, gone, origins = self.weights[places], other.weights[kept], other.origins[kept]
        after = remaining(
            before, gone, lambda _: CannotForget(0, "it would have a negative number of vectors")
        )
        gaps = (origins - self.origins[places]) + (other.offsets[kept] - self.offsets[places])
        stays = after > 0
        ratios = np.divide(gone, after, out=np.zeros_like(gone), where=stays)
        removed = other.matrix + _products(gaps, before * ratios * self._in_matrix(places))
        self.forgotten = float(np.hypot(self.forgotten, removed.trace()))
        spread = self.forgotten + self.matrix.trace() / self.weights.sum()
        slack = _SLACK_OF_SPREAD * spread + _SLACK_OF_LENGTH * gone @ (origins**2).sum(axis=1)

        self.matrix, self.weights[places] = self.matrix - removed, after
        means = recentred(self.origins[places], self.offsets[places] - gaps * ratios[:, None])
        self.origins[places], self.offsets[places] = (np.where(stays[:, None], each, 0.0) for each in means)
        # A class's last rows must have its mean, and no direction may be left with a negative variance.
        if checking and not ((gone * ~stays) @ (gaps**2).sum(axis=1) <= slack and self._settle(slack)):
            raise CannotForget(0, "these are not the vectors that it learned")
        if not self.weights.any():
            self.matrix, self.forgotten = np.zeros_like(self.matrix), 0.0
        elif checking and self._is_drowned(self.noise):
            raise CannotForget(
                0, "the vectors lie so far from the rest that their spread cannot be recovered"
            )

    def _settle(self, slack: float) -> bool:
        """Return whether no direction has a sum of squares that is negative by more than the slack.

        A vector that is forgotten with other last digits leaves two small squares of opposite signs. In the
        directions that no other row takes they would give it away, so they are removed.
        """
        raised = self.matrix.copy()
        raised.flat[:: self.columns + 1] += self.noise + 16 * EPSILON * abs(raised.trace()) + 1e-300
        if not np.isfinite(raised).all():
            return False
        with one_blas_thread():
            with suppress(np.linalg.LinAlgError):
                np.linalg.cholesky(raised)
                return True
            squares, directions = np.linalg.eigh(self.matrix)
            kept = squares > _TRACE * abs(squares[0])
            self.matrix = _products(directions.T[kept], squares[kept])
        if not kept.any():  # Only copies are left, and their means are off by about as much.
            self.matrix.flat[:: self.columns + 1] = abs(squares[0])
        return bool(-squares[0] <= slack + 1e-9 * abs(squares.sum()))

    @np.errstate(over="ignore", invalid="ignore")
    def drowned(self, part: Self) -> int | None:
        noise = self.noise + HEADROOM * 16 * EPSILON * self._squares()
        return 0 if part.weights.any() and part._is_drowned(noise) else None

    def _squares(self) -> float:
        """Return the sum of the vectors' squared distances from the mean of all."""
        return float(self.matrix.trace() + self.weights @ (self.centred_means()[1] ** 2).sum(axis=1))

    def _is_drowned(self, noise: float) -> bool:
        """Return whether some noise hides the rows' spread, unless they seem to be copies of one vector."""
        centre, means = self.centred_means()
        between = self.weights @ (means**2).sum(axis=1)
        copies = between <= _MOST_NOISE * noise and noise <= _MOST_NOISE * max(float(centre @ centre), 1)
        return bool(noise > _MOST_NOISE * abs(self.matrix.trace() + between) and not copies)

    def scale(self, factor: float) -> None:
        self.weights, self.matrix = self.weights * factor, self.matrix * factor
        self.forgotten *= factor

    @np.errstate(over="ignore", invalid="ignore")
    def overflowed(self) -> int | None:
        return None if np.isfinite(self._squares()) else 0

    def filled(self) -> Array:
        return self.weights[:, None]

    def state(self) -> State:
        means = {"weights": self.weights, "origins": self.origins, "offsets": self.offsets}
        lower = self.matrix[np.tri(self.columns, dtype=bool)]
        return means | {
            "scatter": lower,
            "forgotten": np.array([self.forgotten]),
            "repeats": self.repeats_rows,
        }

    def restore(self, state: State) -> None:
        self.weights = checked(state, "weights", np.float64, self.weights.shape)
        self.origins = checked(state, "origins", np.float64, self.origins.shape, signed=True)
        self.offsets = checked(state, "offsets", np.float64, self.offsets.shape, signed=True)
        lower = checked(state, "scatter", np.float64, (self.columns * (self.columns + 1) // 2,), signed=True)
        triangle = np.tri(self.columns, dtype=bool)
        self.matrix[triangle] = self.matrix.T[triangle] = lower
        self.forgotten = checked(state, "forgotten", np.float64, (1,)).item()
        self.repeats_rows = state["repeats"] is True
        if self.classes and self.overflowed() is not None:
            raise ValueError("its vectors pass the largest float")
