"""Write a table model as an ONNX graph or as one SQL query."""

from collections.abc import Sequence
from pathlib import Path

from tallybayes._atomic import FilePath, replacing
from tallybayes._errors import InputError, quoted, suggestion
from tallybayes._export.dialects import DIALECTS
from tallybayes._export.graph import to_onnx
from tallybayes._export.query import to_sql
from tallybayes._model.model import Model


def export(
    model: Model,
    path: FilePath,
    *,
    dialect: str | None = None,
    table: str | None = None,
    keep: Sequence[str] = (),
) -> str:
    """Write the form that the path's ending names, and return a phrase that says what was written."""
    model.check_single_label("export")
    suffix = Path(path).suffix.lower()
    if suffix == ".onnx":
        for option, value in {"dialect": dialect, "table": table, "keep": keep or None}.items():
            if value is not None:
                raise InputError(f"The option {option} is for SQL, not for ONNX. Leave it out.")
        content, description = to_onnx(model), "an ONNX graph with an input for each column"
    elif suffix == ".sql":
        if (engine := DIALECTS.get((dialect or "sqlite").lower())) is None:
            raise InputError(f"There is no dialect {quoted(dialect)}. {suggestion(dialect, DIALECTS)}")
        table = "data" if table is None else table
        content = to_sql(model, engine, table, [*map(str, keep)]).encode()
        description = f"a query for {engine.title} that reads the table {quoted(table)}"
    else:
        raise InputError(f"Cannot tell what to write to {path}. Give a name that ends in .onnx or .sql.")
    with replacing(path) as file:
        file.write(content)
    return description
