"""A command's data files, and the passes over their rows."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Protocol, Self, TypeVar

import polars as pl

from tallybayes._cli.pipeline import ahead
from tallybayes._cli.request import Request
from tallybayes._cli.rows import Binding, Rows, stacked
from tallybayes._columns.schema import Schema, match_names
from tallybayes._errors import InputError, listing, note
from tallybayes._files import Batch, Source, open_source
from tallybayes._model.evaluation import Dealer
from tallybayes._model.model import Model
from tallybayes._tallies.moments import Moments
from tallybayes._types import Label, Name


class Summable(Protocol):
    def absorb(self, other: Self) -> None: ...


Sum = TypeVar("Sum", bound=Summable)
Result = TypeVar("Result")


def summed(total: Sum, parts: Iterable[Sum]) -> Sum:
    for part in parts:
        total.absorb(part)
    return total


def open_dataset(request: Request, paths: Sequence[str], model: Model | None, labelled: bool) -> "Dataset":
    if request["scheduler"] is None:
        return Dataset(request, paths, model, labelled)
    from tallybayes._cli.cluster import ClusterDataset

    return ClusterDataset(request, paths, model, labelled)


class Dataset:
    """Read on this machine. A command gives its work to `map` or `total`, which a cluster can also run."""

    def __init__(self, request: Request, paths: Sequence[str], model: Model | None, labelled: bool) -> None:
        """Without a model, the first file's columns stand in for a model's until `use` is called."""
        if list(paths).count("-") > 1:
            raise InputError("Standard input can be read only once. Give - once.")
        self._labelled, self.skipped = labelled, 0
        self.shows_progress = sys.stderr.isatty()
        self.sources = self._reading([_opener(request, path, model, labelled) for path in paths])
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
            bound = set(binding.columns.values())
            if extra := [name for name in _features(source) if name not in bound]:
                note(f"{source.name}: left out {listing(extra)}, which {self.sources[0].name} does not have.")

    def use(self, model: Model) -> None:
        self.bindings = [self._bind(each, model.schema, model.about, model.classes) for each in self.sources]
        spelled = {
            name for block in model.blocks if not isinstance(block.tally, Moments) for name in block.columns
        }
        # A new model learns the category 10% as it would from a frame. An old one has its own spellings.
        categories = [name for name, family in model.families.items() if family == "categorical"]
        for source, binding in zip(self.sources, self.bindings, strict=True):
            as_typed = set() if model.classes else {binding.columns[name] for name in categories}
            source.narrow(set(binding.columns.values()), as_typed)
            source.expect_numbers({own for name, own in binding.columns.items() if name not in spelled})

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
        frames = self._reading([partial(source.sample, share) for source in self.sources])
        return self.joined([each.aligned(frame) for each, frame in zip(self.bindings, frames, strict=True)])

    def joined(self, frames: list[pl.DataFrame]) -> Rows:
        """The rows of aligned frames."""
        first = self.bindings[0]
        columns = {name: str(j) for j, name in enumerate(first.columns)}
        label = str(len(columns)) if first.label else None
        return Binding(self.name, columns, label, first.classes).rows(stacked(frames), 0)

    def _reading(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Runs jobs that open the files."""
        return [job() for job in jobs]

    def __iter__(self) -> Iterator[Rows]:
        return self._rows(None)

    def map(self, work: Callable[[Rows], Result]) -> Generator[Result, None, None]:
        """`work` on each piece of the rows, in order."""
        with closing(self._rows(None)) as pieces:
            yield from ahead(map(work, pieces))

    def total(self, work: Callable[[Rows], Sum], empty: Sum, folds: int | None = None) -> Sum:
        """`empty` plus `work` on each piece of the rows, which are dealt into `folds` if that is given."""
        with closing(self._rows(Dealer(folds) if folds else None)) as pieces:
            return summed(empty, map(work, pieces))

    def _rows(self, dealer: Dealer | None) -> Generator[Rows, None, None]:
        """Closing it removes the progress bar, which must go before an error is printed."""
        tally: Counter[str] = Counter()
        with progress(len(self.sources), self.shows_progress) as advance:
            for done, (source, binding) in enumerate(zip(self.sources, self.bindings, strict=True)):
                yield from binding.stream(_reporting(ahead(source.batches()), advance, done), tally, dealer)
        self.account_for(tally["rows"], tally["skipped"])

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


def _opener(request: Request, path: str, model: Model | None, labelled: bool) -> Callable[[], Source]:
    if model is None:
        named = request.families().items()
        verbatim = [name for name, family in named if family.startswith(("text", "categorical"))]
    else:
        verbatim = [
            str(name) for each in model.blocks for name in each.family.worded(each.tally, each.columns)
        ]
    label = request["label"]
    if model is not None and labelled and label is None:
        position = model.about.get("label_position")
        by_position = request["header"] is False and isinstance(position, int)
        label = str(model.about["label_position"] + 1) if by_position else model.about.get("label")
    return partial(
        open_source,
        path if request["scheduler"] is None else os.path.realpath(path),  # workers run in other folders
        request.reading(),
        name=None if path == "-" else path,
        label=None if label is None else str(label),
        expected=[] if model is None else [str(name) for name in model.schema.used],
        verbatim=[*verbatim, *(request["keep"] or ())],
    )


def _reporting(batches: Iterable[Batch], advance: Callable[[float], None], done: int) -> Iterator[Batch]:
    for batch in batches:
        yield batch
        advance(done + batch.progress)


@contextmanager
def progress(total: int, shown: bool) -> Iterator[Callable[[float], None]]:
    if not shown:
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=total, visible=False)
        # Shown from the first batch that is not the last, so that a small file does not flicker.
        yield lambda done: bar.update(task, completed=done, visible=done < total)
