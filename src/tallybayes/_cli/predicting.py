"""Do the work of the commands that write rows: predict, with or without --stream, and sample."""

import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from tallybayes._access import NO_BARRIERS, Barriers
from tallybayes._columns.cells import is_missing
from tallybayes._columns.schema import match_names
from tallybayes._dataset.rows import kept_apart
from tallybayes._errors import CellError, InputError, collecting_notes
from tallybayes._files import open_output
from tallybayes._json import TooDeep, as_json, parsed
from tallybayes._limits import CELL_BYTES
from tallybayes._model.model import Model
from tallybayes._progress import showing_progress
from tallybayes._tasks.records import answers, cells_of
from tallybayes._tasks.sampling import batches
from tallybayes._tasks.scoring import note_uninformed


def write_rows(
    frames: Generator[pl.DataFrame, None, None],
    output: str | None,
    raw: bool,
    barriers: Barriers = NO_BARRIERS,
) -> None:
    # Rows that may reach the terminal would run into the bar.
    shown = sys.stderr.isatty() and (output not in (None, "-") or sys.stdout.seekable())
    with showing_progress(shown), open_output(output, raw=raw, barriers=barriers) as write, closing(frames):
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


def stream(
    model: Model,
    path: str,
    top: int | None,
    reasons: int | None,
    label: str | None,
    keep: Sequence[str] | None,
) -> None:
    """Print one line of JSON for each line of input, as soon as it arrives. A `keep` of None keeps all."""
    # A trial answer lets a bad flag stop the run, and spares the first line its wait.
    answers(model, [{}], top, reasons, label=label)
    informed, uninformed = np.empty(1, bool), 0
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        for number, line in enumerate(_lines(file), 1):
            kept: dict[str, Any] = {}
            with collecting_notes() as notes:
                try:
                    kept = _kept(model, record := _record(line), keep)
                    (answer,) = answers(model, [record], top, reasons, informed, label)
                    uninformed += not informed[0]
                except CellError as error:
                    answer = {"error": f"column {error.column!r}: {error.problem}", "line": number}
                except InputError as error:
                    answer = {"error": str(error).removeprefix("row 1: "), "line": number}
            answer |= {"notes": notes} if notes else {}
            renamed = kept_apart(kept, answer)
            print(as_json({renamed.get(name, name): kept[name] for name in kept} | answer), flush=True)
    note_uninformed(model, uninformed)


def _kept(model: Model, record: Any, keep: Sequence[str] | None) -> dict[str, Any]:
    """Return the cells to copy. Those of a bare text or a list take the names of the model's columns."""
    if keep is not None and not keep:
        return {}
    cells = record if isinstance(record, dict) else cells_of(model, record)
    filled = {str(key): cell for key, cell in cells.items() if not is_missing(cell)}
    if keep is None:
        return {str(key): filled.get(str(key)) for key in cells}
    found = match_names(keep, tuple(filled))
    return {name: filled[str(found[name])] if name in found else None for name in keep}


def _lines(file: BinaryIO) -> Iterator[bytes]:
    """Yield each line as it arrives. Of a line past the limit, only the start is kept."""
    while line := file.readline(CELL_BYTES + 1):
        rest = line
        while len(rest) > CELL_BYTES and not rest.endswith(b"\n"):
            rest = file.readline(CELL_BYTES + 1)
        yield line


def _record(line: bytes) -> Any:
    if len(line) > CELL_BYTES:
        raise InputError(f"The line is over the limit of {CELL_BYTES >> 20} MiB. Shorten it.")
    try:
        text = line.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeError:
        raise InputError("The line is not valid UTF-8. Convert the stream, as with iconv.") from None
    try:
        return parsed(text) if text.lstrip().startswith(("{", "[", '"')) else text
    except InputError as error:
        if isinstance(error, TooDeep) or text.lstrip().startswith("{"):
            raise
        return text  # A text may well begin with a bracket or a quotation.
