"""Answer and count records: rows that come one by one as JSON, from a pipe or in a request."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

from tallybayes._columns.bags import nested
from tallybayes._columns.cells import category_key
from tallybayes._columns.column import Column
from tallybayes._columns.schema import match_names
from tallybayes._columns.table import RowTable, Table
from tallybayes._dataset.rows import Rows, matched, written_label_sets, written_labels
from tallybayes._errors import InputError, listing, quoted, renumbering
from tallybayes._model.model import Model
from tallybayes._tasks.scoring import Scored, score
from tallybayes._types import Array, Name


def parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"That is not valid JSON in UTF-8: {cause}.") from None


def text_column(model: Model) -> Name | None:
    """Return the column that a bare text belongs in, if there is just one."""
    columns = model.schema.used if len(model.schema.used) == 1 else model.text_columns
    return columns[0] if len(columns) == 1 else None


def as_written(model: Model, records: Sequence[Any]) -> Table:
    """Make a table of records, each of which is a text, an object of cells, or a list of them in order."""
    rows = [
        {name: _flat(cell) for name, cell in cells_of(model, record, number).items()}
        for number, record in enumerate(records, 1)
    ]
    return RowTable(rows, tuple({name: None for row in rows for name in row}))


def as_batch(model: Model, records: Sequence[Any]) -> Rows:
    """Bind records to a model. They begin no source, so they are not checked for unseen values."""
    return Rows.of(model.schema.bind(as_written(model, records)), first=False)


def _flat(cell: Any) -> Any:
    """Keep a list or an object as JSON, as a file would hold it."""
    return json.dumps(cell, ensure_ascii=False) if type(cell) in (list, dict) else cell


def cells_of(model: Model, record: Any, number: int = 1) -> dict[Name, Any]:
    """Return a record's cells under the model's names. Messages call it the row of that `number`."""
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
    renamed: dict[Any, Any] = {names.get(key, key): cell for key, cell in record.items()}
    return renamed


def answers(
    model: Model, records: Sequence[Any], top: int | None, reasons: int | None, informed: Array | None = None
) -> list[dict[str, Any]]:
    """Return each row's prediction and probabilities, or only the `top` likeliest, and any reasons.

    If `informed` is given, it is filled with a mask of the rows that give evidence.
    """
    return score(partial(_answers, top, reasons, informed), 1, model, as_batch(model, records))


def _answers(
    top: int | None, reasons: int | None, informed: Array | None, batch: Scored
) -> list[dict[str, Any]]:
    scorer, table = batch.scorer, batch.rows.table
    names = [str(label) for label in scorer.classes]
    if top is None:
        decisions, probabilities = scorer.decided(table, 1, informed)
        chances = [dict(zip(names, row, strict=True)) for row in probabilities.tolist()]
    else:
        decisions, best, probabilities = scorer.ranked(table, 1, top, informed)
        rows = zip(best.tolist(), probabilities.tolist(), strict=True)
        chances = [{names[k]: p for k, p in zip(*row, strict=True)} for row in rows]
    predictions = scorer.policy.named(decisions).tolist()
    found = [{"prediction": p, "probabilities": c} for p, c in zip(predictions, chances, strict=True)]
    if reasons:
        from tallybayes._tasks.reasons import as_lists, reasons_for  # which imports Polars

        listed = as_lists(reasons_for(batch, reasons), table.rows)
        found = [answer | {"reasons": own} for answer, own in zip(found, listed, strict=True)]
    return found


def count_records(model: Model, records: Sequence[Any], labels: Sequence[Any]) -> Model:
    """Return a model like this one, of these labelled records alone."""
    read = _labels(model, labels)
    written = model.schema.select(as_written(model, records))
    table = model.schema.bind(written)
    if table is written or len(records) == 1:
        return model.of_rows(table, read, 1)
    # How "1,250" is read can depend on the rows beside it, but a record must be forgotten as it was learned.
    total = model.blank()
    for row, (record, label) in enumerate(zip(records, labels, strict=True)):
        with renumbering([row]):
            total.absorb(count_records(model, [record], [label]))
    return total


def row_meant(model: Model, row: str) -> Hashable:
    """Return a key that is the same for every way to write a record's JSON. A refused one is only itself."""
    try:
        table = as_batch(model, [json.loads(row)]).table
        return tuple(_cell_meant(table.texts(name)[0]) for name in model.schema.used)
    except (InputError, RecursionError):
        return row


def _cell_meant(cell: Any) -> Hashable:
    if isinstance(items := nested(cell), dict):
        return frozenset((key, meant) for key in items if (meant := _cell_meant(items[key])) is not None)
    return category_key(cell) if items is None else frozenset(Counter(map(_cell_meant, items)).items())


def label_meant(model: Model, label: str) -> Hashable:
    """Return a key that is the same for every way to write a label's JSON."""
    try:
        return frozenset(_labels(model, [json.loads(label)]).classes)
    except InputError:
        return label


def _labels(model: Model, given: Sequence[Any]) -> Any:
    """Read labels that came as JSON, just as those of a file are read."""
    if model.multilabel:
        cells = [
            [_spelt(each, row) for each in own] if isinstance(own, list) else _spelt(own, row)
            for row, own in enumerate(given)
        ]
        labels: Any = written_label_sets(cells, model.about.separator)
    else:
        labels = written_labels(Column([_spelt(label, row) for row, label in enumerate(given)]))
    return matched(labels, model.labels, "labels") if model.labels else labels


def _spelt(label: Any, row: int) -> str:
    text = label if isinstance(label, str) else json.dumps(label)
    if label is None or isinstance(label, list | dict) or label != label or not text.strip():
        raise InputError(f"row {row + 1}: {quoted(label)} is not a label. Give a string or a number.")
    return text.encode(errors="replace").decode()
