"""Whether unlabelled rows still look like those that a model learned."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tallybayes._columns.labels import Labels
from tallybayes._columns.polars import check_polars
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, note
from tallybayes._model.comparison import GROUPS, ColumnShift, column_shifts
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._types import Array, Name

_FALSE_ALARMS = 0.001  # at most the chance that rows from the same source have any column called drifted
_FREQUENCY = 2  # a mean weight above this may be a count of rows


class Drift(NamedTuple):
    rows: int
    columns: pl.DataFrame  # column, shift, unseen, drifted; most changed first
    classes: pl.DataFrame  # class, trained, predicted; shares of the rows


@dataclass
class _Counted:
    model: Model
    decisions: Array  # how many rows got each of the policy's answers

    def absorb(self, other: "_Counted") -> None:
        self.model.absorb(other.model)
        self.decisions += other.decisions


def drift(model: Model, data: Dataset, n_jobs: int | None) -> Drift:
    check_polars()
    model.check_single_label("Measuring drift")
    counted = data.bind(model, labelled=False).total(partial(_count, model, n_jobs))
    rows = int(counted.decisions.sum())
    with model.scorer() as scorer:
        answers, trained = scorer.policy.answers, model.weights / model.weights.sum()
        found = list(column_shifts(model, counted.model))
        if model.mean_weight > _FREQUENCY:
            note(
                f"The model's {model.row_count:,.0f} rows had weights, so they are compared as a sample of "
                "that size. If each stood for many rows that were seen, a small shift may be missed."
            )
    classes = {
        "class": [str(label) for label in answers],
        "trained": np.pad(trained, (0, len(answers) - len(trained))),
        "predicted": counted.decisions / rows,
    }
    return Drift(rows, _by_column(found), pl.DataFrame(classes))


def _count(model: Model, n_jobs: int | None, rows: Rows) -> _Counted:
    if not rows.table.rows:
        raise InputError("There are no rows to compare. Pass at least one.")
    with model.scorer() as scorer:
        decisions = np.bincount(scorer.decisions(rows.table, n_jobs), minlength=len(scorer.policy.answers))
    blank = model.blank()
    blank.configure(Settings())  # the priors are for the real classes
    groups = Labels([*range(GROUPS)], (rows.lines[0] + np.arange(rows.table.rows)) % GROUPS)
    return _Counted(blank.of_rows(rows.table, groups, n_jobs), decisions)


def _by_column(found: list[ColumnShift]) -> pl.DataFrame:
    """A column has the largest of its shifts, and has drifted if any is both large and beyond chance."""
    columns: dict[Name, tuple[float, float, bool]] = {}
    for column, shift, unseen in found:
        drifted = shift.size >= shift.least and shift.p_value * len(found) < _FALSE_ALARMS
        known = columns.get(column, (0.0, 0.0, False))
        columns[column] = max(known[0], shift.size), max(known[1], unseen), bool(known[2] or drifted)
    rows = sorted(
        ((str(column), *own) for column, own in columns.items()), key=lambda row: (-row[1], -row[2])
    )
    return pl.DataFrame(rows, {"column": str, "shift": float, "unseen": float, "drifted": bool}, orient="row")
