"""Answer and count records: rows that come one by one as JSON, from a pipe or in a request."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from tallybayes._columns.cells import category_key
from tallybayes._columns.column import Column
from tallybayes._columns.messages import message_key, read_message
from tallybayes._columns.schema import match_names
from tallybayes._columns.table import RowTable, Table, concat_tables
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import RowIds, Rows, matched, written_label_sets, written_labels
from tallybayes._errors import InputError, listing, quoted, renumbering
from tallybayes._mail.columns import MESSAGE, MESSAGE_ID, is_message
from tallybayes._model.model import Model
from tallybayes._tasks.scoring import Scored, score
from tallybayes._types import Array, Label, Name, Result

_NESTED = {list, dict}


def text_column(model: Model) -> Name | None:
    """Return the column that a bare text belongs in, if there is just one."""
    if model.schema.uses_message:
        return MESSAGE
    columns = model.schema.used if len(model.schema.used) == 1 else model.text_columns
    return columns[0] if len(columns) == 1 else None


def takes_messages(model: Model) -> bool:
    """Return whether a model has learned mail, or else one column of text, which a message can fill."""
    return model.schema.reads_mail or len(model.schema.used) == len(model.text_columns) == 1


def message_record(model: Model, message: bytes) -> dict[Any, str]:
    """Return the record of a whole message, or refuse it if the model takes none."""
    if not takes_messages(model):
        raise InputError(
            f"The model was not trained on mail or on one text, but on {listing(model.schema.used)}. "
            "Train one on mailboxes."
        )
    cells = read_message(message)
    return cells if model.schema.reads_mail else {model.schema.used[0]: cells[MESSAGE]}


def as_mail_record(model: Model, record: Any) -> Any:
    """Return a record with mail's cells in place of a whole message, if the model has learned mail."""
    if not model.schema.reads_mail:
        return record
    if isinstance(record, dict):
        message = cell_of(model, record, MESSAGE)
        return record | read_message(message) if is_message(message) else record
    message = record[0] if isinstance(record, list) and len(record) == 1 else record
    return read_message(message) if is_message(message) else record


def own_id(model: Model, record: Any) -> Any:
    """Return a record's cell in the model's column of IDs, or else the ID of a message that has been read."""
    if model.about.id is not None and (id := cell_of(model, record, model.about.id)) is not None:
        return id
    is_mail = model.schema.reads_mail and isinstance(record, dict) and record.keys() >= {MESSAGE, MESSAGE_ID}
    return message_key(record) if is_mail else None


def as_written(model: Model, records: Sequence[Any], lines: Sequence[int] = ()) -> Table:
    """Make a table of records, each of which is a text, an object of cells, or a list of them in order."""
    rows, names = [], dict[Name, Any]()
    for line, record in _numbered(records, lines):
        row = cells_of(model, record, line + 1)
        if not _NESTED.isdisjoint(map(type, row.values())):
            row = {name: _flat(cell) for name, cell in row.items()}
        rows.append(row)
        names |= row
    return RowTable(rows, tuple(names))


def _numbered(items: Sequence[Any], lines: Sequence[int]) -> Iterator[tuple[int, Any]]:
    """Pair items with their rows in the request, from 0. Without `lines`, they are the whole request."""
    return zip(lines, items, strict=True) if lines else enumerate(items)


def as_batch(model: Model, records: Sequence[Any]) -> Rows:
    """Bind records to a model. They begin no source, so they are not checked for unseen values."""
    return Rows.of(model.schema.bind(as_written(model, records)), first=False)


def _flat(cell: Any) -> Any:
    """Keep a list or an object as JSON, as a file would hold it."""
    return json.dumps(cell, ensure_ascii=False) if type(cell) in _NESTED else cell


def _is_bare_vector(model: Model, record: list[Any]) -> bool:
    """Return whether a record is just the numbers of a vector, for a model that reads nothing else."""
    alone = len(model.schema.used) == len(model.vector_columns) == 1
    return alone and len(record) > 0 and all(type(cell) in (int, float) for cell in record)


def cells_of(model: Model, record: Any, number: int = 1) -> dict[Name, Any]:
    """Return a record's cells under the model's names. Messages call it the row of that `number`."""
    schema, record = model.schema, as_mail_record(model, record)
    if isinstance(record, str) and (column := text_column(model)) is not None:
        return {column: record}
    if isinstance(record, list) and _is_bare_vector(model, record):
        return {schema.used[0]: record}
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
    model: Model,
    records: Sequence[Any],
    top: int | None,
    reasons: int | None,
    informed: Array | None = None,
    label: Label = None,
) -> list[dict[str, Any]]:
    """Return each row's prediction and probabilities, or only the `top` likeliest, and any reasons.

    The reasons are for any `label`. Any `informed` is filled with a mask of the rows that give evidence.
    """
    return score(partial(_answers, top, reasons, label, informed), 1, model, as_batch(model, records))


def _answers(
    top: int | None, reasons: int | None, label: Label, informed: Array | None, batch: Scored
) -> list[dict[str, Any]]:
    scorer, table, known = batch.scorer, batch.rows.table, batch.model.derived
    names = known.get("names") or known.setdefault("names", [str(label) for label in scorer.classes])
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

        listed = as_lists(reasons_for(batch, reasons, label), table.rows)
        found = [answer | {"reasons": own} for answer, own in zip(found, listed, strict=True)]
    return found


class Records(Dataset):
    """Holds labelled records as one batch, which is bound to a model from the start.

    If they are only some of a request's rows, `lines` holds their numbers there, for messages.
    """

    name = "The request"

    def __init__(
        self,
        model: Model,
        records: Sequence[Any],
        labels: Sequence[Any],
        ids: Any = None,
        weights: Any = None,
        lines: Sequence[int] = (),
    ) -> None:
        super().__init__()
        read = labels_of(model, labels, lines)._replace(
            weights=None if weights is None else np.array(weights, float)
        )
        numbers: range | Array = np.array(lines) if lines else range(len(records))
        with renumbering(numbers):
            self.rows = rows = Rows(_bound_apart(model, records, lines), read, numbers)
        if ids is not None:
            own = RowIds.of("ids", Column(list(ids)))
            hashes = np.array([*map(model.about.aliases.get, ids, own.hashes.tolist())], np.int64)
            self._ids, rows.ids = ids, replace(own, hashes=hashes)
        if model.about.half_life is not None:
            self.split_by = "time"
            times = (cell_of(model, each, model.about.time_column) for each in records)
            rows.split = np.fromiter(times, object)

    def bind(self, model: Model | None, **_: Any) -> Self:
        return self

    def _partitions(self) -> Sequence[Any]:
        return [lambda: [replace(self.rows)]]

    def on_sample(self, work: Callable[[Rows], Result], most: Callable[[int], int]) -> Result:
        return work(self.rows)


def _bound_apart(model: Model, records: Sequence[Any], lines: Sequence[int] = ()) -> Table:
    """Bind each record on its own.

    How "1,250" is read can depend on the rows beside it, but a record must be forgotten as it was learned.
    """
    written = model.schema.select(as_written(model, records, lines))
    table = model.schema.bind(written)
    if table is written or len(records) == 1:
        return table
    tables = []
    for row, record in enumerate(records):
        with renumbering([row]):
            tables.append(_bound_apart(model, [record]))
    return concat_tables(tables)


def cell_of(model: Model, record: Any, name: Name) -> Any:
    """Return a record's cell in some column, even one that the model does not read, or else None."""
    cells = record if isinstance(record, dict) else cells_of(model, record)
    return cells.get(match_names([name], list(cells)).get(name, name))


def row_meant(model: Model, row: str) -> Hashable:
    """Return a key that is the same for every way to write a record's JSON. A refused one is only itself."""
    try:
        record = json.loads(row)
        time = model.about.half_life and category_key(cell_of(model, record, model.about.time_column))
        return int(model.fingerprints(as_batch(model, [record]).table)[0]), time
    except (InputError, RecursionError):
        return row


def label_meant(model: Model, label: str) -> Hashable:
    """Return a key that is the same for every way to write a label's JSON."""
    try:
        return frozenset(labels_of(model, [json.loads(label)]).classes)
    except InputError:
        return label


def labels_of(model: Model, given: Sequence[Any], lines: Sequence[int] = ()) -> Any:
    """Read labels that came as JSON, just as those of a file are read."""
    if model.multilabel:
        cells = [
            [_spelt(each, row) for each in own] if isinstance(own, list) else _spelt(own, row)
            for row, own in _numbered(given, lines)
        ]
        labels: Any = written_label_sets(cells, model.about.separator)
    else:
        labels = written_labels(Column([_spelt(label, row) for row, label in _numbered(given, lines)]))
    return matched(labels, model.labels, "labels") if model.labels else labels


def _spelt(label: Any, row: int) -> str:
    text = label if isinstance(label, str) else json.dumps(label)
    if label is None or isinstance(label, list | dict) or label != label or not text.strip():
        raise InputError(f"row {row + 1}: {quoted(label)} is not a label. Give a string or a number.")
    return text.encode(errors="replace").decode()
