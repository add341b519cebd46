"""The passes of the evaluate command: count the folds, and score each row with a model that lacks it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from tallybayes._cli.dataset import Dataset, open_dataset
from tallybayes._cli.learning import TUNING_ROWS, planned, tuned
from tallybayes._cli.predicting import decide
from tallybayes._cli.request import Request
from tallybayes._cli.rows import Rows, stacked
from tallybayes._errors import InputError
from tallybayes._model.evaluation import Evaluation, without_each
from tallybayes._model.model import Model
from tallybayes._types import Array


class _ByFold(dict[int, Model]):
    def absorb(self, other: "_ByFold") -> None:
        for number, model in other.items():
            self[number].absorb(model)


@dataclass
class _Draw:
    """The rows that have drawn the lowest lots, in order, with their folds."""

    frames: list[pl.DataFrame] = field(default_factory=list)
    lots: Array = field(default_factory=lambda: np.empty(0))
    folds: Array = field(default_factory=lambda: np.empty(0, np.int64))

    def absorb(self, other: "_Draw") -> None:
        if other.frames:
            lots, folds = np.append(self.lots, other.lots), np.append(self.folds, other.folds)
            kept = np.sort(lots.argsort()[:TUNING_ROWS])
            # Gathered strings point into their batch, and would keep it alive, until they are copied.
            frame = stacked(self.frames + other.frames)[kept].with_columns(pl.col(pl.String) + "")
            self.frames, self.lots, self.folds = [frame], lots[kept], folds[kept]


def scored(request: Request, dataset: Dataset, models: list[Model]) -> Evaluation:
    """With one model for all rows, or with one for each fold."""
    work, folds = partial(_score, models, request["n_jobs"]), len(models) if len(models) > 1 else None
    return dataset.total(work, Evaluation(models[0].settings), folds)


def cross_validate(request: Request, folds: int) -> Evaluation:
    """One pass counts the folds, and one more scores each fold's rows with the model of the others."""
    dataset = open_dataset(request, request["data"], None, labelled=True)
    plain = planned(request, dataset)
    models = (_tuned_models if request["tune"] else _plain_models)(request, dataset, plain, folds)
    if not all(model.classes for model in models):
        raise InputError(f"{dataset.name} has too few rows to cross-validate. Add rows.")
    request.check_classes(models[0].blank(sorted({label for model in models for label in model.classes})))
    return scored(request, dataset, models)


def _plain_models(request: Request, dataset: Dataset, plain: Model, folds: int) -> list[Model]:
    empty = _ByFold({number: plain.blank() for number in range(folds)})
    parts = dataset.total(partial(_count_each_fold, plain, request["n_jobs"]), empty, folds)
    return list(without_each(list(parts.values()), plain))


def _tuned_models(request: Request, dataset: Dataset, plain: Model, folds: int) -> list[Model]:
    """Each is tuned without its own fold, so no two count alike, and the sample takes a pass of its own."""
    draw = dataset.total(_draw, _Draw(), folds)
    sample = dataset.joined(draw.frames)
    blanks = [
        tuned(request, dataset, plain.blank(), sample[np.flatnonzero(draw.folds != number)])
        for number in range(folds)
    ]
    empty = _ByFold({number: blank.blank() for number, blank in enumerate(blanks)})
    return list(dataset.total(partial(_count_other_folds, blanks, request["n_jobs"]), empty, folds).values())


def _each_fold(rows: Rows) -> Iterator[tuple[int, Rows]]:
    if rows.folds is None:
        yield 0, rows
        return
    for number in np.unique(rows.folds).tolist():
        yield number, rows[np.flatnonzero(rows.folds == number)]


def _count_each_fold(plain: Model, n_jobs: int, rows: Rows) -> _ByFold:
    return _ByFold({number: own.counted(plain, n_jobs) for number, own in _each_fold(rows)})


def _count_other_folds(blanks: list[Model], n_jobs: int, rows: Rows) -> _ByFold:
    return _ByFold(
        (number, rows[np.flatnonzero(rows.folds != number)].counted(blank, n_jobs))
        for number, blank in enumerate(blanks)
    )


def _draw(rows: Rows) -> _Draw:
    assert rows.lots is not None and rows.folds is not None
    return _Draw([rows.binding.aligned(rows.frame)], rows.lots, rows.folds)


def _score(models: list[Model], n_jobs: int, rows: Rows) -> Evaluation:
    evaluation = Evaluation(models[0].settings)
    for number, own in _each_fold(rows):
        assert own.labels is not None
        evaluation.add(own.labels, models[number].classes, *decide(models[number], own, n_jobs))
    return evaluation
