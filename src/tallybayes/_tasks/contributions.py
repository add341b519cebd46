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
from tallybayes._threads import check_polars, in_shares
from tallybayes._types import Array, Label, Name, Result

BASE = "(base)"
_CHUNK_PARTS = 2**17  # So few parts have scores that stay in the cache.
_LISTED = 1000  # Up to this width, even the zeros of a sparse matrix may be parts.


class Chunk(NamedTuple):
    """Some rows, with their parts' scores for each row's class and then for its rival."""

    rows: slice
    splits: list[Parts]


def contenders(batch: Scored, label: Label) -> Array:
    """Return each row's class above the likeliest other, as indexes. One of several labels has no rival.

    The class is `label`, or else the row's favourite, even if the answer is unsure.
    """
    policy, table = batch.scorer.policy, batch.rows.table
    own = None if label is None else np.full(table.rows, _index_of(label, batch.model))
    if batch.model.multilabel:
        assert own is not None
        return own[None]
    if len(policy.classes) == 2 and not (own is None and policy.abstains):
        own = batch.scorer.decisions(table, batch.n_jobs) if own is None else own
        return np.stack([own, 1 - own])
    logs = batch.log_probabilities
    if own is None and (policy.has_thresholds or policy.settings.costs):
        own, _ = policy.favourites(batch.log_odds, np.exp(logs))
    elif own is None:
        own = logs.argmax(axis=1)
    logs = np.maximum(logs, np.finfo(float).min)
    logs[np.arange(len(logs)), own] = -np.inf
    return np.stack([own, logs.argmax(axis=1)])


def _index_of(label: Label, model: Model) -> int:
    return class_index(label, model.labels, "The label to explain")


def in_chunks(
    batch: Scored, table: Table, classes: Array, work: Callable[[Iterator[Chunk]], Result]
) -> list[Result]:
    """Split a table's evidence a chunk at a time, and give each thread's chunks to `work`."""

    def split(rows: slice) -> Chunk:
        with renumbering(range(rows.start, rows.stop)):
            chunk, own = table[rows], classes[:, rows]
            splits = [parts for term in batch.scorer.terms for parts in term.split(chunk, own)]
        if len(classes) == 1:  # A label's scores are already log odds, so its rival's are zero.
            splits = [parts._replace(scores=np.pad(parts.scores, ((0, 1), (0, 0)))) for parts in splits]
        return Chunk(rows, splits)

    width = max(table.cost(), len(table.names) * (len(table.names) <= _LISTED)) + len(batch.scorer.classes)
    step = max(table.fewest_rows, _CHUNK_PARTS // width)
    return in_shares(lambda chunks: work(map(split, chunks)), table.rows, step, batch.n_jobs)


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
        _index_of(label, model)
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
    titles = [*map(str, names)]
    renamed = kept_apart(titles, [BASE])
    matrix = np.concatenate(found) if len(found) != 2 else found[1]
    return pl.DataFrame(matrix, [BASE, *(renamed.get(each, each) for each in titles)], orient="row")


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

    in_chunks(batch, table, classes, add)
    return out
