"""Choose a model's readings and weights by how well they predict rows that they never saw.

This front end draws the sample, pools its copies, and falls back on the plain model if the rows are too few.
It hands the sample to one of two optimisers: `search` for one label, and `multilabel` for several.
"""

from typing import Any

import numpy as np

from tallybayes._blas import one_blas_thread
from tallybayes._columns.column import CodedColumn, Column
from tallybayes._columns.table import FrameTable
from tallybayes._errors import CellError, note
from tallybayes._limits import FEWEST_TUNING_ROWS, TUNING_ROWS
from tallybayes._model.model import Model
from tallybayes._model.planning import CountingOptions
from tallybayes._progress import progress
from tallybayes._tuning.copies import with_copies_pooled
from tallybayes._tuning.multilabel import tune_labels, untuned_labels
from tallybayes._tuning.sample import TuningRows
from tallybayes._tuning.search import tune_classes, untuned_model
from tallybayes._types import Array

_SAMPLE_COST = 30_000_000  # A sample holds at most this many numbers. A letter of text counts as half of one.


def _drawn(plain: Model, rows: TuningRows, chosen: Array) -> TuningRows:
    """Return the chosen rows, with the categories' cells numbered, since tuning reads them many times."""
    if not isinstance(rows.table, FrameTable):
        return rows.take(chosen)
    if len(chosen) < rows.table.rows:
        rows, chosen = rows.take(chosen), np.arange(len(chosen))
    names = (name for block in plain.blocks if block.family.name == "categorical" for name in block.columns)
    numbered = {}
    for name in names:
        column = rows.table.column(name)
        if column.kind == "O" and not (isinstance(column, CodedColumn) or column.levels()):
            codes, values = column.distinct()
            numbered[name] = CodedColumn(codes, Column(list(values)), declared=False)
    return (rows._replace(table=rows.table.replaced(numbered)) if numbered else rows).take(chosen)


def tune(
    plain: Model, options: CountingOptions, rows: TuningRows, seed: Any, n_jobs: int | None, share: float = 1
) -> Model:
    """Return a blank tuned model in place of a blank plain one, to whose schema the rows are bound.

    In cross-validation the rows are a `share` of the data, and are tuned on if all the data would be.
    """
    fewest = round(FEWEST_TUNING_ROWS * max(share, 0.5))
    random = np.random.default_rng(seed)
    if not plain.multilabel:  # The search spawns generators, which one that wraps a RandomState cannot do.
        random = np.random.default_rng(random.integers(2**63))
    size = min(rows.table.rows, TUNING_ROWS, max(1000, _SAMPLE_COST // rows.table.cost()))
    try:
        rows = with_copies_pooled(
            plain, _drawn(plain, rows, random.choice(rows.table.rows, size, replace=False))
        )
        if enough := round(rows.labels.row_weights().sum() / rows.unit()) >= fewest:
            plain.encode(rows.table)
            if plain.multilabel:
                import scipy.optimize  # noqa: F401  (Its BLAS must be loaded before it can be limited.)

            with one_blas_thread(), progress("Tuning", 1) as advance:
                if plain.multilabel:
                    tuned = tune_labels(plain, rows, random, advance)
                else:
                    tuned = tune_classes(plain, options, rows, random, advance, n_jobs)
            if tuned is not None:
                return tuned
    except CellError:
        return plain  # Counting meets the same cell, and then knows its file and row.
    uneven = "" if enough or rows.table.rows < fewest else " of more even weight"
    varied = "with a label that some have and some lack" if plain.multilabel else "of two classes or more"
    weighted = not plain.multilabel or plain.encoded_columns or plain.vector_columns
    text = ", with fixed weights for any text" if weighted else ""
    note(
        f"Tuning takes at least {FEWEST_TUNING_ROWS} rows{uneven}, {varied}, so this is a plain naive Bayes "
        f"model{text}. Train again when there are more."
    )
    return untuned_labels(plain, rows.table) if plain.multilabel else untuned_model(plain)
