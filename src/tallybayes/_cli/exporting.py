"""The export command."""

from pathlib import Path

from tallybayes._atomic import replacing
from tallybayes._cli import terminal
from tallybayes._cli.request import Request
from tallybayes._errors import InputError, quoted, suggestion
from tallybayes._export.dialects import DIALECTS
from tallybayes._export.graph import to_onnx
from tallybayes._export.query import to_sql


def _onnx(request: Request) -> tuple[bytes, str]:
    request.refuse(["dialect", "table", "keep"], "is for SQL, not for ONNX")
    return to_onnx(request.model()), "an ONNX graph with an input for each column"


def _sql(request: Request) -> tuple[bytes, str]:
    name = (request["dialect"] or "sqlite").lower()
    if name not in DIALECTS:
        raise InputError(f"There is no --dialect {quoted(name)}. {suggestion(name, DIALECTS)}")
    table = "data" if request["table"] is None else request["table"]
    query = to_sql(request.model(), DIALECTS[name], table, request["keep"] or ())
    return query.encode(), f"a query for {DIALECTS[name].title} that reads the table {quoted(table)}"


_WRITERS = {".onnx": _onnx, ".sql": _sql}


def export(request: Request) -> None:
    output = str(request.output(request["model"], request["costs"]))
    write = _WRITERS.get(Path(output).suffix.lower())
    if write is None:
        raise InputError(f"Cannot tell what to write to {output}. Give -o a name that ends in .onnx or .sql.")
    content, description = write(request)
    with replacing(output) as file:
        file.write(content)
    terminal.line(f"Saved {output}: {description}.")
