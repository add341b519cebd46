"""Score a model on labelled rows, or a way of training by cross-validation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tallybayes._columns.labels import sorted_classes
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.base import summed as summed
from tallybayes._dataset.rows import Rows as Rows
from tallybayes._errors import InputError, listing, note
from tallybayes._model.model import Model
from tallybayes._model.settings import class_index
from tallybayes._tasks.evaluation.classes import Evaluation as Evaluation
from tallybayes._tasks.evaluation.classes import EvaluationTotals
from tallybayes._tasks.evaluation.labels import LabelTotals
from tallybayes._tasks.folds import FoldModels as FoldModels
from tallybayes._tasks.folds import fold_models
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._tasks.scoring import truth_of as truth_of
from tallybayes._tasks.training import Training
from tallybayes._types import Array, Label


def evaluate(model: Model, data: Dataset, positive: Label = None, n_jobs: int | None = -1) -> Any:
    """Return an `Evaluation` of the model on these rows or, for several labels, a `MultiLabelEvaluation`."""
    check_positive(positive, [model])
    totals = data.bind(model).total(scoring(model, partial(totals_of, positive), n_jobs))
    return _finished(totals, "the model lacks that class")


def cross_validate(data: Dataset, training: Training, folds: int, positive: Label = None) -> Any:
    """Return what `evaluate` does, of each row as scored by a model of the other folds."""
    data, models = fold_models(data, training, folds)
    check_positive(positive, list(models.values()))
    totals = data.total(partial(models.scored, partial(totals_of, positive), training.n_jobs))
    return _finished(totals, "the rows that were learned from have none")


def totals_of(positive: Label, batch: Scored) -> Any:
    """Count one batch into totals that absorb other batches', and at last give an evaluation."""
    if batch.model.multilabel:
        return LabelTotals.of(batch)
    totals = EvaluationTotals(batch.model.settings, positive)
    totals.count(batch.rows.labels, batch.scorer.policy, batch.log_probabilities)
    return totals


def check_positive(positive: Label, models: list[Model]) -> None:
    if positive is not None:
        models[0].check_single_label("A positive class")
        class_index(positive, sorted({k for model in models for k in model.labels}), "The positive class")


def _finished(totals: Any, why_unknown: str) -> Any:
    if totals.unknown:
        note(f"Rows labelled {listing(sorted(totals.unknown))} count as errors: {why_unknown}.")
    return totals.evaluation()


def accuracy(model: Model, data: Dataset, n_jobs: int | None) -> float:
    """Return the share of the rows that get their own label, without the cost of ranking them."""
    right, rows = data.bind(model).total(scoring(model, _Accuracy.of, n_jobs)).weights
    if not rows:
        raise InputError("There are no rows to score. Pass at least one, with a weight above zero.")
    return float(right / rows)


@dataclass
class _Accuracy:
    weights: Array  # of the rows that were right, and of all

    @classmethod
    def of(cls, batch: Scored) -> "_Accuracy":
        rows, scorer = batch.rows, batch.scorer
        sorted_classes({*scorer.classes, *rows.labels.classes})  # which refuses labels of another type
        right = scorer.decisions(rows.table, batch.n_jobs) == batch.truth
        weights = np.ones(len(right)) if rows.labels.weights is None else rows.labels.weights
        return cls(np.array([weights @ right, weights.sum()]))

    def absorb(self, other: "_Accuracy") -> None:
        self.weights += other.weights
