"""Train a model without each fold of the rows, for cross-validation and for audits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tallybayes._dataset.base import Dataset, Sum, summed
from tallybayes._dataset.folds import Folds, GroupFolds, StratifiedFolds, TimeFolds, scrambled, split_sizes
from tallybayes._dataset.rows import Rows, concat_rows
from tallybayes._errors import InputError, doubt, quoted
from tallybayes._limits import TUNING_ROWS
from tallybayes._model.about import About
from tallybayes._model.model import Model
from tallybayes._model.planning import inference_rows
from tallybayes._model.settings import is_count
from tallybayes._tasks.copies import Copies, find_copies
from tallybayes._tasks.counting import RowCounter, for_counting
from tallybayes._tasks.repeats import each_id_once
from tallybayes._tasks.scoring import Scored, score
from tallybayes._tasks.training import Training, blank_model, for_data, planned


class FoldModels(dict[int, Model]):
    """A model for each fold's number."""

    copies = Copies()  # They are looked for only if a budget is to be kept.

    def scored(self, work: Callable[[Scored], Sum], n_jobs: int | None, rows: Rows) -> Any:
        """Add up `work` on each fold's rows, each scored by the model that has not learned them."""
        folds = ((self[fold], own) for fold, own in _by_fold(rows) if fold in self)  # the earliest has none
        return summed(score(work, n_jobs, model, own.bound_to(model.schema)) for model, own in folds)


def fold_models(
    data: Dataset, training: Training, count: int, keep: Sequence[str] = ()
) -> tuple[Dataset, FoldModels]:
    """Return the data in folds, whose batches are for `FoldModels.scored`, and those models."""
    if not is_count(count, least=2):
        raise InputError(f"folds must be a whole number, 2 or more, not {quoted(count)}.")
    tune = training.tune is not False and data.bind(None).on_sample(training.tunes, inference_rows)
    training = replace(training, tune=tune)  # All the folds are then of one kind, whatever their sizes.
    # Where each fold is tuned, this is only a check, and must not say that dates and codes are left out.
    plain = blank_model(data, replace(training, counting=replace(training.counting, tuned=tune), tune=False))
    if plain.about.half_life is not None:
        for_counting(data, plain)  # This has the data give the rows' times.
    data = each_id_once(data.bind(None if tune else plain, keep=keep, scored=False), RowCounter(plain, 1))
    copies = Copies() if training.settings.budget is None else find_copies(data, RowCounter(plain, 1))
    data = data.folded(folds := folds_for(data, count, plain.about, copies))
    if tune:
        models = _tuned_models(data, for_data(training, data), folds, plain.about)
    else:
        models = taught_by_folds(plain, data, folds, training.n_jobs)
    if not all(fold in models and models[fold].labels for fold in folds.tested):
        raise InputError(f"{data.name} has too few rows with a label to cross-validate. Add rows.")
    classes = sorted({label for model in models.values() for label in model.labels})
    doubt(training.settings.misspelt(classes), training.strict)
    models.copies = copies
    return data.for_scoring(len(classes)), models


def taught_by_folds(model: Model, data: Dataset, folds: Folds, n_jobs: int | None) -> FoldModels:
    """Return, for each tested fold of the data, a copy of the model that has also learned the other folds."""
    blank = model.blank()
    parts = data.total(partial(_count_each_fold, blank, n_jobs))
    merged = folds.merged([parts.get(fold, blank) for fold in range(folds.count)], model)
    return FoldModels(zip(folds.tested, merged, strict=True))


def folds_for(data: Dataset, count: int, about: About, copies: Copies, in_time: bool = True) -> Folds:
    """Return folds by the rows' groups or, if `in_time`, their times. In any others, copies stay together."""
    if data.split_by is None or (data.split_by == "time" and not in_time):
        return StratifiedFolds(count, copies.places, scrambled(copies.keys) % count)
    sizes = data.total(split_sizes)
    return GroupFolds(count, sizes) if data.split_by == "group" else TimeFolds(count, sizes, about.times)


def _by_fold(rows: Rows) -> Iterator[tuple[int, Rows]]:
    for fold in np.unique(rows.folds).tolist():
        yield fold, rows[np.flatnonzero(rows.folds == fold)]


def _count(model: Model, rows: Rows, n_jobs: int | None) -> Model:
    return RowCounter(model, n_jobs)(rows.bound_to(model.schema))


def _count_each_fold(plain: Model, n_jobs: int | None, rows: Rows) -> FoldModels:
    return FoldModels({fold: _count(plain, own, n_jobs) for fold, own in _by_fold(rows)})


def _tuned_models(data: Dataset, training: Training, folds: Folds, plain: About) -> FoldModels:
    """Tune each model without its own fold. No two then count alike, so the sample takes its own pass."""
    sample, blanks = data.total(_TuningRows.of).rows, FoldModels()
    for fold in folds.tested:
        own = sample[np.flatnonzero(folds.teach(sample.folds, fold))]
        if not own.table.rows:
            return blanks
        with own.locating():
            blanks[fold] = planned(training, own, data.split_by, own.table.rows / sample.table.rows)
        timing = {name: getattr(plain, name) for name in ("time", "half_life", "time_notation")}
        blanks[fold].about = blanks[fold].about._replace(**timing)
    return data.total(partial(_count_teaching_folds, blanks, folds, training.n_jobs))


def _count_teaching_folds(blanks: FoldModels, folds: Folds, n_jobs: int | None, rows: Rows) -> FoldModels:
    teaching = {fold: np.flatnonzero(folds.teach(rows.folds, fold)) for fold in blanks}
    return FoldModels(
        {fold: _count(blanks[fold], rows[own], n_jobs) for fold, own in teaching.items() if len(own)}
    )


@dataclass
class _TuningRows:
    """A sample that does not depend on the batches: the rows whose scrambled numbers are lowest."""

    rows: Rows

    @classmethod
    def of(cls, rows: Rows) -> "_TuningRows":
        if rows.table.rows > TUNING_ROWS:
            rows = rows[np.sort(scrambled(np.asarray(rows.index)).argsort(kind="stable")[:TUNING_ROWS])]
        return cls(rows)

    def absorb(self, other: "_TuningRows") -> None:
        self.rows = self.of(concat_rows([self.rows, other.rows])).rows
