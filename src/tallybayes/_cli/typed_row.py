"""Make the row that --set and --text give, and say why a cell of it gives no evidence."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from tallybayes._cli import options
from tallybayes._cli.flags import FileOptions, TypedRow, given, refuse
from tallybayes._columns.cells import category_key, is_placeholder
from tallybayes._columns.schema import find_column, match_names
from tallybayes._columns.table import RowTable
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.files import FileDataset
from tallybayes._dataset.rows import Rows
from tallybayes._dataset.tables import MemoryDataset
from tallybayes._errors import CellError, InputError, listing, note, quoted, suggestion
from tallybayes._families.categorical import levels_of
from tallybayes._model.model import Model
from tallybayes._tallies.counts import Counts
from tallybayes._tasks.records import text_column
from tallybayes._tasks.scoring import Scored
from tallybayes._terms.base import Parts, columns_in
from tallybayes._types import Name

WAYS = 'or --set COL=VALUE for each cell, or --text "..."'
_LATER_NAME = re.compile(r"(?=[,;&\s]([^,;&=]{1,200})=)")  # This finds X2 in the value of "X1=2,X2=S".
_LISTED_CAUSES = 3


def files_or_none(paths: list[str], typed: TypedRow, reading: FileOptions, usual: str) -> FileDataset | None:
    """Return the files, or None if a row is typed in their place. `usual` says how files are given."""
    if bool(paths) == bool(given(typed)):
        raise InputError(f"Give {'the row in one way' if paths else 'a row'}: {usual}, {WAYS}.")
    if paths:
        return options.dataset(paths, reading)
    refuse(vars(reading), "is for DATA, and none was given")
    return None


def dataset(model: Model, typed: TypedRow, keep: Sequence[str] | None = ()) -> Dataset:
    """Return the row, bound to the model. If `keep` is None, all the cells that were typed are kept."""
    schema = model.schema
    pairs = [options.pair("--set", "COL=VALUE", item) for item in typed.cells or ()]
    # A model with a bag takes any key.
    named = [
        (key if schema.bag else find_column(key, schema.names, "in the model"), cell) for key, cell in pairs
    ]
    text = [] if typed.text is None else [(_text_column(model), typed.text)]
    cells = options.by_name("--set", named + text)
    table = RowTable([cells], tuple(cells))
    try:
        with model.scorer() as scorer:
            row = schema.bind(table)
            parts = [each for term in scorer.terms for each in term.split(row, None) if each.literal]
            if not Scored(model, scorer, Rows.of(row), 1).informed[0]:
                # A tuned text also has parts for the marks and the pieces of words that it does not know.
                parts = [each for each in parts if not set(each.columns).issubset(model.text_columns)]
    except CellError as error:
        causes = (_joined_cells(model, name, cell) for name, cell in named)
        raise InputError(next(filter(None, causes), f"--set {error.column}: {error.problem}")) from None
    _check_evidence(model, parts, cells, dict(named))
    kept = [*map(str, cells)] if keep is None else keep
    return MemoryDataset(table, None, "the model").bind(model, labelled=False, keep=kept)


def _text_column(model: Model) -> Name:
    if (column := text_column(model)) is None:
        raise InputError(
            f"--text needs a model with one text column, and this one has {len(model.text_columns)}. "
            f"Use --set COL=VALUE, with any of {listing(model.schema.used)}."
        )
    return column


def _column_of(model: Model, key: Name) -> Name | None:
    """Return the column that a key stands for, which is the bag if it names no other."""
    schema = model.schema
    return match_names([key], schema.names).get(key, schema.bag) if schema.bag else key


def _check_evidence(model: Model, parts: list[Parts], cells: dict[Name, str], named: dict[Name, str]) -> None:
    """Note the `named` cells that give no evidence, or refuse them if none of the typed `cells` gives any."""
    weighed = _weighed_columns(parts)
    silent = {name: cell for name, cell in named.items() if not weighed.get(_column_of(model, name))}
    if silent and not any(weighed.get(_column_of(model, name)) for name in cells):
        causes = [_cause(model, parts, name, silent[name]) for name in islice(silent, _LISTED_CAUSES)]
        raise InputError(" ".join(["--set leaves the model no evidence.", *causes]))
    # In a whole row, blank cells and columns without weight are no slip.
    for name, cell in silent.items():
        if not _is_blank(cell) and name not in weighed:
            note(_cause(model, parts, name, cell))
    typed = {_column_of(model, name) for name in cells}
    if gaps := [name for name in model.schema.used if weighed.get(name) and name not in typed]:
        note(f"A cell that is not set is blank, and this model takes a blank as evidence in {listing(gaps)}.")


def _weighed_columns(split: list[Parts]) -> dict[Name | None, bool]:
    """Say of each column whose cell the model knows, alone or in a pair, whether it changes any score."""
    weighed: dict[Name | None, bool] = {}
    for parts in split:
        for j in np.flatnonzero(~np.isnan(parts.scores).all(axis=0)).tolist():
            source = parts.columns[j if parts.positions is None else parts.positions[j]]
            for name in columns_in(source):
                weighed[name] = weighed.get(name) or bool(np.nan_to_num(parts.scores[:, j]).any())
    return weighed


def _is_blank(cell: str) -> bool:
    return is_placeholder(cell) or category_key(cell) == "0"


def _joined_cells(model: Model, name: Name, cell: str) -> str:
    """Return advice if a value goes on to set another column, and otherwise ""."""
    later = [each.strip() for each in _LATER_NAME.findall(cell)]
    if not (later if model.schema.bag else match_names(later, model.schema.names)):
        return ""
    return f"{quoted(f'{name}={cell}')} looks like several cells in one flag. Give --set once for each."


def _cause(model: Model, split: list[Parts], name: Name, cell: str) -> str:
    """Say why a cell gives no evidence."""
    from tallybayes._tasks.summary import mail_parts  # A prediction needs nothing else of a summary.

    column, subject = _column_of(model, name), f"column {quoted(name)}"
    if joined := _joined_cells(model, name, cell):
        return joined
    if column not in model.schema.needed and column in mail_parts(model):
        return f"The model reads the {subject} as a part of the whole message. Give that with --text."
    if column not in model.schema.needed:
        return f"The model ignores the {subject}. It uses {listing(model.schema.used)}."
    if column in _weighed_columns(split):
        pairs = (
            each for parts in split for each in parts.columns if isinstance(each, tuple) and name in each
        )
        if partners := {other: None for pair in pairs for other in pair if other != name}:
            return f"The {subject} has weight only together with another. Also set {listing(partners)}."
        return f"The {subject} has no weight in this model."
    if column == model.schema.bag and not _is_blank(cell):
        return f"The key {quoted(name)} was never seen in training."
    if column in model.text_columns and cell.strip():
        return f"No word of {quoted(cell)} was seen in the {subject}, or none favours a class."
    if category_key(cell) is not None and (values := _values_of(model, name)):
        return f"The value {quoted(cell)} was never seen in the {subject}. {suggestion(cell, values)}"
    return f"In the {subject}, {quoted(cell)} adds nothing to any score."


def _values_of(model: Model, name: Name) -> list[str]:
    """List the values that a column of categories has had."""
    for block in model.blocks:
        if isinstance(block.tally, Counts) and name in block.columns:
            return [spellings[0] for spellings in levels_of(block.tally, block.columns.index(name))[0]]
    return []
