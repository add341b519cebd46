"""Score a model on labelled rows, or a way of training by cross-validation."""

from functools import partial
from typing import Any

import numpy as np

from tallybayes._columns.labels import sorted_classes
from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, listing, note
from tallybayes._model.model import Model
from tallybayes._model.settings import class_index
from tallybayes._tasks.budgets import budget_of, keep_budget, ranked_in_folds
from tallybayes._tasks.evaluation.classes import ClassTotals, Evaluation
from tallybayes._tasks.evaluation.labels import LabelTotals, MultiLabelEvaluation
from tallybayes._tasks.folds import FoldModels
from tallybayes._tasks.overlap import Overlap, total_and_overlap
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._types import Array, Label


def evaluate(model: Model, data: Dataset, positive: Label = None, n_jobs: int | None = -1) -> Any:
    """Return an `Evaluation` of the model on these rows or, for several labels, a `MultiLabelEvaluation`."""
    evaluation, overlap = evaluation_and_overlap(model, data, positive, n_jobs)
    if overlap:
        note(
            f"The model has learned {overlap}, so the figures flatter it. Give rows that it has not learned."
        )
    return evaluation


def evaluation_and_overlap(
    model: Model, data: Dataset, positive: Label, n_jobs: int | None
) -> tuple[Any, Overlap]:
    """Return what `evaluate` does, and how much of the data the model has learned."""
    check_positive(positive, [model])
    work = scoring(model, partial(totals_of, positive), n_jobs)
    totals, overlap = total_and_overlap(model, data.bind(model), work, n_jobs)
    return _finished(totals, model, positive, "the model lacks that class"), overlap


def evaluate_folds(data: Dataset, models: FoldModels, positive: Label, n_jobs: int | None) -> Any:
    """Return what `evaluate` does, of each row as scored by the model of the other folds."""
    check_positive(positive, list(models.values()))
    if (fullest := max(models.values(), key=lambda model: len(model.labels))).settings.budget is not None:
        keep_budget(fullest, ranked_in_folds(budget := budget_of(fullest), data, models, n_jobs), budget)
        for model in models.values():
            model.configure(fullest.settings)
    totals = data.total(partial(models.scored, partial(totals_of, positive), n_jobs))
    return _finished(
        totals, next(iter(models.values())), positive, "the rows that were learned from have none"
    )


def totals_of(positive: Label, batch: Scored) -> Any:
    """Count one batch into the totals that `evaluation_of` reads."""
    if batch.model.multilabel:
        return LabelTotals.of(batch)
    return ClassTotals.of(
        batch.rows.labels,
        batch.scorer.policy,
        batch.log_probabilities,
        positive,
        batch.informed,
        batch.n_jobs,
    )


def evaluation_of(totals: Any, model: Model, positive: Label) -> Any:
    return MultiLabelEvaluation(totals) if model.multilabel else Evaluation(totals, model.settings, positive)


def check_positive(positive: Label, models: list[Model]) -> None:
    if positive is not None:
        models[0].check_single_label("A positive class")
        class_index(positive, sorted({k for model in models for k in model.labels}), "The positive class")


def _finished(totals: Any, model: Model, positive: Label, why_unknown: str) -> Any:
    if totals.unknown:
        note(f"Rows labelled {listing(sorted(totals.unknown))} count as errors: {why_unknown}.")
    return evaluation_of(totals, model, positive)


def accuracy(model: Model, data: Dataset, n_jobs: int | None) -> float:
    """Return the share of the rows that get their own label, without the cost of ranking them."""
    right, rows = data.bind(model).total(scoring(model, _right_and_all, n_jobs))
    if not rows:
        raise InputError("There are no rows to score. Pass at least one, with a weight above zero.")
    return float(right / rows)


def _right_and_all(batch: Scored) -> Array:
    """Return the weight of the rows that get their own label, and that of all the rows."""
    rows, scorer, weights = batch.rows, batch.scorer, batch.rows.labels.row_weights()
    sorted_classes({*scorer.classes, *rows.labels.classes})  # which refuses labels of another type
    return np.array([weights @ (scorer.decisions(rows.table, batch.n_jobs) == batch.truth), weights.sum()])
