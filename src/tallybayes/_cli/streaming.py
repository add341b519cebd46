"""`predict --stream`: one line of JSON for each line of input, as soon as it arrives."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any, BinaryIO

from tallybayes._columns.cells import is_missing
from tallybayes._columns.schema import match_names
from tallybayes._errors import CellError, InputError, collecting_notes
from tallybayes._limits import CELL_BYTES
from tallybayes._model.model import Model
from tallybayes._tasks.records import answers, parsed


def stream(model: Model, path: str, top: int | None, reasons: int | None, keep: Sequence[str]) -> None:
    answers(model, [{}], top, reasons)  # so that a bad flag stops the run, and the first line need not wait
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        for number, line in enumerate(_lines(file), 1):
            kept: dict[str, Any] = {}
            with collecting_notes() as notes:
                try:
                    record = _record(line)
                    if isinstance(record, dict):
                        found = match_names(keep, [key for key in record if not is_missing(record[key])])
                        kept = {name: record[found[name]] if name in found else None for name in keep}
                    (answer,) = answers(model, [record], top, reasons)
                except CellError as error:
                    answer = {"error": f"column {error.column!r}: {error.problem}", "line": number}
                except InputError as error:
                    answer = {"error": str(error).removeprefix("row 1: "), "line": number}
            print(json.dumps(kept | answer | ({"notes": notes} if notes else {})), flush=True)


def _lines(file: BinaryIO) -> Iterator[bytes]:
    """Of a line past the limit, only the start is kept."""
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
    except InputError:
        if text.lstrip().startswith("{"):
            raise
        return text  # which may well begin with a bracket or a quotation
