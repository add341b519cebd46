"""The model file: a zip of a JSON manifest, NumPy arrays and a checksum. Opening one runs no code."""

import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tallybayes._atomic import replacing
from tallybayes._columns.labels import sorted_classes
from tallybayes._columns.schema import Schema
from tallybayes._errors import InputError, quoted
from tallybayes._families import KINDS
from tallybayes._families.base import CALLABLE
from tallybayes._limits import MANIFEST_BYTES, UNPACKED_GROWTH
from tallybayes._model.block import Block, restored_block
from tallybayes._model.model import Model
from tallybayes._model.settings import Settings
from tallybayes._tallies.base import checked
from tallybayes._types import Array, Names

FORMAT, VERSION = "tallybayes", 1
_MANIFEST, _CHECKSUM = "manifest.json", "sha256"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # of the archive
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),  # of what it holds
)

FilePath = str | os.PathLike[str]


class _Refusal(InputError):
    """A reason other than damage."""


def save(model: Model, path: FilePath) -> None:
    with model.gate.lock:
        members = _members(model)
    members[_CHECKSUM] = checksum(members)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # undated, so equal models give equal files


def checksum(members: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(set(members) - {_CHECKSUM}):
        digest.update(f"{name}\n{len(members[name])}\n".encode())
        digest.update(members[name])
    return digest.hexdigest().encode()


def _members(model: Model) -> dict[str, bytes]:
    for label in model.classes:
        if not isinstance(label, str | int | float):
            raise InputError(f"The label {quoted(label)} cannot be saved. Use strings or numbers as labels.")
    arrays, blocks = {"weights": model.weights}, []
    kinds = {family: kind for kind, family in KINDS.items()}
    for number, block in enumerate(model.blocks):
        state = block.tally.state()
        stored = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}
        arrays |= {f"{number}/{key}": value for key, value in stored.items()}
        blocks.append(
            {
                "family": kinds[type(block.family)],
                "options": block.family.options(),
                "columns": _listed(block.columns),
                "tally": {key: value for key, value in state.items() if key not in stored},
            }
        )
    settings = model.settings._asdict()
    # Lists, because the keys of a JSON object are always strings, and labels keep their type.
    if isinstance(settings["priors"], dict):
        settings["priors"] = list(settings["priors"].items())
    if settings["costs"] is not None:
        settings["costs"] = [(true, list(row.items())) for true, row in settings["costs"].items()]
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "columns": _listed(model.schema.names),
        "named": model.schema.named,
        "classes": model.classes,
        "settings": settings,
        "about": model.about,
        "blocks": blocks,
    }
    members = {_MANIFEST: json.dumps(manifest).encode()}
    if len(members[_MANIFEST]) > MANIFEST_BYTES:
        raise InputError(
            f"The model's categories pass the limit of {MANIFEST_BYTES >> 20} MiB. "
            "A column may be an ID or a text: give it the family 'ignore' or 'text'."
        )
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(array), allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    return members


def _listed(names: Names) -> int | list[Any]:
    return len(names) if isinstance(names, range) else list(names)


def load(path: FilePath, tokenizer: Callable[[str], Any] | None = None) -> Model:
    with open(path, "rb") as file:
        try:
            return _model(_unpack(file), tokenizer)
        except _Refusal as refusal:
            raise InputError(f"{os.fspath(path)} {refusal}") from None
        except _DAMAGE as error:
            raise InputError(
                f"{os.fspath(path)} is damaged, or is not a tallybayes model ({str(error)[:200]}). "
                "Check the name, restore the file from a copy, or train again."
            ) from None


def _unpack(file: Any) -> dict[str, bytes]:
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        growth = sum(entry.file_size for entry in entries) - os.fstat(file.fileno()).st_size
        if growth > UNPACKED_GROWTH or archive.getinfo(_MANIFEST).file_size > MANIFEST_BYTES:
            raise _Refusal("unpacks to more than a model file may. Use the file as tallybayes saved it.")
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise ValueError("it is compressed in an unknown way")
        # Bounded reads, since an entry may hold more than it declares.
        return {entry.filename: archive.open(entry).read(entry.file_size + 1) for entry in entries}


def _array(content: bytes) -> Array:
    """Unlike numpy.load, this sets no memory aside on the word of a header."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if fortran or dtype.kind not in "fiub":
        raise ValueError("an array is not of plain numbers")
    return np.frombuffer(content, dtype, math.prod(shape), stream.tell()).reshape(shape)


def _names(listed: Any, most: int) -> Names:
    if type(listed) is int and 0 <= listed <= most:
        return range(listed)
    if not all(type(name) in (str, int) for name in listed) or len(set(listed)) < len(listed):
        raise ValueError("its columns are repeated, or are not names")
    return tuple(listed)


def _model(members: dict[str, bytes], tokenizer: Any) -> Model:
    manifest = json.loads(members[_MANIFEST])
    if manifest["format"] != FORMAT or type(manifest["version"]) is not int or manifest["version"] < 1:
        raise ValueError("its manifest is of another format")
    if manifest["version"] > VERSION:
        raise _Refusal(
            f"was saved by a newer tallybayes, in format {manifest['version']}, and this release "
            f"reads up to format {VERSION}. Upgrade tallybayes."
        )
    if members[_CHECKSUM] != checksum(members):
        raise ValueError("its checksum does not match, so it was altered")
    arrays = {name[:-4]: _array(content) for name, content in members.items() if name.endswith(".npy")}
    # No table may be larger than what the file stores to fill it.
    cells = max(1_000_000, sum(map(len, members.values())))

    classes = manifest["classes"]
    if classes != sorted_classes(set(classes)) or not all(
        type(k) in (str, int, float, bool) for k in classes
    ):
        raise ValueError("its classes are repeated or out of order")
    names = _names(manifest["columns"], cells)
    blocks = []
    for number, stored in enumerate(manifest["blocks"]):
        columns = _names(stored["columns"], cells)
        if len(columns) * len(classes) > 8 * cells:
            raise ValueError("it has fewer counts than columns")
        state = {
            name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{number}/")
        }
        blocks.append(_block(stored, names if columns == names else columns, len(classes), state, tokenizer))
    read = {column for block in blocks for column in block.columns}
    used = tuple(name for name in names if name in read)
    if len(used) < len(read) or not used:
        raise ValueError("its blocks do not match its columns")
    schema = Schema(names, names if len(used) == len(names) else used, bool(manifest["named"]))

    settings = manifest["settings"]
    if isinstance(settings["priors"], list):
        settings["priors"] = dict(settings["priors"])
    if settings["costs"] is not None:
        settings["costs"] = {true: dict(row) for true, row in settings["costs"]}
    weights = checked(arrays, "weights", np.float64, (len(classes),))
    model = Model(schema, blocks, Settings(), dict(manifest["about"]), classes, weights)
    model.configure(Settings(**settings))
    return model


def _block(
    stored: dict[str, Any], columns: Names, classes: int, arrays: dict[str, Array], tokenizer: Any
) -> Block:
    if stored["family"] not in KINDS:
        raise _Refusal(
            f"uses the family {quoted(stored['family'])}, which is unknown here. Upgrade tallybayes."
        )
    options = dict(stored["options"])
    if options.get("tokenizer") == CALLABLE:
        if not callable(tokenizer):
            raise _Refusal(
                "was trained with a tokenizer of your own, which the file does not hold. "
                "Open it in Python with load(path, tokenizer=...)."
            )
        options["tokenizer"] = tokenizer
    family = KINDS[stored["family"]](**options)
    if family.solitary and len(columns) != 1:
        raise ValueError("a text block has several columns")
    return restored_block(family, columns, classes, stored["tally"] | arrays)
