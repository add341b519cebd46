"""Find the row to explain, and print its evidence as ranked odds factors or a textbook's steps."""

import os

import numpy as np

from tallybayes._cli.flags import Explaining, refuse
from tallybayes._cli.options import pair
from tallybayes._columns.schema import find_column
from tallybayes._columns.table import RowTable
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import Rows
from tallybayes._display.explanation import write_explanation
from tallybayes._display.terminal import TextWriter
from tallybayes._errors import CellError, InputError, listing, note, quoted
from tallybayes._model.model import Model
from tallybayes._model.multilabel import not_for_labels
from tallybayes._tasks.explanation import explain_rows
from tallybayes._tasks.records import text_column
from tallybayes._types import Name

_WAYS = 'DATA --row N, or --set COL=VALUE for each cell, or --text "..."'


def explain_row(model: Model, data: Dataset | None, asked: Explaining) -> None:
    if (data is None) == (not asked.cells and asked.text is None):
        raise InputError(f"Give {'a row to explain' if data is None else 'the row in one way'}: {_WAYS}.")
    if not model.multilabel:
        refuse({"why": asked.why}, "is for a multi-label model")
    elif asked.steps or asked.markdown:
        raise not_for_labels("--steps" if asked.steps else "--markdown")
    if data is None:
        refuse({"row": asked.row}, "is for DATA, and none was given")
        try:
            (explanation,) = explain_rows(model, _from_flags(model, asked.cells or [], asked.text), asked.why)
        except CellError as error:
            raise InputError(f"--set {error.column}: {error.problem}") from None
    else:
        (explanation,) = explain_rows(model, _from_data(model, data, asked.row), asked.why)
    if asked.steps or asked.markdown:
        print(explanation.steps(asked.markdown, asked.top))
    else:
        write_explanation(explanation, TextWriter(), asked.top)


def check_paths(paths: list[str]) -> None:
    for path in paths:
        if path != "-" and not os.path.exists(path):  # It may be a cell, a text or a row without its flag.
            raise InputError(f"The file {quoted(path)} does not exist. Give the row as {_WAYS}.")


def _from_data(model: Model, data: Dataset, wanted: int | None) -> Rows:
    passed = 0
    for rows in data.bind(model, labelled=False):
        if wanted is None and rows.table.rows > 1:
            raise InputError(f"{data.name} has several rows. Choose one with --row N.")
        if (position := (wanted or 1) - 1 - passed) < rows.table.rows:
            return rows[np.array([position])]
        passed += rows.table.rows
    raise InputError(f"{data.name} has only {passed:,} rows. Give --row a number from 1 to {passed}.")


def _from_flags(model: Model, items: list[str], text: str | None) -> Rows:
    schema = model.schema
    cells: dict[Name, str] = {}
    for name, value in (pair("--set", "COL=VALUE", item) for item in items):
        # A model with a bag takes any key.
        _set(cells, name if schema.bag else find_column(name, schema.names, "in the model"), value)
    if ignored := [name for name in cells if name in schema.names and name not in schema.needed]:
        note(f"The model ignores the column {listing(ignored)}.")
    if text is not None:
        if (column := text_column(model)) is None:
            raise InputError(
                f"--text needs a model with one text column, and this one has {len(model.text_columns)}. "
                f"Use --set COL=VALUE, with any of {listing(schema.used)}."
            )
        _set(cells, column, text)
    return Rows.of(schema.bind(RowTable([cells], tuple(cells) if schema.bag else schema.used)))


def _set(cells: dict[Name, str], column: Name, value: str) -> None:
    if cells.setdefault(column, value) != value:
        both = f"{quoted(cells[column])} and {quoted(value)}"
        raise InputError(f"Column {quoted(column)} is set to both {both}. Give it once.")
