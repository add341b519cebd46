"""Decide which fold each row belongs to, and which folds teach the model that scores it."""

import heapq
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate

import numpy as np

from tallybayes._columns.cells import category_key
from tallybayes._columns.column import Column
from tallybayes._columns.date_inference import find_date_notation
from tallybayes._columns.dates import DateNotation, seconds
from tallybayes._columns.table import FrameTable
from tallybayes._dataset.rows import Rows
from tallybayes._errors import CellError, InputError, collecting_notes, quoted
from tallybayes._kernels.hashing import GOLDEN
from tallybayes._model.model import Model
from tallybayes._types import Array, Label


def scrambled(numbers: Array) -> Array:
    """Return a random-looking number below 2**31 for each whole number, the same on every machine."""
    mixed = numbers.astype(np.uint64) * GOLDEN
    return ((mixed ^ mixed >> np.uint64(31)) * GOLDEN >> np.uint64(33)).astype(np.int64)


class Folds(ABC):
    def __init__(self, tested: int, untested: int = 0) -> None:
        """Number the folds. The first `untested` of them only teach, and are never scored."""
        self.count, self.tested = untested + tested, range(untested, untested + tested)

    @abstractmethod
    def assign(self, rows: Rows, class_sizes: dict[Label, int]) -> Array:
        """Return each row's fold. `class_sizes` counts the rows before these, and may be added to."""

    def teach(self, folds: Array, tested: int) -> Array:
        """Say whether the rows of these folds are learned by the model that scores the fold `tested`."""
        return folds != tested

    def merged(self, parts: list[Model], rest: Model) -> Iterator[Model]:
        """Yield, for each tested fold, `rest` merged with the models in `parts` of the folds that teach it.

        Subtracting the fold from a model of all the rows could lose precision.
        """
        if len(parts) == 1:
            yield rest
            return
        half = len(parts) // 2
        for own, others in ((parts[:half], parts[half:]), (parts[half:], parts[:half])):
            yield from self.merged(own, reduce(Model.merged, others, rest))


class StratifiedFolds(Folds):
    """Each class's rows go to the folds in turn, and each round starts at a random fold.

    So a row's fold does not depend on how the rows are cut into batches.
    """

    def __init__(
        self, count: int, places: Sequence[int] | Array = (), folds: Sequence[int] | Array = ()
    ) -> None:
        """Number the folds. The rows at some sorted `places` have their `folds` given."""
        super().__init__(count)
        self._places, self._folds = np.asarray(places), np.asarray(folds)

    def assign(self, rows: Rows, class_sizes: dict[Label, int]) -> Array:
        labels = rows.labels.strata() if hasattr(rows.labels, "strata") else rows.labels
        sizes = np.bincount(labels.codes, minlength=len(labels.classes))
        before = np.array([class_sizes.get(label, 0) for label in labels.classes], np.int64)
        class_sizes |= dict(zip(labels.classes, (before + sizes).tolist(), strict=True))
        ranks = np.empty(len(labels.codes), np.int64)  # Each row is ranked within its class.
        offsets = (before + sizes - sizes.cumsum()).repeat(sizes)
        ranks[labels.codes.argsort(kind="stable")] = np.arange(len(ranks)) + offsets
        # Each class starts elsewhere, or every class's odd rows would fall into the same folds.
        salts = np.array([zlib.crc32(str(label).encode()) for label in labels.classes], np.int64)
        folds = (ranks + scrambled(ranks // self.count + salts[labels.codes])) % self.count
        if len(self._places):
            nearest = np.minimum(self._places.searchsorted(rows.places), len(self._places) - 1)
            return np.where(self._places[nearest] == rows.places, self._folds[nearest], folds)
        return folds


def split_sizes(rows: Rows) -> dict[str, int]:
    """Count the rows that have each group or time."""
    codes, keys = split_keys(rows)
    sizes: Counter[str] = Counter()
    for key, size in zip(keys, np.bincount(codes).tolist(), strict=True):
        sizes[key] += size
    return dict(sizes)


def split_keys(rows: Rows) -> tuple[Array, list[str]]:
    """Return codes and keys, where `keys[codes[row]]` is the row's group or time, or '' if it has none."""
    assert rows.split is not None
    codes, cells = Column(rows.split.tolist()).distinct()
    return codes, [category_key(cell) or "" for cell in cells]


class GroupFolds(Folds):
    """A group's rows share a fold. The largest groups are placed first, each in the emptiest fold."""

    def __init__(self, count: int, sizes: Mapping[str, int]) -> None:
        if len(sizes) < count:
            raise InputError(f"There are only {len(sizes)} groups for {count} folds. Ask for fewer folds.")
        super().__init__(count)
        self._fold_of, emptiest = {}, [(0, fold) for fold in range(count)]
        for key in sorted(
            sizes, key=lambda key: (-sizes[key], zlib.crc32(key.encode(errors="replace")), key)
        ):
            size, self._fold_of[key] = emptiest[0]
            heapq.heapreplace(emptiest, (size + sizes[key], self._fold_of[key]))

    def assign(self, rows: Rows, class_sizes: dict[Label, int]) -> Array:
        codes, keys = split_keys(rows)
        folds = np.array([self._fold_of.get(key, -1) for key in keys], np.int64)[codes]
        if len(lacking := np.flatnonzero(folds < 0)):
            with rows.locating():
                raise CellError("time", lacking[0], "it has no time. Give it one, or leave the row out.")
        return folds


class TimeFolds(GroupFolds):
    """Each fold is a period of about as many rows. Equal times stay together, and earlier rows teach."""

    def __init__(self, tested: int, sizes: Mapping[str, int], notation: DateNotation) -> None:
        keys = [key for key in sizes if key]
        times, at = np.unique(in_time_order(keys, notation), return_inverse=True)
        Folds.__init__(self, tested, untested=1)
        if len(times) < self.count:
            raise InputError(
                f"There are only {len(times)} different times, and {tested} folds take {self.count}. "
                "Ask for fewer folds."
            )
        rows = np.bincount(at, [sizes[key] for key in keys])
        steps = np.arange(1, self.count)
        firsts = (rows.cumsum() - rows / 2).searchsorted(rows.sum() * steps / self.count)
        # A crowded time must not leave a period empty.
        firsts = np.maximum.accumulate(np.clip(firsts - steps, 0, len(times) - self.count)) + steps
        self._fold_of = dict(zip(keys, firsts.searchsorted(at, "right").tolist(), strict=True))

    def teach(self, folds: Array, tested: int) -> Array:
        return folds < tested

    def merged(self, parts: list[Model], rest: Model) -> Iterator[Model]:
        return accumulate(parts[:-1], Model.merged)


def group_codes(rows: Rows) -> Array:
    """Return a code for each row's group."""
    codes, keys = split_keys(rows)
    return np.unique(keys, return_inverse=True)[1][codes]


def time_numbers(rows: Rows, notation: DateNotation) -> Array:
    """Return a number for each row's time."""
    codes, keys = split_keys(rows)
    return in_time_order(keys, notation)[codes]


def in_time_order(keys: list[str], notation: DateNotation) -> Array:
    """Read times as numbers that sort: numbers as they are, and dates as seconds.

    The `notation` is that of a sample, so these times may correct its guess at the order of day and month.
    """
    column = Column(keys)
    if notation.given:
        times = seconds(column, notation)
    else:
        try:
            times = FrameTable({"time": column}, len(keys)).numbers(["time"])[:, 0]
        except CellError:
            with collecting_notes():  # They were given for the sample.
                times = seconds(column, find_date_notation("time", column, day_first=notation.day_first))
    if len(unread := np.flatnonzero(np.isnan(times))):
        raise InputError(
            f"The time {quoted(keys[unread[0]])} is neither a date nor a number. Write a whole date, "
            "year first, as 2024-04-01, or name its format with `date_format=`."
        )
    return times
