"""Sum numeric columns by class as centred moments, with or without the rows' weights."""

from typing import Self

import numpy as np

from tallybayes._errors import InputError
from tallybayes._kernels.counting import NOISE, OFFSET, ORIGIN, SQUARES, WEIGHT, count_moments
from tallybayes._kernels.lanes import padded_zeros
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
from tallybayes._types import Array

EPSILON = float(np.finfo(float).eps)
_PLANES = ("weight", "origin", "offset", "squares", "noise")
_UNIT = 0.25  # Less noise than this cannot hide the spread of whole numbers.


def _share(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.zeros_like(whole), where=whole > 0)


def _gap(mine: Array, theirs: Array) -> Array:
    """Return the second cells' means less the first's, to full precision."""
    return (theirs[:, ORIGIN] - mine[:, ORIGIN]) + (theirs[:, OFFSET] - mine[:, OFFSET])


def _agree(mean: Array, other: Array, weights: Array, noise: Array) -> Array:
    """Return a mask of the means that are equal but for noise.

    Forgetting leaves means twice the digits of variances, which is too many for them to agree by chance.
    """
    return weights * (mean - other) ** 2 <= 1e-10 * noise + weights * (EPSILON * other) ** 2


def _errors(cells: Array, squares: Array) -> tuple[Array, Array]:
    """Return the error of a subtraction that handles squares of this size, and the cells' noise after it."""
    # Each step of learning or forgetting rounds once, and those errors add up as a random walk does.
    step = EPSILON * squares
    rounding = (16 + np.sqrt(np.minimum(cells[:, WEIGHT], 1e9))) * step
    return rounding, np.maximum(np.hypot(cells[:, NOISE], 2 * step), rounding)


def recentred(origin: Array, offset: Array) -> tuple[Array, Array]:
    """Move each origin to its mean without rounding, so that it no longer holds one row's own value."""
    mean = origin + offset
    moved = mean - origin
    return mean, (origin - (mean - moved)) + (offset - moved)


def _recentre(cells: Array) -> None:
    cells[:, ORIGIN], cells[:, OFFSET] = recentred(cells[:, ORIGIN], cells[:, OFFSET])


class Moments(Tally):
    """Each class and column has a weight, a mean as origin plus offset, and a centred sum of squares.

    Its noise bounds the rounding error that forgetting has left in that sum.
    """

    has_spread = True

    def __init__(self, columns: int, classes: int) -> None:
        super().__init__(columns, classes)
        self._padded = padded_zeros((classes, len(_PLANES), columns))

    @property
    def _cells(self) -> Array:
        return self._padded[..., : self.columns]

    def count(self, x: Array, y: Array, weights: Array) -> bool:
        """Count a matrix, and return whether a cell was NaN, which is skipped, or so large as to spoil it."""
        return bool(count_moments(x, y, weights, self._padded))

    @property
    def weights(self) -> Array:
        return self._cells[:, WEIGHT]

    @property
    def means(self) -> Array:
        return self._cells[:, ORIGIN] + self._cells[:, OFFSET]

    @property
    def resolved_means(self) -> Array:
        """The means, with zero where forgetting has left only rounding errors around zero."""
        means = self.means
        return np.where((self.squares == 0) & (self.weights * means**2 < self._cells[:, NOISE]), 0.0, means)

    @property
    def squares(self) -> Array:
        """The centred sums of squares, with zero where they are within rounding of it."""
        return self._resolved(self._cells[:, SQUARES], self._cells[:, NOISE], self.weights, self.means)

    @staticmethod
    def _resolved(squares: Array, noise: Array, weights: Array, means: Array) -> Array:
        return np.where(squares > noise + weights * (EPSILON * means) ** 2, squares, 0.0)

    def pooled(self) -> tuple[Array, Array, Array]:
        """Return each column's weight, mean and centred sum of squares, over all classes."""
        weights, total = self.weights, self.weights.sum(axis=0)
        heaviest = np.take_along_axis(self._cells, weights.argmax(axis=0)[None, None], axis=0)
        gaps = np.where(weights > 0, _gap(heaviest, self._cells), 0.0)
        shift = _share((weights * gaps).sum(axis=0), total)
        squares = (self._cells[:, SQUARES] + weights * (gaps - shift) ** 2).sum(axis=0)
        mean = heaviest[0, ORIGIN] + (heaviest[0, OFFSET] + shift)
        return total, mean, self._resolved(squares, self._cells[:, NOISE].sum(axis=0), total, mean)

    @np.errstate(over="ignore", invalid="ignore")  # An overflow is reported by `overflowed`.
    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        kept, places = placed(places)
        journal.keep(self._padded, places)
        mine, theirs = self._cells[places], other._cells[kept]
        fresh = mine[:, WEIGHT] == 0
        for plane in (ORIGIN, OFFSET):
            np.copyto(mine[:, plane], theirs[:, plane], where=fresh)
        gap, share = _gap(mine, theirs), _share(theirs[:, WEIGHT], mine[:, WEIGHT] + theirs[:, WEIGHT])
        mine[:, SQUARES] += theirs[:, SQUARES] + gap * (gap * share) * mine[:, WEIGHT]
        mine[:, OFFSET] += gap * share
        mine[:, WEIGHT] += theirs[:, WEIGHT]
        mine[:, NOISE] += theirs[:, NOISE]
        _recentre(mine)
        self._cells[places] = mine

    def subtract_part(self, other: Self, places: Array) -> None:
        self.subtract(other, places, checking=False)

    def subtract(
        self, other: Self, places: Array, journal: Journal = UNRECORDED, checking: bool = True
    ) -> None:
        def refusal(index: tuple[int, ...]) -> InputError:
            return CannotForget(index[1], "it would have a negative number of values")

        journal.keep(self._padded, places)
        mine, theirs = self._cells[places], other._cells
        before, gone = mine[:, WEIGHT].copy(), theirs[:, WEIGHT]
        after = remaining(before, gone, refusal)
        gap = np.where(gone > 0, _gap(mine, theirs), 0.0)
        shift = gap * _share(gone, after)  # The mean moves by this much.
        between = gap**2 * gone * np.where(after > 0, _share(before, after), 1.0)
        squares = mine[:, SQUARES] - theirs[:, SQUARES] - between
        rounding, noise = _errors(mine, np.where(gone > 0, mine[:, SQUARES] + between + before * shift**2, 0))

        # The slack lets a float32 column be forgotten from its CSV.
        slack = 100 * noise + 1e-6 * mine[:, SQUARES] + gone * (1e-7 * theirs[:, ORIGIN]) ** 2
        emptied = (after == 0) & (before - gone <= 1e-12 * before)  # Any more is the weight of faded rows.
        foreign = (squares < -slack) | (emptied & (squares > slack))
        if checking and foreign.any():
            raise CannotForget(int(np.argwhere(foreign)[0, 1]), "these are not the values that it learned")
        was_flat = mine[:, SQUARES] == 0
        mine[:, WEIGHT], mine[:, NOISE] = after, noise
        # Equal fractional weights all round the same way, and any residue would stop a lone row borrowing.
        margin = np.where(after <= 1, 500, 16)
        mine[:, SQUARES] = np.where(squares > margin * noise, squares, 0.0)
        mine[:, OFFSET] -= shift
        _recentre(mine)
        # What is left is often all zeros, or one whole number. Then its mean can be made exact.
        nearest = mine[:, ORIGIN].round()
        whole = (gone > 0) & (mine[:, SQUARES] == 0) & (noise < _UNIT)
        whole &= _agree(mine[:, ORIGIN], nearest, after, noise)
        mine[:, ORIGIN][whole], mine[:, OFFSET][whole] = nearest[whole], 0.0
        self._cells[places] = np.where(after[:, None] > 0, mine, 0.0)

        if not checking:
            return
        sound = self._sound(places, before, rounding, was_flat | whole | (np.abs(after - 1) < 1e-9))
        if (lost := ~sound & (gone > 0) & (after > 0)).any():
            raise CannotForget(
                int(np.argwhere(lost)[0, 1]),
                "the values lie so far from the rest that the remaining variance cannot be recovered",
            )

    @np.errstate(over="ignore", invalid="ignore")
    def drowned(self, part: Self) -> int | None:
        """Give a copy of the part the noise that subtraction would leave, and judge it as that does."""
        mine, left = self._cells, type(self)(self.columns, self.classes)
        left._padded[:] = part._padded
        # Subtraction takes a weight for zero that has faded to a millionth of a row.
        changed = (self.weights > part.weights) & (part.weights > 1e-6)
        squares = 2 * mine[:, SQUARES] + self.weights * _gap(mine, part._cells) ** 2
        rounding, noise = _errors(mine, np.where(changed, HEADROOM * squares, 0))
        left._cells[:, NOISE] = np.where(part.weights > 0, noise, 0)
        whole = (part.squares == 0) & (part.means == part.means.round()) & (noise < _UNIT)
        flat = (mine[:, SQUARES] == 0) | whole | (np.abs(part.weights - 1) < 1e-9)
        # The other rows may be forgotten first, so the last subtraction takes just one row from the part.
        sound = left._sound(np.arange(self.classes), part.weights + 1, rounding, flat)
        lost = (changed & ~sound).any(axis=0)
        return int(lost.argmax()) if lost.any() else None

    def blurred(self) -> Array:
        harmless = 1e-8 * self._cells[:, SQUARES] + 1e-12 * self.weights * self.means**2
        return np.flatnonzero((self._cells[:, NOISE] > harmless).any(axis=1))

    def _sound(self, places: Array, before: Array, rounding: Array, known_flat: Array) -> Array:
        """Return a mask of the variances that can still be trusted after a subtraction.

        `rounding` is the error of the latest subtraction alone.
        """
        weights, squares, noise = (self._cells[places, plane] for plane in (WEIGHT, SQUARES, NOISE))
        total, mean, pooled = self.pooled()
        negligible = noise <= _share(pooled, total) * np.maximum(1e-11 * before, 1e-9 * weights)
        # An outlier must leave eight digits. A class that dwindles to a few rows need keep only four.
        precise = (rounding <= 1e-8 * squares * _share(before, weights)) & (noise <= 1e-4 * squares)

        # Zero and a small variance look alike under the noise, so a zero needs a witness.
        all_noise = self._cells[:, NOISE].sum(axis=0)
        constant = _agree(self.means, mean, self.weights, all_noise).all(axis=0) & ~self.squares.any(axis=0)
        # More noise would drown the rows yet to come.
        constant &= all_noise < np.maximum(_UNIT, 1e-6 * mean**2)
        several = (self.weights > 0).sum(axis=0) > 1
        flat = (squares == 0) & (known_flat | (constant & (noise < np.where(several, _UNIT, 1e-6))))
        return negligible | precise | (flat & (constant | (all_noise <= 1e-4 * pooled)))

    def scale(self, factor: float) -> None:
        self._padded[:, [WEIGHT, SQUARES, NOISE]] *= factor

    @np.errstate(over="ignore", invalid="ignore")
    def overflowed(self) -> int | None:
        _, mean, _ = self.pooled()
        squares = self._cells[:, SQUARES] + self.weights * (self.means - mean) ** 2
        finite = np.isfinite(squares.sum(axis=0))
        return None if finite.all() else int(finite.argmin())

    def filled(self) -> Array:
        return self.weights

    def state(self) -> State:
        cells = self._cells.copy()
        _recentre(cells)
        return {name: cells[:, plane] for plane, name in enumerate(_PLANES)}

    def restore(self, state: State) -> None:
        for plane, name in enumerate(_PLANES):
            signed = plane in (ORIGIN, OFFSET)
            self._cells[:, plane] = checked(state, name, np.float64, self.weights.shape, signed)


_PLAIN = "plain_"


class TwinMoments(Tally):
    """Moments are kept with the rows' weights and without, in one object until a weight is not 1."""

    has_spread = True

    def __init__(self, columns: int, classes: int) -> None:
        super().__init__(columns, classes)
        self.weighted = self.plain = Moments(columns, classes)

    def _separate(self) -> None:
        if self.plain is self.weighted:
            self.plain = self.weighted.copy()

    def _pairs(self, other: Self, journal: Journal) -> list[tuple[Moments, Moments]]:
        journal.keep_attributes(self)
        if other.plain is not other.weighted:
            self._separate()
        pairs = [(self.weighted, other.weighted), (self.plain, other.plain)]
        return pairs[:1] if self.plain is self.weighted else pairs

    def count(self, x: Array, y: Array, weights: Array) -> bool:
        """Count a matrix, and return whether a cell was NaN or too large."""
        if self.plain is self.weighted and (weights == 1).all():
            return self.weighted.count(x, y, weights)
        self._separate()
        self.weighted.count(x, y, weights)
        return self.plain.count(x, y, np.ones(len(y)))

    def add(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        for mine, theirs in self._pairs(other, journal):
            mine.add(theirs, places, journal)

    def subtract(self, other: Self, places: Array, journal: Journal = UNRECORDED) -> None:
        for mine, theirs in self._pairs(other, journal):
            mine.subtract(theirs, places, journal)

    def drowned(self, part: Self) -> int | None:
        return self.weighted.drowned(part.weighted)

    def overflowed(self) -> int | None:
        return self.weighted.overflowed()

    def filled(self) -> Array:
        return self.weighted.filled()

    def state(self) -> State:
        plain = {} if self.plain is self.weighted else self.plain.state()
        return self.weighted.state() | {_PLAIN + name: plane for name, plane in plain.items()}

    def restore(self, state: State) -> None:
        self.weighted.restore(state)
        if plain := {name.removeprefix(_PLAIN): state[name] for name in state if name.startswith(_PLAIN)}:
            self._separate()
            self.plain.restore(plain)
