"""Share each row's log odds of one class against its rival among the input columns."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tallybayes._columns.inputs import as_column
from tallybayes._columns.table import Table
from tallybayes._dataset.base import Dataset
from tallybayes._dataset.rows import kept_apart
from tallybayes._errors import InputError, renumbering
from tallybayes._kernels.scoring import add_margins
from tallybayes._limits import CONTRIBUTIONS
from tallybayes._model.model import Model
from tallybayes._model.settings import class_index
from tallybayes._tasks.scoring import Scored, scoring
from tallybayes._terms.base import Parts, columns_in, rows_of
from tallybayes._terms.numeric import WIDEST_ITEMISED
from tallybayes._threads import check_polars, in_shares
from tallybayes._types import Array, Label, Name, Names, Result

BASE = "(base)"
_CHUNK_PARTS = 2**17  # So few parts have scores that stay in the cache.
_MOST_CHUNK_CELLS = 2**22  # A chunk of contributions has no more cells than this, however wide it is.


class Chunk(NamedTuple):
    """Some rows, with their parts' scores for each row's class and then for its rival."""

    rows: slice
    splits: list[Parts]


def contenders(batch: Scored, label: Label) -> Array:
    """Return each row's class above the likeliest other, as indexes. One of several labels has no rival.

    The class is `label`, or else the row's favourite, even if the answer is unsure.
    """
    scorer, policy, table = batch.scorer, batch.scorer.policy, batch.rows.table
    own = None if label is None else np.full(table.rows, index_of(label, batch.model))
    if batch.model.multilabel or (len(policy.classes) == 2 and not policy.abstains):
        # The rows are scored even for a chosen class, since only scoring refuses every bad cell.
        decisions = scorer.decisions(table, batch.n_jobs)
        own = decisions if own is None else own
        return own[None] if batch.model.multilabel else np.stack([own, 1 - own])
    logs = batch.log_probabilities
    if own is None and (policy.has_thresholds or policy.settings.costs):
        own, _ = policy.favourites(batch.log_odds, np.exp(logs))
    elif own is None:
        own = logs.argmax(axis=1)
    logs = np.maximum(logs, np.finfo(float).min)
    logs[np.arange(len(logs)), own] = -np.inf
    return np.stack([own, logs.argmax(axis=1)])


def index_of(label: Label, model: Model) -> int:
    return class_index(label, model.labels, "The label to explain")


def in_chunks(
    batch: Scored,
    table: Table,
    classes: Array,
    work: Callable[[Iterator[Chunk]], Result],
    itemised: bool = False,
) -> list[Result]:
    """Split a table's evidence a chunk at a time, and give each thread's chunks to `work`."""
    terms = [term.itemised() if itemised else term for term in batch.scorer.terms]

    def split(rows: slice) -> Chunk:
        with renumbering(range(rows.start, rows.stop)):
            chunk, own = table[rows], classes[:, rows]
            splits = [parts for term in terms for parts in term.split(chunk, own)]
        if len(classes) == 1:  # A label's scores are already log odds, so its rival's are zero.
            splits = [parts._replace(scores=np.pad(parts.scores, ((0, 1), (0, 0)))) for parts in splits]
            return Chunk(rows, splits)
        return Chunk(rows, _without_impossible_rows(splits, batch.scorer.log_prior[own]))

    step = _chunk_rows(table, len(batch.scorer.classes), itemised)
    return in_shares(lambda chunks: work(map(split, chunks)), table.rows, step, batch.n_jobs)


def _chunk_rows(table: Table, classes: int, itemised: bool) -> int:
    """Return how many rows to split at a time, given that even the zeros of a sparse matrix may be parts."""
    columns = len(table.names)
    if columns <= WIDEST_ITEMISED:
        # Each column costs a chunk some time, so a chunk has at least as many rows as columns.
        return max(table.fewest_rows, columns, _CHUNK_PARTS // (max(table.cost(), columns) + classes))
    if itemised:
        return _MOST_CHUNK_CELLS // columns + 1
    return max(table.fewest_rows, _CHUNK_PARTS // (table.cost() + classes))


def _without_impossible_rows(splits: list[Parts], priors: Array) -> list[Parts]:
    """Blank the evidence of the rows that rule out every class, since the model gives them its prior.

    The rival is the likeliest other class, so these are the rows that rule out both contenders.
    """
    ruled_out = priors == -np.inf
    for parts in splits:
        if (vetoes := parts.scores == -np.inf).any():
            sides, places = vetoes.nonzero()
            ruled_out[sides, rows_of(parts.bounds)[places]] = True
    if not (impossible := ruled_out.all(axis=0)).any():
        return splits
    return [
        parts._replace(scores=np.where(impossible[rows_of(parts.bounds)], np.nan, parts.scores))
        for parts in splits
    ]


def add_cells(model: Model, parts: Parts, slots: Mapping[Name, int], out: Array, rest: int = -1) -> None:
    """Share the log odds of parts that every row has among the columns of `out`, which `slots` gives.

    The shares of what has no slot go to the column `rest`, if there is one.
    """
    inputs = [model.schema.inputs(columns_in(each)) for each in parts.columns]
    sizes = np.array([*map(len, inputs)], np.int64)
    places = np.array([slots.get(name, rest) for own in inputs for name in own], np.int64)
    sources, kept = np.arange(len(inputs)).repeat(sizes), places >= 0
    first, second = np.ascontiguousarray(parts.scores).reshape(2, len(out), len(inputs))
    add_margins(first, second, sources[kept], places[kept], 1 / sizes[sources[kept]], out)


@np.errstate(invalid="ignore")  # A word that rules out both classes favours neither.
def add_listed(model: Model, parts: Parts, slots: Mapping[Name, int], out: Array) -> Array:
    """Add the log odds of words and sparse entries to their columns. Return those that had no slot, or 0."""
    assert parts.positions is not None
    margins = parts.scores[0] - parts.scores[1]
    if not (slots and len(margins)):
        return margins
    codes, positions = as_column(parts.positions).distinct()
    inputs = (model.schema.inputs(columns_in(parts.columns[j])) for j in positions)
    places = np.array([slots.get(name, -1) for (name,) in inputs])[codes]
    added = (places >= 0) & ~np.isnan(margins)
    np.add.at(out, (rows_of(parts.bounds)[added], places[added]), margins[added])
    return np.where(added, 0.0, margins)


def contributions(model: Model, data: Dataset, label: Label, n_jobs: int | None) -> pl.DataFrame:
    """Return a column for the base and one for each input column, whose sum is each row's log odds."""
    check_polars()
    if label is not None:
        index_of(label, model)
    elif model.multilabel:
        raise InputError("A row may have several labels, each with its own contributions. Give `label=`.")
    names = model.schema.names
    slots = {name: j for j, name in enumerate(names, 1)}
    found, work = [np.empty((0, 1 + len(names)))], scoring(model, partial(_of_batch, label, slots), n_jobs)
    for rows in data.bind(model, labelled=False):
        if (sum(map(len, found)) + rows.table.rows) * len(names) > CONTRIBUTIONS:
            raise InputError(
                f"The contributions of {len(names):,} columns are given for at most "
                f"{CONTRIBUTIONS // len(names):,} rows at once. Pass fewer rows, or call `reasons`."
            )
        found.append(work(rows))
    frame = pl.DataFrame(found[1] if len(found) == 2 else np.concatenate(found), orient="row")
    frame.columns = [BASE, *_titles(names)]  # Given to the constructor, an empty name would be replaced.
    return frame


def _titles(names: Names) -> list[str]:
    """Return the input columns' names as strings that differ from each other and from the base's."""
    texts, others = [name for name in names if isinstance(name, str)], {BASE}
    others.update(str(name) for name in names if not isinstance(name, str))
    renamed = kept_apart(texts, others)
    return [renamed.get(name, name) if isinstance(name, str) else str(name) for name in names]


def _of_batch(label: Label, slots: Mapping[Name, int], batch: Scored) -> Array:
    model, table, priors = batch.model, batch.rows.table, batch.scorer.log_prior
    classes, out = contenders(batch, label), np.zeros((table.rows, 1 + len(slots)))
    if not model.multilabel and len(priors) < 2:
        out[:, 0] = np.inf
        return out
    out[:, 0] = priors[classes[0]] - (0 if model.multilabel else priors[classes[1]])

    def add(chunks: Iterator[Chunk]) -> None:
        for rows, splits in chunks:
            for parts in splits:
                if parts.positions is None:
                    add_cells(model, parts, slots, out[rows], rest=0)
                else:
                    add_listed(model, parts, slots, out[rows])

    in_chunks(batch, table, classes, add, itemised=True)
    return out
