"""Say whether unlabelled rows still look like those that a model learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes._columns.labels import Labels, LabelSets
from tallybayes._columns.schema import find_column
from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, note
from tallybayes._model.model import Model
from tallybayes._tasks.drift.comparison import GROUPS, ColumnShift, column_shifts
from tallybayes._tasks.drift.sums import SUM, sum_shifts
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._threads import check_polars
from tallybayes._types import Array, Name

_FALSE_ALARMS = 0.001  # at most the chance that rows from the same source have any column called drifted
_FREQUENCY = 2  # a mean weight above this may be a count of rows


class Drift(NamedTuple):
    """How some new rows compare with the training rows."""

    rows: int
    columns: pl.DataFrame  # column, shift, unseen, drifted; most changed first
    classes: pl.DataFrame  # class, trained, predicted; shares of the rows

    @property
    def drifted(self) -> list[str]:
        """The names of the columns that have drifted."""
        return self.columns.filter("drifted")["column"].to_list()

    def to_dict(self) -> dict[str, Any]:
        tables = {"columns": self.columns.to_dicts(), "classes": self.classes.to_dicts()}
        return {"rows": self.rows, "drifted": self.drifted} | tables


@dataclass
class _NewRows:
    model: Model  # of the rows, under made-up classes
    answers: Array  # how many rows got each of the policy's answers


def drift(model: Model, data: Dataset, ignore: Sequence[Name], n_jobs: int | None) -> Drift:
    """Compare the rows with those that the model has learned, but for the columns to `ignore`."""
    check_polars()
    marked = model.schema.marked
    names = (*model.schema.names, *marked) if marked else model.schema.names
    ignored = [str(find_column(name, names, "to ignore")) for name in ignore]
    ignored += [str(marks) for marks, name in marked.items() if str(name) in ignored]
    new = data.bind(model, labelled=False).total(scoring(model, _count, n_jobs))
    rows = int(new.model.rows)
    with model.scorer() as scorer:
        answers, trained = scorer.policy.answers, model.label_weights / model.rows
        shifts = list(column_shifts(model, new.model))
        columns = _by_column(shifts)
        # A sum is listed only if it has drifted, and none of its columns says so.
        accounted = [*ignored, *columns.filter("drifted")["column"]]
        with_sum = _by_column([*shifts, *sum_shifts(model, new.model, accounted)])
        if SUM in with_sum.filter("drifted")["column"]:
            columns = with_sum
        if model.mean_weight > _FREQUENCY:
            note(
                f"The model's {model.row_count:,.0f} rows had weights, so they are compared as a sample of "
                "that size. If each stood for many rows that were seen, a small shift may be missed."
            )
    classes = {
        "class": [str(label) for label in answers],
        "trained": np.pad(trained, (0, len(answers) - len(trained))),
        "predicted": new.answers / rows,
    }
    return Drift(rows, columns.filter(~columns["column"].is_in(ignored)), pl.DataFrame(classes))


def _count(batch: Scored) -> _NewRows:
    table, policy = batch.rows.table, batch.scorer.policy
    if not table.rows:
        raise InputError("There are no rows to compare. Pass at least one.")
    groups: Any = Labels([*range(GROUPS)], (batch.rows.lines[0] + np.arange(table.rows)) % GROUPS)
    if batch.model.multilabel:
        answers = policy.reached(batch.log_odds).sum(axis=0)
        groups = LabelSets(groups.classes, np.arange(table.rows + 1), groups.codes)
    else:
        answers = np.bincount(batch.scorer.decisions(table, batch.n_jobs), minlength=len(policy.answers))
    return _NewRows(batch.model.of_rows(table, groups, batch.n_jobs), answers)


def _by_column(found: list[ColumnShift]) -> pl.DataFrame:
    """Give each column its largest shift. It has drifted if any shift is both large and beyond chance."""
    columns: dict[Name, tuple[float, float, bool]] = {}
    tests = sum(each.shift.possible for each in found)
    for column, shift, unseen in found:
        drifted = shift.size >= shift.least and shift.p_value * tests < _FALSE_ALARMS
        known = columns.get(column, (0.0, 0.0, False))
        columns[column] = max(known[0], shift.size), max(known[1], unseen), bool(known[2] or drifted)
    rows = sorted(
        ((str(column), *own) for column, own in columns.items()), key=lambda row: (-row[1], -row[2])
    )
    return pl.DataFrame(rows, {"column": str, "shift": float, "unseen": float, "drifted": bool}, orient="row")
