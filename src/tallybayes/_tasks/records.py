"""Answer rows that come one by one as JSON, from a pipe or in a request."""

import json
from collections.abc import Sequence
from typing import Any

from tallybayes._columns.schema import match_names
from tallybayes._columns.table import RowTable, Table
from tallybayes._errors import InputError, listing, quoted
from tallybayes._model.model import Model
from tallybayes._types import Name


def parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"That is not valid JSON in UTF-8: {cause}.") from None


def text_column(model: Model) -> Name | None:
    """The column that a bare text belongs in."""
    columns = model.schema.used if len(model.schema.used) == 1 else model.text_columns
    return columns[0] if len(columns) == 1 else None


def as_written(model: Model, records: Sequence[Any]) -> Table:
    """Each record is a text, an object of cells, or a list of the cells in order."""
    rows = [
        {name: _flat(cell) for name, cell in _cells(model, record, number).items()}
        for number, record in enumerate(records, 1)
    ]
    return RowTable(rows, tuple({name: None for row in rows for name in row}))


def _flat(cell: Any) -> Any:
    """A list or an object stays JSON, as in a file."""
    return json.dumps(cell, ensure_ascii=False) if type(cell) in (list, dict) else cell


def _cells(model: Model, record: Any, number: int) -> dict[Name, Any]:
    schema = model.schema
    if isinstance(record, str) and (column := text_column(model)) is not None:
        return {column: record}
    if isinstance(record, list) and len(record) in (len(schema.used), len(schema.names)):
        return dict(
            zip(schema.used if len(record) == len(schema.used) else schema.names, record, strict=True)
        )
    if not isinstance(record, dict):
        raise InputError(
            f"row {number}: {quoted(record)} is not a row of this model. Give an object with any of the keys "
            f"{listing(map(str, schema.used), 20)}."
        )
    if schema.bag or record.keys() <= schema.needed:
        return record
    # Matched here, since one row may spell a key in another case than the next does.
    names: dict[Any, Any] = {key: name for name, key in match_names(schema.used, list(record)).items()}
    if not names:
        raise InputError(
            f"row {number}: the model has no column {listing(record)}. Use {listing(schema.used, 20)}."
        )
    matched: dict[Any, Any] = {names.get(key, key): cell for key, cell in record.items()}
    return matched


def answers(
    model: Model, records: Sequence[Any], top: int | None, reasons: int | None
) -> list[dict[str, Any]]:
    """Each row's prediction and probabilities, or only the `top` likeliest, and any reasons."""
    table = model.schema.bind(as_written(model, records))
    with model.scorer() as scorer:
        names = [str(label) for label in scorer.classes]
        if top is None:
            decisions, probabilities = scorer.decided(table, 1)
            chances = [dict(zip(names, row, strict=True)) for row in probabilities.tolist()]
        else:
            decisions, best, probabilities = scorer.ranked(table, 1, top)
            rows = zip(best.tolist(), probabilities.tolist(), strict=True)
            chances = [{names[k]: p for k, p in zip(*row, strict=True)} for row in rows]
        predictions = scorer.policy.named(decisions).tolist()
        found = [{"prediction": p, "probabilities": c} for p, c in zip(predictions, chances, strict=True)]
        if reasons:
            from tallybayes._tasks.reasons import as_lists, reasons_for  # which imports Polars

            listed = as_lists(reasons_for(model, table, reasons, 1), table.rows)
            found = [answer | {"reasons": own} for answer, own in zip(found, listed, strict=True)]
    return found
