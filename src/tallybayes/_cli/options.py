"""Turn a command's flags into the tasks' options, and check its paths."""

import math
import os
import zipfile
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any

from tallybayes._access import barriers_of
from tallybayes._atomic import is_stream
from tallybayes._cli import flags as f
from tallybayes._columns.cells import as_number, as_text
from tallybayes._columns.schema import Schema, find_column
from tallybayes._columns.table import RowTable
from tallybayes._dataset.files import FileDataset
from tallybayes._dataset.reading import read
from tallybayes._errors import InputError, doubt, quoted
from tallybayes._files import Hints, open_source
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._tasks.lessons.syncing import open_model


def dataset(paths: list[str], reading: f.FileOptions) -> FileDataset:
    for path in filter(is_model, paths):
        raise InputError(f"{path} is a model, not data. Where a command takes both, the model comes first.")
    return FileDataset(read(paths, **vars(reading)))


def loaded(path: str, flags: f.Estimating) -> Model:
    """Open a saved model, with the settings that the flags change."""
    model = open_model(path)
    changes = settings_of(flags)
    doubt(Settings(**changes).misspelt(model.labels), strict=True)
    model.configure(model.settings.overruled(**changes))
    model.about = model.about.behind(barriers_of(getattr(flags, "costs", None)))
    return model


def pair(option: str, example: str, item: str, last: bool = False) -> tuple[str, str]:
    name, equals, value = item.rpartition("=") if last else item.partition("=")
    if not equals:
        raise InputError(f"{option} cannot read {quoted(item)}. Write it as {option} {example}.")
    return name.strip(), value


def by_name(option: str, pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Return a flag's values by the column or class that each is for, and refuse two for the same one."""
    found: dict[Any, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            subject = f"{option} for {quoted(name)}" if name != "" else option
            raise InputError(
                f"{subject} is set to both {quoted(found[name])} and {quoted(value)}. Give it once."
            )
    return found


def settings_of(flags: f.Estimating) -> dict[str, Any]:
    given = f.given(flags)
    if given.get("priors", "uniform") != "uniform":
        example = "spam=0.2,ham=0.8 or as --priors uniform"
        pairs = (pair("--priors", example, item, last=True) for item in given["priors"].split(","))
        given["priors"] = by_name("--priors", ((label, _number(value, "--priors")) for label, value in pairs))
    if "costs" in given:
        given["costs"] = _costs(given["costs"])
    if len(items := given.get("thresholds", ())) == 1 and "=" not in items[0]:
        given["thresholds"] = items[0]
    elif items:
        pairs = (pair("--threshold", "spam=0.9", item, last=True) for item in items)
        given["thresholds"] = by_name("--threshold", pairs)
    return given


def _number(cell: Any, place: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := as_number(cell)):
            return value
    raise InputError(f"{place}: {quoted(as_text(cell))} is not a finite number. Write one such as 0.5.")


def _costs(path: str) -> dict[str, dict[str, float]]:
    wanted = ("true", "predicted", "cost")
    with closing(open_source(path, Hints(expected=wanted))) as source:
        columns = [str(find_column(name, source.columns, f"in the costs file {path}")) for name in wanted]
        rows = [row for batch in source.batches() for row in batch.frame[columns].rows()]
    table = RowTable([{"cost": cell} for _, _, cell in rows], ("cost",))
    table.decimal_mark = source.decimal_mark
    amounts = Schema(table.names, table.names, True).bind(table).texts("cost")  # Binding reads any notation.
    costs: dict[str, dict[str, float]] = {}
    for number, ((true, predicted, _), amount) in enumerate(zip(rows, amounts, strict=True), 1):
        cost = _number(amount, f"{path}, row {number}")
        if costs.setdefault(as_text(true).strip(), {}).setdefault(as_text(predicted).strip(), cost) != cost:
            raise InputError(f"{path}, row {number}: that pair of classes already has a cost. Keep one.")
    return costs


def is_model(path: str) -> bool:
    """Say whether a file is a model, even one that was cut short. A workbook is a zip too."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(64)
    if not start.startswith(b"PK"):
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as members:
        return "manifest.json" in members.namelist()
    return b"manifest.json" in start


def check_output(path: str | None, *inputs: str | None, model: bool = False) -> None:
    """Refuse an output that has no folder, is also an input, or would replace a file of another kind."""
    if model and path == "-":
        raise InputError("A model is not text. Give -o the name of a file.")
    if path is None or path == "-":
        return
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise InputError(f"Cannot write {path}. Give -o the name of a file in a folder that exists.")
    if not os.path.isfile(path):
        return
    if any(other and os.path.exists(other) and os.path.samefile(path, other) for other in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Give -o another name.")
    if not is_stream(path) and os.path.getsize(path) and is_model(path) != model:
        kind = "not a model" if model else "a model"
        raise InputError(f"{path} is {kind}, and would be overwritten. Give -o another name, or delete it.")
