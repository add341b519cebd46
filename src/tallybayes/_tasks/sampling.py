"""Draw rows from a model's joint distribution: a class from the prior, then each column given that class."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from tallybayes._errors import InputError, quoted, suggestion
from tallybayes._families.sampling import Random, pick
from tallybayes._limits import COLUMNS
from tallybayes._model.model import Model
from tallybayes._model.settings import is_count, place_of
from tallybayes._types import Array, Label, Name

_BATCH_ROWS, _BATCH_CELLS = 2**13, 2**22


def _generator(seed: Any) -> Random:
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    if not (seed is None or is_count(seed) or isinstance(seed, np.random.Generator)):
        raise InputError(f"random_state must be a whole number, 0 or more, or None, not {quoted(seed)}.")
    return np.random.default_rng(seed)


def _only(label: Label, classes: list[Label]) -> Array:
    with suppress(KeyError, TypeError):
        return (np.arange(len(classes)) == place_of(classes)[label]) + 0.0
    raise InputError(f"The model has no class {quoted(label)}. {suggestion(label, classes)}")


def _series(name: str, cells: Array) -> pl.Series:
    if cells.dtype == object:
        return pl.Series(name, cells.tolist(), pl.String)
    return pl.Series(name, cells, nan_to_null=True)


def batches(model: Model, n: int, label: Label, seed: Any) -> Iterator[tuple[pl.DataFrame, Array]]:
    """Yield at least one frame of the columns that the model uses, each with its rows' class numbers."""
    model.check_single_label("Sampling")
    used = model.schema.used
    if not is_count(n):
        raise InputError(f"n must be a whole number of rows, 0 or more, not {quoted(n)}.")
    if len(used) > COLUMNS:
        raise InputError(f"Cannot sample {len(used):,} columns: the limit for a frame is {COLUMNS:,}.")
    random, step = _generator(seed), min(_BATCH_ROWS, _BATCH_CELLS // len(used))
    with model.scorer() as scorer:
        prior = scorer.prior if label is None else _only(label, model.classes)
        draws = [block.family.sampler(block.tally, model.context(block)) for block in model.blocks]
        for start in range(0, max(n, 1), step):
            y = pick(prior, min(step, n - start), random)
            cells: dict[Name, Array] = {}
            for block, draw in zip(model.blocks, draws, strict=True):
                cells.update(zip(block.columns, draw(y, random), strict=True))
            yield pl.DataFrame([_series(str(name), cells[name]) for name in used]), y


def sample(model: Model, n: int, label: Label, seed: Any) -> tuple[pl.DataFrame, Array]:
    frames, classes = zip(*batches(model, n, label, seed), strict=True)
    return pl.concat(frames), np.concatenate(classes)
