"""Keep an output from overwriting an input or a model."""

import os
import zipfile
from contextlib import suppress

from tallybayes._atomic import is_stream
from tallybayes._errors import InputError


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


def check_output(path: str | None, *inputs: str | None, model: bool = False) -> None:
    """It lies in a folder that exists, is no input, and is a model only if it is to get one."""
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
