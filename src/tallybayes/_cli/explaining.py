"""Find the row to explain, and print its evidence as ranked odds factors or a textbook's steps."""

import os

import numpy as np

from tallybayes._cli import typed_row
from tallybayes._cli.flags import Explaining, FileOptions, TypedRow, refuse
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._display.explanation import write_explanation
from tallybayes._display.terminal import TextWriter
from tallybayes._errors import InputError, quoted
from tallybayes._model.model import Model
from tallybayes._model.multilabel import not_for_labels
from tallybayes._tasks.explanation import explain_rows

_FROM_DATA = "DATA --row N"


def files_or_none(
    paths: list[str], typed: TypedRow, reading: FileOptions, asked: Explaining
) -> Dataset | None:
    """Return the files that hold the row, or None if it is typed."""
    for path in paths:
        if path != "-" and not os.path.exists(path):  # It may be a cell, a text or a row without its flag.
            raise InputError(f"The file {quoted(path)} does not exist. Give {_FROM_DATA}, {typed_row.WAYS}.")
    if (files := typed_row.files_or_none(paths, typed, reading, _FROM_DATA)) is None:
        refuse({"row": asked.row}, "is for DATA, and none was given")
    return files


def explain_row(model: Model, data: Dataset | TypedRow, asked: Explaining) -> None:
    if not model.multilabel:
        refuse({"why": asked.why}, "is for a multi-label model")
    elif asked.steps or asked.markdown:
        raise not_for_labels("--steps" if asked.steps else "--markdown")
    bound = typed_row.dataset(model, data) if isinstance(data, TypedRow) else data.bind(model, labelled=False)
    (explanation,) = explain_rows(model, _row(bound, asked.row), asked.why)
    if asked.steps or asked.markdown:
        print(explanation.steps(asked.markdown, asked.top))
    else:
        write_explanation(explanation, TextWriter(), asked.top)


def _row(data: Dataset, wanted: int | None) -> Rows:
    passed = 0
    for rows in data:
        if wanted is None and rows.table.rows > 1:
            raise InputError(f"{data.name} has several rows. Choose one with --row N.")
        if (position := (wanted or 1) - 1 - passed) < rows.table.rows:
            return rows[np.array([position])]
        passed += rows.table.rows
    raise InputError(f"{data.name} has only {passed:,} rows. Give --row a number from 1 to {passed}.")
