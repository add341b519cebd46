"""Rank rows by how strongly a model that has not seen them disagrees with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from tallybayes._columns.polars import check_polars
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, listing, quoted
from tallybayes._model.evaluation import truth_of
from tallybayes._model.model import Model
from tallybayes._model.settings import is_count
from tallybayes._tasks.training import Training
from tallybayes._tasks.validation import FoldModels, fold_models

_OWN = ("source", "row", "label", "suggested", "probability")
_DOUBT = "(doubt)"  # what the rows are sorted by


@dataclass
class _Suspects:
    frames: list[pl.DataFrame]
    sources: set[str]
    top: int | None

    def absorb(self, other: "_Suspects") -> None:
        self.frames += other.frames
        self.sources |= other.sources
        if self.top is not None:
            self.frames = [self.ranked()]

    def ranked(self) -> pl.DataFrame:
        frame = pl.concat(self.frames, how="vertical_relaxed")
        return frame.sort(_DOUBT, "source", "row", descending=[True, False, False])[: self.top]


def audit(
    data: Dataset, training: Training, folds: int, top: int | None = None, keep: Sequence[str] = ()
) -> pl.DataFrame:
    """`_OWN` and the kept columns, with `source` only if there are several. Memory is bounded by `top`."""
    check_polars()
    if top is not None and not is_count(top, least=1):
        raise InputError(f"top must be a whole number, 1 or more, or None, not {quoted(top)}.")
    if repeated := [name for name in keep if str(name).casefold() in _OWN]:
        raise InputError(f"The audit has its own column {listing(repeated)}, so it cannot keep one too.")
    data, models = fold_models(data, training, folds, keep, single_label_task="An audit")
    suspects = data.numbered().total(partial(_suspects, models, top, training.n_jobs))
    return suspects.ranked().drop(_DOUBT, *["source"] * (len(suspects.sources) == 1))


def _suspects(models: FoldModels, top: int | None, n_jobs: int | None, rows: Rows) -> _Suspects:
    sources = {rows.source} if isinstance(rows.source, str) else set(rows.source)
    return _Suspects([_judged(model, own, n_jobs) for model, own in models.held_out(rows)], sources, top)


def _judged(model: Model, rows: Rows, n_jobs: int | None) -> pl.DataFrame:
    """A row's doubt is the log odds of the likeliest other class against its label."""
    with model.scorer() as scorer, rows.locating():
        classes, logs = scorer.classes, scorer.log_probabilities(rows.table, n_jobs)
    every, truth, likeliest = np.arange(len(logs)), truth_of(rows.labels, classes), logs.argmax(axis=1)
    probability, known = np.exp(logs[every, likeliest]), truth >= 0
    own = np.where(known, logs[every, truth], -np.inf)
    logs[every[known], truth[known]] = -np.inf
    columns = (
        pl.Series(np.broadcast_to(np.asarray(rows.source, object), len(every)).tolist()),
        rows.start + np.asarray(rows.lines, np.int64),
        pl.Series(rows.labels.classes, strict=False).gather(rows.labels.codes),
        pl.Series(classes, strict=False).gather(likeliest),
        probability,
        logs.max(axis=1) - own,
    )
    frame = pl.DataFrame(dict(zip((*_OWN, _DOUBT), columns, strict=True)))
    return frame if rows.kept is None else frame.hstack(rows.kept)
