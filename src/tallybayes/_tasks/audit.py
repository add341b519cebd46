"""Rank rows by how strongly a model that has not seen them disagrees with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tallybayes._columns.labels import sorted_classes
from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, listing, quoted
from tallybayes._model.policy import to_probabilities
from tallybayes._model.settings import is_count
from tallybayes._tasks.folds import fold_models
from tallybayes._tasks.scoring import Scored, truth_of
from tallybayes._tasks.training import Training
from tallybayes._threads import check_polars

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
    """Return the rows, most suspect first. They name their `source` only if there are several.

    Memory is bounded by `top`.
    """
    check_polars()
    if top is not None and not is_count(top, least=1):
        raise InputError(f"top must be a whole number, 1 or more, or None, not {quoted(top)}.")
    if data.split_by == "time":
        raise InputError("`time=` would leave the earliest rows unjudged. Leave it out.")
    data, models = fold_models(data, training, folds, keep)
    suspects = data.numbered().total(partial(models.scored, partial(_suspects, top), training.n_jobs))
    return suspects.ranked().drop(_DOUBT, *["source"] * (len(suspects.sources) == 1))


def _suspects(top: int | None, batch: Scored) -> _Suspects:
    rows = batch.rows
    sources = np.broadcast_to(np.asarray(rows.source, object), rows.table.rows).tolist()
    places = {"source": pl.Series(sources), "row": rows.start + np.asarray(rows.lines, np.int64)}
    frame = pl.DataFrame(places | (_judge_labels if batch.model.multilabel else _judge_class)(batch))
    if repeated := [
        name for name in ([] if rows.kept is None else rows.kept.columns) if name.casefold() in frame
    ]:
        raise InputError(f"The audit has its own column {listing(repeated)}, so it cannot keep one too.")
    return _Suspects([frame if rows.kept is None else frame.hstack(rows.kept)], {*sources}, top)


def _judge_class(batch: Scored) -> dict[str, Any]:
    """Doubt each row by the log odds of the likeliest other class against its label."""
    logs, truth, labels = batch.log_probabilities, batch.truth, batch.rows.labels
    every, best, known = np.arange(len(logs)), logs.argmax(axis=1), truth >= 0
    probability, own = np.exp(logs[every, best]), np.where(known, logs[every, truth], -np.inf)
    logs[every[known], truth[known]] = -np.inf
    return {
        "label": pl.Series(labels.classes, strict=False).gather(labels.codes),
        "suggested": pl.Series(batch.scorer.classes, strict=False).gather(best),
        "probability": probability,
        _DOUBT: logs.max(axis=1) - own,
    }


def _judge_labels(batch: Scored) -> dict[str, Any]:
    """Doubt each row by the greatest log odds against one label that it has, or for one that it lacks.

    A label that no other fold has gets the odds of one row in all.
    """
    known, sets = batch.scorer.classes, batch.rows.labels
    labels = [*known, *sorted_classes({*sets.classes}.difference(known))]
    lone = -np.log1p(batch.model.row_count)
    log_odds = np.pad(batch.log_odds, ((0, 0), (0, len(labels) - len(known))), constant_values=lone)
    against = np.where(truth_of(sets, labels), -log_odds, log_odds)
    every, doubted, given = np.arange(sets.rows), against.argmax(axis=1), sets.lists()
    doubt, names = against[every, doubted], pl.Series(labels, strict=False)
    suggested = [
        sorted_classes({*own} ^ {labels[k]}) if wrong else sorted_classes(own)
        for own, k, wrong in zip(given, doubted, doubt > 0, strict=True)
    ]
    return {
        "label": pl.Series([*map(sorted_classes, given)], dtype=pl.List(names.dtype), strict=False),
        "suggested": pl.Series(suggested, dtype=pl.List(names.dtype), strict=False),
        "doubted": names.gather(doubted),
        "probability": to_probabilities(log_odds[every, doubted]),
        _DOUBT: doubt,
    }
