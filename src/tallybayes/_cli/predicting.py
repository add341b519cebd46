"""The predict command."""

import sys
from collections import Counter
from contextlib import closing
from functools import partial

import numpy as np
import polars as pl

from tallybayes._cli.dataset import open_dataset
from tallybayes._cli.request import Request
from tallybayes._cli.rows import Rows
from tallybayes._columns.schema import find_column
from tallybayes._errors import InputError, listing
from tallybayes._files import open_output
from tallybayes._model.model import Model
from tallybayes._types import Array


def predict(request: Request) -> None:
    output = request.output(request["model"], request["costs"], *request["data"])
    model = request.model()
    dataset = open_dataset(request, request["data"], model, labelled=False)
    keep = {
        source.name: [
            str(find_column(name, source.columns, f"in {source.name}")) for name in request["keep"] or ()
        ]
        for source in dataset.sources
    }
    if output in (None, "-") and not sys.stdout.seekable():
        dataset.shows_progress = False  # the rows may reach the terminal, and run into the bar
    work = partial(_output, model, keep, request["top"], request["n_jobs"])
    with open_output(output, raw=request["raw"]) as write, closing(dataset.map(work)) as frames:
        for frame in frames:
            write(frame)


def _output(
    model: Model, keep: dict[str, list[str]], top: int | None, n_jobs: int, rows: Rows
) -> pl.DataFrame:
    """`keep` holds the columns to copy, by file."""
    frame = predictions(model, rows, keep[rows.source], top, n_jobs)
    if len(keep) == 1:
        return frame
    # The files may differ in how they spell and type the same column.
    names = dict(zip(keep[rows.source], next(iter(keep.values())), strict=True))
    return frame.cast(dict.fromkeys(names, pl.String)).rename(names)


def decide(model: Model, rows: Rows, n_jobs: int) -> tuple[Array, Array]:
    """Each row's probabilities, and its class's number."""
    with model.scorer() as scorer, rows.locating():
        probabilities = scorer.probabilities(rows.table, n_jobs)
        if rows.opening:
            scorer.note_unseen(rows.table)
        return probabilities, scorer.choose(probabilities)


def predictions(model: Model, rows: Rows, keep: list[str], top: int | None, n_jobs: int) -> pl.DataFrame:
    probabilities, decisions = decide(model, rows, n_jobs)
    names = [str(label) for label in model.classes]
    classes = pl.Series(names, dtype=pl.Enum(names))
    columns = [*(rows.frame[name] for name in keep), classes.gather(decisions).alias("prediction")]
    if top is None:
        columns += [pl.Series(f"p_{name}", probabilities[:, k]) for k, name in enumerate(names)]
    else:
        every = np.arange(len(probabilities))
        for rank in range(1, min(top, len(names)) + 1):
            best = probabilities.argmax(axis=1)
            columns += [
                classes.gather(best).alias(f"class_{rank}"),
                pl.Series(f"p_{rank}", probabilities[every, best]),
            ]
            probabilities[every, best] = -1
    if repeated := [name for name, count in Counter(each.name for each in columns).items() if count > 1]:
        raise InputError(f"The output would have two columns named {listing(repeated)}. Rename the kept one.")
    return pl.DataFrame(columns)
