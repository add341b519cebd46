"""Find each row's strongest evidence for its prediction, a whole batch at once."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes._columns.cells import as_text
from tallybayes._columns.column import Column
from tallybayes._columns.inputs import as_column
from tallybayes._columns.labels import indexes_in
from tallybayes._columns.table import MatrixTable, Table
from tallybayes._dataset.base import Dataset
from tallybayes._errors import InputError, quoted
from tallybayes._kernels.scoring import CERTAIN, add_margins, select_largest
from tallybayes._model.model import Model
from tallybayes._model.settings import is_count
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._terms.base import MISSING, Parts, Term, name_of
from tallybayes._threads import check_polars, in_shares
from tallybayes._types import Array, Label, Name

SCHEMA = pl.Schema(
    {"row": pl.Int64, "rank": pl.Int64, "column": pl.String, "value": pl.String, "log_odds": pl.Float64}
)
_CHUNK_PARTS = 2**17  # few enough for their scores to stay in the cache
_LISTED = 1000  # up to this width, even the zeros of a sparse matrix may be parts

_Piece = tuple[Array, pl.DataFrame]  # the indexes of some reasons, and their columns and values


class _ChunkReasons(NamedTuple):
    """A chunk's reasons, by row and then by rank."""

    rows: Array
    ranks: Array
    log_odds: Array
    sources: list[tuple[Name, ...]]  # the columns of the whole cells, which every chunk shares
    slots: Array  # each reason's index in `sources`, or a larger number if it is among `listed`
    listed: list[_Piece]  # the reasons that are words or sparse entries


def reasons(model: Model, data: Dataset, top: int, n_jobs: int | None) -> pl.DataFrame:
    """Return the reasons of all the rows, which are numbered through all the batches."""
    check_polars()
    frames, start = [], 0
    work = scoring(model, partial(_of_batch, top), n_jobs)
    for frame, rows in data.bind(model, labelled=False).map(work):
        frames.append(frame.with_columns(frame["row"] + start) if start else frame)
        start += rows
    if frames:
        return pl.concat(frames)
    return _labelled(SCHEMA.to_frame(), model.labels, []) if model.multilabel else SCHEMA.to_frame()


def _of_batch(top: int, batch: Scored) -> tuple[pl.DataFrame, int]:
    return reasons_for(batch, top), batch.rows.table.rows


def reasons_for(batch: Scored, top: int) -> pl.DataFrame:
    """Return at most `top` rows of `SCHEMA` for each row of a batch. With several labels, each names one."""
    if not is_count(top, least=1):
        raise InputError(f"The number of reasons must be a whole number, 1 or more, not {quoted(top)}.")
    if batch.model.multilabel:
        return _for_labels(batch, top)
    if len(batch.scorer.classes) < 2:
        return SCHEMA.to_frame()
    return _for_classes(batch, batch.rows.table, _contenders(batch), top)


def _for_classes(batch: Scored, table: Table, classes: Array, top: int) -> pl.DataFrame:
    """Rank the evidence for each row's class in `classes[0]`, against its rival in `classes[1]` if any."""
    terms = batch.scorer.terms

    def of_share(chunks: Iterator[slice]) -> pl.DataFrame:
        return _frame(
            table, [_rank(terms, table[rows], classes[:, rows], top, rows.start) for rows in chunks]
        )

    width = max(table.cost(), len(table.names) * (len(table.names) <= _LISTED)) + len(batch.scorer.classes)
    step = max(table.fewest_rows, _CHUNK_PARTS // width)
    return pl.concat(in_shares(of_share, table.rows, step, batch.n_jobs))


def _contenders(batch: Scored) -> Array:
    """Return each row's favourite class, even if the answer is unsure, above the likeliest other class."""
    policy = batch.scorer.policy
    if len(policy.classes) == 2 and not policy.abstains:
        favourites = batch.scorer.decisions(batch.rows.table, batch.n_jobs)
        return np.stack([favourites, 1 - favourites])
    logs = batch.log_probabilities
    if policy.has_thresholds or policy.settings.costs:
        favourites, _ = policy.favourites(batch.log_odds, np.exp(logs))
    else:
        favourites = logs.argmax(axis=1)
    logs = np.maximum(logs, np.finfo(float).min)
    logs[np.arange(len(logs)), favourites] = -np.inf
    return np.stack([favourites, logs.argmax(axis=1)])


def _for_labels(batch: Scored, top: int) -> pl.DataFrame:
    """Let the labels that a row is given take turns, likeliest first. A row with none has its likeliest."""
    labels, table = batch.scorer.classes, batch.rows.table
    given, best, _ = batch.scorer.ranked(table, batch.n_jobs, 1)
    argued = [own[:top] or [labels[k]] for own, (k,) in zip(given, best, strict=True)]
    owners = np.arange(table.rows).repeat([*map(len, argued)])
    codes = indexes_in(labels, [*chain(*argued)])
    frame = _for_classes(batch, table[owners], codes[None], top)  # as if each label had a copy of its row
    copies = frame["row"].to_numpy()
    order = np.lexsort((copies, frame["rank"].to_numpy(), owners[copies]))
    rows = owners[copies[order]]
    ranks = np.arange(1, len(rows) + 1) - rows.searchsorted(rows)
    frame = pl.DataFrame([rows, ranks, *frame[order].get_columns()[2:]], SCHEMA, orient="col")
    return _labelled(frame, labels, codes[copies[order]])[np.flatnonzero(ranks <= top)]


def _labelled(frame: pl.DataFrame, labels: list[Label], codes: Any) -> pl.DataFrame:
    return frame.insert_column(2, pl.Series("label", labels, strict=False).gather(codes))


def _cell_margins(splits: list[Parts], rows: int) -> tuple[list[tuple[Name, ...]], Array]:
    """Return the sources of whole cells, and their log odds by row, summed over the terms that read each."""
    slots: dict[tuple[Name, ...], int] = {}
    sources = ([each if isinstance(each, tuple) else (each,) for each in parts.columns] for parts in splits)
    places = [np.array([slots.setdefault(each, len(slots)) for each in own], np.int64) for own in sources]
    margins = np.zeros((rows, len(slots)))
    for parts, own in zip(splits, places, strict=True):
        add_margins(*np.ascontiguousarray(parts.scores).reshape(2, rows, len(own)), own, margins)
    return list(slots), margins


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


def _rank(terms: Sequence[Term], table: Table, classes: Array, top: int, start: int) -> _ChunkReasons:
    splits = [parts for term in terms for parts in term.split(table, classes) if parts.literal]
    if len(classes) == 1:  # a label's scores are already log odds, so its rival's are zero
        splits = [parts._replace(scores=np.pad(parts.scores, ((0, 1), (0, 0)))) for parts in splits]
    sources, cells = _cell_margins([parts for parts in splits if parts.positions is None], table.rows)
    lists = [parts for parts in splits if parts.positions is not None]
    with np.errstate(invalid="ignore"):  # a word that rules out both classes favours neither
        margins = [cells.ravel(), *(parts.scores[0] - parts.scores[1] for parts in lists)]
    bounds = [np.arange(table.rows + 1) * len(sources), *(parts.bounds for parts in lists)]
    chosen, values = _strongest(bounds, margins, top)
    kept = np.flatnonzero(chosen >= 0)
    rows = kept // chosen.shape[1]
    ranks, chosen = kept - rows * chosen.shape[1] + 1, chosen.take(kept)

    listed, ends = [], np.cumsum([*map(len, margins)])
    for parts, first, end in zip(lists, ends, ends[1:], strict=False):
        own = np.flatnonzero((chosen >= first) & (chosen < end))
        listed.append((own, _listed(parts, chosen[own] - first)))
    slots = np.minimum(chosen - rows * len(sources), len(sources)).astype(np.min_scalar_type(len(sources)))
    return _ChunkReasons(rows + start, ranks, values.take(chosen), sources, slots, listed)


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
        written = [as_text(value).encode(errors="replace").decode() or None for value in values]
        texts = pl.Series(written, dtype=pl.String).gather(codes)
    return texts.fill_null(MISSING) if texts.has_nulls() else texts


def _cells(table: Table, source: tuple[Name, ...], rows: Array) -> pl.DataFrame:
    first, *others = (_strings(table.column(name)[rows]) for name in source)
    values = sum((" × " + other for other in others), first)
    return pl.DataFrame(
        {"column": pl.Series([str(name_of(source))]).new_from_index(0, len(rows)), "value": values}
    )


def _whole_cells(table: Table, sources: list[tuple[Name, ...]], rows: Array, slots: Array) -> list[_Piece]:
    """Look up the reasons that are whole cells: in a frame a column at a time, and in a matrix at once."""
    own = np.flatnonzero(slots < len(sources))
    if isinstance(table, MatrixTable) and len(own) and max(map(len, sources)) == 1:
        index = {name: j for j, name in enumerate(table.names)}
        cells = table.matrix[rows[own], np.array([index[name] for (name,) in sources])[slots[own]]]
        names = pl.Series([str(name) for (name,) in sources])[slots[own]]
        return [(own, pl.DataFrame({"column": names, "value": _strings(as_column(np.ravel(cells)))}))]
    groups = np.split(slots.argsort(kind="stable"), np.bincount(slots, minlength=len(sources)).cumsum())
    return [
        (own, _cells(table, source, rows[own]))
        for source, own in zip(sources, groups, strict=False)
        if len(own)
    ]


def _frame(table: Table, chunks: list[_ChunkReasons]) -> pl.DataFrame:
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
    pieces += _whole_cells(table, chunks[0].sources, rows, slots)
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
