"""The commands that write rows: predict and sample."""

import sys
from collections.abc import Generator
from contextlib import closing

import polars as pl

from tallybayes._files import open_output
from tallybayes._model.model import Model
from tallybayes._model.sampling import batches
from tallybayes._progress import showing_progress


def write_rows(frames: Generator[pl.DataFrame, None, None], output: str | None, raw: bool) -> None:
    # Rows that may reach the terminal would run into the bar.
    shown = sys.stderr.isatty() and (output not in (None, "-") or sys.stdout.seekable())
    with showing_progress(shown), open_output(output, raw=raw) as write, closing(frames):
        for frame in frames:
            write(frame)


def sampled(
    model: Model, rows: int, label: str | None, seed: int | None
) -> Generator[pl.DataFrame, None, None]:
    name, taken = model.about.label or "label", set(map(str, model.schema.used))
    while name in taken:
        name += "_"
    labels = pl.Series(name, [str(label) for label in model.classes])
    for frame, classes in batches(model, rows, label, seed):
        yield frame.hstack([labels.gather(classes)])
