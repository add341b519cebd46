"""Match a file's columns to a model's, and turn its frames into rows with labels and weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tallybayes._columns.column import CodedColumn, Column
from tallybayes._columns.inputs import as_column, as_table
from tallybayes._columns.messages import MESSAGE_CELLS
from tallybayes._columns.polars import PolarsColumn
from tallybayes._columns.schema import Schema, match_names
from tallybayes._columns.table import FrameTable
from tallybayes._dataset.rows import RowIds, Rows, written_label_sets, written_labels
from tallybayes._errors import CellError, InputError, listing, quoted
from tallybayes._files import Source
from tallybayes._files.output import as_strings
from tallybayes._limits import MAGNITUDE
from tallybayes._mail.columns import MESSAGE
from tallybayes._types import Array, Name


class _Strings(Column):
    """Holds the values of a coded column, and reads their numbers as if the column had not been coded."""

    def __getitem__(self, rows: slice | Array) -> Column:
        return _Strings(super().__getitem__(rows).cells)

    def plain_numbers(self) -> tuple[Array | None, Array | None]:
        return PolarsColumn(pl.Series(self.cells, dtype=pl.String)).plain_numbers()


@dataclass(frozen=True)
class Binding:
    """Says how a file's batches become `Rows`. The values are names of the file's own columns."""

    columns: dict[Name, str]  # The keys are the model's names.
    kept: dict[str, str | None]  # The keys are the names in the output. None is a column that the file lacks.
    decimal_mark: str
    label: str | None = None
    class_name: str | None = None  # Every row has this class, in place of a label column.
    several_labels: bool = False
    label_separator: str | None = None
    label_repeats: bool = False  # The label's lists are of several columns' cells, which a separator splits.
    weight: str | None = None
    split: str | None = None
    id: str | None = None
    message: str | None = None  # A mailbox has its messages here. Without `id`, each is its own ID.
    kept_as_text: bool = False  # Several files may differ in how they type the same column.

    def rows(
        self,
        frame: pl.DataFrame,
        lines: range | Array,
        source: str | Array,
        values: Mapping[int, list[str | None]],
    ) -> Rows:
        """Make a batch of a frame. Where a label is read, the rows that lack one are left out.

        The columns at the positions in `values` hold codes, which only the table keeps.
        """
        roles = {*self.kept.values(), self.label, self.weight, self.split, self.id}
        coded: dict[str, Column] = {}
        frame = frame.clone() if values else frame
        for at, spelt in values.items():
            codes = frame.to_series(at)
            coded[codes.name] = CodedColumn(codes.to_numpy(), _Strings(spelt), declared=False)
            if codes.name in roles:
                frame.replace_column(at, pl.Series(codes.name, spelt, pl.String).gather(codes))
        columns = {name: coded.get(own) or as_column(frame[own]) for name, own in self.columns.items()}
        table = FrameTable(columns, frame.height)
        table.decimal_mark = self.decimal_mark
        # Reading ahead keeps the cores busy, so a few large chunks, which cost less, serve better than many.
        table.chunk_cells *= 4
        rows = Rows(table, None, lines, source)
        if self.kept:
            rows.kept = pl.DataFrame({name: self._kept(frame, own) for name, own in self.kept.items()})
        if self.split:
            rows.split = np.fromiter(frame[self.split], object)
        if self.label is None and self.class_name is None:
            return rows
        cells = (
            frame[self.label] if self.label else pl.Series([self.class_name]).new_from_index(0, frame.height)
        )
        if self.several_labels:
            if self.label_repeats and self.label_separator and cells.dtype.is_nested():
                cells = cells.list.join(self.label_separator)
            cells = cells.cast(pl.List(pl.String) if cells.dtype.is_nested() else pl.String)
            rows.labels = written_label_sets(cells, self.label_separator)
        elif cells.dtype.is_nested():
            raise InputError(
                f"{rows.origin(0)[0]}: the label column {quoted(self.label)} holds several labels in a row. "
                "That takes a multi-label model."
            )
        else:
            rows.labels = written_labels(PolarsColumn(cells.cast(pl.String)))
            if len(labelled := np.flatnonzero(rows.labels.codes >= 0)) < frame.height:
                rows = replace(rows[labelled], skipped=frame.height - len(labelled))
                frame = frame[labelled] if self.weight or self.id or self.message else frame
        with rows.locating():
            if self.weight:
                rows.labels = rows.labels._replace(weights=_weights(frame[self.weight]))
            rows.ids = self._ids(frame)
        return rows

    def _ids(self, frame: pl.DataFrame) -> RowIds | None:
        if self.id:
            return RowIds.of(self.id, as_column(frame[self.id]))
        return RowIds.of_mail(as_table(frame.rename({self.message: MESSAGE}))) if self.message else None

    def _kept(self, frame: pl.DataFrame, column: str | None) -> pl.Series:
        if column is None:
            return pl.Series(dtype=pl.String).clear(frame.height)
        return as_strings(frame[column]) if self.kept_as_text else frame[column]


def _weights(cells: pl.Series) -> Array:
    table = FrameTable({cells.name: PolarsColumn(cells)}, len(cells))
    weights = Schema(table.names, table.names, True).bind(table).numbers(table.names)[:, 0]
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= MAGNITUDE)))):
        cell = quoted(cells[int(bad[0])] or "")
        raise CellError(cells.name, bad[0], f"{cell} is no weight. Give the row a number, 0 or more.")
    return weights


def matched_columns(
    source: Source, offered: list[str], schema: Schema, label_position: Any
) -> dict[Name, str]:
    """Return the file's name for each of the model's columns, matched by name or else by position."""
    found: dict[Name, Any] = match_names(schema.used, offered) if source.has_header else {}
    if schema.bag is not None:  # The bag takes in all the other columns.
        return {name: name for name in offered if name not in found.values()} | found
    if schema.reads_mail:  # A column of whole messages, or of other texts, may stand for all the others.
        own: dict[Name, Any] = match_names(MESSAGE_CELLS, offered) if source.has_header else {}
        others = [name for name in offered if name != source.label]
        if not own and len(others) == 1 and (others == ["text"] or not source.has_header):
            own = {MESSAGE: others[0]}
        if MESSAGE in own:
            return found | own
    if not found and len(schema.used) == 1 and [name for name in offered if name != source.label] == ["text"]:
        found = {schema.used[0]: "text"}
    elif not found and not (source.has_header and schema.named):
        if len(offered) == len(schema.names) + 1 and isinstance(label_position, int):
            offered = offered[:label_position] + offered[label_position + 1 :]
        names = schema.used if len(offered) == len(schema.used) else schema.names
        if len(offered) != len(names):
            raise InputError(
                f"{source.name} has {len(offered)} columns to match by position, but the model has "
                f"{len(names)}: {listing(names)}. Give those in that order, or a header with those names."
            )
        found = dict(zip(names, offered, strict=True))
    if absent := [name for name in schema.used if name not in found and name in schema.required]:
        raise InputError(
            f"{source.name} lacks the column {listing(absent)}; it has {listing(offered, 20)}. "
            "Rename the column, or add it with empty cells."
        )
    return {name: found[name] for name in schema.used if name in found}
