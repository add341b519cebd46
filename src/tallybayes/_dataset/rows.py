"""Hold a batch of rows with where they came from, and spell its labels as the model's are."""

import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes._columns.cells import category_key, is_missing
from tallybayes._columns.column import Column
from tallybayes._columns.fingerprints import id_hashes
from tallybayes._columns.labels import LabelForm, Labels, LabelSets, as_label_sets
from tallybayes._columns.messages import MESSAGE_CELLS, message_key
from tallybayes._columns.schema import Schema, find_column
from tallybayes._columns.table import Table, concat_tables
from tallybayes._errors import CellError, InputError, listing, note, quoted, renumbering
from tallybayes._json import TooDeep, printed
from tallybayes._mail.columns import MESSAGE_ID
from tallybayes._types import Array, Label

if TYPE_CHECKING:
    import polars as pl

_BY_ROW = ("source", "kept", "split", "ids", "index", "places", "folds")


@dataclass(frozen=True)
class RowIds:
    """Holds the IDs of a batch's rows."""

    column: str  # Messages use this name.
    cells: Array
    hashes: Array
    of_messages: bool = False  # If so, the user gave none: mail brings its own.

    @classmethod
    def of(cls, column: str, cells: Column) -> "RowIds":
        return cls(column, np.fromiter(cells.values(), object), id_hashes(column, cells))

    @classmethod
    def of_mail(cls, table: Table) -> "RowIds":
        """Return the IDs of the messages in a table that has all their cells."""
        rows = zip(*map(table.texts, MESSAGE_CELLS), strict=True)
        keys = Column([message_key(dict(zip(MESSAGE_CELLS, row, strict=True))) for row in rows])
        return replace(cls.of(MESSAGE_ID, keys), of_messages=True)

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, rows: slice | Array) -> "RowIds":
        return replace(self, cells=self.cells[rows], hashes=self.hashes[rows])


@dataclass
class Rows:
    table: Table
    labels: Any  # These are Labels or LabelSets, or None where no label is read.
    lines: range | Array  # These number the rows in their partition, counting the skipped ones.
    source: str | Array = ""  # Messages use this name. Where small files were joined, each row has one.
    kept: "pl.DataFrame | None" = None  # These columns are copied to the output.
    split: Array | None = None  # Each row's group or time, as written, decides its fold.
    ids: "RowIds | None" = None
    skipped: int = 0  # So many rows of the batch were left out for lack of a label.
    first: bool = False  # This says whether these are the first rows of their source.
    # The pass sets the rest.
    partition: int = 0
    start: int = 0  # So many rows of the same source lie before the partition.
    index: range | Array = range(0)  # These number the rows among all that the pass yields.
    places: range | Array = range(0)  # These tell the rows apart, and are the same in every pass.
    folds: Any = None  # In cross-validation, this holds each row's fold.

    @classmethod
    def of(cls, table: Table, first: bool = True) -> "Rows":
        """Make a batch of a whole table in memory, without labels."""
        return cls(table, None, range(table.rows), first=first)

    def __getitem__(self, rows: slice | Array) -> "Rows":
        def some(values: Any) -> Any:
            if values is None or isinstance(values, str) or not len(values):
                return values
            is_range = isinstance(values, range) and not isinstance(rows, slice)
            return values.start + rows if is_range else values[rows]

        lines = some(self.lines)
        taken = np.arange(self.table.rows)[rows] if isinstance(rows, slice) else rows
        return replace(
            self,
            table=self.table[rows],
            labels=None if self.labels is None else self.labels.take(taken),
            lines=lines,
            first=self.first and len(lines) > 0 and taken[0] == 0,
            **{name: some(getattr(self, name)) for name in _BY_ROW},
        )

    def where(self, mask: Array) -> "Rows":
        """Return the rows that a mask marks, without a copy if it marks them all."""
        return self if mask.all() else self[np.flatnonzero(mask)]

    def present(self) -> "Rows":
        """Leave out the rows that weigh nothing, which are absent."""
        return self if self.labels.weights is None else self.where(self.labels.weights > 0)

    def as_mail(self, schema: Schema) -> "Rows":
        """Return the rows with their whole messages read. Labelled messages without IDs get their own."""
        table, ids = schema.with_mail_read(self.table), self.ids
        if ids is None and self.labels is not None and all(name in table.names for name in MESSAGE_CELLS):
            ids = RowIds.of_mail(table)
        return replace(self, table=table, ids=ids)

    def bound_to(self, schema: Schema) -> "Rows":
        """Return the same rows in a model's columns."""
        with self.locating():
            return replace(self, table=schema.bind(self.table))

    def origin(self, row: int) -> tuple[str, int]:
        """Return a row's source, and its number there from 0."""
        source = self.source if isinstance(self.source, str) else self.source[row]
        return source, self.start + int(self.lines[row])

    def locating(self) -> renumbering:
        """Return a `with` block in which a bad cell gets its source, and its row in the partition."""
        return _locating(self)


class _locating(renumbering):
    """A `with` block that also finds the cell that was nested too deeply.

    It is sought only after the error, since a check of every cell would slow clean data.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows, self._source, self._table = rows.lines, rows.source, rows.table

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, TooDeep):
            with renumbering(self._rows, self._source):
                _refuse_too_deep(self._table)
        elif error is not None:
            super().__exit__(kind, error, trace)


def _refuse_too_deep(table: Table) -> None:
    for name in table.names:
        column = table.column(name)
        for row, cell in enumerate(column.values() if column.kind in "Ov" else ()):
            try:
                printed(cell)
            except TooDeep as error:
                raise CellError(name, row, str(error)) from None


def concat_rows(batches: Sequence[Rows]) -> Rows:
    """Join labelled batches of the same columns into one."""
    first = batches[0]
    if len(batches) == 1:
        return first

    def joined(name: str) -> Any:
        return None if getattr(first, name) is None else np.concatenate([getattr(b, name) for b in batches])

    ids = None
    if first.ids and len(given := [batch.ids for batch in batches if batch.ids]) == len(batches):
        cells, hashes = zip(*((each.cells, each.hashes) for each in given), strict=True)
        ids = replace(first.ids, cells=np.concatenate(cells), hashes=np.concatenate(hashes))
    return Rows(
        concat_tables([batch.table for batch in batches]),
        first.labels.concat([batch.labels for batch in batches]),
        np.concatenate([np.asarray(batch.lines, np.int64) + batch.start for batch in batches]),
        np.concatenate([np.full(batch.table.rows, batch.source, object) for batch in batches]),
        ids=ids,
        **{name: joined(name) for name in ("split", "index", "folds")},
    )


def kept_columns(table: Table, names: Sequence[str]) -> "pl.DataFrame":
    import polars as pl

    found = (find_column(name, table.names, "to keep") for name in names)
    cells = {str(name): [None if is_missing(c) else c for c in table.column(name).values()] for name in found}
    return pl.DataFrame(cells, strict=False)


def kept_apart(kept: Collection[str], added: Collection[str]) -> dict[str, str]:
    """Return a new name for each kept column that has the name of one that the output adds."""
    taken, renamed = {*kept, *added}, {}
    for name in (name for name in kept if name in added):
        new = name
        while new in taken:
            new = f"input_{new}"
        taken.add(new)
        renamed[name] = new
        note(f"The output has its own column {quoted(name)}, so the input's is called {quoted(new)}.")
    return renamed


def tidied(label: str) -> str:
    """Strip a label and compose its accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", label.strip())


def written_labels(column: Column) -> Labels:
    """Read labels from a column of strings. The code of a blank cell is -1."""
    codes, cells = column.distinct()
    return Labels(list(cells), codes).renamed([tidied(cell or "") or None for cell in cells])


def written_label_sets(cells: Any, separator: str | None) -> LabelSets:
    """Read a set of labels from each cell, which is a string or a list of them."""
    sets = as_label_sets(cells, len(cells), form=LabelForm(separator=separator))
    return sets.renamed([tidied(label) if isinstance(label, str) else label for label in sets.classes])


def matched(labels: Any, classes: Sequence[Label], source: str) -> Any:
    """Take a label that spells a class in another way for that class, so that "1" meets 1 and "1.0"."""
    if (known := set(classes)).issuperset(labels.classes):
        return labels
    spellings = {category_key(label): label for label in classes}
    spellings |= {tidied(label): label for label in classes if isinstance(label, str)}

    def meant(label: Label) -> Label:
        if isinstance(label, bytes) or not (isinstance(label, str) or isinstance(classes[0], str)):
            return label
        # A file's labels are stripped, so one with spaces around it came from Python, and is meant so.
        if label in known or (isinstance(label, str) and label != label.strip()):
            return label
        for spelling in (tidied(label) if isinstance(label, str) else label, category_key(label)):
            if spelling is not None and spelling in spellings:
                return spellings[spelling]
        return label if isinstance(classes[0], str) else _as_type_of(classes, label, source)

    return labels.renamed([meant(label) for label in labels.classes])


def _as_type_of(classes: Sequence[Label], written: str, source: str) -> Label:
    kind, key = type(classes[0]), category_key(written) or ""
    with suppress(ValueError, KeyError, TypeError):
        label = {"true": True, "false": False}[key] if kind is bool else kind(key)
        if category_key(label) == key:
            return label
    raise InputError(
        f"{source or 'y'}: the label {quoted(written)} and the model's classes, {listing(classes)}, are of "
        "different types. Correct it, or train again with strings as labels."
    )


def check_separator(separator: str | None, several_labels: bool) -> None:
    if separator == "":
        raise InputError(
            "`label_separator=` is empty. Give the text that stands between labels, such as '|'."
        )
    if separator is not None and not several_labels:
        raise InputError("A label separator is for a multi-label model, and this one gives one class.")
