"""A command's data files, streamed as rows under a model's column names."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tallybayes._cli.request import Request
from tallybayes._columns.cells import category_key
from tallybayes._columns.column import PolarsColumn
from tallybayes._columns.labels import Labels, sorted_classes
from tallybayes._columns.schema import Schema, match_names
from tallybayes._columns.table import FrameTable, Table
from tallybayes._errors import CellError, InputError, listing, note, quoted
from tallybayes._files import Batch, Source, open_source
from tallybayes._model.model import Model
from tallybayes._types import Array, Label, Name

_OUTPUT_CELLS = 2**22  # bounds a batch's probabilities, however many classes there are


@dataclass(frozen=True)
class Rows:
    """Some rows of one file."""

    frame: pl.DataFrame
    table: Table
    labels: Labels | None
    source: str
    places: range | Array  # each row's place in the file

    def __getitem__(self, rows: Array) -> "Rows":
        labels = None if self.labels is None else self.labels.take(rows)
        return Rows(self.frame[rows], self.table[rows], labels, self.source, np.asarray(self.places)[rows])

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
        if self.label is None:
            return Rows(frame, table, None, self.source, places)
        if frame[self.label].dtype.is_nested():
            raise InputError(
                f"{self.source}: the label column {quoted(self.label)} holds lists. Choose another."
            )
        codes, cells = PolarsColumn(frame[self.label].cast(pl.String)).distinct()
        values = [self._class_of(cell.strip()) if cell and cell.strip() else None for cell in cells]
        classes = sorted_classes(set(values) - {None})
        place = {label: k for k, label in enumerate(classes)}
        codes = np.array([place.get(value, -1) for value in values], np.int64)[codes]
        rows = Rows(frame, table, Labels(classes, codes), self.source, places)
        return rows[np.flatnonzero(codes >= 0)] if None in values else rows

    @cached_property
    def _by_printed_form(self) -> dict[str, str]:
        """A class learned from a frame may be padded, which a file's labels never are."""
        return {label.strip(): label for label in self.classes} | {label: label for label in self.classes}

    def _class_of(self, printed: str) -> Label:
        """A file's label as the type that the model's classes have."""
        if not self.classes or isinstance(self.classes[0], str):
            return self._by_printed_form.get(printed, printed)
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

    def stream(self, batches: Iterable[Batch]) -> Iterator[tuple[Rows, int]]:
        """Each piece of the batches, and the number of rows that it lost for want of a label."""
        start, step = 0, _OUTPUT_CELLS // max(len(self.classes), 8)
        for batch in batches:
            for frame in batch.frame.iter_slices(step):
                rows = self.rows(frame, start)
                start += frame.height
                yield rows, frame.height - rows.table.rows


class Dataset:
    def __init__(self, request: Request, paths: Sequence[str], model: Model | None, labelled: bool) -> None:
        """Without a model, the first file's columns stand in for a model's until `use` is called."""
        if list(paths).count("-") > 1:
            raise InputError("Standard input can be read only once. Give - once.")
        self._labelled, self.skipped = labelled, 0
        self.sources = [_open(request, path, model, labelled) for path in paths]
        self.name = ", ".join(source.name for source in self.sources[:3])
        for source in self.sources if labelled else ():
            if source.label is None:
                raise InputError(
                    f"Name the label column with --label. {source.name} has {listing(source.columns)}."
                )
        if model is not None:
            self.use(model)
            return
        columns = tuple(_features(self.sources[0]))
        if not columns:
            raise InputError(f"{self.name} has no column besides the label. If it has, give --delimiter.")
        self.bindings = [
            self._bind(source, Schema(columns, columns, True), {}, ()) for source in self.sources
        ]
        for source, binding in zip(self.sources, self.bindings, strict=True):
            if extra := [name for name in _features(source) if name not in binding.columns.values()]:
                note(f"{source.name}: left out {listing(extra)}, which {self.sources[0].name} does not have.")

    def use(self, model: Model) -> None:
        self.bindings = [self._bind(each, model.schema, model.about, model.classes) for each in self.sources]

    def _bind(
        self, source: Source, schema: Schema, about: dict[str, Any], classes: Sequence[Label]
    ) -> Binding:
        label = source.label if self._labelled else None
        offered = [name for name in source.columns if name != label]
        found: dict[Name, Any] = match_names(schema.used, offered) if source.has_header else {}
        if len(found) < len(schema.used) and _features(source) == ["text"] and len(schema.used) == 1:
            found = {schema.used[0]: "text"}
        elif not found and not (source.has_header and schema.named):
            if len(offered) == len(schema.names) + 1 and isinstance(at := about.get("label_position"), int):
                offered = offered[:at] + offered[at + 1 :]
            names = schema.used if len(offered) == len(schema.used) else schema.names
            if len(offered) != len(names):
                raise InputError(
                    f"{source.name} has {len(offered)} columns to match by position, but the model has "
                    f"{len(names)}: {listing(names)}. Give those in that order, or a header with those names."
                )
            found = dict(zip(names, offered, strict=True))
        if absent := [name for name in schema.used if name not in found]:
            raise InputError(
                f"{source.name} lacks the column {listing(absent)}; it has {listing(offered, 20)}. "
                "Rename the column, or add it with empty cells."
            )
        return Binding(source.name, {name: found[name] for name in schema.used}, label, list(classes))

    def sample(self, most: int) -> Rows:
        """Rows from throughout all the files."""
        share = most if len(self.sources) == 1 else max(100, most // len(self.sources))
        return self.joined([self.aligned(source.name, source.sample(share)) for source in self.sources])

    def aligned(self, source: str, frame: pl.DataFrame) -> pl.DataFrame:
        """One file's rows in a form that all share: the model's columns in order, then the label."""
        binding = next(binding for binding in self.bindings if binding.source == source)
        own = [*binding.columns.values(), *filter(None, [binding.label])]
        return pl.DataFrame({str(j): frame[name] for j, name in enumerate(own)})

    def joined(self, frames: list[pl.DataFrame]) -> Rows:
        """The rows of aligned frames."""
        if any(frame.schema != frames[0].schema for frame in frames):
            frames = [frame.cast(pl.String, strict=False) for frame in frames]
        first = self.bindings[0]
        columns = {name: str(j) for j, name in enumerate(first.columns)}
        label = str(len(columns)) if first.label else None
        return Binding(self.name, columns, label, first.classes).rows(pl.concat(frames), 0)

    def __iter__(self) -> Iterator[Rows]:
        rows_read = self.skipped = 0
        with _progress(len(self.sources)) as advance:
            for done, (source, binding) in enumerate(zip(self.sources, self.bindings, strict=True)):
                for rows, skipped in binding.stream(_reporting(source.batches(), advance, done)):
                    self.skipped += skipped
                    rows_read += rows.table.rows
                    if rows.table.rows:
                        yield rows
        self.account_for(rows_read, self.skipped)

    def account_for(self, rows: int, skipped: int) -> None:
        self.skipped = skipped
        if not rows:
            raise InputError(
                f"{self.name} has no rows{' with a label' * bool(skipped)}. Give a file that has some."
            )
        if skipped:
            note(f"Skipped {skipped:,} row{'s' * (skipped > 1)} without a label.")


def _features(source: Source) -> list[str]:
    return [name for name in source.columns if name != source.label]


def _open(request: Request, path: str, model: Model | None, labelled: bool) -> Source:
    families = request.families() if model is None else model.families
    verbatim = [str(name) for name, family in families.items() if family.startswith("text")]
    label = request["label"]
    if model is not None and labelled and label is None:
        position = model.about.get("label_position")
        by_position = request["header"] is False and isinstance(position, int)
        label = str(model.about["label_position"] + 1) if by_position else model.about.get("label")
    return open_source(
        path,
        request.reading(),
        label=None if label is None else str(label),
        expected=[] if model is None else [str(name) for name in model.schema.used],
        verbatim=[*verbatim, *(request["keep"] or ())],
    )


def _reporting(batches: Iterable[Batch], advance: Callable[[float], None], done: int) -> Iterator[Batch]:
    for batch in batches:
        yield batch
        advance(done + batch.progress)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=total, visible=False)
        # Shown from the first batch that is not the last, so that a small file does not flicker.
        yield lambda done: bar.update(task, completed=done, visible=done < total)
