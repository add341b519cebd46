"""Each row's class and probabilities, as frames to write or as files in a folder."""

import os
from collections import Counter, deque
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from tallybayes._atomic import filling
from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._errors import InputError, listing
from tallybayes._files import open_output
from tallybayes._model.label_scorer import best_labels
from tallybayes._model.model import Model
from tallybayes._model.multilabel import MultiLabelModel, single_label
from tallybayes._multilabel.prediction import label_columns

_FORMATS = (".tsv", ".jsonl", ".parquet")


def predictor(
    model: Model, *, top: int | None, reasons: int | None, separator: str | None, n_jobs: int | None
) -> Callable[[Rows], pl.DataFrame]:
    """The work that turns a batch into its rows of output."""
    if reasons:
        single_label(model, "--reasons")
    if isinstance(model, MultiLabelModel):
        answers = partial(label_columns, model, top, separator, n_jobs)
    elif separator is None:
        answers = partial(_class_columns, model, top, n_jobs)
    else:
        raise InputError("A label separator is for a multi-label model, and this one gives one class.")
    return partial(_frame, model, answers, reasons, n_jobs)


def write_parts(data: Dataset, work: Callable[[Rows], pl.DataFrame], folder: str, raw: bool) -> None:
    """Each batch's output as a file of its own, written where the batch is. The names sort in row order."""
    suffix = os.path.splitext(os.path.normpath(folder))[1].lower()
    with filling(folder) as draft:
        deque(data.map(partial(_write_part, work, draft, suffix if suffix in _FORMATS else ".csv", raw)), 0)


def _write_part(
    work: Callable[[Rows], pl.DataFrame], folder: str, suffix: str, raw: bool, rows: Rows
) -> None:
    if not os.path.isdir(folder):
        raise InputError(
            f"A worker cannot see {os.path.dirname(folder)}. Give -o a folder that they all share."
        )
    name = f"part-{rows.partition:06}-{rows.index[0]:012}{suffix}"  # the same if the task is repeated
    with open_output(os.path.join(folder, name), raw=raw) as write:
        write(work(rows))


def _frame(
    model: Model,
    answers: Callable[[Table], list[pl.Series]],
    reasons: int | None,
    n_jobs: int | None,
    rows: Rows,
) -> pl.DataFrame:
    columns = [*([] if rows.kept is None else rows.kept), *answers(rows.table)]
    if rows.first:
        with model.scorer() as scorer:
            scorer.note_unseen(rows.table)
    if reasons:
        from tallybayes._tasks.reasons import as_columns, reasons_for

        columns += as_columns(reasons_for(model, rows.table, reasons, n_jobs), rows.table.rows, reasons)
    if repeated := [name for name, count in Counter(each.name for each in columns).items() if count > 1]:
        raise InputError(f"The output would have two columns named {listing(repeated)}. Rename the kept one.")
    return pl.DataFrame(columns)


def _class_columns(model: Model, top: int | None, n_jobs: int | None, table: Table) -> list[pl.Series]:
    with model.scorer() as scorer:
        probabilities, decisions = scorer.decided(table, n_jobs)
        names = [str(label) for label in scorer.classes]
        unsure = [None if label is None else str(label) for label in scorer.policy.answers[len(names) :]]
    answers = pl.Series(
        [*names, *unsure], dtype=pl.Enum([*names, *(each for each in unsure if each is not None)])
    )
    columns = [answers.gather(decisions).alias("prediction")]
    if top is None:
        columns += [pl.Series(f"p_{name}", probabilities[:, k]) for k, name in enumerate(names)]
    else:
        for rank, best in enumerate(best_labels(probabilities, top).T, 1):
            chances = probabilities[np.arange(table.rows), best]
            columns += [answers.gather(best).alias(f"class_{rank}"), pl.Series(f"p_{rank}", chances)]
    return columns
