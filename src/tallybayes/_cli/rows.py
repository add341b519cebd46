"""One file's batches as rows under a model's column names."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from tallybayes._columns.cells import category_key
from tallybayes._columns.column import PolarsColumn
from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._columns.table import FrameTable, Table
from tallybayes._errors import CellError, InputError, listing, quoted
from tallybayes._files import Batch
from tallybayes._model.evaluation import Dealer
from tallybayes._model.model import Model
from tallybayes._types import Array, Label, Name

_OUTPUT_CELLS = 2**21  # bounds a batch's probabilities, however many classes there are
_CHUNK_CELLS = 2**21


@dataclass(frozen=True)
class Rows:
    """Some rows of one file."""

    frame: pl.DataFrame
    table: Table
    labels: Labels | None
    binding: "Binding"
    places: range | Array  # each row's place in the file
    opening: bool = False  # whether these are the first rows of the file
    folds: Array | None = None  # in cross-validation, each row's fold
    lots: Array | None = None  # and its random number

    @property
    def source(self) -> str:
        return self.binding.source

    def __getitem__(self, rows: Array) -> "Rows":
        labels = None if self.labels is None else self.labels.take(rows)
        places, opening = np.asarray(self.places)[rows], self.opening and 0 in rows[:1]
        return Rows(self.frame[rows], self.table[rows], labels, self.binding, places, opening)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Gives a bad cell its file, and its row in that file."""
        try:
            yield
        except CellError as error:
            error.source, error.row = self.source, int(self.places[error.row])
            raise

    def counted(self, model: Model, n_jobs: int) -> Model:
        assert self.labels is not None
        with self.locating():
            return model.counted(self.table, self.labels, n_jobs)


@dataclass(frozen=True)
class Binding:
    """How one file's columns and labels become a model's. It pickles, so a worker can use it."""

    source: str
    columns: dict[Name, str]  # by the model's name for each
    label: str | None
    classes: Sequence[Label]

    def rows(self, frame: pl.DataFrame, start: int) -> Rows:
        """Without the rows that lack a label, where a label is read."""
        columns = {name: PolarsColumn(frame.get_column(own)) for name, own in self.columns.items()}
        table, places = FrameTable(columns, frame.height), range(start, start + frame.height)
        # Reading ahead keeps the cores busy, so a few large chunks, which cost less, serve better than many.
        table.fewest_rows = max(table.fewest_rows, _CHUNK_CELLS // (table.cost() + 4 * len(self.classes)))
        if self.label is None:
            return Rows(frame, table, None, self, places)
        if frame[self.label].dtype.is_nested():
            raise InputError(
                f"{self.source}: the label column {quoted(self.label)} holds lists. Choose another."
            )
        codes, cells = PolarsColumn(frame[self.label].cast(pl.String)).distinct()
        values = [self._class_of(cell.strip()) if cell and cell.strip() else None for cell in cells]
        classes = sorted_classes(set(values) - {None})
        place = {label: k for k, label in enumerate(classes)}
        codes = np.array([place.get(value, -1) for value in values], np.int64)[codes]
        rows = Rows(frame, table, Labels(classes, codes), self, places)
        return rows[np.flatnonzero(codes >= 0)] if None in values else rows

    @cached_property
    def _by_printed_form(self) -> dict[str, str]:
        """A class learned from a frame may be in a form that a file's labels never have."""
        return {_tidied(label): label for label in self.classes} | {label: label for label in self.classes}

    def _class_of(self, printed: str) -> Label:
        """A file's label as the type that the model's classes have."""
        if not self.classes or isinstance(self.classes[0], str):
            known, tidied = self._by_printed_form, _tidied(printed)
            return known.get(printed, known.get(tidied, tidied))
        kind, key = type(self.classes[0]), category_key(printed) or ""
        try:
            label = {"true": True, "false": False}[key] if kind is bool else kind(key)
            if category_key(label) == key:
                return label
        except (ValueError, KeyError):
            pass
        raise InputError(
            f"{self.source}: the label {quoted(printed)} is not of the type of the model's classes, "
            f"{listing(self.classes)}. Correct it, or train again with strings as labels."
        )

    def aligned(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The file's rows in a form that all files share: the model's columns in order, then the label."""
        own = [*self.columns.values(), *filter(None, [self.label])]
        return pl.DataFrame({str(j): frame[name] for j, name in enumerate(own)})

    def stream(
        self, batches: Iterable[Batch], tally: Counter[str], dealer: Dealer | None, opening: bool = True
    ) -> Iterator[Rows]:
        """The batches in pieces, none empty. `tally` counts the "rows", and those "skipped" unlabelled."""
        start, step = 0, _OUTPUT_CELLS // max(len(self.classes), 8)
        for batch in batches:
            for frame in batch.frame.iter_slices(step):
                rows = self.rows(frame, start)
                start += frame.height
                tally.update(rows=rows.table.rows, skipped=frame.height - rows.table.rows)
                if not rows.table.rows:
                    continue
                if dealer and rows.labels:
                    rows = replace(rows, lots=dealer.lots(rows.table.rows), folds=dealer.deal(rows.labels))
                yield replace(rows, opening=opening)
                opening = False


def _tidied(label: str) -> str:
    """macOS stores an accent apart from its letter, which is the same text."""
    return unicodedata.normalize("NFC", label.strip())


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Aligned frames as one."""
    if any(frame.schema != frames[0].schema for frame in frames):
        frames = [frame.cast(pl.String, strict=False) for frame in frames]
    return pl.concat(frames)
