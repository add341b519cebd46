"""Write a model's lessons as a table that training reads."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from tallybayes._columns.schema import match_names
from tallybayes._errors import InputError
from tallybayes._files.header import USUAL_LABEL
from tallybayes._files.reader import encodable, unambiguous
from tallybayes._model.model import Model
from tallybayes._tasks.lessons.store import Lesson
from tallybayes._tasks.prediction import joined
from tallybayes._tasks.records import cells_of


def lesson_table(model: Model, lessons: Sequence[Lesson]) -> pl.DataFrame:
    """Return a row for each lesson: its ID, its cells in the training data's columns, and its label."""
    about, names = model.about, [str(name) for name in model.schema.names]
    needed = [about.group, about.weight, about.time_column if about.half_life else about.time]
    names += [name for name in needed if name is not None and name not in names]
    rows = [_cells(model, names, json.loads(each.row)) for each in lessons]
    columns = {name: [_text(row.get(name)) for row in rows] for name in names}
    if about.weight is not None:
        columns[about.weight] = ["1"] * len(rows)
    label = about.label or _unused(USUAL_LABEL, names)
    id = about.id or _unused("id", [label, *map(str, model.schema.used)])
    columns = {id: [each.id for each in lessons]} | {name: own for name, own in columns.items() if name != id}
    frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    labels = [json.loads(each.label) for each in lessons]
    if not model.multilabel:
        return frame.with_columns(pl.Series(label, [*map(_text, labels)], pl.String))
    lists = [[*map(_text, own if isinstance(own, list) else [own])] for own in labels]
    return frame.with_columns(joined(label, lists, model.labels, about.separator))


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"lesson_{name}", taken) if match_names([name], taken) else name


def _cells(model: Model, names: list[str], record: Any) -> dict[str, Any]:
    """Return a record's cells under the table's names. A bag takes all the keys that are no column."""
    if not isinstance(record, dict):
        try:
            own = cells_of(model, record)
        except InputError:  # It was sent to a model of other columns.
            own = {}
        record = {str(name): cell for name, cell in own.items()}
    found = match_names(names, list(record))
    cells = {name: record[str(key)] for name, key in found.items()}
    if (bag := model.schema.bag) is not None and bag not in cells:
        cells[bag] = {key: cell for key, cell in record.items() if key not in found.values()}
    return {str(name): cell for name, cell in cells.items()}


def _text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return encodable(cell)
    return encodable(unambiguous(json.dumps(cell, ensure_ascii=False)))
