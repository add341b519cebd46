"""Find each row's strongest evidence for a class or for its prediction, a whole batch at once."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes._columns.cells import as_shown
from tallybayes._columns.column import Column
from tallybayes._columns.inputs import as_column
from tallybayes._columns.labels import indexes_in
from tallybayes._columns.table import MatrixTable, Table
from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, quoted
from tallybayes._kernels.scoring import CERTAIN, select_largest
from tallybayes._model.model import Model
from tallybayes._model.settings import is_count
from tallybayes._tasks.contributions import Chunk, add_cells, add_listed, contenders, in_chunks, index_of
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._terms.base import MISSING, Parts, columns_in, name_of
from tallybayes._threads import check_polars
from tallybayes._types import Array, Label, Name, Names

SCHEMA = pl.Schema(
    {"row": pl.Int64, "rank": pl.Int64, "column": pl.String, "value": pl.String, "log_odds": pl.Float64}
)

_Piece = tuple[Array, pl.DataFrame]  # This holds some reasons' indexes, and their columns and values.


class _ChunkReasons(NamedTuple):
    """A chunk's reasons, by row and then by rank."""

    rows: Array
    ranks: Array
    log_odds: Array
    sources: Names  # These are the columns of the whole cells, which every chunk shares.
    slots: Array  # Each reason has its index in `sources`, or a larger number if it is among `listed`.
    listed: list[_Piece]  # These reasons are words or sparse entries.


def reasons(model: Model, data: Dataset, top: int, label: Label, n_jobs: int | None) -> pl.DataFrame:
    """Return the reasons of all the rows, which are numbered through all the batches."""
    check_polars()
    _check(model, top, label)
    frames, start = [], 0
    work = scoring(model, partial(_of_batch, top, label), n_jobs)
    for frame, rows in data.bind(model, labelled=False).map(work):
        frames.append(frame.with_columns(frame["row"] + start) if start else frame)
        start += rows
    if frames:
        return pl.concat(frames)
    return _labelled(SCHEMA.to_frame(), model.labels, []) if model.multilabel else SCHEMA.to_frame()


def _check(model: Model, top: int, label: Label) -> None:
    if not is_count(top, least=1):
        raise InputError(f"The number of reasons must be a whole number, 1 or more, not {quoted(top)}.")
    if label is not None:
        index_of(label, model)


def _of_batch(top: int, label: Label, batch: Scored) -> tuple[pl.DataFrame, int]:
    return reasons_for(batch, top, label), batch.rows.table.rows


def reasons_for(batch: Scored, top: int, label: Label) -> pl.DataFrame:
    """Return at most `top` rows of `SCHEMA` for each row of a batch. With several labels, each names one."""
    _check(batch.model, top, label)
    several, labels = batch.model.multilabel, batch.scorer.classes
    if several and label is None:
        return _for_labels(batch, top)
    classes = contenders(batch, label)
    if not several and len(labels) < 2:
        return SCHEMA.to_frame()
    frame = _for_classes(batch, batch.rows.table, classes, top)
    return _labelled(frame, labels, classes[0, frame["row"].to_numpy()]) if several else frame


def _for_classes(batch: Scored, table: Table, classes: Array, top: int) -> pl.DataFrame:
    """Rank the evidence for each row's class in `classes[0]`, against its rival in `classes[1]` if any."""

    def of_share(chunks: Iterator[Chunk]) -> pl.DataFrame:
        return _frame(batch.model, table, [_rank(batch.model, chunk, top) for chunk in chunks])

    return pl.concat(in_chunks(batch, table, classes, of_share))


def _for_labels(batch: Scored, top: int) -> pl.DataFrame:
    """Let the labels that a row is given take turns, likeliest first. A row with none has its likeliest."""
    labels, table = batch.scorer.classes, batch.rows.table
    given, best, _ = batch.scorer.ranked(table, batch.n_jobs, 1)
    argued = [own[:top] or [labels[k]] for own, (k,) in zip(given, best, strict=True)]
    owners = np.arange(table.rows).repeat([*map(len, argued)])
    codes = indexes_in(labels, [*chain(*argued)])
    frame = _for_classes(batch, table[owners], codes[None], top)  # Each label has a copy of its row.
    copies = frame["row"].to_numpy()
    order = np.lexsort((copies, frame["rank"].to_numpy(), owners[copies]))
    rows = owners[copies[order]]
    ranks = np.arange(1, len(rows) + 1) - rows.searchsorted(rows)
    frame = pl.DataFrame([rows, ranks, *frame[order].get_columns()[2:]], SCHEMA, orient="col")
    return _labelled(frame, labels, codes[copies[order]])[np.flatnonzero(ranks <= top)]


def _labelled(frame: pl.DataFrame, labels: list[Label], codes: Any) -> pl.DataFrame:
    return frame.insert_column(2, pl.Series("label", labels, strict=False).gather(codes))


def _largest(bounds: Array, values: Array, top: int) -> Array:
    longest = np.diff(bounds).max()
    chosen = np.empty((len(bounds) - 1, min(top, longest)), np.int64)
    select_largest(bounds, values.view(np.int64), np.empty(longest, np.int64), chosen)
    return chosen


def _strongest(bounds: list[Array], margins: list[Array], top: int) -> tuple[Array, Array]:
    """Return, by row and rank, an index into the margins laid end to end or -1, and then those margins."""
    filled = [(own, values) for own, values in zip(bounds, margins, strict=True) if len(values)]
    if len(filled) == 1:
        return _largest(*filled[0], top), filled[0][1]
    offsets, values = np.cumsum([0, *map(len, margins)]), np.concatenate(margins)
    found = (_largest(own, values, top) for own, values in zip(bounds, margins, strict=True))
    chosen = np.hstack([own + offset * (own >= 0) for own, offset in zip(found, offsets, strict=False)])
    finalists = np.where(chosen >= 0, values[chosen], 0.0).ravel()
    winners = _largest(np.arange(len(chosen) + 1) * chosen.shape[1], finalists, top)
    return np.where(winners >= 0, chosen.take(winners), -1), values


def _rank(model: Model, chunk: Chunk, top: int) -> _ChunkReasons:
    """Rank the cells that some term reads whole, with all their evidence, and the other columns' words."""
    count = chunk.rows.stop - chunk.rows.start
    read = (
        name for parts in chunk.splits if parts.whole for each in parts.columns for name in columns_in(each)
    )
    sources = model.schema.inputs(read)
    slot_of, cells = {name: j for j, name in enumerate(sources)}, np.zeros((count, len(sources)))
    lists = [parts for parts in chunk.splits if parts.positions is not None]
    for parts in chunk.splits:
        if parts.positions is None:
            add_cells(model, parts, slot_of, cells)
    margins = [cells.ravel(), *(add_listed(model, parts, slot_of, cells) for parts in lists)]
    bounds = [np.arange(count + 1) * len(sources), *(parts.bounds for parts in lists)]
    chosen, values = _strongest(bounds, margins, top)
    kept = np.flatnonzero(chosen >= 0)
    rows = kept // chosen.shape[1]
    ranks, chosen = kept - rows * chosen.shape[1] + 1, chosen.take(kept)

    listed, ends = [], np.cumsum([*map(len, margins)])
    for parts, first, end in zip(lists, ends, ends[1:], strict=False):
        own = np.flatnonzero((chosen >= first) & (chosen < end))
        listed.append((own, _listed(parts, chosen[own] - first)))
    slots = np.minimum(chosen - rows * len(sources), len(sources)).astype(np.min_scalar_type(len(sources)))
    return _ChunkReasons(rows + chunk.rows.start, ranks, values.take(chosen), sources, slots, listed)


def _listed(parts: Parts, chosen: Array) -> pl.DataFrame:
    assert parts.positions is not None
    if isinstance(parts.columns, range):
        names = _strings(as_column(parts.positions[chosen]))
    else:
        codes, positions = as_column(parts.positions[chosen]).distinct()
        names = pl.Series([str(name_of(parts.columns[j])) for j in positions], dtype=pl.String).gather(codes)
    return pl.DataFrame({"column": names, "value": _strings(as_column(parts.values(chosen)))})


def _strings(column: Column) -> pl.Series:
    """Write cells as the user wrote them, or would: 39 and not 39.0."""
    cells = column.cells
    if isinstance(cells, pl.Series) and cells.dtype.is_float():
        cells = cells.to_numpy()
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu":
        texts = pl.Series(cells, nan_to_null=True).cast(pl.String)
        if cells.dtype.kind == "f" and (cells == cells.round()).any():
            texts = texts.str.strip_suffix(".0")
    elif isinstance(cells, pl.Series) and (cells.dtype.is_integer() or cells.dtype == pl.String):
        texts = cells.cast(pl.String)
    else:
        codes, values = column.distinct()
        written = [as_shown(value).encode(errors="replace").decode() or None for value in values]
        texts = pl.Series(written, dtype=pl.String).gather(codes)
    return texts.fill_null(MISSING) if texts.has_nulls() else texts


def _cells(model: Model, table: Table, name: Name, rows: Array) -> pl.DataFrame:
    values, *marks = (_strings(table.column(each)[rows]) for each in model.schema.bound_as(name))
    for own in marks:
        values = (values + " " + own).str.strip_suffix(f" {MISSING}")
    return pl.DataFrame({"column": pl.Series([str(name)]).new_from_index(0, len(rows)), "value": values})


def _whole_cells(model: Model, table: Table, sources: Names, rows: Array, slots: Array) -> list[_Piece]:
    """Look up the reasons that are whole cells: in a frame a column at a time, and in a matrix at once."""
    own = np.flatnonzero(slots < len(sources))
    if isinstance(table, MatrixTable) and len(own) and not model.schema.marked:
        index = {name: j for j, name in enumerate(table.names)}
        cells = table.matrix[rows[own], np.array([index[name] for name in sources])[slots[own]]]
        names = pl.Series([str(name) for name in sources])[slots[own]]
        return [(own, pl.DataFrame({"column": names, "value": _strings(as_column(np.ravel(cells)))}))]
    groups = np.split(slots.argsort(kind="stable"), np.bincount(slots, minlength=len(sources)).cumsum())
    return [
        (own, _cells(model, table, source, rows[own]))
        for source, own in zip(sources, groups, strict=False)
        if len(own)
    ]


def _frame(model: Model, table: Table, chunks: list[_ChunkReasons]) -> pl.DataFrame:
    rows, ranks, log_odds, slots = (
        np.concatenate([getattr(chunk, name) for chunk in chunks])
        for name in ("rows", "ranks", "log_odds", "slots")
    )
    if not len(rows):
        return SCHEMA.to_frame()
    starts = np.cumsum([0, *(len(chunk.rows) for chunk in chunks)])
    pieces = [
        (own + start, names)
        for chunk, start in zip(chunks, starts, strict=False)
        for own, names in chunk.listed
    ]
    pieces += _whole_cells(model, table, chunks[0].sources, rows, slots)
    places, names = np.concatenate([own for own, _ in pieces]), pl.concat([names for _, names in pieces])
    if (places[1:] < places[:-1]).any():
        order = np.empty(len(rows), np.uint32)
        order[places] = np.arange(len(rows))
        names = names.rechunk()[order]
    return pl.DataFrame([rows, ranks, *names.get_columns(), log_odds], SCHEMA, orient="col")


def as_columns(reasons: pl.DataFrame, rows: int, top: int) -> list[pl.Series]:
    """Return the columns `reason_1`, `log_odds_1` and so on, which are empty where a row has fewer.

    With several labels, `label_1` and so on say which label each reason is for.
    """
    fields = {"label": reasons["label"]} if "label" in reasons.columns else {}
    fields |= {"reason": reasons["column"] + " = " + reasons["value"], "log_odds": reasons["log_odds"]}
    columns = []
    for rank in range(1, top + 1):
        own = np.flatnonzero(reasons["rank"].to_numpy() == rank)
        places = pl.repeat(None, rows, dtype=pl.UInt32, eager=True).scatter(reasons["row"].gather(own), own)
        columns += [cells.gather(places).alias(f"{name}_{rank}") for name, cells in fields.items()]
    return columns


def as_lists(reasons: pl.DataFrame, rows: int) -> list[list[dict[str, Any]]]:
    """Return each row's reasons for JSON. Infinite log odds, which it lacks, become the largest finite."""
    lists: list[list[dict[str, Any]]] = [[] for _ in range(rows)]
    for reason in reasons.iter_rows(named=True):
        reason["log_odds"] = max(min(reason["log_odds"], CERTAIN), -CERTAIN)
        del reason["rank"]
        lists[reason.pop("row")].append(reason)
    return lists
