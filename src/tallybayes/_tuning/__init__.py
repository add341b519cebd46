"""Choose a tuned model's readings, pairs and weights, by how well they predict rows that they never saw."""

from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes._columns.labels import Labels
from tallybayes._columns.table import Table
from tallybayes._errors import CellError, InputError, listing, note, quoted
from tallybayes._families.ratios import PAIR_BANDWIDTHS, VIEWS
from tallybayes._model.about import TUNED, About
from tallybayes._model.block import Block
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions, plan
from tallybayes._model.settings import Settings
from tallybayes._progress import progress
from tallybayes._tuning.copies import with_copies_pooled
from tallybayes._tuning.pairs import most_pairs
from tallybayes._tuning.readings import PlainBlocks, untuned_blocks
from tallybayes._tuning.sample import FEWEST_ROWS, SAMPLE_ROWS, Sample, TuningRows, drawn
from tallybayes._tuning.search import tuned_blocks
from tallybayes._tuning.weights import one_blas_thread
from tallybayes._types import Array

__all__ = ["SAMPLE_ROWS", "tune_table"]


def tune_table(
    table: Table,
    labels: Labels,
    options: CountingOptions,
    settings: Settings,
    random_state: Any,
    *,
    groups: Array | None = None,
    time: Array | None = None,
    n_jobs: int | None = None,
) -> Model:
    """A blank tuned model for a table whose cells are as they were written. A bounded sample of it is read.

    Given each row's group, no row is scored by others of its group. Given its time, only by earlier rows.
    """
    plain = plan(table, replace(options, tuned=True), settings, About(TUNED))
    rows = TuningRows(plain.schema.bind(table), labels, groups, time)
    planned = PlainBlocks(plain.blocks, plain.schema.optional, options)
    columns = plain.width + len(plain.blocks)
    terms = VIEWS * columns + len(PAIR_BANDWIDTHS) * most_pairs(columns)  # roughly
    # A generator of its own, since one that wraps a RandomState cannot spawn others.
    random = np.random.default_rng(np.random.default_rng(random_state).integers(2**63))
    try:
        sample = Sample(with_copies_pooled(plain, drawn(rows, random)), terms, random, n_jobs)
        if round(sample.totals.sum()) >= FEWEST_ROWS and sample.classes > 1:
            with one_blas_thread(), progress("Tuning", 1) as advance:
                return _model(plain, tuned_blocks(planned, sample, advance))
    except CellError:
        return plain  # which meets the same cell when it counts, and then knows its file and row
    uneven = "" if len(sample.y) < FEWEST_ROWS or sample.classes < 2 else " of more even weight"
    note(
        f"Tuning takes at least {FEWEST_ROWS} rows{uneven}, of two classes or more, so this is a plain "
        "naive Bayes model, with fixed weights for any text. Train again when there are more."
    )
    return _model(plain, untuned_blocks(planned))


def _model(plain: Model, blocks: list[Block]) -> Model:
    """Without the dates and identifiers that earned no weight."""
    read = {name for block in blocks for name in block.columns}
    if not read:
        raise InputError(
            f"No column is left to learn from, since all were left out: {listing(plain.schema.names)}. "
            "Name a family for one, or add a column that describes the rows."
        )
    unread = [name for name in plain.schema.used if name in plain.schema.optional and name not in read]
    for name in unread:
        note(
            f"Column {quoted(name)} is left out: it holds dates or identifiers, and tuning found no use for "
            "them. To decide otherwise, name a family for it."
        )
    texts = {name for block in blocks if block.family.reads_text for name in block.columns}
    texts -= {block.columns[0] for block in plain.blocks if block.family.reads_text} - plain.schema.optional
    about = plain.about._replace(added_text=sorted(texts, key=str) or ())
    return Model(plain.schema.without(unread), blocks, plain.settings, about)
