"""Draw rows from a model's joint distribution: a class from the prior, then each column given that class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from tallybayes._columns.notation import with_marks
from tallybayes._errors import InputError, quoted
from tallybayes._families.sampling import pick
from tallybayes._limits import COLUMNS
from tallybayes._model.model import Model
from tallybayes._model.settings import check_seed, class_index, is_count
from tallybayes._types import Array, Label, Name

_BATCH_ROWS, _BATCH_CELLS = 2**13, 2**22


def _series(name: str, cells: Array, is_vector: bool) -> pl.Series:
    if is_vector:
        return pl.Series(name, cells.tolist(), pl.List(pl.Float64))
    if cells.dtype == object:
        return pl.Series(name, cells.tolist(), pl.String)
    return pl.Series(name, cells, nan_to_null=True)


def batches(model: Model, n: int, label: Label, seed: Any) -> Iterator[tuple[pl.DataFrame, Array]]:
    """Yield at least one frame of the columns that the model uses, each with its rows' class numbers."""
    model.check_single_label("Sampling")
    used, vectors = model.schema.used, model.vector_columns
    if not is_count(n):
        raise InputError(f"n must be a whole number of rows, 0 or more, not {quoted(n)}.")
    if len(used) > COLUMNS:
        raise InputError(f"Cannot sample {len(used):,} columns: the limit for a frame is {COLUMNS:,}.")
    check_seed(seed)
    random = np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)
    step = min(_BATCH_ROWS, _BATCH_CELLS // (len(used) + sum(vectors.values())))
    with model.scorer() as scorer:
        prior = scorer.prior
        if label is not None:
            prior = 1.0 * (np.arange(len(prior)) == class_index(label, model.classes, "The label"))
        draws = [block.family.sampler(block.tally, model.context(block)) for block in model.blocks]
        for start in range(0, max(n, 1), step):
            y = pick(prior, min(step, n - start), random)
            cells: dict[Name, Array] = {}
            for block, draw in zip(model.blocks, draws, strict=True):
                cells.update(zip(block.columns, draw(y, random), strict=True))
            for marks, name in model.schema.marked.items():
                cells[name] = with_marks(cells[name], cells[marks])
            yield pl.DataFrame([_series(str(name), cells[name], name in vectors) for name in used]), y


def sample(model: Model, n: int, label: Label, seed: Any) -> tuple[pl.DataFrame, Array]:
    frames, classes = zip(*batches(model, n, label, seed), strict=True)
    return pl.concat(frames), np.concatenate(classes)
