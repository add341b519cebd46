"""Predict a dataset's rows, as frames to write or as files in a folder."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable
from functools import partial

import polars as pl

from tallybayes._atomic import filling
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows, check_separator
from tallybayes._errors import InputError, listing, note, quoted
from tallybayes._files import open_output
from tallybayes._model.model import Model
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._types import Label

_FORMATS = (".tsv", ".jsonl", ".parquet")
_SEPARATOR = "|"  # for a model whose labels came as lists


def predictor(
    model: Model, *, top: int | None, reasons: int | None, separator: str | None, n_jobs: int | None
) -> Callable[[Rows], pl.DataFrame]:
    """Return the work that turns a batch into its rows of output."""
    check_separator(separator, model.multilabel)
    return scoring(model, partial(_frame, top, reasons, separator), n_jobs)


def write_parts(data: Dataset, work: Callable[[Rows], pl.DataFrame], folder: str, raw: bool) -> None:
    """Write each batch's output to a file of its own, where the batch is. The names sort in row order."""
    suffix = os.path.splitext(os.path.normpath(folder))[1].lower()
    with filling(folder) as draft:
        deque(data.map(partial(_write_part, work, draft, suffix if suffix in _FORMATS else ".csv", raw)), 0)


def _write_part(
    work: Callable[[Rows], pl.DataFrame], folder: str, suffix: str, raw: bool, rows: Rows
) -> None:
    if not os.path.isdir(folder):
        raise InputError(
            f"A worker cannot see {os.path.dirname(folder)}. Give `output=` a folder that they all share."
        )
    name = f"part-{rows.partition:06}-{rows.index[0]:012}{suffix}"  # the same if the task is repeated
    with open_output(os.path.join(folder, name), raw=raw) as write:
        write(work(rows))


def _frame(top: int | None, reasons: int | None, separator: str | None, batch: Scored) -> pl.DataFrame:
    kept = batch.rows.kept
    columns = [*([] if kept is None else kept), *_answer_columns(batch, top, separator)]
    if reasons:
        from tallybayes._tasks.reasons import as_columns, reasons_for

        columns += as_columns(reasons_for(batch, reasons), batch.rows.table.rows, reasons)
    if repeated := [name for name, count in Counter(each.name for each in columns).items() if count > 1]:
        raise InputError(f"The output would have two columns named {listing(repeated)}. Rename the kept one.")
    return pl.DataFrame(columns)


def _answer_columns(batch: Scored, top: int | None, separator: str | None) -> list[pl.Series]:
    """Return the prediction, and the `top` likeliest classes or, of one class a row, every probability."""
    model, scorer, table = batch.model, batch.scorer, batch.rows.table
    names = [None if label is None else str(label) for label in scorer.policy.answers]
    answers = pl.Series(names, dtype=pl.Enum([name for name in names if name is not None]))
    if top is None and not model.multilabel:
        decisions, chances = scorer.decided(table, batch.n_jobs)
        columns = [pl.Series(f"p_{names[k]}", own) for k, own in enumerate(chances.T)]
    else:
        (decisions, best, chances), columns = scorer.ranked(table, batch.n_jobs, top or 0), []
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
