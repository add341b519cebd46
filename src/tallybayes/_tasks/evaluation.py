"""Score a model on labelled rows, or a way of training by cross-validation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tallybayes._columns.labels import sorted_classes
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.passes import summed
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, listing, note
from tallybayes._model.evaluation import Evaluation, evaluate_batch, truth_of
from tallybayes._model.model import Model
from tallybayes._model.settings import class_index
from tallybayes._multilabel.evaluation import evaluate_labels
from tallybayes._tasks.training import Training
from tallybayes._tasks.validation import FoldModels, fold_models
from tallybayes._types import Array, Label


def evaluate(model: Model, data: Dataset, positive: Label = None, n_jobs: int | None = -1) -> Evaluation:
    _check_positive(positive, [model])
    evaluation = data.bind(model).total(partial(_evaluated, model, positive, n_jobs)).evaluation()
    _note_unknown(evaluation, "the model lacks that class")
    return evaluation


def cross_validate(data: Dataset, training: Training, folds: int, positive: Label = None) -> Evaluation:
    data, models = fold_models(data, training, folds)
    _check_positive(positive, list(models.values()))
    evaluation = data.total(partial(_cross_evaluated, models, positive, training.n_jobs)).evaluation()
    _note_unknown(evaluation, "the rows that were learned from have none")
    return evaluation


def accuracy(model: Model, data: Dataset, n_jobs: int | None) -> float:
    """The one measure, without the cost of ranking the rows."""
    right, rows = data.bind(model).total(partial(_Accuracy.of, model, n_jobs)).weights
    if not rows:
        raise InputError("There are no rows to score. Pass at least one, with a weight above zero.")
    return float(right / rows)


@dataclass
class _Accuracy:
    weights: Array  # of the rows that were right, and of all

    @classmethod
    def of(cls, model: Model, n_jobs: int | None, rows: Rows) -> "_Accuracy":
        with model.scorer() as scorer:
            sorted_classes({*scorer.classes, *rows.labels.classes})  # which refuses labels of another type
            right = scorer.decisions(rows.table, n_jobs) == truth_of(rows.labels, scorer.classes)
        weights = np.ones(len(right)) if rows.labels.weights is None else rows.labels.weights
        return cls(np.array([weights @ right, weights.sum()]))

    def absorb(self, other: "_Accuracy") -> None:
        self.weights += other.weights


def _evaluated(model: Model, positive: Label, n_jobs: int | None, rows: Rows) -> Any:
    with rows.locating():
        if rows.first:
            with model.scorer() as scorer:
                scorer.note_unseen(rows.table)
        if model.multilabel:
            return evaluate_labels(model, rows.table, rows.labels, n_jobs)
        return evaluate_batch(model, rows.table, rows.labels, n_jobs, positive)


def _cross_evaluated(models: FoldModels, positive: Label, n_jobs: int | None, rows: Rows) -> Any:
    return summed(_evaluated(model, positive, n_jobs, own) for model, own in models.held_out(rows))


def _check_positive(positive: Label, models: list[Model]) -> None:
    if positive is not None:
        models[0].check_single_label("A positive class")
        class_index(positive, sorted({k for model in models for k in model.labels}), "The positive class")


def _note_unknown(evaluation: Evaluation, reason: str) -> None:
    if evaluation.unknown:
        note(f"Rows labelled {listing(sorted(evaluation.unknown))} count as errors: {reason}.")
