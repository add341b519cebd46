"""Measure predictions against labels, a batch at a time, and deal rows into folds."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tallybayes._columns.labels import Labels
from tallybayes._kernels.counting import GOLDEN
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._types import Array, Label

_LEAST_PROBABILITY = float(np.finfo(float).eps)  # as in scikit-learn, so one row cannot cost infinity


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


class Cell(NamedTuple):
    """Of the confusion matrix. Classes go by their place among those of the evaluation."""

    true: int
    predicted: int
    rows: int


class Evaluation:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._pairs: Counter[tuple[Label, Label]] = Counter()  # by true class and predicted class
        self._log_loss = 0.0
        self.unknown: set[Label] = set()  # labels that the model had no class for

    def add(self, labels: Labels, classes: list[Label], probabilities: Array, decisions: Array) -> None:
        """Rows with their probabilities of `classes`, which may lack some of their labels."""
        place = {label: k for k, label in enumerate(classes)}
        truth = np.array([place.get(label, -1) for label in labels.classes], np.int64)[labels.codes]
        self.unknown.update(label for label in labels.classes if label not in place)
        chances = np.where(truth >= 0, probabilities[np.arange(len(truth)), truth], 0.0)
        self._log_loss -= float(np.log(np.maximum(chances, _LEAST_PROBABILITY)).sum())
        cells, counts = np.unique(labels.codes * len(classes) + decisions, return_counts=True)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            self._pairs[labels.classes[cell // len(classes)], classes[cell % len(classes)]] += count

    def absorb(self, other: "Evaluation") -> None:
        self._pairs.update(other._pairs)
        self._log_loss += other._log_loss
        self.unknown |= other.unknown

    def _classes(self) -> list[Label]:
        return sorted({label for pair in self._pairs for label in pair})

    def cells(self) -> list[Cell]:
        """The filled ones, largest first."""
        place = {label: k for k, label in enumerate(self._classes())}
        cells = (Cell(place[true], place[predicted], rows) for (true, predicted), rows in self._pairs.items())
        return sorted(cells, key=lambda cell: (-cell.rows, cell))

    def confusion(self) -> Array:
        """The whole matrix, which is large if there are thousands of classes."""
        matrix = np.zeros((len(self._classes()),) * 2, np.int64)
        true, predicted, counts = np.array(self.cells()).T
        matrix[true, predicted] = counts
        return matrix

    def measures(self) -> dict[str, Any]:
        classes, (true, predicted, counts) = self._classes(), np.array(self.cells()).T
        rows, wrong = int(counts.sum()), true != predicted
        actual, chosen = np.bincount(true, counts, len(classes)), np.bincount(predicted, counts, len(classes))
        right = np.bincount(true, counts * ~wrong, len(classes))
        losses = self.settings.losses(classes)[true, predicted] if self.settings.costs else wrong
        return {
            "rows": rows,
            "accuracy": _ratio(right.sum(), rows),
            "baseline": _ratio(actual.max(), rows),
            "log_loss": self._log_loss / rows,
            "mean_cost": _ratio(counts @ losses, rows),
            "classes": {
                str(label): {
                    "precision": _ratio(right[k], chosen[k]),
                    "recall": _ratio(right[k], actual[k]),
                    "f1": _ratio(2 * right[k], actual[k] + chosen[k]),
                    "rows": int(actual[k]),
                }
                for k, label in enumerate(classes)
            },
        }


class Dealer:
    """Deals each class's rows round the folds as they stream by, starting each round at a random fold.

    A new dealer deals the same rows the same way, however they are cut into batches.
    """

    def __init__(self, folds: int, dealt: Mapping[Label, int] | None = None) -> None:
        """To start partway, give `dealt`: how many rows of each class come before."""
        self._folds, self._dealt = folds, dict(dealt or {})

    def lots(self, rows: int) -> Array:
        """A random number for each of the rows to be dealt next, by which a sample is drawn."""
        return np.random.Generator(np.random.PCG64(0).advance(sum(self._dealt.values()))).random(rows)

    def deal(self, labels: Labels) -> Array:
        order = labels.codes.argsort(kind="stable")
        sizes = np.bincount(labels.codes, minlength=len(labels.classes))
        before = np.array([self._dealt.get(label, 0) for label in labels.classes], np.int64)
        self._dealt.update(zip(labels.classes, (before + sizes).tolist(), strict=True))
        turns = np.empty(len(order), np.int64)
        turns[order] = np.arange(len(order)) + (before + sizes - sizes.cumsum()).repeat(sizes)
        # Each class starts elsewhere, or every class's odd rows would fall into the same folds.
        salts = np.array([zlib.crc32(str(label).encode()) for label in labels.classes], np.int64)
        rounds = (turns // self._folds + salts[labels.codes]).astype(np.uint64) * GOLDEN
        starts = ((rounds ^ rounds >> np.uint64(31)) * GOLDEN >> np.uint64(33)).astype(np.int64)
        return (turns + starts) % self._folds


def without_each(folds: list[Model], rest: Model) -> Iterator[Model]:
    """For each fold, `rest` merged with all the others. Subtracting the fold instead could lose precision."""
    if len(folds) == 1:
        yield rest
        return
    half = len(folds) // 2
    for own, others in ((folds[:half], folds[half:]), (folds[half:], folds[:half])):
        yield from without_each(own, reduce(Model.merged, others, rest))
