"""Turn a command's flags into the library's options."""

import math
import os
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from tallybayes._columns.cells import as_number, as_text
from tallybayes._columns.schema import find_column
from tallybayes._errors import InputError, quoted, suggestion
from tallybayes._files import ReadOptions, open_source
from tallybayes._model import archive
from tallybayes._model.model import Model
from tallybayes._model.planning import Layout
from tallybayes._model.settings import Settings, place_of
from tallybayes._types import Names

SMOOTHING_FLAGS = ("alpha", "prior_alpha", "ddof")


class Request:
    def __init__(self, flags: Mapping[str, Any]) -> None:
        self._flags = flags
        if self["n_jobs"] == 0:
            raise InputError("--n-jobs cannot be 0. Give a number of threads, or -1 for all.")
        # The first of evaluate's files may be its model.
        for path in (self["data"] or ())[1 if "folds" in flags else 0 :]:
            if is_model(path):
                raise InputError(
                    f"{path} is a model, not data. Where a command takes both, the model comes first."
                )

    def __getitem__(self, name: str) -> Any:
        """A flag's value; None where it was not given, or where this command lacks it."""
        value = self._flags.get(name)
        return None if value is None or value in ((), []) else value

    def refuse(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            if self[name] is not None and self[name] is not False:
                raise InputError(f"{flag(name)} {reason}. Leave it out.")

    def reading(self) -> ReadOptions:
        return ReadOptions(self["header"], self["delimiter"], self["encoding"], self["sheet"])

    def output(self, *inputs: str | None, model: bool = False) -> str | None:
        """The path to write, in a folder that exists. It is no input, and a model only if it gets one."""
        path = self["output"]
        if path is None or path == "-":
            return path
        for other in inputs:
            if other and os.path.isfile(path) and os.path.exists(other) and os.path.samefile(path, other):
                raise InputError(f"{path} is also an input, and would be overwritten. Give -o another name.")
        if os.path.isfile(path) and os.path.getsize(path) and is_model(path) != model:
            kind = "not a model" if model else "a model"
            raise InputError(
                f"{path} is {kind}, and would be overwritten. Give -o another name, or delete it."
            )
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
            raise InputError(f"Cannot write {path}. Give -o the name of a file in a folder that exists.")
        return path

    def families(self) -> dict[str, str]:
        """By column; the key "" stands for all the others."""
        pairs = (item.rpartition("=") for item in self["families"] or ())
        return {column.strip(): name.strip().lower() for column, _, name in pairs}

    def layout(self, columns: Names, declared: Mapping[str, list[str]]) -> Layout:
        """`declared` holds the levels that the file itself lists."""
        named = self.families()
        families: dict[Any, str] = dict.fromkeys(columns, named.pop("")) if "" in named else {}
        families |= {find_column(column, columns, "for --family"): name for column, name in named.items()}
        levels: dict[Any, list[str]] = {
            column: values
            for column, values in declared.items()
            if column in columns and families.get(column, "categorical") == "categorical"
        }
        for column, values in (pair("--levels", "COL=A,B,C", item) for item in self["levels"] or ()):
            levels[find_column(column, columns, "for --levels")] = values.split(",")
        return Layout(families, levels, 1 if self["ngrams"] is None else self["ngrams"], self["tokenizer"])

    def settings(self, base: Settings) -> Settings:
        given = {name: self[name] for name in Settings._fields if self[name] is not None}
        if given.get("priors", "uniform") != "uniform":
            example = "spam=0.2,ham=0.8 or as --priors uniform"
            pairs = (pair("--priors", example, item, last=True) for item in given["priors"].split(","))
            given["priors"] = {label: _number(value, "--priors") for label, value in pairs}
        if "costs" in given:
            given["costs"] = _read_costs(given["costs"])
        return base._replace(**given).checked()

    def check_classes(self, model: Model) -> None:
        """A class that a flag names and the model lacks is a misspelling."""
        if self["costs"] and (stray := model.settings.stray_costs(model.classes)):
            raise InputError(f"{self['costs']}: {stray}")
        if self["priors"] and isinstance(model.settings.priors, dict):
            places = place_of(model.classes)
            for label in model.settings.priors:
                if label not in places:
                    raise InputError(
                        f"--priors names no class {quoted(label)}. {suggestion(label, model.classes)}"
                    )

    def configure(self, model: Model) -> None:
        if model.about.get("estimator") == "TunedNaiveBayes":
            self.refuse(SMOOTHING_FLAGS, "cannot change a tuned model, whose weights suit its own smoothing")
        model.configure(self.settings(model.settings))

    def model(self, path: str | None = None) -> Model:
        """The saved model, with the settings that the flags change."""
        model = archive.load(path or self["model"])
        self.configure(model)
        self.check_classes(model)
        return model


def flag(name: str) -> str:
    return "--family" if name == "families" else "--" + name.replace("_", "-")


def is_model(path: str) -> bool:
    """Whether a file is a model, even one that was cut short. A workbook is a zip too."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(64)
    if not start.startswith(b"PK"):
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as members:
        return "manifest.json" in members.namelist()
    return b"manifest.json" in start


def pair(option: str, example: str, item: str, last: bool = False) -> tuple[str, str]:
    name, equals, value = item.rpartition("=") if last else item.partition("=")
    if not equals:
        raise InputError(f"{option} cannot read {quoted(item)}. Write it as {option} {example}.")
    return name.strip(), value


def _number(cell: Any, place: str) -> float:
    try:
        if math.isfinite(value := as_number(cell)):
            return value
    except ValueError:
        pass
    raise InputError(f"{place}: {quoted(as_text(cell))} is not a finite number. Write one such as 0.5.")


def _read_costs(path: str) -> dict[str, dict[str, float]]:
    wanted = ("true", "predicted", "cost")
    source = open_source(path, ReadOptions(), expected=wanted, verbatim=wanted[:2])
    columns = [str(find_column(name, source.columns, f"in the costs file {path}")) for name in wanted]
    rows = [row for batch in source.batches() for row in batch.frame[columns].rows()]
    costs: dict[str, dict[str, float]] = {}
    for number, (true, predicted, cell) in enumerate(rows, 1):
        cost = _number(cell, f"{path}, row {number}")
        if costs.setdefault(as_text(true).strip(), {}).setdefault(as_text(predicted).strip(), cost) != cost:
            raise InputError(f"{path}, row {number}: that pair of classes already has a cost. Keep one.")
    return costs
