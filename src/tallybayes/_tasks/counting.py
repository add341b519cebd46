"""Count a dataset's rows as a model does, and hash them as its memory does."""

from dataclasses import replace
from typing import Any

from tallybayes._columns.column import Column
from tallybayes._columns.fingerprints import with_numbers
from tallybayes._columns.half_life import in_half_lives
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError
from tallybayes._model.model import Model
from tallybayes._model.periods import weighed
from tallybayes._types import Array


def count(like: Model, data: Dataset, n_jobs: int | None) -> Model:
    """Return a model like this one, of the data's rows alone."""
    return for_counting(data, like).total(RowCounter(like, n_jobs))


def for_counting(data: Dataset, model: Model) -> Dataset:
    """Bind the data to a model, with the rows' times if the model has a half-life."""
    about = model.about
    if about.half_life is not None and data.split_by != "time":
        if about.time is None:
            raise InputError("The model has a half-life, so it needs each row's time. Give `time=`.")
        data.split(None, about.time)
    return data.bind(model, scored=False)


class RowCounter:
    """Works on batches that are bound to a model, and travels to workers without that model's counts."""

    def __init__(self, like: Model, n_jobs: int | None) -> None:
        self.like, self._n_jobs = like, n_jobs

    def __reduce__(self) -> tuple[Any, ...]:
        return RowCounter, (self.like.blank(), self._n_jobs)

    def __call__(self, rows: Rows) -> Model:
        """Return a model of these rows alone."""
        if self.like.about.half_life is not None:
            rows = rows.present()
        with rows.locating():
            if self.like.about.half_life is None or not rows.table.rows:
                return self.like.of_rows(rows.table, rows.labels, self._n_jobs)
            weights, periods = weighed(self._clock(rows))
            labels = rows.labels._replace(weights=weights * rows.labels.row_weights())
            model = self.like.of_rows(rows.table, labels, self._n_jobs)
        model.periods, model.row_count = periods, rows.table.rows
        return model

    def labelled(self, rows: Rows, labels: Any) -> Model:
        """Return a model of these rows alone, under other labels and weights."""
        return self(replace(rows, labels=labels))

    def _clock(self, rows: Rows) -> Array:
        about = self.like.about
        assert rows.split is not None and about.half_life is not None
        return in_half_lives(about.time_column, Column(rows.split.tolist()), about.half_life, about.times)

    def fingerprints(self, rows: Rows, some: Array | None = None) -> Array:
        """Return the hash of the cells that the model reads, for all the rows or for some."""
        return self.like.fingerprints(rows.table if some is None else rows.table[some])

    def contents(self, rows: Rows, fingerprints: Array) -> Array:
        """Return the hash of all that decides a row's counts but its label: its fingerprint, and its time."""
        if self.like.about.half_life is None:
            return fingerprints
        with rows.locating():
            return with_numbers(fingerprints, self._clock(rows))
