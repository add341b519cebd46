"""Predict a dataset's rows, as frames to write or as files in a folder."""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from tallybayes._access import Barriers
from tallybayes._atomic import filling
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows, check_separator, kept_apart
from tallybayes._errors import InputError, note, quoted
from tallybayes._files import open_output
from tallybayes._model.model import Model
from tallybayes._tasks.scoring import Scored, note_uninformed, scoring
from tallybayes._types import Array, Label

_FORMATS = (".tsv", ".jsonl", ".parquet")
_RANKED_SAVING = 16  # A batch may have so many times the rows if only their likeliest classes are kept.
_SEPARATOR = "|"  # for a model whose labels came as lists


@dataclass(frozen=True)
class Predictor:
    """A model, and the work that turns a batch into its output and the count of its uninformed rows."""

    model: Model
    work: Callable[[Rows], tuple[pl.DataFrame, int]]
    width: int  # The work keeps about so many scores of each row of a batch.

    def frames(self, data: Dataset) -> Generator[pl.DataFrame, None, None]:
        """Yield each bound batch's output, and then note how many rows gave no evidence."""
        uninformed = 0
        with closing(data.for_scoring(self.width).map(self.work)) as results:
            for frame, count in results:
                uninformed += count
                yield frame
        note_uninformed(self.model, uninformed)


def predictor(
    model: Model,
    *,
    top: int | None,
    reasons: int | None,
    label: Label,
    separator: str | None,
    n_jobs: int | None,
) -> Predictor:
    check_separator(separator, model.multilabel)
    ranked, classes = (top is not None or model.multilabel) and not reasons, len(model.classes)
    width = max(min(top or 0, classes), classes // _RANKED_SAVING) if ranked else classes
    return Predictor(model, scoring(model, partial(_frame, top, reasons, label, separator), n_jobs), width)


def write_parts(data: Dataset, predictor: Predictor, folder: str, raw: bool, barriers: Barriers) -> None:
    """Write each batch's output to a file of its own, where the batch is. The names sort in row order."""
    suffix = os.path.splitext(os.path.normpath(folder))[1].lower()
    with filling(folder) as draft:
        write = partial(
            _write_part, predictor, draft, suffix if suffix in _FORMATS else ".csv", raw, barriers
        )
        uninformed = sum(data.for_scoring(predictor.width).map(write))
    note_uninformed(predictor.model, uninformed)


def _write_part(
    predictor: Predictor, folder: str, suffix: str, raw: bool, barriers: Barriers, rows: Rows
) -> int:
    if not os.path.isdir(folder):
        raise InputError(
            f"A worker cannot see {os.path.dirname(folder)}. Give `output=` a folder that they all share."
        )
    name = f"part-{rows.partition:06}-{rows.index[0]:012}{suffix}"  # the same if the task is repeated
    with open_output(os.path.join(folder, name), raw=raw, barriers=barriers) as write:
        frame, uninformed = predictor.work(rows)
        write(frame)
    return uninformed


def _frame(
    top: int | None, reasons: int | None, label: Label, separator: str | None, batch: Scored
) -> tuple[pl.DataFrame, int]:
    kept, informed = batch.rows.kept, np.empty(batch.rows.table.rows, bool)
    columns = _answer_columns(batch, top, separator, informed)
    if reasons:
        from tallybayes._tasks.reasons import as_columns, reasons_for

        columns += as_columns(reasons_for(batch, reasons, label), batch.rows.table.rows, reasons)
    if kept is not None:
        columns = [*kept.rename(kept_apart(kept.columns, [each.name for each in columns])), *columns]
    return pl.DataFrame(columns), int(np.count_nonzero(~informed))


def _answer_columns(
    batch: Scored, top: int | None, separator: str | None, informed: Array
) -> list[pl.Series]:
    """Return the prediction, and the `top` likeliest classes or, of one class a row, every probability."""
    model, scorer, table = batch.model, batch.scorer, batch.rows.table
    if model.multilabel and not top:  # Listing thousands of labels for every batch would take long.
        decisions = scorer.ranked(table, batch.n_jobs, 0, informed)[0]
        return [joined("prediction", decisions, model.labels, separator or model.about.separator)]
    names = [None if label is None else str(label) for label in scorer.policy.answers]
    answers = pl.Series(names, dtype=pl.Enum([name for name in names if name is not None]))
    if top is None and not model.multilabel:
        decisions, chances = scorer.decided(table, batch.n_jobs, informed)
        columns = [pl.Series(f"p_{names[k]}", own) for k, own in enumerate(chances.T)]
    else:
        (decisions, best, chances), columns = scorer.ranked(table, batch.n_jobs, top or 0, informed), []
        for rank, (codes, own) in enumerate(zip(best.T, chances.T, strict=True), 1):
            columns += [answers.gather(codes).alias(f"class_{rank}"), pl.Series(f"p_{rank}", own)]
    if model.multilabel:
        return [joined("prediction", decisions, model.labels, separator or model.about.separator), *columns]
    return [answers.gather(decisions).alias("prediction"), *columns]


def joined(name: str, lists: Iterable[list[Label]], labels: list[Label], separator: str | None) -> pl.Series:
    """Write each row's labels in one cell. No label is "", since a null alone would be a blank line."""
    separator = separator or _SEPARATOR
    if clash := next((label for label in map(str, labels) if separator in label), None):
        note(
            f"The label {quoted(clash)} holds {separator!r}, which joins labels. "
            "Choose another with `label_separator=`."
        )
    return pl.Series(name, [separator.join(map(str, own)) for own in lists], pl.String)
